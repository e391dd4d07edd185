//! Blocks, statements and control flow.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Block, Expr, ExprMacro, ExprMatch, Item, Lifetime, Local, Pat, Stmt, spanned::Spanned};

use super::{
    Body, Target, captures::Holder, next, optional, optional_child, pattern::has_ref_mut, verbatim,
};
use crate::item::take_marker;

impl Body {
    /// Walks a block. Its first act is to tie the bindings of the pattern before it.
    pub fn block(&mut self, block: &mut Block, label: Option<u32>) -> TokenStream {
        let outer = std::mem::take(&mut self.touched);
        let extends = self.extends_temporaries;
        let mut trees = Vec::new();
        let mut tail = None;
        let count = block.stmts.len();
        self.scope(|this| {
            let mut rewritten = vec![this.ties()];
            for (position, mut statement) in
                std::mem::take(&mut block.stmts).into_iter().enumerate()
            {
                if let Stmt::Macro(call) = statement {
                    statement = Stmt::Expr(
                        Expr::Macro(ExprMacro {
                            attrs: call.attrs,
                            mac: call.mac,
                        }),
                        call.semi_token,
                    );
                }
                let is_tail = position + 1 == count && matches!(statement, Stmt::Expr(_, None));
                this.extends_temporaries = extends && is_tail;
                match &mut statement {
                    Stmt::Local(local) => trees.push(this.let_statement(local)),
                    Stmt::Expr(expr, _) if is_tail => tail = Some(this.expr(expr)),
                    Stmt::Expr(expr, _) => trees.push(this.expr(expr)),
                    Stmt::Item(item @ (Item::Const(_) | Item::Use(_) | Item::Type(_))) => {
                        this.probes.extend(quote!(#item))
                    }
                    other => drop(this.error(
                        other,
                        "move this item out of the inner block, to the function's top level",
                    )),
                }
                rewritten.extend([verbatim(this.open()), statement, this.ties()]);
            }
            block.stmts = rewritten;
        });
        self.touched.extend(outer);
        self.extends_temporaries = extends;
        let label = optional(label);
        let tail = optional_child(tail);
        self.node(
            block.brace_token.span.open(),
            quote!(Block(#label, &[#(#trees),*], #tail)),
        )
    }

    fn let_statement(&mut self, local: &mut Local) -> TokenStream {
        let mut value = None;
        let mut otherwise = None;
        let mut stub = None;
        let start = self.captures.mentions.len();
        let first_binding = self.bindings;
        if let Some(init) = &mut local.init {
            self.extends_temporaries = true;
            (value, stub) = self.callable(&mut init.expr).unzip();
            // Without an `else`, a name with a capital letter is a binding and no variant.
            let pattern =
                Some(&local.pat).filter(|pattern| init.diverge.is_some() || has_ref_mut(pattern));
            value = value.or_else(|| Some(self.scrutinee(&mut init.expr, pattern)));
            self.extends_temporaries = false;
            if let (Expr::Verbatim(_), Pat::Ident(name), None, None) =
                (&*init.expr, &local.pat, &stub, &init.diverge)
            {
                // With one span, the value and the name make one error if their type is not a
                // device type.
                *self.slots.last_mut().expect("the value is wrapped") = Some(name.ident.span());
            }
            otherwise = init.diverge.as_mut().map(|(_, block)| self.expr(block));
        }
        let pattern = match stub {
            Some(stub) => self.closure_pattern(&local.pat, stub),
            None if otherwise.is_some() => self.pattern(&local.pat),
            None => self.irrefutable(&local.pat),
        };
        let made = start..self.captures.mentions.len();
        let names = self
            .locals
            .iter()
            .rev()
            .take_while(|local| local.binding >= first_binding);
        self.captures.holders.extend(names.map(|local| Holder {
            made: made.clone(),
            binding: Some(local.binding),
            slot: local.slot,
            end: made.end,
        }));
        let value = optional_child(value);
        let otherwise = optional_child(otherwise);
        self.node(
            local.let_token.span,
            quote!(Let(#pattern, #value, #otherwise)),
        )
    }

    /// Runs `walk` inside a new target for `break`.
    fn target<R>(
        &mut self,
        name: Option<&syn::Label>,
        is_loop: bool,
        walk: impl FnOnce(&mut Self, u32) -> R,
    ) -> R {
        let text = name.map(|label| label.name.to_string());
        if text.is_some() && self.targets.iter().any(|target| target.name == text) {
            // Labels are matched by spelling, which would be wrong for two that only hygiene tells
            // apart.
            self.error(name, "this label hides another; give it a name of its own");
        }
        let label = next(&mut self.labels);
        self.targets.push(Target {
            name: text,
            label,
            is_loop,
        });
        let start = self.captures.mentions.len();
        let result = walk(self, label);
        if is_loop {
            self.captures
                .loops
                .push(start..self.captures.mentions.len());
        }
        self.targets.pop();
        result
    }

    /// A `break` with nowhere to go is rustc's to report.
    fn resolve(&self, name: Option<&Lifetime>) -> u32 {
        let name = name.map(ToString::to_string);
        let is_meant = |target: &&Target| {
            if name.is_some() {
                target.name == name
            } else {
                target.is_loop
            }
        };
        self.targets
            .iter()
            .rfind(is_meant)
            .map_or(0, |target| target.label)
    }

    pub fn match_expr(&mut self, node: &mut ExprMatch) -> TokenStream {
        let scrutinee = self.scrutinee(&mut node.expr, node.arms.iter().map(|arm| &arm.pat));
        let outer = std::mem::take(&mut self.untied);
        let arms: Vec<_> = (node.arms.iter_mut())
            .map(|arm| {
                self.scope(|this| {
                    let pattern = this.pattern(&arm.pat);
                    let bound = std::mem::take(&mut this.untied);
                    let guard = optional(arm.guard.as_mut().map(|(_, guard)| this.expr(guard)));
                    this.untied.extend(bound);
                    let last = super::slots::ends(&arm.body).1;
                    let needs_ties = !this.untied.is_empty();
                    let ties = this.ties();
                    let tree = this.expr(&mut arm.body);
                    let body = &arm.body;
                    if needs_ties {
                        *arm.body = Expr::Verbatim(quote_spanned!(last=> { #ties #body }));
                    }
                    quote!(Arm(#pattern, #guard, #tree))
                })
            })
            .collect();
        self.untied = outer;
        quote!(Match(&#scrutinee, &[#(#arms),*]))
    }

    /// Walks a condition and the block that it guards, which sees the bindings of its `let`s.
    fn guarded(&mut self, condition: &mut Expr, block: &mut Block) -> [TokenStream; 2] {
        self.scope(|this| [this.condition(condition), this.block(block, None)])
    }

    fn condition(&mut self, expr: &mut Expr) -> TokenStream {
        let span = expr.span();
        let bound = std::mem::take(&mut self.untied);
        let kind = match expr {
            Expr::Binary(and) if matches!(and.op, syn::BinOp::And(_)) => {
                let left = self.condition(&mut and.left);
                let right = self.condition(&mut and.right);
                let kind = quote!(And(&#left, &#right));
                self.node(span, kind)
            }
            Expr::Let(test) => {
                let value = self.scrutinee(&mut test.expr, [&*test.pat]);
                let pattern = self.pattern(&test.pat);
                self.node(span, quote!(Test(#pattern, &#value)))
            }
            _ => self.expr(expr),
        };
        self.untied.extend(bound);
        kind
    }

    pub fn control(&mut self, expr: &mut Expr, span: Span) -> TokenStream {
        let kind = match expr {
            Expr::Block(block) if block.label.is_none() => {
                return self.block(&mut block.block, None);
            }
            Expr::Block(block) => {
                return self.target(block.label.as_ref(), false, |this, label| {
                    this.block(&mut block.block, Some(label))
                });
            }
            Expr::Unsafe(block) => {
                let outer = std::mem::replace(&mut self.in_unsafe, true);
                let tree = self.block(&mut block.block, None);
                self.in_unsafe = outer;
                return tree;
            }
            Expr::If(branch) => {
                let [condition, then] = self.guarded(&mut branch.cond, &mut branch.then_branch);
                let otherwise = optional_child(
                    branch
                        .else_branch
                        .as_mut()
                        .map(|(_, otherwise)| self.expr(otherwise)),
                );
                quote!(If(&#condition, &#then, #otherwise))
            }
            Expr::Let(_) => return self.condition(expr),
            Expr::Match(node) => self.match_expr(node),
            Expr::Loop(node) => self.target(node.label.as_ref(), true, |this, label| {
                let body = this.block(&mut node.body, None);
                quote!(Loop(#label, &#body))
            }),
            Expr::While(node) => self.target(node.label.as_ref(), true, |this, label| {
                let [condition, body] = this.guarded(&mut node.cond, &mut node.body);
                let exit = this.node(span, quote!(Break(#label, None)));
                let step = this.node(span, quote!(If(&#condition, &#body, Some(&#exit))));
                quote!(Loop(#label, &#step))
            }),
            Expr::ForLoop(node) => {
                let start = self.captures.mentions.len();
                let unroll = take_marker(&mut node.attrs, "unroll").is_some();
                let source = self.expr(&mut node.expr);
                let made = start..self.captures.mentions.len();
                let slot =
                    matches!(*node.expr, Expr::Verbatim(_)).then(|| self.slots.len() as u32 - 1);
                let kind = self.target(node.label.as_ref(), true, |this, label| {
                    let (pattern, body) = this.scope(|this| {
                        (
                            this.irrefutable(&node.pat),
                            this.block(&mut node.body, None),
                        )
                    });
                    quote!(For(#label, #unroll, #pattern, &#source, &#body))
                });
                let end = self.captures.mentions.len();
                self.captures.holders.extend(slot.map(|_| Holder {
                    made,
                    binding: None,
                    slot,
                    end,
                }));
                return self.node(node.for_token.span, kind);
            }
            Expr::Break(exit) => {
                let label = self.resolve(exit.label.as_ref());
                let value = optional_child(exit.expr.as_mut().map(|value| self.expr(value)));
                quote!(Break(#label, #value))
            }
            Expr::Continue(exit) => {
                let label = self.resolve(exit.label.as_ref());
                quote!(Continue(#label))
            }
            Expr::Return(exit) => {
                let value = optional_child(exit.expr.as_mut().map(|value| self.expr(value)));
                quote!(Return(#value))
            }
            Expr::Try(node) => {
                let operand = self.expr(&mut node.expr);
                quote!(Try(&#operand))
            }
            Expr::Async(_) | Expr::Await(_) => {
                return self.error(expr, "device code cannot be `async`");
            }
            Expr::RawAddr(_) => {
                return self.error(
                    expr,
                    "device code has no raw pointers; use a reference or an index",
                );
            }
            _ => return self.error(expr, "this expression is not supported in device code"),
        };
        self.node(span, kind)
    }
}
