//! Colours SQL as it is typed.

use nu_ansi_term::{Color, Style};
use querna::text::{Kind, Lexeme, lexemes};
use reedline::{Highlighter, StyledText};

use crate::words::is_keyword;

pub struct Sql;

impl Highlighter for Sql {
    fn highlight(&self, entry: &str, _cursor: usize) -> StyledText {
        let style = |kind, text| match kind {
            Kind::Word if is_keyword(text) => Color::Green.bold(),
            Kind::Text => Color::Yellow.normal(),
            Kind::Number => Color::Cyan.normal(),
            Kind::Comment => Style::new().dimmed(),
            _ => Style::new(),
        };
        StyledText {
            buffer: lexemes(entry).map(|Lexeme { kind, text, .. }| (style(kind, text), text.to_owned())).collect(),
        }
    }
}
