//! Turns cells into the stored values of a Zarr array, as its metadata prescribes.

use arrow::array::{Array, ArrayRef, AsArray, UInt32Array};
use arrow::compute::take;
use serde_json::Value;

use super::codecs::{Pipeline, Sharding, untransposed};
use super::keys::Keys;
use super::{Metadata, check_layout};
use crate::codec::Codec;
use crate::element::{Element, Order};
use crate::error::{Fault, ensure, invalid, too_large, unsupported};
use crate::model::{Axis, join, unravel};
use crate::values;

pub(crate) struct Encoder {
    path: String,
    /// The shape of what one key stores: a chunk, or a shard.
    pub value_shape: Vec<u64>,
    pub(super) keys: Keys,
    pipeline: Pipeline,
    element: Element,
}

impl Encoder {
    /// For the array at `path` that has this `zarr.json` or `.zarray`.
    pub fn new(path: &str, document: &Value) -> Result<Self, Fault> {
        let Metadata { value_shape, keys, pipeline, element, .. } = match document["zarr_format"] == 2 {
            true => Metadata::of_version_2(document, &Value::Null)?,
            false => check_layout(document).and_then(|()| Metadata::of_version_3(document))?,
        };
        let cells = value_shape.iter().fold(1u64, |cells, &side| cells.saturating_mul(side));
        ensure!(
            (1..=u32::MAX.into()).contains(&cells),
            too_large!("chunks of shape {value_shape:?} cannot be written")
        );
        let inner = pipeline.sharding.iter().flat_map(|sharding| [&sharding.chunks, &sharding.index]);
        let is_writable = |it: &Pipeline| {
            it.bit_packing.is_none() && it.codecs.len() == it.settings.len() && it.codecs.iter().all(Codec::is_writable)
        };
        let names = &pipeline.names;
        ensure!(inner.chain([&pipeline]).all(is_writable), unsupported!("its codecs {names:?} cannot be written"));
        Ok(Self { path: path.to_owned(), value_shape, keys, pipeline, element })
    }

    /// The key of the chunk or shard at a position.
    pub fn key(&self, position: &[u64]) -> String {
        join(&self.path, &self.keys.spell(position))
    }

    /// `cells` are numbers or texts, in C order and none of them NULL. A shard leaves out chunks of only `fill`.
    pub fn encode(&self, cells: &ArrayRef, fill: Option<&ArrayRef>) -> Result<Vec<u8>, Fault> {
        match &self.pipeline.sharding {
            Some(sharding) => apply(&self.pipeline, self.shard(sharding, cells, fill)?, 1),
            None if self.pipeline.axis_order.is_sorted() => self.chunk(&self.pipeline, cells),
            None => {
                let order = self.offsets(&self.value_shape, &self.pipeline.axis_order)?;
                self.chunk(&self.pipeline, &take(cells, &UInt32Array::from(order), None)?)
            }
        }
    }

    /// Where the cells of a box at the start of a value lie in it, with the box's axes in this order.
    fn offsets(&self, shape: &[u64], axis_order: &[usize]) -> Result<Vec<u32>, Fault> {
        let axes = Axis::of(&self.value_shape, &self.value_shape)?;
        Ok(axis_order.iter().fold(vec![0], |starts: Vec<u32>, &axis| {
            let (len, stride) = (shape[axis] as u32, axes[axis].stride as u32);
            starts.into_iter().flat_map(|start| (0..len).map(move |index| start + index * stride)).collect()
        }))
    }

    fn shard(&self, sharding: &Sharding, cells: &ArrayRef, fill: Option<&ArrayRef>) -> Result<Vec<u8>, Fault> {
        let (shape, axes) = (&sharding.chunk_shape, Axis::of(&self.value_shape, &self.value_shape)?);
        let sides: Vec<u64> = sharding.axis_order.iter().map(|&axis| self.value_shape[axis] / shape[axis]).collect();
        let (count, within) = (sides.iter().product::<u64>(), self.offsets(shape, &sharding.chunks.axis_order)?);
        let index_len = 16 * count as usize + 4 * sharding.index.codecs.len();
        let (mut shard, mut index) = (vec![0; if sharding.index_at_start { index_len } else { 0 }], Vec::new());
        for number in 0..count {
            querna_expr::stop::checkpoint();
            let position = untransposed(&unravel(number, &sides), &sharding.axis_order);
            let start: u64 = (0..shape.len()).map(|at| position[at] * shape[at] * axes[at].stride as u64).sum();
            let own = take(cells, &UInt32Array::from_iter_values(within.iter().map(|it| it + start as u32)), None)?;
            let mut entry = [u64::MAX; 2];
            if !fill.is_some_and(|fill| values::are_all(&own, fill)) {
                let chunk = self.chunk(&sharding.chunks, &own)?;
                entry = [shard.len() as u64, chunk.len() as u64];
                shard.extend(chunk);
            }
            index.extend(entry.into_iter().flat_map(|field| sharding.index.byte_order.write(field.into(), 8)));
        }
        let index = apply(&sharding.index, index, 8)?;
        ensure!(index.len() == index_len, unsupported!("a compressed index of a shard cannot be written"));
        match sharding.index_at_start {
            true => shard[..index_len].copy_from_slice(&index),
            false => shard.extend(index),
        }
        Ok(shard)
    }

    fn chunk(&self, pipeline: &Pipeline, cells: &dyn Array) -> Result<Vec<u8>, Fault> {
        let numbers = |order: Order| {
            let size = self.element.size();
            let bytes = values::bytes(cells).filter(|bytes| bytes.len() == cells.len() * size);
            let bytes = bytes.ok_or_else(|| unsupported!("the type {} cannot be written", self.element))?;
            Ok::<_, Fault>(order.arrange(bytes.to_vec(), size))
        };
        let texts = || cells.as_string_view_opt().into_iter().flatten().flatten();
        let mut bytes = Vec::new();
        match self.element {
            Element::Boolean => bytes = numbers(Order::NATIVE)?,
            Element::Integer(integer) => bytes = numbers(integer.order)?,
            Element::Float(float) => bytes = numbers(float.order)?,
            Element::Instant(order, _) | Element::Duration(order, _) => bytes = numbers(order)?,
            Element::VariableText { .. } => {
                bytes.extend(u32::try_from(cells.len())?.to_le_bytes());
                for text in texts() {
                    bytes.extend(u32::try_from(text.len())?.to_le_bytes().iter().chain(text.as_bytes()));
                }
            }
            Element::Utf32 { size, order } => {
                for text in texts() {
                    let end = bytes.len() + size;
                    bytes.extend(text.chars().flat_map(|letter| order.write(u32::from(letter).into(), 4)));
                    ensure!(bytes.len() <= end, invalid!("'{text}' is longer than its {} characters", size / 4));
                    bytes.resize(end, 0);
                }
            }
            ref other => return Err(unsupported!("the type {other} cannot be written")),
        }
        ensure!(!bytes.is_empty(), "a chunk has no cells");
        apply(pipeline, bytes, self.element.size())
    }
}

fn apply(pipeline: &Pipeline, bytes: Vec<u8>, size: usize) -> Result<Vec<u8>, Fault> {
    let mut steps = pipeline.codecs.iter().zip(&pipeline.settings);
    steps.try_fold(bytes, |bytes, (codec, settings)| codec.encode(bytes, size, settings))
}
