//! The walk over a whole function, and the block that replaces its body.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{
    Block, FnArg, Generics, Item, PatType, ReturnType, Signature, Stmt, parse_quote,
    visit_mut::VisitMut,
};

use super::{
    Body, Position, Tree, hidden,
    known::Known,
    locals::Locals,
    optional, slots,
    syntax::{Ends, plain_name, verbatim},
    tracer,
};
use crate::{
    generics,
    identity::{self, Home},
    intrinsic::Marker,
    markers::strip_markers,
    names::mentions,
};

/// The parameters, walked.
#[derive(Default)]
struct Params {
    /// The tree of each one's pattern.
    patterns: Vec<Tree>,
    /// The slot of each one's type.
    slots: Vec<u32>,
}

/// Code that has rustc refuse an item in the body which hides a closure parameter. The probes bind
/// that name to a stub of their own, and so would not notice.
#[derive(Default)]
struct HidingCheck {
    /// Takes the type of each such parameter, before the items are in scope.
    before_items: TokenStream,
    /// Demands that its name still has that type.
    after_items: TokenStream,
}

/// A whole function, walked.
struct Walked {
    body: Body,
    /// The statements, rewritten, without the items.
    block: Block,
    items: Vec<Stmt>,
    params: Params,
    /// Opens the slots of the parameters.
    open_slots: TokenStream,
    hiding_check: HidingCheck,
    tree: Tree,
}

