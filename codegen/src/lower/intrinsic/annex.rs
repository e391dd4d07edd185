//! Moves atomics out of an allocation of workgroup memory that Vulkan cannot hold them in.
//!
//! There an allocation is an array of one type. A 64-bit atomic needs an array of its own width,
//! and a narrower one an array of words, into which no byte can be stored. So where a type mixes
//! those, the atomics of one width go in an *annex*, in order and with no gaps:
//!
//! ```text
//! shared::<[(Atomic<u64>, u32); 3]>()    A A u . A A u . A A u .    (a letter is 4 bytes)
//! its annex                              A A A A A A
//! ```
//!
//! References keep their offsets into the allocation, and only an atomic's own accesses are
//! translated. Nothing else can reach its bytes, since an `Atomic` is not `Pod`.

use spirl_targets::Dialect;
use spirl_trace::Type;

use super::{memory::SHARED_ALIGNMENT, words::WORD_BYTES};
use crate::{
    build::Val,
    ir::{Root, Shared},
    lower::Lowerer,
};

/// Where the atomics of one width are, for one allocation.
pub struct Annex {
    allocation: Root,
    /// The type that the allocation holds.
    ty: Type,
    /// The size of each atomic.
    width: usize,
    root: Root,
}

/// A scalar in memory.
#[derive(Clone, Copy, PartialEq)]
struct Leaf {
    width: usize,
    is_atomic: bool,
}

impl Leaf {
    fn atomic(width: usize) -> Self {
        Self {
            width,
            is_atomic: true,
        }
    }

    /// Whether one array can serve both this atomic and `other`.
    fn tolerates(self, other: Self) -> bool {
        let word = WORD_BYTES as usize;
        if self.width > word {
            other == self
        } else {
            // A wider atomic has an annex of its own.
            other.is_atomic || other.width >= word
        }
    }
}

/// The number of scalars in a type for which `test` holds.
fn count(ty: &Type, test: &dyn Fn(Leaf) -> bool) -> usize {
    let plain = |width: u32| {
        usize::from(test(Leaf {
            width: width as usize,
            is_atomic: false,
        }))
    };
    match ty {
        _ if ty.is_atomic() => test(Leaf::atomic(ty.bytes())).into(),
        Type::Scalar(scalar) => plain(scalar.bytes()),
        Type::Vector(scalar, len) => plain(scalar.bytes()) * len,
        Type::Array(element, len) => count(element, test) * len,
        Type::Adt(adt) => {
            let fields = adt.variants.iter().flat_map(|variant| &variant.fields);
            fields.map(|field| count(&field.ty, test)).sum()
        }
        _ => 0,
    }
}

/// The position of the atomic at `offset` among the atomics like it in a `ty`.
fn rank<'b>(ty: &Type, atomic: Leaf, offset: Val<'b>) -> Val<'b> {
    let count_in = |ty| count(ty, &|leaf| leaf == atomic) as u64;
    match ty {
        Type::Array(element, _) => {
            let stride = element.bytes() as u64;
            offset / stride * count_in(element) + rank(element, atomic, offset % stride)
        }
        Type::Adt(adt) if !ty.is_atomic() => {
            let mut position = offset.like(0);
            let mut passed = 0;
            for field in &adt.variants[0].fields {
                if count_in(&field.ty) == 0 {
                    continue;
                }
                let within = offset - field.offset as u64;
                let in_field = rank(&field.ty, atomic, within) + passed;
                position = if passed == 0 {
                    in_field
                } else {
                    let is_here = within.ult(field.ty.bytes() as u64);
                    is_here.select(in_field, position)
                };
                passed += count_in(&field.ty);
            }
            position
        }
        _ => offset.like(0),
    }
}

impl<'b> Lowerer<'b> {
    /// Makes whatever annexes a new allocation of a `ty` needs.
    pub(super) fn add_annexes(&mut self, allocation: Root, ty: &Type) {
        if self.target.dialect != Dialect::Vulkan {
            return;
        }
        for width in [size_of::<u16>(), size_of::<u32>(), size_of::<u64>()] {
            let atomic = Leaf::atomic(width);
            let atomics = count(ty, &|leaf| leaf == atomic);
            if atomics == 0 || count(ty, &|leaf| !atomic.tolerates(leaf)) == 0 {
                continue;
            }
            let padded = (atomics * width).next_multiple_of(SHARED_ALIGNMENT as usize);
            let bytes = u32::try_from(padded).unwrap_or(u32::MAX);
            let root = self.allocate_shared(Shared::new(bytes, self.b.here()));
            self.annexes.push(Annex {
                allocation,
                ty: ty.clone(),
                width,
                root,
            });
        }
    }

    /// Where the atomic of `width` bytes really is that a reference puts at `offset` in `root`.
    pub(super) fn locate_atomic(&self, root: Root, offset: Val<'b>, width: u32) -> (Root, Val<'b>) {
        let holds = |annex: &&Annex| annex.allocation == root && annex.width == width as usize;
        match self.annexes.iter().find(holds) {
            Some(annex) => {
                let position = rank(&annex.ty, Leaf::atomic(annex.width), offset);
                (annex.root, position * u64::from(width))
            }
            None => (root, offset),
        }
    }
}
