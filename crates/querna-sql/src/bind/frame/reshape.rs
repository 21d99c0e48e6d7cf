//! The steps that turn values into rows or columns. Most are other steps, chosen once the columns are known.

use querna_expr::{Comparison, Expr, Scalar, Symbol, Type};
use querna_parser::tree::{SetKind, SetOperator};
use querna_plan::Plan;

use super::term::{Across, Form, Term};
use super::{FrameStep, apply};
use crate::bind::{Binder, named, pass, set_operation};
use crate::{Error, Result, limits};

/// Turns the values of one column into columns.
#[derive(Clone, Debug)]
pub struct PivotStep {
    /// The column whose values name the new ones.
    pub on: String,
    /// The columns that tell the rows. With none, those that are not in `values`.
    pub index: Vec<String>,
    /// The columns that fill the cells. With none, those that are not in `index`.
    pub values: Vec<String>,
    /// The method that makes one value of a cell's, if it may have several.
    pub aggregate: Option<String>,
}

/// Turns columns into rows of a name and a value.
#[derive(Clone, Debug)]
pub struct UnpivotStep {
    /// With none, those that are not in `index`.
    pub on: Vec<String>,
    /// The columns that each new row repeats.
    pub index: Vec<String>,
    /// The names of the two new columns.
    pub names: [String; 2],
}

const STATISTICS: [&str; 9] = ["count", "null_count", "mean", "std", "min", "25%", "50%", "75%", "max"];

fn alias(term: Term, name: impl Into<String>) -> Term {
    term.under(Form::Alias(name.into()))
}

/// The names that are `given`, or else those of the columns that are not `taken`.
fn or_others(given: &[String], columns: &[Symbol], taken: &[String]) -> Vec<String> {
    let others = columns.iter().map(Symbol::name).filter(|name| !taken.iter().any(|it| it.eq_ignore_ascii_case(name)));
    if given.is_empty() { others.map(str::to_owned).collect() } else { given.to_vec() }
}

pub(super) fn union_all(plans: Vec<Plan>, by_name: bool) -> Result<Plan> {
    set_operation::combine(SetOperator { kind: SetKind::Union, all: true, by_name }, plans)
}

