//! One reply: read what is new in the prompt, then write within the grammar.
//!
//! A pass through the model costs little more for a few tokens than for one. So the tokens that
//! the grammar forces ride along with the next pass, and so does a guess at the ones after it,
//! taken from the prompt. The guess is kept only as far as the model then chooses the same.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{TokEnv, TokenizerEnv};
use llguidance::{Matcher, ParserFactory};
use serde_json::{Value, json};

use super::Result;
use super::cache::{PrefixCache, Sequence};
use super::checkpoint::Checkpoint;
use super::decoder::{BATCH, Decoder};
use super::sample::sample;
use super::template::Template;
use super::vocabulary::Vocabulary;
use crate::model::{Format, ModelError, Reply, Request, Token, Usage};

pub(super) struct Engine {
    decoder: Decoder,
    template: Template,
    vocabulary: Arc<Vocabulary>,
    grammars: ParserFactory,
    /// Held for a whole reply, since one already takes every core.
    prefixes: Mutex<PrefixCache>,
}

impl Engine {
    pub(super) fn new(checkpoint: Checkpoint, prefix_cache_bytes: usize) -> Result<Self> {
        let Checkpoint { architecture, tensors, tokenizer, template, end_tokens } = checkpoint;
        let decoder = Decoder::new(architecture, tensors)?;
        let vocabulary =
            Arc::new(Vocabulary::new(tokenizer, decoder.vocabulary_size, &end_tokens)?);
        let mut grammars = ParserFactory::new_simple(&(Arc::clone(&vocabulary) as TokEnv))?;
        grammars.quiet();
        let prefixes = Mutex::new(PrefixCache::new(prefix_cache_bytes));
        Ok(Self { decoder, template, vocabulary, grammars, prefixes })
    }

    pub(super) fn context_tokens(&self) -> usize {
        self.decoder.shape.context_tokens
    }

    pub(super) fn respond(&self, request: &Request) -> Result<Reply> {
        let prompt = self.prompt(request)?;
        let matcher = Matcher::new(Ok(self.grammars.create_parser(grammar(&request.format))?));
        let mut prefixes = self.prefixes.lock().unwrap_or_else(PoisonError::into_inner);
        let mut writer = Writer {
            // The last token is always read again, for its logits.
            sequence: prefixes.take(&prompt[..prompt.len() - 1]),
            limit: request.max_tokens.min(self.context_tokens() - prompt.len()),
            engine: self,
            text: prompt,
            written: Vec::new(),
            unheard: Vec::new(),
            has_ended: false,
            request,
            matcher,
        };
        let prompt_tokens = writer.text.len() as u64;
        let finished = writer.write();
        prefixes.put(writer.sequence);
        let tokens = writer.written;
        let bytes: Vec<u8> = tokens.iter().flat_map(|token| &token.bytes).copied().collect();
        Ok(Reply {
            text: String::from_utf8_lossy(&bytes).into_owned(),
            cut_off: !finished?,
            usage: Usage::request(prompt_tokens, tokens.len() as u64),
            tokens,
        })
    }

    fn prompt(&self, request: &Request) -> Result<Vec<u32>> {
        let context = self.context_tokens();
        let too_long = |size: String| {
            ModelError::TooLong(format!("it is {size}, and the context is {context} tokens"))
        };
        let bytes: usize = request.messages.iter().map(|message| message.content.len()).sum();
        if bytes / self.vocabulary.longest_token().clamp(1, 32) > context {
            return Err(too_long(format!("{bytes} bytes")).into());
        }
        let prompt = self.vocabulary.encode(&self.template.render(&request.messages)?)?;
        match prompt.len() {
            0 => Err("the chat template made an empty prompt".into()),
            tokens if tokens + request.max_tokens.min(32) > context => {
                Err(too_long(format!("{tokens} tokens")).into())
            }
            _ => Ok(prompt),
        }
    }
}

fn grammar(format: &Format) -> TopLevelGrammar {
    match format {
        Format::Text => TopLevelGrammar::from_regex("(?s).*"),
        Format::YesOrNo => TopLevelGrammar::from_regex("[Yy]es|[Nn]o"),
        Format::Json(schema) => {
            let mut schema = Value::clone(schema);
            // Fixed spacing leaves nothing to choose between values. What llguidance cannot
            // enforce it skips, and the caller checks.
            let options = json!({"whitespace_flexible": false, "item_separator": ", ", "key_separator": ": ", "lenient": true});
            if let Some(schema) = schema.as_object_mut() {
                schema.insert("x-guidance".into(), options);
            }
            TopLevelGrammar::from_json_schema(schema)
        }
    }
}

