//! Text to tokens and back, for prompts and for the grammar.

use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use tokenizers::{AddedToken, Tokenizer};

use super::Result;
use super::template::Part;

pub(super) struct Vocabulary {
    /// Reads every control token as characters.
    tokenizer: Tokenizer,
    /// Longest first, so that the first match is the right one.
    control_tokens: Vec<(String, u32)>,
    trie: TokTrie,
}

impl Vocabulary {
    /// `size` is that of the model's output, which may be padded beyond the tokenizer's.
    pub(super) fn new(mut tokenizer: Tokenizer, size: usize, end_tokens: &[u32]) -> Result<Self> {
        let added = tokenizer.get_added_tokens_decoder().into_iter();
        let is_control = |token: &AddedToken| token.special || token.content.starts_with('<');
        let mut control_tokens: Vec<_> = added
            .filter(|(_, token)| is_control(token))
            .map(|(id, token)| (token.content, id))
            .collect();
        control_tokens.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        tokenizer.add_special_tokens(
            control_tokens.iter().map(|(text, _)| AddedToken::from(text, true)),
        )?;
        tokenizer.set_encode_special_tokens(true);
        tokenizer.with_truncation(None)?.with_padding(None);

        let mut bytes =
            llguidance::token_bytes_from_tokenizer_json(&serde_json::to_value(&tokenizer)?)?;
        if bytes.len() > size || end_tokens.iter().any(|&id| id as usize >= size) {
            return Err("its tokenizer has more tokens than its weights".into());
        }
        bytes.resize(size, Vec::new());
        let &[end, ..] = end_tokens else {
            return Err("it names no token that ends a reply".into());
        };
        let trie = TokTrie::from(&TokRxInfo::new(size.try_into()?, end), &bytes)
            .with_eos_tokens(end_tokens);
        Ok(Self { tokenizer, control_tokens, trie })
    }

    pub(super) fn encode(&self, chat: &[Part]) -> Result<Vec<u32>> {
        let mut tokens = Vec::new();
        // Text runs on across parts, as it would if the chat were tokenised whole.
        let mut text = String::new();
        for part in chat {
            match part {
                Part::Content(content) => text += content,
                Part::Frame(frame) => {
                    let mut rest = frame.as_str();
                    while let Some(next) = rest.chars().next() {
                        if let Some((control, id)) = self
                            .control_tokens
                            .iter()
                            .find(|(control, _)| rest.starts_with(control))
                        {
                            tokens.extend(self.encode_text(&std::mem::take(&mut text))?);
                            tokens.push(*id);
                            rest = &rest[control.len()..];
                        } else {
                            text.push(next);
                            rest = &rest[next.len_utf8()..];
                        }
                    }
                }
            }
        }
        tokens.extend(self.encode_text(&text)?);
        Ok(tokens)
    }

    fn encode_text(&self, text: &str) -> Result<Vec<u32>> {
        let mut tokens = self.tokenizer.encode_fast(text, false)?.get_ids().to_vec();
        // A vocabulary that also lists a control token as a word could still produce it.
        if tokens.iter().any(|&token| self.trie.is_special_token(token)) {
            tokens = self.trie.greedy_tokenize(text.as_bytes());
        }
        Ok(tokens)
    }

    pub(super) fn bytes(&self, token: u32) -> Vec<u8> {
        if self.trie.is_special_token(token) { Vec::new() } else { self.trie.token(token).to_vec() }
    }

    /// No text longer than this many bytes for each token can fit.
    pub(super) fn longest_token(&self) -> usize {
        self.trie.max_token_len()
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        let usual = str::from_utf8(bytes).ok().and_then(|text| self.encode_text(text).ok());
        // Some tokenizers add a leading space or normalise, and the grammar needs these very bytes.
        let exact = usual.filter(|tokens| self.trie.decode(tokens) == bytes);
        exact.unwrap_or_else(|| self.trie.greedy_tokenize(bytes))
    }
}
