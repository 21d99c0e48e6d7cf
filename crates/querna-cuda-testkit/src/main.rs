//! Builds the stand-in driver, and prints the folder to put in `LD_LIBRARY_PATH`.

fn main() {
    println!("{}", querna_cuda_testkit::library_folder().display());
}
