//! Turns each node of a plan into a pipeline, running blocking operators on the way.

use hashbrown::{HashMap, HashSet};
use querna_expr::{Batch, Column, Expr, Symbol};
use querna_plan::{Plan, PlanProperties, SharedId};
use querna_source::{Error, Result, Serial};

use crate::concat::concat;
use crate::context::Context;
use crate::cutoff::Cutoff;
use crate::device::Placement;
use crate::explain::Profile;
use crate::key_filter::KeyFilter;
use crate::pipeline::Pipeline;
use crate::recursion::Recursion;
use crate::spill::Store;
use crate::steps::Filter;
use crate::{aggregate, join, limit, order, scan};

/// What an operator asks of its input.
#[derive(Clone, Default)]
pub(crate) struct Demand {
    /// The columns that it reads. The input may give more, in any order.
    pub(crate) columns: HashSet<Symbol>,
    /// A join above will drop the rows that fail these, so the input may.
    pub(crate) filters: Vec<KeyFilter>,
    /// A sort above will drop the rows beyond this, so the input may. Its morsels may then be read in any order.
    pub(crate) cutoff: Option<Cutoff>,
    /// It reads no more rows than this. Only a scan is told.
    pub(crate) limit: Option<usize>,
    /// Whether it takes weighted rows.
    pub(crate) weighted: bool,
}

impl Demand {
    pub(crate) fn of(columns: &[Symbol]) -> Self {
        Self { columns: columns.iter().cloned().collect(), ..Self::default() }
    }

    /// Also asks for what these expressions read. A volatile one must see each row by itself.
    pub(crate) fn reading<'a>(mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        for expr in exprs {
            self.columns.extend(expr.symbols().cloned());
            self.weighted &= !expr.is_volatile();
        }
        self
    }

    /// Those of `columns` that are asked for.
    pub(crate) fn among(&self, columns: &[Symbol]) -> Vec<Symbol> {
        columns.iter().filter(|symbol| self.columns.contains(*symbol)).cloned().collect()
    }

    /// The filters on those of `columns` that only pass an input column on, as filters on that column.
    pub(crate) fn filters_below(&self, columns: &[(Symbol, Expr)]) -> Vec<KeyFilter> {
        let below = |filter: &KeyFilter| filter.on(&columns.iter().find(|(symbol, _)| *symbol == filter.symbol)?.1);
        self.filters.iter().filter_map(below).collect()
    }
}

/// The rows of each `WITH`, and of the last round of each recursion, that is in sight.
pub(crate) type Shared = HashMap<SharedId, Store>;

/// The rows of a plan that an operator has made for its own use.
pub(crate) fn run(context: &Context, plan: &Plan) -> Result<Pipeline> {
    Planner::new(context, &PlanProperties::of(plan), Placement::default(), None).whole(plan)
}

