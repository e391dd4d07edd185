//! The attributes and derives of spirl. Use them through the `spirl` crate.
//!
//! They see syntax only. A function's body stays real Rust, so rustc checks it as usual; `body`
//! adds what lets the function describe itself while it is traced.

mod atomic_element;
mod body;
mod closure;
mod derive;
mod foreign;
mod gather;
mod generics;
mod identity;
mod intrinsic;
mod item;
mod kernel;
mod markers;
mod names;
mod namesakes;
mod options;
mod siblings;
mod twin;

use proc_macro::TokenStream;
use quote::ToTokens;

use crate::options::Attribute;

/// Makes a function, or every function of an `impl` or a `trait`, callable from kernels.
///
/// It remains an ordinary Rust function on the host. Type parameters gain a `DeviceType` bound.
///
/// `#[device(foreign = Name)]` gives it the bindings of a [`foreign!`]. `#[device(crate = path)]`
/// names the `spirl` crate where a dependency has been renamed.
#[proc_macro_attribute]
pub fn device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut twin = None;
    let mut expansion = expand(item, |item| {
        let options = options::parse(arguments.into(), Attribute::Device)?;
        twin = twin::twin(&options, &item);
        item::device(&options, item)
    });
    expansion.extend(twin.map(TokenStream::from));
    expansion
}

/// Makes a function a kernel, and gives it `name::launch(queue, grid, arguments..)`,
/// `name::compile(target)` and `name::erased()`. Its doc comment is repeated on `launch`.
///
/// | Option | Meaning |
/// |---|---|
/// | `workgroup = n` or `[x, y, z]` | The invocations in a workgroup |
/// | `subgroups = n` | Instead, the subgroups in a workgroup. Their width is pinned |
/// | `subgroup_size = n` | Demands this subgroup width |
/// | `choose(N in [16, 32], ..)` | `launch` takes these const parameters at run time, from `name::CHOICES` |
/// | `fast_math` | Floats may lose NaN, infinity and signed zero, and may be reassociated |
/// | `native` | An intrinsic or a matrix that the target would emulate is an error |
/// | `foreign = Name` | Gives it the bindings of a [`foreign!`] |
/// | `crate = path` | Names the `spirl` crate where the dependency has been renamed |
///
/// Sizes are `usize` expressions, which may use const generics and `#[comptime]` parameters.
///
/// A parameter is a value, a slice or a reference that is fed from a buffer, a reference to images,
/// or a struct, a tuple or an `Option` of those. It may also be a function. A `#[comptime]` value
/// is folded into the module: `launch` takes it in its place, and `compile` after the target.
/// `spec/parameters.md` has the rules.
///
/// A kernel whose output is cut on the host needs no size, and its `launch` takes no grid.
/// `spec/tensors.md` has these:
///
/// | Parameter | Meaning |
/// |---|---|
/// | `#[each] x: &T`, `&mut T` or `T` | One element of a tensor, or one row if `T` is a `Row` |
/// | `#[index] i: usize` or `[usize; RANK]` | Which element or row that is |
/// | `c: Part<T, ROWS, COLUMNS>` | This workgroup's tile of an output |
/// | `#[shape(m, k)] a: Tensor<T, 2>` | `launch` checks that each name stands for one size |
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(item, |item| {
        kernel::kernel(options::parse(arguments.into(), Attribute::Kernel)?, item)
    })
}

/// Makes a closure that can be passed to a kernel's `launch`, for a parameter bounded by `Fn`.
///
/// Its body is device code. Write the types of its parameters. It copies the variables that it
/// uses, which must be plain values, and each launch passes them as arguments.
/// `spec/parameters.md` has an example.
///
/// `closure!(crate = path, |x: f32| ..)` names the `spirl` crate where it has been renamed.
#[proc_macro]
pub fn closure(input: TokenStream) -> TokenStream {
    syn::parse(input)
        .and_then(closure::closure)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Lets device code hold a struct or an enum.
///
/// One that holds slices can be a kernel's parameter, which the host writes as `Host::<Name>`.
/// `#[spirl(custom_param)]` leaves its `KernelParam` for you to implement.
///
/// `#[spirl(crate = path)]` names the `spirl` crate where the dependency has been renamed.
#[proc_macro_derive(DeviceType, attributes(spirl))]
pub fn derive_device_type(item: TokenStream) -> TokenStream {
    syn::parse(item)
        .and_then(derive::device_type)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Lets device code call the functions of another crate, and hold its types.
///
/// It names a `#[device]` function, or one of std's, as the body of each function. A kernel or a
/// device function that uses them says `foreign = Name` in its attribute.
///
/// ```text
/// spirl::foreign! {
///     pub struct Plane;
///
///     #[derive(Clone, PartialEq)]
///     struct geometry::Point { x: f32, y: f32 }
///
///     fn geometry::magnitude(x) = f32::abs;
///
///     impl geometry::Point {
///         const fn origin();
///         fn taxicab(&self) = taxicab;
///     }
///
///     impl Add for geometry::Point { fn add(self, other) = add; }
/// }
/// ```
///
/// `spec/crates.md` has a whole example, and all the forms.
#[proc_macro]
pub fn foreign(input: TokenStream) -> TokenStream {
    syn::parse(input)
        .and_then(foreign::foreign)
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// After an error the item stays, so that its users raise no further errors.
fn expand(
    tokens: TokenStream,
    rewrite: impl FnOnce(syn::Item) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    let Ok(mut item) = syn::parse::<syn::Item>(tokens.clone()) else {
        return tokens;
    };
    let expansion = rewrite(item.clone()).unwrap_or_else(|error| {
        markers::strip_markers(&mut item);
        let mut tokens = error.into_compile_error();
        item.to_tokens(&mut tokens);
        tokens
    });
    expansion.into()
}
