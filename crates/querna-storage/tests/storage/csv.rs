//! Reading CSV as people save it.

use std::io::Write;

use querna_source::{Error, OptionValue, Options, Result};
use querna_storage::Format;

use crate::support::*;

const CLEAN: &str =
    "id,name,amount,day,code,ok\n1,Zoë,1234.5,2024-01-13,007,true\n2,\"Smith, J\",,2024-02-03,100,false\n";

const EXPECTED: [&str; 3] = [
    "id BIGINT|name VARCHAR|amount DOUBLE|day DATE|code VARCHAR|ok BOOLEAN",
    "1|Zoë|1234.5|2024-01-13|007|true",
    "2|Smith, J|NULL|2024-02-03|100|false",
];

fn read_as(name: &str, bytes: impl AsRef<[u8]>, options: Options) -> Result<Vec<String>> {
    let folder = Folder::new();
    lines(&Format::Csv.read(&[folder.put(name, bytes)], options)?)
}

fn read(text: impl AsRef<[u8]>) -> Result<Vec<String>> {
    read_as("t.csv", text, Options::new())
}

fn read_with(text: impl AsRef<[u8]>, name: &str, value: impl Into<OptionValue>) -> Result<Vec<String>> {
    read_as("t.csv", text, Options::new().with(name, value))
}

fn warnings(text: &str) -> String {
    let folder = Folder::new();
    let table = open(&folder.put("t.csv", text)).unwrap();
    let morsels = start(&table, &symbols(&table), Vec::new(), 10).unwrap();
    drain(&morsels, 0).unwrap();
    morsels.warnings().join("\n")
}

fn separated(delimiter: &str) -> String {
    CLEAN.replace(", ", "~").replace(',', delimiter).replace('~', ", ")
}

#[test]
fn saved_another_way_it_reads_the_same() {
    let dated = |first, second| CLEAN.replace("2024-01-13", first).replace("2024-02-03", second);
    let variants = [
        CLEAN.to_owned(),
        separated(";"),
        separated("\t"),
        separated("|"),
        separated(", "),
        separated(";").replace("1234.5", "1234,5"),
        separated(";").replace("1234.5", "1.234,5"),
        separated(";").replace("1234.5", "1\u{A0}234,5"),
        format!("sep=;\n{}", separated(";")),
        CLEAN.replace("1234.5", "\"1,234.5\""),
        CLEAN.replace("1234.5", "1.2345E3").replace("true", "TRUE"),
        format!("\u{FEFF}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n  \n"),
        CLEAN.trim_end().to_owned(),
        format!("{CLEAN},,,\n"),
        format!("Sales report\n\n{CLEAN}"),
        format!("Sales, 2024,,,,\n,,,,,\n{CLEAN}"),
        format!("# Exported: today\n# Source: here, there\n{CLEAN}"),
        CLEAN.replace("id,name", " id ,\"name\" ").replace("\n1,", "\n\"1\","),
        dated("13/01/2024", "03/02/2024"),
        dated("1/13/2024", "2/3/2024"),
        dated("13/01/24", "03/02/24"),
        dated("1/13/24", "2/3/24"),
        dated("13.01.24", "03.02.24"),
        dated("13-Jan-24", "3-Feb-24"),
        dated("13.01.2024", "03.02.2024"),
        dated("2024/01/13", "2024/02/03"),
        dated("13 Jan 2024", "3-FEB-2024"),
        dated("\"January 13, 2024\"", "Feb 3 2024"),
    ];
    for text in variants {
        assert_eq!(read(&text).unwrap(), EXPECTED, "{text}");
        assert_eq!(read_with(&text, "buffer_size", 16).unwrap(), EXPECTED, "{text}");
    }
}

