//! Chooses each column's type from the first rows. Columns of one name get one type in all files.

use std::sync::Arc;

use hashbrown::HashMap;
use querna_expr::Type;
use querna_source::{Error, Failure, Result};
use querna_time::parse::Order;

use super::blocks::{Block, Blocks};
use super::convert::Kind;
use super::numbers::{self, Decimal};
use super::options::ReadOptions;
use super::{CsvFile, boundaries, shown, unsuited};
use crate::error::cannot_read;

/// The rows that are looked at, shared among the files.
const SAMPLE_ROWS: usize = 20_480;
const MIN_ROWS_PER_FILE: usize = 512;

/// Long rows are looked at only up to this, unless a number of rows is given.
const SAMPLE_BYTES: usize = 4 << 20;

const BLOCK_BYTES: usize = 64 << 10;
const END_BYTES: u64 = 16 << 10;

/// How many values of a column are judged one by one, to explain why it is text.
const EXPLAINED_VALUES: usize = 200;

/// What a column may be, in order of preference.
const CANDIDATES: [Kind; 18] = [
    Kind::Boolean,
    Kind::Integer,
    Kind::Number { decimal: Decimal::Point, grouped: false },
    Kind::Number { decimal: Decimal::Point, grouped: true },
    Kind::Number { decimal: Decimal::Comma, grouped: true },
    Kind::Date(Order::Unknown),
    Kind::Date(Order::DayFirst),
    Kind::Date(Order::MonthFirst),
    Kind::Date(Order::YearFirst),
    Kind::Timestamp { order: Order::Unknown, zoned: false },
    Kind::Timestamp { order: Order::DayFirst, zoned: false },
    Kind::Timestamp { order: Order::MonthFirst, zoned: false },
    Kind::Timestamp { order: Order::YearFirst, zoned: false },
    Kind::Timestamp { order: Order::Unknown, zoned: true },
    Kind::Timestamp { order: Order::DayFirst, zoned: true },
    Kind::Timestamp { order: Order::MonthFirst, zoned: true },
    Kind::Timestamp { order: Order::YearFirst, zoned: true },
    Kind::Time,
];

/// Whether a value is a number, a date, a time or a boolean, rather than a word.
pub(super) fn looks_typed(value: &[u8]) -> bool {
    let has_digits = value.iter().any(u8::is_ascii_digit);
    numbers::boolean(value).is_some()
        || has_digits && (value.iter().all(u8::is_ascii_digit) || CANDIDATES.iter().any(|kind| kind.reads(value)))
}

/// What was inferred for one file.
pub(super) struct Inferred {
    pub kinds: Vec<Kind>,
    /// The average length of a row.
    pub row_bytes: f64,
    pub warnings: Vec<(usize, String)>,
}

pub(super) fn infer(files: &[CsvFile]) -> Result<Vec<Inferred>> {
    let Some(CsvFile { options, text, .. }) = files.first() else { return Ok(Vec::new()) };
    let (mut evidence, mut by_name, mut positions) = (Vec::new(), HashMap::new(), Vec::new());
    for file in files {
        let positions_here = file.layout.names.iter().map(|name| {
            *by_name.entry(name.to_lowercase()).or_insert_with(|| {
                evidence.push(Evidence::new(name, options));
                evidence.len() - 1
            })
        });
        positions.push(positions_here.collect::<Vec<_>>());
    }
    if let Some((name, _)) = options.types.iter().find(|(name, _)| !by_name.contains_key(&name.to_lowercase())) {
        let cause = format!("a type is given for {name:?}, but there is no such column");
        return Err(cannot_read(text.path(), Failure::invalid(cause)));
    }
    let rows = options.sample_rows.unwrap_or((SAMPLE_ROWS / files.len()).max(MIN_ROWS_PER_FILE));
    let sampled = files.iter().zip(&positions).map(|(file, positions)| sample(file, rows, positions, &mut evidence));
    let row_bytes = sampled.collect::<Result<Vec<_>>>()?;

    let habits = Habits::of(&evidence);
    let decided = evidence.iter().map(|column| column.decide(&habits, files)).collect::<Result<Vec<_>>>()?;
    let inferred = files.iter().zip(positions).zip(row_bytes).map(|((file, positions), row_bytes)| {
        let mut warnings = Vec::new();
        for (column, &position) in
            positions.iter().enumerate().filter(|&(_, &position)| decided[position] == Kind::Text)
        {
            warnings.extend(evidence[position].why_text(file)?.map(|warning| (column, warning)));
        }
        Ok(Inferred {
            kinds: positions.iter().map(|&position| decided[position].clone()).collect(),
            row_bytes,
            warnings,
        })
    });
    inferred.collect()
}

