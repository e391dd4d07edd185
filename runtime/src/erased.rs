//! Launching by name, from arguments whose types are known only at run time.

use std::collections::BTreeMap;
use std::fmt;

use spirl_trace::{DeviceType, Entry, Parameter, ParameterKind as Kind, parameter, written_type};

use crate::backend::Access;
use crate::image::{ImageBuffer, ImageSet};
use crate::{
    Arguments, AsGrid, AsSlice, AsSliceMut, BufferElement, Error, KernelParam, Queue, Result,
};

/// One instance of a kernel, with its signature as data.
/// `name::erased::<T, N>(comptime_arguments..)` makes it.
#[derive(Clone)]
pub struct ErasedKernel {
    entry: Entry,
    parameters: Vec<Parameter>,
}

/// One argument of an [`ErasedKernel`]. It borrows a buffer as a typed launch does.
#[doc(alias = "args_selector")]
pub struct Argument<'a> {
    given: Parameter,
    parts: Arguments<'a>,
}

/// Kernels under names that are chosen at run time.
///
/// ```
/// use spirl::{Argument, Launcher, prelude::*};
///
/// #[kernel(workgroup = 1)]
/// fn scale(factor: f32, x: &mut [f32]) {
///     x[global_id().x] *= factor;
/// }
///
/// let mut launcher = Launcher::new();
/// launcher.insert("scale", scale::erased())?;
///
/// let device = Device::best()?;
/// let mut x = device.upload(&[1.0f32, 2.0])?;
/// let arguments = [Argument::value(3.0f32), Argument::slice_mut(&mut x)];
/// launcher.launch("scale", &device, Grid::threads(2), arguments)?;
/// assert_eq!(x.read()?, [3.0, 6.0]);
/// # Ok::<(), spirl::Error>(())
/// ```
#[doc(alias = "kernel_launcher")]
#[derive(Clone, Debug, Default)]
pub struct Launcher(BTreeMap<String, ErasedKernel>);

impl<'a> Argument<'a> {
    fn new<T>(kind: Kind, add: impl FnOnce(&mut Arguments<'a>)) -> Self {
        let mut parts = Arguments::default();
        add(&mut parts);
        Self {
            given: parameter::<T>("", kind),
            parts,
        }
    }

    /// Feeds a parameter of exactly this type. No number is converted.
    pub fn value<T: DeviceType>(value: T) -> Self {
        Self::new::<T>(Kind::Value, |parts| parts.value(&value))
    }

    /// Feeds a `&[T]`, or a `&T` from a buffer of one element.
    pub fn slice<T: BufferElement>(slice: &'a impl AsSlice<T>) -> Self {
        Self::new::<T>(Kind::Slice, |parts| parts.slice(slice))
    }

    /// Feeds a `&mut [T]`, a `&[Atomic<T>]` or a `&[T]`, or a reference to one such element.
    pub fn slice_mut<T: BufferElement>(slice: &'a mut impl AsSliceMut<T>) -> Self {
        Self::new::<T>(Kind::SliceMut, |parts| parts.slice_mut(slice))
    }

    /// Feeds an `&Image<D, F>`.
    pub fn image<D, F>(image: &'a ImageBuffer<D, F>) -> Self {
        Self::new::<ImageBuffer<D, F>>(Kind::Image, |parts| parts.image(image))
    }

    /// Feeds an `&mut Image<D, F>`, or one that is not `mut`.
    pub fn image_mut<D, F>(image: &'a mut ImageBuffer<D, F>) -> Self {
        Self::new::<ImageBuffer<D, F>>(Kind::ImageMut, |parts| parts.image_mut(image))
    }

    /// Feeds an `&[Image<D, F>]`.
    pub fn image_set<D, F>(set: &'a ImageSet<D, F>) -> Self {
        Self::new::<ImageSet<D, F>>(Kind::Image, |parts| parts.image_set(set))
    }

    /// Feeds an `&mut [Image<D, F>]`, or one that is not `mut`.
    pub fn image_set_mut<D, F>(set: &'a mut ImageSet<D, F>) -> Self {
        Self::new::<ImageSet<D, F>>(Kind::ImageMut, |parts| parts.image_set_mut(set))
    }

    /// Feeds a parameter of the type `P`, which holds slices: a struct, a tuple or an `Option`. It
    /// fails if `P` refuses the value.
    pub fn compound<P: KernelParam>(host: &'a mut P::Host) -> Result<Self> {
        let mut parts = Arguments::default();
        P::flatten(host, &mut parts)?;
        let given = parameter::<P>("", Kind::Compound);
        Ok(Self { given, parts })
    }

    /// Whether it can be passed for a parameter. As in Rust, a `&mut` can be passed for a `&`.
    fn feeds(&self, wanted: &Parameter) -> bool {
        let given = &self.given;
        let converts = matches!(
            (given.kind, wanted.kind),
            (
                Kind::SliceMut,
                Kind::Slice | Kind::Reference | Kind::ReferenceMut
            ) | (Kind::Slice, Kind::Reference)
                | (Kind::ImageMut, Kind::Image)
        );
        given.type_id == wanted.type_id && (given.kind == wanted.kind || converts)
    }
}

impl ErasedKernel {
    /// For the expansion of `#[kernel]`.
    #[doc(hidden)]
    pub fn new(entry: Entry) -> Self {
        Self {
            parameters: (entry.parameters)(),
            entry,
        }
    }

