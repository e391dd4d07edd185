//! Times rival ways to do one piece of work, checks each, and reports their rows of the table.

use std::{cell::RefCell, io::Write, rc::Rc, time::Duration};

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use serde_json::{Value, json};
use spirl::{Buffer, Device, DeviceKind, Recorder, Statistics};
use spirl_measure::timing::{self, Amount};

/// The version of the JSON report, which the scripts in `benches/peers` read.
const REPORT_VERSION: u32 = 1;

/// The launches in a recording on a GPU, among which the cost of a replay vanishes.
const RECORDED: u32 = 20;

/// Why the works are run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// To check and time every rival.
    Timing,
    /// Only to check spirl's own result, once.
    Checking,
}

/// The state of one run of the command.
pub struct Bench<'a> {
    pub device: &'a Device,
    /// The same device without NVIDIA's second matrix extension, if it has that.
    pub khr_device: Option<&'a Device>,
    pub purpose: Purpose,
    /// The works that could not be timed.
    pub failures: Vec<String>,
    out: &'a mut dyn Write,
    /// A work is wanted if its name contains one of these, or if there are none.
    filters: &'a [String],
    shrink: usize,
    /// The name of each work so far, wanted or not.
    names: Vec<String>,
    rows: Vec<Value>,
}

/// One way to do a piece of work. Each has its own output, so that none can pass on another's
/// result.
pub struct Rival<'a> {
    name: String,
    /// What one launch does.
    amount: Amount,
    /// The launches that one call of `launch` makes.
    repeats: u32,
    /// The kernels that were compiled when it was recorded.
    recorded: Vec<Statistics>,
    launch: Box<dyn Fn() -> Result<()> + 'a>,
    check: Box<dyn Fn() -> Result<()> + 'a>,
}

impl<'a> Rival<'a> {
    pub fn new<O: Pod>(
        name: &str,
        amount: Amount,
        output: Buffer<O>,
        launch: impl Fn(&mut Buffer<O>) -> Result<()> + 'a,
        check: impl Fn(&Buffer<O>) -> Result<()> + 'a,
    ) -> Self {
        let output = Rc::new(RefCell::new(output));
        let written = output.clone();
        Self {
            name: name.into(),
            amount,
            repeats: 1,
            recorded: Vec::new(),
            launch: Box::new(move || launch(&mut written.borrow_mut())),
            check: Box::new(move || check(&output.borrow())),
        }
    }

    /// One that replays a recording, for launches so short that the host's speed would count.
    pub fn replayed<O: Pod>(
        device: &Device,
        name: &str,
        amount: Amount,
        mut output: Buffer<O>,
        launch: impl Fn(&Recorder, &mut Buffer<O>) -> spirl::Result<()>,
        check: impl Fn(&Buffer<O>) -> Result<()> + 'a,
    ) -> Result<Self> {
        let is_gpu = device.info().kind == DeviceKind::Gpu;
        let repeats = if is_gpu { RECORDED } else { 1 };
        let known = device.statistics()?.len();
        let recorder = Recorder::new(device);
        for _ in 0..repeats {
            launch(&recorder, &mut output)?;
        }
        let recording = recorder.finish()?;
        let replay = move |_: &mut _| Ok(recording.replay()?);
        Ok(Self {
            repeats,
            recorded: device.statistics()?.split_off(known),
            ..Self::new(name, amount, output, replay, check)
        })
    }
}

/// One row of the table.
pub struct Row<'a> {
    work: &'a str,
    who: &'a str,
    /// The time of one launch.
    time: Duration,
    amount: Amount,
    /// spirl's rate over this row's, if this row is another's.
    share: Option<f64>,
    /// What the driver says of the kernels that this row was the first to launch.
    kernels: Option<Vec<Statistics>>,
}

impl<'a> Row<'a> {
    /// A row that stands alone.
    pub fn new(work: &'a str, who: &'a str, time: Duration, amount: Amount) -> Self {
        Self {
            work,
            who,
            time,
            amount,
            share: None,
            kernels: None,
        }
    }

    fn to_json(&self) -> Value {
        let mut row = json!({
            "work": self.work,
            "who": self.who,
            "seconds": self.time.as_secs_f64(),
            "rate": self.amount.over(self.time).per_second,
            "unit": self.amount.unit.to_string(),
        });
        if let Some(kernels) = &self.kernels {
            row["kernels"] = kernels.iter().map(statistics_to_json).collect();
        }
        row
    }
}

fn statistics_to_json(statistics: &Statistics) -> Value {
    json!({
        "kernel": statistics.kernel,
        "registers": statistics.registers,
        "spill_bytes": statistics.spill_bytes,
        "shared_bytes": statistics.shared_bytes,
    })
}

impl<'a> Bench<'a> {
    pub fn new(
        device: &'a Device,
        purpose: Purpose,
        out: &'a mut dyn Write,
        filters: &'a [String],
        shrink: usize,
    ) -> Self {
        Self {
            device,
            khr_device: None,
            purpose,
            failures: Vec::new(),
            out,
            filters,
            shrink,
            names: Vec::new(),
            rows: Vec::new(),
        }
    }

