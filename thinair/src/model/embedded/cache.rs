//! Keys and values of the tokens already read, kept so that a prompt costs only what is new in it.

use half::f16;
use half::slice::HalfFloatSliceExt;
use ndarray::{Array2, ArrayView2};

/// A sequence grows by this many tokens at a time. Doubling would waste up to half its memory.
const GROWTH: usize = 128;

/// A run of tokens that the model has read.
#[derive(Default)]
pub(super) struct Sequence {
    /// Cutting this back cuts the cache back: later rows are simply written over.
    pub(super) tokens: Vec<u32>,
    /// The keys and the values of each head, layer by layer.
    pub(super) heads: Vec<[Rows; 2]>,
}

/// One row for each token, at half precision.
#[derive(Default)]
pub(super) struct Rows(Vec<f16>);

impl Rows {
    /// Puts `new` after the first `start` rows, and gives all the rows at full precision.
    pub(super) fn extend(&mut self, start: usize, new: ArrayView2<f32>) -> Array2<f32> {
        let (count, width) = new.dim();
        self.0.truncate(start * width);
        self.0.reserve_exact(((start + count).next_multiple_of(GROWTH) - start) * width);
        self.0.extend(new.iter().copied().map(f16::from_f32));
        Array2::from_shape_vec((start + count, width), self.0.to_f32_vec()).expect("whole rows")
    }
}

impl Sequence {
    fn copy_of_first(&self, tokens: usize, width: usize) -> Self {
        let copy = |rows: &Rows| Rows(rows.0[..tokens * width].to_vec());
        let heads = self.heads.iter().map(|head| head.each_ref().map(copy));
        Self { tokens: self.tokens[..tokens].to_vec(), heads: heads.collect() }
    }

    fn bytes(&self) -> usize {
        self.heads.iter().flatten().map(|rows| rows.0.capacity() * size_of::<f16>()).sum()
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
    pub(super) fn take(&mut self, prompt: &[u32], head_size: usize) -> Sequence {
        let shared = |sequence: &Sequence| {
            sequence.tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count()
        };
        let best = self.sequences.iter().map(shared).enumerate().max_by_key(|&(_, shared)| shared);
        let sequence = match best {
            None | Some((_, 0)) => Sequence::default(),
            Some((index, shared)) => {
                let known = &self.sequences[index];
                // A short tail is an old question. A long one is another thing's story.
                let is_worth_keeping = known.tokens.len() - shared
                    > shared.clamp(GROWTH, 4 * GROWTH)
                    && known.bytes() <= self.spare_bytes;
                if is_worth_keeping {
                    known.copy_of_first(shared, head_size)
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
