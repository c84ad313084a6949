//! What a call may spend, and what it has spent and done.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::details::Details;
use crate::model::Usage;
use crate::story::{Call, Ending, Run};
use crate::{Error, Result};

/// The budget of one call, which also covers all that the call nests, through written methods too.
///
/// ```
/// use thinair::{Limits, Thing};
///
/// let agent = Thing::new("an agent").with_limits(Limits::default().with_steps(4));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    steps: u32,
    depth: usize,
    requests: u32,
    time: Duration,
    pub(super) reply_tokens: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            steps: 24,
            depth: 8,
            requests: 96,
            time: Duration::from_secs(600),
            reply_tokens: 1024,
        }
    }
}

impl Limits {
    /// The turns that plans may take. Each is a call, a read or a finish. 24 by default.
    #[must_use]
    pub fn with_steps(self, steps: u32) -> Self {
        Self { steps, ..self }
    }

    /// How deep calls may nest. 8 by default.
    #[must_use]
    pub fn with_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// The requests to a model, corrections included. 96 by default.
    #[must_use]
    pub fn with_requests(self, requests: u32) -> Self {
        Self { requests, ..self }
    }

    /// The time, ten minutes by default. A written method that is running is never interrupted.
    #[must_use]
    pub fn with_time(self, time: Duration) -> Self {
        Self { time, ..self }
    }

    /// The tokens in one reply, not counting any thinking. 1,024 by default.
    #[must_use]
    pub fn with_reply_tokens(self, reply_tokens: usize) -> Self {
        Self { reply_tokens, ..self }
    }
}

/// A running total of what things have spent, with an optional cap. Clones share the total.
///
/// ```
/// use thinair::{Meter, Thing};
///
/// let meter = Meter::default().with_max_tokens(1_000_000);
/// let car = Thing::new("a car").with_meter(meter.clone());
/// assert_eq!(meter.usage().requests, 0);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Meter(Arc<Mutex<Reading>>);

#[derive(Debug, Default)]
struct Reading {
    usage: Usage,
    /// Counted when a request starts, so that many threads cannot all slip under the cap.
    started: u64,
    max_requests: Option<u64>,
    max_tokens: Option<u64>,
}

impl Meter {
    /// The meter that every request of the process goes through.
    pub fn process() -> Self {
        static PROCESS: std::sync::LazyLock<Meter> = std::sync::LazyLock::new(Meter::default);
        PROCESS.clone()
    }

    /// Refuses requests past this many, with [`Error::ContinuationLimit`].
    pub fn with_max_requests(self, requests: u64) -> Self {
        lock(&self.0).max_requests = Some(requests);
        self
    }

    /// Refuses requests once this many tokens have gone in and out. Those in flight still finish.
    pub fn with_max_tokens(self, tokens: u64) -> Self {
        lock(&self.0).max_tokens = Some(tokens);
        self
    }

    /// What has been spent so far.
    pub fn usage(&self) -> Usage {
        lock(&self.0).usage
    }

    fn admit(&self) -> bool {
        let mut reading = lock(&self.0);
        let tokens = reading.usage.prompt_tokens.saturating_add(reading.usage.completion_tokens);
        let requests = reading.started.max(reading.usage.requests);
        let has_room = reading.max_requests.is_none_or(|max| requests < max)
            && reading.max_tokens.is_none_or(|max| tokens < max);
        reading.started += u64::from(has_room);
        has_room
    }
}

/// One call's books. What a nested call spends or runs goes on those of every call around it.
pub(super) struct Account {
    name: String,
    limits: Limits,
    meter: Option<Meter>,
    parent: Option<Arc<Account>>,
    books: Mutex<Books>,
}

