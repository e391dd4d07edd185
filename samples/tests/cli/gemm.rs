//! The `gemm` command's precision and shapes.

use npyz::Order;
use spirl::f16;

use super::Folder;

#[test]
fn f32_takes_the_narrowest_type_that_holds_it() {
    let folder = Folder::new();
    folder.array("b.npy", &[2, 1], &[f16::ONE, f16::ZERO]);
    for (value, path) in [
        (2047.0, "matrix units, f16 with f32 sums"),
        (f32::NEG_INFINITY, "matrix units, f16"),
        (65536.0, "bf16 with f32 sums"),
        (2049.0, "scalar, f32 with f32 sums"),
        (1e-10, "scalar, f32"),
        (1.0f32.next_up(), "scalar, f32"),
    ] {
        folder.array("a.npy", &[1, 2], &[value, 1.0]);
        assert_eq!(
            folder.product::<f32>("a.npy b.npy", &[path]).values,
            [value]
        );
    }
}

#[test]
fn f64_is_multiplied_and_written_as_f64() {
    let folder = Folder::new();
    let m = 9;
    let n = 17;
    let k = 11;
    let a: Vec<_> = (0..m * k).map(|i| (i as f64).sin() * 1e100).collect();
    let b: Vec<_> = (0..k * n).map(|i| (i as f32).cos()).collect();
    folder.array("a.npy", &[m as u64, k as u64], &a);
    folder.array("b.npy", &[k as u64, n as u64], &b);
    let sum = |i: usize| {
        (0..k)
            .map(|p| a[i / n * k + p] * f64::from(b[p * n + i % n]))
            .sum()
    };
    let expected: Vec<f64> = (0..m * n).map(sum).collect();
    assert_eq!(
        folder
            .product::<f64>("a.npy b.npy", &["f32, exact in f64", "f64 with f64 sums"])
            .values,
        expected
    );
    folder.refuses(
        "gemm a.npy b.npy -o c.npy --device sim:dg2",
        &["has no f64", "--precision f32"],
    );

    // Each element is exact in f16, and their sum is not exact in f32.
    folder.array("a.npy", &[2], &[4096.0, 0.5]);
    assert_eq!(
        folder.product::<f64>("a.npy a.npy", &[]).values,
        [16_777_216.25]
    );
}

#[test]
fn integers_are_exact_or_refused() {
    let folder = Folder::new();
    for (values, expected, path) in [
        ([-128, 127], 32513, "matrix units, f16"),
        ([4096, 1], (1 << 24) + 1, "i64 with i64 sums"),
        (
            [(1 << 31) + 1, 0],
            (1 << 62) + (1 << 32) + 1,
            "i64 with i64 sums",
        ),
    ] {
        folder.array::<i64>("a.npy", &[2], &values);
        assert_eq!(
            folder.product::<i64>("a.npy a.npy", &[path]).values,
            [expected]
        );
    }
    for values in [[1 << 32, 0], [1 << 31, 1 << 31]] {
        folder.array::<i64>("a.npy", &[2], &values);
        folder.refuses(
            "gemm a.npy a.npy -o c.npy",
            &["a sum overflows i64", "--precision f64"],
        );
    }
    assert_eq!(
        folder
            .product::<f64>("a.npy a.npy --precision f64", &[])
            .values,
        [2f64.powi(63)]
    );

    folder.array("a.npy", &[3], &[(1i64 << 53) + 1, 0, 0]);
    folder.refuses_input("a.npy", "too large to be exact in f64");
    assert_eq!(
        folder
            .product::<f64>("a.npy b.npy --precision f64", &["i64, rounded to f64"])
            .values,
        [2f64.powi(53), 0.0]
    );
    folder.array("a.npy", &[1], &[u64::MAX]);
    folder.refuses(
        "gemm a.npy a.npy -o c.npy",
        &["too large to be exact in i64"],
    );
}

