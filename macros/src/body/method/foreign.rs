//! What a function's probes add for the bindings of `foreign!`. `trace/src/foreign/question.rs`
//! explains the question that a method call asks.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::Repeat;
use crate::{
    body::{Body, hidden, syntax::is_all_caps, tracer},
    foreign::names,
    names::key,
};

/// std has these for every type, so a repeat of one would never get as far as a mirror.
const UNIVERSAL: [&str; 3] = ["clone", "into", "try_into"];

impl Body {
    /// The structs whose bindings the function has. Those of spirl's features count only if
    /// `is_listed`.
    fn tags(&self, is_listed: bool) -> Vec<TokenStream> {
        let private = &self.private;
        let own = self.foreign.as_ref().map(|tag| quote!(#tag));
        let features = (is_listed && names::has_features()).then(|| quote!(#private::Crates));
        own.into_iter().chain(features).collect()
    }

    /// The first probes, which give the tracer those bindings.
    pub fn hand_over_bindings(&self) -> TokenStream {
        let private = &self.private;
        let tracer = tracer();
        let tags = self.tags(true);
        quote!(#(#tracer.bind(<#tags as #private::foreign::Foreign>::TABLES);)*)
    }

    /// Whether a free function of this name may have a binding, and so no twin.
    pub fn may_be_bound(&self, function: &Ident) -> bool {
        let is_listed = names::is_free_function(&function.to_string());
        !self.tags(is_listed).is_empty()
    }

    /// Whether a call with no arguments, such as `T::PI()`, is taken for a bound function and not
    /// for a constructor.
    pub fn is_bound_in_capitals(&self, function: &Ident) -> bool {
        let is_listed = names::is_constant(&function.to_string());
        is_all_caps(function) && !self.tags(is_listed).is_empty()
    }

    /// Statements that tell the tracer which bound methods apply to a call.
    pub(super) fn ask_bindings(
        &self,
        method: &Ident,
        arity: usize,
        receiver: &Ident,
        repeat: &Repeat,
    ) -> TokenStream {
        let tags = self.tags(names::is_method(&method.to_string()));
        if tags.is_empty() || UNIVERSAL.iter().any(|name| method == name) {
            return TokenStream::new();
        }
        let private = &self.private;
        let question = quote!(#private::foreign::question);
        let tracer = tracer();
        let key = key(method);
        let plan = hidden("plan");
        let scope = hidden("scope");
        let future = self.borrowing_future(quote!(#plan.value), repeat);
        let whole = repeat.reaches_mirror(quote!(#plan.whole));
        let shared = repeat.reaches_mirror(quote!(#plan.shared()));
        let types: Vec<_> = (0..arity).map(|at| format_ident!("__A{at}")).collect();
        let mirror = quote! {
            trait __Mirror {
                fn #method<#(#types),*>(&mut self, #(_: #types),*) -> #private::lookup::Reached {
                    #private::witness::never()
                }
            }
            impl<__T: ?::core::marker::Sized> __Mirror for &__T {}
            impl<__T: ?::core::marker::Sized> __Mirror for &mut __T {}
        };
        let result = &repeat.result;
        let units = vec![quote!(()); arity];
        let arguments = vec![quote!(#private::witness::never()); arity];
        let disguise = quote!({
            trait __Last<__E> {
                fn #method(&mut self, #(_: #units),*) -> #private::lookup::Reached {
                    #private::witness::never()
                }
            }
            impl<__E, __T: #question::Mirrored<__E>> __Last<__E> for __T {}
            let #plan = #plan.evidence.imagine();
            #result.outcome((*#plan.disguise().imagine()).#method(#(#arguments),*)).is_mirror()
        });
        let is_parameter = quote!((*#plan.value.imagine()).__is_parameter());
        quote!(#(
            #tracer.applying((if true { #question::Findings::NEW } else {
                use #question::{Asked as _, NotParameter as _, Owned as _};
                loop {}
                let #plan = (&&&&&#question::Ask::<#tags, _, _, #key>(
                    __Slot::NEW,
                    #receiver.slot(),
                    (&&&&#receiver.slot()).owner(),
                )).plan();
                let #scope = #disguise;
                { #mirror #plan.found(#future, #whole, #shared, #scope, #is_parameter) }
            }).applying());
        )*)
    }
}
