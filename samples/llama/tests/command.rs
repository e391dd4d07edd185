//! The command as its users run it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::{mem, thread};

use gguf_rs_lib::prelude::{GGUFTensorType as Kind, MetadataValue as Setting};
use serde_json::{Map, Value, json};

use crate::Place;
use crate::model::{BEGIN, END_OF_TURN, Seeded, Shape, TINY, VOCABULARY};
use crate::reference::softmax;
use crate::saved::text;

/// What a run of the command printed.
#[derive(Debug)]
struct Printed {
    stdout: String,
    stderr: String,
}

impl Place {
    /// Runs the command, which must end with this code. It has no hub.
    #[track_caller]
    fn run(&self, arguments: &str, code: i32) -> Printed {
        self.run_with_hub("", arguments, code)
    }

    #[track_caller]
    fn run_with_hub(&self, endpoint: &str, arguments: &str, code: i32) -> Printed {
        let output = Command::new(env!("CARGO_BIN_EXE_spirl-llama"))
            .current_dir(&self.0)
            .env_clear()
            .env("HF_HOME", self.path("home"))
            .env("HF_ENDPOINT", endpoint)
            .args(["--device", "sim"])
            .args(arguments.split(' '))
            .output()
            .unwrap();
        let printed = Printed {
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        };
        assert_eq!(output.status.code(), Some(code), "{arguments}: {printed:?}");
        printed
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, cause: &str) {
        let Printed { stdout, stderr } = self.run(arguments, 1);
        assert!(stdout.is_empty(), "{stdout}");
        assert!(stderr.starts_with("error: "), "{stderr}");
        assert!(stderr.contains(cause), "{stderr}");
    }

    fn configure(&self, model: &Seeded, changes: Value) {
        let mut config = model.config();
        let changes = changes.as_object().unwrap().clone();
        config.as_object_mut().unwrap().extend(changes);
        fs::write(self.path("m/config.json"), config.to_string()).unwrap();
    }
}

const FOLDER: &str = "--model m --prompt hi";
const GGUF: &str = "--model m.gguf --prompt hi";

fn tiny() -> Seeded {
    Seeded::new(TINY, &[Kind::F32])
}

/// It answers `hi€!`. The template ends in `>`.
fn greeter() -> Seeded {
    Seeded::scripted(&[0x3e, 256, 0xe2, 0x82, 0xac, 0x21, END_OF_TURN, 0x3f])
}

#[test]
fn an_answer_stops_at_an_end_token_at_the_limit_or_at_the_context() {
    let place = Place::new();
    place.folder(&greeter(), 1);
    place.gguf(greeter().gguf());
    assert_eq!(place.run(FOLDER, 0).stdout, "hi€!\n");
    assert_eq!(place.run(GGUF, 0).stdout, "hi€!\n");
    assert_eq!(place.run(&format!("{GGUF} --tokens 4"), 0).stdout, "hi€\n");
    assert_eq!(place.run(&format!("{GGUF} --tokens 0"), 0).stdout, "\n");
    assert_eq!(place.run(&format!("{GGUF} --raw"), 0).stdout, "€!\n");

    // The chat has five tokens.
    place.configure(&greeter(), json!({ "max_position_embeddings": 5 }));
    let printed = place.run(FOLDER, 0);
    assert_eq!(printed.stdout, "hi\n");
    assert!(printed.stderr.contains("context of 5 tokens is full"));
    place.refuses(
        &format!("{FOLDER}!"),
        "the prompt has 6 tokens, which is past the model's context of 5",
    );
}

/// Serves a folder's files as those of any model, and gives its address. It drops the connection
/// halfway through its first file of weights.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let mut has_dropped = false;
    let mut answer = move |mut stream: TcpStream| {
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let request = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let path = request[0].split(' ').nth(1).unwrap();
        let body = match path.split_once("/resolve/c0/") {
            Some((_, file)) => fs::read(folder.join(file)).ok(),
            None => path
                .starts_with("/api/models/")
                .then(|| br#"{"sha":"c0"}"#.to_vec()),
        };
        let status = if body.is_some() { 200 } else { 404 };
        let mut body = body.unwrap_or_default();
        let len = body.len();
        if path.ends_with("0.safetensors") && !mem::replace(&mut has_dropped, true) {
            body.truncate(len / 2);
        }
        let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {len}\r\n\r\n");
        stream
            .write_all(&[head.into_bytes(), body].concat())
            .unwrap();
    };
    thread::spawn(move || {
        listener
            .incoming()
            .for_each(|stream| answer(stream.unwrap()))
    });
    endpoint
}

