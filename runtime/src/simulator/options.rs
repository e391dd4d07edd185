//! What a simulator imitates and checks, and running a test over many such choices.

use std::str::FromStr;

use spirl_simulator::Settings;
use spirl_targets::{Target, TargetInternals};

use crate::{Device, Error, Result};

/// The subgroup widths that the simulator has.
const WIDTHS: [u32; 6] = [4, 8, 16, 32, 64, 128];

/// How a simulator behaves. [`Device::simulator`] takes one of these, or just a [`Target`].
///
/// ```
/// # use spirl_runtime::{Device, simulator::Options};
/// # use spirl_targets::Target;
/// let options = Options::new(Target::h100()).subgroup_size(8).seed(3).overflow(true);
/// let device = Device::simulator(options);
/// let same = Device::open("sim:h100,lanes=8,seed=3,overflow")?;
/// assert_eq!(device.target(), same.target());
/// # Ok::<(), spirl_runtime::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(crate) target: Target,
    pub(super) settings: Settings,
}

impl Options {
    /// Imitates a target, with seed 0 and every check but that of overflow.
    pub fn new(target: Target) -> Self {
        Self {
            settings: Settings {
                subgroup_size: target.subgroup_size,
                ..Settings::default()
            },
            target,
        }
    }

    /// Gives subgroups this many lanes, even if the target never would, in kernels that demand no
    /// other width.
    ///
    /// It must be a power of two from 4 to 128, or launches fail.
    pub fn subgroup_size(mut self, lanes: u32) -> Self {
        self.settings.subgroup_size = lanes;
        if WIDTHS.contains(&lanes) {
            let Target {
                subgroup_size,
                subgroup_sizes,
                limits,
                ..
            } = &mut self.target;
            *subgroup_size = lanes;
            if !subgroup_sizes.contains(&lanes) {
                subgroup_sizes.push(lanes);
            }
            subgroup_sizes.sort_unstable();
            limits.workgroup_subgroups = limits
                .workgroup_subgroups
                .max(limits.workgroup_invocations / lanes);
        }
        self
    }

    /// Chooses the order in which workgroups, subgroups and the lanes of an atomic run, and the
    /// layout of matrices.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Whether to look for data races. That takes up to ten times the memory of the buffers that a
    /// kernel writes.
    pub fn races(mut self, is_on: bool) -> Self {
        self.settings.races = is_on;
        self
    }

    /// Whether to look for reads of workgroup memory that nothing has written.
    pub fn uninitialised(mut self, is_on: bool) -> Self {
        self.settings.uninitialised = is_on;
        self
    }

    /// Whether integer overflow is an [`Error::Fault`], where a debug build would panic.
    pub fn overflow(mut self, is_on: bool) -> Self {
        self.target.settings_mut().checks_overflow = is_on;
        self
    }

    /// The trips of loops that subgroups may make, between them, before some workgroup must finish.
    /// It starts as 2²⁴.
    pub fn budget(mut self, trips: u64) -> Self {
        self.settings.budget = trips;
        self
    }

    /// The most threads that a launch uses. It starts as the number of processors.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads;
        self
    }

    pub(super) fn check(settings: &Settings) -> Result<(), String> {
        match settings.subgroup_size {
            lanes if WIDTHS.contains(&lanes) => Ok(()),
            lanes => Err(format!(
                "the simulator's subgroups have a power of two from 4 to 128 lanes, not {lanes}"
            )),
        }
    }

    /// Applies one of the words after `sim:`.
    fn with(self, word: &str) -> Option<Self> {
        Some(match word.split_once('=').unwrap_or((word, "")) {
            ("lanes", lanes) => self.subgroup_size(lanes.parse().ok()?),
            ("seed", seed) => self.seed(seed.parse().ok()?),
            ("budget", trips) => self.budget(trips.parse().ok()?),
            ("threads", threads) => self.threads(threads.parse().ok()?),
            ("overflow", "") => self.overflow(true),
            ("no-races", "") => self.races(false),
            ("no-uninitialised", "") => self.uninitialised(false),
            _ => return None,
        })
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new(Target::simulator())
    }
}

impl From<Target> for Options {
    fn from(target: Target) -> Self {
        Self::new(target)
    }
}

/// Reads `sim`, or `sim:` and a list such as `h100,lanes=8,seed=3,overflow`.
impl FromStr for Options {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self> {
        let presets = Target::presets();
        let names: Vec<_> = presets.iter().map(|preset| preset.name.as_str()).collect();
        let unknown = || {
            let words =
                "lanes=N, seed=N, budget=N, threads=N, overflow, no-races, no-uninitialised";
            Error::no_device(
                id,
                format!(
                    "after `sim:` comes one of {} and any of {words}",
                    names.join(", ")
                ),
            )
        };
        if id == "sim" {
            return Ok(Self::default());
        }
        let mut words = id
            .strip_prefix("sim:")
            .ok_or_else(unknown)?
            .split(',')
            .peekable();
        let preset = presets
            .iter()
            .find(|preset| words.next_if_eq(&preset.name.as_str()).is_some());
        let mut options = preset.cloned().map_or_else(Self::default, Self::new);
        for word in words {
            options = options.with(word).ok_or_else(unknown)?;
        }
        Self::check(&options.settings).map_err(|reason| Error::no_device(id, reason))?;
        Ok(options)
    }
}

/// Runs a test on each target at each subgroup width from 4 to 128, with a new seed each time.
///
/// It syncs after each run, and stops at the first error. If the test fails or panics, it prints
/// the target, the width and the seed to standard error.
///
/// ```
/// # use spirl_runtime::simulator::sweep;
/// # use spirl_targets::Target;
/// sweep([Target::h100(), Target::lavapipe()], |device| {
///     let buffer = device.upload(&[1u32, 2])?; // and launch something
///     assert_eq!(buffer.read()?, [1, 2]);
///     Ok(())
/// })?;
/// # Ok::<(), spirl_runtime::Error>(())
/// ```
pub fn sweep(
    targets: impl IntoIterator<Item = impl Into<Options>>,
    mut test: impl FnMut(&Device) -> Result<()>,
) -> Result<()> {
    /// Names a run if it is dropped, which it is after an error or a panic.
    struct Running<'a> {
        target: &'a Target,
        seed: u64,
    }

    impl Drop for Running<'_> {
        fn drop(&mut self) {
            let name = &self.target.name;
            let lanes = self.target.subgroup_size;
            let seed = self.seed;
            eprintln!("the sweep failed on `sim:{name},lanes={lanes},seed={seed}`");
        }
    }

    let runs = targets
        .into_iter()
        .map(Into::into)
        .flat_map(|options: Options| WIDTHS.map(|lanes| options.clone().subgroup_size(lanes)));
    for (options, run) in runs.zip(0..) {
        let seed = options.settings.seed.wrapping_add(run);
        let device = Device::simulator(options.seed(seed));
        let running = Running {
            target: device.target(),
            seed,
        };
        test(&device)?;
        device.sync()?;
        std::mem::forget(running);
    }
    Ok(())
}
