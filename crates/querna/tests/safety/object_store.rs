//! Writers need nothing of a disk: an output that behaves as an object store does can take its place.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use querna_exec::{Engine, Settings, arranged_for};
use querna_files::{Location, NewFile, NewFolder, Output, Replacing, SeekableFile};
use querna_plan::{Plan, prepare};
use querna_source::{Options, Sink, Source};
use querna_storage::{Format, MemoryTable};
use tempfile::TempDir;

use crate::Scratch;

/// Each object's key and contents, in the order of their arrival.
type Objects = Arc<Mutex<Vec<(String, Vec<u8>)>>>;

/// An object or a prefix, and what has been uploaded to it but not completed.
#[derive(Clone)]
struct Upload {
    objects: Objects,
    key: String,
    parts: Vec<u8>,
}

impl Output for Upload {
    fn name(&self) -> &Path {
        self.key.as_ref()
    }

    fn location(&self) -> io::Result<Option<Location>> {
        Ok(None)
    }

    fn file(&self) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(self.clone()))
    }

    fn seekable_file(&self) -> io::Result<Box<dyn SeekableFile>> {
        let folder = tempfile::tempdir()?;
        Ok(Box::new(Spool { path: folder.path().join("file"), _folder: folder, upload: self.clone() }))
    }

    fn folder(&self, _: Replacing) -> io::Result<Box<dyn NewFolder>> {
        Ok(Box::new(self.clone()))
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.parts.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl NewFile for Upload {
    fn commit(self: Box<Self>) -> io::Result<()> {
        self.objects.lock().unwrap().push((self.key, self.parts));
        Ok(())
    }
}

impl NewFolder for Upload {
    fn create(&self, key: &str) -> io::Result<Box<dyn NewFile>> {
        Ok(Box::new(Self { key: format!("{}/{key}", self.key), ..self.clone() }))
    }

    fn commit(self: Box<Self>, marker: &str, contents: &[u8]) -> io::Result<()> {
        self.put(marker, contents)
    }
}

struct Spool {
    path: PathBuf,
    _folder: TempDir,
    upload: Upload,
}

impl SeekableFile for Spool {
    fn path(&self) -> &Path {
        &self.path
    }

    fn commit(self: Box<Self>) -> io::Result<()> {
        NewFile::commit(Box::new(Upload { parts: std::fs::read(&self.path)?, ..self.upload }))
    }
}

fn start(upload: &Upload, table: &dyn Source, options: Options) -> Box<dyn Sink> {
    let sink = match querna_arrays::ArrayFormat::from_path(upload.name()) {
        Some(format) => format.write(upload, table.schema(), options),
        None => Format::from_path(upload.name()).unwrap().write(upload, table.schema(), options),
    };
    sink.unwrap()
}

#[test]
fn every_writer_can_write_to_memory_and_its_marker_comes_last() {
    let column = |values: [i64; 3]| Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
    let rows = RecordBatch::try_from_iter([("k", column([1, 2, 3])), ("v", column([10, 20, 30]))]).unwrap();
    let table = Arc::new(MemoryTable::from_arrow(&rows.schema(), [rows]).unwrap());
    let with_k = |option: &str| Options::new().with(option, "k");
    for (name, options, marker) in [
        ("t.parquet", Options::new(), ""),
        ("t.csv.gz", Options::new(), ""),
        ("t.json", Options::new(), ""),
        ("t.arrow", Options::new(), ""),
        ("t.nc", with_k("dims"), ""),
        ("t.zarr", with_k("dims").with("chunks", 1), "/zarr.json"),
        ("parts.parquet", with_k("partition_by"), "/_SUCCESS"),
    ] {
        let upload = Upload { objects: Objects::default(), key: name.into(), parts: Vec::new() };
        let (objects, last) = (&upload.objects, format!("{name}{marker}"));
        drop(start(&upload, &*table, options.clone()));
        assert!(objects.lock().unwrap().drain(..).all(|(key, _)| key != last));

        let sink = start(&upload, &*table, options);
        let plan = prepare(arranged_for(&*sink, Plan::scan(table.clone())).unwrap(), true).unwrap();
        Engine::new(Settings::default()).unwrap().query(plan).write(sink).unwrap();
        let (objects, scratch) = (objects.lock().unwrap(), Scratch::new());
        assert_eq!(objects.last().unwrap().0, last);
        objects.iter().for_each(|(key, contents)| scratch.put(key, contents));
        assert_eq!(scratch.rows(&format!("SELECT k, v FROM '$dir/{name}' ORDER BY k")), ["1 10", "2 20", "3 30"]);
    }
}
