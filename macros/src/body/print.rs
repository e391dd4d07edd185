//! `print!` and `println!`. The device writes the arguments to a log, and a function made here
//! formats them later, with the real `format!`.
//!
//! The probe of `println!("{x:e}")` is, in short:
//!
//! ```text
//! fn __record<T: DeviceType + LowerExp>(tracer: &mut Tracer, slots: &[u32], _: Slot<T>) {
//!     let format = |words| Some(format!("{x:e}", x = T::decode(words)?) + "\n");
//!     tracer.print(site, format, .., slots);
//! }
//! __record(tracer, &[slot_of_x], x.slot());
//! ```
//!
//! `format` must be a plain `fn`, to be kept in the instance. A closure among the probes would
//! capture the witnesses, but one in a generic function has their types and needs no state.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::{Error, Expr, Lit, LitStr, Macro, parse_quote, visit_mut::VisitMut};

use super::{
    Body, Tree,
    format::{self, Demand, Reference, Role},
    hidden, macros, slots,
    syntax::{Ends, bare, literal},
    tracer,
};

/// An argument of the macro.
struct Argument {
    name: Option<Ident>,
    value: Expr,
    /// What the format string does with it.
    roles: Vec<Role>,
}

impl Argument {
    fn written(value: Expr) -> Self {
        let roles = Vec::new();
        match value {
            Expr::Assign(ref named) if let Expr::Path(name) = bare(&named.left) => Self {
                name: name.path.get_ident().cloned(),
                value: (*named.right).clone(),
                roles,
            },
            value => Self {
                name: None,
                value,
                roles,
            },
        }
    }

    /// The variable that `{name}` captures.
    fn captured(name: &str, format: &LitStr) -> Option<Self> {
        let path = syn::parse_str::<syn::Path>(name).ok()?;
        let mut name = path.get_ident()?.clone();
        // The string's span has the hygiene that rustc gives a captured name.
        name.set_span(format.span());
        Some(Self {
            value: parse_quote!(#name),
            name: Some(name),
            roles: Vec::new(),
        })
    }

    fn is_named(&self, name: &str) -> bool {
        self.name.as_ref().is_some_and(|own| own == name)
    }
}

/// The arguments that are written, and then those that the format string captures.
fn arguments(format: &LitStr, written: impl Iterator<Item = Expr>) -> syn::Result<Vec<Argument>> {
    let mut arguments: Vec<_> = written.map(Argument::written).collect();
    let written_count = arguments.len();
    for Demand { argument, role } in format::demands(&format.value()) {
        if role == Role::Pointer {
            let message = "device code cannot print an address with `{:p}`";
            return Err(Error::new(format.span(), message));
        }
        let found = match argument {
            Reference::Position(position) => arguments[..written_count].get_mut(position),
            Reference::Name(name) => {
                if !arguments.iter().any(|known| known.is_named(&name)) {
                    arguments.extend(Argument::captured(&name, format));
                }
                arguments.iter_mut().find(|known| known.is_named(&name))
            }
        };
        // rustc reports one that does not exist.
        if let Some(argument) = found {
            argument.roles.push(role);
        }
    }
    Ok(arguments)
}

fn format_string(first: Option<Expr>, span: Span) -> syn::Result<LitStr> {
    let Some(first) = first else {
        return Ok(LitStr::new("", span));
    };
    match literal(&first) {
        Some(Lit::Str(format)) => Ok(format.clone()),
        _ => {
            let message = "in device code, the format must be a string literal";
            Err(Error::new_spanned(first, message))
        }
    }
}

/// The pieces of an expansion, gathered from one argument after another.
#[derive(Default)]
struct Pieces {
    /// The arguments of the macro call in the body.
    on_host: Vec<TokenStream>,
    /// The arguments of the `format!` that reads the log.
    from_log: Vec<TokenStream>,

    /// For each argument that the device writes: its tree.
    trees: Vec<Tree>,
    /// The number of its slot.
    indices: Vec<u32>,
    /// The statement that reads it from the log.
    decoders: Vec<TokenStream>,

