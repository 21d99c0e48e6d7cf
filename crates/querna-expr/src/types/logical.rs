//! The type of a value as SQL sees it, and its one physical form.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, TimeUnit};
use querna_time::Calendar;

use super::field::{held, is_held_as_given};
use super::uhugeint::ANY_INTEGER;
use super::{INTERVAL, Labels, decimal};

/// The type of a value. It prints as SQL spells it, and parses from that.
///
/// ```
/// use querna_expr::Type;
///
/// assert_eq!("uuid[]".parse::<Type>()?, Type::list(&Type::Uuid));
/// assert_eq!(Type::from(arrow::datatypes::DataType::LargeUtf8).to_string(), "VARCHAR");
/// # Ok::<(), querna_expr::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// The type of a bare `NULL`.
    Null,
    /// `BOOLEAN`.
    Boolean,
    /// `TINYINT`.
    Int8,
    /// `SMALLINT`.
    Int16,
    /// `INTEGER`.
    Int32,
    /// `BIGINT`.
    Int64,
    /// `HUGEINT`: a signed integer of 128 bits.
    HugeInt,
    /// `UTINYINT`.
    UInt8,
    /// `USMALLINT`.
    UInt16,
    /// `UINTEGER`.
    UInt32,
    /// `UBIGINT`.
    UInt64,
    /// `UHUGEINT`. Only some operators keep its 128 bits, so it counts as neither an integer nor numeric.
    UHugeInt,
    /// `FLOAT`.
    Float32,
    /// A `FLOAT` that is a coordinate of a grid, and so is compared with other numbers in 32 bits.
    Coordinate,
    /// `DOUBLE`.
    Float64,
    /// `DECIMAL(precision, scale)`, of up to 38 digits.
    Decimal(u8, i8),
    /// A decimal of 256 bits from a file. It is computed with as a `DOUBLE`.
    WideDecimal(u8, i8),
    /// `VARCHAR`.
    Text,
    /// `JSON`.
    Json,
    /// `ENUM`.
    Enum(Arc<Labels>),
    /// `BIT`.
    Bit,
    /// `BLOB`.
    Blob,
    /// A `BLOB` of so many bytes.
    FixedBlob(i32),
    /// `UUID`.
    Uuid,
    /// `DATE`.
    Date,
    /// `TIME`.
    Time(TimeUnit),
    /// `TIME WITH TIME ZONE`.
    TimeTz,
    /// `TIMESTAMP`, or with a zone `TIMESTAMP WITH TIME ZONE`.
    Timestamp(TimeUnit, Option<Arc<str>>),
    /// A timestamp in one of the calendars of climate models, such as `TIMESTAMP_360_DAY`.
    CalendarTime(Calendar),
    /// `INTERVAL`.
    Interval,
    /// An `INTERVAL` that is only a length of time.
    Duration(TimeUnit),
    /// A list. The field of its items carries their type: see [`Type::of`].
    List(FieldRef),
    /// A list with offsets of 64 bits.
    LargeList(FieldRef),
    /// A list of so many items.
    FixedSizeList(FieldRef, i32),
    /// `STRUCT`. Each field carries its type: see [`Type::of`].
    Struct(Fields),
    /// `MAP`: the field of its entries, and whether Arrow calls their keys sorted. See [`Type::entry`].
    Map(FieldRef, bool),
    /// `UNION`: the field of its tag, and then its [`Type::members`].
    Union(Fields),
    /// An Arrow type that SQL has no name for. Its values pass through a query as they are.
    Other(Arc<DataType>),
}

use Type::*;

impl Type {
    /// `TIME`.
    pub const TIME: Self = Time(TimeUnit::Microsecond);
    /// `TIMESTAMP`.
    pub const TIMESTAMP: Self = Timestamp(TimeUnit::Microsecond, None);

    /// `TIMESTAMP WITH TIME ZONE`: an instant, labelled with UTC.
    pub fn timestamp_tz() -> Self {
        Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
    }

