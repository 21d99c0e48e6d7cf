//! Parses a datatype message into an [`Element`], from the file's own description and nothing about the host.

use super::file::Cursor;
use crate::element::{Element, Float, Integer, Member, Order, Padding, numpy};
use crate::error::{Fault, ensure, fault, too_large};
use crate::model::MAX_CHUNK_BYTES;

const MAX_DEPTH: usize = 32;

/// What every class of type begins with.
struct Header {
    version: u8,
    flags: usize,
    size: usize,
    depth: usize,
}

impl Header {
    fn order(&self) -> Order {
        if self.flags & 1 == 0 { Order::Little } else { Order::Big }
    }

    fn name_alignment(&self) -> usize {
        if self.version < 3 { 8 } else { 1 }
    }

    fn unsupported(&self, class: &str, details: String) -> Element {
        Element::Unsupported { size: self.size, description: format!("{class} of {} bytes{details}", self.size) }
    }
}

pub(super) fn parse(mut cursor: Cursor) -> Result<Element, Fault> {
    nested(&mut cursor, 0)
}

fn nested(cursor: &mut Cursor, depth: usize) -> Result<Element, Fault> {
    ensure!(depth < MAX_DEPTH, too_large!("a datatype is nested more than {MAX_DEPTH} deep"));
    let class_and_version = cursor.take(1)?[0];
    let header = Header { version: class_and_version >> 4, flags: cursor.count(3)?, size: cursor.count(4)?, depth };
    let Header { flags, size, .. } = header;
    ensure!(size > 0, "a datatype has a size of zero");
    let element = match class_and_version & 15 {
        0 => integer(cursor, &header, flags & 8 != 0)?,
        1 => float(cursor, &header)?,
        2 => header.unsupported("time", format!(", precision {}", cursor.number(2)?)),
        3 => match flags & 15 {
            2 => Element::Text { size, padding: Padding::Spaces },
            1 => Element::Text { size, padding: Padding::Zeros },
            _ => Element::Text { size, padding: Padding::Terminated },
        },
        4 => integer(cursor, &header, false)?,
        5 => opaque(cursor.take(flags & 0xFF)?, size),
        6 => compound(cursor, &header)?,
        7 => header.unsupported("reference", String::new()),
        8 => enumeration(cursor, &header)?,
        9 => match (flags & 15, nested(cursor, depth + 1)?) {
            (1, _) => Element::VariableText { size },
            (_, item) => Element::VariableList { size, item: Box::new(item) },
        },
        10 => {
            let rank = cursor.count(1)?;
            cursor.take(if header.version < 3 { 3 } else { 0 })?;
            let sides = (0..rank).map(|_| cursor.count(4)).collect::<Result<Vec<_>, _>>()?;
            cursor.take(if header.version < 3 { 4 * rank } else { 0 })?;
            repeated(nested(cursor, depth + 1)?, &sides)?
        }
        11 => match nested(cursor, depth + 1)? {
            Element::Float(part) if flags & 6 == 0 => Element::Complex(part),
            part => header.unsupported("complex number", format!(" in form {}, with parts of {part}", flags >> 1 & 3)),
        },
        class if depth == 0 => header.unsupported(&format!("class {class}"), String::new()),
        class => return Err(fault!("a datatype has a member of the unknown class {class}")),
    };
    ensure!(element.size() == size, "the datatype {element} claims a size of {size} bytes");
    Ok(element)
}

/// HDF5 has no usable type for times, so h5py stores them as opaque bytes under the tag `NUMPY:<M8[s]`.
fn opaque(tag: &[u8], size: usize) -> Element {
    let code = str::from_utf8(tag).ok().and_then(|tag| tag.trim_end_matches('\0').strip_prefix("NUMPY:"));
    code.and_then(numpy::of_code).filter(|element| element.size() == size).unwrap_or(Element::Opaque { size })
}

