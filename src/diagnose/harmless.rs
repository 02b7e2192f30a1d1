//! Which classes are no defects.

use itertools::Itertools;

use crate::error::{Error, Result};

/// Names that say by themselves that a class is a defect.
const DEFECTS: [&str; 10] = [
    "corona",
    "floating",
    "particle",
    "surface",
    "void",
    "internal",
    "protrusion",
    "insulation",
    "treeing",
    "defect",
];
/// Words that often name a class without a defect, but not always.
const QUIET_WORDS: [&str; 20] = [
    "background",
    "healthy",
    "quiet",
    "clean",
    "good",
    "ok",
    "no",
    "non",
    "none",
    "nopd",
    "noise",
    "normal",
    "baseline",
    "interference",
    "정상",
    "노이즈",
    "잡음",
    "正常",
    "噪声",
    "ノイズ",
];

pub fn usual_harmless() -> Vec<String> {
    vec!["noise".into(), "normal".into()]
}

/// The names that are harmless, where `stated` has the list of each `dataset.toml` that gives one.
/// Where these differ, only what all of them name is.
pub fn agreed_harmless(stated: &[Vec<String>]) -> Vec<String> {
    let Some((first, others)) = stated.split_first() else { return usual_harmless() };
    first.iter().filter(|name| others.iter().all(|other| other.contains(name))).cloned().collect()
}

/// Refuses `classes` of which it is not clear which are harmless. They are those of a whole run:
/// one site may well have only defects.
pub fn check_harmless(classes: &[String], stated: &[Vec<String>]) -> Result<()> {
    let harmless = agreed_harmless(stated);
    let has_harmless = classes.iter().any(|class| harmless.contains(class));
    let all_are_defects = !stated.is_empty() && stated.iter().all(Vec::is_empty);
    let may_be_misspelt =
        harmless.iter().any(|name| !classes.contains(name) && !usual_harmless().contains(name));
    let sounds_quiet = |class: &str| {
        class.split(|letter: char| !letter.is_alphabetic()).any(|word| QUIET_WORDS.contains(&word))
    };
    let is_unclear = |class: &&String| match has_harmless {
        true => {
            (stated.is_empty() || may_be_misspelt)
                && !harmless.contains(class)
                && sounds_quiet(class)
        }
        false => !all_are_defects && !DEFECTS.contains(&class.as_str()),
    };
    let unclear = classes.iter().filter(is_unclear).collect_vec();
    let Some(example) = unclear.iter().find(|class| sounds_quiet(class)).or(unclear.first()) else {
        return Ok(());
    };
    let example = classes.iter().filter(|class| class == example || harmless.contains(class));
    let same = if stated.len() > 1 { ", the same in each such file" } else { "" };
    Err(Error::invalid(
        format!(
            "it is not clear which of these classes are harmless, and which are defects: {unclear:?}"
        ),
        format!(
            "list the harmless classes in dataset.toml in the data's folder{same}, as in harmless = {:?}; write harmless = [] if all are defects",
            example.collect_vec()
        ),
    ))
}
