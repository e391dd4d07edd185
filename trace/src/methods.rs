//! The methods of std that the compiler implements, and the proof that a call reaches one.
//!
//! Tracing never executes these: placeholders could make them panic. A user's trait can take over
//! any of them by an earlier form of receiver, so each has a mirror, or a candidate, or both.
//! `lookup.rs` explains those.

use std::{
    cmp::Ordering,
    ops::{Range, RangeFrom, RangeInclusive, RangeTo, RangeToInclusive},
};

use half::{bf16, f16};

use crate::{
    Scalar, Type,
    lookup::{Candidate, Knowledge, Lookup, Reached, StdInherent, TakenAsIs, TakenBorrowed, key},
    witness::never,
};

/// How a method takes its receiver.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Takes {
    Value,
    Shared,
    Unique,
}

/// Methods that take their receiver in one way, and that the same types have.
struct Family {
    takes: Takes,
    names: &'static [&'static str],
}

/// Lists a family's methods by their number of arguments, and then those whose mirror needs std's
/// own signature. Defines the mirror too. Its methods take `&mut self`, which is the last position
/// of a type.
macro_rules! family {
    ($family:ident $takes:ident [$($none:ident)*] [$($one:ident)*] [$($two:ident)*]
     mirror $mirror:ident $(<$($parameter:ident),*>)?
     $({ $($exact:ident [$($generics:tt)*] ($($argument:ty),*) $(-> $length:ident)?;)* })?) => {
        const $family: Family = Family {
            takes: Takes::$takes,
            names: &[$(stringify!($none),)* $(stringify!($one),)* $(stringify!($two),)* $($(stringify!($exact),)*)?],
        };

        #[allow(missing_docs, clippy::wrong_self_convention)]
        pub trait $mirror $(<$($parameter),*>)? {
            $(fn $none(&mut self) -> Reached { never() })*
            $(fn $one<A>(&mut self, _: A) -> Reached { never() })*
            $(fn $two<A, B>(&mut self, _: A, _: B) -> Reached { never() })*
            $($(fn $exact<$($generics)*>(&mut self, $(_: $argument),*) -> Reached<$($length)?> { never() })*)?
        }
    };
}

/// Puts a mirror behind the positions of each reference to a type, for a family that std's search
/// finds after those.
macro_rules! mirror_references {
    ($($mirror:ty: $([$($generics:tt)*] $ty:ty),*;)*) => {$($(
        impl<$($generics)*> $mirror for &$ty {}
        impl<$($generics)*> $mirror for &mut $ty {}
    )*)*};
}

/// Like `mirror_references`, for a family that takes `&self`. That is found at `&T`, so its mirrors
/// stand further out.
macro_rules! mirror_outer_references {
    ($($mirror:ty: $([$($generics:tt)*] $ty:ty),*;)*) => {$($(
        impl<$($generics)*> $mirror for &&$ty {}
        impl<$($generics)*> $mirror for &mut &$ty {}
        impl<$($generics)*> $mirror for &mut $ty {}
    )*)*};
}

family!(INTEGER Value
    [count_ones count_zeros leading_zeros trailing_zeros leading_ones trailing_ones reverse_bits swap_bytes to_be to_le
     to_le_bytes to_be_bytes to_ne_bytes wrapping_neg checked_neg overflowing_neg isqrt ilog2 checked_ilog2]
    [wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_rem wrapping_shl wrapping_shr wrapping_pow
     checked_add checked_sub checked_mul checked_div checked_rem checked_shl checked_shr checked_pow
     overflowing_add overflowing_sub overflowing_mul overflowing_div overflowing_rem overflowing_shl overflowing_shr
     overflowing_pow saturating_add saturating_sub saturating_mul saturating_div saturating_pow
     div_euclid rem_euclid checked_div_euclid checked_rem_euclid wrapping_div_euclid wrapping_rem_euclid
     overflowing_div_euclid overflowing_rem_euclid rotate_left rotate_right pow abs_diff midpoint]
    []
    mirror IntegerMirror);
