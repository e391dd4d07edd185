//! From a prompt to tokens, and from tokens to text as they come.

use std::fmt::Write;

use anyhow::{Context, Result, anyhow};
use minijinja::{Environment, Error, ErrorKind, Value, context, syntax::SyntaxConfig};
use tokenizers::Tokenizer;

/// A chat template, in Jinja, and the special tokens that it may name.
pub(crate) struct Template {
    pub source: String,
    pub begin: String,
    pub end: String,
}

fn raise_exception(message: String) -> Result<String, Error> {
    Err(Error::new(ErrorKind::InvalidOperation, message))
}

fn strftime_now(format: &str) -> Result<String, Error> {
    let mut text = String::new();
    write!(text, "{}", chrono::Local::now().format(format))?;
    Ok(text)
}

impl Template {
    /// Renders it in the environment that the transformers library gives it.
    fn render(&self, system: Option<&str>, user: &str) -> Result<String> {
        let mut jinja = Environment::new();
        let mut syntax = SyntaxConfig::builder();
        jinja.set_syntax(syntax.trim_blocks(true).lstrip_blocks(true).build()?);
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", raise_exception);
        jinja.add_function("strftime_now", strftime_now);
        let system = system.map(|content| context! { role => "system", content });
        let user = context! { role => "user", content => user };
        let variables = context! {
            messages => Value::from_iter(system.into_iter().chain([user])),
            add_generation_prompt => true,
            bos_token => self.begin.as_str(),
            eos_token => self.end.as_str(),
            tools => (),
            documents => (),
        };
        Ok(jinja.render_str(&self.source, variables)?)
    }
}

/// A model's tokenizer, with its chat template and the tokens that end its answers.
pub struct Vocabulary {
    tokenizer: Tokenizer,
    template: Option<Template>,
    ends: Vec<u32>,
}

impl Vocabulary {
    pub(crate) fn new(
        mut tokenizer: Tokenizer,
        template: Option<Template>,
        ends: Vec<u32>,
    ) -> Result<Self> {
        // A file may have been saved with these on, and would then cut a long prompt in silence.
        tokenizer.with_padding(None);
        let whole = tokenizer.with_truncation(None);
        whole.map_err(|error| anyhow!(error))?;
        Ok(Self {
            tokenizer,
            template,
            ends,
        })
    }

    fn tokens(&self, text: &str, adds_begin: bool) -> Result<Vec<u32>> {
        let encoding = self.tokenizer.encode_fast(text, adds_begin);
        Ok(encoding.map_err(|error| anyhow!(error))?.get_ids().to_vec())
    }

    /// The tokens of a text as it stands, after the token that starts one if the model has that.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        self.tokens(text, true)
    }

    /// Whether the model says how a chat is laid out.
    pub fn has_template(&self) -> bool {
        self.template.is_some()
    }

    /// The tokens of a chat, up to where the model's answer to the user starts.
    pub fn encode_chat(&self, system: Option<&str>, user: &str) -> Result<Vec<u32>> {
        let template = self.template.as_ref();
        let template = template.context("the model has no chat template")?;
        let chat = template.render(system, user);
        self.tokens(&chat.context("the model's chat template failed")?, false)
    }

    /// From now on, text that spells a special token is encoded as any other text is.
    pub fn ignore_special_tokens(&mut self) {
        self.tokenizer.set_encode_special_tokens(true);
    }

    /// Whether this token ends an answer.
    pub fn is_end(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }

    fn decode(&self, tokens: &[u32]) -> Result<String> {
        (self.tokenizer.decode(tokens, true)).map_err(|error| anyhow!(error))
    }

    /// Starts to decode the tokens that follow those of `before`.
    pub fn stream(&self, before: &[u32]) -> TextStream<'_> {
        TextStream {
            vocabulary: self,
            tokens: before.to_vec(),
            shown: before.len(),
        }
    }
}

/// Turns tokens into text as they come. Special tokens have none.
///
/// A token cannot be decoded alone. It may hold a part of a character, and a decoder may drop the
/// space that starts a text. So new tokens are decoded after those that were shown last. The
/// `tokenizers` crate has such a stream too, but it fails on bytes that are not UTF-8, which a model
/// can write, and cannot be told that the text has ended.
pub struct TextStream<'a> {
    vocabulary: &'a Vocabulary,
    tokens: Vec<u32>,
    /// How many of them have been shown.
    shown: usize,
}

impl TextStream<'_> {
    /// The text that this token completes. It is empty while a character is unfinished.
    pub fn push(&mut self, token: u32) -> Result<String> {
        self.tokens.push(token);
        let text = self.pending()?;
        if text.is_empty() || text.ends_with(char::REPLACEMENT_CHARACTER) {
            return Ok(String::new());
        }
        self.tokens.drain(..self.shown);
        self.shown = self.tokens.len();
        Ok(text)
    }

    /// The text that is still held back.
    pub fn pending(&self) -> Result<String> {
        let (shown, new) = self.tokens.split_at(self.shown);
        let all = self.vocabulary.decode(&self.tokens)?;
        match all.strip_prefix(&self.vocabulary.decode(shown)?) {
            Some(text) => Ok(text.to_owned()),
            // A stray byte has spoiled the run of bytes before it.
            None => self.vocabulary.decode(new),
        }
    }
}
