//! Writes layers as NetCDF-4: HDF5 datasets with dimension scales.

use std::path::PathBuf;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{ArrowNativeType, DataType};
use parking_lot::Mutex;
use querna_expr::types::values as numbers_of;
use querna_files::SeekableFile;
use querna_source::{Cause, InFile, Result};
use rust_hdf5::types::VarLenUnicode;
use rust_hdf5::{DatatypeMessage, H5Dataset, H5File, H5Type};
use serde_json::json;

use super::blueprint::{Blueprint, Extent};
use super::layer::{Layer, LayerKind};
use super::writer::{Destination, Target};
use crate::codec::{Codec, shuffle};
use crate::element::Order;
use crate::model::{Attribute, AttributeKind, MAX_CHUNK_BYTES, Number};
use crate::values;

/// After the shuffle, higher levels take far longer for a few per cent.
const GZIP_LEVEL: u32 = 4;

/// The name by which NetCDF knows a scale that only gives a dimension its length, which follows it.
const BARE_DIMENSION: &str = "This is a netCDF dimension but not a netCDF variable.";

pub(super) struct NewHdf5 {
    pub output: Box<dyn SeekableFile>,
    pub is_compressed: bool,
    /// The name that errors give.
    pub path: PathBuf,
}

struct Hdf5Target {
    /// Chunks are compressed in parallel and stored one at a time.
    datasets: Mutex<Vec<H5Dataset>>,
    file: H5File,
    /// Last, so that the file is closed before it is removed.
    new: NewHdf5,
}

impl Destination for NewHdf5 {
    fn declare(self: Box<Self>, blueprint: &Blueprint) -> Result<Box<dyn Target>> {
        let (file, datasets) = self.create(blueprint).writing(&self.path)?;
        Ok(Box::new(Hdf5Target { datasets: Mutex::new(datasets), file, new: *self }))
    }
}

impl NewHdf5 {
    fn create(&self, blueprint: &Blueprint) -> Result<(H5File, Vec<H5Dataset>), Cause> {
        let file = H5File::options().no_locking().track_order(true).create(self.output.path())?;
        blueprint.attributes.0.iter().try_for_each(|attribute| Owner::File(&file).set(attribute))?;
        let datasets = blueprint.layers.iter().map(|layer| self.dataset(&file, layer, &blueprint.extents));
        let datasets = datasets.collect::<Result<Vec<_>, _>>()?;
        let layers = || blueprint.layers.iter().zip(&datasets);
        for (axis, extent) in blueprint.extents.iter().enumerate() {
            let bare;
            let scale = match layers().find(|(layer, _)| layer.kind == LayerKind::Coordinate && layer.axes == [axis]) {
                Some((_, coordinate)) => coordinate.set_scale(Some(&extent.name)).map(|()| coordinate)?,
                None => {
                    bare = bare_dimension(&file, extent)?;
                    &bare
                }
            };
            for (layer, dataset) in layers().filter(|(layer, _)| layer.kind != LayerKind::Coordinate) {
                layer
                    .axes
                    .iter()
                    .position(|&own| own == axis)
                    .map_or(Ok(()), |own| dataset.attach_scale(own, scale))?;
            }
        }
        Ok((file, datasets))
    }

    fn dataset(&self, file: &H5File, layer: &Layer, extents: &[Extent]) -> Result<H5Dataset, Cause> {
        let (name, size, shape) = (&layer.name, cell_size(layer), &layer.tiling.shape);
        if layer.tiling.chunk_cells().saturating_mul(size as u64) > MAX_CHUNK_BYTES as u64 {
            return Err(format!("chunks of '{name}' would exceed 4 GiB; give smaller CHUNKS").into());
        }
        let mut builder = file.new_dataset::<u8>().datatype(datatype(&layer.form.stored, size)?);
        builder = if shape.is_empty() { builder.scalar() } else { builder.shape(shape) };
        if !shape.is_empty() && !shape.contains(&0) {
            builder = builder.chunk(&layer.tiling.chunk_shape);
            builder = if self.is_compressed { builder.shuffle_deflate(GZIP_LEVEL) } else { builder };
            let limits: Vec<_> =
                layer.axes.iter().map(|&axis| (!extents[axis].grows).then_some(extents[axis].len)).collect();
            builder = if limits.contains(&None) { builder.max_shape(&limits) } else { builder };
        }
        if let Some(fill) = layer.absent.as_deref().and_then(values::bytes) {
            builder = builder.fill_value_bytes(&Order::Little.arrange(fill.to_vec(), size));
        }
        let dataset = builder.create(name)?;
        describe(&dataset, layer)?;
        Ok(dataset)
    }
}

