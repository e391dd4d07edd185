//! The table of intrinsics. The [parent module](super) says how to add one.

/// Hands the table to the macro `$reader`. Each crate that needs the table has a reader of its own.
///
/// The fields of a `plain` row are only tokens here. They become a `PlainRow` in
/// `codegen/src/catalog/plain.rs`, which documents them and has their names in scope.
#[macro_export]
macro_rules! intrinsic_table {
    ($reader:ident) => {
        $reader! {
            // One instruction on scalars. The row is all that the compiler needs.
            plain {
                /// `hardware::subgroup_clock`
                SubgroupClock {
                    otherwise: Refused,
                    section: Section::Hardware,
                    rust: "hardware::subgroup_clock",
                    names: &["__spirv_ReadClockKHR"],
                    meaning: "A count that rises as the subgroup runs",
                    signature: Signature::clock(Scope::Subgroup),
                    vulkan: Core(Op::ReadClockKHR).with(&[ShaderClockKHR]),
                    kernel: Core(Op::ReadClockKHR).with(&[ShaderClockKHR]),
                }
                /// `hardware::device_clock`
                DeviceClock {
                    otherwise: Refused,
                    section: Section::Hardware,
                    rust: "hardware::device_clock",
                    names: &["__spirv_ReadClockKHR"],
                    meaning: "One such count for the whole device",
                    signature: Signature::clock(Scope::Device),
                    vulkan: Core(Op::ReadClockKHR).with(&[ShaderClockKHR]),
                    kernel: Core(Op::ReadClockKHR).with(&[ShaderClockKHR]),
                }
                /// `hardware::thread_id`
                ThreadId {
                    otherwise: Portable,
                    section: Section::Hardware,
                    rust: "hardware::thread_id",
                    names: &["__spirv_BuiltInGlobalHWThreadIDINTEL"],
                    meaning: "The hardware thread. Emulated, the invocation's number in the grid",
                    signature: Signature::pure(&[], I32),
                    vulkan: None,
                    kernel: BuiltIn("GlobalHWThreadIDINTEL", 6136).with(&[HWThreadQueryINTEL]),
                }
                /// `hardware::sub_device_id`
                SubDeviceId {
                    otherwise: Portable,
                    section: Section::Hardware,
                    rust: "hardware::sub_device_id",
                    names: &["__spirv_BuiltInSubDeviceIDINTEL"],
                    meaning: "The tile of the device. Emulated, 0",
                    signature: Signature::pure(&[], I32),
                    vulkan: None,
                    kernel: BuiltIn("SubDeviceIDINTEL", 6135).with(&[HWThreadQueryINTEL]),
                }
                /// The instruction behind `native::tanh`.
                Tanh {
                    otherwise: Portable,
                    section: Section::Floats,
                    rust: "native::tanh",
                    names: &["__clc_native_tanh"],
                    meaning: "The device's hyperbolic tangent, made to end at ±1",
                    signature: Signature::pure(&[F32], F32),
                    vulkan: Glsl(GlslStd450Op::Tanh).with(&[]),
                    kernel: OpenCl(OpenclStd100Op::tanh).with(&[]),
                }
                /// The instruction behind `native::exp2`.
                Exp2 {
                    otherwise: Portable,
                    section: Section::Floats,
                    rust: "native::exp2",
                    names: &["__clc_native_exp2"],
                    meaning: "The device's power of two",
                    signature: Signature::pure(&[F32], F32),
                    vulkan: Glsl(GlslStd450Op::Exp2).with(&[]),
                    kernel: OpenCl(OpenclStd100Op::native_exp2).with(&[]),
                }
            }

            // The rest have a lowering of their own, and are grouped by the crate that declares
            // them. A variant is documented where it is declared.
            spirl_intrinsics {
                /// Where an invocation is in its launch.
                Position {
                    LocalId, WorkgroupId, WorkgroupSize, WorkgroupCount,
                    SubgroupSize, SubgroupId, Lane, HasFullSubgroups,
                }
                /// Workgroup memory, and views of memory as another type.
                Memory { Shared, SharedSlice, CastSlice, CastSliceMut, }
                /// Address spaces and addresses.
                Pointer { Space, Address, Narrow, }
                /// Scalars that stay packed in registers.
                Vector { Pack, Unpack, Load, Store, Elements, ElementsMut, }
                /// Conversions between number types.
                Convert {
                    AsType, Shorten, ToWord, FromWord, RoundToTf32, WrapTf32, UnwrapTf32,
                    Regroup,
                }
                /// What the portable bodies of float maths are built from.
                Math {
                    IsFastMath, FusesMulAdd, ApproximatesClosely, Select, Abs, Sqrt,
                    InverseSqrt, Exp2, Log2, Sin, Cos,
                }
                /// Atomics and fences.
                Atomic { New, Fence, Load, Store, CompareExchange, Modify, }
                /// Barriers, whole and split.
                Barrier { Workgroup, Subgroup, Split, SplitArrive, SplitWait, }
                /// Votes and ballots of a subgroup.
                Vote { Any, All, Ballot, Count, CountBefore, CountThrough, Lowest, }
                /// Values that move between the lanes of a subgroup.
                Shuffle { FromLane, Broadcast, Xor, UpAcross, DownAcross, }
                /// The built-in combining operations, and a subgroup's reductions and scans.
                Reduce { Identity, Combine, Subgroup, }
                /// The workgroup memory that a workgroup's reductions go through.
                Scratch { Allocate, Common, Put, Take, IsInLoop, }
                /// Accesses to memory that a subgroup or a workgroup makes together.
                Transfer { BlockLoad, BlockStore, Gather, Scatter, Wait, Prefetch, }
                /// The loads, stores and products of matrices.
                Matrix { Splat, Load, Store, LoadFragments, StoreFragments, Prefetch, MulAdd, }
                /// The elements of a matrix, and what moves them between invocations.
                MatrixElements {
                    FromShare, Len, Holds, Get, Coordinates, Room, Convert, Transpose, Reduce,
                    Broadcast, IsDealt,
                }
                /// The blocks of a subgroup's matrix.
                MatrixBlocks { Block, Join, }
                /// Matrices that overhang an edge, and those decoded from blocks.
                MatrixEdges { Clips, Load, Store, Fill, Decodes, LoadBlocks, }
                /// What the bodies of `Image`'s methods are built from.
                Image {
                    Behind, BehindMut, Reshape, Shape, Axes, ChannelType, ChannelOrder,
                    IsNative, Native, CheckIndex, CheckLevel,
                }
                /// PTX's instructions.
                Ptx { DotBytes, RequireLanes, Ldmatrix, Mma, }
                /// The fast path of Intel's GPUs.
                Intel { Multiplies, MovesBlock, Load, Store, LargeRegisterFile, }
                /// Pipes between kernels.
                Pipe { TryWrite, TryRead, Write, Read, Count, }
                /// Task sequences.
                Task { Create, Start, Get, Release, }
                /// An instruction that the user spells out.
                Raw { Emit, }
            }

            spirl_num {
                /// Floats and fixed point of any width.
                Number { Float, Fixed, }
                /// The small floats that some devices convert by themselves.
                Float8 { Widen, }
            }
        }
    };
}
