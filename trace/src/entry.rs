//! What `#[kernel]` hands to the compiler.

use std::any::TypeId;

use spirl_stdlib::MathsFn;

use crate::Scalar;

/// An operation of std on floats that is written as device code, in `spirl-intrinsics`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Portable {
    /// A method, such as `tanh`.
    Method(MathsFn),
    /// The operator `%`.
    Remainder,
}

/// Finds a portable body for `f32` or `f64`. Calling the result while tracing calls that body on
/// placeholders. The compiler does not depend on the crate of those bodies, so each kernel brings
/// this with it.
pub type Library = fn(Scalar, Portable) -> Option<fn()>;

/// How a kernel states the size of its workgroups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WorkgroupSize {
    /// Invocations on each axis.
    Size([usize; 3]),
    /// A number of full subgroups, along x.
    Subgroups(usize),
    /// At least this many. The compiler adds more if the kernel's tiles need their registers.
    ForTiles(usize),
    /// Invocations along x, which call the user's function for each of their elements. It may not
    /// ask where it is, or work with other invocations.
    Alone(usize),
}

/// What a launch has told the compiler about one word of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Known {
    /// The word's position.
    pub word: u32,
    /// What holds for it.
    pub fact: Fact,
}

/// What may be [`Known`] about a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    /// It has this value.
    Is(u64),
    /// It is a multiple of this power of two.
    MultipleOf(u64),
    /// It is the tag of an enum that holds this variant, and no other variant's words follow.
    Variant(u64),
}

/// One instance of a kernel: its generic arguments are chosen, and its `#[comptime]` values too.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The function's name.
    pub name: &'static str,
    /// Differs between kernels, and between the generic instances of one.
    pub id: TypeId,
    /// Calls the kernel on placeholders.
    pub call: fn(),
    /// Where the portable bodies come from.
    pub library: Library,
    /// The size of a workgroup.
    pub workgroup: WorkgroupSize,
    /// The subgroup width that the kernel demands.
    pub subgroup_size: Option<usize>,
    /// Whether floats may lose NaN, infinity, signed zero and their order of evaluation.
    pub fast_math: bool,
    /// Whether an intrinsic that the target would emulate is an error.
    pub native: bool,
    /// Lists the parameters that are neither `#[comptime]` nor functions.
    pub parameters: fn() -> Vec<crate::Parameter>,
    /// Which parameters are `#[comptime]`.
    pub is_comptime: &'static [bool],
    /// The values of those parameters, encoded one after another.
    pub comptime: Vec<u64>,
    /// The parameters that are functions.
    pub functions: Vec<crate::FunctionArgument>,
    /// What it may assume of its other arguments, by rising position.
    pub known: Vec<Known>,
}

/// The identity of a value's type, which need not be `'static`.
pub fn type_id_of<T>(_: &T) -> TypeId {
    typeid::of::<T>()
}