fn bare_dimension(file: &H5File, extent: &Extent) -> Result<H5Dataset, Cause> {
    let builder = file.new_dataset::<f32>().shape([extent.len]).chunk(&[extent.len.clamp(1, 1 << 16)]);
    let scale = if extent.grows { builder.resizable() } else { builder }.create(&extent.name)?;
    scale.set_scale(Some(&format!("{BARE_DIMENSION}{:10}", extent.len)))?;
    Ok(scale)
}

fn describe(dataset: &H5Dataset, layer: &Layer) -> Result<(), Cause> {
    let owner = Owner::Dataset(dataset);
    match &layer.marker {
        // NetCDF would take an attribute of fixed length for characters, which match no text.
        Some(text) if *text.data_type() == DataType::Utf8View => dataset
            .new_attr::<VarLenUnicode>()
            .shape(())
            .create("_FillValue")?
            .write_string(text.as_string_view().value(0))?,
        Some(number) => owner.set_numbers("_FillValue", number)?,
        None => {}
    }
    // NetCDF has no booleans. This is how xarray marks the bytes that stand for them.
    let boolean = layer.is_boolean().then(|| Attribute::of_text("dtype", "bool"));
    layer.attributes.0.iter().chain(&boolean).try_for_each(|attribute| owner.set(attribute))
}

/// What has attributes.
#[derive(Clone, Copy)]
enum Owner<'a> {
    File(&'a H5File),
    Dataset(&'a H5Dataset),
}

impl Owner<'_> {
    fn set(self, Attribute { name, text, numbers, kind }: &Attribute) -> Result<(), Cause> {
        let stored = match kind {
            AttributeKind::Numbers(own) => Some(own.clone()),
            AttributeKind::Json if numbers.is_empty() => None,
            AttributeKind::Json if numbers.iter().all(|it| matches!(it, Number::Integer(_))) => Some(DataType::Int64),
            AttributeKind::Json => Some(DataType::Float64),
            _ => None,
        };
        if let Some(numbers) = stored.and_then(|stored| values::of_numbers(numbers, &stored)) {
            return self.set_numbers(name, &numbers);
        }
        let texts =
            serde_json::from_str::<Vec<String>>(text).ok().filter(|it| *kind == AttributeKind::Json && !it.is_empty());
        if let Some(texts) = texts {
            let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
            return Ok(match self {
                Self::File(file) => file.set_attr_string_array(name, &texts),
                Self::Dataset(dataset) => dataset
                    .new_attr::<VarLenUnicode>()
                    .shape([texts.len() as u64])
                    .create(name)?
                    .write_string_array(&texts),
            }?);
        }
        let size = text.len().max(1);
        let stored = if text.is_ascii() { DatatypeMessage::fixed_string } else { DatatypeMessage::fixed_string_utf8 };
        let (stored, bytes) = (stored(size.try_into()?), padded([text.as_str()], size)?);
        Ok(match self {
            Self::File(file) => file.set_attr_typed(name, stored, bytes),
            Self::Dataset(dataset) => dataset.set_attr_typed(name, stored, bytes),
        }?)
    }

    fn set_numbers(self, name: &str, numbers: &dyn Array) -> Result<(), Cause> {
        let set = match numbers.data_type() {
            DataType::Int8 => Self::set_all::<i8>,
            DataType::Int16 => Self::set_all::<i16>,
            DataType::Int32 => Self::set_all::<i32>,
            DataType::Int64 => Self::set_all::<i64>,
            DataType::UInt8 => Self::set_all::<u8>,
            DataType::UInt16 => Self::set_all::<u16>,
            DataType::UInt32 => Self::set_all::<u32>,
            DataType::UInt64 => Self::set_all::<u64>,
            DataType::Float32 => Self::set_all::<f32>,
            _ => Self::set_all::<f64>,
        };
        set(self, name, numbers)
    }

    fn set_all<T: H5Type + ArrowNativeType>(self, name: &str, numbers: &dyn Array) -> Result<(), Cause> {
        Ok(match (self, numbers_of::<T>(numbers)) {
            (Self::File(file), [only]) => file.set_attr_numeric(name, only),
            (Self::File(file), all) => file.set_attr_array_numeric(name, all),
            (Self::Dataset(dataset), [only]) => dataset.new_attr::<T>().shape(()).create(name)?.write_numeric(only),
            (Self::Dataset(dataset), all) => {
                dataset.new_attr::<T>().shape([all.len() as u64]).create(name)?.write_array(all)
            }
        }?)
    }
}