#[test]
fn a_model_is_downloaded_whole_and_then_needs_no_hub() {
    let place = Place::new();
    greeter().save_folder(&place.path("served"), 2);
    place.save("served/q.gguf", greeter().gguf());
    let hub = serve(place.path("served"));
    let default = "--prompt hi --tokens 1";
    let gguf = "--prompt hi --tokens 1 --model owner/name/q.gguf";
    place.refuses(default, "its config.json cannot be downloaded");
    let dropped = place.run_with_hub(&hub, default, 1).stderr;
    assert!(
        dropped.contains(".safetensors cannot be downloaded"),
        "{dropped}"
    );
    for arguments in [default, gguf] {
        assert_eq!(place.run_with_hub(&hub, arguments, 0).stdout, "hi\n");
        assert_eq!(place.run(arguments, 0).stdout, "hi\n");
    }
    let cached = "home/hub/models--HuggingFaceTB--SmolLM2-135M-Instruct/snapshots/c0/config.json";
    assert!(place.path(cached).is_file());
}

#[test]
fn perplexity_is_that_of_the_second_half_of_each_chunk() {
    let place = Place::new();
    place.gguf(tiny().gguf());
    fs::write(place.path("text"), "abcdefgHijklm\n").unwrap();
    let printed = place.run("--model m.gguf --perplexity text --chunk 6", 0);

    let mut total = 0.0;
    for chunk in [b"_abcde", b"_gHijk"] {
        let mut tokens = chunk.map(u32::from);
        tokens[0] = BEGIN;
        let logits = tiny().logits(&tokens);
        let score = |at: usize| softmax(&logits[at - 1])[tokens[at] as usize].ln();
        total += score(4) + score(5);
    }
    let found: f64 = printed.stdout.split(' ').nth(1).unwrap().parse().unwrap();
    let exact = (-total / 4.0).exp();
    assert!((found / exact - 1.0).abs() < 1e-4, "{found}, not {exact}");
    place.refuses(
        "--model m.gguf --perplexity text --chunk 20",
        "less than a chunk of 20",
    );
}

#[test]
fn a_file_that_is_cut_short_is_named() {
    let place = Place::new();
    place.folder(&tiny(), 1);
    place.gguf(tiny().gguf());
    for (name, arguments) in [("m.gguf", GGUF), ("m/model.safetensors", FOLDER)] {
        let whole = fs::read(place.path(name)).unwrap();
        for len in [0, 6, 20, 500, 5000, whole.len() - 1] {
            fs::write(place.path(name), &whole[..len]).unwrap();
            let stderr = place.run(arguments, 1).stderr;
            assert!(
                stderr.contains(name) && stderr.contains("cut short"),
                "{stderr}"
            );
        }
    }
    place.refuses("--model m/config.json --prompt hi", "it is not a GGUF file");
    place.refuses(
        "--model none.gguf --prompt hi",
        "there is no file `none.gguf`",
    );
    place.refuses("--model ./none --prompt hi", "there is no folder `./none`");
}

