//! A file that changes under a query gives one version or an error, never a mixture.

use std::time::Duration;
use std::{fs, thread};

use querna::ErrorKind;

use crate::{Scratch, WRITERS, files_under, rows, table};

const SUMMARY: &str = "SELECT count(*), min(v), max(v), sum(v * k) FROM t";

fn summary(value: usize) -> [String; 1] {
    [format!("100 {value} {value} {}", 4950 * value)]
}

#[test]
fn a_view_and_an_earlier_dataframe_give_the_new_data() {
    for (name, options) in WRITERS {
        let scratch = Scratch::new();
        let copy = |value: &str| format!("COPY ({}) TO '$dir/{name}' ({options})", table(100, value));
        scratch.rows(&format!("{}; CREATE VIEW t AS FROM '$dir/{name}'", copy("1")));
        let earlier = scratch.frame(SUMMARY).unwrap();
        scratch.rows(&copy("2"));
        assert_eq!(scratch.rows(SUMMARY), summary(2));
        assert_eq!(rows(&earlier).expect(name), summary(2));
    }
}

#[test]
fn rewriting_in_place_is_noticed() {
    for (name, options) in WRITERS.into_iter().filter(|(name, _)| name.contains('.')) {
        let scratch = Scratch::new();
        scratch.rows(&format!("COPY ({}) TO '$dir/{name}' ({options})", table(100, "1")));
        scratch.rows(&format!("COPY ({}) TO '$dir/new' ({options})", table(100, "2")));
        // A CSV file whose types come from a sample has been read by the time that its stream begins.
        let source = match name.contains(".csv") {
            true => format!("read_csv('$dir/{name}', sample_size => -1)"),
            false => format!("'$dir/{name}'"),
        };
        let mut begun = scratch.frame(&format!("SELECT v * k FROM {source}")).unwrap().stream().unwrap();
        // File systems count time in ticks of some milliseconds.
        thread::sleep(Duration::from_millis(30));
        let [old, new] = [name, "new"].map(|name| files_under(&scratch.path(name)));
        // In a store, only two files of metadata come after the last chunk of `v`.
        let chunk = old.len().saturating_sub(3);
        fs::write(&old[chunk], fs::read(&new[chunk]).unwrap()).unwrap();
        let error = begun.find_map(Result::err).expect(name).to_string();
        assert!(error.contains(name) && error.contains("changed"), "{error}");
    }
}

#[test]
fn a_reader_that_races_a_writer_sees_one_version() {
    for (name, options) in WRITERS {
        let scratch = Scratch::new();
        let copy = |value: usize| format!("COPY ({}) TO '$dir/{name}' ({options})", table(100, &value.to_string()));
        scratch.rows(&format!("{}; CREATE VIEW t AS FROM '$dir/{name}'", copy(1)));
        thread::scope(|scope| {
            let writer = scope.spawn(|| (2..12).for_each(|value| drop(scratch.rows(&copy(value)))));
            while !writer.is_finished() {
                match scratch.try_rows(SUMMARY) {
                    Ok(rows) => assert!((1..12).any(|value| rows == summary(value)), "{name}: {rows:?}"),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::Io, "{name}: {error}"),
                }
            }
        });
    }
}
