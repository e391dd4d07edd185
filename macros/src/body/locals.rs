//! Finds the binding that a local's name refers to.
//!
//! That is nearly always the innermost one of the same spelling. It may not be if a `macro_rules!`
//! wrote the function, or if an item in the body has the name. The walk notices when it is *in
//! doubt*, and then starts again and *asks rustc*: the probes bind each name a second time, to its
//! number and its witness, and mention it at each use.
//!
//! ```text
//! let x = Local(3, witness_7);
//! tracer.local(0, &x);
//! ```

use std::collections::HashMap;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{Expr, Item, UseTree, ext::IdentExt};

use super::{
    Body, hidden,
    known::Known,
    probes::Effect,
    slots,
    syntax::{bare, lone_name},
    tracer,
};

/// A name that is in scope.
pub struct Local {
    pub name: Ident,
    spelling: String,
    pub binding: u32,
    /// The slot of its type. A closure has none.
    pub slot: Option<u32>,
    pub known: Known,
}

/// The names in scope.
#[derive(Default)]
pub struct Locals {
    /// Innermost last.
    pub list: Vec<Local>,
    /// The positions in the list that have each spelling.
    by_spelling: HashMap<String, Vec<usize>>,
    /// Whether the probes ask rustc about each use.
    pub asks_rustc: bool,
    /// Whether the walk has met a name whose spelling does not settle its meaning.
    pub is_in_doubt: bool,
}

impl Locals {
    pub fn new(asks_rustc: bool) -> Self {
        Self {
            asks_rustc,
            is_in_doubt: !shows_hygiene(),
            ..Self::default()
        }
    }

    /// The innermost local that is spelled `name`.
    pub fn find(&self, name: &Ident) -> Option<&Local> {
        let positions = self.by_spelling.get(&spelling(name))?;
        Some(&self.list[*positions.last()?])
    }

    fn push(&mut self, local: Local) {
        let positions = self.by_spelling.entry(local.spelling.clone()).or_default();
        positions.push(self.list.len());
        self.list.push(local);
    }

    /// Leaves only the first `count` in scope.
    pub fn truncate(&mut self, count: usize) {
        for local in self.list.split_off(count) {
            self.by_spelling.get_mut(&local.spelling).and_then(Vec::pop);
        }
    }

    /// Takes note of an item in the body, which hides any local of its name from an outer scope.
    pub fn note_item(&mut self, item: &Item) {
        self.is_in_doubt |= match item {
            Item::Const(item) => self.find(&item.ident).is_some(),
            Item::Static(item) => self.find(&item.ident).is_some(),
            Item::Struct(item) => self.find(&item.ident).is_some(),
            Item::Fn(item) => self.find(&item.sig.ident).is_some(),
            Item::Use(item) => self.may_import_local(&item.tree),
            Item::Enum(_) | Item::Impl(_) | Item::Mod(_) | Item::Trait(_) | Item::Type(_) => false,
            _ => true,
        };
    }

    fn may_import_local(&self, tree: &UseTree) -> bool {
        match tree {
            UseTree::Path(path) => self.may_import_local(&path.tree),
            UseTree::Name(name) => self.find(&name.ident).is_some(),
            UseTree::Rename(rename) => self.find(&rename.rename).is_some(),
            UseTree::Glob(_) => true,
            UseTree::Group(group) => group.items.iter().any(|it| self.may_import_local(it)),
        }
    }
}

fn spelling(name: &Ident) -> String {
    let text = name.to_string();
    if text.starts_with("r#") {
        name.unraw().to_string()
    } else {
        text
    }
}

/// Whether two spans have the same hygiene. Stable Rust shows that only in their `Debug` text.
fn has_same_hygiene(first: Span, second: Span) -> bool {
    format!("{:?}", first.located_at(second)) == format!("{second:?}")
}

/// Whether [`has_same_hygiene`] works with this rustc. In a unit test, all spans are alike.
fn shows_hygiene() -> bool {
    !proc_macro::is_available() || !has_same_hygiene(Span::mixed_site(), Span::call_site())
}

