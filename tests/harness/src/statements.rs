//! Inputs that are SQL. The first line names the file in `sql-tests/` whose tables a statement may use: `-- joins`.

use std::cell::OnceCell;
use std::fs;

use fastrand::Rng;
use querna::{Confinement, Error, Session};

use super::{confine, consume, files_under, root, session, watch};

/// Values and types at the edge of what can be held, and what no tokenizer expects.
#[rustfmt::skip]
const ODDITIES: &[&str] = &[
    "NULL", "''", "-1", "0", "1e308", "'nan'::DOUBLE", "'-inf'::FLOAT", "0.5", "true", "[]", "[NULL]", "{'a': NULL}",
    "9223372036854775807", "(-9223372036854775808)", "2147483647", "(-2147483648)", "(-128)::TINYINT",
    "18446744073709551615::UBIGINT", "99999999999999999999999999999999999999", "0.00000000000000000000000000000000000001",
    "DATE '0001-01-01'", "DATE '262000-12-31'", "(DATE '1970-01-01' + 2000000000)", "TIME '23:59:59.999999'",
    "TIMESTAMP '9999-12-31 23:59:59'", "TIMESTAMPTZ '1677-01-01 00:00:00+14'", "INTERVAL 0 DAY",
    "INTERVAL '-2147483648 months'", "INTERVAL '9223372036854775 microseconds'", "'é\u{1F600}'", "'%'", "'\\'",
    "'%Y%-d%z%f %c'", "'\\xFF'::BLOB", "::DECIMAL(38, 38)", "::DECIMAL(1, 0)", "::VARCHAR", "::INTERVAL", "::DATE",
    "::TIMESTAMP_NS", "::INT[]", "::UTINYINT", "::FLOAT", "()", "*", "é\u{1F600}", "\0", "'", "/*", "$1",
];

pub struct Statements {
    scripts: Vec<Script>,
    functions: Vec<String>,
}

struct Script {
    name: String,
    /// Each statement or query, with whether it is a statement that succeeds.
    records: Vec<(bool, String)>,
    /// Has the script's tables. No input can change them, so each stands alone.
    session: OnceCell<Session>,
}

impl Script {
    fn parse(name: String, text: &str) -> Self {
        let record = |record: &str| {
            let mut lines =
                record.lines().skip_while(|line| !line.starts_with("statement") && !line.starts_with("query"));
            let is_setup = lines.next()? == "statement ok";
            Some((is_setup, lines.take_while(|line| *line != "----").collect::<Vec<_>>().join("\n")))
        };
        Self { name, records: text.split("\n\n").filter_map(record).collect(), session: OnceCell::new() }
    }

    fn session(&self) -> &Session {
        self.session.get_or_init(|| {
            let session = session();
            let fills_tables =
                |sql: &str| (sql.starts_with("CREATE") || sql.starts_with("INSERT")) && !sql.contains("://");
            for (_, sql) in self.records.iter().filter(|(is_setup, sql)| *is_setup && fills_tables(sql)) {
                // Those that need a file fail, and the queries on their tables then fail as any may.
                drop(session.sql(sql));
            }
            confine(&session, Confinement::new());
            session
        })
    }
}

impl Statements {
    pub fn new() -> Self {
        let mut paths = files_under(&root().join("sql-tests"));
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "slt"));
        let scripts = paths.iter().map(|path| {
            Script::parse(path.file_stem().unwrap().display().to_string(), &fs::read_to_string(path).unwrap())
        });
        Self { scripts: scripts.collect(), functions: Session::new().function_names() }
    }

    pub fn seeds(&self) -> Vec<(String, Vec<u8>)> {
        let seeds = self.scripts.iter().flat_map(|Script { name, records, .. }| {
            let numbered = records.iter().enumerate();
            numbered.map(move |(number, (_, sql))| (format!("{name}-{number}"), format!("-- {name}\n{sql}").into()))
        });
        seeds.collect()
    }

    /// The script that an input names, and its SQL.
    fn split<'a>(&self, input: &'a str) -> (&Script, &'a str) {
        let (name, sql) = input.strip_prefix("-- ").and_then(|rest| rest.split_once('\n')).unwrap_or(("", input));
        (self.scripts.iter().find(|script| script.name == name).unwrap_or(&self.scripts[0]), sql)
    }

    pub fn run(&self, input: &[u8]) -> Option<Error> {
        let input = String::from_utf8_lossy(input);
        let (script, sql) = self.split(&input);
        let error = script.session().sql(sql).and_then(|frame| consume(&frame)).err();
        if script.session().memory_used() > 0 {
            watch::report("memory is still charged", sql);
        }
        if let Some(error) = &error {
            watch::judge(error);
            if error.place().is_some_and(|place| sql.get(place).is_none()) {
                watch::report("an error's place is not in the text", error);
            }
        }
        error
    }

    /// Swaps a function or a value for another, or splices in words from another statement.
    pub fn mutate(&self, input: &[u8], random: &mut Rng) -> Vec<u8> {
        let input = String::from_utf8_lossy(input);
        let (script, sql) = self.split(&input);
        let mut mutant = words(sql);
        let places = |wanted: fn(&[&str]) -> bool| -> Vec<_> {
            (0..mutant.len()).filter(|&place| wanted(&mutant[place..])).collect()
        };
        let calls = places(|rest| matches!(rest, [name, "(", ..] if name.starts_with(char::is_lowercase)));
        let values = places(|rest| rest[0].starts_with(|first: char| matches!(first, '0'..='9' | 'a'..='z' | '\'')));
        let oddity = ODDITIES[random.usize(..ODDITIES.len())];
        match (random.u8(..4), random.choice(calls), random.choice(values)) {
            (0, Some(call), _) => mutant[call] = &self.functions[random.usize(..self.functions.len())],
            (..3, _, Some(value)) if oddity.starts_with("::") => mutant.insert(value + 1, oddity),
            (..3, _, Some(value)) => mutant[value] = oddity,
            _ => {
                let source = if random.bool() { script } else { &self.scripts[random.usize(..self.scripts.len())] };
                let donor = random.choice(&source.records).map_or(Vec::new(), |(_, sql)| words(sql));
                // Starting at a word that both have keeps more of the grammar.
                let place = random.usize(..=mutant.len());
                let shared = (0..donor.len()).filter(|&start| Some(&donor[start]) == mutant.get(place));
                let start = random.choice(shared.collect::<Vec<_>>()).unwrap_or(random.usize(..=donor.len()));
                let mut len = || [0, 1, 2, 4, 6, usize::MAX / 2][random.usize(..6)];
                let (end, len) = ((place + len()).min(mutant.len()), len());
                mutant.splice(place..end, donor[start..].iter().copied().take(len));
            }
        }
        format!("-- {}\n{}", script.name, mutant.concat()).into()
    }
}

/// Names, numbers, quoted texts, and each other character alone.
fn words(mut sql: &str) -> Vec<&str> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut words = Vec::new();
    while let Some(first) = sql.chars().next() {
        let end = match first {
            '\'' => sql[1..].find('\'').map(|end| end + 2),
            _ if is_in_word(first) => sql.find(|letter| !is_in_word(letter)),
            _ => Some(first.len_utf8()),
        };
        let word;
        (word, sql) = sql.split_at(end.unwrap_or(sql.len()));
        words.push(word);
    }
    words
}
