//! Plane geometry, as a crate that knows nothing of spirl would write it.

use std::ops::{Add, Index, Mul, MulAssign};

/// The examples of the manual's page on other crates.
#[cfg(doctest)]
#[doc = include_str!("../../spec/crates.md")]
struct Manual;

/// A point, or a vector.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Point {
    /// Rightwards.
    pub x: f32,
    /// Upwards.
    pub y: f32,
}

/// A side of a line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    /// On the line.
    Neither,
    /// To the left, by this much.
    Left(f32),
    /// To the right, by this much.
    Right(f32),
}

impl Point {
    /// One step to the right.
    pub const EAST: Self = Self { x: 1.0, y: 0.0 };

    /// Where the axes meet.
    pub fn origin() -> Self {
        Self { x: 0.0, y: 0.0 }
    }

    /// The distance from the origin, along the axes.
    pub fn taxicab(&self) -> f32 {
        self.x.abs() + self.y.abs()
    }

    /// On which side of this direction `other` lies.
    pub fn side(self, other: Self) -> Side {
        match self.x * other.y - self.y * other.x {
            0.0 => Side::Neither,
            area if area > 0.0 => Side::Left(area),
            area => Side::Right(-area),
        }
    }

    /// Swaps the coordinates.
    pub fn flip(&mut self) {
        (self.x, self.y) = (self.y, self.x);
    }
}

impl Add for Point {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let x = self.x + other.x;
        let y = self.y + other.y;
        Self { x, y }
    }
}

impl Mul<f32> for Point {
    type Output = Self;

    fn mul(mut self, by: f32) -> Self {
        self *= by;
        self
    }
}

impl MulAssign<f32> for Point {
    fn mul_assign(&mut self, by: f32) {
        self.x *= by;
        self.y *= by;
    }
}

impl Index<bool> for Point {
    type Output = f32;

    fn index(&self, is_vertical: bool) -> &f32 {
        if is_vertical { &self.y } else { &self.x }
    }
}

impl From<f32> for Point {
    fn from(both: f32) -> Self {
        Self { x: both, y: both }
    }
}

/// What has a size.
pub trait Extent {
    /// The area of the box round it.
    fn area(&self) -> f32;
}

impl Extent for Point {
    fn area(&self) -> f32 {
        self.x * self.y
    }
}

impl Extent for f32 {
    fn area(&self) -> f32 {
        self * self
    }
}

/// The first point with the greatest height.
pub fn highest(points: &[Point]) -> Option<(usize, Point)> {
    let all = points.iter().copied().enumerate();
    all.reduce(|best, next| if next.1.y > best.1.y { next } else { best })
}

/// The size of a number.
pub fn magnitude(x: f32) -> f32 {
    x.abs()
}