#[test]
fn encodings_and_compression() {
    let units: Vec<_> = format!("\u{FEFF}{CLEAN}").encode_utf16().collect();
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(read(units.iter().copied().flat_map(order).collect::<Vec<_>>()).unwrap(), EXPECTED);
    }
    let latin: Vec<_> = CLEAN.chars().map(|character| character as u8).collect();
    assert_fails(read(&latin), &["t.csv", "line 2", "encoding =>"]);
    assert_eq!(read_with(&latin, "encoding", "latin-1").unwrap(), EXPECTED);

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    write!(gzip, "\u{FEFF}{CLEAN}").unwrap();
    assert_eq!(read_as("t.CSV.gz", gzip.finish().unwrap(), Options::new()).unwrap(), EXPECTED);
    assert_eq!(read_with(zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(), "compression", "zstd").unwrap(), EXPECTED);
    assert_eq!(read(zstd::encode_all(CLEAN.as_bytes(), 1).unwrap()).unwrap(), EXPECTED);
    assert_fails(read(b"\xFD7zXZ\0\0\x04"), &["compressed as xz"]);
}

#[test]
fn morsels_meet_exactly_whatever_the_quotes() {
    for seed in 0..60 {
        let random = &mut Random(seed);
        let (line_end, quoted_percent) = (random.pick(&["\n", "\r\n", "\r"]), random.pick(&[0, 3, 50]));
        let (mut text, mut expected) = (format!("a,b{line_end}"), vec!["a VARCHAR|b VARCHAR".to_owned()]);
        for _ in 0..40 {
            let [(a, spelled_a), (b, spelled_b)] = [(); 2].map(|()| {
                if random.below(100) >= quoted_percent {
                    let value = random.pick(&["plain", "é", "5\" disk", "a \"b\" c"]).to_owned();
                    return (value.clone(), value);
                }
                let parts = (0..1 + random.below(30)).map(|_| random.pick(&["\n", "\r\n", ",", "\"", "x,y\n", "word"]));
                let value = parts.collect::<String>() + random.pick(&["z", "z\n", "z,"]);
                (value.clone(), format!("\"{}\"", value.replace('"', "\"\"")))
            });
            text += &format!("{spelled_a},{spelled_b}{line_end}");
            expected.push(format!("{a}|{b}"));
        }
        let options = Options::new().with("buffer_size", random.pick(&[16, 50, 300, 1 << 20]));
        assert_eq!(read_as("t.csv", &text, options.clone()).unwrap(), expected, "{text}");
        let compressed = zstd::encode_all(text.as_bytes(), 1).unwrap();
        assert_eq!(read_as("t.csv.zst", compressed, options).unwrap(), expected, "{text}");
    }
}

#[test]
fn a_compressed_file_is_whole_however_well_it_shrinks_and_its_faults_are_placed() {
    let read = |text: String| {
        let options = Options::new().with("buffer_size", 100).with("sample_size", 10);
        read_as("t.csv.zst", zstd::encode_all(text.as_bytes(), 1).unwrap(), options)
    };
    assert_eq!(read(format!("a,b\n{}", "1,2\n".repeat(5000))).unwrap().len(), 5001);
    let rows: String = (0..500).map(|row| format!("{row},{}\n", row * row)).collect();
    assert_fails(read(format!("a,b\n{rows}1,x\n{rows}")), &["line 502"]);
}

#[test]
fn one_column_keeps_its_nulls() {
    for size in [16, 1 << 20] {
        let rows = read_with(format!("n\r\n{}", "1\r\n\r\n".repeat(20)), "buffer_size", size).unwrap();
        assert_eq!(rows[1..], ["1", "NULL"].repeat(20));
    }
}

#[test]
fn ambiguity_is_an_error_until_something_settles_it() {
    assert_fails(read("n,day\n1,01/01/2024\n2,03/04/2024\n"), &["line 3", "\"day\"", "03/04/2024", "dateformat"]);
    assert_eq!(read_with("day\n03/04/2024\n", "dateformat", "%m/%d/%Y").unwrap()[1], "2024-03-04");
    assert_eq!(read("from,to\n03/04/2024,13/04/2024 10:30\n").unwrap()[1], "2024-04-03|2024-04-13T10:30:00");
    let late = format!("day\n{}04/13/2024\n", "03/04/2024\n".repeat(50));
    let options = Options::new().with("sample_size", 1).with("buffer_size", 16);
    assert_eq!(read_as("t.csv", late, options).unwrap()[1], "2024-03-04");

    assert_fails(read("a;b\nx;1,234\n"), &["line 2", "1,234", "decimal_separator"]);
    assert_fails(read("a;b\n0,5;1.234\n"), &["line 2", "1.234", "decimal_separator"]);
    assert_eq!(read("a;b\n0,5;1,234\n").unwrap()[1], "0.5|1.234");
    assert_eq!(read("a;b\n0.5;1,234\n").unwrap()[1], "0.5|1234.0");
    assert_eq!(read_with("a;b\n0,5;1.234\n", "decimal_separator", ",").unwrap()[1], "0.5|1234.0");
    assert_eq!(read("a,b\nx,\"1,5\"\n").unwrap()[1], "x|1,5");
    assert!(warnings("a,b\nx,\"1,5\"\n").contains("decimal_separator"));
}

