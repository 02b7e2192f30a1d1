//! The names of classes, sites and groups, however they are spelt.

use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// The folder for recordings without a class.
pub const UNLABELED: &str = "unlabeled";

pub(super) const USUAL_CLASSES: [&str; 9] = [
    "corona", "external", "floating", "internal", "noise", "particle", "surface", "void", UNLABELED,
];

/// The same for names that differ only in case, in width, in spaces at their ends, or in how Unicode composes
/// their letters, as between macOS and Windows.
pub fn folded(name: &str) -> String {
    name.trim_matches(|c: char| c.is_whitespace() || c.is_control()).to_lowercase().nfkc().collect()
}

pub(super) fn class_name(text: &str) -> String {
    let class = folded(text);
    if class == "unlabelled" { UNLABELED.into() } else { class }
}

/// The class that a folder's name or a manifest's cell stands for.
pub fn class_of(text: &str) -> Option<String> {
    Some(class_name(text)).filter(|class| !["", UNLABELED].contains(&class.as_str()))
}

/// Gives each name the spelling in which it was first met.
#[derive(Default)]
pub(super) struct Spellings(HashMap<String, String>);

impl Spellings {
    pub fn of(&mut self, name: &str) -> String {
        self.0.entry(folded(name)).or_insert_with(|| name.nfc().collect()).clone()
    }
}

/// Whether a cell says that the class is not known.
pub(super) fn is_doubt(class: &str) -> bool {
    const WORDS: [&str; 12] = [
        "unknown", "unsure", "unclear", "not sure", "maybe", "skip", "todo", "tbd", "n/a", "na",
        "#n/a", "nan",
    ];
    class.contains(['?', '？']) || !class.contains(char::is_alphanumeric) || WORDS.contains(&class)
}

/// Whether one slip of the finger turns `meant` into `typed`. Classes such as `type a` and `type b`,
/// or `void1` and `void2`, differ on purpose.
pub(super) fn is_slip(typed: &str, meant: &str) -> bool {
    let is_word =
        |name: &str| name.chars().count() >= 3 && name.chars().all(|c| c.is_ascii_alphabetic());
    is_word(typed) && is_word(meant) && meant.len() >= 4 && strsim::osa_distance(typed, meant) == 1
}
