//! Reads recordings and encodes each once, as the network's input.
//!
//! A recording is encoded by the thread that read it, so few are in memory at once, and every form
//! of one recording gives the same bits on any device.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::ranks::ranks;
use super::{Input, Origin, Profile};
use crate::data::{DataError, Entry, Kind, Loader, Reading, Recording, Result, Sequence, Source};
use crate::kernels::gather_pattern;

/// Recordings that are read together.
pub const CHUNK: usize = 32;
/// The most rows and columns of a thumbnail.
const THUMBNAIL: usize = 64;

type Hash = fn(&Recording) -> u64;

/// Clones share the values.
#[derive(Clone)]
pub struct Encoded {
    pub values: Arc<[f32]>,
    /// The recording's, or only its checksum if it comes from [`encode_to_diagnose`].
    pub fingerprint: u64,
    pub origin: Origin,
    /// A table whose kind is known only from the model's training files.
    pub presumed: bool,
    /// From a dead or saturated sensor.
    pub blank: bool,

    pub profile: Arc<Profile>,
}

/// A recording of a data set, read and encoded.
#[derive(Clone)]
pub struct Sample {
    pub entry: Entry,
    pub encoded: Encoded,
}

/// A small PRPD of what the network saw, for reports. Its first row is the lowest amplitude.
#[derive(Clone, Debug)]
pub struct Thumbnail {
    pub width: usize,
    pub shades: Vec<u8>,
    /// Whether the shades are a picture's ink, and not counts.
    pub is_ink: bool,
}

/// Reads a chunk of `entries` at a time, on all threads, and keeps what `digest` makes of each.
pub fn read_in_chunks<'a, T: Send, E: From<DataError> + Send>(
    entries: impl IntoIterator<Item = &'a Entry>,
    digest: impl Fn(&Source, Reading) -> Result<T, E> + Sync,
) -> impl Iterator<Item = Vec<(&'a Entry, Result<T, E>)>> {
    let mut loader = Loader::default();
    entries.into_iter().batching(move |entries| {
        let chunk = entries.take(CHUNK).collect_vec();
        let results = loader.map(&chunk.iter().map(|entry| &entry.source).collect_vec(), &digest);
        (!chunk.is_empty()).then(|| chunk.into_iter().zip(results).collect())
    })
}

/// Each entry with its encoded recording, or with the reason that it has none.
pub fn encode<'a>(
    entries: impl IntoIterator<Item = &'a Entry>,
    input: Input,
) -> impl Iterator<Item = (&'a Entry, Result<Encoded>)> {
    read_in_chunks(entries, move |source, reading| Encoded::new(source, &reading, input)).flatten()
}

/// As [`encode`], chunk by chunk, for recordings that are compared with no stored run. A fingerprint
/// would take as long as the rest of the encoding, so they get a checksum.
pub fn encode_to_diagnose(
    entries: &[Entry],
    input: Input,
) -> impl Iterator<Item = Vec<(&Entry, Result<Encoded>)>> + Send {
    read_in_chunks(entries, move |source, reading| {
        Encoded::hashed(source, &reading, input, Recording::checksum)
    })
}

impl Encoded {
    pub fn new(source: &Source, reading: &Reading, input: Input) -> Result<Self> {
        Self::hashed(source, reading, input, Recording::fingerprint)
    }

    fn hashed(source: &Source, reading: &Reading, input: Input, hash: Hash) -> Result<Self> {
        let presumed =
            reading.ambiguous && source.stated().is_some_and(|options| options.kind.is_none());
        let encoded = Self::read(&source.name(), &reading.recording, Some(reading), input, hash)?;
        Ok(Self { presumed, ..encoded })
    }

    /// A recording that comes from no file, and so has no unit. Errors call it `name`.
    pub fn of(name: &str, recording: &Recording, input: Input) -> Result<Self> {
        Self::read(name, recording, None, input, Recording::fingerprint)
    }

    fn read(
        name: &str,
        recording: &Recording,
        file: Option<&Reading>,
        input: Input,
        hash: Hash,
    ) -> Result<Self> {
        let hint = "train with `input` set to ranks, which takes every kind and length";

        // Counted once, for the profile and for the input.
        let by_level = recording.by_level();
        let profile = Profile::new(recording, by_level.as_ref(), file);
        let counted = by_level.map(Recording::Pattern);
        let has_cycles = matches!(recording, Recording::Sequence(_) | Recording::Pulses(_));
        let seen = counted.as_ref().filter(|_| has_cycles && input.is_prpd()).unwrap_or(recording);
        let values =
            input.values(seen).map_err(|cause| DataError::at(Path::new(name), cause, hint))?;
        Ok(Self {
            values: values.into(),
            fingerprint: hash(recording),
            origin: Origin::new(recording, file.and_then(|file| file.scale)),
            profile: Arc::new(profile),
            presumed: false,
            blank: recording.is_blank(),
        })
    }

