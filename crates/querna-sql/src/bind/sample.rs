//! `TABLESAMPLE` and `USING SAMPLE`.

use querna_expr::{Comparison, Expr, SortKey, Type};
use querna_parser::tree::{self, Sample};
use querna_plan::Plan;

use super::window::with_row_number;
use super::{Binder, named, pass};
use crate::{Error, Result};

const METHODS: [&str; 3] = ["bernoulli", "reservoir", "system"];

impl Binder<'_> {
    /// A share takes each row with that chance. A count takes the rows that draw the least numbers.
    pub(super) fn sample(&mut self, plan: Plan, Sample { size, is_percent, method, seed }: &Sample) -> Result<Plan> {
        if let Some(method) = method.as_ref().filter(|method| !METHODS.iter().any(|known| method.is(known))) {
            return Err(Error::unknown("method of sampling", &method.value, METHODS).at(method.span));
        }
        let columns = pass(&plan.output());
        let (plan, random) = match seed {
            Some(seed) => self.seeded(plan, seed)?,
            None => (plan, Expr::call("random", Vec::new())?),
        };
        let (draw, random) = named("draw", random);
        if *is_percent {
            let percent = self.constant(size, "a sample's size", Some(&Type::Float64))?.as_f64();
            let outside = || Error::invalid("a sample is from 0 to 100 percent").at(size.span);
            let percent = percent.filter(|percent| (0.0..=100.0).contains(percent)).ok_or_else(outside)?;
            let is_drawn = Expr::compare(Comparison::Less, random, Expr::literal(percent / 100.0))?;
            return Ok(plan.filter(vec![is_drawn]).project(columns));
        }
        let keys = vec![SortKey { expr: Expr::column(&draw), descending: false, nulls_first: false }];
        let input = Box::new(plan.project([columns.clone(), vec![(draw, random)]].concat()));
        let input = Box::new(Plan::Sort { input, keys, limit: None });
        Ok(Plan::Limit { input, offset: 0, limit: self.row_count(Some(size))? }.project(columns))
    }

    /// A number from 0 to below 1 for each row, which depends on the seed and the row's position alone.
    fn seeded(&mut self, plan: Plan, seed: &tree::ParsedExpr) -> Result<(Plan, Expr)> {
        const STEPS: i64 = 1 << 53;
        let seed = Expr::literal(self.constant(seed, "a sample's seed", Some(&Type::Int64))?);
        let (plan, position) = with_row_number(plan, Vec::new(), Vec::new());
        let bits =
            Expr::call("&", vec![Expr::call("spark_xxhash64", vec![seed, position])?, Expr::literal(STEPS - 1)])?;
        Ok((plan, Expr::call("/", vec![bits, Expr::literal(STEPS)])?))
    }
}
