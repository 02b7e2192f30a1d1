//! Zip archives, which `.npz` and `.xlsx` files are.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use zip::ZipArchive;

use crate::data::error::{ParseError, ParseResult};
use crate::data::limits;

pub struct Archive(ZipArchive<BufReader<File>>);

fn damaged(error: impl std::fmt::Display) -> ParseError {
    ParseError::damaged(format!("it cannot be unpacked: {error}"))
}

impl Archive {
    /// Refuses one whose members claim more than the limit.
    pub fn open(path: &Path) -> ParseResult<Self> {
        let mut zip = ZipArchive::new(BufReader::new(File::open(path)?)).map_err(damaged)?;
        limits::check_count("members", zip.len(), limits::RECORDINGS)?;
        let mut size = 0u64;
        for index in 0..zip.len() {
            size = size.saturating_add(zip.by_index_raw(index).map_err(damaged)?.size());
        }
        limits::check_bytes("unpacks to", size)?;
        Ok(Self(zip))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A member's name, its claimed size, and at most a byte more than that of its content.
    pub fn member(&mut self, index: usize) -> ParseResult<(String, u64, impl Read + '_)> {
        let member = self.0.by_index(index).map_err(damaged)?;
        let (name, size) = (String::from_utf8_lossy(member.name_raw()).into_owned(), member.size());
        Ok((name, size, member.take(size + 1)))
    }

    /// Checks every member's size and checksum, for a library that would read on past either.
    pub fn verify(&mut self) -> ParseResult<()> {
        for index in 0..self.len() {
            let (name, size, mut content) = self.member(index)?;
            let found = io::copy(&mut content, &mut io::sink());
            if found.map_err(|error| damaged(format!("{name}: {error}")))? != size {
                return Err(damaged(format!("{name} does not have the size that it claims")));
            }
        }
        Ok(())
    }
}
