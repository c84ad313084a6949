//! The transformer that Llama, Qwen2 and Qwen3 share.
//!
//! candle's own models keep an f32 cache that cannot be cut back and give only the last logits.
//! Prefix reuse and drafting need both.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{Device, Error, Module, Result, Tensor};
use candle_nn::rotary_emb::{rope, rope_i};
use ndarray::Array3;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::architecture::Architecture;
use super::attention::{Projections, attend};
use super::cache::{Page, Sequence};
use super::operations::{Linear, Norm, Silu};

/// Tokens read at once. It bounds the memory that attention takes on a long prompt.
pub(super) const BATCH: usize = 128;

pub(super) struct Decoder {
    pub(super) shape: Architecture,
    pub(super) vocabulary_size: usize,
    embedding: QMatMul,
    layers: Vec<Layer>,
    norm: Norm,
    output: QMatMul,
    /// candle multiplies on threads of its own, which spin between products, and does the small
    /// steps on rayon's. The two would fight over the cores, so rayon is given one thread.
    thread: ThreadPool,
}

struct Layer {
    attention_norm: Norm,
    query: Linear,
    key: Linear,
    value: Linear,
    /// Qwen3 normalises each head's query and key.
    head_norms: Option<[Norm; 2]>,
    attention_output: Linear,
    feed_norm: Norm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

/// What every layer needs to know about the tokens being read.
struct Positions {
    start: usize,
    cos: Tensor,
    sin: Tensor,
}

struct Weights {
    tensors: HashMap<String, Arc<QTensor>>,
    epsilon: f32,
}

impl Weights {
    fn take(&mut self, name: &str) -> Result<Arc<QTensor>> {
        self.tensors.remove(name).ok_or_else(|| Error::Msg(format!("its weights have no `{name}`")))
    }

    fn linear(&mut self, name: &str) -> Result<Linear> {
        let bias = self.take(&format!("{name}.bias")).ok();
        let weight = self.take(&format!("{name}.weight"))?;
        Ok(Linear {
            // The environment can tell `from_arc` to expand blocks, which `repack` has let go.
            weight: match weight.dtype().block_size() {
                1 => QMatMul::from_arc(weight)?,
                _ => QMatMul::QTensor(weight),
            },
            bias: bias.map(|bias| bias.dequantize(&Device::Cpu)).transpose()?,
        })
    }

    fn norm(&mut self, name: &str) -> Result<Norm> {
        let weight = self.take(&format!("{name}.weight"))?.dequantize(&Device::Cpu)?;
        Ok(Norm { weight, epsilon: self.epsilon })
    }

    fn layer(&mut self, index: usize) -> Result<Layer> {
        let name = |part| format!("blk.{index}.{part}");
        let head_norms = self
            .norm(&name("attn_q_norm"))
            .and_then(|query| Ok([query, self.norm(&name("attn_k_norm"))?]));
        Ok(Layer {
            attention_norm: self.norm(&name("attn_norm"))?,
            query: self.linear(&name("attn_q"))?,
            key: self.linear(&name("attn_k"))?,
            value: self.linear(&name("attn_v"))?,
            head_norms: head_norms.ok(),
            attention_output: self.linear(&name("attn_output"))?,
            feed_norm: self.norm(&name("ffn_norm"))?,
            gate: self.linear(&name("ffn_gate"))?,
            up: self.linear(&name("ffn_up"))?,
            down: self.linear(&name("ffn_down"))?,
        })
    }
}

impl Decoder {
    pub(super) fn new(shape: Architecture, tensors: HashMap<String, Arc<QTensor>>) -> Result<Self> {
        let mut weights = Weights { tensors, epsilon: shape.norm_epsilon };
        let embedding = weights.take("token_embd.weight")?;
        let output = weights.take("output.weight").unwrap_or_else(|_| Arc::clone(&embedding));
        Ok(Self {
            vocabulary_size: output.shape().dims2()?.0,
            embedding: QMatMul::from_arc(embedding)?,
            layers: (0..shape.layers).map(|index| weights.layer(index)).collect::<Result<_>>()?,
            norm: weights.norm("output_norm")?,
            output: QMatMul::from_arc(output)?,
            thread: ThreadPoolBuilder::new().num_threads(1).build().map_err(Error::wrap)?,
            shape,
        })
    }

