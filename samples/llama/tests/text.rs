//! Tokenizers, chat templates and the stream of text.

use gguf_rs_lib::prelude::{GGUFTensorType as Kind, MetadataValue as Setting};
use spirl_llama::Vocabulary;

use crate::Place;
use crate::model::{BEGIN, END_OF_TURN, STOP, Seeded, TINY};
use crate::saved::{list, text};

fn tiny() -> Seeded {
    Seeded::new(TINY, &[Kind::F32])
}

/// What each token shows, and last what is left over.
fn streamed(vocabulary: &Vocabulary, before: &[u32], tokens: &[u32]) -> Vec<String> {
    let mut stream = vocabulary.stream(before);
    let mut pieces = Vec::from_iter(tokens.iter().map(|&token| stream.push(token).unwrap()));
    pieces.push(stream.pending().unwrap());
    pieces
}

#[test]
fn both_formats_lay_out_a_chat_and_know_its_ends() {
    let place = Place::new();
    for files in [place.folder(&tiny(), 1), place.gguf(tiny().gguf())] {
        let vocabulary = files.vocabulary().unwrap();
        let chat = vocabulary.encode_chat(Some("x"), " a hi\n").unwrap();
        let [s, x, u, a, prompt] = b"SxUa>".map(u32::from);
        assert_eq!(chat, [BEGIN, s, x, STOP, u, a, 257, STOP, prompt]);
        let ends = [BEGIN, STOP, END_OF_TURN].map(|token| vocabulary.is_end(token));
        assert_eq!(ends, [false, true, true]);
        let error = vocabulary.encode_chat(None, "").unwrap_err();
        assert!(format!("{error:#}").contains("say something"), "{error:#}");
    }
}

#[test]
fn a_template_in_a_file_of_its_own_comes_first() {
    let place = Place::new();
    let files = place.folder(&tiny(), 1);
    let template = "{{ strftime_now('%Y') | length }}{{ messages[0].content | tojson }}";
    std::fs::write(place.path("m/chat_template.jinja"), template).unwrap();
    let chat = files.vocabulary().unwrap().encode_chat(None, "a").unwrap();
    assert_eq!(chat, b"4\"a\"".map(u32::from));
}

#[test]
fn a_pre_tokenizer_decides_what_is_merged() {
    let place = Place::new();
    let [one, two, three] = b"123".map(u32::from);
    let cases: [(_, &[u32]); 5] = [
        ("gpt-2", &[three, 259, 256]),
        ("llama-bpe", &[BEGIN, three, 258, three, 256]),
        ("default", &[three, 258, three, 256]),
        ("tekken", &[BEGIN, three, one, two, three, 256]),
        ("smollm", &[three, one, two, three, 256]),
    ];
    for (name, tokens) in cases {
        let file = tiny().gguf().add_metadata("tokenizer.ggml.pre", text(name));
        let vocabulary = place.gguf(file).vocabulary().unwrap();
        assert_eq!(vocabulary.encode("3123hi").unwrap(), tokens, "{name}");
    }
}

#[test]
fn a_character_is_shown_once_all_its_bytes_have_come() {
    let place = Place::new();
    let vocabulary = place.gguf(tiny().gguf()).vocabulary().unwrap();
    let tokens = [0xe2, 0x82, 0xac, BEGIN, 257, 0xff, 0x21, 0xf0, 0x9f];
    let pieces = ["", "", "€", "", " hi", "", "\u{fffd}!", "", "", "\u{fffd}"];
    assert_eq!(streamed(&vocabulary, &[], &tokens), pieces);
}

#[test]
fn sentence_piece_merges_by_score_and_falls_back_on_bytes() {
    // Each has a type and a score.
    let pieces = [
        ("<unk>", 2, 0.0),
        ("<s>", 3, 0.0),
        ("</s>", 3, 0.0),
        ("<0xC3>", 6, 0.0),
        ("<0xA9>", 6, 0.0),
        ("ab", 1, -2.0),
        ("bc", 1, -1.0),
        ("▁a", 1, -3.0),
        ("▁ab", 1, -4.0),
        ("▁", 1, -9.0),
        ("a", 1, -9.0),
        ("b", 1, -9.0),
        ("c", 1, -9.0),
    ];
    let file = (tiny().gguf())
        .add_metadata("tokenizer.ggml.model", text("llama"))
        .add_metadata(
            "tokenizer.ggml.tokens",
            list(pieces.map(|(it, ..)| text(it))),
        )
        .add_metadata(
            "tokenizer.ggml.token_type",
            list(pieces.map(|(_, it, _)| Setting::I32(it))),
        )
        .add_metadata(
            "tokenizer.ggml.scores",
            list(pieces.map(|(.., it)| Setting::F32(it))),
        )
        .add_metadata("tokenizer.ggml.bos_token_id", Setting::U32(1))
        .add_metadata("tokenizer.ggml.eos_token_id", Setting::U32(2));
    let place = Place::new();
    let vocabulary = place.gguf(file).vocabulary().unwrap();
    let tokens = vocabulary.encode("abc abé</s>c").unwrap();
    assert_eq!(tokens, [1, 7, 6, 8, 3, 4, 2, 9, 12]);

    // Only the space that starts the whole text is dropped.
    assert_eq!(streamed(&vocabulary, &[], &tokens).concat(), "abc abé c");
    assert_eq!(streamed(&vocabulary, &[1, 7], &[8]), [" ab", ""]);
    let stray = streamed(&vocabulary, &[], &[3, 4, 4, 8]);
    assert_eq!(stray, ["", "é", "", "\u{fffd} ab", ""]);
}
