//! The host's views, against a model that lists every element.

use std::collections::{BTreeSet, HashMap};

use fastrand::Rng;
use spirl::prelude::*;

use super::{assert_refused, indices};

/// A tensor as its shape and its elements in order.
#[derive(Clone)]
struct Model {
    shape: Vec<usize>,
    elements: Vec<u32>,
}

impl Model {
    /// The tensor of `shape` that has, at each index, the element at `source(index)` of this one.
    fn remap(&self, shape: Vec<usize>, source: impl Fn(Vec<usize>) -> Vec<usize>) -> Self {
        let own = indices(&self.shape).into_iter();
        let own: HashMap<_, _> = own.zip(self.elements.clone()).collect();
        let elements = indices(&shape).into_iter().map(|at| own[&source(at)]);
        Self {
            elements: elements.collect(),
            shape,
        }
    }

    /// `size` indices of an axis, from `start` on and `step` apart.
    fn along(&self, axis: usize, size: usize, start: usize, step: usize) -> Self {
        let mut shape = self.shape.clone();
        shape[axis] = size;
        self.remap(shape, |mut at| {
            at[axis] = start + at[axis] * step;
            at
        })
    }

    /// Whether strides exist that give these elements, which are their own positions.
    fn has_strides(&self) -> bool {
        let all = indices(&self.shape);
        let offset = |number: usize| i64::from(self.elements[number]) - i64::from(self.elements[0]);
        let stride = |axis: usize| all.iter().position(|at| at[axis] == 1).map_or(0, offset);
        let strides: Vec<_> = (0..self.shape.len()).map(stride).collect();
        all.iter().enumerate().all(|(number, at)| {
            let terms = at
                .iter()
                .zip(&strides)
                .map(|(&i, stride)| i as i64 * stride);
            terms.sum::<i64>() == offset(number)
        })
    }
}

/// A random shape of `len` elements.
fn shape_of(mut len: usize, random: &mut Rng) -> Vec<usize> {
    let mut shape = Vec::new();
    for _ in 0..random.usize(..4) {
        let divisors: Vec<_> = (1..=len.max(1))
            .filter(|&d| len.is_multiple_of(d))
            .collect();
        shape.push(divisors[random.usize(..divisors.len())]);
        len /= shape[shape.len() - 1];
    }
    shape.push(len);
    shape
}

/// Does one random thing to a view and to its model.
fn change<'a>(
    view: TensorView<'a, u32>,
    model: Model,
    random: &mut Rng,
) -> spirl::Result<(TensorView<'a, u32>, Model)> {
    let rank = model.shape.len();
    let axis = random.usize(..rank.max(1));
    let size = model.shape.get(axis).copied().unwrap_or(0);
    Ok(match random.u8(..7) {
        0 => {
            let mut order: Vec<_> = (0..rank).collect();
            random.shuffle(&mut order);
            let shape = order.iter().map(|&axis| model.shape[axis]).collect();
            let place = |old| order.iter().position(|&axis| axis == old).unwrap();
            let source = |at: Vec<usize>| (0..rank).map(|old| at[place(old)]).collect();
            (view.permute(&order)?, model.remap(shape, source))
        }
        1 if size > 0 => {
            let start = random.usize(..=size / 2);
            let end = random.usize(size / 2..=size);
            let model = model.along(axis, end - start, start, 1);
            (view.slice(axis, start..end)?, model)
        }
        2 if rank > 0 => {
            let step = random.usize(1..4);
            let model = model.along(axis, size.div_ceil(step), 0, step);
            (view.step_by(axis, step)?, model)
        }
        3 if size > 0 => {
            let index = random.usize(..size);
            let mut model = model.along(axis, 1, index, 1);
            model.shape.remove(axis);
            (view.select(axis, index)?, model)
        }
        4 if rank < 5 && model.elements.len() < 100 => {
            let grown = model
                .shape
                .iter()
                .map(|&size| if size == 1 { 2 } else { size });
            let shape: Vec<_> = [2].into_iter().chain(grown).collect();
            let source = |at: Vec<usize>| {
                let own = at[1..].iter().zip(&model.shape);
                own.map(|(index, size)| index % size).collect()
            };
            (view.broadcast(&shape)?, model.remap(shape, source))
        }
        _ => {
            let reshaped = Model {
                shape: shape_of(model.elements.len(), random),
                ..model.clone()
            };
            let result = view.reshape(&reshaped.shape);
            assert_eq!(result.is_ok(), reshaped.has_strides(), "{view:?}");
            result.map_or((view, model), |view| (view, reshaped))
        }
    })
}

