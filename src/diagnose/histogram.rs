//! Counts of values, from which the quantiles of several sites together can be read.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Values of 0 or more, each with how often it occurred.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Histogram(Vec<(f32, u32)>);

impl Histogram {
    pub fn of(values: impl IntoIterator<Item = f32>) -> Self {
        Self::of_counts(values.into_iter().map(|value| (value, 1)))
    }

    pub fn merge<'a>(all: impl Iterator<Item = &'a Self>) -> Self {
        Self::of_counts(all.flat_map(|one| one.0.iter().copied()))
    }

    fn of_counts(counts: impl Iterator<Item = (f32, u32)>) -> Self {
        let sorted = counts.sorted_by(|a, b| a.0.total_cmp(&b.0));
        let joined = sorted.coalesce(|a, b| {
            if a.0 == b.0 { Ok((a.0, a.1.saturating_add(b.1))) } else { Err((a, b)) }
        });
        Self(joined.collect())
    }

    /// What `summary` makes of each group of neighbouring values, from the lowest on. A group has
    /// `size` values, and the lowest also takes those that are left over.
    pub fn grouped(&self, size: usize, summary: impl Fn(&[f32]) -> (f32, usize)) -> Self {
        let each = |&(value, count): &(f32, u32)| std::iter::repeat_n(value, count as usize);
        let values = self.0.iter().flat_map(each).collect_vec();
        let Some((lowest, others)) = values.split_at_checked(size + values.len() % size) else {
            return Self::default();
        };
        let groups = [lowest].into_iter().chain(others.chunks(size)).map(summary);
        Self::of_counts(
            groups.filter(|&(_, count)| count > 0).map(|(at, count)| (at, count as u32)),
        )
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|&(_, count)| count as usize).sum()
    }

    /// The value that has `rank` others before it.
    pub fn nth(&self, rank: usize) -> Option<f32> {
        let mut seen = 0;
        let mut reaches = |count: u32| {
            seen += count as usize;
            seen > rank
        };
        self.0.iter().find(|&&(_, count)| reaches(count)).map(|&(value, _)| value)
    }

    pub fn is_sound(&self) -> bool {
        self.0.iter().all(|&(value, _)| value.is_finite() && value >= 0.0)
    }
}
