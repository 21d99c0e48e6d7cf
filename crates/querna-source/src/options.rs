//! The named options of a reader or a writer.

use arrow::array::{Array, AsArray};
use querna_expr::{Scalar, Type};

use crate::{Error, Result};

/// The value of one option.
#[derive(Clone, Debug, PartialEq)]
pub enum OptionValue {
    /// One value. A bare name, as in `FORMAT parquet`, is text, and an option with no value, as `OVERWRITE`, is true.
    Scalar(Scalar),
    /// Several values, as in `dims => ['time', 'depth']` or `PARTITION_BY (year, month)`.
    List(Vec<OptionValue>),
    /// Named values, as in `types => {'zip': 'VARCHAR'}`.
    Map(Vec<(String, OptionValue)>),
}

impl<T: Into<Scalar>> From<T> for OptionValue {
    fn from(value: T) -> Self {
        Self::Scalar(value.into())
    }
}

impl OptionValue {
    fn into_scalar(self) -> Option<Scalar> {
        if let Self::Scalar(value) = self { Some(value) } else { None }
    }

    fn into_flag(self) -> Option<bool> {
        let value = self.into_scalar()?;
        let word = || value.as_str()?.to_ascii_lowercase().parse().ok();
        value.as_bool().or_else(word).or_else(|| Some(value.stored_integer()? != 0))
    }

    fn into_integer(self) -> Option<i64> {
        self.into_scalar().filter(|value| value.data_type().is_integer())?.stored_integer()?.try_into().ok()
    }

    fn into_text(self) -> Option<String> {
        Some(self.into_scalar()?.as_str()?.to_owned())
    }

    /// The items of a list. One value is a list of one.
    pub fn into_items(self) -> Option<Vec<OptionValue>> {
        let Self::Scalar(value) = self else {
            return if let Self::List(items) = self { Some(items) } else { None };
        };
        let Type::List(item) = value.data_type() else { return Some(vec![value.into()]) };
        let items = value.array().as_list::<i32>().iter().next()??;
        Some((0..items.len()).map(|row| Scalar::typed(&items, row, Type::of(item)).into()).collect())
    }
}

/// Named options, such as `delim => ';'`. Names are case-insensitive.
///
/// A reader takes out each option that it knows, then calls [`finish`](Self::finish), which refuses the rest.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    given: Vec<(String, OptionValue)>,
    asked: Vec<&'static str>,
}

impl Options {
    /// No options.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option, replacing an earlier one of that name.
    pub fn set(&mut self, name: &str, value: impl Into<OptionValue>) {
        self.given.retain(|(given, _)| !given.eq_ignore_ascii_case(name));
        self.given.push((name.to_ascii_lowercase(), value.into()));
    }

    /// These options and one more.
    pub fn with(mut self, name: &str, value: impl Into<OptionValue>) -> Self {
        self.set(name, value);
        self
    }

    /// Whether an option is set and not yet taken.
    pub fn contains(&self, name: &str) -> bool {
        self.given.iter().any(|(given, _)| given.eq_ignore_ascii_case(name))
    }

    /// Whether an option is set to named values.
    pub fn is_map(&self, name: &str) -> bool {
        self.given.iter().any(|(given, value)| given == name && matches!(value, OptionValue::Map(_)))
    }

    /// Gives an option that is set under one of its other names its main `name`.
    pub fn merge_aliases(&mut self, name: &str, aliases: &[&str]) -> Result<()> {
        let mut spellings = self.given.iter_mut().filter(|(given, _)| given == name || aliases.contains(&&**given));
        match (spellings.next(), spellings.next()) {
            (Some((first, _)), Some((second, _))) => {
                return Err(querna_expr::Error::Value(format!("{first} and {second} are one option")).into());
            }
            (Some((only, _)), None) => name.clone_into(only),
            (None, _) => {}
        }
        Ok(())
    }

    /// Takes out an option, whatever its value.
    pub fn take(&mut self, name: &'static str) -> Option<OptionValue> {
        self.asked.push(name);
        let position = self.given.iter().position(|(given, _)| given.eq_ignore_ascii_case(name))?;
        Some(self.given.remove(position).1)
    }

    fn take_as<T>(
        &mut self,
        name: &'static str,
        expected: &str,
        convert: impl FnOnce(OptionValue) -> Option<T>,
    ) -> Result<Option<T>> {
        let converted = |value| convert(value).ok_or_else(|| Self::invalid(name, expected));
        self.take(name).map(converted).transpose()
    }

