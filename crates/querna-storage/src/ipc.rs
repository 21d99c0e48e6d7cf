//! Arrow IPC files, also known as Feather, and Arrow streams that were saved to files.

mod writer;

use std::io::BufReader;
use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::Buffer;
use arrow::datatypes::{DataType, FieldRef, SchemaRef};
use arrow::ipc::convert::try_fb_to_schema;
use arrow::ipc::reader::{FileDecoder, StreamReader, read_footer_length};
use arrow::ipc::{Block, MetadataVersion, root_as_footer};
use querna_files::{Preload, ReadAhead, Stamp};
use querna_source::fileset::open_each;
use querna_source::{Cursor, Options, Pieces, Result, ScanRequest, Source, Workers};

pub(crate) use self::writer::create;
use crate::error::{Attempt, InFile, guarded};
use crate::files::{BatchCursor, InputFile, OpenFile, engine_schema};

/// Record batches are joined into pieces of about this size.
const PIECE_BYTES: i64 = 4 << 20;

pub(crate) fn open(inputs: Vec<InputFile>, options: Options, workers: &dyn Workers) -> Result<Vec<Arc<dyn Source>>> {
    options.finish("read_arrow")?;
    open_each(inputs, InputFile::location, Preload::Start, workers, |input| {
        let file = input.open()?;
        Ok(Arc::new(guarded(|| IpcTable::read(&input, &file)).reading(input.path())?) as _)
    })
}

#[derive(Debug)]
struct IpcTable {
    input: InputFile,
    schema: SchemaRef,
    /// A stream has none, and is read from its start.
    footer: Option<Footer>,
}

#[derive(Debug)]
struct Footer {
    schema: SchemaRef,
    version: MetadataVersion,
    dictionaries: Vec<Block>,
    pieces: Vec<Vec<Block>>,
}

impl IpcTable {
    fn read(input: &InputFile, file: &OpenFile) -> Attempt<Self> {
        let (schema, footer) = match file.bytes_at(0, 6).as_deref() {
            Ok(b"ARROW1") => Footer::read(file).map(|footer| (footer.schema.clone(), Some(footer)))?,
            Ok([0xFF, 0xFF, 0xFF, 0xFF, ..]) => (StreamReader::try_new_buffered(file.stream(0), None)?.schema(), None),
            _ => return Err("it is not an Arrow file".into()),
        };
        if schema.fields().is_empty() {
            return Err("it has no columns".into());
        }
        if let Some(field) = schema.fields().iter().find(|field| !is_well_formed(field.data_type())) {
            return Err(format!("the type of column {:?} is damaged: {}", field.name(), field.data_type()).into());
        }
        Ok(Self { input: input.clone(), schema: engine_schema(&schema), footer })
    }
}

/// Whether a type keeps the rules of the format that Arrow's kernels assume, but its reader does not check.
fn is_well_formed(data_type: &DataType) -> bool {
    use DataType::*;
    let holds = |field: &FieldRef| is_well_formed(field.data_type());
    match data_type {
        Map(entries, _) => matches!(entries.data_type(), Struct(pair) if pair.len() == 2) && holds(entries),
        RunEndEncoded(ends, values) => ends.data_type().is_run_ends_type() && holds(values),
        FixedSizeBinary(size) => *size >= 0,
        FixedSizeList(item, size) => *size >= 0 && holds(item),
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => holds(item),
        Struct(fields) => fields.iter().all(holds),
        Union(fields, _) => fields.iter().all(|(_, field)| holds(field)),
        Dictionary(_, values) => is_well_formed(values),
        _ => true,
    }
}

impl Footer {
    fn read(file: &OpenFile) -> Attempt<Self> {
        const CUT_SHORT: &str = "the file is cut short";
        let end = file.len().checked_sub(10).ok_or(CUT_SHORT)?;
        let len = read_footer_length(file.bytes_at(end, 10)?.as_slice().try_into()?).or(Err(CUT_SHORT))? as u64;
        let bytes = file.bytes_at(end.checked_sub(len).ok_or(CUT_SHORT)?, len)?;
        let footer = root_as_footer(&bytes).map_err(|error| format!("its footer is damaged: {error}"))?;
        let schema = footer.schema().filter(|schema| schema.endianness().equals_to_target_endianness());
        let (mut pieces, mut piece_bytes) = (Vec::<Vec<_>>::new(), 0i64);
        for block in footer.recordBatches().iter().flatten() {
            match pieces.last_mut().filter(|_| piece_bytes < PIECE_BYTES) {
                Some(piece) => piece.push(*block),
                None => {
                    pieces.push(vec![*block]);
                    piece_bytes = 0;
                }
            }
            piece_bytes = piece_bytes.saturating_add(block.bodyLength());
        }
        Ok(Self {
            schema: Arc::new(try_fb_to_schema(schema.ok_or("it has no schema, or another byte order")?)?),
            version: footer.version(),
            dictionaries: footer.dictionaries().iter().flatten().copied().collect(),
            pieces,
        })
    }
}

