//! Reads a recording as one channel at 16 kHz, a window at a time.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use rubato::{FftFixedIn, Resampler};
use symphonia::core::{
    audio::SampleBuffer,
    codecs::{CODEC_TYPE_AAC, CODEC_TYPE_MP3, CODEC_TYPE_VORBIS, Decoder},
    errors::Error,
    formats::{FormatOptions, FormatReader},
    io::MediaSourceStream,
};

/// The samples in a second.
pub const RATE: u32 = 16_000;

/// The samples that the resampler takes at a time, and the parts that it cuts them into.
const RESAMPLED_CHUNK: usize = 4096;
const RESAMPLED_PARTS: usize = 2;

/// A cut looks for the quietest of moments of this share of a window: a fifth of a second in 30.
const MOMENTS_PER_WINDOW: usize = 150;

/// A recording that is being read.
pub struct Audio {
    reader: Box<dyn FormatReader>,
    decoder: Box<dyn Decoder>,
    track: u32,
    rate: u32,
    resampler: Option<FftFixedIn<f32>>,
    /// Samples before the resampler and after it.
    input: Vec<f32>,
    output: Vec<f32>,
    /// The resampler's first samples, which are still to be dropped.
    delay: usize,
    /// The samples that have been decoded, at the rate of the file.
    read: u64,
    /// The samples that have left in windows, at [`RATE`].
    given: u64,
    has_ended: bool,
}

impl Audio {
    /// Reads the header of a WAV, AIFF, FLAC, MP3, Ogg Vorbis or AAC file.
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).context("cannot read it")?;
        let about = file.metadata()?;
        ensure!(!about.is_dir(), "it is a folder");
        ensure!(!about.is_file() || about.len() > 0, "it is empty");
        let source = MediaSourceStream::new(Box::new(file), Default::default());
        let options = FormatOptions {
            enable_gapless: true,
            ..Default::default()
        };
        let probed = symphonia::default::get_probe().format(
            &Default::default(),
            source,
            &options,
            &Default::default(),
        );
        let reader = probed
            .map_err(|error| {
                anyhow!("it is not audio of a known kind, or its header is cut short ({error})")
            })?
            .format;
        let mut tracks = reader.tracks().iter();
        let (track, rate) = tracks
            .find_map(|track| Some((track, track.codec_params.sample_rate?)))
            .context("it has no sound")?;
        ensure!(
            (1000..=768_000).contains(&rate),
            "its sample rate is {rate} Hz, and must be from 1000 to 768000"
        );
        let decoder =
            symphonia::default::get_codecs().make(&track.codec_params, &Default::default());
        let decoder = decoder.context("its sound is in a codec that cannot be read")?;
        let track = track.id;
        let resampler = (rate != RATE)
            .then(|| {
                FftFixedIn::new(
                    rate as usize,
                    RATE as usize,
                    RESAMPLED_CHUNK,
                    RESAMPLED_PARTS,
                    1,
                )
            })
            .transpose()?;
        let delay = resampler.as_ref().map_or(0, Resampler::output_delay);
        Ok(Self {
            reader,
            decoder,
            track,
            rate,
            resampler,
            input: Vec::new(),
            output: Vec::new(),
            delay,
            read: 0,
            given: 0,
            has_ended: false,
        })
    }

    /// Up to `most` more samples, or `None` at the end. Where more follow, the cut is at the
    /// quietest moment of the last sixth, so that it falls between words.
    pub fn window(&mut self, most: usize) -> Result<Option<Vec<f32>>> {
        while self.output.len() <= most && !self.has_ended {
            self.refill()?;
        }
        let len = if self.output.len() > most {
            self.quiet_cut(most)
        } else {
            self.output.len()
        };
        self.given += len as u64;
        Ok((len > 0).then(|| self.output.drain(..len).collect()))
    }

    /// The middle of the quietest moment in the last sixth of `most` samples.
    fn quiet_cut(&self, most: usize) -> usize {
        let moment = most / MOMENTS_PER_WINDOW;
        let energy = |middle: usize| -> f32 {
            let samples = &self.output[middle - moment / 2..][..moment];
            samples.iter().map(|x| x * x).sum()
        };
        let middles = (most * 5 / 6..most - moment).rev().step_by(moment / 4);
        middles
            .min_by(|&a, &b| energy(a).total_cmp(&energy(b)))
            .unwrap_or(most)
    }

    /// Decodes one packet, and resamples all the input that it can.
    fn refill(&mut self) -> Result<()> {
        self.has_ended = !self.decode()?;
        let Some(resampler) = &mut self.resampler else {
            self.output.append(&mut self.input);
            return Ok(());
        };
        // Zeros flush the resampler at the end, so it may give more samples than the file holds.
        let owed = (self.read * u64::from(RATE) / u64::from(self.rate) - self.given) as usize;
        while self.input.len() >= resampler.input_frames_next()
            || self.has_ended && self.output.len() < owed
        {
            let count = resampler.input_frames_next();
            self.input.resize(count.max(self.input.len()), 0.0);
            let made = resampler
                .process(&[self.input.drain(..count).as_slice()], None)?
                .swap_remove(0);
            let dropped = made.len().min(self.delay);
            self.delay -= dropped;
            self.output.extend(&made[dropped..]);
        }
        self.output.truncate(owed);
        Ok(())
    }

    /// Reads one packet, unless the file has ended.
    fn decode(&mut self) -> Result<bool> {
        let position = self.seconds(self.read);
        let damaged = || format!("it is damaged after {position:.1} s");
        let packet = match self.reader.next_packet() {
            Ok(packet) if packet.track_id() != self.track => return Ok(true),
            Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                self.check_length()?;
                return Ok(false);
            }
            packet => packet.with_context(damaged)?,
        };
        let decoded = self.decoder.decode(&packet).with_context(damaged)?;
        let channels = decoded.spec().channels.count();
        let mut samples = SampleBuffer::<f32>::new(decoded.capacity() as u64, *decoded.spec());
        samples.copy_interleaved_ref(decoded);
        ensure!(samples.samples().iter().all(|x| x.is_finite()), damaged());
        for frame in samples.samples().chunks(channels) {
            self.input.push(frame.iter().sum::<f32>() / channels as f32);
        }
        self.read += (samples.len() / channels) as u64;
        Ok(true)
    }

    fn seconds(&self, frames: u64) -> f64 {
        frames as f64 / f64::from(self.rate)
    }

    /// At the end of the file, compares what was read with what the header announced.
    fn check_length(&self) -> Result<()> {
        let parameters = self.decoder.codec_params();
        if let Some(announced) = parameters.n_frames
            && !is_near_a_limit(announced)
        {
            // The length of a lossy stream is an estimate.
            let is_lossy =
                [CODEC_TYPE_MP3, CODEC_TYPE_AAC, CODEC_TYPE_VORBIS].contains(&parameters.codec);
            let slack = if is_lossy { announced / 20 + 8192 } else { 0 };
            ensure!(
                self.read + slack >= announced,
                "it is cut short: it announces {:.2} s, and has {:.2}",
                self.seconds(announced),
                self.seconds(self.read)
            );
        }
        ensure!(self.read > 0, "it is empty: it has a header, and no sound");
        Ok(())
    }
}

/// Whether this many frames, of some size, take about 2 or 4 GiB. A writer to a pipe announces
/// that, for want of a length.
fn is_near_a_limit(frames: u64) -> bool {
    (1..=32).any(|bytes| {
        [1 << 31, 1 << 32]
            .iter()
            .any(|&limit| frames.saturating_mul(bytes).abs_diff(limit) <= 1 << 16)
    })
}
