//! `#[kernel]`: a device function, and a type of the same name that holds `launch` and `compile`.
//!
//! Functions and types have separate namespaces, so `scale` and `scale::launch` both resolve. In
//! outline, `fn scale(factor: f32, x: &mut [f32])` becomes:
//!
//! ```text
//! fn scale(factor: f32, x: &mut [f32]) { /* as under #[device] */ }
//!
//! enum scale {}
//!
//! impl scale {
//!     fn launch(queue: &impl Queue, grid: impl AsGrid, factor: f32, x: &mut impl AsSliceMut<f32>)
//!     fn compile(target: &Target) -> Result<Module>
//!     fn erased() -> ErasedKernel
//!     fn entry() -> Entry
//! }
//! ```
//!
//! The first three hand the `Entry` on. It holds the attribute's options, the `#[comptime]` values,
//! and a closure that calls the function on placeholders, which is where tracing starts.
//!
//! A kernel that has a `Part` takes no grid (`parts`), and nor does one that has `#[each]`
//! (`each`).

mod choices;
mod each;
mod function;
mod host_form;
mod outputs;
mod param;
mod parts;
mod shapes;
mod shared_len;
mod spelling;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{Attribute, Error, Expr, FnArg, Generics, Item, ItemFn, Meta, ReturnType, parse_quote};

use self::choices::Choices;
pub use self::choices::Listed;
pub use self::host_form::host_form;
pub use self::outputs::has_output;
use self::param::Param;
use self::shapes::Shapes;
pub use self::spelling::ungrouped;
use crate::identity::{self, Home};
use crate::{generics, item, names, options::Options};

