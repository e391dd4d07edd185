//! A small Whisper against a plain reference, and the command as its users run it. Nothing is
//! downloaded.

mod model;
mod reference;
mod releases;
mod scripted;

use std::f32::consts::TAU;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use hound::{SampleFormat, WavSpec, WavWriter};
use model::{Model, WINDOW};
use spirl::Device;
use spirl_test_support::{has_spilled, on_every_rig};
use spirl_whisper::{Files, Padding, Precision, Whisper, audio::Audio};

/// Two tones that swell, at any moment.
fn sound(seconds: f32) -> f32 {
    (0.3 * (TAU * 440.0 * seconds).sin() + 0.2 * (TAU * 1250.0 * seconds).sin())
        * (TAU * 3.0 * seconds).sin()
}

fn noisy(seed: u64, len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..len)
        .map(|i| sound(i as f32 * seed as f32 / 16e3) + 0.02 * random.f32())
        .collect()
}

/// The form of a WAV file. With 32 bits, its samples are floats.
const fn spec(sample_rate: u32, channels: u16, bits_per_sample: u16) -> WavSpec {
    let sample_format = match bits_per_sample {
        32 => SampleFormat::Float,
        _ => SampleFormat::Int,
    };
    WavSpec {
        channels,
        sample_rate,
        bits_per_sample,
        sample_format,
    }
}

/// The form that needs no conversion.
const PLAIN: WavSpec = spec(16_000, 1, 32);

/// Writes a WAV file with the same sound in every channel.
fn wav(path: &Path, spec: WavSpec, samples: impl IntoIterator<Item = f32>) {
    let mut writer = WavWriter::create(path, spec).unwrap();
    let full_scale = 2f32.powi(i32::from(spec.bits_per_sample) - 1);
    for x in samples {
        for _ in 0..spec.channels {
            match spec.sample_format {
                SampleFormat::Float => writer.write_sample(x).unwrap(),
                SampleFormat::Int => writer
                    .write_sample((x * full_scale).round() as i32)
                    .unwrap(),
            }
        }
    }
    writer.finalize().unwrap();
}

/// What a run of the command printed.
#[derive(Debug)]
struct Printed {
    stdout: String,
    stderr: String,
}

/// It starts with the model `m` and the recording `a.wav`.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        Model::new().save(&folder.path("m"));
        wav(&folder.path("a.wav"), PLAIN, noisy(1, WINDOW));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn files(&self, name: &str) -> Files {
        Files::find(self.path(name).to_str().unwrap()).unwrap()
    }

    /// Runs the command, which must end with this code.
    fn run(&self, arguments: &str, code: i32) -> Printed {
        let mut command = Command::new(env!("CARGO_BIN_EXE_transcribe"));
        let output = command
            .current_dir(&self.0)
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
        let error = self.run(arguments, 1).stderr;
        assert!(
            error.contains(cause) && error.lines().count() == 1,
            "{arguments}: {error}"
        );
    }
}

fn relative_error(found: &[f32], expected: &[Vec<f64>]) -> f64 {
    let mut squared_errors = 0.0;
    let mut squares = 0.0;
    for (&found, expected) in found.iter().zip(expected.iter().flatten()) {
        squared_errors += (f64::from(found) - expected).powi(2);
        squares += expected * expected;
    }
    (squared_errors / squares).sqrt()
}

/// The simulator has every check on. The second window shows that a replay starts afresh.
#[test]
fn the_model_is_the_reference() {
    let folder = Folder::new();
    let model = Model::new();
    let short = noisy(3, WINDOW / 2);
    let windows = [
        (&short, Padding::Blank),
        (&noisy(1, WINDOW), Padding::Silence),
    ];
    let features = windows.map(|(samples, padding)| model.encode(samples, padding));
    let decoded = features.each_ref().map(|features| model.decode(features));
    assert!(
        decoded[0].tokens != decoded[1].tokens && decoded[1].tokens.len() > 4,
        "the model is too dull"
    );
    let drivers = Device::list()
        .into_iter()
        .map(|info| info.id)
        .filter(|id| id.starts_with("vulkan"));
    for id in drivers.chain(["sim:h100".into(), "sim:vulkan,lanes=8".into()]) {
        let mut whisper =
            Whisper::load(&Device::open(&id).unwrap(), &folder.files("m"), None, None).unwrap();
        for ((&(samples, padding), features), expected) in
            windows.iter().zip(&features).zip(&decoded)
        {
            whisper.listen(samples, padding).unwrap();
            assert!(
                relative_error(&whisper.features().unwrap(), features) < 5e-3,
                "on {id}"
            );
            let found = whisper.decode(0.0).unwrap();
            assert_eq!(found.tokens, expected.tokens, "on {id}");
            let sum: f64 = expected.log_probabilities.iter().sum();
            assert!(
                (f64::from(found.log_probability) - sum).abs() < 0.05,
                "on {id}: {found:?}, not {sum}"
            );
            assert!(
                (f64::from(found.no_speech) / expected.no_speech - 1.0).abs() < 0.03,
                "on {id}: {found:?}"
            );
        }
    }
}