family!(SIGNED Value
    [abs unsigned_abs wrapping_abs checked_abs overflowing_abs saturating_abs saturating_neg signum is_negative
     is_positive cast_unsigned]
    [] []
    mirror SignedMirror);
family!(UNSIGNED Value
    [is_power_of_two next_power_of_two checked_next_power_of_two cast_signed]
    [div_ceil next_multiple_of is_multiple_of wrapping_add_signed checked_add_signed saturating_add_signed
     overflowing_add_signed]
    []
    mirror UnsignedMirror);
family!(FLOAT Value
    [abs floor ceil trunc round round_ties_even fract sqrt cbrt recip exp exp2 exp_m1 ln log2 log10 ln_1p sin cos tan
     sin_cos asin acos atan sinh cosh tanh asinh acosh atanh to_degrees to_radians is_subnormal]
    [powi powf log hypot atan2 div_euclid rem_euclid midpoint]
    [mul_add]
    mirror FloatMirror);
family!(ANY_FLOAT Value
    [to_bits to_le_bytes to_be_bytes to_ne_bytes is_nan is_infinite is_finite is_normal is_sign_positive
     is_sign_negative signum]
    [copysign min max] [clamp]
    mirror AnyFloatMirror);
family!(HALF Value [to_f32 to_f64] [] [] mirror HalfMirror);
family!(FLOAT_ORDER Shared [] [total_cmp] [] mirror FloatOrderMirror);
family!(BOOL Value [] [] [] mirror BoolMirror {
    then_some[T](T);
    then[T, F: FnOnce() -> T](F);
});
family!(ORDERING Value [is_lt is_le is_gt is_ge is_eq is_ne reverse] [] [] mirror OrderingMirror);
family!(SLICE Shared
    [len is_empty iter first last as_flattened split_first split_last]
    [get get_unchecked split_at contains chunks chunks_exact windows]
    []
    mirror SliceMirror {
    first_chunk[const N: usize]() -> N;
    as_chunks[const N: usize]() -> N;
});
family!(SLICE_MUT Unique
    [iter_mut first_mut last_mut reverse as_flattened_mut split_first_mut split_last_mut]
    [get_mut get_unchecked_mut split_at_mut copy_from_slice fill chunks_mut chunks_exact_mut]
    [swap]
    mirror SliceMutMirror {
    first_chunk_mut[const N: usize]() -> N;
    as_chunks_mut[const N: usize]() -> N;
});
family!(ARRAY Value [] [] [] mirror ArrayMirror<T> {
    map[F: FnMut(T) -> U, U](F);
});
family!(ARRAY_SHARED Shared [as_slice] [] [] mirror ArraySharedMirror);
family!(ARRAY_UNIQUE Unique [as_mut_slice] [] [] mirror ArrayUniqueMirror);
family!(OPTION Value
    [unwrap unwrap_or_default copied cloned flatten] [expect unwrap_or or xor] []
    mirror OptionMirror<T> {
    and[U](Option<U>);
    zip[U](Option<U>);
    unwrap_or_else[F: FnOnce() -> T](F);
    or_else[F: FnOnce() -> Option<T>](F);
    map[U, F: FnOnce(T) -> U](F);
    and_then[U, F: FnOnce(T) -> Option<U>](F);
    filter[F: FnOnce(&T) -> bool](F);
    is_some_and[](impl FnOnce(T) -> bool);
    is_none_or[](impl FnOnce(T) -> bool);
    map_or[U, F: FnOnce(T) -> U](U, F);
    map_or_else[U, D: FnOnce() -> U, F: FnOnce(T) -> U](D, F);
});
family!(OPTION_SHARED Shared [is_some is_none as_ref] [] [] mirror OptionSharedMirror);
family!(OPTION_UNIQUE Unique [as_mut take] [replace] [] mirror OptionUniqueMirror);
family!(RESULT Value [unwrap ok err unwrap_err] [expect unwrap_or] [] mirror ResultMirror<T, E> {
    unwrap_or_else[F: FnOnce(E) -> T](F);
    map[U, F: FnOnce(T) -> U](F);
    map_err[U, F: FnOnce(E) -> U](F);
    and_then[U, F: FnOnce(T) -> Result<U, E>](F);
    is_ok_and[F: FnOnce(T) -> bool](F);
    is_err_and[F: FnOnce(E) -> bool](F);
});
family!(RESULT_SHARED Shared [is_ok is_err] [] [] mirror ResultSharedMirror);
family!(RANGE Shared [is_empty] [] [] mirror RangeMirror {
    contains[U: ?Sized](&U);
});
family!(ITERATOR_UNIQUE Unique [next next_back by_ref] [nth] [] mirror IteratorMirror<T> {
    any[F: FnMut(T) -> bool](F);
    all[F: FnMut(T) -> bool](F);
    position[F: FnMut(T) -> bool](F);
    find[F: FnMut(&T) -> bool](F);
    find_map[U, F: FnMut(T) -> Option<U>](F);
});
family!(CLONE Shared [clone] [] [] mirror CloneMirror);

