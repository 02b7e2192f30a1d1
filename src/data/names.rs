//! The names of classes.

/// The folder for recordings without a class.
pub const UNLABELED: &str = "unlabeled";

/// A site with one of these names shows that the levels are the wrong way round.
pub(super) const USUAL_CLASSES: [&str; 9] = [
    "corona", "external", "floating", "internal", "noise", "particle", "surface", "void", UNLABELED,
];

pub(super) fn class_name(text: &str) -> String {
    let class = text.trim().to_lowercase();
    if class == "unlabelled" { UNLABELED.into() } else { class }
}

/// The class that a folder's name or a manifest's cell stands for.
pub fn class_of(text: &str) -> Option<String> {
    Some(class_name(text)).filter(|class| !["", UNLABELED].contains(&class.as_str()))
}
