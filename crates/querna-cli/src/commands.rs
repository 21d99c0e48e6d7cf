//! The dot commands, which are the shell's own and not SQL.

use std::fs::File;

use clap::ValueEnum;
use querna::text::{Wrap, printable, type_name};

use crate::failure::ShellError;
use crate::output::OutputFormat;
use crate::pager::{Paging, Purpose};
use crate::plot::plot;
use crate::shell::{Shell, Stop};
use crate::terminal::USUAL_SIZE;
use crate::words::{quoted_name, unquoted};
use crate::{help, tree};

/// A narrower table has no room for a value.
const NARROWEST: usize = 10;

impl Shell {
    pub fn run_command(&mut self, line: &str) -> Result<(), Stop> {
        let line = line.trim().trim_end_matches(';');
        let (name, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let argument = argument.trim();
        match (name, unquoted(argument)) {
            (".quit" | ".exit", "") => Err(Stop::Quit),
            (".read", path) if !path.is_empty() => self.run_file(path.as_ref()),
            (name, argument) => {
                let result = self.command(name, argument);
                self.settle(result, None)
            }
        }
    }

    fn command(&mut self, name: &str, argument: &str) -> Result<(), ShellError> {
        let misused = || ShellError::Shell(help::misuse(name));
        let width = self.screen_size().unwrap_or(USUAL_SIZE).0;
        match (name, argument) {
            (".help", topic) => self.print_help(help::on(topic, self.session(), width))?,
            (".functions", word) => self.print_help(help::functions(word, self.session(), width))?,
            (".last", "") => self.print_last_result()?,
            (".headers" | ".header", "on" | "off") => self.style.has_header = argument == "on",
            (".maxrows", "auto") => self.style.max_rows = None,
            (".maxrows", "all" | "-1") => self.style.max_rows = Some(usize::MAX),
            (".maxrows", rows) => self.style.max_rows = Some(rows.parse().map_err(|_| misused())?),
            (".maxwidth", "auto" | "0") => self.style.max_width = None,
            (".maxwidth", "all" | "-1") => self.style.max_width = Some(usize::MAX),
            (".maxwidth", cells) => {
                self.style.max_width = Some(cells.parse::<usize>().map_err(|_| misused())?.max(NARROWEST))
            }
            (".wrap", "on") => self.style.wrap = Wrap::Always,
            (".wrap", "auto") => self.style.wrap = Wrap::IfShort,
            (".wrap", "off") => self.style.wrap = Wrap::Never,
            (".pager", "on") => self.pager.paging = Paging::On,
            (".pager", "auto" | "automatic") => self.pager.paging = Paging::Auto,
            (".pager", "off") => self.pager.paging = Paging::Off,
            (".pager", command) if !command.is_empty() => {
                (self.pager.paging, self.pager.command) = (Paging::On, Some(command.to_owned()));
            }
            (".tables", "") => self.print_lines(self.session().table_names())?,
            (".schema", "") => self.session().table_names().iter().try_for_each(|table| self.print_schema(table))?,
            (".schema", table) => self.print_schema(table)?,
            (".tree", file) if !file.is_empty() => self.print_lines(tree::lines(self.session(), file)?)?,
            (".mode", format) => self.style.format = OutputFormat::from_str(format, true).map_err(|_| misused())?,
            (".timer", "on" | "off") => self.timer = argument == "on",
            (".output", "" | "stdout") => self.output = None,
            (".output", path) => {
                let file =
                    File::create(path).map_err(|error| ShellError::Shell(format!("cannot write '{path}': {error}")));
                self.output = Some(file?);
            }
            (".plot", arguments) => plot(&self.last_result, arguments, self.screen_size(), &mut self.writer())?,
            _ => return Err(misused()),
        }
        Ok(())
    }

    fn print_schema(&self, table: &str) -> Result<(), ShellError> {
        let schema = self.session().table(table)?.schema()?;
        let columns =
            schema.fields().iter().map(|field| format!("  {} {}", quoted_name(field.name()), type_name(field)));
        self.print_lines([quoted_name(table)].into_iter().chain(columns))
    }

    fn print_lines(&self, lines: impl IntoIterator<Item = String>) -> Result<(), ShellError> {
        self.print_for(Purpose::Overview, lines)
    }

    fn print_help(&self, lines: Result<Vec<String>, String>) -> Result<(), ShellError> {
        self.print_for(Purpose::Reading, lines.map_err(ShellError::Shell)?)
    }

    fn print_for(&self, purpose: Purpose, lines: impl IntoIterator<Item = String>) -> Result<(), ShellError> {
        let mut lines = lines.into_iter();
        self.show(purpose, |out| Ok(lines.try_for_each(|line| writeln!(out, "{}", printable(&line)))?)).map(drop)
    }
}
