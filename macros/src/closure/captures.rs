//! Finds the variables that a closure takes from around it.
//!
//! They are the names in lower case that it uses and does not bind, apart from those that it calls,
//! which are taken for functions.

use proc_macro2::Ident;
use syn::{
    Arm, Block, Error, Expr, ExprCall, ExprClosure, ExprForLoop, ExprIf, ExprLet, ExprPath,
    ExprWhile, Item, Lit, LitStr, Local, Macro, Pat, PatIdent, Token, Type,
    parse::ParseStream,
    punctuated::Punctuated,
    visit_mut::{self, VisitMut},
};

/// The captures, in the order of their first uses. The closure is not changed.
pub fn of(closure: &mut ExprClosure) -> syn::Result<Vec<Ident>> {
    let mut search = Search::default();
    search.visit_expr_closure_mut(closure);
    if let Some(receiver) = search.captured.iter().find(|name| *name == "self") {
        let advice = "a device closure cannot capture `self`; copy what it needs to a variable";
        return Err(Error::new(receiver.span(), advice));
    }
    Ok(search.captured)
}

#[derive(Default)]
struct Search {
    /// The names that the closure has bound, and that are in scope.
    bound: Vec<Ident>,
    captured: Vec<Ident>,
}

impl Search {
    fn scope(&mut self, inside: impl FnOnce(&mut Self)) {
        let outer = self.bound.len();
        inside(self);
        self.bound.truncate(outer);
    }

    fn note_use(&mut self, name: &Ident) {
        let is_variable = !name.to_string().starts_with(char::is_uppercase);
        if is_variable && !self.bound.contains(name) && !self.captured.contains(name) {
            self.captured.push(name.clone());
        }
    }

    /// Notes each `{name}` in a format.
    fn format(&mut self, text: &LitStr) {
        for field in text.value().replace("{{", "").split('{').skip(1) {
            let end = field.find([':', '}']).unwrap_or(field.len());
            if let Ok(mut name) = syn::parse_str::<Ident>(&field[..end]) {
                name.set_span(text.span());
                self.note_use(&name);
            }
        }
    }

    /// The arguments of `matches!`.
    fn matches(&mut self, input: ParseStream<'_>) -> syn::Result<()> {
        self.visit_expr_mut(&mut input.parse()?);
        input.parse::<Token![,]>()?;
        self.visit_pat_mut(&mut Pat::parse_multi_with_leading_vert(input)?);
        if input.parse::<Option<Token![if]>>()?.is_some() {
            self.visit_expr_mut(&mut input.parse()?);
        }
        input.parse::<Option<Token![,]>>().map(drop)
    }

    /// The arguments of any other macro, which may be a format and its values.
    fn arguments(&mut self, input: ParseStream<'_>) -> syn::Result<()> {
        let mut formats = Vec::new();
        let mut named = Vec::new();
        for mut argument in Punctuated::<Expr, Token![,]>::parse_terminated(input)? {
            match &mut argument {
                Expr::Lit(literal) if let Lit::Str(text) = &literal.lit => {
                    formats.push(text.clone())
                }
                Expr::Assign(assign) if let Expr::Path(name) = &*assign.left => {
                    named.extend(name.path.get_ident().cloned());
                    self.visit_expr_mut(&mut assign.right);
                }
                other => self.visit_expr_mut(other),
            }
        }
        self.bound.extend(named);
        for text in &formats {
            self.format(text);
        }
        Ok(())
    }
}

impl VisitMut for Search {
    fn visit_expr_path_mut(&mut self, path: &mut ExprPath) {
        if let Some(name) = path.path.get_ident().filter(|_| path.qself.is_none()) {
            self.note_use(name);
        }
    }

    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        self.bound.push(pattern.ident.clone());
        visit_mut::visit_pat_ident_mut(self, pattern);
    }

    fn visit_expr_call_mut(&mut self, call: &mut ExprCall) {
        if !matches!(*call.func, Expr::Path(_)) {
            self.visit_expr_mut(&mut call.func);
        }
        for argument in &mut call.args {
            self.visit_expr_mut(argument);
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        // What does not parse is reported by the rewriting.
        self.scope(|this| {
            _ = call.parse_body_with(|input: ParseStream<'_>| match call.path.segments.last() {
                Some(last) if last.ident == "matches" => this.matches(input),
                _ => this.arguments(input),
            });
        });
    }

    fn visit_item_mut(&mut self, _: &mut Item) {}

    fn visit_type_mut(&mut self, _: &mut Type) {}

    // A pattern comes before its value in the source, and binds after it.

    fn visit_local_mut(&mut self, local: &mut Local) {
        if let Some(init) = &mut local.init {
            self.visit_local_init_mut(init);
        }
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_expr_let_mut(&mut self, test: &mut ExprLet) {
        self.visit_expr_mut(&mut test.expr);
        self.visit_pat_mut(&mut test.pat);
    }

    fn visit_expr_for_loop_mut(&mut self, node: &mut ExprForLoop) {
        self.visit_expr_mut(&mut node.expr);
        self.scope(|this| {
            this.visit_pat_mut(&mut node.pat);
            this.visit_block_mut(&mut node.body);
        });
    }

    fn visit_expr_if_mut(&mut self, node: &mut ExprIf) {
        self.scope(|this| {
            this.visit_expr_mut(&mut node.cond);
            this.visit_block_mut(&mut node.then_branch);
        });
        if let Some((_, otherwise)) = &mut node.else_branch {
            self.visit_expr_mut(otherwise);
        }
    }

    fn visit_expr_while_mut(&mut self, node: &mut ExprWhile) {
        self.scope(|this| visit_mut::visit_expr_while_mut(this, node));
    }

    fn visit_arm_mut(&mut self, arm: &mut Arm) {
        self.scope(|this| visit_mut::visit_arm_mut(this, arm));
    }

    fn visit_expr_closure_mut(&mut self, closure: &mut ExprClosure) {
        self.scope(|this| visit_mut::visit_expr_closure_mut(this, closure));
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.scope(|this| visit_mut::visit_block_mut(this, block));
    }
}

#[cfg(test)]
mod tests {
    use syn::parse_quote;

    use super::*;

    #[test]
    fn a_name_is_captured_wherever_no_binding_is_in_scope() {
        let mut closure = parse_quote!(|x: f32| {
            let a = helper(a, x, LIMIT);
            if let Some(b) = c {
                b
            } else {
                b
            };
            for d in d {}
            match a {
                Some(e) if e > f => Point { g, y: e },
                _ => {
                    let h = 1;
                    h
                }
            };
            assert!(matches!(i, Some(j) if j > k), "{l} {m:?} {{n}}", m = o);
            h
        });
        let names: Vec<_> = of(&mut closure)
            .unwrap()
            .iter()
            .map(Ident::to_string)
            .collect();
        assert_eq!(names.concat(), "acbdfgikolh");
    }
}
