//! Sends long output to a program that shows it a screen at a time.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

use crate::watch;

/// A table of the usual length is never paged, however low the terminal.
const USUAL_LINES: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Paging {
    Off,
    /// What is meant to be read, if it is far longer than a usual table or was asked for in full.
    Auto,
    /// Whatever is taller than the terminal.
    On,
}

#[derive(Clone)]
pub struct Pager {
    pub paging: Paging,
    /// In place of `$PAGER`.
    pub command: Option<String>,
}

/// What some output is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Data,
    Overview,
    Reading,
}

impl Pager {
    /// Output for a terminal of this height, if it may come to be paged.
    pub fn open(&self, purpose: Purpose, height: usize) -> Option<Paged> {
        let room = match (self.paging, purpose) {
            (Paging::Off, _) | (Paging::Auto, Purpose::Data) => return None,
            (Paging::Auto, Purpose::Overview) => height.max(USUAL_LINES),
            (Paging::On, _) | (Paging::Auto, Purpose::Reading) => height,
        };
        let command = self.command.clone().or_else(|| std::env::var("PAGER").ok());
        Some(Paged::Holding { text: Vec::new(), room, command: command.unwrap_or_else(|| "less".into()) })
    }
}

/// All is shown, and the pager has ended, once this is dropped.
pub enum Paged {
    /// The text so far, and how many more lines fit.
    Holding {
        text: Vec<u8>,
        room: usize,
        command: String,
    },
    Running(Child),
    /// There is no such program.
    Direct,
}

fn start(command: &str) -> Option<Child> {
    let mut words = command.split_whitespace();
    let mut program = Command::new(words.next()?);
    if std::env::var_os("LESS").is_none() {
        // What was read stays on the screen.
        program.env("LESS", "FRX");
    }
    program.args(words).stdin(Stdio::piped()).spawn().ok()
}

impl Write for Paged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Direct => io::stdout().write(bytes),
            Self::Running(pager) => pager.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write(bytes),
            Self::Holding { text, room, command } => {
                text.extend_from_slice(bytes);
                *room = room.saturating_sub(bytes.iter().filter(|&&byte| byte == b'\n').count());
                if *room == 0 {
                    watch::stop_clock();
                    let text = std::mem::take(text);
                    *self = start(command).map_or(Self::Direct, Self::Running);
                    self.write_all(&text)?;
                }
                Ok(bytes.len())
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}

impl Drop for Paged {
    fn drop(&mut self) {
        match self {
            Self::Holding { text, .. } if !text.is_empty() => {
                watch::stop_clock();
                _ = io::stdout().write_all(text);
            }
            Self::Running(pager) => _ = pager.wait(),
            _ => {}
        }
    }
}