#[test]
fn a_late_misfit_is_placed_and_never_null() {
    for (late, widened) in [("2.5", "DOUBLE"), ("007", "VARCHAR"), ("n/a", "VARCHAR")] {
        let text = format!("word,n\n{}x,{late}\n", "\"two\nlines\",1\n".repeat(30));
        let options = || Options::new().with("buffer_size", 32);
        assert_fails(
            read_as("t.csv", &text, options().with("sample_size", 5)),
            &["line 62", "\"n\"", late, "sample_size"],
        );
        let rows = read_as("t.csv", &text, options().with("sample_size", -1)).unwrap();
        assert_eq!([&rows[0], &rows[31]], [&format!("word VARCHAR|n {widened}"), &format!("x|{late}")]);
    }
}

#[test]
fn values_get_types_that_lose_nothing() {
    let cases = [
        ("-9223372036854775808", "BIGINT", "-9223372036854775808"),
        ("9223372036854775808", "VARCHAR", "9223372036854775808"),
        ("+4930123", "VARCHAR", "+4930123"),
        ("−3.5", "DOUBLE", "-3.5"),
        ("0.1234567890123456789", "DOUBLE", "0.12345678901234568"),
        ("12e345", "VARCHAR", "12e345"),
        ("Nan", "VARCHAR", "Nan"),
        ("2023-02-29", "VARCHAR", "2023-02-29"),
        ("2024-01-31T10:00:00.25", "TIMESTAMP", "2024-01-31T10:00:00.250"),
        ("1/31/2024 12:05 AM", "TIMESTAMP", "2024-01-31T00:05:00"),
        ("2024-01-31 10:00:00+01:30", "TIMESTAMP WITH TIME ZONE", "2024-01-31T08:30:00Z"),
        ("23:59:01", "TIME", "23:59:01"),
    ];
    for (spelled, data_type, value) in cases {
        assert_eq!(read(format!("v\n{spelled}\n")).unwrap(), [format!("v {data_type}"), value.to_owned()]);
    }
}

#[test]
fn headers_are_recognised_and_made_distinct() {
    assert_eq!(read("1,x\n2,y\n").unwrap(), ["column0 BIGINT|column1 VARCHAR", "1|x", "2|y"]);
    assert_eq!(read(",a,A\n0,x,y\n").unwrap()[0], "column0 BIGINT|a VARCHAR|A_1 VARCHAR");
    assert_eq!(read("a,b\n").unwrap(), ["a VARCHAR|b VARCHAR"]);
    assert_eq!(read_with("a,b\n", "header", false).unwrap()[1], "a|b");
    assert_eq!(read("1,\n2,\n").unwrap(), ["column0 BIGINT|column1 VARCHAR", "1|NULL", "2|NULL"]);
    assert_eq!(read("name\nSmith, J\nBob\nAl\n").unwrap(), ["name VARCHAR", "Smith, J", "Bob", "Al"]);
}

