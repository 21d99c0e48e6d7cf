//! NumPy's names for types, which Zarr and h5py both use.

use super::{Element, Float, Integer, MAX_ELEMENT_BYTES, Order, Padding, Tick};

/// The type of a code such as `<f4` or `<M8[s]`.
pub(crate) fn of_code(code: &str) -> Option<Element> {
    let order = if code.starts_with('>') { Order::Big } else { Order::Little };
    let code = code.trim_start_matches(['<', '>', '|', '=']);
    if let Some(element) = by_name(code, order) {
        return Some(element);
    }
    let (kind, rest) = code.split_at_checked(1)?;
    if let Some(unit) = rest.strip_prefix("8[").and_then(|unit| unit.strip_suffix(']')) {
        let (multiple, unit) = unit.split_at(unit.find(|c: char| !c.is_ascii_digit())?);
        let tick = tick(unit, if multiple.is_empty() { 1 } else { multiple.parse().ok()? })?;
        return match kind {
            "M" => Some(Element::Instant(order, tick)),
            "m" => Some(Element::Duration(order, tick)),
            _ => None,
        };
    }
    sized(kind, rest.parse().ok()?, order)
}

/// The type of NumPy's `kind` and item size.
pub(crate) fn sized(kind: &str, size: usize, order: Order) -> Option<Element> {
    Some(match (kind, size) {
        (_, 0 | MAX_ELEMENT_BYTES..) => return None,
        ("b", 1) => Element::Boolean,
        ("i" | "u", 1 | 2 | 4 | 8) => Element::Integer(Integer::new(size, order, kind == "i")),
        // NumPy's `f16` is the writer's long double, and the store does not say which kind that was.
        ("f", ..=8) => Element::Float(Float::ieee(size, order)?),
        ("c", 8 | 16) => Element::Complex(Float::ieee(size / 2, order)?),
        ("S", _) => Element::Text { size, padding: Padding::Zeros },
        ("U", _) => Element::Utf32 { size: 4 * size, order },
        ("V", _) => Element::Opaque { size },
        _ => return None,
    })
}

pub(crate) fn by_name(name: &str, order: Order) -> Option<Element> {
    if name == "bool" {
        return Some(Element::Boolean);
    }
    let kinds = [("int", "i"), ("uint", "u"), ("float", "f"), ("complex", "c"), ("r", "V")];
    let (bits, kind) = kinds.iter().find_map(|(prefix, kind)| Some((name.strip_prefix(prefix)?, kind)))?;
    sized(kind, bits.parse::<usize>().ok().filter(|bits| bits % 8 == 0)? / 8, order)
}

pub(crate) fn tick(unit: &str, multiple: u32) -> Option<Tick> {
    const SECOND: i128 = 1_000_000_000;
    let nanoseconds = match unit {
        "Y" => return Some(Tick::Months(12 * i128::from(multiple))),
        "M" => return Some(Tick::Months(multiple.into())),
        "W" => 7 * 86_400 * SECOND,
        "D" => 86_400 * SECOND,
        "h" => 3_600 * SECOND,
        "m" => 60 * SECOND,
        "s" => SECOND,
        "ms" => 1_000_000,
        "us" | "μs" => 1_000,
        "ns" => 1,
        _ => return None,
    };
    Some(Tick::Nanoseconds(nanoseconds * i128::from(multiple)))
}
