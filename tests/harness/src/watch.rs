//! Notices what must not happen, even where the library turns it into an error.

use std::alloc::{GlobalAlloc, Layout, System};
use std::backtrace::Backtrace;
use std::cell::RefCell;
use std::fmt::{self, Display};
use std::panic;
use std::sync::Once;

use querna::{Error, ErrorKind};

/// Inputs are a few kilobytes, so only a number that nobody checked asks for more than this at once.
const MOST_BYTES: usize = 300 << 20;

thread_local! {
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

struct Watch {
    find: Option<Find>,
    allows_vast_allocations: bool,
    /// Where another crate last panicked. That is allowed, if the error names the file.
    foreign_panic: Option<String>,
}

/// A bug.
#[derive(Debug)]
pub struct Find {
    /// Inputs with the same cause are likely to share this.
    pub what: String,
    detail: String,
}

impl Display for Find {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.what, self.detail)
    }
}

/// Runs `work`, and gives the first bug that showed on this thread meanwhile.
pub fn watched<T>(allows_vast_allocations: bool, work: impl FnOnce() -> T) -> Result<T, Find> {
    static HOOK: Once = Once::new();
    HOOK.call_once(watch_panics);
    WATCH.set(Some(Watch { find: None, allows_vast_allocations, foreign_panic: None }));
    let result = panic::catch_unwind(panic::AssertUnwindSafe(work));
    let Watch { find, foreign_panic, .. } = WATCH.take().unwrap();
    let escaped = |_| Find { what: foreign_panic.unwrap_or_default(), detail: "it reached the caller".into() };
    find.map_or(result.map_err(escaped), Err)
}

pub fn report(what: impl Display, detail: impl Display) {
    let find = Find { what: what.to_string(), detail: detail.to_string() };
    WATCH.with_borrow_mut(|watch| _ = watch.as_mut().unwrap().find.get_or_insert(find));
}

/// Reports an error that is not an ordinary one.
pub fn judge(error: &Error) {
    if error.kind() == ErrorKind::Internal {
        let foreign_panic = WATCH.with_borrow(|watch| watch.as_ref().unwrap().foreign_panic.clone());
        report(foreign_panic.unwrap_or_else(|| gist(error)), error);
    }
}

/// The first words of an error, without its numbers and what it quotes.
pub fn gist(error: &Error) -> String {
    let message = error.to_string();
    let words =
        message.split_whitespace().filter(|word| word.trim_end_matches([':', ',']).chars().all(char::is_lowercase));
    words.take(8).collect::<Vec<_>>().join(" ")
}

/// The innermost function on the stack that is not the standard library's, or the harness's.
fn culprit() -> String {
    let trace = Backtrace::force_capture().to_string();
    let functions = trace.lines().filter_map(|line| Some(line.split_once(": ")?.1.trim_start_matches(['<', '&'])));
    let is_standard =
        |name: &str| ["std::", "core::", "alloc::", "hashbrown::", "__"].iter().any(|start| name.starts_with(start));
    let is_path = |name: &str| {
        name.split([' ', '<', '>']).next().is_some_and(|first| first.contains("::") && !first.starts_with(['[', '(']))
    };
    let mut functions =
        functions.filter(|name| is_path(name) && !is_standard(name) && !name.contains("harness::watch"));
    functions.next().unwrap_or_default().to_owned()
}

fn watch_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let (Some(place), true) = (panic.location(), WATCH.with_borrow(Option::is_some)) else { return usual(panic) };
        let (file, line) = (place.file(), place.line());
        let place = match (file.rsplit_once("crates/querna"), file.split_once("/registry/src/")) {
            (Some((_, file)), _) => format!("querna{file}:{line}"),
            (_, Some((_, file))) => format!("{}:{line}", file.split_once('/').map_or(file, |(_, file)| file)),
            _ => culprit(),
        };
        if place.starts_with("querna") {
            report(format!("a panic at {place}"), panic.payload_as_str().unwrap_or_default());
        } else {
            WATCH.with_borrow_mut(|watch| watch.as_mut().unwrap().foreign_panic = Some(format!("a panic at {place}")));
        }
    }));
}

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn note(bytes: usize) {
    if bytes > MOST_BYTES
        && WATCH.with_borrow(|watch| watch.as_ref().is_some_and(|watch| !watch.allows_vast_allocations))
    {
        report(format!("a vast allocation in {}", culprit()), format!("{bytes} bytes"));
    }
}

// SAFETY: Each call goes unchanged to the system's allocator, and a report makes only small allocations.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note(layout.size());
        // SAFETY: The caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note(layout.size());
        // SAFETY: The caller keeps the same contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: The caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}