/// Looks at `rows` rows of a file, at its end, and further while a column is ambiguous. Gives their average length.
fn sample<'a>(file: &'a CsvFile, rows: usize, positions: &[usize], evidence: &mut [Evidence<'a>]) -> Result<f64> {
    let part = file.layout.body_start..u64::MAX;
    let mut blocks = Blocks::new(file, part, BLOCK_BYTES.min(file.options.piece_bytes), Arc::default())?;
    // Where many files share the sample, each is too small a part of the table to repay another read.
    let mut is_end_due = file.options.sample_rows.is_none() && rows > MIN_ROWS_PER_FILE;
    let (mut seen, mut bytes) = (0, 0);
    loop {
        let enough = match file.options.sample_rows {
            None => (seen >= rows || bytes >= SAMPLE_BYTES) && !file.lessons.has_late_values,
            Some(_) => seen >= rows,
        };
        if enough
            && std::mem::take(&mut is_end_due)
            && let Some(last) = last_block(file, blocks.block.offset + blocks.block.text.len() as u64)
        {
            see_rows(&last.block, file, positions, evidence);
        }
        let habits = Habits::of(positions.iter().map(|&position| &evidence[position]));
        let ambiguous = positions.iter().any(|&position| evidence[position].rivals(&habits).is_some());
        if enough && !ambiguous || !blocks.advance(file)? {
            return Ok((bytes as f64 + 1.0) / seen.max(1) as f64);
        }
        see_rows(&blocks.block, file, positions, evidence);
        (seen, bytes) = (seen + blocks.block.rows.len(), bytes + blocks.block.text.len());
    }
}

/// The last rows of a file, after `sampled`. Totals stand there, and values that have changed over time. What is wrong
/// there is left to the scan, which may never get so far.
fn last_block(file: &CsvFile, sampled: u64) -> Option<Blocks> {
    let len = file.text.seekable_len()?;
    let start = boundaries::record_near_end(file, len.saturating_sub(END_BYTES).max(sampled.saturating_sub(1))..len)?;
    let mut blocks = Blocks::new(file, start..len, END_BYTES as usize + 1, Arc::default()).ok()?;
    blocks.advance(file).ok()?.then_some(blocks)
}

fn see_rows<'a>(block: &Block, file: &'a CsvFile, positions: &[usize], evidence: &mut [Evidence<'a>]) {
    for (column, &position) in positions.iter().enumerate() {
        let evidence = &mut evidence[position];
        for &row in &block.rows {
            if evidence.is_settled() {
                break;
            }
            let field = block.field(row, column);
            if !field.is_blank() && !file.is_null(field.value.trim_ascii(), field.quoted) {
                evidence.see(field.value.trim_ascii(), file, block.offset_of(row));
            }
        }
    }
}

/// A value and where it stands.
struct Example<'a> {
    value: Vec<u8>,
    file: &'a CsvFile,
    offset: u64,
}

/// What the values of a column have shown.
struct Evidence<'a> {
    name: &'a str,
    /// The kind that the options give it.
    given: Option<Kind>,
    /// The kinds that read every value so far, in order of preference.
    candidates: Vec<Kind>,
    values: usize,
    /// How many of the first values are not words.
    typed: usize,
    /// How many of them are numbers with a currency, a unit or the like.
    amounts: usize,
    /// Whether each number with a comma or a point was only groups of three digits, as in `101,102`.
    only_triples: bool,
    /// The last value that changed which kind is preferred.
    decisive: Option<Example<'a>>,
    /// The first word.
    word: Option<Example<'a>>,
}