mirror_references! {
    IntegerMirror: [] u8, [] u16, [] u32, [] u64, [] usize, [] i8, [] i16, [] i32, [] i64, [] isize;
    SignedMirror: [] i8, [] i16, [] i32, [] i64, [] isize;
    UnsignedMirror: [] u8, [] u16, [] u32, [] u64, [] usize;
    FloatMirror: [] f32, [] f64;
    AnyFloatMirror: [] f16, [] bf16, [] f32, [] f64;
    HalfMirror: [] f16, [] bf16;
    BoolMirror: [] bool;
    OrderingMirror: [] Ordering;
    SliceMirror: [T, const N: usize] [T; N];
    SliceMutMirror: [T, const N: usize] [T; N], [T] [T];
    ArrayMirror<T>: [T, const N: usize] [T; N];
    ArrayUniqueMirror: [T, const N: usize] [T; N];
    OptionMirror<T>: [T] Option<T>;
    OptionUniqueMirror: [T] Option<T>;
    ResultMirror<T, E>: [T, E] Result<T, E>;
}

mirror_outer_references! {
    FloatOrderMirror: [] f16, [] bf16, [] f32, [] f64;
    SliceMirror: [T] [T];
    ArraySharedMirror: [T, const N: usize] [T; N];
    OptionSharedMirror: [T] Option<T>;
    ResultSharedMirror: [T, E] Result<T, E>;
    RangeMirror: [T] Range<T>, [T] RangeInclusive<T>, [T] RangeFrom<T>, [T] RangeTo<T>, [T] RangeToInclusive<T>;
}

impl<I: Iterator> IteratorMirror<I::Item> for &I {}
impl<T: ?Sized> CloneMirror for &mut T {}

/// `[name/arguments ..] for [generics] type, ..` says where each of these methods applies.
macro_rules! inherent {
    ($($methods:tt for $($generics:tt $ty:ty),*;)*) => { $($(inherent!(@ $methods $generics $ty);)*)* };
    (@ [$($name:ident / $count:literal)*] $generics:tt $ty:ty) => { $(inherent!(@ $name $count $generics $ty);)* };
    (@ $name:ident $count:literal [$($generics:tt)*] $ty:ty) => {
        impl<$($generics)*> StdInherent<{ key(stringify!($name)) }, $count> for $ty {
            type Owner = Self;
        }
    };
}

