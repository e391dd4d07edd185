//! Builds a tokenizer from a GGUF file's metadata. Both of the kinds that Llamas use become byte-pair
//! encodings of the `tokenizers` crate.

use anyhow::{Context, Result, anyhow, bail, ensure};
use gguf_rs_lib::prelude::MetadataValue;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokenizers::models::bpe::{BPE, Merges, Vocab};
use tokenizers::{
    AddedToken, DecoderWrapper, NormalizerWrapper, PostProcessorWrapper, PreTokenizerWrapper,
    Tokenizer,
};

use super::gguf::{Settings, size};
use crate::text::{Template, Vocabulary};

/// The values of `tokenizer.ggml.token_type` whose tokens are matched whole.
const UNKNOWN: usize = 2;
const CONTROL: usize = 3;
const USER_DEFINED: usize = 4;

/// Control tokens that end a turn. Many files do not say so.
const ENDS: [&str; 6] = [
    "<|eot_id|>",
    "<|eom_id|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|endoftext|>",
    "<|end|>",
];

/// How the text is cut into words, inside which bytes are merged. Each pattern cuts the pieces that
/// the one before it left.
struct Words {
    patterns: &'static [&'static str],
    /// Whether a word that is in the vocabulary is taken whole, whatever the merges say. These
    /// models also start each text with a token, unless the file says otherwise.
    is_like_llama3: bool,
}

impl Words {
    /// `name` is the file's `tokenizer.ggml.pre`. The patterns are those of the models' own
    /// tokenizers.
    fn named(name: &str) -> Result<Self> {
        const GPT2: &str =
            r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
        const LLAMA3: &str = concat!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}",
            r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        );
        const QWEN2: &str = concat!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}",
            r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        );
        const TEKKEN: &str = concat!(
            r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+",
            r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*",
            r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        );
        let (patterns, is_like_llama3): (&[_], _) = match name {
            "llama-bpe" | "llama3" | "llama-v3" | "falcon3" => (&[LLAMA3], true),
            "tekken" => (&[TEKKEN], true),
            "smaug-bpe" | "dbrx" => (&[LLAMA3], false),
            "qwen2" => (&[QWEN2], false),
            "gpt-2" | "olmo" | "mpt" => (&[GPT2], false),
            "smollm" | "starcoder" | "refact" | "minerva" => (&[r"\p{N}", GPT2], false),
            "default" => (&[r"[\p{P}$+<=>^~|]+", GPT2, r"\p{N}+", "[0-9]{3}"], false),
            other => bail!("the pre-tokenizer `{other}` is not supported"),
        };
        Ok(Self {
            patterns,
            is_like_llama3,
        })
    }
}

fn list<'a, T>(
    convert: impl Fn(&'a MetadataValue) -> Option<T>,
) -> impl Fn(&'a MetadataValue) -> Option<Vec<T>> {
    move |value| match value {
        MetadataValue::Array(array) => array.iter().map(&convert).collect(),
        _ => None,
    }
}

/// A stage of a tokenizer, as `tokenizer.json` would describe it.
fn stage<T: DeserializeOwned>(description: Value) -> Result<Option<T>> {
    Ok(Some(serde_json::from_str(&description.to_string())?))
}

fn ids(tokens: &[&str]) -> Vocab {
    tokens.iter().map(|&token| token.into()).zip(0..).collect()
}

/// GPT-2's kind, whose tokens are spelt with a character for each byte.
fn byte_level(settings: &Settings, tokens: &[&str], words: &Words) -> Result<Tokenizer> {
    let merges = list(|merge| {
        let (left, right) = merge.as_str()?.split_once(' ')?;
        Some((left.to_owned(), right.to_owned()))
    });
    let merges = settings.required("tokenizer.ggml.merges", merges)?;
    let model = BPE::builder()
        .vocab_and_merges(ids(tokens), merges)
        .ignore_merges(words.is_like_llama3)
        .build();
    let mut tokenizer = Tokenizer::new(model.map_err(|error| anyhow!(error))?);

    let bytes = json!({
        "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false, "use_regex": false,
    });
    let cuts = words.patterns.iter().map(|pattern| {
        json!({
            "type": "Split", "pattern": { "Regex": pattern },
            "behavior": "Isolated", "invert": false,
        })
    });
    let steps = Vec::from_iter(cuts.chain([bytes.clone()]));
    let steps = json!({ "type": "Sequence", "pretokenizers": steps });
    tokenizer.with_pre_tokenizer(stage::<PreTokenizerWrapper>(steps)?);
    tokenizer.with_decoder(stage::<DecoderWrapper>(bytes)?);
    Ok(tokenizer)
}

/// SentencePiece joins the two neighbours that make the token with the highest score. So each way
/// to cut a token into two others is a merge, and the scores rank them.
fn merges_by_score(tokens: &[&str], scores: &[f64], ids: &Vocab) -> Merges {
    let mut ranked = Vec::from_iter(tokens.iter().zip(scores));
    ranked.sort_by(|(_, left), (_, right)| right.total_cmp(left));
    let cuts = ranked.into_iter().flat_map(|(token, _)| {
        let places = token.char_indices().skip(1);
        places.map(|(at, _)| token.split_at(at))
    });
    cuts.filter(|(left, right)| ids.contains_key(*left) && ids.contains_key(*right))
        .map(|(left, right)| (left.into(), right.into()))
        .collect()
}

