//! Label propagation (Zhou et al., 2004): recordings of one source lie close together, so a label
//! spreads along a graph of nearest neighbours to the unlabelled recordings around it.

use itertools::Itertools;
use rayon::prelude::*;

use crate::diagnose::{add, dot};

const NEIGHBOURS: usize = 10;
/// What a node takes from its neighbours; the rest comes from its own label.
const SPREAD: f32 = 0.95;
const ITERATIONS: usize = 100;
/// The share of what reaches a node that one class needs.
const AGREEMENT: f32 = 0.5;
/// The least cosine between a recording and some labelled one of the class that it takes. A site
/// may have no label for the recording's true class.
const LIKENESS: f32 = 0.8;

/// Edges with their weights, scaled by the degrees of both ends.
fn nearest_neighbours(points: &[Vec<f32>]) -> Vec<(usize, usize, f32)> {
    let of = |(from, point): (usize, &Vec<f32>)| {
        let others = points.iter().enumerate().filter(|&(to, _)| to != from);
        let edges = others.map(|(to, other)| (from, to, dot(point, other).max(0.0).powi(3)));
        edges.k_largest_by(NEIGHBOURS, |a, b| a.2.total_cmp(&b.2))
    };
    let edges: Vec<_> = points.par_iter().enumerate().flat_map_iter(of).collect();
    let mut degrees = vec![1e-6; points.len()];
    for &(from, to, weight) in &edges {
        degrees[from] += weight;
        degrees[to] += weight;
    }
    let scaled =
        |(a, b, weight): (usize, usize, f32)| (a, b, weight / f32::sqrt(degrees[a] * degrees[b]));
    edges.into_iter().map(scaled).collect()
}

/// Gives a class to those of `points` that have none, where the labels around them agree.
pub fn propagate(mut points: Vec<Vec<f32>>, classes: &mut [Option<usize>]) {
    for point in &mut points {
        let length = dot(point, point).sqrt().max(f32::MIN_POSITIVE);
        point.iter_mut().for_each(|value| *value /= length);
    }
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
    for ((class, reached), point) in classes.iter_mut().zip(reached).zip(&points) {
        let best = reached.iter().position(|&part| part > AGREEMENT * reached.iter().sum::<f32>());
        let is_like =
            |class: &usize| labelled[class].iter().any(|&at| dot(point, &points[at]) >= LIKENESS);
        *class = class.or_else(|| best.map(|column| present[column]).filter(is_like));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_fills_its_own_cluster_and_leaves_one_without_labels_alone() {
        let point = |at: usize| {
            let mut point = vec![0.1, 0.1, 0.1, (at % 20) as f32 / 40.0];
            point[at / 20] = 1.0;
            point
        };
        let mut classes = [None; 60];
        (classes[0], classes[20]) = (Some(4), Some(1));
        propagate((0..60).map(point).collect(), &mut classes);
        assert_eq!(classes[..], [[Some(4); 20], [Some(1); 20], [None; 20]].concat());
    }
}