pub fn kernel(mut options: Options, item: Item) -> syn::Result<TokenStream> {
    let Item::Fn(mut function) = item else {
        return Err(Error::new(Span::call_site(), "`#[kernel]` goes on a `fn`"));
    };
    if let ReturnType::Type(_, ty) = &function.sig.output {
        let advice = "a kernel returns nothing; write its results to a `&mut` slice";
        return Err(Error::new_spanned(ty, advice));
    }
    let choices = Choices::new(std::mem::take(&mut options.choose), &function.sig.generics)?;
    if each::has_each(&function) {
        return each::kernel(options, function, choices);
    }
    shared_len::rewrite(&mut function, &options.root())?;

    let workgroup = match parts::default_subgroups(&options, &function.sig) {
        Some(count) => quote!(ForTiles(#count)),
        None => workgroup(&options)?,
    };
    let shapes = Shapes::take(&mut function.sig)?;
    let width = &options.subgroup_size;
    let mut params = Vec::new();
    for (position, input) in function.sig.inputs.iter_mut().enumerate() {
        let param = Param::parse(position, input, &function.sig.generics, &options)?;
        // A parameter that only sizes the workgroup is not unused.
        if let FnArg::Typed(input) = input
            && names::mentions(quote!(#workgroup #width), &param.name.to_string())
        {
            input.attrs.push(parse_quote!(#[allow(unused_variables)]));
        }
        params.push(param);
    }
    let mut output_checks = TokenStream::new();
    if params.iter().any(Param::is_part) {
        let generics = &function.sig.generics;
        output_checks = outputs::refuse_shared(params.iter(), generics, &options.private())?;
    }
    item::function(
        &options,
        &mut function.attrs,
        &mut function.sig,
        &mut function.block,
        &Home::Free,
    )?;
    let kernel = Kernel {
        output_checks,
        ..Kernel::new(options, workgroup, function, params, shapes)
    };
    Ok(kernel.expand(choices.as_ref()))
}

/// The variant of `trace`'s `Workgroup` that the options ask for.
fn workgroup(options: &Options) -> syn::Result<TokenStream> {
    match (&options.workgroup, &options.subgroups) {
        (Some(Expr::Array(sizes)), None) if (1..=3).contains(&sizes.elems.len()) => {
            let padding = (sizes.elems.len()..3).map(|_| quote!(1));
            let sizes = sizes.elems.iter();
            Ok(quote!(Size([#(#sizes,)* #(#padding),*])))
        }
        (Some(Expr::Array(sizes)), None) => Err(Error::new_spanned(
            sizes,
            "a workgroup has one, two or three axes",
        )),
        (Some(size), None) if options.is_alone => Ok(quote!(Alone(#size))),
        (Some(size), None) => Ok(quote!(Size([#size, 1, 1]))),
        (None, Some(count)) => Ok(quote!(Subgroups(#count))),
        _ => Err(Error::new(
            Span::call_site(),
            "a kernel needs either `workgroup = size` or `subgroups = count`",
        )),
    }
}

/// A name that the user's own cannot hide or be hidden by.
fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// A kernel whose function has been rewritten as device code.
struct Kernel {
    options: Options,
    root: TokenStream,
    private: TokenStream,
    workgroup: TokenStream,
    function: ItemFn,
    params: Vec<Param>,
    shapes: Shapes,
    /// See [`outputs::refuse_shared`].
    output_checks: TokenStream,
    /// The function's own, with `BufferElement` for each slice and `DeviceFn` for each function.
    generics: Generics,
}

impl Kernel {
    fn new(
        options: Options,
        workgroup: TokenStream,
        function: ItemFn,
        params: Vec<Param>,
        shapes: Shapes,
    ) -> Self {
        let root = options.root();
        let private = options.private();
        let mut generics = function.sig.generics.clone();
        for bound in params.iter().filter_map(|param| param.element_bound(&root)) {
            generics.make_where_clause().predicates.push(bound);
        }
        for function in params.iter().filter_map(Param::function) {
            function.rebind(&mut generics, &root);
        }
        Self {
            root,
            options,
            private,
            workgroup,
            function,
            params,
            shapes,
            output_checks: TokenStream::new(),
            generics,
        }
    }

    fn expand(&self, choices: Option<&Choices>) -> TokenStream {
        let name = &self.function.sig.ident;
        let compiled_in = self.compiled_in().count();
        let mut functions = vec![
            (self.launch(), self.params.len()),
            (self.compile(), compiled_in),
        ];
        // A launch by name would pass over the checks of shapes, and take any grid.
        let is_checked = !self.shapes.is_empty() || self.params.iter().any(Param::is_part);
        if !is_checked {
            functions.push((self.erased(), compiled_in));
        }
        let members = members(&self.function, functions, choices, &self.root);
        let entry = self.entry();
        with_its_type(
            &self.function,
            quote! {
                #[allow(clippy::type_complexity)]
                impl #name {
                    #members
                    #entry
                }
            },
        )
    }

    fn launch(&self) -> TokenStream {
        let Self {
            root,
            private,
            generics,
            ..
        } = self;
        let visibility = &self.function.vis;
        let unsafety = self.function.sig.unsafety;
        let where_clause = &generics.where_clause;
        let queue = local("queue");
        let grid = local("grid");
        let arguments = local("arguments");
        let declarations = self.params.iter().map(|param| param.declaration(root));
        let pushes = self
            .params
            .iter()
            .map(|param| param.push(root, self.shown_name(), &arguments));
        let entry = self.call_entry();
        let docs = launch_docs(&self.function);
        let name = &self.function.sig.ident;
        let check = self.shapes.check(name, root, private);
        let output_checks = &self.output_checks;
        let derived_grid = parts::grid(name, &self.params, private);
        let given_grid = derived_grid
            .is_none()
            .then(|| quote!(#grid: impl #root::AsGrid,));
        let derived_grid = derived_grid.map(|derived| quote!(let #grid = #derived;));
        quote! {
            #docs
            #visibility #unsafety fn launch #generics (
                #queue: &impl #root::Queue, #given_grid #(#declarations),*
            ) -> #root::Result<()> #where_clause {
                #output_checks
                #check
                #derived_grid
                let mut #arguments = #private::Arguments::new();
                #(#pushes)*
                #private::launch(#queue, &#entry, #grid, #arguments)
            }
        }
    }

    fn compile(&self) -> TokenStream {
        let Self {
            root,
            private,
            generics,
            ..
        } = self;
        let visibility = &self.function.vis;
        let where_clause = &generics.where_clause;
        let target = local("target");
        let compiled_in = self.compiled_in_declarations();
        let entry = self.call_entry();
        quote! {
            /// Compiles the kernel for a target, assuming nothing about its arguments. Needs no
            /// device.
            #visibility fn compile #generics (
                #target: &#root::Target, #compiled_in
            ) -> #root::Result<#root::Module> #where_clause {
                #private::compile(&#entry, #target)
            }
        }
    }

    fn erased(&self) -> TokenStream {
        let Self { root, generics, .. } = self;
        let visibility = &self.function.vis;
        let unsafety = self.function.sig.unsafety;
        let where_clause = &generics.where_clause;
        let safety = unsafety.map(|_| safety_docs());
        let compiled_in = self.compiled_in_declarations();
        let entry = self.call_entry();
        quote! {
            /// The kernel as a value, which takes its run-time arguments as a list and checks their
            /// types then.
            #safety
            #visibility #unsafety fn erased #generics (
                #compiled_in
            ) -> #root::ErasedKernel #where_clause {
                #root::ErasedKernel::new(#entry)
            }
        }
    }

    fn entry(&self) -> TokenStream {
        let Self {
            root,
            private,
            workgroup,
            params,
            generics,
            ..
        } = self;
        let where_clause = &generics.where_clause;
        let compiled_in = self.compiled_in_declarations();
        let words = local("words");
        let encodings = params.iter().filter(|it| it.is_comptime()).map(|param| {
            let name = &param.name;
            let vetted = param.vetted(private);
            quote!((#vetted.encode)(&#name, &mut #words);)
        });
        let call = self.call_on_placeholders();
        let functions = params.iter().enumerate().filter_map(|(position, param)| {
            let name = &param.name;
            param.function().map(|_| {
                quote! {
                    #private::FunctionArgument {
                        position: #position,
                        name: ::core::stringify!(#name),
                        callee: #private::DeviceFn::callee(&#name),
                    }
                }
            })
        });
        let subgroup_size = match &self.options.subgroup_size {
            Some(size) => quote!(::core::option::Option::Some(#size)),
            None => quote!(::core::option::Option::None),
        };
        let shown_name = self.shown_name();
        let fast_math = self.options.fast_math;
        let native = self.options.native;
        let reflection = params
            .iter()
            .filter_map(|param| param.reflection(root, private));
        let is_comptime = params.iter().map(Param::is_comptime);
        // A closure has a type of its own in each instance of the function, which makes the id.
        quote! {
            fn entry #generics (#compiled_in) -> #private::Entry #where_clause {
                let mut #words = ::std::vec::Vec::new();
                #(#encodings)*
                #private::Entry {
                    name: ::core::stringify!(#shown_name),
                    id: #private::type_id_of(&|| ()),
                    call: || #call,
                    library: #private::portable,
                    workgroup: #private::WorkgroupSize::#workgroup,
                    subgroup_size: #subgroup_size,
                    fast_math: #fast_math,
                    native: #native,
                    parameters: || ::std::vec::Vec::from([#(#reflection),*]),
                    is_comptime: &[#(#is_comptime),*],
                    comptime: #words,
                    functions: ::std::vec![#(#functions),*],
                    known: ::std::vec::Vec::new(),
                }
            }
        }
    }

    /// The block that starts tracing.
    fn call_on_placeholders(&self) -> TokenStream {
        let signature = &self.function.sig;
        let mut stubs = TokenStream::new();
        let mut arguments = Vec::new();
        for param in &self.params {
            let Some(function) = param.function() else {
                let vetted = param.vetted(&self.private);
                arguments.push(quote!(*(#vetted.placeholder)()));
                continue;
            };
            // Parameters of one type need stubs of one type.
            let owner = function.parameter.as_ref().unwrap_or(&param.name);
            let variable = format_ident!("_stub_{owner}", span = Span::mixed_site());
            let stub = generics::stub(&param.ty, &signature.generics, &self.private);
            stubs.extend(quote!(#[allow(non_snake_case)] let #variable = #stub;));
            arguments.push(quote!(#variable));
        }
        let name = &signature.ident;
        let unsafety = signature.unsafety;
        let turbofish = param::generic_arguments(&signature.generics, self.params.iter());
        quote!(#unsafety { #stubs #name #turbofish (#(#arguments),*) })
    }

    /// What errors and modules call it.
    fn shown_name(&self) -> &Ident {
        let own = &self.function.sig.ident;
        self.options.name.as_ref().unwrap_or(own)
    }

    /// The call of `entry`, from a function that has the same generic and compiled-in parameters.
    fn call_entry(&self) -> TokenStream {
        let generics = identity::parameter_names(&self.generics);
        let names = self.compiled_in().map(|param| &param.name);
        quote!(Self::entry::<#(#generics),*>(#(#names),*))
    }

    fn compiled_in(&self) -> impl Iterator<Item = &Param> {
        self.params.iter().filter(|param| param.is_compiled_in())
    }

    fn compiled_in_declarations(&self) -> TokenStream {
        let each = self
            .compiled_in()
            .map(|param| param.declaration(&self.root));
        quote!(#(#each),*)
    }
}

/// A kernel's function, the type of the same name, and the item that gives that type its `impl`.
fn with_its_type(function: &ItemFn, item: TokenStream) -> TokenStream {
    let visibility = &function.vis;
    let name = &function.sig.ident;
    let is_condition = |attribute: &&Attribute| attribute.path().is_ident("cfg");
    let conditions: Vec<_> = function.attrs.iter().filter(is_condition).collect();
    let doc = format!("Launches and compiles the kernel [`{name}()`].");
    quote! {
        #[allow(clippy::too_many_arguments)]
        #function

        #(#conditions)*
        #[doc = #doc]
        #[allow(non_camel_case_types, dead_code)]
        #visibility enum #name {}

        #(#conditions)*
        #[allow(dead_code, unused_mut, unused_unsafe)]
        #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations)]
        #item
    }
}

/// The public members of a kernel's type. Each of `functions` comes with the number of its
/// parameters that follow a choice.
fn members(
    kernel: &ItemFn,
    functions: Vec<(TokenStream, usize)>,
    choices: Option<&Choices>,
    root: &TokenStream,
) -> TokenStream {
    let constant = choices.map(|choices| choices.constant(&kernel.vis));
    let functions = functions
        .into_iter()
        .map(|(function, later)| match choices {
            Some(choices) => choices.dispatch(function, later, &kernel.sig.ident, root),
            None => function,
        });
    quote!(#constant #(#functions)*)
}

/// The docs of `launch`. Callers see that function and not the kernel's own, so it repeats the
/// kernel's doc comment.
fn launch_docs(function: &ItemFn) -> TokenStream {
    // This leaves out `#[doc(hidden)]` and `#[doc(alias = ..)]`.
    let is_text = |meta: &&Meta| matches!(meta, Meta::NameValue(pair) if pair.path.is_ident("doc"));
    let metas = function.attrs.iter().map(|attribute| &attribute.meta);
    let lines: Vec<_> = metas.filter(is_text).collect();
    let has_safety = lines
        .iter()
        .any(|line| line.to_token_stream().to_string().contains("# Safety"));
    let safety = (function.sig.unsafety.is_some() && !has_safety).then(safety_docs);
    // rustdoc sets `doctest` while it collects examples, so it finds each on the kernel alone.
    quote! {
        /// Starts the kernel, and returns without waiting for it.
        ///
        #(#[cfg_attr(not(doctest), #lines)])*
        #safety
    }
}

fn safety_docs() -> TokenStream {
    quote! {
        ///
        /// # Safety
        ///
        /// The arguments must meet the kernel's own conditions.
    }
}

#[cfg(test)]
mod tests {
    use syn::ImplItem;

    use super::*;
    use crate::options;

    /// The attributes of `launch` in a kernel's expansion, as text. The body is not rewritten,
    /// since that needs the compiler's own spans.
    fn attributes_of_launch(function: ItemFn) -> Vec<String> {
        let arguments = quote!(workgroup = 1, crate = spirl);
        let options = options::parse(arguments, options::Attribute::Kernel).unwrap();
        let workgroup = workgroup(&options).unwrap();
        let expansion =
            Kernel::new(options, workgroup, function, Vec::new(), Shapes::default()).expand(None);
        let file: syn::File = syn::parse2(expansion).unwrap();
        let Some(Item::Impl(block)) = file.items.last() else {
            panic!("the expansion should end with the impl")
        };
        let launch = block.items.iter().find_map(|member| match member {
            ImplItem::Fn(member) if member.sig.ident == "launch" => Some(member),
            _ => None,
        });
        let text = |attribute: &Attribute| attribute.meta.to_token_stream().to_string();
        launch.unwrap().attrs.iter().map(text).collect()
    }

    #[test]
    fn launch_repeats_the_doc_comment_except_to_doctests() {
        let attributes = attributes_of_launch(parse_quote! {
            #[doc = " Doubles."]
            #[doc(alias = "twice")]
            #[inline]
            #[doc = include_str!("double.md")]
            fn double() {}
        });
        let repeated = [
            quote!(cfg_attr(not(doctest), doc = " Doubles.")),
            quote!(cfg_attr(not(doctest), doc = include_str!("double.md"))),
        ];
        assert!(attributes[0].contains("Starts the kernel"));
        assert_eq!(attributes[2..], repeated.map(|meta| meta.to_string()));
    }

    #[test]
    fn an_unsafe_launch_has_one_section_on_safety() {
        let sections = |function| {
            let attributes = attributes_of_launch(function);
            attributes.concat().matches("# Safety").count()
        };
        let documented = parse_quote! {
            /// # Safety
            unsafe fn raw() {}
        };
        assert_eq!(sections(documented), 1);
        assert_eq!(
            sections(parse_quote!(
                unsafe fn raw() {}
            )),
            1
        );
        assert_eq!(
            sections(parse_quote!(
                fn safe() {}
            )),
            0
        );
    }
}