/// The kind of Llama 2 and Mistral. A space is `▁`, and a character that has no token becomes one
/// for each of its bytes.
fn sentence_piece(settings: &Settings, tokens: &[&str]) -> Result<Tokenizer> {
    let scores = settings.required("tokenizer.ggml.scores", list(MetadataValue::as_f64))?;
    ensure!(
        scores.len() == tokens.len(),
        "it has {} tokens, and {} scores",
        tokens.len(),
        scores.len()
    );
    let ids = ids(tokens);
    let merges = merges_by_score(tokens, &scores, &ids);
    let mut model = BPE::builder()
        .vocab_and_merges(ids, merges)
        .byte_fallback(true);
    let unknown = settings.optional("tokenizer.ggml.unknown_token_id", size)?;
    if let Some(&unknown) = tokens.get(unknown.unwrap_or(0)) {
        model = model.unk_token(unknown.into());
    }
    let mut tokenizer = Tokenizer::new(model.build().map_err(|error| anyhow!(error))?);

    let replace =
        |from, to| json!({ "type": "Replace", "pattern": { "String": from }, "content": to });
    let mut before = vec![replace(" ", "▁")];
    let mut after = vec![
        replace("▁", " "),
        json!({ "type": "ByteFallback" }),
        json!({ "type": "Fuse" }),
    ];
    let adds_space =
        settings.optional("tokenizer.ggml.add_space_prefix", MetadataValue::as_bool)?;
    if adds_space.unwrap_or(true) {
        before.push(json!({ "type": "Prepend", "prepend": "▁" }));
        after.push(json!({ "type": "Strip", "content": " ", "start": 1, "stop": 0 }));
    }
    let before = json!({ "type": "Sequence", "normalizers": before });
    let after = json!({ "type": "Sequence", "decoders": after });
    tokenizer.with_normalizer(stage::<NormalizerWrapper>(before)?);
    tokenizer.with_decoder(stage::<DecoderWrapper>(after)?);
    Ok(tokenizer)
}

/// Has a tokenizer start each text with this token.
fn begin_with(tokenizer: &mut Tokenizer, id: usize, text: &str) -> Result<()> {
    let single = json!([
        { "SpecialToken": { "id": "begin", "type_id": 0 } },
        { "Sequence": { "id": "A", "type_id": 0 } },
    ]);
    let template = json!({
        "type": "TemplateProcessing", "single": single, "pair": single,
        "special_tokens": { "begin": { "id": "begin", "ids": [id], "tokens": [text] } },
    });
    tokenizer.with_post_processor(stage::<PostProcessorWrapper>(template)?);
    Ok(())
}

fn build(settings: &Settings) -> Result<Vocabulary> {
    let kind = settings.required("tokenizer.ggml.model", MetadataValue::as_str)?;
    ensure!(
        ["gpt2", "llama"].contains(&kind),
        "the tokenizer `{kind}` is not supported; `gpt2` and `llama` are"
    );
    let tokens = settings.required("tokenizer.ggml.tokens", list(MetadataValue::as_str))?;
    let (mut tokenizer, begins_by_default) = if kind == "gpt2" {
        let name = settings.optional("tokenizer.ggml.pre", MetadataValue::as_str)?;
        let words = Words::named(name.unwrap_or("default"))?;
        (byte_level(settings, &tokens, &words)?, words.is_like_llama3)
    } else {
        (sentence_piece(settings, &tokens)?, true)
    };

    let mut whole = Vec::new();
    let mut ends = Vec::new();
    let types = settings.optional("tokenizer.ggml.token_type", list(size))?;
    for ((&token, kind), id) in tokens.iter().zip(types.unwrap_or_default()).zip(0..) {
        if matches!(kind, UNKNOWN | CONTROL | USER_DEFINED) {
            whole.push(AddedToken::from(token, kind != USER_DEFINED).normalized(false));
        }
        if kind == CONTROL && ENDS.contains(&token) {
            ends.push(id);
        }
    }
    tokenizer.add_tokens(&whole);

    let special = |name| {
        let key = format!("tokenizer.ggml.{name}_token_id");
        let id = settings.optional(&key, size)?;
        ensure!(
            id.is_none_or(|id| id < tokens.len()),
            "its `{key}` is not one of its {} tokens",
            tokens.len()
        );
        Ok(id)
    };
    let begin = special("bos")?;
    let end = special("eos")?;
    let named_ends = [end, special("eot")?, special("eom")?];
    ends.extend(named_ends.into_iter().flatten().map(|id| id as u32));
    let begins = settings.optional("tokenizer.ggml.add_bos_token", MetadataValue::as_bool)?;
    if let Some(id) = begin.filter(|_| begins.unwrap_or(begins_by_default)) {
        begin_with(&mut tokenizer, id, tokens[id])?;
    }

    let text = |id: Option<usize>| id.map_or("", |id| tokens[id]).to_owned();
    let source = settings.optional("tokenizer.chat_template", MetadataValue::as_str)?;
    let template = source.map(|source| Template {
        source: source.into(),
        begin: text(begin),
        end: text(end),
    });
    Vocabulary::new(tokenizer, template, ends)
}

pub fn read(settings: &Settings) -> Result<Vocabulary> {
    build(settings).with_context(|| settings.path.display().to_string())
}
