//! Ways of writing users' text so that it stays on its line and inside its quotes.

use std::fmt::{self, Write};

use serde_json::Value;

/// Every character that some reader takes as the end of a line.
pub(super) const LINE_BREAKS: [char; 7] =
    ['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];

/// A value or a text as JSON on one line, spaced as people write it.
pub(crate) struct Json<'a, T: ?Sized>(pub(crate) &'a T);

/// A member's name: bare if it is a word, and quoted if not.
pub(crate) struct Name<'a>(pub(crate) &'a str);

impl fmt::Display for Json<'_, str> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut copied = 0;
        for (at, special) in self.0.match_indices(|c: char| {
            c.is_control() || matches!(c, '"' | '\\') || LINE_BREAKS.contains(&c)
        }) {
            f.write_str(&self.0[copied..at])?;
            copied = at + special.len();
            match special {
                "\"" | "\\" | "\n" | "\r" | "\t" => write!(f, "{}", special.escape_default()),
                _ => special.chars().try_for_each(|c| write!(f, "\\u{:04x}", u32::from(c))),
            }?;
        }
        write!(f, "{}\"", &self.0[copied..])
    }
}

impl fmt::Display for Json<'_, Value> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { ", " };
        match self.0 {
            Value::String(text) => Json(text.as_str()).fmt(f),
            Value::Array(items) => {
                f.write_char('[')?;
                items
                    .iter()
                    .enumerate()
                    .try_for_each(|(index, item)| write!(f, "{}{}", comma(index), Json(item)))?;
                f.write_char(']')
            }
            Value::Object(entries) => {
                f.write_char('{')?;
                for (index, (key, value)) in entries.iter().enumerate() {
                    write!(f, "{}{}: {}", comma(index), Json(key.as_str()), Json(value))?;
                }
                f.write_char('}')
            }
            scalar => write!(f, "{scalar}"),
        }
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_word = !self.0.is_empty() && self.0.chars().all(|c| c.is_alphanumeric() || c == '_');
        if is_word { f.write_str(self.0) } else { Json(self.0).fmt(f) }
    }
}

/// A doc comment without its line breaks.
pub(crate) fn one_line(doc: &str) -> String {
    doc.split_whitespace().collect::<Vec<_>>().join(" ")
}
