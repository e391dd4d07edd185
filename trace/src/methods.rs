//! The methods of std that the compiler implements, by the type of the receiver.
//!
//! Tracing never executes these: placeholders could make them panic.

use std::ops::{Range, RangeInclusive};

use half::{bf16, f16};

use crate::{DeviceType, Scalar, Type, placeholder, tracer};

/// Lists a family's methods by their number of arguments. With `mirror`, also defines a trait that repeats them.
///
/// Method lookup reaches `f32::sqrt` from an `&f32`, or `<[T]>::len` from an array, only after passing over any
/// trait that the user implemented for the outer type. The mirrors sit just behind such traits in that order, so a
/// probe that arrives at a mirror shows that the call is std's.
macro_rules! family {
    ($list:ident [$($none:ident)*] [$($one:ident)*] [$($two:ident)*]) => {
        const $list: &[&str] = &[$(stringify!($none),)* $(stringify!($one),)* $(stringify!($two),)*];
    };
    ($list:ident [$($none:ident)*] [$($one:ident)*] [$($two:ident)*] mirror $mirror:ident $this:ty) => {
        family!($list [$($none)*] [$($one)*] [$($two)*]);

        #[allow(missing_docs, clippy::wrong_self_convention)]
        pub trait $mirror {
            $(fn $none<R: DeviceType>(self: $this) -> R { reached() })*
            $(fn $one<A, R: DeviceType>(self: $this, _: A) -> R { reached() })*
            $(fn $two<A, B, R: DeviceType>(self: $this, _: A, _: B) -> R { reached() })*
        }
    };
}

fn reached<R: DeviceType>() -> R {
    tracer::reached_mirror();
    placeholder()
}

macro_rules! mirrored {
    ($($mirror:ident for $($ty:ty)*;)*) => {$($(
        impl $mirror for &$ty {}
        impl $mirror for &mut $ty {}
    )*)*};
}

family!(INTEGER
    [count_ones count_zeros leading_zeros trailing_zeros leading_ones trailing_ones reverse_bits swap_bytes to_be to_le
     to_le_bytes to_be_bytes to_ne_bytes wrapping_neg checked_neg overflowing_neg isqrt ilog2 checked_ilog2]
    [wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_rem wrapping_shl wrapping_shr wrapping_pow
     checked_add checked_sub checked_mul checked_div checked_rem checked_shl checked_shr checked_pow
     overflowing_add overflowing_sub overflowing_mul overflowing_div overflowing_rem overflowing_shl overflowing_shr
     overflowing_pow saturating_add saturating_sub saturating_mul saturating_div saturating_pow
     div_euclid rem_euclid checked_div_euclid checked_rem_euclid wrapping_div_euclid wrapping_rem_euclid
     overflowing_div_euclid overflowing_rem_euclid rotate_left rotate_right pow abs_diff midpoint]
    []
    mirror IntegerMirror &mut Self);
family!(SIGNED
    [abs unsigned_abs wrapping_abs checked_abs overflowing_abs saturating_abs saturating_neg signum is_negative
     is_positive cast_unsigned]
    [] []
    mirror SignedMirror &mut Self);
family!(UNSIGNED
    [is_power_of_two next_power_of_two checked_next_power_of_two cast_signed]
    [div_ceil next_multiple_of is_multiple_of wrapping_add_signed checked_add_signed saturating_add_signed
     overflowing_add_signed]
    []
    mirror UnsignedMirror &mut Self);
family!(FLOAT
    [abs floor ceil trunc round round_ties_even fract sqrt cbrt recip exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan
     sin_cos asin acos atan sinh cosh tanh asinh acosh atanh to_degrees to_radians is_subnormal]
    [powi powf log hypot atan2 div_euclid rem_euclid midpoint]
    [mul_add]
    mirror FloatMirror &mut Self);
family!(ANY_FLOAT
    [to_bits to_le_bytes to_be_bytes to_ne_bytes is_nan is_infinite is_finite is_normal is_sign_positive
     is_sign_negative signum]
    [copysign min max] [clamp]
    mirror AnyFloatMirror &mut Self);
