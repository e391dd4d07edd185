//! Accounts for each inherent function that could hide a method of std on a user's type.
//!
//! `x.max(y)` means an inherent `max` if the type has one in sight, and otherwise `Ord::max`. rustc
//! cannot be asked which, and neither of the two answers a probe. So such a *namesake* is either
//! found or ruled out:
//!
//! - One in the same source file is found (`scan`), and the tracer refuses a call of its name.
//! - Each other name gets a *guard*: an inherent item of that name, under a bound that never holds.
//!
//! ```text
//! impl Level where Guard: RenameThatFunctionOrMoveItToThisFile, Self: Ord { const max: () = (); }
//! ```
//!
//! No call can find a guard. But rustc's check for duplicates supposes that another crate's bound
//! may come to hold, and it ignores privacy. So it reports a namesake anywhere in the crate, and
//! what the scan misses is an error and never a misread.

mod scan;

use std::collections::{BTreeMap, BTreeSet};

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use spirl_stdlib::{ConvertFn, Family, Origin, Row, StdFn};
use syn::{DeriveInput, Generics, ItemImpl, Type, parse_quote};

use self::scan::Block;
use crate::{body::in_editor, names::key};

/// What is known of one type's inherent functions.
pub struct Namesakes {
    /// The methods that a call may mean, and that are not device code.
    pub host_methods: BTreeSet<String>,
    /// Items that rule out the other names.
    pub guards: TokenStream,
}

/// For a type that derives `DeviceType`, covers `clone` and the methods that order it.
pub fn of_type(input: &DeriveInput, derives_order: bool, private: &TokenStream) -> Namesakes {
    let name = &input.ident;
    let (_, arguments, _) = input.generics.split_for_impl();
    let owner = Owner {
        ty: &parse_quote!(#name #arguments),
        generics: &input.generics,
        blocks: scan::blocks_for(name),
        // Only a constant can ask whether a function is device code, and it can have no generics.
        spares_device_functions: derives_order && input.generics.params.is_empty(),
        private,
    };
    // Two guards of one name would clash, so an iterator's own stand for both.
    let iterator = owner.blocks.iter().find(|block| block.is_device_iterator);
    let clone = StdFn::Convert(ConvertFn::Clone).row();
    let rows = Family::Order.rows().iter().chain([clone]);
    let is_shared = |row: &&Row| iterator.is_some() && Family::Iterator.find(row.name).is_some();
    let (shared, own): (Vec<_>, Vec<_>) = rows.partition(is_shared);
    let mut namesakes = owner.cover(own);
    if iterator.is_some_and(Block::is_for_any_type) {
        let unguarded = shared.iter().map(|row| row.name.to_string());
        namesakes.host_methods.extend(unguarded);
    }
    namesakes
}

/// Covers the methods of iterators, if this is spelt as an `impl Iterator` for a struct or an enum.
pub fn of_iterator(item: &ItemImpl, private: &TokenStream) -> Option<Namesakes> {
    let (_, implemented, _) = item.trait_.as_ref()?;
    let ty = crate::kernel::ungrouped(&item.self_ty);
    let Type::Path(path) = ty else {
        return None;
    };
    if implemented.segments.last()?.ident != "Iterator" || path.qself.is_some() {
        return None;
    }
    let owner = Owner {
        ty,
        generics: &item.generics,
        blocks: scan::blocks_for(&path.path.segments.last()?.ident),
        spares_device_functions: false,
        private,
    };
    let rows = [Family::IntoIterator, Family::Iterator].map(Family::rows);
    Some(owner.cover(rows.into_iter().flatten().collect()))
}

/// A type to guard.
struct Owner<'a> {
    ty: &'a Type,
    generics: &'a Generics,
    /// The `impl`s in its file that may be for it.
    blocks: Vec<Block>,
    /// Whether a namesake in another file is allowed if it is device code.
    spares_device_functions: bool,
    private: &'a TokenStream,
}

impl Owner<'_> {
    /// Finds or rules out a namesake of each row.
    fn cover(&self, rows: Vec<&'static Row>) -> Namesakes {
        let mut declared = BTreeSet::new();
        let mut host_methods = BTreeSet::new();
        for block in &self.blocks {
            for function in &block.inherent {
                let name = function.name.as_str();
                declared.insert(name);
                // A macro's `impl` is probably for other types, so it counts only where it must.
                let counts = !block.is_for_any_type() || rows.iter().any(|row| row.name == name);
                if function.has_receiver && !block.is_device && counts {
                    host_methods.insert(name.into());
                }
            }
        }

        let mut by_trait = BTreeMap::<_, Vec<_>>::new();
        for row in rows.iter().filter(|row| !declared.contains(row.name)) {
            if let Origin::Trait(name) = row.origin {
                let names = by_trait.entry(name).or_default();
                names.push(Ident::new(row.name, Span::call_site()));
            }
        }
        let mut guards = TokenStream::new();
        // rust-analyzer would offer them as completions.
        for (owner, names) in by_trait.iter().filter(|_| !in_editor()) {
            let owner = Ident::new(owner, Span::call_site());
            if self.spares_device_functions {
                guards.extend(names.chunks(1).map(|name| self.guard(&owner, name)));
            } else {
                guards.extend(self.guard(&owner, names));
            }
        }
        Namesakes {
            host_methods,
            guards,
        }
    }

    /// The guards for some methods of the prelude's trait `owner`.
    fn guard(&self, owner: &Ident, names: &[Ident]) -> TokenStream {
        let Self { ty, private, .. } = self;
        let module = quote!(#private::names);
        let mut generics = self.generics.clone();
        let bounds = &mut generics.make_where_clause().predicates;
        // The `for` keeps rustc from checking a bound that has no generics in it.
        bounds.push(parse_quote! {
            for<'__any> #module::Guard<'__any>: #module::RenameThatFunctionOrMoveItToThisFile
        });
        bounds.push(parse_quote!(for<'__any> Self: ::core::prelude::v1::#owner));
        if let (true, [name]) = (self.spares_device_functions, names) {
            let key = key(name);
            bounds.push(parse_quote! {
                for<'__any> Self: #module::Unless<'__any, {
                    use #private::identity::Fallback as _;
                    <#private::identity::Owner<#ty, #key>>::IS_DEVICE
                }>
            });
        }
        let (parameters, _, clause) = generics.split_for_impl();
        quote! {
            #[doc(hidden)]
            #[allow(warnings, dead_code, non_upper_case_globals, unused_imports, deprecated)]
            #[allow(clippy::all, clippy::pedantic, clippy::restriction)]
            impl #parameters #ty #clause {
                #(const #names: () = ();)*
            }
        }
    }
}
