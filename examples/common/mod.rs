use std::sync::Arc;

use thinair::model::{IntoModel, Model};

/// The model that the environment names, and with nothing set, the default one in process.
pub fn model() -> Arc<dyn Model> {
    match std::env::var("THINAIR_MODEL") {
        Ok(name) if !name.trim().is_empty() => name.into_model(),
        #[cfg(feature = "embedded")]
        _ if std::env::var_os("THINAIR_BASE_URL").is_none() => {
            thinair::model::Embedded::default().into_model()
        }
        _ => thinair::model::Http::from_env().into_model(),
    }
}

pub fn choose_model() {
    thinair::Thing::defaults(model());
}

/// Prints an error for a person, as returning it from `main` would not.
pub fn fail(error: impl std::fmt::Display) -> std::process::ExitCode {
    eprintln!("error: {error}");
    std::process::ExitCode::FAILURE
}