#[test]
fn headers_of_numbers_and_rows_that_look_like_headers() {
    let cases = [
        ("country,2019,2020\nChad,15,16\n", "country VARCHAR|2019 BIGINT|2020 BIGINT"),
        ("2020,2015,2010\n1.5,2,3\n", "2020 DOUBLE|2015 BIGINT|2010 BIGINT"),
        ("site,2024-01-31\nx,4\n", "site VARCHAR|2024-01-31 BIGINT"),
        ("400,410,420\n0.1,0.2,0.3\n0.4,0.5,0.6\n", "400 DOUBLE|410 DOUBLE|420 DOUBLE"),
        (",0,1\n0,7,8\n1,9,9\n", "column0 BIGINT|0 BIGINT|1 BIGINT"),
        ("Ann,2019,2020\nBob,2015,2021\n", "column0 VARCHAR|column1 BIGINT|column2 BIGINT"),
        ("1,2,3\n4,5,6\n7,8,9\n", "column0 BIGINT|column1 BIGINT|column2 BIGINT"),
        ("shop,\"1\"\nx,7\n", "shop VARCHAR|1 BIGINT"),
        ("\"1\",\"2\"\n\"3\",\"4\"\n", "column0 BIGINT|column1 BIGINT"),
        ("3,NA\n4,1.5\n", "column0 BIGINT|column1 VARCHAR"),
        ("apple,red,\ncherry,red,5\n", "column0 VARCHAR|column1 VARCHAR|column2 BIGINT"),
    ];
    for (text, columns) in cases {
        assert_eq!(read(text).unwrap()[0], columns, "{text}");
    }
    for text in ["shop,1,2,3\nx,7,4,9\n", "1,2,3,4,5\n9,3,8,1,9\n"] {
        assert_fails(read(text), &["line 1", "even steps", "header =>"]);
    }
    let months = read("shop,1,2,3,4,5,6,7,8,9,10,11,12\nx,7,4,9,7,4,9,7,4,9,7,4,9\n").unwrap();
    assert!(months[0].starts_with("shop VARCHAR|1 BIGINT"));
    assert_eq!(read("\"7\",1\n8,2\n").unwrap()[1..], ["7|1", "8|2"]);
    assert_fails(read("apple,red,\npear,green,5\n"), &["line 1", "field 3", "header =>"]);
}

#[test]
fn parts_agree_on_having_a_header() {
    let read_parts = |first: &str, second: &str| {
        let folder = Folder::new();
        lines(&Format::Csv.read(&[folder.put("0.csv", first), folder.put("1.csv", second)], Options::new())?)
    };
    assert_eq!(read_parts("1,2.5\n", "3,NA\n4,1.5\n").unwrap()[1..], ["1|2.5", "3|NA", "4|1.5"]);
    assert_eq!(read_parts("a,1\nb,2\n", "c,\nd,3\n").unwrap().len(), 5);
    assert_eq!(read_parts("k,2020\nx,1.5\ny,2.5\n", "k,2020\nz,3\n").unwrap()[1..], ["x|1.5", "y|2.5", "z|3.0"]);
    assert_eq!(read_parts("a,b\nx,y\n", "b,c\nz,w\n").unwrap()[0], "a VARCHAR|b VARCHAR|c VARCHAR");
    assert_fails(read_parts("a,b\n1,2\n", "3,4\n"), &["1.csv", "0.csv", "header =>"]);
    assert_fails(read_parts("ann,rome\nbob,oslo\n", "cy,bern\ndi,riga\n"), &["1.csv", "header =>"]);
}

#[test]
fn rows_of_nulls_are_rows() {
    assert_eq!(read("a,b\n,\n1,2\n,\n").unwrap()[1..], ["NULL|NULL", "1|2", "NULL|NULL"]);
    assert_eq!(read(",\n1,2\n").unwrap()[1..], ["NULL|NULL", "1|2"]);
    assert_eq!(read_with("\n1\n", "header", false).unwrap()[1..], ["NULL", "1"]);
    assert_eq!(read_with("a,b\n1,2\n,\n", "keep_empty_rows", false).unwrap()[1..], ["1|2"]);
}

#[test]
fn empty_quotes_are_text_unless_the_file_quotes_freely() {
    let minimal = "n,s\n1,\"\"\n2,\n\"\",\"a,b\"\n";
    assert_eq!(read(minimal).unwrap()[1..], ["1|", "2|NULL", "NULL|a,b"]);
    assert_eq!(read_with(minimal, "allow_quoted_nulls", true).unwrap()[1], "1|NULL");
    assert_eq!(read("\"n\",\"s\"\n\"1\",\"\"\n").unwrap()[1], "1|NULL");
    assert_eq!(read_with("s\nNA\n\"NA\"\n", "nullstr", "NA").unwrap()[1..], ["NULL", "NA"]);
}

