//! Finds a value in a thing's documents.

use std::ops::Range;

use serde_json::Value;

use crate::confidence::Evidence;

/// The first place that says what `value` says. Text may differ in case, spacing and the
/// punctuation between words, and a number in how its digits are grouped.
pub(super) fn find(value: &Value, documents: &[String]) -> Option<Evidence> {
    documents.iter().enumerate().find_map(|(document, text)| {
        let span = match value {
            Value::String(wanted) => find_words(wanted, text),
            Value::Number(wanted) => find_number(wanted, text),
            _ => None,
        }?;
        Some(Evidence { document, text: text[span.clone()].to_owned(), span })
    })
}

/// Runs of letters and digits. A script without spaces has a word for each character.
fn words(text: &str) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    let mut can_join = false;
    for (at, c) in text.char_indices().filter(|(_, c)| c.is_alphanumeric()) {
        let is_spaced = c < '\u{2e80}';
        match words.last_mut() {
            Some(word) if word.end == at && can_join && is_spaced => word.end += c.len_utf8(),
            _ => words.push(at..at + c.len_utf8()),
        }
        can_join = is_spaced;
    }
    words
}

fn find_words(wanted: &str, text: &str) -> Option<Range<usize>> {
    let sought: Vec<_> =
        words(wanted).into_iter().map(|word| wanted[word].to_lowercase()).collect();
    let Some(last) = sought.len().checked_sub(1) else {
        return text
            .find(wanted)
            .filter(|_| !wanted.trim().is_empty())
            .map(|at| at..at + wanted.len());
    };
    let spans = words(text);
    let lowered: Vec<_> = spans.iter().map(|word| text[word.clone()].to_lowercase()).collect();
    let first = lowered.windows(sought.len()).position(|run| run == sought)?;
    Some(spans[first].start..spans[first + last].end)
}

fn find_number(wanted: &serde_json::Number, text: &str) -> Option<Range<usize>> {
    static NUMBER: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
        regex_lite::Regex::new(r"\d{1,3}(?:[ '\u{a0}\u{202f}]\d{3})+(?:[.,]\d+)?\b|\d+(?:[.,]\d+)*")
            .expect("a valid pattern")
    });

    // A sign is written in too many ways to look for: "refund", "CR", brackets.
    let wanted = wanted.to_string();
    let wanted = plain(wanted.trim_start_matches('-'), '.')?;
    let says_it = |written: &str| {
        ['.', ','].iter().any(|&point| plain(written, point).as_ref() == Some(&wanted))
    };
    NUMBER.find_iter(text).find_map(|found| {
        // "2 150" may also be a count and a price.
        let parts = found.as_str().split(' ').scan(found.start(), |at, part| {
            Some(std::mem::replace(at, *at + part.len() + 1)..*at - 1)
        });
        [found.range()].into_iter().chain(parts).find(|span| says_it(&text[span.clone()]))
    })
}

/// The digits before and after `point`, without padding, if the number can be read that way.
fn plain(written: &str, point: char) -> Option<(String, String)> {
    let (whole, fraction) = written.split_once(point).unwrap_or((written, ""));
    let groups: Vec<_> = whole.split(|c: char| !c.is_ascii_digit()).collect();
    let is_grouped = groups[1..].last().is_none_or(|last| last.len() == 3);
    (is_grouped && fraction.bytes().all(|byte| byte.is_ascii_digit())).then(|| {
        (
            groups.concat().trim_start_matches('0').to_owned(),
            fraction.trim_end_matches('0').to_owned(),
        )
    })
}
