//! Reads statements, runs them and prints what they give.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::time::Instant;

use querna::Session;
use querna::text::{printable, statement_length};

use crate::arguments::Arguments;
use crate::failure::{Failure, Origin, tell};
use crate::output::{self, Format};

/// The shell is to read no further.
pub struct Stop;

pub struct Shell {
    session: Session,
    format: Format,
    timer: bool,
    bail: bool,
    failed: bool,
}

impl Shell {
    pub fn new(session: Session, arguments: &Arguments) -> Self {
        Self { session, format: arguments.format, timer: arguments.timer, bail: arguments.bail, failed: false }
    }

    pub fn has_failed(&self) -> bool {
        self.failed
    }

    /// Makes a file a view, named after its stem.
    pub fn open(&mut self, file: &str) -> Result<(), Stop> {
        let stem = Path::new(file).file_prefix().map_or(file.into(), |stem| stem.to_string_lossy());
        let sql = format!("CREATE VIEW \"{}\" AS FROM '{}'", stem.replace('"', "\"\""), file.replace('\'', "''"));
        let result = self.session.sql(&sql).map(drop).map_err(Failure::from);
        self.settle(result, None)
    }

    pub fn run_file(&mut self, path: &Path) -> Result<(), Stop> {
        let name = path.to_string_lossy();
        match File::open(path) {
            Ok(file) => self.run_stream(BufReader::new(file), Some(&name)),
            Err(error) => self.settle(Err(Failure::Shell(format!("cannot read '{name}': {error}"))), None),
        }
    }

    /// Runs each statement as soon as the line with its semicolon arrives. The last one needs none.
    pub fn run_stream(&mut self, mut input: impl BufRead, file: Option<&str>) -> Result<(), Stop> {
        let (mut pending, mut line) = (String::new(), 1);
        loop {
            let known = pending.len();
            match input.read_line(&mut pending) {
                Ok(0) => return self.run_statement(&Origin { sql: &pending, file, line }),
                Ok(_) if pending[known..].contains(';') => {}
                Ok(_) => continue,
                Err(error) => {
                    let failure =
                        Failure::Shell(format!("cannot read '{}': {error}", file.unwrap_or("standard input")));
                    return self.settle(Err(failure), None);
                }
            }
            let mut rest = pending.as_str();
            while let Some(length) = statement_length(rest) {
                self.run_statement(&Origin { sql: &rest[..length], file, line })?;
                line += rest[..length].matches('\n').count();
                rest = &rest[length..];
            }
            pending = rest.to_owned();
        }
    }

    fn run_statement(&mut self, origin: &Origin) -> Result<(), Stop> {
        if origin.sql.trim().is_empty() {
            return Ok(());
        }
        let start = Instant::now();
        let result = self.print_result(origin.sql);
        self.session.take_warnings().iter().for_each(|warning| tell(&format!("warning: {}", printable(warning))));
        if self.timer && result.is_ok() {
            tell(&format!("time: {:.3} s", start.elapsed().as_secs_f64()));
        }
        self.settle(result, Some(origin))
    }

    fn print_result(&mut self, sql: &str) -> Result<(), Failure> {
        let frame = self.session.sql(sql)?;
        if frame.schema()?.fields().is_empty() {
            return Ok(());
        }
        let mut out = BufWriter::new(io::stdout().lock());
        let is_plan = sql.trim_start().get(..7).is_some_and(|word| word.eq_ignore_ascii_case("explain"));
        if is_plan && self.format == Format::Table {
            output::lines(frame.stream()?, &mut out)?;
        } else {
            output::print(frame.stream()?, self.format, io::stdout().is_terminal().then_some(120), &mut out)?;
        }
        Ok(out.flush()?)
    }

    /// Reports a failure, and decides whether to go on.
    fn settle(&mut self, result: Result<(), Failure>, origin: Option<&Origin>) -> Result<(), Stop> {
        let Err(failure) = result else { return Ok(()) };
        if failure.is_closed_pipe() {
            return Err(Stop);
        }
        origin.map_or_else(|| failure.report(), |origin| failure.report_in(origin));
        self.failed = true;
        if self.bail { Err(Stop) } else { Ok(()) }
    }
}
