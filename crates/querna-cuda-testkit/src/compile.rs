//! Builds the stand-in driver and the kernels with g++, once for each state of their sources.

use std::fmt::Write;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const STAND_IN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/stand-in");
const KERNELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../querna-cuda/kernels");
const PTX: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../querna-cuda/ptx");

/// The name that a real driver has.
pub(crate) const LIBRARY: &str = "libcuda.so.1";

/// The folder that holds the stand-in's library. Any program with it in `LD_LIBRARY_PATH` uses the stand-in.
///
/// # Panics
/// If g++ is missing or fails.
pub fn library_folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut hasher = DefaultHasher::new();
        [STAND_IN, KERNELS].into_iter().flat_map(files).for_each(|file| read(&file).hash(&mut hasher));
        let program = std::env::current_exe().expect("the program knows its path");
        let folder = program.with_file_name(format!("stand-in-{:016x}", hasher.finish()));
        // Test programs may start side by side, and one build serves them all.
        let lock = fs::File::create(folder.with_extension("lock")).expect("the program's folder is writable");
        lock.lock().expect("the build can be locked");
        let library = folder.join(LIBRARY);
        if !library.exists() {
            build(&folder, &library);
        }
        folder
    });
    &FOLDER
}

fn build(folder: &Path, library: &Path) {
    fs::create_dir_all(folder.join("kernels")).expect("the program's folder is writable");
    let unfinished = folder.join("unfinished.so");
    let sources = files(STAND_IN).into_iter().filter(|file| file.extension().is_some_and(|it| it == "cpp"));
    let flags = ["-O2", "-shared", &format!("-Wl,-soname,{LIBRARY}"), "-o"];
    run(compiler().args(flags).arg(&unfinished).args(sources).arg("-ldl"));
    for source in files(KERNELS).iter().filter(|file| file.extension().is_some_and(|it| it == "cu")) {
        let name = source.file_stem().and_then(|name| name.to_str()).expect("kernel files have plain names");
        compile_kernels(name, &read(source), &unfinished, &folder.join(format!("kernels/{name}.so")));
    }
    fs::rename(unfinished, library).expect("the program's folder is writable");
}

/// Compiles `kernels/{module}.cu` with `right` replaced by `wrong`, for [`crate::StandInSettings::planted`].
///
/// # Panics
/// If the source does not hold `right` exactly once, or no longer compiles.
pub fn plant(module: &str, right: &str, wrong: &str) -> PathBuf {
    let text_of = |name: &str| read(&Path::new(KERNELS).join(name));
    // The header of the same name counts as a part of the module.
    let (mut source, own_header) = (text_of(&format!("{module}.cu")), format!("#include \"{module}.cuh\""));
    if source.contains(&own_header) {
        source = source.replace(&own_header, &text_of(&format!("{module}.cuh")));
    }
    assert_eq!(source.matches(right).count(), 1, "{module}.cu should hold `{right}` once");
    let mut hasher = DefaultHasher::new();
    (module, right, wrong).hash(&mut hasher);
    let library = library_folder().join(format!("planted-{:016x}.so", hasher.finish()));
    if !library.exists() {
        compile_kernels(module, &source.replace(right, wrong), &library_folder().join(LIBRARY), &library);
    }
    library
}

/// Makes a library that exports each kernel that the module's PTX has.
fn compile_kernels(module: &str, source: &str, driver: &Path, library: &Path) {
    let mut source = source.to_owned();
    for name in entries(&Path::new(PTX).join(format!("{module}.ptx"))) {
        writeln!(source, "EXPORT_KERNEL({name})").expect("a string takes any text");
    }
    let scratch = tempfile::tempdir_in(driver.parent().expect("the driver is in a folder")).expect("it is writable");
    let [text, object, linked] = [&format!("{module}.cpp"), "object.o", "linked.so"].map(|it| scratch.path().join(it));
    fs::write(&text, source).expect("the scratch folder is writable");

    let watch = ["-fsanitize=thread", "--param=tsan-instrument-func-entry-exit=0"];
    // The last flag keeps each library's shared memory its own.
    let flags =
        ["-O1", "-fno-strict-aliasing", "-ffp-contract=off", "-fno-math-errno", "-fno-exceptions", "-fno-gnu-unique"];
    let includes = ["-I", KERNELS, "-I", STAND_IN, "-include", "cuda_words.h"];
    run(compiler().args(watch).args(flags).args(includes).arg("-c").arg(&text).arg("-o").arg(&object));
    // Without start files, shared memory is the only zero-filled data.
    run(compiler().args(["-shared", "-nostartfiles", "-Wl,-Bsymbolic", "-o"]).args([&linked, &object, driver]));
    fs::rename(linked, library).expect("the program's folder is writable");
}

/// The names of all shipped kernels.
pub fn kernel_names() -> Vec<String> {
    files(PTX).iter().flat_map(|file| entries(file)).collect()
}

fn entries(ptx: &Path) -> Vec<String> {
    let name = |entry: &str| entry.split_once('(').expect("an entry has parameters").0.to_owned();
    read(ptx).split(".entry ").skip(1).map(name).collect()
}

fn compiler() -> Command {
    let mut command = Command::new("g++");
    command.args(["-std=c++17", "-fPIC"]);
    command
}

fn run(command: &mut Command) {
    let output = command.output().expect("the stand-in driver needs g++");
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
}

fn files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("cannot list {folder}: {error}"));
    let mut files: Vec<_> = entries.map(|entry| entry.expect("the folder can be listed").path()).collect();
    files.sort();
    files
}

fn read(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()))
}
