//! Turns stored characters into text. No character is ever replaced.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewBuilder};

use super::{Element, Order, Padding};
use crate::error::{Fault, fault, invalid};

/// The cells of any type of text.
pub(super) fn decode(element: &Element, bytes: &[u8], heap: &mut dyn Heap) -> Result<ArrayRef, Fault> {
    let (element, is_latin_1) = if let Element::Latin1(text) = element { (&**text, true) } else { (element, false) };
    let mut texts = StringViewBuilder::with_capacity(bytes.len() / element.size());
    for cell in bytes.chunks_exact(element.size()) {
        texts.append_value(match element {
            Element::Text { padding, .. } => from_bytes(unpadded(cell, *padding), is_latin_1)?,
            Element::Utf32 { order, .. } => Cow::Owned(utf32(cell, *order)?),
            _ => from_bytes(unpadded(heap.follow(cell, 1)?, Padding::Terminated), is_latin_1)?,
        });
    }
    Ok(Arc::new(texts.finish()))
}

/// For names and attributes, which must not keep a file from being read. Older programs wrote `°C` in Latin-1.
pub(crate) fn utf8_or_latin_1(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| latin_1(bytes), str::to_owned)
}

fn from_bytes(bytes: &[u8], is_latin_1: bool) -> Result<Cow<'_, str>, Fault> {
    if is_latin_1 {
        return Ok(Cow::Owned(latin_1(bytes)));
    }
    str::from_utf8(bytes).map(Cow::Borrowed).map_err(|_| {
        let start = bytes[..bytes.len().min(40)].escape_ascii();
        invalid!("the text \"{start}\" is not UTF-8; encoding => 'latin-1' reads each byte as a character")
    })
}

fn latin_1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn utf32(cell: &[u8], order: Order) -> Result<String, Fault> {
    let units = cell.chunks_exact(4).map(|unit| order.read(unit) as u32);
    let characters = units.map(|unit| char::from_u32(unit).ok_or_else(|| fault!("{unit:#x} is not a character")));
    let mut text = characters.collect::<Result<String, _>>()?;
    text.truncate(text.trim_end_matches('\0').len());
    Ok(text)
}

fn unpadded(cell: &[u8], padding: Padding) -> &[u8] {
    let end = match padding {
        Padding::Terminated => cell.iter().position(|&byte| byte == 0).unwrap_or(cell.len()),
        Padding::Zeros => cell.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1),
        Padding::Spaces => cell.iter().rposition(|&byte| byte != b' ' && byte != 0).map_or(0, |last| last + 1),
    };
    &cell[..end]
}

/// Where values of variable length are kept.
pub(crate) trait Heap {
    /// The bytes of the items, each of `item_size`, that `reference` leads to.
    fn follow(&mut self, reference: &[u8], item_size: usize) -> Result<&[u8], Fault>;
}

/// For formats whose chunks refer to nothing outside them.
pub(crate) struct NoHeap;

impl Heap for NoHeap {
    fn follow(&mut self, _: &[u8], _: usize) -> Result<&[u8], Fault> {
        Err(fault!("values of variable length need a codec that stores them"))
    }
}
