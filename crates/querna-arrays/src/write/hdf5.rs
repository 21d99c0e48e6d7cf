//! Writes layers as HDF5 datasets with dimension scales, which NetCDF-4 readers open too.

use std::path::Path;

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use libdeflater::{CompressionLvl, Compressor};
use parking_lot::Mutex;
use rust_hdf5::{DatatypeMessage, H5Dataset, H5File};

use super::layer::{Cells, Layer, longest_text};
use super::{Compression, Target};
use crate::codec::shuffle;
use crate::element::Order;
use crate::error::{Fault, ensure, fault};
use crate::model::MAX_CHUNK_BYTES;

const GZIP_LEVEL: u32 = 6;

pub(super) struct Hdf5Target {
    file: H5File,
    /// Chunks are compressed in parallel and stored one at a time.
    datasets: Mutex<Vec<H5Dataset>>,
    cell_sizes: Vec<usize>,
    is_compressed: bool,
}

impl Hdf5Target {
    pub fn create(path: &Path, layers: &[Layer], compression: Compression) -> Result<Self, Fault> {
        let file = H5File::options().no_locking().track_order(true).create(path)?;
        let is_compressed = compression != Compression::None;
        let (mut datasets, mut cell_sizes) = (Vec::<H5Dataset>::new(), Vec::new());
        for layer in layers {
            let encoding = &layer.encoding;
            let fill = match encoding.fill_bytes() {
                Some(bytes) => little_endian(bytes.clone(), bytes.len()),
                None => padded(&[encoding.fill.as_string_view().value(0)], text_size(layer)),
            };
            let chunk_bytes = layer.tiling.chunk_shape.iter().product::<u64>().saturating_mul(fill.len() as u64);
            ensure!(
                chunk_bytes <= MAX_CHUNK_BYTES as u64,
                "chunks of '{}' would exceed 4 GiB; give smaller CHUNKS",
                encoding.name
            );
            let mut builder =
                file.new_dataset::<u8>().datatype(datatype(&encoding.stored, fill.len())?).shape(&layer.tiling.shape);
            if !layer.tiling.shape.contains(&0) {
                builder = builder.chunk(&layer.tiling.chunk_shape);
                builder = if is_compressed { builder.shuffle_deflate(GZIP_LEVEL) } else { builder };
            }
            let dataset = builder.fill_value_bytes(&fill).create(&encoding.name)?;
            // NetCDF has no booleans. This is how xarray marks the bytes that stand for them.
            let boolean = encoding.is_boolean.then(|| ("dtype", "bool".to_owned()));
            for (name, value) in encoding.attributes.iter().chain(&boolean) {
                dataset.set_attr_typed(
                    name,
                    DatatypeMessage::fixed_string(value.len() as u32 + 1),
                    padded(&[value], value.len() + 1),
                )?;
            }
            if layer.is_coordinate() {
                dataset.set_scale(Some(&encoding.name))?;
            } else {
                // The coordinates are the first layers, in the order of the axes.
                datasets[..layer.tiling.shape.len()]
                    .iter()
                    .enumerate()
                    .try_for_each(|(axis, scale)| dataset.attach_scale(axis, scale))?;
            }
            datasets.push(dataset);
            cell_sizes.push(fill.len());
        }
        Ok(Self { file, datasets: Mutex::new(datasets), cell_sizes, is_compressed })
    }
}

/// Text is stored at a fixed length, which unlike a heap of strings can be compressed and left out as fill.
/// The length has room for a terminator, and exceeds one byte, which NetCDF would take for a single character.
fn text_size(layer: &Layer) -> usize {
    layer.longest_text.max(longest_text(&layer.encoding.fill)).max(1) + 1
}

fn padded(texts: &[&str], size: usize) -> Vec<u8> {
    let mut bytes = vec![0; texts.len() * size];
    bytes
        .chunks_exact_mut(size)
        .zip(texts)
        .for_each(|(cell, text)| cell[..text.len()].copy_from_slice(text.as_bytes()));
    bytes
}

fn little_endian(mut bytes: Vec<u8>, size: usize) -> Vec<u8> {
    if Order::NATIVE == Order::Big {
        bytes.chunks_exact_mut(size).for_each(<[u8]>::reverse);
    }
    bytes
}

fn datatype(stored: &DataType, size: usize) -> Result<DatatypeMessage, Fault> {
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
        other => return Err(fault!("{other} cannot be stored")),
    })
}

impl Target for Hdf5Target {
    fn put(&self, layer: usize, position: &[u64], cells: Cells) -> Result<(), Fault> {
        let size = self.cell_sizes[layer];
        let bytes = match cells {
            Cells::Bytes(bytes) => little_endian(bytes, size),
            Cells::Texts(texts) => {
                ensure!(
                    !texts.iter().any(|text| text.contains('\0')),
                    "HDF5 cannot store text that holds a NUL character"
                );
                padded(&texts, size)
            }
        };
        if !self.is_compressed {
            return Ok(self.datasets.lock()[layer].write_chunk_at(position, &bytes)?);
        }
        let mut compressor = Compressor::new(CompressionLvl::default());
        let mut packed = vec![0; compressor.zlib_compress_bound(bytes.len())];
        let len = compressor.zlib_compress(&shuffle(&bytes, size), &mut packed)?;
        Ok(self.datasets.lock()[layer].write_chunk_raw_at(position, &packed[..len], 0)?)
    }

    fn close(self: Box<Self>) -> Result<(), Fault> {
        drop(self.datasets);
        Ok(self.file.close()?)
    }
}
