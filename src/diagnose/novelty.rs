//! How far a recording's features lie from every class that the model has seen.
//!
//! A class is its mean and the few directions in which it varies most. What is left of a recording
//! beside them is its distance. Each is a sum over many recordings, so the model holds no single
//! recording's features. In a fleet, each site describes the classes as it sees them, and a
//! recording is familiar if it would be at any site.

use std::collections::BTreeMap;

use super::histogram::Histogram;
use crate::kernels::{Values, Weights};
use crate::vectors::{add, dot, minus};

const PREFIX: &str = "familiar.";
const LIMIT: &str = "limit";
/// Recordings for a class's mean, and for each of its directions.
pub const SUPPORT: usize = 8;
const MOST_DIRECTIONS: usize = 12;
/// Means and directions in a model. With more sites than this allows, each keeps fewer directions.
const MOST_ROWS: usize = 4096;
/// Fewer recordings cannot say where the familiar ends.
const FEWEST: usize = 50;
/// The share of the training recordings that lie within the limit.
const WITHIN: f32 = 0.98;
const FOLDS: usize = 5;
const ITERATIONS: usize = 8;
/// The variance in every other direction, as a share of a feature's mean variance.
const FLOOR: f32 = 0.1;

/// A recording's features, and its class.
pub type Member<'a> = (&'a [f32], usize);

pub struct Familiarity {
    /// For each class at each site, its mean and then its directions.
    classes: BTreeMap<usize, Vec<Vec<f32>>>,
    limit: f32,
}

/// The main directions of `offsets`, by subspace iteration, each with the variance along it.
fn directions(offsets: &[Vec<f32>]) -> Vec<(Vec<f32>, f32)> {
    let starts = offsets.iter().step_by(SUPPORT).take(MOST_DIRECTIONS.min(offsets.len() / SUPPORT));
    let mut found: Vec<_> = starts.map(|offset| (offset.clone(), 0.0)).collect();
    for at in (0..found.len()).cycle().take(ITERATIONS * found.len()) {
        let mut next = vec![0.0; offsets[0].len()];
        for offset in offsets {
            add(&mut next, dot(offset, &found[at].0) / offsets.len() as f32, offset);
        }
        for (earlier, _) in &found[..at] {
            let along = dot(&next, earlier);
            add(&mut next, -along, earlier);
        }
        let length = dot(&next, &next).sqrt();
        next.iter_mut().for_each(|value| *value /= length.max(f32::MIN_POSITIVE));
        found[at] = (next, length);
    }
    found
}

/// All that [`Familiarity`] needs of one site's training recordings.
pub struct MemberSums {
    /// For each class that has enough recordings, its mean and then its directions.
    pub classes: Vec<Vec<Vec<f32>>>,
    /// From each recording to the classes without it.
    pub distances: Histogram,
}

impl MemberSums {
    pub fn new(members: &[Member]) -> Self {
        // A class lies too near to its own members, so each is measured against the others.
        let mut distances = Vec::new();
        for fold in 0..FOLDS {
            let others = members.iter().enumerate().filter(|(at, _)| at % FOLDS != fold);
            let without = Familiarity::unlimited(others.map(|(_, member)| member));
            let own = members.iter().skip(fold).step_by(FOLDS);
            let known = own.filter(|(_, class)| without.classes.contains_key(class));
            distances.extend(known.map(|(features, _)| without.novelty(features)));
        }
        let classes = Familiarity::unlimited(members.iter()).classes.into_values().collect();
        Self { classes, distances: Histogram::of(distances) }
    }

    /// With only the mean of every `least` distances.
    pub fn over_at_least(self, least: usize) -> Self {
        let mean = |group: &[f32]| (group.iter().sum::<f32>() / group.len() as f32, group.len());
        Self { distances: self.distances.grouped(least, mean), ..self }
    }

    pub fn is_sound(&self, classes: usize, features: usize) -> bool {
        let fits = |row: &Vec<f32>| row.len() == features && row.iter().all(|x| x.is_finite());
        let whole = |rows: &Vec<Vec<f32>>| {
            (1..=1 + MOST_DIRECTIONS).contains(&rows.len()) && rows.iter().all(fits)
        };
        self.classes.len() <= classes && self.classes.iter().all(whole) && self.distances.is_sound()
    }
}

impl Familiarity {
    /// Nothing, if these sites' recordings are too few or all alike.
    pub fn fit(sites: Vec<MemberSums>) -> Option<Self> {
        let distances = Histogram::merge(sites.iter().map(|site| &site.distances));
        let limit = distances.nth((WITHIN * distances.count() as f32) as usize)?;
        let mut classes: Vec<_> = sites.into_iter().flat_map(|site| site.classes).collect();
        let rows = MOST_ROWS.checked_div(classes.len())?.max(1);
        classes.iter_mut().for_each(|class| class.truncate(rows));
        (distances.count() >= FEWEST && limit.is_normal())
            .then(|| Self { limit, classes: classes.into_iter().enumerate().collect() })
    }

    /// Whether a model's tensor of this name is one of [`Self::tensors`].
    pub fn owns(name: &str) -> bool {
        name.starts_with(PREFIX)
    }

