//! One array to be written: the values that stand for NULL and for no row, and the chunks that rows make.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int8Array, StringViewArray};
use arrow::buffer::Buffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use querna_expr::Type;
use querna_kernels::fill::{is_fill, is_nan};
use querna_source::{Cause, Result};

use super::encoding::Encoding;
use super::marker::Survey;
use super::placement::{Run, Tiling};
use crate::cf::OWN_TYPE;
use crate::format::ArrayFormat;

pub(super) struct Layer {
    pub encoding: Encoding,
    pub dimensions: Vec<String>,
    pub tiling: Tiling,
    /// The value of cells with no row, and so of the chunks that are left out.
    pub fill: ArrayRef,
    /// The value that stands for NULL, if one is to be declared. xarray reads integers that have one as floats.
    pub marker: Option<ArrayRef>,
    /// In bytes, the fill and the marker included.
    pub longest_text: usize,
}

/// A chunk's cells in C order.
pub(super) enum Cells<'a> {
    /// Numbers in the host's byte order.
    Bytes(Vec<u8>),
    Texts(Vec<&'a str>),
}

/// The bytes of an array's values, unless they are text.
pub(super) fn bytes(array: &dyn Array) -> Option<Buffer> {
    let (width, data) = (array.data_type().primitive_width()?, array.to_data());
    Some(data.buffers()[0].slice_with_length(data.offset() * width, data.len() * width))
}

impl Layer {
    /// `survey` has seen the values of all `rows`.
    pub fn new(
        format: ArrayFormat,
        mut encoding: Encoding,
        (dimensions, tiling): (Vec<String>, Tiling),
        (mut survey, rows): (Survey, u64),
    ) -> Result<Self> {
        let chosen_fill = encoding.fill.as_ref().map(|fill| fill.array().clone());
        chosen_fill.iter().for_each(|fill| survey.add(fill));
        let cells = tiling.shape.iter().fold(1u64, |cells, &len| cells.saturating_mul(len));
        let has_nulls = survey.has_nulls || rows < cells && chosen_fill.is_none();
        let is_marked = has_nulls
            || encoding.stored.is_floating() && dimensions != [encoding.name.as_str()]
            || format == ArrayFormat::Hdf5 && survey.has_default_fill(&encoding.stored);
        let marker = is_marked.then(|| survey.marker(&mut encoding)).transpose()?;

        let zero = || -> ArrayRef {
            match encoding.stored {
                DataType::Utf8View => Arc::new(StringViewArray::from(vec![""])),
                _ => Arc::new(Int8Array::from(vec![0])),
            }
        };
        let fill = cast(&chosen_fill.or(marker.clone()).unwrap_or_else(zero), &encoding.stored)?;
        marker.iter().for_each(|marker| survey.add(marker));
        if encoding.given == Type::Boolean && marker.is_some() {
            // Under its own mark for booleans, xarray would read NULL as true.
            encoding.attributes.push((OWN_TYPE, "boolean".into()));
        }
        Ok(Self { encoding, dimensions, tiling, fill, marker, longest_text: survey.longest_text })
    }

    pub fn is_coordinate(&self) -> bool {
        self.dimensions == [self.encoding.name.as_str()]
    }

    /// Whether its bytes are all true or false.
    pub fn is_boolean(&self) -> bool {
        self.encoding.given == Type::Boolean && self.marker.is_none()
    }

    /// The chunk that these runs make of values in the stored type, unless it holds only fill.
    pub fn chunk<'a>(&'a self, batches: &'a [ArrayRef], runs: &[Run]) -> Result<Option<Cells<'a>>, Cause> {
        let cells = usize::try_from(self.tiling.chunk_shape.iter().product::<u64>())?;
        let marker = self.marker.as_ref().unwrap_or(&self.fill);
        let (Some(fill), Some(marker)) = (bytes(&self.fill), bytes(marker)) else {
            let [fill, marker] = [&self.fill, marker].map(|text| text.as_string_view().value(0));
            let mut texts = vec![fill; cells];
            for run in runs {
                let values = batches[run.batch as usize].as_string_view();
                for (text, row) in texts[run.offset as usize..][..run.len as usize].iter_mut().zip(run.row as usize..) {
                    *text = if values.is_valid(row) { values.value(row) } else { marker };
                }
            }
            return Ok(texts.iter().any(|text| *text != fill).then_some(Cells::Texts(texts)));
        };
        let width = fill.len();
        let mut chunk = fill.repeat(cells);
        for runs in runs.chunk_by(|a, b| a.batch == b.batch) {
            let values = &batches[runs[0].batch as usize];
            let source = bytes(values).unwrap_or_default();
            for run in runs {
                let (row, len) = (run.row as usize, run.len as usize);
                let target = &mut chunk[run.offset as usize * width..][..len * width];
                target.copy_from_slice(&source[row * width..][..len * width]);
                if let Some(nulls) = values.nulls() {
                    (0..len)
                        .filter(|at| nulls.is_null(row + at))
                        .for_each(|at| target[at * width..][..width].copy_from_slice(&marker));
                }
            }
        }
        let is_nan_fill = self.encoding.stored.is_floating() && is_nan(&fill, width);
        let is_empty = if is_nan_fill { is_nan(&chunk, width) } else { is_fill(&chunk, &fill) };
        Ok((!is_empty).then_some(Cells::Bytes(chunk)))
    }
}