#[test]
fn settings_that_are_not_supported_are_named() {
    let place = Place::new();
    place.folder(&tiny(), 1);
    for (change, cause) in [
        (
            json!({ "model_type": "gemma" }),
            "the architecture `gemma` is not supported",
        ),
        (
            json!({ "architectures": ["LlamaModel"] }),
            "the architecture `LlamaModel`",
        ),
        (
            json!({ "attention_bias": true }),
            "its `attention_bias` is true",
        ),
        (
            json!({ "hidden_act": "gelu" }),
            "its `hidden_act` is \"gelu\"",
        ),
        (
            json!({ "rope_parameters": { "rope_type": "yarn" } }),
            "scaling `yarn`",
        ),
        (json!({ "head_dim": 12 }), "its head size is 12"),
        (
            json!({ "num_attention_heads": 0 }),
            "its number of heads is 0",
        ),
        (json!({ "intermediate_size": 8 }), "its shape is [32, 32]"),
        (
            json!({ "num_hidden_layers": 2 }),
            "no tensor `model.layers.1.",
        ),
    ] {
        place.configure(&tiny(), change);
        place.refuses(FOLDER, cause);
    }
    for (key, value, cause) in [
        (
            "general.architecture",
            text("mamba"),
            "the architecture `mamba` is not supported",
        ),
        (
            "llama.expert_count",
            Setting::U32(8),
            "a mixture of 8 experts",
        ),
        ("llama.rope.scaling.type", text("yarn"), "scaling `yarn`"),
        (
            "llama.rope.dimension_count",
            Setting::U32(4),
            "`llama.rope.dimension_count` is 4",
        ),
        (
            "llama.rope.freq_base",
            text("1"),
            "`llama.rope.freq_base` has a type",
        ),
        ("tokenizer.ggml.model", text("bert"), "the tokenizer `bert`"),
        (
            "tokenizer.ggml.pre",
            text("poro-chat"),
            "the pre-tokenizer `poro-chat`",
        ),
    ] {
        place.save("m.gguf", tiny().gguf().add_metadata(key, value));
        place.refuses(GGUF, cause);
    }
    place.refuses(&format!("{GGUF} --temperature -1"), "the temperature is -1");
    place.refuses(&format!("{GGUF} --top-p 1.5"), "top-p is 1.5");
}

#[test]
fn tensors_that_are_not_supported_are_named() {
    let place = Place::new();
    let mut model = tiny();
    let output = model.tensors.get_mut("lm_head.weight").unwrap();
    output.kind = Kind::Q4_1;
    output.bytes = vec![0; VOCABULARY * 20];
    place.save("m.gguf", model.gguf());
    place.refuses(
        GGUF,
        "tensor `output.weight`: its type Q4_1 is not supported",
    );

    let mut model = tiny();
    model.tensors.get_mut("lm_head.weight").unwrap().kind = Kind::I32;
    model.save_folder(&place.path("m"), 1);
    place.refuses(FOLDER, "tensor `lm_head.weight`: its elements are I32");

    let biased = tiny()
        .gguf()
        .add_f32_tensor("blk.0.attn_q.bias", vec![8], vec![1.0; 8]);
    place.save("m.gguf", biased.unwrap());
    place.refuses(GGUF, "tensor `blk.0.attn_q.bias`: it is not supported");
}

#[test]
#[cfg(target_os = "linux")]
fn a_model_or_a_cache_too_large_for_the_device_is_named() {
    let place = Place::new();
    let endless = Shape {
        context: 1 << 50,
        ..TINY
    };
    let model = Seeded::new(endless, &[Kind::F32]);
    place.folder(&model, 1);
    place.refuses(
        &format!("{FOLDER} --tokens 999999999995"),
        "a cache of 1000000000000 tokens take 64000.0 GB",
    );

    // The weights are a hole of 2.7 TB, which takes no room on the disk.
    let wide = 1usize << 19;
    let mut header = Map::new();
    let mut end = 0;
    for (name, tensor) in &model.tensors {
        let mut shape = tensor.shape.clone();
        shape
            .iter_mut()
            .filter(|size| **size > 8)
            .for_each(|size| *size = wide);
        let start = end;
        end += 2 * shape.iter().product::<usize>();
        let info = json!({ "dtype": "F16", "shape": shape, "data_offsets": [start, end] });
        header.insert(name.clone(), info);
    }
    let header = Value::from(header).to_string();
    let mut file = File::create(place.path("m/model.safetensors")).unwrap();
    file.write_all(&header.len().to_le_bytes()).unwrap();
    file.write_all(header.as_bytes()).unwrap();
    file.set_len((8 + header.len() + end) as u64).unwrap();
    let sizes = json!({ "vocab_size": wide, "hidden_size": wide, "intermediate_size": wide });
    place.configure(&model, sizes);
    place.refuses(FOLDER, "the model is too large for");
}
