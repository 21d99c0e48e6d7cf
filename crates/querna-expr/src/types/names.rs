//! The names of types in SQL.

use std::fmt;
use std::str::FromStr;

use arrow::datatypes::FieldRef;
use arrow::datatypes::TimeUnit::{Microsecond, Millisecond, Nanosecond, Second};

use super::Type::{self, *};
use super::{DECIMAL_DIGITS, rules};
use crate::{Error, Result};

/// The most lists and structs around one value, in a type that is parsed.
const MOST_LEVELS: usize = 32;

/// Each type with its names, of which the first is the one shown.
static NAMES: &[(Type, &[&str])] = &[
    (Boolean, &["BOOLEAN", "BOOL", "LOGICAL"]),
    (Int8, &["TINYINT", "INT1"]),
    (Int16, &["SMALLINT", "INT2", "INT16", "SHORT"]),
    (Int32, &["INTEGER", "INT", "INT4", "INT32", "SIGNED"]),
    (Int64, &["BIGINT", "INT8", "INT64", "LONG"]),
    (HugeInt, &["HUGEINT", "INT128"]),
    (UInt8, &["UTINYINT", "UINT8"]),
    (UInt16, &["USMALLINT", "UINT16"]),
    (UInt32, &["UINTEGER", "UINT32"]),
    (UInt64, &["UBIGINT", "UINT64"]),
    (UHugeInt, &["UHUGEINT", "UINT128"]),
    (Float32, &["FLOAT", "REAL", "FLOAT4"]),
    (Float64, &["DOUBLE", "FLOAT8", "DOUBLE PRECISION"]),
    (Decimal(18, 3), &["DECIMAL", "NUMERIC", "DEC"]),
    (Text, &["VARCHAR", "TEXT", "STRING", "CHAR", "CHARACTER", "CHARACTER VARYING", "NVARCHAR", "BPCHAR"]),
    (Json, &["JSON"]),
    (Bit, &["BIT", "BITSTRING", "BIT VARYING"]),
    (Blob, &["BLOB", "BYTEA", "BINARY", "VARBINARY"]),
    (Uuid, &["UUID", "GUID"]),
    (Date, &["DATE"]),
    (Type::TIME, &["TIME", "TIME WITHOUT TIME ZONE"]),
    (Time(Nanosecond), &["TIME_NS"]),
    (TimeTz, &["TIME WITH TIME ZONE", "TIMETZ"]),
    (Type::TIMESTAMP, &["TIMESTAMP", "DATETIME", "TIMESTAMP_US", "TIMESTAMP WITHOUT TIME ZONE"]),
    (Timestamp(Second, None), &["TIMESTAMP_S"]),
    (Timestamp(Millisecond, None), &["TIMESTAMP_MS"]),
    (Timestamp(Nanosecond, None), &["TIMESTAMP_NS"]),
    (Interval, &["INTERVAL"]),
    (Null, &["NULL"]),
];

const INSTANT_NAMES: [&str; 2] = ["TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ"];

impl Type {
    /// The type of a name in any letter case, with the numbers in brackets after it. `None` if there is no such name.
    ///
    /// Words are separated by one space. A length, as in `VARCHAR(10)`, means nothing.
    pub fn named(name: &str, modifiers: &[i64]) -> Result<Option<Self>> {
        let is_among = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        let listed = NAMES.iter().find(|(_, names)| is_among(names)).map(|(data_type, _)| data_type.clone());
        let found = listed
            .or_else(|| is_among(&INSTANT_NAMES).then(Self::session_instant))
            .or_else(|| rules::types().find(|known| is_among(&[&known.to_string()])));
        found.map(|data_type| data_type.modified(modifiers)).transpose()
    }

