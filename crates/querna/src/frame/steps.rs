//! The steps that make one dataframe from another.

use std::sync::Arc;

use querna_plan::Plan;
use querna_sql::frame::{FrameStep, PivotStep, Term, UnpivotStep};

use super::{DataFrame, Expr, Recipe, SortKey, Source, all, all_horizontal, as_struct, len, lit, row_index};
use crate::binding::{Origin, Prepared, Surroundings};
use crate::error::{Public, guarded};
use crate::{Error, ErrorKind, Result};

/// A dataframe's rows in groups, from [`DataFrame::group_by`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupBy {
    frame: DataFrame,
    keys: Vec<Term>,
    keeps_order: bool,
}

impl GroupBy {
    /// Has the groups come in the order of their first rows.
    pub fn maintain_order(self) -> Self {
        Self { keeps_order: true, ..self }
    }

    /// One row for each group: its keys, then these expressions. One that is no aggregate gives a list of its values.
    #[must_use]
    pub fn agg(&self, aggregates: impl IntoIterator<Item = Expr>) -> DataFrame {
        let (keys, keeps_order) = (self.keys.clone(), self.keeps_order);
        self.frame.then(FrameStep::Aggregate { keys, aggregates: terms(aggregates), keeps_order })
    }
}

fn names(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    names.into_iter().map(Into::into).collect()
}

pub(super) fn terms(exprs: impl IntoIterator<Item = impl Into<Expr>>) -> Vec<Term> {
    exprs.into_iter().map(|expr| expr.into().0).collect()
}

impl DataFrame {
    fn then(&self, step: FrameStep) -> Self {
        self.derived(&[self], || Ok(Source::Step(self.recipe.clone()?, step)))
    }

    pub(super) fn with_other(&self, other: &Self, step: impl Fn(Plan) -> FrameStep + Send + Sync + 'static) -> Self {
        self.derived(&[self, other], || Ok(Source::Pair([self.recipe.clone()?, other.recipe.clone()?], Box::new(step))))
    }

    /// A step is bound at once on top of the plans that its inputs have. Otherwise it waits for a run, which may need
    /// only some of their files.
    fn derived(&self, inputs: &[&Self], source: impl FnOnce() -> Result<Source>) -> Self {
        let inputs: Option<Vec<_>> = inputs.iter().map(|input| input.prepared.lock().clone()).collect();
        let made = guarded(|| {
            let recipe = Recipe::new(Origin::now(&self.session), source()?);
            if recipe.is_too_deep() {
                return Err(Error::new(ErrorKind::TooLarge, "the dataframe has too many steps on top of one another"));
            }
            let prepared = match inputs.as_ref().map(|inputs| self.bind_step(&recipe, inputs)).transpose() {
                // The files may have other columns by the time that it runs.
                Err(_) if !inputs.iter().flatten().all(Prepared::is_fixed) => None,
                prepared => prepared?.flatten(),
            };
            Ok(Self::new(&self.session, Ok(recipe), prepared))
        });
        made.unwrap_or_else(|error| Self::new(&self.session, Err(error), None))
    }

    fn bind_step(&self, recipe: &Recipe, inputs: &[Prepared]) -> Result<Option<Prepared>> {
        // The second may be the first, and needs symbols of its own.
        let input = |number: usize| match number {
            0 => Plan::clone(&inputs[0].plan),
            _ => inputs[number].plan.with_fresh_symbols(),
        };
        self.session.with_binding(|binding| {
            binding.trust_openings(true);
            inputs.iter().for_each(|input| _ = binding.adopt(input));
            let bind = || recipe.bind_with(Surroundings::top(binding), |number, _, _| Ok(input(number)));
            Ok(binding.prepared(&Arc::new(binding.settle(bind, |_| None).public()?)))
        })
    }

    /// Computes these columns and drops all others. Aggregates alone give one row; beside a column, each row gets them.
    #[must_use]
    pub fn select(&self, columns: impl IntoIterator<Item = impl Into<Expr>>) -> Self {
        self.then(FrameStep::Select(terms(columns)))
    }

    /// Adds columns, or replaces those of the same name. All are computed from the columns as they were.
    #[must_use]
    pub fn with_columns(&self, columns: impl IntoIterator<Item = Expr>) -> Self {
        self.then(FrameStep::WithColumns(terms(columns)))
    }

    /// Drops columns.
    #[must_use]
    pub fn drop(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.then(FrameStep::Drop(names.into_iter().map(Into::into).collect()))
    }

    /// Renames columns, each from its first name to its second.
    #[must_use]
    pub fn rename(&self, names: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.then(FrameStep::Rename(names.into_iter().map(|(old, new)| (old.into(), new.into())).collect()))
    }

    /// Keeps the rows for which a condition is true. An aggregate in it is of all rows.
    #[must_use]
    pub fn filter(&self, condition: Expr) -> Self {
        self.then(FrameStep::Filter(condition.0))
    }

