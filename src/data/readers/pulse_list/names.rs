//! What a column's name says it holds.

/// Each role, then the other words for it in English, Korean and Chinese.
pub const ROLES: [&[&str]; 4] = [
    &["phase", "angle", "phi", "φ", "위상", "위상각", "相位", "相位角"],
    &[
        "amplitude",
        "amp",
        "ampl",
        "magnitude",
        "charge",
        "q",
        "peak",
        "level",
        "진폭",
        "크기",
        "방전량",
        "幅值",
        "幅度",
        "放电量",
    ],
    &["time", "t", "timestamp", "시간", "时间"],
    &["cycle", "주기", "사이클", "周期"],
];

/// `PhaseAngle_deg` is `phaseangle`, `phase`, `angle` and `deg`; `mV` stays whole.
pub fn words(name: &str) -> Vec<String> {
    let mut words = Vec::new();
    for word in name
        .split(|c: char| !c.is_alphabetic() && !"°%".contains(c))
        .filter(|word| !word.is_empty())
    {
        words.push(word.to_lowercase());
        if let Some((at, _)) = word.char_indices().skip(4).find(|(_, c)| c.is_uppercase()) {
            words.extend([word[..at].to_lowercase(), word[at..].to_lowercase()]);
        }
    }
    words
}

pub fn role(name: &str) -> Option<usize> {
    words(name)
        .iter()
        .find_map(|word| ROLES.iter().position(|names| names.contains(&word.as_str())))
}

pub fn is_header(names: &[String]) -> bool {
    [0, 1].iter().all(|&wanted| names.iter().any(|name| role(name) == Some(wanted)))
}

pub const NAME_COLUMNS: &str = "columns = [\"time (s)\", \"phase (deg)\", \"amplitude\"] in the file's order, with \"\" for any other";

/// A column's position, and the words of its name.
pub struct Column(pub usize, pub Vec<String>);

impl Column {
    pub fn factor(&self, units: &[(&str, f64)]) -> Option<f64> {
        units.iter().find(|(unit, _)| self.1.iter().any(|word| word == unit)).map(|unit| unit.1)
    }
}
