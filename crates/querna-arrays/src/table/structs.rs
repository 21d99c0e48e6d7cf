//! Subgroups as struct columns.
//!
//! Each array of a subgroup is a column of the dataset, which files unite and combine as any other, and which a query
//! that names just that field reads alone. A whole struct is put together from those on each grid.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray, new_null_array};
use arrow::datatypes::{FieldRef, Fields};
use querna_expr::{Scalar, Type};
use querna_source::fileset::distinct_names;

use super::dataset::{Column, Dataset};
use crate::element::Element;
use crate::error::{Fault, Result};
use crate::grid::{Content, Grid};
use crate::libraries::derived_in_chunks;
use crate::model::{Array, Axis, slab_shape};
use crate::variable::{Reader, Variable};

/// Smaller chunks of the fields are put together several at a time.
const LEAST_CHUNK_CELLS: u64 = 1 << 16;

/// Adds a column for each subgroup. Its fields are the arrays that can be read and, if `dimensions` are fixed, lie on
/// those.
pub(super) fn add_columns(dataset: &mut Dataset, dimensions: Option<&[usize]>) {
    let is_readable = |number: &usize| {
        let mut variables = dataset.files.iter().filter_map(|file| file.columns.get(number)?.variable());
        dataset.columns[*number].fault.is_none() && variables.all(|variable| variable.check_readable().is_ok())
    };
    let is_wanted = |column: &Column| !column.path.is_empty() && dimensions.is_none_or(|it| column.lies_on(it));
    let nested = (0..dataset.columns.len()).filter(|&number| is_wanted(&dataset.columns[number]));
    let (fields, unreadable): (Vec<usize>, Vec<usize>) = nested.partition(is_readable);
    dataset.left_out.extend(unreadable.iter().map(|&number| dataset.columns[number].path.join("/")));
    add_level(dataset, &fields, 0);
}

/// The members at one depth, given all the arrays at and below it.
fn add_level(dataset: &mut Dataset, arrays: &[usize], depth: usize) -> Vec<usize> {
    let mut members: Vec<Vec<usize>> = Vec::new();
    let is_deeper = |dataset: &Dataset, array: usize| dataset.columns[array].path.len() > depth + 1;
    for &array in arrays {
        let name = |array: usize| &dataset.columns[array].path[depth];
        let is_its_group = |known: &&mut Vec<usize>| {
            is_deeper(dataset, array) && is_deeper(dataset, known[0]) && name(known[0]) == name(array)
        };
        match members.iter_mut().rev().find(is_its_group) {
            Some(known) => known.push(array),
            None => members.push(vec![array]),
        }
    }
    let column_of = |arrays: Vec<usize>| {
        if !is_deeper(dataset, arrays[0]) {
            return arrays[0];
        }
        let path = dataset.columns[arrays[0]].path[..=depth].to_vec();
        let fields = add_level(dataset, &arrays, depth + 1);
        let members = || fields.iter().map(|&field| &dataset.columns[field]);
        let names = distinct_names(members().map(|member| member.path[depth + 1].clone()));
        let data_type = Type::Struct(members().zip(names).map(|(member, name)| member.data_type.field(name)).collect());
        let mut dimensions: Vec<usize> = members().flat_map(|member| member.dimensions.iter().copied()).collect();
        dimensions.sort_unstable();
        dimensions.dedup();
        dataset.columns.push(Column::of_group(path, dimensions, data_type, fields));
        dataset.columns.len() - 1
    };
    members.into_iter().map(column_of).collect()
}

/// Turns a grid that has the [arrays](Dataset::arrays_of) of `columns` into one that has the columns themselves.
pub(super) fn assemble(dataset: &Dataset, columns: &[usize], grid: &mut Grid) -> Result<()> {
    let mut arrays = std::mem::take(&mut grid.columns).into_iter();
    let contents = columns.iter().map(|&column| content(dataset, column, &mut arrays, grid)).collect::<Result<_, _>>();
    grid.columns = contents.map_err(|fault| fault.in_file(&grid.path))?;
    Ok(())
}

