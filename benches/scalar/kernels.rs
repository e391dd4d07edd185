//! Short kernels of the kind that users write, with no tuning. `benches/peers/scalar.py` has each
//! in CUDA C.

use spirl::prelude::*;

/// The trips of the loops in [`sincos`] and [`repeat`].
pub const TRIPS: u32 = 64;

/// A number from -2 to 2, which the host can work out again from its index.
#[device]
pub fn noise(index: usize) -> f32 {
    let mut bits = (index as u32).wrapping_add(1);
    for _ in 0..3 {
        bits = (bits ^ (bits >> 15)).wrapping_mul(0x2c1b_3c6d);
    }
    (bits >> 8) as f32 / (1 << 22) as f32 - 2.0
}

#[kernel(workgroup = 256)]
pub fn fill<T: Float>(x: &mut [T]) {
    x[global_id().x] = T::from_f32(noise(global_id().x));
}

#[kernel(workgroup = 256)]
pub fn gelu(x: &[f16], y: &mut [f16]) {
    let i = global_id().x;
    if i < y.len() {
        let x = x[i].to_f32();
        y[i] = f16::from_f32(0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044_715 * x * x * x)).tanh()));
    }
}

#[kernel(workgroup = 256)]
pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    let i = global_id().x;
    if i < y.len() {
        y[i] += a * x[i];
    }
}

#[kernel(workgroup = [64, 4, 1])]
pub fn stencil(n: usize, x: &[f32], y: &mut [f32]) {
    let (i, j, k) = (global_id().x, global_id().y, global_id().z);
    if i > 0 && j > 0 && k > 0 && i < n - 1 && j < n - 1 && k < n - 1 {
        let at = (k * n + j) * n + i;
        y[at] = x[at - 1] + x[at + 1] + x[at - n] + x[at + n] + x[at - n * n] + x[at + n * n]
            - 6.0 * x[at];
    }
}

#[kernel(workgroup = [16, 16])]
pub fn sgemm(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let (left, right) = (shared::<[[f32; 16]; 16]>(), shared::<[[f32; 16]; 16]>());
    let (row, column) = (global_id().y, global_id().x);
    let (y, x) = (local_id().y, local_id().x);
    let mut sum = 0.0;
    for start in (0..n).step_by(16) {
        left[y][x] = a[row * n + start + x];
        right[y][x] = b[(start + y) * n + column];
        barrier();
        for p in 0..16 {
            sum = left[y][p].mul_add(right[p][x], sum);
        }
        barrier();
    }
    c[row * n + column] = sum;
}

#[kernel(workgroup = 256)]
pub fn sincos(out: &mut [f32]) {
    let mut z = global_id().x as f32 * 1e-6;
    for _ in 0..TRIPS {
        z = z.sin() + (z * 0.5).exp().ln_1p() * 0.1;
    }
    out[global_id().x] = z;
}

#[kernel(workgroup = 256)]
pub fn nbody(p: &[[f32; 4]], out: &mut [[f32; 4]]) {
    let i = global_id().x;
    let me = p[i];
    let mut a = [0.0f32; 4];
    for q in p {
        let d = [q[0] - me[0], q[1] - me[1], q[2] - me[2]];
        let r = 1.0 / (d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.01).sqrt();
        let s = q[3] * r * r * r;
        a = [a[0] + s * d[0], a[1] + s * d[1], a[2] + s * d[2], 0.0];
    }
    out[i] = a;
}

#[device]
pub fn scramble(mut z: u64) -> u64 {
    for _ in 0..256 {
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z = z.wrapping_add(1);
    }
    z
}

#[kernel(workgroup = 256)]
pub fn hash(out: &mut [u64]) {
    out[global_id().x] = scramble(global_id().x as u64);
}

#[kernel(workgroup = 256)]
pub fn spmv(offsets: &[u32], columns: &[u32], values: &[f32], x: &[f32], y: &mut [f32]) {
    let i = global_id().x;
    let mut sum = 0.0;
    for e in offsets[i] as usize..offsets[i + 1] as usize {
        sum += values[e] * x[columns[e] as usize];
    }
    y[i] = sum;
}

/// The entries in each row of the matrix for [`spmv`].
pub const ROW_ENTRIES: usize = 8;

/// The column of an entry, in a band beside the diagonal.
#[device]
pub fn column_of(entry: usize, rows: usize) -> usize {
    (entry / ROW_ENTRIES + entry % ROW_ENTRIES * 37) % rows
}

#[kernel(workgroup = 256)]
pub fn fill_band(offsets: &mut [u32], columns: &mut [u32]) {
    let i = global_id().x;
    columns[i] = column_of(i, offsets.len() - 1) as u32;
    if i < offsets.len() {
        offsets[i] = (i * ROW_ENTRIES) as u32;
    }
}

/// Defines [`Function`], and [`step`] from one formula for each.
macro_rules! functions {
    (|$z:ident| $($name:ident: $formula:expr,)*) => {
        /// What [`repeat`] measures.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, DeviceType)]
        pub enum Function {
            $($name,)*
        }

        pub const FUNCTIONS: &[Function] = &[$(Function::$name,)*];

        /// Each formula converges from any start between 1 and 2, so errors do not build up.
        #[device]
        pub fn step(function: Function, $z: f32) -> f32 {
            match function {
                $(Function::$name => $formula,)*
            }
        }
    };
}

functions! {
    |z|
    Divide: (z + 3.0) / (z + 1.0),
    Sqrt: (z + 1.0).sqrt(),
    Exp: (-z).exp(),
    Ln: (z + 2.0).ln(),
    Log10: (z + 2.0).log10(),
    Powf: (z + 0.5).powf(0.3),
    Cos: z.cos(),
    Tan: z.mul_add(0.25, 0.25).tan(),
    Atan: (z + 1.0).atan(),
    Asin: z.mul_add(0.25, 0.25).asin(),
    Sinh: z.mul_add(0.25, 0.25).sinh(),
    Tanh: (z + 0.5).tanh(),
    Erf: Float::erf(z + 0.5),
}

#[kernel(workgroup = 256)]
pub fn repeat(#[comptime] function: Function, out: &mut [f32]) {
    let mut z = (global_id().x as f32).mul_add(2e-7, 1.0);
    for _ in 0..TRIPS {
        z = step(function, z);
    }
    out[global_id().x] = z;
}
