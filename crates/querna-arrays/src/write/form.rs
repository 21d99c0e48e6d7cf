//! One way to store a column: a type, and the attributes that decode it.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::DataType;
use querna_expr::Type;
use querna_time::Calendar;

use super::medium::Medium;
use crate::cf::{Conventions, Decoding, OWN_TYPE};
use crate::element::{Element, Order, numpy};
use crate::error::fault;
use crate::model::{Array, Attribute, AttributeKind, Attributes};
use crate::values;
use crate::variable::Variable;

#[derive(Clone)]
pub(super) struct Form {
    /// In a file: an integer, a float, or text. Booleans are bytes.
    pub stored: DataType,
    pub attributes: Attributes,
    /// The value that it declares to stand for NULL.
    pub marker: Option<ArrayRef>,
    /// How a reader will decode it, unless a cast stores the values.
    decoding: Option<Arc<Decoding>>,
    check: Check,
}

/// What must be seen to hold of values that have been encoded.
#[derive(Clone, Copy)]
enum Check {
    Nothing,
    /// None has become NULL.
    Presence,
    /// They decode as they were.
    Equality,
}

impl Form {
    pub fn plain(stored: DataType, attributes: Attributes) -> Self {
        Self { stored, attributes, marker: None, decoding: None, check: Check::Nothing }
    }

    /// The form that these attributes make, unless a reader would then get another type than `given`.
    pub fn decoded(stored: DataType, mut attributes: Attributes, given: &Type, medium: Medium) -> Option<Self> {
        if matches!(medium, Medium::Zarr(_)) {
            widen_packing(&mut attributes, given);
        }
        let element = match stored {
            DataType::Utf8View => Element::VariableText { size: 1 },
            _ => numpy::by_name(&stored.to_string().to_lowercase(), Order::NATIVE)?,
        };
        let (fill, chunks) = (new_empty_array(&stored), Arc::new(fault!("it is not written yet")));
        let array = Array::computed(Path::new("").into(), Vec::new(), element, fill, chunks);
        let array = Array { attributes, is_netcdf: medium == Medium::NetCdf, ..array };
        let conventions = Conventions { raw: false, nan_as_null: false, fill_as_null: None };
        let mut decoding = Decoding::of_array(&array, None, conventions).ok()?;

        let Array { attributes, .. } = array;
        if *given == Type::CalendarTime(Calendar::Standard) && decoding.data_type == Type::TIMESTAMP {
            let calendar = attributes.text("calendar").map_or(Some(Calendar::Standard), Calendar::from_name);
            calendar.filter(|calendar| *calendar == Calendar::Standard)?;
            decoding.data_type = given.clone();
        }
        let read = &decoding.data_type;
        let is_alike = match given {
            _ if given.has_date() => read.has_date() && read.calendar() == given.calendar(),
            Type::Boolean | Type::HugeInt => read.is_integer(),
            _ => read.physical() == given.physical(),
        };
        let is_number = |attribute: &Attribute| !attribute.numbers.first().is_some_and(|it| it.as_f64().is_nan());
        let is_marked = ["_FillValue", "missing_value"].iter().any(|name| attributes.get(name).is_some_and(is_number));
        let marker = if is_marked { Some(decoding.missing_value()?.clone()) } else { None };
        is_alike.then(|| Self { stored, attributes, marker, decoding: Some(decoding.into()), check: Check::Equality })
    }

    /// The same, for times in whole units of our own choice, which are right if they can be encoded at all.
    pub fn unchecked(self) -> Self {
        Self { check: Check::Nothing, ..self }
    }

    /// That of an array in a store. What is added to a packed one is rounded, as what it has was.
    pub fn of_variable(Variable { array, decoding, .. }: &Variable) -> Self {
        let stored = if array.element == Element::Boolean { DataType::Int8 } else { array.element.data_type() };
        Self {
            marker: decoding.missing_value().cloned(),
            check: if decoding.is_packed() { Check::Presence } else { Check::Equality },
            decoding: (!decoding.changes_nothing()).then(|| decoding.clone().keeping_nan().into()),
            ..Self::plain(stored, Attributes::default())
        }
    }

    /// Whether it stores values by a cast.
    pub fn is_plain(&self) -> bool {
        self.decoding.is_none()
    }

    /// The values in the stored type, if that has room for them. NULL stays NULL.
    pub fn encode(&self, values: &ArrayRef) -> Option<ArrayRef> {
        match &self.decoding {
            Some(decoding) => decoding.encode(values, &self.stored),
            None if *values.data_type() == self.stored => Some(values.clone()),
            None => values::strictly(values, &self.stored),
        }
    }

    /// Like [`Self::encode`], if they will also read back.
    pub fn encode_checked(&self, values: &ArrayRef) -> Option<ArrayRef> {
        self.encode(values).filter(|stored| match (&self.decoding, self.check) {
            (Some(decoding), Check::Presence) => decoding.masks_none(stored),
            (Some(decoding), Check::Equality) => decoding.restores(stored, values),
            _ => true,
        })
    }
}

/// JSON has only doubles, so in Zarr a mark of our own says that values unpack in 32 bits.
fn widen_packing(attributes: &mut Attributes, given: &Type) {
    let mut is_packed = false;
    for factor in attributes.0.iter_mut().filter(|it| matches!(it.name.as_str(), "scale_factor" | "add_offset")) {
        is_packed = true;
        if factor.is_32_bit() {
            factor.kind = AttributeKind::Numbers(DataType::Float64);
        }
    }
    if is_packed && given.physical() == DataType::Float32 {
        attributes.set(Attribute::of_text(OWN_TYPE, "float"));
    }
}
