//! Turns safetensors into quantised GGUF tensors, once.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use candle_core::{DType, Device, Tensor};
use indicatif::DecimalBytes;
use rayon::prelude::*;
use safetensors::tensor::{Metadata, TensorInfo};

use super::Result;
use super::files::{create_whole, in_file, progress_bar};

/// Raise it when the same weights would come out differently, so that old copies are not used.
const RECIPE: u32 = 1;

/// Hugging Face's names for the parts of a model, and GGUF's.
const NAMES: [(&str, &str); 15] = [
    ("model.embed_tokens", "token_embd"),
    ("model.norm", "output_norm"),
    ("lm_head", "output"),
    ("model.layers", "blk"),
    ("input_layernorm", "attn_norm"),
    ("post_attention_layernorm", "ffn_norm"),
    ("self_attn.q_proj", "attn_q"),
    ("self_attn.k_proj", "attn_k"),
    ("self_attn.v_proj", "attn_v"),
    ("self_attn.o_proj", "attn_output"),
    ("self_attn.q_norm", "attn_q_norm"),
    ("self_attn.k_norm", "attn_k_norm"),
    ("mlp.gate_proj", "ffn_gate"),
    ("mlp.up_proj", "ffn_up"),
    ("mlp.down_proj", "ffn_down"),
];

/// A tensor that is still in its file.
struct Stored<'a> {
    shard: &'a Path,
    data_start: u64,
    name: String,
    info: TensorInfo,
}

/// The quantised copy of these files in `assets`, made now if there is none.
pub(super) fn cached(shards: &[PathBuf], layers: usize, assets: &Path) -> Result<PathBuf> {
    let mut identity = DefaultHasher::new();
    let mut bytes = 0;
    for shard in shards {
        let file = shard.metadata().map_err(in_file(shard))?;
        (RECIPE, shard.canonicalize()?, file.len(), file.modified()?).hash(&mut identity);
        bytes += file.len();
    }
    let path = assets.join(format!("{:016x}.gguf", identity.finish()));
    if path.exists() {
        return Ok(path);
    }
    create_whole(&path, |file| {
        let mut stored = Vec::new();
        for shard in shards {
            stored.extend(list(shard).map_err(in_file(shard))?);
        }
        eprintln!(
            "thinair: quantising {} of weights, once, into {}",
            DecimalBytes(bytes),
            path.display()
        );
        let bar = progress_bar(bytes)?;
        let tensors = stored.par_iter().with_max_len(1).map(|stored| {
            let tensor = stored.quantize(layers).map_err(in_file(stored.shard));
            bar.inc(stored.len() as u64);
            tensor
        });
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        let named: Vec<_> = stored.iter().map(|stored| &*stored.name).zip(&tensors).collect();
        file.set_len(0)?;
        file.rewind()?;
        let mut file = BufWriter::new(file);
        gguf_file::write(&mut file, &[], &named)?;
        Ok(file.flush()?)
    })?;
    Ok(path)
}

/// Reads only the header: the whole file would take several times the memory of the result.
fn list(shard: &Path) -> Result<Vec<Stored<'_>>> {
    let mut file = File::open(shard)?;
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let size = file.metadata()?.len();
    let header: Metadata = serde_json::from_reader(std::io::BufReader::new(file.take(length)))
        .map_err(|error| format!("not a safetensors file ({error})"))?;
    let data_start = length.saturating_add(8);
    if size < data_start.saturating_add(header.data_len() as u64) {
        return Err("the file is cut short".into());
    }
    let stored = header.tensors().into_iter().map(|(name, info)| Stored {
        name: NAMES.iter().fold(name, |name, (theirs, ours)| name.replace(theirs, ours)),
        info: info.clone(),
        shard,
        data_start,
    });
    Ok(stored.collect())
}

impl Stored<'_> {
    fn len(&self) -> usize {
        self.info.data_offsets.1 - self.info.data_offsets.0
    }

    fn quantize(&self, layers: usize) -> Result<QTensor> {
        let mut file = File::open(self.shard)?;
        file.seek(SeekFrom::Start(self.data_start + self.info.data_offsets.0 as u64))?;
        let mut bytes = vec![0; self.len()];
        file.read_exact(&mut bytes)?;
        let dtype = DType::try_from(self.info.dtype)?;
        let tensor = Tensor::from_raw_buffer(&bytes, dtype, &self.info.shape, &Device::Cpu)?;
        drop(bytes);
        Ok(match self.info.shape[..] {
            [_, width] if width.is_multiple_of(256) && self.is_sensitive(layers) => {
                QTensor::quantize(&tensor, GgmlDType::Q6K)
            }
            // Even weights select candle's more careful search for each block's scale.
            [_, width] if width.is_multiple_of(256) => {
                QTensor::quantize_imatrix(&tensor, &vec![1.0; width], GgmlDType::Q4K)
            }
            [_, width] if width.is_multiple_of(32) => QTensor::quantize(&tensor, GgmlDType::Q8_0),
            _ => QTensor::quantize(&tensor, GgmlDType::F32),
        }?)
    }

    /// Whether the Q4_K_M mix gives this tensor six bits.
    fn is_sensitive(&self, layers: usize) -> bool {
        match self.name.split('.').collect::<Vec<_>>()[..] {
            ["token_embd" | "output", _] => true,
            ["blk", layer, "attn_v" | "ffn_down", _] => layer.parse().is_ok_and(|layer: usize| {
                layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2
            }),
            _ => false,
        }
    }
}
