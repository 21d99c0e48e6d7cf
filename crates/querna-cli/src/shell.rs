//! Reads statements, runs them and prints what they give.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::time::Instant;

use querna::Session;
use querna::arrow::array::RecordBatchReader;
use querna::text::{printable, statement_length};

use crate::arguments::Arguments;
use crate::failure::{Origin, ShellError, tell};
use crate::output::{self, OutputFormat};
use crate::plot::{Kept, Recorder};
use crate::words::first_word;
use crate::{terminal, watch};

/// How many scripts may be reading one another, so that one that reads itself is an error.
const MOST_SCRIPTS: usize = 32;

/// Why the shell is to read no further.
pub enum Stop {
    /// The user asked to leave, a statement failed under `--bail`, `-c` or `-f`, or nobody reads the output.
    Quit,
    /// A statement of a script failed. What follows it may rely on it, so no script that is open goes on.
    Failed,
    /// Ctrl-C cancelled a statement, and with it the rest of its entry.
    Cancelled,
}

pub struct Shell {
    session: Session,
    pub format: OutputFormat,
    pub timer: bool,
    /// Where results go instead of standard output.
    pub output: Option<File>,
    pub last_result: Kept,
    may_plot: bool,
    bail: bool,
    failed: bool,
    open_scripts: usize,
}

impl Shell {
    pub fn new(session: Session, arguments: &Arguments) -> Self {
        let &Arguments { format, timer, .. } = arguments;
        let bail = arguments.bail || arguments.script.is_some() || !arguments.commands.is_empty();
        // Only when all input is in the arguments can we see that no rows need be kept.
        let may_plot = arguments.script.is_some()
            || arguments.commands.is_empty()
            || arguments.commands.iter().any(|text| text.contains(".plot") || text.contains(".read"));
        Self {
            session,
            format,
            timer,
            output: None,
            last_result: Kept::Nothing,
            may_plot,
            bail,
            failed: false,
            open_scripts: 0,
        }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn has_failed(&self) -> bool {
        self.failed
    }

    /// Makes a file a view, named after its stem.
    pub fn open(&mut self, file: &str) -> Result<(), Stop> {
        let name = querna::without_secrets(file);
        let stem = Path::new(&name).file_prefix().map_or(name.as_str().into(), |stem| stem.to_string_lossy());
        let sql = format!("CREATE VIEW \"{}\" AS FROM '{}'", stem.replace('"', "\"\""), file.replace('\'', "''"));
        let result = match std::fs::metadata(file) {
            Err(error) if !file.contains(['*', '?', '[']) && !file.contains("://") => Err(cannot_read(file, &error)),
            _ => self.session.sql(&sql).map(drop).map_err(ShellError::from),
        };
        self.settle(result, None)
    }

    pub fn run_file(&mut self, path: &Path) -> Result<(), Stop> {
        let name = path.to_string_lossy();
        let too_deep = || io::Error::other(format!("{MOST_SCRIPTS} scripts are reading one another already"));
        match if self.open_scripts < MOST_SCRIPTS { File::open(path) } else { Err(too_deep()) } {
            Ok(file) => {
                self.open_scripts += 1;
                let result = self.run_stream(BufReader::new(file), Some(&name));
                self.open_scripts -= 1;
                match result {
                    Err(Stop::Failed) if self.open_scripts == 0 => Ok(()),
                    result => result,
                }
            }
            Err(error) => self.settle(Err(cannot_read(&name, &error)), None),
        }
    }

    /// Runs each statement as soon as the line with its semicolon arrives. The last one needs none.
    pub fn run_stream(&mut self, mut input: impl BufRead, file: Option<&str>) -> Result<(), Stop> {
        // The text that has not run yet, and the number of the line that it starts on.
        let (mut pending, mut line) = (String::new(), 1);
        let mut next = String::new();
        loop {
            next.clear();
            match input.read_line(&mut next) {
                Ok(0) => return self.run_statement(&Origin { sql: &pending, file, line }),
                Ok(_) => {}
                Err(error) => return self.settle(Err(cannot_read(file.unwrap_or("standard input"), &error)), None),
            }
            let next = if line == 1 && pending.is_empty() { next.trim_start_matches('\u{feff}') } else { &next };
            // The semicolon shows that no comment is still open.
            if next.starts_with('.')
                && first_word(&pending).is_none()
                && statement_length(&format!("{pending};")).is_some()
            {
                line += 1 + std::mem::take(&mut pending).matches('\n').count();
                self.run_command(next)?;
                continue;
            }
            pending.push_str(next);
            if next.contains(';') {
                let mut rest = pending.as_str();
                while let Some(length) = statement_length(rest) {
                    self.run_statement(&Origin { sql: &rest[..length], file, line })?;
                    line += rest[..length].matches('\n').count();
                    rest = &rest[length..];
                }
                pending = rest.to_owned();
            }
        }
    }

    fn run_statement(&mut self, origin: &Origin) -> Result<(), Stop> {
        let start = Instant::now();
        watch::start_clock();
        let result = self.print_result(origin.sql);
        self.session.take_warnings().iter().for_each(|warning| tell(&format!("warning: {}", printable(warning))));
        if self.timer && result.is_ok() && first_word(origin.sql).is_some() {
            tell(&format!("time: {:.3} s", start.elapsed().as_secs_f64()));
        }
        self.settle(result, Some(origin))
    }

    fn print_result(&mut self, sql: &str) -> Result<(), ShellError> {
        let rows = self.session.sql(sql)?.stream()?;
        if rows.schema().fields().is_empty() {
            return Ok(());
        }
        self.last_result = Kept::Nothing;
        let mut result = Recorder::new(rows, self.may_plot);
        let mut out = self.writer();
        if self.format == OutputFormat::Table
            && first_word(sql).is_some_and(|word| word.eq_ignore_ascii_case("explain"))
        {
            output::lines(&mut result, &mut out)?;
        } else {
            output::print(&mut result, self.format, self.screen_size().map(|size| size.0), &mut out)?;
        }
        out.flush()?;
        drop(out);
        self.last_result = result.finish();
        Ok(())
    }

    /// Where results go.
    pub fn writer(&self) -> BufWriter<Box<dyn Write + '_>> {
        BufWriter::new(match &self.output {
            Some(file) => Box::new(file),
            None => Box::new(StandardOutput),
        })
    }

    /// The width and height of the terminal, if results go to one.
    pub fn screen_size(&self) -> Option<(usize, usize)> {
        (self.output.is_none() && io::stdout().is_terminal()).then(terminal::size)
    }

    /// Reports a failure, and decides whether to go on.
    pub fn settle(&mut self, result: Result<(), ShellError>, origin: Option<&Origin>) -> Result<(), Stop> {
        let Err(failure) = result else { return Ok(()) };
        if failure.is_closed_pipe() {
            return Err(Stop::Quit);
        }
        origin.map_or_else(|| failure.report(), |origin| failure.report_in(origin));
        self.failed = true;
        match failure {
            ShellError::Query(error) if error.kind() == querna::ErrorKind::Cancelled => Err(Stop::Cancelled),
            _ if self.bail => Err(Stop::Quit),
            _ if self.open_scripts > 0 => Err(Stop::Failed),
            _ => Ok(()),
        }
    }
}

fn cannot_read(name: &str, error: &io::Error) -> ShellError {
    ShellError::Shell(format!("cannot read '{name}': {error}"))
}

/// Takes the terminal from the progress bar before it writes.
struct StandardOutput;

impl Write for StandardOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        watch::stop_clock();
        io::stdout().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
