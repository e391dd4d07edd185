//! Cutting a subgroup's matrix into equal blocks, and joining one from them.

use spirl_trace::intrinsic::MatrixBlocks;

use crate::{
    ir::{MatrixType, intrinsic::Cooperative},
    lower::{
        Flow, Lowerer,
        intrinsic::{Call, Lowered},
        value::Value,
    },
};

impl<'b> Lowerer<'b> {
    pub(in crate::lower::intrinsic) fn matrix_blocks_intrinsic(
        &mut self,
        which: MatrixBlocks,
        call: Call<'_, 'b>,
    ) -> Flow<Lowered<'b>> {
        Ok(match which {
            MatrixBlocks::Block => self.matrix_block(call)?.into(),
            MatrixBlocks::Join => self.join_blocks(call)?.into(),
        })
    }

    fn matrix_block(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [whole, down, across] = self.arguments(call)?;
        let whole = self.matrix_argument(whole)?;
        let block = self.matrix_type(call.output)?;
        let [height, width] = self.grid_of_blocks(whole.ty, block)?;
        let down = self.val_argument(down)?.constant();
        let across = self.val_argument(across)?.constant();
        let Some((down, across)) = down.zip(across) else {
            return self.refuse(
                "the place of a block must be known at compile time; mark its loop `#[unroll]`",
            );
        };
        if down >= height.into() || across >= width.into() {
            return self.refuse(format!(
                "there is no block ({down}, {across}) in a matrix of {height} by {width} blocks"
            ));
        }
        let index = down as u32 * width + across as u32;
        Ok(self.matrix_op(block, Cooperative::Block(index).call(None, [whole.val.id])))
    }

    fn join_blocks(&mut self, call: Call<'_, 'b>) -> Flow<Value<'b>> {
        let [like, closure] = self.arguments(call)?;
        let like = self.matrix_argument(like)?.ty;
        let whole = self.matrix_type(call.output)?;
        let [height, width] = self.grid_of_blocks(whole, like)?;
        let closure = self.cell(closure)?;
        let mut blocks = Vec::new();
        for index in 0..height * width {
            let place = [index / width, index % width].map(|it| Value::usize(self.b.u32(it)));
            let block = self.invoke(&closure, place.into())?;
            blocks.push(self.matrix_argument(&block)?.val.id);
        }
        Ok(self.matrix_op(whole, Cooperative::Join.call(None, blocks)))
    }

    /// The number of blocks down a matrix, and across it.
    fn grid_of_blocks(&self, whole: MatrixType, block: MatrixType) -> Flow<[u32; 2]> {
        if !block.is_block_of(whole) {
            return self.refuse(format!(
                "a {} by {} matrix cannot be cut into blocks of {} by {}, whose sides must divide \
                 its own",
                whole.rows, whole.columns, block.rows, block.columns
            ));
        }
        Ok([whole.rows / block.rows, whole.columns / block.columns].map(u32::from))
    }
}
