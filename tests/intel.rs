//! Modules for Intel's GPUs. Their compiler judges each, and the simulator runs the IR behind it.
//! No GPU does.

use std::sync::Arc;

use spirl::{Accumulates, Capability, MatrixElement, MatrixPath, MatrixRole, Module, prelude::*};
use spirl_kernels::Gemm;
use spirl_test_support::*;

fn gpus() -> [Device; 3] {
    [Target::dg2(), Target::pvc(), Target::bmg()].map(Device::simulator)
}

fn last(device: &Device) -> Arc<Module> {
    device.modules().pop().unwrap()
}

/// Compiles a module to machine code, and checks that it holds this instruction if, and only if, it
/// should.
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
        assert_eq!(
            Some(&*format!("{} * {}", types[3], types[2])),
            expected,
            "{line}"
        );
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

#[test]
fn ordinary_kernels_compile() {
    for target in [Target::dg2(), Target::pvc(), Target::bmg()] {
        let module = dialect::compile(&target).unwrap();
        validate(&module);
        assert_eq!(
            (module.entry_point(), module.words()[1]),
            ("spirl_dialect", 0x0001_0400)
        );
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
        let path = if device.target().name == "dg2" {
            MatrixPath::Tiled
        } else {
            MatrixPath::Native
        };
        assert_eq!(last(device).matrix_path(), Some(path));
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

/// Runs [`gemm`] on small integers, at a stride that Intel's block loads take and at one that they
/// do not.
fn multiplied<
    A: MatrixElement,
    B: MatrixElement,
    S: Accumulates<A, B> + Into<f64>,
    const K: usize,
>(
    device: &Device,
    left: fn(u8) -> (A, f64),
    right: fn(u8) -> (B, f64),
) -> Arc<Module> {
    for k in [32, 128] {
        let mut random = fastrand::Rng::with_seed(3);
        let (a, exact_a): (Vec<_>, Vec<_>) = (0..8 * k).map(|_| left(random.u8(..))).unzip();
        let (b, exact_b): (Vec<_>, Vec<_>) = (0..16 * k).map(|_| right(random.u8(..))).unzip();
        let a = device.upload(&a).unwrap();
        let b = device.upload(&b).unwrap();
        let mut c = device.zeros::<S>(128).unwrap();
        gemm::launch::<A, B, S, K>(device, Grid::groups(1), &a, &b, &mut c, k).unwrap();
        let expected = product(
            [8, 16, k],
            |i, p| exact_a[i * k + p],
            |p, j| exact_b[j * k + p],
        );
        assert_close(
            c.read().unwrap().into_iter().map(Into::into),
            &expected,
            0.0,
            "the product",
        );
    }
    last(device)
}

const HALF: fn(u8) -> (f16, f64) = |x| (f16::from(x % 4), f64::from(x % 4));
const BRAIN: fn(u8) -> (bf16, f64) = |x| (bf16::from(x), x.into());
const SIGNED: fn(u8) -> (i8, f64) = |x| (x as i8, (x as i8).into());
const UNSIGNED: fn(u8) -> (u8, f64) = |x| (x, x.into());

#[test]
fn each_element_type_reaches_its_instruction() {
    on(gpus(), |device| {
        assert_dpas(
            &multiplied::<_, _, i32, 32>(device, SIGNED, SIGNED),
            Some("b * b"),
        );
        match &*device.target().name {
            "dg2" => assert_dpas(
                &multiplied::<_, _, i32, 32>(device, SIGNED, UNSIGNED),
                Some("b * ub"),
            ),
            "pvc" => assert_dpas(
                &multiplied::<_, _, u32, 32>(device, UNSIGNED, UNSIGNED),
                Some("ub * ub"),
            ),
            _ => assert_dpas(
                &multiplied::<_, _, f16, 16>(device, HALF, HALF),
                Some("hf * hf"),
            ),
        }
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
        assert_dpas(
            &multiplied::<_, _, f32, 16>(device, BRAIN, BRAIN),
            Some("bf * bf"),
        );
        assert_eq!(
            multiplied::<_, _, f16, 16>(device, HALF, HALF).matrix_path(),
            Some(MatrixPath::Emulated)
        );
    });
}

fn with_joint_matrices(mut target: Target) -> Target {
    target.capabilities.insert(Capability::JointMatrixINTEL);
    target
}

#[test]
fn the_older_encoding_multiplies_f16_alone() {
    on(
        gpus().map(|device| device.retarget_unchecked(with_joint_matrices)),
        |device| {
            let module = multiplied::<_, _, f32, 16>(device, HALF, HALF);
            assert!(!module.disassemble().contains("Cooperative"));
            assert_dpas(&module, Some("hf * hf"));
            assert_eq!(
                multiplied::<_, _, i32, 32>(device, SIGNED, SIGNED).matrix_path(),
                Some(MatrixPath::Emulated)
            );

            let a = device.zeros::<f16>(64 * 64).unwrap();
            let mut c = device.zeros::<f32>(64 * 64).unwrap();
            Gemm::new(64, 64, 64)
                .launch(device, &a, &a, &mut c)
                .unwrap();
            assert_dpas(&last(device), Some("hf * hf"));
        },
    );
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

fn check_layouts<
    T: MatrixElement + From<u8> + Into<f64>,
    S: MatrixElement + From<u8> + Into<f64>,
    const M: usize,
    const K: usize,
>(
    device: &Device,
) {
    const LEN: usize = 32 * PITCH;
    let mut random = fastrand::Rng::with_seed(5);
    let bytes: Vec<u8> = (0..LEN).map(|_| random.u8(1..)).collect();
    let x = device
        .upload(&bytes.iter().map(|&x| T::from(x)).collect::<Vec<_>>())
        .unwrap();
    let sums = device
        .upload(&bytes.iter().map(|&x| S::from(x)).collect::<Vec<_>>())
        .unwrap();
    let mut a = device.zeros(LEN).unwrap();
    let mut b = device.zeros(LEN).unwrap();
    let mut c = device.zeros(LEN).unwrap();
    transposes::launch::<T, S, M, K>(device, Grid::groups(1), &x, &sums, &mut a, &mut b, &mut c)
        .unwrap();
    let expected = |rows, columns| {
        let mut out = vec![0.0; LEN];
        for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
            out[j * PITCH + i] = bytes[i * PITCH + j].into();
            out[i * PITCH + j + 32] = bytes[j * PITCH + i].into();
        }
        out
    };
    assert_close(
        a.read().unwrap().into_iter().map(Into::into),
        &expected(M, K),
        0.0,
        "A",
    );
    assert_close(
        b.read().unwrap().into_iter().map(Into::into),
        &expected(K, 16),
        0.0,
        "B",
    );
    assert_close(
        c.read().unwrap().into_iter().map(Into::into),
        &expected(M, 16),
        0.0,
        "C",
    );
    assert_ne!(last(device).matrix_path(), Some(MatrixPath::Emulated));
    assert_dpas(&last(device), None);
}

#[test]
fn every_layout_loads_and_stores() {
    on(
        [Target::dg2(), Target::bmg()].map(Device::simulator),
        |device| {
            check_layouts::<u8, i32, 8, 32>(device);
            check_layouts::<f16, f32, 2, 16>(device);
            check_layouts::<bf16, f32, 16, 16>(device);
        },
    );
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
    on(
        [Target::dg2(), Target::pvc()].map(Device::simulator),
        |device| {
            let mut out = device.zeros(512).unwrap();
            let mut rounded = device.zeros(256).unwrap();
            let inputs = (device.upload(&x).unwrap(), device.upload(&y).unwrap());
            casts::launch(
                device,
                Grid::groups(1),
                &inputs.0,
                &inputs.1,
                &mut out,
                &mut rounded,
                fill,
            )
            .unwrap();
            assert_eq!(
                out.read().unwrap(),
                [&narrow[..], &[fill; 128], &narrow[128..]].concat()
            );
            assert_eq!(
                rounded.read().unwrap(),
                y.iter()
                    .map(|&y| bf16::from_f32(y).to_f32())
                    .collect::<Vec<_>>()
            );
            assert_ne!(last(device).matrix_path(), Some(MatrixPath::Emulated));
            assert_dpas(&last(device), None);
        },
    );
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
    let device = Device::simulator(Target::pvc());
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
