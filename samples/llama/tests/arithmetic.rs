//! Scores and chosen tokens against the reference. The simulator has all its checks on.

use std::num::NonZeroUsize;

use gguf_rs_lib::prelude::{GGUFBuilder, GGUFTensorType as Kind, MetadataValue as Setting};
use spirl::{Device, Target};
use spirl_kernels::Philox;
use spirl_llama::{Files, Model, Sampling, Session};

use crate::Place;
use crate::model::{Scaling, Seeded, Shape, TINY, Tensor, VOCABULARY};
use crate::reference::softmax;

/// How far a logit may stray, with activations of each type.
const SINGLE: f64 = 2e-4;
const HALF: f64 = 3e-2;

const GROUPED: Shape = Shape {
    layers: 2,
    width: 40,
    hidden: 56,
    heads: 6,
    key_heads: 2,
    head_size: 24,
    scaling: Scaling::Llama3,
    is_tied: true,
    ..TINY
};

fn simulator() -> Device {
    Device::open("sim").unwrap()
}

fn generate(session: &mut Session<'_>, prompt: &[u32], limit: usize) -> Vec<u32> {
    let mut text = prompt.to_vec();
    let take = |token| {
        text.push(token);
        Ok(true)
    };
    session.generate(prompt, limit, take).unwrap();
    text
}

/// Reads a prompt in two batches and decodes. Then it scores the whole text in the same session.
#[track_caller]
fn check(device: &Device, seeded: &Seeded, files: &Files, is_half: bool, tolerance: f64) {
    let model = Model::load(device, files, is_half).unwrap();
    let mut session = Session::new(&model, 13, Sampling::GREEDY).unwrap();
    session.batch = NonZeroUsize::new(7).unwrap();
    let prompt = [260, 3, 141, 59, 26, 53, 58, 97, 93];
    let text = generate(&mut session, &prompt, 4);
    assert_eq!(text.len(), 13);

    let logits = seeded.logits(&text);
    for position in prompt.len()..text.len() {
        let logits = &logits[position - 1];
        let chosen = logits[text[position] as usize];
        let is_best = logits.iter().all(|&logit| logit <= chosen + tolerance);
        assert!(is_best, "token {position} of {text:?} is not the likeliest");
    }
    let scores = session.scores(&text, NonZeroUsize::new(3).unwrap());
    let scores = scores.unwrap();
    assert_eq!(scores.len(), 10);
    for (position, score) in (3..).zip(scores) {
        let exact = softmax(&logits[position - 1])[text[position] as usize].ln();
        let error = (f64::from(score) - exact).abs();
        assert!(
            error < tolerance,
            "token {position} scores {score}, not {exact}"
        );
    }
}

#[test]
fn a_llama_3_in_a_folder_is_exact() {
    let seeded = Seeded::new(GROUPED, &[Kind::BF16]);
    let place = Place::new();
    let files = place.folder(&seeded, 1);
    check(&simulator(), &seeded, &files, false, SINGLE);
    check(&simulator(), &seeded, &files, true, HALF);
}

#[test]
fn a_mistral_in_shards_of_mixed_floats_keeps_to_its_window() {
    let shape = Shape {
        layers: 2,
        heads: 2,
        key_heads: 2,
        window: Some(4),
        scaling: Scaling::Linear(3.0),
        ..TINY
    };
    let seeded = Seeded::new(shape, &[Kind::F16, Kind::F32]);
    let place = Place::new();
    check(
        &simulator(),
        &seeded,
        &place.folder(&seeded, 3),
        false,
        SINGLE,
    );
    check(
        &simulator(),
        &seeded,
        &place.gguf(seeded.gguf()),
        false,
        SINGLE,
    );
}

