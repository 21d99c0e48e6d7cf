//! Functions that run an expression on each item of a list.
//!
//! A call holds its lambda's body compiled, and takes the columns that the body reads as further arguments. So to
//! rewrites it is a call like any other.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, ListArray, new_null_array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{concat, interleave};

use crate::args::Args;
use crate::function::{Call, Definition, define};
use crate::{Batch, Column, Error, Evaluator, Expr, Lists, Numbering, Op, Result, Symbol, Type, gather};

const TRANSFORM: Definition = define(
    "list_transform list_apply array_transform array_apply apply",
    "list, lambda x[, i]: value",
    "The value for each item and its position: `[value FOR x IN list]`.",
    needs_lambda,
);
const FILTER: Definition = define(
    "list_filter array_filter filter",
    "list, lambda x[, i]: condition",
    "The items that meet the condition: `[x FOR x IN list IF condition]`.",
    needs_lambda,
);
const REDUCE: Definition = define(
    "list_reduce array_reduce reduce",
    "list, lambda so_far, x[, i]: value[, start]",
    "Folds the items into one value, from `start` or the first.",
    needs_lambda,
);

pub(super) const FUNCTIONS: &[Definition] = &[TRANSFORM, FILTER, REDUCE];

/// The greatest depth of a body, with those of the lambdas within it.
const MOST_DEPTH: usize = 200;

fn needs_lambda(call: Call) -> Result<Expr> {
    Err(call.mismatch())
}

/// An expression with parameters. Any other column that it reads is one of the row.
pub struct Lambda {
    /// One for each of [`Lambda::parameter_types`], used or not.
    pub parameters: Vec<Symbol>,
    /// What is computed.
    pub body: Expr,
}

impl Lambda {
    /// Whether the function of this name takes a lambda after its first argument.
    pub fn is_taken_by(name: &str) -> bool {
        FUNCTIONS.iter().any(|definition| definition.is_named(name))
    }

    /// The types that a function gives its lambda, for its other arguments: a list, and perhaps a first value.
    pub fn parameter_types(name: &str, args: &[Expr]) -> Result<Vec<Type>> {
        let wrong = || Error::Type(format!("{name} takes a list and then a lambda"));
        let list = &args.first().ok_or_else(wrong)?.data_type;
        let item = if list.is_null() { Type::Null } else { list.item().ok_or_else(wrong)? };
        let so_far = match (REDUCE.is_named(name), &args[1..]) {
            (false, []) => None,
            (true, []) => Some(item.clone()),
            (true, [start]) if start.data_type == Type::Boolean => Some(Type::Boolean),
            (true, [start]) => Some(start.data_type.common(&item).unwrap_or_else(|| start.data_type.clone())),
            _ => return Err(wrong()),
        };
        Ok(so_far.into_iter().chain([item, Type::Int64]).collect())
    }

    /// The call of a function with this lambda.
    pub fn pass_to(self, name: &str, mut args: Vec<Expr>) -> Result<Expr> {
        if args[0].data_type.is_null() {
            return Ok(Expr::literal(crate::Scalar::null(Type::Null)));
        }
        let first = self.parameters[0].data_type().clone();
        if TRANSFORM.is_named(name) {
            let data_type = Type::list(&self.body.data_type);
            self.bind("list_transform", args, data_type, transform)
        } else if FILTER.is_named(name) {
            Self { body: self.body.into_condition()?, ..self }.bind("list_filter", args, Type::list(&first), filter)
        } else {
            if let Some(start) = args.get_mut(1) {
                *start = start.clone().coerce(&first)?;
            }
            Self { body: self.body.coerce(&first)?, ..self }.bind("list_reduce", args, first, reduce)
        }
    }

