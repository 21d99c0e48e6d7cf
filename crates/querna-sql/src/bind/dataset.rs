//! Groups of arrays in `FROM`, whose rows span the dimensions of what their `SELECT` names.

use querna_expr::Expr;
use querna_plan::{Naming, Plan};

use super::scope::{Field, Scope};
use super::{Binder, pass};
use crate::Result;

impl Binder<'_> {
    /// Puts every array in reach, if `plan` scans a group of them. `scope` has the columns of its main table.
    pub(super) fn offer_arrays(&mut self, plan: &mut Plan, scope: &mut Scope) {
        let Some(naming) = Naming::start(plan) else { return };
        let table = scope.fields().first().and_then(|field| field.table.clone());
        scope.extend(naming.other_columns().iter().map(|column| Field {
            table: table.clone(),
            is_in_star: false,
            ..Field::unqualified(column.name(), Expr::column(column))
        }));
        self.datasets.push(naming);
    }

    /// Binds one `SELECT`, and then gives each group of arrays in its `FROM` its rows.
    pub(super) fn with_datasets(&mut self, bind: impl FnOnce(&mut Self) -> Result<Plan>) -> Result<Plan> {
        let outer = self.datasets.len();
        let plan = bind(self);
        let (own, mut plan) = (self.datasets.split_off(outer), plan?);
        own.into_iter().try_for_each(|naming| naming.settle(&mut plan))?;
        Ok(plan)
    }

    /// The columns of `*` or of `table.*`. To ask for them is to ask for the main table of a group of arrays.
    pub(super) fn starred_fields(&mut self, table: Option<&str>) -> Vec<Field> {
        let fields = self.block.scope.fields().iter().filter(|field| field.is_in_star && field.is_in(table));
        let fields: Vec<_> = fields.cloned().collect();
        for naming in &mut self.datasets {
            fields.iter().for_each(|field| naming.star(&field.value));
        }
        fields
    }
}

/// A dataframe of a group of arrays is its main table, also as a view.
pub(super) fn with_fixed_rows(plan: Plan) -> Plan {
    match &plan {
        Plan::Scan(scan) if scan.source.dataset().is_some() => {
            let columns = pass(&plan.output());
            plan.project(columns)
        }
        _ => plan,
    }
}
