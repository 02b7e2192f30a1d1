//! Users' names, made safe to print.

/// Users' names stay text: a terminal would obey the control characters in them.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

/// As [`printable`], for a name that must not pass for several lines of a table.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\u{fffd}")
}
