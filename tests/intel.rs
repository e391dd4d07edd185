//! Modules for Intel's GPUs. Their compiler judges each, and the simulator runs the IR behind it.
//! No GPU does.

mod surfaces;
mod typed;

use std::sync::Arc;

use spirl::{Accumulates, Capability, MatrixElement, MatrixPath, MatrixRole, Module, prelude::*};
use spirl_kernels::Gemm;
use spirl_test_support::*;

fn gpus() -> [Device; 3] {
    [Target::dg2(), Target::pvc(), Target::bmg()].map(Device::simulator)
}

/// The module that a device compiled last.
fn last(device: &Device) -> Arc<Module> {
    device.modules().pop().unwrap()
}

/// Compiles a module to machine code, and checks its uses of `dpas`, the matrix engines' multiply.
///
/// `expected` gives the types of the factors as the assembly spells them: `hf` for `f16`, `bf` for
/// `bf16`, `b` for `i8` and `ub` for `u8`. With `None`, there must be no such instruction.
#[track_caller]
fn assert_dpas(module: &Module, expected: Option<&str>) {
    let Some(code) = ocloc(module, &module.target().name) else {
        return;
    };
    let multiplies: Vec<_> = code.lines().filter(|line| line.contains("dpas")).collect();
    assert_eq!(multiplies.is_empty(), expected.is_none(), "{multiplies:#?}");
    for line in multiplies {
        // The last two operands are the factors, B first, and each names its type.
        let types: Vec<_> = line
            .split_whitespace()
            .filter_map(|operand| Some(operand.split_once(':')?.1))
            .collect();
        let factors = format!("{} * {}", types[3], types[2]);
        assert_eq!(Some(factors.as_str()), expected, "{line}");
    }
}

/// Everything that the Kernel dialect spells in its own way, apart from matrices.
#[kernel(subgroups = 2)]
fn dialect(x: &[f16], bits: &[u32], y: &mut [f32], scale: u64) {
    const TABLE: [f32; 3] = [1.0, 2.5, 4.0];
    let i = global_id().x;
    let lanes = shared::<[u16; 64]>();
    lanes[local_id().x] = (bits[i].reverse_bits() >> bits[i].leading_zeros().min(31)) as u16;
    barrier();
    let neighbour = x[i ^ subgroup::lane()].to_f32();
    y[i] = neighbour.mul_add(TABLE[i % 3], f32::from(lanes[0])) / scale as f32;
}

#[kernel(workgroup = 64)]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_id().x;
    if i < y.len() {
        y[i] += a * x[i];
    }
}

/// The second word of a module of SPIR-V 1.4.
const VERSION_1_4: u32 = 0x0001_0400;

#[test]
fn ordinary_kernels_compile() {
    for target in [Target::dg2(), Target::pvc(), Target::bmg()] {
        let module = dialect::compile(&target).unwrap();
        validate(&module);
        assert_eq!(module.entry_point(), "spirl_dialect");
        assert_eq!(module.words()[1], VERSION_1_4);
        assert_dpas(&module, None);
    }
}

#[test]
fn the_library_gemm_uses_the_matrix_engines() {
    on(gpus(), |device| {
        let a = device.zeros::<f16>(64 * 64).unwrap();
        let mut c = device.zeros::<f32>(64 * 64).unwrap();
        Gemm::new(64, 64, 64)
            .launch(device, &a, &a, &mut c)
            .unwrap();
        assert_eq!(last(device).matrix_path(), Some(MatrixPath::Tiled));
        assert_dpas(&device.modules()[0], None);
        assert_dpas(&last(device), Some("hf * hf"));

        let a = device.zeros::<i8>(64 * 64).unwrap();
        let mut c = device.zeros::<i32>(64 * 64).unwrap();
        Gemm::new(64, 64, 64)
            .launch(device, &a, &a, &mut c)
            .unwrap();
        assert_dpas(&last(device), Some("b * b"));

        let a = device.zeros::<bf16>(35 * 35).unwrap();
        let mut c = device.zeros::<f16>(35 * 35).unwrap();
        Gemm::new(35, 35, 35)
            .transpose_b(true)
            .launch(device, &a, &a, &mut c)
            .unwrap();
        assert_dpas(&last(device), Some("bf * bf"));
    });
}