fn integer(cursor: &mut Cursor, header: &Header, signed: bool) -> Result<Element, Fault> {
    let (offset, precision) = (cursor.number(2)? as u32, cursor.number(2)? as u32);
    Ok(if header.size <= 8 && precision > 0 && offset + precision <= 8 * header.size as u32 {
        Element::Integer(Integer { size: header.size, order: header.order(), signed, offset, precision })
    } else {
        header.unsupported("integer", format!(", precision {precision} at bit {offset}"))
    })
}

fn float(cursor: &mut Cursor, header: &Header) -> Result<Element, Fault> {
    let (_offset, precision) = (cursor.number(2)?, cursor.number(2)?);
    let mut field = |size| cursor.number(size).map(|value| value as u32);
    let float = Float {
        size: header.size,
        order: header.order(),
        sign_at: (header.flags >> 8 & 0xFF) as u32,
        exponent_at: field(1)?,
        exponent_bits: field(1)?,
        mantissa_at: field(1)?,
        mantissa_bits: field(1)?,
        bias: field(4)?,
        implied_one: header.flags >> 4 & 3 == 2,
    };
    let is_vax = header.version >= 3 && header.flags & 0x40 != 0;
    if float.is_readable() && !is_vax {
        return Ok(Element::Float(float));
    }
    let Float { sign_at, exponent_at, exponent_bits, mantissa_at, mantissa_bits, .. } = float;
    let details = format!(
        ", precision {precision}, sign at bit {sign_at}, {exponent_bits} exponent bits at {exponent_at}, \
         {mantissa_bits} mantissa bits at {mantissa_at}"
    );
    Ok(header.unsupported(if is_vax { "VAX float" } else { "float" }, details))
}

fn compound(cursor: &mut Cursor, header: &Header) -> Result<Element, Fault> {
    let offset_size = if header.version < 3 { 4 } else { header.size.ilog2() as usize / 8 + 1 };
    let mut members = Vec::new();
    for _ in 0..header.flags & 0xFFFF {
        let (name, offset) = (cursor.name(header.name_alignment())?, cursor.count(offset_size)?);
        let mut sides = Vec::new();
        if header.version == 1 {
            let rank = cursor.take(12)?[0];
            sides = (0..4).map(|_| cursor.count(4)).collect::<Result<_, _>>()?;
            sides.truncate(rank.into());
        }
        let element = repeated(nested(cursor, header.depth + 1)?, &sides)?;
        ensure!(offset + element.size() <= header.size, "the member '{name}' lies outside its compound");
        members.push(Member { name, offset, element });
    }
    // h5py's convention from before HDF5 had complex numbers.
    if let [real, imaginary] = &members[..]
        && (real.name.as_str(), imaginary.name.as_str()) == ("r", "i")
        && let Element::Float(part) = real.element
        && real.element == imaginary.element
        && (real.offset, imaginary.offset, header.size) == (0, part.size, 2 * part.size)
    {
        return Ok(Element::Complex(part));
    }
    Ok(Element::Compound { size: header.size, members })
}

fn enumeration(cursor: &mut Cursor, header: &Header) -> Result<Element, Fault> {
    let base = nested(cursor, header.depth + 1)?;
    let names =
        (0..header.flags & 0xFFFF).map(|_| cursor.name(header.name_alignment())).collect::<Result<Vec<_>, _>>()?;
    let values = cursor.take(names.len() * base.size())?;
    let Element::Integer(base) = base else { return Ok(header.unsupported("enum", format!(" over {base}"))) };
    let mut names: Vec<_> = values.chunks_exact(base.size).map(|value| base.read(value)).zip(names).collect();
    names.sort();
    Ok(match &names[..] {
        [(0, no), (1, yes)] if base.size == 1 && no == "FALSE" && yes == "TRUE" => Element::Boolean,
        _ => Element::Enum { base, names },
    })
}

fn repeated(item: Element, sides: &[usize]) -> Result<Element, Fault> {
    ensure!(sides.len() <= MAX_DEPTH, "an array type has {} axes", sides.len());
    sides.iter().rev().try_fold(item, |item, &count| {
        ensure!(count > 0 && count <= MAX_CHUNK_BYTES / item.size(), "an array type has the shape {sides:?}");
        Ok(Element::Repeated { count, item: Box::new(item) })
    })
}
