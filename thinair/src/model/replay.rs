//! Records a real model once, and plays it back in tests.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    BoxError, Capabilities, Format, IntoModel, Message, Model, ModelError, Reply, Request,
};

const FORMAT: u64 = 1;

/// The first line of a recording.
#[derive(Clone, Serialize, Deserialize)]
struct Header {
    thinair_recording: u64,
    model: String,
    capabilities: Capabilities,
}

/// Each line after the first.
#[derive(Serialize, Deserialize)]
struct Exchange {
    request: Asked,
    reply: Reply,
}

/// What decides a reply.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Asked {
    messages: Vec<Message>,
    format: Format,
    sampled: bool,
}

impl From<&Request> for Asked {
    fn from(request: &Request) -> Self {
        Self {
            messages: request.messages.clone(),
            format: request.format.clone(),
            sampled: request.temperature > 0.0,
        }
    }
}

/// A model that passes requests on to another, and writes each exchange to a file for [`Replay`].
///
/// The file is JSON Lines. It holds the prompts, and no key. A request that fails is not written.
#[derive(Clone)]
pub struct Record {
    model: Arc<dyn Model>,
    /// As they were at the start, since a replay could not tell when they had changed.
    capabilities: Capabilities,
    path: PathBuf,
    /// Made at the first reply, so that a run that gets none leaves the old recording alone.
    file: Arc<Mutex<Option<File>>>,
}

impl Record {
    /// Records `model` to `path`, in place of what is there.
    pub fn new(path: impl Into<PathBuf>, model: impl IntoModel) -> Self {
        let model = model.into_model();
        Self { capabilities: model.capabilities(), model, path: path.into(), file: Arc::default() }
    }

    fn write(&self, exchange: &Exchange) -> std::io::Result<()> {
        let file = &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match file {
            Some(file) => file,
            None => {
                self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
                let header = Header {
                    thinair_recording: FORMAT,
                    model: self.name(),
                    capabilities: self.capabilities,
                };
                let file = file.insert(File::create(&self.path)?);
                file.write_all(format!("{}\n", json!(header)).as_bytes())?;
                file
            }
        };
        file.write_all(format!("{}\n", json!(exchange)).as_bytes())
    }
}

impl Model for Record {
    fn complete(&self, messages: &[Message]) -> Result<String, BoxError> {
        Ok(self.respond(&Request::new(messages))?.text)
    }

    fn respond(&self, request: &Request) -> Result<Reply, ModelError> {
        let exchange = Exchange { request: request.into(), reply: self.model.respond(request)? };
        self.write(&exchange).map_err(|error| unusable(&self.path, error))?;
        Ok(exchange.reply)
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    fn load(&self) -> Result<(), ModelError> {
        self.model.load()
    }

    fn name(&self) -> String {
        self.model.name()
    }
}

/// A model that gives the replies that [`Record`] wrote, with their confidences, and needs no network.
///
/// A request that was not recorded is an error, which shows how it differs from the nearest one.
///
/// ```
/// use thinair::model::{Record, Replay, Scripted};
/// use thinair::{Thing, imagine};
///
/// # let real_model = Scripted::new().answer("red", 0.3);
/// # let path = std::env::temp_dir().join(format!("thinair-{}.jsonl", std::process::id()));
/// let mut car = Thing::new("a car").with_model(Record::new(&path, real_model));
/// let color = imagine!(car.color)?;
///
/// let mut car = Thing::new("a car").with_model(Replay::open(&path)?);
/// assert_eq!(imagine!(car.color)?, color);
/// # std::fs::remove_file(path).unwrap();
/// # Ok::<(), thinair::Error>(())
/// ```
#[derive(Clone)]
pub struct Replay {
    header: Header,
    path: PathBuf,
    replies: Arc<Mutex<HashMap<Asked, VecDeque<Reply>>>>,
}

impl Replay {
    /// Reads a recording.
    pub fn open(path: impl Into<PathBuf>) -> Result<Self, ModelError> {
        let path = path.into();
        let text = fs::read_to_string(&path).map_err(|error| unusable(&path, error))?;
        let mut lines = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        let header = Value::deserialize(&mut lines).map_err(|error| unusable(&path, error))?;
        if let Some(newer) = header["thinair_recording"].as_u64().filter(|&format| format > FORMAT)
        {
            return Err(unusable(
                &path,
                format!("it has format {newer}, and this thinair reads up to {FORMAT}: upgrade it"),
            ));
        }
        let header = Header::deserialize(header).map_err(|error| unusable(&path, error))?;
        let mut replies = HashMap::<_, VecDeque<_>>::new();
        for exchange in lines.into_iter() {
            let Exchange { request, reply } = exchange.map_err(|error| unusable(&path, error))?;
            replies.entry(request).or_default().push_back(reply);
        }
        Ok(Self { header, path, replies: Arc::new(Mutex::new(replies)) })
    }
}

impl Model for Replay {
    fn complete(&self, messages: &[Message]) -> Result<String, BoxError> {
        Ok(self.respond(&Request::new(messages))?.text)
    }

    fn respond(&self, request: &Request) -> Result<Reply, ModelError> {
        let (asked, replies) = (
            Asked::from(request),
            &mut self.replies.lock().unwrap_or_else(PoisonError::into_inner),
        );
        let reply = match replies.get_mut(&asked) {
            // The likeliest reply is the same however often it is asked for. A sample is not.
            Some(queue) if queue.len() == 1 && !asked.sampled => Ok(queue[0].clone()),
            Some(queue) => queue.pop_front().ok_or_else(|| "it was sampled fewer times".to_owned()),
            None => Err(difference(&asked, replies.keys())),
        };
        reply.map_err(|cause| {
            ModelError::Setup(format!(
                "this request is not in {}, so record it again: {cause}",
                self.path.display()
            ))
        })
    }

    fn capabilities(&self) -> Capabilities {
        self.header.capabilities
    }

    fn name(&self) -> String {
        self.header.model.clone()
    }
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> ModelError {
    ModelError::Setup(format!("cannot use the recording {}: {cause}", path.display()))
}

/// The lines that only this request has, and those that only the nearest recorded one has.
fn difference<'a>(asked: &Asked, recorded: impl Iterator<Item = &'a Asked>) -> String {
    fn lines(asked: &Asked) -> indexmap::IndexSet<String> {
        let prompt =
            asked.messages.iter().flat_map(|message| message.content.lines()).map(String::from);
        prompt
            .chain([
                format!("(sampled: {})", asked.sampled),
                format!("(format: {})", json!(asked.format)),
            ])
            .collect()
    }

    let own = lines(asked);
    let compare = |other| {
        let other = lines(other);
        let marked = |mark: char, from: &indexmap::IndexSet<String>, without| {
            from.difference(without).map(|line| format!("\n{mark} {line}")).collect::<Vec<_>>()
        };
        [marked('-', &other, &own), marked('+', &own, &other)].concat()
    };
    match recorded.map(compare).min_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b))) {
        None => "the recording is empty".into(),
        Some(changes) if changes.is_empty() => {
            "the nearest one has the same lines in another order".into()
        }
        Some(changes) => format!(
            "the nearest one (-) differs from it (+) in{}",
            changes[..changes.len().min(20)].concat()
        ),
    }
}
