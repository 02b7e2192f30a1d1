//! A JSON list that is printed as its items come.

use std::io::{self, Write};

#[derive(Default)]
pub struct JsonList {
    begun: bool,
}

impl JsonList {
    pub fn push(&mut self, out: &mut impl Write, item: &impl serde::Serialize) -> io::Result<()> {
        let before = if std::mem::replace(&mut self.begun, true) { "," } else { "[" };
        write!(out, "{before}\n{}", serde_json::to_string(item)?)
    }

    pub fn finish(self, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{}\n]", if self.begun { "" } else { "[" })
    }
}