    /// Groups the rows that agree in these keys.
    ///
    /// ```
    /// use querna::{Session, col, len, lit, sum};
    ///
    /// let numbers = Session::new().sql("FROM range(10) t(n)")?;
    /// let totals = numbers.group_by([(col("n") % lit(2)).alias("odd")]).agg([sum("n"), len()]).sort(["odd"]);
    /// assert!(totals.to_string().contains("│      1 │     25 │      5 │"));
    /// # Ok::<(), querna::Error>(())
    /// ```
    pub fn group_by(&self, keys: impl IntoIterator<Item = impl Into<Expr>>) -> GroupBy {
        GroupBy { frame: self.clone(), keys: terms(keys), keeps_order: false }
    }

    /// Orders the rows. Later steps keep the order, apart from joins, groupings and [`unique`](Self::unique).
    #[must_use]
    pub fn sort(&self, keys: impl IntoIterator<Item = impl Into<SortKey>>) -> Self {
        self.then(FrameStep::Sort(keys.into_iter().map(Into::into).map(|key| (key.expr.0, key.direction)).collect()))
    }

    /// Keeps the first rows.
    #[must_use]
    pub fn limit(&self, rows: usize) -> Self {
        self.slice(0, rows)
    }

    /// Keeps the last rows.
    #[must_use]
    pub fn tail(&self, rows: usize) -> Self {
        self.filter((len() - row_index()).lt_eq(lit(rows)))
    }

    /// The rows from the last to the first.
    #[must_use]
    pub fn reverse(&self) -> Self {
        self.sort([row_index().desc()])
    }

    /// Puts a column with the number of each row, from `offset`, before the others.
    #[must_use]
    pub fn with_row_index(&self, name: &str, offset: usize) -> Self {
        self.select([(row_index() + lit(offset)).alias(name), all()])
    }

    /// Drops the rows that have a NULL in one of these columns. [`all`] stands for all of them.
    #[must_use]
    pub fn drop_nulls(&self, columns: impl IntoIterator<Item = impl Into<Expr>>) -> Self {
        self.filter(all_horizontal(columns.into_iter().map(|column| column.into().is_not_null())))
    }

    /// Keeps, in order, the first of each set of rows that agree in these columns.
    #[must_use]
    pub fn unique_by(&self, columns: impl IntoIterator<Item = impl Into<Expr>>) -> Self {
        self.filter(as_struct(columns).is_first_distinct())
    }

    /// Skips `offset` rows and keeps the next ones.
    #[must_use]
    pub fn slice(&self, offset: usize, rows: usize) -> Self {
        self.then(FrameStep::Slice { offset, limit: rows })
    }

    /// Keeps one of each set of equal rows.
    #[must_use]
    pub fn unique(&self) -> Self {
        self.then(FrameStep::Distinct)
    }

    /// The rows of both, repeats included. Columns match by position.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        self.with_other(other, |other| FrameStep::Union { other, by_name: false })
    }

    /// The rows of both. Columns match by name, and one that a side lacks is NULL there.
    #[must_use]
    pub fn union_by_name(&self, other: &Self) -> Self {
        self.with_other(other, |other| FrameStep::Union { other, by_name: true })
    }

    /// Gives a row for each item of the lists in these columns, which must be equally long. A NULL list gives one row.
    #[must_use]
    pub fn explode(&self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.then(FrameStep::Explode(names(columns)))
    }

    /// Replaces these structs by their fields.
    #[must_use]
    pub fn unnest(&self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.then(FrameStep::Unnest(names(columns)))
    }

    /// Gives a row for each combination of `index`, and a column for each value of `on`. This runs the query now.
    ///
    /// `aggregate` names a method such as `sum` or `first`. With none, a cell of several values is an error. An empty
    /// `index` or `values` stands for all other columns.
    #[must_use]
    pub fn pivot(&self, on: &str, index: &[&str], values: &[&str], aggregate: Option<&str>) -> Self {
        let (index, values) = (names(index.iter().copied()), names(values.iter().copied()));
        self.then(FrameStep::Pivot(PivotStep {
            on: on.to_owned(),
            index,
            values,
            aggregate: aggregate.map(str::to_owned),
        }))
    }

    /// Turns the columns `on`, or else all but `index`, into rows: `index`, then two columns with the `names` given.
    #[must_use]
    pub fn unpivot(&self, on: &[&str], index: &[&str], [variable, value]: [&str; 2]) -> Self {
        let (on, index) = (names(on.iter().copied()), names(index.iter().copied()));
        self.then(FrameStep::Unpivot(UnpivotStep { on, index, names: [variable.to_owned(), value.to_owned()] }))
    }

    /// The count, the NULLs, the mean, the deviation, the extremes and the quartiles of each column.
    #[must_use]
    pub fn describe(&self) -> Self {
        self.then(FrameStep::Describe)
    }
}
