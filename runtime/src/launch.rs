//! What a kernel's generated `launch` function calls: it gathers arguments, finds or compiles a
//! pipeline, and runs or records it.
//!
//! A module's parameters are words, in this order:
//!
//! | Words | Present |
//! |---|---|
//! | The kernel's own arguments | Always |
//! | What the closures among them have captured | If there are any |
//! | The log's address and length, and the id of the kernel's first print | If it prints |
//! | For each axis, the slab's first workgroup and the grid's count | If the axis is too long |
//!
//! If the device has no room for them all, one more word follows: the address of a buffer that
//! holds the rest.

mod arguments;
mod cache;
mod digest;
mod indirect;
mod param;
mod spill;

use std::borrow::Cow;
use std::sync::Arc;

use spirl_codegen::ir::Kernel;
use spirl_codegen::{Module, ModuleInternals};
use spirl_trace::Entry;

pub use self::arguments::Arguments;
pub(crate) use self::arguments::SLICES;
pub(crate) use self::cache::{Cache, Instance, Variant};
pub(crate) use self::digest::note_launches;
use self::indirect::Count;
pub use self::indirect::{Bounds, launch_indirect};
pub use self::param::{ByValue, FieldParam, Host, ImageRef, KernelParam};
use self::spill::{Spills, with_spill};
use crate::backend::{Access, Binding, Channel, Dispatch};
use crate::faults::Record;
use crate::grid::{Slab, slabs};
use crate::log::LogArguments;
use crate::queue::Route;
use crate::recorder::{Action, Launch, Step};
use crate::timeline::Activity;
use crate::{AsGrid, AsSlice, Device, Error, Grid, Queue, Result};

/// Starts a kernel, compiling it first if the device has not seen it with arguments like these.
/// Internal.
pub fn launch(
    queue: &impl Queue,
    entry: &Entry,
    grid: impl AsGrid,
    mut arguments: Arguments<'_>,
) -> Result<()> {
    grid.start(queue, entry, &mut arguments)
}

/// The body of [`launch`], which is compiled once and not for each type of queue. With
/// `count`, the grid is only a bound.
pub(crate) fn launch_on(
    route: Route<'_>,
    entry: &Entry,
    grid: Grid,
    count: Option<Count<'_>>,
    arguments: &mut Arguments<'_>,
) -> Result<()> {
    let device = route.device;
    if !arguments.are_on(device) {
        return Err(Error::WrongDevice { kernel: entry.name });
    }
    for function in &entry.functions {
        if let Some(captures) = &function.callee.captures {
            arguments.words.extend(captures.words.iter().flatten());
        }
    }
    let instance = device.cache().instance(device, entry, &arguments.known)?;
    check_arguments(instance.program.ir(), arguments)?;
    let Some(groups) = grid.resolve(entry.name, instance.program.workgroup_size())? else {
        return Ok(());
    };
    let facts = instance.program.facts(&arguments.words, groups);
    let variant = device.cache().variant(device, &instance, facts)?;
    note_launches(std::iter::once(&instance));
    let cuts = Cuts {
        groups,
        limit: device.target().limits.workgroup_count,
    };

    let counted = count.map(|count| {
        let bounds = grid.bounds(groups, instance.program.workgroup_size());
        count(bounds.check(entry.name, cuts.limit)?)
    });
    let counted = counted.transpose()?;
    let counts = counted
        .as_ref()
        .map(|it| it.as_slice().binding(Access::Read));
    let describe = || {
        let ir = instance.program.ir();
        Activity::launch(ir, route.label, groups, arguments.shapes(ir))
    };
    let activity = device.has_timeline().then(describe);

    let log = variant.log.as_ref();
    let words = &mut *arguments.words;
    if let Some(log) = log {
        words.extend(log.words);
    }
    let common_words = words.len();
    // A fault does not spoil the log, since what was printed before it is sound. So the back end
    // is given the log, and the ledger is not.
    let own_slices = followed_by(&arguments.slices, [counts]);
    let slices = followed_by(&arguments.slices, [log.map(LogArguments::binding), counts]);
    let (own_slices, slices) = (&*own_slices, &*slices);
    let groups_from = counts.map(|_| slices.len() - 1);
    let backend = device.backend();
    let spills = variant.spills.as_ref();

    if let Some(recorder) = route.recorder {
        for slab in cuts.slabs() {
            words.truncate(common_words);
            words.extend(cuts.words(slab));
            with_spill(spills, backend, words, slices, |words, slices| {
                let launch = Launch {
                    kernel: entry.name,
                    instance: Some(instance.clone()),
                    label: route.label.cloned(),
                    pipeline: variant.pipeline.clone(),
                    groups: slab.groups,
                    groups_from,
                    words: words.to_vec(),
                    prints: log.is_some(),
                    faults: variant.faults,
                    is_first_slab: slab.first == [0; 3],
                };
                let step = Step::new(Action::Launch(launch), slices, activity.clone());
                recorder.launch(step, own_slices);
                Ok(())
            })?;
        }
        return Ok(());
    }

    let _log_guard = match log {
        Some(_) => Some(device.log().announce(backend)?),
        None => None,
    };
    // The slabs of a grid share one fault record, so that a later one stops waiting for one that
    // has faulted.
    let mut start_slabs = |record: Option<Record<'_>>| {
        for slab in cuts.slabs() {
            words.truncate(common_words);
            words.extend(cuts.words(slab));
            with_spill(spills, backend, words, slices, |words, slices| {
                backend.dispatch(Dispatch {
                    channel: route.channel,
                    pipeline: &variant.pipeline,
                    groups: slab.groups,
                    groups_from,
                    words,
                    slices,
                    record,
                    label: route.label,
                })
            })?;
        }
        Ok(())
    };
    device
        .ledger()
        .launch(own_slices, variant.faults, |record| {
            device.on_device(route.channel, activity.as_ref(), || start_slabs(record))
        })
}

