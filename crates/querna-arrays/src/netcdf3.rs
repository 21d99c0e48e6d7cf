//! Classic NetCDF files (CDF-1, 2 and 5) as a [`Hierarchy`], since they share the extension `.nc` with NetCDF-4.
//!
//! A header lists dimensions, attributes and variables. The data is big-endian and in C order, and the variables on
//! the unlimited dimension are interleaved: one record of each, then the next of each.

use std::io::{self, BufReader, Read};
use std::sync::Arc;

use arrow::array::ArrayRef;
use querna_files::{FileStream, Location, Part};

use crate::cf;
use crate::element::{Element, Float, Integer, NoHeap, Order, Padding, utf8_or_latin_1};
use crate::error::{Fault, ensure, fault};
use crate::model::{Array, Attribute, Attributes, Axis, Chunks, Hierarchy, Node, StoredChunk, Wanted};
use crate::{slabs, values};

/// Records are fetched in one read, together with what lies between them, if that is at most this many times more.
const MAX_OVERREAD: u64 = 32;

/// How many scattered records a server is asked for at a time.
const RECORDS_AT_ONCE: usize = 64;

pub(crate) struct Classic {
    attributes: Attributes,
    arrays: Vec<Array>,
}

struct Variable {
    name: String,
    dimensions: Vec<(String, u64)>,
    attributes: Attributes,
    element: Element,
    start: u64,
}

impl Variable {
    /// The unlimited dimension is written with a length of zero.
    fn has_records(&self) -> bool {
        self.dimensions.first().is_some_and(|(_, len)| *len == 0)
    }

    /// The bytes of one record, or of the whole variable if it has none.
    fn record_bytes(&self) -> u64 {
        let sides = self.dimensions.iter().skip(self.has_records().into());
        sides.fold(self.element.size() as u64, |bytes, (_, len)| bytes.saturating_mul(*len))
    }
}

impl Classic {
    /// Gives nothing for a file of another format.
    pub fn open(file: &Location) -> Result<Option<Self>, Fault> {
        let bytes = file.open()?;
        let mut header = Header { reader: BufReader::new(bytes.stream(0)), count_size: 4 };
        let offset_size = match header.bytes(4).as_deref() {
            Ok(b"CDF\x01") => 4,
            Ok(b"CDF\x02") => 8,
            Ok(b"CDF\x05") => {
                header.count_size = 8;
                8
            }
            _ => return Ok(None),
        };
        let records = header.count()?;
        let dimensions = header.list(|header| Ok((header.name()?, header.count()?)))?;
        let attributes = header.attributes()?;
        let variables = header.list(|header| header.variable(&dimensions, offset_size))?;

        // Records are padded to four bytes, unless only one variable has them.
        let sizes: Vec<u64> = variables.iter().filter(|it| it.has_records()).map(Variable::record_bytes).collect();
        let padded = |total: u64, size: &u64| total.saturating_add(size.saturating_add(3) & !3);
        let record_stride = if let [only] = sizes[..] { only } else { sizes.iter().fold(0, padded) };
        let arrays = variables.into_iter().map(|variable| describe(file, variable, records, record_stride));
        Ok(Some(Self { attributes, arrays: arrays.collect::<Result<_, _>>()? }))
    }
}

/// No cell is ever absent, but the library writes this to those that were given no value.
fn fill(element: &Element, attributes: &Attributes) -> Result<ArrayRef, Fault> {
    let declared = attributes.get("_FillValue").and_then(|fill| fill.numbers.first().copied());
    let mut bytes = Vec::new();
    match cf::default_fill(&element.data_type()) {
        Some(default) => element.append(declared.unwrap_or(default), &mut bytes)?,
        None => bytes.resize(element.size(), 0),
    }
    element.decode(bytes, &mut NoHeap)
}