#[device]
fn tile_product<A: MatrixElement, B: MatrixElement, S: Accumulates<A, B>, const K: usize>(
    a: &[A],
    b: &[B],
    c: &mut [S],
    k: usize,
) {
    let mut sum = Matrix::<S, MatAcc, 8, 16>::zero();
    for p in (0..k).step_by(K) {
        let left = Matrix::<A, MatA, 8, K>::load(&a[p..], RowMajor(k));
        sum = left.mul_add(Matrix::<B, MatB, K, 16>::load(&b[p..], ColMajor(k)), sum);
    }
    sum.store(c, RowMajor(16));
}

#[kernel(subgroups = 1)]
fn gemm<A: MatrixElement, B: MatrixElement, S: Accumulates<A, B>, const K: usize>(
    a: &[A],
    b: &[B],
    c: &mut [S],
    k: usize,
) {
    tile_product::<A, B, S, K>(a, b, c, k);
}

/// Makes an element, and its exact value, of a random byte.
type FromByte<T> = fn(u8) -> (T, f64);

/// Checks [`gemm`] on small integers, at a stride that Intel's block loads take and at one that
/// they do not. Returns the last module.
fn multiplied<A, B, S, const K: usize>(
    device: &Device,
    left: FromByte<A>,
    right: FromByte<B>,
) -> Arc<Module>
where
    A: MatrixElement,
    B: MatrixElement,
    S: Accumulates<A, B> + Into<f64>,
{
    for k in [32, 128] {
        let mut random = fastrand::Rng::with_seed(3);
        let (a, exact_a): (Vec<_>, Vec<_>) = (0..8 * k).map(|_| left(random.u8(..))).unzip();
        let (b, exact_b): (Vec<_>, Vec<_>) = (0..16 * k).map(|_| right(random.u8(..))).unzip();
        let a = device.upload(&a).unwrap();
        let b = device.upload(&b).unwrap();
        let mut c = device.zeros::<S>(8 * 16).unwrap();
        gemm::launch::<A, B, S, K>(device, Grid::groups(1), &a, &b, &mut c, k).unwrap();
        let expected = product(
            [8, 16, k],
            |i, p| exact_a[i * k + p],
            |p, j| exact_b[j * k + p],
        );
        assert_exact(&c, &expected, "the product");
    }
    last(device)
}

#[track_caller]
fn assert_exact<T: MatrixElement + Into<f64>>(found: &Buffer<T>, expected: &[f64], what: &str) {
    let found = found.read().unwrap().into_iter().map(Into::into);
    assert_close(found, expected, 0.0, what);
}

/// Small enough for their sums to be exact in an `f16` accumulator.
const HALF: FromByte<f16> = |x| (f16::from(x % 4), f64::from(x % 4));
const BRAIN: FromByte<bf16> = |x| (bf16::from(x), x.into());
const SIGNED: FromByte<i8> = |x| (x as i8, (x as i8).into());
const UNSIGNED: FromByte<u8> = |x| (x, x.into());

#[test]
fn each_element_type_reaches_its_instruction() {
    on(gpus(), |device| {
        let module = multiplied::<_, _, i32, 32>(device, SIGNED, SIGNED);
        assert_dpas(&module, Some("b * b"));

        let (module, factors) = match device.target().name.as_str() {
            "dg2" => (
                multiplied::<_, _, i32, 32>(device, SIGNED, UNSIGNED),
                "b * ub",
            ),
            "pvc" => (
                multiplied::<_, _, u32, 32>(device, UNSIGNED, UNSIGNED),
                "ub * ub",
            ),
            _ => (multiplied::<_, _, f16, 16>(device, HALF, HALF), "hf * hf"),
        };
        assert_dpas(&module, Some(factors));
    });
}

#[test]
fn shapes_hold_only_at_their_widths() {
    let at = |lanes, mut target: Target| {
        target.subgroup_size = lanes;
        [Device::simulator(target)]
    };
    on(at(16, Target::dg2()), |device| {
        let module = multiplied::<_, _, f32, 16>(device, HALF, HALF);
        assert_eq!(module.matrix_path(), Some(MatrixPath::Emulated));
        assert_dpas(&module, None);
    });
    on(at(32, Target::bmg()), |device| {
        let module = multiplied::<_, _, f32, 16>(device, BRAIN, BRAIN);
        assert_dpas(&module, Some("bf * bf"));
        let module = multiplied::<_, _, f16, 16>(device, HALF, HALF);
        assert_eq!(module.matrix_path(), Some(MatrixPath::Emulated));
    });
}

