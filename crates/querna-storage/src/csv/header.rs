//! Tells whether the first line of a table holds names or values.

use hashbrown::HashSet;
use querna_time::parse::{self, Order, Syntax};

use super::evidence::looks_typed;
use super::numbers;
use super::options::ReadOptions;

/// How programs write a missing number. These are no NULL unless `nullstr` says so, but neither are they names.
const GAPS: [&str; 9] = ["NA", "N/A", "NaN", "null", "None", "\\N", "-", "?", "."];

/// A record from the start of a file.
pub(super) struct Line {
    pub start: usize,
    /// Where the next one starts.
    pub end: usize,
    /// The fields, without spaces around them.
    pub cells: Vec<Vec<u8>>,
    /// The positions of the fields that are in quotes although they hold nothing that needs any.
    pub plain_in_quotes: Vec<usize>,
}

impl Line {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// It differs from the lines below as names do.
    Names,
    /// It has only words, and so have the lines below. Most such files have a header.
    Words,
    Values,
    /// It has only words, and nothing above the numbers of this column.
    Unclear(usize),
    /// It has numbers in even steps, which no line below has.
    Steps,
}

pub(super) fn judge(table: &[Line], options: &ReadOptions) -> Verdict {
    let table = Table { lines: table, options };
    let first = table.first();
    let typed: Vec<_> = (0..first.len()).filter(|&column| table.is_typed_below(column)).collect();
    let stands_out = |&column: &usize| table.is_word(&first[column]) || table.is_date_above_numbers(column);
    if typed.iter().any(stands_out) || table.has_numbers_for_names(&typed) || table.has_quoted_names() {
        return Verdict::Names;
    }
    // A row may count up by chance, the more so the shorter it is.
    let (least_in_doubt, least_certain) = if table.is_word(&first[0]) { (3, 10) } else { (5, usize::MAX) };
    if typed.len() >= least_in_doubt && table.only_first_has_steps(&typed) {
        return if typed.len() >= least_certain { Verdict::Names } else { Verdict::Steps };
    }
    match typed[..] {
        _ if first.iter().any(|cell| looks_typed(cell)) => Verdict::Values,
        [] => Verdict::Words,
        _ if table.repeats_a_word() || !first.iter().any(|cell| table.is_word(cell)) => Verdict::Values,
        // pandas and R give their index no name.
        [0] if first[0].is_empty() && table.are_distinct_below(0) => Verdict::Names,
        [.., column] => Verdict::Unclear(column),
    }
}

/// Whether a word of the first line comes again below it.
pub(super) fn repeats_a_word(table: &[Line], options: &ReadOptions) -> bool {
    Table { lines: table, options }.repeats_a_word()
}

/// The first lines of a table, of which there is at least one.
struct Table<'a> {
    lines: &'a [Line],
    options: &'a ReadOptions,
}

