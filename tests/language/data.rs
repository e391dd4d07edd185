//! Tuples, arrays, tables, structs, enums, `Option`, and what they derive.

use std::{array, marker::PhantomData};

use spirl::prelude::*;

use super::oracle::Log;
use spirl_test_support::*;

#[derive(DeviceType, Clone, Copy, Default, PartialEq, PartialOrd)]
struct Point {
    x: i32,
    y: f32,
}

#[derive(DeviceType, Clone, Default, PartialEq)]
struct Path {
    points: [Point; 2],
    closed: bool,
}

#[derive(DeviceType, Clone, Copy, Default, PartialEq, PartialOrd)]
enum Shape {
    #[default]
    Empty,
    Square(u32),
    Box {
        width: u32,
        height: u8,
    },
}

#[derive(DeviceType, Clone, Copy)]
struct Tagged<T>(u32, PhantomData<T>);

#[device]
fn shape(kind: u32, size: u32) -> Shape {
    match kind % 3 {
        0 => Shape::default(),
        1 => Shape::Square(size),
        _ => Shape::Box {
            width: size / 2,
            height: size as u8,
        },
    }
}

#[device]
fn area(shape: &Shape) -> u32 {
    match *shape {
        Shape::Empty => 0,
        Shape::Square(side) => side * side,
        Shape::Box { width, height } => width * u32::from(height),
    }
}

#[device]
fn arrays([a, b, c, d]: [u32; 4], log: &mut Log) {
    let (i, j) = (a as usize % 2, b as usize % 3);
    let mut grid = [[c; 3]; 2];
    grid[i][j] = 50;
    let copy = grid;
    grid[1 - i] = [a, b, d];
    grid[i][(j + 1) % 3] += copy[0][0];
    log.put((grid, copy));
    log.put((grid.as_flattened()[d as usize % 6], grid[i].len()));
    let mut calls = 0;
    let table: [[u32; 2]; 3] = array::from_fn(|row| {
        array::from_fn(|column| {
            calls += 1;
            calls * a + (row * column) as u32
        })
    });
    log.put(table.map(|[x, y]| (x + y, x > b)));
    let mut nested = (a, ([b, c], (d,)), ());
    nested.1.0[i] = nested.1.1.0;
    log.put((nested.0, nested.1.0));
    log.put([
        grid == copy,
        grid[0] < copy[0],
        (a, b) < (c, d),
        (a, b) >= (a, c),
        grid[0][..j] == copy[0][..2],
    ]);
}

const SQUARES: [u16; 10] = {
    let mut table = [0; 10];
    let mut i = 0;
    while i < 10 {
        table[i] = (i * i) as u16;
        i += 1;
    }
    table
};
const PRIMES: &[u8] = &[2, 3, 5, 7, 11];
const RAGGED: [&[u32]; 3] = [&[1], &[], &[2, 3, 4]];
static CORNERS: [Point; 2] = [Point { x: -1, y: 0.5 }, Point { x: 4, y: -2.0 }];
static SHAPES: [(Shape, Option<i8>); 3] = [
    (Shape::Square(3), None),
    (Shape::Empty, Some(-4)),
    (
        Shape::Box {
            width: 2,
            height: 7,
        },
        Some(1),
    ),
];

#[device]
fn tables([a, b, c, d]: [u32; 4], log: &mut Log) {
    const LOCAL: [[i8; 2]; 2] = [[1, -2], [-3, 4]];
    let [a, b, c, d] = [a, b, c, d].map(|x| x as usize);
    log.put((SQUARES[a], PRIMES.get(b).copied()));
    log.put((CORNERS[c % 2].x, CORNERS[d % 2].y));
    log.put((area(&SHAPES[a % 3].0), SHAPES[b % 3].1));
    log.put((LOCAL[a % 2][b % 2], b"spirl"[c % 5]));
    log.put((RAGGED[d % 3].iter().sum::<u32>(), const { 6 * 7 }));
    let mut copy = SQUARES;
    copy[a] = 1000;
    log.put((copy[b], SQUARES[a]));
}

#[device]
fn structs([a, b, c, d]: [u32; 4], log: &mut Log) {
    let p = Point {
        x: a as i32 % 2,
        y: if b == 3 { f32::NAN } else { b as f32 },
    };
    let q = Point { y: c as f32, ..p };
    let mut path = Path {
        closed: a > b,
        ..Default::default()
    };
    path.points[d as usize % 2] = q;
    let before = path.clone();
    path.points[c as usize % 2].x += p.x;
    log.put([
        path == before,
        path != Path::default(),
        p == q,
        p < q,
        p <= q,
        p > Point::default(),
        p >= q,
    ]);
    log.put(path.points.map(|point| (point.x, point.y)));
    let tagged = Tagged::<f32>(d, PhantomData);
    log.put(tagged.0);
}