    /// For each of those that is not a count: a type parameter of `__record`.
    generics: Vec<Ident>,
    /// The bounds of that parameter.
    bounds: Vec<TokenStream>,
    /// The slot from which rustc infers it.
    slots: Vec<TokenStream>,
}

impl Body {
    /// Walks a call of `print!` or `println!`. `ending` is what follows the formatted text.
    pub fn print(&mut self, call: &mut Macro, span: Span, ending: &str) -> syn::Result<Tree> {
        let mut written = macros::arguments(call)?.into_iter();
        let format = format_string(written.next(), span)?;
        let mut pieces = Pieces::default();
        for (position, argument) in arguments(&format, written)?.into_iter().enumerate() {
            self.print_argument(position, argument, &mut pieces);
        }
        let Pieces {
            on_host,
            from_log,
            trees,
            indices,
            decoders,
            generics,
            bounds,
            slots,
        } = pieces;
        call.tokens = quote!(#format, #(#on_host),*);

        let site = self.new_site(span, tree!(Other));
        let private = &self.private;
        let tracer = tracer();
        let words = hidden("words");
        let record = quote_spanned!(span=> __record(#tracer, &[#(#indices),*], #(#slots),*););
        self.probe(quote!({
            use ::core::option::Option::{self, Some};
            fn __record<#(#generics: #bounds),*>(
                #tracer: &mut #private::Tracer,
                slots: &[u32],
                #(_: #private::witness::Slot<#generics>),*
            ) {
                let format: #private::print::Format = |#words| {
                    #(#decoders)*
                    Some(::std::format!(#format, #(#from_log),*) + #ending)
                };
                #tracer.print(#site, format, |#words| { #(#decoders)* Some(()) }, slots);
            }
            #record
        }));
        Ok(tree!(Print {
            site,
            arguments: trees
        }))
    }

    fn print_argument(&mut self, position: usize, argument: Argument, pieces: &mut Pieces) {
        let Argument {
            name,
            mut value,
            roles,
        } = argument;
        let name = name.map(|name| quote!(#name =));
        if matches!(literal(&value), Some(Lit::Str(_) | Lit::Char(_))) {
            // Text never reaches the device.
            pieces.on_host.push(quote!(#name #value));
            pieces.from_log.push(quote!(#name #value));
            return;
        }

        self.visit_expr_mut(&mut value);
        let ends = Ends::of(&value);
        let typed = self.borrowed(&mut value);
        let is_count = roles.contains(&Role::Count);
        let ty = if is_count {
            quote!(usize)
        } else {
            let generic = format_ident!("__T{position}");
            self.print_generic(&generic, &roles, &typed.witness(), ends, pieces);
            quote!(#generic)
        };

        let private = &self.private;
        let words = hidden("words");
        let decoded = hidden(&format!("value_{position}"));
        let borrow = (!is_count).then(|| quote!(&));
        let from_log = slots::spanning(quote!(#borrow *#decoded), ends);
        let decoder = quote!(let #decoded = <#ty as #private::DeviceType>::decode(#words)?;);
        pieces.on_host.push(quote!(#name #value));
        pieces.from_log.push(quote!(#name #from_log));
        pieces.trees.push(typed.tree);
        pieces.indices.push(typed.slot);
        pieces.decoders.push(decoder);
    }

    /// Adds the type parameter of an argument that is printed.
    fn print_generic(
        &self,
        generic: &Ident,
        roles: &[Role],
        witness: &Ident,
        ends: Ends,
        pieces: &mut Pieces,
    ) {
        let mut traits = Vec::new();
        for role in roles {
            if let Role::Printed(name) = role {
                traits.push(format_ident!("{name}"));
            }
        }
        let private = &self.private;
        let bounds =
            quote!(?::core::marker::Sized + #private::DeviceType #(+ ::core::fmt::#traits)*);
        // The log holds what is behind any references. The methods that are named after the traits
        // keep the probe from repeating the body's error if one is missing.
        let slot = quote!(#witness.slot().referent().referent().referent()#(.#traits())*);
        pieces.generics.push(generic.clone());
        pieces.bounds.push(bounds);
        pieces.slots.push(slots::spanning(slot, ends));
    }
}
