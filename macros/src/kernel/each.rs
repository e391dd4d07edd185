//! A kernel with `#[each]` parameters, which is written for one element or one row.
//!
//! Its function stays a device function. A second kernel, the *walker*, finds an invocation's
//! elements, loads them, calls the function on each, and stores them. In outline, `fn
//! double(#[each] x: &mut f32)` becomes:
//!
//! ```text
//! #[device]
//! fn double(x: &mut f32) { .. }
//!
//! enum double {}
//!
//! const _: () = {
//!     #[kernel(workgroup = form.invocations)]
//!     fn walker(#[comptime] form: Form<1>, x: &mut [f32], walk: Walk<1>) { .. }
//!
//!     impl double {
//!         fn launch(queue: &impl Queue, x: impl AsTensorMut<f32>) -> Result<()>
//!         fn compile(target: &Target) -> Result<Module>
//!     }
//! };
//! ```
//!
//! `src/tensor` has what the walker and `launch` call.

mod host;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::{Error, FnArg, Generics, Item, ItemFn, Type, parse_quote};

use super::choices::Choices;
use super::param::{self, Param, element_bound};
use super::shapes::Shapes;
use super::spelling::{self, ungrouped};
use super::{local, outputs};
use crate::identity::Home;
use crate::{item, markers, options::Options, twin};

/// Whether a kernel belongs to this module.
pub fn has_each(function: &ItemFn) -> bool {
    function.sig.inputs.iter().any(|input| match input {
        FnArg::Typed(input) => input.attrs.iter().any(|it| it.path().is_ident("each")),
        FnArg::Receiver(_) => false,
    })
}

/// Where a parameter's value comes from.
enum Source {
    Each(Operand),
    /// `#[index]`, of this type.
    Index(Type),
    /// The launch, which gives every call the same.
    Launch(Param),
}

impl Source {
    fn param(&self) -> Option<&Param> {
        match self {
            Self::Launch(param) => Some(param),
            _ => None,
        }
    }
}

/// An `#[each]` parameter.
struct Operand {
    name: Ident,
    /// Its place among the operands.
    number: usize,
    element: Type,
    is_row: bool,
    is_reference: bool,
    is_output: bool,
}

impl Operand {
    fn parse(name: Ident, number: usize, ty: &Type) -> syn::Result<Self> {
        let (referent, is_reference, is_output) = match ungrouped(ty) {
            Type::Reference(it) => (ungrouped(&it.elem), true, it.mutability.is_some()),
            value => (value, false, false),
        };
        if matches!(referent, Type::Slice(_)) || spelling::is_view(referent) {
            let advice = "`#[each]` gives one element, as `&T` or `&mut T`, or one `Row<T>`";
            return Err(Error::new_spanned(ty, advice));
        }
        let row = spelling::argument_of(referent, "Row");
        Ok(Self {
            name,
            number,
            element: row.unwrap_or(referent).clone(),
            is_row: row.is_some(),
            is_reference,
            is_output,
        })
    }

    /// The variable that holds its run or its row.
    fn held(&self) -> Ident {
        local(&format!("each_held_{}", self.number))
    }

    fn mutability(&self) -> Option<TokenStream> {
        self.is_output.then(|| quote!(mut))
    }