inherent! {
    [total_cmp/1] for [] f16, [] bf16, [] f32, [] f64;
    [len/0 is_empty/0 iter/0 first/0 last/0 split_first/0 split_last/0 first_chunk/0 as_chunks/0
     get/1 get_unchecked/1 split_at/1 contains/1 chunks/1 chunks_exact/1 windows/1
     iter_mut/0 first_mut/0 last_mut/0 reverse/0 split_first_mut/0 split_last_mut/0 first_chunk_mut/0 as_chunks_mut/0
     get_mut/1 get_unchecked_mut/1 split_at_mut/1 copy_from_slice/1 fill/1 chunks_mut/1 chunks_exact_mut/1 swap/2]
        for [T] [T], [T, const N: usize] [T; N];
    [as_flattened/0 as_flattened_mut/0]
        for [T, const M: usize] [[T; M]], [T, const M: usize, const N: usize] [[T; M]; N];
    [as_slice/0 as_mut_slice/0] for [T, const N: usize] [T; N];
    [is_some/0 is_none/0 as_ref/0 as_mut/0 take/0 replace/1] for [T] Option<T>;
    [copied/0 cloned/0] for [T] Option<&T>, [T] Option<&mut T>;
    [flatten/0] for [T] Option<Option<T>>;
    [is_ok/0 is_err/0] for [T, E] Result<T, E>;
    [is_empty/0 contains/1] for [T: PartialOrd] Range<T>, [T: PartialOrd] RangeInclusive<T>;
    [contains/1] for [T: PartialOrd] RangeFrom<T>, [T: PartialOrd] RangeTo<T>, [T: PartialOrd] RangeToInclusive<T>;
}

/// The methods that take `self` and that only some `Option`s have.
const CONDITIONAL: [&str; 3] = ["copied", "cloned", "flatten"];

/// `Trait: how [name/arguments ..]` lists the methods of one of std's traits that take their
/// receiver in one way.
macro_rules! provided {
    ($($bound:ident: $takes:tt [$($name:ident / $count:literal)*];)*) => {
        $($(provided!(@ $bound $takes $name $count);)*)*
    };
    (@ $bound:ident (self) $name:ident $count:literal) => {
        impl<T: $bound, O> TakenAsIs<{ key(stringify!($name)) }, $count, O> for T {}
    };
    (@ $bound:ident (& $($mutable:ident)?) $name:ident $count:literal) => {
        impl<T: $bound, O> TakenAsIs<{ key(stringify!($name)) }, $count, O> for &$($mutable)? T {}
        impl<T: $bound> TakenBorrowed<{ key(stringify!($name)) }, $count> for T {}
    };
}

provided! {
    Clone: (&) [clone/0];
    Ord: (self) [min/1 max/1 clamp/2];
    Ord: (&) [cmp/1];
    PartialOrd: (&) [partial_cmp/1];
    IntoIterator: (self) [into_iter/0];
    Iterator: (self) [
        rev/0 enumerate/0 copied/0 cloned/0 sum/0 product/0 count/0 min/0 max/0 last/0 step_by/1 zip/1 skip/1 take/1
        map/1 filter/1 for_each/1 reduce/1 min_by/1 max_by/1 min_by_key/1 max_by_key/1 fold/2
    ];
    Iterator: (&mut) [next/0 by_ref/0 nth/1 any/1 all/1 position/1 find/1 find_map/1];
    DoubleEndedIterator: (&mut) [next_back/0];
    ExactSizeIterator: (&) [len/0];
}

impl<T: Into<O>, O> TakenAsIs<{ key("into") }, 0, O> for T {}

/// The families of inherent methods that a type has, behind any references.
fn families(ty: &Type) -> &'static [Family] {
    match ty.peeled() {
        Type::Scalar(Scalar::Bool) => &[BOOL],
        Type::Scalar(scalar) if scalar.is_signed() => &[INTEGER, SIGNED],
        Type::Scalar(scalar) if scalar.is_int() => &[INTEGER, UNSIGNED],
        Type::Scalar(scalar) if scalar.is_float() => &[FLOAT, ANY_FLOAT, FLOAT_ORDER],
        Type::Scalar(_) => &[HALF, ANY_FLOAT, FLOAT_ORDER],
        Type::Slice(_) => &[SLICE, SLICE_MUT],
        Type::Array(..) => &[ARRAY, ARRAY_SHARED, ARRAY_UNIQUE, SLICE, SLICE_MUT],
        Type::Adt(adt) if adt.is_std && adt.name == "Option" => {
            &[OPTION, OPTION_SHARED, OPTION_UNIQUE]
        }
        Type::Adt(adt) if adt.is_std && adt.name == "Result" => &[RESULT, RESULT_SHARED],
        Type::Adt(adt) if adt.is_std && adt.name == "Ordering" => &[ORDERING],
        Type::Adt(adt) if adt.is_std && adt.name.starts_with("Range") => &[RANGE],
        _ => &[],
    }
}

