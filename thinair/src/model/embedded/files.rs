//! Reading and writing the model's files.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{Seek, SeekFrom};
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::Result;
use crate::model::BoxError;

/// Names the file in an error about it.
pub(super) fn in_file<E: Display>(path: &Path) -> impl Fn(E) -> BoxError {
    move |error| format!("{}: {error}", path.display()).into()
}

pub(super) fn read_json(path: &Path) -> Result<serde_json::Value> {
    let text = fs::read_to_string(path).map_err(in_file(path))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(in_file(path))
}

/// Makes a file that is either whole or absent, whatever interrupts it and whoever else is making
/// it. `fill` is given what an interrupted run left, positioned at its end.
pub(super) fn create_whole(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let open = |suffix: &str| {
        let path = path.with_added_extension(suffix);
        let file = File::options().create(true).truncate(false).write(true).open(&path);
        file.map(|file| (file, path.clone())).map_err(in_file(&path))
    };
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(in_file(folder))?;
    }
    let (lock, _) = open("lock")?;
    lock.lock()?;
    if !path.exists() {
        let (mut file, partial) = open("part")?;
        file.seek(SeekFrom::End(0))?;
        fill(&mut file)?;
        file.sync_all()?;
        fs::rename(partial, path)?;
    }
    Ok(())
}

pub(super) fn progress_bar(bytes: u64) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template(
        "{wide_bar} {decimal_bytes}/{decimal_total_bytes}, {eta} left",
    )?;
    Ok(ProgressBar::new(bytes).with_style(style).with_finish(ProgressFinish::AndClear))
}
