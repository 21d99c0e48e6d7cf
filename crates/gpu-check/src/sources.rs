//! Reads kernels from a folder, and compiles those that are source with NVRTC.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_char, c_void};
use std::fs;
use std::path::Path;
use std::ptr::{null, null_mut};

use libloading::Library;
use querna_cuda_testkit::Outcome;

/// Those of `build_ptx.py`.
const OPTIONS: [&str; 3] = ["--std=c++17", "--device-int128", "-arch=compute_75"];

type Program = *mut c_void;
type Texts = *const *const c_char;

/// PTX by the stem of its file.
pub fn load(folder: &Path) -> Outcome<HashMap<String, String>> {
    let mut modules = HashMap::new();
    for entry in fs::read_dir(folder).map_err(|error| format!("cannot list {}: {error}", folder.display()))? {
        let path = entry?.path();
        let ptx = match path.extension().and_then(|extension| extension.to_str()) {
            Some("ptx") => fs::read_to_string(&path)?,
            Some("cu") => compile(&path, folder)?,
            _ => continue,
        };
        let stem = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if modules.insert(stem.clone(), ptx).is_some() {
            return Err(format!("{} has both {stem}.cu and {stem}.ptx", folder.display()).into());
        }
    }
    if modules.is_empty() {
        return Err(format!("{} has no .cu or .ptx file", folder.display()).into());
    }
    println!("{} files of kernels come from {}", modules.len(), folder.display());
    Ok(modules)
}

fn compile(path: &Path, headers: &Path) -> Outcome<String> {
    // SAFETY: Loading NVRTC runs only its own initialisers.
    let nvrtc = ["libnvrtc.so.12", "libnvrtc.so"].into_iter().find_map(|name| unsafe { Library::new(name) }.ok());
    let nvrtc = nvrtc.ok_or("NVRTC is missing: put libnvrtc.so.12 in LD_LIBRARY_PATH, or give .ptx files")?;
    let (source, name) = (CString::new(fs::read(path)?)?, CString::new(path.display().to_string())?);
    let options = OPTIONS.map(String::from).into_iter().chain([format!("--include-path={}", headers.display())]);
    let options = options.map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();

    type Create = unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, i32, Texts, Texts) -> i32;
    // SAFETY: The signatures are those of `nvrtc.h`, and each text has the room that NVRTC asks for.
    let outcome = unsafe {
        let mut program = null_mut();
        nvrtc.get::<Create>("nvrtcCreateProgram")?(&mut program, source.as_ptr(), name.as_ptr(), 0, null(), null());
        let run = nvrtc.get::<unsafe extern "C" fn(Program, i32, Texts) -> i32>("nvrtcCompileProgram")?;
        let has_compiled = run(program, pointers.len() as i32, pointers.as_ptr()) == 0;
        let (getter, mut size) = (if has_compiled { "nvrtcGetPTX" } else { "nvrtcGetProgramLog" }, 1);
        nvrtc.get::<unsafe extern "C" fn(Program, *mut usize) -> i32>(&format!("{getter}Size"))?(program, &mut size);
        let mut text = vec![0; size];
        nvrtc.get::<unsafe extern "C" fn(Program, *mut u8) -> i32>(getter)?(program, text.as_mut_ptr());
        nvrtc.get::<unsafe extern "C" fn(*mut Program) -> i32>("nvrtcDestroyProgram")?(&mut program);
        let text = CStr::from_bytes_until_nul(&text)?.to_string_lossy().into_owned();
        if has_compiled { Ok(text) } else { Err(format!("{} does not compile:\n{text}", path.display()).into()) }
    };
    // It is slow to load, and the next file needs it too.
    std::mem::forget(nvrtc);
    outcome
}
