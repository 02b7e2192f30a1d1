//! Reads recordings and encodes each once, as the network's input.
//!
//! A recording is encoded by the thread that read it, so few are in memory at once, and every form
//! of one recording gives the same bits on any device.

use super::origin::Origin;
use crate::data::{Loader, Reading, Recording, Source};
use crate::error::{Error, Result};
use crate::kernels::gather_pattern;
use crate::train::Input;

pub struct Encoded {
    pub values: Vec<f32>,
    pub fingerprint: u64,
    pub origin: Origin,
    /// A table whose kind is known only from the model's training files.
    pub presumed: bool,
    /// From a dead or saturated sensor.
    pub blank: bool,
}

pub struct Encoder {
    input: Input,
    loader: Loader,
}

impl Encoder {
    /// How many recordings to pass at a time.
    pub const CHUNK: usize = 32;

    pub fn new(input: Input) -> Self {
        Self { input, loader: Loader::default() }
    }

    pub fn encode(&mut self, sources: &[&Source]) -> Vec<Result<Encoded>> {
        self.loader.map(sources, |source, reading| Encoded::new(source, &reading, self.input))
    }
}

impl Encoded {
    pub fn new(source: &Source, reading: &Reading, input: Input) -> Result<Self> {
        let recording = &reading.recording;
        let values = values(recording, input).map_err(|cause| {
            let hint = "train with --input pattern, which takes every kind and length";
            Error::invalid(format!("{}: {cause}", source.name()), hint)
        })?;
        Ok(Self {
            values,
            fingerprint: recording.fingerprint(),
            origin: Origin::of(reading),
            presumed: reading.ambiguous && source.stated().is_some_and(|form| form.kind.is_none()),
            blank: recording.is_blank(),
        })
    }

    /// The values with the phase turned on by so many columns.
    pub fn shifted(&self, input: Input, columns: usize) -> Vec<f32> {
        let cell = if let Input::Raw { .. } = input { 1 } else { size_of::<f32>() };
        let mut values = self.values.clone();
        let bytes = &mut bytemuck::cast_slice_mut::<_, u8>(&mut values)[..input.cells() * cell];
        bytes.chunks_mut(input.phases() * cell).for_each(|row| row.rotate_right(columns * cell));
        values
    }

    /// The values as the network's first layer sees them.
    pub fn unpacked(self, input: Input) -> Vec<f32> {
        let Input::Raw { .. } = input else { return self.values };
        let levels = &bytemuck::cast_slice::<_, u8>(&self.values)[..input.cells()];
        levels.iter().map(|&level| f32::from(level) / 255.0).collect()
    }
}

fn values(recording: &Recording, input: Input) -> Result<Vec<f32>, String> {
    let mut values = vec![0.0; input.shape().words()];
    match (input, recording) {
        (Input::Pattern { height, width }, Recording::Picture(picture)) => {
            values = picture.pattern(height, width);
        }
        (Input::Pattern { width, .. }, _) => {
            let found = recording.by_level().expect("only a picture has no counts");
            gather_pattern(&found.counts, found.cycles, width, &mut values);
        }
        (Input::Raw { cycles, phases }, _) => {
            let found = recording.sequence().ok_or_else(|| {
                format!("is a {}, and raw input needs a sequence or timed pulses", recording.kind())
            })?;
            if (found.cycles, found.phases) != (cycles, phases) {
                let shape = format!("{}×{}", found.cycles, found.phases);
                return Err(format!("is {shape}, and the raw input is {cycles}×{phases}"));
            }
            bytemuck::cast_slice_mut(&mut values)[..input.cells()].copy_from_slice(&found.levels);
        }
        (Input::Features(_), _) => unreachable!("features come from the backbone"),
    }
    Ok(values)
}
