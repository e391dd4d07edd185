//! Method calls: the probe of each, and the questions that it puts to rustc.
//!
//! `x.m(a)` has no path whose type could name its callee. So beside the copy that runs, a probe has
//! copies in dead code, whose types show how rustc resolves the call. `trace/src/lookup.rs`
//! explains those. In short:
//!
//! ```text
//! tracer.method(site, "m", x.index, result.index, 1, Lookup { /* rustc's answers */ });
//! while tracer.next_run() { (*x.boxed()).m(a.value()) }
//! ```
//!
//! The loop runs no times for a method of std, once to find a device method, and then once for each
//! trial (`trace/src/trials.rs`).

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use spirl_stdlib::{ConvertFn, ResultFn, Row, rows_named};
use syn::{Expr, ExprMethodCall, Lit};

use super::{Body, NewSite, closure::Arguments, hidden, slots, syntax::literal, tracer};
use crate::names::key;

/// Whether `test` holds for any of std's functions of this name. Without types, the call may mean
/// any of them.
pub fn may_be(method: &Ident, test: impl Fn(&Row) -> bool) -> bool {
    rows_named(&method.to_string()).any(test)
}

/// Whether the call is `expect("text")` or `expect_err("text")`.
fn has_message(call: &ExprMethodCall) -> bool {
    (call.method == ResultFn::Expect.name() || call.method == ResultFn::ExpectErr.name())
        && call.args.len() == 1
        && matches!(literal(&call.args[0]), Some(Lit::Str(_)))
}

/// A method call that can be made on any receiver. Each copy has the spans of the source, so that
/// rustc reports a mistake in it once.
struct Repeat {
    /// The start of the receiver.
    start: Span,
    /// The brackets round the arguments.
    brackets: Span,
    /// All that follows the receiver.
    tail: TokenStream,
    /// The witness of the result.
    result: Ident,
}

