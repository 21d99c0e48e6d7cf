//! The REPL, driven through a pseudo-terminal whose screen is emulated.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

const ROWS: u16 = 60;
const COLUMNS: u16 = 70;
const ASK_FOR_CURSOR: &[u8] = b"\x1b[6n";

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

struct Terminal {
    child: Child,
    keyboard: File,
    output: Receiver<u8>,
    emulator: vt100::Parser,
    received: Vec<u8>,
}

impl Terminal {
    fn start(history: &Path, no_color: &str) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap();
        let open =
            || File::options().read(true).write(true).open(std::ffi::OsStr::from_bytes(name.as_bytes())).unwrap();
        let mut command = crate::query(&["examples/data/products.csv"]);
        command.env("QUERY_HISTORY", history).env("NO_COLOR", no_color).stdin(open()).stdout(open()).stderr(open());
        tcsetwinsize(&master, Winsize { ws_row: ROWS, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
        let take_terminal = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        // SAFETY: between fork and exec this makes two system calls, and neither allocates nor locks.
        let child = unsafe { command.pre_exec(take_terminal) }.spawn().unwrap();

        let (keyboard, (sender, output)) = (File::from(master), channel());
        let screen = std::io::BufReader::new(keyboard.try_clone().unwrap());
        std::thread::spawn(move || screen.bytes().map_while(Result::ok).try_for_each(|byte| sender.send(byte)));
        let mut terminal =
            Self { child, keyboard, output, emulator: vt100::Parser::new(ROWS, COLUMNS, 0), received: Vec::new() };
        terminal.wait_for_prompt_after("Type .help");
        terminal
    }

    fn screen(&self) -> String {
        self.emulator.screen().contents()
    }

    fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn wait_until(&mut self, is_done: impl Fn(&str) -> bool) {
        while !is_done(self.screen().trim_end()) {
            let Ok(first) = self.output.recv_timeout(PATIENCE) else {
                panic!("the screen stays as\n{}", self.screen())
            };
            for byte in [first].into_iter().chain(self.output.try_iter()) {
                self.emulator.process(&[byte]);
                self.received.push(byte);
                if self.received.ends_with(ASK_FOR_CURSOR) {
                    let (row, column) = self.emulator.screen().cursor_position();
                    self.keyboard.write_all(format!("\x1b[{};{}R", row + 1, column + 1).as_bytes()).unwrap();
                }
            }
        }
    }

    #[track_caller]
    fn type_until(&mut self, keys: &str, end: &str) {
        self.press(keys);
        self.wait_until(|screen| screen.ends_with(end));
    }

    #[track_caller]
    fn wait_for_prompt_after(&mut self, text: &str) {
        self.wait_until(|screen| screen.contains(text) && screen.ends_with("query>"));
    }

    #[track_caller]
    fn enter(&mut self, keys: &str, expected: &str) {
        self.press(keys);
        self.wait_for_prompt_after(expected);
    }

    fn has_colour(&self) -> bool {
        let cell = |position: u16| self.emulator.screen().cell(position / COLUMNS, position % COLUMNS);
        (0..ROWS * COLUMNS).filter_map(cell).any(|cell| cell.fgcolor() != vt100::Color::Default)
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn with_terminal(test: impl FnOnce(&mut Terminal)) {
    let folder = tempfile::tempdir().unwrap();
    test(&mut Terminal::start(&folder.path().join("history"), ""));
}

#[test]
fn a_statement_spans_lines_and_its_table_fits() {
    with_terminal(|terminal| {
        terminal.type_until("SELECT range AS n, repeat('x', 200) AS text\r", "...>");
        terminal.enter("FROM range(1000);\r", "1000 rows (40 shown)");
        let screen = terminal.screen();
        let row = screen.lines().find(|line| line.starts_with("│    999 │ xxx")).unwrap();
        assert!(row.ends_with("x… │") && row.chars().count() == usize::from(COLUMNS), "{screen}");
        assert!(terminal.has_colour());
        terminal.press("\x04");
        assert!(terminal.child.wait().unwrap().success());
    });
}

#[test]
fn tab_completes_names_and_paths() {
    with_terminal(|terminal| {
        terminal.type_until("sele\t", "select");
        terminal.type_until(" cate\t", "category");
        terminal.type_until(", regexp_rep\t", "regexp_replace");
        terminal.type_until("\x15FROM 'examples/data/orders.p\t", "'examples/data/orders.parquet");
        terminal.type_until("' SELECT max(quantit\t", "max(quantity");
        terminal.enter(");\r", "1 row");
        terminal.type_until(".sch\t", ".schema");
        terminal.type_until(" pro\t", ".schema products");
        terminal.enter("\r", "category VARCHAR");
    });
}

#[test]
fn control_c_cancels_the_query_and_keeps_the_tables() {
    with_terminal(|terminal| {
        terminal.type_until("SELECT 'half typed", "half typed");
        terminal.enter("\x03", "");
        let sql = "CREATE TABLE t AS SELECT 40 + 2; SELECT max(range % 7) FROM range(1e15::BIGINT); DROP TABLE t;\r";
        terminal.type_until(sql, "Ctrl-C cancels");
        assert!(terminal.screen().contains("  0% ░░░"), "{}", terminal.screen());
        terminal.enter("\x03", "error: the query was cancelled");
        assert!(!terminal.screen().contains("Ctrl-C cancels"), "{}", terminal.screen());
        terminal.enter("FROM t;\r", " 42 │");
    });
}

#[test]
fn a_plot_fits_the_terminal_and_honours_no_color() {
    for no_color in ["", "1"] {
        let folder = tempfile::tempdir().unwrap();
        let mut terminal = Terminal::start(&folder.path().join("history"), no_color);
        terminal.enter("SELECT product, price FROM products;\r", "12 rows");
        terminal.enter(".plot\r", "honey ┤█");
        let screen = terminal.screen();
        let mut lines = (0..).zip(terminal.emulator.screen().rows(0, COLUMNS));
        let (line, text) = lines.find(|(_, text)| text.contains("olive oil ┤█")).unwrap();
        assert!(text.ends_with(" 9.99") && text.chars().count() == usize::from(COLUMNS), "{screen}");
        let bar = terminal.emulator.screen().cell(line, COLUMNS / 2).unwrap();
        assert_eq!((bar.contents(), bar.fgcolor() == vt100::Color::Default), ("█", !no_color.is_empty()));
    }
}

#[test]
fn history_and_errors_keep_no_secrets() {
    let folder = tempfile::tempdir().unwrap();
    let history = folder.path().join("history");
    let mut terminal = Terminal::start(&history, "1");
    terminal.enter("SET s3_secret_access_key = 'hush'; SELECT length('https://me:hush@h/a?hush') * 2;\r", " 48 │");
    terminal.enter(".tables\r", "\nproducts");
    let kept = std::fs::read_to_string(history).unwrap();
    assert!(kept.contains("SET s3_secret_access_key = '...'; SELECT length('https://h/a')"), "{kept}");

    let (_, _, errors) = crate::run(&[], "SET s3_session_token 'hush';\nSELECT nothing, 'https://h/a?hush';");
    assert!(errors.matches("error:").count() == 2 && !errors.contains("hush"), "{errors}");
}

#[test]
fn history_outlives_the_process_and_can_be_searched() {
    let folder = tempfile::tempdir().unwrap();
    let history = folder.path().join("history");
    let mut first = Terminal::start(&history, "");
    first.enter("SELECT 6 * 7 AS answer;\r", " 42 │");
    first.enter(".tables\r", "\nproducts");
    drop(first);

    let mut second = Terminal::start(&history, "1");
    second.type_until("\x1b[A", ".tables");
    second.type_until("\x15\x12answ", "SELECT 6 * 7 AS answer;");
    second.type_until("\r", "query> SELECT 6 * 7 AS answer;");
    second.enter("\r", " 42 │");
    assert!(!second.has_colour());
}

const LEFT: &str = "\x1b[D";

impl Terminal {
    /// Types `before` and `after`, presses Tab between them, and then drops the entry.
    #[track_caller]
    fn assert_completes(&mut self, [before, added, after]: [&str; 3]) {
        self.press(&format!("{before}{after}{}\t", LEFT.repeat(after.len())));
        let entry = format!("{before}{added}{after}");
        self.wait_until(|screen| screen.replace('\n', "").ends_with(entry.trim_end()));
        self.enter("\x03", "");
    }
}

#[test]
fn tab_knows_the_place_of_the_cursor() {
    with_terminal(|terminal| {
        terminal.enter("CREATE TABLE t AS SELECT {'city': {'postcode': 1}} AS home; SELECT 1 AS answer;\r", "1 row");
        [
            ["SELECT quantit", "y", " FROM 'examples/data/orders.parquet'"],
            ["SELECT o.sh", "op", " FROM read_parquet('examples/data/o*.parquet') o"],
            ["SELECT home.city.", "postcode", " FROM t"],
            ["SELECT x.home.c", "ity", " FROM t AS x"],
            ["SELECT answ", "er", " FROM _"],
            ["SELECT t2", "m", " FROM 'examples/data/climate.nc'"],
            ["FROM read_hdf5('examples/data/climate.nc', 'reg", "ion", ""],
            ["FROM read_csv('a.csv', ign", "ore_errors = ", ""],
            ["COPY t TO 'a' (FORMAT parq", "uet", ""],
            ["COPY t TO 'a' (FORMAT csv, part", "ition_by", ""],
            ["SET memory_", "limit", ""],
            [".mode mark", "down", ""],
            [".plot sca", "tter", ""],
            [".help scri", "pts", ""],
        ]
        .into_iter()
        .for_each(|case| terminal.assert_completes(case));
    });
}

#[test]
fn pasted_text_may_mix_statements_and_commands() {
    with_terminal(|terminal| {
        terminal
            .type_until("\x1b[200~.mode csv\rSELECT 6 * 7 AS a;\r  .headers off\rSELECT 'ha' ||\x1b[201~\r", "...>");
        terminal.enter("\x1b[200~'lf'; .mode line\rSELECT 1 AS b;\r.tables\x1b[201~\r", "a\n42\nhalf\nb = 1\nproducts");
        terminal.press("exit\r");
        terminal.wait_until(|screen| screen.ends_with("exit"));
        assert!(terminal.child.wait().unwrap().success());
    });
}

#[test]
fn what_a_table_leaves_out_can_be_paged() {
    with_terminal(|terminal| {
        terminal.enter("SELECT repeat('x', 100) || 'end' AS text;\r", "xend");
        terminal.enter("FROM range(100000);\r", "(.last shows all of it)");
        // This pager shows one line and leaves, as a user does who has seen enough.
        terminal.enter(".pager grep -m1 777\r", ".pager");
        terminal.enter(".last\r", " 777 │");
        terminal.enter(".pager no-such-program\r", "no-such-program");
        terminal.enter(".maxrows all\r", ".maxrows all");
        terminal.enter("FROM _ LIMIT 80;\r", " 79 │");
    });
}
