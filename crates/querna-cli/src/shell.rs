//! Reads statements, runs them and prints what they give.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, IsTerminal, Write};
use std::path::Path;
use std::time::Instant;

use querna::arrow::array::RecordBatchReader;
use querna::text::{Kind, Wrap, lexemes, printable};
use querna::{Parameters, Session, Stream};

use crate::arguments::Arguments;
use crate::failure::{Origin, ShellError, tell};
use crate::kept::{Kept, Recorder};
use crate::output::{self, OutputFormat, Style};
use crate::pager::{Pager, Paging, Purpose};
use crate::script::{Piece, Script};
use crate::words::first_word;
use crate::{terminal, watch};

/// The name of the last result.
pub const LAST: &str = "_";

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
    pub style: Style,
    pub pager: Pager,
    pub timer: bool,
    /// Where results go instead of standard output.
    pub output: Option<File>,
    pub last_result: Kept,
    keeps_results: bool,
    /// Whether somebody types the statements.
    pub is_interactive: bool,
    parameters: Vec<(String, String)>,
    bail: bool,
    failed: bool,
    open_scripts: usize,
}

impl Shell {
    pub fn new(session: Session, arguments: &Arguments) -> Self {
        let &Arguments { format, timer, no_header, .. } = arguments;
        let bail = arguments.bail || arguments.script.is_some() || !arguments.commands.is_empty();
        // Only when all input is in the arguments can we see that no rows need be kept.
        let looks_back =
            |text: &String| [".plot", ".read", ".last"].iter().any(|it| text.contains(it)) || names_last(text);
        Self {
            session,
            style: Style { format, has_header: !no_header, max_rows: None, max_width: None, wrap: Wrap::IfShort },
            pager: Pager { paging: Paging::Auto, command: None },
            timer,
            output: None,
            last_result: Kept::Nothing,
            keeps_results: arguments.script.is_some()
                || arguments.commands.is_empty()
                || arguments.commands.iter().any(looks_back),
            is_interactive: false,
            parameters: arguments.parameters.clone(),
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
        let (mut script, mut next) = (Script::new(), String::new());
        loop {
            next.clear();
            match input.read_line(&mut next) {
                Ok(0) => return self.run_piece(script.finish(), file),
                Ok(_) => script.push(&next).into_iter().try_for_each(|piece| self.run_piece(piece, file))?,
                Err(error) => return self.settle(Err(cannot_read(file.unwrap_or("standard input"), &error)), None),
            }
        }
    }

    fn run_piece(&mut self, piece: Piece, file: Option<&str>) -> Result<(), Stop> {
        match piece {
            Piece::Statement(sql, line) => self.run_statement(&Origin { sql: &sql, file, line }),
            Piece::Command(line) => self.run_command(&line),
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
        let rows = self.with_last_result(sql, || self.session.sql_with(sql, self.parameters_of(sql))?.stream())?;
        if rows.schema().fields().is_empty() {
            return Ok(());
        }
        self.last_result = Kept::Nothing;
        let (mut result, width) = (Recorder::new(rows, self.keeps_results), self.screen_size().map(|size| size.0));
        let is_for_people = matches!(self.style.format, OutputFormat::Table | OutputFormat::Line);
        let is_plan = is_for_people && first_word(sql).is_some_and(|word| word.eq_ignore_ascii_case("explain"));
        let is_whole =
            self.show(if is_for_people { Purpose::Overview } else { Purpose::Data }, |out| match is_plan {
                true => output::plan(&mut result, self.style.max_width.or(width), out).map(|()| true),
                false => output::print(&mut result, self.style, width, out),
            })?;
        // Rows that are still to come must not be taken for the result.
        let Some(is_whole) = is_whole else { return Ok(()) };
        self.last_result = result.finish();
        if !is_whole && self.is_interactive && width.is_some() && self.last_result.rows().is_ok() {
            tell("(.last shows all of it)");
        }
        Ok(())
    }

    /// The values from the command line that a statement has a place for.
    fn parameters_of(&self, sql: &str) -> Parameters {
        let mut parameters = Parameters::new();
        // The parameters of a prepared statement get their values when it runs.
        if self.parameters.is_empty() || first_word(sql).is_some_and(|word| word.eq_ignore_ascii_case("prepare")) {
            return parameters;
        }
        let places = lexemes(sql).filter(|lexeme| lexeme.kind == Kind::Parameter);
        for name in BTreeSet::from_iter(places.filter_map(|place| place.text.strip_prefix('$')).map(str::to_lowercase))
        {
            if let Some((_, value)) = self.parameters.iter().rfind(|(given, _)| given.to_lowercase() == name) {
                parameters = parameters.with_named(&name, value.as_str());
            }
        }
        parameters
    }

    /// Starts a statement, for which the last result is a table if it asks for that and no other has its name.
    fn with_last_result(
        &self,
        sql: &str,
        start: impl FnOnce() -> querna::Result<Stream>,
    ) -> Result<Stream, ShellError> {
        if !names_last(sql) || self.session.table_names().iter().any(|name| name == LAST) {
            return Ok(start()?);
        }
        match self.last_result.rows() {
            Ok((schema, batches)) => {
                self.session.register_with_schema(LAST, schema, batches.iter().cloned())?;
                let started = start();
                let dropped = self.session.sql(&format!("DROP TABLE IF EXISTS {LAST}"));
                Ok(started.and_then(|rows| dropped.map(|_| rows))?)
            }
            Err(reason) => start().map_err(|error| match error.place().and_then(|place| sql.get(place)) {
                Some(LAST) => ShellError::Shell(reason),
                _ => error.into(),
            }),
        }
    }

    /// Prints the last result again, with nothing left out.
    pub fn print_last_result(&self) -> Result<(), ShellError> {
        let (schema, batches) = self.last_result.rows().map_err(ShellError::Shell)?;
        let (mut style, width) = (self.style, self.screen_size().map(|size| size.0));
        (style.max_rows, style.wrap) = (Some(usize::MAX), Wrap::Always);
        if style.format == OutputFormat::Table {
            let mut table = style.table(schema.clone(), width);
            batches.iter().try_for_each(|batch| table.push(batch))?;
            if table.shows_all_columns() {
                return self
                    .show(Purpose::Reading, |out| Ok(writeln!(out, "{}", table.to_string().trim_end())?))
                    .map(drop);
            }
            style.format = OutputFormat::Line;
        }
        let mut result = Recorder::new(self.session.read_batches(schema, batches.iter().cloned())?.stream()?, false);
        self.show(Purpose::Reading, |out| output::print(&mut result, style, width, out)).map(drop)
    }

    /// Prints something where results go, through the pager if that is due. Gives nothing if the user has left the pager.
    pub fn show<T>(
        &self,
        purpose: Purpose,
        print: impl FnOnce(&mut dyn Write) -> Result<T, ShellError>,
    ) -> Result<Option<T>, ShellError> {
        let screen = self.screen_size().filter(|_| self.is_interactive);
        let paged = screen.and_then(|(_, height)| self.pager.open(purpose, height));
        let is_paged = paged.is_some();
        let mut out = paged.map_or_else(|| self.writer(), |paged| BufWriter::new(Box::new(paged)));
        match print(&mut out).and_then(|printed| Ok(out.flush().map(|()| printed)?)) {
            Err(error) if is_paged && error.is_closed_pipe() => Ok(None),
            printed => printed.map(Some),
        }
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

fn names_last(sql: &str) -> bool {
    sql.contains(LAST) && lexemes(sql).any(|lexeme| lexeme.text == LAST)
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