/// Loading a model records all its launches, and so compiles every kernel.
#[test]
fn every_kernel_compiles_for_absent_gpus() {
    on_every_rig(|rig| {
        let folder = Folder::new();
        Whisper::load(&rig.device, &folder.files("m"), Some(Precision::Q8), None).unwrap();
        let compiled = rig.device.statistics().unwrap();
        // The library's kernels are held to their registers by its own tests.
        for own in [
            "reflect", "log_mel", "rescale", "embed", "remember", "choose",
        ] {
            let statistics = compiled.iter().find(|it| it.kernel == own).unwrap();
            let is_fault = has_spilled(statistics) && rig.is_known_release();
            assert!(!is_fault, "{statistics}");
        }
    });
}

#[test]
fn quantised_weights_are_close_and_the_same_once_saved() {
    let folder = Folder::new();
    let device = Device::open("sim").unwrap();
    let samples = noisy(1, WINDOW);
    folder.run("--model m --save q", 0);
    let listen = |name, precision| {
        let mut whisper =
            Whisper::load(&device, &folder.files(name), precision, Some("fr")).unwrap();
        whisper.listen(&samples, Padding::Silence).unwrap();
        whisper
    };
    let mut direct = listen("m", Some(Precision::Q8));
    let mut saved = listen("q", None);
    assert_eq!(direct.decode(0.0).unwrap(), saved.decode(0.0).unwrap());
    let features = saved.features().unwrap();
    assert!(direct.features().unwrap() == features);
    let error = relative_error(&features, &Model::new().encode(&samples, Padding::Silence));
    assert!((3e-3..5e-2).contains(&error), "{error}");
    folder.refuses(
        "--model m --save q",
        "cannot save the model in q: it exists already",
    );

    let mut bytes = fs::read(folder.path("q/model.safetensors")).unwrap();
    let at = bytes
        .windows(16)
        .position(|text| text == b"\"spirl_q8_0\":\"1\"")
        .unwrap();
    bytes[at + 14] = b'2';
    fs::write(folder.path("q/model.safetensors"), bytes).unwrap();
    folder.refuses("a.wav --model q", "its Q8_0 format has version 2");
}

#[test]
fn every_kind_of_wav_gives_the_same_samples() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.wav");
    for kind in [
        spec(16_000, 1, 16),
        spec(8000, 1, 8),
        spec(44_100, 2, 24),
        spec(48_000, 6, 32),
        spec(11_025, 2, 16),
    ] {
        let rate = kind.sample_rate;
        wav(
            &path,
            kind,
            (0..rate).map(|i| sound(i as f32 / rate as f32)),
        );
        let mut audio = Audio::open(&path).unwrap();
        let windows: Vec<_> = std::iter::from_fn(|| audio.window(6000).unwrap()).collect();
        let samples = windows.concat();
        let tolerance = if kind.bits_per_sample == 8 {
            0.02
        } else {
            0.01
        };
        assert_eq!(samples.len(), 16_000);
        // A resampler may be late by a part of a sample, so this compares the swell and not the
        // phase.
        let power = |at: usize, x: &dyn Fn(usize) -> f32| {
            ((at..at + 400).map(|i| x(i).powi(2)).sum::<f32>() / 400.0).sqrt()
        };
        for at in (0..16_000).step_by(400) {
            let found = power(at, &|i| samples[i]);
            let expected = power(at, &|i| sound(i as f32 / 16e3));
            assert!((found - expected).abs() < tolerance, "{kind:?} at {at}");
        }
        // The sound is quiet at each sixth of a second.
        assert!(
            windows[0].len().abs_diff(5333) < 30,
            "{kind:?}: {}",
            windows[0].len()
        );
    }
}

#[test]
fn bad_recordings_are_named() {
    let folder = Folder::new();
    let whole = fs::read(folder.path("a.wav")).unwrap();
    for (bytes, cause) in [
        (&b""[..], "b.wav: it is empty"),
        (
            b"These are the minutes of the meeting.",
            "b.wav: it is not audio",
        ),
        (&whole[..30], "its header is cut short"),
        (
            &whole[..whole.len() - 4000],
            "b.wav: it is cut short: it announces 0.20 s",
        ),
    ] {
        fs::write(folder.path("b.wav"), bytes).unwrap();
        folder.refuses("b.wav --model m", cause);
    }
    wav(&folder.path("b.wav"), spec(16_000, 1, 16), []);
    folder.refuses("b.wav --model m", "it has a header, and no sound");
    wav(&folder.path("b.wav"), PLAIN, [f32::NAN]);
    folder.refuses("b.wav --model m", "it is damaged");
    folder.refuses("none.wav --model m", "none.wav: cannot read it");
}

#[test]
fn bad_models_are_named() {
    let folder = Folder::new();
    let mut model = Model::new();
    folder.refuses("a.wav --model ./none", "there is no folder `./none`");
    folder.refuses(
        "a.wav --model m --language xx",
        "the model has no language `xx`",
    );
    model.tensors.remove("model.encoder.conv2.bias");
    model.save(&folder.path("m"));
    folder.refuses(
        "a.wav --model m",
        "tensor `model.encoder.conv2.bias`: it is missing",
    );
    fs::File::options()
        .write(true)
        .open(folder.path("m/model.safetensors"))
        .unwrap()
        .set_len(50_000)
        .unwrap();
    folder.refuses("a.wav --model m", "model.safetensors: it is cut short");
    fs::write(folder.path("m/config.json"), "{}").unwrap();
    folder.refuses(
        "a.wav --model m",
        "config.json: it does not describe a Whisper",
    );
    fs::remove_file(folder.path("m/tokenizer.json")).unwrap();
    folder.refuses("a.wav --model m", "incomplete: it has no tokenizer.json");
}
