//! Keys and values of the tokens already read, kept so that a prompt costs only what is new in it.

use candle_core::{DType, Device, Result, Tensor};

use super::architecture::Architecture;

pub(super) const CACHE_TYPE: DType = DType::F16;
/// A sequence grows by this many tokens at a time.
const GROWTH: usize = 128;

/// A run of tokens that the model has read.
#[derive(Default)]
pub(super) struct Sequence {
    /// Cutting this back cuts the cache back: later entries are simply written over.
    pub(super) tokens: Vec<u32>,
    /// Each layer's keys and values, as `(kv_heads, capacity, head_size)`.
    pub(super) layers: Vec<[Tensor; 2]>,
    capacity: usize,
}

impl Sequence {
    pub(super) fn reserve(&mut self, tokens: usize, shape: &Architecture) -> Result<()> {
        if tokens <= self.capacity {
            return Ok(());
        }
        let capacity = tokens.next_multiple_of(GROWTH);
        let empty =
            || Tensor::zeros((shape.kv_heads, capacity, shape.head_size), CACHE_TYPE, &Device::Cpu);
        if self.layers.is_empty() {
            self.layers =
                (0..shape.layers).map(|_| Ok([empty()?, empty()?])).collect::<Result<_>>()?;
        } else {
            for old in self.layers.iter_mut().flatten() {
                let grown = empty()?;
                grown.slice_set(old, 1, 0)?;
                *old = grown;
            }
        }
        self.capacity = capacity;
        Ok(())
    }

    fn copy_of_first(&self, tokens: usize) -> Result<Self> {
        let copy = |tensor: &Tensor| tensor.narrow(1, 0, tokens)?.force_contiguous();
        let layers = self.layers.iter().map(|[keys, values]| Ok([copy(keys)?, copy(values)?]));
        Ok(Self {
            tokens: self.tokens[..tokens].to_vec(),
            layers: layers.collect::<Result<_>>()?,
            capacity: tokens,
        })
    }

    fn bytes(&self) -> usize {
        self.layers
            .iter()
            .flatten()
            .map(|tensor| tensor.elem_count() * CACHE_TYPE.size_in_bytes())
            .sum()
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
    pub(super) fn take(&mut self, prompt: &[u32]) -> Result<Sequence> {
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
                    known.copy_of_first(shared)?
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
        Ok(sequence)
    }

    pub(super) fn put(&mut self, sequence: Sequence) {
        self.sequences.push(sequence);
    }
}
