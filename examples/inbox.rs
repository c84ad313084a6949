//! Turns a folder of invoice mails or text files into JSON Lines.
//!
//! `cargo run --release --example inbox -- FOLDER OUT.jsonl`
//!
//! Doubtful fields are also listed in `OUT.review.jsonl`, each with the text that it came from.
//! A file that fails is reported and loses nothing else. A rerun does only what is not done yet.

mod common;

use std::collections::BTreeSet;
use std::error::Error;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Mutex;

use mail_parser::MessageParser;
use thinair::prelude::*;
use thinair::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// A field that is less sure than this goes to review.
const BAR: f64 = 0.8;
const MAX_FILE_BYTES: u64 = 32 << 20;

#[thing(schema)]
struct Invoice {
    /// The company that is to be paid.
    #[thing(quoted)]
    supplier: String,
    #[thing(quoted)]
    invoice_number: Option<String>,
    #[thing(quoted)]
    total: f64,
    #[schemars(extend("format" = "date"))]
    due_date: Option<String>,
}

fn main() -> ExitCode {
    common::choose_model();
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let [folder, out] = &paths[..] else { return common::fail("usage: inbox FOLDER OUT.jsonl") };
    match run(folder, out) {
        Ok(failures) if failures.is_empty() => ExitCode::SUCCESS,
        Ok(failures) => {
            common::fail(format!("these files were not read:\n{}", failures.join("\n")))
        }
        Err(error) => common::fail(error),
    }
}

/// Gives a line for each file that failed.
fn run(folder: &Path, out: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let files: BTreeSet<_> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    let done: BTreeSet<_> =
        rows(out)?.iter().filter_map(|row| Some(row["file"].as_str()?.to_owned())).collect();
    let is_wanted = |path: &&PathBuf| {
        let name = name_of(path);
        path.is_file()
            && !name.starts_with('.')
            && !name.ends_with(".jsonl")
            && !done.contains(&name)
    };

    let sink = Mutex::new(File::options().create(true).append(true).open(out)?);
    let failures = thinair::batch(files.iter().filter(is_wanted), 4, |path| {
        let written = extract(path).and_then(|row| {
            Ok(sink.lock().expect("no writer panics").write_all(format!("{row}\n").as_bytes())?)
        });
        written.err().map(|error| format!("{}: {error}", name_of(path)))
    });

    let doubtful = rows(out)?.into_iter().filter(|row| row["review"] != json!([]));
    let review: String = doubtful
        .map(|row| format!("{}\n", json!({"file": row["file"], "review": row["review"]})))
        .collect();
    fs::write(out.with_extension("review.jsonl"), review)?;
    Ok(failures.into_iter().flatten().collect())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The rows so far. A last row that an interruption cut short is taken out, to be done again.
fn rows(out: &Path) -> Result<Vec<Value>> {
    let bytes = if out.exists() { fs::read(out)? } else { Vec::new() };
    let mut stream = serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>();
    let mut rows = Vec::new();
    while let Some(row) = stream.next() {
        match row {
            Ok(row) if row["file"].is_string() => rows.push(row),
            Err(error) if error.is_eof() && bytes[stream.byte_offset()..].starts_with(b"{\"") => {
                File::options().write(true).open(out)?.set_len(stream.byte_offset() as u64)?;
            }
            _ => {
                return Err(format!(
                    "{} is not this program's output, so it is left alone",
                    out.display()
                )
                .into());
            }
        }
    }
    Ok(rows)
}

fn extract(path: &Path) -> Result<Value> {
    let mut mail = Thing::new("an invoice").with_document(text_of(path)?);
    let invoice = mail.returns::<Invoice>()?;
    let value = json!(*invoice);
    let doubts = Answer::details(&invoice).fields_below(BAR).map(|field| {
        let evidence = field.evidence.as_ref().map(|evidence| &evidence.text);
        json!({"field": field.path, "value": value.pointer(&field.path), "confidence": field.confidence, "evidence": evidence})
    });
    Ok(
        json!({"file": name_of(path), "invoice": value, "confidence": invoice.confidence, "review": doubts.collect::<Value>()}),
    )
}

fn text_of(path: &Path) -> Result<String> {
    if path.metadata()?.len() > MAX_FILE_BYTES {
        return Err(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20).into());
    }
    let bytes = fs::read(path)?;
    let text = if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("eml")) {
        let mail = MessageParser::default()
            .parse(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes))
            .ok_or("it is not a mail")?;
        let sender =
            mail.from().and_then(|from| from.first()?.name()).map(|name| format!("From: {name}\n"));
        let subject = mail.subject().map(|subject| format!("Subject: {subject}\n\n"));
        sender.into_iter().chain(subject).chain(mail.body_text(0).map(String::from)).collect()
    } else {
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => text.into_owned(),
            _ => return Err("it is not Unicode text: save it as UTF-8".into()),
        }
    };
    if text.trim().is_empty() { Err("it is empty".into()) } else { Ok(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str =
        "Café Lumière\nInvoice no. 2291\nCoffee beans, 12 kg\nTotal: 214.80 EUR\nDue 2027-02-15\n";
    const MAIL: &str = "From: =?utf-8?q?Caf=C3=A9_Lumi=C3=A8re?= <pay@example.org>\r\nContent-Type: text/plain; charset=iso-8859-1\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\nInvoice no. 2291 from Caf=E9 Lumi=E8re\r\nTotal: 214.=\r\n80 EUR, due 2027-02-15\r\n";

    /// Runs twice over good and bad files, with an interruption in between.
    fn check_inbox() -> Result<Vec<Value>> {
        let folder = tempfile::tempdir()?;
        let (put, out) = (
            |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes),
            folder.path().join("out.jsonl"),
        );
        put("a.txt", TEXT.as_bytes())?;
        put("b.png", b"\x89PNG\xff")?;
        put("c.txt", format!("\u{feff}{}", TEXT.replace('\n', "\r\n")).as_bytes())?;
        assert_eq!(run(folder.path(), &out)?, ["b.png: it is not Unicode text: save it as UTF-8"]);

        File::options()
            .append(true)
            .open(&out)?
            .write_all(br#"{"file":"d.eml","invoice":{"supp"#)?;
        put("a.txt", b"already done, so not read again")?;
        put("d.eml", MAIL.as_bytes())?;
        assert_eq!(run(folder.path(), &out)?.len(), 1);
        let invoice = json!({"supplier": "Café Lumière", "invoice_number": "2291", "total": 214.8, "due_date": "2027-02-15"});
        assert_eq!(
            rows(&out)?.iter().map(|row| &row["invoice"]).collect::<Vec<_>>(),
            [&invoice; 3]
        );
        rows(&out.with_extension("review.jsonl"))
    }

    #[test]
    fn doubtful_fields_go_to_review_with_their_evidence() -> Result<()> {
        let invoice = json!({"supplier": "Café Lumière", "invoice_number": "2291", "total": 214.8, "due_date": "2027-02-15"});
        Thing::defaults(
            (0..3).fold(thinair::model::Scripted::new(), |model, _| model.answer(&invoice, 0.5)),
        );
        let review = check_inbox()?;
        assert!(review.len() == 3 && review[0]["review"][2]["evidence"] == "214.80");
        Ok(())
    }

    #[test]
    #[ignore = "needs a real model"]
    fn a_real_model_reads_the_inbox() -> Result<()> {
        common::choose_model();
        check_inbox().map(drop)
    }
}