#[test]
fn chains_of_views_agree_with_the_model() -> spirl::Result<()> {
    let elements: Vec<u32> = (0..72).collect();
    let buffer = Device::open("sim")?.upload(&elements)?;
    let mut random = Rng::with_seed(1);
    for _ in 0..300 {
        let mut model = Model {
            shape: shape_of(elements.len(), &mut random),
            elements: elements.clone(),
        };
        let mut view = buffer.tensor(&model.shape)?;
        for _ in 0..6 {
            (view, model) = change(view, model, &mut random)?;
            assert_eq!(view.shape(), model.shape);
            assert_eq!(view.read()?, model.elements, "{view:?}");
            let are_neighbours = model.elements.is_sorted_by(|a, b| a + 1 == *b);
            assert_eq!(view.is_contiguous(), are_neighbours, "{view:?}");
        }
    }
    Ok(())
}

#[test]
fn strides_stay_inside_and_mutable_ones_never_overlap() -> spirl::Result<()> {
    let mut buffer = Device::open("sim")?.upload(&(0..40u32).collect::<Vec<_>>())?;
    let mut random = Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..2000 {
        let shape = [(); 3].map(|()| random.usize(..5));
        let strides = [(); 3].map(|()| random.usize(..13));
        let position = |at: Vec<usize>| (0..3).map(|i| (at[i] * strides[i]) as u32).sum();
        let positions: Vec<u32> = indices(&shape).into_iter().map(position).collect();
        match buffer.strided_tensor(shape, strides) {
            Ok(view) => assert_eq!(view.read()?, positions),
            Err(_) => assert!(positions.iter().any(|&position| position >= 40)),
        }
        if buffer.strided_tensor_mut(shape, strides).is_ok() {
            assert_eq!(BTreeSet::from_iter(&positions).len(), positions.len());
            accepted += usize::from(positions.len() > 4);
        }
    }
    assert!(accepted > 50);
    Ok(())
}

#[test]
fn only_a_view_that_owns_its_gaps_becomes_a_mutable_slice() -> spirl::Result<()> {
    let mut buffer = Device::open("sim")?.upload(&Vec::from_iter(0..12))?;
    let (top, bottom) = buffer.tensor_mut([4, 3])?.slice(1, 1..)?.split_at(0, 2)?;
    assert_eq!(top.into_span()?.read()?, [1, 2, 3, 4, 5]);
    assert_eq!(bottom.into_span()?.read()?, [7, 8, 9, 10, 11]);
    let (left, right) = buffer.tensor_mut([4, 3])?.split_at(1, 1)?;
    assert_refused(left.into_span(), &["[4, 1]", "interleaves"]);
    assert_eq!(right.select(0, 1)?.into_span()?.read()?, [4, 5]);
    Ok(())
}

#[test]
fn errors_name_the_shapes() -> spirl::Result<()> {
    let mut buffer = Device::open("sim")?.zeros::<f32>(6)?;
    let huge = usize::MAX;
    assert_refused(buffer.tensor([2, 4]), &["[2, 4] has 8", "has 6"]);
    assert_refused(buffer.tensor([huge, huge, 0]), &["too many"]);
    assert_refused(buffer.tensor([1; 9]), &["9 axes", "at most 8"]);
    assert_refused(
        buffer.strided_tensor([2, 3], [4, 1]),
        &["[4, 1]", "element 6"],
    );
    assert_refused(buffer.strided_tensor([3, 3], [huge, huge]), &["[3, 3]"]);
    assert_refused(buffer.strided_tensor([2, 3], [1]), &["[2, 3]", "[1]"]);
    assert_refused(
        buffer.strided_tensor_mut([2, 3], [2, 1]),
        &["[2, 3]", "overlap"],
    );
    assert_refused(buffer.strided_tensor_mut([2], [0]), &["overlap"]);
    let view = buffer.tensor([2, 3])?;
    assert_refused(view.permute([0, 0]), &["[0, 0]", "[2, 3]"]);
    assert_refused(view.slice(1, 1..4), &["1..4", "axis 1", "[2, 3]"]);
    assert_refused(view.slice(1, ..=huge), &["[2, 3]"]);
    assert_refused(view.slice(2, ..), &["[2, 3] has no axis 2"]);
    assert_refused(view.select(0, 2), &["index 2", "[2, 3]"]);
    assert_refused(view.step_by(0, 0), &["step by 0"]);
    assert_refused(view.broadcast([2, 6]), &["[2, 3] to [2, 6]"]);
    assert_refused(view.reshape([5]), &["[2, 3]", "[5]"]);
    assert_refused(view.transpose().reshape([6]), &["[3, 2]", "[1, 3]", "[6]"]);
    assert_refused(view.broadcast([1 << 59, 2, 3])?.read(), &["out of memory"]);
    assert_eq!(view.step_by(0, huge)?.shape(), [1, 3]);
    assert_refused(
        buffer.tensor_mut([2, 3])?.split_at(0, 3),
        &["0..3", "[2, 3]"],
    );
    Ok(())
}
