//! Reads the slots of the two kinds of template.

use super::slot::Slot;

const KINDS: &str = "sdiuxXobBcfFeEgGLn";

/// What follows a `%`.
pub(super) fn printf_slot(cursor: &mut Cursor) -> Option<Slot> {
    let mut ahead = Cursor(cursor.0);
    let argument = ahead.number(4).filter(|&number| number > 0 && ahead.eat('$')).inspect(|_| *cursor = ahead);
    let mut slot = Slot { argument, alignment: Some('>'), wraps_negatives: true, ..Slot::default() };
    while let Some(flag) = cursor.one_of("-+ #0,_'") {
        match flag {
            '-' => slot.alignment = Some('<'),
            '+' | ' ' => slot.plus = slot.plus.max(Some(flag)),
            '#' => slot.is_alternate = true,
            '0' => slot.has_zeros = true,
            separator => slot.separator = Some(separator),
        }
    }
    slot.takes_width = cursor.eat('*');
    slot.width = cursor.number(6).unwrap_or(0);
    let has_point = cursor.eat('.');
    slot.places = has_point.then(|| cursor.number(3)).flatten();
    while cursor.one_of("hljztL").is_some() {}
    slot.kind = Some(cursor.one_of(KINDS)?);
    match has_point && slot.places.is_none() {
        true if slot.is_of_integer() => slot.separator = Some('.'),
        true => slot.places = Some(0),
        false => {}
    }
    Some(slot)
}

/// What follows a `{`.
pub(super) fn format_slot(cursor: &mut Cursor) -> Option<Slot> {
    const ALIGNMENTS: &str = "<>^=";
    let mut slot = Slot { argument: cursor.number(4).map(|number| number + 1), ..Slot::default() };
    if cursor.eat(':') {
        if !cursor.0.starts_with('}') && cursor.0.chars().nth(1).is_some_and(|second| ALIGNMENTS.contains(second)) {
            slot.fill = cursor.character();
        }
        slot.alignment = cursor.one_of(ALIGNMENTS);
        slot.plus = cursor.one_of("+- ").filter(|&sign| sign != '-');
        slot.is_alternate = cursor.eat('#');
        slot.has_zeros = cursor.eat('0');
        slot.width = cursor.number(6).unwrap_or(0);
        slot.separator = if cursor.eat('t') { cursor.character() } else { cursor.one_of(",_'") };
        slot.places = if cursor.eat('.') { Some(cursor.number(3)?) } else { None };
        slot.kind = cursor.one_of(KINDS);
    }
    cursor.eat('}').then_some(slot)
}

/// The part of a template that is still to be read.
pub(super) struct Cursor<'a>(pub &'a str);

impl Cursor<'_> {
    pub fn character(&mut self) -> Option<char> {
        let mut characters = self.0.chars();
        characters.next().inspect(|_| self.0 = characters.as_str())
    }

    /// Steps over `expected` if it comes next.
    pub fn eat(&mut self, expected: char) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    fn one_of(&mut self, expected: &str) -> Option<char> {
        expected.chars().find(|&c| self.eat(c))
    }

    fn number(&mut self, most_digits: usize) -> Option<usize> {
        let (digits, rest) = self.0.split_at(self.0.bytes().take(most_digits).take_while(u8::is_ascii_digit).count());
        self.0 = rest;
        digits.parse().ok()
    }
}
