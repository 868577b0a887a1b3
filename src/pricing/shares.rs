//! One rule's discount, line by line.

use std::borrow::Cow;

use crate::money::Cents;

/// The index of a line in the cart, and the cents that a discount takes off that line.
pub type LineShare = (usize, Cents);

/// The shares are kept in the smaller of two forms, so that they never take more memory than the array that a caller
/// gets.
pub enum Shares {
    /// Only the lines that have a share, ascending.
    Sparse(Vec<LineShare>),
    /// The cents of every line of the cart.
    Dense(Vec<Cents>),
}

impl Shares {
    /// `shares` are those of some of a cart's `line_count` lines.
    pub fn new(mut shares: Vec<LineShare>, line_count: usize) -> Self {
        let max_sparse = line_count * size_of::<Cents>() / size_of::<LineShare>();
        if shares.len() > max_sparse {
            return Self::Dense(to_dense(&shares, line_count));
        }
        shares.shrink_to(max_sparse);
        Self::Sparse(shares)
    }

    /// The shares that are not 0, by ascending line.
    pub fn iter(&self) -> impl Iterator<Item = LineShare> {
        let (sparse, dense): (&[_], &[_]) = match self {
            Self::Sparse(shares) => (shares, &[]),
            Self::Dense(cents) => (&[], cents),
        };
        sparse.iter().copied().chain(dense.iter().copied().enumerate()).filter(|&(_, cents)| cents != 0)
    }

    /// The cents of every line of the cart, with 0 for a line that has no share.
    pub fn by_line(&self, line_count: usize) -> Cow<'_, [Cents]> {
        match self {
            Self::Sparse(shares) => to_dense(shares, line_count).into(),
            Self::Dense(cents) => Cow::Borrowed(cents),
        }
    }
}

/// The shares of several applications, laid end to end.
pub struct ShareArrays {
    /// Application `n`, from 0, has the elements from `ends[n]` up to `ends[n + 1]`.
    pub ends: Vec<i32>,
    /// Stored lines are numbered from 1.
    pub line_numbers: Vec<i16>,
    pub cents: Vec<Cents>,
}

impl ShareArrays {
    pub fn new<'a>(applications: impl Iterator<Item = &'a Shares>) -> Self {
        let mut arrays = Self { ends: vec![0], line_numbers: Vec::new(), cents: Vec::new() };
        for shares in applications {
            for (line, cents) in shares.iter() {
                arrays.line_numbers.push(line as i16 + 1);
                arrays.cents.push(cents);
            }
            arrays.ends.push(arrays.cents.len() as i32);
        }
        arrays
    }

    /// The shares of each application in turn, for a cart of `line_count` lines.
    pub fn shares(&self, line_count: usize) -> impl Iterator<Item = Shares> {
        let lines = self.line_numbers.iter().copied().map(line_index);
        let mut shares = lines.zip(self.cents.iter().copied());
        self.ends.iter().zip(self.ends.iter().skip(1)).map(move |(&start, &end)| {
            Shares::new(shares.by_ref().take(end.abs_diff(start) as usize).collect(), line_count)
        })
    }
}

/// The index in the cart of a stored line number, which counts from 1.
pub fn line_index(number: i16) -> usize {
    (number as usize).wrapping_sub(1)
}

fn to_dense(shares: &[LineShare], line_count: usize) -> Vec<Cents> {
    let mut dense = vec![0; line_count];
    for &(line, cents) in shares {
        if let Some(element) = dense.get_mut(line) {
            *element = cents;
        }
    }
    dense
}
