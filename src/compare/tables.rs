//! A comparison in words and tables, for the terminal and the report alike.

use itertools::Itertools;

use super::summary::{Comparison, Spread, Summary};

pub struct Table {
    pub title: &'static str,
    /// The columns' names, with bars between them.
    pub head: &'static str,
    /// The first so many columns hold names, and the rest numbers.
    pub names: usize,
    pub rows: Vec<Vec<String>>,
}

fn row<const N: usize>(name: &str, figures: [Spread; N]) -> Vec<String> {
    std::iter::once(name.to_owned()).chain(figures.map(|figure| figure.to_string())).collect()
}

impl Comparison {
    /// What the figures rest on.
    pub fn conditions(&self) -> [String; 2] {
        let Self { seeds, labeled, split, device, speeds, .. } = self;
        let speeds = speeds.iter().map(|(site, speed)| format!("{site} {speed}")).join(", ");
        [
            format!("Mean ± standard deviation over seeds {}.", seeds.iter().join(", ")),
            format!("Split: {split}; labelled share: {labeled}; speeds: {speeds}; on {device}."),
        ]
    }

    pub fn tables(&self) -> [Table; 3] {
        let overall = self.by_method(|one| {
            let (all, times) = (&one.overall, [one.simulated_time, one.real_seconds]);
            let scores = [all.train_accuracy, all.accuracy, all.balanced_accuracy, all.macro_f1];
            let scores = scores.iter().map(Spread::to_string);
            vec![scores.chain(times.map(|time| format!("{time:.0}"))).collect()]
        });
        let sites = self.by_method(|one| {
            (one.sites.iter())
                .map(|(name, of)| row(name, [of.train_accuracy, of.accuracy, of.balanced_accuracy]))
                .collect()
        });
        let classes = self.by_method(|one| {
            let classes = one.overall.classes.iter();
            classes.map(|(name, of)| row(name, [of.precision, of.recall, of.f1])).collect()
        });
        let methods = "method|train|test|balanced|macro F1|simulated time|seconds";
        [
            ("Methods (the paper's Table 4)", methods, 1, overall),
            ("Sites (Table 5)", "method|site|train|test|balanced", 2, sites),
            ("Classes (Table 6)", "method|class|precision|recall|F1", 2, classes),
        ]
        .map(|(title, head, names, rows)| Table { title, head, names, rows })
    }

    /// Each method's `rows`, with its name before the first.
    pub fn by_method(&self, rows: impl Fn(&Summary) -> Vec<Vec<String>>) -> Vec<Vec<String>> {
        let named = |summary: &Summary| {
            let mut name = summary.method.name();
            let rows = rows(summary).into_iter();
            rows.map(move |cells| [vec![std::mem::take(&mut name)], cells].concat())
        };
        self.methods.iter().flat_map(named).collect()
    }
}
