//! How a dataframe was made, which is bound anew whenever its files may have changed or it serves as a view.

use std::sync::Arc;

use querna_plan::Plan;
use querna_sql::frame::{FrameStep, apply};
use querna_sql::{BoundStatement, Clue, ParameterValues, Reason, limits};

use crate::binding::{Origin, Reading, Surroundings};

pub(crate) struct Recipe {
    pub origin: Origin,
    source: Source,
    /// How many steps lie on top of one another.
    depth: usize,
}

pub(crate) enum Source {
    /// Rows that the host has given.
    Plan(Plan),
    /// Arrays that the host has given.
    #[cfg_attr(not(feature = "arrays"), expect(dead_code))]
    Arrays(Plan),
    Sql(String, ParameterValues),
    Table(String),
    Files(Reading),
    Step(Arc<Recipe>, FrameStep),
    /// A step that takes a second dataframe.
    Pair([Arc<Recipe>; 2], Box<dyn Fn(Plan) -> FrameStep + Send + Sync>),
}

impl Recipe {
    pub fn new(origin: Origin, source: Source) -> Arc<Self> {
        let depth = match &source {
            Source::Step(input, _) => input.depth + 1,
            Source::Pair([left, right], _) => left.depth.max(right.depth) + 1,
            _ => 0,
        };
        Arc::new(Self { origin, source, depth })
    }

    /// Keeps binding and dropping within their stack. Only steps that add nothing to a plan come so far.
    pub fn is_too_deep(&self) -> bool {
        self.depth > 2 * limits::PLAN_DEPTH
    }

    pub fn is_arrays(&self) -> bool {
        matches!(self.source, Source::Arrays(_))
    }

    /// Its plan, with symbols of its own.
    pub fn bind(&self, around: Surroundings) -> querna_sql::Result<Plan> {
        self.bind_with(around, |_, input, below| input.bind(below))
    }

    /// Like [`bind`](Self::bind). `input` gives the plan of its first or second input.
    pub fn bind_with(
        &self,
        around: Surroundings,
        input: impl Fn(usize, &Recipe, Surroundings) -> querna_sql::Result<Plan>,
    ) -> querna_sql::Result<Plan> {
        let clue = match &self.source {
            Source::Sql(sql, parameters) => Some(Clue::Sql(sql, parameters)),
            Source::Step(_, FrameStep::Filter(condition)) => Some(Clue::Filter(condition)),
            _ => None,
        };
        let lookup = around.lookup(&self.origin, clue);
        self.origin.zone.enter(|| match &self.source {
            Source::Plan(plan) | Source::Arrays(plan) => {
                lookup.note_memory();
                Ok(plan.with_fresh_symbols())
            }
            // A place would be one in a text that the caller no longer has at hand.
            Source::Sql(sql, parameters) => match querna_sql::bind(sql, parameters, &lookup) {
                Ok(Some(BoundStatement::Query(plan))) => Ok(plan),
                Ok(_) => Err(querna_source::Error::internal("a dataframe's statement is no query").into()),
                Err(error) => Err(error.into_cause().into()),
            },
            Source::Table(name) => querna_sql::table(name, &lookup),
            Source::Files(reading) => lookup.read(reading).unwrap_or_else(|| Err(unknown_format(reading))),
            Source::Step(only, step) => apply(input(0, only, lookup.below())?, step.clone(), &lookup),
            Source::Pair([left, right], step) => {
                apply(input(0, left, lookup.below())?, step(input(1, right, lookup.below())?), &lookup)
            }
        })
    }
}

pub(crate) fn unknown_format(reading: &Reading) -> querna_sql::Error {
    let (Reading::Path(name, _) | Reading::Call(name, ..)) = reading;
    Reason::Invalid(format!("the format of '{name}' is not one that querna reads")).into()
}
