//! What the values of one column show of its type.

use arrow::datatypes::TimeUnit;
use querna_expr::{Expr, Type};
use querna_source::{Error, Result};
use querna_time::parse::{self, Order, Syntax};

use super::convert::{Fraction, Kind};
use super::numbers::{self, Decimal};
use super::options::ReadOptions;
use super::{CsvFile, shown, unsuited};
use crate::files::precision::TimeNeeds;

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
    Kind::Timestamp { order: Order::Unknown, zoned: false, fraction: Fraction::Cut },
    Kind::Timestamp { order: Order::DayFirst, zoned: false, fraction: Fraction::Cut },
    Kind::Timestamp { order: Order::MonthFirst, zoned: false, fraction: Fraction::Cut },
    Kind::Timestamp { order: Order::YearFirst, zoned: false, fraction: Fraction::Cut },
    Kind::Timestamp { order: Order::Unknown, zoned: true, fraction: Fraction::Cut },
    Kind::Timestamp { order: Order::DayFirst, zoned: true, fraction: Fraction::Cut },
    Kind::Timestamp { order: Order::MonthFirst, zoned: true, fraction: Fraction::Cut },
    Kind::Timestamp { order: Order::YearFirst, zoned: true, fraction: Fraction::Cut },
    Kind::Time,
];

/// Whether a value is a number, a date, a time or a boolean, rather than a word.
pub(super) fn looks_typed(value: &[u8]) -> bool {
    let has_digits = value.iter().any(u8::is_ascii_digit);
    numbers::boolean(value).is_some()
        || numbers::is_too_long(value)
        || has_digits && (value.iter().all(u8::is_ascii_digit) || CANDIDATES.iter().any(|kind| kind.reads(value)))
}

/// A value and where it stands.
struct Example<'a> {
    value: Vec<u8>,
    file: &'a CsvFile,
    offset: u64,
}

/// What the values of a column have shown.
pub(super) struct Evidence<'a> {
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
    /// Whether each number with a comma or a point was only groups of digits of one length, as in `101,102`.
    only_groups: bool,
    /// The last value that changed which kind is preferred.
    decisive: Option<Example<'a>>,
    /// The first word.
    word: Option<Example<'a>>,
    /// The first value that has more digits than the type of the others keeps.
    too_long: Option<Example<'a>>,
    /// Whether a value has a point. Long integers among themselves are identifiers.
    has_point: bool,
    time_needs: TimeNeeds,
}

impl<'a> Evidence<'a> {
    pub fn new(name: &'a str, options: &ReadOptions) -> Self {
        let mut candidates: Vec<_> = CANDIDATES.into();
        candidates.retain(|kind| match kind {
            Kind::Number { decimal, grouped } => options.decimal.is_none_or(|given| given == *decimal && *grouped),
            _ => true,
        });
        if options.has_thousands {
            candidates.splice(2..2, options.decimal.map(Kind::GroupedInteger));
        }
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
        } else if let Some(allowed) = &options.candidate_types {
            candidates.retain(|kind| allowed.contains(&kind.data_type()));
        }
        Self {
            name,
            given,
            candidates,
            values: 0,
            typed: 0,
            amounts: 0,
            only_groups: true,
            decisive: None,
            word: None,
            too_long: None,
            has_point: false,
            time_needs: TimeNeeds::default(),
        }
    }

    pub fn is_settled(&self) -> bool {
        self.candidates.is_empty() && (self.given.is_some() || self.values >= EXPLAINED_VALUES)
    }

    pub fn see(&mut self, value: &[u8], file: &'a CsvFile, offset: u64) {
        if file.options.ignores_errors && self.is_bad(value) {
            return;
        }
        let example = || Some(Example { value: value.to_vec(), file, offset });
        if self.candidates.first().is_some_and(|preferred| !preferred.reads(value)) {
            self.decisive = example();
        }
        // Every short integer is a number too, and most columns hold them.
        let is_usual = self.values > 0 && self.candidates.first() == Some(&Kind::Integer);
        if !is_usual || value.len() > f64::DIGITS as usize || numbers::integer(value).is_none() {
            let was_number = self.candidates.iter().any(|kind| kind.decimal().is_some());
            self.candidates.retain(|kind| kind.reads(value));
            let is_number = self.candidates.iter().any(|kind| kind.decimal().is_some());
            if was_number && !is_number && numbers::is_too_long(value) {
                self.too_long = example();
            }
            self.has_point = self.has_point || value.contains(&b'.');
        }
        let order = self.candidates.first().and_then(Kind::order);
        if let Some(time) = order.and_then(|order| parse::date_time(value, Syntax::Customary(order))) {
            self.time_needs = self.time_needs.and(TimeNeeds::of(time));
            if self.time_needs.unit().is_none() && self.given.is_none() {
                self.candidates.retain(|kind| kind.order().is_none());
                self.too_long = example();
            }
        }
        if self.only_groups && matches!(self.candidates.first(), Some(Kind::Number { .. })) {
            self.only_groups = numbers::may_be_identifiers(value);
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

    /// Whether a value is not of the given type in any spelling, and so tells nothing of how the others are spelled.
    fn is_bad(&self, value: &[u8]) -> bool {
        let Some(Kind::Cast(given, _)) = &self.given else { return false };
        let cast = || Expr::literal(&*String::from_utf8_lossy(value)).cast(given)?.evaluate_constant();
        !self.candidates.iter().any(|kind| kind.reads(value)) && cast().is_err()
    }

    /// Two kinds that read all values, but differently, where nothing else in the file tells which is meant.
    pub fn rivals(&self, habits: &Habits) -> Option<(&Kind, &Kind)> {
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

    pub fn decide(&self, habits: &Habits, files: &[CsvFile]) -> Result<Kind> {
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
        Ok(match *chosen {
            _ if is_left_open && self.may_be_lists(chosen) => Kind::Text,
            Kind::Timestamp { order, zoned, .. } if self.given.is_none() => {
                let has_nanos = self.time_needs.unit() == Some(TimeUnit::Nanosecond);
                Kind::Timestamp { order, zoned, fraction: if has_nanos { Fraction::Nanos } else { Fraction::Micros } }
            }
            _ => chosen.clone(),
        })
    }

    /// Whether a kind's numbers are as likely to be lists or addresses: `101,102`, `1001,1002` or `192.168.100.200`.
    fn may_be_lists(&self, kind: &Kind) -> bool {
        let Kind::Number { decimal, grouped: true } = *kind else { return false };
        let has_groups = |seen: &Example| {
            numbers::ungrouped(&seen.value, decimal).is_none() || numbers::first_group(&seen.value) > 3
        };
        self.only_groups && self.decisive.as_ref().is_some_and(has_groups)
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
    pub fn why_text(&self, file: &CsvFile) -> Result<Option<String>> {
        let mostly_typed = self.given.is_none() && 2 * (self.typed + self.amounts) >= self.values.min(EXPLAINED_VALUES);
        let (example, advice) = match self.candidates.is_empty() {
            true if self.word.as_ref().is_some_and(|word| numbers::is_amount(&word.value)) => {
                (&self.word, "to compute with it, take out all but the number with replace() and cast it")
            }
            true if self.word.is_none() && self.has_point => (
                &self.too_long,
                "no type that is inferred holds all of its values in full, so give one in the option types",
            ),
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
pub(super) struct Habits {
    decimal: Option<Decimal>,
    order: Option<Order>,
}

impl Habits {
    pub fn of<'a>(columns: impl IntoIterator<Item = &'a Evidence<'a>> + Clone) -> Self {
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
