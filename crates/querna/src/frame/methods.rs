//! The methods of expressions that have Polars' names. What each means is written once, in the binder.

use super::expr::{Expr, lit};
use crate::Value;

/// Each method hands its arguments to the binder as constants, and then any that follow `+`.
macro_rules! methods {
    ($type:ident, $prefix:literal: $($(#[$doc:meta])* $name:ident($($arg:ident: $own:ty),*) $(+ [$($more:expr),*])?;)*) => {
        impl $type {$(
            $(#[$doc])*
            pub fn $name(self, $($arg: $own),*) -> Expr {
                let args = [$(Argument::into_expr($arg),)* $($($more),*)?];
                Expr::from(self).method(concat!($prefix, stringify!($name)), args)
            }
        )*}
    };
}

trait Argument {
    fn into_expr(self) -> Expr;
}

impl Argument for Expr {
    fn into_expr(self) -> Expr {
        self
    }
}

impl<T: Into<Value>> Argument for T {
    fn into_expr(self) -> Expr {
        lit(self)
    }
}

macro_rules! namespaces {
    ($($(#[$doc:meta])* $method:ident: $type:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use]
        pub struct $type(Expr);

        impl From<$type> for Expr {
            fn from(namespace: $type) -> Self {
                namespace.0
            }
        }

        impl Expr {
            $(#[$doc])*
            pub fn $method(self) -> $type {
                $type(self)
            }
        }
    )*};
}

namespaces! {
    /// The methods of text.
    str: StringMethods,
    /// The methods of dates, times and durations.
    dt: TimeMethods,
    /// The methods of lists.
    list: ListMethods,
    /// The methods of structs.
    struct_: StructMethods,
}

methods! { Expr, "":
    /// The value without its sign.
    abs();
    /// -1, 0 or 1.
    sign();
    /// The value rounded to this many decimal places, halves to even.
    round(decimals: i32);
    /// The value rounded down.
    floor();
    /// The value rounded up.
    ceil();
    /// The square root.
    sqrt();
    /// The cube root.
    cbrt();
    /// e to this power.
    exp();
    /// The logarithm in a base.
    log(base: f64);
    /// The logarithm in base 10.
    log10();
    /// The sine.
    sin();
    /// The cosine.
    cos();
    /// The tangent.
    tan();
    /// The value to a power.
    pow(exponent: Expr);
    /// The value, or the nearer bound. A NULL bound is none.
    clip(lower: Expr, upper: Expr);
    /// One condition and not the other, or for integers those bits.
    xor(other: Expr);
    /// Whether the value is NaN.
    is_nan();
    /// Whether the value is neither NaN nor infinite.
    is_finite();
    /// Whether the value is infinite.
    is_infinite();
    /// The value, or `other` where it is NaN.
    fill_nan(other: Expr);

    /// The first value, even if it is NULL.
    first();
    /// The last value, even if it is NULL.
    last();
    /// The number of values, NULLs included.
    len();
    /// The number of NULLs.
    null_count();
    /// The number of distinct values, of which NULL is one.
    n_unique();
    /// The product of the values.
    product();
    /// The standard deviation: of a sample with `ddof` 1, and of a population with 0.
    std(ddof: i32);
    /// The variance, likewise.
    var(ddof: i32);
    /// Whether any value is true.
    any();
    /// Whether no value is false.
    all();
    /// A list of the values.
    implode();

    /// The value from so many rows before, or after if `rows` is negative.
    shift(rows: i64) + [lit(Value::null())];
    /// The change since so many rows before.
    diff(rows: i64);
    /// That change as a share of the earlier value.
    pct_change(rows: i64);
    /// The total so far.
    cum_sum();
    /// The product so far.
    cum_prod();
    /// The least value so far.
    cum_min();
    /// The greatest value so far.
    cum_max();
    /// The number of values so far that are not NULL.
    cum_count();
    /// The total of the last `rows`, if none of them is NULL.
    rolling_sum(rows: usize) + [lit(rows), lit(0)];
    /// Their mean.
    rolling_mean(rows: usize) + [lit(rows), lit(0)];
    /// Their median.
    rolling_median(rows: usize) + [lit(rows), lit(0)];
    /// The least of them.
    rolling_min(rows: usize) + [lit(rows), lit(0)];
    /// The greatest of them.
    rolling_max(rows: usize) + [lit(rows), lit(0)];
    /// Their standard deviation.
    rolling_std(rows: usize) + [lit(rows), lit(0)];
    /// The last value so far that is not NULL.
    forward_fill();
    /// The next value that is not NULL.
    backward_fill();
    /// Whether no other row has this value.
    is_unique();
    /// Whether another row has this value.
    is_duplicated();
    /// Whether no earlier row has this value.
    is_first_distinct();
    /// Whether no later row has this value.
    is_last_distinct();
}

/// The rank that equal values get.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RankMethod {
    /// The mean of their places.
    #[default]
    Average,
    /// The first of their places.
    Min,
    /// The last of their places.
    Max,
    /// One more than that of the value before.
    Dense,
    /// Each its own place, in the order of the rows.
    Ordinal,
}

/// The quantile that falls between two values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QuantileMethod {
    /// The nearer one.
    #[default]
    Nearest,
    /// The lower one.
    Lower,
    /// The higher one.
    Higher,
    /// Their mean.
    Midpoint,
    /// As far from each as the quantile is.
    Linear,
}

impl Expr {
    /// The quotient, rounded down.
    pub fn floor_div(self, divisor: Expr) -> Expr {
        self.method("//", [divisor])
    }

    /// The place of the value in the order of all, from 1.
    pub fn rank(self, method: RankMethod, descending: bool) -> Expr {
        self.method(&format!("rank.{method:?}").to_lowercase(), [lit(descending)])
    }

    /// The value below which this share of the values lies.
    pub fn quantile(self, share: f64, method: QuantileMethod) -> Expr {
        self.method(&format!("quantile.{method:?}").to_lowercase(), [lit(share)])
    }
}

methods! { StringMethods, "str.":
    /// In capitals.
    to_uppercase();
    /// In small letters.
    to_lowercase();
    /// The number of characters.
    len_chars();
    /// The number of bytes.
    len_bytes();
    /// From the last character to the first.
    reverse();
    /// Whether a regular expression matches a part.
    contains(pattern: &str);
    /// Whether it holds this text.
    contains_literal(part: &str);
    /// Whether it starts with this.
    starts_with(prefix: &str);
    /// Whether it ends with this.
    ends_with(suffix: &str);
    /// Without white space at either end.
    strip_chars();
    /// Without white space at the start.
    strip_chars_start();
    /// Without white space at the end.
    strip_chars_end();
    /// Without this at the start.
    strip_prefix(prefix: &str);
    /// Without this at the end.
    strip_suffix(suffix: &str);
    /// Characters from `offset`, which counts from 0, or from the end if it is negative.
    slice(offset: i64, length: Option<usize>);
    /// The first characters.
    head(count: i64);
    /// The last characters.
    tail(count: i64);
    /// With `fill` before it, up to a length.
    pad_start(length: usize, fill: &str);
    /// With `fill` after it, up to a length.
    pad_end(length: usize, fill: &str);
    /// With zeros after any sign, up to a length.
    zfill(length: usize);
    /// A list of the parts between separators.
    split(separator: &str);
    /// With the first match of a regular expression replaced. `$1` stands for a group.
    replace(pattern: &str, value: &str);
    /// With every match replaced.
    replace_all(pattern: &str, value: &str);
    /// A group of the first match, or NULL.
    extract(pattern: &str, group: i32);
    /// A list of all matches.
    extract_all(pattern: &str);
    /// The number of matches.
    count_matches(pattern: &str);
    /// The date that it spells in a format of `strptime`.
    to_date(format: &str) + [lit(true)];
    /// The timestamp that it spells.
    to_datetime(format: &str) + [lit(true)];
    /// The text at a path in JSON.
    json_path_match(path: &str);
    /// An aggregate: all the texts, with a separator between them.
    join(separator: &str);
}

methods! { TimeMethods, "dt.":
    /// The year.
    year();
    /// The year of the ISO week.
    iso_year();
    /// The quarter, from 1.
    quarter();
    /// The month, from 1.
    month();
    /// The ISO week.
    week();
    /// The day of the week, from 1 for Monday.
    weekday();
    /// The day of the month.
    day();
    /// The day of the year.
    ordinal_day();
    /// The hour.
    hour();
    /// The minute.
    minute();
    /// The second.
    second();
    /// The milliseconds within the second.
    millisecond();
    /// The microseconds within the second.
    microsecond();
    /// The date.
    date();
    /// The time of day.
    time();
    /// Whether the year has 366 days.
    is_leap_year();
    /// On the first day of its month.
    month_start();
    /// On the last day of its month.
    month_end();
    /// As text, in a format of `strftime`.
    strftime(format: &str);
    /// Later by a duration such as `1mo` or `-2h30m`.
    offset_by(duration: &str);
    /// The start of the period of such a duration that it lies in.
    truncate(duration: &str);
    /// The whole days in a duration.
    total_days();
    /// The whole hours in a duration.
    total_hours();
    /// The whole minutes in a duration.
    total_minutes();
    /// The whole seconds in a duration.
    total_seconds();
    /// The whole milliseconds in a duration.
    total_milliseconds();
    /// The microseconds in a duration.
    total_microseconds();
}

methods! { ListMethods, "list.":
    /// The number of items.
    len();
    /// The total of the items.
    sum();
    /// Their mean.
    mean();
    /// Their median.
    median();
    /// The least item.
    min();
    /// The greatest item.
    max();
    /// The first item.
    first();
    /// The last item.
    last();
    /// The item at an index, which counts from 0, or from the end if it is negative.
    get(index: i64, null_if_outside: bool);
    /// Whether it has this item.
    contains(item: Expr);
    /// Its texts, with a separator between them.
    join(separator: &str);
    /// In order, with NULLs first.
    sort(descending: bool);
    /// From the last item to the first.
    reverse();
    /// The first of each set of equal items.
    unique();
    /// The number of distinct items.
    n_unique();
    /// Without its NULLs.
    drop_nulls();
    /// The first items.
    head(count: usize);
    /// The last items.
    tail(count: usize);
    /// Items from an index.
    slice(offset: i64, length: Option<usize>);
}

impl StructMethods {
    /// One field, under its own name.
    pub fn field_by_name(self, name: &str) -> Expr {
        self.0.method("struct.field", [lit(name)]).alias(name)
    }
}