family!(HALF [to_f32 to_f64] [] [] mirror HalfMirror &mut Self);
family!(SLICE
    [len is_empty iter first last as_flattened split_first split_last]
    [get get_unchecked split_at contains chunks chunks_exact windows]
    []
    mirror SliceMirror &Self);
family!(SLICE_MUT
    [iter_mut first_mut last_mut reverse as_flattened_mut split_first_mut split_last_mut]
    [get_mut get_unchecked_mut split_at_mut copy_from_slice fill chunks_mut chunks_exact_mut]
    [swap]
    mirror SliceMutMirror &mut Self);
family!(BOOL_BY_VALUE [] [then_some] [] mirror BoolMirror &mut Self);
family!(OPTION_BY_VALUE
    [unwrap unwrap_or_default copied cloned flatten] [expect unwrap_or or xor] []
    mirror OptionMirror &mut Self);
family!(RESULT_BY_VALUE [unwrap] [expect unwrap_or] []);
family!(CHUNKS [first_chunk first_chunk_mut as_chunks as_chunks_mut] [] []);
// These take generic arguments or closures, which a mirror cannot repeat, or are found before any trait.
family!(UNMIRRORED_SLICE [into_iter] [] []);
family!(ARRAY [as_slice as_mut_slice] [map] []);
family!(NUMBER [] [min max cmp partial_cmp total_cmp] [clamp]);
family!(BOOL [] [then] []);
family!(OPTION
    [is_some is_none as_ref as_mut take]
    [unwrap_or_else map and and_then or_else filter zip is_some_and is_none_or replace]
    [map_or map_or_else]);
family!(RESULT [is_ok is_err ok err unwrap_err] [unwrap_or_else map map_err and_then is_ok_and is_err_and] []);
family!(ORDERING [is_lt is_le is_gt is_ge is_eq is_ne reverse] [] []);
family!(RANGE [is_empty] [contains] []);
family!(ITERATOR
    [into_iter next next_back len rev enumerate copied cloned sum product count min max last by_ref]
    [step_by zip skip take map filter any all for_each position find find_map reduce nth min_by max_by min_by_key
     max_by_key]
    [fold]);

mirrored! {
    IntegerMirror for u8 u16 u32 u64 usize i8 i16 i32 i64 isize;
    SignedMirror for i8 i16 i32 i64 isize;
    UnsignedMirror for u8 u16 u32 u64 usize;
    FloatMirror for f32 f64;
    AnyFloatMirror for f16 bf16 f32 f64;
    HalfMirror for f16 bf16;
    BoolMirror for bool;
}

impl<T, const N: usize> SliceMirror for [T; N] {}
impl<T, const N: usize> SliceMutMirror for [T; N] {}
impl<T> SliceMirror for &mut [T] {}
impl<T> OptionMirror for &Option<T> {}
impl<T> OptionMirror for &mut Option<T> {}
impl<T, E> OptionMirror for &Result<T, E> {}
impl<T, E> OptionMirror for &mut Result<T, E> {}

/// The mirror of `CHUNKS`, whose methods take a length.
#[allow(missing_docs)]
pub trait ChunkMirror<T: DeviceType> {
    fn first_chunk<const M: usize>(&self) -> Option<&[T; M]> {
        reached()
    }

    fn first_chunk_mut<const M: usize>(&mut self) -> Option<&mut [T; M]> {
        reached()
    }

    fn as_chunks<const M: usize>(&self) -> (&[[T; M]], &[T]) {
        reached()
    }

    fn as_chunks_mut<const M: usize>(&mut self) -> (&mut [[T; M]], &mut [T]) {
        reached()
    }
}

impl<T: DeviceType, const N: usize> ChunkMirror<T> for [T; N] {}

