//! How a column is to become an array: the forms that it may take, and what describes it.

use arrow::array::{Array, ArrayRef};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, TimeUnit};
use querna_expr::types::storage;
use querna_expr::{Scalar, Type};
use querna_source::Failure;
use querna_time::Calendar;

use super::form::Form;
use super::marker::Survey;
use super::medium::Medium;
use crate::model::{Attribute, Attributes};
use crate::provenance::{Provenance, is_storage};
use crate::values;

#[derive(Clone)]
pub(super) struct Encoding {
    pub name: String,
    /// The type that the engine is to give the values in.
    pub given: Type,
    /// The first that holds all values is taken.
    pub forms: Vec<Form>,
    /// Why the column is refused if none does.
    pub misfit: String,
    /// The value of cells with no row, if the user has chosen one.
    pub fill: Option<ArrayRef>,
    pub provenance: Provenance,
    /// The dimensions that it is expected to lie on, in its order. It gets them all if its values need more.
    pub axes: Vec<usize>,
    /// The shape of its chunks or shards, if it is in a store already. Its form and its axes are then settled too.
    pub stored_chunks: Option<Vec<u64>>,
}

impl Encoding {
    /// `chosen` are the user's attributes. It has no axes yet.
    pub fn new(
        field: &Field,
        mut provenance: Provenance,
        chosen: &Attributes,
        medium: Medium,
    ) -> Result<Self, Failure> {
        let (name, own) = (field.name().as_str(), Type::of(field));
        let is_reserved =
            matches!(name, "" | "." | ".." | "zarr.json") || name.starts_with("__") || name.starts_with(".z");
        if medium != Medium::Memory && (is_reserved || name.contains(['/', '\\', '\0'])) {
            return Err(refusal(name, "its name is not valid as a path; rename it with AS"));
        }
        let given = match &own {
            Type::Uuid if medium != Medium::Memory => Type::Text,
            Type::Decimal(..) | Type::WideDecimal(..) => Type::Float64,
            other => other.clone(),
        };
        let (demanded, describing) = chosen.0.iter().cloned().partition(|it| is_storage(&it.name, given.has_date()));
        let (demanded, describing) = (Attributes(demanded), Attributes(describing));
        provenance.attributes = provenance.attributes.with(&describing);
        let forms = match medium {
            Medium::Memory => vec![Form::plain(given.physical(), Attributes::default())],
            _ => forms(&given, &provenance, &demanded, medium),
        };
        let names: Vec<&str> = demanded.0.iter().map(|attribute| attribute.name.as_str()).collect();
        let misfit = match &given {
            _ if !names.is_empty() => format!("it would not read back with the {} of ATTRIBUTES", names.join(" and ")),
            Type::HugeInt => "a value needs more than 64 bits; cast it to DOUBLE or VARCHAR".to_owned(),
            other => format!("{other} is not a number, boolean, timestamp or text"),
        };
        if forms.is_empty() {
            return Err(refusal(name, misfit));
        }
        let (name, axes) = (name.to_owned(), Vec::new());
        Ok(Self { name, given, forms, misfit, fill: None, provenance, axes, stored_chunks: None })
    }

    /// Gives cells with no row this value, if it is one for this kind of column.
    pub fn fill_with(&mut self, fill: &Scalar) -> Result<(), Failure> {
        // A number is no fill for text, nor anything for a time.
        let is_text = self.given.physical() == DataType::Utf8View;
        if fill.is_null() || self.is_time() || is_text && fill.as_str().is_none() {
            return Ok(());
        }
        let to = match self.given {
            Type::HugeInt => DataType::Int64,
            _ => self.given.physical(),
        };
        let converted = values::strictly(fill.array(), &to).filter(|converted| {
            to.is_floating() || is_text || cast(converted, fill.array().data_type()).is_ok_and(|it| &it == fill.array())
        });
        self.fill = Some(converted.ok_or_else(|| {
            let fill = values::text(fill.array()).unwrap_or_default();
            refusal(&self.name, format!("the fill value {fill} does not fit {}", self.given))
        })?);
        Ok(())
    }

    pub fn is_time(&self) -> bool {
        self.given.has_date() || self.given == Type::Interval
    }

