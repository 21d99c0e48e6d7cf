//! Notices what must not happen, even where the library turns it into an error.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::{Cell, RefCell};
use std::fmt::{self, Display};
use std::panic;
use std::sync::Once;

use querna::{Error, ErrorKind};

/// Inputs are a few kilobytes, so only a number that nobody checked asks for more than this at once.
const MOST_BYTES: usize = 300 << 20;

thread_local! {
    static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) };
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Watch {
    find: Option<Find>,
    /// Where another crate last panicked. That is allowed, if the error names the file.
    foreign_panic: String,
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
pub fn watched<T>(work: impl FnOnce() -> T) -> Result<T, Find> {
    static HOOK: Once = Once::new();
    HOOK.call_once(watch_panics);
    WATCH.set(Some(Watch::default()));
    LARGEST_ALLOCATION.set(0);
    let result = panic::catch_unwind(panic::AssertUnwindSafe(work));
    let Watch { find, foreign_panic } = WATCH.take().unwrap();
    let result = result.map_err(|_| Find { what: format!("an escaped panic{foreign_panic}"), detail: String::new() });
    find.map_or(result, Err)
}

pub fn report(what: impl Display, detail: impl Display) {
    let find = Find { what: what.to_string(), detail: detail.to_string() };
    WATCH.with_borrow_mut(|watch| _ = watch.as_mut().unwrap().find.get_or_insert(find));
}

/// Reports an error that is not an ordinary one.
pub fn judge(error: &Error) {
    if error.kind() == ErrorKind::Internal {
        match WATCH.with_borrow(|watch| watch.as_ref().unwrap().foreign_panic.clone()) {
            place if place.is_empty() => report(gist(error), error),
            place => report(format!("a panic{place}"), error),
        }
    }
}

/// Reports an allocation that was too large, if there was one since the last call.
pub fn judge_allocations(what: impl Display) {
    let largest = LARGEST_ALLOCATION.take();
    if largest > MOST_BYTES {
        report(format!("a vast allocation in {what}"), format!("{largest} bytes"));
    }
}

/// The first words of an error, without its numbers and what it quotes.
pub fn gist(error: &Error) -> String {
    let message = error.to_string();
    let words =
        message.split_whitespace().filter(|word| word.trim_end_matches([':', ',']).chars().all(char::is_lowercase));
    words.take(8).collect::<Vec<_>>().join(" ")
}

fn watch_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        let (Some(place), true) = (panic.location(), WATCH.with_borrow(Option::is_some)) else { return usual(panic) };
        match place.file().rsplit_once("crates/querna") {
            Some((_, file)) => {
                report(format!("a panic at querna{file}:{}", place.line()), panic.payload_as_str().unwrap_or_default())
            }
            None => {
                let file = place.file().split("/registry/src/").last().and_then(|file| file.split_once('/'));
                let place = format!(" at {}:{}", file.map_or("", |(_, file)| file), place.line());
                WATCH.with_borrow_mut(|watch| watch.as_mut().unwrap().foreign_panic = place);
            }
        }
    }));
}

struct Watched;

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn note(bytes: usize) {
    LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(bytes));
}

// SAFETY: Each call goes unchanged to the system's allocator, and the counter allocates nothing.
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