struct Books {
    steps: u32,
    requests: u32,
    deadline: Option<Instant>,
    usage: Usage,
    /// Each with the identity of the thing that it ran on.
    runs: Vec<(usize, Run)>,
    /// The least sure answer that a written method has been given.
    weakest: f64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Account {
    pub(super) fn open(
        name: &str,
        limits: Limits,
        meter: Option<Meter>,
        parent: Option<Arc<Self>>,
    ) -> Result<Arc<Self>> {
        let deadline = Instant::now().checked_add(limits.time);
        let books = Mutex::new(Books {
            steps: 0,
            requests: 0,
            deadline,
            usage: Usage::default(),
            runs: Vec::new(),
            weakest: 1.0,
        });
        let account = Arc::new(Self { name: name.to_owned(), limits, meter, parent, books });
        account.check_depth(1)?;
        Ok(account)
    }

    fn chain(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::successors(Some(self), |account| account.parent.as_deref())
    }

    /// The number of calls around this one.
    pub(super) fn depth(&self) -> usize {
        self.chain().count() - 1
    }

    fn past(&self, limit: &'static str) -> Error {
        Error::ContinuationLimit { name: self.name.clone(), limit, details: Box::default() }
    }

    /// `depth` is how many calls are open within this account.
    pub(super) fn check_depth(&self, depth: usize) -> Result<()> {
        let too_deep =
            self.chain().enumerate().find(|(below, account)| below + depth > account.limits.depth);
        too_deep.map_or(Ok(()), |(_, account)| Err(account.past("depth")))
    }

    pub(super) fn check_time(&self) -> Result<()> {
        self.charge("time", |_, _| true)
    }

    fn charge(
        &self,
        limit: &'static str,
        has_room: impl Fn(&mut Books, &Limits) -> bool,
    ) -> Result<()> {
        let now = Instant::now();
        self.chain().try_for_each(|account| match &mut *lock(&account.books) {
            books if books.deadline.is_some_and(|deadline| now >= deadline) => {
                Err(account.past("time"))
            }
            books => {
                has_room(books, &account.limits).then_some(()).ok_or_else(|| account.past(limit))
            }
        })
    }

    pub(super) fn charge_step(&self) -> Result<()> {
        self.charge("steps", |books, limits| count_up_to(&mut books.steps, limits.steps))
    }

    pub(super) fn charge_request(&self) -> Result<()> {
        self.charge("requests", |books, limits| count_up_to(&mut books.requests, limits.requests))?;
        self.meters().iter().all(Meter::admit).then_some(()).ok_or_else(|| self.past("spending"))
    }

    fn meters(&self) -> Vec<Meter> {
        let mut meters = Vec::new();
        for meter in
            self.chain().filter_map(|account| account.meter.clone()).chain([Meter::process()])
        {
            if !meters.iter().any(|known: &Meter| Arc::ptr_eq(&known.0, &meter.0)) {
                meters.push(meter);
            }
        }
        meters
    }

    pub(super) fn spend(&self, usage: Usage) {
        self.chain().for_each(|account| lock(&account.books).usage += usage);
        self.meters().iter().for_each(|meter| lock(&meter.0).usage += usage);
    }

    /// Gives back time that was not the call's doing.
    pub(super) fn excuse(&self, time: Duration) {
        for account in self.chain() {
            let mut books = lock(&account.books);
            books.deadline = books.deadline.and_then(|deadline| deadline.checked_add(time));
        }
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.chain().filter_map(|account| lock(&account.books).deadline).min()
    }

    pub(super) fn start_run(&self, thing: usize, run: &Run) {
        self.chain().for_each(|account| lock(&account.books).runs.push((thing, run.clone())));
    }

    pub(super) fn end_run(&self, thing: usize, call: &Call, ending: &Ending) {
        for account in self.chain() {
            let mut books = lock(&account.books);
            let open = books.runs.iter_mut().rfind(|(on, run)| {
                *on == thing && run.call == *call && run.ending == Ending::Unfinished
            });
            open.into_iter().for_each(|(_, run)| run.ending = ending.clone());
        }
    }

    /// The written calls so far of the outermost call, on one thing or on all.
    pub(super) fn runs(&self, thing: Option<usize>) -> Vec<Run> {
        let books = lock(&self.chain().last().unwrap_or(self).books);
        books
            .runs
            .iter()
            .filter(|(on, _)| thing.is_none_or(|thing| thing == *on))
            .map(|(_, run)| run.clone())
            .collect()
    }

    pub(super) fn note_answer(&self, confidence: f64) {
        let mut books = lock(&self.books);
        books.weakest = books.weakest.min(confidence);
    }

    pub(super) fn weakest(&self) -> f64 {
        lock(&self.books).weakest
    }

    pub(super) fn details(&self) -> Details {
        let books = lock(&self.books);
        Details {
            calls: books.runs.iter().map(|(_, run)| run.clone()).collect(),
            usage: books.usage,
            ..Details::default()
        }
    }
}

fn count_up_to(count: &mut u32, limit: u32) -> bool {
    let has_room = *count < limit;
    *count += u32::from(has_room);
    has_room
}
