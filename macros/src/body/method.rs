//! Method calls: the probe of each, and the questions that it puts to rustc, which
//! `trace/src/lookup.rs` explains.

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprMethodCall, FnArg, Lit, Signature, ext::IdentExt};

use super::{
    Body, bare,
    call::{Arguments, is_among},
    hidden, next, slots,
};
use crate::{generics, identity};

/// Adapters whose result holds their closure. The type of a probe's result, which holds a stub,
/// differs.
const CLOSURE_HOLDERS: &str = "map filter";

/// The methods in `trace/src/methods.rs` that borrow their receiver. One that is missing here is
/// refused.
const BORROWERS: &str = "clone cmp partial_cmp total_cmp len is_empty contains iter iter_mut first first_mut last \
     last_mut get get_mut get_unchecked get_unchecked_mut split_at split_at_mut split_first \
     split_first_mut split_last split_last_mut first_chunk first_chunk_mut as_chunks \
     as_chunks_mut as_flattened as_flattened_mut chunks chunks_mut chunks_exact chunks_exact_mut \
     windows reverse swap fill copy_from_slice as_slice as_mut_slice is_some is_none as_ref \
     as_mut take replace is_ok is_err next next_back by_ref nth any all position find find_map";

/// A name as a const generic argument: its FNV-1a hash. `key` in `trace/src/lookup.rs` must agree.
pub fn key(name: &Ident) -> Literal {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    Literal::u64_suffixed(
        name.unraw()
            .to_string()
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325, step),
    )
}

/// A method call that can be made on any receiver. Each copy has the spans of the source, so that
/// rustc reports a mistake in it once.
struct Repeat {
    /// The start of the receiver.
    start: Span,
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
        // Its message is never shown by a device, which has no text.
        let is_text = |argument: &Expr| matches!(bare(argument), Expr::Lit(text) if matches!(text.lit, Lit::Str(_)));
        let message = (call.method == "expect" && call.args.len() == 1 && is_text(&call.args[0]))
            .then(|| std::mem::take(&mut call.args));
        let mut dead = TokenStream::new();
        let mention = self
            .is_field_path(&call.receiver)
            .then_some(self.captures.mentions.len());
        let start = self.captures.begin_call();
        let receiver = self.typed_place(&mut call.receiver, &mut dead, false);
        let Arguments {
            trees,
            placeholders,
            has_closure,
            ..
        } = self.arguments(&mut call.args, &mut dead);
        let placeholders = message
            .as_ref()
            .map_or_else(|| placeholders.into_token_stream(), |_| quote!(""));
        call.args.extend(message.into_iter().flatten());

