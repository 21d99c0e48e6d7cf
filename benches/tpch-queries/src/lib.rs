//! The 22 TPC-H queries with the specification's validation parameters, and their tables.

mod tables;

pub use tables::{TABLES, write_tables};

/// Each query's parameters, and its row limit.
const QUERIES: [(&[&str], Option<u32>); 22] = [
    (&["90"], None),
    (&["15", "BRASS", "EUROPE"], Some(100)),
    (&["BUILDING", "1995-03-15"], Some(10)),
    (&["1993-07-01"], None),
    (&["ASIA", "1994-01-01"], None),
    (&["1994-01-01", "0.06", "24"], None),
    (&["FRANCE", "GERMANY"], None),
    (&["BRAZIL", "AMERICA", "ECONOMY ANODIZED STEEL"], None),
    (&["green"], None),
    (&["1993-10-01"], Some(20)),
    (&["GERMANY", "0.0001"], None),
    (&["MAIL", "SHIP", "1994-01-01"], None),
    (&["special", "requests"], None),
    (&["1995-09-01"], None),
    (&["1996-01-01"], None),
    (&["Brand#45", "MEDIUM POLISHED", "49", "14", "23", "45", "19", "3", "36", "9"], None),
    (&["Brand#23", "MED BOX"], None),
    (&["300"], Some(100)),
    (&["Brand#12", "Brand#23", "Brand#34", "1", "10", "20"], None),
    (&["forest", "1994-01-01", "CANADA"], None),
    (&["SAUDI ARABIA"], Some(100)),
    (&["13", "31", "23", "29", "30", "18", "17"], None),
];

/// Each query's name and text.
pub fn queries() -> impl Iterator<Item = (String, String)> {
    (1..).zip(QUERIES).map(|(number, (parameters, limit))| {
        let template = tpchgen::q_and_a::queries::query(number).expect("TPC-H has 22 queries");
        let mut sql = as_one_statement(template).replace("day (3)", "day").replace(":s", "");
        // From the last, so that `:1` does not match the start of `:10`.
        for (index, value) in parameters.iter().enumerate().rev() {
            sql = sql.replace(&format!(":{}", index + 1), value);
        }
        let limit = limit.map(|rows| format!("\nlimit {rows}")).unwrap_or_default();
        (format!("q{number:02}"), format!("{}{limit}", sql.trim()))
    })
}

/// A template that creates a view, queries it and drops it becomes a query with a `WITH`.
fn as_one_statement(template: &str) -> String {
    let statements: Vec<_> = template.split(';').map(str::trim).collect();
    match statements[0].strip_prefix("create view ").and_then(|view| view.split_once(" as\n")) {
        Some((name, definition)) => format!("with {name} as (\n{definition})\n{}", statements[1]),
        None => statements[0].to_string(),
    }
}
