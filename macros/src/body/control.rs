//! Blocks, statements and control flow.

mod implicit;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Arm, BinOp, Block, Expr, ExprForLoop, ExprIf, ExprMacro, ExprMatch, ExprWhile, Item, Label,
    Lifetime, LocalInit, Pat, Stmt,
};

use super::{
    Body, Tree,
    captures::Holder,
    closure::Callable,
    known::Known,
    next,
    pattern::has_ref_mut,
    probes::Effect,
    syntax::{Ends, bare, first_span, plain_name, verbatim},
    tree::NONE,
};
use crate::markers::take_marker;

/// What a `break` can leave.
pub struct Breakable {
    /// The label that is written on it.
    name: Option<String>,
    /// Its number in the tree.
    label: u32,
    kind: BreakableKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum BreakableKind {
    Loop,
    /// A labelled block, which only a `break` that names it can leave.
    Block,
}

/// The right side of a `let`, walked.
#[derive(Default)]
struct Initialiser {
    value: Option<Tree>,
    /// The `else` block.
    otherwise: Option<Tree>,
    /// If the value is a closure or a function, its stub.
    stub: Option<TokenStream>,
    /// The slot of the value, if the pattern is a name of the very same type.
    shared_slot: Option<u32>,
}

/// A statement, with a call of a macro taken as an expression.
fn normalised(statement: Stmt) -> Stmt {
    let Stmt::Macro(call) = statement else {
        return statement;
    };
    let expr = Expr::Macro(ExprMacro {
        attrs: call.attrs,
        mac: call.mac,
    });
    Stmt::Expr(expr, call.semi_token)
}

impl Body {
    /// Walks a block. Its first act is to tie the bindings of the pattern before it.
    pub fn block(&mut self, block: &mut Block, label: Option<u32>) -> Tree {
        let outer_groups = self.groups.enter_block();
        let extends_temporaries = self.extends_temporaries;
        let statements = std::mem::take(&mut block.stmts);
        let count = statements.len();
        let mut trees = Vec::new();
        let mut tail = None;
        self.scope(|this| {
            block.stmts.push(this.ties());
            for (position, statement) in statements.into_iter().enumerate() {
                let mut statement = normalised(statement);
                let is_tail = position + 1 == count && matches!(statement, Stmt::Expr(_, None));
                this.extends_temporaries = extends_temporaries && is_tail;
                let start = this.mentioned.len();
                let tree = this.statement(&mut statement);
                this.end_statement(start);
                if is_tail {
                    tail = tree;
                } else {
                    trees.extend(tree);
                }
                block.stmts.push(verbatim(this.open()));
                block.stmts.push(statement);
                block.stmts.push(this.ties());
            }
        });
        self.groups.leave_block(outer_groups);
        self.extends_temporaries = extends_temporaries;

        let kind = tree!(Block {
            label,
            statements: trees,
            tail
        });
        self.node(block.brace_token.span.open(), kind)
    }

