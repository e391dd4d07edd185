//! Shares out the registers of each loop: first to the sums, then to the left factors that are the
//! same on every trip, and then to fetching ahead.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Product, Survey};
use crate::{ir::Value, passes::tiles::deal::Shape};

/// The registers that are left for addresses, and for the fragments that are being multiplied.
const WORKING_REGISTERS: u32 = 48;

/// The most registers that a left factor is worth.
const MAX_KEPT_REGISTERS: u32 = 64;

/// The fewest registers that are worth cutting slabs down to.
pub const LEAST_AHEAD: u32 = 16;

/// A left factor that is the same on every trip of a loop, and stays at hand.
#[derive(Clone, Copy)]
pub struct Kept {
    pub product: Product,
    /// Whether it is in workgroup memory, for want of registers.
    pub is_parked: bool,
}

impl Survey<'_, '_> {
    pub(super) fn share_out_registers(&mut self) {
        let each = (self.target.registers).each(self.team.lanes, self.team.subgroups);
        let mut spare = FxHashMap::default();
        let mut counted = FxHashSet::default();
        for product in &self.products {
            if let Some(label) = product.within
                && counted.insert((label, Shape::of(product.sums)))
            {
                let words = product.sums.component.bytes().div_ceil(4);
                let taken = self.deal(product.sums).share_len() * words;
                let available = each.saturating_sub(WORKING_REGISTERS);
                let left: &mut u32 = spare.entry(label).or_insert(available);
                *left = left.saturating_sub(taken);
            }
        }
        self.spare.replace(spare);

        for product in self.products.clone() {
            let source = product.left_source;
            let depth = |value: Value| self.definitions[value.index()].map(|it| it.depth);
            let is_invariant = depth(source) < depth(product.result);
            if !is_invariant || self.factors(product).is_none() || self.kept.contains_key(&source) {
                continue;
            }
            let sharers = self.deal(product.sums).holders_across;
            let registers = product.left.bytes() * sharers / 4 / self.team.size();
            let is_parked = registers > MAX_KEPT_REGISTERS.min(self.spare_registers(product));
            if !is_parked {
                self.take_registers(product, registers);
            }
            if !is_parked || self.allowance.parks {
                self.kept.insert(source, Kept { product, is_parked });
            }
        }
    }

    /// How a tile stays at hand, if it is a left factor that does.
    pub fn kept(&self, value: Value) -> Option<Kept> {
        self.kept.get(&value).copied()
    }

    /// The registers that the loop around a product has to spare.
    pub fn spare_registers(&self, product: Product) -> u32 {
        let spare = self.spare.borrow();
        let found = product.within.and_then(|label| spare.get(&label));
        found.copied().unwrap_or(0)
    }

    /// Takes some of those.
    pub fn take_registers(&self, product: Product, count: u32) {
        let mut spare = self.spare.borrow_mut();
        if let Some(spare) = product.within.and_then(|label| spare.get_mut(&label)) {
            *spare -= count;
        }
    }
}