    /// The names that [`Type::named`] knows, for suggestions.
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().flat_map(|(_, names)| names.iter().copied()).chain(INSTANT_NAMES)
    }

    fn modified(self, modifiers: &[i64]) -> Result<Self> {
        let is_decimal = |digits, scale| (1..=DECIMAL_DIGITS.into()).contains(&digits) && (0..=digits).contains(&scale);
        Ok(match (self, modifiers) {
            (plain, []) => plain,
            (Decimal(..), &[digits]) if is_decimal(digits, 0) => Decimal(digits as u8, 0),
            (Decimal(..), &[digits, scale]) if is_decimal(digits, scale) => Decimal(digits as u8, scale as i8),
            (Decimal(..), _) => {
                return Err(Error::Type("a DECIMAL has 1 to 38 digits, and a scale from 0 to that number".into()));
            }
            (Float32, [25..=53]) => Float64,
            (Timestamp(Microsecond, None), [0]) => Timestamp(Second, None),
            (Timestamp(Microsecond, None), [1..=3]) => Timestamp(Millisecond, None),
            (Timestamp(Microsecond, None), [7..=i64::MAX]) => Timestamp(Nanosecond, None),
            (other, _) => other,
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(rules) = self.rules() {
            return f.write_str(&rules.name());
        }
        let shown_as = match self {
            Decimal(digits, scale) | WideDecimal(digits, scale) => return write!(f, "DECIMAL({digits},{scale})"),
            Timestamp(_, Some(_)) => return f.write_str(INSTANT_NAMES[0]),
            List(item) | LargeList(item) => return write!(f, "{}[]", Self::of(item)),
            FixedSizeList(item, length) => return write!(f, "{}[{length}]", Self::of(item)),
            Struct(fields) if self.is_tuple() => return with_fields(f, "TUPLE", fields, false),
            Struct(fields) => return with_fields(f, "STRUCT", fields, true),
            Union(_) => return with_fields(f, "UNION", self.members().unwrap_or_default(), true),
            Map(entries, _) => return with_fields(f, "MAP", super::leaves::children(entries.data_type()), false),
            FixedBlob(_) => &Blob,
            Time(Second | Millisecond) => &Self::TIME,
            Duration(_) => &Interval,
            other => other,
        };
        match NAMES.iter().find(|(known, _)| known == shown_as) {
            Some((_, names)) => f.write_str(names[0]),
            None => self.physical().fmt(f),
        }
    }
}

/// A type's name and its fields in brackets, with their names if they are `named`.
fn with_fields(f: &mut fmt::Formatter<'_>, name: &str, fields: &[FieldRef], named: bool) -> fmt::Result {
    f.write_str(name)?;
    for (position, field) in fields.iter().enumerate() {
        f.write_str(if position == 0 { "(" } else { ", " })?;
        let name = field.name();
        let is_word =
            name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        match (named, is_word) {
            (false, _) => {}
            (_, true) => write!(f, "{name} ")?,
            (_, false) => write!(f, "\"{}\" ", name.replace('"', "\"\""))?,
        }
        write!(f, "{}", Type::of(field))?;
    }
    f.write_str(if fields.is_empty() { "" } else { ")" })
}

impl FromStr for Type {
    type Err = Error;

    /// Reads a type as SQL spells it, such as `decimal(12, 2)`, `UUID[]` or `STRUCT(id BIGINT, name TEXT)`.
    fn from_str(text: &str) -> Result<Self> {
        parse(text, 0)?.ok_or_else(|| Error::Type(format!("there is no type named {}", text.trim())))
    }
}

fn parse(text: &str, level: usize) -> Result<Option<Type>> {
    if level > MOST_LEVELS {
        return Err(Error::Type(format!("a type cannot be nested over {MOST_LEVELS} deep")));
    }
    let text = text.trim();
    if let Some((item, length)) = text.strip_suffix(']').and_then(|text| text.rsplit_once('[')) {
        let item = parse(item, level + 1)?.filter(|_| length.trim().bytes().all(|byte| byte.is_ascii_digit()));
        return Ok(item.as_ref().map(Type::list));
    }
    let (name, inner) = text.strip_suffix(')').and_then(|text| text.split_once('(')).unwrap_or((text, ""));
    let name = name.split_whitespace().collect::<Vec<_>>().join(" ").to_ascii_uppercase();
    let types = || members(inner).map(|member| parse(member, level + 1)).collect::<Result<Option<Vec<_>>>>();
    let field = |member: &str| match split_name(member) {
        Some((name, data_type)) => Ok(parse(data_type, level + 1)?.map(|data_type| data_type.field(name).into())),
        None => Ok(None),
    };
    let fields = || members(inner).map(field).collect::<Result<Option<Vec<FieldRef>>>>();
    let label = |member: &str| Some(member.strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'"));
    match name.as_str() {
        "STRUCT" => fields()?.map(|fields| Type::structure(fields.into())).transpose(),
        "UNION" => fields()?.map(|members| Type::union(&members)).transpose(),
        "TUPLE" => Ok(types()?.map(Type::tuple)),
        "MAP" => Ok(types()?.filter(|pair| pair.len() == 2).map(|pair| Type::map(&pair[0], &pair[1]))),
        "ENUM" => {
            let labels: Option<Vec<_>> = members(inner).map(label).collect();
            labels.map(|labels| Type::enumeration(labels.iter().map(String::as_str))).transpose()
        }
        _ => {
            let modifiers = members(inner).filter(|_| !inner.is_empty()).map(|modifier| modifier.parse().ok());
            modifiers.collect::<Option<Vec<i64>>>().map_or(Ok(None), |modifiers| Type::named(&name, &modifiers))
        }
    }
}

/// The parts between the commas that are outside brackets and quotes.
fn members(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quote) = (0_isize, None);
    let separates = move |c: char| {
        match (quote, c) {
            (Some(mark), _) => quote = (c != mark).then_some(mark),
            (None, '"' | '\'') => quote = Some(c),
            _ => depth += isize::from(c == '(') - isize::from(c == ')'),
        }
        c == ',' && depth == 0 && quote.is_none()
    };
    text.split(separates).map(str::trim)
}

/// A field's name, bare or in quotes, and what follows it.
fn split_name(member: &str) -> Option<(&str, &str)> {
    member.strip_prefix('"').map_or_else(|| member.split_once(char::is_whitespace), |quoted| quoted.split_once('"'))
}
