//! Noise, repetition and temperatures, on models with no layers whose logits at each step are
//! written out here.

use std::fs;

use serde_json::{Value, json};
use spirl::Device;
use spirl_whisper::{Attempt, Padding, Whisper};

use super::model::Model;
use super::{Folder, PLAIN, noisy, spec, wav};

/// Both the width and the longest list of tokens, so that each position has an axis of its own.
const SIDE: usize = 64;
const WINDOW: usize = 5 * 320;

const END: usize = 40;
const NO_SPEECH: usize = 42;
const WORDS: usize = 44;

/// The logit of a token that has no rival. Those that a script leaves out are zero.
const SURE: f32 = 14.0;

/// The tokens and logits for the token of the text that has this number.
type Script = fn(usize) -> Vec<(usize, f32)>;

impl Folder {
    /// Writes the model `s`, which knows English alone. Token `n` is the word `wn`.
    fn script(&self, no_speech: f32, script: Script) {
        // A position's spike drowns the token's embedding, and the norm makes it a unit vector.
        // That picks a column of the embeddings, which are therefore the logits.
        let mut table = vec![0.0; WORDS * SIDE];
        table[NO_SPEECH * SIDE] = (no_speech / (1.0 - no_speech) * (WORDS - 1) as f32).ln();
        for position in 1..SIDE {
            for (token, logit) in script(position - 1) {
                table[token * SIDE + position] = logit;
            }
        }
        let spikes = (0..SIDE * SIDE)
            .map(|i| if i / SIDE == i % SIDE { 6e4 } else { 0.0 })
            .collect();
        let side = SIDE as f32;
        let gains = vec![(side - 1.0).sqrt() / side; SIDE];
        let mut model = Model::empty();
        model.insert("decoder.embed_tokens.weight", &[WORDS, SIDE], table);
        model.insert("decoder.embed_positions.weight", &[SIDE, SIDE], spikes);
        model.insert("decoder.layer_norm.weight", &[SIDE], gains);
        model.insert("decoder.layer_norm.bias", &[SIDE], vec![1.0 / side; SIDE]);
        for (name, shape) in [
            ("encoder.embed_positions.weight", &[5, SIDE][..]),
            ("encoder.conv1.weight", &[SIDE, 8, 3]),
            ("encoder.conv1.bias", &[SIDE]),
            ("encoder.conv2.weight", &[SIDE, SIDE, 3]),
            ("encoder.conv2.bias", &[SIDE]),
            ("encoder.layer_norm.weight", &[SIDE]),
            ("encoder.layer_norm.bias", &[SIDE]),
        ] {
            model.insert(name, shape, vec![0.0; shape.iter().product()]);
        }
        model.save_weights(&self.path("s"));

        let config = json!({
            "d_model": SIDE,
            "num_mel_bins": 8,
            "vocab_size": WORDS,
            "max_source_positions": 5,
            "max_target_positions": SIDE,
            "encoder_layers": 0,
            "decoder_layers": 0,
            "encoder_ffn_dim": 1,
            "decoder_ffn_dim": 1,
            "encoder_attention_heads": 1,
            "decoder_attention_heads": 1,
        });
        fs::write(self.path("s/config.json"), config.to_string()).unwrap();
        fs::copy(self.path("m/tokenizer.json"), self.path("s/tokenizer.json")).unwrap();
        self.ends_with(json!(END));
    }

    fn ends_with(&self, ends: Value) {
        let generation = json!({
            "eos_token_id": ends,
            "decoder_start_token_id": 41,
            "no_timestamps_token_id": 43,
            "suppress_tokens": null,
            "begin_suppress_tokens": null,
            "lang_to_id": null,
        });
        fs::write(
            self.path("s/generation_config.json"),
            generation.to_string(),
        )
        .unwrap();
    }

    fn load(&self) -> Whisper {
        let mut whisper =
            Whisper::load(&Device::open("sim").unwrap(), &self.files("s"), None, None).unwrap();
        whisper.listen(&noisy(1, WINDOW), Padding::Silence).unwrap();
        whisper
    }
}

fn transcribe(no_speech: f32, script: Script) -> Option<Attempt> {
    let folder = Folder::new();
    folder.script(no_speech, script);
    folder.load().transcribe(&noisy(1, WINDOW)).unwrap()
}

/// One word, `w1`, with a probability of 0.2 against 40 rivals, and then a sure end.
fn one_guess(number: usize) -> Vec<(usize, f32)> {
    if number == 0 {
        vec![(1, 10f32.ln())]
    } else {
        vec![(END, SURE)]
    }
}

fn three_words(number: usize) -> Vec<(usize, f32)> {
    vec![(if number < 3 { number + 1 } else { END }, SURE)]
}

