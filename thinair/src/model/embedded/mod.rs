//! A model in process, on the CPU: candle runs it, and llguidance holds it to the grammar.

mod architecture;
mod attention;
mod cache;
mod checkpoint;
mod decoder;
mod files;
mod generate;
mod hub;
mod operations;
mod quantize;
mod repack;
mod sample;
mod template;
mod vocabulary;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use self::checkpoint::Checkpoint;
use self::generate::Engine;
use super::{BoxError, Capabilities, Message, Model, ModelError, Reply, Request, Source};

type Result<T, E = BoxError> = std::result::Result<T, E>;

/// A Llama, Qwen2 or Qwen3 model that runs in this process.
///
/// It is fetched and loaded at its first request, or by [`load`](Model::load). Handles with the same settings share one copy.
///
/// ```
/// use thinair::{Thing, model::Embedded};
///
/// Thing::defaults(Embedded::default());
/// let smaller = Embedded::new("hf:HuggingFaceTB/SmolLM2-360M-Instruct");
/// ```
#[derive(Clone)]
pub struct Embedded {
    settings: Settings,
    engine: OnceLock<Arc<Engine>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Settings {
    name: String,
    cache_dir: Option<PathBuf>,
    prefix_cache_bytes: usize,
}

impl Embedded {
    /// The model `hf:OWNER/NAME` from Hugging Face, or `file://FOLDER` with safetensors in it, or
    /// `file://FILE.gguf`.
    pub fn new(name: impl Into<String>) -> Self {
        let settings =
            Settings { name: name.into(), cache_dir: None, prefix_cache_bytes: 512 << 20 };
        Self { settings, engine: OnceLock::new() }
    }

    /// Keeps downloads and quantised weights in this folder, in place of `HF_HOME`.
    #[must_use]
    pub fn with_cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.cache_dir = Some(folder.into());
        self.engine.take();
        self
    }

    /// The memory kept for other prompts than the latest, so that going back to a thing does not
    /// read its story again. 512 MiB by default.
    #[must_use]
    pub fn with_prefix_cache_bytes(mut self, bytes: usize) -> Self {
        self.settings.prefix_cache_bytes = bytes;
        self.engine.take();
        self
    }

    fn engine(&self) -> Result<&Engine, ModelError> {
        if let Some(engine) = self.engine.get() {
            return Ok(engine);
        }
        let engine = self.settings.shared_engine().map_err(|cause| {
            ModelError::Setup(format!("cannot load the model `{}`: {cause}", self.settings.name))
        })?;
        Ok(self.engine.get_or_init(|| engine))
    }
}

impl Settings {
    fn shared_engine(&self) -> Result<Arc<Engine>> {
        struct Loaded {
            all: BTreeMap<Settings, Weak<Engine>>,
            // Things that come and go one at a time would otherwise each load the model again.
            latest: Option<Arc<Engine>>,
        }
        static LOADED: Mutex<Loaded> = Mutex::new(Loaded { all: BTreeMap::new(), latest: None });

        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(engine) = loaded.all.get(self).and_then(Weak::upgrade) {
            return Ok(engine);
        }
        loaded.latest = None;
        let engine = Arc::new(Engine::new(self.checkpoint()?, self.prefix_cache_bytes)?);
        loaded.all.insert(self.clone(), Arc::downgrade(&engine));
        Ok(Arc::clone(loaded.latest.insert(engine)))
    }

    fn checkpoint(&self) -> Result<Checkpoint> {
        let cache = || hub::Cache::locate(self.cache_dir.as_deref());
        let path = match self.name.split_once(':') {
            Some(("hf", id)) => cache()?.snapshot(id)?,
            Some(("file", path)) => Path::new(path.strip_prefix("//").unwrap_or(path)).to_owned(),
            _ => return Err("write `hf:OWNER/NAME`, `file://FOLDER` or `file://FILE.gguf`".into()),
        };
        if path.is_dir() {
            Checkpoint::from_folder(&path, &cache()?.assets())
        } else {
            Checkpoint::from_gguf(&path)
        }
    }
}

/// `hf:HuggingFaceTB/SmolLM2-1.7B-Instruct`.
impl Default for Embedded {
    fn default() -> Self {
        Self::new("hf:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    }
}

impl Model for Embedded {
    fn complete(&self, messages: &[Message]) -> Result<String> {
        Ok(self.respond(&Request::new(messages))?.text)
    }

    fn respond(&self, request: &Request) -> Result<Reply, ModelError> {
        Ok(self.engine()?.respond(request)?)
    }

    fn capabilities(&self) -> Capabilities {
        // Asking must not load the model: an async caller asks on its executor.
        let context = self.engine.get().map(|engine| engine.context_tokens());
        Capabilities {
            confidence: Source::Probabilities,
            context_tokens: context.unwrap_or(Capabilities::default().context_tokens),
        }
    }

    fn load(&self) -> Result<(), ModelError> {
        self.engine().map(drop)
    }

    fn name(&self) -> String {
        self.settings.name.clone()
    }
}

impl std::fmt::Debug for Embedded {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Embedded").field(&self.settings.name).finish()
    }
}