#[test]
fn one_column_is_not_split_by_what_its_values_hold() {
    for value in ["red|blue", "red;blue", "red\tblue", "a|b;c\td"] {
        assert_eq!(
            read(format!("colours\n{value}\n{value}x\n")).unwrap(),
            ["colours VARCHAR", value, &format!("{value}x")]
        );
    }
    assert_eq!(read_as("t.tsv", "name\nSmith, J\nDoe, A\n", Options::new()).unwrap()[1..], ["Smith, J", "Doe, A"]);
    for titled in ["Stock\nname;n\nx;1\n", "Stock\n\nname;n\nx;y\n"] {
        assert!(read(titled).unwrap()[0].starts_with("name VARCHAR|n "), "{titled}");
    }
}

#[test]
fn short_years_need_a_plain_order() {
    assert_eq!(read("d\n99-01-13\n05-02-03\n").unwrap()[1..], ["1999-01-13", "2005-02-03"]);
    assert_eq!(read("d\n13-01-99\n03-02-05\n").unwrap()[1..], ["1999-01-13", "2005-02-03"]);
    assert_fails(read("d\n24-01-13\n"), &["line 2", "year first or last"]);
    assert_fails(read("d\n03/04/24\n"), &["line 2", "day or the month first"]);
    assert_eq!(read("version\n1.2.10\n").unwrap()[0], "version VARCHAR");
}

#[test]
fn groups_of_three_digits_are_thousands_only_with_some_proof() {
    let lists = "a\tb\n0.5\t101,102\n1.5\t103,104,105\n2.5\t107\n";
    assert_eq!(read(lists).unwrap()[1], "0.5|101,102");
    assert!(warnings(lists).contains("decimal_separator"));
    assert_eq!(read_with(lists, "decimal_separator", ".").unwrap()[1], "0.5|101102.0");
    assert_eq!(read(format!("{lists}3.5\t1,000\n")).unwrap()[1], "0.5|101102.0");
    assert_eq!(read("a\tb\n1\t1001,1002\n2\t1003\n").unwrap()[1], "1|1001,1002");
    assert_eq!(read("a\tb\n1\t1001,1002\n2\t3,25\n").unwrap()[1], "1|1001.1002");
    assert_eq!(read("host\n192.168.100.200\n").unwrap()[1], "192.168.100.200");
}

/// Opens a file again for as long as that may help, as a session does.
fn read_until_right(name: &str, bytes: impl AsRef<[u8]>, buffer_size: i32) -> (Vec<String>, usize) {
    let folder = Folder::new();
    let path = folder.put(name, bytes);
    let attempt = || lines(&Format::Csv.read(&[&path], Options::new().with("buffer_size", buffer_size))?);
    let mut outcomes = (1..10).map(|attempts| (attempt(), attempts));
    let (rows, attempts) = outcomes.find(|(rows, _)| !matches!(rows, Err(Error::Misjudged(_)))).unwrap();
    (rows.unwrap(), attempts)
}

#[test]
fn a_scan_teaches_the_next_what_the_sample_missed() {
    let usual = "1,2\n".repeat(40_000);
    for (after, expected_attempts) in [("", 1), (&usual, 2)] {
        let (rows, attempts) = read_until_right("t.csv", format!("n,m\n{usual}0.5,x\n{after}"), 1 << 20);
        assert_eq!((&*rows[0], &*rows[40_001], attempts), ("n DOUBLE|m VARCHAR", "0.5|x", expected_attempts));
    }
    let rows_within_quotes = format!("n,m\n{usual}3,\"{}\"\n", "0.5,x\n".repeat(5000));
    assert_eq!(read_until_right("t.csv", rows_within_quotes, 1 << 20).0[0], "n BIGINT|m VARCHAR");
    let late_escape = format!("n,s\n{}2,\"say \\\"a, b\\\"\"\n", "1,\"x,y\"\n".repeat(40_000));
    assert_eq!(read_until_right("t.csv", late_escape, 1 << 20).0[40_001], "2|say \"a, b\"");
}

