//! Values in CSV files that have more digits than the usual types keep.

use querna_source::{Error, OptionValue, Options, Result};
use querna_storage::Format;

use crate::support::*;

fn read(text: &str, options: Options) -> Result<Vec<String>> {
    let folder = Folder::new();
    lines(&Format::Csv.read(&[folder.put("t.csv", text)], options)?)
}

#[test]
fn large_numbers_and_fine_times_lose_no_digit() {
    for (values, expected) in [
        (["1", "9007199254740993", "0.5"], ["VARCHAR", "9007199254740993"]),
        (["0.5", "99999999999999.99", "1"], ["VARCHAR", "99999999999999.99"]),
        (["0.5", "9007199254740992", "1712345678901234.500"], ["DOUBLE", "9007199254740992.0"]),
        (["0.5", "1.234567890123456774e+18", "1"], ["DOUBLE", "1.2345678901234568e18"]),
        (["2024-01-30", "2024-01-31 10:00:00.123456789", ""], ["TIMESTAMP_NS", "2024-01-31T10:00:00.123456789"]),
        (["9999-12-31", "2024-01-31 10:00:00.123456000", ""], ["TIMESTAMP", "2024-01-31T10:00:00.123456"]),
        (["9999-12-31", "2024-01-31 10:00:00.1234567", ""], ["VARCHAR", "2024-01-31 10:00:00.1234567"]),
    ] {
        let rows = read(&format!("v\n{}\n", values.join("\n")), Options::new()).unwrap();
        assert_eq!([&rows[0][2..], &rows[2]], expected);
    }
}

#[test]
fn a_late_one_is_not_rounded_unless_its_type_is_given() {
    for (usual, late, given, rounded) in [
        ("0.5", "9007199254740993", "DOUBLE", "9007199254740992.0"),
        ("2024-01-31 10:00:00", "2024-01-31 10:00:00.000001999", "TIMESTAMP", "2024-01-31T10:00:00.000001"),
    ] {
        let usual = format!("{usual}\n").repeat(40_000);
        let text = format!("v\n{usual}{late}\n{usual}");
        assert!(matches!(read(&text, Options::new()), Err(Error::Misjudged(_))), "{late}");
        let types = OptionValue::Map([("v".into(), given.into())].into_iter().collect());
        assert_eq!(read(&text, Options::new().with("types", types)).unwrap()[40_001], rounded);
    }
}