    /// Walks a statement. An item has no tree.
    fn statement(&mut self, statement: &mut Stmt) -> Option<Tree> {
        if let Stmt::Expr(Expr::Try(node), Some(_)) = statement {
            implicit::settle_success(node);
        }
        match statement {
            Stmt::Local(local) => return Some(self.let_statement(local)),
            Stmt::Expr(expr, _) => return Some(self.expr(expr)),
            // The probes need these in scope, and a second copy means the same as the first.
            Stmt::Item(item @ (Item::Const(_) | Item::Use(_) | Item::Type(_))) => {
                self.locals.note_item(item);
                self.probe_with(Effect::Hides, quote!(#item));
            }
            other => {
                let advice = "move this item out of the inner block, to the function's top level";
                self.error(other, advice);
            }
        }
        None
    }

    fn let_statement(&mut self, local: &mut syn::Local) -> Tree {
        let start = self.captures.position();
        let first_binding = self.next_binding();
        let known = match (&local.pat, &local.init) {
            (Pat::Type(typed), _) => Known::of_type(&typed.ty),
            (_, Some(init)) => self.known(&init.expr),
            (_, None) => Known::Nothing,
        };
        let is_pipeline = local
            .init
            .as_ref()
            .is_some_and(|it| self.is_pipeline(&it.expr));
        let initialiser = match &mut local.init {
            Some(init) => self.initialiser(init, &local.pat, known),
            None => Initialiser::default(),
        };
        let pattern = match initialiser.stub {
            Some(stub) => self.closure_pattern(&local.pat, stub),
            None if let Some(slot) = initialiser.shared_slot => self.named(&local.pat, slot),
            None if initialiser.otherwise.is_some() => self.pattern(&local.pat),
            None => self.irrefutable(&local.pat),
        };
        if self.next_binding() > first_binding {
            self.learn(&local.pat, known);
            if is_pipeline {
                self.pipelines.push(self.next_binding() - 1);
            }
        }

        // Any of the new names may hold a closure that the initialiser made.
        let made = start..self.captures.position();
        let locals = self.locals.list.iter().rev();
        for name in locals.take_while(|name| name.binding >= first_binding) {
            self.captures.holders.push(Holder {
                made: made.clone(),
                binding: Some(name.binding),
                slot: name.slot,
                end: made.end,
            });
        }

        let Initialiser {
            value, otherwise, ..
        } = initialiser;
        let kind = tree!(Let {
            pattern,
            value,
            otherwise
        });
        self.node(local.let_token.span, kind)
    }

    fn initialiser(&mut self, init: &mut LocalInit, pattern: &Pat, known: Known) -> Initialiser {
        let mut initialiser = Initialiser::default();
        let is_plain = init.diverge.is_none() && plain_name(pattern).is_some();
        self.extends_temporaries = true;
        if let Some(Callable { tree, stub }) = self.callable(&mut init.expr) {
            initialiser.value = Some(tree);
            initialiser.stub = Some(stub);
        } else if is_plain && self.is_probed_operation(&init.expr) {
            let (tree, slot) = self.typed_operation(&mut init.expr, false);
            initialiser.value = Some(tree);
            initialiser.shared_slot = Some(slot);
        } else if is_plain && known.number().is_some() {
            let typed = self.typed(&mut init.expr, quote!());
            initialiser.value = Some(typed.tree);
            // A local's slot must keep the span of its own name.
            initialiser.shared_slot = matches!(*init.expr, Expr::Verbatim(_)).then_some(typed.slot);
        } else {
            // Without an `else`, a name with a capital letter is a binding and no variant, so the
            // pattern matters only if it writes to the value.
            let matters = !is_plain && (init.diverge.is_some() || has_ref_mut(pattern));
            initialiser.value = Some(self.scrutinee(&mut init.expr, matters.then_some(pattern)));
            if is_plain && matches!(*init.expr, Expr::Verbatim(_)) {
                initialiser.shared_slot = Some(self.latest_slot());
            }
        }
        self.extends_temporaries = false;
        if let Some((_, block)) = &mut init.diverge {
            initialiser.otherwise = Some(self.expr(block));
        }
        initialiser
    }

    /// Runs `walk` inside a new loop or labelled block, and gives it the number of that.
    fn breakable<R>(
        &mut self,
        kind: BreakableKind,
        written: Option<&Label>,
        walk: impl FnOnce(&mut Self, u32) -> R,
    ) -> R {
        let name = written.map(|label| label.name.to_string());
        if name.is_some() && self.breakables.iter().any(|outer| outer.name == name) {
            // Labels are matched by spelling, which would be wrong for two that only hygiene tells
            // apart.
            self.error(
                written,
                "this label hides another; give it a name of its own",
            );
        }
        let label = next(&mut self.label_count);
        self.breakables.push(Breakable { name, label, kind });
        let start = self.captures.position();
        let result = walk(self, label);
        if kind == BreakableKind::Loop {
            let body = start..self.captures.position();
            self.captures.loops.push(body);
        }
        self.breakables.pop();
        result
    }

    /// The label that a `break` or a `continue` means. One with nowhere to go is rustc's to report.
    fn resolve(&self, written: Option<&Lifetime>) -> u32 {
        let name = written.map(ToString::to_string);
        let is_meant = |breakable: &&Breakable| match name {
            Some(_) => breakable.name == name,
            None => breakable.kind == BreakableKind::Loop,
        };
        let meant = self.breakables.iter().rfind(is_meant);
        meant.map_or(0, |breakable| breakable.label)
    }

    pub fn match_expr(&mut self, node: &mut ExprMatch) -> Tree {
        let scrutinee = self.scrutinee(&mut node.expr, node.arms.iter().map(|arm| &arm.pat));
        let outer_untied = std::mem::take(&mut self.untied);
        let mut arms = Vec::new();
        for arm in &mut node.arms {
            arms.push(self.scope(|this| this.arm(arm)));
        }
        self.untied = outer_untied;
        tree!(Match { scrutinee, arms })
    }

    fn arm(&mut self, arm: &mut Arm) -> Tree {
        let pattern = self.pattern(&arm.pat);
        // The arm's bindings are tied in its body, and not by a block in its guard.
        let bound = std::mem::take(&mut self.untied);
        let guard = arm.guard.as_mut().map(|(_, guard)| self.expr(guard));
        self.untied.extend(bound);

        let last = Ends::of_expr(&arm.body).last;
        let needs_ties = !self.untied.is_empty();
        let ties = self.ties();
        let tree = self.expr(&mut arm.body);
        if needs_ties {
            let body = &arm.body;
            *arm.body = Expr::Verbatim(quote_spanned!(last=> { #ties #body }));
        }
        tree!(Arm {
            pattern,
            guard,
            body: tree
        })
    }

    /// Walks a condition and the block that it guards, which sees the bindings of its `let`s.
    /// Returns the tree of each.
    fn guarded(&mut self, condition: &mut Expr, block: &mut Block) -> (Tree, Tree) {
        self.scope(|this| {
            let condition = this.condition(condition);
            let then = this.block(block, None);
            (condition, then)
        })
    }

    fn condition(&mut self, expr: &mut Expr) -> Tree {
        let span = first_span(expr);
        // The bindings of earlier links are tied in the guarded block, and not in this link.
        let bound = std::mem::take(&mut self.untied);
        let tree = match expr {
            Expr::Binary(and) if matches!(and.op, BinOp::And(_)) => {
                let left = self.condition(&mut and.left);
                let right = self.condition(&mut and.right);
                self.node(span, tree!(And { left, right }))
            }
            Expr::Let(test) => {
                let scrutinee = self.scrutinee(&mut test.expr, [&*test.pat]);
                let pattern = self.pattern(&test.pat);
                self.node(span, tree!(Test { pattern, scrutinee }))
            }
            _ => self.expr(expr),
        };
        self.untied.extend(bound);
        tree
    }

    fn if_expr(&mut self, node: &mut ExprIf) -> Tree {
        let (condition, then) = self.guarded(&mut node.cond, &mut node.then_branch);
        let otherwise = node.else_branch.as_mut().map(|(_, expr)| self.expr(expr));
        tree!(If {
            condition,
            then,
            otherwise
        })
    }

    /// `while condition { body }` is `loop { if condition { body } else { break } }`.
    fn while_loop(&mut self, node: &mut ExprWhile, span: Span) -> Tree {
        self.breakable(BreakableKind::Loop, node.label.as_ref(), |this, label| {
            let (condition, then) = this.guarded(&mut node.cond, &mut node.body);
            let exit = this.node(span, tree!(Break { label, value: NONE }));
            let trip = this.node(
                span,
                tree!(If {
                    condition,
                    then,
                    otherwise: Some(exit)
                }),
            );
            tree!(Loop { label, body: trip })
        })
    }

    fn for_loop(&mut self, node: &mut ExprForLoop) -> Tree {
        let unroll = take_marker(&mut node.attrs, "unroll").is_some();
        let start = self.captures.position();
        let items = Known::of_items(&node.expr);
        let is_range = matches!(bare(&node.expr), Expr::Range(_));
        let source = self.typed(&mut node.expr, quote!());
        let made = start..self.captures.position();
        let source_slot = matches!(*node.expr, Expr::Verbatim(_)).then(|| self.latest_slot());
        let site = if is_range {
            self.settled_site(node.for_token.span, tree!(Range { ty: source.slot }))
        } else {
            self.probe_source(node.for_token.span, source.slot)
        };
        let source = source.tree;

        let kind = self.breakable(BreakableKind::Loop, node.label.as_ref(), |this, label| {
            this.scope(|this| {
                let pattern = this.irrefutable(&node.pat);
                this.learn(&node.pat, items);
                let body = this.block(&mut node.body, None);
                tree!(For(tree!(For {
                    label,
                    unroll,
                    pattern,
                    source,
                    site,
                    body
                })))
            })
        });

        // An iterator that a call made may hold closures for as long as the loop runs.
        if source_slot.is_some() {
            let end = self.captures.position();
            self.captures.holders.push(Holder {
                made,
                binding: None,
                slot: source_slot,
                end,
            });
        }
        self.node(node.for_token.span, kind)
    }

    /// Walks the expressions that `expr.rs` leaves, which are control flow or else refused.
    pub fn control(&mut self, expr: &mut Expr, span: Span) -> Tree {
        let kind = match expr {
            Expr::Block(node) if node.label.is_none() => return self.block(&mut node.block, None),
            Expr::Block(node) => {
                return self.breakable(BreakableKind::Block, node.label.as_ref(), |this, label| {
                    this.block(&mut node.block, Some(label))
                });
            }
            Expr::Unsafe(node) => {
                let was_in_unsafe = std::mem::replace(&mut self.in_unsafe, true);
                let tree = self.block(&mut node.block, None);
                self.in_unsafe = was_in_unsafe;
                return tree;
            }
            Expr::If(node) => self.if_expr(node),
            Expr::Let(_) => return self.condition(expr),
            Expr::Match(node) => self.match_expr(node),
            Expr::Loop(node) => {
                self.breakable(BreakableKind::Loop, node.label.as_ref(), |this, label| {
                    let body = this.block(&mut node.body, None);
                    tree!(Loop { label, body })
                })
            }
            Expr::While(node) => self.while_loop(node, span),
            Expr::ForLoop(node) => return self.for_loop(node),
            Expr::Break(exit) => {
                let label = self.resolve(exit.label.as_ref());
                let value = exit.expr.as_mut().map(|value| self.expr(value));
                tree!(Break { label, value })
            }
            Expr::Continue(exit) => {
                let label = self.resolve(exit.label.as_ref());
                tree!(Continue(label))
            }
            Expr::Return(exit) => {
                let value = exit.expr.as_mut().map(|value| self.expr(value));
                tree!(Return(value))
            }
            Expr::Try(node) => return self.try_expr(node),
            Expr::Async(_) | Expr::Await(_) => {
                return self.error(expr, "device code cannot be `async`");
            }
            Expr::RawAddr(_) => {
                let advice = "device code has no raw pointers; use a reference or an index";
                return self.error(expr, advice);
            }
            _ => return self.error(expr, "this expression is not supported in device code"),
        };
        self.node(span, kind)
    }
}
