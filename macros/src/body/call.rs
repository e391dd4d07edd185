//! Calls by path, such as `blur(x)` and `T::new(x)`, and the probe that finds the callee of each.
//!
//! # What a probe is
//!
//! A macro cannot tell which function a path names, or with which generic arguments. So it writes
//! the call a second time, on placeholders of the same types, and rustc resolves that copy as it
//! does the original. The copy is the *probe*. It runs only while the thread is tracing, when the
//! callee does not compute anything but hands the tracer a description of itself.
//!
//! A probe **needs** a slot for the type of each argument and of the result (`slots`), and a stub
//! in place of each closure (`closure`). It **leaves** one site filled, whose number is in the
//! tree. It must also add no error of its own to a program that is wrong.
//!
//! # One expansion
//!
//! For `blur(x)`, with paths cut short, the body keeps the call and ties its result to a slot:
//!
//! ```text
//! Wrap({ if true { Slot::NEW } else { loop {} slots_0.1 } }, blur(x)).1
//! ```
//!
//! The tree gets a `Call`, whose site has the name and the slots. The probes get this, in which
//! `witness_0` is the witness of `x`'s slot, and `witness_1` that of the result's.
//!
//! ```text
//! use {host_function as __twin, Unresolved::Function as __twin, refuse as __refuse};     // 1
//! {
//!     use witness as blur;                                                               // 2
//!     {
//!         use blur as __twin;                                                            // 3
//!         let () = __twin!(
//!             {
//!                 __twin!(@                                                              // 4
//!                     { let ref __callee = __twin; let __item = __item_of(__callee); }
//!                     { /* the same, with the span of the argument `x` */ }
//!                 );
//!                 if tracer.call(0, __item) {                                            // 5
//!                     witness_1.eat(__callee(witness_0.value()));
//!                 }
//!             }
//!             { __refuse(__twin) }                                                       // 6
//!         );
//!     }
//! }
//! ```
//!
//! Line 1 stands once, ahead of all the probes.
//! Line 5 is the probe proper. `__item` is the type of the function that the path names, and the
//! tracer accepts an answer only from that function. The rest is for the sake of error messages. An
//! associated function, which cannot be imported, gets just the first block of 4, and then 5.
//!
//! # Twins: refusing a host function at compile time
//!
//! `#[device]` gives a free function a *twin*, a macro of the same name (`trace/src/twins.rs`). An
//! import takes a name from every namespace, so line 3 makes `__twin` both the function and, if it
//! has one, its twin. A twin expands to its first block. Without one, `__twin!` is still the
//! `host_function` of line 1, which expands to line 6, and rustc says that `blur` is not a device
//! function.
//!
//! If `blur` does not exist at all, the body reports that, and line 3 must not report it again. The
//! module of line 2 is a *decoy*: it gives the import something to find, in the namespace of
//! types, where it hides no function. `__twin` then stays the harmless `Unresolved` of line 1.
//!
//! A function that the file declares round the call is not imported, and its twin is not used.
//! `twin/declared.rs` says why.
//!
//! # Reporting an unmet bound once
//!
//! If `x` lacks a trait that `blur` demands, the probe has the same mistake as the body. rustc
//! drops the second error only if it has the same span, and two devices see to that:
//!
//! - **Blame.** In the body, rustc points at the argument that decides the type parameter. In the
//!   probe it points at the path in `let ref __callee = path`. So line 4 offers that statement once
//!   for each argument, with the path moved onto that argument's span, and the twin keeps the right
//!   one, since only the callee's signature tells which that is.
//! - **Stretch.** A name is one token, and has that token's span. To make it cover a longer piece
//!   of source, it is followed by empty generics, `::<>`, with the span of the last token of that
//!   piece. They mean nothing, and are left out above.
//!
//! rustc does not promise to drop repeats. If it stops, errors come twice and nothing else changes.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use spirl_stdlib::{HOST_CONSTANTS, Origin};
use syn::{Expr, ExprCall, ExprPath, PathArguments};

use super::{
    Body, Tree, hidden,
    method::may_be,
    number, slots,
    syntax::{Ends, bare, is_upper, last_name, owners},
    tracer,
    tree::NONE,
};
use crate::twin::{BLAMED_PARAMETERS, blamed_parameter, declared, has_twin};

/// The types whose names have no capital letter, so that they look like modules in a path.
const PRIMITIVES: [&str; 18] = [
    "bool", "u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize",
    "f16", "bf16", "tf32", "f32", "f64",
];

/// How a probe names its function.
pub struct Callee {
    pub path: ExprPath,
    /// The name of its twin, if it is a free function that should have one.
    twin: Option<Ident>,
    /// Where no twin is asked, the argument on which rustc reports an unmet bound, if that is
    /// known.
    blamed: Option<usize>,
}

