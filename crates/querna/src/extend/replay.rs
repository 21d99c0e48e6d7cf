//! A stream of batches as a table. It is read only as far as queries need, and what has been read is kept for the next.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use parking_lot::Mutex;

use crate::{DataFrame, Session, TableSource};

/// What is kept in memory, unless that is over an eighth of the limit. The rest goes to a temporary file.
const MOST_HELD_BYTES: usize = 64 << 20;

impl Session {
    /// A stream of batches as a dataframe, which reads it only as far as a query needs.
    ///
    /// Any number of queries may read it, so the batches that have come are kept, beyond 64 MiB in a temporary file.
    pub fn read_stream(&self, reader: impl RecordBatchReader + Send + 'static) -> DataFrame {
        let settings = self.engine().settings().clone();
        let room = settings.memory_limit.map_or(MOST_HELD_BYTES, |limit| MOST_HELD_BYTES.min(limit / 8));
        let (schema, folder) = (reader.schema(), settings.temp_directory.unwrap_or_else(std::env::temp_dir));
        let tape = Tape { rest: Rest::Unread(Box::new(reader)), batches: Vec::new(), room, folder, file: None };
        self.read_source("stream", Replay { schema, tape: Arc::new(Mutex::new(tape)) })
    }
}

struct Replay {
    schema: SchemaRef,
    tape: Arc<Mutex<Tape>>,
}

struct Tape {
    rest: Rest,
    batches: Vec<Kept>,
    /// The bytes that may yet be held in memory.
    room: usize,
    folder: PathBuf,
    file: Option<File>,
}

enum Rest {
    Unread(Box<dyn RecordBatchReader + Send>),
    Ended,
    /// The rows that were lost must not pass for the end.
    Failed(String),
}

enum Kept {
    Held(RecordBatch),
    Written { offset: u64, len: usize },
}

impl Tape {
    fn batch(&mut self, number: usize) -> Result<Option<RecordBatch>, ArrowError> {
        match (self.batches.get(number), &mut self.file) {
            (Some(Kept::Held(batch)), _) => Ok(Some(batch.clone())),
            (Some(&Kept::Written { offset, len }), Some(file)) => {
                let mut bytes = vec![0; len];
                file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(&mut bytes))?;
                StreamReader::try_new(&bytes[..], None)?.next().transpose()
            }
            _ => self.pull().inspect_err(|error| self.rest = Rest::Failed(error.to_string())),
        }
    }

    fn pull(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let next = match &mut self.rest {
            Rest::Unread(reader) => reader.next().transpose()?,
            Rest::Ended => None,
            Rest::Failed(cause) => return Err(ArrowError::ExternalError(cause.clone().into())),
        };
        match &next {
            Some(batch) => self.keep(batch)?,
            None => self.rest = Rest::Ended,
        }
        Ok(next)
    }

    fn keep(&mut self, batch: &RecordBatch) -> Result<(), ArrowError> {
        if let Some(room) = self.room.checked_sub(batch.get_array_memory_size()) {
            self.room = room;
            self.batches.push(Kept::Held(batch.clone()));
            return Ok(());
        }
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(batch)?;
        let bytes = writer.into_inner()?;
        let file = match &mut self.file {
            Some(file) => file,
            unmade => unmade.insert(tempfile::tempfile_in(&self.folder)?),
        };
        let offset = file.seek(SeekFrom::End(0))?;
        file.write_all(&bytes)?;
        self.batches.push(Kept::Written { offset, len: bytes.len() });
        Ok(())
    }
}

impl TableSource for Replay {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn read(&self, _: usize, columns: &[usize]) -> Result<Box<dyn RecordBatchReader + Send>, ArrowError> {
        let (tape, schema, columns) = (self.tape.clone(), self.schema.project(columns)?, columns.to_vec());
        let batches = (0..).map_while(move |number| tape.lock().batch(number).transpose());
        Ok(Box::new(RecordBatchIterator::new(batches.map(move |batch| batch?.project(&columns)), Arc::new(schema))))
    }
}
