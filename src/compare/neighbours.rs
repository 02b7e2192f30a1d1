//! Nearest neighbours on simple features, with all sites' labels pooled: what a network must beat.

use std::collections::BTreeMap;
use std::f32::consts::TAU;

use itertools::Itertools;
use rayon::prelude::*;

use super::counts::Counts;
use crate::data::encoding::encode;
use crate::data::{Entry, Input};
use crate::error::Result;
use crate::vectors::{dot, moments};
use crate::watcher::Watcher;

const NEIGHBOURS: usize = 5;
const BANDS: usize = 16;
const PHASES: usize = 32;
/// The mean, and what repeats once and twice in a cycle.
const HARMONICS: usize = 3;
const LEAST_DEVIATION: f32 = 0.01;

/// Diagnoses `train` and `test`, all labelled, from `train`.
pub(super) fn nearest_neighbours(
    train: &[Entry],
    test: &[Entry],
    watcher: Watcher,
) -> Result<[Counts; 2]> {
    let (mut known, mut asked) = (features(train, watcher)?, features(test, watcher)?);
    let (_, deviations) = moments(&known, LEAST_DEVIATION);
    for row in known.iter_mut().chain(&mut asked) {
        row.iter_mut().zip(&deviations).for_each(|(value, deviation)| *value /= deviation);
    }
    let squares: Vec<_> = known.iter().map(|row| dot(row, row)).collect();
    let mut sizes = BTreeMap::<_, f32>::new();
    train.iter().for_each(|entry| *sizes.entry(class(entry)).or_default() += 1.0);
    let diagnose = |row: &Vec<f32>| {
        // Squared, less the row's own square, which changes no order.
        let distances =
            known.iter().zip(&squares).map(|(other, square)| square - 2.0 * dot(row, other));
        let near = distances.zip(train).k_smallest_by(NEIGHBOURS, |a, b| a.0.total_cmp(&b.0));
        // A rare class's votes count for more, as its recordings come more often in training.
        let mut votes = BTreeMap::<_, f32>::new();
        for (_, entry) in near {
            *votes.entry(class(entry)).or_default() += sizes[class(entry)].sqrt().recip();
        }
        votes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are labels").0
    };
    Ok([(train, &known), (test, &asked)].map(|(entries, rows)| {
        let (mut counts, diagnosed) = (Counts::default(), rows.par_iter().map(diagnose));
        for (entry, diagnosed) in entries.iter().zip(diagnosed.collect::<Vec<_>>()) {
            counts.add(&entry.site, class(entry), diagnosed);
        }
        counts
    }))
}

fn class(entry: &Entry) -> &str {
    entry.class.as_deref().expect("only labelled recordings are scored")
}

fn features(entries: &[Entry], watcher: Watcher) -> Result<Vec<Vec<f32>>> {
    let encoded = encode(entries, Input::Pattern { height: BANDS, width: PHASES });
    encoded
        .map(|(_, one)| {
            watcher.go_on().and(Ok(one?.values.chunks(PHASES).flat_map(harmonics).collect()))
        })
        .collect()
}

/// Their sizes alone, which turning the phase does not change.
fn harmonics(band: &[f32]) -> [f32; HARMONICS] {
    std::array::from_fn(|harmonic| {
        let along = |wave: fn(f32) -> f32| -> f32 {
            let angle = |column: usize| TAU * (harmonic * column) as f32 / PHASES as f32;
            band.iter().enumerate().map(|(column, value)| value * wave(angle(column))).sum()
        };
        along(f32::cos).hypot(along(f32::sin)) / PHASES as f32
    })
}
