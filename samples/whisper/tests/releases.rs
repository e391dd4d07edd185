//! A model that a release saved in `Q8_0` still loads, and says what it said then.
//! `tests/releases/README.md` describes the files.

use std::fs;

use spirl::Device;
use spirl_test_support::release_folders;
use spirl_whisper::{Files, Padding, Whisper, audio::Audio};

#[test]
fn every_stored_model_gives_its_text() {
    let device = Device::open("sim").unwrap();
    for release in release_folders() {
        let folder = release.join("whisper");
        let files = Files::find(folder.join("model").to_str().unwrap()).unwrap();
        let mut whisper = Whisper::load(&device, &files, None, None).unwrap();
        let mut audio = Audio::open(&folder.join("tone.wav")).unwrap();
        let samples = audio.window(whisper.window()).unwrap().unwrap();
        whisper.listen(&samples, Padding::Silence).unwrap();
        let expected = fs::read_to_string(folder.join("text.txt")).unwrap();
        assert_eq!(whisper.decode(0.0).unwrap().text, expected.trim());
    }
}
