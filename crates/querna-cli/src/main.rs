//! `query`: the shell of querna.

mod arguments;
mod commands;
mod failure;
mod help;
mod kept;
mod output;
mod pager;
mod plan;
mod plot;
mod repl;
mod script;
mod shell;
mod terminal;
mod tree;
mod watch;
mod words;

use std::io::{self, BufReader, IsTerminal};
use std::process::ExitCode;

use clap::Parser;

use crate::arguments::Arguments;
use crate::failure::ShellError;
use crate::shell::{Shell, Stop};

fn main() -> ExitCode {
    querna_allocator::keep_freed_memory();
    let arguments = Arguments::parse();
    let session = querna::Session::new();
    // With a zone set, instants are shown in it, whichever their file names.
    let defaults = [("TimeZone", "UTC"), ("backend", "auto")].map(|(name, value)| session.set_default(name, value));
    let given = arguments.settings().map(|(name, value)| session.set(name, value));
    if let Some(error) = defaults.into_iter().chain(given).find_map(Result::err) {
        ShellError::from(error).report();
        return ExitCode::from(2);
    }
    let mut shell = Shell::new(session, &arguments);
    let _ = run(&mut shell, &arguments);
    let status = ExitCode::from(u8::from(shell.has_failed()));
    // The system takes back large tables faster than we could free them.
    std::mem::forget(shell);
    status
}

fn run(shell: &mut Shell, arguments: &Arguments) -> Result<(), Stop> {
    arguments.files.iter().try_for_each(|file| shell.open(file))?;
    if let Some(script) = &arguments.script {
        shell.run_file(script)?;
    }
    arguments.commands.iter().try_for_each(|sql| shell.run_stream(sql.as_bytes(), None))?;
    if arguments.script.is_some() || !arguments.commands.is_empty() {
        return Ok(());
    }
    if !io::stdin().is_terminal() {
        return shell.run_stream(BufReader::new(io::stdin()), None);
    }
    let result = repl::run(shell).map_err(|error| ShellError::Shell(format!("cannot use the terminal: {error}")));
    shell.settle(result, None)
}
