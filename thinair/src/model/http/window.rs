//! Notices a server that cuts a long prompt and answers from the part that fitted.
//!
//! Such a server reports the length of what it kept. So a doubtful prompt is sent once more with
//! padding at its end: if the reported length does not grow by as much, the context is full.

use std::sync::OnceLock;

use super::response::Completion;
use crate::model::{Format, ModelError, Request, Usage};

/// What is assumed of a server that does not say how large its context is.
const SMALLEST_CONTEXT: u64 = 2048;
/// Prose has about four. More than this suggests that the server did not count everything.
const MAX_BYTES_PER_TOKEN: u64 = 7;
/// At least a token in every vocabulary.
const PADDING: &str = " a";

#[derive(Default)]
pub(super) struct Window {
    /// Its size in tokens, if the server was asked and would say.
    pub(super) size: OnceLock<Option<u64>>,
}

impl Window {
    /// Fails if the prompt, or the reply after it, did not fit. Returns what finding out cost.
    pub(super) fn check(
        &self,
        request: &Request,
        completion: &Completion,
        probe: impl FnOnce(&Request) -> Result<Usage, ModelError>,
    ) -> Result<Usage, ModelError> {
        let Usage { prompt_tokens: kept, completion_tokens: written, .. } = completion.reply.usage;
        let bytes: u64 =
            request.messages.iter().map(|message| message.content.len() as u64 + 16).sum();
        let size = self.size.get().copied().flatten().unwrap_or(SMALLEST_CONTEXT);

        // A token is at least a byte, and a cut leaves at least about half of the context.
        let has_fitted =
            bytes.saturating_add(written) < size || kept.saturating_add(written) < size / 5 * 2;
        let looks_cut = completion.cuts_silently
            || bytes / MAX_BYTES_PER_TOKEN > kept
            || kept.saturating_add(4) % 1024 <= 8;
        if kept == 0 || has_fitted || !looks_cut {
            return Ok(Usage::default());
        }

        let padding = written.clamp(8, size.max(8));
        let mut padded =
            Request { format: Format::Text, max_tokens: 1, listener: None, ..request.clone() };
        if let Some(last) = padded.messages.last_mut() {
            last.content += &PADDING.repeat(padding as usize);
        }
        let usage = probe(&padded)?;
        if usage.prompt_tokens < kept.saturating_add(padding) {
            return Err(ModelError::TooLong(format!(
                "the server kept only {kept} tokens of a prompt of {bytes} bytes, or had no room \
                 left for the reply. Give it a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
            )));
        }
        Ok(usage)
    }
}