/// Some slices, and then those of `more` that are present. Usually none is.
fn followed_by<'a, 'b, const N: usize>(
    slices: &'a [Binding<'b>],
    more: [Option<Binding<'b>>; N],
) -> Cow<'a, [Binding<'b>]> {
    let mut all = Cow::Borrowed(slices);
    for binding in more.into_iter().flatten() {
        all.to_mut().push(binding);
    }
    all
}

/// Starts a module that the caller has compiled for these arguments, and keeps nothing of it. The
/// fuzzer does. The module must not print, and the grid must be within the device's limits.
pub fn launch_module(
    device: &Device,
    module: &Arc<Module>,
    groups: [u32; 3],
    arguments: Arguments<'_>,
) -> Result<()> {
    let ir = module.ir();
    if !arguments.are_on(device) || !arguments.fit(&ir.params) {
        return Err(Error::InvalidArgument(format!(
            "`{}` takes other arguments than these",
            ir.name
        )));
    }
    let backend = device.backend();
    let pipeline = backend.load(module)?;
    let slices = arguments.slices.as_slice();
    let spills = Spills::of(module);
    device
        .ledger()
        .launch(slices, backend.faults_of(module), |record| {
            let start = |words: &[u64], slices: &[Binding<'_>]| {
                backend.dispatch(Dispatch {
                    channel: Channel::Main,
                    pipeline: &pipeline,
                    groups,
                    groups_from: None,
                    words,
                    slices,
                    record,
                    label: None,
                })
            };
            with_spill(spills.as_ref(), backend, &arguments.words, slices, start)
        })
}

/// Checks that the arguments are those of the kernel's own parameters. Its bounds checks rely on
/// that, and anyone may implement [`KernelParam`].
fn check_arguments(ir: &Kernel, arguments: &Arguments<'_>) -> Result<()> {
    let name = ir.name;
    let own_params = &ir.params[..ir.param_names.len()];
    if !arguments.fit(own_params) || arguments.images != ir.images {
        return Err(Error::InvalidArgument(format!(
            "the arguments of `{name}` do not match its parameters: each reference in a parameter \
             must be spelt in its type or in a field, not behind a type parameter, and a \
             `KernelParam` must add every field in order"
        )));
    }
    for &address in &ir.references {
        let len = arguments.words[address as usize + 1];
        if len != 1 {
            let parameter = ir.buffer_names[&address];
            return Err(Error::InvalidArgument(format!(
                "`{parameter}` of `{name}` refers to one value, and was given {len}; `slice` or \
                 `slice_mut` selects one"
            )));
        }
    }
    Ok(())
}

/// How a grid is cut into slabs that a device can dispatch. Most grids are one slab.
#[derive(Clone, Copy)]
struct Cuts {
    groups: [u32; 3],
    limit: [u32; 3],
}

impl Cuts {
    /// The axes that are longer than the device's limit.
    fn axes(self) -> impl Iterator<Item = usize> {
        (0..3).filter(move |&axis| self.groups[axis] > self.limit[axis])
    }

    fn slabs(self) -> impl Iterator<Item = Slab> {
        slabs(self.groups, self.limit)
    }

    /// The arguments that tell a slab where it lies in the grid.
    fn words(self, slab: Slab) -> impl Iterator<Item = u64> {
        self.axes()
            .flat_map(move |axis| [slab.first[axis].into(), self.groups[axis].into()])
    }
}
