//! The steps of a product: which slabs each stages, and what it fetches meanwhile.
//!
//! If every trip of a loop runs several products, they form a *relay*. The last step of each
//! fetches for the first step of the next, so only one step's slabs are in registers at a time. It
//! also stages them as soon as it has multiplied. No barrier then parts the next product from the
//! work on elements that leads to it, and a driver can interleave the two.

use super::{
    Dealer,
    ahead::Ahead,
    stage::{Factor, Slab},
    survey::{Product, registers::LEAST_AHEAD, unary},
};
use crate::{
    build::Val,
    ir::{Inst, Label, Op, Scope, Type, Value, any_inst, intrinsic::Cooperative},
};

/// How the factors of a product reach workgroup memory.
#[derive(Clone)]
pub struct Steps<'b> {
    /// The left factor's, unless that is at hand, and then the right factor's.
    pub slabs: Vec<Slab<'b>>,
    /// For each slab, its registers if it is fetched ahead.
    aheads: Vec<Option<Ahead<'b>>>,
    count: u32,
    /// The product that the last step fetches for.
    next: Value,
    /// Whether a barrier since the last trip has shown that its room is free.
    has_turn: bool,
    /// Whether the product before it begins its first step.
    is_begun_early: bool,
    /// Where the loop's trips are to start, if it is [rotated](super::rotate) to this product.
    trip_start: Option<TripStart>,
}

#[derive(Clone, Copy, PartialEq)]
enum TripStart {
    /// Between staging the first slabs and fetching the next.
    BeforeFetch,
    BeforeMultiply,
}

/// Running.
impl<'b> Dealer<'_, 'b> {
    /// Has `multiply` multiply each step's slabs. It takes the depth at which they start.
    pub fn run_steps(&self, steps: &Steps<'b>, multiply: impl Fn(Val<'b>)) {
        if steps.trip_start == Some(TripStart::BeforeMultiply) {
            self.start_trips_here();
        }
        self.repeat(steps.count, |step| {
            if !steps.is_begun_early || step.constant() != Some(0) {
                self.begin_step(steps, step);
            }
            multiply(step * u64::from(steps.slabs[0].depth));
        });
        let next = self.planned(steps.next);
        if next.is_begun_early {
            self.begin_step(&next, self.b.u32(0));
        }
    }

    /// Stages the slabs of a step, and starts to fetch those of the next.
    fn begin_step(&self, steps: &Steps<'b>, step: Val<'b>) {
        let b = self.b;
        let depth = u64::from(steps.slabs[0].depth);
        let start = step * depth;
        let is_first = step.constant() == Some(0);
        // What has been fetched goes first, which frees its registers for the rest.
        let aheads: Vec<_> = steps.aheads.iter().flatten().collect();
        self.stage_fetched(&aheads, start, || {
            if !steps.has_turn || !is_first {
                b.effect(Op::Barrier(Scope::Workgroup));
            }
        });
        for (&slab, ahead) in steps.slabs.iter().zip(&steps.aheads) {
            if ahead.is_none() {
                self.stage(slab, start);
            }
        }
        b.effect(Op::Barrier(Scope::Workgroup));
        if is_first && steps.trip_start == Some(TripStart::BeforeFetch) {
            self.start_trips_here();
        }
        if step.constant() == Some(u64::from(steps.count - 1)) {
            for ahead in self.planned(steps.next).aheads.iter().flatten() {
                self.fetch_first(ahead);
            }
        } else {
            for ahead in aheads {
                self.fetch_later(ahead, start + depth);
            }
        }
    }

    fn planned(&self, result: Value) -> Steps<'b> {
        self.steps.borrow()[&result].clone()
    }

    fn start_trips_here(&self) {
        let b = self.b;
        let mark = b.get(b.var(Type::Bool, 1), b.u32(0));
        self.trip_starts.borrow_mut().push(mark.id);
    }
}

