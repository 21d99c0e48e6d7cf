//! `SET TimeZone`, as statements and their results meet it.

use std::sync::Arc;

use querna_expr::{Expr, SessionZone, Symbol};
use querna_plan::Plan;

use crate::Session;

/// The session's zone when a statement or a part of a dataframe was made, if one had been set.
#[derive(Clone)]
pub(crate) struct OriginZone(Option<SessionZone>);

impl OriginZone {
    pub fn of(session: &Session) -> Self {
        Self(session.configuration().read().zone.clone())
    }

    /// Runs `work`, and the expressions that it builds compute in this zone.
    pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.clone().unwrap_or_default().enter(work)
    }

    /// A plan whose instants are labelled with this zone, so that whoever shows them does so in it.
    pub fn label(&self, plan: Arc<Plan>) -> querna_expr::Result<Arc<Plan>> {
        let Some(zone) = &self.0 else { return Ok(plan) };
        let columns = plan.output();
        if columns.iter().all(|column| zone.relabelled(column.data_type()).is_none()) {
            return Ok(plan);
        }
        let labelled = |column: Symbol| {
            let value = Expr::column(&column);
            let Some(data_type) = zone.relabelled(column.data_type()) else { return Ok((column, value)) };
            let value = value.cast(&data_type)?;
            Ok((Symbol::with_attributes(column.name(), data_type, column.attributes().clone()), value))
        };
        let columns = columns.into_iter().map(labelled).collect::<querna_expr::Result<_>>()?;
        Ok(Arc::new(Arc::unwrap_or_clone(plan).project(columns)))
    }
}
