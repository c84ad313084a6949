//! Models that are named by text or by the environment.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock};

use super::{Http, Model};

static PROCESS_DEFAULT: RwLock<Option<Arc<dyn Model>>> = RwLock::new(None);

pub(crate) fn set_process_default(model: Arc<dyn Model>) {
    *PROCESS_DEFAULT.write().unwrap_or_else(PoisonError::into_inner) = Some(model);
}

/// The model that the program chose for the process, or else the environment's.
pub(crate) fn process_default() -> Arc<dyn Model> {
    let chosen = PROCESS_DEFAULT.read().unwrap_or_else(PoisonError::into_inner).clone();
    chosen.unwrap_or_else(|| model(&setting("THINAIR_MODEL").unwrap_or_default()))
}

/// An environment variable, unless it is blank.
pub(super) fn setting(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether an environment variable that is a switch is on.
pub(crate) fn is_on(name: &str) -> bool {
    setting(name)
        .is_some_and(|value| !["0", "false", "no", "off"].contains(&&*value.to_lowercase()))
}

/// One model for each name, so that things share its connections and what it has learnt.
pub(super) fn model(name: &str) -> Arc<dyn Model> {
    static NAMED: Mutex<BTreeMap<String, Arc<dyn Model>>> = Mutex::new(BTreeMap::new());

    let name = name.trim();
    if is_embedded(name) {
        return embedded(name);
    }
    let mut named = NAMED.lock().unwrap_or_else(PoisonError::into_inner);
    Arc::clone(named.entry(name.to_owned()).or_insert_with(|| Arc::new(served(name))))
}

pub(super) fn is_embedded(name: &str) -> bool {
    name.starts_with("hf:") || name.starts_with("file://")
}

pub(super) fn is_url(name: &str) -> bool {
    let scheme = name.split_once("://").map(|(scheme, _)| scheme.to_ascii_lowercase());
    matches!(scheme.as_deref(), Some("http" | "https"))
}

fn served(name: &str) -> Http {
    let configured = Http::from_env();
    if is_url(name) {
        // The environment's key and model name belong to the environment's server alone.
        let other = Http::new(name);
        if other.has_url_of(&configured) { configured } else { other }
    } else if name.is_empty() {
        configured
    } else {
        configured.with_model(name)
    }
}

#[cfg(feature = "embedded")]
fn embedded(name: &str) -> Arc<dyn Model> {
    Arc::new(super::Embedded::new(name))
}

#[cfg(not(feature = "embedded"))]
fn embedded(name: &str) -> Arc<dyn Model> {
    let cause = format!("the model `{name}` runs in process: turn on thinair's `embedded` feature");
    Arc::new(move |_: &[super::Message]| Err::<String, _>(super::ModelError::Setup(cause.clone())))
}