    /// Reads `tokens` onto the end of `sequence`, and gives the logits after each of the last
    /// `wanted` of them.
    pub(super) fn read(
        &self,
        sequence: &mut Sequence,
        tokens: &[u32],
        wanted: usize,
    ) -> Result<Vec<Vec<f32>>> {
        self.thread.install(|| self.forward(sequence, tokens, wanted))
    }

    fn forward(
        &self,
        sequence: &mut Sequence,
        tokens: &[u32],
        wanted: usize,
    ) -> Result<Vec<Vec<f32>>> {
        let (shape, start) = (&self.shape, sequence.tokens.len());
        sequence.heads.resize_with(shape.layers * shape.kv_heads, Default::default);
        let positions = self.positions(start, tokens.len())?;
        let mut hidden = self.embedding.embedding(&Tensor::new(tokens, &Device::Cpu)?)?;
        let caches = sequence.heads.chunks_mut(shape.kv_heads);
        for (index, (layer, cache)) in self.layers.iter().zip(caches).enumerate() {
            hidden = (&hidden
                + layer.attend(
                    &layer.attention_norm.forward(&hidden)?,
                    cache,
                    &positions,
                    shape,
                )?)?;
            // Of the last layer, only the keys and values matter to the tokens that follow.
            if index + 1 == shape.layers {
                hidden = hidden.narrow(0, tokens.len() - wanted.max(1), wanted.max(1))?;
            }
            hidden = (&hidden + layer.feed(&layer.feed_norm.forward(&hidden)?)?)?;
        }
        sequence.tokens.extend(tokens);
        match wanted {
            0 => Ok(Vec::new()),
            _ => self.output.forward(&self.norm.forward(&hidden)?)?.to_vec2(),
        }
    }

    fn positions(&self, start: usize, count: usize) -> Result<Positions> {
        let frequencies = &self.shape.frequencies;
        let table = |turn: fn(f64) -> f64| {
            let angles = (start..start + count)
                .flat_map(|at| frequencies.iter().map(move |frequency| at as f64 * frequency));
            Tensor::from_vec(
                angles.map(|angle| turn(angle) as f32).collect(),
                (count, frequencies.len()),
                &Device::Cpu,
            )
        };
        Ok(Positions { start, cos: table(f64::cos)?, sin: table(f64::sin)? })
    }
}

impl Layer {
    fn attend(
        &self,
        input: &Tensor,
        cache: &mut [Vec<Page>],
        at: &Positions,
        shape: &Architecture,
    ) -> Result<Tensor> {
        let count = input.dim(0)?;
        let by_head = |all: Tensor| {
            all.reshape((1, count, (), shape.head_size))?.transpose(1, 2)?.contiguous()
        };
        let [query, key] = Linear::both([&self.query, &self.key], input)?;
        let (mut query, mut key) = (by_head(query)?, by_head(key)?);
        if let Some([query_norm, key_norm]) = &self.head_norms {
            (query, key) = (query_norm.forward(&query)?, key_norm.forward(&key)?);
        }
        let turn = if shape.interleaved { rope_i } else { rope };
        let by_kv_head = |all: Tensor| {
            let rows = all.elem_count() / shape.kv_heads / shape.head_size;
            Array3::from_shape_vec(
                (shape.kv_heads, rows, shape.head_size),
                all.flatten_all()?.to_vec1()?,
            )
            .map_err(Error::wrap)
        };
        let queries = by_kv_head(turn(&query, &at.cos, &at.sin)?)?;
        let (keys, values) = (
            by_kv_head(turn(&key, &at.cos, &at.sin)?)?,
            by_kv_head(by_head(self.value.forward(input)?)?)?,
        );
        let new = Projections { queries: queries.view(), keys: keys.view(), values: values.view() };
        let attended = Tensor::from_vec(
            attend(&new, cache, at.start),
            (shape.heads, count, shape.head_size),
            &Device::Cpu,
        )?;
        let attended = attended.transpose(0, 1)?;
        self.attention_output.forward(&attended.reshape((count, ()))?)
    }

    fn feed(&self, input: &Tensor) -> Result<Tensor> {
        let [gate, up] = Linear::both([&self.gate, &self.up], input)?;
        gate.inplace_op1(&Silu)?;
        self.down.forward(&(gate * up)?)
    }
}