#[device]
fn enums([a, b, c, d]: [u32; 4], log: &mut Log) {
    let (s, t) = (shape(a, b), shape(c, d));
    log.put([
        s == t,
        s != Shape::Square(2),
        s < t,
        s >= t,
        s == Shape::Empty,
    ]);
    let mut shapes = [Shape::Empty; 3];
    for i in 0..d {
        let slot = &mut shapes[(a + i) as usize % 3];
        match slot {
            Shape::Empty => *slot = shape(b + i, c),
            Shape::Square(side) => *side += 1,
            Shape::Box { width, .. } => *slot = Shape::Square(*width),
        }
    }
    log.put(shapes.map(|shape| area(&shape)));
}

#[device]
fn ratio(values: &[u32], i: usize) -> Option<u32> {
    let difference = values.get(i)?.checked_sub(*values.first()?)?;
    for value in values {
        value.checked_sub(1)?;
    }
    Some(100u32.checked_div(difference)? + 1)
}

#[device]
fn options([a, b, c, d]: [u32; 4], log: &mut Log) {
    let (x, mut y) = (a.checked_sub(b), c.checked_sub(d));
    log.put([
        x.is_some(),
        x.is_none(),
        x.is_some_and(|x| x > 1),
        x.is_none_or(|x| x > 1),
        x == y,
        x < y,
    ]);
    log.put([
        x.unwrap_or(c),
        x.unwrap_or_default(),
        x.unwrap_or_else(|| b.abs_diff(a)),
        x.map_or(9, |x| x * 2),
    ]);
    log.put(x.map_or_else(|| b.abs_diff(a), |x| x + c));
    log.put([
        x.and(y),
        x.or(y),
        x.xor(y),
        x.map(|x| x + 1),
        x.filter(|x| x % 2 == 1),
    ]);
    log.put([
        x.and_then(|x| x.checked_sub(2)),
        x.or_else(|| b.checked_sub(c)),
        (d > 2).then_some(x).flatten(),
    ]);
    log.put((x.zip(y), [a, b].get(c as usize).cloned()));
    if let Some(y) = y.as_mut() {
        *y += 10;
    }
    log.put([y.as_ref().map(|y| y + 1), y.take(), y.replace(a), y]);
    log.put([y.unwrap(), y.expect("it was just replaced")]);
    log.put(ratio(&[a, b, c], d as usize % 4));
}

agree_on_samples!(arrays, tables, structs, enums, options);

#[derive(DeviceType, Clone, Copy)]
struct Settings {
    corner: Point,
    flip: bool,
    weights: [i8; 2],
    scale: f16,
    big: u64,
}

#[device]
fn weigh(settings: Settings, shape: Shape, (bias, limit): (f64, Option<i16>)) -> [i64; 4] {
    let Settings {
        corner,
        flip,
        weights,
        scale,
        big,
    } = settings;
    let scaled = f64::from(corner.y * scale.to_f32()) + bias;
    let weight = i64::from(weights[usize::from(flip)]) * i64::from(corner.x);
    [
        scaled as i64,
        weight,
        big as i64 + i64::from(area(&shape)),
        limit.map_or(7, i64::from),
    ]
}

#[kernel(workgroup = 1)]
fn by_value(settings: Settings, shape: Shape, rest: (f64, Option<i16>), out: &mut [[i64; 4]]) {
    out[0] = weigh(settings, shape, rest);
}

#[kernel(workgroup = 1)]
fn at_compile_time(#[comptime] all: (Settings, Shape, (f64, Option<i16>)), out: &mut [[i64; 4]]) {
    out[1] = weigh(all.0, all.1, all.2);
}

#[test]
fn structs_and_enums_are_parameters() {
    on_every_pipeline(|device| {
        for (flip, (shape, limit)) in [true, false, true].into_iter().zip(SHAPES) {
            let settings = Settings {
                corner: CORNERS[1],
                flip,
                weights: [3, -5],
                scale: f16::MAX,
                big: 1 << 40,
            };
            let rest = (0.5, limit.map(i16::from));
            let mut out = device.zeros(2).unwrap();
            by_value::launch(device, Grid::threads(1), settings, shape, rest, &mut out).unwrap();
            at_compile_time::launch(device, Grid::threads(1), (settings, shape, rest), &mut out)
                .unwrap();
            assert_eq!(out.read().unwrap(), [weigh(settings, shape, rest); 2]);
        }
    });
}
