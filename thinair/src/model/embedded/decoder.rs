//! The transformer that Llama, Qwen2 and Qwen3 share.
//!
//! candle's own models keep an f32 cache that cannot be cut back and give only the last logits.
//! Prefix reuse and drafting need both.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{DType, Device, Error, Module, Result, Tensor};
use candle_nn::ops::{rms_norm, softmax_last_dim};
use candle_nn::rotary_emb::{rope, rope_i};

use super::architecture::Architecture;
use super::cache::{CACHE_TYPE, Sequence};

/// Tokens read at once. It bounds the memory that attention takes on a long prompt.
pub(super) const BATCH: usize = 128;

pub(super) struct Decoder {
    pub(super) shape: Architecture,
    pub(super) vocabulary_size: usize,
    embedding: QMatMul,
    layers: Vec<Layer>,
    norm: Norm,
    output: QMatMul,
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

struct Linear {
    weight: QMatMul,
    bias: Option<Tensor>,
}

struct Norm {
    weight: Tensor,
    epsilon: f32,
}

/// What every layer needs to know about the tokens being read.
struct Positions {
    start: usize,
    cos: Tensor,
    sin: Tensor,
    /// Hides from each token the ones after it.
    mask: Option<Tensor>,
}

struct Weights {
    tensors: HashMap<String, QTensor>,
    epsilon: f32,
}

impl Weights {
    fn take(&mut self, name: &str) -> Result<QTensor> {
        self.tensors.remove(name).ok_or_else(|| Error::Msg(format!("its weights have no `{name}`")))
    }

    fn linear(&mut self, name: &str) -> Result<Linear> {
        let bias = self.take(&format!("{name}.bias")).ok();
        Ok(Linear {
            weight: QMatMul::from_qtensor(self.take(&format!("{name}.weight"))?)?,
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
    pub(super) fn new(shape: Architecture, tensors: HashMap<String, QTensor>) -> Result<Self> {
        let mut weights = Weights { tensors, epsilon: shape.norm_epsilon };
        let embedding = Arc::new(weights.take("token_embd.weight")?);
        let output =
            weights.take("output.weight").map_or_else(|_| Arc::clone(&embedding), Arc::new);
        Ok(Self {
            vocabulary_size: output.shape().dims2()?.0,
            embedding: QMatMul::from_arc(embedding)?,
            layers: (0..shape.layers).map(|index| weights.layer(index)).collect::<Result<_>>()?,
            norm: weights.norm("output_norm")?,
            output: QMatMul::from_arc(output)?,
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
        let start = sequence.tokens.len();
        sequence.reserve(start + tokens.len(), &self.shape)?;
        let positions = self.positions(start, tokens.len())?;
        let mut hidden = self.embedding.embedding(&Tensor::new(tokens, &Device::Cpu)?)?;
        for (layer, cache) in self.layers.iter().zip(&sequence.layers) {
            let attended = layer.attend(
                &layer.attention_norm.forward(&hidden)?,
                cache,
                &positions,
                &self.shape,
            )?;
            hidden = (hidden + attended)?;
            hidden = (&hidden + layer.feed(&layer.feed_norm.forward(&hidden)?)?)?;
        }
        sequence.tokens.extend(tokens);
        if wanted == 0 {
            return Ok(Vec::new());
        }
        let last = hidden.narrow(0, tokens.len() - wanted, wanted)?;
        self.output.forward(&self.norm.forward(&last)?)?.to_vec2()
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
        let mask = (count > 1).then(|| {
            let row = |at| {
                (0..start + count).map(move |seen| if seen > at { f32::NEG_INFINITY } else { 0.0 })
            };
            let rows = (0..self.shape.heads / self.shape.kv_heads)
                .flat_map(|_| (start..start + count).flat_map(row));
            Tensor::from_vec(rows.collect(), ((), start + count), &Device::Cpu)
        });
        Ok(Positions {
            start,
            cos: table(f64::cos)?,
            sin: table(f64::sin)?,
            mask: mask.transpose()?,
        })
    }
}

impl Layer {
    fn attend(
        &self,
        input: &Tensor,
        [keys, values]: &[Tensor; 2],
        at: &Positions,
        shape: &Architecture,
    ) -> Result<Tensor> {
        let count = input.dim(0)?;
        let by_head = |linear: &Linear| {
            linear
                .forward(input)?
                .reshape((1, count, (), shape.head_size))?
                .transpose(1, 2)?
                .contiguous()
        };
        let (mut query, mut key) = (by_head(&self.query)?, by_head(&self.key)?);
        if let Some([query_norm, key_norm]) = &self.head_norms {
            (query, key) = (query_norm.forward(&query)?, key_norm.forward(&key)?);
        }
        let turn = if shape.interleaved { rope_i } else { rope };
        keys.slice_set(
            &turn(&key, &at.cos, &at.sin)?.squeeze(0)?.to_dtype(CACHE_TYPE)?,
            1,
            at.start,
        )?;
        values.slice_set(&by_head(&self.value)?.squeeze(0)?.to_dtype(CACHE_TYPE)?, 1, at.start)?;

        // Heads that share keys are stacked, so that the cache is never copied for each of them.
        let query = (turn(&query, &at.cos, &at.sin)? / (shape.head_size as f64).sqrt())?;
        let query = query.reshape((shape.kv_heads, (), shape.head_size))?;
        let seen = |cache: &Tensor| cache.narrow(1, 0, at.start + count)?.to_dtype(DType::F32);
        let mut scores = query.matmul(&seen(keys)?.t()?)?;
        if let Some(mask) = &at.mask {
            scores = scores.broadcast_add(mask)?;
        }
        let attended = softmax_last_dim(&scores)?.matmul(&seen(values)?)?;
        let attended = attended.reshape((shape.heads, count, shape.head_size))?.transpose(0, 1)?;
        self.attention_output.forward(&attended.reshape((count, ()))?)
    }

    fn feed(&self, input: &Tensor) -> Result<Tensor> {
        self.down.forward(&(self.gate.forward(input)?.silu()? * self.up.forward(input)?)?)
    }
}

impl Module for Linear {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        let output = self.weight.forward(input)?;
        self.bias.iter().try_fold(output, |output, bias| output.broadcast_add(bias))
    }
}

impl Module for Norm {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        rms_norm(input, &self.weight, self.epsilon)
    }
}