    /// Takes out an option that is one value of any type.
    pub fn scalar(&mut self, name: &'static str) -> Result<Option<Scalar>> {
        self.take_as(name, "one value", OptionValue::into_scalar)
    }

    /// Takes out an option that is true or false.
    pub fn flag(&mut self, name: &'static str) -> Result<Option<bool>> {
        self.take_as(name, "true or false", OptionValue::into_flag)
    }

    /// Takes out an option that is an integer.
    pub fn integer(&mut self, name: &'static str) -> Result<Option<i64>> {
        self.take_as(name, "an integer", OptionValue::into_integer)
    }

    /// Takes out an option that is a number of bytes, or a size with its unit.
    pub fn bytes(&mut self, name: &'static str) -> Result<Option<usize>> {
        self.take_as(name, "a size, such as '64MB'", |value| match value.clone().into_integer() {
            Some(bytes) => bytes.try_into().ok().filter(|&bytes| bytes > 0),
            None => parse_bytes(&value.into_text()?),
        })
    }

    /// Takes out an option that is text.
    pub fn text(&mut self, name: &'static str) -> Result<Option<String>> {
        self.take_as(name, "text", OptionValue::into_text)
    }

    /// Takes out an option that is an integer or a list of them.
    pub fn integers(&mut self, name: &'static str) -> Result<Option<Vec<i64>>> {
        self.take_as(name, "a list of integers", |value| {
            value.into_items()?.into_iter().map(OptionValue::into_integer).collect()
        })
    }

    /// Takes out an option that is a name or a list of them.
    pub fn texts(&mut self, name: &'static str) -> Result<Option<Vec<String>>> {
        self.take_as(name, "a list of names", |value| {
            value.into_items()?.into_iter().map(OptionValue::into_text).collect()
        })
    }

    /// Takes out an option that maps names to text.
    pub fn text_map(&mut self, name: &'static str) -> Result<Option<Vec<(String, String)>>> {
        self.take_as(name, "names with text, as in {'name': 'text'}", |value| match value {
            OptionValue::Map(pairs) => pairs.into_iter().map(|(key, value)| Some((key, value.into_text()?))).collect(),
            _ => None,
        })
    }

    /// Takes out an option that maps names to types.
    pub fn types(&mut self, name: &'static str) -> Result<Option<Vec<(String, Type)>>> {
        let typed = |(column, spelled): (String, String)| Ok((column, Self::type_named(name, &spelled)?));
        self.text_map(name)?.map(|pairs| pairs.into_iter().map(typed).collect()).transpose()
    }

    /// The type that the option `name` has spelled so.
    pub fn type_named(name: &str, spelled: &str) -> Result<Type> {
        spelled.parse().map_err(|_| Self::invalid(name, &format!("the names of types, and {spelled:?} is none")))
    }

    /// The error for an option whose value is not the `expected` one.
    pub fn invalid(name: &str, expected: &str) -> Error {
        querna_expr::Error::Value(format!("the option {name} takes {expected}")).into()
    }

    /// Fails if an option is left that `owner`, such as `read_csv`, did not take.
    pub fn finish(mut self, owner: &str) -> Result<()> {
        let Some((name, _)) = self.given.first() else { return Ok(()) };
        self.asked.sort_unstable();
        self.asked.dedup();
        let known = if self.asked.is_empty() { "none".to_owned() } else { self.asked.join(", ") };
        Err(querna_expr::Error::Value(format!("{owner} has no option {name}; it takes {known}")).into())
    }
}

/// Reads `2GB` or `1.5 GiB`.
pub fn parse_bytes(text: &str) -> Option<usize> {
    querna_expr::parse_size(text).filter(|&bytes| bytes > 0)?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::parse_bytes;

    #[test]
    fn sizes_have_decimal_and_binary_units() {
        let sizes = ["2GB", "1.5 KiB", "300mb", "7 bytes", "1T"].map(parse_bytes);
        assert_eq!(sizes, [2_000_000_000, 1536, 300_000_000, 7, 1_000_000_000_000].map(Some));
        assert_eq!(["2", "GB", "-1GB", "0B", "2XB", "2GBs", "2é", "nanGB"].map(parse_bytes), [None; 8]);
    }
}
