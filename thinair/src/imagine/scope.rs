//! What a question inherits from the code around it: the bar, and the account of an outer call.
//!
//! It is kept in a thread-local, and only ever set for the length of a closure or of one poll. A
//! guard that could be held across an await would leak it to whatever task ran next.

use std::cell::RefCell;
use std::sync::Arc;

use serde_json::Value;

use super::account::Account;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Scope {
    pub(super) bar: f64,
    pub(super) account: Option<Arc<Account>>,
}

thread_local! {
    static CURRENT: RefCell<Scope> = const { RefCell::new(Scope { bar: 0.0, account: None }) };
}

impl Scope {
    pub(crate) fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    /// A bar that is not a number lets nothing imagined through.
    pub(crate) fn raised_to(mut self, bar: f64) -> Self {
        self.bar = self.bar.max(if bar.is_nan() { 1.0 } else { bar.min(1.0) });
        self
    }

    pub(crate) fn bar(&self) -> f64 {
        self.bar
    }

    /// Runs `work` in this scope. A higher bar that is already in force stays in force.
    pub(crate) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<Scope>);
        impl Drop for Restore {
            fn drop(&mut self) {
                self.0.take().map(|outer| CURRENT.replace(outer));
            }
        }

        let outer = Self::current();
        let account = self.account.clone().or(outer.account);
        let _restore =
            Restore(Some(CURRENT.replace(Self { bar: self.bar.max(outer.bar), account })));
        work()
    }

    /// The future, in this scope on whatever thread polls it.
    pub(crate) async fn around<F: Future>(self, future: F) -> F::Output {
        let mut future = std::pin::pin!(future);
        std::future::poll_fn(move |context| self.enter(|| future.as_mut().poll(context))).await
    }
}

/// `rejected` makes the value for the error.
pub(crate) fn check_bar(
    name: &str,
    confidence: f64,
    bar: f64,
    rejected: impl FnOnce() -> Value,
) -> Result<()> {
    if confidence >= bar {
        return Ok(());
    }
    Err(Error::LowConfidence {
        name: name.to_owned(),
        value: Box::new(rejected()),
        confidence,
        bar,
        details: Box::default(),
    })
}
