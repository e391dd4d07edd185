//! Shares out the registers of each loop: first to the sums, then to the left factors that are the
//! same on every trip, and then to fetching ahead.

use rustc_hash::{FxHashMap, FxHashSet};
use spirl_targets::TargetInternals;

use super::{Product, Survey};
use crate::{
    ir::{MatrixType, Value},
    passes::columns::has_large_register_file,
    passes::tiles::{Budget, deal::Shape, tile_type},
};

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
    /// The registers of one invocation.
    fn registers(&self) -> u32 {
        (self.target.registers).each(self.team.lanes, self.team.subgroups)
    }

    /// Those that its share of a held tile takes.
    fn registers_for(&self, tile: MatrixType) -> u32 {
        self.deal(tile).share_len() * tile.component.bytes().div_ceil(4)
    }

    /// The invocations among which a factor's elements are divided. On AMD's RDNA3, every 16 lanes
    /// of a subgroup have a copy of their own, and no driver tells that from its successor.
    fn holders_of_factors(&self) -> u32 {
        let may_copy = self.team.lanes > 32 && !self.target.quirks().deals_matrices_evenly;
        self.team.subgroups * if may_copy { 16 } else { self.team.lanes }
    }

    /// Whether the tiles leave an invocation too few registers to work in. What counts is the sums
    /// of all the products in a loop, and the largest tile that is held anywhere.
    pub fn is_crowded(&self) -> bool {
        let mut sums = FxHashMap::default();
        for product in self.products.iter().filter(|it| !it.is_chained) {
            *sums.entry(product.within).or_default() += self.registers_for(product.sums);
        }
        let held = self
            .held
            .iter()
            .filter_map(|&it| tile_type(self.kernel, it));
        let held = held.map(|tile| self.registers_for(tile));
        let most = held.chain(sums.into_values()).max().unwrap_or(0);
        // Intel's matrix engines are better fed by half as many subgroups with twice the registers.
        let doubles = self.is_in_columns
            && !self.products.is_empty()
            && has_large_register_file(self.target, self.team.subgroups);
        if doubles {
            // With more than half of those in tiles, Intel's compiler spills.
            return most > self.registers();
        }
        most > Budget::of(self.target).for_tiles(self.registers())
    }

    pub(super) fn share_out_registers(&mut self) {
        let each = self.registers();
        let mut spare = FxHashMap::default();
        let mut counted = FxHashSet::default();
        for product in &self.products {
            if let Some(label) = product.within
                && counted.insert((label, Shape::of(product.sums)))
            {
                let taken = self.registers_for(product.sums);
                let available = each.saturating_sub(Budget::of(self.target).working_registers());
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
            let registers = product.left.bytes() * sharers / 4 / self.holders_of_factors();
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