impl Binder<'_> {
    /// A NULL list gives one row, and an empty one none.
    pub(super) fn explode(&mut self, input: Plan, names: &[String]) -> Result<Plan> {
        let (mut columns, mut lengths) = (pass(&input.output()), Vec::new());
        let mut lists = Vec::new();
        for name in names {
            let position = self.position(name)?;
            let list = columns[position].1.clone();
            let no_list = || Error::invalid(format!("\"{name}\" is {}, which has no items", list.data_type));
            let item = list.data_type.item().ok_or_else(no_list)?;
            let one_null = Expr::call("list_value", vec![Expr::literal(Scalar::null(&item))])?;
            let mut list = Expr::coalesce(vec![list.cast(Type::list(&item))?, one_null])?;
            lengths.push(Expr::call("array_length", vec![list.clone()])?);
            if let [first, .., own] = &lengths[..] {
                let differs = Expr::compare(Comparison::NotEqual, first.clone(), own.clone())?;
                let refusal = Expr::call("error", vec![Expr::literal("the lists to explode differ in length")])?;
                list = Expr::case(vec![(differs, refusal)], Some(list))?;
            }
            let symbol = Symbol::new(columns[position].0.name(), item);
            columns[position] = (symbol.clone(), Expr::column(&symbol));
            lists.push((symbol, list));
        }
        Ok(if lists.is_empty() { input } else { Plan::Unnest { input: Box::new(input), lists }.project(columns) })
    }

    /// Puts the fields of structs in their places.
    pub(super) fn unnest_structs(&mut self, input: Plan, names: &[String]) -> Result<Plan> {
        let opened = names.iter().map(|name| self.position(name)).collect::<Result<Vec<_>>>()?;
        let mut columns = Vec::new();
        for (position, (symbol, value)) in pass(&input.output()).into_iter().enumerate() {
            match (opened.contains(&position), symbol.data_type()) {
                (false, _) => columns.push((symbol, value)),
                (true, Type::Struct(fields)) => {
                    for name in fields.iter().map(|field| field.name().as_str()) {
                        columns
                            .push(named(name, Expr::call("struct_extract", vec![value.clone(), Expr::literal(name)])?));
                    }
                }
                (true, other) => return Err(Error::invalid(format!("\"{}\" is {other}, not a struct", symbol.name()))),
            }
        }
        Ok(input.project(columns))
    }

    pub(super) fn unpivot_frame(
        &mut self,
        input: &Plan,
        UnpivotStep { on, index, names }: &UnpivotStep,
    ) -> Result<Plan> {
        let rows_of = |name: String| {
            let pair = [alias(Term::literal(name.as_str()), &names[0]), alias(Term::column(name), &names[1])];
            let columns = index.iter().map(Term::column).chain(pair).collect();
            apply(input.with_fresh_symbols(), FrameStep::Select(columns), self.catalog())
        };
        let parts = or_others(on, &input.output(), index).into_iter().map(rows_of).collect::<Result<Vec<_>>>()?;
        match parts.len() {
            0 => Err(Error::invalid("unpivot has no column to turn into rows")),
            _ => union_all(parts, false),
        }
    }

    /// Rows and columns come in the order in which they are first met.
    pub(super) fn pivot_frame(&mut self, input: Plan, pivot: &PivotStep) -> Result<Plan> {
        let (on, columns) = (Term::column(&pivot.on), input.output());
        if pivot.index.is_empty() && pivot.values.is_empty() {
            return Err(Error::invalid("pivot needs index or values"));
        }
        let but_on = |names: &[String]| [names, std::slice::from_ref(&pivot.on)].concat();
        let values = or_others(&pivot.values, &columns, &but_on(&pivot.index));
        let index = or_others(&pivot.index, &columns, &but_on(&values));

        let grouping = FrameStep::Aggregate { keys: vec![on.clone()], aggregates: Vec::new(), keeps_order: true };
        let distinct = Box::new(apply(input.with_fresh_symbols(), grouping, self.catalog())?);
        let (key, limit) = (distinct.output().remove(0), Some(limits::PIVOT_COLUMNS + 1));
        let mut headings = Vec::new();
        for batch in self.run_now(Plan::Limit { input: distinct, offset: 0, limit }, "pivot")? {
            let array = batch.columns[0].to_array()?;
            headings.extend((0..batch.rows).map(|row| Scalar::typed(&array, row, key.data_type())));
        }
        if headings.len() * values.len() > limits::PIVOT_COLUMNS {
            return Err(Error::too_large("this pivot gives too many columns", limits::PIVOT_COLUMNS));
        }
        let mut aggregates = Vec::new();
        for (value, heading) in values.iter().flat_map(|value| headings.iter().map(move |heading| (value, heading))) {
            let name = if heading.is_null() { "null".to_owned() } else { heading.to_text()? };
            let is_own =
                Term::new(Form::Compare(Comparison::NotDistinct), vec![on.clone(), Term::literal(heading.clone())]);
            let cell = Term::new(Form::Filter, vec![Term::column(value), is_own]);
            let cell = cell.method(pivot.aggregate.as_deref().unwrap_or("only"), []);
            aggregates.push(alias(cell, if values.len() > 1 { format!("{value}_{name}") } else { name }));
        }
        let keys = index.iter().map(Term::column).collect();
        apply(input, FrameStep::Aggregate { keys, aggregates, keeps_order: true }, self.catalog())
    }

    /// A row for each of [`STATISTICS`]: doubles for numbers and booleans, and text for the rest.
    pub(super) fn describe_frame(&mut self, input: Plan) -> Result<Plan> {
        let list = |items: Vec<Term>| Term::new(Form::Across(Across::Call("list_value")), items);
        let summary = |column: &Symbol| {
            let (own, value) = (column.data_type(), Term::column(column.name()));
            let (is_number, is_boolean) = (own.is_numeric(), *own == Type::Boolean);
            let of = |name: &str, suits: bool| suits.then(|| value.clone().method(name, []));
            let with = |name: &str, arg: Term, suits: bool| suits.then(|| value.clone().method(name, [arg]));
            let quartile = |share: f64| with("quantile.nearest", Term::literal(share), is_number || own.is_temporal());
            let cells = [
                of("count", true),
                of("null_count", true),
                of("mean", is_number || is_boolean || own.is_temporal()),
                with("std", Term::literal(1), is_number),
                of("min", !own.is_nested()),
                quartile(0.25),
                quartile(0.5),
                quartile(0.75),
                of("max", !own.is_nested()),
            ];
            let to = if is_number || is_boolean || own.is_nested() { Type::Float64 } else { Type::Text };
            let typed = |cell: Option<Term>| {
                cell.unwrap_or_else(|| Term::literal(Scalar::null(&to))).under(Form::Cast(to.clone()))
            };
            alias(list(cells.map(typed).into()), column.name())
        };
        let labels = alias(list(STATISTICS.map(Term::literal).into()), "statistic");
        let lists: Vec<_> = [labels].into_iter().chain(input.output().iter().map(summary)).collect();
        let names = lists.iter().map(|list| list.name().into_owned()).collect();
        apply(apply(input, FrameStep::Select(lists), self.catalog())?, FrameStep::Explode(names), self.catalog())
    }
}
