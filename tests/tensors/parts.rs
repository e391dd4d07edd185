//! Tiles of tensors, and outputs that are cut into parts.

use spirl::{Result, combine::Sum, prelude::*};
use spirl_test_support::*;

use super::{assert_refused, at_width, indices};

/// `y += x`, with `x` moved down and to the right, plus a number for each column.
#[kernel]
fn shift(
    by: [i32; 2],
    #[shape(b, h, _, _)] x: Tensor<f32, 4>,
    #[shape(n)] bias: Tensor<f32, 1>,
    #[shape(b, h, m, n)] y: Part<f32, 16, 32, 2>,
) {
    let [row, column] = y.corner();
    let corner = [row as i32 - by[0], column as i32 - by[1]];
    let bias = bias.as_row().load::<1, 32>([0, column]);
    let sum = y.load() + x.matrix(y.batch()).load::<16, 32>(corner) + bias.broadcast();
    y.store(sum);
}

/// Launches [`shift`] on strided views, and checks all of the output's buffer.
fn check_shift(device: &Device, shape: [usize; 4], strides: [[usize; 4]; 2]) -> Result<()> {
    const LEN: usize = 20_000;
    let by = [3, -5];
    let values: Vec<_> = (0..LEN).map(|i| (i % 1009) as f32).collect();
    let input = device.upload(&values)?;
    let mut output = device.upload(&values)?;
    let [x_strides, y_strides] = strides;

    let mut expected = values.clone();
    let position = |at: &[usize], strides: [usize; 4]| -> usize {
        at.iter().zip(strides).map(|(at, stride)| at * stride).sum()
    };
    for at in indices(&shape) {
        let row = at[2].wrapping_sub(3);
        let column = at[3] + 5;
        let y = &mut expected[position(&at, y_strides)];
        *y += values[at[3]];
        if row < shape[2] && column < shape[3] {
            *y += values[position(&[at[0], at[1], row, column], x_strides)];
        }
    }

    let x = input.strided_tensor(shape, x_strides)?;
    let bias = input.strided_tensor([shape[3]], [1])?;
    shift::launch(
        device,
        by,
        x,
        bias,
        output.strided_tensor_mut(shape, y_strides)?,
    )?;
    assert!(output.read()? == expected, "{shape:?} {strides:?}");
    Ok(())
}

#[test]
fn tiles_of_any_layout_are_clipped() {
    let by_rows = [3200, 1600, 40, 1];
    let by_columns = [1601, 3202, 1, 21];
    let with_gaps = [2, 4, 400, 8];
    let repeated = [0, 5, 0, 1];
    let shape = [2, 2, 20, 37];
    on_every_device(|device| check_shift(device, shape, [by_columns, with_gaps]).unwrap());
    let device = Device::open("sim:h100").unwrap();
    check_shift(&device, shape, [repeated, by_columns]).unwrap();
    for shape in [[1, 1, 1, 9], [1, 2, 9, 1], [0, 2, 4, 4], [2, 1, 0, 4]] {
        check_shift(&device, shape, [with_gaps, by_columns]).unwrap();
    }
    // Nineteen rows of parts are two whole bands and a short one.
    check_shift(&device, [1, 1, 297, 66], [[0, 0, 66, 1]; 2]).unwrap();
    on([4, 128].map(at_width), |device| {
        check_shift(device, [1, 2, 20, 37], [by_columns, by_rows]).unwrap();
    });
}

#[kernel(workgroup = 64)]
fn split(x: Tensor<f32, 2>, doubled: Part<f32, 8, 16>, totals: Part<f32, 8, 1>) {
    let tile = x.load::<8, 16>(doubled.corner());
    doubled.store(tile * 2.0);
    totals.store(tile.fold_rows(Sum));
}

fn split_into_halves(device: &Device) -> Result<()> {
    let values: Vec<_> = (0..11 * 20).map(|i| i as f32).collect();
    let x = device.upload(&values)?;
    let mut y = device.zeros(11 * 22)?;
    let (doubled, totals) = y.tensor_mut([11, 22])?.split_at(1, 20)?;
    split::launch(device, x.tensor([11, 20])?, doubled, totals)?;
    let mut expected = Vec::new();
    for row in values.chunks(20) {
        expected.extend(row.iter().map(|x| x * 2.0));
        expected.extend(row.chunks(16).map(|part| part.iter().sum::<f32>()));
    }
    assert_eq!(y.read()?, expected);
    Ok(())
}

