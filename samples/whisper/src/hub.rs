//! Downloads from the Hugging Face hub, into the cache that its other clients use.

use std::path::PathBuf;

use anyhow::Result;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use indicatif::{ProgressBar, ProgressStyle};

struct Bar(ProgressBar);

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else {
            return;
        };
        match event {
            DownloadEvent::Start { total_bytes, .. } => self.0.set_length(*total_bytes),
            DownloadEvent::Progress { files } => {
                for file in files {
                    self.0.set_position(file.bytes_completed);
                }
            }
            DownloadEvent::AggregateProgress {
                bytes_completed, ..
            } => self.0.set_position(*bytes_completed),
            DownloadEvent::Complete => self.0.finish_and_clear(),
        }
    }
}

/// The path of one of a model's files. One that is cached needs no network.
pub fn download(model: &str, file: &str) -> Result<PathBuf> {
    let (owner, model) = model.split_once('/').unwrap_or_default();
    let repository = hf_hub::HFClientSync::new()?.model(owner, model);
    let request = || repository.download_file().filename(file);
    if let Ok(path) = request().local_files_only(true).send() {
        return Ok(path);
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
    let bar = ProgressBar::no_length()
        .with_style(style)
        .with_message(file.to_owned());
    Ok(request().progress(Bar(bar)).send()?)
}
