//! Makes calls to the C library fail. The linker prefers these definitions to the library's, so the product needs no
//! hook. Only calls on files in one folder are touched, so other tests run undisturbed.

use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use libc::{DIR, dirent64, iovec, mode_t, off64_t};

#[derive(Clone, Copy, Debug)]
pub enum Failure {
    /// The call of this number fails, and no other.
    Once(usize),
    /// The write of this number finds the disk full, and so do all later ones.
    FullFrom(usize),
    /// Reads and writes are in turn interrupted by a signal and cut short, neither of which is an error.
    Stutter,
}

struct Injection {
    folder: PathBuf,
    failure: Failure,
    calls: usize,
    first_failed: Option<&'static str>,
}

static INJECTIONS: Mutex<Vec<Injection>> = Mutex::new(Vec::new());

/// Runs `work` with a failure in `folder`. It also gives the call that failed, if `work` came that far.
pub fn inject<T>(folder: &Path, failure: Failure, work: impl FnOnce() -> T) -> (T, Option<&'static str>) {
    let folder = folder.canonicalize().unwrap();
    INJECTIONS.lock().unwrap().push(Injection { folder: folder.clone(), failure, calls: 0, first_failed: None });
    let result = work();
    let mut injections = INJECTIONS.lock().unwrap();
    let own = injections.iter().position(|injection| injection.folder == folder).unwrap();
    (result, injections.swap_remove(own).first_failed)
}

enum Verdict {
    Pass,
    Shorten,
    Fail(c_int),
}

fn judge(call: &'static str, path: impl FnOnce() -> Option<PathBuf>) -> Verdict {
    let mut injections = INJECTIONS.lock().unwrap();
    let path = if injections.is_empty() { None } else { path() };
    let Some(injection) = path.and_then(|path| injections.iter_mut().find(|own| path.starts_with(&own.folder))) else {
        return Verdict::Pass;
    };
    let is_write = call.contains("write");
    let is_transfer = is_write || matches!(call, "read" | "pread64");
    let verdict = match injection.failure {
        Failure::Once(number) if injection.calls == number => Verdict::Fail(libc::EIO),
        Failure::Once(_) => Verdict::Pass,
        Failure::FullFrom(number) if is_write && injection.calls >= number => Verdict::Fail(libc::ENOSPC),
        Failure::FullFrom(_) if is_write => Verdict::Pass,
        Failure::Stutter if is_transfer && injection.calls % 2 == 0 => Verdict::Fail(libc::EINTR),
        Failure::Stutter if is_transfer => Verdict::Shorten,
        _ => return Verdict::Pass,
    };
    injection.calls += 1;
    if let Verdict::Fail(_) = verdict {
        injection.first_failed.get_or_insert(call);
    }
    verdict
}

fn opened(descriptor: c_int) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{descriptor}")).ok()
}

/// `path` is null, or ends with a zero.
unsafe fn named(path: *const c_char) -> Option<PathBuf> {
    // SAFETY: The caller's promise.
    let bytes = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) }.to_bytes());
    bytes.filter(|bytes| !bytes.is_empty()).map(|bytes| OsStr::from_bytes(bytes).into())
}

/// Each line has a call, what it gives when it fails, the file that it is on, and any length that may be cut short.
macro_rules! interpose {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty = $failed:expr, $path:expr $(, $len:ident)?;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_mut)]
        unsafe extern "C" fn $name($(mut $argument: $type),*) -> $result {
            type Call = unsafe extern "C" fn($($type),*) -> $result;
            // SAFETY: The next definition of this name is the C library's, which has this signature.
            static REAL: LazyLock<Call> = LazyLock::new(|| unsafe {
                let name = concat!(stringify!($name), "\0");
                std::mem::transmute::<*mut c_void, Call>(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()))
            });
            // SAFETY: The caller keeps the library's contract, and a shorter length stays within its buffer.
            unsafe {
                let (real, errno) = (*REAL, *libc::__errno_location());
                match judge(stringify!($name), || $path) {
                    Verdict::Fail(error) => {
                        *libc::__errno_location() = error;
                        return $failed;
                    }
                    Verdict::Shorten => { $($len = $len.min(7);)? }
                    Verdict::Pass => {}
                }
                *libc::__errno_location() = errno;
                real($($argument),*)
            }
        }
    )*};
}

interpose! {
    open64(path: *const c_char, flags: c_int, mode: mode_t) -> c_int = -1, named(path);
    read(file: c_int, bytes: *mut c_void, len: usize) -> isize = -1, opened(file), len;
    pread64(file: c_int, bytes: *mut c_void, len: usize, offset: off64_t) -> isize = -1, opened(file), len;
    write(file: c_int, bytes: *const c_void, len: usize) -> isize = -1, opened(file), len;
    pwrite64(file: c_int, bytes: *const c_void, len: usize, offset: off64_t) -> isize = -1, opened(file), len;
    writev(file: c_int, parts: *const iovec, count: c_int) -> isize = -1, opened(file);
    ftruncate64(file: c_int, len: off64_t) -> c_int = -1, opened(file);
    fsync(file: c_int) -> c_int = -1, opened(file);
    fdatasync(file: c_int) -> c_int = -1, opened(file);
    rename(from: *const c_char, to: *const c_char) -> c_int = -1, named(from);
    mkdir(path: *const c_char, mode: mode_t) -> c_int = -1, named(path);
    opendir(path: *const c_char) -> *mut DIR = std::ptr::null_mut(), named(path);
    readdir64(folder: *mut DIR) -> *mut dirent64 = std::ptr::null_mut(), opened(libc::dirfd(folder)).filter(is_kept);
    statx(file: c_int, path: *const c_char, flags: c_int, mask: c_uint, found: *mut libc::statx) -> c_int = -1,
        named(path).or_else(|| opened(file)).filter(is_kept);
}

/// Nothing can be done for a hidden folder that cannot be listed in order to remove it.
#[allow(clippy::ptr_arg)]
fn is_kept(path: &PathBuf) -> bool {
    !path.to_string_lossy().contains("/.querna-")
}
