//! What Polars' methods mean, in SQL. The dataframes of Rust and of Python both come here by a method's name.
//!
//! `x` is the value that a method is called on, and `a`, `b` and `c` are its arguments. The first line that has the name,
//! and whose test passes the types of all of those, is the one that counts.

use querna_expr::{Expr, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Scalar,
    Aggregate,
    /// It may name these windows, all within the partition of any `over` or grouping:
    ///
    /// | `ordered` | The rows in their order |
    /// | --- | --- |
    /// | `running` | Those up to the current one |
    /// | `ranked`, `ranked_apart` | The rows by `x`, descending if `a`; the second breaks ties by their order |
    /// | `equal`, `equal_ordered` | The rows with the same `x` |
    Window,
}

/// Each method's name, the test of its arguments, and its SQL.
type Methods = &'static [(&'static str, Test, &'static str)];

type Test = fn(&[Expr]) -> bool;

const ANY: Test = |_| true;
const INTEGERS: Test = |args| args.iter().all(|arg| arg.data_type.is_integer());
const FLOAT_TO_INTEGER: Test = |args| args[0].data_type.is_integer() && args[1].data_type.is_floating();
const EXACT: Test = |args| !args.iter().any(|arg| arg.data_type.is_floating());
const TEXTS: Test = |args| args.iter().all(|arg| arg.data_type == Type::Text);
const DATES: Test = |args| args.iter().all(|arg| arg.data_type == Type::Date);
const DATE_AND_INTERVAL: Test = |args| args[0].data_type == Type::Date && args[1].data_type == Type::Interval;
const MICROSECONDS: Test = |args| args[0].data_type == Type::TIMESTAMP;
const BOOLEAN: Test = |args| args[0].data_type == Type::Boolean;
const INTERVAL: Test = |args| args[0].data_type == Type::Interval;
const FLOAT: Test = |args| args[0].data_type.is_floating();
const DECIMAL: Test = |args| matches!(args[0].data_type, Type::Decimal(..));
const TIME: Test = |args| args[0].data_type.is_temporal();
const ALONE: Test = |args| args.len() == 1;
/// An array's NaNs have become NULL already, and its units must stay with it.
const MAY_BE_NAN: Test = |args| FLOAT(args) && args[0].symbols().all(|column| column.attributes().is_empty());

/// The methods whose argument is a duration such as `1mo2d`. They get that as `a`, and its text as `b`.
pub(super) const OF_DURATIONS: [&str; 2] = ["dt.offset_by", "dt.truncate"];

/// Unicode's white space.
macro_rules! spaces {
    () => {
        "' \t\n\u{b}\u{c}\r\u{85}\u{a0}\u{1680}\u{2000}\u{2001}\u{2002}\u{2003}\u{2004}\u{2005}\u{2006}\u{2007}\u{2008}\
         \u{2009}\u{200a}\u{2028}\u{2029}\u{202f}\u{205f}\u{3000}'"
    };
}