#[test]
fn two_outputs_may_share_a_buffer() {
    on_every_device(|device| split_into_halves(device).unwrap());
}

/// Each workgroup takes one matrix, and moves it up a row.
#[kernel(workgroup = 32)]
fn by_hand(x: Option<Tensor<i32, 3>>, mut y: TensorMut<i32, 3>, mut firsts: TensorMut<i32, 1>) {
    let Some(x) = x else { return };
    let batch = workgroup_id().x;
    y.matrix_mut([batch])
        .store([-1, 0], x.matrix([batch]).load::<8, 8>([0, 0]));
    if local_id().x == 0 {
        let line: Tensor<i32, 1> = x.select([batch, 1]);
        firsts[[batch]] = line[[0]] + firsts.as_tensor()[[batch]];
    }
}

fn launch_by_hand(device: &Device) -> Result<()> {
    let x = device.upload(&Vec::from_iter(1..=12))?;
    let mut y = device.zeros(18)?;
    let mut firsts = device.upload(&[100, 200, 300])?;
    let mut launch = |groups: usize| {
        let x = Some(x.tensor([2, 2, 3])?);
        let view = y.tensor_mut([3, 2, 3])?;
        by_hand::launch(
            device,
            Grid::groups(groups),
            x,
            view,
            firsts.tensor_mut([3])?,
        )?;
        Ok((y.slice(..12)?.read()?, firsts.read()?))
    };
    let moved = vec![4, 5, 6, 0, 0, 0, 10, 11, 12, 0, 0, 0];
    assert_eq!(launch(2)?, (moved, vec![104, 210, 300]));
    assert_refused(launch(3), &["out of bounds"]);
    Ok(())
}

#[test]
fn tensors_serve_kernels_that_have_a_grid() {
    on_every_device(|device| launch_by_hand(device).unwrap());
}

#[test]
fn shapes_that_do_not_fit_are_refused() -> Result<()> {
    let device = Device::open("sim")?;
    let x = device.zeros(24)?;
    let mut y = device.zeros(24)?;
    let mut z = device.zeros(24)?;
    let mut launch = |from: &[usize], to: &[usize]| {
        let bias = x.strided_tensor([4], [1])?;
        shift::launch(&device, [0, 0], x.tensor(from)?, bias, y.tensor_mut(to)?)
    };
    let result = launch(&[1, 2, 3, 4], &[1, 3, 2, 4]);
    assert_refused(
        result,
        &["`x` [1, 2, 3, 4]", "`h` is 2 in `x`, and 3 in `y`"],
    );
    assert_refused(launch(&[6, 4], &[1, 3, 2, 4]), &["`x` must have 4 axes"]);

    let mut launch = |from: &[usize], to: &[usize]| {
        split::launch(
            &device,
            x.tensor(from)?,
            y.tensor_mut(to)?,
            z.tensor_mut([24, 1])?,
        )
    };
    assert_refused(
        launch(&[24], &[24, 1]),
        &["`split`", "`x`", "rank 2", "[24]"],
    );
    assert_refused(launch(&[6, 4], &[24]), &["`doubled`", "rank 2", "[24]"]);
    let counts = ["`doubled` [6, 4] makes 1×1", "`totals` [24, 1] makes 3×1"];
    assert_refused(launch(&[6, 4], &[6, 4]), &counts);
    assert!(device.modules().is_empty());
    validate(&split::compile(&Target::vulkan())?);
    Ok(())
}

#[test]
fn sizes_of_one_kind_share_a_module() -> Result<()> {
    let device = Device::open("sim")?;
    for [rows, columns] in [[21, 32], [33, 48], [3, 32]] {
        let strides = [4096, 2048, 48, 1];
        check_shift(&device, [2, 2, rows, columns], [strides; 2])?;
    }
    assert_eq!(device.modules().len(), 1);
    Ok(())
}