pub(crate) struct Planner<'a> {
    context: &'a Context,
    pub(crate) properties: &'a PlanProperties<'a>,
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub(crate) placement: Placement,
    profile: Option<&'a mut Profile>,
    pub(crate) shared: Shared,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(
        context: &'a Context,
        properties: &'a PlanProperties<'a>,
        placement: Placement,
        profile: Option<&'a mut Profile>,
    ) -> Self {
        Self { context, properties, placement, profile, shared: HashMap::new() }
    }

    /// A pipeline for exactly the plan's output.
    pub(crate) fn whole(&mut self, plan: &Plan) -> Result<Pipeline> {
        let output = plan.output();
        self.pipeline(plan, Demand::of(&output))?.select(&output)
    }

    /// A pipeline for the demanded columns and no others, for an operator that keeps its input.
    pub(crate) fn exactly(&mut self, plan: &Plan, demand: Demand) -> Result<Pipeline> {
        let columns = demand.among(&plan.output());
        self.pipeline(plan, demand)?.select(&columns)
    }

    pub(crate) fn pipeline(&mut self, plan: &Plan, demand: Demand) -> Result<Pipeline> {
        let Some(profile) = &mut self.profile else { return self.operator(self.context, plan, demand) };
        let context = Context { meter: profile.meter(plan), ..self.context.clone() };
        Ok(self.operator(&context, plan, demand)?.metered(&context.meter))
    }

    /// The meter of a node that does not pass through [`pipeline`](Self::pipeline).
    #[cfg(feature = "cuda")]
    pub(crate) fn meter(&mut self, plan: &Plan) -> crate::explain::Meter {
        self.profile.as_mut().map(|profile| profile.meter(plan)).unwrap_or_default()
    }

    fn operator(&mut self, context: &Context, plan: &Plan, demand: Demand) -> Result<Pipeline> {
        #[cfg(feature = "cuda")]
        if let Some(rows) = crate::device::run(self, context, plan, &demand)? {
            return Ok(rows);
        }
        match plan {
            Plan::Scan(table) => scan::scan(context, table, demand),
            Plan::Values { columns, rows } => values(context, columns, rows),
            Plan::Filter { input, conditions } => {
                let input = self.pipeline(input, demand.clone().reading(conditions))?;
                let output = demand.among(&input.columns);
                let filter = Filter::new(&Expr::all(conditions.iter().cloned()), &input.columns, &output)?;
                Ok(input.then(output, filter))
            }
            Plan::Project { input, columns } => self.project(input, columns, &demand),
            Plan::Join(node) => join::join(self, context, node, demand),
            Plan::Aggregate { input, keys, aggregates } => {
                aggregate::aggregate(self, context, input, keys, aggregates, &demand)
            }
            Plan::Window(node) => {
                let kept = demand.among(&node.input.output());
                order::window(
                    context,
                    self.properties,
                    self.exactly(&node.input, Demand::of(&kept).reading(plan.exprs()))?,
                    node,
                    kept,
                )
            }
            Plan::Sort { input, keys, limit } => {
                let cutoff = order::cutoff(keys, *limit);
                let below = Demand { columns: demand.columns, cutoff: cutoff.clone(), ..Demand::default() };
                order::sort(context, self.exactly(input, below.reading(plan.exprs()))?, keys, *limit, cutoff.as_ref())
            }
            Plan::Limit { input, offset, limit } => {
                let wanted =
                    limit.filter(|_| matches!(**input, Plan::Scan(_))).map(|rows| rows.saturating_add(*offset));
                let input =
                    self.pipeline(input, Demand { columns: demand.columns, limit: wanted, ..Demand::default() })?;
                Ok(limit::limit(context, input, *offset, *limit))
            }
            Plan::Union { inputs, columns } => {
                inputs.iter().try_fold(Pipeline::empty(demand.among(columns)), |union, input| {
                    let renamed =
                        columns.iter().cloned().zip(input.output().iter().map(Expr::column)).collect::<Vec<_>>();
                    Ok(union.chain(self.project(input, &renamed, &demand)?))
                })
            }
            Plan::Unnest { input, lists } => {
                let kept = demand.among(&input.output());
                crate::unnest::unnest(context, self.pipeline(input, demand.reading(plan.exprs()))?, kept, lists)
            }
            Plan::Recursive { id, inputs, columns, distinct } => {
                let [first, step] = &**inputs;
                Recursion::new(context, self.shared.clone(), *id, step, columns, *distinct)?.rounds(self.whole(first)?)
            }
            Plan::Previous { id, columns } => {
                let rows = self.shared.get(id).ok_or_else(|| Error::internal("a round has no recursion"))?;
                Ok(Pipeline::empty(columns.clone()).chain(rows.clone().into_pipeline(context)))
            }
            Plan::With { id, definition, input } => {
                let rows = Store::collect(context, self.whole(definition)?, "a shared subquery")?;
                self.shared.insert(*id, rows);
                self.pipeline(input, demand)
            }
            Plan::Reference { id, columns } => {
                let rows = self.shared.get(id).ok_or_else(|| Error::internal("a reference has no WITH"))?;
                let renamed = columns.iter().map(|(symbol, defined)| (symbol.clone(), Expr::column(defined)));
                rows.clone().into_pipeline(context).project(renamed)
            }
        }
    }

    fn project(&mut self, input: &Plan, columns: &[(Symbol, Expr)], demand: &Demand) -> Result<Pipeline> {
        let wanted = columns.iter().filter(|(symbol, _)| demand.columns.contains(symbol));
        let below = Demand {
            columns: HashSet::new(),
            filters: demand.filters_below(columns),
            cutoff: demand.cutoff.as_ref().and_then(|cutoff| cutoff.below(columns)),
            limit: None,
            weighted: demand.weighted,
        };
        self.pipeline(input, below.reading(wanted.clone().map(|(_, expr)| expr)))?.project(wanted.cloned())
    }
}

fn values(context: &Context, columns: &[Symbol], rows: &[Vec<Expr>]) -> Result<Pipeline> {
    let column = |(index, symbol): (usize, &Symbol)| {
        let cell = |row: &Vec<Expr>| Ok(Column::Flat(row[index].evaluate_constant()?.array().clone()));
        let cells = rows.iter().map(cell).collect::<Result<Vec<_>>>()?;
        concat(&Serial, &symbol.data_type().physical(), &cells.iter().collect::<Vec<_>>())
    };
    let all = Batch::new(columns.iter().enumerate().map(column).collect::<Result<_>>()?, rows.len());
    Ok(Store::of(columns.to_vec(), [all], context.reserve("VALUES")).into_pipeline(context))
}
