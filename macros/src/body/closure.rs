//! Closures, functions used as values, and the lists of arguments that may hold them.
//!
//! A closure has no device type, and no placeholder could supply its captures. So a probe passes a
//! *stub* in its place: a closure with the same parameters and result, which captures nothing and
//! is never run. For `|y| y * k` that is:
//!
//! ```text
//! move |y| { never(); witness_of_y.tie(&y); witness_of_result.value() }
//! ```
//!
//! The closure's real body is walked as part of the function around it, and shares its slots and
//! sites.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, ExprClosure, ExprPath, Pat, Token, parse_quote, punctuated::Punctuated};

use super::{
    Body, Tree, Untied, hidden,
    method::may_be,
    number, slots,
    syntax::{bare, is_all_caps, is_upper, last_name},
    tracer,
};

/// A closure or a function, walked.
pub struct Callable {
    pub tree: Tree,
    /// What a probe passes in its place.
    pub stub: TokenStream,
}

/// The arguments of a call, walked.
#[derive(Default)]
pub struct Arguments {
    pub trees: Vec<Tree>,
    /// What the probe passes: a placeholder or a stub for each.
    pub placeholders: Punctuated<Expr, Token![,]>,
    /// The slot of each that is not a closure.
    pub slots: Vec<u32>,
    pub has_closure: bool,
    /// Whether any may be passed as another type: see `pipeline.rs`.
    pub has_stand_in: bool,
}

/// The functions of std whose last argument may well be a constructor.
const MAPPINGS: [&str; 5] = ["map", "map_err", "map_or", "map_or_else", "from_fn"];

/// The path that an expression is, if it is written as a struct or a variant is.
fn capitalised(expr: &Expr) -> Option<&ExprPath> {
    let Expr::Path(path) = bare(expr) else {
        return None;
    };
    let name = last_name(&path.path);
    (is_upper(name) && !is_all_caps(name)).then_some(path)
}

/// Whether this is `Some`, `Ok` or `Err`. Syntax cannot tell any other constructor, passed as a
/// function, from a variant with no fields.
fn is_known_constructor(expr: &Expr) -> bool {
    let Expr::Path(path) = bare(expr) else {
        return false;
    };
    ["Some", "Ok", "Err"]
        .iter()
        .any(|name| path.path.is_ident(name))
}

