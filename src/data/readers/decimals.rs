//! Numbers as text, with a decimal point or a decimal comma.

use crate::data::error::{ParseError, ParseResult};
use crate::data::read_options::DecimalMark;

const MARKS: [char; 2] = ['.', ','];
const POWERS: [f64; 16] =
    [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];

/// Reads one file's numbers, and remembers whether its marks leave any doubt.
pub struct Decimals {
    stated: Option<usize>,
    /// The mark that goes with the file's separator.
    usual: usize,
    /// For each mark, whether some number shows that it is the decimal one.
    sure: [bool; 2],
    /// For each mark, the first number such as 1,234, in which it may group thousands.
    doubtful: [Option<(usize, String)>; 2],
}

impl Decimals {
    pub fn new(stated: Option<DecimalMark>, usual: DecimalMark) -> Self {
        let stated = stated.map(|mark| mark as usize);
        let sure = [0, 1].map(|mark| stated == Some(mark));
        Self { stated, usual: usual as usize, sure, doubtful: [None, None] }
    }

    /// Plain numbers, quickly. Fifteen digits divided by a power of ten round correctly.
    #[inline]
    pub fn plain(&self, cell: &[u8]) -> Option<f64> {
        let (sign, digits) = match cell {
            [digit @ b'0'..=b'9'] => return Some(f64::from(digit - b'0')),
            [b'-', digits @ ..] => (-1.0, digits),
            _ => (1.0, cell),
        };
        if digits.len() >= POWERS.len() || !digits.first()?.is_ascii_digit() {
            return None;
        }
        let (mut whole, mut places) = (0, None);
        for (at, &byte) in digits.iter().enumerate() {
            match byte {
                b'0'..=b'9' => whole = whole * 10 + i64::from(byte - b'0'),
                b'.' | b',' if places.is_none() && self.sure[usize::from(byte == b',')] => {
                    places = Some(digits.len() - at - 1);
                }
                _ => return None,
            }
        }
        Some(places.map_or(sign * whole as f64, |places| sign * whole as f64 / POWERS[places]))
    }

    pub fn parse(&mut self, cell: &str, line: usize) -> Option<f64> {
        let cell = cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '°'));
        if let Some(value) = self.plain(cell.as_bytes()) {
            return Some(value);
        }
        if self.sure[0]
            && let Ok(value) = cell.parse()
        {
            return Some(value);
        }
        // East Asian keyboards type digits in full width.
        let narrow = |c: char| {
            if ('！'..='～').contains(&c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c }
        };
        let cell: String = cell.replace('−', "-").chars().map(narrow).collect();
        let Some(last) = cell.rfind(MARKS) else { return cell.parse().ok() };
        let found = usize::from(cell[last..].starts_with(','));
        let repeated = cell.matches(MARKS[found]).count() > 1;
        let mark = self.stated.unwrap_or(if repeated { 1 - found } else { found });
        let (whole, fraction) = cell.split_once(MARKS[mark]).unwrap_or((&cell, ""));
        if whole.contains(MARKS[1 - mark]) && !is_grouped(whole, MARKS[1 - mark]) {
            return None;
        }
        let value = format!("{}.{fraction}", whole.replace(MARKS[1 - mark], "")).parse().ok()?;
        if is_grouped(&cell, MARKS[mark]) && self.stated.is_none() {
            self.doubtful[mark].get_or_insert((line, cell));
        } else {
            self.sure[mark] = true;
        }
        Some(value)
    }

    pub fn check(&self) -> ParseResult<()> {
        let in_doubt =
            |&mark: &usize| !self.sure[mark] && (mark != self.usual || self.sure[1 - mark]);
        let doubt = (0..2).filter(in_doubt).find_map(|mark| self.doubtful[mark].as_ref());
        doubt.map_or(Ok(()), |(line, cell)| {
            let cause = format!("{cell} on line {line} could be thousands or a fraction");
            Err(ParseError::unstated(cause, "decimal_mark = \"point\" or \"comma\""))
        })
    }
}

/// Whether `mark` could be grouping thousands.
fn is_grouped(number: &str, mark: char) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    number.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(first, rest)| {
        (1..=3).contains(&first.len())
            && digits(first)
            && !first.starts_with('0')
            && rest.split(mark).all(|group| group.len() == 3 && digits(group))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(stated: Option<DecimalMark>, cells: &[&str]) -> Option<Vec<f64>> {
        let mut decimals = Decimals::new(stated, DecimalMark::Point);
        let values = cells.iter().map(|cell| decimals.parse(cell, 1)).collect();
        decimals.check().ok().and(values)
    }

    #[test]
    fn either_mark_is_read_and_a_doubtful_one_is_not_guessed() {
        let spelt = ["12", " 12.0 ", "+12", "1.2e1", "12,00", "1,2E+01", "'12", "12°", "１２"];
        assert_eq!(read(None, &spelt).unwrap(), [12.0; 9]);
        assert_eq!(read(None, &["−1,234.5", "1.234.567"]).unwrap(), [-1234.5, 1234567.0]);
        assert_eq!(read(None, &["1,234", "0,5"]).unwrap(), [1.234, 0.5]);
        assert_eq!(read(Some(DecimalMark::Point), &["1,234"]).unwrap(), [1234.0]);
        assert_eq!(read(Some(DecimalMark::Comma), &["1,234", "1.234"]).unwrap(), [1.234, 1234.0]);
        for refused in [&["1,234", "7"][..], &["1.234", "0,5"], &["31.01.2024"], &["-"], &["."]] {
            assert_eq!(read(None, refused), None, "{refused:?}");
        }
    }
}