/// Whether rustc might offer `candidate` as the right spelling of `name`. It allows one edit in
/// three characters, or any change of case.
fn resembles(name: &str, candidate: &str) -> bool {
    let edits = name.len().max(3) / 3;
    let is_missing = |byte: &u8| !candidate.as_bytes().contains(byte);
    name.len().abs_diff(candidate.len()) <= edits
        && (name.eq_ignore_ascii_case(candidate)
            || name.bytes().filter(is_missing).count() <= edits)
}

impl Body {
    /// The local that `expr` is spelled as.
    pub fn local(&self, expr: &Expr) -> Option<&Local> {
        self.locals.find(lone_name(bare(expr))?)
    }

    /// The name that a local has among the probes, where it is written `name`. Unless they ask
    /// rustc, only one that holds a closure has any.
    pub fn probe_name(&self, name: &Ident, binding: u32) -> Ident {
        if !self.locals.asks_rustc {
            hidden(&format!("closure_{binding}"))
        } else if name == "self" {
            hidden("this")
        } else {
            name.clone()
        }
    }

    /// Brings a name into scope, and returns its binding. Among the probes it holds `stand_in`.
    pub fn declare(&mut self, name: &Ident, stand_in: TokenStream, slot: Option<u32>) -> u32 {
        let binding = self.next_binding();
        if self.locals.asks_rustc || slot.is_none() {
            let effect = if self.locals.asks_rustc {
                Effect::Hides
            } else {
                Effect::Declares
            };
            let shadow = self.shadow(&self.probe_name(name, binding), binding, stand_in);
            self.probe_with(effect, shadow);
        }
        self.bindings.push(name.to_string());
        self.locals.push(Local {
            name: name.clone(),
            spelling: spelling(name),
            binding,
            slot,
            known: Known::Nothing,
        });
        binding
    }

    fn shadow(&self, name: &Ident, binding: u32, stand_in: TokenStream) -> TokenStream {
        let private = &self.private;
        quote!(let #name = #private::witness::Local(#binding, #stand_in);)
    }

    /// Has rustc refuse a name in a pattern that is really a constant's, as a type error, so that
    /// it is not misread as a binding.
    pub fn check_binds(&mut self, name: &Ident, binding: u32, slot: u32) {
        if !self.locals.asks_rustc {
            let witness = slots::witness(slot);
            let shadow = self.shadow(name, binding, quote!(#witness));
            self.probe(quote!({ #shadow }));
        }
    }

    /// Gives a number to a use of `name`, which is spelled as the local with this binding is.
    pub fn new_use(&mut self, name: &Ident, binding: u32) -> u32 {
        let index = self.uses.len() as u32;
        self.uses.push(binding);
        if self.locals.asks_rustc {
            let tracer = tracer();
            let name = self.probe_name(name, binding);
            self.probe(quote!(#tracer.local(#index, &#name);));
        } else if let Some(local) = self.locals.find(name) {
            self.locals.is_in_doubt |= !has_same_hygiene(local.name.span(), name.span());
        }
        index
    }

    /// If `expr` is a local that holds no closure, a slot with its type.
    pub fn local_slot(&mut self, expr: &Expr) -> Option<u32> {
        let local = self.local(expr)?;
        let slot = local.slot?;
        if !self.locals.asks_rustc {
            self.mentioned.push(slot);
            return Some(slot);
        }
        let name = self.probe_name(lone_name(bare(expr))?, local.binding);
        // With one span, the two slots make one error if their type is not a device type.
        let copy = self.probe_slot(local.name.span());
        let witness = slots::witness(copy);
        self.probe(quote!(#witness.equals(#name.1);));
        Some(copy)
    }

    /// Declares the locals that resemble `name` round a probe that mentions it. If there is no such
    /// name, rustc then gives the advice that it gives in the body, and drops the repeat.
    pub fn among_lookalikes(&self, name: &Ident, probe: TokenStream) -> TokenStream {
        /// Only this many of the latest locals are searched, to bound the time.
        const RECENT: usize = 64;

        let name = spelling(name);
        let list = &self.locals.list;
        let recent = &list[list.len().saturating_sub(RECENT)..];
        let lookalikes: Vec<_> = recent
            .iter()
            .filter(|local| local.spelling != "self" && resembles(&name, &local.spelling))
            .map(|local| &local.name)
            .collect();
        if self.locals.asks_rustc || lookalikes.is_empty() {
            return probe;
        }
        quote!({ #(let #lookalikes = ();)* #probe })
    }
}
