//! A long array of which only the parts in use take memory.

/// Pages of `N` entries, each made when it is first needed.
pub struct Pages<T, const N: usize>(Vec<Option<Box<[T; N]>>>);

impl<T: Copy + Default, const N: usize> Pages<T, N> {
    /// Room for `len` entries.
    pub fn new(len: usize) -> Self {
        Self(vec![None; len.div_ceil(N)])
    }

    /// A page, if it has been made.
    #[inline]
    pub fn page(&self, number: usize) -> Option<&[T; N]> {
        self.0.get(number)?.as_deref()
    }

    /// A page, which `fill` sets up if it is new.
    #[inline]
    pub fn page_mut(&mut self, number: usize, fill: impl FnOnce(&mut [T; N])) -> &mut [T; N] {
        self.0[number].get_or_insert_with(|| {
            let mut page = Self::blank();
            fill(&mut page);
            page
        })
    }

    #[cold]
    fn blank() -> Box<[T; N]> {
        crate::room::count(size_of::<[T; N]>());
        Box::new([T::default(); N])
    }

    /// An entry, if its page has been made.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        self.page(index / N).map(|page| &page[index % N])
    }

    /// An entry, which starts as the default.
    #[inline]
    pub fn entry(&mut self, index: usize) -> &mut T {
        &mut self.page_mut(index / N, |_| ())[index % N]
    }

    /// The pages that have been made, with their numbers.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[T; N])> {
        self.0
            .iter()
            .enumerate()
            .filter_map(|(number, page)| Some((number, page.as_deref()?)))
    }

    /// Like [`iter`](Self::iter).
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut [T; N])> {
        let pages = self.0.iter_mut().enumerate();
        pages.filter_map(|(number, page)| Some((number, page.as_deref_mut()?)))
    }

    /// Takes over another's pages. `merge` deals with those that both have.
    pub fn absorb(&mut self, other: Self, mut merge: impl FnMut(usize, &mut [T; N], &[T; N])) {
        for (number, theirs) in other.0.into_iter().enumerate() {
            let Some(theirs) = theirs else { continue };
            match &mut self.0[number] {
                Some(ours) => merge(number, ours, &theirs),
                empty => *empty = Some(theirs),
            }
        }
    }
}