impl<'a> Evidence<'a> {
    fn new(name: &'a str, options: &ReadOptions) -> Self {
        let mut candidates: Vec<_> = CANDIDATES.into();
        candidates.retain(|kind| match kind {
            Kind::Number { decimal, grouped } => options.decimal.is_none_or(|given| given == *decimal && *grouped),
            _ => true,
        });
        // A format comes first, since `%Y%m%d` looks like an integer.
        candidates.splice(..0, options.timestamp_format.clone().map(Kind::FormattedTimestamp));
        candidates.splice(..0, options.date_format.clone().map(Kind::FormattedDate));
        let mut given = options.all_text.then_some(Kind::Text);
        if let Some(data_type) = options.given_type(name) {
            // How dates and floats are spelled is still inferred.
            let spelled = data_type.is_temporal() || data_type == &Type::Float64;
            candidates.retain(|kind| spelled && kind.data_type() == *data_type);
            let decimal = options.decimal.unwrap_or(Decimal::Point);
            given = Some(Kind::Cast(data_type.clone(), decimal));
        } else if options.all_text {
            candidates.clear();
        }
        Self {
            name,
            given,
            candidates,
            values: 0,
            typed: 0,
            amounts: 0,
            only_triples: true,
            decisive: None,
            word: None,
        }
    }

    fn is_settled(&self) -> bool {
        self.candidates.is_empty() && (self.given.is_some() || self.values >= EXPLAINED_VALUES)
    }

    fn see(&mut self, value: &[u8], file: &'a CsvFile, offset: u64) {
        let example = || Some(Example { value: value.to_vec(), file, offset });
        if self.candidates.first().is_some_and(|preferred| !preferred.reads(value)) {
            self.decisive = example();
        }
        // Every integer is a number too, and most columns hold them.
        if self.values == 0 || self.candidates.first() != Some(&Kind::Integer) || numbers::integer(value).is_none() {
            self.candidates.retain(|kind| kind.reads(value));
        }
        if self.only_triples && matches!(self.candidates.first(), Some(Kind::Number { .. })) {
            self.only_triples = numbers::may_be_identifiers(value);
        }
        self.values += 1;
        if self.values <= EXPLAINED_VALUES || self.candidates.is_empty() {
            let typed = looks_typed(value);
            self.typed += usize::from(typed);
            self.amounts += usize::from(!typed && numbers::is_amount(value));
            if !typed && self.word.is_none() {
                self.word = example();
            }
        }
    }

    /// Two kinds that read all values, but differently, where nothing else in the file tells which is meant.
    fn rivals(&self, habits: &Habits) -> Option<(&Kind, &Kind)> {
        let first = self.candidates.first().filter(|_| self.typed > 0)?;
        let rival = self.candidates.iter().find(|rival| match (first, rival) {
            (Kind::Number { decimal: Decimal::Point, grouped }, Kind::Number { decimal: Decimal::Comma, .. }) => {
                let commas_separate =
                    self.decisive.as_ref().is_some_and(|seen| seen.file.layout.dialect.delimiter == b',');
                // `1.234` is taken as it stands, unless the file has decimal commas.
                !commas_separate
                    && if *grouped { habits.decimal.is_none() } else { habits.decimal == Some(Decimal::Comma) }
            }
            _ => {
                let (first, rival) = (first.order().filter(|&order| order != Order::Unknown), rival.order());
                let is_settled = habits.order.is_some_and(|habit| self.orders().any(|order| order == habit));
                first.is_some() && first != rival && self.orders().any(|order| Some(order) == rival) && !is_settled
            }
        });
        rival.map(|rival| (first, rival))
    }

    /// The orders in which all values are dates. Only with dashes is a short year as likely to come first as last.
    fn orders(&self) -> impl Iterator<Item = Order> {
        let all = || self.candidates.iter().filter_map(Kind::order);
        let has_dashes = self.decisive.as_ref().is_some_and(|seen| seen.value.get(2) == Some(&b'-'));
        let year_may_lead = has_dashes || all().all(|order| order == Order::YearFirst);
        all().filter(move |&order| order != Order::YearFirst || year_may_lead)
    }