    /// The values with the phase turned on by so many columns.
    pub fn shifted(&self, input: Input, columns: usize) -> Arc<[f32]> {
        let cell = if let Input::Raw { .. } = input { 1 } else { size_of::<f32>() };
        let (line, by) = (input.phases() * cell, columns * cell);
        let bytes = &bytemuck::cast_slice::<_, u8>(&self.values)[..input.cells() * cell];
        let mut values = Arc::<[f32]>::from(&*self.values);
        let own = bytemuck::cast_slice_mut(Arc::get_mut(&mut values).expect("not yet shared"));
        // All rows move at once, and then each takes back the end that ran into the next.
        own[by..bytes.len()].copy_from_slice(&bytes[..bytes.len() - by]);
        for (to, from) in own.chunks_mut(line).zip(bytes.chunks(line)) {
            to[..by].copy_from_slice(&from[line - by..]);
        }
        values
    }

    /// The values as the network's first layer sees them.
    pub fn unpacked(&self, input: Input) -> Vec<f32> {
        let Input::Raw { .. } = input else { return self.values.to_vec() };
        let levels = &bytemuck::cast_slice::<_, u8>(&self.values)[..input.cells()];
        levels.iter().map(|&level| f32::from(level) / 255.0).collect()
    }

    /// Each shade is the largest of the cells under it, so that no single pulse is lost.
    pub fn thumbnail(&self, input: Input) -> Thumbnail {
        if let Input::Raw { cycles, phases } = input {
            let levels = bytemuck::cast_slice(&self.values)[..input.cells()].to_vec();
            let pattern = Input::Pattern { height: THUMBNAIL, width: THUMBNAIL };
            let values = pattern.values(&Recording::Sequence(Sequence { cycles, phases, levels }));
            let values = values.expect("a pattern takes any sequence").into();
            return Self { values, ..self.clone() }.thumbnail(pattern);
        }
        let (rows, columns) = (input.cells() / input.phases(), input.phases());
        let (height, width) = (rows.min(THUMBNAIL), columns.min(THUMBNAIL));
        let mut shades = vec![0; height * width];
        let places = (0..columns).map(|column| column * width / columns).collect_vec();
        for (row, values) in self.values.chunks(columns).take(rows).enumerate() {
            let line = &mut shades[row * height / rows * width..];
            for (&at, value) in places.iter().zip(values).filter(|(_, value)| **value > 0.0) {
                line[at] = u8::max(line[at], (255.0 * value).ceil() as u8);
            }
        }
        let is_ink = self.origin.kind == Kind::Picture && matches!(input, Input::Pattern { .. });
        Thumbnail { width, shades, is_ink }
    }
}

impl Input {
    /// The recording as this input, or why it cannot be one.
    pub(crate) fn values(self, recording: &Recording) -> Result<Vec<f32>, String> {
        let mut values = vec![0.0; self.shape().words()];
        match (self, recording) {
            (Input::Ranks { height, width }, _) => values = ranks(recording, height, width),
            (Input::Pattern { height, width }, Recording::Picture(picture)) => {
                values = picture.pattern(height, width);
            }
            (Input::Pattern { width, .. }, _) => {
                let found = recording.by_level().expect("only a picture has no counts");
                gather_pattern(&found.counts, found.cycles, width, &mut values);
            }
            (Input::Raw { cycles, phases }, _) => {
                let found = recording.sequence().ok_or_else(|| {
                    format!(
                        "is a {}, and raw input needs a sequence or timed pulses",
                        recording.kind()
                    )
                })?;
                if (found.cycles, found.phases) != (cycles, phases) {
                    let shape = format!("{}×{}", found.cycles, found.phases);
                    return Err(format!("is {shape}, and the raw input is {cycles}×{phases}"));
                }
                bytemuck::cast_slice_mut(&mut values)[..self.cells()]
                    .copy_from_slice(&found.levels);
            }
            (Input::Features(_), _) => unreachable!("features come from the backbone"),
        }
        Ok(values)
    }
}