fn describe(file: &Location, variable: Variable, records: u64, record_stride: u64) -> Result<Array, Fault> {
    let mut shape: Vec<u64> = variable.dimensions.iter().map(|(_, len)| *len).collect();
    let record_bytes = variable.record_bytes();
    let record_stride = if variable.has_records() { record_stride } else { record_bytes };
    shape.iter_mut().take(variable.has_records().into()).for_each(|len| *len = records);
    let mut axes = Axis::of(&shape, &slabs::shape(&shape, variable.element.size()))?;
    axes.iter_mut().take(variable.has_records().into()).for_each(|axis| axis.unlimited = true);
    for (axis, (name, _)) in axes.iter_mut().zip(variable.dimensions) {
        (axis.name, axis.coordinate) = (Some(name.clone()), Some(name));
    }
    let (cell_size, start) = (variable.element.size() as u64, variable.start);
    Ok(Array {
        file: file.path().clone(),
        path: variable.name.clone(),
        name: variable.name,
        chunks: Arc::new(Records {
            file: file.clone(),
            axes: axes.clone(),
            cell_size,
            start,
            record_bytes,
            record_stride,
        }),
        axes,
        fill: fill(&variable.element, &variable.attributes)?,
        element: variable.element,
        literal_fill: None,
        fill_is_missing: false,
        is_netcdf: true,
        is_bare_dimension: false,
        is_void: false,
        attributes: variable.attributes,
        codecs: Vec::new(),
    })
}

impl Hierarchy for Classic {
    fn node(&self, path: &str) -> Result<Option<Node>, Fault> {
        Ok(match path {
            "" => Some(Node::Group { identity: String::new(), attributes: self.attributes.clone() }),
            _ => self.arrays.iter().find(|array| array.path == path).map(|array| Node::Array(Box::new(array.clone()))),
        })
    }

    fn children(&self, _: &str) -> Result<Vec<String>, Fault> {
        Ok(self.arrays.iter().map(|array| array.path.clone()).collect())
    }
}

struct Header {
    reader: BufReader<FileStream>,
    count_size: u64,
}

impl Header {
    /// Memory grows with what is read, so a damaged length never becomes an allocation.
    fn bytes(&mut self, len: u64) -> Result<Vec<u8>, Fault> {
        let mut bytes = Vec::new();
        self.reader.by_ref().take(len).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 == len, "the NetCDF header is cut short or damaged");
        io::copy(&mut self.reader.by_ref().take(len.wrapping_neg() % 4), &mut io::sink())?;
        Ok(bytes)
    }

    fn number(&mut self, size: u64) -> Result<u64, Fault> {
        Ok(Order::Big.read(&self.bytes(size)?) as u64)
    }

    fn count(&mut self) -> Result<u64, Fault> {
        self.number(self.count_size)
    }

    fn name(&mut self) -> Result<String, Fault> {
        let len = self.count()?;
        ensure!(len > 0, "the NetCDF header has an empty name");
        // Some files count the zeros that end a name, which the library, being C, never sees.
        Ok(utf8_or_latin_1(&self.bytes(len)?).trim_end_matches('\0').to_owned())
    }

    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Fault>) -> Result<Vec<T>, Fault> {
        let (_tag, count) = (self.number(4)?, self.count()?);
        (0..count).map(|_| item(self)).collect()
    }

    fn element(&mut self) -> Result<Element, Fault> {
        let integer = |size, signed| Some(Element::Integer(Integer::new(size, Order::Big, signed)));
        let code = self.number(4)?;
        let element = match code {
            2 => Some(Element::Text { size: 1, padding: Padding::Zeros }),
            5 => Float::ieee(4, Order::Big).map(Element::Float),
            6 => Float::ieee(8, Order::Big).map(Element::Float),
            1 | 7 => integer(1, code == 1),
            3 | 8 => integer(2, code == 3),
            4 | 9 => integer(4, code == 4),
            10 | 11 => integer(8, code == 10),
            _ => None,
        };
        element.ok_or_else(|| fault!("the NetCDF header has the unknown type {code}"))
    }

    fn attributes(&mut self) -> Result<Attributes, Fault> {
        let attributes = self.list(|header| {
            let (name, element, count) = (header.name()?, header.element()?, header.count()?);
            let bytes = header.bytes(count.saturating_mul(element.size() as u64))?;
            if matches!(element, Element::Text { .. }) {
                let text = utf8_or_latin_1(&bytes).trim_end_matches('\0').to_owned();
                return Ok(Attribute::of_text(name, text));
            }
            let cells = element.decode(bytes, &mut NoHeap)?;
            values::attribute(name, &cells)
        });
        attributes.map(Attributes)
    }

    fn variable(&mut self, known: &[(String, u64)], offset_size: u64) -> Result<Variable, Fault> {
        let (name, rank) = (self.name()?, self.count()?);
        let dimension = |_| {
            let found = known.get(usize::try_from(self.count()?)?);
            found.cloned().ok_or_else(|| fault!("'{name}' has a dimension that the header lacks"))
        };
        let dimensions = (0..rank).map(dimension).collect::<Result<_, Fault>>()?;
        let (attributes, element, _size) = (self.attributes()?, self.element()?, self.count()?);
        Ok(Variable { name, dimensions, attributes, element, start: self.number(offset_size)? })
    }
}