#[test]
fn a_gguf_of_every_block_format_is_close() {
    use Kind::*;
    let shape = Shape {
        width: 32,
        hidden: 256,
        heads: 4,
        key_heads: 1,
        head_size: 64,
        is_tied: false,
        ..GROUPED
    };
    let first = [Q5_0, Q5_0, Q8_0, Q4_K, Q4_0, Q4_0, Q6_K];
    let second = [Q8_0, F16, BF16, Q5_K, Q5_0, Q8_0, Q4_K];
    let seeded = Seeded::new(shape, &[&[Q5_0][..], &first, &second, &[Q8_0]].concat());
    let place = Place::new();
    let files = place.gguf(seeded.gguf());
    check(
        &Device::simulator(Target::h100()),
        &seeded,
        &files,
        false,
        HALF,
    );
}

#[test]
fn a_split_gguf_of_version_2_runs_on_the_best_device() {
    let seeded = Seeded::new(TINY, &[Kind::F16]);
    let mut first = seeded.clone();
    let mut second = seeded.clone();
    second.tensors = first.tensors.split_off("model.layers.0.mlp.up");
    let place = Place::new();
    let first = first.gguf().add_metadata("split.count", Setting::U16(2));
    let (mut bytes, _) = first.build_to_bytes().unwrap();
    bytes[4] = 2;
    std::fs::write(place.path("m-00001-of-00002.gguf"), bytes).unwrap();
    place.save(
        "m-00002-of-00002.gguf",
        second.add_tensors(GGUFBuilder::new()),
    );
    let files = place.find("m-00001-of-00002.gguf");
    check(&Device::best().unwrap(), &seeded, &files, false, SINGLE);
}

/// The token that a uniform number picks.
fn draw(logits: &[f64], sampling: Sampling, uniform: f64) -> u32 {
    let mut ranked = Vec::from_iter(0..logits.len());
    ranked.sort_by(|&left, &right| logits[right].total_cmp(&logits[left]));
    if sampling.top_k > 0 {
        ranked.truncate(sampling.top_k);
    }
    let temperature = f64::from(sampling.temperature);
    let odds = softmax(&Vec::from_iter(
        ranked.iter().map(|&it| logits[it] / temperature),
    ));
    let mass = |count: usize| odds[..count].iter().sum::<f64>();
    let kept = (1..odds.len()).find(|&count| mass(count) >= f64::from(sampling.top_p));
    let point = uniform * mass(kept.unwrap_or(odds.len()));
    let rank = (0..odds.len()).find(|&rank| mass(rank + 1) > point);
    ranked[rank.unwrap()] as u32
}

#[test]
fn draws_follow_the_temperature_top_k_top_p_and_the_seed() {
    let seeded = Seeded::new(TINY, &[Kind::F32]);
    let place = Place::new();
    let model = Model::load(&simulator(), &place.folder(&seeded, 1), false).unwrap();
    let settings = [
        (1.7, 0, 1.0),
        (0.6, 5, 1.0),
        (1.0, 0, 0.4),
        (2.0, 40, 0.7),
        (1.0, 999, 0.0),
    ];
    for ((temperature, top_k, top_p), seed) in settings.into_iter().zip(u64::MAX - 5..) {
        let sampling = Sampling {
            temperature,
            top_k,
            top_p,
            seed,
        };
        let text = generate(&mut Session::new(&model, 10, sampling).unwrap(), &[1], 10);
        let logits = seeded.logits(&text);
        let expected = (1..=10).map(|position| {
            let uniform = Philox::new(seed).uniform(position as u64)[0];
            draw(&logits[position - 1], sampling, uniform.into())
        });
        assert_eq!(text[1..], Vec::from_iter(expected), "{sampling:?}");
    }
}

#[test]
fn activations_that_overflow_are_an_error() {
    let mut seeded = Seeded::new(TINY, &[Kind::F32]);
    let shape = [VOCABULARY, TINY.width];
    let huge = Tensor::floats(Kind::F32, &shape, &[f64::INFINITY; VOCABULARY * TINY.width]);
    seeded.tensors.insert("lm_head.weight".into(), huge);
    let place = Place::new();
    let model = Model::load(&simulator(), &place.folder(&seeded, 1), false).unwrap();
    let mut session = Session::new(&model, 4, Sampling::GREEDY).unwrap();
    let error = session.generate(&[1], 3, |_| Ok(true)).unwrap_err();
    assert!(error.to_string().contains("have overflowed"), "{error}");
}
