//! The library's hints name settings and calls. The command line has flags for some of them.

use itertools::Itertools;

const FLAGS: &[(&str, &str)] = &[
    ("Start::Resume", "--resume"),
    ("Start::Overwrite", "--force"),
    ("Model::of_site", "--site"),
    ("Dataset::with_test", "--test"),
    ("Watch::on_alarm", "--on-alarm"),
    ("Watch::state", "--state"),
    ("data.holdout", "--holdout"),
    ("data.split", "--split"),
    ("data.name_pattern", "--name-pattern"),
    ("data.deal_to", "--sites"),
    ("verdict.max_miss", "--max-miss"),
    ("weights", "--weights"),
    ("input", "--input"),
    ("kind", "--kind"),
    ("colour_map", "--colour-map"),
    ("labeled", "--labeled"),
    ("speeds", "--speeds"),
    ("classes", "--classes"),
    ("keep_updates", "--keep-updates"),
    ("servers", "--nats"),
    ("listen", "--listen"),
];

/// Each key for reading files is a flag too.
const KEY: &str = "in dataset.toml, set";
const KEY_OR_FLAG: &str = "in dataset.toml, or with the flag of that name, set";

/// `message` with flags in its hints.
pub fn with_flags(message: &str) -> String {
    let swap = |line: String, (name, flag): &(&str, &str)| line.replace(&format!("`{name}`"), flag);
    let line = |line: &str| match line.starts_with("hint: ") {
        true => FLAGS.iter().fold(line.replace(KEY, KEY_OR_FLAG), swap),
        false => line.to_owned(),
    };
    message.lines().map(line).join("\n")
}