    fn unlimited<'a>(members: impl Iterator<Item = &'a Member<'a>>) -> Self {
        let mut classes = BTreeMap::<_, Vec<_>>::new();
        members.for_each(|&(features, class)| classes.entry(class).or_default().push(features));
        classes.retain(|_, all| all.len() >= SUPPORT);
        let describe = |(class, all): (usize, Vec<&[f32]>)| {
            let mut mean = vec![0.0; all[0].len()];
            all.iter().for_each(|one| add(&mut mean, 1.0 / all.len() as f32, one));
            let offsets: Vec<_> = all.iter().map(|one| minus(one, &mean)).collect();
            let squares: f32 = offsets.iter().map(|offset| dot(offset, offset)).sum();
            let floor = FLOOR * squares / (all.len() * mean.len()) as f32 + f32::MIN_POSITIVE;
            // So scaled, they make the distance Mahalanobis's, times the floor.
            let scaled = directions(&offsets).into_iter().map(|(direction, variance)| {
                let weight = (variance / (variance + floor)).sqrt();
                direction.into_iter().map(|value| value * weight).collect()
            });
            (class, [mean].into_iter().chain(scaled).collect())
        };
        Self { classes: classes.into_iter().map(describe).collect(), limit: 1.0 }
    }

    /// The distance to the nearest class; above 1, the recording is unfamiliar.
    pub fn novelty(&self, features: &[f32]) -> f32 {
        let square = |class: &Vec<Vec<f32>>| {
            let offset = minus(features, &class[0]);
            let along = class[1..].iter().map(|direction| dot(&offset, direction).powi(2));
            (dot(&offset, &offset) - along.sum::<f32>()).abs()
        };
        self.classes.values().map(square).fold(f32::MAX, f32::min).sqrt() / self.limit
    }

    pub fn tensors(&self) -> Weights {
        let classes = self.classes.iter().map(|(class, rows)| {
            let shape = vec![rows.len(), rows[0].len()];
            (format!("{PREFIX}{class}"), Values { shape, values: rows.concat() })
        });
        let limit = Values { shape: vec![1], values: vec![self.limit] };
        Weights(classes.chain([(format!("{PREFIX}{LIMIT}"), limit)]).collect())
    }

    /// Damaged tensors leave no class, so that every recording is unfamiliar.
    pub fn stored_in(weights: &Weights, features: usize) -> Option<Self> {
        let Weights(own) = weights.under(PREFIX);
        let limit = own.get(LIMIT)?.values.first().map_or(1.0, |limit| limit.abs());
        let whole = own
            .iter()
            .filter(|(_, found)| matches!(found.shape[..], [rows, n] if rows > 0 && n == features));
        let classes = whole.filter_map(|(name, found)| {
            Some((name.parse().ok()?, found.values.chunks(features).map(Vec::from).collect()))
        });
        Some(Self { classes: classes.collect(), limit })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::Random;

    /// Class 0 varies along the first feature, and class 1 along the second.
    fn draw(class: usize, random: &mut Random) -> Vec<f32> {
        let spread = |at: usize| if at == class { 5.0 } else { 0.1 };
        (0..40).map(|at| random.normal() * spread(at) + 3.0 * class as f32).collect()
    }

    fn sums(counts: [usize; 2], random: &mut Random) -> MemberSums {
        let classes = [vec![0; counts[0]], vec![1; counts[1]]].concat();
        let all: Vec<_> = classes.iter().map(|&class| draw(class, random)).collect();
        MemberSums::new(&all.iter().map(Vec::as_slice).zip(classes).collect::<Vec<_>>())
    }

    fn fitted(counts: [usize; 2], random: &mut Random) -> Option<Familiarity> {
        Familiarity::fit(vec![sums(counts, random)])
    }

    #[test]
    fn a_class_that_one_site_has_is_familiar_to_all() {
        let random = &mut Random::new(1);
        let sites = [[200, 0], [200, 7], [0, 200]].map(|own| sums(own, random).over_at_least(8));
        assert!(sites.iter().all(|site| site.classes.len() == 1 && site.is_sound(2, 40)));
        let known = Familiarity::fit(sites.into()).unwrap();
        let flagged = (0..1000).filter(|n| known.novelty(&draw(n % 2, random)) > 1.0).count();
        assert!((1..50).contains(&flagged), "{flagged}");
        assert!(known.novelty(&draw(2, random)) > 1.0);
    }

    #[test]
    fn only_a_step_in_a_new_direction_is_unfamiliar() {
        let random = &mut Random::new(1);
        let stored = fitted([200, 200], random).unwrap().tensors();
        let known = Familiarity::stored_in(&stored, 40).unwrap();
        let flagged = (0..1000).filter(|n| known.novelty(&draw(n % 2, random)) > 1.0).count();
        assert!((1..50).contains(&flagged), "{flagged}");
        let step = |at| (0..40).map(|n| if n == at { 4.0 } else { 0.0 }).collect::<Vec<_>>();
        assert!(known.novelty(&step(0)) < 1.0 && known.novelty(&step(1)) > 1.0);
    }

    #[test]
    fn a_few_recordings_are_never_described() {
        let random = &mut Random::new(1);
        assert!(fitted([20, 20], random).is_none());
        assert!(fitted([100, 7], random).unwrap().classes.keys().eq(&[0]));
    }
}
