//! Runs the examples in the manual.

use std::process::Command;

use tempfile::TempDir;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// A page's blocks of code in one language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{ROOT}/{page}")).unwrap();
    let fence = format!("```{language}\n");
    let blocks: Vec<_> = text.split(&fence).skip(1).filter_map(|rest| rest.split("```").next()).collect();
    assert!(!blocks.is_empty(), "{page} has no {language}");
    blocks.into_iter().map(str::to_owned).collect()
}

/// What a script prints, in an empty folder that has `examples/`.
fn run(script: &str) -> String {
    let folder = TempDir::new().unwrap();
    std::os::unix::fs::symlink(format!("{ROOT}/examples"), folder.path().join("examples")).unwrap();
    let arguments = ["-ec", &format!("query() {{ \"$0\" \"$@\"; }}\n{script}"), env!("CARGO_BIN_EXE_query")];
    let result = Command::new("sh").args(arguments).current_dir(&folder).output().unwrap();
    assert!(result.status.success(), "{script}\n{}", String::from_utf8_lossy(&result.stderr));
    String::from_utf8(result.stdout).unwrap()
}

#[test]
fn the_sql_of_each_page_runs() {
    for page in ["architecture", "arrays", "exports", "files", "points", "shell", "sql", "tables"] {
        let sql = blocks(&format!("docs/{page}.md"), "sql").concat();
        assert!(run(&format!("query --bail <<'END'\n{sql}END")).contains(" rows"), "{page}");
    }
}

#[test]
fn the_commands_of_the_shell_page_run() {
    for command in blocks("docs/shell.md", "sh").concat().lines() {
        assert!(!run(command).is_empty(), "{command}");
    }
}

#[test]
fn the_first_query_prints_what_the_readme_shows() {
    let command = blocks("README.md", "sh")[0].replace("cargo run --release --bin query --", "query");
    assert_eq!(run(&command), blocks("README.md", "text")[0]);
}
