//! `strftime` and `strptime`, with DuckDB's specifiers, for every calendar.

mod read;
mod write;

pub use self::read::Pattern;
pub use self::write::TimeFormat;

/// A format has a `%` that is not supported.
#[derive(Debug, thiserror::Error)]
#[error("%{specifier} in the format '{format}'")]
pub struct UnknownSpecifier {
    specifier: String,
    format: String,
}

/// Specifiers that stand for several others.
const SHORTHANDS: [(char, &str); 7] = [
    ('c', "%Y-%m-%d %H:%M:%S"),
    ('x', "%Y-%m-%d"),
    ('F', "%Y-%m-%d"),
    ('D', "%m/%d/%y"),
    ('X', "%H:%M:%S"),
    ('T', "%H:%M:%S"),
    ('R', "%H:%M"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Item {
    Literal(char),
    /// `%d`, or without padding `%-d`.
    Field {
        letter: u8,
        is_padded: bool,
    },
    /// `%.f`: a decimal point and the fraction of a second, if there is one.
    Fraction,
}

/// Splits a format whose fields have these letters.
fn items(format: &str, letters: &str) -> Result<Vec<Item>, UnknownSpecifier> {
    let (mut found, mut characters) = (Vec::new(), format.chars());
    while let Some(character) = characters.next() {
        if character != '%' {
            found.push(Item::Literal(character));
            continue;
        }
        if let Some(rest) = characters.as_str().strip_prefix(".f") {
            found.push(Item::Fraction);
            characters = rest.chars();
            continue;
        }
        let is_padded = !characters.as_str().starts_with('-');
        let letter = characters.nth(usize::from(!is_padded));
        match (letter, SHORTHANDS.iter().find(|(short, _)| Some(*short) == letter)) {
            (_, Some((_, long))) => found.extend(items(long, letters)?),
            (Some('%'), _) => found.push(Item::Literal('%')),
            (Some(letter), _) if letters.contains(letter) => {
                found.push(Item::Field { letter: letter as u8, is_padded })
            }
            _ => return Err(UnknownSpecifier { specifier: letter.into_iter().collect(), format: format.into() }),
        }
    }
    Ok(found)
}
