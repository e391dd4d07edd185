//! What tracing makes of a device function.

use std::any::TypeId;

use spirl_stdlib::{Comparison, StdFn};

use crate::{
    StdCallee, Type,
    callee::{Dereferenced, Operand},
    defaults::DefaultValue,
    gather::Gatherer,
    identity::Identity,
    lookup::leads::Lead,
    tree::{self, Function},
};

/// A device function with its generic arguments chosen.
#[derive(Debug)]
pub struct Instance {
    /// The syntax.
    pub function: &'static Function,
    /// The type of each slot.
    pub types: Vec<Type>,
    /// What each site turned out to be.
    pub sites: Vec<Site>,
    /// The binding that each use refers to.
    pub uses: Vec<tree::Binding>,
    /// The type of each parameter. A closure's is `()`.
    pub params: Vec<Type>,
    /// The return type.
    pub output: Type,
    /// The ways to the implicit methods of the types that it iterates over or constructs.
    pub leads: Vec<Lead>,
    /// The type of each foreign function that a body or a constant stands for at its sites.
    pub bound: Vec<TypeId>,
    pub(crate) identity: Identity,
    /// The type of each parameter, as a probe compares it.
    pub(crate) operands: Vec<Operand>,
    pub(crate) result: Operand,
    pub(crate) defaults: Vec<DefaultValue>,
    pub(crate) gatherers: Vec<(tree::Site, Gatherer)>,
}

impl Instance {
    /// For the callee of a comparison, the comparison that it computes. That may not be the one
    /// that is written, as `!=` may run `eq`. `partial_cmp` gives `None`.
    pub fn comparison(&self) -> Option<Comparison> {
        Comparison::named(self.function.name)
    }
}

/// A call, an operator or a constant, resolved.
#[derive(Debug)]
pub enum Site {
    /// A value that is known now.
    Constant {
        /// Its type.
        ty: Type,
        /// The value, as [`crate::DeviceType::encode`] writes it.
        words: Vec<u64>,
    },
    /// A call of a device function, which an operator may be too.
    Device(&'static Instance),
    /// A call of a function or a method of std.
    Std {
        /// Which it is.
        callee: StdCallee,
        /// The type of its result.
        output: Type,
    },
    /// An operator or an index whose impl is std's or a derive's.
    Builtin,
    /// A compound assignment on two primitives. Unlike a call of a trait's method, it evaluates its
    /// right side first.
    Primitive,
    /// A method call or an index that goes through a user's `Deref`.
    Dereferenced(Dereferenced),
    /// The source of a `for`, which has this type.
    Source(Type),
    /// A `print!` or a `println!`.
    Print(crate::print::Print),
}

impl Site {
    /// A call of a function that is in the table.
    pub(crate) fn listed(function: StdFn, output: Type) -> Self {
        let callee = StdCallee::Listed(function);
        Self::Std { callee, output }
    }
}
