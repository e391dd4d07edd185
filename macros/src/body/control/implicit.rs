//! The probes of calls that the source does not spell out: those of `for`, of `?`, and of a user's
//! iterator or `Deref`. `trace/src/lookup/leads.rs` explains them.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use spirl_stdlib::StdFn;
use syn::{Expr, ExprMethodCall, ExprTry, Path, PathArguments, parse_quote};

use crate::body::{Body, Tree, method::may_be, slots, syntax::first_span, tracer};

/// The methods of iterators whose argument is something to iterate over.
const TAKE_SOURCES: [&str; 2] = ["chain", "zip"];

/// The methods of iterators that hand the iterator to a function of their result's type.
const GATHER: [&str; 3] = ["sum", "product", "collect"];

/// In the statement `Err(error)?;`, nothing decides the type of the `Ok`. rustc would choose `!`,
/// which cannot be made a device type, so this chooses `()`.
pub fn settle_success(node: &mut ExprTry) {
    if let Expr::Call(call) = &mut *node.expr
        && let Expr::Path(constructor) = &mut *call.func
        && constructor.path.is_ident("Err")
    {
        let arguments = PathArguments::AngleBracketed(parse_quote!(::<(), _>));
        constructor.path.segments[0].arguments = arguments;
    }
}

impl Body {
    /// The leads to the methods by which the type of a slot is iterated over.
    fn iteration(&self, slot: u32) -> TokenStream {
        let witness = slots::witness(slot);
        self.ask(quote!((&&&&&#witness.slot()).iteration()))
    }

    /// A question, with the ladders in scope that answer it.
    fn ask(&self, question: TokenStream) -> TokenStream {
        let private = &self.private;
        quote!({ use #private::lookup::leads::ladders::*; #question })
    }

    /// Adds the probe of the source of a `for`, and returns its site.
    pub fn probe_source(&mut self, span: Span, source: u32) -> u32 {
        let tracer = tracer();
        let leads = self.iteration(source);
        let site = self.new_site(span, tree!(Other));
        let probe = quote!(#tracer.source(#site, #source, #leads););
        self.probe(probe);
        site
    }

    /// Before the probe of what may be a method of an iterator, asks about its operands.
    pub fn probe_iterators(&mut self, call: &ExprMethodCall, receiver: u32, arguments: &[u32]) {
        let is_iterators = may_be(&call.method, |row| {
            matches!(row.function, StdFn::Iterator(_) | StdFn::IntoIterator(_))
                && row.arity == call.args.len()
        });
        if !is_iterators {
            return;
        }
        let takes_source = TAKE_SOURCES.iter().any(|name| call.method == name);
        let sources = if takes_source { arguments } else { &[] };
        let tracer = tracer();
        for &operand in [receiver].iter().chain(sources) {
            let leads = self.iteration(operand);
            self.probe(quote!(#tracer.leads(#leads);));
        }
    }

    /// After the probe of what may be `sum`, `product` or `collect`, asks for the impl that it runs.
    pub fn probe_gatherer(&mut self, method: &Ident, site: u32, receiver: u32, result: u32) {
        if !GATHER.iter().any(|name| method == name) {
            return;
        }
        let tracer = tracer();
        let private = &self.private;
        let question = format_ident!("gatherer_of_{method}", span = Span::call_site());
        let [receiver, result] = [receiver, result].map(slots::witness);
        self.probe(quote!(#tracer.offer_gatherer(#site, {
            use #private::gather::NotGathering as _;
            #private::gather::Gathering(#receiver, #result).#question()
        });));
    }

    /// Asks whether the struct that has been constructed in `slot` has a `Deref`.
    pub fn probe_deref(&mut self, constructor: &Path, slot: u32) {
        if ["Some", "Ok", "Err"]
            .iter()
            .any(|name| constructor.is_ident(name))
        {
            return;
        }
        let tracer = tracer();
        let witness = slots::witness(slot);
        let leads = self.ask(quote!((&&&#witness.slot()).dereference()));
        self.probe(quote!(#tracer.leads(#leads);));
    }

    /// `operand?`
    pub fn try_expr(&mut self, node: &mut ExprTry) -> Tree {
        let span = node.question_token.span;
        // A `return` in dead code gives a slot the type that the function or the closure returns.
        let output = self.new_slot(first_span(&node.expr));
        let slot = self.slot(output);
        let dead = quote!(if false { return *#slot.imagine(); });
        let operand = self.typed(&mut node.expr, dead);

        let tracer = tracer();
        let private = &self.private;
        let given = operand.witness();
        let returned = slots::witness(output);
        let types = quote!(#private::lookup::leads::Propagation(#given.slot(), #returned.slot()));
        let site = self.new_site(span, tree!(Other));
        let conversion = self.ask(quote!((&&#types).error_conversion()));
        let probe = quote!((#conversion)(#tracer, #site););
        self.probe(probe);
        let operand = operand.tree;
        self.node(
            span,
            tree!(Try {
                operand,
                output,
                conversion: site
            }),
        )
    }
}
