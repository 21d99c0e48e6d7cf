//! Arrow IPC files, also known as Feather, and Arrow streams that were saved to files.

mod feather;
mod schema;
mod writer;

use std::io::{self, BufReader, Read};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{Fields, Schema, SchemaRef};
use arrow::ipc::reader::{FileDecoder, StreamReader, read_footer_length};
use arrow::ipc::{Block, MetadataVersion, root_as_footer, root_as_message};
use querna_expr::Batch;
use querna_files::Preload;
use querna_source::fileset::open_each;
use querna_source::{Cursor, Failure, Morsels, Options, Result, ScanRequest, Source, Workers};

use self::feather::FeatherTable;
pub(crate) use self::schema::Holder;
use self::schema::Stored;
pub(crate) use self::writer::create;
use crate::amend::Amendments;
use crate::categoricals;
use crate::error::{Attempt, InFile, guarded};
use crate::files::{BatchCursor, InputFile, OpenFile, Prefetch, engine_schema};
use crate::import::import;

/// Record batches are joined into morsels of about this size.
const MORSEL_BYTES: i64 = 4 << 20;

pub(crate) fn open(inputs: Vec<InputFile>, options: Options, workers: &dyn Workers) -> Result<Vec<Arc<dyn Source>>> {
    options.finish("read_arrow")?;
    open_each(inputs, InputFile::location, Preload::Start, workers, |input| {
        let file = input.open()?;
        let table = guarded(|| match file.bytes_at(0, file.len().min(6))? {
            start if start.starts_with(feather::MAGIC) => Ok(Arc::new(FeatherTable::read(&input, &file)?) as _),
            start => Ok(Arc::new(IpcTable::read(&input, &file, start == b"ARROW1")?) as _),
        });
        table.reading(input.path())
    })
}

#[derive(Debug)]
struct IpcTable {
    input: InputFile,
    stored: SchemaRef,
    /// For each column.
    amendments: Vec<Option<Amendments>>,
    schema: SchemaRef,
    layout: Layout,
}

#[derive(Debug)]
enum Layout {
    File(Footer),
    /// It is read from its start, with this in place of its first message.
    Stream(Vec<u8>),
}

#[derive(Debug)]
struct Footer {
    dictionaries: Vec<Block>,
    morsels: Vec<Vec<Block>>,
}

impl IpcTable {
    fn read(input: &InputFile, file: &OpenFile, has_footer: bool) -> Attempt<Self> {
        let (mut stored, layout) = if has_footer { Footer::read(file)? } else { read_first_message(file)? };
        if stored.schema.fields().is_empty() {
            return Err(Failure::unsupported("it has no columns, which is not supported").into());
        }
        if let Layout::File(footer) = &layout
            && categoricals::has_any(&stored.schema)
        {
            // All batches of a file have the same dictionaries. Those of a stream may change.
            let decoder = footer.decoder(&stored.schema, file)?;
            let first = footer.morsels.iter().flatten().next();
            let first = first.map(|block| Attempt::Ok(decoder.read_record_batch(block, &read_block(file, block)?)?));
            stored.schema = Arc::new(categoricals::of_batches(&stored.schema, first.transpose()?.flatten().as_slice()));
        }
        let amendments = stored.amendments();
        let schema = engine_schema(&Schema::new(amended(stored.schema.fields(), amendments.iter())));
        Ok(Self { input: input.clone(), stored: stored.schema, amendments, schema, layout })
    }

    fn footer(&self) -> Option<&Footer> {
        if let Layout::File(footer) = &self.layout { Some(footer) } else { None }
    }
}

fn amended<'a>(stored: &Fields, amendments: impl Iterator<Item = &'a Option<Amendments>>) -> Fields {
    let fields = stored.iter().zip(amendments);
    fields.map(|(field, amendments)| amendments.as_ref().map_or(field.clone(), |it| it.field.clone().into())).collect()
}

fn check_version(version: MetadataVersion) -> Attempt<()> {
    if version < MetadataVersion::V4 {
        return Err(Failure::unsupported("the format of Arrow before 0.8 is not supported").into());
    }
    Ok(())
}

fn read_first_message(file: &OpenFile) -> Attempt<(Stored, Layout)> {
    const FOREIGN: &str = "it is not an Arrow file, or it is cut short";
    let number_at = |offset: u64| -> Attempt<u32> {
        let bytes = file.bytes_at(offset, 4.min(file.len().saturating_sub(offset)))?;
        Ok(u32::from_le_bytes(*bytes.first_chunk().ok_or(FOREIGN)?))
    };
    // Before Arrow 0.15, no mark came before the length.
    let start = if number_at(0)? == u32::MAX { 8 } else { 4 };
    let end = Some(start + u64::from(number_at(start - 4)?)).filter(|&end| end <= file.len()).ok_or(FOREIGN)?;
    let mut bytes = file.bytes_at(0, end)?;
    let message = &mut bytes[start as usize..];
    check_version(root_as_message(message).or(Err(FOREIGN))?.version())?;
    Ok((Holder::Message.read(message)?, Layout::Stream(bytes)))
}

impl Footer {
    fn decoder(&self, schema: &SchemaRef, file: &OpenFile) -> Attempt<FileDecoder> {
        // With the first version, each message goes by its own, which need not be the footer's.
        let mut decoder = FileDecoder::new(schema.clone(), MetadataVersion::V1);
        for block in &self.dictionaries {
            decoder.read_dictionary(block, &read_block(file, block)?)?;
        }
        Ok(decoder)
    }