impl Repeat {
    fn on(&self, receiver: TokenStream) -> TokenStream {
        let tail = &self.tail;
        quote_spanned!(self.start=> (#receiver) #tail)
    }
}

impl Body {
    pub fn method_call(&mut self, expr: &mut Expr) -> TokenStream {
        let outline = self.outline(expr);
        let Expr::MethodCall(call) = expr else {
            unreachable!("the caller has matched a method call")
        };
        // A receiver that is a local, or a field of one, is the next mention.
        let mention = self
            .is_field_path(&call.receiver)
            .then_some(self.captures.position());
        let start = self.captures.begin_call();
        let mut dead = TokenStream::new();
        let receiver = self.typed_place(&mut call.receiver, &mut dead, false);
        let arguments = self.method_arguments(call, &mut dead);

        self.probe_iterators(call, &receiver.witness, &arguments.witnesses);

        let method = call.method.clone();
        let arity = call.args.len();
        let brackets = call.paren_token.span.join();
        let turbofish = &call.turbofish;
        let placeholders = &arguments.placeholders;
        let tail = quote_spanned!(brackets=> .#method #turbofish(#placeholders));
        let slot = self.wrap(expr, outline, dead);
        self.captures.end_call(start, slot);
        let repeat = Repeat {
            start: outline.ends.first,
            brackets,
            tail,
            result: slots::witness(slot),
        };

        let lookup = self.lookup(&method, arity, &receiver.witness, &repeat);
        // A result that holds a stub has another type than the one that holds the real closure.
        let holds_stub = arguments.has_closure && may_be(&method, |row| row.holds_closure);
        let run = self.run(&receiver.witness, &repeat, !holds_stub);

        let span = method.span();
        let NewSite {
            index: site,
            announcement,
        } = self.new_site(span);
        let tracer = tracer();
        let name = method.to_string();
        let witness = &receiver.witness;
        let result = &repeat.result;
        // The tracer compares its caller's line with the callee's. rustc places a call by its name
        // and its brackets, and a `macro_rules!` may have supplied just one of them.
        let details = quote_spanned! {brackets=>
            (#announcement, #name, #witness.index, #result.index, #arity, #lookup)
        };
        let probe = quote_spanned! {span=>
            #tracer.method #details;
            while #tracer.next_run() { #run }
        };
        let probe = self.as_unsafe_as_the_source(probe);
        self.probes.extend(quote!(#probe;));
        self.probe_default(&method, slot);

        if let Some(mention) = mention.and_then(|index| self.captures.mentions.get_mut(index)) {
            mention.method = Some(site);
        }
        let receiver = receiver.tree;
        let trees = arguments.trees;
        quote!(Method { site: #site, receiver: &#receiver, arguments: &[#(#trees),*] })
    }

    /// After the probe of a call that may need `Default::default()` of its result's type, as
    /// `unwrap_or_default` does, offers the tracer that value.
    pub fn probe_default(&mut self, function: &Ident, result: u32) {
        if may_be(function, |row| row.needs_default) {
            let tracer = tracer();
            let result = slots::witness(result);
            let probe = quote!(#tracer.offer_default((&&&#result.slot()).default_maker()););
            self.probes.extend(probe);
        }
    }

    /// Dead code that gives `value`, the result of a copy of a call, the type of the original's
    /// result if it can have that type.
    pub fn tie_if_alike(&self, value: &Ident, result: &Ident) -> TokenStream {
        let private = &self.private;
        let outcome =
            quote!(#private::lookup::Outcome(#private::witness::Slot::of(#value), #result.slot()));
        slots::dead_statement(quote!((&&&&#outcome).is_mirror();))
    }

    /// A device has no text, so the message of an `expect` is left out of the tree.
    fn method_arguments(&mut self, call: &mut ExprMethodCall, dead: &mut TokenStream) -> Arguments {
        if !has_message(call) {
            return self.arguments(&mut call.args, dead);
        }
        let mut arguments = Arguments::default();
        let empty = Expr::Verbatim("".to_token_stream());
        arguments.placeholders.push(empty);
        arguments
    }

    /// The copy of the call that runs, on placeholders. `is_tied` says that its result is sure to
    /// have the type of the original's.
    fn run(&self, receiver: &TokenStream, repeat: &Repeat, is_tied: bool) -> TokenStream {
        let call = repeat.on(quote_spanned!(repeat.start=> *#receiver.boxed()));
        let private = &self.private;
        let result = &repeat.result;
        let value = hidden("value");
        // The result may borrow the placeholder, so it meets its slot where the borrow checker does
        // not look.
        let tie = if is_tied {
            slots::dead_statement(quote!(#result.eat(#value);))
        } else {
            self.tie_if_alike(&value, result)
        };
        let seen = quote!(#private::trials::Seen(#private::trials::End::Caller, &#value).result(););
        quote_spanned!(repeat.brackets=> match #call { #value => { #tie #seen } })
    }

    /// The call's `Lookup`. Each `&&..&` in it starts at the top of a `ladder!`.
    fn lookup(
        &self,
        method: &Ident,
        arguments: usize,
        receiver: &TokenStream,
        repeat: &Repeat,
    ) -> TokenStream {
        let private = &self.private;
        let plan = hidden("plan");
        let result = &repeat.result;
        let mut subject = quote!(#receiver.slot());
        let mut whole = quote!(#plan.whole);
        if method == ConvertFn::Clone.name() {
            // `&mut T` is not `Clone`, so the method is looked for behind up to two of those.
            whole = subject.clone();
            subject = quote!((&&(&&#subject).behind_unique()).behind_unique());
        }
        let reaches_mirror = self.reaches_mirror(whole, repeat);
        let borrowing = if may_be(method, Row::borrows_receiver) {
            let is_borrowed = self.is_borrowed(quote!(#plan.value), repeat);
            let shared = self.reaches_mirror(quote!(#plan.shared), repeat);
            let unique = self.reaches_mirror(quote!(#plan.unique), repeat);
            quote!(::core::option::Option::Some(#private::lookup::Borrowing {
                is_borrowed: #is_borrowed,
                shared_reaches_mirror: #shared,
                unique_reaches_mirror: #unique,
            }))
        } else {
            quote!(::core::option::Option::None)
        };
        let name = key(method);
        let call =
            quote!(#private::lookup::Call::<_, _, #name, #arguments>(#subject, #result.slot()));
        let question = quote!({ loop {} (&&&&&&&#call).plan_repeats() });
        quote!({
            let #plan = if true { #private::lookup::Plan::NEW } else #question;
            #private::lookup::Lookup {
                knowledge: (&&&#receiver).knowledge(),
                candidate: #plan.candidate,
                reaches_mirror: #reaches_mirror,
                borrowing: #borrowing,
            }
        })
    }

    /// Whether the call reaches a mirror from a receiver with the type of `slot`, as a `bool`.
    fn reaches_mirror(&self, slot: TokenStream, repeat: &Repeat) -> TokenStream {
        let call = repeat.on(quote!(*#slot.imagine()));
        let private = &self.private;
        let result = &repeat.result;
        let outcome =
            quote!(#private::lookup::Outcome(#private::witness::Slot::of(#call), #result.slot()));
        let question =
            quote!({ use #private::mirrors::traits::*; loop {} (&&&&#outcome).is_mirror() });
        quote!((if true { #private::lookup::Flag::NEW } else #question).0)
    }

    /// Whether the call borrows a receiver with the type of `slot`, as a `bool`.
    fn is_borrowed(&self, slot: TokenStream, repeat: &Repeat) -> TokenStream {
        let pair = hidden("pair");
        let value = hidden("value");
        let call = repeat.on(quote!(#pair.0));
        let private = &self.private;
        let inference = self.tie_if_alike(&value, &repeat.result);
        quote!(#private::lookup::is_borrowed(|| async {
            let mut #pair = (*(&&#slot).sized_slot().imagine(), #private::lookup::BALLAST);
            match #call { #value => { #inference } };
            ::core::future::pending::<()>().await
        }))
    }
}