/// Returns the new body of a device function.
pub fn rewrite(
    private: &TokenStream,
    foreign: Option<&syn::Path>,
    signature: &mut Signature,
    block: &Block,
    marker: Option<Marker>,
    home: &Home,
) -> syn::Result<Block> {
    if in_editor() {
        return Ok(without_markers(block));
    }
    let marker = marker.as_ref();
    let mut walked = walk(private, foreign, signature, block.clone(), marker, false)?;
    if walked.body.locals.is_in_doubt {
        walked = walk(private, foreign, signature, block.clone(), marker, true)?;
    }
    let Walked {
        body,
        block,
        items,
        params,
        open_slots,
        hiding_check: HidingCheck {
            before_items,
            after_items,
        },
        tree,
    } = walked;

    let braces = block.brace_token.span.join();
    let identity = identity::of(private, signature, home);
    let function = body.function_tree(signature, &params, &tree, braces);
    let intrinsic = optional(marker.map(|marker| marker.intrinsic(private)));
    let text = function.text();
    let encoded = quote!(__Encoded::new(::core::module_path!(), #intrinsic, #text));
    let answer = body.answer(signature, &encoded, &identity.value, braces);
    let statements = &block.stmts;
    let real_body = quote_spanned!(Span::call_site().located_at(braces)=> { #(#statements)* });
    let declare_groups = body.declare_groups();
    let mut expansion = quote! {
        #(#items)*
        #after_items
        #[allow(unused_imports)]
        use #private::body_names::*;
        #declare_groups
        #open_slots
        if !#private::tracing() #real_body else { #answer }
    };
    if !items.is_empty() {
        expansion = quote!(#before_items { #expansion });
    }
    let prologue = identity.prologue;
    Ok(Block {
        brace_token: block.brace_token,
        stmts: vec![verbatim(quote!(#prologue #expansion))],
    })
}

/// Walks a function. `locals.rs` says what it is to ask rustc.
fn walk(
    private: &TokenStream,
    foreign: Option<&syn::Path>,
    signature: &mut Signature,
    mut block: Block,
    marker: Option<&Marker>,
    asks_rustc: bool,
) -> syn::Result<Walked> {
    let mut body = Body {
        private: private.clone(),
        foreign: foreign.cloned(),
        files: vec![Position::of(block.brace_token.span.join()).file],
        returns_opaque: mentions(signature.output.to_token_stream(), "impl"),
        in_unsafe: signature.unsafety.is_some(),
        locals: Locals::new(asks_rustc),
        ..Body::default()
    };
    body.visit_signature_mut(signature);
    body.visit_block_mut(&mut block);

    // Items move out of the body, to where the probes see them too.
    let is_item = |statement: &mut Stmt| matches!(statement, Stmt::Item(_));
    let items: Vec<_> = block.stmts.extract_if(.., is_item).collect();

    let params = body.params(signature);
    body.param_slots = body.slots.len() as u32;
    let open_slots = body.open();
    for item in &items {
        if let Stmt::Item(item) = item {
            body.locals.note_item(item);
        }
    }
    let hiding_check = if items.is_empty() {
        HidingCheck::default()
    } else {
        body.hiding_check()
    };
    let tree = match marker {
        Some(marker) => body.intrinsic(marker, &mut block),
        None => body.block(&mut block, None),
    };
    body.check_captures();
    body.end_statement(0);
    if let Some(errors) = body.errors {
        return Err(errors);
    }
    Ok(Walked {
        body,
        block,
        items,
        params,
        open_slots,
        hiding_check,
        tree,
    })
}

/// rust-analyzer gets the body as written: the copies in the probes would clutter its hovers and
/// its references.
pub fn in_editor() -> bool {
    let Ok(program) = std::env::current_exe() else {
        return false;
    };
    program
        .file_name()
        .is_some_and(|name| name.to_string_lossy().contains("rust-analyzer"))
}

fn without_markers(block: &Block) -> Block {
    let mut item: Item = parse_quote!(fn f() #block);
    strip_markers(&mut item);
    let Item::Fn(function) = item else {
        unreachable!("it was parsed from a function")
    };
    *function.block
}

impl Body {
    fn params(&mut self, signature: &Signature) -> Params {
        let mut params = Params::default();
        for input in &signature.inputs {
            let pattern = match input {
                FnArg::Receiver(receiver) => {
                    let is_mutable = receiver.reference.is_none() && receiver.mutability.is_some();
                    let mode = if is_mutable {
                        tree!(Mutable)
                    } else {
                        tree!(Value)
                    };
                    self.bind(&receiver.self_token.into(), mode)
                }
                FnArg::Typed(input) => self.typed_param(input, &signature.generics),
            };
            params.patterns.push(pattern);
            params.slots.push(self.latest_slot());
        }
        params
    }

    /// Returns the parameter's pattern. The last slot that it makes is that of the whole parameter.
    fn typed_param(&mut self, input: &PatType, generics: &Generics) -> Tree {
        if let Some(stub) = generics::stub(&input.ty, generics, &self.private) {
            self.annotated_slot(quote!(()), None);
            return self.closure_pattern(&input.pat, stub);
        }
        let pattern = self.irrefutable(&input.pat);
        self.learn(&input.pat, Known::of_type(&input.ty));
        if plain_name(&input.pat).is_none() {
            // Where a type cannot be written, the bindings' own types are enough.
            let written = input.ty.to_token_stream();
            let is_nameable = !written.to_string().contains("impl ");
            let ty = if is_nameable { written } else { quote!(()) };
            self.annotated_slot(ty, Some(Ends::of(&input.ty).first));
        }
        pattern
    }

    fn hiding_check(&self) -> HidingCheck {
        let private = &self.private;
        let mut check = HidingCheck::default();
        for closure in self.locals.list.iter().filter(|local| local.slot.is_none()) {
            let name = &closure.name;
            let slot = hidden(&format!("parameter_{}", closure.binding));
            let tie = slots::dead_statement(quote!(#slot.tie(&#name);));
            let take = quote!(let #slot = #private::witness::Slot::NEW; #tie);
            let demand = quote_spanned!(name.span()=> #private::names::unhidden(#slot, &#name););
            check.before_items.extend(take);
            check.after_items.extend(slots::dead_statement(demand));
        }
        check
    }

    /// The tree of a function that the compiler implements. Its block is device code only if it is
    /// a portable body. Otherwise it is for the host alone.
    fn intrinsic(&mut self, marker: &Marker, block: &mut Block) -> Tree {
        let portable = if marker.has_portable_body {
            Some(self.block(block, None))
        } else {
            block.stmts.insert(0, self.ties());
            None
        };
        let kind = tree!(Intrinsic {
            intrinsic: tree!(Declared),
            portable
        });
        self.node(block.brace_token.span.join(), kind)
    }

    /// The `tree::Function`.
    fn function_tree(
        &self,
        signature: &Signature,
        params: &Params,
        body: &Tree,
        braces: Span,
    ) -> Tree {
        // Errors quote the text of the body, which is known for the first file alone.
        let start = Position::of(braces);
        let first_line = start.line;
        let indent = " ".repeat(start.column.saturating_sub(1) as usize);
        let text = braces.source_text().map(|text| indent + &text);
        let mut text = text.unwrap_or_default();
        let sources = self.files.iter().map(|file| {
            let text = std::mem::take(&mut text);
            tree!(Source {
                file,
                first_line,
                text
            })
        });
        tree!(Function {
            name: signature.ident.to_string(),
            sources: sources.collect::<Vec<_>>(),
            bindings: self.bindings,
            uses: self.uses,
            sites: self.sites,
            assumptions: self.assumptions,
            marks: self.marks,
            params: params.patterns,
            param_slots: params.slots,
            body,
        })
    }

    /// The block that runs in place of the body while the thread is tracing.
    fn answer(
        &self,
        signature: &Signature,
        encoded: &TokenStream,
        identity: &TokenStream,
        braces: Span,
    ) -> TokenStream {
        let private = &self.private;
        let tracer = tracer();
        let bindings = self.hand_over_bindings();
        let probes = self.all_probes();
        let probes = quote!(move |#tracer| { #bindings #probes });

        // A result that is no device type is reported at the return type.
        let output = match &signature.output {
            ReturnType::Type(_, ty) => Ends::of(ty).first,
            ReturnType::Default => braces,
        };
        let answer = Ident::new("__answer", output);
        let arguments = quote!(&__TREE, #identity, #probes);
        let call = match &self.foreign {
            Some(tag) => {
                quote_spanned!(output=> #private::answer_held::<#tag, _, _, _>(#arguments))
            }
            None => quote_spanned!(output=> #answer(#arguments)),
        };

        let show_operands = self.show_operands(signature);
        // Under `forbid(unsafe_code)`, even the `allow` would be an error.
        let allow_unsafe = self.has_unsafe.then(|| quote!(#[allow(unsafe_code)]));
        quote! {
            #allow_unsafe
            // This lint's level changes the wording of an error, which must be the body's for rustc
            // to drop the repeat.
            #[deny(unsafe_op_in_unsafe_fn)]
            #[allow(warnings, overflowing_literals)]
            #[allow(clippy::all, clippy::pedantic, clippy::restriction)]
            {
                use #private::probe_names::*;
                use #private::host_function as __twin;
                use #private::witness::Unresolved::Function as __twin;
                static __TREE: __Encoded = #encoded;
                #show_operands
                #call
            }
        }
    }

    /// Statements by which a method, or a `from`, shows a trial what it has been passed. See
    /// `trace/src/trials.rs`.
    fn show_operands(&self, signature: &Signature) -> TokenStream {
        let mut statements = TokenStream::new();
        if signature.receiver().is_none() && signature.ident != "from" {
            return statements;
        }
        let private = &self.private;
        for input in &signature.inputs {
            if let FnArg::Typed(input) = input
                && generics::stub(&input.ty, &signature.generics, private).is_some()
            {
                continue;
            }
            statements.extend(match identity::name_of(input) {
                Some(name) => {
                    quote!(#private::trials::Seen(#private::trials::End::Callee, &#name).operand();)
                }
                None => quote!(#private::trials::unnamed_operand();),
            });
        }
        statements
    }
}
