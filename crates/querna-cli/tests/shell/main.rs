//! The `query` binary, through pipes and through a pseudo-terminal.

mod formats;
mod help;
#[cfg(unix)]
mod hierarchies;
#[cfg(target_os = "linux")]
mod limits;
mod manual;
mod pipes;
mod plots;
mod progress;
mod results;
#[cfg(unix)]
mod terminal;

use std::io::Write;
use std::process::{Command, Stdio};

/// `query`, started in the repository's root.
fn query(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_query"));
    command.args(arguments).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// The exit status, standard output and standard error.
fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> (i32, String, String) {
    let mut child = query(arguments).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_ref()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

/// The output of a run that must go well.
#[track_caller]
fn output(arguments: &[&str], input: &str) -> String {
    let (status, output, errors) = run(arguments, input);
    assert_eq!((status, errors.as_str()), (0, ""));
    output
}
