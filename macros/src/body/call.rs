//! Calls by path, closures and functions used as values, and the probe that finds the callee of
//! each.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Expr, ExprClosure, ExprPath, Pat, PathArguments, Token, parse_quote, punctuated::Punctuated,
};

use super::{Body, bare, hidden, is_upper, last_name, next, slots};
use crate::item::{BLAMED_PARAMETERS, has_twin};

const PRIMITIVES: &str = "bool u8 u16 u32 u64 usize i8 i16 i32 i64 isize f16 bf16 tf32 f32 f64";

/// std's free functions that the compiler implements. They have no twin, so the tracer alone vets
/// these names.
const STD_FUNCTIONS: &str = "swap replace min max from_fn zip drop";

/// Functions of no arguments that are evaluated on the host, once, and stand as constants.
const CONSTANT_FUNCTIONS: &str = "default size_of align_of";

pub fn is_among(names: &str, name: &Ident) -> bool {
    names.split(' ').any(|listed| name == listed)
}

/// Statements that bind a function and its `Item`, and span `first` to `last`.
///
/// They repeat any unmet bound of the function, and rustc drops the repeat only if it has the span
/// of the first report.
fn blame(
    function: &ExprPath,
    (first, last): (Span, Span),
    hygiene: Span,
    moves_path: bool,
) -> TokenStream {
    let first = first.resolved_at(hygiene);
    let last = last.resolved_at(hygiene);
    let callee = Ident::new("__callee", first);
    let item = Ident::new("__item", hygiene);
    let end = Ident::new("__callee", last);
    let stretch = quote_spanned!(last=> ::<>);
    let mut path = function.to_token_stream();
    if moves_path {
        let moved = |mut token: TokenTree| {
            token.set_span(token.span().located_at(first));
            token
        };
        path = path.into_iter().map(moved).chain(stretch.clone()).collect();
    }
    // Without `ref` the function would be coerced, which hides the signatures that it expects of
    // closures.
    quote_spanned!(first=> let ref #end = #path; let #item = __item_of #stretch(#callee #stretch);)
}

/// The arguments of a call, walked.
#[derive(Default)]
pub struct Arguments {
    pub trees: Vec<TokenStream>,
    pub placeholders: Punctuated<Expr, Token![,]>,
    pub witnesses: Vec<TokenStream>,
    pub has_closure: bool,
}

impl Body {
    /// If `expr` is a closure, a function's name, or a reference to one, walks it and returns its
    /// tree and its stub.
    pub fn callable(&mut self, expr: &mut Expr) -> Option<(TokenStream, TokenStream)> {
        let local = self.local_name(expr);
        let (span, kind, stub) = match expr {
            Expr::Paren(inner) => return self.callable(&mut inner.expr),
            Expr::Group(inner) => return self.callable(&mut inner.expr),
            Expr::Reference(reference) => {
                let (tree, stub) = self.callable(&mut reference.expr)?;
                let mutability = reference.mutability;
                let is_mutable = reference.mutability.is_some();
                let stub =
                    quote!(&#mutability *::std::boxed::Box::leak(::std::boxed::Box::new(#stub)));
                (
                    reference.and_token.span,
                    quote!(Borrow(&#tree, #is_mutable)),
                    stub,
                )
            }
            Expr::Closure(closure) => {
                let (kind, stub) = self.closure(closure);
                (closure.or1_token.span, kind, stub)
            }
            Expr::Path(path) if local.is_some() => {
                let name = last_name(&path.path);
                self.locals
                    .iter()
                    .rfind(|local| local.name == *name)
                    .filter(|local| local.slot.is_none())?;
                (
                    name.span(),
                    self.local_use(expr, false),
                    quote!((#local.1)()),
                )
            }
            Expr::Path(path) if !is_upper(last_name(&path.path)) => {
                let path = path.clone();
                let outline = self.outline(expr);
                let private = self.private.clone();
                let tracer = hidden("tracer");
                let index = self.wrap(expr, outline, quote!());
                self.slots[index] = None;
                let span = outline.ends.0;
                let slot = slots::slot(index);
                let name = last_name(&path.path).to_string();
                let at = self.at(span);
                let stub = quote!(#private::witness::Wrap(#slot, #path).1);
                self.probe_if_device(
                    &path,
                    |_, _| quote_spanned!(span=> #tracer.function_value(#at, #name, &#stub);),
                );
                let site = next(&mut self.sites);
                (span, quote!(Function(#site)), stub)
            }
            _ => return None,
        };
        Some((self.node(span, kind), stub))
    }

    fn closure(&mut self, closure: &mut ExprClosure) -> (TokenStream, TokenStream) {
        let first_binding = self.bindings;
        let first_use = self.uses;
        let targets = std::mem::take(&mut self.targets);
        let outer_untied = std::mem::take(&mut self.untied);
        let extends = std::mem::take(&mut self.extends_temporaries);
        let first_mention = self.captures.mentions.len();
        // A stub learns its parameters' types from their bindings, so each needs one.
        for (position, input) in closure.inputs.iter_mut().enumerate() {
            if let Pat::Wild(_) = input {
                let name = hidden(&format!("_ignored_{position}"));
                *input = parse_quote!(#name);
            }
        }
        let (params, body, ties) = self.scope(|this| {
            let params: Vec<_> = closure
                .inputs
                .iter()
                .map(|input| this.irrefutable(input))
                .collect();
            let stub_ties: Vec<_> = this
                .untied
                .iter()
                .map(|(name, slot)| (name.clone(), slots::witness(*slot)))
                .collect();
            let ties = this.ties();
            let outline = this.outline(&closure.body);
            let was_in_closure = std::mem::replace(&mut this.in_closure, true);
            let tree = this.expr(&mut closure.body);
            this.in_closure = was_in_closure;
            if let Expr::Block(body) = &mut *closure.body {
                // As an argument, the user's braces would draw a warning that they are needless.
                body.block.brace_token = syn::token::Brace(proc_macro2::Span::mixed_site());
            }
            let result = slots::witness(this.wrap(&mut closure.body, outline, quote!()));
            let body = &closure.body;
            *closure.body = Expr::Verbatim(quote!({ #ties #body }));
            let stub_ties = stub_ties
                .iter()
                .map(|(name, witness)| quote!(#witness.tie(&#name);));
            (params, tree, quote!(#(#stub_ties)* #result.value()))
        });
        (self.targets, self.untied, self.extends_temporaries) = (targets, outer_untied, extends);
        if closure.capture.is_none() {
            let body = first_mention..self.captures.mentions.len();
            self.captures.closures.push(super::captures::Borrower {
                body,
                own: first_binding,
                calls: Vec::new(),
            });
        }
        let private = &self.private;
        let inputs = &closure.inputs;
        let output = &closure.output;
        let is_move = closure.capture.is_some();
        let last_use = self.uses;
        let kind = quote!(Closure(&Closure {
            is_move: #is_move,
            first_binding: #first_binding,
            uses: [#first_use, #last_use],
            params: &[#(#params),*],
            body: #body,
        }));
        (
            kind,
            quote!(move |#inputs| #output { #private::witness::never(); #ties }),
        )
    }

    /// Adds the probe of a function, which is given its path and its twin. Has rustc refuse a free
    /// function that is not `#[device]`.
    fn probe_if_device(
        &mut self,
        function: &ExprPath,
        probe: impl FnOnce(&ExprPath, Option<&Ident>) -> TokenStream,
    ) {
        let mut path = function.path.clone();
        let name = last_name(&function.path);
        let mut owners = function
            .path
            .segments
            .iter()
            .rev()
            .skip(1)
            .map(|segment| &segment.ident);
        let is_associated = function.qself.is_some()
            || owners
                .next()
                .is_some_and(|o| is_upper(o) || is_among(PRIMITIVES, o));
        if is_associated || is_among(STD_FUNCTIONS, name) || !has_twin(name) {
            return self.probes.extend(probe(function, None));
        }
        path.segments
            .iter_mut()
            .for_each(|segment| segment.arguments = PathArguments::None);
        // With a type of that name the import cannot fail, which leaves a mistyped name for the
        // body alone to report.
        let decoy = path.get_ident().map(|name| quote!(enum #name {}));
        let twin = Ident::new("__twin", name.span());
        let private = &self.private;
        let refuse = Ident::new("__refuse", name.span());
        let mut alias = function.clone();
        if decoy.is_some() {
            alias.path.segments[0].ident = twin.clone();
        }
        let probe = probe(&alias, Some(&twin));
        // The inner import hides the outer macro only if the function has a twin.
        self.probes.extend(quote!({
            use #private::{host_function as #twin, witness::{Unresolved::Function as #twin, refuse as #refuse}};
            #decoy
            { use #path as #twin; { let () = #twin!({ #probe } { #refuse(#alias) }); } }
        }));
    }

    pub fn as_unsafe_as_the_source(&mut self, call: TokenStream) -> TokenStream {
        self.has_unsafe |= self.in_unsafe;
        if self.in_unsafe {
            quote!(unsafe { #call })
        } else {
            call
        }
    }

    pub fn arguments(
        &mut self,
        exprs: &mut Punctuated<Expr, Token![,]>,
        dead: &mut TokenStream,
    ) -> Arguments {
        let extends = std::mem::take(&mut self.extends_temporaries);
        let mut arguments = Arguments::default();
        for expr in exprs {
            // Syntax cannot tell any other constructor, passed as a function, from a variant with
            // no fields.
            if matches!(bare(expr), Expr::Path(path) if ["Some", "Ok", "Err"].iter().any(|name| path.path.is_ident(name)))
            {
                let payload = hidden("payload");
                *expr = parse_quote!(|#payload| #expr(#payload));
            }
            let (tree, placeholder) = self
                .callable(expr)
                .inspect(|_| arguments.has_closure = true)
                .unwrap_or_else(|| {
                    let typed = self.typed_place(expr, dead, false);
                    arguments.witnesses.push(typed.witness);
                    (typed.tree, typed.placeholder)
                });
            arguments.trees.push(tree);
            arguments.placeholders.push(Expr::Verbatim(placeholder));
        }
        self.extends_temporaries = extends;
        arguments
    }

    pub fn call(&mut self, expr: &mut Expr) -> TokenStream {
        let outline = self.outline(expr);
        let tracer = hidden("tracer");
        let Expr::Call(call) = expr else {
            unreachable!("the caller has matched a call")
        };
        let function = match bare(&call.func) {
            Expr::Path(path) if self.local_name(&call.func).is_none() => path.clone(),
            _ => {
                let callee = self.expr(&mut call.func);
                let arguments = self.list(&mut call.args);
                return quote!(Invoke(&#callee, #arguments));
            }
        };
        let name = last_name(&function.path);
        let span = outline.ends.0;
        let text = name.to_string();
        if is_upper(name) {
            let fields = call
                .args
                .iter_mut()
                .map(|field| self.expr(field))
                .collect::<Vec<_>>();
            let names = (0..fields.len()).map(|position| position.to_string());
            let slot = self.wrap(expr, outline, quote!());
            self.check_constructor(&function.path, quote!((..)), slot);
            let witness = slots::witness(slot);
            let slot = slot as u32;
            // Only a constructor can be a pattern, so this refuses a function with a capital
            // letter.
            self.probes
                .extend(quote!(if false { if let #function(..) = #witness.value() {} }));
            return quote!(Construct(#text, #slot, &[#((#names, #fields)),*], None));
        }
        if call.args.is_empty() && is_among(CONSTANT_FUNCTIONS, name) {
            return self.inferred_constant(expr);
        }
        let mut dead = TokenStream::new();
        let parentheses = call.paren_token.span.join();
        // Empty generics stretch the probe's name for the function over the whole of its path.
        let stretch = quote_spanned!(slots::ends(&function).1.resolved_at(span)=> ::<>);
        let argument_ends: Vec<_> = call
            .args
            .iter()
            .take(BLAMED_PARAMETERS)
            .map(slots::ends)
            .collect();
        let start = self.captures.begin_call();
        let Arguments {
            trees,
            placeholders,
            witnesses,
            ..
        } = self.arguments(&mut call.args, &mut dead);
        let slot = self.wrap(expr, outline, dead);
        let result = slots::witness(slot);
        let at = self.at(span);
        let callee = Ident::new("__callee", span);
        let call = quote_spanned!(parentheses=> #callee #stretch(#placeholders));
        let call = self.as_unsafe_as_the_source(call);
        let call = quote!(#result.eat(#call););
        // rustc blames an unmet bound on the generic that is written for it, or on the argument
        // that decides it.
        let written = match &function.path.segments[function.path.segments.len() - 1].arguments {
            PathArguments::AngleBracketed(generics) => Some(slots::ends(&generics.args.first())),
            _ => None,
        };
        self.probe_if_device(&function, |function, twin| {
            let mut bindings = blame(function, written.unwrap_or((span, span)), span, false);
            if let Some(twin) = twin.filter(|_| written.is_none()) {
                let choices = argument_ends.iter().map(|&ends| blame(function, ends, span, true));
                bindings = quote!(#twin!(@ { #bindings } #({ #choices })*););
            }
            quote_spanned! {span=> {
                #bindings
                if #tracer.call(#at, #text, __item, &[#(#witnesses.index),*], #result.index) { #call }
            }}
        });
        let site = next(&mut self.sites);
        let slot = slot as u32;
        self.captures.end_call(start, slot);
        quote!(Call(#site, &[#(#trees),*], #slot))
    }
}
