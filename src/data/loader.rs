//! Reads many recordings at once, and a file of several only once.

use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;

use super::entry::File;
use super::error::{ParseError, ParseResult};
use super::readers::{self, LazyReading};
use super::{DataError, ReadOptions, Reading, Recording, Result, Scale, Source};

/// Reads recordings on all cores.
#[derive(Default)]
pub struct Loader {
    /// The stack met last, whose next recordings may follow.
    kept: Option<Arc<Opened>>,
}

struct Opened {
    file: Arc<File>,
    /// The file's recordings under each of its sets of options.
    parts: Vec<ParseResult<Vec<LazyReading>>>,
}

impl Loader {
    /// Hands each reading to `digest` as soon as it is read, so that few are in memory at once.
    pub fn map<T: Send, E: From<DataError> + Send>(
        &mut self,
        sources: &[&Source],
        digest: impl Fn(&Source, Reading) -> Result<T, E> + Sync,
    ) -> Vec<Result<T, E>> {
        let kept = self.kept.take();
        let runs: Vec<_> = sources.chunk_by(|a, b| a.as_file() == b.as_file()).collect();
        let read_run = |(at, run): (usize, &&[&Source])| {
            let opened = run[0].as_file().map(|file| match &kept {
                Some(kept) if kept.file == *file => kept.clone(),
                _ => Arc::new(Opened::new(file)),
            });
            let one = |source: &&Source| digest(source, read(source, opened.as_deref())?);
            let results: Vec<_> = run.par_iter().map(one).collect();
            let goes_on =
                at + 1 == runs.len() && matches!(run[0], Source::File { part: Some(_), .. });
            (results, opened.filter(|_| goes_on))
        };
        let (results, mut opened): (Vec<_>, Vec<_>) =
            runs.par_iter().enumerate().with_max_len(1).map(read_run).unzip();
        self.kept = opened.pop().flatten();
        results.into_iter().flatten().collect()
    }
}

fn read(source: &Source, opened: Option<&Opened>) -> Result<Reading, DataError> {
    match source {
        Source::File { part, .. } => {
            let opened = opened.expect("a file is opened before it is read");
            opened.read(*part).map_err(|error| error.at(Path::new(&source.name())))
        }
        Source::Simulated(simulated) => {
            let recording = Recording::Sequence(simulated.sequence());
            let reading = Reading::new(recording, Some(Scale::LEVELS), Vec::new());
            Ok(Reading { format: "simulated", ..reading })
        }
    }
}

impl Source {
    /// The recording, and how it was read.
    pub fn read(&self) -> Result<Reading> {
        Loader::default().map(&[self], |_, reading| Ok(reading)).remove(0)
    }

    /// The recording alone.
    pub fn load(&self) -> Result<Recording> {
        Ok(self.read()?.recording)
    }
}

impl File {
    fn open(&self, options: &ReadOptions) -> ParseResult<Vec<LazyReading>> {
        self.misnamed.clone().map_or_else(|| readers::open(&self.path, options), Err)
    }

    /// How many recordings it holds, by its headers. One if it is unreadable, to be reported then.
    pub(super) fn count(&self) -> usize {
        let opened = self.candidates.iter().find_map(|options| self.open(options).ok());
        opened.map_or(1, |parts| parts.len())
    }
}

impl Opened {
    fn new(file: &Arc<File>) -> Self {
        let parts = file.candidates.iter().map(|options| file.open(options)).collect();
        Self { file: file.clone(), parts }
    }

    /// Every set of options that can read the recording must agree on it.
    fn read(&self, part: Option<usize>) -> ParseResult<Reading> {
        let read = |parts: &ParseResult<Vec<LazyReading>>| {
            let parts = parts.as_ref().map_err(ParseError::clone)?;
            let chosen =
                parts.get(part.unwrap_or(0)).filter(|_| part.is_some() || parts.len() == 1);
            let cause = || format!("the file holds {} recordings", parts.len());
            chosen
                .ok_or_else(|| ParseError::new(cause(), "name one as FILE#1, FILE#2 and so on"))?(
            )
        };
        let mut agreed = read(&self.parts[0]);
        for other in self.parts[1..].iter().filter_map(|parts| read(parts).ok()) {
            match &agreed {
                Err(_) => agreed = Ok(other),
                Ok(first) if first.recording == other.recording => {}
                Ok(_) => {
                    return Err(ParseError::new(
                        "the model's sites read their files differently, and it is not clear whose file this is",
                        "name its site with `Model::of_site`, or state its unit and range in dataset.toml",
                    ));
                }
            }
        }
        agreed
    }
}