impl Body {
    /// Walks the arguments of a call of `callee`. Code that ties the types of those that are places
    /// is added to `dead`.
    pub fn arguments(
        &mut self,
        callee: &Ident,
        exprs: &mut Punctuated<Expr, Token![,]>,
        dead: &mut TokenStream,
    ) -> Arguments {
        let extends_temporaries = std::mem::take(&mut self.extends_temporaries);
        let mut arguments = Arguments::default();
        let is_mapping = MAPPINGS.iter().any(|name| callee == name);
        let count = exprs.len();
        for (position, expr) in (1..).zip(exprs) {
            if is_known_constructor(expr) {
                let payload = hidden("payload");
                *expr = parse_quote!(|#payload| #expr(#payload));
            }
            let placeholder = if let Some(callable) = self.callable(expr) {
                arguments.has_closure = true;
                arguments.trees.push(callable.tree);
                callable.stub
            } else if is_mapping
                && position == count
                && self.local(expr).is_none()
                && let Some(path) = capitalised(expr).cloned()
            {
                let Callable { tree, stub } = self.constructor_or_value(expr, &path);
                arguments.trees.push(tree);
                stub
            } else {
                // std's functions are not run, and their results hold their arguments' types.
                let needs_stand_in = self.is_pipeline(expr) && !may_be(callee, |_| true);
                arguments.has_stand_in |= needs_stand_in;
                let typed = self.typed_place(expr, dead, false);
                let placeholder = if needs_stand_in {
                    self.pipeline_placeholder(&typed)
                } else {
                    typed.placeholder()
                };
                arguments.slots.push(typed.slot);
                arguments.trees.push(typed.tree);
                placeholder
            };
            arguments.placeholders.push(Expr::Verbatim(placeholder));
        }
        self.extends_temporaries = extends_temporaries;
        arguments
    }

    /// Walks `expr` if it is a closure, a function's name, or a reference to one.
    pub fn callable(&mut self, expr: &mut Expr) -> Option<Callable> {
        let local = self.local(expr).map(|local| (local.binding, local.slot));
        match expr {
            Expr::Paren(inner) => self.callable(&mut inner.expr),
            Expr::Group(inner) => self.callable(&mut inner.expr),
            Expr::Reference(reference) => {
                let Callable { tree, stub } = self.callable(&mut reference.expr)?;
                let mutability = reference.mutability;
                let is_mutable = mutability.is_some();
                let kind = tree!(Borrow {
                    operand: tree,
                    is_mutable
                });
                // A stub may be returned from a maker of stubs, so its referent must outlive that.
                let leaked = quote!(::std::boxed::Box::leak(::std::boxed::Box::new(#stub)));
                Some(Callable {
                    tree: self.node(reference.and_token.span, kind),
                    stub: quote!(&#mutability *#leaked),
                })
            }
            Expr::Closure(closure) => Some(self.closure(closure)),
            Expr::Path(path) if let Some((binding, slot)) = local => {
                if slot.is_some() {
                    return None;
                }
                let name = last_name(&path.path);
                let span = name.span();
                let probe_name = self.probe_name(name, binding);
                // Among the probes, a local that holds a closure holds a maker of its stubs.
                let kind = self.local_use(expr, false);
                Some(Callable {
                    tree: self.node(span, kind),
                    stub: quote!((#probe_name.1)()),
                })
            }
            Expr::Path(path) if !is_upper(last_name(&path.path)) => {
                let path = path.clone();
                Some(self.function_value(expr, &path))
            }
            _ => None,
        }
    }

    /// A function that is passed by name. It is its own stub, and has a probe of its own, which
    /// calls it on placeholders.
    fn function_value(&mut self, expr: &mut Expr, path: &ExprPath) -> Callable {
        let outline = self.outline(expr);
        let span = outline.ends.first;
        let index = self.wrap(expr, outline, quote!());
        self.slots[index as usize].span = None;
        // A lone name may be a mistake for a local's. rustc drops the probe's repeat of that error
        // only if it finds the same locals to suggest.
        self.locals.is_in_doubt |= path.path.get_ident().is_some();

        // The slot gives the copy the generic arguments that rustc infers for the original.
        let slot = self.slot(index);
        let field = number(1);
        let stub = quote!(__Wrap(#slot, #path).#field);

        let tracer = tracer();
        let name = last_name(&path.path).to_string();
        let site = self.new_site(span, tree!(Other));
        let probe = quote_spanned!(span=> #tracer.function_value(#site, #name, &#stub););
        self.probe_function(path, |_| probe);
        Callable {
            tree: self.node(span, tree!(Function(site))),
            stub,
        }
    }

    /// A name that is a constructor or else a constant. `trace/src/constructor.rs` finds out which.
    fn constructor_or_value(&mut self, expr: &mut Expr, path: &ExprPath) -> Callable {
        let outline = self.outline(expr);
        let span = outline.ends.first;
        let index = self.wrap(expr, outline, quote!());
        self.slots[index as usize].span = None;

        let slot = self.slot(index);
        let private = &self.private;
        let value = quote!(#private::constructor::Capitalised(#slot, #path));
        let import = quote!(use #private::constructor::Constructor as _;);
        let tracer = tracer();
        let site = self.new_site(span, tree!(Other));
        self.probe(quote_spanned!(span=> { #import #value.fill_site(#tracer, #site); }));
        let field = number(1);
        Callable {
            tree: self.node(span, tree!(Constant(site))),
            stub: quote!(__Wrap(#slot, #path).#field),
        }
    }

    fn closure(&mut self, closure: &mut ExprClosure) -> Callable {
        let first_binding = self.next_binding();
        let first_use = self.uses.len();
        let first_mention = self.captures.position();

        // A stub learns its parameters' types from their bindings, so each needs one.
        for (position, input) in closure.inputs.iter_mut().enumerate() {
            if let Pat::Wild(_) = input {
                let name = hidden(&format!("_ignored_{position}"));
                *input = parse_quote!(#name);
            }
        }

        // The body cannot leave the loops around the closure, or finish the statement around it.
        let breakables = std::mem::take(&mut self.breakables);
        let untied = std::mem::take(&mut self.untied);
        let extends_temporaries = std::mem::take(&mut self.extends_temporaries);
        let inside = self.scope(|this| this.closure_inside(closure));
        self.breakables = breakables;
        self.untied = untied;
        self.extends_temporaries = extends_temporaries;

        // Otherwise it would borrow the function's slots, and could not be returned.
        let has_captures = self.uses[first_use..].iter().any(|&it| it < first_binding);
        if self.returns_opaque && !has_captures {
            closure.capture.get_or_insert_default();
        }
        let is_move = closure.capture.is_some();
        if !is_move {
            self.captures.add_borrower(first_mention, first_binding);
        }
        let ClosureInside {
            params,
            body,
            stub_body,
        } = inside;
        let end_use = self.uses.len();
        let uses = (first_use, end_use);
        let kind = tree!(Closure(tree!(Closure {
            is_move,
            first_binding,
            uses,
            params,
            body
        })));
        let private = &self.private;
        let inputs = &closure.inputs;
        let output = &closure.output;
        Callable {
            stub: quote!(move |#inputs| #output { #private::witness::never(); #stub_body }),
            tree: self.node(closure.or1_token.span, kind),
        }
    }

    fn closure_inside(&mut self, closure: &mut ExprClosure) -> ClosureInside {
        let inputs = closure.inputs.iter();
        let params = inputs.map(|input| self.irrefutable(input)).collect();
        let mut stub_body = TokenStream::new();
        for Untied { name, slot } in &self.untied {
            let witness = slots::witness(*slot);
            stub_body.extend(quote!(#witness.tie(&#name);));
        }
        let ties = self.ties();

        let outline = self.outline(&closure.body);
        let was_in_closure = std::mem::replace(&mut self.in_closure, true);
        let body = self.expr(&mut closure.body);
        self.in_closure = was_in_closure;

        if let Expr::Block(block) = &mut *closure.body {
            // As an argument of `Wrap`, the user's braces would draw a warning that they are
            // needless.
            block.block.brace_token = syn::token::Brace(Span::mixed_site());
        }
        let result = slots::witness(self.wrap(&mut closure.body, outline, quote!()));
        stub_body.extend(quote!(#result.value()));
        let wrapped = &closure.body;
        *closure.body = Expr::Verbatim(quote!({ #ties #wrapped }));
        ClosureInside {
            params,
            body,
            stub_body,
        }
    }
}

/// The parameters and the body of a closure, walked.
struct ClosureInside {
    /// The tree of each parameter.
    params: Vec<Tree>,
    /// The tree of the body.
    body: Tree,
    /// Code that gives a stub's parameters and result the same types.
    stub_body: TokenStream,
}
