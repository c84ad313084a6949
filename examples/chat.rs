//! Talks to a character whose `chat` method nobody wrote. Run it again, and it remembers.
//!
//! `cargo run --release --example chat -- [SAVE_FILE]`

mod common;

use std::io::{self, BufRead, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use thinair::Query;
use thinair::model::BoxError;
use thinair::prelude::*;

fn main() -> ExitCode {
    common::choose_model();
    let save = std::env::args_os().nth(1).map_or_else(|| "ferryman.json".into(), PathBuf::from);
    eprintln!(
        "You meet a ferryman. An empty line ends the talk, which is saved in {}.",
        save.display()
    );
    talk(io::stdin().lock(), &save).map_or_else(common::fail, |_| ExitCode::SUCCESS)
}

/// Gives what the character said.
fn talk(input: impl BufRead, save: &Path) -> Result<Vec<String>, BoxError> {
    let mut ferryman = match std::fs::read_to_string(save) {
        Ok(frozen) => {
            Thing::thaw(&frozen).map_err(|error| format!("{}: {error}", save.display()))?
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let mut ferryman =
                Thing::new("a gruff old ferryman on a wide river").with("afraid_of", "fog")?;
            ferryman.define("chat", "reply to the traveller's words, in a sentence or two");
            ferryman
        }
        Err(error) => return Err(format!("{}: {error}", save.display()).into()),
    };
    let mut said = Vec::new();
    eprint!("> ");
    for line in input.lines() {
        let line = line?;
        if line.trim().is_empty() {
            break;
        }
        let query = Query::call("chat").with_argument(line.trim()).with_stream(|text| {
            print!("{text}");
            let _ = io::stdout().flush();
        });
        let reply: Answer<String> = Thing::imagine(&mut ferryman, query)?;
        said.push(reply.into_value());
        println!();

        // After every turn and by renaming, so that however the program ends, the file is whole.
        let draft = save.with_added_extension("part");
        std::fs::write(&draft, ferryman.freeze()?)?;
        std::fs::rename(draft, save)?;
        eprint!("> ");
    }
    Ok(said)
}

#[test]
#[ignore = "needs a real model"]
fn the_character_remembers_an_earlier_run() -> Result<(), BoxError> {
    common::choose_model();
    let folder = tempfile::tempdir()?;
    let save = folder.path().join("ferryman.json");
    assert_eq!(talk(&b"Hello, my name is Marisol.\n\nnever read\n"[..], &save)?.len(), 1);
    let reply = talk(&b"What is my name?\n"[..], &save)?.concat();
    assert!(reply.contains("Marisol") && !reply.contains("Hello, my name"), "{reply}");
    Ok(())
}