    fn bind(self, name: &'static str, mut args: Vec<Expr>, data_type: Type, kernel: Kernel) -> Result<Expr> {
        let (mut inputs, own_args) = (Numbering::default(), args.len());
        self.parameters.iter().chain(self.body.symbols()).for_each(|symbol| _ = inputs.position(symbol));
        args.extend(inputs[self.parameters.len()..].iter().map(Expr::column));
        let node = |node: &Expr| match node.as_column() {
            Some(symbol) => (None, inputs.position(symbol), node.data_type.clone()),
            None => (Some(node.op.clone()), node.args.len(), node.data_type.clone()),
        };
        let form = Form { nodes: self.body.nodes().map(node).collect(), depth: depth(&self.body) };
        if form.depth > MOST_DEPTH {
            return Err(Error::Unsupported(format!("a lambda that is nested over {MOST_DEPTH} deep")));
        }
        let body = Body { evaluator: Evaluator::new(std::slice::from_ref(&self.body), &inputs)?, own_args };
        let call = Call::new(name, "", args).sees_nulls().can_fail(name == "list_reduce" || self.body.can_fail());
        let call = if self.body.is_volatile() { call.volatile() } else { call };
        let call = if body.evaluator.widens() { call.widens() } else { call };
        call.with_lambda(form).returns(data_type, move |args| kernel(args, &mut body.clone()))
    }
}

/// `body(value)`, where the body uses the value several times. Copies of copies would grow exponentially.
pub(super) fn with_value(value: Expr, body: impl FnOnce(&Expr) -> Result<Expr>) -> Result<Expr> {
    if value.args.is_empty() {
        return body(&value);
    }
    let parameters = vec![Symbol::new("value", value.data_type.clone()), Symbol::new("i", Type::Int64)];
    let lambda = Lambda { body: body(&Expr::column(&parameters[0]))?, parameters };
    let results = lambda.pass_to("list_transform", vec![Expr::call("list_value", vec![value])?])?;
    Expr::call("list_extract", vec![results, Expr::literal(1)])
}

