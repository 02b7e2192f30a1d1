//! The files that `ssafl inspect` writes: pictures, and the network's input.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};

use crate::data::Input;
use crate::data::encoding::Encoded;
use crate::data::{Entry, Source, plot};
use anyhow::{Context, Result, ensure};
use image::{ImageFormat, RgbaImage};
use npyz::{NpyWriter, WriterBuilder};
use tempfile::TempPath;

/// Recordings in one picture.
const MOST_ROWS: usize = 64;

/// Refuses to write over a recording.
fn check_target(out: &Path, entries: &[Entry]) -> Result<()> {
    let Ok(target) = out.canonicalize() else { return Ok(()) };
    let mut read = entries.iter().filter_map(|entry| entry.source.path()?.canonicalize().ok());
    ensure!(
        !read.any(|path| path == target || path.parent() == Some(&target)),
        "{}: is, or holds, a recording that is being read\nhint: write somewhere else",
        out.display()
    );
    Ok(())
}

fn make_folder_of(path: &Path) -> Result<&Path> {
    let folder = path.parent().unwrap_or(Path::new(""));
    fs::create_dir_all(folder).with_context(|| folder.display().to_string())?;
    Ok(folder)
}

pub struct Pictures {
    out: PathBuf,
    /// The rows so far, if `out` is one picture and not a folder.
    rows: Option<Vec<Vec<RgbaImage>>>,
    count: usize,
}

impl Pictures {
    pub fn new(out: PathBuf, entries: &[Entry]) -> Result<Self> {
        check_target(&out, entries)?;
        let single = out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png"));
        ensure!(
            !single || entries.len() <= MOST_ROWS,
            "one picture holds up to {MOST_ROWS} recordings, and these are {}\nhint: give --png a folder",
            entries.len()
        );
        Ok(Self { out, rows: single.then(Vec::new), count: 0 })
    }

    pub fn add(&mut self, source: &Source, panels: Vec<RgbaImage>) -> Result<()> {
        self.count += 1;
        if let Some(rows) = &mut self.rows {
            rows.push(panels);
            return Ok(());
        }
        // Numbered, as folders repeat names; shortened to stay within a file name's 255 bytes.
        let name = PathBuf::from(source.name());
        let name = name.file_name().unwrap_or_default().to_string_lossy();
        save(&self.out.join(format!("{:04}-{name:.60}.png", self.count)), &[panels])
    }

    pub fn finish(self) -> Result<()> {
        self.rows.filter(|rows| !rows.is_empty()).map_or(Ok(()), |rows| save(&self.out, &rows))
    }
}

fn save(path: &Path, rows: &[Vec<RgbaImage>]) -> Result<()> {
    make_folder_of(path)?;
    plot::sheet(rows)
        .save_with_format(path, ImageFormat::Png)
        .with_context(|| path.display().to_string())
}

/// A `.npy` file that appears only when it is whole.
pub struct InputsFile {
    out: PathBuf,
    input: Input,
    writer: NpyWriter<f32, BufWriter<File>>,
    partial: TempPath,
}

impl InputsFile {
    pub fn new(out: PathBuf, input: Input, entries: &[Entry]) -> Result<Self> {
        check_target(&out, entries)?;
        let partial =
            tempfile::Builder::new().make_in(make_folder_of(&out)?, |path| File::create_new(path));
        let (file, partial) = partial.with_context(|| out.display().to_string())?.into_parts();
        let shape = [entries.len(), 1, input.cells() / input.phases(), input.phases()]
            .map(|side| side as u64);
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
        Ok(Self { out, input, writer: options.writer(BufWriter::new(file)).begin_nd()?, partial })
    }

    pub fn add(&mut self, encoded: Encoded) -> Result<()> {
        self.writer
            .extend(encoded.unpacked(self.input))
            .with_context(|| self.out.display().to_string())
    }

    pub fn finish(self) -> Result<()> {
        let place = || self.out.display().to_string();
        self.writer.finish().with_context(place)?;
        crate::files::rename(&self.partial, &self.out).with_context(place)
    }
}
