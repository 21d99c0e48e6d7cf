//! openPMD's record components: those that are one constant, and the factor that gives each in SI units.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray};
use arrow::datatypes::DataType;

use super::with_unreadable_cells;
use crate::element::{Element, Float, Integer, NoHeap, Order, Padding};
use crate::error::{Fault, Result, ensure, fault};
use crate::format::Opened;
use crate::model::{
    Array, Attribute, AttributeKind, Attributes, Axis, Chunks, Node, Number, StoredChunk, Wanted, split,
};
use crate::slabs;

/// The units whose powers `unitDimension` lists.
const BASE_UNITS: [&str; 7] = ["m", "kg", "s", "A", "K", "mol", "cd"];

/// Whether an object is a record component: it looks like one, and its file says openPMD.
pub(super) fn is_component(opened: &Opened, node: &Node) -> Result<bool> {
    let has_mark = match node {
        Node::Group { attributes, .. } => attributes.get("value").is_some(),
        Node::Array(array) => array.attributes.get("unitSI").is_some(),
        Node::BrokenLink(_) => false,
    };
    Ok(has_mark && opened.root_attributes()?.get("openPMD").is_some())
}

/// The array that a group with a `value` and a `shape` stands for. All of it is fill.
pub(super) fn constant(opened: &Opened, attributes: &Attributes) -> Result<Array, Fault> {
    let value = attributes.get("value").ok_or_else(|| fault!("it has no value"))?;
    let shape = attributes.sizes("shape").ok_or_else(|| fault!("it has a value, but no shape of whole numbers"))?;
    let (element, fill) = cell_of(value)?;
    let axes = Axis::of(&shape, &slabs::shape(&shape, element.size()))?;
    Ok(Array::computed(opened.path.as_path().into(), axes, element, fill, Arc::new(NoChunks)))
}

fn cell_of(value: &Attribute) -> Result<(Element, ArrayRef), Fault> {
    let float = |size| Float::ieee(size, Order::Little).map(Element::Float).ok_or_else(|| fault!("it is no float"));
    let (element, bytes) = match value.numbers[..] {
        [Number::Float(number)] if value.is_32_bit() => (float(4)?, (number as f32).to_le_bytes().to_vec()),
        [Number::Float(number)] => (float(8)?, number.to_le_bytes().to_vec()),
        [Number::Integer(number)] => {
            let integer = Integer::new(8, Order::Little, number <= i64::MAX.into());
            (Element::Integer(integer), Order::Little.write(number as u128, 8))
        }
        _ => {
            ensure!(value.numbers.is_empty(), "its value is {}, not one number", value.text);
            let text = Element::Text { size: value.text.len().max(1), padding: Padding::Zeros };
            return Ok((text, Arc::new(StringViewArray::from(vec![value.text.as_str()]))));
        }
    };
    let cell = element.decode(bytes, &mut NoHeap)?;
    Ok((element, cell))
}

struct NoChunks;

impl Chunks for NoChunks {
    fn list(&self, _: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        Ok(Vec::new())
    }

    fn read(&self, _: &StoredChunk, _: Option<Vec<u8>>, _: &Element) -> Result<ArrayRef, Fault> {
        Err(fault!("a constant has no chunks"))
    }
}

/// Says in CF's words what a component's factor and units are, so that it is decoded and labelled as any other array.
pub(super) fn in_si_units(opened: &Opened, mut component: Array) -> Result<Array> {
    // A scalar record is its own component.
    let powers = match component.attributes.get("unitDimension") {
        Some(own) => Some(own.clone()),
        None => opened.group_attributes(split(&component.path).0)?.get("unitDimension").cloned(),
    };
    let attributes = &mut component.attributes.0;
    if let Some(text) = powers.and_then(|powers| units(&powers.numbers)) {
        attributes.retain(|attribute| attribute.name != "units");
        attributes.push(Attribute::of_text("units", text));
    }
    // A factor of one leaves the type alone, so that identifiers keep all their 64 bits.
    let is_one = |factor: &Attribute| matches!(factor.numbers[..], [number] if number.as_f64() == 1.0);
    let Some(factor) = attributes.iter_mut().find(|it| it.name == "unitSI" && !is_one(it)) else {
        return Ok(component);
    };
    (factor.name, factor.kind) = ("scale_factor".into(), AttributeKind::Numbers(DataType::Float64));
    Ok(match component.element {
        Element::Integer(_) | Element::Float(_) => component,
        _ => with_unreadable_cells(component, "values with a unitSI that are not real numbers"),
    })
}

/// Powers of the base units as UDUNITS spells them: `m kg s-2`. A pure number has none.
fn units(powers: &[Number]) -> Option<String> {
    let factors = BASE_UNITS.iter().zip(powers).filter_map(|(unit, power)| match power.as_f64() {
        0.0 => None,
        1.0 => Some((*unit).to_owned()),
        power => Some(format!("{unit}{power}")),
    });
    Some(factors.collect::<Vec<_>>().join(" ")).filter(|units| !units.is_empty())
}

/// The records under `particlePatches` have a cell for each patch, even where there are as many patches as particles.
pub(super) fn is_of_patches(path_in_table: &[String]) -> bool {
    path_in_table.iter().any(|name| name == "particlePatches")
}