    /// The name of the function.
    pub fn name(&self) -> &'static str {
        self.entry.name
    }

    /// What a launch takes, as `Module::parameters` lists it.
    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Checks the arguments against the parameters, and starts the kernel.
    pub fn launch<'a>(
        &self,
        queue: &impl Queue,
        grid: impl AsGrid,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<()> {
        let refuse = |reason| {
            Err(Error::InvalidArgument(format!(
                "cannot launch `{self}`: {reason}"
            )))
        };
        let mut arguments = arguments.into_iter();
        let mut all = Arguments::new();
        for wanted @ Parameter { name, kind, .. } in &self.parameters {
            let Some(argument) = arguments.next() else {
                return refuse(format!("`{name}` has no argument"));
            };
            if !argument.feeds(wanted) {
                let wanted = written_type(wanted);
                let given = written_type(&argument.given);
                return refuse(format!(
                    "`{name}` takes `{wanted}`, and was given `{given}`"
                ));
            }
            if !argument.parts.are_on(queue.device()) {
                return refuse(format!("`{name}` was given a buffer of another `Device`"));
            }
            let most = match kind {
                Kind::Slice | Kind::Reference | Kind::Image => Access::Read,
                _ => Access::Write,
            };
            all.append(&argument.parts, most);
        }
        let extra = arguments.count();
        if extra > 0 {
            let wanted = self.parameters.len();
            let given = wanted + extra;
            return refuse(format!(
                "it takes {wanted} arguments, and was given {given}"
            ));
        }
        crate::launch(queue, &self.entry, grid, all)
    }
}

impl Launcher {
    /// No kernels yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a kernel. It is an error if the name is taken.
    pub fn insert(&mut self, name: impl Into<String>, kernel: ErasedKernel) -> Result<()> {
        let name = name.into();
        if let Some(known) = self.0.get(&name) {
            return Err(Error::InvalidArgument(format!(
                "the name `{name}` is taken by `{known}`; choose another"
            )));
        }
        self.0.insert(name, kernel);
        Ok(())
    }

    /// The kernel of that name, or an error that lists the names.
    pub fn get(&self, name: &str) -> Result<&ErasedKernel> {
        self.0.get(name).ok_or_else(|| {
            let names: Vec<_> = self.0.keys().collect();
            Error::InvalidArgument(format!(
                "no kernel is named `{name}`; the names are {names:?}"
            ))
        })
    }

    /// [`get`](Self::get), then [`ErasedKernel::launch`].
    pub fn launch<'a>(
        &self,
        name: &str,
        queue: &impl Queue,
        grid: impl AsGrid,
        arguments: impl IntoIterator<Item = Argument<'a>>,
    ) -> Result<()> {
        self.get(name)?.launch(queue, grid, arguments)
    }
}

/// Shows its signature.
impl fmt::Display for ErasedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(Parameter::to_string).collect();
        write!(f, "{}({})", self.name(), parameters.join(", "))
    }
}

impl fmt::Debug for ErasedKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ErasedKernel({self})")
    }
}

impl fmt::Debug for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Argument({})", written_type(&self.given))
    }
}