/// `b` with `\1` for `$1` and `${1}`.
macro_rules! replacement {
    () => {
        r"CASE WHEN regexp_matches(b, '\$(\$|\{?([A-Za-z_]|\d\w))') THEN error('a replacement takes only $0 to $9')
          ELSE regexp_replace(replace(b, '\', '\\'), '\$(?:\{(\d)\}|(\d))', '\\\1\2', 'g') END"
    };
}

const SCALARS: Methods = &[
    ("+", TEXTS, "x || a"),
    ("+", DATE_AND_INTERVAL, "(x + a)::DATE"),
    ("+", ANY, "x + a"),
    ("-", DATES, "to_days(x - a)"),
    ("-", DATE_AND_INTERVAL, "(x - a)::DATE"),
    ("-", ANY, "x - a"),
    ("//", INTEGERS, "x // nullif(a, 0) - CASE WHEN x % nullif(a, 0) <> 0 AND (x < 0) <> (a < 0) THEN 1 ELSE 0 END"),
    ("//", ANY, "floor(x / a)"),
    ("%", EXACT, "CASE WHEN x % nullif(a, 0) <> 0 AND (x < 0) <> (a < 0) THEN x % a + a ELSE x % nullif(a, 0) END"),
    ("%", ANY, "x - a * floor(x / a)"),
    ("xor", BOOLEAN, "x <> a"),
    ("xor", ANY, "xor(x, a)"),
    (
        "round",
        FLOAT,
        "CASE WHEN abs(x) < 1e16 THEN cast_to_type(round_even(x * pow(10, a), 0) / pow(10, a), x) ELSE x END",
    ),
    ("round", ANY, "round_even(x, a)"),
    ("floor", INTEGERS, "x"),
    ("floor", ANY, "floor(x)"),
    ("ceil", INTEGERS, "x"),
    ("ceil", ANY, "ceil(x)"),
    ("truncated", FLOAT, "trunc(x)"),
    ("truncated", TEXTS, "CASE WHEN regexp_full_match(x, '[+-]?[0-9]+') THEN x ELSE x || ' (not whole)' END"),
    ("truncated", DATES, "x - DATE '1970-01-01'"),
    ("truncated", MICROSECONDS, "epoch_us(x)"),
    ("truncated", ANY, "x"),
    ("spelled", MICROSECONDS, "strftime(x, '%Y-%m-%d %H:%M:%S.%f')"),
    ("spelled", ANY, "x"),
    ("like_self", FLOAT_TO_INTEGER, "cast_to_type(trunc(a), x)"),
    ("like_self", ANY, "cast_to_type(a, x)"),
    // For an expression that is to be named after `x`.
    ("second", ANY, "a"),
    (
        "unmatched",
        ANY,
        "CASE WHEN x IS NOT NULL THEN error('replace_strict has no replacement for ' || x::VARCHAR) END",
    ),
    ("abs", ANY, "abs(x)"),
    ("sign", FLOAT, "CASE WHEN isnan(x) THEN x ELSE sign(x) END"),
    ("sign", ANY, "sign(x)"),
    ("sqrt", ANY, "CASE WHEN x < 0 THEN 'nan'::DOUBLE ELSE sqrt(x) END"),
    ("cbrt", ANY, "cbrt(x)"),
    ("exp", ANY, "exp(x)"),
    ("log", ALONE, "CASE WHEN x < 0 THEN 'nan'::DOUBLE WHEN x = 0 THEN '-inf'::DOUBLE ELSE ln(x) END"),
    ("log", ANY, "CASE WHEN x < 0 THEN 'nan'::DOUBLE WHEN x = 0 THEN '-inf'::DOUBLE ELSE ln(x) END / ln(a)"),
    ("log10", ANY, "CASE WHEN x < 0 THEN 'nan'::DOUBLE WHEN x = 0 THEN '-inf'::DOUBLE ELSE log(x) END"),
    ("sin", ANY, "sin(x)"),
    ("cos", ANY, "cos(x)"),
    ("tan", ANY, "tan(x)"),
    ("pow", ANY, "pow(x, a)"),
    ("clip", ANY, "CASE WHEN x < a THEN a WHEN x > b THEN b ELSE x END"),
    ("is_nan", ANY, "isnan(x)"),
    ("is_finite", ANY, "isfinite(x)"),
    ("is_infinite", ANY, "isinf(x)"),
    ("fill_nan", FLOAT, "CASE WHEN isnan(x) THEN a ELSE x END"),
    ("fill_nan", ANY, "x"),
    ("str.to_uppercase", ANY, "upper(replace(x, 'ß', 'SS'))"),
    ("str.to_lowercase", ANY, "lower(x)"),
    ("str.len_chars", TEXTS, "length(x)"),
    ("str.len_bytes", ANY, "strlen(x)"),
    ("str.reverse", ANY, "reverse(x)"),
    ("str.contains", ANY, "regexp_matches(x, '(?u)' || a)"),
    ("str.contains_literal", TEXTS, "contains(x, a)"),
    ("str.starts_with", ANY, "starts_with(x, a)"),
    ("str.ends_with", ANY, "ends_with(x, a)"),
    ("str.strip_chars", ALONE, concat!("trim(x, ", spaces!(), ")")),
    ("str.strip_chars", ANY, "trim(x, a)"),
    ("str.strip_chars_start", ALONE, concat!("ltrim(x, ", spaces!(), ")")),
    ("str.strip_chars_start", ANY, "ltrim(x, a)"),
    ("str.strip_chars_end", ALONE, concat!("rtrim(x, ", spaces!(), ")")),
    ("str.strip_chars_end", ANY, "rtrim(x, a)"),
    ("str.strip_prefix", ANY, "CASE WHEN starts_with(x, a) THEN substring(x, length(a) + 1) ELSE x END"),
    ("str.strip_suffix", ANY, "CASE WHEN ends_with(x, a) THEN left(x, length(x) - length(a)) ELSE x END"),
    ("str.slice", ANY, "substring(x, CASE WHEN a < 0 THEN a ELSE a + 1 END, coalesce(b, 4294967295))"),
    ("str.head", ANY, "left(x, a)"),
    ("str.tail", ANY, "right(x, a)"),
    ("str.pad_start", ANY, "repeat(b, a - length(x)) || x"),
    ("str.pad_end", ANY, "x || repeat(b, a - length(x))"),
    (
        "str.zfill",
        ANY,
        "CASE WHEN left(x, 1) IN ('-', '+') THEN left(x, 1) || repeat('0', a - strlen(x)) || substring(x, 2)
         ELSE repeat('0', a - strlen(x)) || x END",
    ),
    ("str.split", ANY, "string_split(x, a)"),
    ("str.replace", ANY, concat!("regexp_replace(x, '(?u)' || a, ", replacement!(), ")")),
    ("str.replace_all", ANY, concat!("regexp_replace(x, '(?u)' || a, ", replacement!(), ", 'g')")),
    ("str.replace_literal", ANY, r"regexp_replace(x, regexp_escape(a), replace(b, '\', '\\'))"),
    ("str.replace_all_literal", ANY, "replace(x, a, b)"),
    ("str.extract", ANY, "CASE WHEN regexp_matches(x, '(?u)' || a) THEN regexp_extract_all(x, '(?u)' || a, b)[1] END"),
    ("str.extract_all", ANY, "regexp_extract_all(x, '(?u)' || a)"),
    ("str.count_matches", ANY, "array_length(regexp_extract_all(x, '(?u)' || a))"),
    ("str.to_date", ALONE, "x::DATE"),
    ("str.to_date", ANY, "(CASE WHEN b THEN strptime(x, a) ELSE try_strptime(x, a) END)::DATE"),
    ("str.to_datetime", ALONE, "x::TIMESTAMP"),
    ("str.to_datetime", ANY, "CASE WHEN b THEN strptime(x, a) ELSE try_strptime(x, a) END"),
    ("str.json_path_match", ANY, "json_extract_string(x, a)"),
    ("dt.year", ANY, "year(x)"),
    ("dt.iso_year", ANY, "isoyear(x)"),
    ("dt.quarter", ANY, "quarter(x)"),
    ("dt.month", ANY, "month(x)"),
    ("dt.week", ANY, "week(x)"),
    ("dt.weekday", ANY, "isodow(x)"),
    ("dt.day", ANY, "day(x)"),
    ("dt.ordinal_day", ANY, "dayofyear(x)"),
    ("dt.hour", ANY, "hour(x)"),
    ("dt.minute", ANY, "minute(x)"),
    ("dt.second", ANY, "second(x)"),
    ("dt.millisecond", ANY, "millisecond(x) % 1000"),
    ("dt.microsecond", ANY, "microsecond(x) % 1000000"),
    ("dt.date", ANY, "x::DATE"),
    ("dt.time", ANY, "x::TIME"),
    ("dt.is_leap_year", ANY, "year(x) % 4 = 0 AND (year(x) % 100 <> 0 OR year(x) % 400 = 0)"),
    ("dt.month_start", ANY, "cast_to_type(x - to_days(day(x) - 1), x)"),
    ("dt.month_end", ANY, "cast_to_type(x + to_days(days_in_month(x) - day(x)), x)"),
    ("dt.strftime", ANY, "strftime(x, replace(replace(replace(a, '%f', '%n'), '%.3f', '.%g'), '%.6f', '.%f'))"),
    ("dt.offset_by", ANY, "cast_to_type(x + a, x)"),
    (
        "dt.truncate",
        ANY,
        "cast_to_type(time_bucket(a, x, cast_to_type(CASE WHEN ends_with(b, 'w') THEN '1970-01-05' ELSE '1970-01-01' END, x)), x)",
    ),
    ("dt.epoch_us", ANY, "epoch_us(x)"),
    ("dt.total_microseconds", INTERVAL, "epoch_us(x)"),
    ("dt.total_milliseconds", INTERVAL, "epoch_us(x) // 1000"),
    ("dt.total_seconds", INTERVAL, "epoch_us(x) // 1000000"),
    ("dt.total_minutes", INTERVAL, "epoch_us(x) // 60000000"),
    ("dt.total_hours", INTERVAL, "epoch_us(x) // 3600000000"),
    ("dt.total_days", INTERVAL, "epoch_us(x) // 86400000000"),
    ("list.len", ANY, "array_length(x)"),
    ("list.sum", ANY, "CASE WHEN x IS NOT NULL THEN coalesce(list_sum(x), 0) END"),
    ("list.mean", ANY, "list_avg(x)"),
    ("list.median", ANY, "list_median(x)"),
    ("list.min", ANY, "list_min(x)"),
    ("list.max", ANY, "list_max(x)"),
    ("list.first", ANY, "x[1]"),
    ("list.last", ANY, "x[-1]"),
    (
        "list.get",
        ANY,
        "CASE WHEN NOT b AND (a >= array_length(x) OR -a > array_length(x)) THEN error('the index is outside a list')
         ELSE x[CASE WHEN a < 0 THEN a ELSE a + 1 END] END",
    ),
    ("list.contains", ANY, "CASE WHEN x IS NOT NULL THEN list_position(x, a) IS NOT NULL END"),
    ("list.join", ANY, "CASE WHEN x IS NOT NULL THEN coalesce(array_to_string(x, a), '') END"),
    (
        "list.sort",
        ANY,
        "CASE WHEN a THEN list_sort(x, 'DESC', 'NULLS FIRST') ELSE list_sort(x, 'ASC', 'NULLS FIRST') END",
    ),
    ("list.reverse", ANY, "list_reverse(x)"),
    ("list.unique", ANY, "list_filter(x, lambda item, place: list_position(x, item) = place)"),
    ("list.n_unique", ANY, "list_unique(x)::BIGINT + (list_count(x) < array_length(x))::BIGINT"),
    ("list.drop_nulls", ANY, "list_filter(x, lambda item: item IS NOT NULL)"),
    ("list.head", ANY, "list_slice(x, 1, a)"),
    ("list.tail", ANY, "list_slice(x, greatest(array_length(x) - a, 0) + 1, array_length(x))"),
    (
        "list.slice",
        ANY,
        "list_filter(x, lambda item, place: place - CASE WHEN a < 0 THEN array_length(x) + a ELSE a END
         BETWEEN 1 AND coalesce(b, 4294967295))",
    ),
    ("struct.field", ANY, "struct_extract(x, a)"),
];

/// The value at a place among those that are not NULL, counted from zero in their order.
macro_rules! ranked_at {
    ($rounding:literal) => {
        concat!("(list(x ORDER BY x) FILTER (WHERE x IS NOT NULL))[", $rounding, "((count(x) - 1) * a)::BIGINT + 1]")
    };
}

const AGGREGATES: Methods = &[
    ("sum", BOOLEAN, "count(*) FILTER (WHERE x)"),
    ("sum", INTERVAL, "to_microseconds(coalesce(sum(epoch_us(x)), 0))"),
    ("sum", ANY, "coalesce(sum(x), 0)"),
    ("product", ANY, "coalesce(product(x), 1)"),
    ("mean", BOOLEAN, "avg(x::INTEGER)"),
    ("mean", ANY, "avg(x)"),
    ("median", DECIMAL, "median(x::DOUBLE)"),
    ("median", ANY, "median(x)"),
    ("min", ANY, "min(x)"),
    // In SQL NaN is the greatest, and Polars passes over it.
    ("max", MAY_BE_NAN, "-min(-x)"),
    ("max", ANY, "max(x)"),
    ("std", ANY, "CASE a WHEN 1 THEN stddev_samp(x) WHEN 0 THEN stddev_pop(x) ELSE error('ddof takes 0 or 1') END"),
    ("var", ANY, "CASE a WHEN 1 THEN var_samp(x) WHEN 0 THEN var_pop(x) ELSE error('ddof takes 0 or 1') END"),
    ("quantile.linear", ANY, "quantile_cont(x::DOUBLE, a)"),
    ("quantile.nearest", TIME, ranked_at!("round")),
    ("quantile.nearest", ANY, concat!(ranked_at!("round"), "::DOUBLE")),
    ("quantile.lower", ANY, concat!(ranked_at!("floor"), "::DOUBLE")),
    ("quantile.higher", ANY, concat!(ranked_at!("ceil"), "::DOUBLE")),
    ("quantile.midpoint", ANY, concat!("(", ranked_at!("floor"), "::DOUBLE + ", ranked_at!("ceil"), ") / 2")),
    ("count", ANY, "count(x)"),
    ("len", ANY, "count(*)"),
    ("null_count", ANY, "count(*) - count(x)"),
    ("n_unique", ANY, "count(DISTINCT x) + (count(x) < count(*))::BIGINT"),
    ("first", ANY, "first(x)"),
    ("last", ANY, "last(x)"),
    (
        "only",
        ANY,
        "CASE WHEN count(*) > 1 THEN error('a cell has several values; give an aggregate') ELSE first(x) END",
    ),
    ("any", ANY, "coalesce(bool_or(x), false)"),
    ("all", ANY, "coalesce(bool_and(x), true)"),
    ("implode", ANY, "coalesce(list(x), [])"),
    ("str.join", ANY, "coalesce(string_agg(x, a), '')"),
];

/// An aggregate over `a` rows, of which `c` follow the current one, if at least `b` of them have a value.
macro_rules! rolling {
    ($aggregate:literal) => {
        concat!(
            "CASE WHEN count(x) OVER (ordered ROWS BETWEEN a - 1 - c PRECEDING AND c FOLLOWING) >= b THEN ",
            $aggregate,
            "(x) OVER (ordered ROWS BETWEEN a - 1 - c PRECEDING AND c FOLLOWING) END"
        )
    };
}

const WINDOWS: Methods = &[
    ("shift", ANY, "lag(x, a, b) OVER ordered"),
    ("diff", |args| args[0].data_type == Type::Date, "to_days(x - lag(x, a) OVER ordered)"),
    ("diff", ANY, "x - lag(x, a) OVER ordered"),
    ("place", ANY, "row_number() OVER ordered - 1"),
    ("pct_change", ANY, "(x - lag(x, a) OVER ordered) / lag(x, a) OVER ordered"),
    ("cum_sum", BOOLEAN, "CASE WHEN x IS NOT NULL THEN sum(x::INTEGER) OVER running END"),
    ("cum_sum", ANY, "CASE WHEN x IS NOT NULL THEN sum(x) OVER running END"),
    ("cum_prod", ANY, "CASE WHEN x IS NOT NULL THEN product(x) OVER running END"),
    ("cum_min", ANY, "CASE WHEN x IS NOT NULL THEN min(x) OVER running END"),
    ("cum_max", MAY_BE_NAN, "CASE WHEN x IS NOT NULL THEN -min(-x) OVER running END"),
    ("cum_max", ANY, "CASE WHEN x IS NOT NULL THEN max(x) OVER running END"),
    ("cum_count", ANY, "count(x) OVER running"),
    ("rank.min", ANY, "CASE WHEN x IS NOT NULL THEN rank() OVER ranked END"),
    ("rank.max", ANY, "CASE WHEN x IS NOT NULL THEN count(*) OVER ranked END"),
    ("rank.average", ANY, "CASE WHEN x IS NOT NULL THEN (rank() OVER ranked + count(*) OVER ranked) / 2 END"),
    ("rank.dense", ANY, "CASE WHEN x IS NOT NULL THEN dense_rank() OVER ranked END"),
    ("rank.ordinal", ANY, "CASE WHEN x IS NOT NULL THEN row_number() OVER ranked_apart END"),
    ("rolling_sum", ANY, rolling!("sum")),
    ("rolling_mean", ANY, rolling!("avg")),
    ("rolling_median", ANY, rolling!("median")),
    ("rolling_min", ANY, rolling!("min")),
    ("rolling_max", ANY, rolling!("max")),
    ("rolling_std", ANY, rolling!("stddev_samp")),
    ("forward_fill", ANY, "last_value(x IGNORE NULLS) OVER running"),
    (
        "backward_fill",
        ANY,
        "first_value(x IGNORE NULLS) OVER (ordered ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
    ),
    ("is_unique", ANY, "count(*) OVER equal = 1"),
    ("is_duplicated", ANY, "count(*) OVER equal > 1"),
    ("is_first_distinct", ANY, "row_number() OVER equal_ordered = 1"),
    ("is_last_distinct", ANY, "lead(true) OVER equal_ordered IS NULL"),
];

const TABLES: [(Kind, Methods); 3] = [(Kind::Scalar, SCALARS), (Kind::Aggregate, AGGREGATES), (Kind::Window, WINDOWS)];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLES.iter().flat_map(|(_, table)| table.iter().map(|(name, ..)| *name))
}