#[test]
fn a_precision_rounds_once_and_says_so() {
    let folder = Folder::new();
    folder.array(
        "a.npy",
        &[4, 1],
        &[2049.0f64.next_up(), 65519.0, 1e-10, f64::INFINITY],
    );
    folder.array("b.npy", &[1, 1], &[f16::ONE]);
    let phrases = ["f64, rounded to f16", "1 too small", "matrix units"];
    assert_eq!(
        folder
            .product::<f32>("a.npy b.npy --precision f16", &phrases)
            .values,
        [2050., 65504., 0., f32::INFINITY]
    );
    assert_eq!(
        folder
            .product::<f32>("a.npy b.npy --precision bf16", &[])
            .values[..2],
        [2048., 65536.]
    );
    assert_eq!(
        folder
            .product::<f32>("a.npy b.npy --precision f32", &[])
            .values[..3],
        [2049., 65519., 1e-10]
    );

    folder.npy("big.npy", "<f4", Order::Fortran, &[2, 1], [1f32, -65520.]);
    let cause = "big.npy: element [1, 0] is -65520.0, which overflows f16";
    folder.refuses("gemm big.npy b.npy --precision f16 -o c.npy", &[cause]);
}

/// Each array counts up from 1, and the products are NumPy's.
#[test]
fn vectors_and_stacks_follow_matmul() {
    let folder = Folder::new();
    let cases = [
        (&[3][..], &[3][..], &[][..], &[14f32][..]),
        (&[3], &[3, 2], &[2], &[22., 28.]),
        (&[2, 3], &[3], &[2], &[14., 32.]),
        (&[2, 1, 3], &[3, 2], &[2, 1, 2], &[22., 28., 49., 64.]),
        (&[2], &[2, 2, 2], &[2, 2], &[7., 10., 19., 22.]),
        (
            &[2, 1, 1, 3],
            &[2, 3, 1],
            &[2, 2, 1, 1],
            &[14., 32., 32., 77.],
        ),
        (&[0, 1, 3], &[1, 3, 2], &[0, 1, 2], &[]),
    ];
    for (a, b, shape, expected) in cases {
        for (name, shape) in [("a.npy", a), ("b.npy", b)] {
            let counting: Vec<_> = (1..=shape.iter().product())
                .map(|i: u64| i as f32)
                .collect();
            folder.array(name, shape, &counting);
        }
        let product = folder.product::<f32>("a.npy b.npy", &[]);
        assert_eq!(product.shape, shape, "{a:?} {b:?}");
        assert_eq!(product.values, expected, "{a:?} {b:?}");
    }
    folder.npy(
        "a.npy",
        "<f4",
        Order::Fortran,
        &[2, 2, 2],
        [1f32, 5., 3., 7., 2., 6., 4., 8.],
    );
    let product = folder
        .product::<f32>("a.npy a.npy --transpose-b", &["2 x 2 x 2"])
        .values;
    assert_eq!(product, [5., 11., 11., 25., 61., 83., 83., 113.]);

    folder.array("b.npy", &[3, 2, 1], &[0f32; 6]);
    folder.refuses("gemm a.npy b.npy -o c.npy", &["cannot be broadcast"]);
    folder.array("one.npy", &[], &[1f32]);
    folder.refuses_input("one.npy", "is a single number");
}

#[test]
fn sizes_that_do_not_fit_are_refused() {
    let folder = Folder::new();
    folder.refuses(
        "gemm a.npy a.npy -o c.npy",
        &["a.npy", "2 x 3", "add --transpose-b"],
    );
    folder.refuses(
        "gemm a.npy b.npy --transpose-b -o c.npy",
        &["a.npy", "b.npy", "3 x 2", "drop --transpose-b"],
    );
    folder.header("tall.npy", "(1099511627776, 0)");
    folder.refuses(
        "gemm tall.npy tall.npy --transpose-b -o c.npy",
        &["tall.npy", "impossibly large"],
    );
    folder.header("tall.npy", "(1000000000, 0)");
    folder.refuses(
        "gemm tall.npy tall.npy --transpose-b -o c.npy",
        &["tall.npy", "is too large"],
    );
    folder.write(
        "wide.mtx",
        "%%MatrixMarket matrix coordinate real general\n1 1000000000000000 0\n",
    );
    folder.refuses(
        "gemm wide.mtx wide.mtx --transpose-b -o c.npy",
        &["wide.mtx", "memory"],
    );
}
