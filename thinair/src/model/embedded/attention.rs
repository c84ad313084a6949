//! Attention over the cache, one key-value head at a time, which fits in the processor's cache.
//!
//! The products are ndarray's. candle's ask the system for its number of cores every time, which
//! costs more than a product this small.

use std::sync::{Mutex, PoisonError};

use candle_core::utils::barrier_pool;
use ndarray::{Array2, ArrayView2, ArrayView3, ArrayViewMut1, Axis};

use super::cache::Rows;

/// The new tokens' part, each as `(kv_heads, rows, head_size)`. Queries that share a head are
/// stacked, so that its keys are widened once for all of them.
pub(super) struct Projections<'a> {
    pub(super) queries: ArrayView3<'a, f32>,
    pub(super) keys: ArrayView3<'a, f32>,
    pub(super) values: ArrayView3<'a, f32>,
}

/// Adds the new keys and values after the first `start` in each head's cache, and gives what each
/// query attends to, in the order of the queries.
pub(super) fn attend(new: &Projections, cache: &mut [[Rows; 2]], start: usize) -> Vec<f32> {
    let mut attended = ndarray::Array3::zeros(new.queries.raw_dim());
    let queue = Mutex::new(cache.iter_mut().zip(attended.outer_iter_mut()).enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    // On candle's threads, which are already awake.
    barrier_pool().execute_chunked(barrier_pool().n_workers() + 1, |_| {
        while let Some((head, ([keys, values], mut output))) = next() {
            let [queries, new_keys, new_values] =
                [&new.queries, &new.keys, &new.values].map(|all| all.index_axis(Axis(0), head));
            let weights = weights(queries, &keys.extend(start, new_keys), start);
            output.assign(&weights.dot(&values.extend(start, new_values)));
        }
    });
    attended.into_raw_vec_and_offset().0
}

fn weights(queries: ArrayView2<f32>, keys: &Array2<f32>, start: usize) -> Array2<f32> {
    let mut scores = Array2::zeros((queries.nrows(), keys.nrows()));
    let scale = (keys.ncols() as f32).sqrt().recip();
    ndarray::linalg::general_mat_mul(scale, &queries, &keys.t(), 0.0, &mut scores);
    for (row, scores) in scores.outer_iter_mut().enumerate() {
        // A token sees itself and those before it.
        let (seen, mut unseen) = scores.split_at(Axis(0), start + row % (keys.nrows() - start) + 1);
        softmax(seen);
        unseen.fill(0.0);
    }
    scores
}

fn softmax(mut scores: ArrayViewMut1<f32>) {
    let largest = scores.fold(f32::NEG_INFINITY, |largest, &score| largest.max(score));
    // Weights that are too small to matter would become subnormal, which is very slow.
    scores
        .mapv_inplace(|score| if score - largest < -30.0 { 0.0 } else { (score - largest).exp() });
    scores *= scores.sum().recip();
}
