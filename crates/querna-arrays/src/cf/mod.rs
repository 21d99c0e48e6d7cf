//! From stored values to the values that users mean, by the CF conventions: mask, then unpack, then read as time.

mod encode;
mod mask;
mod packing;
mod time;

use arrow::array::{Array as _, ArrayRef, make_array};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use querna_expr::Type;
use querna_expr::types::storage;
use querna_time::udunits::Units;
use querna_time::{Calendar, day_of};

pub(crate) use self::mask::default_fill;
use self::mask::{Mask, ValidRange, has_range_of_unsigned_bytes};
use self::packing::Packing;
use self::time::Time;
use crate::element::Element;
use crate::error::Fault;
use crate::fetch::Tickets;
use crate::model::{Array, Attributes, Axis};

/// The attribute in which our exports name a type that CF has no way to. A name that is not known is ignored.
pub(crate) const OWN_TYPE: &str = "querna_type";

/// The user's choices about decoding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Conventions {
    pub raw: bool,
    pub nan_as_null: bool,
    /// If the user has not chosen, the format decides.
    pub fill_as_null: Option<bool>,
}

#[derive(Clone, Debug)]
pub(crate) struct Decoding {
    mask: Mask,
    /// The type that stored integers are meant as, under `_Unsigned`.
    signedness: Option<DataType>,
    valid_range: Option<ValidRange>,
    packing: Option<Packing>,
    time: Option<Time>,
    pub data_type: Type,
    /// Whether the units count from a date, but in steps or in a calendar that give no times.
    pub is_unread_time: bool,
    /// What a user who reads these values should know.
    pub warning: Option<String>,
    /// Why they cannot be decoded. Only a query that reads them fails.
    pub fault: Option<Fault>,
}

impl Decoding {
    /// What follows from the type alone.
    pub fn of_element(element: &Element, conventions: Conventions) -> Self {
        let time = match *element {
            Element::Instant(_, tick) => Some(Time::since_1970(tick)),
            Element::Duration(_, tick) => Some(Time::Duration(tick)),
            _ => None,
        };
        Self {
            mask: Mask::new(conventions.nan_as_null && !conventions.raw),
            signedness: None,
            valid_range: None,
            packing: None,
            data_type: time.as_ref().map_or_else(|| element.data_type().into(), Time::data_type),
            time,
            is_unread_time: false,
            warning: None,
            fault: None,
        }
    }

    pub fn failed(element: &Element, conventions: Conventions, fault: Fault) -> Self {
        Self { fault: Some(fault), ..Self::of_element(element, conventions) }
    }

    /// What follows from the type and the attributes. `bounded` has those of the array whose bounds this is.
    pub fn of_array(array: &Array, bounded: Option<&Attributes>, conventions: Conventions) -> Result<Self, Fault> {
        let mut decoding = Self::of_element(&array.element, conventions);
        if conventions.raw {
            return Ok(decoding);
        }
        let (attributes, stored) = (&array.attributes, array.element.data_type());
        decoding.signedness = match attributes.text("_Unsigned") {
            Some(flag) => with_signedness(&stored, flag),
            None => has_range_of_unsigned_bytes(array).then_some(DataType::UInt8),
        };
        let meant = decoding.signedness.clone().unwrap_or(stored);
        decoding.warning = decoding.mask.add_markers(array, &meant, conventions.fill_as_null)?;
        if !matches!(array.element, Element::Integer(_) | Element::Float(_)) {
            return Ok(decoding);
        }
        decoding.read_time(array, bounded);
        decoding.packing = Packing::of(attributes, &meant, decoding.time.is_some())?;
        decoding.valid_range = ValidRange::of(array, &meant, decoding.packing.as_ref());
        decoding.data_type = match (&decoding.time, &decoding.packing) {
            (Some(time), _) => time.data_type(),
            (_, Some(packing)) => packing.data_type().into(),
            _ if attributes.text("dtype") == Some("bool") || attributes.text(OWN_TYPE) == Some("boolean") => {
                Type::Boolean
            }
            _ => meant.into(),
        };
        if decoding.data_type == Type::Float32 && (bounded.is_some() || is_coordinate(array)) {
            decoding.data_type = Type::Coordinate;
        }
        if decoding.time.as_ref().is_some_and(Time::may_reach_julian_times) {
            let standard = Self { data_type: Type::CalendarTime(Calendar::Standard), ..decoding.clone() };
            if standard.reaches_julian_times(array) == Some(true) {
                return Ok(standard);
            }
        }
        Ok(decoding)
    }

