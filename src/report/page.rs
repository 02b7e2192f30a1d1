//! What a report is made of. Every text in it is escaped by the template.

use std::io::Cursor;
use std::path::Path;

use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::{ImageFormat, RgbaImage};

use super::chart::Chart;
use crate::diagnose::Verdict;
use crate::error::Result;
use crate::files;

#[derive(Template)]
#[template(path = "report.html")]
pub struct Page {
    pub title: &'static str,
    pub facts: Vec<String>,
    pub sections: Vec<Section>,
}

/// One without blocks is left out.
pub struct Section {
    pub title: &'static str,
    pub note: String,
    pub blocks: Vec<Block>,
}

pub enum Block {
    Tiles(Vec<Tile>),
    Cards(Vec<Card>),
    Table(Table),
    Matrices(Vec<Matrix>),
    Charts(Vec<Chart>),
    Pictures(Vec<Figure>),
    /// A recording, and then those that it resembles.
    Likeness(Vec<Figure>),
    Lines(Vec<String>),
    /// Long lists of names, in small print.
    Names(Vec<String>),
    /// A CSV file's name, and its content as a `data:` address.
    Download(&'static str, String),
}

pub struct Tile {
    pub name: &'static str,
    pub value: String,
    pub detail: String,
}

/// A sensor or a recording, and what to do about it.
pub struct Card {
    pub name: String,
    pub verdict: Verdict,
    pub finding: String,
    /// What it means, and the next step.
    pub advice: [String; 2],
    /// Names and values.
    pub figures: Vec<(String, String)>,
    pub charts: Vec<Chart>,
    pub note: String,
}

pub struct Table {
    pub head: Vec<String>,
    /// The first so many columns hold names, and the rest numbers.
    pub names: usize,
    pub rows: Vec<Vec<String>>,
}

/// Rows are true classes and columns diagnosed ones.
pub struct Matrix {
    pub title: String,
    pub classes: Vec<String>,
    pub counts: Vec<Vec<usize>>,
}

/// A PRPD picture with its caption.
pub struct Figure {
    /// A `data:` address.
    pub picture: String,
    pub verdict: Option<Verdict>,
    pub title: String,
    pub detail: String,
    pub file: String,
}

impl Page {
    pub fn write(mut self, path: &Path) -> Result<()> {
        self.sections.retain(|section| !section.blocks.is_empty());
        files::replace(path, self.to_string().as_bytes())
    }
}

impl Section {
    pub fn new(title: &'static str, note: impl Into<String>) -> Self {
        Self { title, note: note.into(), blocks: Vec::new() }
    }

    /// Adds a block of `items`, if there are any.
    pub fn with<T>(
        mut self,
        block: impl FnOnce(Vec<T>) -> Block,
        items: impl IntoIterator<Item = T>,
    ) -> Self {
        let items: Vec<_> = items.into_iter().collect();
        self.blocks.extend((!items.is_empty()).then(|| block(items)));
        self
    }

    /// `head` names the columns of `names` and then those of numbers, with bars between them.
    pub fn table(
        self,
        head: &str,
        names: usize,
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        let head = head.split('|').map(String::from).collect();
        self.with(|rows| Block::Table(Table { head, names, rows }), rows)
    }

    pub fn lines(self, lines: &[String]) -> Self {
        self.with(Block::Lines, lines.iter().cloned())
    }
}

impl Matrix {
    /// Each class's cells: the count, its share of the class, and whether it is of right answers.
    fn rows(&self) -> impl Iterator<Item = (&String, Vec<(usize, f64, bool)>)> {
        self.classes.iter().zip(&self.counts).enumerate().map(|(truth, (class, row))| {
            let total = row.iter().sum::<usize>().max(1) as f64;
            let cell = |(at, &count): (usize, &usize)| (count, count as f64 / total, at == truth);
            (class, row.iter().enumerate().map(cell).collect())
        })
    }
}

pub fn embedded(media_type: &str, bytes: &[u8]) -> String {
    format!("data:{media_type};base64,{}", BASE64_STANDARD.encode(bytes))
}

/// As a `data:` address.
pub fn png(image: &RgbaImage) -> String {
    let mut png = Cursor::new(Vec::new());
    image.write_to(&mut png, ImageFormat::Png).expect("memory takes it");
    embedded("image/png", png.get_ref())
}

/// As in `1 site` and `2 sites`.
pub fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

pub fn percent(share: impl Into<f64>) -> String {
    format!("{:.1}%", 100.0 * share.into())
}

/// A table's row of names and then numbers.
pub fn row(names: &[&str], numbers: impl IntoIterator<Item: ToString>) -> Vec<String> {
    let numbers = numbers.into_iter().map(|number| number.to_string());
    names.iter().map(|&name| name.to_owned()).chain(numbers).collect()
}