    fn decide(&self, habits: &Habits, files: &[CsvFile]) -> Result<Kind> {
        if let (Some((_, rival)), Some(example)) = (self.rivals(habits), &self.decisive) {
            return Err(self.ambiguous(rival, example));
        }
        // Between commas, `"1,5"` and `"1,234"` are as likely to be lists as numbers.
        let may_be_list = files[0].options.decimal.is_none()
            && files.iter().any(|file| file.layout.dialect.delimiter == b',')
            && self.candidates.iter().any(|kind| kind.decimal() == Some(Decimal::Comma))
            && matches!(self.candidates[0], Kind::Number { grouped: true, .. });
        let (Some(first), false) = (self.candidates.first(), may_be_list) else {
            return Ok(self.given.clone().unwrap_or(Kind::Text));
        };
        let formatted = matches!(first, Kind::FormattedDate(_) | Kind::FormattedTimestamp(_)) && self.values > 0;
        if self.typed == 0 && !formatted && self.given.is_none() {
            return Ok(Kind::Text);
        }
        let habitual = |kind: &&Kind| match first {
            Kind::Number { grouped: true, .. } => kind.decimal() == habits.decimal,
            _ => first.order().is_some() && kind.order() == habits.order && kind.data_type() == first.data_type(),
        };
        let chosen = self.candidates.iter().find(habitual).unwrap_or(first);
        let is_left_open = files[0].options.decimal.is_none() && self.given.is_none();
        Ok(if is_left_open && self.may_be_lists(chosen) { Kind::Text } else { chosen.clone() })
    }

    /// Whether what a kind takes for thousands are as likely to be lists or addresses: `101,102` or `192.168.100.200`.
    fn may_be_lists(&self, kind: &Kind) -> bool {
        let Kind::Number { decimal, grouped: true } = *kind else { return false };
        let has_groups = |seen: &Example| numbers::ungrouped(&seen.value, decimal).is_none();
        self.only_triples && self.decisive.as_ref().is_some_and(has_groups)
    }

    fn ambiguous(&self, rival: &Kind, example: &Example) -> Error {
        let advice = match (rival, rival.order()) {
            (_, None) => "may have a decimal mark or a separator of thousands: pass decimal_separator => ',' or '.'",
            (Kind::Date(_), Some(Order::YearFirst)) => {
                "may have the year first or last: pass dateformat => '%y-%m-%d' or '%d-%m-%y'"
            }
            (_, Some(Order::YearFirst)) => {
                "may have the year first or last: pass a format such as timestampformat => '%y-%m-%d %H:%M:%S'"
            }
            (Kind::Date(_), _) => {
                "may have the day or the month first: pass dateformat => '%d/%m/%Y' or '%m/%d/%Y', with %y for a short year"
            }
            _ => "may have the day or the month first: pass a format such as timestampformat => '%d/%m/%Y %H:%M:%S'",
        };
        let cause = format!("column {:?}: {} {advice}", self.name, shown(&example.value));
        unsuited(&example.file.text, example.offset, cause).into()
    }

    /// Tells why a column of `file` that is mostly numbers or dates is text, if the reason stands in that file.
    fn why_text(&self, file: &CsvFile) -> Result<Option<String>> {
        let mostly_typed = self.given.is_none() && 2 * (self.typed + self.amounts) >= self.values.min(EXPLAINED_VALUES);
        let (example, advice) = match self.candidates.is_empty() {
            true if self.word.as_ref().is_some_and(|word| numbers::is_amount(&word.value)) => {
                (&self.word, "to compute with it, take out all but the number with replace() and cast it")
            }
            true => (&self.word, "if that stands for no value, name it in the option nullstr"),
            false => (&self.decisive, "if that is a number, pass decimal_separator => ',' or '.'"),
        };
        let Some(example) = example.as_ref().filter(|example| mostly_typed && std::ptr::eq(example.file, file)) else {
            return Ok(None);
        };
        let (line, value) = (file.text.line_at(example.offset)?, shown(&example.value));
        Ok(Some(format!("column {:?} is read as text because of {value} on line {line}; {advice}", self.name)))
    }
}

/// The spellings that all columns agree on, of those that leave no doubt.
struct Habits {
    decimal: Option<Decimal>,
    order: Option<Order>,
}

impl Habits {
    fn of<'a>(columns: impl IntoIterator<Item = &'a Evidence<'a>> + Clone) -> Self {
        fn only<T: PartialEq>(mut each: impl Iterator<Item = T>) -> Option<T> {
            each.next().filter(|first| each.all(|other| other == *first))
        }
        let typed = || columns.clone().into_iter().filter(|column| column.typed > 0);
        Self {
            decimal: only(typed().filter_map(|column| only(column.candidates.iter().filter_map(Kind::decimal)))),
            order: only(typed().filter_map(|column| only(column.orders()))),
        }
    }
}
