//! A user's own `foreign!`, for the library of this package.

use foreign::{Extent, Point, Side};
use spirl::prelude::*;
use spirl_test_support::on_every_pipeline;

spirl::foreign! {
    struct Plane;

    #[derive(Clone, PartialEq)]
    struct Point { x: f32, y: f32 }
    enum foreign::Side { Neither, Left(f32), Right(f32) }

    fn foreign::highest(points) = highest;
    fn foreign::magnitude(x) = f32::abs;

    impl Point {
        const fn origin();
        fn taxicab(&self) = taxicab;
        fn side(self, other) = side;
        fn flip(&mut self) = flip;
    }

    impl Extent for Point { fn area(&self) = area; }
    impl Extent for f32 { fn area(&self) = square; }
    impl Add for Point { fn add(self, other) = add; }
    #[every_form]
    impl Mul<f32> for Point { fn mul(self, by) = scale; }
    impl Index<bool> for Point { fn index(&self, is_vertical) = coordinate; }
    impl From<f32> for Point { fn from(both) = diagonal; }

    // More of a crate that has a feature.
    impl glam::Vec2 { fn is_negative_bitmask(self) = sign_bits; }
}

#[device(foreign = Plane)]
fn highest(points: &[Point]) -> Option<(usize, Point)> {
    let mut best = (0, *points.first()?);
    for (position, point) in points.iter().enumerate() {
        if point.y > best.1.y {
            best = (position, *point);
        }
    }
    Some(best)
}

#[device(foreign = Plane)]
fn taxicab(point: &Point) -> f32 {
    foreign::magnitude(point.x) + foreign::magnitude(point.y)
}

#[device(foreign = Plane)]
fn side(direction: Point, Point { x, y }: Point) -> Side {
    let area = direction.x * y - direction.y * x;
    if area == 0.0 {
        Side::Neither
    } else if area > 0.0 {
        Side::Left(area)
    } else {
        Side::Right(-area)
    }
}

#[device(foreign = Plane)]
fn flip(point: &mut Point) {
    std::mem::swap(&mut point.x, &mut point.y);
}

#[device(foreign = Plane)]
fn area(point: &Point) -> f32 {
    point.x * point.y
}

#[device]
fn square(x: &f32) -> f32 {
    x * x
}

#[device(foreign = Plane)]
fn add(a: Point, b: Point) -> Point {
    Point {
        x: a.x + b.x,
        y: a.y + b.y,
    }
}

#[device(foreign = Plane)]
fn scale(point: Point, by: f32) -> Point {
    Point {
        x: point.x * by,
        y: point.y * by,
    }
}

#[device(foreign = Plane)]
fn coordinate(point: &Point, is_vertical: bool) -> &f32 {
    if is_vertical { &point.y } else { &point.x }
}

#[device(foreign = Plane)]
fn diagonal(both: f32) -> Point {
    Point { x: both, y: both }
}

#[device]
fn sign_bits(v: glam::Vec2) -> u32 {
    v.is_negative_mask().bitmask()
}

/// A device type of one's own, with a field of another crate's.
#[derive(DeviceType, Clone, Copy)]
#[spirl(foreign = Plane)]
struct Ray {
    direction: Point,
    stretch: f32,
}

#[device(foreign = Plane)]
fn doubled_area<T: Extent>(shape: T) -> f32 {
    2.0 * shape.area()
}

#[device(foreign = Plane)]
fn survey(ray: Ray, shift: Point, points: &mut [Point], out: &mut [f32]) {
    for point in points.iter_mut() {
        *point = *point * 2.0 + shift + Point::EAST + Point::origin() + 0.5.into();
        *point *= ray.stretch;
        point.flip();
    }
    let (position, top) = foreign::highest(points).unwrap_or((9, Point::from(1.0)));
    out[0] = position as f32 + top.taxicab() + top[top.x > 0.0];
    out[1] = match ray.direction.side(top) {
        Side::Neither => 0.0,
        Side::Left(area) => area,
        Side::Right(area) => -3.0 * area,
    };
    out[2] = top.area() + doubled_area(top.x) + (top == points[1]) as u32 as f32;
    out[3] = points.iter().map(|point| point.taxicab()).sum::<f32>();
    out[4] = glam::vec2(top.x, -top.y).is_negative_bitmask() as f32;
}

#[kernel(workgroup = 1, foreign = Plane)]
fn run(ray: Ray, shift: Point, points: &mut [Point], out: &mut [f32]) {
    survey(ray, shift, points, out);
}

#[test]
fn a_kernel_uses_another_crate_as_the_host_does() {
    let points = [(1.0, 2.0), (7.0, -3.0), (-4.0, 5.0)].map(|(x, y)| Point { x, y });
    let shift = Point { x: 0.25, y: -1.0 };
    let ray = Ray {
        direction: Point { x: 1.0, y: 3.0 },
        stretch: 1.5,
    };
    let mut expected = (points, [0.0; 5]);
    survey(ray, shift, &mut expected.0, &mut expected.1);
    on_every_pipeline(|device| {
        let mut points = device.upload(&points).unwrap();
        let mut out = device.zeros(5).unwrap();
        run::launch(device, Grid::groups(1), ray, shift, &mut points, &mut out).unwrap();
        assert_eq!(points.read().unwrap(), expected.0);
        assert_eq!(out.read().unwrap(), expected.1);
    });
}

#[test]
fn a_body_that_is_not_device_code_is_refused() {
    fn on_the_host(x: f32) -> f32 {
        x.abs()
    }

    spirl::foreign! {
        struct Careless;
        fn foreign::magnitude(x) = on_the_host;
    }

    #[kernel(workgroup = 1, foreign = Careless)]
    fn run(x: &mut [f32]) {
        x[0] = foreign::magnitude(x[0]);
    }

    let error = run::compile(&Target::vulkan()).unwrap_err().to_string();
    assert!(error.contains("on_the_host` is not device code"), "{error}");
}