fn with_joint_matrices(mut target: Target) -> Target {
    target.capabilities.insert(Capability::JointMatrixINTEL);
    target
}

#[test]
fn the_older_encoding_multiplies_f16_alone() {
    let devices = gpus().map(|device| device.retarget_unchecked(with_joint_matrices));
    on(devices, |device| {
        let module = multiplied::<_, _, f32, 16>(device, HALF, HALF);
        assert!(!module.disassemble().contains("Cooperative"));
        assert_dpas(&module, Some("hf * hf"));
        let module = multiplied::<_, _, i32, 32>(device, SIGNED, SIGNED);
        assert_eq!(module.matrix_path(), Some(MatrixPath::Emulated));

        let a = device.zeros::<f16>(64 * 64).unwrap();
        let mut c = device.zeros::<f32>(64 * 64).unwrap();
        Gemm::new(64, 64, 64)
            .launch(device, &a, &a, &mut c)
            .unwrap();
        assert_dpas(&last(device), Some("hf * hf"));
    });
}

/// The stride of [`transposes`], which is long enough for a block message.
const PITCH: usize = 128;

/// Transposes the corner of `from` into `to`, and again 32 elements along, by every kind of load
/// and store.
#[device]
fn transpose<T: MatrixElement, Role: MatrixRole, const R: usize, const C: usize>(
    from: &[T],
    to: &mut [T],
    spare: &mut [T],
) {
    Matrix::<T, Role, R, C>::load(from, RowMajor(PITCH)).store(spare, RowMajor(C));
    subgroup::barrier();
    Matrix::<T, Role, R, C>::load(spare, RowMajor(C)).store(to, ColMajor(PITCH));
    subgroup::barrier();
    Matrix::<T, Role, R, C>::load(from, ColMajor(PITCH)).store(spare, ColMajor(R));
    subgroup::barrier();
    Matrix::<T, Role, R, C>::load(spare, ColMajor(R)).store(&mut to[32..], RowMajor(PITCH));
    subgroup::barrier();
}

#[kernel(subgroups = 1)]
fn transposes<T: MatrixElement, S: MatrixElement, const M: usize, const K: usize>(
    x: &[T],
    sums: &[S],
    a: &mut [T],
    b: &mut [T],
    c: &mut [S],
) {
    let spare = shared::<[T; 512]>();
    transpose::<T, MatA, M, K>(x, a, spare);
    transpose::<T, MatB, K, 16>(x, b, spare);
    transpose::<S, MatAcc, M, 16>(sums, c, shared::<[S; 256]>());
}

/// Checks [`transposes`] with factors of `T`, sums of `S`, and an A of `M` by `K`.
fn check_layouts<T, S, const M: usize, const K: usize>(device: &Device)
where
    T: MatrixElement + From<u8> + Into<f64>,
    S: MatrixElement + From<u8> + Into<f64>,
{
    const LEN: usize = 32 * PITCH;
    let mut random = fastrand::Rng::with_seed(5);
    let bytes: Vec<u8> = (0..LEN).map(|_| random.u8(1..)).collect();
    let x: Vec<T> = bytes.iter().map(|&byte| byte.into()).collect();
    let sums: Vec<S> = bytes.iter().map(|&byte| byte.into()).collect();
    let x = device.upload(&x).unwrap();
    let sums = device.upload(&sums).unwrap();
    let mut a = device.zeros(LEN).unwrap();
    let mut b = device.zeros(LEN).unwrap();
    let mut c = device.zeros(LEN).unwrap();
    transposes::launch::<T, S, M, K>(device, Grid::groups(1), &x, &sums, &mut a, &mut b, &mut c)
        .unwrap();
    let expected = |rows, columns| {
        let mut out = vec![0.0; LEN];
        for i in 0..rows {
            for j in 0..columns {
                out[j * PITCH + i] = bytes[i * PITCH + j].into();
                out[i * PITCH + j + 32] = bytes[j * PITCH + i].into();
            }
        }
        out
    };
    assert_exact(&a, &expected(M, K), "A");
    assert_exact(&b, &expected(K, 16), "B");
    assert_exact(&c, &expected(M, 16), "C");
    assert_ne!(last(device).matrix_path(), Some(MatrixPath::Emulated));
    assert_dpas(&last(device), None);
}

