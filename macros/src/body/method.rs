//! Method calls: the probe of each, and the questions that it puts to rustc.
//!
//! `x.m(a)` has no path whose type could name its callee. So beside the copy that runs, a probe has
//! copies in dead code, whose types show how rustc resolves the call. `trace/src/lookup.rs`
//! explains those. In short:
//!
//! ```text
//! tracer.method(site, /* rustc's answers, as a `Lookup` */);
//! while tracer.next_run() { (*x.boxed()).m(a.value()) }
//! ```
//!
//! The loop runs no times for a method of std, once to find a device method, and then once for each
//! trial (`trace/src/trials.rs`).

mod foreign;

use std::{collections::HashMap, sync::LazyLock};

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use spirl_stdlib::{ConvertFn, ResultFn, Row, Takes, rows};
use syn::{Expr, ExprMethodCall, Lit};

use super::{Body, Tree, closure::Arguments, hidden, number, slots, syntax::literal, tracer};
use crate::names::key;

/// Whether `test` holds for any of std's functions of this name. Without types, the call may mean
/// any of them.
pub fn may_be(method: &Ident, test: impl Fn(&Row) -> bool) -> bool {
    static BY_NAME: LazyLock<HashMap<&str, Vec<&Row>>> = LazyLock::new(|| {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for row in rows() {
            by_name.entry(row.name).or_default().push(row);
        }
        by_name
    });

    let rows = BY_NAME.get(method.to_string().as_str());
    rows.is_some_and(|rows| rows.iter().copied().any(test))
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

    /// Whether the call reaches a mirror from a receiver with the type of `slot`, as a `Flag`. The
    /// mirrors must be in scope.
    fn reaches_mirror(&self, slot: TokenStream) -> TokenStream {
        let call = self.on(quote!(*#slot.imagine()));
        let result = &self.result;
        quote!(#result.outcome(#call).is_mirror())
    }
}

impl Body {
    pub fn method_call(&mut self, expr: &mut Expr) -> Tree {
        let outline = self.outline(expr);
        let Expr::MethodCall(call) = expr else {
            unreachable!("the caller has matched a method call")
        };
        let known = self.known(&call.receiver);
        if let Some(row) = known.std_method(call) {
            return self.settled_call(expr, row);
        }
        let is_read_through_unique = known.is_read_through_unique(call);
        // A receiver that is a local, or a field of one, is the next mention.
        let mention = self
            .is_field_path(&call.receiver)
            .then_some(self.captures.position());
        let start = self.captures.begin_call();
        let mut dead = TokenStream::new();
        let receiver = self.typed_place(&mut call.receiver, &mut dead, false);
        let arguments = self.method_arguments(call, &mut dead);

        if !is_read_through_unique {
            self.probe_iterators(call, receiver.slot, &arguments.slots);
        }

        let method = call.method.clone();
        let arity = call.args.len();
        let brackets = call.paren_token.span.join();
        let turbofish = &call.turbofish;
        // A mirror could not tell the types of a closure, nor take these generic arguments.
        let is_plain = turbofish.is_none() && !arguments.has_closure;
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

        let questions =
            is_plain.then(|| self.ask_bindings(&method, arity, &receiver.witness(), &repeat));
        let lookup = if is_read_through_unique {
            self.lookup_on_unique_slice(&receiver.witness(), &repeat)
        } else {
            self.lookup(&method, arity, &receiver.witness(), &repeat)
        };
        // A result that holds a stub has another type than the one that holds the real closure.
        // A user's method may return such a type, as an `impl Iterator`.
        let may_hold_closure =
            may_be(&method, |row| row.holds_closure) || !may_be(&method, |_| true);
        let holds_stub = arguments.has_closure && may_hold_closure;
        let run = self.run(
            &receiver.witness(),
            &repeat,
            !holds_stub && !arguments.has_stand_in,
        );

        let span = method.span();
        let name = method.to_string();
        let syntax = tree!(Method {
            name,
            receiver: receiver.slot,
            arguments: arity,
            result: slot
        });
        let site = self.new_site(span, syntax);
        let tracer = tracer();
        let number = number(site);
        // The tracer compares its caller's line with the callee's. rustc places a call by its name
        // and its brackets, and a `macro_rules!` may have supplied just one of them.
        let details = quote_spanned!(brackets=> (#number, #lookup));
        let probe = quote_spanned! {span=>
            #questions
            #tracer.method #details;
            while #tracer.next_run() { #run }
        };
        let probe = self.as_unsafe_as_the_source(probe);
        self.probe(quote!(#probe;));
        self.probe_default(&method, slot);
        self.probe_gatherer(&method, site, receiver.slot, slot);

        if let Some(mention) = mention.and_then(|index| self.captures.mentions.get_mut(index)) {
            mention.method = Some(site);
        }
        tree!(Method {
            site,
            receiver: receiver.tree,
            arguments: arguments.trees
        })
    }

    /// Walks a call that can only be of this method of std.
    fn settled_call(&mut self, expr: &mut Expr, row: &Row) -> Tree {
        let outline = self.outline(expr);
        let Expr::MethodCall(call) = expr else {
            unreachable!("the caller has matched a method call")
        };
        let span = call.method.span();
        let start = self.captures.begin_call();
        let receiver = self.expr(&mut call.receiver);
        let extends_temporaries = std::mem::take(&mut self.extends_temporaries);
        let arguments = self.list(&mut call.args);
        self.extends_temporaries = extends_temporaries;
        let result = self.wrap(expr, outline, quote!());
        self.captures.end_call(start, result);
        self.assume(span, result, outline.known);

        let row = rows().take_while(|it| it.function != row.function).count();
        let site = self.settled_site(span, tree!(Method { row, result }));
        tree!(Method {
            site,
            receiver,
            arguments
        })
    }

    /// After the probe of a call that may need `Default::default()` of its result's type, as
    /// `unwrap_or_default` does, offers the tracer that value.
    pub fn probe_default(&mut self, function: &Ident, result: u32) {
        if may_be(function, |row| row.needs_default) {
            let tracer = tracer();
            let result = slots::witness(result);
            let probe = quote!(#tracer.offer_default((&&&#result.slot()).default_maker()););
            self.probe(probe);
        }
    }

    /// Dead code that gives `value`, the result of a copy of a call, the type of the original's
    /// result if it can have that type.
    pub fn tie_if_alike(&self, value: &Ident, result: &Ident) -> TokenStream {
        slots::dead_statement(quote!(#result.outcome(#value).is_mirror();))
    }

    /// A device has no text, so the message of an `expect` is left out of the tree.
    fn method_arguments(&mut self, call: &mut ExprMethodCall, dead: &mut TokenStream) -> Arguments {
        if !has_message(call) {
            return self.arguments(&call.method, &mut call.args, dead);
        }
        let mut arguments = Arguments::default();
        let empty = Expr::Verbatim("".to_token_stream());
        arguments.placeholders.push(empty);
        arguments
    }

    /// The copy of the call that runs, on placeholders. `is_tied` says that its result is sure to
    /// have the type of the original's.
    fn run(&self, receiver: &Ident, repeat: &Repeat, is_tied: bool) -> TokenStream {
        let call = repeat.on(quote_spanned!(repeat.start=> *(#receiver).boxed()));
        let result = &repeat.result;
        let value = hidden("value");
        // The result may borrow the placeholder, so it meets its slot where the borrow checker does
        // not look.
        let tie = if is_tied {
            slots::dead_statement(quote!(#result.eat(#value);))
        } else {
            self.tie_if_alike(&value, result)
        };
        let seen = quote!(__Seen(__Caller, &#value).result(););
        quote_spanned!(repeat.brackets=> match #call { #value => { #tie #seen } })
    }

    /// The `Lookup` of a call on a `&mut [T]`, which one repeat decides.
    fn lookup_on_unique_slice(&self, receiver: &Ident, repeat: &Repeat) -> TokenStream {
        let private = &self.private;
        let flag = repeat.reaches_mirror(quote!(#receiver.slot()));
        let question = quote!({ use #private::mirrors::traits::*; loop {} #flag });
        quote!((if true { #private::lookup::Flag } else #question).on_unique_slice())
    }

    /// The call's `Lookup`.
    fn lookup(
        &self,
        method: &Ident,
        arguments: usize,
        receiver: &Ident,
        repeat: &Repeat,
    ) -> TokenStream {
        let name = key(method);
        if !may_be(method, |_| true) {
            return quote!(#receiver.named::<#name>().lookup(#receiver.knowledge()));
        }
        let plan = hidden("plan");
        let result = &repeat.result;
        let mut subject = quote!(#receiver.slot());
        let mut whole = quote!(#plan.whole);
        if method == ConvertFn::Clone.name() {
            // `&mut T` is not `Clone`, so the method is looked for behind up to two of those.
            whole = quote!((&&#subject).inner_unique());
            subject = quote!((&&(&&#subject).behind_unique()).behind_unique());
        }
        let private = &self.private;
        let mirrors = quote!(use #private::mirrors::traits::*;);
        let whole = repeat.reaches_mirror(whole);
        let outer = repeat.reaches_mirror(quote!(#receiver.slot()));
        let outer = quote!({ use #private::mirrors::outer::traits::*; #outer });
        let reads = may_be(method, |row| row.takes == Some(Takes::Shared));
        let findings = if may_be(method, Row::borrows_receiver) {
            let mut future = self.borrowing_future(quote!(#plan.value), repeat);
            if reads && arguments > 0 {
                future = quote!({ use #private::mirrors::outer::UnsizingMirror as _; #future });
            }
            let shared = repeat.reaches_mirror(quote!(#plan.shared));
            let unique = repeat.reaches_mirror(quote!(#plan.unique));
            let flags = quote!({ #mirrors (#whole, #shared, #unique) });
            quote!(#plan.found_borrowing(#future, #outer, #flags))
        } else {
            quote!(#plan.found(#outer, { #mirrors #whole }))
        };
        let target = quote!(#receiver.to_peel().peel());
        let call = quote!(#result.call::<_, _, #name, #arguments, #reads>(#subject, #target));
        let question = quote!({
            loop {}
            let #plan = #call.plan_repeats();
            #findings
        });
        quote!((if true { __Findings::NEW } else #question).lookup(#receiver.knowledge()))
    }

    /// A future whose size shows whether the call borrows a receiver with the type of `slot`.
    fn borrowing_future(&self, slot: TokenStream, repeat: &Repeat) -> TokenStream {
        let pair = hidden("pair");
        let value = hidden("value");
        let call = repeat.on(quote!(#pair.0));
        let private = &self.private;
        let inference = self.tie_if_alike(&value, &repeat.result);
        quote!(async {
            let mut #pair = (*(&&#slot).sized_slot().imagine(), #private::lookup::BALLAST);
            match #call { #value => { #inference } };
            ::core::future::pending::<()>().await
        })
    }
}
