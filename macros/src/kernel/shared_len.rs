//! Lets a variable be the length of an array in workgroup memory.
//!
//! rustc wants an array's length to be a `const`, and spirl only that it is known when the kernel
//! is compiled, as a `#[comptime]` value is. So in a kernel's body, `shared::<[T; n]>()` becomes
//! `shared_slice::<T>(n)` if `n` uses a variable.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote_spanned};
use syn::{
    Error, Expr, ExprCall, ExprPath, GenericArgument, Item, ItemFn, PatIdent, PathArguments, Type,
    TypeArray, parse_quote,
    visit_mut::{self, VisitMut},
};

use super::spelling::ungrouped;

/// Rewrites each such call in a kernel.
pub fn rewrite(function: &mut ItemFn, root: &TokenStream) -> syn::Result<()> {
    let mut rewriter = Rewriter {
        root,
        variables: Vec::new(),
        outcome: Ok(()),
    };
    rewriter.visit_item_fn_mut(function);
    rewriter.outcome
}

struct Rewriter<'a> {
    root: &'a TokenStream,
    /// Every name that has been bound so far, whether or not it is still in scope.
    variables: Vec<Ident>,
    outcome: syn::Result<()>,
}

/// The array, if this is a call of `shared::<[T; n]>`.
fn shared_array(call: &ExprCall) -> Option<(&Ident, &TypeArray)> {
    let Expr::Path(function) = &*call.func else {
        return None;
    };
    let last = function.path.segments.last()?;
    if last.ident == "shared"
        && let PathArguments::AngleBracketed(generics) = &last.arguments
        && let Some(GenericArgument::Type(ty)) = generics.args.first()
        && let Type::Array(array) = ungrouped(ty)
    {
        return Some((&last.ident, array));
    }
    None
}

/// Looks for a use of any of some variables.
struct Uses<'a> {
    variables: &'a [Ident],
    is_found: bool,
}

impl VisitMut for Uses<'_> {
    fn visit_expr_path_mut(&mut self, path: &mut ExprPath) {
        let is_variable = |name: &Ident| self.variables.contains(name);
        self.is_found |= path.path.get_ident().is_some_and(is_variable);
    }
}

impl Rewriter<'_> {
    /// Whether `visit` comes to a variable.
    fn finds_variable(&self, visit: impl FnOnce(&mut Uses<'_>)) -> bool {
        let mut uses = Uses {
            variables: &self.variables,
            is_found: false,
        };
        visit(&mut uses);
        uses.is_found
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        // A name in capitals is a constant that a pattern compares with.
        if !pattern.ident.to_string().starts_with(char::is_uppercase) {
            self.variables.push(pattern.ident.clone());
        }
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_expr_call_mut(&mut self, call: &mut ExprCall) {
        visit_mut::visit_expr_call_mut(self, call);
        let Some((name, array)) = shared_array(call) else {
            return;
        };
        let TypeArray {
            mut elem, mut len, ..
        } = array.clone();
        if self.finds_variable(|uses| uses.visit_type_mut(&mut elem)) {
            let advice = "only the outermost length of workgroup memory can be a variable; make \
                          it one array, as in `[T; rows * columns]`, or use a const parameter";
            self.outcome = Err(Error::new_spanned(elem, advice));
        } else if self.finds_variable(|uses| uses.visit_expr_mut(&mut len)) {
            // Errors must point at the user's call.
            let span = name.span();
            let root = self.root.to_token_stream().into_iter().map(|mut token| {
                token.set_span(span);
                token
            });
            let function = quote_spanned!(span=> #(#root)*::shared_slice::<#elem>);
            call.func = parse_quote!(#function);
            call.args.push(len);
        }
    }
}
