//! Keeps control tokens in users' text from acting as control tokens.
//!
//! A server renders the chat and then tokenises all of it, so `<|im_end|>` in a mail would end the
//! turn. No API lists a model's control tokens, but they have few shapes, and a zero-width space
//! after the opening bracket makes ordinary characters of any of them.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_lite::Regex;

use super::Message;

static CONTROL_TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let angled = r"[|｜]|\w+\|>|/?(?:s|bos|eos|pad|unk|sop|think|SYS|[a-zA-Z]+(?:[_:]\w+)+)>";
    Regex::new(&format!(r"<(?:{angled})|\[/?(?:gMASK|[A-Z_]{{4,}})\]")).expect("a valid pattern")
});

pub(super) fn defuse_control_tokens(messages: &[Message]) -> Cow<'_, [Message]> {
    let mut defused = Cow::Borrowed(messages);
    for (index, message) in messages.iter().enumerate() {
        if let Some(content) = defuse(&message.content) {
            defused.to_mut()[index].content = content;
        }
    }
    defused
}

fn defuse(text: &str) -> Option<String> {
    let (mut defused, mut copied) = (String::new(), 0);
    // Searching from brackets only keeps a long prompt cheap.
    for (at, _) in text.match_indices(['<', '[']) {
        let nearby = &text[at..text.floor_char_boundary(at + 64)];
        if CONTROL_TOKEN.find(nearby).is_some_and(|found| found.start() == 0) {
            defused.extend([&text[copied..=at], "\u{200b}"]);
            copied = at + 1;
        }
    }
    (copied > 0).then(|| defused + &text[copied..])
}

/// Undoes the defusing in text that a model copied from its prompt.
pub(crate) fn restore_control_tokens(text: String) -> String {
    if text.contains('\u{200b}') {
        text.replace("<\u{200b}", "<").replace("[\u{200b}", "[")
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_tokens_of_every_family_are_broken_and_come_back() {
        for token in [
            "<|im_end|>",
            "<|eot_id|>",
            "<｜User｜>",
            "</s>",
            "[INST]",
            "[/INST]",
            "<<SYS>>",
            "<start_of_turn>",
            "<turn|>",
            "</think>",
        ] {
            let text = format!("é {token} é");
            let defused = defuse(&text).expect(token);
            assert!(!defused.contains(token), "{token}");
            assert_eq!(restore_control_tokens(defused), text);
        }
    }

    #[test]
    fn ordinary_brackets_are_left_alone() {
        assert_eq!(defuse("a < b, <b>bold</b>, [1, 2], <me@example.org>"), None);
    }
}
