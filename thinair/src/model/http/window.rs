//! Notices a server that cuts a long prompt and answers from the part that fitted.
//!
//! Such a server reports the length of what it kept. So a doubtful prompt is sent once more with
//! padding at its end: if the reported length does not grow by as much, the context is full.

use std::sync::atomic::{AtomicU64, Ordering};

use super::response::Completion;
use crate::model::{Format, ModelError, Request, Usage};

/// No server in use has a smaller context than this.
const SMALLEST_CONTEXT: u64 = 2048;
/// Prose has about four. More than this suggests that the server did not count everything.
const MAX_BYTES_PER_TOKEN: u64 = 7;
/// At least a token in every vocabulary, and at most three.
const PADDING: &str = " a";

#[derive(Default)]
pub(super) struct Window {
    /// The most tokens that the server has been seen to hold.
    proven: AtomicU64,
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
        let proven = self.proven.fetch_max(kept, Ordering::Relaxed);

        // A token is at least a byte, and a cut leaves at least about half of the context.
        let must_have_fitted = bytes.saturating_add(written) < SMALLEST_CONTEXT.max(proven)
            || kept.saturating_add(written) < SMALLEST_CONTEXT.max(proven) * 2 / 5
                && bytes <= kept.saturating_mul(MAX_BYTES_PER_TOKEN);
        let looks_cut = completion.cuts_silently
            || bytes > kept.saturating_mul(MAX_BYTES_PER_TOKEN)
            || kept.saturating_add(4) % 1024 <= 8;
        if kept == 0 || must_have_fitted || !looks_cut {
            return Ok(Usage::default());
        }

        let padding = written.clamp(8, request.max_tokens.max(8) as u64);
        let mut padded = Request { format: Format::Text, max_tokens: 1, ..request.clone() };
        if let Some(last) = padded.messages.last_mut() {
            last.content += &PADDING.repeat(padding as usize);
        }
        let usage = probe(&padded)?;
        self.proven.fetch_max(usage.prompt_tokens, Ordering::Relaxed);
        if usage.prompt_tokens < kept.saturating_add(padding / 2).saturating_add(padding / 4) {
            return Err(ModelError::TooLong(format!(
                "the server kept only {kept} tokens of a prompt of {bytes} bytes, or had no room \
                 left for the reply. Give it a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH)"
            )));
        }
        Ok(usage)
    }
}
