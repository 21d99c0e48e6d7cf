//! The dot commands, which are the shell's own and not SQL.

use std::fs::File;
use std::io::Write;

use clap::ValueEnum;
use querna::text::{printable, type_name};

use crate::failure::ShellError;
use crate::output::OutputFormat;
use crate::plot::plot;
use crate::shell::{Shell, Stop};
use crate::tree;
use crate::words::{quoted_name, unquoted};

/// Each command with its arguments, and what it does.
const HELP: [(&str, &str); 10] = [
    (".help", "Show this list"),
    (".tables", "List the tables and views"),
    (".schema [NAME]", "Show the columns of one table or view, or of all"),
    (".tree FILE", "Show the groups and arrays of an HDF5, NetCDF or Zarr file"),
    (".mode FORMAT", "Print results as table, csv, json, ndjson or markdown"),
    (".timer on|off", "Show each statement's time"),
    (".read FILE", "Run the statements in a file"),
    (".output [FILE]", "Send results to a file, or back to standard output"),
    (".plot [KIND] [FILE]", "Draw the last result: lines, bars or heat; .png or .svg"),
    (".quit", "Leave, as Ctrl-D does"),
];

pub fn names() -> impl Iterator<Item = &'static str> {
    HELP.iter().filter_map(|(usage, _)| usage.split(' ').next())
}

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
        let misused = || match HELP.iter().find(|(usage, _)| usage.split(' ').next() == Some(name)) {
            Some((usage, help)) => ShellError::Shell(format!("usage: {usage}\n  {help}")),
            None => ShellError::Shell(format!("there is no command {name}; .help lists them")),
        };
        match (name, argument) {
            (".help", "") => self.print_lines(HELP.iter().map(|(usage, help)| format!("{usage:<21}{help}")))?,
            (".tables", "") => self.print_lines(self.session().table_names())?,
            (".schema", "") => self.session().table_names().iter().try_for_each(|table| self.print_schema(table))?,
            (".schema", table) => self.print_schema(table)?,
            (".tree", file) if !file.is_empty() => self.print_lines(tree::lines(self.session(), file)?)?,
            (".mode", format) => self.format = OutputFormat::from_str(format, true).map_err(|_| misused())?,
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
        let mut out = self.writer();
        lines.into_iter().try_for_each(|line| writeln!(out, "{}", printable(&line)))?;
        Ok(out.flush()?)
    }
}