    /// Whether its values must be seen before any is written. Plain floats need not be, since their marker is NaN.
    pub fn needs_survey(&self, medium: Medium) -> bool {
        medium != Medium::Memory && !(self.forms[0].is_plain() && self.forms[0].stored.is_floating())
    }

    /// One for each form, of no values yet.
    pub fn surveys(&self) -> Vec<Survey> {
        vec![Survey::default(); self.forms.len()]
    }

    pub fn survey(&self, surveys: &mut [Survey], values: &ArrayRef) {
        for (form, survey) in self.forms.iter().zip(surveys).filter(|(_, survey)| !survey.is_unfit) {
            match form.encode_checked(values) {
                Some(stored) => survey.add(&stored),
                None => survey.is_unfit = true,
            }
        }
    }

    /// A value of the column, as in `time = 2020-01-01 00:00:00`.
    pub fn cell(&self, values: &dyn Array, row: usize) -> String {
        let (value, mut text) = (values.slice(row, 1), String::new());
        match self.given {
            Type::CalendarTime(calendar) => {
                querna_time::write::timestamp(storage::<i64>(&value)[0], 1_000_000, calendar, None, &mut text);
            }
            _ => text = values::text(&value).unwrap_or_default(),
        }
        format!("{} = {text}", self.name)
    }
}

pub(super) fn refusal(column: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::invalid(format!("the column '{column}' cannot be an array: {cause}"))
}

/// The form of the column's source, and then those of its type. Each has the `demanded` attributes.
fn forms(given: &Type, source: &Provenance, demanded: &Attributes, medium: Medium) -> Vec<Form> {
    let decoded = |stored: &DataType, attributes: &Attributes| {
        let mut attributes = attributes.clone();
        if demanded.get("_FillValue").is_some() {
            attributes.remove("missing_value");
        }
        Form::decoded(stored.clone(), attributes.with(demanded), given, medium)
    };
    let own = |stored: DataType, attributes: Attributes| match demanded.0.is_empty() {
        true => Some(Form::plain(stored, attributes)),
        false => decoded(&stored, &attributes),
    };
    let inherited = source.stored.as_ref().filter(|_| !source.storage.0.is_empty() && *given != Type::Boolean);
    let mut forms = vec![inherited.and_then(|stored| decoded(stored, &source.storage))];
    match given {
        _ if given.has_date() => {
            // CDO and NCO know no unit below the second. A reader looks for Julian times if it counts from among them.
            let is_standard = given.calendar() == Calendar::Standard;
            let seconds = time_attributes(given, "seconds", if is_standard { "0001-01-01" } else { "1970-01-01" });
            let whole = decoded(&DataType::Int64, &seconds).filter(|_| *given != Type::Date);
            forms.push(if demanded.0.is_empty() { whole.map(Form::unchecked) } else { whole });
            let exact = time_attributes(given, tick_of(given), "1970-01-01");
            forms.push(own(DataType::Int64, exact.clone()));
            forms.push(demanded.get("units").and_then(|_| decoded(&DataType::Float64, &exact)));
        }
        Type::Boolean => forms.push(own(DataType::Int8, Attributes::default())),
        Type::HugeInt => forms.push(own(DataType::Int64, Attributes::default())),
        plain if plain.is_numeric() && plain.physical().primitive_width() <= Some(8) || *plain == Type::Text => {
            forms.push(own(plain.physical(), Attributes::default()))
        }
        _ => {}
    }
    forms.into_iter().flatten().collect()
}

/// What the integers of a date or a timestamp count.
fn tick_of(time: &Type) -> &'static str {
    match time {
        Type::Date => "days",
        Type::Timestamp(TimeUnit::Second, _) => "seconds",
        Type::Timestamp(TimeUnit::Millisecond, _) => "milliseconds",
        Type::Timestamp(TimeUnit::Nanosecond, _) => "nanoseconds",
        _ => "microseconds",
    }
}

fn time_attributes(time: &Type, unit: &str, reference: &str) -> Attributes {
    let units = Attribute::of_text("units", format!("{unit} since {reference}"));
    Attributes(vec![units, Attribute::of_text("calendar", time.calendar().name())])
}
