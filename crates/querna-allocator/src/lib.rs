//! Makes mimalloc the allocator of whatever links this crate. The library does not: its host chooses.

use std::ffi::c_long;

use libmimalloc_sys::{mi_option_purge_delay, mi_option_set_default, mi_option_t};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long freed memory stays with the process, in milliseconds.
const PURGE_DELAY: c_long = 60_000;

/// Lets the next query reuse the memory of the last. Pages that go back to the system must be faulted in and zeroed
/// again, which can take longer than the query that needs them.
pub fn keep_freed_memory() {
    set_default(mi_option_purge_delay, PURGE_DELAY);
}

/// A `MIMALLOC_` variable in the environment still wins.
fn set_default(option: mi_option_t, value: c_long) {
    // SAFETY: this only stores a number in mimalloc's table of options.
    unsafe { mi_option_set_default(option, value) }
}

/// mimalloc maps a gibibyte at a time and never unmaps it. Under `ulimit -v` or `ulimit -d` that would leave no room for
/// stacks, and hide from the engine how much is free.
#[cfg(target_os = "linux")]
mod under_limits {
    use libmimalloc_sys::{mi_option_arena_max_object_size, mi_option_arena_reserve};

    const ARENA_KIBIBYTES: std::ffi::c_long = 64 << 10;
    /// Larger blocks are mapped and unmapped one by one.
    const LARGEST_BLOCK_KIBIBYTES: std::ffi::c_long = 16 << 10;

    /// It must run before the first allocation, which in a Python module comes before any code of ours.
    #[used]
    #[unsafe(link_section = ".init_array")]
    static ON_LOAD: extern "C" fn() = map_little_ahead;

    extern "C" fn map_little_ahead() {
        let is_limited = |resource| {
            let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
            // SAFETY: the call writes only to `limit`.
            unsafe { libc::getrlimit(resource, &raw mut limit) };
            limit.rlim_cur != libc::RLIM_INFINITY
        };
        if is_limited(libc::RLIMIT_AS) || is_limited(libc::RLIMIT_DATA) {
            super::set_default(mi_option_arena_reserve, ARENA_KIBIBYTES);
            super::set_default(mi_option_arena_max_object_size, LARGEST_BLOCK_KIBIBYTES);
        }
    }
}
