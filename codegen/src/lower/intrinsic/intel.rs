//! The fast path of Intel's GPUs.
//!
//! Its multiply and its blocks are device code on `Matrix`, which counts on [each lane holding a
//! column](crate::passes::columns::layout). That code asks here whether it may, and runs a portable
//! body if not.

use spirl_trace::{
    Type,
    intrinsic::{Intel, arguments::Caching},
};

use super::{Call, Lowered};
use crate::{
    build::Val,
    catalog::{Row, intel as rows},
    ir::{
        Access, Intrinsic, Layout, MatrixType, Role, Root, Scope,
        intrinsic::{Surface, Transfer},
    },
    lower::{
        Flow, Lowerer, memory,
        place::{Place, Referent},
        value::{Value, ir_type},
    },
    passes::matrices::listed,
};

impl<'b> Lowerer<'b> {
    pub(super) fn intel_intrinsic(
        &mut self,
        which: Intel,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        Ok(match which {
            Intel::Multiplies => Value::bool(self.engine_multiplies(call)?).into(),
            Intel::MovesBlock => Value::bool(self.moves_block(call)?).into(),
            Intel::Load => self.load_cached(call)?,
            Intel::Store => self.store_cached(call)?,
            Intel::LargeRegisterFile => {
                self.b.kernel_mut().wants_large_register_file = true;
                Value::unit().into()
            }
        })
    }

    /// Whether three matrices are a stack of listed multiplies.
    fn engine_multiplies(&mut self, call: Call<'_, 'b>) -> Flow<Val<'b>> {
        let [left, right, sums, fits] = self.arguments(call)?;
        let mut types = Vec::new();
        for matrix in [left, right, sums] {
            types.push(self.matrix_argument(matrix)?.ty);
        }
        let shapes = listed::shapes(&self.b.kernel(), self.target, Scope::Subgroup);
        let is_listed = shapes.iter().any(|shape| {
            let stacks = |&matrix: &MatrixType| {
                let part = listed::operand(shape, matrix);
                part.is_block_of(matrix) && part.columns == matrix.columns
            };
            types.iter().all(stacks)
        });
        let suits = self.flag_argument(fits)? && self.is_in_columns() && is_listed;
        Ok(self.b.bool(self.is_native_if(&rows::MULTIPLY, suits)?))
    }

    /// Whether a matrix is a stack of native ones, each of which moves as a block.
    fn moves_block(&mut self, call: Call<'_, 'b>) -> Flow<Val<'b>> {
        let [like, layout, writes, fits] = self.arguments(call)?;
        let matrix = self.matrix_argument(like)?.ty;
        let layout = self.layout_argument(layout)?.layout;
        let (op, row): (_, &Row) = match (self.flag_argument(writes)?, matrix.role, layout) {
            (true, ..) => (Surface::Store(layout), &rows::STORE),
            (_, _, Layout::ColumnMajor) => (Surface::Load(layout), &rows::LOAD_TRANSPOSED),
            (_, Role::B, _) => (Surface::Load(layout), &rows::LOAD_PACKED),
            _ => (Surface::Load(layout), &rows::LOAD),
        };
        let part = self.native_part(matrix);
        let suits = self.flag_argument(fits)?
            && self.has_surfaces()
            && part.is_some_and(|part| part.columns == matrix.columns && op.block(part).is_some());
        Ok(self.b.bool(self.is_native_if(row, suits)?))
    }

    fn load_cached(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [source, how] = self.arguments(call)?;
        let how: Caching = self.users_selector(how, "the caching of a load")?;
        let Some(access) = self.cached_access(&rows::LOAD_CACHED, source)? else {
            return Ok(Lowered::Portable);
        };
        let scalar = self.scalar_output(call)?;
        let load = Intrinsic::Transfer(Transfer::Load(how)).call(Some(access), []);
        Ok(Value::scalar(scalar, self.b.op(ir_type(scalar), load)).into())
    }

    fn store_cached(&mut self, call: Call<'_, 'b>) -> Flow<Lowered<'b>> {
        let [destination, value, how] = self.arguments(call)?;
        let how: Caching = self.users_selector(how, "the caching of a store")?;
        let Some(access) = self.cached_access(&rows::STORE_CACHED, destination)? else {
            return Ok(Lowered::Portable);
        };
        let value = self.val_argument(value)?;
        let store = Intrinsic::Transfer(Transfer::Store(how)).call(Some(access), [value.id]);
        self.b.effect(store);
        Ok(Value::unit().into())
    }

    /// `None` unless the target takes the hint, and it is known which buffer the number is in. No
    /// other memory has caches.
    fn cached_access(&mut self, row: &'static Row, reference: &Value<'b>) -> Flow<Option<Access>> {
        if !self.is_native(row)? {
            return Ok(None);
        }
        let place = self.peel(Place::frozen(reference.clone()))?;
        Ok(match place.referents[..] {
            [Referent::Memory(root @ Root::Buffer(_), offset, Type::Scalar(_))] => {
                Some(memory::access(root, offset))
            }
            _ => None,
        })
    }
}