/// Whether the path should name a function with a twin. For the others, which are associated
/// functions, std's free functions and the names of std's macros, the tracer alone vets the call.
fn expects_twin(function: &ExprPath) -> bool {
    let is_type = |owner: &Ident| is_upper(owner) || PRIMITIVES.iter().any(|name| owner == name);
    let is_associated =
        function.qself.is_some() || owners(&function.path).next().is_some_and(is_type);
    let name = last_name(&function.path);
    let is_std = may_be(name, |row| matches!(row.origin, Origin::Module(_)));
    !is_associated && !is_std && has_twin(name)
}

/// Empty generics, which stretch the name before them as far as `last`.
fn stretch(last: Span) -> TokenStream {
    quote_spanned!(last=> ::<>)
}

/// The statements that bind `__callee` and `__item` to the function at `path`. What uses the
/// function in them covers `blamed`. The names have the hygiene of the span `call`.
fn bind_callee(path: TokenStream, blamed: Ends, call: Span) -> TokenStream {
    let first = blamed.first.resolved_at(call);
    let last = blamed.last.resolved_at(call);
    let binding = Ident::new("__callee", last);
    let callee = Ident::new("__callee", first);
    let item = Ident::new("__item", call);
    let stretch = stretch(last);
    // Without `ref` the function would be coerced, which hides the signatures that it expects of
    // closures.
    quote_spanned! {first=>
        let ref #binding = #path;
        let #item = __item_of #stretch(#callee #stretch);
    }
}

/// Like [`bind_callee`], with the path itself moved onto an argument.
fn blame_argument(function: &ExprPath, argument: Ends, call: Span) -> TokenStream {
    let first = argument.first.resolved_at(call);
    let mut path = TokenStream::new();
    for mut token in function.to_token_stream() {
        token.set_span(token.span().located_at(first));
        path.extend([token]);
    }
    path.extend(stretch(argument.last.resolved_at(call)));
    bind_callee(path, argument, call)
}