/// Text is stored at a fixed length, which unlike a heap of strings can be compressed and left out as fill.
/// The length has room for a terminator, and exceeds one byte, which NetCDF would take for a single character.
fn cell_size(layer: &Layer) -> usize {
    layer.form.stored.primitive_width().unwrap_or(layer.longest_text.max(1) + 1)
}

fn padded<'a>(texts: impl IntoIterator<Item = &'a str>, size: usize) -> Result<Vec<u8>, Cause> {
    let mut bytes = Vec::new();
    for text in texts {
        if text.contains('\0') {
            return Err("HDF5 cannot store text that holds a NUL character".into());
        }
        let end = bytes.len() + size;
        bytes.extend(text.as_bytes());
        bytes.resize(end, 0);
    }
    Ok(bytes)
}

fn datatype(stored: &DataType, size: usize) -> Result<DatatypeMessage, Cause> {
    Ok(match stored {
        DataType::Int8 => DatatypeMessage::i8_type(),
        DataType::Int16 => DatatypeMessage::i16_type(),
        DataType::Int32 => DatatypeMessage::i32_type(),
        DataType::Int64 => DatatypeMessage::i64_type(),
        DataType::UInt8 => DatatypeMessage::u8_type(),
        DataType::UInt16 => DatatypeMessage::u16_type(),
        DataType::UInt32 => DatatypeMessage::u32_type(),
        DataType::UInt64 => DatatypeMessage::u64_type(),
        DataType::Float32 => DatatypeMessage::f32_type(),
        DataType::Float64 => DatatypeMessage::f64_type(),
        DataType::Utf8View => DatatypeMessage::fixed_string_utf8(size.try_into()?),
        other => return Err(format!("{other} cannot be stored").into()),
    })
}

impl Target for Hdf5Target {
    fn put(&self, number: usize, layer: &Layer, position: &[u64], cells: ArrayRef) -> Result<(), Cause> {
        let size = cell_size(layer);
        let bytes = match values::bytes(&cells) {
            Some(bytes) => Order::Little.arrange(bytes.to_vec(), size),
            None => padded(cells.as_string_view().iter().flatten(), size)?,
        };
        if position.is_empty() {
            return Ok(self.datasets.lock()[number].write_raw_bytes(&bytes)?);
        }
        if !self.new.is_compressed {
            return Ok(self.datasets.lock()[number].write_chunk_at(position, &bytes)?);
        }
        let packed =
            Codec::Zlib.encode(shuffle(&bytes, size), size, &json!({"level": GZIP_LEVEL})).map_err(|it| it.0)?;
        Ok(self.datasets.lock()[number].write_chunk_raw_at(position, &packed, 0)?)
    }

    fn commit(self: Box<Self>, blueprint: &Blueprint) -> Result<(), Cause> {
        // A dimension that can grow has grown to the end of its last chunk.
        for (layer, dataset) in blueprint.layers.iter().zip(self.datasets.into_inner()) {
            if layer.axes.iter().any(|&axis| blueprint.extents[axis].grows) && dataset.shape()? != layer.tiling.shape {
                dataset.set_extent(&layer.tiling.shape)?;
            }
        }
        self.file.close()?;
        Ok(self.new.output.commit()?)
    }
}
