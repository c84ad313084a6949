//! The measurements of a model, from `config.json` or from GGUF metadata.

use std::f64::consts::TAU;

use candle_core::quantized::gguf_file::Content;
use serde_json::Value;

use super::Result;

const FAMILIES: [&str; 3] = ["llama", "qwen2", "qwen3"];

pub(super) struct Architecture {
    pub(super) layers: usize,
    pub(super) heads: usize,
    pub(super) kv_heads: usize,
    pub(super) head_size: usize,
    pub(super) context_tokens: usize,
    pub(super) norm_epsilon: f32,
    /// The angle by which each pair of a head turns from one position to the next.
    pub(super) frequencies: Vec<f64>,
    /// Whether a pair is two neighbours, as in Llama's GGUF files, and not one from each half.
    pub(super) interleaved: bool,
}

impl Architecture {
    pub(super) fn from_config(config: &Value) -> Result<Self> {
        check_family(config["model_type"].as_str().unwrap_or("unnamed"))?;
        if config["use_sliding_window"] == true || !config["quantization_config"].is_null() {
            return Err(
                "sliding windows and already quantised safetensors are not supported".into()
            );
        }
        let size = |key: &str| positive(config[key].as_u64(), key);
        let heads = size("num_attention_heads")?;
        let head_size = size("head_dim").or(size("hidden_size").map(|width| width / heads))?;
        let rope = config.get("rope_parameters").unwrap_or(&config["rope_scaling"]);
        let base = rope["rope_theta"].as_f64().or(config["rope_theta"].as_f64());
        let mut frequencies = frequencies(base, head_size)?;
        match rope["rope_type"].as_str().or(rope["type"].as_str()) {
            None | Some("default") => {}
            Some("llama3") => stretch_long_waves(&mut frequencies, rope)
                .ok_or("its rope_scaling is incomplete")?,
            Some(other) => return Err(unsupported_rope(other)),
        }
        Self {
            layers: size("num_hidden_layers")?,
            kv_heads: size("num_key_value_heads").unwrap_or(heads),
            context_tokens: size("max_position_embeddings")?,
            norm_epsilon: config["rms_norm_eps"].as_f64().unwrap_or(1e-6) as f32,
            interleaved: false,
            heads,
            head_size,
            frequencies,
        }
        .checked()
    }

    pub(super) fn from_gguf(gguf: &Content) -> Result<Self> {
        let family = gguf.metadata.get("general.architecture").ok_or("it names no architecture")?;
        let family = family.to_string()?;
        check_family(family)?;
        let entry = |key: &str| gguf.metadata.get(&format!("{family}.{key}"));
        let size = |key: &str| positive(entry(key).and_then(|value| value.to_u64().ok()), key);
        let float = |key: &str| entry(key).and_then(|value| value.to_f32().ok());
        if let Some(kind) = entry("rope.scaling.type")
            .and_then(|kind| kind.to_string().ok())
            .filter(|&kind| kind != "none")
        {
            return Err(unsupported_rope(kind));
        }
        let heads = size("attention.head_count")?;
        let head_size =
            size("attention.key_length").or(size("embedding_length").map(|width| width / heads))?;
        Self {
            layers: size("block_count")?,
            kv_heads: size("attention.head_count_kv").unwrap_or(heads),
            context_tokens: size("context_length")?,
            norm_epsilon: float("attention.layer_norm_rms_epsilon").unwrap_or(1e-6),
            frequencies: frequencies(float("rope.freq_base").map(f64::from), head_size)?,
            interleaved: family == "llama",
            heads,
            head_size,
        }
        .checked()
    }

    fn checked(self) -> Result<Self> {
        if !self.heads.is_multiple_of(self.kv_heads) {
            return Err("its attention heads do not divide among its key-value heads".into());
        }
        Ok(self)
    }
}

fn check_family(family: &str) -> Result<()> {
    if !FAMILIES.contains(&family) {
        return Err(format!(
            "its family is `{family}`, and thinair runs only {} in process. Serve it with Ollama \
             or llama.cpp and set THINAIR_BASE_URL",
            FAMILIES.join(", "),
        )
        .into());
    }
    Ok(())
}

fn unsupported_rope(kind: &str) -> crate::model::BoxError {
    format!("its rope scaling `{kind}` is not supported").into()
}

fn positive(number: Option<u64>, key: &str) -> Result<usize> {
    let number = number.filter(|&number| number > 0);
    Ok(number
        .ok_or_else(|| format!("its `{key}` is missing or not a positive number"))?
        .try_into()?)
}

fn frequencies(base: Option<f64>, head_size: usize) -> Result<Vec<f64>> {
    if !(2..=4096).contains(&head_size) {
        return Err(format!("its heads are {head_size} wide, which cannot be right").into());
    }
    let frequency = |pair| base.unwrap_or(10_000.0).powf(-2.0 * pair as f64 / head_size as f64);
    Ok((0..head_size / 2).map(frequency).collect())
}

/// Llama 3 slows the waves that were longer than its first context, and blends in between.
fn stretch_long_waves(frequencies: &mut [f64], rope: &Value) -> Option<()> {
    let [factor, low, high, context] =
        ["factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"]
            .map(|key| rope[key].as_f64());
    for frequency in frequencies {
        let turns = context? * *frequency / TAU;
        let kept = ((turns - low?) / (high? - low?)).clamp(0.0, 1.0);
        *frequency *= kept + (1.0 - kept) / factor?;
    }
    Some(())
}
