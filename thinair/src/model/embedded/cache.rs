//! Keys and values of the tokens already read, kept so that a prompt costs only what is new in it.

use std::mem::MaybeUninit;

use ndarray::{Array2, ArrayView2};
use rten_simd::{SimdOp, f16};
use rten_vecmath::F16ToF32;

/// The tokens in a page. At full precision it still fits in the processor's nearest cache.
pub(super) const PAGE: usize = 128;

/// A run of tokens that the model has read.
#[derive(Default)]
pub(super) struct Sequence {
    /// Cutting this back cuts the cache back: later tokens are simply written over.
    pub(super) tokens: Vec<u32>,
    /// The pages of each head, layer by layer.
    pub(super) heads: Vec<Vec<Page>>,
}

/// Keys and values at half precision, each laid out as its product reads it.
#[derive(Clone)]
pub(super) struct Page {
    /// A column for each token.
    pub(super) keys: Array2<f16>,
    /// A row for each token.
    pub(super) values: Array2<f16>,
}

/// Writes a row of keys and of values for each token after the first `start`.
pub(super) fn write(
    pages: &mut Vec<Page>,
    start: usize,
    keys: ArrayView2<f32>,
    values: ArrayView2<f32>,
) {
    let (count, width) = keys.dim();
    pages.resize_with((start + count).div_ceil(PAGE), || Page {
        keys: Array2::default((width, PAGE)),
        values: Array2::default((PAGE, width)),
    });
    let narrow = |half: &mut f16, full: &f32| *half = f16::from_f32(*full);
    for (token, (key, value)) in (start..).zip(keys.outer_iter().zip(values.outer_iter())) {
        let page = &mut pages[token / PAGE];
        page.keys.column_mut(token % PAGE).zip_mut_with(&key, narrow);
        page.values.row_mut(token % PAGE).zip_mut_with(&value, narrow);
    }
}

/// A page's keys or values at full precision, in `room`.
pub(super) fn widened<'a>(
    half: &Array2<f16>,
    room: &'a mut [MaybeUninit<f32>],
) -> ArrayView2<'a, f32> {
    let full = F16ToF32::new(half.as_slice().expect("rows in order"), room).dispatch();
    ArrayView2::from_shape(half.dim(), full).expect("room for a page")
}

impl Sequence {
    fn copy_of_first(&self, tokens: usize) -> Self {
        let heads = self.heads.iter().map(|pages| pages[..tokens.div_ceil(PAGE)].to_vec());
        Self { tokens: self.tokens[..tokens].to_vec(), heads: heads.collect() }
    }

    fn bytes(&self) -> usize {
        let pages = self.heads.iter().flatten();
        pages.map(|page| (page.keys.len() + page.values.len()) * size_of::<f16>()).sum()
    }
}

/// The sequences of recent prompts, oldest first.
pub(super) struct PrefixCache {
    sequences: Vec<Sequence>,
    /// The most memory for all but the sequence in use.
    spare_bytes: usize,
}

impl PrefixCache {
    pub(super) fn new(spare_bytes: usize) -> Self {
        Self { sequences: Vec::new(), spare_bytes }
    }

    /// Takes out a sequence that holds as much of the start of `prompt` as any does.
    pub(super) fn take(&mut self, prompt: &[u32]) -> Sequence {
        let shared = |sequence: &Sequence| {
            sequence.tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count()
        };
        let best = self.sequences.iter().map(shared).enumerate().max_by_key(|&(_, shared)| shared);
        let sequence = match best {
            None | Some((_, 0)) => Sequence::default(),
            Some((index, shared)) => {
                let known = &self.sequences[index];
                // A short tail is an old question. A long one is another thing's story.
                let is_worth_keeping = known.tokens.len() - shared > shared.clamp(PAGE, 4 * PAGE)
                    && known.bytes() <= self.spare_bytes;
                if is_worth_keeping {
                    known.copy_of_first(shared)
                } else {
                    let mut sequence = self.sequences.remove(index);
                    sequence.tokens.truncate(shared);
                    sequence
                }
            }
        };
        while self.sequences.iter().map(Sequence::bytes).sum::<usize>() > self.spare_bytes {
            self.sequences.remove(0);
        }
        sequence
    }

    pub(super) fn put(&mut self, sequence: Sequence) {
        self.sequences.push(sequence);
    }
}
