//! The option `ATTRIBUTES`, and the attributes by which arrays name each other.

use arrow::array::Array;
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, Schema};
use querna_expr::{Scalar, Type};
use querna_source::{Failure, OptionValue, Options, Result};
use serde_json::Value;

use super::layer::{Layer, LayerKind};
use crate::model::{Attribute, AttributeKind, Attributes};
use crate::provenance::{is_portable, is_storage};
use crate::values;
use crate::zarr::json;

/// Those of the attributes about storage that a user may choose. The values are checked against them.
const CHOOSABLE: [&str; 4] = ["_FillValue", "valid_range", "valid_min", "valid_max"];

/// Attributes whose words name other arrays, apart from those that end in a colon.
const REFERENCES: [&str; 5] = ["bounds", "climatology", "grid_mapping", "ancillary_variables", "formula_terms"];

/// What the user says of a file or of an array.
#[derive(Clone, Default)]
pub(super) struct Chosen {
    pub set: Attributes,
    removed: Vec<String>,
}

impl Chosen {
    /// Those of the file, and those of each column.
    pub fn parse(option: Option<OptionValue>, schema: &Schema) -> Result<(Self, Vec<Self>)> {
        let (mut global, mut columns) = (Self::default(), vec![Self::default(); schema.fields().len()]);
        let entries = match option {
            None => Vec::new(),
            Some(OptionValue::Map(entries)) => entries,
            Some(_) => {
                return Err(Options::invalid("attributes", "a map, as in {'title': 'July', 't2m': {'units': 'K'}}"));
            }
        };
        for (name, value) in entries {
            let OptionValue::Map(own) = value else {
                global.add(name, value)?;
                continue;
            };
            let column = schema.fields().iter().position(|field| field.name().eq_ignore_ascii_case(&name));
            let column =
                column.ok_or_else(|| Failure::invalid(format!("ATTRIBUTES names '{name}', which is no column")))?;
            own.into_iter().try_for_each(|(name, value)| columns[column].add(name, value))?;
        }
        Ok((global, columns))
    }

    fn add(&mut self, name: String, value: OptionValue) -> Result<(), Failure> {
        if matches!(&value, OptionValue::Scalar(value) if value.is_null()) {
            self.removed.push(name);
            return Ok(());
        }
        if !is_portable(&name) || is_storage(&name, false) && !CHOOSABLE.contains(&name.as_str()) {
            return Err(Failure::invalid(format!(
                "ATTRIBUTES cannot set '{name}', which would change how the file is read"
            )));
        }
        let wrong = || Failure::invalid(format!("the attribute '{name}' must be text, a number, a boolean or a list"));
        self.set.set(attribute(&name, value).ok_or_else(wrong)?);
        Ok(())
    }

    /// Takes out those that were given as NULL.
    pub fn remove_from(&self, attributes: &mut Attributes) {
        self.removed.iter().for_each(|name| attributes.remove(name));
    }
}

fn attribute(name: &str, value: OptionValue) -> Option<Attribute> {
    let is_list = !matches!(&value, OptionValue::Scalar(value) if !value.data_type().is_list());
    let scalar = |item| if let OptionValue::Scalar(item) = item { Some(item) } else { None };
    let items: Vec<Scalar> = value.into_items()?.into_iter().map(scalar).collect::<Option<_>>()?;
    let types = || items.iter().map(Scalar::data_type);
    if items.is_empty() || !types().all(Type::is_numeric) {
        let spelled = |item: &Scalar| item.as_str().map(Value::from).or(item.as_bool().map(Value::from));
        let mut spelled: Vec<Value> = items.iter().map(spelled).collect::<Option<_>>()?;
        return Some(json::attribute(name, &if is_list { spelled.into() } else { spelled.pop()? }));
    }
    let common = match items[0].data_type().physical() {
        own if (own.is_integer() || own.is_floating()) && types().all(|other| other.physical() == own) => own,
        _ if types().all(Type::is_integer) => DataType::Int64,
        _ => DataType::Float64,
    };
    let numbers: Vec<_> = items.iter().map(|item| cast(item.array(), &common).ok()).collect::<Option<_>>()?;
    let numbers = concat(&numbers.iter().map(AsRef::as_ref).collect::<Vec<_>>()).ok()?;
    values::attribute(name.to_owned(), &numbers).ok().filter(|_| numbers.null_count() == 0)
}

/// Makes the attributes that name arrays follow those that are renamed, and drops any that names one which is not there.
pub(super) fn mend_references(layers: &mut [Layer]) {
    let names: Vec<_> = layers.iter().map(|layer| (layer.source_name.clone(), layer.name.clone())).collect();
    let renamed = |word: &str| {
        let known = names.iter().find(|(_, name)| name == word).or(names.iter().find(|(source, _)| source == word));
        if word.ends_with(':') { Some(word.to_owned()) } else { known.map(|(_, name)| name.clone()) }
    };
    let mend = |attribute: &mut Attribute| {
        if attribute.kind != AttributeKind::Text || !REFERENCES.contains(&attribute.name.as_str()) {
            return true;
        }
        let words: Option<Vec<_>> = attribute.text.split_whitespace().map(renamed).collect();
        words.map(|words| attribute.text = words.join(" ")).is_some()
    };
    layers.iter_mut().for_each(|layer| layer.attributes.0.retain_mut(mend));
}

/// Has each array of data name the auxiliary coordinates on its dimensions, and the file those that none does.
pub(super) fn name_coordinates(layers: &mut [Layer], global: &mut Attributes) {
    let is_auxiliary = |layer: &&Layer| layer.kind == LayerKind::Auxiliary && !layer.name.contains(' ');
    let auxiliary: Vec<_> = layers.iter().filter(is_auxiliary).map(|it| (it.name.clone(), it.axes.clone())).collect();
    let mut unnamed: Vec<&str> = auxiliary.iter().map(|(name, _)| name.as_str()).collect();
    let name = |attributes: &mut Attributes, names: &[&str]| {
        if !names.is_empty() && attributes.get("coordinates").is_none() {
            attributes.set(Attribute::of_text("coordinates", names.join(" ")));
        }
    };
    for layer in layers.iter_mut().filter(|layer| layer.kind == LayerKind::Data) {
        let own = auxiliary.iter().filter(|(_, axes)| axes.iter().all(|axis| layer.axes.contains(axis)));
        let own: Vec<&str> = own.map(|(name, _)| name.as_str()).collect();
        unnamed.retain(|name| !own.contains(name));
        name(&mut layer.attributes, &own);
    }
    name(global, &unnamed);
}
