//! Tiny models with random weights, in the layout that Hugging Face uses.

use std::collections::HashMap;
use std::path::Path;

use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{llama, qwen2, qwen3};
use tempfile::TempDir;
use thinair::model::Embedded;
use thinair::{Value, json};

pub const FAMILIES: [&str; 3] = ["llama", "qwen2", "qwen3"];
pub const CONTEXT: usize = 1024;
/// The control tokens, which come after the 256 bytes.
pub const START: u32 = 256;
pub const END: u32 = 257;
/// Larger than the tokenizer's, as Qwen's is.
const VOCABULARY: usize = 272;
const TEMPLATE: &str = "{% for message in messages %}<|start|>{{ message.role.upper() }}\n{{ message['content'] }}<|end|>{% endfor %}{% if add_generation_prompt %}<|start|>{% endif %}";

pub struct Tiny {
    pub root: TempDir,
    pub config: Value,
    weights: HashMap<String, Tensor>,
}

impl Tiny {
    /// A width of 256 is quantised to K-quants, 64 to Q8_0, and 48 not at all.
    pub fn new(family: &str, width: usize, seed: u64) -> Self {
        let (heads, kv_heads) = (4, 2);
        let head = if family == "qwen3" { width / 2 } else { width / heads };
        let mut config = json!({
            "model_type": family, "vocab_size": VOCABULARY, "hidden_size": width, "intermediate_size": width,
            "num_hidden_layers": 2, "num_attention_heads": heads, "num_key_value_heads": kv_heads, "head_dim": head,
            "max_position_embeddings": CONTEXT, "rms_norm_eps": 1e-5, "rope_theta": 500.0, "eos_token_id": END,
            "tie_word_embeddings": family == "qwen2", "hidden_act": "silu", "attention_bias": false,
            "use_sliding_window": false, "sliding_window": CONTEXT, "max_window_layers": 2,
        });
        if family == "llama" && seed % 2 == 1 {
            config["rope_scaling"] = json!({"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64});
        }
        let mut shapes = vec![
            ("model.embed_tokens.weight".to_owned(), vec![VOCABULARY, width]),
            ("model.norm.weight".to_owned(), vec![width]),
        ];
        shapes.extend(
            (family != "qwen2").then(|| ("lm_head.weight".to_owned(), vec![VOCABULARY, width])),
        );
        for layer in 0..2 {
            let mut add = |name: &str, shape: &[usize]| {
                shapes.push((format!("model.layers.{layer}.{name}"), shape.to_vec()))
            };
            for (name, rows) in
                [("q", heads * head), ("k", kv_heads * head), ("v", kv_heads * head)]
            {
                add(&format!("self_attn.{name}_proj.weight"), &[rows, width]);
                match family {
                    "qwen2" => add(&format!("self_attn.{name}_proj.bias"), &[rows]),
                    "qwen3" if name != "v" => {
                        add(&format!("self_attn.{name}_norm.weight"), &[head])
                    }
                    _ => {}
                }
            }
            add("self_attn.o_proj.weight", &[width, heads * head]);
            ["gate", "up", "down"]
                .iter()
                .for_each(|name| add(&format!("mlp.{name}_proj.weight"), &[width, width]));
            ["input", "post_attention"]
                .iter()
                .for_each(|name| add(&format!("{name}_layernorm.weight"), &[width]));
        }
        let mut random = fastrand::Rng::with_seed(seed);
        let weights = shapes.into_iter().map(|(name, shape)| {
            let (centre, spread) = if let [_, columns] = shape[..] {
                (0.0, 3.5 / (columns as f32).sqrt())
            } else {
                (1.0, 1.0)
            };
            let values =
                (0..shape.iter().product()).map(|_| centre + spread * (random.f32() - 0.5));
            (name, Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap())
        });
        let tiny = Self { root: TempDir::new().unwrap(), config, weights: weights.collect() };
        tiny.save();
        tiny
    }

    pub fn save(&self) {
        let vocabulary: Value = (0..=255).map(|byte| (symbol(byte).to_string(), byte)).collect();
        let added = [(START, "<|start|>"), (END, "<|end|>")].map(|(id, content)| {
            json!({"id": id, "content": content, "special": true, "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
        });
        let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
        let tokenizer = json!({"added_tokens": added, "pre_tokenizer": bytes, "decoder": bytes, "model": {"type": "BPE", "vocab": vocabulary, "merges": []}});
        let chat = json!({"chat_template": TEMPLATE, "eos_token": "<|end|>"});
        for (name, content) in
            [("config", &self.config), ("tokenizer", &tokenizer), ("tokenizer_config", &chat)]
        {
            std::fs::write(self.root.path().join(format!("{name}.json")), content.to_string())
                .unwrap();
        }
        candle_core::safetensors::save(&self.weights, self.root.path().join("model.safetensors"))
            .unwrap();
    }

    pub fn model(&self) -> Embedded {
        self.model_at(self.root.path())
    }

    pub fn model_at(&self, path: &Path) -> Embedded {
        Embedded::new(format!("file://{}", path.display()))
            .with_cache_dir(self.root.path().join("cache"))
    }

    /// The same model as llama.cpp's converter would write it, unquantised.
    pub fn gguf(&self) -> Embedded {
        use gguf_file::Value::{Array, F32, I32, String as Text, U32};

        let family = self.config["model_type"].as_str().unwrap();
        let size = |key: &str| U32(self.config[key].as_u64().unwrap() as u32);
        let tokens = (0..=255)
            .map(|byte| symbol(byte).to_string())
            .chain(["<|start|>".into(), "<|end|>".into()]);
        let metadata = [
            ("general.architecture", Text(family.into())),
            ("*.block_count", size("num_hidden_layers")),
            ("*.context_length", size("max_position_embeddings")),
            ("*.embedding_length", size("hidden_size")),
            ("*.attention.head_count", size("num_attention_heads")),
            ("*.attention.head_count_kv", size("num_key_value_heads")),
            ("*.attention.key_length", size("head_dim")),
            ("*.attention.layer_norm_rms_epsilon", F32(1e-5)),
            ("*.rope.freq_base", F32(500.0)),
            ("tokenizer.ggml.model", Text("gpt2".into())),
            ("tokenizer.ggml.tokens", Array(tokens.map(Text).collect())),
            (
                "tokenizer.ggml.token_type",
                Array((0..=END).map(|id| I32(if id < START { 1 } else { 3 })).collect()),
            ),
            ("tokenizer.ggml.merges", Array(Vec::new())),
            ("tokenizer.ggml.eos_token_id", U32(END)),
            ("tokenizer.chat_template", Text(TEMPLATE.into())),
        ];
        let metadata = metadata.map(|(key, value)| (key.replace('*', family), value));
        let renames = "model.embed_tokens token_embd model.norm output_norm lm_head output model.layers blk post_attention_layernorm ffn_norm input_layernorm attn_norm o_proj output self_attn. attn_ mlp. ffn_";
        let renames: Vec<_> = renames.split(' ').collect();
        let tensors = self.weights.iter().map(|(name, tensor)| {
            let name = renames
                .chunks(2)
                .fold(name.clone(), |name, pair| name.replace(pair[0], pair[1]))
                .replace("_proj", "");
            let mut tensor = tensor.clone();
            if family == "llama" && (name.contains("attn_q.") || name.contains("attn_k.")) {
                let ((rows, columns), half) = (
                    tensor.dims2().unwrap(),
                    self.config["head_dim"].as_u64().unwrap() as usize / 2,
                );
                tensor = tensor
                    .reshape(((), 2, half, columns))
                    .unwrap()
                    .transpose(1, 2)
                    .unwrap()
                    .reshape((rows, columns))
                    .unwrap();
            }
            (name, QTensor::quantize(&tensor, GgmlDType::F32).unwrap())
        });
        let (tensors, path): (Vec<_>, _) = (tensors.collect(), self.root.path().join("tiny.gguf"));
        let (metadata, tensors): (Vec<_>, Vec<_>) = (
            metadata.iter().map(|(key, value)| (&**key, value)).collect(),
            tensors.iter().map(|(name, tensor)| (&**name, tensor)).collect(),
        );
        gguf_file::write(&mut std::fs::File::create(&path).unwrap(), &metadata, &tensors).unwrap();
        self.model_at(&path)
    }

    /// The logits of candle's own unquantised model after these tokens.
    pub fn reference(&self, tokens: &[u32]) -> candle_core::Result<Vec<f32>> {
        let weights = VarBuilder::from_tensors(self.weights.clone(), DType::F32, &Device::Cpu);
        let input = Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?;
        fn parse<T: serde::de::DeserializeOwned>(config: &Value) -> T {
            T::deserialize(config).unwrap()
        }
        let logits = match self.config["model_type"].as_str() {
            Some("qwen2") => {
                qwen2::ModelForCausalLM::new(&parse(&self.config), weights)?.forward(&input, 0)
            }
            Some("qwen3") => {
                qwen3::ModelForCausalLM::new(&parse(&self.config), weights)?.forward(&input, 0)
            }
            _ => {
                let config = parse::<llama::LlamaConfig>(&self.config).into_config(false);
                let mut cache = llama::Cache::new(false, DType::F32, &config, &Device::Cpu)?;
                llama::Llama::load(weights, &config)?.forward(&input, 0, &mut cache)
            }
        };
        logits?.flatten_all()?.to_vec1()
    }
}

/// How byte-level vocabularies spell a byte.
fn symbol(byte: u8) -> char {
    let is_printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xa1..=0xac | 0xae..);
    let shifted = 256 + (0..byte).filter(|earlier| !is_printable(earlier)).count() as u32;
    if is_printable(&byte) { byte.into() } else { char::from_u32(shifted).unwrap() }
}