fn content(
    dataset: &Dataset,
    column: usize,
    arrays: &mut dyn Iterator<Item = Content>,
    grid: &Grid,
) -> Result<Content, Fault> {
    let Column { name, data_type, fields: members, .. } = &dataset.columns[column];
    let null = || Content::Constant(Scalar::null(data_type));
    let (Type::Struct(fields), false) = (data_type, members.is_empty()) else {
        return Ok(arrays.next().unwrap_or_else(null));
    };
    let members = members.iter().map(|&member| content(dataset, member, arrays, grid));
    let members = members.collect::<Result<Vec<_>, _>>()?;
    let variables = || members.iter().filter_map(Content::variable);
    let Some(lead) = variables().max_by_key(|variable| variable.array.cells()) else { return Ok(null()) };

    // The struct's axes are those of the grid's windows along which some field varies.
    let varies = |dimension: &usize| variables().any(|variable| variable.dimensions.contains(dimension));
    let dimensions: Vec<usize> = (0..grid.shape.len()).filter(varies).collect();
    let starts: Vec<u64> = dimensions.iter().map(|&at| grid.windows[at].start).collect();
    let shape: Vec<u64> = dimensions.iter().map(|&at| grid.windows[at].end - grid.windows[at].start).collect();
    let axes = Axis::of(&shape, &chunk_shape(lead, &dimensions, &shape))?;

    let reader = |member: &Content| member.variable().map(|variable| reader_on(variable, &dimensions, &starts));
    let (readers, fields): (Vec<_>, Fields) = (members.iter().map(reader).collect(), fields.clone());
    let compute = move |sides: &[Range<u64>]| {
        let cells = sides.iter().map(|side| (side.end - side.start) as usize).product();
        let read = |(reader, field): (&Option<Reader>, &FieldRef)| match reader {
            Some(reader) => reader.read(sides),
            None => Ok(new_null_array(field.data_type(), cells)),
        };
        let columns = readers.iter().zip(&fields).map(read).collect::<Result<_>>()?;
        Ok(Arc::new(StructArray::try_new(fields.clone(), columns, None)?) as ArrayRef)
    };
    let element = Element::Opaque { size: variables().map(|variable| variable.array.element.size()).sum() };
    let (chunks, fill) = (derived_in_chunks(axes.clone(), Box::new(compute)), new_null_array(&data_type.physical(), 1));
    let array = Array::computed(lead.array.file.clone(), axes, element, fill, chunks).named(name);

    let mut variable = Variable::stored(array);
    (variable.data_type, variable.decoding.data_type) = (data_type.clone(), data_type.clone());
    (variable.dimensions, variable.shifts) = (dimensions, starts.iter().map(|&start| -(start as i64)).collect());
    Ok(Content::Variable(Box::new(variable)))
}

/// Whole chunks of the largest field, so that each of those is decoded once.
fn chunk_shape(lead: &Variable, dimensions: &[usize], shape: &[u64]) -> Vec<u64> {
    let side = |(dimension, &len): (&usize, &u64)| {
        let axis = lead.dimensions.iter().position(|own| own == dimension);
        axis.map_or(1, |axis| lead.array.axes[axis].chunk_len).min(len).max(1)
    };
    let sides: Vec<u64> = dimensions.iter().zip(shape).map(side).collect();
    let counts: Vec<u64> = shape.iter().zip(&sides).map(|(len, side)| len.div_ceil(*side)).collect();
    let together = slab_shape(&counts, LEAST_CHUNK_CELLS / sides.iter().product::<u64>());
    sides.iter().zip(together).map(|(side, count)| side * count).collect()
}

/// Reads a field by the indices of its struct, whose axes lie along `dimensions` from `starts` on.
fn reader_on(field: &Variable, dimensions: &[usize], starts: &[u64]) -> Reader {
    let mut field = field.clone();
    for (dimension, shift) in field.dimensions.iter_mut().zip(&mut field.shifts) {
        *dimension = dimensions.partition_point(|earlier| earlier < dimension);
        *shift += starts[*dimension] as i64;
    }
    Reader::placed(field)
}
