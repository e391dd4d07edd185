//! Sampling in `f64`, from the equations of the Vulkan specification's chapter on image operations.

use spirl::image::Address;

pub type Texel = [f64; 4];

pub struct Picture {
    /// The filtered axes: 2 for a cube.
    pub axes: usize,
    pub is_cube: bool,
    pub levels: Vec<Level>,
}

pub struct Level {
    /// As an index: the texels on each axis, and then the layers.
    pub size: [usize; 3],
    pub texels: Vec<[f32; 4]>,
}

/// For each face: its normal, and the directions of its x and its y.
const FACES: [[[f64; 3]; 3]; 6] = [
    [[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, -1.0, 0.0]],
    [[-1.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, -1.0, 0.0]],
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, 1.0]],
    [[0.0, -1.0, 0.0], [1.0, 0.0, 0.0], [0.0, 0.0, -1.0]],
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0], [0.0, -1.0, 0.0]],
    [[0.0, 0.0, -1.0], [-1.0, 0.0, 0.0], [0.0, -1.0, 0.0]],
];

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    (0..3).map(|axis| a[axis] * b[axis]).sum()
}

/// Where a ray leaves the cube.
fn project(ray: [f64; 3]) -> ([f64; 3], usize) {
    let face = (0..6)
        .max_by(|&a, &b| dot(FACES[a][0], ray).total_cmp(&dot(FACES[b][0], ray)))
        .unwrap();
    let [depth, x, y] = FACES[face].map(|axis| dot(axis, ray));
    (
        [(x / depth + 1.0) / 2.0, (y / depth + 1.0) / 2.0, 0.0],
        face,
    )
}

fn mix(a: Texel, b: Texel, share: f64) -> Texel {
    std::array::from_fn(|channel| a[channel] * (1.0 - share) + b[channel] * share)
}

impl Picture {
    /// A point within its layer, and that layer. A cube's direction decides both.
    fn flat(&self, point: [f64; 3], layer: usize) -> ([f64; 3], usize) {
        if self.is_cube {
            project(point)
        } else {
            (point, layer)
        }
    }

    /// Whether rounding could move the point into another texel of some level.
    pub fn is_near_a_boundary(&self, point: [f64; 3]) -> bool {
        let (point, _) = self.flat(point, 0);
        let is_near = |at: f64| (at - at.round()).abs() < 0.03;
        self.levels.iter().any(|Level { size, .. }| {
            (0..self.axes).any(|axis| is_near(point[axis] * size[axis] as f64))
        })
    }

    /// Whether a linear sample of some level overhangs a cube's corner, where devices may differ.
    pub fn is_near_a_corner(&self, point: [f64; 3]) -> bool {
        let reach = 0.5 / self.levels.last().unwrap().size[0] as f64;
        let ([x, y, _], _) = self.flat(point, 0);
        self.is_cube && x.min(1.0 - x) < reach && y.min(1.0 - y) < reach
    }

    /// The level that two gradients give, by differences.
    pub fn level(&self, point: [f64; 3], gradients: [[f64; 3]; 2]) -> f64 {
        const STEP: f64 = 1e-7;
        let size = self.levels[0].size;
        let (from, _) = self.flat(point, 0);
        let squared_span = |gradient: [f64; 3]| {
            let (to, _) = self.flat([0, 1, 2].map(|i| point[i] + STEP * gradient[i]), 0);
            let texels = |axis: usize| (to[axis] - from[axis]) / STEP * size[axis] as f64;
            (0..self.axes).map(|axis| texels(axis).powi(2)).sum::<f64>()
        };
        let [along_x, along_y] = gradients.map(squared_span);
        along_x.max(along_y).sqrt().log2()
    }

    pub fn sample(
        &self,
        is_linear: bool,
        address: Address,
        point: [f64; 3],
        layer: usize,
        level: f64,
    ) -> Texel {
        let (point, layer) = self.flat(point, layer);
        let level = level.clamp(0.0, (self.levels.len() - 1) as f64);
        let at = |level: f64| {
            let size = self.levels[level as usize].size;
            let position = [0, 1, 2].map(|axis| point[axis] * size[axis] as f64);
            let texel = |index| self.texel(level as usize, address, index, layer);
            if is_linear {
                blend(self.axes, position, [0; 3], &texel)
            } else {
                texel(position.map(|x| x.floor() as i64))
            }
        };
        if is_linear {
            mix(at(level.floor()), at(level.ceil()), level.fract())
        } else {
            at(level.round())
        }
    }

    /// The texel at an index that may be beyond the edge.
    fn texel(&self, level: usize, address: Address, mut index: [i64; 3], layer: usize) -> Texel {
        let Level { size, texels } = &self.levels[level];
        let is_outside = |axis: usize| !(0..size[axis] as i64).contains(&index[axis]);
        if self.is_cube && is_outside(0) && is_outside(1) {
            // Beyond a corner of a cube, it is the mean of the three texels that meet there.
            let [x, y] = [0, 1].map(|axis| index[axis].clamp(0, size[0] as i64 - 1));
            let [a, b, c] = [[x, y, 0], [index[0], y, 0], [x, index[1], 0]]
                .map(|at| self.texel(level, address, at, layer));
            return mix(mix(a, b, 0.5), c, 1.0 / 3.0);
        } else if self.is_cube && (is_outside(0) || is_outside(1)) {
            // Beyond an edge, it is the texel of the next face that lies in the same direction.
            let [x, y] = [0, 1].map(|axis| (2 * index[axis] + 1) as f64 / size[0] as f64 - 1.0);
            let [normal, right, down] = FACES[layer];
            let (point, face) = project([0, 1, 2].map(|i| normal[i] + x * right[i] + y * down[i]));
            return self.texel(
                level,
                address,
                point.map(|at| (at * size[0] as f64) as i64),
                face,
            );
        }
        for (axis, i) in index.iter_mut().enumerate() {
            let n = size[axis] as i64;
            let mirror = |n: i64| if n >= 0 { n } else { -(1 + n) };
            *i = match address {
                _ if axis >= self.axes => (if axis == self.axes { layer } else { 0 }) as i64,
                Address::Repeat => i.rem_euclid(n),
                Address::MirroredRepeat => n - 1 - mirror(i.rem_euclid(2 * n) - n),
                Address::ClampToBorder if !(0..n).contains(i) => return [0.0; 4],
                _ => (*i).clamp(0, n - 1),
            };
        }
        let [x, y, z] = index.map(|i| i as usize);
        texels[x + size[0] * (y + size[1] * z)].map(f64::from)
    }
}

/// Interpolates along the first `axes` axes, one at a time.
fn blend(
    axes: usize,
    position: [f64; 3],
    mut index: [i64; 3],
    texel: &dyn Fn([i64; 3]) -> Texel,
) -> Texel {
    let Some(axis) = axes.checked_sub(1) else {
        return texel(index);
    };
    let start = (position[axis] - 0.5).floor();
    let [low, high] = [0, 1].map(|step| {
        index[axis] = start as i64 + step;
        blend(axis, position, index, texel)
    });
    mix(low, high, position[axis] - 0.5 - start)
}
