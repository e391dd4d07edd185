//! Functions and closures that the host passes to a kernel.
//!
//! The kernel is traced with a stub in the function's place, as any device function that takes a
//! closure is. The function is traced apart from it, and the compiler joins the two.

use crate::{
    DeviceType, Site, StdCallee, TraceError, TraceErrorKind, Type,
    identity::{self, Item},
    paths, placeholder, trace,
};

/// What `launch` takes for a parameter that is bounded by `Fn`: the name of a `#[device]` function
/// or of one of std's, or a `closure!`. `Arguments` is the tuple of its parameters' types.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed to this kernel",
    label = "not a function from `{Arguments}` to `{Output}`",
    note = "pass the name of a `#[device]` function, or a closure inside `spirl::closure!(..)`, \
            with at most six parameters"
)]
pub trait DeviceFn<Arguments, Output> {
    /// Describes it to the compiler.
    #[doc(hidden)]
    fn callee(&self) -> Callee;
}

/// A closure that a kernel can call, from `closure!`. It holds copies of what it has captured.
#[derive(Clone, Copy)]
pub struct Closure<Captures, Body> {
    captures: Captures,
    /// It takes the captures and then the closure's own arguments, and has no size.
    body: Body,
}

impl<Captures, Body> Closure<Captures, Body> {
    /// For the expansion of `closure!`.
    #[doc(hidden)]
    pub fn new(captures: Captures, body: Body) -> Self {
        Self { captures, body }
    }
}

/// A [`DeviceFn`], with its type erased.
#[derive(Clone, Debug)]
pub struct Callee {
    item: Item,
    /// The types of its parameters, and that of its result.
    signature: fn() -> (Vec<Type>, Type),
    /// Calls it on placeholders. `None` if it has a size, as a function pointer and a host closure
    /// with captures do.
    call: Option<fn()>,
    /// Present if it is a `closure!`.
    pub captures: Option<Captures>,
}

/// The tuple of what a `closure!` has captured.
#[derive(Clone, Debug)]
pub struct Captures {
    /// Its type.
    pub describe: fn() -> Type,
    /// Its words. `None` if each launch passes them, after its other arguments.
    pub words: Option<Vec<u64>>,
}

/// A kernel's parameter that is a function, and what has been passed for it.
#[derive(Clone, Debug)]
pub struct FunctionArgument {
    /// Its position among all the kernel's parameters.
    pub position: usize,
    /// Its name there.
    pub name: &'static str,
    /// What has been passed.
    pub callee: Callee,
}

impl Callee {
    /// What a call of it means. A closure's function takes its captures first.
    pub fn trace(&self) -> Result<Site, TraceError> {
        let path = self.item.path;
        let is_host_closure = self.captures.is_none() && path.ends_with("{{closure}}");
        let Some(call) = self.call.filter(|_| !is_host_closure) else {
            return Err(self.refusal());
        };
        if self.captures.is_some() {
            return trace(call).map(Site::Device);
        }
        if paths::is_std(path) {
            let (operands, output) = (self.signature)();
            let callee = StdCallee::by_path(path, operands.first());
            if paths::trait_of(path).is_none() || !callee.may_be_users(&operands, &output) {
                return Ok(Site::Std { callee, output });
            }
        }
        match trace(call) {
            // A host function may call a device function, which then answers in its place.
            Ok(instance) if instance.identity.is(self.item) => Ok(Site::Device(instance)),
            Err(error) if !error.frames.is_empty() => Err(error),
            _ => Err(self.refusal()),
        }
    }

    fn refusal(&self) -> TraceError {
        TraceError {
            message: format!(
                "`{}` is not device code: pass a `#[device]` function by its name, or write a \
                 closure inside `spirl::closure!(..)`",
                self.item.path
            ),
            kind: TraceErrorKind::Unsupported,
            frames: Vec::new(),
        }
    }
}

/// A copy of a function. Tracing starts from a plain `fn()`, which has no way to carry one.
///
/// # Safety
///
/// `F` must have no size, and there must have been a value of it.
#[allow(unsafe_code)]
unsafe fn another<F: Copy + Send>() -> F {
    // SAFETY: the type has one value, which has no bytes and may be copied to any thread.
    unsafe { std::mem::zeroed() }
}

macro_rules! device_fns {
    ($(($($argument:ident)*))*) => {$(
        #[diagnostic::do_not_recommend]
        #[allow(unsafe_code)]
        impl<F, R, $($argument),*> DeviceFn<($($argument,)*), R> for F
        where
            F: Fn($($argument),*) -> R + Copy + Send,
            R: DeviceType,
            $($argument: DeviceType,)*
        {
            fn callee(&self) -> Callee {
                let call = || {
                    // SAFETY: it is called only if `F` has no size, and `self` is one.
                    let function: F = unsafe { another() };
                    function($(placeholder::<$argument>()),*);
                };
                Callee {
                    item: identity::item(self),
                    signature: || (vec![$($argument::describe()),*], R::describe()),
                    call: (size_of::<F>() == 0).then_some(call),
                    captures: None,
                }
            }
        }

        #[allow(unsafe_code)]
        impl<C, F, R, $($argument),*> DeviceFn<($($argument,)*), R> for Closure<C, F>
        where
            F: Fn(C, $($argument),*) -> R + Copy + Send,
            C: DeviceType,
            R: DeviceType,
            $($argument: DeviceType,)*
        {
            fn callee(&self) -> Callee {
                let mut words = Vec::new();
                self.captures.encode(&mut words);
                let call = || {
                    // SAFETY: it is called only if `F` has no size, and `self` holds one.
                    let body: F = unsafe { another() };
                    body(placeholder(), $(placeholder::<$argument>()),*);
                };
                Callee {
                    item: identity::item(&self.body),
                    signature: || (vec![$($argument::describe()),*], R::describe()),
                    call: (size_of::<F>() == 0).then_some(call),
                    captures: Some(Captures {
                        describe: C::describe,
                        words: Some(words),
                    }),
                }
            }
        }
    )*};
}

device_fns! {
    ()
    (A0)
    (A0 A1)
    (A0 A1 A2)
    (A0 A1 A2 A3)
    (A0 A1 A2 A3 A4)
    (A0 A1 A2 A3 A4 A5)
}
