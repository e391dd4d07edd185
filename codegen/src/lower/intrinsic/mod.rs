//! The functions of `spirl-intrinsics` whose bodies are the compiler's, a file for each family.

mod atomic;
mod basic;
mod float;
mod fpga;
mod hardware;
mod image;
mod matrix;
mod number;
mod pointer;
mod ptx;
mod raw;
mod subgroup;
mod workgroup;

pub use atomic::mixes_float_atomics;
use spirl_trace::{Instance, intrinsic::Intrinsic};

use super::{Flow, Lowerer, value::Value};
use crate::catalog::{Row, Support};

/// What becomes of a call of an intrinsic.
pub enum Lowered<'b> {
    /// The call has been lowered, and has this result.
    Value(Value<'b>),
    /// The function's portable body is to be inlined.
    Portable,
}

fn name(intrinsic: Intrinsic) -> &'static str {
    use spirl_trace::intrinsic::*;
    match intrinsic {
        Intrinsic::Plain(Plain::SubgroupClock) => "subgroup_clock",
        Intrinsic::Plain(Plain::DeviceClock) => "device_clock",
        Intrinsic::Plain(Plain::ThreadId) => "hardware_thread",
        Intrinsic::Plain(Plain::SubDeviceId) => "sub_device",
        Intrinsic::Plain(Plain::Tanh) => "approximate_tanh",
        Intrinsic::Plain(Plain::Exp2) => "approximate_exp2",
        Intrinsic::Position(Position::LocalId) => "local_id",
        Intrinsic::Position(Position::WorkgroupId) => "workgroup_id",
        Intrinsic::Position(Position::WorkgroupSize) => "workgroup_size",
        Intrinsic::Position(Position::WorkgroupCount) => "workgroup_count",
        Intrinsic::Position(Position::SubgroupSize) => "subgroup_size",
        Intrinsic::Position(Position::SubgroupId) => "subgroup_id",
        Intrinsic::Position(Position::Lane) => "lane",
        Intrinsic::Memory(Memory::Shared) => "shared",
        Intrinsic::Memory(Memory::CastSlice) => "cast_slice",
        Intrinsic::Memory(Memory::CastSliceMut) => "cast_slice",
        Intrinsic::Pointer(Pointer::Space) => "pointer_space",
        Intrinsic::Pointer(Pointer::Address) => "pointer_address",
        Intrinsic::Pointer(Pointer::Narrow) => "pointer_narrow",
        Intrinsic::Vector(Vector::Pack) => "vector_pack",
        Intrinsic::Vector(Vector::Unpack) => "vector_unpack",
        Intrinsic::Vector(Vector::Load) => "vector_load",
        Intrinsic::Vector(Vector::Store) => "vector_store",
        Intrinsic::Convert(Convert::AsType) => "as_type",
        Intrinsic::Convert(Convert::Shorten) => "shorten",
        Intrinsic::Convert(Convert::ToWord) => "to_word",
        Intrinsic::Convert(Convert::FromWord) => "from_word",
        Intrinsic::Convert(Convert::RoundToTf32) => "tf32_round",
        Intrinsic::Convert(Convert::UnwrapTf32) => "identity",
        Intrinsic::Convert(Convert::WrapTf32) => "identity",
        Intrinsic::Math(Math::IsFastMath) => "is_fast_math",
        Intrinsic::Math(Math::Select) => "select",
        Intrinsic::Math(Math::Sqrt) => "native_sqrt",
        Intrinsic::Math(Math::Exp2) => "native_exp2",
        Intrinsic::Math(Math::Log2) => "native_log2",
        Intrinsic::Math(Math::Sin) => "native_sin",
        Intrinsic::Math(Math::Cos) => "native_cos",
        Intrinsic::Atomic(Atomic::New) => "atomic_new",
        Intrinsic::Atomic(Atomic::Fence) => "fence",
        Intrinsic::Atomic(Atomic::Load) => "atomic_load",
        Intrinsic::Atomic(Atomic::Store) => "atomic_store",
        Intrinsic::Atomic(Atomic::CompareExchange) => "atomic_compare_exchange",
        Intrinsic::Atomic(Atomic::Modify) => "atomic_modify",
        Intrinsic::Barrier(Barrier::Workgroup) => "barrier",
        Intrinsic::Barrier(Barrier::Subgroup) => "subgroup_barrier",
        Intrinsic::Barrier(Barrier::Split) => "split_barrier",
        Intrinsic::Barrier(Barrier::SplitArrive) => "split_arrive",
        Intrinsic::Barrier(Barrier::SplitWait) => "split_wait",
        Intrinsic::Vote(Vote::Any) => "any",
        Intrinsic::Vote(Vote::All) => "all",
        Intrinsic::Vote(Vote::Ballot) => "ballot",
        Intrinsic::Vote(Vote::Count) => "ballot_count",
        Intrinsic::Vote(Vote::CountBefore) => "ballot_count_before",
        Intrinsic::Vote(Vote::CountThrough) => "ballot_count_through",
        Intrinsic::Vote(Vote::Lowest) => "ballot_lowest",
        Intrinsic::Shuffle(Shuffle::FromLane) => "shuffle",
        Intrinsic::Shuffle(Shuffle::Broadcast) => "broadcast",
        Intrinsic::Shuffle(Shuffle::Xor) => "shuffle_xor",
        Intrinsic::Shuffle(Shuffle::UpAcross) => "shuffle_up_across",
        Intrinsic::Shuffle(Shuffle::DownAcross) => "shuffle_down_across",
        Intrinsic::Reduce(Reduce::Identity) => "combine_identity",
        Intrinsic::Reduce(Reduce::Combine) => "combine",
        Intrinsic::Reduce(Reduce::Subgroup) => "reduce",
        Intrinsic::Scratch(Scratch::Allocate) => "scratch",
        Intrinsic::Scratch(Scratch::Put) => "scratch_put",
        Intrinsic::Scratch(Scratch::Take) => "scratch_take",
        Intrinsic::Scratch(Scratch::IsInLoop) => "is_in_a_loop",
        Intrinsic::Transfer(Transfer::BlockLoad) => "block_load",
        Intrinsic::Transfer(Transfer::BlockStore) => "block_store",
        Intrinsic::Transfer(Transfer::Gather) => "gather",
        Intrinsic::Transfer(Transfer::Scatter) => "scatter",
        Intrinsic::Transfer(Transfer::Wait) => "wait_for_copy",
        Intrinsic::Transfer(Transfer::Prefetch) => "prefetch",
        Intrinsic::Matrix(Matrix::Splat) => "matrix_splat",
        Intrinsic::Matrix(Matrix::Load) => "matrix_load",
        Intrinsic::Matrix(Matrix::Store) => "matrix_store",
        Intrinsic::Matrix(Matrix::LoadFragments) => "matrix_load_fragments",
        Intrinsic::Matrix(Matrix::StoreFragments) => "matrix_store_fragments",
        Intrinsic::Matrix(Matrix::Prefetch) => "matrix_prefetch",
        Intrinsic::Matrix(Matrix::MulAdd) => "matrix_mul_add",
        Intrinsic::MatrixElements(MatrixElements::FromShare) => "matrix_from_share",
        Intrinsic::MatrixElements(MatrixElements::Len) => "matrix_len",
        Intrinsic::MatrixElements(MatrixElements::Holds) => "matrix_holds",
        Intrinsic::MatrixElements(MatrixElements::Get) => "matrix_get",
        Intrinsic::MatrixElements(MatrixElements::Coordinates) => "matrix_place",
        Intrinsic::MatrixElements(MatrixElements::Room) => "matrix_room",
        Intrinsic::MatrixElements(MatrixElements::Convert) => "matrix_convert",
        Intrinsic::MatrixElements(MatrixElements::Transpose) => "matrix_transpose",
        Intrinsic::MatrixElements(MatrixElements::Reduce) => "matrix_reduce",
        Intrinsic::MatrixEdges(MatrixEdges::Clips) => "matrix_clips",
        Intrinsic::MatrixEdges(MatrixEdges::Load) => "matrix_load_clipped",
        Intrinsic::MatrixEdges(MatrixEdges::Store) => "matrix_store_clipped",
        Intrinsic::MatrixEdges(MatrixEdges::Fill) => "matrix_fill_clipped",
        Intrinsic::MatrixEdges(MatrixEdges::Decodes) => "matrix_decodes",
        Intrinsic::MatrixEdges(MatrixEdges::LoadBlocks) => "matrix_load_blocks",
        Intrinsic::Image(Image::Behind) => "image_behind",
        Intrinsic::Image(Image::BehindMut) => "image_behind",
        Intrinsic::Image(Image::Reshape) => "image_reshape",
        Intrinsic::Image(Image::Shape) => "image_shape",
        Intrinsic::Image(Image::Axes) => "image_axes",
        Intrinsic::Image(Image::ChannelType) => "image_channel_type",
        Intrinsic::Image(Image::ChannelOrder) => "image_channel_order",
        Intrinsic::Image(Image::IsNative) => "image_is_native",
        Intrinsic::Image(Image::Native) => "image_native",
        Intrinsic::Image(Image::CheckIndex) => "image_check_index",
        Intrinsic::Image(Image::CheckLevel) => "image_check_level",
        Intrinsic::Ptx(Ptx::DotBytes) => "dot_bytes",
        Intrinsic::Ptx(Ptx::RequireLanes) => "require_lanes",
        Intrinsic::Ptx(Ptx::Ldmatrix) => "ldmatrix",
        Intrinsic::Ptx(Ptx::Mma) => "mma",
        Intrinsic::Pipe(Pipe::TryWrite) => "pipe_try_write",
        Intrinsic::Pipe(Pipe::TryRead) => "pipe_try_read",
        Intrinsic::Pipe(Pipe::Write) => "pipe_write",
        Intrinsic::Pipe(Pipe::Read) => "pipe_read",
        Intrinsic::Pipe(Pipe::Count) => "pipe_count",
        Intrinsic::Task(Task::Create) => "task_create",
        Intrinsic::Task(Task::Start) => "task_start",
        Intrinsic::Task(Task::Get) => "task_get",
        Intrinsic::Task(Task::Release) => "task_release",
        Intrinsic::Raw(Raw::Emit) => "raw",
        Intrinsic::Number(Number::Float) => "apfloat",
        Intrinsic::Number(Number::Fixed) => "fixed",
    }
}

