//! The model's own chat template.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind, context};

use super::Result;
use crate::model::Message;

/// Stands around a message's number where the template will put its content.
const MARK: char = '\u{e000}';

pub(super) struct Template {
    environment: Environment<'static>,
}

/// A piece of a rendered chat.
pub(super) enum Part<'a> {
    /// What the template wrote, in which control tokens count.
    Frame(String),
    /// What a message says, in which they are characters.
    Content(&'a str),
}

impl Template {
    pub(super) fn new(
        source: Option<&str>,
        first: Option<&str>,
        last: Option<&str>,
    ) -> Result<Self> {
        let source = source.ok_or("it has no chat template: use its instruction-tuned version")?;
        let mut environment = Environment::new();
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_function("raise_exception", |message: String| {
            Err::<String, _>(Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_global("bos_token", first.unwrap_or_default().to_owned());
        environment.add_global("eos_token", last.unwrap_or_default().to_owned());
        environment.add_template_owned("chat", source.to_owned())?;
        Ok(Self { environment })
    }

    pub(super) fn render<'a>(&self, messages: &'a [Message]) -> Result<Vec<Part<'a>>> {
        let stand_in = |(index, message): (usize, &Message)| Message {
            role: message.role,
            content: format!("{MARK}{index}{MARK}"),
        };
        let stand_ins: Vec<_> = messages.iter().enumerate().map(stand_in).collect();
        let chat = self.environment.get_template("chat")?.render(context! {
            messages => Serde(&stand_ins),
            add_generation_prompt => true,
            enable_thinking => false,
        })?;
        let part = |(place, piece): (usize, &str)| {
            if place % 2 == 0 {
                return Ok(Part::Frame(piece.to_owned()));
            }
            let message = piece.parse().ok().and_then(|index: usize| messages.get(index));
            Ok(Part::Content(&message.ok_or("the chat template rewrites its messages")?.content))
        };
        chat.split(MARK).enumerate().map(part).collect()
    }
}
