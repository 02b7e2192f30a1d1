//! What `ssafl inspect` prints below its list: the paper's Table 1, and the duplicates.

use std::collections::BTreeMap;
use std::io::{self, Write};

use crate::data::{Entry, Kind, Statistics, UNLABELED};

use crate::cli::text::one_line;

#[derive(Default)]
pub struct Summary {
    /// By site, class and kind: figures of different kinds do not compare.
    groups: BTreeMap<(String, String, Kind), Vec<Statistics>>,
    duplicates: Vec<String>,
}

impl Summary {
    /// `original` is an earlier entry with the same content.
    pub fn add(
        &mut self,
        entry: &Entry,
        laid_out: bool,
        kind: Kind,
        statistics: Statistics,
        original: Option<&Entry>,
    ) {
        let names = [&entry.site, entry.class.as_deref().unwrap_or(UNLABELED)];
        let [site, class] = names.map(|name| one_line(if laid_out { name } else { "-" }));
        self.groups.entry((site, class, kind)).or_default().push(statistics);
        self.duplicates.extend(original.map(|original| {
            let conflict =
                entry.class.as_ref().zip(original.class.as_ref()).is_some_and(|(a, b)| a != b);
            let note = if conflict { ", in another class" } else { "" };
            one_line(&format!("{} repeats {}{note}", entry.source.name(), original.source.name()))
        }));
    }

    pub fn print(&self, out: &mut impl Write) -> io::Result<()> {
        if self.groups.values().map(Vec::len).sum::<usize>() < 2 {
            return Ok(());
        }
        let names = self.groups.keys().flat_map(|(site, class, _)| [site, class]);
        let width = names.map(|name| name.chars().count()).fold(5, usize::max);
        let figures = "count  min of max  max of max  mean of mean  mean of std";
        writeln!(out, "\n{:width$}  {:width$}  {:10}  {figures}", "site", "class", "kind")?;
        for ((site, class, kind), all) in &self.groups {
            let (count, peaks) = (all.len(), || all.iter().map(|one| one.max));
            let (least, most) = (peaks().fold(f64::MAX, f64::min), peaks().fold(0.0, f64::max));
            let mean = |of: fn(&Statistics) -> f64| all.iter().map(of).sum::<f64>() / count as f64;
            let (mean, std) = (mean(|one| one.mean), mean(|one| one.std));
            write!(out, "{site:width$}  {class:width$}  {kind:10}  {count:5}  ")?;
            writeln!(out, "{least:10.0}  {most:10.0}  {mean:12.3}  {std:11.3}")?;
        }
        writeln!(out, "\nduplicates: {}", self.duplicates.len())?;
        self.duplicates.iter().try_for_each(|line| writeln!(out, "  {line}"))
    }
}
