/// Uses the model that the environment names, and with nothing set, the default one in process.
pub fn choose_model() {
    #[cfg(feature = "embedded")]
    if ["THINAIR_BASE_URL", "THINAIR_MODEL"].map(std::env::var_os) == [None, None] {
        thinair::Thing::defaults(thinair::model::Embedded::default());
    }
}

/// Prints an error for a person, as returning it from `main` would not.
pub fn fail(error: impl std::fmt::Display) -> std::process::ExitCode {
    eprintln!("error: {error}");
    std::process::ExitCode::FAILURE
}