    /// Whether to run the work with this name.
    pub fn wants(&mut self, name: &str) -> bool {
        self.names.push(name.into());
        self.filters.is_empty() || self.filters.iter().any(|word| name.contains(word))
    }

    /// Runs a work if it is wanted, and then as `NAME-khr` on [`Bench::khr_device`].
    pub fn with_and_without_extension(
        &mut self,
        name: &str,
        work: impl Fn(&mut Self, &str) -> Result<()>,
    ) -> Result<()> {
        if self.wants(name) {
            work(self, name)?;
        }
        let name = format!("{name}-khr");
        let Some(lesser) = self.khr_device.filter(|_| self.wants(&name)) else {
            return Ok(());
        };
        let whole = std::mem::replace(&mut self.device, lesser);
        let result = work(self, &name);
        self.device = whole;
        result
    }

    /// One side of a problem, given its length on a GPU.
    pub fn side(&self, full: usize) -> usize {
        full.div_ceil(self.shrink)
    }

    /// Runs the rivals in turn. The first is spirl's, and the others' rows give its rate as a share
    /// of theirs.
    pub fn contest(&mut self, name: &str, title: &str, rivals: &[Rival<'_>]) -> Result<()> {
        if self.purpose == Purpose::Checking {
            let ours = &rivals[0];
            (ours.launch)()
                .and_then(|()| (ours.check)())
                .with_context(|| format!("{name}, {}", ours.name))?;
            return Ok(writeln!(self.out, "{name}: right")?);
        }
        let rows = self.measure(name, rivals);
        self.report(name, title, rows)
    }

    /// Runs spirl on several problems in turn. Their rows are not compared.
    pub fn series(&mut self, name: &str, title: &str, problems: &[Rival<'_>]) -> Result<()> {
        let mut rows = self.measure(name, problems);
        for row in rows.iter_mut().flatten() {
            row.share = None;
        }
        self.report(name, title, rows)
    }

    fn report(&mut self, name: &str, title: &str, rows: Result<Vec<Row<'_>>>) -> Result<()> {
        self.heading(name, title)?;
        match rows {
            Ok(rows) => rows.into_iter().try_for_each(|row| self.row(row)),
            Err(error) => {
                self.failures.push(name.into());
                Ok(writeln!(self.out, "  failed: {error:#}")?)
            }
        }
    }

    /// Checks and times each rival.
    fn measure<'r>(&self, name: &'r str, rivals: &'r [Rival<'_>]) -> Result<Vec<Row<'r>>> {
        let mut statistics = Vec::new();
        for rival in rivals {
            let known = self.device.statistics()?.len();
            (rival.launch)()
                .and_then(|()| (rival.check)())
                .with_context(|| rival.name.clone())?;
            let launched = self.device.statistics()?.split_off(known);
            statistics.push([rival.recorded.clone(), launched].concat());
        }
        let mut times = timing::medians(self.device, rivals.len(), &mut |i| (rivals[i].launch)())?;
        for (time, rival) in times.iter_mut().zip(rivals) {
            *time /= rival.repeats;
        }
        let rate = |i: usize| rivals[i].amount.over(times[i]).per_second;
        let mut rows = Vec::new();
        for (i, (rival, kernels)) in rivals.iter().zip(statistics).enumerate() {
            // The result must also hold after many launches.
            (rival.check)().with_context(|| rival.name.clone())?;
            rows.push(Row {
                share: (i > 0).then(|| rate(0) / rate(i)),
                kernels: Some(kernels),
                ..Row::new(name, &rival.name, times[i], rival.amount)
            });
        }
        Ok(rows)
    }

    pub fn heading(&mut self, name: &str, title: &str) -> Result<()> {
        Ok(writeln!(self.out, "\n{name}: {title}")?)
    }

    pub fn row(&mut self, row: Row<'_>) -> Result<()> {
        let rate = row.amount.over(row.time);
        write!(self.out, "  {:<24}{:>10.2?}{rate:>18}", row.who, row.time)?;
        if let Some(share) = row.share {
            write!(self.out, "   spirl has {share:.3} of this")?;
        }
        writeln!(self.out)?;
        for kernel in row.kernels.iter().flatten() {
            writeln!(self.out, "      {kernel}")?;
        }
        self.rows.push(row.to_json());
        Ok(())
    }

    /// The report as JSON. It is an error if a filter matched no work.
    pub fn finish(self) -> Result<Value> {
        for word in self.filters {
            ensure!(
                self.names.iter().any(|name| name.contains(word)),
                "no work is named `{word}`; there are {}",
                self.names.join(", ")
            );
        }
        Ok(json!({
            "version": REPORT_VERSION,
            "device": self.device.info().name,
            "shrink": self.shrink,
            "rows": self.rows,
        }))
    }
}
