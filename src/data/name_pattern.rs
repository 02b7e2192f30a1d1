//! A recording's group and date, read from its file name.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use regex::Regex;

use super::error::{ParseError, ParseResult};
use super::{DataError, Result, date};

/// A template such as `{group}_{date}_{channel}`. Fields with other names match any text.
#[derive(Clone, Debug)]
pub struct NamePattern {
    text: String,
    regex: Regex,
}

impl FromStr for NamePattern {
    type Err = DataError;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause: &str| {
            let hint = "write it like '{group}_{date}_{channel}'";
            DataError::setting(format!("the name pattern '{text}' {cause}"), hint)
        };
        let literal = |part: &str| match part.contains('}') {
            true => Err(refuse("has a } without a {")),
            false => Ok(regex::escape(part)),
        };
        let count = |field| text.matches(field).count();
        match count("{group}").max(count("{date}")) {
            0 => return Err(refuse("has neither {group} nor {date}")),
            1 => {}
            _ => return Err(refuse("repeats {group} or {date}")),
        }
        if text.contains("}{") {
            return Err(refuse("has two fields with nothing between them"));
        }

        let mut parts = text.split('{');
        let mut expression = literal(parts.next().unwrap_or_default())?;
        for part in parts {
            let (field, rest) =
                part.split_once('}').ok_or_else(|| refuse("has a { without a }"))?;
            expression += match field {
                "group" => "(?<group>.+?)",
                "date" => date::IN_NAME,
                _ => ".+?",
            };
            expression += &literal(rest)?;
        }
        let regex = Regex::new(&format!("^{expression}$")).map_err(|_| refuse("is too long"))?;
        Ok(Self { text: text.to_owned(), regex })
    }
}

impl fmt::Display for NamePattern {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl NamePattern {
    pub(crate) fn date_of(&self, path: &Path) -> Option<String> {
        self.group_and_date(path).ok()?.1
    }

    pub(super) fn group_and_date(
        &self,
        path: &Path,
    ) -> ParseResult<(Option<String>, Option<String>)> {
        // The pattern may spell out the extension.
        let names = [path.file_stem(), path.file_name()];
        let names = names.map(|name| name.unwrap_or_default().to_string_lossy());
        let fields = names.iter().find_map(|name| self.regex.captures(name)).ok_or_else(|| {
            let hint = format!("rename the file or change the pattern; {}", date::FORMATS);
            ParseError::new(format!("the name does not match '{self}'"), hint)
        })?;
        let group = fields.name("group").map(|group| group.as_str().to_owned());
        if group.as_ref().is_some_and(|group| group.contains('\u{fffd}')) {
            return Err(ParseError::new("the group in its name is not UTF-8", "rename the file"));
        }
        let impossible = || ParseError::new("the date in its name is impossible", date::FORMATS);
        let date =
            fields.name("year").map(|_| date::iso(&fields).ok_or_else(impossible)).transpose()?;
        Ok((group, date))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: &str = "{group}_{date}_{channel}";

    fn fields(pattern: &str, name: &str) -> Result<String> {
        let found = pattern.parse::<NamePattern>()?.group_and_date(Path::new(name));
        let (group, date) = found.map_err(|error| error.at(Path::new(name)))?;
        Ok(format!("{}|{}", group.unwrap_or_default(), date.unwrap_or_default()))
    }

    #[test]
    fn names_give_groups_and_iso_dates() {
        for (pattern, name, expected) in [
            (USUAL, "void/41_20240131-005545_2.png", "41|2024-01-31T00:55:45"),
            (USUAL, "bay_7_2024_01_31_2.npy", "bay_7|2024-01-31"),
            ("{date} ({group}).npy", "2024-01-31T0905 (a).npy", "a|2024-01-31T09:05:00"),
            ("{group}-{n}", "a-1-2.npy", "a|"),
        ] {
            assert_eq!(fields(pattern, name).unwrap(), expected);
        }
    }

    #[test]
    fn bad_patterns_names_and_dates_are_refused() {
        for (pattern, name, cause) in [
            (USUAL, "scan.png", "scan.png: the name does not match"),
            (USUAL, "a_31-01-2024_1.png", "year, month, day"),
            (USUAL, "a_2024-1-5_1.png", "year, month, day"),
            (USUAL, "a_20012024_1.png", "impossible"),
            (USUAL, "a_20240131-250000_1.png", "impossible"),
            (USUAL, "a_20240231_1.png", "impossible"),
            (USUAL, "a_20230229_1.png", "impossible"),
            ("{device}", "", "neither"),
            ("{group}_{group}", "", "repeats"),
            ("{group}{date}", "", "nothing between"),
            ("{group}_{date", "", "{ without a }"),
            ("{group}_date}", "", "} without a {"),
        ] {
            let message = fields(pattern, name).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
