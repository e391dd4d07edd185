//! Vector clocks over every invocation of a launch.
//!
//! In a chained scan each workgroup knows of all before it, so flat vectors would take quadratic
//! time and memory. These are persistent tries: a clock shares all that it has not changed with
//! those that it was made from.

use std::rc::Rc;

/// The bits of a key that each level of the trie takes.
const BITS: u32 = 4;
const WIDTH: usize = 1 << BITS;

/// A time for each key, and zero for most. All that are joined must have one depth.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Node>>);

#[derive(Clone)]
enum Node {
    Leaf([u32; WIDTH]),
    Branch([Clock; WIDTH]),
}

/// The number of levels of branches that keys below `keys` need.
pub fn depth(keys: u64) -> u32 {
    keys.max(1).ilog2() / BITS
}

fn digit(key: u64, depth: u32) -> usize {
    (key >> (depth * BITS)) as usize % WIDTH
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn get(&self, key: u64, depth: u32) -> u32 {
        match self.0.as_deref() {
            None => 0,
            Some(Node::Leaf(times)) => times[digit(key, 0)],
            Some(Node::Branch(children)) => children[digit(key, depth)].get(key, depth - 1),
        }
    }

    /// Makes the time of a key at least `time`.
    pub fn raise(&mut self, key: u64, depth: u32, time: u32) {
        if self.get(key, depth) < time {
            self.set(key, depth, time);
        }
    }

    fn set(&mut self, key: u64, depth: u32, time: u32) {
        let blank = || {
            Rc::new(if depth == 0 {
                Node::Leaf([0; WIDTH])
            } else {
                Node::Branch(Default::default())
            })
        };
        match Rc::make_mut(self.0.get_or_insert_with(blank)) {
            Node::Leaf(times) => times[digit(key, 0)] = time,
            Node::Branch(children) => children[digit(key, depth)].set(key, depth - 1, time),
        }
    }

    /// Whether the two share their root, and so are equal without a look at their times.
    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    /// Takes the later time for each key.
    #[inline]
    pub fn join(&mut self, other: &Self) {
        if !other.is_empty() && !self.is(other) {
            *self = self.joined(other);
        }
    }

    /// Where one side has all the later times, the result is that side itself. That keeps later
    /// joins short.
    fn joined(&self, other: &Self) -> Self {
        let node = match (self.0.as_deref(), other.0.as_deref()) {
            _ if self.is(other) => return self.clone(),
            (Some(Node::Leaf(ours)), Some(Node::Leaf(theirs))) => {
                match std::array::from_fn(|i| ours[i].max(theirs[i])) {
                    times if times == *theirs => return other.clone(),
                    times if times == *ours => return self.clone(),
                    times => Node::Leaf(times),
                }
            }
            (Some(Node::Branch(ours)), Some(Node::Branch(theirs))) => {
                let children: [Self; WIDTH] = std::array::from_fn(|i| ours[i].joined(&theirs[i]));
                let are = |old: &[Self; WIDTH]| old.iter().zip(&children).all(|(a, b)| a.is(b));
                if are(theirs) {
                    return other.clone();
                }
                if are(ours) {
                    return self.clone();
                }
                Node::Branch(children)
            }
            (None, _) => return other.clone(),
            _ => return self.clone(),
        };
        Self(Some(Rc::new(node)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_agree_with_flat_vectors() {
        const KEYS: usize = 300;
        let mut random = fastrand::Rng::with_seed(1);
        let depth = depth(KEYS as u64);
        let mut clocks = vec![(Clock::default(), [0; KEYS]); 8];
        for _ in 0..2000 {
            let (other_clock, other_flat) = clocks[random.usize(..8)].clone();
            let (clock, flat) = &mut clocks[random.usize(..8)];
            if random.u8(..4) == 0 {
                clock.join(&other_clock);
                *flat = std::array::from_fn(|key| flat[key].max(other_flat[key]));
            } else {
                let key = random.usize(..KEYS);
                let time = random.u32(..100);
                clock.raise(key as u64, depth, time);
                flat[key] = flat[key].max(time);
            }
            assert!((0..KEYS).all(|key| clock.get(key as u64, depth) == flat[key]));
        }
    }
}
