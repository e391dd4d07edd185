//! Matches sites with the functions that `foreign!` has bound, and probes their bodies instead.
//!
//! | Call | How the callee is identified |
//! |---|---|
//! | By path | By the function's own type |
//! | An operator, an index or an `into` | By the types of its operands, for which there is one impl |
//! | An inherent method | It applies, and nothing stands before it (`foreign/question.rs`) |
//! | A trait's method | Likewise, and its trait is in scope. A blanket impl could feign that, so the call is also made. No device function may answer it, and outside generic code it must agree with the bound method on samples |

use std::panic::Location as Caller;

use spirl_stdlib::{ConvertFn, Operator};

use super::{
    Site, Tracer,
    answer::{Callee, reply},
};
use crate::{
    Encoded,
    callee::Operand,
    foreign::{self, Binding, Runnable, StandIn, Syntax, Table, held::Held, question::Applying},
    identity::{Identity, Item},
    lookup::Knowledge,
    paths, session, tree, trials,
};

/// What a tracer knows of foreign functions.
#[derive(Default)]
pub(super) struct State {
    tables: Vec<&'static Table>,
    /// The bound methods that apply to the method call which is about to be announced.
    applying: Vec<Applying>,
    /// The call of a trait's method that is being made.
    doubt: Option<Doubt>,
    /// Whether the latest method call has a binding that it could not be shown to reach.
    is_unproven: bool,
}

/// A method call that reaches a bound method, unless a blanket impl has misled the questions.
struct Doubt {
    site: tree::Site,
    binding: Binding,
    /// The scales of the trials that are left.
    scales: &'static [f64],
    /// The run that has just been made.
    last_run: Option<Run>,
}

enum Run {
    OnZeros,
    OnSamples(f64),
}

impl Binding {
    fn signature(&self) -> &'static dyn Runnable {
        match self.stand_in {
            StandIn::Body { pointer, .. } => pointer,
            StandIn::Constant => self.original.expect("a constant keeps its function"),
        }
    }

    fn is_operator(&self) -> bool {
        matches!(self.syntax, Syntax::Operator { .. })
    }

    /// Whether it has as many parameters as there are operands, and each pair is `alike`.
    fn takes(&self, operands: &[Operand], alike: impl Fn(&Operand, &Operand) -> bool) -> bool {
        let params = self.signature().operands();
        let mut pairs = params.iter().zip(operands);
        params.len() == operands.len() && pairs.all(|(param, operand)| alike(param, operand))
    }
}

impl State {
    /// The first binding of this name that passes a test.
    fn find(&self, name: &str, test: impl Fn(&Binding) -> bool) -> Option<Binding> {
        self.bindings().find(|it| it.name == name && test(it))
    }

    fn bindings(&self) -> impl Iterator<Item = Binding> {
        let tables = self.tables.iter();
        tables.flat_map(|table| table.functions).copied()
    }

    /// The binding of a function that is named by its path.
    pub fn function(&self, item: Item, operands: &[Operand], result: &Operand) -> Option<Binding> {
        let into = ConvertFn::Into.name();
        if paths::is_std(item.path) && paths::std_name(item.path) == into {
            return self.conversion(operands.first()?, result);
        }
        self.bindings().find(|binding| binding.function == item.id)
    }

    /// The binding of the `From` between two types.
    pub fn conversion(&self, from: &Operand, to: &Operand) -> Option<Binding> {
        self.find("from", |binding| {
            let signature = binding.signature();
            binding.is_operator() && signature.operands()[0].is(from) && signature.result().is(to)
        })
    }

    /// The binding of an operator on these operands. That of a compound assignment takes either a
    /// `&mut` of its left side, or that side's value, and then gives the new one.
    pub fn operator(&self, operator: Operator, operands: &[Operand]) -> Option<Binding> {
        let is_referent = |param: &Operand, operand: &Operand| {
            operand.ty.depth() <= 1 && param.steps[0] == operand.referent()
        };
        let by_every_form = |name| {
            let every_form = Syntax::Operator {
                is_every_form: true,
            };
            self.find(name, |it| {
                it.syntax == every_form && it.takes(operands, is_referent)
            })
        };
        let own = |test: &dyn Fn(&Binding) -> bool| {
            self.find(operator.name(), |it| it.is_operator() && test(it))
        };
        match operator {
            Operator::Compare(_) => None,
            Operator::Compound(op) => {
                let assigns = |binding: &Binding| {
                    let params = binding.signature().operands();
                    params[0].steps[1] == operands[0].steps[0] && params[1].is(&operands[1])
                };
                let keeps_type = |binding: &Binding| binding.signature().result().is(&operands[0]);
                own(&assigns).or_else(|| by_every_form(op.name()).filter(keeps_type))
            }
            Operator::Unary(_) | Operator::Binary(_) => own(&|it| it.takes(operands, Operand::is))
                .or_else(|| by_every_form(operator.name())),
        }
    }

    /// The binding of `base[index]`, which goes through `depth` references of its base.
    pub fn index(
        &self,
        name: &str,
        base: &Operand,
        index: &Operand,
        depth: usize,
    ) -> Option<Binding> {
        self.find(name, |binding| {
            let params = binding.signature().operands();
            binding.is_operator()
                && base.steps.get(depth) == Some(&params[0].steps[1])
                && params[1].is(index)
        })
    }

    /// Adds to a refusal whatever is known of the foreign function that it is about.
    pub fn advise(&self, message: String) -> String {
        if self.is_unproven {
            return format!(
                "{message}. It has a binding, but this call may mean a trait's method of the same \
                 name: call it by its path"
            );
        }
        foreign::with_advice(message)
    }
}

