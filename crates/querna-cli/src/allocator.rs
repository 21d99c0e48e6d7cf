//! The process's memory allocator.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long freed memory stays with the process, in milliseconds.
const PURGE_DELAY: std::ffi::c_long = 60_000;

/// Lets the next query reuse the memory of the last. Pages that go back to the system must be faulted in and zeroed
/// again, which can take longer than the query that needs them.
pub fn keep_freed_memory() {
    // SAFETY: this only stores a number in mimalloc's table of options, and no other thread has started.
    // `MIMALLOC_PURGE_DELAY` in the environment still wins.
    unsafe { libmimalloc_sys::mi_option_set_default(libmimalloc_sys::mi_option_purge_delay, PURGE_DELAY) }
}
