//! The time zone in which instants are computed.
//!
//! Casts and kernels go by the zone that a type is labelled with. While a statement is bound, each instant that is
//! computed with is first labelled with the session's zone. So a plan says all there is to say, on any thread.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, TimeUnit};
use querna_time::TimeZone;

use crate::types::leaves::{children, with_leaf_fields};
use crate::{Error, Expr, Result, Type};

const UTC: &str = "UTC";

thread_local! {
    static CURRENT: RefCell<Option<SessionZone>> = const { RefCell::new(None) };
}

/// The value of `SET TimeZone`. The default is UTC.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SessionZone(Option<Arc<str>>);

impl SessionZone {
    /// By a name such as `Europe/Berlin`, in any letter case, or an offset such as `+05:30`.
    pub fn named(name: &str) -> Result<Self> {
        if is_utc(name) {
            return Ok(Self::default());
        }
        let label = named_zone(name)?.label();
        Ok(Self((!is_utc(&label)).then(|| label.into())))
    }

    /// The name that instants are labelled with.
    pub fn name(&self) -> &str {
        self.0.as_deref().unwrap_or(UTC)
    }

    /// Runs `work`, and the expressions that it builds on this thread compute in this zone.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Option<SessionZone>);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }

        let _outer = Restore(CURRENT.replace(Some(self.clone())));
        work()
    }

    /// The zone that this thread has entered.
    pub(crate) fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    /// A type with its instants, at any depth, labelled with this zone, unless all of them are.
    pub fn relabelled(&self, data_type: &Type) -> Option<Type> {
        fn is_foreign(data_type: &DataType, name: &str) -> bool {
            match data_type {
                DataType::Timestamp(_, Some(label)) => **label != *name,
                other => children(other).iter().any(|child: &FieldRef| is_foreign(child.data_type(), name)),
            }
        }
        let mut relabel = |leaf: &Field| match leaf.data_type() {
            DataType::Timestamp(unit, Some(_)) => {
                leaf.clone().with_data_type(DataType::Timestamp(*unit, Some(self.name().into())))
            }
            _ => leaf.clone(),
        };
        ((data_type.is_instant() || data_type.is_nested()) && is_foreign(&data_type.physical(), self.name()))
            .then(|| Type::of(&with_leaf_fields(&data_type.field(""), &mut relabel)))
    }
}

fn is_utc(label: &str) -> bool {
    [UTC, "Etc/UTC", "+00:00"].iter().any(|name| name.eq_ignore_ascii_case(label))
}

pub(crate) fn named_zone(name: &str) -> Result<TimeZone> {
    TimeZone::named(name).map_err(|unknown| Error::Value(unknown.to_string()))
}

impl Type {
    /// `TIMESTAMP WITH TIME ZONE`, labelled with the zone of the statement that is being bound.
    pub fn session_instant() -> Self {
        Self::Timestamp(TimeUnit::Microsecond, Some(SessionZone::current().unwrap_or_default().name().into()))
    }

    /// Whether this is a `TIMESTAMP WITH TIME ZONE`.
    pub fn is_instant(&self) -> bool {
        matches!(self, Self::Timestamp(_, Some(_)))
    }

    /// The zone of an instant, unless that is UTC.
    pub fn zone(&self) -> Option<TimeZone> {
        let Self::Timestamp(_, Some(label)) = self else { return None };
        if is_utc(label) { None } else { TimeZone::named(label).ok() }
    }

    /// The same type, with the zone of the statement that is being bound.
    pub(crate) fn in_session_zone(&self) -> Self {
        CURRENT.with_borrow(|zone| zone.as_ref()?.relabelled(self)).unwrap_or_else(|| self.clone())
    }
}

impl Expr {
    /// An instant, labelled with the zone of the statement that is being bound. Anything else stays as it is.
    pub(crate) fn in_session_zone(self) -> Result<Self> {
        if !self.data_type.is_instant() {
            return Ok(self);
        }
        let relabelled = self.data_type.in_session_zone();
        self.coerce(&relabelled)
    }
}
