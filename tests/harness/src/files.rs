//! Inputs that are files: how they are damaged, and the queries that read them.

use std::fs;

use fastrand::Rng;
use querna::{Confinement, DataFrame, Error, ErrorKind, Session, text};
use tempfile::TempDir;

use super::bundle::Bundle;
use super::{MOST_ROWS, confine, consume, session, watch};

const READERS: [(&str, &str); 7] = [
    (".csv", "read_csv"),
    (".json", "read_json"),
    (".parquet", "read_parquet"),
    (".arrow", "read_arrow"),
    (".h5", "read_hdf5"),
    (".nc", "read_hdf5"),
    (".zarr", "read_zarr"),
];

const NUMBERS: [&str; 10] = [
    "0",
    "1",
    "-1",
    "255",
    "65536",
    "2147483648",
    "4000000000",
    "9223372036854775807",
    "18446744073709551615",
    "1e308",
];

pub struct Files {
    session: Session,
    folder: TempDir,
    inputs: usize,
}

impl Files {
    pub fn new() -> Self {
        let (session, folder) = (session(), tempfile::tempdir().unwrap());
        confine(&session, Confinement::new().allow_reading(folder.path()));
        Self { session, folder, inputs: 0 }
    }

    pub fn run(&mut self, input: &[u8]) -> Option<Error> {
        let bundle = Bundle::parse(input)?;
        let (_, reader) = READERS.iter().find(|(extension, _)| bundle.table.contains(extension))?;
        // Readers remember a file by its path, size and time, which two inputs could share.
        self.inputs += 1;
        let folder = self.folder.path().join(self.inputs.to_string());
        let is_written = bundle.files.iter().all(|(name, contents)| {
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, contents)).is_ok()
        });
        let mut reading = Reading {
            session: &self.session,
            reader,
            path: format!("'{}'", folder.join(bundle.table).display()),
            bundle: &bundle,
            choice: input.iter().map(|&byte| usize::from(byte)).sum(),
            error: None,
        };
        if is_written {
            reading.read();
        }
        fs::remove_dir_all(&folder).unwrap();
        if self.session.memory_used() > 0 {
            watch::report("memory is still charged", reader);
        }
        reading.error
    }
}

struct Reading<'a> {
    session: &'a Session,
    reader: &'a str,
    path: String,
    bundle: &'a Bundle<'a>,
    /// Picks an array and a column. It changes with any byte of the input.
    choice: usize,
    error: Option<Error>,
}

impl Reading<'_> {
    fn read(&mut self) -> Option<()> {
        let mut arguments = vec![self.path.clone()];
        if matches!(self.reader, "read_hdf5" | "read_zarr") {
            let listed = self.session.sql(&format!("FROM arrays({})", self.path)).and_then(|frame| frame.collect());
            let listed = self.judged(listed, true)?;
            self.consume(self.session.sql(&format!("FROM attributes({})", self.path)), true);
            // One turn goes to the root group, if there are several arrays.
            let names = text::columns(listed.first()?).ok()?.swap_remove(0);
            if let Some(name) = names.iter().flatten().nth(self.choice % (names.iter().len().max(1) * 4 / 3)) {
                arguments.push(format!("'{}'", name.replace('\'', "''")));
            }
        }
        arguments.extend(Some(self.bundle.options.to_owned()).filter(|options| !options.is_empty()));
        let table = self.session.sql(&format!("FROM {}({})", self.reader, arguments.join(", ")));
        let table = self.judged(table, true)?;
        let is_small = self.consume(Ok(table.clone()), true).is_none_or(|rows| rows < MOST_ROWS);

        // Filters read only some rows, and group-bys trust the file's statistics and take fill as a weight.
        let schema = table.schema().ok().filter(|schema| !schema.fields().is_empty())?;
        let column = |number: usize| {
            querna::sql_expr(format!(
                "\"{}\"",
                schema.field(number % schema.fields().len()).name().replace('"', "\"\"")
            ))
        };
        let (first, any, last) = (column(0), column(self.choice / 3), column(schema.fields().len() - 1));
        let query = match self.choice % 3 {
            _ if !is_small => table.select([querna::len(), querna::call("max", [last])]),
            0 => table.filter((first % querna::lit(5)).gt(querna::lit(2))),
            1 => table.filter(any.is_not_null()),
            _ => table.group_by([any]).agg([querna::len(), querna::call("max", [last]).alias("most")]),
        };
        self.consume(Ok(query), false).map(drop)
    }

    fn consume(&mut self, frame: querna::Result<DataFrame>, is_valid: bool) -> Option<usize> {
        self.judged(frame.and_then(|frame| consume(&frame)), is_valid)
    }

    /// The error of a query that `is_valid` for any table is the file's fault, and must name it.
    fn judged<T>(&mut self, result: querna::Result<T>, is_valid: bool) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        watch::judge(&error);
        if is_valid && error.kind() != ErrorKind::TimedOut {
            if self.bundle.options.is_empty() && !error.to_string().contains(self.bundle.table) {
                watch::report(format!("no file is named by {} {}", self.reader, watch::gist(&error)), &error);
            }
            self.error.get_or_insert(error);
        }
        None
    }
}

/// A copy with a few changes, most of which keep every byte in its place.
pub fn damage(original: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    if bytes.is_empty() || random.u8(..16) == 0 {
        return bytes[..random.usize(..=bytes.len())].to_vec();
    }
    for _ in 0..[1, 1, 2, 3][random.usize(..4)] {
        // Long runs of zeros are unused space.
        let mut places = std::iter::repeat_with(|| random.usize(..bytes.len())).take(50);
        let at = places.find(|&at| bytes[at.saturating_sub(7)..=at].iter().any(|&byte| byte != 0)).unwrap_or(0);
        let digits = bytes[at..].iter().take(24).take_while(|byte| byte.is_ascii()).position(u8::is_ascii_digit);
        let old = bytes[at];
        match (random.u8(..8), digits) {
            (0..3, Some(skipped)) => {
                let (start, number) = (at + skipped, NUMBERS[random.usize(..NUMBERS.len())]);
                let len = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                bytes.splice(start..start + len, number.bytes());
            }
            (3, _) => bytes[at..].iter_mut().take(2 << random.u8(..3)).for_each(|byte| *byte = 0xFF),
            (4, _) => {
                bytes[at] = [old.wrapping_add(1), old.wrapping_sub(1), old ^ 1 << random.u8(..8)][random.usize(..3)]
            }
            _ => bytes[at] = [0, 0x7F, 0x80, 0xFF, b'"', random.u8(..32), random.u8(..)][random.usize(..7)],
        }
    }
    bytes
}