impl<'b> Lowerer<'b> {
    /// Lowers a call, unless its portable body is to run instead.
    pub fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        instance: &'static Instance,
        arguments: &[Value<'b>],
    ) -> Flow<Lowered<'b>> {
        let name = name(intrinsic);
        #[rustfmt::skip]
        let families = [
            Self::workgroup, // It vets a barrier before `basic` lowers it.
            Self::atomic,
            Self::basic,
            Self::float,
            Self::image,
            Self::hardware,
            Self::number,
            Self::pipe,
            Self::pointer,
            Self::ptx,
            Self::raw,
            Self::task,
            Self::matrix,
            Self::matrix_elements,
            Self::matrix_edges,
            Self::subgroup,
        ];
        families
            .iter()
            .find_map(|family| family(self, name, instance, arguments).transpose())
            .transpose()
            .map(|value| value.map_or(Lowered::Portable, Lowered::Value))
    }

    /// Whether the target has the instruction. It is an error if it does not, and the row has no
    /// portable body or the kernel allows none.
    pub fn is_native(&mut self, row: &'static Row) -> Flow<bool> {
        match row.support(self.target) {
            Support::Native => Ok(true),
            Support::Emulated if !self.entry.native => {
                self.b.kernel_mut().note_emulated(row.rust, self.b.here());
                Ok(false)
            }
            _ => self.refuse(row.refusal(self.target)),
        }
    }

    /// Like [`Lowerer::is_native`], for an instruction that takes only the operands that it
    /// `suits`.
    pub fn is_native_if(&mut self, row: &'static Row, suits: bool) -> Flow<bool> {
        if !self.is_native(row)? {
            return Ok(false);
        }
        if !suits {
            // The passes refuse this in a kernel that is marked `native`.
            self.b.kernel_mut().note_emulated(row.rust, self.b.here());
        }
        Ok(suits)
    }
}
