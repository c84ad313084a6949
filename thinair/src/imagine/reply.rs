//! Finds the one JSON value in what a model wrote. When in doubt, the reply is sent back.

use std::ops::Range;

use serde_json::Value;

use crate::schema::{MAX_DEPTH, Node};

/// The longest reply that is read.
const MAX_BYTES: usize = 1 << 20;

const THINKING_STARTS: [&str; 4] = ["<think>", "<thinking>", "[THINK]", "<|channel|>analysis"];
const THINKING_ENDS: [&str; 4] =
    ["</think>", "</thinking>", "[/THINK]", "<|channel|>final<|message|>"];

pub(super) fn find_json(text: &str) -> Result<Node, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is longer than the limit of {MAX_BYTES} bytes"));
    }
    let Parts { answer, bracketed, fault } = split(text);
    if let Some(fault) = fault {
        return Err(fault);
    }
    let mut found: Option<Node> = None;
    for span in bracketed {
        let node = match Node::parse(text, span.clone()) {
            Ok(node) => node,
            // Brackets in a sentence, such as "[page 2]".
            Err(_) if !text[span].contains(['"', '\'', ':']) => continue,
            Err(fault) => return Err(fault),
        };
        if found.as_ref().is_some_and(|first| first.to_value() != node.to_value()) {
            return Err("it holds more than one JSON value".into());
        }
        found.get_or_insert(node);
    }
    found.or_else(|| lone_word(text, answer)).ok_or_else(|| "it holds no JSON".into())
}

/// The first word of a reply to a yes-or-no question, and where it is.
pub(super) fn yes_or_no(text: &str) -> Option<(bool, Range<usize>)> {
    let Parts { answer, fault: None, .. } = split(text) else { return None };
    let rest = text[answer..].trim_start_matches(|c: char| c.is_whitespace() || c == '*');
    let (word, after) =
        rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
    // "No doubt" is a yes.
    let stands_alone = after.trim().is_empty() || after.starts_with(['.', ',', '!', '*', '\n']);
    let value = ["no", "yes", "false", "true"]
        .iter()
        .position(|option| word.eq_ignore_ascii_case(option))?
        % 2
        == 1;
    let start = text.len() - rest.len();
    stands_alone.then_some((value, start..start + word.len()))
}

/// The part of a reply in plain text that is not thinking or space, as far as can be told so far.
pub(super) fn spoken(text: &str) -> Range<usize> {
    let opening = text.trim_start();
    let may_think = THINKING_STARTS
        .iter()
        .any(|start| opening.starts_with(start) || start.starts_with(opening));
    let after = |end: &&str| text.find(end).map(|at| at + end.len());
    let start = if may_think {
        THINKING_ENDS.iter().filter_map(after).min().unwrap_or(text.len())
    } else {
        0
    };
    let start = text.len() - text[start..].trim_start().len();
    start..start + text[start..].trim_end().len()
}

struct Parts {
    /// Where the thinking ends.
    answer: usize,
    /// The outermost pairs of brackets after that.
    bracketed: Vec<Range<usize>>,
    fault: Option<String>,
}

/// One pass from the left, so that a marker inside a JSON string is not taken for one.
fn split(text: &str) -> Parts {
    let after_thinking = |from: usize| {
        let ends = text[from..].match_indices(['<', '[']).map(|(at, _)| from + at);
        ends.filter_map(|at| {
            THINKING_ENDS.iter().find(|end| text[at..].starts_with(**end)).map(|end| at + end.len())
        })
        .next()
    };
    let mut parts = Parts { answer: 0, bracketed: Vec::new(), fault: None };
    let mut at = 0;
    while let Some(found) = text[at..].find(['{', '[', '<']) {
        at += found;
        let is_marker = THINKING_STARTS
            .iter()
            .chain(&THINKING_ENDS)
            .any(|marker| text[at..].starts_with(marker));
        let step = match text.as_bytes()[at] {
            _ if is_marker => {
                after_thinking(at).ok_or_else(|| "it ends in the middle of thinking".to_owned())
            }
            b'<' => Ok(at + 1),
            _ => closing(text, at).inspect(|&end| parts.bracketed.push(at..end)),
        };
        at = match step {
            Ok(next) => next,
            Err(fault) => return Parts { fault: Some(fault), ..parts },
        };
        if is_marker {
            (parts.answer, parts.bracketed) = (at, Vec::new());
        }
    }
    parts
}

/// The end of the brackets that open at `start`.
fn closing(text: &str, start: usize) -> Result<usize, String> {
    let (mut depth, mut in_string) = (0, false);
    let mut bytes = (start..).zip(text[start..].bytes());
    while let Some((at, byte)) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => drop(bytes.next()),
            (b'{' | b'[', false) if depth == MAX_DEPTH => {
                return Err(format!("it is nested deeper than the limit of {MAX_DEPTH}"));
            }
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) if depth == 1 => return Ok(at + 1),
            (b'}' | b']', false) => depth -= 1,
            _ => {}
        }
    }
    Err("its JSON is not complete".into())
}

/// A bool or a number that is all that the reply says.
fn lone_word(text: &str, from: usize) -> Option<Node> {
    let is_decoration = |c: char| c.is_whitespace() || matches!(c, '*' | '`');
    let rest = text[from..].trim_start_matches(is_decoration);
    let word = rest.trim_end_matches(|c| is_decoration(c) || c == '.');
    let value: Value = serde_json::from_str(&word.to_ascii_lowercase()).ok()?;
    let start = text.len() - rest.len();
    (value.is_boolean() || value.is_i64() || value.is_u64())
        .then(|| Node::scalar(value, start..start + word.len()))
}