/// The offset and length of a block.
fn place(block: &Block) -> Attempt<(u64, u64)> {
    Ok((block.offset().try_into()?, u64::try_from(block.bodyLength())? + u64::try_from(block.metaDataLength())?))
}

fn read_block(file: &OpenFile, block: &Block) -> Attempt<Buffer> {
    let (offset, len) = place(block)?;
    Ok(file.bytes_at(offset, len)?.into())
}

impl Source for IpcTable {
    fn describe(&self) -> String {
        format!("arrow '{}'", self.input.path().display())
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> f64 {
        let widths = self.schema.fields().iter().map(|field| field.data_type().primitive_width().unwrap_or(16));
        self.input.len() as f64 / widths.sum::<usize>().max(1) as f64
    }

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Pieces>> {
        let columns: Vec<_> = request.columns.iter().map(|(column, _)| *column).collect();
        let mut decoder = None;
        if let Some(footer) = &self.footer {
            let file = self.input.open()?;
            let decoder = decoder
                .insert(FileDecoder::new(footer.schema.clone(), footer.version).with_projection(columns.clone()));
            for block in &footer.dictionaries {
                guarded(|| Ok(decoder.read_dictionary(block, &read_block(&file, block)?)?))
                    .reading(self.input.path())?;
            }
        }
        // A block that lies beyond the end of the file gets no ticket, and fails when it is read.
        let extent = |block: &Block| {
            let (offset, len) =
                place(block).ok().filter(|(offset, len)| offset.saturating_add(*len) <= self.input.len())?;
            self.input.extent(offset, len)
        };
        let (ahead, pieces) = (ReadAhead::new(1), self.footer.iter().flat_map(|footer| &footer.pieces));
        let tickets =
            pieces.map(|piece| Some(ahead.plan(piece.iter().map(extent).collect::<Option<Vec<_>>>()?))).collect();
        Ok(Arc::new(IpcScan { table: self, columns, decoder, ahead, tickets, batch_rows: request.batch_rows }))
    }
}

struct IpcScan {
    table: Arc<IpcTable>,
    columns: Vec<usize>,
    decoder: Option<FileDecoder>,
    ahead: ReadAhead,
    /// For the blocks of each piece of a remote file.
    tickets: Vec<Option<Range<usize>>>,
    batch_rows: usize,
}

impl Pieces for IpcScan {
    fn count(&self) -> usize {
        self.table.footer.as_ref().map_or(1, |footer| footer.pieces.len())
    }

    fn cursor_bytes(&self) -> usize {
        let blocks = self.table.footer.iter().flat_map(|footer| footer.pieces.iter().flatten());
        blocks.filter_map(|block| usize::try_from(block.bodyLength()).ok()).max().unwrap_or(0)
    }

    fn open(self: Arc<Self>, piece: usize) -> Result<Box<dyn Cursor>> {
        let (input, batch_rows) = (self.table.input.clone(), self.batch_rows);
        let file = input.open()?;
        let Some(footer) = &self.table.footer else {
            let stream =
                guarded(|| Ok(StreamReader::try_new(BufReader::new(file.stream(0)), Some(self.columns.clone()))?));
            let mut stream = stream.reading(input.path())?;
            return Ok(BatchCursor::boxed(&input, file, batch_rows, move || Ok(stream.next().transpose()?)));
        };
        let (mut blocks, mut tickets) = (footer.pieces[piece].clone().into_iter(), self.tickets[piece].clone());
        Ok(BatchCursor::boxed(&input, file.clone(), batch_rows, move || {
            let (Some(block), Some(decoder)) = (blocks.next(), &self.decoder) else { return Ok(None) };
            let bytes = match tickets.as_mut().and_then(Iterator::next) {
                Some(ticket) => self.ahead.take(ticket)?.ok_or_else(Stamp::changed)?.into(),
                None => read_block(&file, &block)?,
            };
            Ok(Some(decoder.read_record_batch(&block, &bytes)?.ok_or("a record batch is missing")?))
        }))
    }
}