    /// Whether the first or the last time is older than the Gregorian calendar. Many files count from the year 1 and
    /// hold only recent times, so the units do not tell. What cannot be read here fails the query that reads it.
    fn reaches_julian_times(&self, array: &Array) -> Option<bool> {
        let stored = array.stored_chunks(&|_, _| true).ok()?;
        let is_julian = |chunk, cell| {
            let cells = array.read_chunk(&stored, chunk, &Tickets::default()).ok()??;
            let time = self.apply(cells.slice(cell, 1)).ok()?;
            Some(time.is_valid(0) && !Calendar::Standard.is_gregorian_from(day_of(storage::<i64>(&time)[0])))
        };
        let sides = array.axes.iter().zip(array.extent(stored.last()?));
        let last_cell = sides.map(|(axis, len)| len.saturating_sub(1) * axis.stride).sum();
        Some(is_julian(0, 0)? || is_julian(stored.len() - 1, last_cell)?)
    }

    fn read_time(&mut self, array: &Array, bounded: Option<&Attributes>) {
        let inherited = |name| array.attributes.text(name).or_else(|| bounded?.text(name));
        let Some(units) = inherited("units") else { return };
        // Units such as `days` are no more than a label, unless xarray has noted that it wrote durations.
        if inherited("dtype").is_some_and(|dtype| dtype.starts_with("timedelta64")) {
            self.time = Time::duration(units);
            return;
        }
        let calendar = inherited("calendar").unwrap_or(Calendar::Standard.name());
        self.time = Calendar::from_name(calendar).and_then(|calendar| Time::of_units(units, calendar));
        self.is_unread_time = self.time.is_none() && Units::are_meant(units);
        if self.is_unread_time {
            let name = &array.name;
            self.warning =
                Some(format!("'{name}' is left as numbers: '{units}' is not a time in the calendar '{calendar}'"));
        }
    }

    /// A stored value that decodes to NULL, if one is declared.
    pub fn missing_value(&self) -> Option<&ArrayRef> {
        self.mask.first_marker()
    }

    pub fn apply(&self, stored: ArrayRef) -> Result<ArrayRef, Fault> {
        let present = self.mask.present(&stored)?;
        let mut cells = match &self.signedness {
            Some(meant) => reinterpreted(&stored, meant)?,
            None => stored,
        };
        let is_valid = |cells: &ArrayRef, is_unpacked| {
            self.valid_range.as_ref().filter(|range| range.is_unpacked == is_unpacked)?.within(cells)
        };
        let mut nulls = NullBuffer::union(present.as_ref(), is_valid(&cells, false).as_ref());
        if let Some(packing) = &self.packing {
            cells = packing.unpack(&cells);
            nulls = NullBuffer::union(nulls.as_ref(), is_valid(&cells, true).as_ref());
        }
        if let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) {
            let nulls = NullBuffer::union(cells.nulls(), Some(&nulls));
            cells = make_array(cells.to_data().into_builder().nulls(nulls).build()?);
        }
        if let Some(time) = &self.time {
            cells = time.decode(&cells, &self.data_type)?;
        }
        Ok(if self.data_type == Type::Boolean { cast(&cells, &DataType::Boolean)? } else { cells })
    }
}

/// Whether an array gives the values along its one dimension.
fn is_dimension_coordinate(array: &Array) -> bool {
    let is_own = |axis: &Axis| axis.name.as_ref() == Some(&array.name) || axis.coordinate.as_ref() == Some(&array.path);
    matches!(&array.axes[..], [axis] if is_own(axis))
}

/// Whether an array places cells: along a dimension, or by the marks that CF gives an auxiliary coordinate, such as
/// the latitude of a curved grid or of a station.
fn is_coordinate(array: &Array) -> bool {
    let text = |name| array.attributes.text(name).unwrap_or_default().to_ascii_lowercase();
    let units = text("units");
    let direction = units.strip_prefix("degree").map(|rest| rest.trim_start_matches('s').trim_start_matches('_'));
    is_dimension_coordinate(array)
        || matches!(direction, Some("north" | "n" | "east" | "e"))
        || matches!(text("standard_name").as_str(), "latitude" | "longitude")
        || matches!(text("axis").as_str(), "x" | "y" | "z" | "t")
        || matches!(text("positive").as_str(), "up" | "down") && array.axes.len() <= 1
}

fn with_signedness(stored: &DataType, unsigned: &str) -> Option<DataType> {
    use DataType::*;
    let pairs = [(Int8, UInt8), (Int16, UInt16), (Int32, UInt32), (Int64, UInt64)];
    pairs.into_iter().find_map(|(signed, plain)| match unsigned.to_ascii_lowercase().as_str() {
        "true" if *stored == signed => Some(plain),
        "false" if *stored == plain => Some(signed),
        _ => None,
    })
}

/// The same bits as integers of the other signedness.
fn reinterpreted(cells: &ArrayRef, data_type: &DataType) -> Result<ArrayRef, Fault> {
    Ok(make_array(cells.to_data().into_builder().data_type(data_type.clone()).build()?))
}
