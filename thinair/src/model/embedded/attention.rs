//! Attention over the cache, one key-value head at a time, which fits in the processor's cache.
//!
//! The products are ndarray's. candle's ask the system for its number of cores every time, which
//! costs more than a product this small.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use candle_core::utils::barrier_pool;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayView2, ArrayView3, ArrayViewMut2, Axis, ShapeBuilder};
use rten_simd::SimdOp;
use rten_vecmath::Softmax;

use super::cache::{self, PAGE, Page, widened};

/// The new tokens' part, each as `(kv_heads, rows, head_size)`. Queries that share a head are
/// stacked, so that its keys are widened once for all of them.
pub(super) struct Projections<'a> {
    pub(super) queries: ArrayView3<'a, f32>,
    pub(super) keys: ArrayView3<'a, f32>,
    pub(super) values: ArrayView3<'a, f32>,
}

/// Adds the new keys and values after the first `start` in each head's cache, and gives what each
/// query attends to, in the order of the queries.
pub(super) fn attend(new: &Projections, cache: &mut [Vec<Page>], start: usize) -> Vec<f32> {
    let mut attended = ndarray::Array3::zeros(new.queries.raw_dim());
    let queue = Mutex::new(cache.iter_mut().zip(attended.outer_iter_mut()).enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    // On candle's threads, which are already awake.
    barrier_pool().execute_chunked(barrier_pool().n_workers() + 1, |_| {
        while let Some((head, (pages, output))) = next() {
            let [queries, keys, values] =
                [&new.queries, &new.keys, &new.values].map(|all| all.index_axis(Axis(0), head));
            cache::write(pages, start, keys, values);
            attend_head(queries, pages, start..start + keys.nrows(), output);
        }
    });
    attended.into_raw_vec_and_offset().0
}

/// `new` is the places of the tokens that the queries are of.
fn attend_head(
    queries: ArrayView2<f32>,
    pages: &[Page],
    new: Range<usize>,
    mut output: ArrayViewMut2<f32>,
) {
    let (rows, width) = queries.dim();
    let mut room = Box::new_uninit_slice(PAGE * width);
    // A product copies its left side column by column, and there is one for each page.
    let mut scaled = Array2::zeros((rows, width).f());
    scaled.scaled_add((width as f32).sqrt().recip(), &queries);

    let mut weights = Array2::zeros((rows, new.end));
    for (page, mut scores) in pages.iter().zip(weights.axis_chunks_iter_mut(Axis(1), PAGE)) {
        let (keys, _) = widened(&page.keys, &mut room).split_at(Axis(1), scores.ncols());
        general_mat_mul(1.0, &scaled, &keys, 0.0, &mut scores);
    }
    for (scores, token) in weights.outer_iter_mut().zip(new.cycle()) {
        // A token sees itself and those before it.
        let (seen, unseen) = scores.into_slice().expect("rows in order").split_at_mut(token + 1);
        softmax(seen);
        unseen.fill(0.0);
    }
    for (page, weights) in pages.iter().zip(weights.axis_chunks_iter(Axis(1), PAGE)) {
        let (values, _) = widened(&page.values, &mut room).split_at(Axis(0), weights.ncols());
        general_mat_mul(1.0, &weights, &values, 1.0, &mut output);
    }
}

fn softmax(scores: &mut [f32]) {
    for weight in Softmax::new_mut(scores).dispatch() {
        // Weights that are too small to matter would make subnormal products, which are very slow.
        *weight = if *weight < 1e-15 { 0.0 } else { *weight };
    }
}