/// Planning.
impl<'b> Dealer<'_, 'b> {
    /// `has_left` says whether the product's left factor is at hand.
    pub fn steps(&self, product: Product, has_left: bool) -> Steps<'b> {
        if let Some(label) = product.within {
            self.plan_relay(label, product.result);
        }
        if !self.steps.borrow().contains_key(&product.result) {
            let available = self.survey.spare_registers(product);
            let mut spare = available;
            let factors = self.staged_factors(product, has_left);
            let steps = self.plan(product, &factors, self.allowance.bytes, true, &mut spare);
            self.survey.take_registers(product, available - spare);
            self.steps.borrow_mut().insert(product.result, steps);
        }
        self.planned(product.result)
    }

    /// Plans all the products of a loop at its first, if all that they stage is loaded by then.
    fn plan_relay(&self, label: Label, first: Value) {
        let survey = &self.survey;
        let turns = survey.turns(label);
        if turns.len() < 2 || turns[0] != first || survey.is_rolled {
            return;
        }
        let is_unread = |it| (self.tiles.borrow().get(&it)).is_some_and(|it| it.unread.is_some());
        let mut products = Vec::new();
        for &result in &turns {
            let product = survey.product(result);
            let [left, right] = product.factors;
            let has_left = self.will_have_left(product);
            if !is_unread(right) || !(has_left || is_unread(left)) {
                return;
            }
            if self.direct_factors(product, has_left).is_some() {
                return;
            }
            products.push((product, self.staged_factors(product, has_left)));
        }

        // Slabs are kept thin enough to be fetched ahead. Their padding adds up to a quarter.
        let available = survey.spare_registers(survey.product(first));
        let mut most_bytes = self.allowance.bytes;
        if available >= LEAST_AHEAD {
            most_bytes = most_bytes.min(available * 5 * survey.team.size());
        }
        let may_begin_early = self.allowance.takes_turns || !self.stages_more(label, &turns);
        let mut least_spare = available;
        for (index, (product, factors)) in products.iter().enumerate() {
            let is_rotated_to = index == turns.len() - 1 && !survey.in_quads.is_empty();
            // Carrying a fetched slab into the next trip pays only beside one row of sums.
            let trip_start = match survey.deal(product.sums).down {
                1 => TripStart::BeforeMultiply,
                _ => TripStart::BeforeFetch,
            };
            let mut spare = available;
            let steps = Steps {
                next: turns[(index + 1) % turns.len()],
                is_begun_early: index > 0 && may_begin_early,
                trip_start: is_rotated_to.then_some(trip_start),
                ..self.plan(*product, factors, most_bytes, index == 0, &mut spare)
            };
            self.steps.borrow_mut().insert(product.result, steps);
            least_spare = least_spare.min(spare);
        }
        survey.take_registers(survey.product(first), available - least_spare);
    }

    /// Whether anything else may use the staging room, from the first of a loop's `turns` on.
    fn stages_more(&self, label: Label, turns: &[Value]) -> bool {
        let body = self.survey.loops[&label];
        let first = body.iter().position(|inst| inst.result == Some(turns[0]));
        any_inst(&body[first.unwrap_or(0)..], |inst: &Inst| match inst.op {
            Op::MatrixMulAdd(_) => !inst.result.is_some_and(|it| turns.contains(&it)),
            ref op => matches!(unary(op), Some((Cooperative::Transpose, _))),
        })
    }

    pub fn staged_factors(&self, product: Product, has_left: bool) -> Vec<Factor<'b>> {
        let is_native = self.survey.factors(product).is_some();
        let types = [product.left, product.right];
        let staged = product.factors.into_iter().zip(types).skip(has_left.into());
        let factor = |(value, ty)| Factor::new(self.tile(value), ty, is_native);
        staged.map(factor).collect()
    }

    /// Plans a product by itself, and takes its registers from `spare`.
    fn plan(
        &self,
        product: Product,
        factors: &[Factor<'b>],
        most_bytes: u32,
        needs_guess: bool,
        spare: &mut u32,
    ) -> Steps<'b> {
        let result = product.result;
        let whole = u32::from(product.left.columns);
        let unit = (self.survey.factors(product)).map_or(1, |it| it.left.columns.into());
        let slabs = self.slabs_within(factors, whole, unit, most_bytes);
        let ahead = |&slab: &Slab<'b>| self.ahead(result, slab, needs_guess, spare);
        let turns = (product.within).map_or(Vec::new(), |it| self.survey.turns(it));
        Steps {
            aheads: slabs.iter().map(ahead).collect(),
            count: whole / slabs[0].depth,
            slabs,
            next: result,
            has_turn: self.allowance.takes_turns && turns.len() > 1 && turns.contains(&result),
            is_begun_early: false,
            trip_start: None,
        }
    }
}
