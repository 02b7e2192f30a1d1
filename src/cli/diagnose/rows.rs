//! Standard output, as lines, JSON or CSV.

use std::io::{self, Write, stdout};

use crate::data::guarded;
use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::cli::json_list::JsonList;
use crate::cli::text::one_line;

/// A probability for each class follows them, and then the last ones.
const COLUMNS: &str = "file error class confidence defect_probability unfamiliar verdict";
const LAST_COLUMNS: &str = "novelty sources learned_from reason group date measurements.peak \
                            measurements.unit measurements.pulses_per_s measurements.noise_floor \
                            warning";
const SENSOR_COLUMNS: &str = "group verdict class defect_probability trend recordings defect review \
                              no_defect unfamiliar first_date last_date learned_from reason \
                              activity defect_since silent_days file measurements.peak \
                              measurements.unit measurements.pulses_per_s measurements.noise_floor";

/// Standard output. Where more is wanted than the rows, a reader such as `head` that has had enough
/// does not end the work.
pub struct Output {
    pub outlasts_reader: bool,
}

impl Output {
    fn forgive<T>(&self, result: io::Result<T>, instead: T) -> io::Result<T> {
        match result {
            Err(error) if self.outlasts_reader && error.kind() == io::ErrorKind::BrokenPipe => {
                Ok(instead)
            }
            result => result,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.forgive(stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.forgive(stdout().flush(), ())
    }
}

pub struct Rows {
    out: Output,
    list: Option<JsonList>,
    /// Where a row's JSON has each CSV column.
    columns: Option<Vec<[String; 2]>>,
}

impl Rows {
    pub fn new(
        mut out: Output,
        json: bool,
        csv: bool,
        by_group: bool,
        classes: &[String],
    ) -> Result<Self> {
        let path = |name: &str| {
            <[&str; 2]>::from(name.split_once('.').unwrap_or((name, ""))).map(String::from)
        };
        let keys = |names: &'static str| names.split(' ').map(path);
        let each_class = classes.iter().map(|class| ["probabilities".into(), class.clone()]);
        let columns: Vec<[String; 2]> = match by_group {
            true => keys(SENSOR_COLUMNS).collect(),
            false => keys(COLUMNS).chain(each_class).chain(keys(LAST_COLUMNS)).collect(),
        };

        if csv {
            let name = |[key, inner]: &[String; 2]| match key.as_str() {
                "probabilities" => format!("p_{inner}"),
                "measurements" => inner.clone(),
                _ => key.clone(),
            };
            write_row(&mut out, columns.iter().map(name))?;
        }
        Ok(Self { out, list: json.then(JsonList::default), columns: csv.then_some(columns) })
    }

    pub fn push(&mut self, item: &impl Serialize, line: Option<String>) -> Result<()> {
        if let Some(list) = &mut self.list {
            list.push(&mut self.out, item)?;
        } else if let Some(columns) = &self.columns {
            // Through text, which gives an f32 its shortest digits.
            let item: Value = serde_json::to_string(item)?.parse()?;
            let cell = |[key, inner]: &[String; 2]| match item[key].get(inner).unwrap_or(&item[key])
            {
                Value::Null => String::new(),
                Value::String(text) => guarded(text),
                Value::Array(names) => guarded(&names.iter().filter_map(Value::as_str).join("+")),
                other => other.to_string(),
            };
            write_row(&mut self.out, columns.iter().map(cell))?;
        } else if let Some(line) = line {
            writeln!(self.out, "{}", one_line(&line))?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.list.map(|list| list.finish(&mut self.out)).transpose()?;
        self.out.flush()
    }
}

fn write_row(out: &mut impl Write, cells: impl Iterator<Item = String>) -> Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells)?;
    Ok(out.write_all(&writer.into_inner()?)?)
}