struct Writer<'a> {
    engine: &'a Engine,
    request: &'a Request,
    matcher: Matcher,
    sequence: Sequence,
    /// The prompt and the reply so far. The sequence holds some of its start.
    text: Vec<u32>,
    written: Vec<Token>,
    /// The start of a character that the listener is still owed.
    unheard: Vec<u8>,
    has_ended: bool,
    limit: usize,
}

impl Writer<'_> {
    /// Writes the reply, and says whether it came to its end.
    fn write(&mut self) -> Result<bool> {
        loop {
            for forced in self.matcher.consume_ff_tokens() {
                self.push(forced, Token::new(self.engine.vocabulary.bytes(forced), 1.0));
            }
            if let Some(error) = self.matcher.get_error() {
                return Err(error.into());
            }
            if self.is_finished() || self.written.len() >= self.limit || self.is_going_in_circles()
            {
                return Ok(self.is_finished());
            }
            let draft = self.draft()?;
            let logits = self.read(&draft)?;
            for (logits, drafted) in logits.iter().zip(draft.iter().map(Some).chain([None])) {
                let chosen = self.choose(logits)?;
                if Some(&chosen) != drafted || self.is_finished() {
                    break;
                }
            }
            self.sequence.tokens.truncate(self.text.len() - 1);
        }
    }

    /// The likeliest words can lead back to themselves for ever. A sample finds its own way out,
    /// so a reply that really does repeat itself can still be had.
    fn is_going_in_circles(&self) -> bool {
        let reply = &self.text[self.text.len() - self.written.len()..];
        let repeats = |period: usize| {
            let tail = reply.len().checked_sub((5 * period).max(48)).map(|start| &reply[start..]);
            tail.is_some_and(|tail| tail[period..] == tail[..tail.len() - period])
        };
        self.request.temperature == 0.0 && (1..=64).any(repeats)
    }

    fn is_finished(&self) -> bool {
        self.has_ended || self.matcher.is_stopped()
    }

    /// The logits after the text, and after each token of the draft.
    fn read(&mut self, draft: &[u32]) -> Result<Vec<Vec<f32>>> {
        loop {
            if self.request.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                return Err(ModelError::Transport("it timed out".into()).into());
            }
            let unread = &self.text[self.sequence.tokens.len()..];
            if unread.len() <= BATCH {
                return Ok(self.engine.decoder.read(
                    &mut self.sequence,
                    &[unread, draft].concat(),
                    draft.len() + 1,
                )?);
            }
            self.engine.decoder.read(&mut self.sequence, &unread[..BATCH], 0)?;
        }
    }

    fn choose(&mut self, logits: &[f32]) -> Result<u32> {
        let vocabulary = &self.engine.vocabulary;
        let (id, token) = sample(
            logits,
            &self.matcher.compute_mask_or_eos()?,
            self.request.temperature,
            vocabulary,
        )?;
        self.has_ended = vocabulary.tok_trie().eos_tokens().contains(&id);
        if !self.has_ended {
            self.matcher.consume_token(id)?;
        }
        self.push(id, token);
        Ok(id)
    }

    fn push(&mut self, id: u32, token: Token) {
        if let Some(listener) = &self.request.listener {
            self.unheard.extend(&token.bytes);
            let whole = self.unheard.utf8_chunks().next().map_or("", |chunk| chunk.valid());
            listener.hear(whole);
            self.unheard.drain(..whole.len());
        }
        self.text.push(id);
        self.written.push(token);
    }

    /// What followed the longest earlier copy of the text's end. A longer match earns more tokens.
    fn draft(&mut self) -> Result<Vec<u32>> {
        let text = &self.text;
        let matched = |end: usize| {
            text[..end]
                .iter()
                .rev()
                .zip(text.iter().rev())
                .take(self.written.len().min(8))
                .take_while(|(a, b)| a == b)
                .count()
        };
        let Some((length, end)) = (1..text.len()).map(|end| (matched(end), end)).max() else {
            return Ok(Vec::new());
        };
        let wanted = match length {
            0 => 0,
            1..=3 => 3,
            _ => 7,
        };
        let room = self.limit - self.written.len() - 1;
        let mut draft = text[end..text.len().min(end + wanted.min(room))].to_vec();
        draft.truncate(self.matcher.validate_tokens(&draft)?);
        Ok(draft)
    }
}
