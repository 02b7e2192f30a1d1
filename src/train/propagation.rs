//! Label propagation (Zhou et al., 2004): recordings of one source lie close together, so a label
//! spreads along a graph of nearest neighbours to the unlabelled recordings around it.

use itertools::Itertools;
use rayon::prelude::*;

use crate::vectors::{add, dot, unit};

const NEIGHBOURS: usize = 10;
/// What a node takes from its neighbours; the rest comes from its own label.
const SPREAD: f32 = 0.95;
const ITERATIONS: usize = 100;
/// The share of what reaches a node that one class needs.
const AGREEMENT: f32 = 0.5;
/// The least cosine between a recording and the labelled one whose class it takes. A site may have
/// no label for the recording's true class.
const LIKENESS: f32 = 0.7;
/// An edge of the usual length at its ends weighs e to the minus this.
const DECAY: f32 = 4.0;

/// Edges with their weights, scaled by the degrees of both ends. Each is measured against the other
/// edges there, or a small source would drown in a large one beside it.
fn nearest_neighbours(points: &[Vec<f32>]) -> Vec<(usize, usize, f32)> {
    let of = |(from, point): (usize, &Vec<f32>)| {
        let others = points.iter().enumerate().filter(|&(to, _)| to != from);
        let edges = others.map(|(to, other)| (from, to, (1.0 - dot(point, other)).max(1e-6)));
        edges.k_smallest_by(NEIGHBOURS, |a, b| a.2.total_cmp(&b.2))
    };
    let mut edges: Vec<_> = points.par_iter().enumerate().flat_map_iter(of).collect();
    let mut usual = vec![0.0; points.len()];
    let each = NEIGHBOURS.min(points.len() - 1) as f32;
    edges.iter().for_each(|&(from, _, length)| usual[from] += length / each);
    let mut degrees = vec![1e-6; points.len()];
    for (from, to, length) in &mut edges {
        *length = (-DECAY * *length / f32::sqrt(usual[*from] * usual[*to])).exp();
        degrees[*from] += *length;
        degrees[*to] += *length;
    }
    let scaled =
        |(a, b, weight): (usize, usize, f32)| (a, b, weight / f32::sqrt(degrees[a] * degrees[b]));
    edges.into_iter().map(scaled).collect()
}

/// Gives a class to those of `points` that have none, where the labels around them agree.
/// `guesses` are the classes that the starting model gives them.
pub fn propagate(points: Vec<Vec<f32>>, guesses: &[usize], classes: &mut [Option<usize>]) {
    let points = points.into_iter().map(unit).collect_vec();
    let labelled = (0..points.len()).filter_map(|at| Some((classes[at]?, at))).into_group_map();
    let present = labelled.keys().copied().sorted().collect_vec();
    let mut labels = vec![vec![0.0; present.len()]; points.len()];
    for (column, class) in present.iter().enumerate() {
        // So that a class with many labels does not swamp the others.
        let weight = 1.0 / (labelled[class].len() as f32).sqrt();
        labelled[class].iter().for_each(|&at| labels[at][column] = weight);
    }
    let (edges, mut reached) = (nearest_neighbours(&points), labels.clone());
    for _ in 0..ITERATIONS {
        let mut next = labels.clone();
        for &(from, to, weight) in &edges {
            add(&mut next[from], SPREAD * weight, &reached[to]);
            add(&mut next[to], SPREAD * weight, &reached[from]);
        }
        reached = next;
    }
    let spread_to = |at: usize| {
        let total: f32 = reached[at].iter().sum();
        let class = present[reached[at].iter().position(|&part| part > AGREEMENT * total)?];
        let known = (0..points.len()).filter(|&other| classes[other].is_some());
        let alike = known.map(|other| (other, dot(&points[at], &points[other])));
        let alike = alike.filter(|&(_, cosine)| cosine >= LIKENESS).collect_vec();
        let &(nearest, _) = alike.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        // A guess of a class that the site has no label for stands, until a label overrules it. Or a
        // site whose labels are all noise would take its first defects for noise too.
        let overrules = |&(other, _): &(usize, f32)| {
            (classes[other], guesses[other]) == (Some(class), guesses[at])
        };
        let is_free = present.contains(&guesses[at]) || alike.iter().any(overrules);
        (classes[nearest] == Some(class) && is_free).then_some(class)
    };
    let found: Vec<_> =
        (0..points.len()).into_par_iter().map(|at| classes[at].or_else(|| spread_to(at))).collect();
    classes.copy_from_slice(&found);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clusters of 20, of which the first two have one label each.
    fn spread(guesses: [usize; 60]) -> [Option<usize>; 60] {
        let point = |at: usize| {
            let mut point = vec![0.1, 0.1, 0.1, (at % 20) as f32 / 40.0];
            point[at / 20] = 1.0;
            point
        };
        let mut classes = [None; 60];
        (classes[0], classes[20]) = (Some(4), Some(1));
        propagate((0..60).map(point).collect(), &guesses, &mut classes);
        classes
    }

    #[test]
    fn a_label_fills_its_own_cluster_and_leaves_one_without_labels_alone() {
        assert_eq!(spread([1; 60])[..], [[Some(4); 20], [Some(1); 20], [None; 20]].concat());
    }

    #[test]
    fn a_guess_of_a_class_without_labels_stands_unless_a_label_overrules_it() {
        let mut guesses = [1; 60];
        guesses[5] = 3;
        assert_eq!(spread(guesses)[5], None);
        guesses[0] = 3;
        assert_eq!(spread(guesses)[5], Some(4));
    }

    #[test]
    fn a_small_source_beside_a_large_one_keeps_its_label() {
        let angle = |at: usize| if at < 5 { at as f32 * 0.01 } else { 0.3 + at as f32 * 0.003 };
        let points = (0..100).map(|at| vec![angle(at).cos(), angle(at).sin()]).collect();
        let mut classes = (0..100).map(|at| (at % 2 == 0 && at > 5).then_some(1)).collect_vec();
        classes[0] = Some(0);
        propagate(points, &[1; 100], &mut classes);
        assert_eq!(classes, [vec![Some(0); 5], vec![Some(1); 95]].concat());
    }
}
