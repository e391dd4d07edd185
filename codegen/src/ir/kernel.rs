//! A kernel, and the tables that its instructions refer to.

use std::{collections::BTreeMap, sync::Arc};

use spirl_trace::print::Print;

use super::{
    Block, Dispatch, Location, Root, Type,
    intrinsic::{ImageParam, Task},
};
use crate::Fault;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            /// The position in its table.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

handles! {
    /// An index into [`Kernel::values`].
    Value,
    /// An index into [`Kernel::vars`].
    Var,
    /// Names one block or loop. All are below [`Kernel::labels`].
    Label,
}

/// A whole kernel.
///
/// Its tables may hold entries that the body no longer uses, so to learn what a kernel uses, walk
/// its body.
#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The name of the Rust function.
    pub name: &'static str,
    /// Invocations in a workgroup, on each axis.
    pub workgroup: [u32; 3],
    /// Set when the kernel depends on its subgroups. They then have this width.
    pub subgroup_size: Option<u32>,
    /// How the device runs those workgroups and subgroups.
    pub dispatch: Dispatch,
    /// Whether floats may lose NaN, infinity, signed zero and their order of evaluation.
    pub fast_math: bool,
    /// Whether it is an error for an intrinsic to be emulated.
    pub native: bool,
    /// Whether no loop may be unrolled: because its control flow is deep enough as it is, or
    /// because its matrices are in loops to spare the driver's time.
    pub stays_rolled: bool,
    /// Whether it has matrices of a workgroup that the `tiles` pass deals out, and not the driver.
    pub deals_tiles: bool,
    /// Whether that pass has counted on NVIDIA's layout of 16×16 matrices, which the simulator then
    /// has to follow.
    pub counts_on_quads: bool,
    /// Whether its matrices are Intel's plain vectors, of which each lane holds a column. The
    /// emitter and the simulator then follow that layout.
    pub is_in_columns: bool,
    /// Whether the source asks for the large register file of Intel's GPUs.
    pub wants_large_register_file: bool,
    /// The words of a launch's arguments.
    pub params: Vec<Param>,
    /// The name of the Rust parameter that each word is part of. Words that the compiler adds come
    /// last, and have none.
    pub param_names: Vec<&'static str>,
    /// The name of each [`Root::Buffer`] that has one.
    pub buffer_names: BTreeMap<u32, &'static str>,
    /// The buffers that stand for a reference to one value. A launch checks that each has one.
    pub references: Vec<u32>,
    /// The buffers that stand for images.
    pub images: Vec<ImageParam>,
    /// Workgroup memory, named by [`Root::Shared`].
    pub shared: Vec<Shared>,
    /// The table behind [`Var`].
    pub vars: Vec<VarInfo>,
    /// The table behind [`Value`].
    pub values: Vec<ValueInfo>,
    /// The number of [`Label`]s.
    pub labels: u32,
    /// The faults that [`Check`](super::Op::Check) and [`Report`](super::Op::Report) name.
    pub faults: Vec<Fault>,
    /// The checks that range analysis could not drop: each one's fault, and where it is.
    pub checks: Vec<(u32, Location)>,
    /// The intrinsics that got their portable bodies, and where each is called.
    pub emulated: Vec<(&'static str, Location)>,
    /// The functions that an FPGA's task sequences call, and those that decode blocks of a matrix.
    pub tasks: Vec<Arc<Task>>,
    /// The calls of `print!` and `println!`, in the order of their ids.
    pub prints: Vec<&'static Print>,
    /// If there are any prints, the index of the [log](crate::log) among [`Kernel::params`].
    pub log: u32,
    /// The code.
    pub body: Block,
}

impl Kernel {
    /// The number of invocations in a workgroup.
    pub fn invocations(&self) -> u32 {
        self.workgroup.iter().product()
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.values[value.index()].ty
    }

    /// The bits of a value, if it is a constant.
    pub fn constant(&self, value: Value) -> Option<u64> {
        self.values[value.index()].constant
    }

    /// Makes room for the result of a new instruction, or for a constant.
    pub fn add_value(&mut self, ty: Type, constant: Option<u64>) -> Value {
        self.values.push(ValueInfo { ty, constant });
        Value(self.values.len() as u32 - 1)
    }

    /// Declares a private array.
    pub fn add_var(&mut self, ty: Type, len: u32) -> Var {
        self.vars.push(VarInfo {
            ty,
            len,
            table: None,
        });
        Var(self.vars.len() as u32 - 1)
    }

    /// Every variable, with its entry in the table.
    pub fn variables(&self) -> impl Iterator<Item = (Var, &VarInfo)> {
        (0..).map(Var).zip(&self.vars)
    }

    /// Declares an allocation of workgroup memory.
    pub fn add_shared(&mut self, shared: Shared) -> Root {
        self.shared.push(shared);
        Root::Shared(self.shared.len() as u32 - 1)
    }

    /// Adds to [`Kernel::emulated`].
    pub fn note_emulated(&mut self, name: &'static str, at: Location) {
        if !self.emulated.contains(&(name, at)) {
            self.emulated.push((name, at));
        }
    }

    /// Makes a label that nothing uses yet.
    pub fn add_label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }
}

/// What is known of a [`Value`] without finding its instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueInfo {
    /// Its type.
    pub ty: Type,
    /// The bits of a constant, zero-extended. A constant is a scalar, has no instruction, and is
    /// visible everywhere.
    pub constant: Option<u64>,
}

/// A private array. A plain variable has length 1.
#[derive(Clone, Debug)]
pub struct VarInfo {
    /// The type of an element.
    pub ty: Type,
    /// The number of elements.
    pub len: u32,
    /// The contents of a constant table, which is never set. Other variables start with unspecified
    /// contents.
    pub table: Option<Vec<u64>>,
}

impl VarInfo {
    /// Whether it is a single element that can be set: neither an array nor a table.
    pub fn is_plain(&self) -> bool {
        self.len == 1 && self.table.is_none()
    }
}

/// One word of a launch's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Param {
    /// An `I32` or an `I64`, read by [`Op::Param`](super::Op::Param).
    Scalar(Type),
    /// The start of a slice, named by [`Root::Buffer`]. The next parameter is its length in
    /// elements.
    Buffer {
        /// Whether the kernel took it as `&mut`.
        writable: bool,
        /// The size of one element.
        element_bytes: u32,
    },
}

/// An allocation of workgroup memory. It starts on a 16-byte boundary, with unspecified contents.
#[derive(Clone, Debug)]
pub struct Shared {
    /// Its size, a multiple of 16.
    pub bytes: u32,
    /// Where the source asks for it.
    pub at: Location,
    /// The first variable that refers to it.
    pub name: Option<&'static str>,
    /// If it is an array, the size of an element at each level of nesting, from the outermost.
    pub strides: Vec<u32>,
}

impl Shared {
    /// An allocation with no name and no shape.
    pub fn new(bytes: u32, at: Location) -> Self {
        Self {
            bytes,
            at,
            name: None,
            strides: Vec::new(),
        }
    }
}
