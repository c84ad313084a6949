//! Using a member: finding what is written, and imagining what is not.
//!
//! ```text
//! lookup ── written ──────────────────────────────▶ its value, or run it
//!    ├───── question ── remembered? ── no ─▶ read ─┐
//!    └───── other call ────────────────────▶ plan ─┴─▶ consult: prompt ▶ model ▶ reply
//! ```
//!
//! It is all `async`, and waits only for a model or an async written method. A blocking call site
//! has neither to wait for, so its future is ready at the first poll.

mod accept;
mod account;
mod batch;
mod consult;
mod demonstration;
mod evidence;
mod gather;
mod lookup;
mod menu;
mod offload;
mod plan;
mod prompt;
mod query;
mod read;
mod reconsider;
mod reply;
mod scope;
mod session;
mod settings;
mod speak;
mod trace;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

pub use self::account::{Limits, Meter};
pub use self::batch::batch;
pub(crate) use self::gather::gather;
pub(crate) use self::lookup::{answer, check_name, known};
pub use self::query::Query;
pub(crate) use self::query::Wanted;
pub(crate) use self::scope::{Scope, check_bar};
pub(crate) use self::settings::Settings;
use crate::Result;
use crate::details::Details;
use crate::members::{Caller, Impl, Invocation, Method, Struct, Table};
use crate::story::{Story, Transcript};

/// A thing, as the runtime needs it.
pub(crate) trait Host {
    fn mind(&mut self) -> &mut Mind;

    /// Brings the mind up to date with the value, whose fields code may have assigned.
    fn refresh(&mut self) -> Result<()>;

    /// Calls one of the type's own methods with an object of arguments.
    fn invoke(&mut self, method: &str, arguments: Value, caller: Caller) -> Invocation<'_>;
}

/// All of a thing but its value.
#[derive(Clone)]
pub(crate) struct Mind {
    pub(crate) story: Story,
    pub(crate) settings: Arc<Settings>,
    pub(crate) written: Written,
    transcript: Option<Box<Transcript>>,
    identity: Identity,
}

/// Tells one thing's calls from another's. It is given at first need, and a clone gets its own.
#[derive(Default)]
struct Identity(Option<usize>);

impl Identity {
    fn get(&mut self) -> usize {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        *self.0.get_or_insert_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Clone for Identity {
    fn clone(&self) -> Self {
        Self(None)
    }
}

#[derive(Clone)]
pub(crate) struct Written {
    pub(crate) of_struct: &'static Struct,
    pub(crate) of_impl: &'static Impl,
    pub(crate) added: Vec<Method>,
    /// Whether the type has a `Deref`, behind which there may be members that no table lists.
    pub(crate) derefs: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Blocking,
    Async,
}

/// A value that fits what was wanted.
pub(crate) struct Found {
    pub(crate) value: Value,
    pub(crate) confidence: f64,
    pub(crate) details: Details,
}

impl Mind {
    #[inline]
    pub(crate) fn new(story: Story, settings: Arc<Settings>) -> Self {
        let written = Written {
            of_struct: &Struct::NONE,
            of_impl: &Impl::NONE,
            added: Vec::new(),
            derefs: false,
        };
        Self { story, settings, written, transcript: None, identity: Identity(None) }
    }
}

impl Written {
    pub(crate) fn table(&self) -> Table<'_> {
        Table { of_struct: self.of_struct, of_impl: self.of_impl, added: &self.added }
    }
}

impl Found {
    fn new(value: Value, confidence: f64) -> Self {
        Self { value, confidence, details: Details::default() }
    }
}

/// Runs a future that was made for [`Mode::Blocking`].
pub(crate) fn now<F: Future>(future: F) -> F::Output {
    let mut context = std::task::Context::from_waker(std::task::Waker::noop());
    match std::pin::pin!(future).poll(&mut context) {
        std::task::Poll::Ready(output) => output,
        std::task::Poll::Pending => unreachable!("a blocking call site waits for nothing"),
    }
}
