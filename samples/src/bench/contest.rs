//! Times rival ways to do one piece of work, checks each, and reports their rows of the table.

use std::{cell::RefCell, io::Write, rc::Rc, time::Duration};

use anyhow::{Context, Result};
use bytemuck::Pod;
use serde_json::{Value, json};
use spirl::{Buffer, Device};

use crate::timing::{self, Rate};

/// The state of one run of the command.
pub struct Bench<'a> {
    pub device: &'a Device,
    pub out: &'a mut dyn Write,
    pub only: &'a [String],
    pub shrink: usize,
    /// Of all the work so far, wanted or not.
    pub names: Vec<String>,
    pub rows: Vec<Value>,
}

/// One way to do a piece of work. Each has its own output, so that none can pass on another's
/// result.
pub struct Rival<'a> {
    name: &'a str,
    /// The amount of work in a launch, and the unit of its rate.
    work: (f64, &'static str),
    launch: Box<dyn Fn() -> Result<()> + 'a>,
    check: Box<dyn Fn() -> Result<()> + 'a>,
}

impl<'a> Rival<'a> {
    pub fn new<O: Pod>(
        name: &'a str,
        work: (f64, &'static str),
        output: Buffer<O>,
        launch: impl Fn(&mut Buffer<O>) -> Result<()> + 'a,
        check: impl Fn(&Buffer<O>) -> Result<()> + 'a,
    ) -> Self {
        let output = Rc::new(RefCell::new(output));
        let written = output.clone();
        let launch = move || launch(&mut written.borrow_mut());
        let check = move || check(&output.borrow());
        Self {
            name,
            work,
            launch: Box::new(launch),
            check: Box::new(check),
        }
    }
}

impl Bench<'_> {
    /// Whether to run the work with this name.
    pub fn wants(&mut self, name: &str) -> bool {
        self.names.push(name.into());
        self.only.is_empty() || self.only.iter().any(|word| name.contains(word))
    }

    /// One side of a problem.
    pub fn side(&self, full: usize) -> usize {
        full.div_ceil(self.shrink)
    }

    /// Runs the rivals in turn. The first is spirl's, and the others' rows give its rate as a share
    /// of theirs.
    pub fn contest(&mut self, name: &str, title: &str, rivals: &[Rival<'_>]) -> Result<()> {
        let mut statistics = Vec::new();
        for rival in rivals {
            let known = self.device.statistics()?.len();
            (rival.launch)()
                .and_then(|()| (rival.check)())
                .with_context(|| format!("{name}, {}", rival.name))?;
            statistics.push(self.device.statistics()?.split_off(known));
        }
        let times = timing::medians(self.device, rivals.len(), |rival| (rivals[rival].launch)())?;
        let rate = |rival: usize| rivals[rival].work.0 / times[rival].as_secs_f64();
        self.heading(name, title)?;
        for (index, (rival, statistics)) in rivals.iter().zip(statistics).enumerate() {
            (rival.check)().with_context(|| format!("{name}, {}", rival.name))?;
            let share = (index > 0).then(|| rate(0) / rate(index));
            self.row(name, rival.name, times[index], rival.work, share)?;
            for kernel in &statistics {
                writeln!(self.out, "      {kernel}")?;
            }
            let kernels = statistics.iter().map(|it| {
                json!({"kernel": it.kernel, "registers": it.registers, "spill_bytes": it.spill_bytes, "shared_bytes": it.shared_bytes})
            });
            self.rows
                .last_mut()
                .into_iter()
                .for_each(|row| row["kernels"] = kernels.clone().collect());
        }
        Ok(())
    }

    pub fn heading(&mut self, name: &str, title: &str) -> Result<()> {
        Ok(writeln!(self.out, "\n{name}: {title}")?)
    }

    pub fn row(
        &mut self,
        work: &str,
        who: &str,
        time: Duration,
        (amount, unit): (f64, &'static str),
        share: Option<f64>,
    ) -> Result<()> {
        let rate = amount / time.as_secs_f64();
        let ratio = share
            .map(|share| format!("   spirl has {share:.3} of this"))
            .unwrap_or_default();
        writeln!(
            self.out,
            "  {who:<24}{time:>10.2?}{:>18}{ratio}",
            Rate(rate, unit)
        )?;
        self.rows.push(json!({"work": work, "who": who, "seconds": time.as_secs_f64(), "rate": rate, "unit": unit}));
        Ok(())
    }
}
