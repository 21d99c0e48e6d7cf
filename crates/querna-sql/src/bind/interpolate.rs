//! `interpolate`, whose arguments name tables.

use querna_parser::tree::{Argument, ExprKind, Ident, ParsedExpr};
use querna_plan::Plan;
use querna_source::Options;

use super::Binder;
use crate::error::At;
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) fn interpolate(&mut self, arguments: &[Argument]) -> Result<Plan> {
        let (mut grids, mut targets, mut options) = (Vec::new(), Vec::new(), Options::new());
        for argument in arguments {
            match super::constant::named_argument(argument) {
                (None, value) => grids.push(self.table_argument(value).at(value.span)?),
                (Some(name), value) if name.is("onto") => targets.push(self.table_argument(value).at(value.span)?),
                (Some(name), value) => self.set_option(&mut options, name, Some(value))?,
            }
        }
        let (Ok([grid]), Ok([onto])) = (<[Plan; 1]>::try_from(grids), <[Plan; 1]>::try_from(targets)) else {
            return Err(Error::invalid("write interpolate(grid, onto => points or a grid, dims => [names])"));
        };
        self.catalog().interpolate(grid, onto, options)
    }

    /// A path, the name of a table or a view, or a query in brackets.
    fn table_argument(&mut self, value: &ParsedExpr) -> Result<Plan> {
        let plan = match (&value.kind, value.as_name()) {
            (ExprKind::Subquery(query), _) => self.query(query)?,
            (_, Some(name)) if self.macro_argument(name).is_none() => self.table(&name.clone().into())?,
            _ => {
                let name = self.constant(value, "a table's name", None)?;
                let name =
                    name.as_str().ok_or_else(|| Error::invalid("interpolate takes a path or a table's name here"))?;
                self.table(&Ident::new(name).into())?
            }
        };
        self.standing_alone(plan, "an argument of interpolate")
    }
}
