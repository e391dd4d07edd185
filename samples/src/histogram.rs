//! The `histogram` command: counts the bytes of any file, with atomics in workgroup memory and then
//! in a buffer.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use spirl::prelude::*;

use crate::devices;

/// A workgroup has an invocation for each bin.
const BINS: usize = 256;
/// The bytes that an invocation reads in one access.
const RUN: usize = 16;
/// The file goes to the device in pieces, so it may be larger than memory, and a piece's counts fit
/// 32 bits.
const PIECE: u64 = 64 << 20;
/// Enough to fill a large GPU. More would only add to the traffic on the final bins.
const MOST_GROUPS: usize = 1024;
/// The length of the longest bar.
const BAR: u64 = 40;

#[derive(clap::Args)]
pub struct Options {
    /// Any file
    file: PathBuf,
    /// Show only the N commonest bytes, commonest first
    #[arg(long, value_name = "N")]
    top: Option<usize>,
}

#[kernel(workgroup = BINS)]
pub fn count(bytes: &[u8], totals: &[Atomic<u32>]) {
    let own = local_id().x;
    let bins = shared::<[Atomic<u32>; BINS]>();
    bins[own].store(0, Ordering::Relaxed);
    barrier();

    let (runs, rest) = bytes.as_chunks::<RUN>();
    for index in (global_id().x..runs.len()).step_by(workgroup_count().x * BINS) {
        let run = runs[index];
        #[unroll]
        for at in 0..RUN {
            bins[run[at] as usize].fetch_add(1, Ordering::Relaxed);
        }
    }
    if let Some(&byte) = rest.get(global_id().x) {
        bins[byte as usize].fetch_add(1, Ordering::Relaxed);
    }

    barrier();
    totals[own].fetch_add(bins[own].load(Ordering::Relaxed), Ordering::Relaxed);
}

fn histogram(mut source: impl Read, device: &Device) -> Result<[u64; BINS]> {
    let mut totals = [0; BINS];
    let mut piece = Vec::new();
    loop {
        let read = source.by_ref().take(PIECE).read_to_end(&mut piece);
        if read.context("cannot read it")? == 0 {
            return Ok(totals);
        }
        let bytes = device.upload(&piece)?;
        let mut counts = device.zeros(BINS)?;
        let groups = piece.len().div_ceil(BINS * RUN).min(MOST_GROUPS);
        count::launch(device, Grid::groups([groups, 1, 1]), &bytes, &mut counts)?;
        for (total, count) in totals.iter_mut().zip(counts.read()?) {
            *total += u64::from(count);
        }
        piece.clear();
    }
}

pub fn run(Options { file, top }: &Options, device: &Device, out: &mut impl Write) -> Result<()> {
    let opened = File::open(file).context("cannot read it");
    let counts = opened
        .and_then(|file| histogram(file, device))
        .with_context(|| file.display().to_string())?;
    let mut present: Vec<_> = (0..=u8::MAX)
        .zip(counts)
        .filter(|&(_, count)| count > 0)
        .collect();
    let total = counts.iter().sum::<u64>();
    let most = counts.into_iter().fold(1, u64::max);
    let share = |count: u64| count as f64 / total as f64;
    let entropy = present.iter().fold(0.0, |bits, &(_, count)| {
        bits - share(count) * share(count).log2()
    });

    devices::announce(device, out)?;
    writeln!(
        out,
        "bytes:  {total}, with {} values and an entropy of {entropy:.3} bits each",
        present.len()
    )?;
    if let Some(top) = *top {
        present.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        present.truncate(top);
    }
    for (byte, count) in present {
        let shown = if byte.is_ascii_graphic() {
            char::from(byte)
        } else {
            ' '
        };
        let percent = 100.0 * share(count);
        let bar = "#".repeat((count * BAR).div_ceil(most) as usize);
        writeln!(out, "{byte:#04x} {shown} {count:>12} {percent:>6.2}% {bar}")?;
    }
    Ok(())
}