    fn read(file: &OpenFile) -> Attempt<(Stored, Layout)> {
        const CUT_SHORT: &str = "the file is cut short";
        let end = file.len().checked_sub(10).ok_or(CUT_SHORT)?;
        let len = read_footer_length(file.bytes_at(end, 10)?.as_slice().try_into()?).or(Err(CUT_SHORT))? as u64;
        let mut bytes = file.bytes_at(end.checked_sub(len).ok_or(CUT_SHORT)?, len)?;
        let stored = Holder::Footer.read(&mut bytes)?;
        let footer = root_as_footer(&bytes).map_err(|error| format!("its footer is damaged: {error}"))?;
        // Some writers left the version out, which reads as the first.
        if footer.version() != MetadataVersion::V1 {
            check_version(footer.version())?;
        }
        let (mut morsels, mut morsel_bytes) = (Vec::<Vec<_>>::new(), 0i64);
        for block in footer.recordBatches().iter().flatten() {
            match morsels.last_mut().filter(|_| morsel_bytes < MORSEL_BYTES) {
                Some(morsel) => morsel.push(*block),
                None => {
                    morsels.push(vec![*block]);
                    morsel_bytes = 0;
                }
            }
            morsel_bytes = morsel_bytes.saturating_add(block.bodyLength());
        }
        let dictionaries = footer.dictionaries().iter().flatten().copied().collect();
        Ok((stored, Layout::File(Self { dictionaries, morsels })))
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

    fn scan(self: Arc<Self>, request: ScanRequest) -> Result<Arc<dyn Morsels>> {
        let columns: Vec<_> = request.columns.iter().map(|(column, _)| *column).collect();
        let mut decoder = None;
        if let Some(footer) = self.footer() {
            let file = self.input.open()?;
            let own = guarded(|| footer.decoder(&self.stored, &file)).reading(self.input.path())?;
            decoder = Some(own.with_projection(columns.clone()));
        }
        let range = |block: &Block| place(block).ok().map(|(offset, len)| offset..offset.saturating_add(len));
        let of_blocks = |blocks: &Vec<Block>| Prefetch::plan(&self.input, blocks.iter().filter_map(range));
        let prefetches = match self.footer() {
            Some(footer) => footer.morsels.iter().map(of_blocks).collect(),
            None => vec![Prefetch::plan(&self.input, std::iter::once(0..self.input.len()))],
        };
        let entries = vec![OnceLock::new(); columns.len()];
        Ok(Arc::new(IpcScan { table: self, columns, decoder, entries, prefetches, batch_rows: request.batch_rows }))
    }
}

struct IpcScan {
    table: Arc<IpcTable>,
    columns: Vec<usize>,
    decoder: Option<FileDecoder>,
    /// Of each column's dictionary, which is the same throughout a file.
    entries: Vec<OnceLock<ArrayRef>>,
    /// For each morsel of a remote file.
    prefetches: Vec<Option<Prefetch>>,
    batch_rows: usize,
}

impl IpcScan {
    fn amend(&self, batch: RecordBatch) -> Attempt<RecordBatch> {
        let amendments = || self.columns.iter().map(|&column| &self.table.amendments[column]);
        if amendments().all(Option::is_none) {
            return Ok(batch);
        }
        let columns = batch.columns().iter().zip(amendments());
        let columns =
            columns.map(|(values, amendments)| amendments.as_ref().map_or(Ok(values.clone()), |it| it.apply(values)));
        let schema = Arc::new(Schema::new(amended(batch.schema_ref().fields(), amendments())));
        Ok(RecordBatch::try_new(schema, columns.collect::<Attempt<_>>()?)?)
    }
}

impl Morsels for IpcScan {
    fn count(&self) -> usize {
        self.table.footer().map_or(1, |footer| footer.morsels.len())
    }

    fn cursor_bytes(&self) -> usize {
        let blocks = self.table.footer().into_iter().flat_map(|footer| footer.morsels.iter().flatten());
        let largest_block = blocks.filter_map(|block| usize::try_from(block.bodyLength()).ok()).max().unwrap_or(0);
        largest_block.saturating_add(self.prefetches.iter().flatten().map(Prefetch::bytes).max().unwrap_or(0))
    }

    fn poll(&self, morsel: usize, waker: &Waker) -> Poll<()> {
        self.prefetches[morsel].as_ref().map_or(Poll::Ready(()), |prefetch| prefetch.poll(waker))
    }

    fn open(self: Arc<Self>, morsel: usize) -> Result<Box<dyn Cursor>> {
        let (input, batch_rows) = (self.table.input.clone(), self.batch_rows);
        let file = input.open_with(self.prefetches[morsel].as_ref())?;
        let footer = match &self.table.layout {
            Layout::File(footer) => footer,
            Layout::Stream(first) => {
                let bytes = BufReader::new(io::Cursor::new(first.clone()).chain(file.stream(first.len() as u64)));
                let stream = guarded(|| Ok(StreamReader::try_new(bytes, Some(self.columns.clone()))?));
                let mut stream = stream.reading(input.path())?;
                let next = move || stream.next().map(|batch| Ok(Batch::import(&self.amend(batch?)?)?)).transpose();
                return Ok(BatchCursor::boxed(&input, file, batch_rows, next));
            }
        };
        let mut blocks = footer.morsels[morsel].clone().into_iter();
        Ok(BatchCursor::boxed(&input, file.clone(), batch_rows, move || {
            let (Some(block), Some(decoder)) = (blocks.next(), &self.decoder) else { return Ok(None) };
            let bytes = read_block(&file, &block)?;
            let batch = self.amend(decoder.read_record_batch(&block, &bytes)?.ok_or("a record batch is missing")?)?;
            let columns = batch.columns().iter().zip(batch.schema_ref().fields()).zip(&self.entries);
            let columns = columns.map(|((array, field), entries)| import(array, field, entries, None));
            Ok(Some(Batch::new(columns.collect::<Result<_>>()?, batch.num_rows())))
        }))
    }
}
