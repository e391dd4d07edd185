//! [`KernelParam`]: how a parameter that holds slices is fed from the host.
//!
//! The macros choose an impl by how a type is spelt, and first rewrite what an impl could not tell
//! apart:
//!
//! | As it is written | Its `KernelParam` |
//! |---|---|
//! | A type with no reference or lifetime, such as `T` | [`ByValue<T>`] |
//! | `&[Atomic<T>]`, `&Atomic<T>` | `&mut [T]`, `&mut T` |
//! | `&Image<D, F>` | [`ImageRef<&ImageBuffer<D, F>>`] |

use std::marker::PhantomData;

use spirl_trace::DeviceType;

use super::Arguments;
use crate::image::{ImageBuffer, ImageSet};
use crate::{AsSlice, AsSliceMut, Result};

/// A type that holds slices, and can be a kernel's parameter.
///
/// `#[derive(DeviceType)]` implements it for a type that has a lifetime. Put
/// `#[spirl(custom_param)]` under the derive to write the impl yourself, as a view that checks its
/// shape would. `spec/parameters.md` has an example.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a kernel's parameter",
    label = "the host has no way to pass this",
    note = "a parameter may hold references in tuples, arrays, `Option`s, and types that derive \
            `DeviceType` and spell those references in their own fields"
)]
pub trait KernelParam {
    /// What `launch` takes in its place.
    type Host;

    /// Checks the host's value, and adds a part for each field of `Self`, in the order of their
    /// declaration. A launch whose slices are not those of the type is an error.
    fn flatten<'a>(host: &'a mut Self::Host, arguments: &mut Arguments<'a>) -> Result<()>;
}

/// The host's form of a parameter: the same struct or enum, with a buffer for each slice.
///
/// ```
/// use spirl::prelude::*;
///
/// #[derive(DeviceType)]
/// struct Scaling<'a> {
///     x: &'a [f32],
///     y: &'a mut [f32],
///     factor: f32,
/// }
///
/// #[kernel(workgroup = 2)]
/// fn scale(job: Scaling<'_>) {
///     let i = global_id().x;
///     job.y[i] = job.factor * job.x[i];
/// }
///
/// let device = Device::best()?;
/// let x = device.upload(&[1.0, 2.0])?;
/// let mut y = device.zeros(2)?;
/// let job = Host::<Scaling> { x: &x, y: &mut y, factor: 3.0 };
/// scale::launch(&device, Grid::threads(2), job)?;
/// assert_eq!(y.read()?, [3.0, 6.0]);
/// # Ok::<(), spirl::Error>(())
/// ```
///
/// Its slices are borrowed as any others are, so one buffer cannot be both read and written.
///
/// ```compile_fail,E0502
/// # use spirl::prelude::*;
/// # #[derive(DeviceType)]
/// # struct Pair<'a> { x: &'a [f32], y: &'a mut [f32] }
/// # #[kernel(workgroup = 1)]
/// # fn copy(pair: Pair<'_>) { pair.y[0] = pair.x[0] }
/// # let device = Device::best().unwrap();
/// let mut x = device.zeros(1).unwrap();
/// copy::launch(&device, Grid::threads(1), Host::<Pair> { x: &x, y: &mut x }).unwrap();
/// ```
pub type Host<P> = <P as KernelParam>::Host;

/// Stands for a part of a parameter that holds no slice, and is the same on the host.
pub struct ByValue<T>(PhantomData<T>);

impl<T: DeviceType> KernelParam for ByValue<T> {
    type Host = T;

    fn flatten(host: &mut T, arguments: &mut Arguments<'_>) -> Result<()> {
        arguments.value(host);
        Ok(())
    }
}

/// Stands for the field at a position, in a derived impl. rustc cannot choose between two bounds
/// that differ only in their lifetimes, so each field's bound needs a type of its own. Internal.
pub struct FieldParam<const POSITION: usize, P>(PhantomData<P>);

impl<const POSITION: usize, P: KernelParam> KernelParam for FieldParam<POSITION, P> {
    type Host = P::Host;

    fn flatten<'a>(host: &'a mut P::Host, arguments: &mut Arguments<'a>) -> Result<()> {
        P::flatten(host, arguments)
    }
}

/// Stands for a reference to images, by the host's reference. Internal.
pub struct ImageRef<R>(PhantomData<R>);

/// A row is `[generics] parameter => host, the method of Arguments`.
macro_rules! references {
    ($([$($generic:tt)*] $param:ty => $host:ty, $method:ident;)*) => {$(
        impl<$($generic)*> KernelParam for $param {
            type Host = $host;

            fn flatten<'a>(host: &'a mut $host, arguments: &mut Arguments<'a>) -> Result<()> {
                arguments.$method(*host);
                Ok(())
            }
        }
    )*};
}

references! {
    ['h, T] &'h [T] => &'h dyn AsSlice<T>, slice;
    ['h, T] &'h mut [T] => &'h mut dyn AsSliceMut<T>, slice_mut;
    ['h, T] &'h T => &'h dyn AsSlice<T>, slice;
    ['h, T] &'h mut T => &'h mut dyn AsSliceMut<T>, slice_mut;
    ['h, D, F] ImageRef<&'h ImageBuffer<D, F>> => &'h ImageBuffer<D, F>, image;
    ['h, D, F] ImageRef<&'h mut ImageBuffer<D, F>> => &'h mut ImageBuffer<D, F>, image_mut;
    ['h, D, F] ImageRef<&'h ImageSet<D, F>> => &'h ImageSet<D, F>, image_set;
    ['h, D, F] ImageRef<&'h mut ImageSet<D, F>> => &'h mut ImageSet<D, F>, image_set_mut;
}

/// The macros leave these as they are, so that `(&[f32], u32)` is a `KernelParam` as it stands.
macro_rules! scalars {
    ($($ty:ty)*) => {$(
        impl KernelParam for $ty {
            type Host = Self;

            fn flatten(host: &mut Self, arguments: &mut Arguments<'_>) -> Result<()> {
                arguments.value(host);
Ok(())
            }
        }
    )*};
}

scalars!(bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

impl<P: KernelParam> KernelParam for Option<P> {
    type Host = Option<P::Host>;

    fn flatten<'a>(host: &'a mut Self::Host, arguments: &mut Arguments<'a>) -> Result<()> {
        arguments.variant(host.is_some().into());
        match host {
            Some(host) => P::flatten(host, arguments),
            None => Ok(()),
        }
    }
}

impl<P: KernelParam, const N: usize> KernelParam for [P; N] {
    type Host = [P::Host; N];

    fn flatten<'a>(host: &'a mut Self::Host, arguments: &mut Arguments<'a>) -> Result<()> {
        for element in host {
            P::flatten(element, arguments)?;
        }
        Ok(())
    }
}

macro_rules! tuples {
    ($(($($element:ident $index:tt)*))*) => {$(
        impl<$($element: KernelParam),*> KernelParam for ($($element,)*) {
            type Host = ($($element::Host,)*);

            fn flatten<'a>(host: &'a mut Self::Host, arguments: &mut Arguments<'a>) -> Result<()> {
                $($element::flatten(&mut host.$index, arguments)?;)*
                Ok(())
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0 B 1)
    (A 0 B 1 C 2)
    (A 0 B 1 C 2 D 3)
    (A 0 B 1 C 2 D 3 E 4)
    (A 0 B 1 C 2 D 3 E 4 F 5)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10)
    (A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11)
}
