//! `shfl` and `ldmatrix`, which move values between the lanes of a warp.

use std::array::from_fn;

use spirl::{prelude::*, ptx};
use spirl_test_support::*;

use super::{TWO_WARPS, WARP, invocation, on_warps};

#[kernel(subgroups = 2)]
fn select(out: &mut [[u64; 2]]) {
    let me = invocation();
    out[me] = [
        ptx::shfl::<4, u64>((me as u64) << 32, 7 * me + 1) >> 32,
        ptx::shfl::<1, u8>(me as u8, 5).into(),
    ];
}

#[test]
fn a_select_stays_in_its_logical_subgroup() {
    on_every_device(|device| {
        let count = 2 * device.target().subgroup_size as u64;
        let mut out = device.zeros(count as usize).unwrap();
        select::launch(device, Grid::groups([1, 1, 1]), &mut out).unwrap();
        assert_eq!(
            out.read().unwrap(),
            Vec::from_iter((0..count).map(|me| [me / 4 * 4 + (7 * me + 1) % 4, me]))
        );
    });
}

/// Two warps each load rows that start where their lanes say. The lanes that PTX ignores name empty
/// rows.
#[kernel(workgroup = 64, subgroup_size = WIDTH)]
fn loads<const WIDTH: usize>(data: &[u16], starts: &[u32], out: &mut [[u32; 14]]) {
    let me = invocation();
    let tile = shared::<[u16; 512]>();
    tile[me * 8..][..8].copy_from_slice(&data[me * 8..][..8]);
    barrier();
    let row = |count: usize| {
        &tile[if me % 32 < 8 * count {
            starts[me] as usize
        } else {
            512
        }..]
    };
    let out = &mut out[me];
    out[0..1].copy_from_slice(&ptx::ldmatrix::<1, _>(row(1)));
    out[1..3].copy_from_slice(&ptx::ldmatrix::<2, _>(row(2)));
    out[3..7].copy_from_slice(&ptx::ldmatrix::<4, _>(row(4)));
    out[7..8].copy_from_slice(&ptx::ldmatrix_trans::<1, _>(row(1)));
    out[8..10].copy_from_slice(&ptx::ldmatrix_trans::<2, _>(row(2)));
    out[10..].copy_from_slice(&ptx::ldmatrix_trans::<4, _>(&data[starts[me] as usize..]));
}

/// What invocation `me` should get from [`loads`].
fn loaded_registers(data: &[u16], starts: &[u32], me: usize) -> [u32; 14] {
    // The loads of 1, 2 and 4 matrices give a register for each matrix. Transposed ones follow.
    const MATRIX_OF_REGISTER: [usize; 7] = [0, 0, 1, 0, 1, 2, 3];
    let warp_starts = &starts[me / WARP * WARP..];
    let group = me % WARP / 4;
    let in_group = me % 4;
    from_fn(|register| {
        let is_transposed = register >= MATRIX_OF_REGISTER.len();
        let matrix = MATRIX_OF_REGISTER[register % MATRIX_OF_REGISTER.len()];
        let element = |row: usize, column: usize| {
            let row_start = warp_starts[8 * matrix + row] as usize;
            u32::from(data[row_start + column])
        };
        let half = |index| {
            if is_transposed {
                element(2 * in_group + index, group)
            } else {
                element(group, 2 * in_group + index)
            }
        };
        half(0) | half(1) << 16
    })
}

fn run_loads<const WIDTH: usize>(
    device: &Device,
    data: &[u16],
    starts: &[u32],
) -> spirl::Result<Vec<[u32; 14]>> {
    let data = device.upload(data)?;
    let starts = device.upload(starts)?;
    let mut out = device.zeros(TWO_WARPS)?;
    loads::launch::<WIDTH>(device, Grid::threads(TWO_WARPS), &data, &starts, &mut out)?;
    out.read()
}

#[test]
fn ldmatrix_gives_each_lane_its_elements() {
    let data: Vec<u16> = (0..512).map(|i| i * 127 + 5).collect();
    let mut starts: Vec<u32> = (0..64).map(|lane| lane * 37 % 64 * 8).collect();
    // One row is not aligned.
    starts[3] = 13;
    let expected: Vec<_> = (0..TWO_WARPS)
        .map(|me| loaded_registers(&data, &starts, me))
        .collect();
    on([simulator(|_| ())], |device| {
        assert_eq!(
            run_loads::<TWO_WARPS>(device, &data, &starts).unwrap(),
            expected
        );
    });
    on_warps(|device| {
        assert_eq!(run_loads::<WARP>(device, &data, &starts).unwrap(), expected);
        let one_short = [data.len() as u32 - 7; TWO_WARPS];
        let error = run_loads::<WARP>(device, &data, &one_short)
            .unwrap_err()
            .to_string();
        assert!(error.contains("out of bounds"), "{error}");
    });
}
