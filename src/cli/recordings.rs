//! The flags that say which recordings to train and test on.

use std::path::PathBuf;

use crate::data::{ReadOptions, Split};
use crate::pipeline::{Dataset, Settings};
use anyhow::{Result, ensure};

#[derive(clap::Args)]
pub struct Recordings {
    /// DATA/SITE/CLASS/file or, for one site, DATA/CLASS/file; or a manifest. The class `unlabeled` has no labels.
    data: PathBuf,
    /// Scores on this folder instead of a share of DATA.
    #[arg(long, value_name = "DATA")]
    test: Option<PathBuf>,
    /// Deals a one-site folder out to N simulated sites.
    #[arg(long, value_name = "N")]
    sites: Option<u16>,
    /// Reads a group and a date from each file name, as in '{group}_{date}_{channel}'.
    #[arg(long, value_name = "PATTERN")]
    name_pattern: Option<String>,
    /// group, date or random [default: the strictest that the data allows]
    #[arg(long)]
    split: Option<Split>,
    /// The share to hold out for testing [default: 0.1]
    #[arg(long, value_name = "SHARE")]
    holdout: Option<f64>,
    /// Goes on without the files that cannot be read.
    #[arg(long)]
    skip_unreadable: bool,
    #[command(flatten)]
    form: ReadOptions,
}

impl Recordings {
    /// Lays the flags over `settings`, and lists the data and the separate test data.
    pub fn scan(self, settings: &mut Settings) -> Result<Dataset> {
        ensure!(
            self.test.is_none() || self.holdout.is_none_or(|share| share == 0.0),
            "--test takes the place of a held-out share\nhint: leave out --holdout, or make it 0 to train on the validation recordings too"
        );
        let own = &mut settings.data;
        own.deal_to = self.sites.map(usize::from).or(own.deal_to);
        own.name_pattern = self.name_pattern.or(own.name_pattern.take());
        own.split = self.split.or(own.split);
        own.holdout = self.holdout.unwrap_or(own.holdout);
        own.skip_unreadable |= self.skip_unreadable;
        own.form = self.form.over(&own.form);
        let data = Dataset::load(&self.data, settings)?;
        Ok(self.test.iter().try_fold(data, |data, test| data.with_test(test, settings))?)
    }
}
