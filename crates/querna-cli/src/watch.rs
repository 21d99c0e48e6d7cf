//! Watches over a running entry: passes Ctrl-C on to its query, and shows how far that has got.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use querna::Session;

use crate::terminal;

const TICK: Duration = Duration::from_millis(50);

/// In characters.
const BAR_WIDTH: usize = 24;

/// Quicker queries show no progress.
const PATIENCE: Duration = Duration::from_secs(1);

/// The line on which progress is drawn. The terminal is one for the whole process, and so is this.
static CLOCK: Mutex<Clock> = Mutex::new(Clock { started: None, is_drawn: false });

struct Clock {
    /// `None` once the statement has begun to print.
    started: Option<Instant>,
    is_drawn: bool,
}

fn with_clock(work: impl FnOnce(&mut Clock)) {
    work(&mut CLOCK.lock().unwrap_or_else(PoisonError::into_inner));
}

/// Starts the clock for a statement.
pub fn start_clock() {
    stop_clock();
    with_clock(|clock| clock.started = Some(Instant::now()));
}

/// Clears the clock's line, so that something else can be printed.
pub fn stop_clock() {
    with_clock(|clock| {
        clock.started = None;
        if std::mem::take(&mut clock.is_drawn) {
            let _ = write!(io::stderr(), "\r\x1b[K");
        }
    });
}

/// The bar, if a query is under way, and the time. It is cut to fit, since a line that wraps cannot be redrawn.
fn progress_line(share: Option<f64>, elapsed: Duration) -> String {
    let bar = share.map_or_else(String::new, |share| {
        let done = "█".repeat((share * BAR_WIDTH as f64) as usize);
        format!("{:>3}% {done:░<BAR_WIDTH$} ", (share * 100.0) as u8)
    });
    let line = format!("{bar}{:.1} s; Ctrl-C cancels", elapsed.as_secs_f64());
    line.chars().take(terminal::size().0 - 1).collect()
}

fn draw_progress(share: Option<f64>) {
    with_clock(|clock| {
        if let Some(elapsed) = clock.started.map(|started| started.elapsed()).filter(|elapsed| *elapsed >= PATIENCE) {
            clock.is_drawn = true;
            let _ = write!(io::stderr(), "\r{}\x1b[K", progress_line(share, elapsed));
        }
    });
}

pub struct Watch {
    session: Session,
    interrupted: Arc<AtomicBool>,
}

impl Watch {
    /// From now on Ctrl-C does not end the process.
    pub fn new(session: Session) -> io::Result<Self> {
        let interrupted = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(signal_hook::consts::SIGINT, interrupted.clone())?;
        Ok(Self { session, interrupted })
    }

    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        self.interrupted.store(false, Ordering::Relaxed);
        let (running, ended) = channel::<()>();
        let result = std::thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                    // At each tick, since the query may not have started when the key was pressed.
                    if self.interrupted.load(Ordering::Relaxed) {
                        self.session.interrupt();
                    }
                    if io::stderr().is_terminal() {
                        draw_progress(self.session.progress());
                    }
                }
            });
            let _running = running;
            work()
        });
        stop_clock();
        result
    }
}
