//! Blocking work as a future, for any executor.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Poll, Waker};

/// Runs `work` on a thread of its own, which costs microseconds beside a model's milliseconds.
/// If the future is dropped, the work finishes and its result is thrown away.
pub(super) async fn offload<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> std::io::Result<T> {
    let slot = Arc::new(Mutex::new((None, Waker::noop().clone())));
    let filled = Arc::clone(&slot);
    std::thread::Builder::new().name("thinair".into()).spawn(move || {
        let result = catch_unwind(AssertUnwindSafe(work));
        let mut slot = filled.lock().unwrap_or_else(PoisonError::into_inner);
        slot.0 = Some(result);
        let waker = slot.1.clone();
        drop(slot);
        waker.wake();
    })?;
    let result = std::future::poll_fn(|context| {
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        slot.1.clone_from(context.waker());
        slot.0.take().map_or(Poll::Pending, Poll::Ready)
    });
    Ok(result.await.unwrap_or_else(|panic| resume_unwind(panic)))
}