impl Table<'_> {
    fn first(&self) -> &[Vec<u8>] {
        &self.lines[0].cells
    }

    /// The cells below the first line that have a value.
    fn below(&self, column: usize) -> impl Iterator<Item = &[u8]> + Clone {
        let cells = self.lines[1..].iter().filter_map(move |line| line.cells.get(column));
        cells.map(Vec::as_slice).filter(|cell| !self.is_gap(cell))
    }

    fn is_gap(&self, cell: &[u8]) -> bool {
        let is_usual = GAPS.iter().any(|gap| gap.as_bytes().eq_ignore_ascii_case(cell));
        cell.is_empty() || is_usual || self.options.spells_null(cell)
    }

    fn is_word(&self, cell: &[u8]) -> bool {
        !self.is_gap(cell) && !looks_typed(cell)
    }

    fn is_typed_below(&self, column: usize) -> bool {
        if self.options.ignores_errors {
            // A few bad rows must not hide the header.
            return 2 * self.below(column).filter(|cell| looks_typed(cell)).count() > self.below(column).count();
        }
        self.below(column).next().is_some() && self.below(column).all(looks_typed)
    }

    fn are_distinct_below(&self, column: usize) -> bool {
        self.below(column).collect::<HashSet<_>>().len() == self.lines.len() - 1
    }

    /// Whether a word of the first line comes again in its column, other than in a repeat of that whole line.
    fn repeats_a_word(&self) -> bool {
        let shares_a_word = |line: &Line| line.cells.iter().zip(self.first()).any(|(a, b)| a == b && self.is_word(a));
        self.lines[1..].iter().any(|line| line.cells != self.first() && shares_a_word(line))
    }

    fn is_date_above_numbers(&self, column: usize) -> bool {
        let is_number = |cell: &[u8]| cell.iter().all(|byte| byte.is_ascii_digit() || b"-.,".contains(byte));
        is_date(&self.first()[column]) && self.below(column).all(|cell| is_number(cell) && !is_date(cell))
    }

    /// Whether the numbers and dates of the first line are in quotes, and none below one of them. Writers mark names so.
    fn has_quoted_names(&self) -> bool {
        let is_quoted = |line: &Line, column| line.plain_in_quotes.contains(&column) && !line.cells[column].is_empty();
        let mut typed = (0..self.first().len()).filter(|&column| looks_typed(&self.first()[column]));
        self.lines.len() > 1
            && typed.clone().all(|column| is_quoted(&self.lines[0], column))
            && typed.any(|column| !self.lines[1..].iter().any(|line| is_quoted(line, column)))
    }

    /// Whether the `typed` columns rise in even steps in the first line, as months or sizes do, and in no other.
    fn only_first_has_steps(&self, typed: &[usize]) -> bool {
        let has_steps = |line: &Line| {
            let integers = typed.iter().map(|&column| numbers::integer(line.cells.get(column)?));
            let steps = steps(&integers.collect::<Option<Vec<_>>>().unwrap_or_default());
            are_even(&steps)
        };
        has_steps(&self.lines[0]) && !self.lines[1..].iter().any(has_steps) && !self.repeats_a_word()
    }

    /// Whether the integers above the `typed` columns are labels, such as years or positions, and those below are not.
    fn has_numbers_for_names(&self, typed: &[usize]) -> bool {
        let labelled: Vec<_> = typed.iter().filter(|&&column| !self.first()[column].is_empty()).collect();
        let labels = labelled.iter().map(|&&column| numbers::integer(&self.first()[column]));
        let Some(labels) = labels.collect::<Option<Vec<_>>>().filter(|labels| !labels.is_empty()) else { return false };
        let steps = steps(&labels);
        let integers_below = || labelled.iter().flat_map(|&&column| self.below(column)).filter_map(numbers::integer);
        let has_only_fractions_below = self.lines.len() > 2 && integers_below().next().is_none();

        let is_year = |number: &i64| (1750..=2200).contains(number);
        let go_one_way = |range: std::ops::RangeInclusive<i64>| steps.iter().all(|step| range.contains(step));
        let are_years = labels.iter().all(is_year) && (go_one_way(1..=25) || go_one_way(-25..=-1));
        // What pandas writes for columns that have no names, after its index.
        let are_positions = self.first()[0].is_empty() && labels.iter().copied().eq(0..labels.len() as i64);
        let is_index = || self.below(0).map(numbers::integer).eq((0..self.lines.len() as i64 - 1).map(Some));

        are_years && !integers_below().any(|number| is_year(&number)) && (labels.len() > 1 || has_only_fractions_below)
            || are_even(&steps) && has_only_fractions_below
            || are_positions && is_index()
    }
}

fn steps(numbers: &[i64]) -> Vec<i64> {
    numbers.windows(2).map(|pair| pair[1].saturating_sub(pair[0])).collect()
}

fn are_even(steps: &[i64]) -> bool {
    steps.len() > 1 && steps[0] > 0 && steps.iter().all(|&step| step == steps[0])
}

fn is_date(cell: &[u8]) -> bool {
    let orders = [Order::DayFirst, Order::MonthFirst, Order::YearFirst];
    orders.into_iter().any(|order| parse::date_time(cell, Syntax::Customary(order)).is_some())
}