/// As Spark writes by default: within quotes, a backslash stands before each quote and each backslash.
#[test]
fn backslashes_escape_quotes_where_the_file_reads_better_so() {
    for seed in 0..40 {
        let random = &mut Random(seed);
        let (mut text, mut expected) = ("n,s\n0,\"5\\\" x\"\n".to_owned(), vec!["0|5\" x".to_owned()]);
        for row in 1..30 {
            let value: String = (0..1 + random.below(8)).map(|_| random.pick(&["\"", "\\", ",", "\n", "a"])).collect();
            text += &format!("{row},\"{}\"\n", value.replace('\\', "\\\\").replace('"', "\\\""));
            expected.push(format!("{row}|{value}"));
        }
        assert_eq!(read_with(&text, "buffer_size", random.pick(&[16, 100, 1 << 20])).unwrap()[1..], expected, "{text}");
    }
    let paths = "n,s\n1,\"C:\\a,b\\\"\n2,\"\\\\host,\\\"\n";
    assert_eq!(read(paths).unwrap()[1..], ["1|C:\\a,b\\", "2|\\\\host,\\"]);
    assert_eq!(read_with("s\n\"a~\"b\"\n", "escape", "~").unwrap()[1], "a\"b");
}

#[test]
fn what_is_left_out_or_kept_as_text_is_told() {
    assert_eq!(warnings(CLEAN), "");
    assert!(warnings(&format!("Title\n{CLEAN}")).contains("above the header were left out (1)"));
    assert!(warnings("a,b\n1,2\n,\n").contains("keep_empty_rows"));
    assert_eq!(warnings("a,b\n,\n1,2\n"), "");
    assert!(warnings("a,b,c\n1,2,3\n,\n").contains("bare separators were left out (1)"));
    assert!(warnings("a,b\nx,1\ny,n/a\nz,3\n").contains("\"b\" is read as text because of \"n/a\" on line 3"));
    assert!(warnings("v\n9007199254740993\n0.5\n").contains("because of \"9007199254740993\" on line 2; no type"));
    for amount in ["$12.50", "-£3", "12.5 €", "EUR 12", "45%", "(7.99)", "7.99-", "3 kg", "１２"] {
        let warned = warnings(&format!("a,b\nx,{amount}\ny,{amount}\n"));
        assert!(warned.contains(&format!("because of \"{amount}\" on line 2; to compute")), "{amount}: {warned}");
    }
    assert_eq!(warnings("a,b,c\n12 High Street,10.0.0.1,3B\n7 Mill Lane,10.0.0.2,4A\n"), "");
    assert_eq!(read_with("a,b\nx,1\ny,n/a\n", "nullstr", "n/a").unwrap(), ["a VARCHAR|b BIGINT", "x|1", "y|NULL"]);
}

#[test]
fn broken_rows_are_placed() {
    assert_fails(read("a,b\n1,2\n3\n"), &["line 3", "expected 2 fields", "null_padding"]);
    assert_fails(read("a,b\n1,2\n3,4,5\n"), &["line 3", "found 3"]);
    assert_fails(read("a,b\n1,2\n3,\"4\n5,6\n"), &["line 3", "never closed"]);
    assert_eq!(read_with("a,b\n1,2\n3\n", "null_padding", true).unwrap()[2], "3|NULL");
    assert_eq!(read_with("a,b\n\"1,2\n", "quote", "").unwrap()[1], "\"1|2");
}

#[test]
fn types_can_be_given() {
    let types = |pairs: &[(&str, &str)]| {
        OptionValue::Map(pairs.iter().map(|&(name, kind)| (name.into(), kind.into())).collect())
    };
    let given = types(&[("ID", "varchar"), ("amount", "DECIMAL(8, 2)"), ("code", "INTEGER"), ("day", "TIMESTAMP")]);
    let rows = read_with(CLEAN, "types", given).unwrap();
    assert_eq!(rows[0], "id VARCHAR|name VARCHAR|amount DECIMAL(8,2)|day TIMESTAMP|code INTEGER|ok BOOLEAN");
    assert_eq!(rows[1], "1|Zoë|1234.50|2024-01-13T00:00:00|7|true");
    assert_fails(read_with(CLEAN, "types", types(&[("name", "INT")])), &["line 2", "\"Zoë\" is not INTEGER"]);
    assert_fails(read_with(CLEAN, "types", types(&[("nme", "INT")])), &["\"nme\"", "no such column"]);
    assert_eq!(
        read_with("1,2\n", "columns", types(&[("x", "DOUBLE"), ("y", "TEXT")])).unwrap(),
        ["x DOUBLE|y VARCHAR", "1.0|2"]
    );
}