    /// The function's argument, from the place that has its value.
    fn argument(&self, place: TokenStream) -> TokenStream {
        let mutability = self.mutability();
        if self.is_reference {
            quote!(&#mutability #place)
        } else {
            place
        }
    }
}

/// Expands a kernel for which [`has_each`] holds.
pub fn kernel(
    options: Options,
    mut function: ItemFn,
    choices: Option<Choices>,
) -> syn::Result<TokenStream> {
    if let Some(size) = options.workgroup.as_ref().or(options.subgroups.as_ref()) {
        let advice = "a launch chooses the workgroup of a kernel with `#[each]`; remove the size";
        return Err(Error::new_spanned(size, advice));
    }
    let shapes = Shapes::take(&mut function.sig)?;
    let sources = sources(&mut function, &options)?;
    let written = function.sig.generics.clone();
    let others = sources.iter().filter_map(Source::param);
    let output_checks = outputs::refuse_shared(others, &written, &options.private())?;
    item::function(
        &options,
        &mut function.attrs,
        &mut function.sig,
        &mut function.block,
        &Home::Free,
    )?;
    let kernel = Each {
        root: options.root(),
        private: options.private(),
        function,
        written,
        sources,
        shapes,
        output_checks,
    };
    kernel.expand(options, choices.as_ref())
}

/// Reads the parameters, and takes their markers off.
fn sources(function: &mut ItemFn, options: &Options) -> syn::Result<Vec<Source>> {
    let mut sources = Vec::new();
    let mut operands = 0;
    for (position, input) in function.sig.inputs.iter_mut().enumerate() {
        let FnArg::Typed(typed) = input else {
            return Err(Error::new_spanned(input, "a kernel cannot take `self`"));
        };
        if markers::take_marker(&mut typed.attrs, "each").is_some() {
            let name = Param::name_of(position, &typed.pat);
            sources.push(Source::Each(Operand::parse(name, operands, &typed.ty)?));
            operands += 1;
        } else if let Some(marker) = markers::take_marker(&mut typed.attrs, "index") {
            if sources.iter().any(|it| matches!(it, Source::Index(_))) {
                return Err(Error::new_spanned(marker, "a kernel has one `#[index]`"));
            }
            sources.push(Source::Index((*typed.ty).clone()));
        } else {
            let param = Param::parse(position, input, &function.sig.generics, options)?;
            if param.is_part() {
                let advice = "a kernel is cut either by `#[each]` or into `Part`s; use one of them";
                return Err(Error::new_spanned(&param.ty, advice));
            }
            sources.push(Source::Launch(param));
        }
    }
    Ok(sources)
}

struct Each {
    root: TokenStream,
    private: TokenStream,
    /// Rewritten as device code.
    function: ItemFn,
    /// Its generics before that.
    written: Generics,
    sources: Vec<Source>,
    shapes: Shapes,
    /// See [`outputs::refuse_shared`].
    output_checks: TokenStream,
}

impl Each {
    fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.sources.iter().filter_map(|source| match source {
            Source::Each(operand) => Some(operand),
            _ => None,
        })
    }

    fn has_rows(&self) -> bool {
        self.operands().any(|operand| operand.is_row)
    }

    fn others(&self) -> impl Iterator<Item = &Param> {
        self.sources.iter().filter_map(Source::param)
    }

    fn compiled_in(&self) -> impl Iterator<Item = &Param> {
        self.others().filter(|param| param.is_compiled_in())
    }

    /// A parameter's name in the walker, where it must not hide the function.
    fn unhiding(&self, name: &Ident) -> Ident {
        if *name == self.function.sig.ident {
            format_ident!("{name}_")
        } else {
            name.clone()
        }
    }

    /// Adds the bounds that the elements of buffers need.
    fn bounded(&self, generics: &Generics) -> Generics {
        let root = &self.root;
        let mut generics = generics.clone();
        let predicates = &mut generics.make_where_clause().predicates;
        for operand in self.operands() {
            predicates.push(element_bound(&operand.element, root));
        }
        predicates.extend(self.others().filter_map(|param| param.element_bound(root)));
        for function in self.others().filter_map(Param::function) {
            function.rebind(&mut generics, root);
        }
        generics
    }