/// Binds the callee so that an unmet bound has the span that it has in the body: that of the
/// generic argument if one is written, and otherwise that of the argument which the twin picks.
fn bind_with_blame(callee: &Callee, arguments: &[Ends], call: Span) -> TokenStream {
    let path = callee.path.to_token_stream();
    let last_segment = callee.path.path.segments.last();
    if let Some(PathArguments::AngleBracketed(generics)) = last_segment.map(|it| &it.arguments) {
        return bind_callee(path, Ends::of(&generics.args.first()), call);
    }
    if let Some(&argument) = callee.blamed.and_then(|position| arguments.get(position)) {
        return blame_argument(&callee.path, argument, call);
    }
    let whole_call = Ends {
        first: call,
        last: call,
    };
    let default = bind_callee(path, whole_call, call);
    let Some(twin) = &callee.twin else {
        return default;
    };
    let choices = arguments
        .iter()
        .take(BLAMED_PARAMETERS)
        .map(|&argument| blame_argument(&callee.path, argument, call));
    quote!(#twin!(@ { #default } #({ #choices })*);)
}

impl Body {
    /// Walks anything of the form `callee(arguments)`.
    pub fn call(&mut self, expr: &mut Expr) -> Tree {
        let outline = self.outline(expr);
        let call = as_call(expr);
        let function = match bare(&call.func) {
            Expr::Path(path) if self.local(&call.func).is_none() => path.clone(),
            _ => {
                let callee = self.expr(&mut call.func);
                let arguments = self.list(&mut call.args);
                let output = self.wrap(expr, outline, quote!());
                return tree!(Invoke {
                    callee,
                    arguments,
                    output
                });
            }
        };
        let name = last_name(&function.path);
        let is_bound = call.args.is_empty() && self.is_bound_in_capitals(name);
        if is_upper(name) && !is_bound {
            self.constructor_call(expr, &function)
        } else if call.args.is_empty() && HOST_CONSTANTS.iter().any(|it| name == it) {
            self.inferred_constant(expr)
        } else {
            self.function_call(expr, &function)
        }
    }

    /// `Name(fields)`, which makes a tuple struct or a variant.
    fn constructor_call(&mut self, expr: &mut Expr, constructor: &ExprPath) -> Tree {
        let outline = self.outline(expr);
        let mut fields = Vec::new();
        for (position, field) in as_call(expr).args.iter_mut().enumerate() {
            let name = position.to_string();
            let value = self.expr(field);
            fields.push((name, value));
        }
        let slot = self.wrap(expr, outline, quote!());
        self.check_constructor(&constructor.path, quote!((..)), slot);
        self.probe_deref(&constructor.path, slot);

        // Only a constructor can be a pattern, so this refuses a function with a capital letter.
        let witness = slots::witness(slot);
        let check = quote!(if false { if let #constructor(..) = #witness.value() {} });
        self.probe(check);

        let name = last_name(&constructor.path).to_string();
        tree!(Construct {
            name,
            ty: slot,
            fields,
            rest: NONE
        })
    }

    fn function_call(&mut self, expr: &mut Expr, function: &ExprPath) -> Tree {
        let outline = self.outline(expr);
        let span = outline.ends.first;
        let call = as_call(expr);
        let parentheses = call.paren_token.span.join();
        let argument_ends: Vec<_> = call.args.iter().map(Ends::of_expr).collect();

        let start = self.captures.begin_call();
        let mut dead = TokenStream::new();
        let arguments = self.arguments(last_name(&function.path), &mut call.args, &mut dead);
        let slot = self.wrap(expr, outline, dead);
        self.captures.end_call(start, slot);

        // The copy of the call covers the original, from its path to its closing bracket.
        let callee = Ident::new("__callee", span);
        let stretch = stretch(Ends::of(function).last.resolved_at(span));
        let placeholders = &arguments.placeholders;
        let copy = quote_spanned!(parentheses=> #callee #stretch(#placeholders));
        let copy = self.as_unsafe_as_the_source(copy);
        let result = slots::witness(slot);
        let function_name = last_name(&function.path);
        // A result that holds a stub has another type than the one that holds the real closure. Any
        // function may return such a type, as an `impl Iterator`.
        let run = if arguments.has_closure || arguments.has_stand_in {
            let value = hidden("value");
            let tie = self.tie_if_alike(&value, &result);
            quote!(match #copy { #value => { #tie } };)
        } else {
            quote!(#result.eat(#copy);)
        };

        let tracer = tracer();
        let name = function_name.to_string();
        let syntax = tree!(Call {
            name,
            operands: arguments.slots,
            result: slot
        });
        let site = self.new_site(span, syntax);
        let number = number(site);
        self.probe_function(function, |callee| {
            let bindings = bind_with_blame(callee, &argument_ends, span);
            quote_spanned! {span=> {
                #bindings
                if #tracer.call(#number, __item) { #run }
            }}
        });
        self.probe_default(function_name, slot);
        tree!(Call {
            site,
            arguments: arguments.trees
        })
    }

    /// Adds the probe of a function, and has rustc refuse a free function that is not `#[device]`.
    pub fn probe_function(
        &mut self,
        function: &ExprPath,
        probe: impl FnOnce(&Callee) -> TokenStream,
    ) {
        let mut callee = Callee {
            path: function.clone(),
            twin: None,
            blamed: None,
        };
        let is_lone = function.path.segments.len() == 1 && function.path.leading_colon.is_none();
        let declared = is_lone
            .then(|| declared(last_name(&function.path)))
            .flatten();
        let may_be_bound = self.may_be_bound(last_name(&function.path));
        if !expects_twin(function) || declared.is_some() || may_be_bound {
            // Only a generic function has bounds, and few signatures need parsing.
            let generic = declared.filter(|text| text.contains('<') || text.contains("impl"));
            let signature = generic.and_then(|text| syn::parse_str(&text).ok());
            callee.blamed = signature.as_ref().and_then(blamed_parameter);
            self.probe(probe(&callee));
            return;
        }

        let span = last_name(&function.path).span();
        let twin = Ident::new("__twin", span);
        let refuse = Ident::new("__refuse", span);
        let mut import = function.path.clone();
        for segment in &mut import.segments {
            segment.arguments = PathArguments::None;
        }
        // Only a lone name can have a decoy. The probe then calls it through the import, so that
        // it does not mention a name which may not exist.
        let private = &self.private;
        let mut decoy = TokenStream::new();
        if let Some(name) = import.get_ident() {
            decoy = quote!(use #private::witness as #name;);
            callee.path.path.segments[0].ident = twin.clone();
        }
        callee.twin = Some(twin.clone());

        let probe = probe(&callee);
        let path = &callee.path;
        self.probe(quote!({
            #decoy
            {
                use #import as #twin;
                { let () = #twin!({ #probe } { #refuse(#path) }); }
            }
        }));
    }
}

fn as_call(expr: &mut Expr) -> &mut ExprCall {
    match expr {
        Expr::Call(call) => call,
        _ => unreachable!("the caller has matched a call"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What the walk makes of one expression, as text with no spaces.
    struct Expansion {
        body: String,
        tree: String,
        probes: String,
    }

    fn squeezed(tokens: impl ToString) -> String {
        tokens.to_string().replace([' ', '\n'], "")
    }

    /// Walks `source` in a function that has the one parameter `x`.
    fn expand(source: &str) -> Expansion {
        let mut body = Body {
            private: quote!(private),
            ..Body::default()
        };
        body.bind(&Ident::new("x", Span::call_site()), tree!(Value));
        let mut expr: Expr = syn::parse_str(source).unwrap();
        let tree = body.call(&mut expr);
        assert!(body.errors.is_none());
        Expansion {
            body: squeezed(expr.to_token_stream()),
            tree: tree.text().into(),
            probes: squeezed(body.all_probes()),
        }
    }

    /// The example at the top of this file, in full.
    #[test]
    fn a_free_function_is_probed_through_its_twin() {
        let expansion = expand("blur(x)");
        let body = "__Wrap({
            #[allow(unreachable_code)]
            if true { __Slot::NEW } else { loop {} slots_0.1 }
        }, blur(x)).1";
        let tree = "Call site 0 arguments 1 Expr at At source 0 line 0 column 0 kind Local 0 ";
        let probes = "
            let slots_0 = slots_0;
            let witness_0 = { slots_0.0 }.witness(tracer);
            let witness_1 = { slots_0.1 }.witness(tracer);
            {
                use private::witness as blur;
                {
                    use blur as __twin;
                    { let () = __twin!(
                        {{
                            __twin!(@
                                {
                                    let ref __callee = __twin;
                                    let __item = __item_of::<>(__callee::<>);
                                }
                                {
                                    let ref __callee = __twin::<>;
                                    let __item = __item_of::<>(__callee::<>);
                                }
                            );
                            if tracer.call(0, __item) {
                                witness_1.eat(__callee::<>((witness_0.value(),).0));
                            }
                        }}
                        { __refuse(__twin) }
                    ); }
                }
            }";
        assert_eq!(expansion.body, squeezed(body));
        assert_eq!(expansion.tree, tree);
        assert_eq!(expansion.probes, squeezed(probes));
    }

    #[test]
    fn functions_that_cannot_have_twins_are_probed_directly() {
        for path in ["Filter::blur", "f32::abs", "<T>::blur", "mem::drop", "line"] {
            let probes = expand(&format!("{path}(x)")).probes;
            assert!(!probes.contains("__twin"), "{probes}");
            assert!(
                probes.contains(&format!("letref__callee={path};")),
                "{probes}"
            );
        }
    }

    #[test]
    fn a_path_through_a_module_has_a_twin_and_no_decoy() {
        let probes = expand("filters::blur(x)").probes;
        assert!(probes.contains("usefilters::bluras__twin;"), "{probes}");
        assert!(!probes.contains("witnessas"), "{probes}");
    }

    #[test]
    fn a_written_generic_takes_the_blame_and_is_not_imported() {
        let probes = expand("blur::<f32>(x)").probes;
        assert!(probes.contains("usebluras__twin;"), "{probes}");
        assert!(probes.contains("letref__callee=__twin::<f32>;"), "{probes}");
        assert!(!probes.contains('@'), "{probes}");
    }

    #[test]
    fn blame_is_offered_only_where_a_twin_can_pick_it() {
        let arguments = ["x"; BLAMED_PARAMETERS + 2].join(",");
        let probes = expand(&format!("blur({arguments})")).probes;
        assert_eq!(
            probes.matches("letref__callee").count(),
            1 + BLAMED_PARAMETERS
        );
    }

    #[test]
    fn sites_are_probed_in_the_order_of_their_numbers() {
        let expansion = expand("outer(inner(x), last(x))");
        let position = |site| {
            expansion
                .probes
                .find(&format!("tracer.call({site},"))
                .unwrap()
        };
        assert!(position(0) < position(1) && position(1) < position(2));
        assert!(
            expansion.tree.starts_with("Call site 2 "),
            "{}",
            expansion.tree
        );
    }

    #[test]
    fn a_closure_is_passed_as_a_stub() {
        let probes = expand("apply(x, |y| y)").probes;
        assert!(
            probes.contains("move|y|{private::witness::never();"),
            "{probes}"
        );
    }

    #[test]
    fn constructors_locals_and_host_constants_are_not_probed_as_calls() {
        let cases = [
            ("Point(x)", "Construct "),
            ("x(1)", "Invoke "),
            ("T::default()", "Constant "),
        ];
        for (source, kind) in cases {
            let expansion = expand(source);
            assert!(expansion.tree.starts_with(kind), "{}", expansion.tree);
            assert!(!expansion.probes.contains("tracer.call("), "{source}");
        }
    }
}
