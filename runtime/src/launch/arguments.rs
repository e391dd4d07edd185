//! The run-time arguments of one launch, as the words and the ranges of memory that a back end
//! takes.
//!
//! A value is one word for each scalar in it. A slice is two words, its address and its length, and
//! a [`Binding`]. An image is the slice that holds its headers, and a set of images adds a word for
//! their number. Gathering the arguments of an ordinary launch allocates nothing.
//!
//! Beside the words go the facts that are [`Known`] about them, which choose the kernel's instance.
//! Each is worked out here from the word itself, so none can be false.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;
use spirl_codegen::ir::intrinsic::ImageParam;
use spirl_codegen::ir::{Kernel, Param};
use spirl_trace::{DeviceType, Fact, Known};

use super::KernelParam;
use crate::backend::{Access, Binding};
use crate::image::{ImageBuffer, ImageSet, Images};
use crate::{AsSlice, AsSliceMut, Device, Error, Result, Slice, timeline};

/// A launch with up to this many slices allocates nothing for them.
pub(crate) const SLICES: usize = 8;

/// Nor does it for this many facts.
const FACTS: usize = 12;

thread_local! {
    /// The allocation that held the words of this thread's last launch.
    static SPARE_WORDS: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

/// The run-time arguments of one launch, in order. A [`KernelParam`] adds its parts to them.
#[derive(Default)]
pub struct Arguments<'a> {
    pub(super) words: Words,
    pub(super) slices: SmallVec<[Binding<'a>; SLICES]>,
    /// One for each of `slices`.
    origins: SmallVec<[Origin<'a>; SLICES]>,
    pub(super) images: Vec<ImageParam>,
    pub(super) known: SmallVec<[Known; FACTS]>,
    /// Empty unless a timeline is being written.
    shapes: Vec<Shape>,
}

/// The shape of a tensor among the arguments.
#[derive(Clone)]
struct Shape {
    /// The position of its address among the words. `None` for the shape that the operands of
    /// `#[each]` have in common.
    word: Option<usize>,
    sizes: Vec<usize>,
}

/// What a launch checks of a slice, and a back end does not need.
struct Origin<'a> {
    device: &'a Device,
    /// The position of its address among the words.
    word: usize,
    element_bytes: usize,
    /// Whether the kernel can write to it through a `&`.
    holds_atomics: bool,
}

impl<'a> Arguments<'a> {
    /// No arguments yet.
    #[doc(hidden)]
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
    #[doc(hidden)]
    pub fn encoded<T>(&mut self, value: &T, encode: fn(&T, &mut Vec<u64>)) {
        encode(value, &mut self.words);
    }

    /// Adds a value that the compiler folds into the kernel, as it does a `#[comptime]` one. Each
    /// distinct value costs a compile.
    pub fn constant<T: DeviceType>(&mut self, value: &T) {
        let start = self.words.len();
        self.value(value);
        for word in start..self.words.len() {
            self.note(word, Fact::Is(self.words[word]));
        }
    }

    /// Adds a `usize`. If it is a multiple of `factor`, which is a power of two, the compiler is
    /// told so. Any other factor tells it nothing.
    pub fn maybe_multiple(&mut self, value: usize, factor: usize) {
        if factor.is_power_of_two() && value.is_multiple_of(factor) {
            self.note(self.words.len(), Fact::MultipleOf(factor as u64));
        }
        self.words.push(value as u64);
    }

    /// Adds the tag of an enum that holds slices, by the variant's position. That variant's fields
    /// come next, and the kernel is compiled for it alone.
    pub fn variant(&mut self, index: usize) {
        self.note(self.words.len(), Fact::Variant(index as u64));
        self.words.push(index as u64);
    }

    fn note(&mut self, word: usize, fact: Fact) {
        let word = word as u32;
        self.known.push(Known { word, fact });
    }

    /// Adds a whole parameter of a kernel, which its errors name.
    #[doc(hidden)]
    pub fn parameter<P: KernelParam>(
        &mut self,
        kernel: &str,
        name: &str,
        host: &'a mut P::Host,
    ) -> Result<()> {
        P::flatten(host, self).map_err(|error| match error {
            Error::InvalidArgument(reason) => Error::InvalidArgument(format!(
                "cannot launch `{kernel}` with this `{name}`: {reason}"
            )),
            other => other,
        })
    }

    /// Adds a `&[T]`, or a `&T` from a buffer of one element.
    pub fn slice<T>(&mut self, slice: &'a (impl AsSlice<T> + ?Sized)) {
        self.bind_all(slice, Access::Read);
    }

    /// Adds a `&mut [T]` or a `&[Atomic<T>]`, or a reference to one such element.
    pub fn slice_mut<T>(&mut self, slice: &'a mut (impl AsSliceMut<T> + ?Sized)) {
        self.bind_all(&*slice, Access::Write);
    }

    /// Adds an `&Image<D, F>`.
    pub fn image<D, F>(&mut self, image: &'a ImageBuffer<D, F>) {
        self.bind_images(&image.images, Access::Read);
    }

    /// Adds an `&mut Image<D, F>`.
    pub fn image_mut<D, F>(&mut self, image: &'a mut ImageBuffer<D, F>) {
        self.bind_images(&image.images, Access::Write);
    }

    /// Adds an `&[Image<D, F>]`.
    pub fn image_set<D, F>(&mut self, set: &'a ImageSet<D, F>) {
        self.bind_images(&set.images, Access::Read);
    }

    /// Adds an `&mut [Image<D, F>]`.
    pub fn image_set_mut<D, F>(&mut self, set: &'a mut ImageSet<D, F>) {
        self.bind_images(&set.images, Access::Write);
    }

    fn bind_images(&mut self, images: &'a Images, access: Access) {
        self.images.push(ImageParam {
            buffer: self.words.len() as u32,
            ty: images.ty,
            is_set: images.is_set(),
            writable: access.is_write(),
            backing: images.backing,
        });
        self.bind_all(&images.buffer, access);
        if images.is_set() {
            self.words.push(images.len() as u64);
        }
    }

    fn bind_all<T>(&mut self, elements: &'a (impl AsSlice<T> + ?Sized), access: Access) {
        let holds_atomics = elements.holds_atomics();
        self.bind(elements.as_slice(), elements.len(), access, holds_atomics);
    }

    /// A slice that `holds_atomics` may be written, whatever access was asked for.
    pub(crate) fn bind<T>(
        &mut self,
        slice: Slice<'a, T>,
        len: usize,
        access: Access,
        holds_atomics: bool,
    ) {
        let access = if holds_atomics { Access::Write } else { access };
        self.origins.push(Origin {
            device: slice.device(),
            word: self.words.len(),
            element_bytes: size_of::<T>(),
            holds_atomics,
        });
        self.slices.push(slice.binding(access));
        self.words.extend([slice.address(), len as u64]);
    }

    /// Adds all of `other`, whose slices get no more access than `most`.
    pub(crate) fn append(&mut self, other: &Self, most: Access) {
        let start = self.words.len();
        self.words.extend_from_slice(&other.words);
        for (&slice, origin) in other.slices.iter().zip(&other.origins) {
            let most = if origin.holds_atomics {
                Access::Write
            } else {
                most
            };
            let access = slice.access.min(most);
            self.slices.push(Binding { access, ..slice });
        }
        for known in &other.known {
            self.note(start + known.word as usize, known.fact);
        }
        for origin in &other.origins {
            self.origins.push(Origin {
                word: start + origin.word,
                ..*origin
            });
        }
        for shape in &other.shapes {
            self.shapes.push(Shape {
                word: shape.word.map(|word| start + word),
                ..shape.clone()
            });
        }
        for &image in &other.images {
            self.images.push(ImageParam {
                buffer: start as u32 + image.buffer,
                writable: image.writable && most.is_write(),
                ..image
            });
        }
    }

    /// Tells the timeline the shape of the slice that is added next.
    pub(crate) fn next_shape(&mut self, sizes: &[usize]) {
        self.note_shape(Some(self.words.len()), sizes);
    }

    /// Tells the timeline the shape that `#[each]` goes over.
    #[doc(hidden)]
    pub fn common_shape(&mut self, sizes: &[usize]) {
        self.note_shape(None, sizes);
    }

    fn note_shape(&mut self, word: Option<usize>, sizes: &[usize]) {
        if timeline::is_on() {
            let sizes = sizes.to_vec();
            self.shapes.push(Shape { word, sizes });
        }
    }

    /// The name and the shape of each slice and tensor. They must [fit](Self::fit) the kernel.
    pub(super) fn shapes(&self, kernel: &Kernel) -> Vec<(&'static str, Vec<usize>)> {
        let noted = |word| {
            let shape = self.shapes.iter().find(|shape| shape.word == word)?;
            Some(shape.sizes.clone())
        };
        let describe = |&Origin { word, .. }: &Origin<'_>| {
            let name = kernel.buffer_names.get(&(word as u32));
            let name = name.unwrap_or(&kernel.param_names[word]);
            match noted(Some(word)) {
                // A tensor's slice is its field of that name.
                Some(sizes) => (name.strip_suffix(".data").unwrap_or(name), sizes),
                None => (*name, vec![self.words[word + 1] as usize]),
            }
        };
        let common = noted(None).map(|sizes| ("#[each]", sizes));
        self.origins.iter().map(describe).chain(common).collect()
    }

    pub(crate) fn are_on(&self, device: &Device) -> bool {
        self.origins.iter().all(|origin| origin.device.is(device))
    }

    /// Whether these are what a kernel expects. Its bounds checks, and the barriers round it, mean
    /// nothing otherwise.
    pub(super) fn fit(&self, params: &[Param]) -> bool {
        let mut given = self.origins.iter().zip(&self.slices);
        for (word, param) in params.iter().enumerate() {
            let Param::Buffer {
                writable,
                element_bytes,
            } = *param
            else {
                continue;
            };
            let fits = given.next().is_some_and(|(origin, slice)| {
                origin.word == word
                    && origin.element_bytes == element_bytes as usize
                    && slice.access.is_write() == writable
            });
            if !fits {
                return false;
            }
        }
        given.next().is_none() && params.len() == self.words.len()
    }
}

/// A launch's words, whose allocation passes to the thread's next launch.
#[derive(Default)]
pub(super) struct Words(Vec<u64>);

impl Deref for Words {
    type Target = Vec<u64>;

    fn deref(&self) -> &Vec<u64> {
        &self.0
    }
}

impl DerefMut for Words {
    fn deref_mut(&mut self) -> &mut Vec<u64> {
        &mut self.0
    }
}

impl Drop for Words {
    fn drop(&mut self) {
        self.0.clear();
        _ = SPARE_WORDS.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
    }
}