pub(super) fn kind_of(name: &str) -> Option<Kind> {
    TABLES.iter().find(|(_, table)| table.iter().any(|(known, ..)| *known == name)).map(|(kind, _)| *kind)
}

/// The SQL for a method with these arguments, of which the first is `x`.
pub(super) fn meaning(name: &str, args: &[Expr]) -> Option<&'static str> {
    let mut lines = TABLES.iter().flat_map(|(_, table)| *table);
    lines.find(|(known, test, _)| *known == name && test(args)).map(|(.., sql)| *sql)
}

/// A duration as Polars spells it, such as `-1y6mo`, in the words of SQL.
pub(super) fn interval_text(duration: &str) -> Option<String> {
    const UNITS: [(&str, &str); 10] = [
        ("y", "years"),
        ("q", "quarters"),
        ("mo", "months"),
        ("w", "weeks"),
        ("d", "days"),
        ("h", "hours"),
        ("m", "minutes"),
        ("s", "seconds"),
        ("ms", "milliseconds"),
        ("us", "microseconds"),
    ];
    let (sign, mut rest) = duration.strip_prefix('-').map_or(("", duration), |rest| ("-", rest));
    let mut parts = Vec::new();
    while !rest.is_empty() || parts.is_empty() {
        let (count, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).filter(|&digits| digits > 0)?);
        let unit;
        (unit, rest) = after.split_at(after.find(|c: char| c.is_ascii_digit()).unwrap_or(after.len()));
        parts.push(format!("{sign}{count} {}", UNITS.iter().find(|(short, _)| *short == unit)?.1));
    }
    Some(parts.join(" "))
}
