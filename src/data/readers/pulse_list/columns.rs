//! The role of each column of a pulse list, by its header and by `columns`.

use itertools::Itertools;

use super::names::{Column, Role};
use crate::data::ReadOptions;
use crate::data::error::{ParseError, ParseResult};
use crate::data::read_options::TableKind;

/// A wider table is a sequence or a pattern.
pub const MOST_COLUMNS: usize = 15;
const NAMES: &str = "\"phase\", \"amplitude\", \"time\", \"cycle\", \"count\", \"channel\", or \"\" to leave one out";

/// A column's cells.
pub enum Cells<'a> {
    Numbers(Vec<f64>),
    Texts(Vec<&'a str>),
}

pub struct Columns(Vec<Column>);

/// How to name the columns of a table that is `width` wide.
pub fn naming_hint(width: usize) -> String {
    format!("columns to {width} names in the file's order, each of them {NAMES}")
}

impl Columns {
    /// `header` starts at the column `first`.
    pub fn named(header: &[impl AsRef<str>], first: usize) -> Self {
        let columns = header.iter().zip(first..).map(|(name, at)| Column::new(at, name.as_ref()));
        let mut columns = Self(columns.collect());
        // A unit alone names a column that no other is named for.
        let is_angle = |column: &Column| column.factor(&[("deg degree degrees rad", ())]).is_some();
        let is_amplitude = |column: &Column| column.unit().is_some();
        for (role, fits) in
            [(Role::Phase, &is_angle as &dyn Fn(&Column) -> bool), (Role::Amplitude, &is_amplitude)]
        {
            let is_free = |column: &Column| matches!(column.role, Role::Unknown | Role::Other);
            if columns.of(role).is_none() {
                columns
                    .0
                    .iter_mut()
                    .filter(|column| is_free(column) && fits(column))
                    .for_each(|column| column.role = role);
            }
        }
        columns
    }

    /// Whether the names are those of a pulse list.
    pub fn is_complete(&self) -> bool {
        self.of(Role::Amplitude).and(self.of(Role::Phase).or(self.of(Role::Time))).is_some()
    }

    /// Whether `options` say that a table of `width` numbers is a pulse list.
    pub fn are_stated(options: &ReadOptions, width: usize) -> bool {
        (2..=MOST_COLUMNS).contains(&width)
            && (options.columns.is_some() || options.kind == Some(TableKind::Pulses))
    }

    /// With the names that `options` state in place of the header's.
    pub fn stated(mut self, options: &ReadOptions) -> ParseResult<Self> {
        let is_bare = self.0.iter().all(|column| column.name.is_empty());
        let usual = ["phase", "amplitude", "time"].map(String::from);
        let names = match &options.columns {
            Some(names) => &names[..],
            None if is_bare => usual.get(..self.0.len()).unwrap_or_default(),
            None => &[],
        };
        if names.len() > self.0.len() {
            let cause = format!(
                "columns has {} names, but the table has {} columns",
                names.len(),
                self.0.len()
            );
            return Err(ParseError::unstated(cause, &naming_hint(self.0.len())));
        }
        for (column, stated) in self.0.iter_mut().zip(Self::named(names, 0).0) {
            *column = match stated.name.trim() {
                "" => Column { role: Role::Other, ..column.clone() },
                _ => Column { at: column.at, ..stated }.over(column),
            };
        }
        Ok(self)
    }

    /// The position of the amplitudes.
    pub fn amplitudes(&self) -> Option<usize> {
        self.of(Role::Amplitude).map(|column| column.at)
    }

    pub fn all(&self) -> &[Column] {
        &self.0
    }

    pub fn of(&self, role: Role) -> Option<&Column> {
        self.0.iter().find(|column| column.role == role)
    }

    /// The line of `dataset.toml` that gives `changed` a new name, and keeps the others' roles.
    pub fn renaming(&self, changed: &Column, name: &str) -> String {
        let name_of = |column: &Column| match column.role {
            _ if column.at == changed.at => name.to_owned(),
            role if role == Role::Unknown
                || role == Column::new(0, &column.name).role && role != Role::Other =>
            {
                if column.name.is_empty() { "unknown".to_owned() } else { column.name.clone() }
            }
            role => role.name().to_owned(),
        };
        format!(
            "columns = [{}]",
            self.0.iter().map(|column| format!("{:?}", name_of(column))).join(", ")
        )
    }

    /// Each role has one column at most, and none that is needed is missing.
    pub fn check(&self) -> ParseResult<()> {
        let used = self.0.iter().filter(|column| !column.role.name().is_empty());
        if let Some([a, b]) = used.array_combinations().find(|[a, b]| a.role == b.role) {
            let cause =
                format!("{} and {} could both be the {}", a.label(), b.label(), a.role.name());
            return Err(ParseError::unstated(cause, &naming_hint(self.0.len())));
        }
        if self.is_complete() {
            return Ok(());
        }
        let missing =
            if self.of(Role::Amplitude).is_some() { Role::Phase } else { Role::Amplitude };
        let cause = format!("no column is named as the {} of a pulse list", missing.name());
        let unknown = self.0.iter().filter(|column| column.role == Role::Unknown).exactly_one();
        let has_other = missing == Role::Phase || self.of(Role::Phase).is_some();
        Err(match unknown.ok().filter(|_| has_other) {
            Some(column) => {
                let line = self.renaming(column, missing.name());
                ParseError::unstated(cause, &format!("{line} if {} holds it", column.label()))
            }
            None => ParseError::unstated(cause, &naming_hint(self.0.len())),
        })
    }

    /// Refuses a column that could hold counts of pulses or tell recordings apart.
    pub fn check_unknown(&self, column: &Column, cells: &Cells) -> ParseResult<()> {
        let roles = match cells {
            Cells::Numbers(values) => {
                let is_whole = values.iter().all(|value| *value >= 0.0 && value.fract() == 0.0);
                let is_index = values.is_sorted_by(|a, b| a < b);
                let varies = !values.iter().all_equal();
                (is_whole && varies && !is_index).then_some(&[Role::Count, Role::Channel][..])
            }
            Cells::Texts(texts) => {
                let kinds = texts.iter().unique().take(17).count();
                ((2..=16).contains(&kinds) && 2 * kinds <= texts.len())
                    .then_some(&[Role::Channel][..])
            }
        };
        let Some(roles) = roles else { return Ok(()) };
        let choice = |role: &Role| {
            let meaning =
                if *role == Role::Count { "counts pulses" } else { "tells recordings apart" };
            format!("{} if it {meaning}", self.renaming(column, role.name()))
        };
        Err(ParseError::unstated(
            format!("{} is not understood, and could change what the rows mean", column.label()),
            &format!(
                "{}, or {} to leave it out",
                roles.iter().map(choice).join(", "),
                self.renaming(column, "")
            ),
        ))
    }
}