        let ExprMethodCall {
            method,
            turbofish,
            paren_token,
            args,
            ..
        } = &*call;
        let brackets = paren_token.span.join();
        let tail = quote_spanned!(brackets=> .#method #turbofish(#placeholders));
        let method = method.clone();
        let arguments = args.len();
        let slot = self.wrap(expr, outline, dead);
        let repeat = Repeat {
            start: outline.ends.0,
            brackets,
            tail,
            result: slots::witness(slot),
        };
        let lookup = self.lookup(&method, arguments, &receiver.witness, &repeat);
        let is_tied = !(has_closure && is_among(CLOSURE_HOLDERS, &method));
        let run = self.run(&receiver.witness, &repeat, is_tied);

        let tracer = hidden("tracer");
        let span = method.span();
        let name = method.to_string();
        let at = self.at(span);
        let witness = receiver.witness;
        let result = repeat.result;
        // rustc places a call by its name and its brackets, and a `macro_rules!` may have supplied
        // just one of them.
        let announcement = quote_spanned!(brackets=> (#at, #name, [#witness.index, #result.index], #arguments, #lookup));
        let probe =
            quote_spanned!(span=> #tracer.method #announcement; while #tracer.next_run() { #run });
        let probe = self.as_unsafe_as_the_source(probe);
        self.probes.extend(quote!(#probe;));

        let site = next(&mut self.sites);
        let slot = slot as u32;
        let receiver = receiver.tree;
        if let Some(mention) = mention.and_then(|index| self.captures.mentions.get_mut(index)) {
            mention.method = Some(site);
        }
        self.captures.end_call(start, slot);
        quote!(Method(#site, &[#receiver, #(#trees),*], #slot))
    }

    /// The call on placeholders.
    fn run(&self, receiver: &TokenStream, repeat: &Repeat, is_tied: bool) -> TokenStream {
        let call = repeat.on(quote!(*#receiver.boxed()));
        let private = &self.private;
        let result = &repeat.result;
        let value = hidden("value");
        // The result may borrow the placeholder, so it meets its slot where the borrow checker does
        // not look.
        let tie = is_tied.then(|| slots::dead_statement(quote!(#result.eat(#value);)));
        let seen = quote!(#private::trials::Seen(#private::trials::End::Caller, &#value).result(););
        quote_spanned!(repeat.brackets=> match #call { #value => { #tie #seen } })
    }

    /// The call's `Lookup`.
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
        if method == "clone" {
            whole = subject.clone();
            subject = quote!((&&(&&#subject).behind_unique()).behind_unique());
        }
        let reaches_mirror = self.reaches_mirror(whole, repeat);
        let borrowing = if is_among(BORROWERS, method) {
            let is_borrowed = self.is_borrowed(quote!(#plan.value), repeat);
            let shared = self.reaches_mirror(quote!(#plan.shared), repeat);
            let unique = self.reaches_mirror(quote!(#plan.unique), repeat);
            quote!(::core::option::Option::Some(#private::lookup::Borrowing {
                is_borrowed: #is_borrowed, shared_reaches_mirror: #shared, unique_reaches_mirror: #unique,
            }))
        } else {
            quote!(::core::option::Option::None)
        };
        let name = key(method);
        let call =
            quote!(#private::lookup::Call::<_, _, #name, #arguments>(#subject, #result.slot()));
        quote!({
            let #plan = if true { #private::lookup::Plan::NEW } else { loop {} (&&&&&&&#call).plan_repeats() };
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
        let asked = quote!({ use #private::mirrors::*; loop {} (&&&&#outcome).is_mirror() });
        quote!((if true { #private::lookup::Flag::NEW } else #asked).0)
    }

    /// Whether the call borrows a receiver with the type of `slot`, as a `bool`.
    fn is_borrowed(&self, slot: TokenStream, repeat: &Repeat) -> TokenStream {
        let pair = hidden("pair");
        let value = hidden("value");
        let call = repeat.on(quote!(#pair.0));
        let private = &self.private;
        let result = &repeat.result;
        let outcome =
            quote!(#private::lookup::Outcome(#private::witness::Slot::of(#value), #result.slot()));
        let inference = slots::dead_statement(quote!((&&&&#outcome).is_mirror();));
        quote!(#private::lookup::is_borrowed(|| async {
            let mut #pair = (*(&&#slot).sized_slot().imagine(), #private::lookup::BALLAST);
            match #call { #value => { #inference } };
            ::core::future::pending::<()>().await
        }))
    }

    /// Statements by which a method, or a `from`, shows a trial what it has been passed.
    pub fn operands(&self, signature: &Signature) -> TokenStream {
        if signature.receiver().is_none() && signature.ident != "from" {
            return TokenStream::new();
        }
        let private = &self.private;
        let is_value = |input: &&FnArg| match input {
            FnArg::Typed(input) => {
                generics::stub(&input.ty, &signature.generics, private).is_none()
            }
            FnArg::Receiver(_) => true,
        };
        let record = |input| match identity::name_of(input) {
            Some(name) => {
                quote!(#private::trials::Seen(#private::trials::End::Callee, &#name).operand();)
            }
            None => quote!(#private::trials::unnamed_operand();),
        };
        signature
            .inputs
            .iter()
            .filter(is_value)
            .map(record)
            .collect()
    }
}
