//! What a dataset tells a writer: the provenance of its columns, its coordinates and their bounds.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{Field, FieldRef};
use querna_files::Location;
use querna_source::{Options, Serial};

use super::dataset::Dataset;
use super::layout::Role;
use super::request::Request;
use crate::error::{Error, Result};
use crate::format::ArrayFormat;
use crate::grid::{Content, Labels};
use crate::model::{Attributes, split};
use crate::provenance::{ArrayRole, Provenance, descriptive, is_storage};
use crate::values;
use crate::variable::{Reader, Variable};

/// The fields of these columns, under these names. Values that are read `raw` are described by nothing.
pub(super) fn fields(dataset: &Dataset, columns: impl Iterator<Item = (usize, String)>, raw: bool) -> Vec<FieldRef> {
    let first = &dataset.files[0];
    let attributes = first.columns.values().filter_map(|content| Some(&content.variable()?.array.attributes));
    let named = attributes.chain([&first.attributes]).filter_map(|attributes| attributes.text("coordinates"));
    let auxiliary: HashSet<&str> = named.flat_map(str::split_whitespace).map(|path| split(path).1).collect();
    let family = crc32c::crc32c(dataset.dimensions.join("/").as_bytes()).into();
    let is_unlimited = |dimension: usize| {
        let axes = first.columns.values().filter_map(Content::variable).filter(|it| it.array.is_netcdf);
        axes.flat_map(|it| it.dimensions.iter().zip(&it.array.axes)).any(|(&at, it)| at == dimension && it.unlimited)
    };

    let field = |(number, name): (usize, String)| -> Field {
        let column = &dataset.columns[number];
        let field = column.data_type.field(name);
        let variable = dataset.files.iter().find_map(|file| file.columns.get(&number)).and_then(Content::variable);
        let role = match (column.role, variable) {
            _ if raw => return field,
            (Role::Dimension, Some(_)) => ArrayRole::Dimension,
            (Role::Dimension, None) => ArrayRole::Indices,
            (Role::Array, Some(_)) if auxiliary.contains(column.name.as_str()) => ArrayRole::Auxiliary,
            (Role::Array, Some(_)) => ArrayRole::Data,
            _ => return field,
        };
        let mut provenance = Provenance {
            name: column.name.clone(),
            dimensions: column.dimensions.iter().map(|&dimension| dataset.dimensions[dimension].clone()).collect(),
            role: Some(role),
            family,
            ..variable.filter(|variable| variable.member.is_none()).map(of_variable).unwrap_or_default()
        };
        if column.role == Role::Dimension {
            provenance.is_unlimited = is_unlimited(column.dimensions[0]);
            provenance.global = global(&first.attributes);
        }
        provenance.attach(field)
    };
    columns.map(field).map(Arc::new).collect()
}

/// The attributes of a group, unless they lay it out by a library's convention.
fn global(group: &Attributes) -> Attributes {
    let is_layout = ["openPMD", "encoding-type", "PYTABLES_FORMAT_VERSION"].iter().any(|it| group.get(it).is_some());
    if is_layout { Attributes::default() } else { descriptive(group.0.iter().cloned(), false) }
}

fn of_variable(Variable { array, decoding, .. }: &Variable) -> Provenance {
    let (all, is_time) = (&array.attributes.0, decoding.is_time());
    let is_nan = |numbers: &[crate::model::Number]| numbers.first().is_some_and(|number| number.as_f64().is_nan());
    let storage = all.iter().filter(|it| is_storage(&it.name, is_time) && !is_nan(&it.numbers));
    let mut storage = Attributes(storage.cloned().collect());
    // A marker may be spelled as text, or be the fill value of Zarr's version 2.
    let is_declared = array.fill_is_missing || storage.get("_FillValue").is_some();
    storage.remove("_FillValue");
    if let Some(marker) = decoding.missing_value().filter(|_| is_declared) {
        storage.0.extend(values::attribute("_FillValue".into(), marker));
    }
    Provenance {
        stored: Some(array.element.data_type()).filter(|stored| stored.is_integer() || stored.is_floating()),
        storage,
        attributes: descriptive(all.iter().cloned(), is_time),
        ..Provenance::default()
    }
}

