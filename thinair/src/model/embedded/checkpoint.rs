//! Everything that makes up a model, read from a folder or from a GGUF file.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;

use candle_core::Device;
use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{self, Content};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use rayon::prelude::*;
use serde_json::Value;
use tokenizers::Tokenizer;
use tokenizers::pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence};

use super::architecture::Architecture;
use super::decoder::BATCH;
use super::files::{in_file, read_json};
use super::hub::is_plain_name;
use super::template::Template;
use super::{Result, quantize, repack};

pub(super) const WEIGHTS_INDEX: &str = "model.safetensors.index.json";

pub(super) struct Checkpoint {
    pub(super) architecture: Architecture,
    /// By their GGUF names.
    pub(super) tensors: HashMap<String, Arc<QTensor>>,
    pub(super) tokenizer: Tokenizer,
    pub(super) template: Template,
    pub(super) end_tokens: Vec<u32>,
}

impl Checkpoint {
    pub(super) fn from_folder(folder: &Path, assets: &Path) -> Result<Self> {
        let config = read_json(&folder.join("config.json"))?;
        let architecture = Architecture::from_config(&config)?;
        let tokenizer = read_tokenizer(&folder.join("tokenizer.json"))?;
        let chat = read_json(&folder.join("tokenizer_config.json"))?;
        let token = |key: &str| chat[key].as_str().or(chat[key]["content"].as_str());
        let source = fs::read_to_string(folder.join("chat_template.jinja")).ok();
        let listed =
            chat["chat_template"].as_str().or(chat["chat_template"][0]["template"].as_str());
        let template =
            Template::new(source.as_deref().or(listed), token("bos_token"), token("eos_token"))?;

        let generation = read_json(&folder.join("generation_config.json")).unwrap_or_default();
        let ids =
            [&config, &generation].into_iter().flat_map(|config| match &config["eos_token_id"] {
                Value::Array(ids) => &ids[..],
                id => std::slice::from_ref(id),
            });
        let ids = ids.filter_map(|id| id.as_u64()?.try_into().ok());
        let end_tokens = token("eos_token")
            .and_then(|end| tokenizer.token_to_id(end))
            .into_iter()
            .chain(ids)
            .collect();

        let shards: Vec<_> = weight_files(folder)?.iter().map(|name| folder.join(name)).collect();
        let quantized = quantize::cached(&shards, architecture.layers, assets)?;
        // A damaged copy must not fail every later run too.
        let tensors = read_header(&quantized)
            .and_then(|gguf| read_tensors(&quantized, &gguf))
            .or_else(|_| {
                fs::remove_file(&quantized)?;
                quantize::cached(&shards, architecture.layers, assets)?;
                read_tensors(&quantized, &read_header(&quantized)?)
            })?;
        Ok(Self { architecture, tensors, tokenizer, template, end_tokens })
    }

    pub(super) fn from_gguf(path: &Path) -> Result<Self> {
        let mut gguf = read_header(path)?;
        let mut architecture = Architecture::from_gguf(&gguf)?;
        let tokenizer = gguf_tokenizer(&mut gguf, path)?;
        let id = |name: &str| {
            gguf.metadata.get(&format!("tokenizer.ggml.{name}_token_id"))?.to_u32().ok()
        };
        let token = |name: &str| tokenizer.id_to_token(id(name)?);
        let source = text(&gguf, "tokenizer.chat_template");
        let template = Template::new(source, token("bos").as_deref(), token("eos").as_deref())?;
        let mut tensors = read_tensors(path, &gguf)?;
        if let Some(factors) = tensors.remove("rope_freqs.weight") {
            let factors = factors.dequantize(&Device::Cpu)?.to_vec1::<f32>()?;
            for (frequency, factor) in architecture.frequencies.iter_mut().zip(factors) {
                *frequency /= f64::from(factor);
            }
        }
        let end_tokens = ["eos", "eot"].into_iter().filter_map(id).collect();
        Ok(Self { architecture, tensors, tokenizer, template, end_tokens })
    }
}

/// The names of the safetensors files that a model's folder should hold.
pub(super) fn weight_files(folder: &Path) -> Result<Vec<String>> {
    let index = folder.join(WEIGHTS_INDEX);
    if !index.exists() {
        return Ok(vec!["model.safetensors".into()]);
    }
    let listing = read_json(&index)?;
    let names = listing["weight_map"].as_object().into_iter().flat_map(|map| map.values());
    let names = names.map(|name| name.as_str().filter(|name| is_plain_name(name)));
    let names: Option<BTreeSet<_>> = names.collect();
    let names = names.ok_or_else(|| in_file(&index)("it lists a file outside its folder"))?;
    Ok(names.into_iter().map(String::from).collect())
}

fn read_header(path: &Path) -> Result<Content> {
    let mut file = BufReader::new(File::open(path).map_err(in_file(path))?);
    Content::read(&mut file)
        .map_err(|error| in_file(path)(format!("not a whole GGUF file ({error})")))
}

fn read_tensors(path: &Path, gguf: &Content) -> Result<HashMap<String, Arc<QTensor>>> {
    let read = |name: &String| {
        let tensor = gguf.tensor(&mut File::open(path)?, name, &Device::Cpu);
        // As each is read, so that the next tensor takes the memory that this one gives back.
        let tensor =
            tensor.and_then(|tensor| match name.starts_with("blk.") && tensor.rank() == 2 {
                true => repack::for_products(tensor, BATCH),
                false => Ok(Arc::new(tensor)),
            });
        Ok((name.clone(), tensor.map_err(in_file(path))?))
    };
    gguf.tensor_infos.par_iter().map(|(name, _)| read(name)).collect()
}

fn read_tokenizer(path: &Path) -> Result<Tokenizer> {
    read_json(path)?.to_string().parse().map_err(in_file(path))
}

fn text<'a>(gguf: &'a Content, key: &str) -> Option<&'a str> {
    Some(gguf.metadata.get(key)?.to_string().ok()?)
}

fn gguf_tokenizer(gguf: &mut Content, path: &Path) -> Result<Tokenizer> {
    const SPLITTER: &str = "tokenizer.ggml.pre";

    if text(gguf, "tokenizer.ggml.model") != Some("gpt2") {
        return read_tokenizer(&path.with_file_name("tokenizer.json")).map_err(|error| {
            format!("a SentencePiece model needs its tokenizer.json beside the GGUF file ({error})")
                .into()
        });
    }
    // candle knows Llama 3's way of splitting words by another name, and gives the ones that it
    // does not know a leading space.
    if text(gguf, SPLITTER) == Some("llama-bpe") {
        gguf.metadata.insert(SPLITTER.into(), gguf_file::Value::String("llama3".into()));
        gguf.metadata.insert("tokenizer.ggml.ignore_merges".into(), gguf_file::Value::Bool(true));
    }
    let mut tokenizer = Tokenizer::from_gguf(gguf)?;
    let words = ByteLevel::default().add_prefix_space(false);
    match text(gguf, SPLITTER) {
        Some("llama3" | "smaug-bpe" | "qwen2") => &mut tokenizer,
        Some("smollm") => tokenizer
            .with_pre_tokenizer(Some(Sequence::new(vec![Digits::new(true).into(), words.into()]))),
        _ => tokenizer.with_pre_tokenizer(Some(words)),
    };
    Ok(tokenizer)
}