#[test]
fn a_guess_is_skipped_only_if_the_model_hears_no_speech() {
    assert_eq!(transcribe(0.65, one_guess), None);
    let kept = transcribe(0.55, one_guess).unwrap();
    assert_eq!(kept.text, "w1");
    assert_eq!(kept.temperature, 0.0);
    assert!(
        (kept.no_speech - 0.55).abs() < 0.01 && (kept.log_probability - 0.2f32.ln()).abs() < 0.02,
        "{kept:?}"
    );
    assert_eq!(transcribe(0.95, three_words).unwrap().text, "w1 w2 w3");
}

#[test]
fn the_command_prints_no_line_for_silence_or_noise() {
    let folder = Folder::new();
    wav(&folder.path("short.wav"), PLAIN, noisy(1, WINDOW / 2));
    let runs: [(f32, Script, _, _); 2] = [
        (0.9, one_guess, "", "2"),
        (0.1, three_words, "w1 w2 w3\n", "1"),
    ];
    for (no_speech, script, expected, listens) in runs {
        folder.script(no_speech, script);
        let printed = folder.run("short.wav --model s --timings", 0);
        assert_eq!(printed.stdout, expected);
        let table = printed.stderr;
        assert!(
            table
                .lines()
                .any(|line| line.split_whitespace().take(2).eq(["log_mel", listens])),
            "{table}"
        );
    }
    wav(&folder.path("silence.wav"), spec(8000, 1, 16), [0.0; 4000]);
    assert_eq!(folder.run("silence.wav --model s", 0).stdout, "");
}

#[test]
fn repetition_stops_at_half_the_list_and_is_decoded_again() {
    let folder = Folder::new();
    folder.script(0.1, |_| vec![(7, SURE), (END, SURE - 0.2)]);
    let mut whisper = folder.load();
    assert_eq!(whisper.decode(0.0).unwrap().tokens, [7; SIDE / 2]);
    let found = whisper.transcribe(&noisy(1, WINDOW)).unwrap().unwrap();
    assert!(
        found.temperature > 0.0 && found.tokens.len() < 12,
        "{found:?}"
    );
    assert_eq!(
        folder.load().transcribe(&noisy(1, WINDOW)).unwrap(),
        Some(found)
    );
}

#[test]
fn if_every_temperature_fails_the_likeliest_text_that_does_not_repeat_stands() {
    // Each of three words is twice as likely as its 39 rivals.
    let guesses: Script = |number| {
        if number < 3 {
            vec![(number, 2f32.ln()), (END, -SURE)]
        } else {
            vec![(END, SURE)]
        }
    };
    let found = transcribe(0.1, guesses).unwrap();
    assert_eq!(found.text, "w0 w1 w2");
    assert!(
        (found.log_probability - 3.0 * (2.0f32 / 41.0).ln()).abs() < 0.1,
        "{found:?}"
    );

    let endless = transcribe(0.1, |_| vec![(7, SURE)]).unwrap();
    assert_eq!(endless.tokens, [7; SIDE / 2]);
    assert_eq!(endless.temperature, 1.0);
}

#[test]
fn plausible_text_goes_on_past_half_the_list() {
    let found = transcribe(0.1, |number| {
        vec![(if number < 38 { number * 7 % END } else { END }, SURE)]
    })
    .unwrap();
    assert_eq!(
        found.tokens,
        Vec::from_iter((0..38).map(|number| number * 7 % END as u32))
    );
}

#[test]
fn tokens_are_drawn_by_their_tempered_probability() {
    let folder = Folder::new();
    folder.script(0.1, |_| vec![(1, SURE), (2, SURE - 3f32.ln())]);
    let mut whisper = folder.load();
    // The odds are 3 to 1, and so 9 to 1 at half the temperature. Each temperature has draws of its
    // own.
    for (temperature, expected) in [(1.0, 0.75), (0.5, 0.9)] {
        let mut draws = Vec::new();
        for i in 0..8 {
            let attempt = whisper.decode(temperature + 1e-4 * i as f32).unwrap();
            draws.extend(attempt.tokens);
        }
        let count = draws.len() as f32;
        let share = draws.iter().filter(|&&token| token == 1).count() as f32 / count;
        let deviation = (expected * (1.0 - expected) / count).sqrt();
        assert!(
            count >= 256.0 && (share - expected).abs() < 3.0 * deviation,
            "{share} of {count} at {temperature}"
        );
    }
}

#[test]
fn any_of_a_list_of_tokens_ends_the_text() {
    let folder = Folder::new();
    folder.script(0.1, |number| vec![(if number < 2 { 5 } else { END }, SURE)]);
    folder.ends_with(json!([39, END]));
    assert_eq!(folder.load().decode(0.0).unwrap().text, "w5 w5");
    folder.ends_with(json!([]));
    folder.refuses(
        "a.wav --model s",
        "generation_config.json: `eos_token_id` must be a token",
    );
}
