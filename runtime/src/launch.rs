//! What a kernel's generated `launch` function calls: it gathers arguments, finds or compiles a
//! pipeline, and runs it.

use std::any::TypeId;
use std::cell::Cell;
use std::sync::{Arc, Mutex, OnceLock};

use bytemuck::Pod;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirl_codegen::ir::intrinsic::ImageParam;
use spirl_codegen::{Facts, Module, Program};
use spirl_codegen::{ModuleInternals, ir::Param};
use spirl_trace::{DeviceType, Entry};

use crate::backend::{Binding, Dispatch, Handle};
use crate::grid::{Slab, slabs};
use crate::image::{ImageBuffer, ImageSet, Images};
use crate::log::LogArguments;
use crate::recorder::{Launch, Recorder};
use crate::{AsSlice, AsSliceMut, Device, Error, Grid, Queue, Result, Slice, lock};

/// A launch with up to this many slices allocates nothing for them.
const SLICES: usize = 8;

thread_local! {
    static SPARE_WORDS: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

/// A launch's words, whose allocation passes to the thread's next launch.
#[derive(Default)]
struct Words(Vec<u64>);

/// The run-time arguments of one launch, in order. Internal.
#[derive(Default)]
pub struct Arguments<'a> {
    words: Words,
    slices: SmallVec<[Binding<'a>; SLICES]>,
    /// One for each of `slices`.
    origins: SmallVec<[Origin<'a>; SLICES]>,
    images: Vec<ImageParam>,
}

struct Origin<'a> {
    device: &'a Device,
    word: usize,
    element_bytes: usize,
}

impl<'a> Arguments<'a> {
    /// No arguments yet.
    pub fn new() -> Self {
        Self {
            words: Words(SPARE_WORDS.try_with(Cell::take).unwrap_or_default()),
            ..Self::default()
        }
    }

    /// Adds an argument that is passed by value.
    pub fn value<T: DeviceType>(&mut self, value: &T) {
        self.encoded(value, T::encode);
    }

    /// Like [`Arguments::value`], for a macro that has reported an unmet bound elsewhere.
    pub fn encoded<T>(&mut self, value: &T, encode: fn(&T, &mut Vec<u64>)) {
        encode(value, &mut self.words.0);
    }

    /// Adds a `&[T]`.
    pub fn slice<T: Pod>(&mut self, slice: &'a impl AsSlice<T>) {
        self.bind(slice.as_slice(), false);
    }

    /// Adds a `&mut [T]`.
    pub fn slice_mut<T: Pod>(&mut self, slice: &'a mut impl AsSliceMut<T>) {
        self.bind(AsSlice::as_slice(slice), true);
    }

    /// Adds an `&Image<D, F>`, or one that is `&mut`.
    pub fn image<D, F>(&mut self, image: &'a ImageBuffer<D, F>, writable: bool) {
        self.bind_images(&image.0, false, writable);
    }

    /// Adds an `&[Image<D, F>]`, or one that is `&mut`.
    pub fn image_set<D, F>(&mut self, set: &'a ImageSet<D, F>, writable: bool) {
        self.bind_images(&set.0, true, writable);
    }

    fn bind_images(&mut self, images: &'a Images, is_set: bool, writable: bool) {
        let buffer = self.words.0.len() as u32;
        let Images { ty, backing, .. } = images;
        self.images.push(ImageParam {
            buffer,
            ty: *ty,
            is_set,
            writable,
            backing: *backing,
        });
        self.bind(images.buffer.as_slice(), writable);
        self.words.0.extend(is_set.then_some(images.len() as u64));
    }

    fn bind<T: Pod>(&mut self, slice: Slice<'a, T>, writable: bool) {
        self.origins.push(Origin {
            device: slice.device(),
            word: self.words.0.len(),
            element_bytes: size_of::<T>(),
        });
        self.slices.push(slice.binding(writable));
        self.words.0.extend([slice.address(), slice.len() as u64]);
    }

    /// Adds all of `other`. Its slices may be written if `writable`.
    pub(crate) fn append(&mut self, other: &Self, writable: bool) {
        let start = self.words.0.len();
        self.words.0.extend(&other.words.0);
        self.slices.extend(
            other
                .slices
                .iter()
                .map(|&slice| Binding { writable, ..slice }),
        );
        self.origins
            .extend(other.origins.iter().map(|origin| Origin {
                word: start + origin.word,
                ..*origin
            }));
        self.images
            .extend(other.images.iter().map(|&image| ImageParam {
                buffer: start as u32 + image.buffer,
                writable,
                ..image
            }));
    }

    pub(crate) fn are_on(&self, device: &Device) -> bool {
        self.origins.iter().all(|origin| origin.device.is(device))
    }

    /// Whether these are what a kernel expects. Its bounds checks, and the barriers round it, mean
    /// nothing otherwise.
    fn fit(&self, params: &[Param]) -> bool {
        let expected = params
            .iter()
            .enumerate()
            .filter_map(|(word, param)| match *param {
                Param::Buffer {
                    writable,
                    element_bytes,
                } => Some((word, element_bytes as usize, writable)),
                Param::Scalar(_) => None,
            });
        let given = self
            .origins
            .iter()
            .zip(&self.slices)
            .map(|(at, slice)| (at.word, at.element_bytes, slice.writable));
        params.len() == self.words.0.len() && expected.eq(given)
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        self.0.clear();
        _ = SPARE_WORDS.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
    }
}

/// Starts a kernel, compiling it first if the device has not seen it with arguments like these.
/// Internal.
pub fn launch(
    queue: &impl Queue,
    entry: &Entry,
    grid: Grid,
    arguments: Arguments<'_>,
) -> Result<()> {
    launch_on(queue.device(), queue.recorder(), entry, grid, arguments)
}

fn launch_on(
    device: &Device,
    recorder: Option<&Recorder>,
    entry: &Entry,
    grid: Grid,
    arguments: Arguments<'_>,
) -> Result<()> {
    if !arguments.are_on(device) {
        return Err(Error::WrongDevice { kernel: entry.name });
    }
    let instance = device.cache().instance(device, entry)?;
    let Some(groups) = grid.resolve(entry.name, instance.program.workgroup_size())? else {
        return Ok(());
    };
    let variant = device.cache().variant(
        device,
        &instance,
        instance.program.facts(&arguments.words.0, groups),
    )?;

    // The compiler adds parameters after the kernel's own: the log's, and then two for each axis
    // that is cut.
    let limit = device.target().limits.workgroup_count;
    let cut_axes = || (0..3).filter(|&axis| groups[axis] > limit[axis]);
    let ir = variant.module.ir();
    let log = variant.log.as_ref();
    let added = log.map_or(0, |log| log.words.len()) + 2 * cut_axes().count();
    if !arguments.fit(&ir.params[..ir.params.len() - added]) || arguments.images != ir.images {
        let name = entry.name;
        return Err(Error::InvalidArgument(format!(
            "a bug in spirl: `{name}` and its launch disagree on its arguments"
        )));
    }
    let mut words = arguments.words;
    words.0.extend(log.iter().flat_map(|log| log.words));
    // A fault does not spoil the log, since what was printed before it is sound.
    let takes = arguments.slices.as_slice();
    let with_log = log.map(|log| [takes, &[log.binding()]].concat());
    let slices = with_log.as_deref().unwrap_or(takes);
    let fixed = words.0.len();
    let aim_at = |slab: Slab, words: &mut Vec<u64>| {
        words.truncate(fixed);
        words.extend(cut_axes().flat_map(|axis| [slab.first[axis], groups[axis]].map(u64::from)));
    };

    // The slabs of a grid share one fault record, so that a later one stops waiting for one that
    // has faulted.
    let Variant {
        pipeline,
        can_fault,
        ..
    } = &*variant;
    if let Some(recorder) = recorder {
        for slab in slabs(groups, limit) {
            aim_at(slab, &mut words.0);
            let launch = Launch {
                kernel: entry.name,
                pipeline: pipeline.clone(),
                groups: slab.groups,
                words: words.0.clone(),
                prints: log.is_some(),
                can_fault: *can_fault,
                is_first_slab: slab.first == [0; 3],
            };
            recorder.launch(launch, slices, takes);
        }
        return Ok(());
    }
    let _log = log
        .map(|_| device.log().expect(device.backend()))
        .transpose()?;
    device.ledger().launch(takes, *can_fault, |record| {
        slabs(groups, limit).try_for_each(|slab| {
            aim_at(slab, &mut words.0);
            device.backend().dispatch(Dispatch {
                pipeline,
                groups: slab.groups,
                words: &words.0,
                slices,
                record,
            })
        })
    })
}

/// The kernels that one device has compiled.
///
/// No lock is held while compiling. Threads that race to the same kernel each compile it, and the
/// first result stays.
#[derive(Default)]
pub(crate) struct Cache {
    instances: Mutex<FxHashMap<TypeId, ByComptime>>,
    variants: Mutex<Vec<Arc<Variant>>>,
}

type ByComptime = FxHashMap<Vec<u64>, Arc<Instance>>;

/// A kernel with its generic arguments and `#[comptime]` values chosen.
struct Instance {
    program: Program,
    variants: Mutex<FxHashMap<Facts, Arc<Variant>>>,
}

/// An [`Instance`] specialised on the facts of a launch.
pub(crate) struct Variant {
    pub module: Arc<Module>,
    pub pipeline: Handle,
    pub statistics: OnceLock<Result<Vec<(String, u64)>>>,
    log: Option<LogArguments>,
    can_fault: bool,
}

impl Cache {
    pub fn variants(&self) -> Vec<Arc<Variant>> {
        lock(&self.variants).clone()
    }

    fn instance(&self, device: &Device, entry: &Entry) -> Result<Arc<Instance>> {
        if let Some(instance) = lock(&self.instances)
            .get(&entry.id)
            .and_then(|known| known.get(&entry.comptime))
        {
            return Ok(instance.clone());
        }
        let instance = Arc::new(Instance {
            program: Program::new(entry, device.target())?,
            variants: Mutex::default(),
        });
        let mut instances = lock(&self.instances);
        Ok(instances
            .entry(entry.id)
            .or_default()
            .entry(entry.comptime.clone())
            .or_insert(instance)
            .clone())
    }

    fn variant(&self, device: &Device, instance: &Instance, facts: Facts) -> Result<Arc<Variant>> {
        if let Some(variant) = lock(&instance.variants).get(&facts) {
            return Ok(variant.clone());
        }
        let module = Arc::new(instance.program.compile(&facts)?);
        tracing::debug!(
            kernel = module.ir().name,
            ?facts,
            words = module.words().len(),
            "compiled a kernel"
        );
        let pipeline = device.backend().load(&module)?;
        let log = device
            .log()
            .register(device.backend(), &module.ir().prints)?;
        let can_fault = device.backend().can_fault(&module);
        let mut variants = lock(&instance.variants);
        let variant = variants.entry(facts).or_insert_with(|| {
            let variant = Arc::new(Variant {
                module,
                pipeline,
                statistics: OnceLock::new(),
                log,
                can_fault,
            });
            lock(&self.variants).push(variant.clone());
            variant
        });
        Ok(variant.clone())
    }
}
