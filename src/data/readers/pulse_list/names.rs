//! What a column's name says it holds, and in which unit.

use crate::data::Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Phase,
    Amplitude,
    Time,
    Cycle,
    /// The pulses that a row stands for.
    Count,
    /// Each of its values is a recording.
    Channel,
    /// Known to leave the meaning of the others as it is.
    Other,
    Unknown,
}

/// Each role's name, and then its other words.
const WORDS: [(Role, &str); 7] = [
    (
        Role::Phase,
        "phase angle phi φ winkel phasenwinkel phasenlage fase ángulo ângulo 위상 相位 位相",
    ),
    (
        Role::Amplitude,
        "amplitude amp ampl magnitude charge q peak level ladung pegel amplitud carga 진폭 크기 방전량 \
         幅值 幅度 放电量 振幅 電荷",
    ),
    (Role::Time, "time t timestamp zeit temps tiempo tempo 시간 时间 時間"),
    (Role::Cycle, "cycle zyklus ciclo 주기 사이클 周期"),
    (Role::Count, "count counts pulses hits occurrences quantity anzahl 횟수 개수 次数 计数 回数"),
    (Role::Channel, "channel ch chan sensor kanal canal 채널 센서 通道"),
    (
        Role::Other,
        "polarity sign width rise risetime fall duration frequency freq voltage energy temperature \
         humidity date comment remark polarität 극성 极性",
    ),
];
/// Words in brackets that are no unit.
const REMARKS: &str = "a u au arb arbitrary unit units raw adc lsb max abs pk signed utc to of";
/// Units that stand without brackets, as in `amplitude_kV`, and that no role converts.
const FOREIGN_UNITS: &str = "kv nv ma ua fc uc mw dbw dbv dbua grad gon";

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

impl Role {
    fn of_word(word: &str) -> Option<Self> {
        // Chinese, Japanese and Korean join their words.
        let matches = |known: &str| known == word || known >= "\u{3000}" && word.contains(known);
        WORDS.iter().find(|(_, words)| words.split_whitespace().any(matches)).map(|(role, _)| *role)
    }

    /// As `columns` names it.
    pub fn name(self) -> &'static str {
        let words = WORDS.iter().find(|(role, _)| *role == self && self != Self::Other);
        words.and_then(|(_, words)| words.split(' ').next()).unwrap_or("")
    }
}

/// `PhaseAngle_deg` is `phaseangle`, `phase`, `angle` and `deg`; `mV` stays whole.
pub fn words(name: &str) -> Vec<String> {
    let (name, mut words) =
        (name.replace(['µ', 'μ'], "u").replace(['°', 'º'], " deg "), Vec::<String>::new());
    for word in name.split(|c: char| !c.is_alphabetic() && c != '%').filter(|word| !word.is_empty())
    {
        // `m V` is not volts.
        if let ("v" | "c", Some(prefix)) = (&*word.to_lowercase(), words.last_mut())
            && is_in("k m u n p f", prefix)
        {
            *prefix += &word.to_lowercase();
            continue;
        }
        words.push(word.to_lowercase());
        if let Some((at, _)) = word.char_indices().skip(4).find(|(_, c)| c.is_uppercase()) {
            words.extend([word[..at].to_lowercase(), word[at..].to_lowercase()]);
        }
    }
    words
}

/// Whether any word of `text` could head a column of channels.
pub fn mentions_channels(text: &str) -> bool {
    words(text).iter().any(|word| Role::of_word(word) == Some(Role::Channel))
}

/// Whether `title` is like `Amplitude (mV)`, and not like `Peak: 40 mV`.
pub fn names_amplitudes(title: &str) -> bool {
    Column::new(0, title).role == Role::Amplitude && !title.contains(|c: char| c.is_ascii_digit())
}

#[derive(Clone)]
pub struct Column {
    /// Its position in the table.
    pub at: usize,
    pub name: String,
    pub role: Role,
    pub(super) words: Vec<String>,
}

impl Column {
    pub fn new(at: usize, name: &str) -> Self {
        let (name, words) = (name.to_owned(), words(name));
        let role = words.iter().find_map(|word| Role::of_word(word)).unwrap_or(Role::Unknown);
        let mut column = Self { at, name, role, words };
        // `CH1 (V)` holds amplitudes.
        if role == Role::Channel && column.unit().is_some() {
            column.role = Role::Unknown;
        }
        column
    }

    /// With the unit that the file's `header` gives, unless it has one of its own.
    pub fn over(mut self, header: &Self) -> Self {
        let has_unit = self.words.iter().any(|word| Role::of_word(word).is_none());
        if !has_unit && [self.role, Role::Unknown, Role::Other].contains(&header.role) {
            (self.name, self.words) = (header.name.clone(), header.words.clone());
        }
        self
    }

    /// Of amplitude.
    pub fn unit(&self) -> Option<Unit> {
        self.words.iter().rev().find_map(|word| word.parse().ok())
    }

    /// What goes with the first of `units` that the name has. Each lists its spellings.
    pub fn factor<T: Copy>(&self, units: &[(&str, T)]) -> Option<T> {
        let is_named = |spellings: &str| self.words.iter().any(|word| is_in(spellings, word));
        units.iter().find(|(spellings, _)| is_named(spellings)).map(|(_, factor)| *factor)
    }

    /// What looks like a unit, for a name in which none is understood.
    pub fn foreign_unit(&self) -> Option<String> {
        let bracketed = self.name.split_once(['(', '[', '/', '（']).map(|(_, rest)| words(rest));
        let is_unit = |word: &String| Role::of_word(word).is_none() && !is_in(REMARKS, word);
        let bare = self.words.iter().find(|word| is_in(FOREIGN_UNITS, word)).cloned();
        bare.or_else(|| bracketed?.into_iter().find(is_unit))
    }

    /// As in `column 2 ("charge")`.
    pub fn label(&self) -> String {
        let name = if self.name.is_empty() { String::new() } else { format!(" ({:?})", self.name) };
        format!("column {}{name}", self.at + 1)
    }
}