/// Like [`answer`](super::answer()), in a function that is marked `foreign = Tag`.
#[track_caller]
#[inline(never)]
pub fn answer_held<Tag, R: Held<Tag, Route>, Route, F: Fn(&mut Tracer)>(
    tree: &'static Encoded,
    identity: Identity,
    probes: F,
) -> R {
    let callee = Callee {
        id: typeid::of::<F>(),
        tree,
        identity,
        result: foreign::operand::<R, Tag, Route>,
    };
    reply(&callee, &probes, Caller::caller());
    let result = *R::placeholder();
    result.show_result();
    result
}

impl Tracer {
    /// Like [`Tracer::constant`], in a function that is marked `foreign = Tag`.
    pub fn held_constant<Tag, T: Held<Tag, Route>, Route>(&mut self, value: &T) {
        let mut words = Vec::new();
        value.encode(&mut words);
        let ty = T::describe();
        self.instance.sites.push(Site::Constant { ty, words });
    }

    /// Takes the bindings that this function uses. Earlier ones come first.
    pub fn bind(&mut self, tables: &[&'static Table]) {
        self.foreign.tables.extend(tables);
    }

    /// Takes what rustc has said about the method call that is about to be announced.
    pub fn applying(&mut self, applying: Option<Applying>) {
        self.foreign.applying.extend(applying);
    }

    /// Fills a site with what stands for a foreign function, and tells the probe to make no call.
    pub(super) fn stand_in(&mut self, site: tree::Site, binding: Binding) -> bool {
        self.instance.bound.push(binding.function);
        let signature = binding.signature();
        let result = signature.result();
        let StandIn::Body { function, .. } = binding.stand_in else {
            if self.announce(site) {
                let words = session::on_host(|| signature.run());
                let ty = result.ty;
                self.instance.sites.push(Site::Constant { ty, words });
            }
            return false;
        };
        if self.function(
            site,
            binding.name,
            function.item(),
            signature.operands(),
            result,
        ) {
            signature.run();
        }
        false
    }

    /// Forgets what was said about a method call, and gives it.
    pub(super) fn take_applying(&mut self) -> Vec<Applying> {
        std::mem::take(&mut self.foreign.applying)
    }

    /// The binding that a method call is sure to reach. One that it may reach is left in doubt.
    pub(super) fn bound_method(
        &mut self,
        site: tree::Site,
        name: &str,
        receiver: &Operand,
        applying: &[Applying],
        knowledge: Knowledge,
    ) -> Option<Binding> {
        if applying.is_empty() {
            return None;
        }
        // The site before may still need `is_unproven` as it is.
        self.settle();
        let foreign = &mut self.foreign;
        let this = |binding: &Binding| binding.signature().operands().swap_remove(0);
        let candidates = applying.iter().filter_map(|applying| {
            let binding = foreign.find(name, |binding| {
                binding.syntax == applying.syntax && this(binding).referent() == receiver.referent()
            })?;
            Some((binding, applying))
        });
        // rustc prefers an inherent method too.
        let (binding, applying) = candidates.min_by_key(|(it, _)| it.syntax != Syntax::Inherent)?;
        foreign.is_unproven = true;
        if !applying.is_first(&receiver.ty, &this(&binding).ty) {
            return None;
        }
        if binding.syntax == Syntax::Inherent {
            foreign.is_unproven = false;
            return Some(binding);
        }
        if !applying.is_in_scope {
            return None;
        }
        // No declared type can be generic.
        let is_declared = |table: &&Table| table.types.contains(&receiver.referent());
        let is_generic = knowledge == Knowledge::Opaque && !foreign.tables.iter().any(is_declared);
        foreign.doubt = Some(Doubt {
            site,
            binding,
            scales: if is_generic { &[] } else { &trials::SCALES },
            last_run: None,
        });
        None
    }

    /// Like [`Tracer::next_run`], for a call that is in doubt. `None` leaves it to the probe.
    pub(super) fn next_doubted_run(&mut self) -> Option<bool> {
        let mut doubt = self.foreign.doubt.take()?;
        let Some(last_run) = doubt.last_run.replace(Run::OnZeros) else {
            self.foreign.doubt = Some(doubt);
            return None;
        };
        let answers = session::innermost(|frame| Some(frame.probe.as_ref()?.answers.len()));
        let is_unanswered = answers.flatten() == Some(0);
        match last_run {
            Run::OnZeros if !is_unanswered => return None,
            Run::OnZeros => {}
            Run::OnSamples(scale) => {
                let given = trials::take_result();
                trials::begin(scale);
                let expected = doubt.binding.original.map(Runnable::run);
                trials::take_result();
                // A result of a declared type is not seen, and so proves nothing.
                if !is_unanswered || given.is_none() || given != expected {
                    return Some(false);
                }
            }
        }
        if let Some((&scale, rest)) = doubt.scales.split_first() {
            trials::begin(scale);
            self.foreign.doubt = Some(Doubt {
                scales: rest,
                last_run: Some(Run::OnSamples(scale)),
                ..doubt
            });
            return Some(true);
        }
        session::innermost(|frame| frame.probe = None);
        self.foreign.is_unproven = false;
        Some(self.stand_in(doubt.site, doubt.binding))
    }

    /// Ends the advice about the site that has just been settled.
    pub(super) fn forget_unproven(&mut self) {
        self.foreign.is_unproven = false;
    }
}