/// `TRY(value)`. It is a call with no arguments but the columns that the value reads.
pub(super) fn attempt(value: Expr) -> Result<Expr> {
    if !value.can_fail() {
        return Ok(value);
    } else if value.is_volatile() {
        return Err(Error::Unsupported("TRY of a volatile function".into()));
    }
    let data_type = value.data_type.clone();
    Lambda { parameters: Vec::new(), body: value }.bind("try", Vec::new(), data_type, |args, body| {
        let mut parts = Vec::new();
        body.run_or_halve(args, &Vec::from_iter(0..args.rows as u32), &mut parts)?;
        Ok(concat(&parts.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    })
}

/// What tells one lambda from another, whatever its symbols.
#[derive(PartialEq)]
pub(crate) struct Form {
    /// Each node's operation and number of arguments, or for a column its position among the inputs.
    nodes: Vec<(Option<Op>, usize, Type)>,
    depth: usize,
}

fn depth(expr: &Expr) -> usize {
    let own = if let Op::Call(function) = &expr.op { function.lambda().map(|form| form.depth + 8) } else { None };
    1 + expr.args.iter().map(depth).chain(own).max().unwrap_or(0)
}

type Kernel = fn(&Args, &mut Body) -> Result<ArrayRef>;

#[derive(Clone)]
struct Body {
    evaluator: Evaluator,
    /// How many of the call's arguments come before the columns that the body reads.
    own_args: usize,
}

impl Body {
    /// The body's value for these parameters, each set of which belongs to one of `rows`.
    fn run(&mut self, args: &Args, parameters: Vec<ArrayRef>, rows: &[u32]) -> Result<ArrayRef> {
        let mut columns: Vec<_> = parameters.into_iter().map(Column::Flat).collect();
        for array in &args.arrays[self.own_args..] {
            columns.push(match array.len() {
                1 => Column::Constant { value: crate::Scalar::at(array, 0), rows: rows.len() },
                _ => Column::Flat(gather::array(array, rows)?),
            });
        }
        self.evaluator.evaluate(&Batch::new(columns, rows.len()))?[0].to_array()
    }

    /// Adds the body's values for `rows` to `parts`, and finds those in which it fails by halving.
    fn run_or_halve(&mut self, args: &Args, rows: &[u32], parts: &mut Vec<ArrayRef>) -> Result<()> {
        match self.run(args, Vec::new(), rows) {
            Err(Error::Value(_) | Error::Overflow(_)) if rows.len() > 1 => {
                rows.chunks(rows.len().div_ceil(2)).try_for_each(|half| self.run_or_halve(args, half, parts))?;
            }
            Err(Error::Value(_) | Error::Overflow(_)) => {
                parts.push(new_null_array(&args.data_type.physical(), rows.len()))
            }
            values => parts.push(values?),
        }
        Ok(())
    }

    /// The body's value for every item.
    fn run_on_items(&mut self, args: &Args, lists: &Lists) -> Result<ArrayRef> {
        let rows = lists.offsets.lengths().zip(0..).flat_map(|(items, row)| std::iter::repeat_n(row, items));
        let positions: Vec<_> = lists.offsets.lengths().flat_map(|items| 1..=items as i64).collect();
        self.run(args, vec![lists.items.clone(), Arc::new(Int64Array::from(positions))], &rows.collect::<Vec<_>>())
    }
}

/// New items for each of `lists` that is not NULL.
fn refill(args: &Args, lists: &ArrayRef, offsets: OffsetBuffer<i32>, items: ArrayRef) -> Result<ArrayRef> {
    Ok(Arc::new(ListArray::try_new(args.item_field()?, offsets, items, lists.logical_nulls())?))
}

fn transform(args: &Args, body: &mut Body) -> Result<ArrayRef> {
    let array = args.expanded(0)?;
    let lists = Lists::of(&array)?;
    refill(args, &array, lists.offsets.clone(), body.run_on_items(args, &lists)?)
}

fn filter(args: &Args, body: &mut Body) -> Result<ArrayRef> {
    let array = args.expanded(0)?;
    let lists = Lists::of(&array)?;
    let passes = body.run_on_items(args, &lists)?;
    let passes = passes.as_boolean().values() & &crate::select::valid_rows(&passes, passes.len());
    let lengths = (0..args.rows).map(|row| lists.row(row).filter(|&place| passes.value(place)).count());
    refill(args, &array, OffsetBuffer::from_lengths(lengths), gather::array(&lists.items, &gather::set_rows(&passes))?)
}

/// Each round takes one more item of every list that has one.
fn reduce(args: &Args, body: &mut Body) -> Result<ArrayRef> {
    let (lists, has_start) = (Lists::of(&args.expanded(0)?)?, body.own_args > 1);
    let place = |row: u32, taken| lists.row(row as usize).nth(taken).map(|place| place as u32);
    let items = |rows: &[u32], taken| {
        gather::array(&lists.items, &Vec::from_iter(rows.iter().filter_map(|&row| place(row, taken))))
    };
    let mut rows: Vec<_> = (0..args.rows as u32).filter(|&row| !args.is_null(0, row as usize)).collect();
    let mut so_far = if has_start {
        gather::array(&args.expanded(1)?, &rows)?
    } else if rows.iter().all(|&row| place(row, 0).is_some()) {
        crate::cast::cast(&items(&rows, 0)?, &args.types[0].item().unwrap_or(Type::Null), args.data_type, false)?
    } else {
        return Err(Error::Value("list_reduce needs a start for an empty list".into()));
    };
    let (mut results, mut picks) = (vec![new_null_array(&args.data_type.physical(), 1)], vec![(0, 0); args.rows]);
    for taken in usize::from(!has_start).. {
        let (going, ended): (Vec<_>, Vec<_>) =
            (0..rows.len() as u32).partition(|&at| place(rows[at as usize], taken).is_some());
        if !ended.is_empty() {
            ended
                .iter()
                .enumerate()
                .for_each(|(index, &at)| picks[rows[at as usize] as usize] = (results.len(), index));
            results.push(gather::array(&so_far, &ended)?);
            (so_far, rows) = (gather::array(&so_far, &going)?, gather::values(&rows, &going));
        }
        if rows.is_empty() {
            break;
        }
        let positions: ArrayRef = Arc::new(Int64Array::from_value(taken as i64 + 1, rows.len()));
        so_far = body.run(args, vec![so_far, items(&rows, taken)?, positions], &rows)?;
    }
    Ok(interleave(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &picks)?)
}