/// A variable's data: runs of `record_bytes`, each `record_stride` after the last.
struct Records {
    file: Location,
    axes: Vec<Axis>,
    cell_size: u64,
    start: u64,
    record_bytes: u64,
    record_stride: u64,
}

impl Records {
    /// Where the variable's `byte`th byte lies in the file.
    fn locate(&self, byte: u64) -> u64 {
        let record = (byte / self.record_bytes).saturating_mul(self.record_stride);
        self.start.saturating_add(record).saturating_add(byte % self.record_bytes)
    }

    /// How many records a slab touches, and how many bytes of each: it is part of one, or several whole ones.
    fn records(&self, slab: &StoredChunk) -> (u64, u64) {
        ((slab.size / self.record_bytes).max(1), slab.size.min(self.record_bytes))
    }

    /// The length of the one read that gets a slab, if that does not get too much else.
    fn span(&self, slab: &StoredChunk) -> Option<u64> {
        let (records, len) = self.records(slab);
        let is_dense = records == 1 || self.record_stride <= self.record_bytes.saturating_mul(MAX_OVERREAD);
        is_dense.then(|| (records - 1) * self.record_stride + len)
    }
}

impl Chunks for Records {
    fn list(&self, wanted: Wanted) -> Result<Vec<StoredChunk>, Fault> {
        if let Some(last) = slabs::total_bytes(&self.axes, self.cell_size).checked_sub(1) {
            let len = self.file.open()?.len();
            ensure!(self.locate(last) < len, "its data lies beyond the end of the file, which is cut short or damaged");
        }
        let mut slabs = slabs::list(&self.axes, self.cell_size, wanted);
        for slab in &mut slabs {
            let part = self.span(slab).map(|len| Part::Range { offset: self.locate(slab.offset), len });
            slab.remote = part.and_then(|part| self.file.extent(part, 0)).map(Box::new);
        }
        Ok(slabs)
    }

    fn read(&self, chunk: &StoredChunk, fetched: Option<Vec<u8>>, element: &Element) -> Result<ArrayRef, Fault> {
        let (file, start, (records, len)) = (self.file.open()?, self.locate(chunk.offset), self.records(chunk));
        let span = self.span(chunk).map(|span| fetched.map_or_else(|| file.checked_bytes_at(start, span), Ok));
        let bytes = match span.transpose()? {
            Some(span) if span.len() as u64 == chunk.size => span,
            Some(span) => {
                span.chunks(self.record_stride as usize).flat_map(|record| &record[..len as usize]).copied().collect()
            }
            None => {
                let offsets: Vec<_> = (0..records).map(|record| start + record * self.record_stride).collect();
                let mut bytes = Vec::new();
                for offsets in offsets.chunks(RECORDS_AT_ONCE) {
                    file.expect(offsets, len)?;
                    for &offset in offsets {
                        bytes.extend(file.checked_bytes_at(offset, len)?);
                    }
                }
                bytes
            }
        };
        element.decode(bytes, &mut NoHeap)
    }
}
