//! The same work for many things, a bounded number at a time.

use std::sync::{Mutex, PoisonError};

use indicatif::{ProgressBar, ProgressFinish};

use super::Scope;

/// Does `work` for each item, `concurrency` at a time, and gives the results in the items' order.
///
/// One item's error is just its result. A bar that is in force holds in every thread, and a
/// terminal shows progress. The embedded model answers one request at a time, whatever the number.
///
/// ```
/// use thinair::{Thing, imagine, model::Message};
///
/// # Thing::defaults(|_: &[Message]| r#"{"is_positive": true, "confidence": 0.9}"#);
/// let reviews = ["Loved it.", "Broke in a day."];
/// let verdicts = thinair::batch(reviews, 32, |text| imagine!((Thing::new(text)).is_positive));
/// for (review, verdict) in reviews.iter().zip(verdicts) {
///     println!("{review} {}", verdict?);
/// }
/// # Ok::<(), thinair::Error>(())
/// ```
pub fn batch<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    concurrency: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items: Vec<T> = items.into_iter().collect();
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let (scope, span, threads) =
        (Scope::current(), tracing::Span::current(), concurrency.max(1).min(items.len()));
    let bar = ProgressBar::new(items.len() as u64).with_finish(ProgressFinish::AndClear);
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || {
        while let Some((item, result)) = next() {
            *result = Some(span.in_scope(|| scope.enter(|| work(item))));
            bar.inc(1);
        }
    };
    bar.tick();
    std::thread::scope(|threads_scope| {
        // If the system has no more threads to give, those that there are take the rest.
        let _ = (1..threads).try_for_each(|_| {
            std::thread::Builder::new().spawn_scoped(threads_scope, drain).map(drop)
        });
        drain();
    });
    drop(queue);
    results.into_iter().flatten().collect()
}