#[test]
fn every_layout_loads_and_stores() {
    let in_columns = [Target::dg2(), Target::bmg()];
    let targets = [in_columns.clone().map(cooperative), in_columns].concat();
    on(targets.into_iter().map(Device::simulator), |device| {
        check_layouts::<u8, i32, 8, 32>(device);
        check_layouts::<f16, f32, 2, 16>(device);
        check_layouts::<bf16, f32, 16, 16>(device);
    });
}

/// No engine has a `bf16` accumulator, and `dg2` has no `f16` one.
#[kernel(subgroups = 2)]
fn casts(x: &[f16], y: &[f32], out: &mut [bf16], rounded: &mut [f32], fill: bf16) {
    let start = subgroup::id() * 128;
    Matrix::<f16, MatA, 8, 16>::load(&x[start..], RowMajor(16))
        .cast::<bf16>()
        .store(&mut out[start..], RowMajor(16));
    let mut sum = Matrix::<bf16, MatAcc, 8, 16>::fill(fill);
    if start > 0 {
        sum = Matrix::<f16, MatAcc, 8, 16>::load(&x[start..], ColMajor(8)).cast();
    }
    sum.store(&mut out[256 + start..], ColMajor(8));
    let wide = Matrix::<f32, MatAcc, 8, 16>::load(&y[start..], RowMajor(16));
    wide.cast::<bf16>()
        .cast::<f32>()
        .store(&mut rounded[start..], RowMajor(16));
}

#[test]
fn casts_round_and_stay_on_the_engines() {
    let y = random(2, 256);
    let fill = bf16::from_f32(1.5);
    let x: Vec<_> = y.iter().copied().map(f16::from_f32).collect();
    let narrow: Vec<_> = x.iter().map(|x| bf16::from_f32(x.to_f32())).collect();
    let expected_out = [&narrow[..], &[fill; 128], &narrow[128..]].concat();
    let expected_rounded: Vec<_> = y.iter().map(|&y| bf16::from_f32(y).to_f32()).collect();
    let devices = [Target::dg2(), Target::pvc(), cooperative(Target::dg2())].map(Device::simulator);
    on(devices, |device| {
        let mut out = device.zeros(512).unwrap();
        let mut rounded = device.zeros(256).unwrap();
        let x = device.upload(&x).unwrap();
        let y = device.upload(&y).unwrap();
        let grid = Grid::groups(1);
        casts::launch(device, grid, &x, &y, &mut out, &mut rounded, fill).unwrap();
        assert_eq!(out.read().unwrap(), expected_out);
        assert_eq!(rounded.read().unwrap(), expected_rounded);
        assert_ne!(last(device).matrix_path(), Some(MatrixPath::Emulated));
        assert_dpas(&last(device), None);
    });
}

#[test]
fn snapshot_of_the_dialect() {
    insta::assert_snapshot!(
        "saxpy.bmg",
        saxpy::compile(&Target::bmg()).unwrap().disassemble()
    );
    let words = [
        "OpCapability",
        "Mode",
        "Decorate",
        "OpExtInst",
        "OpVariable",
        "Barrier",
        "OpGroup",
    ];
    insta::assert_snapshot!(
        "dialect.dg2",
        encodings(&dialect::compile(&Target::dg2()).unwrap(), &words)
    );
}

#[test]
fn snapshot_of_each_matrix_encoding() {
    let device = Device::simulator(cooperative(Target::pvc()));
    let words = ["Matrix", "OpExtension"];
    let modules = [
        multiplied::<_, _, f32, 16>(&device, BRAIN, BRAIN),
        multiplied::<_, _, i32, 32>(&device, SIGNED, UNSIGNED),
        multiplied::<_, _, f32, 16>(&device.retarget_unchecked(with_joint_matrices), HALF, HALF),
    ];
    insta::assert_snapshot!(
        "matrices.pvc",
        modules.map(|module| encodings(&module, &words)).join("\n")
    );
}
