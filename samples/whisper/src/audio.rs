//! Reads a recording as one channel at 16 kHz, a window at a time.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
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
    read: u64,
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
        let tracks = reader.tracks().iter();
        let (track, rate) = tracks
            .filter_map(|it| Some((it, it.codec_params.sample_rate?)))
            .next()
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
            .then(|| FftFixedIn::new(rate as usize, RATE as usize, 4096, 2, 1))
            .transpose()?;
        let delay = resampler.as_ref().map_or(0, Resampler::output_delay);
        let input = Vec::new();
        let output = Vec::new();
        Ok(Self {
            reader,
            decoder,
            track,
            rate,
            resampler,
            input,
            output,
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
        let mut len = self.output.len();
        if len > most {
            let moment = most / 150;
            let energy = |middle: &usize| {
                self.output[middle - moment / 2..][..moment]
                    .iter()
                    .map(|x| x * x)
                    .sum::<f32>()
            };
            let middles = (most * 5 / 6..most - moment).rev().step_by(moment / 4);
            len = middles
                .min_by(|a, b| energy(a).total_cmp(&energy(b)))
                .unwrap_or(most);
        }
        self.given += len as u64;
        Ok((len > 0).then(|| self.output.drain(..len).collect()))
    }

    fn refill(&mut self) -> Result<()> {
        self.has_ended = !self.decode()?;
        let Some(resampler) = &mut self.resampler else {
            self.output.append(&mut self.input);
            return Ok(());
        };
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
        let seconds = |frames: u64| frames as f64 / f64::from(self.rate);
        let damaged = || format!("it is damaged after {:.1} s", seconds(self.read));
        let packet = match self.reader.next_packet() {
            Ok(packet) if packet.track_id() != self.track => return Ok(true),
            Err(Error::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                let parameters = self.decoder.codec_params();
                // The length of a lossy stream is an estimate.
                let is_lossy =
                    [CODEC_TYPE_MP3, CODEC_TYPE_AAC, CODEC_TYPE_VORBIS].contains(&parameters.codec);
                let announced = parameters
                    .n_frames
                    .filter(|&frames| !is_near_a_limit(frames));
                if let Some(frames) = announced
                    .filter(|&it| self.read + if is_lossy { it / 20 + 8192 } else { 0 } < it)
                {
                    bail!(
                        "it is cut short: it announces {:.2} s, and has {:.2}",
                        seconds(frames),
                        seconds(self.read)
                    );
                }
                ensure!(self.read > 0, "it is empty: it has a header, and no sound");
                return Ok(false);
            }
            packet => packet.with_context(damaged)?,
        };
        let decoded = self.decoder.decode(&packet).with_context(damaged)?;
        let channels = decoded.spec().channels.count();
        let mut samples = SampleBuffer::<f32>::new(decoded.capacity() as u64, *decoded.spec());
        samples.copy_interleaved_ref(decoded);
        ensure!(samples.samples().iter().all(|x| x.is_finite()), damaged());
        self.input.extend(
            samples
                .samples()
                .chunks(channels)
                .map(|frame| frame.iter().sum::<f32>() / channels as f32),
        );
        self.read += (samples.len() / channels) as u64;
        Ok(true)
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
