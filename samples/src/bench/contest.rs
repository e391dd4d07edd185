//! Times rival ways to do one piece of work, checks each, and prints their rows of the table.

use std::io::Write;

use anyhow::{Context, Result};
use bytemuck::Pod;
use spirl::{Buffer, Device};

use super::baseline::Baseline;
use crate::timing::{self, Rate};

/// Starts one rival, which writes to the buffer.
type Launch<'a, O> = &'a dyn Fn(&mut Buffer<O>) -> Result<()>;

/// One piece of work, and those who do it.
pub struct Contest<'a, I, O> {
    pub title: String,
    /// The amount of work in a launch, and the unit of its rate.
    pub work: (f64, &'static str),
    /// The name and the launch of spirl's kernel.
    pub ours: Option<(&'static str, Launch<'a, O>)>,
    pub baselines: &'a [Baseline],
    /// What the baselines read.
    pub inputs: [&'a Buffer<I>; 2],
    pub output_len: usize,
    pub check: &'a dyn Fn(&[O]) -> Result<()>,
}

impl<I: Pod, O: Pod> Contest<'_, I, O> {
    pub fn run(&self, device: &Device, out: &mut impl Write) -> Result<()> {
        let (mut shaders, mut skipped) = (Vec::new(), Vec::new());
        for baseline in self.baselines {
            let (name, [a, b]) = (baseline.file().0, self.inputs);
            match baseline.load(device) {
                Ok(shader) => shaders.push((name, move |c: &mut Buffer<O>| shader.launch(a, b, c))),
                Err(reason) => skipped.push((name, reason)),
            }
        }
        let shaders = shaders.iter().map(|(name, launch)| (*name, launch as Launch<'_, O>));
        let rivals: Vec<_> = self.ours.into_iter().chain(shaders).collect();

        // Each has its own output, so that none can pass on another's result.
        let mut outputs = rivals.iter().map(|_| device.zeros(self.output_len)).collect::<Result<Vec<_>, _>>()?;
        let times = timing::medians(device, rivals.len(), |rival| rivals[rival].1(&mut outputs[rival]))?;
        for (&(name, _), output) in rivals.iter().zip(&outputs) {
            (self.check)(&output.read()?).context(name)?;
        }

        writeln!(out, "\n{:<38}{:>10}{:>16}{:>14}", self.title, "median", "rate", "spirl / this")?;
        for (rival, ((name, _), time)) in rivals.iter().zip(&times).enumerate() {
            write!(out, "  {name:<36}{time:>10.2?}{:>16}", Rate(self.work.0 / time.as_secs_f64(), self.work.1))?;
            if self.ours.is_some() && rival > 0 {
                write!(out, "{:>14.3}", time.div_duration_f64(times[0]))?;
            }
            writeln!(out)?;
        }
        Ok(skipped.iter().try_for_each(|(name, reason)| writeln!(out, "  {name:<20}skipped: {reason:#}"))?)
    }
}
