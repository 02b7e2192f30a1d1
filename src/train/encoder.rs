//! Reads recordings and encodes each once, as the network's input.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::input::Input;
use crate::data::{Recording, Sequence, Source};
use crate::error::{Error, Result};
use crate::graph::{Executor, Graph, LEVELS, Op, Program, Shape, Tensor};

/// Bytes of sequences that the device encodes in one run.
const RUN_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Sequence,
    Picture,
}

pub struct Encoded {
    pub values: Vec<f32>,
    pub fingerprint: u64,
    pub kind: Kind,
    /// Every cell is the same, as from a dead or saturated sensor.
    pub blank: bool,
}

pub struct Encoder<'a> {
    executor: &'a dyn Executor,
    input: Input,
    /// For the shape of sequence met last.
    counter: Option<Counter>,
}

struct Counter {
    extent: (usize, usize),
    capacity: usize,
    program: Box<dyn Program>,
    levels: Tensor,
    pattern: Tensor,
}

impl<'a> Encoder<'a> {
    /// How many recordings to pass at a time, so that few are in memory at once.
    pub const CHUNK: usize = 32;

    pub fn new(executor: &'a dyn Executor, input: Input) -> Self {
        Self { executor, input, counter: None }
    }

    /// The outer error is the device's; the inner ones are each recording's own.
    pub fn encode(&mut self, sources: &[&Source]) -> Result<Vec<Result<Encoded>>> {
        let input = self.input;
        let mut read: Vec<_> = sources.par_iter().map(|source| read(source, input)).collect();
        if let Input::Pattern { .. } = input {
            let mut sequences: Vec<_> = read
                .iter_mut()
                .flatten()
                .filter_map(|(encoded, extent)| Some(((*extent)?, encoded)))
                .collect();
            sequences.sort_by_key(|(extent, _)| *extent);
            for alike in sequences.chunk_by_mut(|a, b| a.0 == b.0) {
                self.count_pulses(alike)?;
            }
        }
        Ok(read.into_iter().map(|result| result.map(|(encoded, _)| encoded)).collect())
    }

    /// Replaces the packed bytes of sequences of one extent with their patterns.
    fn count_pulses(&mut self, sequences: &mut [((usize, usize), &mut Encoded)]) -> Result<()> {
        let extent @ (cycles, phases) = sequences[0].0;
        let shape = self.input.shape();
        let counter = match self.counter.take().filter(|counter| counter.extent == extent) {
            Some(counter) => counter,
            None => {
                let mut graph = Graph::default();
                let (levels, pattern) =
                    (graph.port(Shape::bytes(cycles * phases)), graph.port(shape));
                let counts = graph.tensor(Shape::new(LEVELS, phases, 1));
                graph.ops.push(Op::EncodePattern { levels, cycles, counts, output: pattern });
                let capacity = (RUN_BYTES / (cycles * phases)).clamp(1, Self::CHUNK);
                let program = self.executor.compile(&graph, &[], capacity)?;
                Counter { extent, capacity, program, levels, pattern }
            }
        };
        let Counter { capacity, program, levels, pattern, .. } = self.counter.insert(counter);
        for run in sequences.chunks_mut(*capacity) {
            for (slot, (_, encoded)) in run.iter().enumerate() {
                program.write(*levels, slot, &encoded.values)?;
            }
            program.run(run.len())?;
            let patterns = program.read(*pattern, run.len())?;
            for ((_, encoded), pattern) in run.iter_mut().zip(patterns.chunks(shape.words())) {
                encoded.values = pattern.to_vec();
            }
        }
        Ok(())
    }
}

/// A picture's pattern, or a sequence's packed bytes with its extent.
fn read(source: &Source, input: Input) -> Result<(Encoded, Option<(usize, usize)>)> {
    let recording = source.load()?;
    let fingerprint = recording.fingerprint();
    let misfit = |cause: String| {
        Error::invalid(
            format!("{}: {cause}", source.name()),
            "train with --input pattern, which takes both",
        )
    };
    let blank = |cells: &[u8]| cells.iter().all(|&cell| cell == cells[0]);
    match (&recording, input) {
        (Recording::Picture(picture), Input::Pattern { height, width }) => {
            let (values, blank) = (picture.pattern(height, width), blank(picture.ink()));
            Ok((Encoded { values, fingerprint, kind: Kind::Picture, blank }, None))
        }
        (Recording::Picture(_), _) => {
            Err(misfit("is a picture, and raw input needs a sequence".into()))
        }
        (Recording::Sequence(found), Input::Raw { cycles, phases })
            if (found.cycles, found.phases) != (cycles, phases) =>
        {
            let shapes = format!(
                "{}×{}, and the raw input is {cycles}×{phases}",
                found.cycles, found.phases
            );
            Err(misfit(format!("is {shapes}")))
        }
        (Recording::Sequence(Sequence { cycles, phases, levels }), _) => {
            let mut values = vec![0.0; Shape::bytes(levels.len()).words()];
            bytemuck::cast_slice_mut(&mut values)[..levels.len()].copy_from_slice(levels);
            let encoded =
                Encoded { values, fingerprint, kind: Kind::Sequence, blank: blank(levels) };
            Ok((encoded, Some((*cycles, *phases))))
        }
    }
}