/// Defines a trait that takes by value what std's methods take by reference.
///
/// A user's trait that does the same is found before std's method. Beside one of these it is ambiguous, and so an error.
/// The tracer takes these calls for std's, and runs none.
macro_rules! rival {
    ($name:ident [$($none:ident)*] [$($one:ident)*] $(for [$($generics:tt)*] $ty:ty)*) => {
        #[allow(missing_docs, clippy::wrong_self_convention)]
        pub trait $name: Sized {
            $(fn $none<R: DeviceType>(self) -> R { reached() })*
            $(fn $one<A, R: DeviceType>(self, _: A) -> R { reached() })*
        }

        $(impl<$($generics)*> $name for $ty {})*
    };
}

rival!(OptionReadRival [is_some is_none as_ref] [] for [T] Option<T> for [T] &mut Option<T>);
rival!(OptionRival [as_mut take] [replace] for [T] Option<T>);
rival!(ArrayRival [as_slice] [] for [T, const N: usize] [T; N] for [T, const N: usize] &mut [T; N]);
rival!(RangeRival [is_empty] [contains]
    for [T] Range<T> for [T] &mut Range<T> for [T] RangeInclusive<T> for [T] &mut RangeInclusive<T>);
rival!(NumberRival [] [total_cmp] for [] f32 for [] f64 for [] f16 for [] bf16);

/// How sure the tracer can be that a method is std's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lookup {
    /// Wherever the receiver's type is spelled out.
    Inherent,
    /// Only if the probe arrives at a mirror.
    Mirrored,
    /// Wherever the receiver is known to have std's trait, with which a user's would be ambiguous.
    Iterator,
}

/// Says whether std has a method of this name that the compiler implements.
pub(crate) fn lookup(receiver: &Type, name: &str) -> Option<Lookup> {
    let any = |families: &[&[&str]]| families.iter().any(|family| family.contains(&name));
    let (mirrored, inherent): (&[&[&str]], &[&[&str]]) = match receiver.peeled() {
        Type::Scalar(Scalar::Bool) => (&[BOOL_BY_VALUE], &[BOOL, NUMBER]),
        Type::Scalar(scalar) if scalar.is_signed() => (&[INTEGER, SIGNED], &[NUMBER]),
        Type::Scalar(scalar) if scalar.is_int() => (&[INTEGER, UNSIGNED], &[NUMBER]),
        Type::Scalar(scalar) if scalar.is_float() => (&[FLOAT, ANY_FLOAT], &[NUMBER]),
        Type::Scalar(_) => (&[HALF, ANY_FLOAT], &[NUMBER]),
        Type::Slice(_) if any(&[SLICE]) && matches!(receiver, Type::Ref(_, true)) && receiver.depth() == 1 => {
            return Some(Lookup::Mirrored);
        }
        Type::Slice(_) => (&[], &[SLICE, SLICE_MUT, CHUNKS, UNMIRRORED_SLICE]),
        Type::Array(..) if any(&[SLICE, SLICE_MUT, CHUNKS]) => return Some(Lookup::Mirrored),
        Type::Array(..) => (&[], &[ARRAY, UNMIRRORED_SLICE]),
        Type::Adt(adt) if adt.is_std && adt.name == "Option" => (&[OPTION_BY_VALUE], &[OPTION]),
        Type::Adt(adt) if adt.is_std && adt.name == "Result" => (&[RESULT_BY_VALUE], &[RESULT]),
        Type::Adt(adt) if adt.is_std && adt.name == "Ordering" => (&[], &[ORDERING]),
        Type::Adt(adt) if adt.is_std && adt.name.starts_with("Range") && any(&[RANGE]) => {
            return Some(Lookup::Inherent);
        }
        Type::Adt(adt) if adt.is_std && adt.name.starts_with("Range") => {
            return any(&[ITERATOR]).then_some(Lookup::Iterator);
        }
        Type::Iterator => return any(&[ITERATOR]).then_some(Lookup::Iterator),
        _ => return None,
    };
    if any(mirrored) && receiver.depth() > 0 {
        return Some(Lookup::Mirrored);
    }
    (any(mirrored) || any(inherent)).then_some(Lookup::Inherent)
}
