//! What `foreign!` expands to: device bodies for the functions of other crates, and descriptions of
//! their types.
//!
//! A foreign function cannot answer a probe. So each `foreign!` makes a [`Table`] that pairs such
//! functions with their *bodies*, and a device function hands the tracer the tables that it uses.
//! Where the tracer can tell that a site calls one of those functions, it probes the body instead.
//!
//! | Module | Job |
//! |---|---|
//! | [`held`] | Lets a function hold a type that cannot implement `DeviceType` |
//! | [`question`] | Asks rustc whether a method call reaches a bound method |
//! | `crates` | `DeviceType` for the types of the crates that spirl has features for |
//! | `tracer/foreign.rs` | Matches sites with bindings |

#[cfg(any(feature = "glam", feature = "num-complex"))]
mod crates;
pub mod held;
pub mod question;

use std::{
    any::{TypeId, type_name},
    marker::PhantomData,
};

use self::held::Held;
use crate::{callee::Operand, identity::Item};

/// The struct that a `foreign!` declares, which names its bindings.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of bindings",
    note = "`foreign = ..` takes the struct that a `spirl::foreign!` declares"
)]
pub trait Foreign {
    /// The bindings.
    const TABLES: &'static [&'static Table];
}

/// What one `foreign!` declares.
pub struct Table {
    /// Its functions.
    pub functions: &'static [Binding],
    /// Its types.
    pub types: &'static [TypeId],
}

/// One foreign function, with its generic arguments chosen, and what stands for it.
#[derive(Clone, Copy)]
pub struct Binding {
    /// The function's name.
    pub name: &'static str,
    /// The function's own type.
    pub function: TypeId,
    /// How it can be called, other than by its path.
    pub syntax: Syntax,
    /// The function itself, where the tracer has to run it.
    pub original: Option<&'static dyn Runnable>,
    /// What a device does in its place.
    pub stand_in: StandIn,
}

/// How a foreign function can be called, other than by its path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// In no other way.
    Path,
    /// As an inherent method.
    Inherent,
    /// As a method of the trait whose path has this [key](spirl_stdlib::key).
    Trait(u64),
    /// As one of std's operators, or by `into`.
    Operator {
        /// Whether it also stands for the impls on references, and for the compound assignment.
        is_every_form: bool,
    },
}

/// What a device does in place of a foreign function.
#[derive(Clone, Copy)]
pub enum StandIn {
    /// It takes the value that the function gives on the host.
    Constant,
    /// It calls a device function, or a function of std.
    Body {
        /// Which function that is.
        function: Named,
        /// The function.
        pointer: &'static dyn Runnable,
    },
}

/// An [`Item`] that can be made in a constant, as its path cannot.
#[derive(Clone, Copy)]
pub struct Named {
    id: TypeId,
    path: fn() -> &'static str,
}

impl Named {
    /// That of a function.
    pub const fn of<F: 'static>(_: &F) -> Self {
        Self {
            id: TypeId::of::<F>(),
            path: type_name::<F>,
        }
    }

    pub(crate) fn item(&self) -> Item {
        Item {
            id: self.id,
            path: (self.path)(),
        }
    }
}

/// The type of a function.
pub const fn id<F: 'static>(_: &F) -> TypeId {
    TypeId::of::<F>()
}

/// Gives `second`, which rustc must coerce to the type of `first`. So a body has the signature of
/// its function, and that decides the body's generic arguments.
pub const fn like<P: Copy>(_first: P, second: P) -> P {
    second
}

/// A function that can be called on placeholders.
pub trait Runnable: Sync {
    /// The types of its parameters.
    fn operands(&self) -> Vec<Operand>;

    /// The type of its result.
    fn result(&self) -> Operand;

    /// Calls it, and gives its result as words.
    fn run(&self) -> Vec<u64>;
}

/// A function pointer, so that all the functions of one signature share their code. `Routes` says
/// how each type in it is [`Held`].
pub struct Pointer<P, Tag, Routes>(P, PhantomData<fn() -> (Tag, Routes)>);

impl<P, Tag, Routes> Pointer<P, Tag, Routes> {
    /// Wraps a pointer.
    pub const fn new(pointer: P) -> Self
    where
        Self: Runnable,
    {
        Self(pointer, PhantomData)
    }
}

pub(crate) fn operand<T: Held<Tag, Route>, Tag, Route>() -> Operand {
    Operand::new(type_name::<T>(), T::steps, T::describe())
}

macro_rules! runnable {
    ($(($($parameter:ident $route:ident)*))*) => {$(
        impl<Tag, Output, Route, $($parameter, $route),*> Runnable
            for Pointer<fn($($parameter),*) -> Output, Tag, (Route, $($route),*)>
        where
            Output: Held<Tag, Route>,
            $($parameter: Held<Tag, $route>,)*
        {
            fn operands(&self) -> Vec<Operand> {
                vec![$(operand::<$parameter, Tag, $route>()),*]
            }

            fn result(&self) -> Operand {
                operand::<Output, Tag, Route>()
            }

            fn run(&self) -> Vec<u64> {
                let mut words = Vec::new();
                (self.0)($(*$parameter::placeholder()),*).encode(&mut words);
                words
            }
        }
    )*};
}

runnable! {
    ()
    (A Ra)
    (A Ra B Rb)
    (A Ra B Rb C Rc)
    (A Ra B Rb C Rc D Rd)
    (A Ra B Rb C Rc D Rd E Re)
    (A Ra B Rb C Rc D Rd E Re F Rf)
    (A Ra B Rb C Rc D Rd E Re F Rf G Rg)
    (A Ra B Rb C Rc D Rd E Re F Rf G Rg H Rh)
}

/// Adds to a refusal that names one of the crates which spirl has a feature for.
pub(crate) fn with_advice(message: String) -> String {
    const CRATES: [&str; 4] = ["glam", "libm", "num_complex", "num_traits"];
    let is_named = |name: &&str| {
        let starts = ["`", "`&", "`&mut ", " as "];
        starts
            .iter()
            .any(|start| message.contains(&format!("{start}{name}::")))
    };
    match CRATES.into_iter().find(is_named) {
        Some(name) => format!(
            "{message}. spec/crates.md lists what spirl's feature `{}` covers, and says how to \
             bind more",
            name.replace('_', "-")
        ),
        None => message,
    }
}