impl Family {
    fn has(&self, name: &str) -> bool {
        self.names.contains(&name)
    }
}

/// How the innermost reference of a type holds its referent, or [`Takes::Value`] if there is none.
fn innermost(ty: &Type) -> Takes {
    match ty {
        Type::Ref(referent, _) if ty.depth() > 1 => innermost(&referent()),
        Type::Ref(_, true) => Takes::Unique,
        Type::Ref(_, false) => Takes::Shared,
        _ => Takes::Value,
    }
}

impl Lookup {
    /// Whether the call is sure to reach a method of std that the compiler implements, `clone` and
    /// `into` aside.
    pub(crate) fn reaches_std(&self, receiver: &Type, name: &str) -> bool {
        if let Some(family) = families(receiver).iter().find(|family| family.has(name)) {
            return self.knowledge == Knowledge::Builtin
                && self.reaches_inherent(receiver, name, family.takes);
        }
        let is_implemented = match receiver.peeled() {
            Type::Scalar(_) => matches!(name, "min" | "max" | "clamp" | "cmp" | "partial_cmp"),
            Type::Slice(_) | Type::Array(..) => name == "into_iter",
            Type::Adt(adt) if !adt.is_std || !adt.name.starts_with("Range") => false,
            Type::Adt(_) | Type::Iterator => {
                !matches!(name, "clone" | "into" | "cmp" | "partial_cmp" | "clamp")
            }
            _ => false,
        };
        is_implemented && self.reaches_trait(receiver, name)
    }

    fn reaches_inherent(&self, receiver: &Type, name: &str, takes: Takes) -> bool {
        let passes_references = receiver.depth() == 0 || self.reaches_mirror;
        let applies = self.candidate == Candidate::StdInherent;
        if takes == Takes::Value {
            return passes_references && (applies || !CONDITIONAL.contains(&name));
        }
        let Some(borrowing) = self.borrowing.filter(|_| applies) else {
            return false;
        };
        let owner = receiver.peeled();
        let held = innermost(receiver);
        let unsizes = matches!(owner, Type::Array(..)) && (SLICE.has(name) || SLICE_MUT.has(name));
        if held == takes && !unsizes {
            return receiver.depth() == 1 || self.reaches_mirror;
        }
        let passes_value = borrowing.is_borrowed || matches!(owner, Type::Slice(_));
        let passes_shared = borrowing.shared_reaches_mirror || takes == Takes::Shared && !unsizes;
        let passes_unique = borrowing.unique_reaches_mirror || held != Takes::Unique && !unsizes;
        passes_references && passes_value && passes_shared && passes_unique
    }

    /// Whether the call is sure to reach the method of that name in one of std's traits.
    pub(crate) fn reaches_trait(&self, receiver: &Type, name: &str) -> bool {
        // The candidate for `clone` is that of the type behind any `&mut`.
        if CLONE.has(name) && matches!(receiver, Type::Ref(_, true)) && !self.reaches_mirror {
            return false;
        }
        match (self.candidate, self.borrowing) {
            (Candidate::TakenAsIs, _) => true,
            (Candidate::TakenBorrowed, Some(borrowing)) => {
                borrowing.is_borrowed
                    && (borrowing.shared_reaches_mirror || !ITERATOR_UNIQUE.has(name))
            }
            _ => false,
        }
    }
}
