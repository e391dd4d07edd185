//! `#[each]` over rows, against plain loops on the host.

use spirl::{Result, combine::Min, prelude::*};
use spirl_test_support::*;

use super::{assert_refused, at_width};

/// No element of `divisors` is zero, so only the padding of a row could make the division fault.
#[kernel]
fn summarise(
    rounds: u32,
    #[index] number: usize,
    #[each] x: Row<i16>,
    #[each] divisors: &Row<i32>,
    #[each] offset: i32,
    #[each] y: &mut Row<i32>,
    #[each] first_greatest: &mut u32,
) {
    let x = x.cast::<i32>();
    let greatest = x.max();
    let column_if_greatest = |column, x| {
        if x == greatest {
            column as u32
        } else {
            u32::MAX
        }
    };
    *first_greatest += x.map_reduce(Min, column_if_greatest);
    for _ in 0..rounds {
        *y = *y + x / *divisors;
    }
    let constant = offset + x.sum() - x.min() + (number + x.len()) as i32;
    *y = (-*y + constant).map_indexed(|column, y| y ^ column as i32);
}

/// With `is_turned`, `x` and `y` are stored by columns.
fn check(device: &Device, [rows, columns]: [usize; 2], is_turned: bool) -> Result<()> {
    let len = rows * columns;
    let mut random = fastrand::Rng::with_seed(len as u64);
    let x = device.upload(&Vec::from_iter((0..len).map(|_| random.i16(-900..-100))))?;
    let mut y = device.upload(&Vec::from_iter((0..len).map(|_| random.i32(0..99))))?;
    let divisors = Vec::from_iter((0..columns).map(|_| random.i32(1..9)));
    let offsets = Vec::from_iter((0..rows).map(|_| random.i32(0..99)));
    let mut found_columns = device.upload(&vec![7; rows])?;
    let strides = if is_turned { [1, rows] } else { [columns, 1] };
    let x = x.strided_tensor([rows, columns], strides)?;
    let mut y = y.strided_tensor_mut([rows, columns], strides)?;

    let xs: Vec<_> = x.read()?.into_iter().map(i32::from).collect();
    let mut expected = y.read()?;
    let mut expected_columns = Vec::new();
    for (row, (x, y)) in xs
        .chunks(columns)
        .zip(expected.chunks_mut(columns))
        .enumerate()
    {
        let greatest = x.iter().max();
        expected_columns.push(7 + x.iter().position(|x| Some(x) == greatest).unwrap() as u32);
        let spread = x.iter().sum::<i32>() - x.iter().min().unwrap();
        let constant = offsets[row] + spread + (row + columns) as i32;
        for (column, y) in y.iter_mut().enumerate() {
            *y = (constant - *y - 2 * (x[column] / divisors[column])) ^ column as i32;
        }
    }

    let divisors = device.upload(&divisors)?;
    let offsets = device.upload(&offsets)?;
    summarise::launch(device, 2, x, divisors, offsets, &mut y, &mut found_columns)?;
    assert_eq!(y.read()?, expected, "{rows} × {columns}");
    assert_eq!(found_columns.read()?, expected_columns);
    Ok(())
}

#[test]
fn rows_agree_with_the_host() {
    on_every_device(|device| {
        check(device, [3, 301], false).unwrap();
    });
    let simulator = Device::open("sim:h100").unwrap();
    check(&simulator, [5, 37], true).unwrap();
    check(&simulator, [3, 1], false).unwrap();
    check(&simulator, [2, 1024], false).unwrap();
    on([4, 128].map(at_width), |device| {
        check(device, [2, 1101], false).unwrap()
    });
}

#[kernel]
fn total(#[each] x: Row<u32>, #[index] [i, j]: [usize; 2], #[each] total: &mut u32) {
    *total = x.sum() + 100 * i as u32 + 10 * j as u32;
}

#[test]
fn rows_may_be_empty_or_as_long_as_the_limit() -> Result<()> {
    let device = Device::open("sim")?;
    let one = device.upload(&[1])?;
    let mut totals = device.zeros(6)?;
    let mut launch = |columns, shape: [usize; 2]| {
        let x = one.strided_tensor([2, 3, columns], [0; 3])?;
        total::launch(&device, x, totals.tensor_mut(shape)?)?;
        totals.read()
    };
    let places = [0, 10, 20, 100, 110, 120];
    assert_eq!(launch(0, [2, 3])?, places);
    assert_eq!(launch(32_768, [2, 3])?, places.map(|place| place + 32_768));
    assert_refused(
        launch(32_769, [2, 3]),
        &["`total`", "32769", "at most 32768"],
    );
    assert_refused(launch(4, [3, 2]), &["`x` [2, 3, 4]", "`total` [3, 2]"]);
    validate(&total::compile(&Target::vulkan())?);
    Ok(())
}