    /// A list of `item`s.
    pub fn list(item: &Type) -> Self {
        List(item.field(Field::LIST_FIELD_DEFAULT_NAME).into())
    }

    /// A list of so many `item`s.
    pub fn array(item: &Type, length: i32) -> Self {
        FixedSizeList(item.field(Field::LIST_FIELD_DEFAULT_NAME).into(), length)
    }

    /// The type of a list's items.
    pub fn item(&self) -> Option<Type> {
        let (List(item) | LargeList(item) | FixedSizeList(item, _)) = self else { return None };
        Some(Self::of(item))
    }

    /// The type of the arrays that hold values of this type within the engine.
    pub fn physical(&self) -> DataType {
        match self {
            Null => DataType::Null,
            Boolean => DataType::Boolean,
            Int8 => DataType::Int8,
            Int16 => DataType::Int16,
            Int32 => DataType::Int32,
            Int64 => DataType::Int64,
            UInt8 => DataType::UInt8,
            UInt16 => DataType::UInt16,
            UInt32 => DataType::UInt32,
            UInt64 => DataType::UInt64,
            Float32 => DataType::Float32,
            Float64 => DataType::Float64,
            Decimal(precision, scale) => decimal(*precision, *scale),
            WideDecimal(precision, scale) => DataType::Decimal256(*precision, *scale),
            Text => DataType::Utf8View,
            Blob => DataType::BinaryView,
            FixedBlob(bytes) => DataType::FixedSizeBinary(*bytes),
            Date => DataType::Date32,
            Time(unit @ (TimeUnit::Second | TimeUnit::Millisecond)) => DataType::Time32(*unit),
            Time(unit) => DataType::Time64(*unit),
            Timestamp(unit, zone) => DataType::Timestamp(*unit, zone.clone()),
            Interval => INTERVAL,
            Duration(unit) => DataType::Duration(*unit),
            List(item) => DataType::List(item.clone()),
            LargeList(item) => DataType::LargeList(item.clone()),
            FixedSizeList(item, length) => DataType::FixedSizeList(item.clone(), *length),
            Struct(fields) | Union(fields) => DataType::Struct(fields.clone()),
            Map(entries, is_sorted) => DataType::Map(entries.clone(), *is_sorted),
            Other(data_type) => DataType::clone(data_type),
            _ => self.rules().map_or(DataType::Null, |rules| rules.physical()),
        }
    }

    /// The type to cast to before a library that knows only Arrow's types writes values as text. At any depth, it has
    /// text or a wider number in place of each type that its physical form would misspell.
    pub fn spellable(&self) -> Type {
        match self {
            HugeInt | UHugeInt => ANY_INTEGER,
            List(item) | LargeList(item) | FixedSizeList(item, _) => {
                let (own, spellable) = (Self::of(item), Self::of(item).spellable());
                if own == spellable { self.clone() } else { Self::list(&spellable) }
            }
            Struct(fields) => {
                let spellable = |field: &FieldRef| Self::of(field).spellable();
                if fields.iter().all(|field| Self::of(field) == spellable(field)) {
                    return self.clone();
                }
                Struct(fields.iter().map(|field| spellable(field).field(field.name())).collect())
            }
            other if other.computed().is_plain() => other.clone(),
            _ => Text,
        }
    }

    /// Whether the physical form says all there is to say about the type, any items or fields apart.
    pub fn is_plain(&self) -> bool {
        self.rules().is_none()
    }

    /// Whether this is the type of a bare `NULL`.
    pub fn is_null(&self) -> bool {
        matches!(self, Null)
    }

    /// Whether this is an integer with a sign.
    pub fn is_signed_integer(&self) -> bool {
        matches!(self, Int8 | Int16 | Int32 | Int64 | HugeInt)
    }

    /// Whether this is an integer with no sign.
    pub fn is_unsigned_integer(&self) -> bool {
        matches!(self, UInt8 | UInt16 | UInt32 | UInt64)
    }

