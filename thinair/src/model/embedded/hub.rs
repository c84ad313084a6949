//! Fetches a model into the standard Hugging Face cache, where other tools find it too.
//!
//! The hf-hub crate would do this, but it brings either tokio and reqwest or its own certificates.

use std::fs::{self, File};
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::DecimalBytes;
use ureq::Agent;
use ureq::typestate::WithoutBody;

use super::Result;
use super::architecture::Architecture;
use super::checkpoint::{WEIGHTS_INDEX, weight_files};
use super::files::{create_whole, in_file, progress_bar, read_json};
use crate::model::http::agent_config;
use crate::model::named::{is_on, setting};

pub(super) struct Cache {
    home: PathBuf,
    hub: PathBuf,
}

impl Cache {
    pub(super) fn locate(chosen: Option<&Path>) -> Result<Self> {
        let path = |name| setting(name).map(PathBuf::from);
        let user_cache =
            || path("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let home = chosen.map(Path::to_owned).or_else(|| path("HF_HOME"));
        let home = home.or_else(|| Some(user_cache()?.join("huggingface")));
        let home = home.ok_or("there is no home folder to keep it in: set HF_HOME")?;
        let hub = path("HF_HUB_CACHE").filter(|_| chosen.is_none());
        Ok(Self { hub: hub.unwrap_or_else(|| home.join("hub")), home })
    }

    /// Where files made from models are kept.
    pub(super) fn assets(&self) -> PathBuf {
        self.home.join("assets/thinair")
    }

    /// The folder with a model's files. A model that is already whole costs no request.
    pub(super) fn snapshot(&self, id: &str) -> Result<PathBuf> {
        if !id.split('/').all(is_plain_name) {
            return Err("a model on Hugging Face is named like `hf:OWNER/NAME`".into());
        }
        let root = self.hub.join(format!("models--{}", id.replace('/', "--")));
        let cached = fs::read_to_string(root.join("refs/main"));
        if let Ok(folder) = cached.map(|commit| root.join("snapshots").join(commit.trim())) {
            let small =
                ["config.json", "tokenizer.json", "tokenizer_config.json"].map(String::from);
            let is_there = |name: &String| folder.join(name).exists();
            if weight_files(&folder).is_ok_and(|weights| weights.iter().chain(&small).all(is_there))
            {
                return Ok(folder);
            }
        }
        let config = agent_config().timeout_per_read(Some(Duration::from_secs(300)));
        let endpoint = setting("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        let saved_token =
            || Some(fs::read_to_string(self.home.join("token")).ok()?.trim().to_owned());
        let repository = Repository {
            agent: config.build().into(),
            url: format!("{}/{id}/resolve", endpoint.trim_end_matches('/')),
            token: setting("HF_TOKEN").or_else(saved_token),
            revision: "main".into(),
            root,
        };
        repository.fetch_model(id)
    }
}

struct Repository {
    agent: Agent,
    url: String,
    token: Option<String>,
    revision: String,
    root: PathBuf,
}

struct RemoteFile {
    name: String,
    commit: String,
    etag: String,
    size: u64,
}

impl Repository {
    fn fetch_model(mut self, id: &str) -> Result<PathBuf> {
        if let Some(switch) =
            ["THINAIR_OFFLINE", "HF_HUB_OFFLINE"].into_iter().find(|switch| is_on(switch))
        {
            return Err(format!("it is not in the cache, and {switch} forbids fetching it").into());
        }
        let config = self.require("config.json")?;
        self.revision.clone_from(&config.commit);
        let folder = self.root.join("snapshots").join(&self.revision);
        self.fetch(&config, &folder)?;
        // A family that cannot run is refused before its weights are fetched.
        Architecture::from_config(&read_json(&folder.join("config.json"))?)?;

        for name in ["generation_config.json", "chat_template.jinja", WEIGHTS_INDEX] {
            if let Some(file) = self.look_up(name)? {
                self.fetch(&file, &folder)?;
            }
        }
        let mut names = weight_files(&folder)?;
        names.extend(["tokenizer.json", "tokenizer_config.json"].map(String::from));
        let files = names.iter().map(|name| self.require(name)).collect::<Result<Vec<_>>>()?;
        let size = DecimalBytes(files.iter().map(|file| file.size).sum());
        eprintln!("thinair: fetching {id} ({size}) from Hugging Face into {}", self.root.display());
        files.iter().try_for_each(|file| self.fetch(file, &folder))?;

        fs::create_dir_all(self.root.join("refs"))?;
        fs::write(self.root.join("refs/main"), &self.revision)?;
        Ok(folder)
    }

    fn authorized(
        &self,
        request: ureq::RequestBuilder<WithoutBody>,
    ) -> ureq::RequestBuilder<WithoutBody> {
        match &self.token {
            Some(token) => request.header("authorization", format!("Bearer {token}")),
            None => request,
        }
    }

    fn url_of(&self, name: &str) -> String {
        format!("{}/{}/{name}", self.url, self.revision)
    }

    fn require(&self, name: &str) -> Result<RemoteFile> {
        Ok(self
            .look_up(name)?
            .ok_or_else(|| format!("Hugging Face has no {}", self.url_of(name)))?)
    }

    fn look_up(&self, name: &str) -> Result<Option<RemoteFile>> {
        let url = self.url_of(name);
        // The hub describes a file in its own reply, and then redirects to where the bytes are.
        let head = |redirects| {
            let request = self.authorized(self.agent.head(&url)).config().max_redirects(redirects);
            request.build().call().map_err(|error| format!("{url}: {error}"))
        };
        let mut replies = vec![head(0)?];
        if replies[0].status().is_redirection()
            && !replies[0].headers().contains_key("x-linked-size")
        {
            replies.push(head(5)?);
        }
        let header = |names: &[&str]| {
            let finals = replies.iter().filter(|reply| reply.status().is_success());
            let own = replies.iter().filter_map(|reply| reply.headers().get(names[0]));
            let value =
                own.chain(finals.filter_map(|reply| reply.headers().get(*names.get(1)?))).next();
            let text = value.and_then(|value| value.to_str().ok());
            let text = text.map(|text| text.trim_start_matches("W/").trim_matches('"').to_owned());
            text.filter(|text| is_plain_name(text))
                .ok_or_else(|| format!("{url} has no {}", names[0]))
        };
        match replies[replies.len() - 1].status().as_u16() {
            404 => Ok(None),
            200..400 => Ok(Some(RemoteFile {
                name: name.to_owned(),
                commit: header(&["x-repo-commit"])?,
                etag: header(&["x-linked-etag", "etag"])?,
                size: header(&["x-linked-size", "content-length"])?.parse()?,
            })),
            status => Err(format!(
                "{url} answered {status}: check the name, and set HF_TOKEN if the model is gated"
            )
            .into()),
        }
    }

    fn fetch(&self, file: &RemoteFile, folder: &Path) -> Result<()> {
        let (blob, link) = (self.root.join("blobs").join(&file.etag), folder.join(&file.name));
        if link.exists() {
            return Ok(());
        }
        create_whole(&blob, |partial| self.download(file, partial))?;
        fs::create_dir_all(folder)?;
        let _dangling = fs::remove_file(&link);
        #[cfg(unix)]
        let linked = std::os::unix::fs::symlink(Path::new("../../blobs").join(&file.etag), &link);
        #[cfg(not(unix))]
        let linked = fs::hard_link(&blob, &link);
        // Another process may have got there first.
        linked.or_else(|error| if link.exists() { Ok(()) } else { Err(in_file(&link)(error)) })
    }

    /// Carries on from the bytes that are already there.
    fn download(&self, file: &RemoteFile, partial: &mut File) -> Result<()> {
        let url = self.url_of(&file.name);
        let mut request = self.authorized(self.agent.get(&url));
        let done = partial.stream_position()?;
        if (1..file.size).contains(&done) {
            request = request.header("range", format!("bytes={done}-"));
        }
        let response = request.call().map_err(|error| format!("{url}: {error}"))?;
        match response.status().as_u16() {
            206 => {}
            200 => partial.set_len(0).and_then(|()| partial.rewind())?,
            status => return Err(format!("{url} answered {status}").into()),
        }
        let bar = progress_bar(file.size)?.with_position(partial.stream_position()?);
        let copied = std::io::copy(&mut bar.wrap_read(response.into_body().into_reader()), partial);
        let done = partial.stream_position()?;
        if done != file.size {
            let cause =
                copied.err().map_or("the server ended it".into(), |error| error.to_string());
            return Err(format!(
                "fetching {url} stopped at {done} of {} bytes ({cause}): run again to resume",
                file.size
            )
            .into());
        }
        Ok(())
    }
}

/// Whether text from outside is safe as one part of a path or a URL.
pub(super) fn is_plain_name(name: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    !name.is_empty() && !name.starts_with('.') && name.chars().all(is_plain)
}