    fn expand(&self, mut options: Options, choices: Option<&Choices>) -> syn::Result<TokenStream> {
        let function = &self.function;
        let name = &function.sig.ident;
        let form = local("each_form");
        options.workgroup = Some(parse_quote!(#form.invocations));
        options.is_alone = !self.has_rows();
        options.name = Some(name.clone());
        // Only the walker may call the function, so only its block has the twin.
        let twin = twin::twin(&options, &Item::Fn(self.outline()));
        let walker = super::kernel(options, Item::Fn(self.walker()))?;
        let launched = self.operands().count() + self.others().count();
        let compiled_in = self.compiled_in().count();
        let functions = vec![(self.launch(), launched), (self.compile(), compiled_in)];
        let members = super::members(function, functions, choices, &self.root);
        Ok(super::with_its_type(
            function,
            quote! {
                #[allow(unused_variables)]
                const _: () = {
                    #twin
                    #walker

                    impl #name {
                        #members
                    }
                };
            },
        ))
    }

    /// The function as it was written, without its body.
    fn outline(&self) -> ItemFn {
        let mut signature = self.function.sig.clone();
        signature.generics = self.written.clone();
        parse_quote!(#signature {})
    }

    fn walker_name(&self) -> Ident {
        format_ident!(
            "each_of_{}",
            self.function.sig.ident,
            span = Span::call_site()
        )
    }

    fn walker(&self) -> ItemFn {
        let private = &self.private;
        let name = self.walker_name();
        let unsafety = self.function.sig.unsafety;
        let count = self.operands().count();
        let mut generics = self.written.clone();
        // A function is passed on once for each element.
        for function in self.others().filter_map(Param::function) {
            if let Some(name) = &function.parameter {
                let bound = parse_quote!(#name: ::core::marker::Copy);
                generics.make_where_clause().predicates.push(bound);
            }
        }
        let where_clause = &generics.where_clause;
        let form = local("each_form");
        let walk = local("each_walk");
        let params = self.sources.iter().filter_map(|source| match source {
            Source::Each(operand) => {
                let name = self.unhiding(&operand.name);
                let mutability = operand.mutability();
                let element = &operand.element;
                Some(quote!(#name: &#mutability [#element]))
            }
            Source::Index(_) => None,
            Source::Launch(param) => {
                let name = self.unhiding(&param.name);
                let ty = &param.ty;
                let copy = matches!(ty, Type::ImplTrait(_)).then(|| quote!(+ ::core::marker::Copy));
                let marker = param.is_comptime().then(|| quote!(#[comptime]));
                Some(quote!(#marker #name: #ty #copy))
            }
        });
        let body = if self.has_rows() {
            self.walk_rows(quote!(#walk.line(#form)))
        } else {
            self.walk_elements(quote!(#walk.run(#form)))
        };
        parse_quote! {
            #unsafety fn #name #generics (
                #[comptime] #form: #private::each::Form<#count>,
                #(#params,)*
                #walk: #private::each::Walk<#count>
            ) #where_clause {
                #body
            }
        }
    }

    /// A call of the function. `place` gives the expression that holds each operand's value.
    fn call(&self, element: TokenStream, place: impl Fn(&Operand) -> TokenStream) -> TokenStream {
        let private = &self.private;
        let name = &self.function.sig.ident;
        let own = local("each_own");
        let turbofish = param::generic_arguments(&self.written, self.others());
        let arguments = self.sources.iter().map(|source| match source {
            Source::Each(operand) => operand.argument(place(operand)),
            Source::Index(ty) => {
                quote!(<#ty as #private::each::EachIndex>::of_element(#own.origin, #element))
            }
            Source::Launch(param) => {
                let name = self.unhiding(&param.name);
                quote!(#name)
            }
        });
        let call = quote!(#name #turbofish (#(#arguments),*));
        match self.function.sig.unsafety {
            Some(_) => quote!(unsafe { #call };),
            None => quote!(#call;),
        }
    }

    /// A whole run goes through registers, and a ragged one works on the buffers.
    fn walk_elements(&self, run: TokenStream) -> TokenStream {
        let own = local("each_own");
        let element = local("each_element");
        let mut loads = TokenStream::new();
        let mut stores = TokenStream::new();
        for operand in self.operands() {
            let slice = self.unhiding(&operand.name);
            let held = operand.held();
            let number = operand.number;
            let mutability = operand.mutability();
            let place = quote!(#own.operands[#number]);
            loads.extend(quote!(let #mutability #held = #place.load(&*#slice, #own.whole);));
            if operand.is_output {
                stores.extend(quote!(#place.store(#slice, #own.whole, #held);));
            }
        }
        let on_registers = self.call(quote!(#element), |operand| {
            let held = operand.held();
            quote!(#held[#element])
        });
        let on_buffers = self.call(quote!(#element), |operand| {
            let slice = self.unhiding(&operand.name);
            let number = operand.number;
            quote!(#slice[#own.operands[#number].at(#element)])
        });
        quote! {
            let #own = #run;
            if #own.len == #own.whole {
                #loads
                #[unroll]
                for #element in 0..#own.whole {
                    #on_registers
                }
                #stores
            } else if #own.whole > 1 {
                for #element in 0..#own.len {
                    #on_buffers
                }
            }
        }
    }

    fn walk_rows(&self, line: TokenStream) -> TokenStream {
        let own = local("each_own");
        let mut loads = TokenStream::new();
        let mut stores = TokenStream::new();
        for operand in self.operands() {
            let slice = self.unhiding(&operand.name);
            let held = operand.held();
            let number = operand.number;
            let mutability = operand.mutability();
            let place = quote!(#own.operands[#number]);
            let (load, store) = if operand.is_row {
                (
                    quote!(#own.deal.load(&*#slice, #place)),
                    quote!(#own.deal.store(#slice, #place, #held);),
                )
            } else {
                (
                    quote!(#slice[#place.at(0)]),
                    quote!(#place.store_for_row(#slice, #held);),
                )
            };
            loads.extend(quote!(let #mutability #held = #load;));
            stores.extend(operand.is_output.then_some(store));
        }
        let call = self.call(quote!(0), |operand| {
            let held = operand.held();
            quote!(#held)
        });
        quote! {
            let #own = #line;
            #loads
            #call
            #stores
        }
    }
}