    /// Whether this is an integer, of up to 128 bits.
    pub fn is_integer(&self) -> bool {
        self.is_signed_integer() || self.is_unsigned_integer()
    }

    /// Whether this is a binary floating-point number.
    pub fn is_floating(&self) -> bool {
        matches!(self, Float32 | Coordinate | Float64)
    }

    /// Whether this is an integer, a float or a decimal.
    pub fn is_numeric(&self) -> bool {
        self.is_integer() || self.is_floating() || matches!(self, Decimal(..) | WideDecimal(..))
    }

    /// Whether this is a date, a time, a timestamp or an interval.
    pub fn is_temporal(&self) -> bool {
        matches!(self, Date | Time(_) | Timestamp(..) | CalendarTime(_) | Interval | Duration(_))
    }

    /// Whether this is VARCHAR, or a type that passes for it.
    pub fn is_textual(&self) -> bool {
        matches!(self, Text | Json | Enum(_))
    }

    /// Whether this is a list.
    pub fn is_list(&self) -> bool {
        matches!(self, List(_) | LargeList(_) | FixedSizeList(..))
    }

    /// Whether values of this type hold other values.
    pub fn is_nested(&self) -> bool {
        self.is_list()
            || matches!(self, Struct(_) | Map(..) | Union(_))
            || matches!(self, Other(data_type) if data_type.is_nested())
    }
}

/// The type of a bare Arrow array, whatever its layout. Only a field can name more: see [`Type::of`].
impl From<&DataType> for Type {
    fn from(data_type: &DataType) -> Self {
        use DataType as Arrow;
        match data_type {
            Arrow::Null => Null,
            Arrow::Boolean => Boolean,
            Arrow::Int8 => Int8,
            Arrow::Int16 => Int16,
            Arrow::Int32 => Int32,
            Arrow::Int64 => Int64,
            Arrow::UInt8 => UInt8,
            Arrow::UInt16 => UInt16,
            Arrow::UInt32 => UInt32,
            Arrow::UInt64 => UInt64,
            Arrow::Float16 | Arrow::Float32 => Float32,
            Arrow::Float64 => Float64,
            Arrow::Decimal32(p, s) | Arrow::Decimal64(p, s) | Arrow::Decimal128(p, s) => Decimal(*p, *s),
            Arrow::Decimal256(precision, scale) => WideDecimal(*precision, *scale),
            Arrow::Utf8 | Arrow::LargeUtf8 | Arrow::Utf8View => Text,
            Arrow::Binary | Arrow::LargeBinary | Arrow::BinaryView => Blob,
            Arrow::FixedSizeBinary(bytes) => FixedBlob(*bytes),
            Arrow::Date32 | Arrow::Date64 => Date,
            Arrow::Time32(unit) | Arrow::Time64(unit) => Time(*unit),
            Arrow::Timestamp(unit, zone) => Timestamp(*unit, zone.clone()),
            Arrow::Interval(_) => Interval,
            Arrow::Duration(unit) => Duration(*unit),
            Arrow::List(item) | Arrow::ListView(item) => List(held(item)),
            Arrow::LargeList(item) | Arrow::LargeListView(item) => LargeList(held(item)),
            Arrow::FixedSizeList(item, length) => FixedSizeList(held(item), *length),
            Arrow::Struct(fields) if fields.iter().all(is_held_as_given) => Self::of_fields(fields.clone()),
            Arrow::Struct(fields) => Self::of_fields(fields.iter().map(held).collect()),
            Arrow::Map(entries, is_sorted) => Map(held(entries), *is_sorted),
            Arrow::Dictionary(_, values) => values.as_ref().into(),
            Arrow::RunEndEncoded(_, values) => values.data_type().into(),
            Arrow::Union(..) => Other(data_type.clone().into()),
        }
    }
}

impl From<DataType> for Type {
    fn from(data_type: DataType) -> Self {
        Self::from(&data_type)
    }
}

impl From<&Type> for Type {
    fn from(data_type: &Type) -> Self {
        data_type.clone()
    }
}