/// The labels of a dimension's coordinate in each file that has one, with the file's number.
fn labels(dataset: &Dataset, column: usize) -> impl Iterator<Item = (usize, &Labels)> {
    dataset.files.iter().enumerate().filter_map(move |(number, file)| match file.columns.get(&column)? {
        Content::Dimension(_, labels) if labels.coordinate.is_some() => Some((number, labels)),
        _ => None,
    })
}

pub(super) fn coordinates(dataset: &Dataset, column: usize) -> Result<Vec<ArrayRef>> {
    labels(dataset, column).map(|(_, labels)| labels.entries().cloned()).collect()
}

/// The array that a coordinate's attribute `bounds` names, if each file has it with two edges for each cell.
pub(super) fn bounds(dataset: &Dataset, column: usize) -> Result<Option<(FieldRef, Vec<ArrayRef>)>> {
    let name = labels(dataset, column).find_map(|(_, it)| it.coordinate.as_ref()?.array.attributes.text("bounds"));
    let Some(found) = dataset.columns.iter().position(|it| Some(it.name.as_str()) == name && it.fault.is_none()) else {
        return Ok(None);
    };
    let edges = labels(dataset, column).map(|(file, labels)| {
        let edges = dataset.files[file].columns.get(&found)?.variable()?;
        let fits =
            edges.array.shape() == [labels.len, 2] && dataset.columns[column].dimensions == edges.dimensions[..1];
        (fits && edges.check_readable().is_ok()).then_some(edges)
    });
    let Some(edges) = edges.collect::<Option<Vec<_>>>() else { return Ok(None) };
    let field = fields(dataset, std::iter::once((found, dataset.columns[found].name.clone())), false).remove(0);
    Ok(Some((field, edges.into_iter().map(|edges| Reader::new(edges).read_all()).collect::<Result<_>>()?)))
}

/// The root group of one file or store, for `LIKE` and `APPEND`.
pub(crate) struct Outline {
    /// The name and the length of each.
    pub dimensions: Vec<(String, u64)>,
    /// The dimensions of the main table, in order.
    pub main: Vec<usize>,
    /// The coordinate or the indices of each dimension, and the arrays.
    pub members: Vec<Member>,
}

pub(crate) struct Member {
    pub field: FieldRef,
    pub provenance: Provenance,
    pub dimensions: Vec<usize>,
    /// A dimension's indices have none.
    pub variable: Option<Variable>,
    /// Why it cannot be read.
    pub fault: Option<Error>,
}

impl Outline {
    pub fn of(format: ArrayFormat, file: &Location) -> querna_source::Result<Self> {
        let table = Request::new(format, "", Options::new())?.open(format, std::slice::from_ref(file), &Serial)?;
        let (dataset, file) = (&table.call.dataset, &table.call.dataset.files[0]);
        let numbers = (0..dataset.columns.len()).filter(|number| file.columns.contains_key(number));
        let fields = fields(dataset, numbers.clone().map(|it| (it, dataset.columns[it].name.clone())), false);
        let member = |(number, field): (usize, FieldRef)| Member {
            provenance: Provenance::of(&field),
            dimensions: dataset.columns[number].dimensions.clone(),
            variable: file.columns[&number].variable().cloned(),
            fault: dataset.columns[number].fault.clone(),
            field,
        };
        let dimensions = dataset.dimensions.iter().enumerate().map(|(at, name)| (name.clone(), file.lens[&at]));
        let (main, members) = (dataset.main.clone(), numbers.zip(fields).map(member).collect());
        Ok(Self { dimensions: dimensions.collect(), main, members })
    }

    /// The member of this name, or else of this name in any letter case.
    pub fn member(&self, name: &str) -> Option<&Member> {
        let exact = self.members.iter().find(|member| member.field.name() == name);
        exact.or_else(|| self.members.iter().find(|member| member.field.name().eq_ignore_ascii_case(name)))
    }

    /// All values of a member, in C order.
    pub fn values(&self, member: &Member) -> Result<ArrayRef> {
        match (&member.fault, &member.variable) {
            (Some(fault), _) => Err(fault.clone()),
            (_, Some(variable)) => {
                let sides: Vec<_> = member.dimensions.iter().map(|&at| 0..self.dimensions[at].1).collect();
                Reader::new(variable).read(&sides)
            }
            (_, None) => Labels::new(self.dimensions[member.dimensions[0]].1, None).entries().cloned(),
        }
    }
}
