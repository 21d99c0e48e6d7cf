//! What the shell tells those who ask, and those who go wrong.

use unicode_width::UnicodeWidthStr;

use crate::{output, run};

#[test]
fn help_and_exit_need_no_dot() {
    let printed = output(&[], "help\nHELP strftime;\nexit\nSELECT 'too late';");
    assert!(
        printed.contains(".maxrows") && printed.contains("strftime(") && !printed.contains("too late"),
        "{printed}"
    );
    assert!(output(&["--format=csv"], "SELECT 1 AS\nexit\n;").starts_with("exit\n1"));
}

#[test]
fn commands_topics_and_functions_are_looked_up() {
    let cases = [
        (".help mode", "line gives each value"),
        (".help .plot", "histogram: one column"),
        (".help files", "reject_errors"),
        (".help settings", "memory_limit, timeout"),
        (".help read_csv", "store_rejects"),
        (".help LAG", "lag(x"),
        (".help median", "median("),
        (".functions regexp", "regexp_replace("),
        (".functions square root", "sqrt(x)"),
        (".functions", "read_parquet"),
    ];
    for (command, expected) in cases {
        let printed = output(&[], command);
        assert!(printed.contains(expected) && printed.lines().all(|line| line.width() <= 80), "{command}: {printed}");
    }
    assert!(run(&[], ".help zzz").2.contains("no help on zzz"));
    assert!(run(&[], ".table").2.contains("did you mean .tables?"));
}

#[test]
fn the_options_that_help_lists_exist() {
    let files = [
        ("read_csv", "products.csv"),
        ("read_json", "products.csv"),
        ("read_parquet", "orders.parquet"),
        ("read_hdf5", "climate.nc"),
    ];
    for (reader, file) in files {
        let help = output(&[], &format!(".help {reader}"));
        let options = help.split_once("Options:").unwrap().1.split(',').map(str::trim);
        let calls: String =
            options.map(|option| format!("FROM {reader}('examples/data/{file}', {option} = 0) LIMIT 0;\n")).collect();
        let errors = run(&[], calls).2;
        assert!(!errors.contains("has no option"), "{errors}");
    }
}

#[test]
fn a_mistake_gets_a_hint() {
    let errors = run(&[], "SELECT sqrt('a', 2); SELECT fare FROM (SELECT 1 AS fare_amount, 2 AS date, 3 AS area);").2;
    assert!(errors.contains("  sqrt(x)\n    The square root."), "{errors}");
    assert!(errors.contains("did you mean \"fare_amount\"?"), "{errors}");
}
