//! Maps, unions and unnamed structs, and the types in which nested values meet.
//!
//! A union is held as a struct: an ENUM of its members' names, and then the members, of which all but that one are NULL.
//! So it compares by its tag first. The fields of such a struct, and of an unnamed one, say what they are.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields};

use super::Type::{self, *};
use crate::cast::position_of;
use crate::{Error, Result};

const ROLE: &str = "querna:role";
const TAG: &str = "tag";
const UNNAMED: &str = "unnamed";

fn with_role(mut field: Field, role: &str) -> Field {
    field.metadata_mut().extend([(ROLE, role)]);
    field
}

fn has_role(field: &Field, role: &str) -> bool {
    field.metadata().get(ROLE).is_some_and(|given| given == role)
}

impl Type {
    /// `MAP(key, value)`.
    pub fn map(key: &Type, value: &Type) -> Self {
        let pair = DataType::Struct(vec![key.field("key").with_nullable(false), value.field("value")].into());
        Map(Arc::new(Field::new("entries", pair, false)), false)
    }

    /// The types of a map's keys and of its values.
    pub fn entry(&self) -> Option<[Type; 2]> {
        let Map(entries, _) = self else { return None };
        let DataType::Struct(pair) = entries.data_type() else { return None };
        Some([Self::of(pair.first()?), Self::of(pair.get(1)?)])
    }

    /// A struct whose fields have no names in SQL. In Arrow they are `element1`, `element2` and so on.
    pub fn tuple(items: impl IntoIterator<Item = Type>) -> Self {
        let field = |(item, number): (Type, usize)| with_role(item.field(format!("element{number}")), UNNAMED);
        Struct(items.into_iter().zip(1..).map(field).collect())
    }

    /// Whether this is a struct whose fields have no names.
    pub fn is_tuple(&self) -> bool {
        matches!(self, Struct(fields) if fields.first().is_some_and(|field| has_role(field, UNNAMED)))
    }

    /// A struct of these fields, whose names must differ.
    pub fn structure(fields: Fields) -> Result<Self> {
        check_names(&fields, "a struct cannot have two fields")?;
        Ok(Struct(fields))
    }

    /// `UNION(name type, ...)`.
    pub fn union(members: &[FieldRef]) -> Result<Self> {
        check_names(members, "a union cannot have two members")?;
        if !(1..=255).contains(&members.len()) {
            return Err(Error::Type("a union has 1 to 255 members".into()));
        }
        let mut name = TAG.to_owned();
        while position_of(members, &name).is_some() {
            name.insert(0, '_');
        }
        let tag = Self::enumeration(members.iter().map(|member| member.name().as_str()))?.field(name);
        Ok(Union([with_role(tag, TAG).into()].into_iter().chain(members.iter().cloned()).collect()))
    }

    /// The members of a union.
    pub fn members(&self) -> Option<&[FieldRef]> {
        if let Union(fields) = self { fields.get(1..) } else { None }
    }

    /// The struct of these fields, or the union that they hold.
    pub(super) fn of_fields(fields: Fields) -> Self {
        let names = || fields[1..].iter().map(|member| member.name().as_str());
        match fields.first().filter(|first| has_role(first, TAG)).map(|tag| Self::of(tag)) {
            Some(Enum(labels)) if (2..=256).contains(&fields.len()) && labels.iter().eq(names()) => Union(fields),
            _ => Struct(fields),
        }
    }

    /// The member of a union that a value of `value` becomes: the one of its type, or else the one that suits it best.
    pub(crate) fn member_for(&self, value: &Type) -> Option<usize> {
        let costs: Vec<_> = self.members()?.iter().map(|member| implicit_cost(value, &Self::of(member))).collect();
        let least = costs.iter().flatten().min().copied()?;
        let mut best = (0..costs.len()).filter(|&member| costs[member] == Some(least));
        best.next().filter(|_| best.next().is_none())
    }
}

fn check_names(fields: &[FieldRef], fault: &str) -> Result<()> {
    let mut seen = hashbrown::HashSet::new();
    match fields.iter().find(|field| !seen.insert(field.name().to_ascii_lowercase())) {
        Some(field) => Err(Error::Type(format!("{fault} named {}", field.name()))),
        None => Ok(()),
    }
}

/// How far `to` is from `from`, by DuckDB's preferences, if that needs no explicit cast.
fn implicit_cost(from: &Type, to: &Type) -> Option<u32> {
    let from = from.computed();
    Some(match (from, to) {
        _ if from == to => 0,
        (Decimal(..), Decimal(..)) => 1,
        (Boolean, _) | (_, Json) if to.members().is_none() => return None,
        (Struct(from), Struct(to)) if from.len() != to.len() => return None,
        (_, Union(_)) if from.members().is_none() => {
            let member = &to.members()?[to.member_for(from)?];
            return implicit_cost(from, &Type::of(member));
        }
        _ if to.common(from).as_ref() != Some(to) => return None,
        (_, Int64) => 2,
        (_, Int32) => 3,
        (_, HugeInt) => 4,
        (_, Float64) => 5,
        (_, Decimal(..)) => 6,
        _ => 7,
    })
}

/// The type in which a nested type meets another, given that in which any two of their parts do.
pub(crate) fn common_nested(a: &Type, b: &Type, meet: fn(&Type, &Type) -> Option<Type>) -> Option<Type> {
    Some(match (a, b) {
        (Struct(a_fields), Struct(b_fields)) if a.is_tuple() || b.is_tuple() => {
            let pairs = (a_fields.len() == b_fields.len()).then(|| a_fields.iter().zip(b_fields))?;
            let types = pairs.map(|(a, b)| meet(&Type::of(a), &Type::of(b))).collect::<Option<Vec<_>>>()?;
            match [(a, a_fields), (b, b_fields)].into_iter().find(|(either, _)| !either.is_tuple()) {
                Some((_, named)) => Struct(types.iter().zip(named).map(|(part, it)| part.field(it.name())).collect()),
                None => Type::tuple(types),
            }
        }
        (Struct(a), Struct(b)) => Struct(united(a, b, meet)?.into()),
        (Union(_), Union(_)) => Type::union(&united(a.members()?, b.members()?, meet)?).ok()?,
        (Union(_), value) => a.member_for(value).map(|_| a.clone())?,
        (Map(..), Map(..)) => {
            let ([a_key, a_value], [b_key, b_value]) = (a.entry()?, b.entry()?);
            Type::map(&meet(&a_key, &b_key)?, &meet(&a_value, &b_value)?)
        }
        (FixedSizeList(_, length), FixedSizeList(_, other)) if length == other => {
            Type::array(&meet(&a.item()?, &b.item()?)?, *length)
        }
        _ => Type::list(&meet(&a.item()?, &b.item()?)?),
    })
}

/// The fields of `a`, and then those of `b` that it lacks.
fn united(a: &[FieldRef], b: &[FieldRef], meet: fn(&Type, &Type) -> Option<Type>) -> Option<Vec<FieldRef>> {
    let own = a.iter().map(|field| {
        let twin = position_of(b, field.name()).map_or(Null, |position| Type::of(&b[position]));
        Some(meet(&Type::of(field), &twin)?.field(field.name()).into())
    });
    let others = b.iter().filter(|field| position_of(a, field.name()).is_none());
    own.chain(others.map(|field| Some(Type::of(field).field(field.name()).into()))).collect()
}
