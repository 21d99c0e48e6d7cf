//! Mangled copies of the statements in `sql-tests/` run or get an ordinary error.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use querna::{Confinement, ErrorKind, Session};

use crate::files_under;

const ODDITIES: [&str; 14] =
    ["NULL", "''", "-1", "0", "1e308", "9223372036854775807", "[]", "()", "*", "é\u{1F600}", "\0", "'", "/*", "$1"];

/// Each statement or query of a file, with whether it is a statement that succeeds.
fn records(text: &str) -> Vec<(bool, String)> {
    let record = |record: &str| {
        let mut lines = record.lines().skip_while(|line| !line.starts_with("statement") && !line.starts_with("query"));
        let is_setup = lines.next()? == "statement ok";
        Some((is_setup, lines.take_while(|line| *line != "----").collect::<Vec<_>>().join("\n")))
    };
    text.split("\n\n").filter_map(record).collect()
}

fn words(sql: &str) -> Vec<&str> {
    sql.split_inclusive([' ', '(', ')', ',', '\n']).collect()
}

/// `QUERNA_MUTANTS` asks for more mutants of each statement.
#[test]
fn mutants_never_meet_a_bug() {
    let mutants = std::env::var("QUERNA_MUTANTS").map_or(4, |count| count.parse().unwrap());
    let (mut bugs, mut answered) = (Vec::new(), 0);
    let files = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../sql-tests"));
    for file in files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "slt")) {
        let (records, session, mut random) =
            (records(&fs::read_to_string(file).unwrap()), Session::new(), Rng::with_seed(8));
        session.set("timeout", "100ms").unwrap();
        session.set("memory_limit", "100MB").unwrap();
        session.confine(Confinement::new().allow_table_changes()).unwrap();
        for (is_setup, sql) in &records {
            for _ in 0..mutants {
                let (mut mutant, donor) = (words(sql), words(&records[random.usize(..records.len())].1));
                let place = random.usize(..=mutant.len());
                let end = (place + random.usize(..3)).min(mutant.len());
                let (start, oddity) = (random.usize(..=donor.len()), ODDITIES[random.usize(..ODDITIES.len())]);
                let new = match mutant
                    .get(place)
                    .and_then(|word| word.strip_prefix(word.trim_end_matches([' ', ')', ','])))
                {
                    Some(ending) if random.bool() => vec![oddity, ending],
                    _ => donor[start..].iter().copied().take(random.usize(..4)).collect(),
                };
                mutant.splice(place..end, new);
                let mutant = mutant.concat();
                match session.sql(&mutant).and_then(|frame| frame.stream()?.next_batch()) {
                    Ok(_) => answered += 1,
                    Err(error) if error.kind() == ErrorKind::Internal => bugs.push(format!("{mutant}\n    {error}")),
                    Err(error) => assert!(error.place().is_none_or(|place| mutant.get(place).is_some()), "{mutant}"),
                }
            }
            // Those that use files or settings are refused, and the queries on their tables then fail as any may.
            if *is_setup {
                drop(session.sql(sql));
            }
        }
    }
    assert!(bugs.is_empty(), "{}", bugs.join("\n"));
    assert!(answered > 100, "only {answered} mutants were valid");
}
