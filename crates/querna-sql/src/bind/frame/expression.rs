//! Binds the expressions of dataframes, as SQL's are.

use hashbrown::HashMap;
use querna_expr::{Aggregate, Expr, Op, Scalar, SortKey, Type, aggregates};
use querna_parser::tree::Ident;
use querna_plan::{Frame, FrameBound, FrameUnit, WindowFunction};

use super::methods::{self, Kind};
use super::term::{Across, Direction, Form, Term};
use crate::bind::scope::Field;
use crate::bind::window::{self, NamedWindow, Over};
use crate::bind::{Binder, Clause, function, not, syntax};
use crate::{Error, Result};

const WHOLE_FRAME: Frame = Frame::new(FrameUnit::Rows, FrameBound::Unbounded, FrameBound::Unbounded);

/// What the aggregates and the methods that depend on other rows see.
#[derive(Clone, Default)]
pub(super) struct Sight {
    over: Over,
    /// Whether the partition is that of a grouping, so that an aggregate gives one value for it.
    is_grouped: bool,
    filter: Option<Expr>,
}

impl Sight {
    /// Each row gets the aggregate of all rows.
    pub fn all_rows() -> Self {
        Self { over: Over { frame: Some(WHOLE_FRAME), ..Over::default() }, ..Self::default() }
    }

    pub fn groups(keys: Vec<Expr>) -> Self {
        Self { over: Over { partition: keys, ..Over::default() }, is_grouped: true, filter: None }
    }

    /// What the arguments of an aggregate or a window function see: each row, among those of its partition.
    fn inner(&self) -> Self {
        Self { over: Over { frame: Some(WHOLE_FRAME), ..self.over.clone() }, ..Self::default() }
    }
}

/// Which of a column's values an aggregate takes, and in what order.
#[derive(Default)]
struct Intake {
    conditions: Vec<Expr>,
    order: Vec<SortKey>,
    is_distinct: bool,
}

impl Binder<'_> {
    pub(super) fn term(&mut self, term: &Term, sight: &Sight) -> Result<Expr> {
        self.deeper(|binder| binder.node(term, sight))
    }

    pub(super) fn terms(&mut self, terms: &[Term], sight: &Sight) -> Result<Vec<Expr>> {
        terms.iter().map(|term| self.term(term, sight)).collect()
    }

    /// The number of each row, from one. A step asks for it first, so that it is counted before a window moves any.
    pub(super) fn row_number(&mut self) -> Result<Expr> {
        self.add_window("row_number", WindowFunction::RowNumber, Vec::new(), Over::default())
    }

    pub(super) fn row_order(&mut self) -> Result<SortKey> {
        Ok(Direction::ASCENDING.of(self.row_number()?))
    }

    fn node(&mut self, term: &Term, sight: &Sight) -> Result<Expr> {
        let (form, args) = term.parts();
        Ok(match (form, args) {
            (Form::Column(name), []) => self.column(&[], &Ident::new(name))?,
            (Form::Columns(_), _) => return Err(Error::invalid("several columns cannot stand here; name one")),
            (Form::Position, []) => Expr::call("-", vec![self.row_number()?, Expr::literal(1)])?,
            (Form::Literal(value), []) => Expr::literal(value.clone()),
            (Form::Sql(sql), []) => self.written_expr(sql)?,
            (Form::Alias(_) | Form::Affixed(..), [value]) => self.term(value, sight)?,
            (Form::Call(name), _) => self.named_call(name, args, sight)?,
            (Form::Method(name), [value, args @ ..]) => self.polars_method(name, value, args, sight)?,
            (Form::Across(how), _) => self.across(how, args, sight)?,
            (Form::Filter, [value, condition]) if !value.is_per_row() => {
                let condition = self.argument(condition, sight)?.into_condition()?;
                let filter = Expr::all(sight.filter.iter().cloned().chain([condition]));
                self.term(value, &Sight { filter: Some(filter), ..sight.clone() })?
            }
            (Form::Filter | Form::SortBy(_) | Form::Distinct | Form::Head(_), _) => {
                let message = "filter, sort, unique and head change a column's rows, so an aggregate must follow them, \
                               or they must stand alone in select or agg";
                return Err(Error::invalid(message));
            }
            (Form::Compare(comparison), [a, b]) => {
                Expr::compare(*comparison, self.term(a, sight)?, self.term(b, sight)?)?
            }
            (Form::And, _) => Expr::all(self.conditions_of(args, sight)?),
            (Form::Or, _) => Expr::any(self.conditions_of(args, sight)?),
            (Form::Not, [value]) => not(self.term(value, sight)?.into_condition()?),
            (Form::IsNull, [value]) => Expr::boolean(Op::IsNull, vec![self.term(value, sight)?]),
            (Form::In, [value, items @ ..]) => {
                let (value, mut items) = (self.term(value, sight)?, self.terms(items, sight)?);
                // In Polars a NULL among them matches nothing, and leaves no doubt about other values.
                items.retain(|item| !item.as_literal().is_some_and(Scalar::is_null));
                if items.is_empty() {
                    return Ok(Expr::call("constant_or_null", vec![Expr::literal(false), value])?);
                }
                self.in_list(value, items)?
            }
            (Form::Case, [branches @ .., otherwise]) => {
                let otherwise = self.term(otherwise, sight)?;
                let branch = |[when, then]: &[Term; 2]| Ok((self.term(when, sight)?, self.term(then, sight)?));
                Expr::case(branches.as_chunks().0.iter().map(branch).collect::<Result<_>>()?, Some(otherwise))?
            }
            (Form::Cast(to), [value]) => self.term(value, sight)?.cast(to)?,
            (Form::TryCast(to), [value]) => self.term(value, sight)?.try_cast(to)?,
            (Form::Over { order, rows }, [value, keys @ ..]) if order.len() <= keys.len() => {
                let over = self.window_of(keys, order, *rows, sight)?;
                self.term(value, &Sight { over, is_grouped: false, filter: sight.filter.clone() })?
            }
            (Form::Invalid(message), _) => return Err(Error::invalid(message)),
            _ => return Err(querna_source::Error::internal(format!("{form:?} has {} arguments", args.len())).into()),
        })
    }

    fn written_expr(&mut self, sql: &str) -> Result<Expr> {
        let (expr, text) = querna_parser::parse_expr(sql, syntax(0))?;
        self.text = text.into();
        self.expr(&expr)
    }

    fn conditions_of(&mut self, terms: &[Term], sight: &Sight) -> Result<Vec<Expr>> {
        terms.iter().map(|term| Ok(self.term(term, sight)?.into_condition()?)).collect()
    }

    /// An argument of an aggregate or a window function, which may hold others.
    fn argument(&mut self, term: &Term, sight: &Sight) -> Result<Expr> {
        self.block.clause.allow_aggregate()?;
        self.in_clause(Clause::Output, |binder| binder.term(term, &sight.inner()))
    }

    fn window_of(&mut self, keys: &[Term], order: &[Direction], rows: [Option<i64>; 2], sight: &Sight) -> Result<Over> {
        // Beside the aggregates of a grouping, a window runs over the groups. Within one, it runs within its group.
        let mut partition = if sight.is_grouped { Vec::new() } else { sight.over.partition.clone() };
        partition.append(&mut self.terms(keys, sight)?);
        let keys = partition.split_off(partition.len() - order.len());
        let [start, end] = rows.map(|row| match row {
            None => FrameBound::Unbounded,
            Some(0) => FrameBound::Current,
            Some(distance) => FrameBound::At(Expr::literal(distance)),
        });
        let order = order.iter().zip(keys).map(|(direction, key)| direction.of(key)).collect();
        Ok(Over { partition, order, frame: Some(Frame::new(FrameUnit::Rows, start, end)) })
    }

    fn named_call(&mut self, name: &str, args: &[Term], sight: &Sight) -> Result<Expr> {
        let name = if name == "len" && args.is_empty() { "count" } else { name };
        let is_aggregate = aggregates::is_aggregate(name);
        if !is_aggregate && !function::WINDOW_FUNCTIONS.contains(&name) {
            return self.terms(args, sight).and_then(|args| self.scalar(name, args));
        }
        let args = args.iter().map(|arg| self.argument(arg, sight)).collect::<Result<_>>()?;
        if is_aggregate {
            return function::aggregate(name, args, false)?.with(|call| self.seen_aggregate(call, sight));
        }
        self.block.clause.allow_window()?;
        if sight.over.order.is_empty() {
            return Err(Error::invalid(format!("{name} needs over(...) with a window that has an order")));
        }
        let (function, args) = window::window_function(name, args)?;
        self.add_window(name, function, args, sight.over.clone())
    }

    /// An aggregate of the group, or of each row's window.
    fn seen_aggregate(&mut self, mut call: Aggregate, sight: &Sight) -> Result<Expr> {
        if let Some(filter) = &sight.filter {
            call.filter = Some(Expr::all(call.filter.take().into_iter().chain([filter.clone()])));
        }
        if sight.is_grouped {
            return self.add_aggregate(call);
        }
        self.block.clause.allow_window()?;
        let mut over = sight.over.clone();
        if call.traits().depends_on_order && over.order.is_empty() {
            over.order.push(self.row_order()?);
        }
        let name = call.function.name().to_owned();
        self.add_window(&name, WindowFunction::Aggregate(Box::new(call)), Vec::new(), over)
    }

    fn polars_method(&mut self, name: &str, value: &Term, args: &[Term], sight: &Sight) -> Result<Expr> {
        let kind = methods::kind_of(name).ok_or_else(|| Error::unknown("method", name, methods::names()))?;
        let mut intake = Intake::default();
        let value = match kind {
            Kind::Scalar => self.term(value, sight)?,
            Kind::Aggregate => self.taken(value, &mut intake, sight)?,
            Kind::Window if sight.is_grouped => {
                return Err(Error::invalid(format!("{name} cannot follow an aggregate; apply it in a later step")));
            }
            Kind::Window => self.argument(value, sight)?,
        };
        let mut args = [vec![value], self.terms(args, sight)?].concat();
        if methods::OF_DURATIONS.contains(&name) {
            let text = args.get(1).and_then(|arg| methods::interval_text(arg.as_literal()?.as_str()?));
            let text =
                text.ok_or_else(|| Error::invalid(format!("{name} takes a duration such as '1mo' or '2h30m'")))?;
            args.insert(1, Expr::literal(text.as_str()).cast(Type::Interval)?);
        }
        let name = if intake.is_distinct && name == "len" { "n_unique" } else { name };
        let unsuited = || Error::invalid(format!("{name} does not take {}", args[0].data_type));
        let sql = methods::meaning(name, &args).ok_or_else(unsuited)?;
        let windows = if kind == Kind::Window { self.method_windows(&args, sight)? } else { HashMap::new() };

        let args = args.into_iter().map(|arg| self.stable(arg)).collect::<Result<Vec<_>>>()?;
        let scope = ["x", "a", "b", "c"].into_iter().zip(args).map(|(name, arg)| Field::unqualified(name, arg));
        let scope = std::mem::replace(&mut self.block.scope, scope.collect());
        let windows = std::mem::replace(&mut self.block.named_windows, windows);
        let outer_calls = (kind == Kind::Aggregate).then(|| std::mem::take(&mut self.block.aggregates));
        let bound = self.written_expr(sql);
        (self.block.scope, self.block.named_windows) = (scope, windows);
        let Some(outer_calls) = outer_calls else { return bound };

        let (mut result, mut seen) = (bound?, HashMap::new());
        for (symbol, mut call) in std::mem::replace(&mut self.block.aggregates, outer_calls).into_vec() {
            intake.apply(name, &mut call)?;
            seen.insert(symbol, self.seen_aggregate(call, sight)?);
        }
        result.replace(&mut |node| seen.get(node.as_column()?).cloned());
        Ok(result)
    }

    /// The value that an aggregate takes, beneath any calls that choose or order its rows.
    fn taken(&mut self, term: &Term, intake: &mut Intake, sight: &Sight) -> Result<Expr> {
        match term.unaliased().parts() {
            (Form::Filter, [value, condition]) if value.is_per_row() => {
                intake.conditions.push(self.argument(condition, sight)?.into_condition()?);
                self.taken(value, intake, sight)
            }
            (Form::SortBy(order), [value, keys @ ..]) => {
                let (outer_keys, value) = (intake.order.len(), self.taken(value, intake, sight)?);
                let mut keys = keys.iter().map(|key| self.argument(key, sight)).collect::<Result<Vec<_>>>()?;
                keys.extend(keys.is_empty().then(|| value.clone()));
                let keys = order.iter().zip(keys).map(|(direction, key)| direction.of(key));
                intake.order.splice(outer_keys..outer_keys, keys);
                Ok(value)
            }
            (Form::Distinct, [value]) => {
                intake.is_distinct = true;
                self.taken(value, intake, sight)
            }
            // Each row would count, where Polars sees one value.
            (form, _) if matches!(form, Form::Literal(_)) || term.has_aggregate() && !term.is_per_row() => {
                Err(Error::invalid(
                    "an aggregate needs a value for each row, and cannot hold an aggregate or a constant alone",
                ))
            }
            _ => self.argument(term, sight),
        }
    }

    /// The windows that [`Kind::Window`] lists.
    fn method_windows(&mut self, args: &[Expr], sight: &Sight) -> Result<HashMap<String, NamedWindow>> {
        let (value, partition) = (&args[0], &sight.over.partition);
        let in_order = if sight.over.order.is_empty() { vec![self.row_order()?] } else { sight.over.order.clone() };
        let descending = args.get(1).and_then(|flag| flag.as_literal()?.as_bool()) == Some(true);
        let by_value = vec![SortKey { expr: value.clone(), descending, nulls_first: false }];
        let equal = [&partition[..], std::slice::from_ref(value)].concat();
        let so_far = Frame::new(FrameUnit::Rows, FrameBound::Unbounded, FrameBound::Current);
        let windows = [
            ("ordered", partition, in_order.clone(), None),
            ("running", partition, in_order.clone(), Some(so_far)),
            ("ranked", partition, by_value.clone(), None),
            ("ranked_apart", partition, [&by_value[..], &in_order].concat(), None),
            ("equal", &equal, Vec::new(), None),
            ("equal_ordered", &equal, in_order, None),
        ];
        let named = |(name, partition, order, frame): (&str, &Vec<Expr>, _, _)| {
            (name.to_owned(), NamedWindow::Bound(Box::new(Over { partition: partition.clone(), order, frame })))
        };
        Ok(windows.into_iter().map(named).collect())
    }

    fn across(&mut self, how: &Across, terms: &[Term], sight: &Sight) -> Result<Expr> {
        let values = self.terms(terms, sight)?;
        let none = || Error::invalid("an expression across columns needs at least one");
        let fold = |name: &str, mut parts: Vec<Expr>| {
            let first = (!parts.is_empty()).then(|| parts.remove(0)).ok_or_else(none)?;
            Ok::<_, Error>(parts.into_iter().try_fold(first, |all, part| Expr::call(name, vec![all, part]))?)
        };
        let each = |change: &dyn Fn(Expr) -> querna_expr::Result<Expr>| {
            values.iter().cloned().map(change).collect::<Result<Vec<_>, _>>()
        };
        let as_number =
            |value: Expr| if value.data_type == Type::Boolean { value.cast(Type::Int32) } else { Ok(value) };
        let total = || fold("+", each(&|value| Expr::coalesce(vec![as_number(value)?, Expr::literal(0)]))?);
        Ok(match how {
            Across::Sum => total()?,
            Across::Mean => {
                let count = fold("+", each(&|value| as_number(not(Expr::boolean(Op::IsNull, vec![value]))))?)?;
                Expr::call("/", vec![total()?, Expr::call("nullif", vec![count, Expr::literal(0)])?])?
            }
            Across::Call(name) => self.scalar(name, values)?,
            Across::All => Expr::all(each(&Expr::into_condition)?),
            Across::Any => Expr::any(each(&Expr::into_condition)?),
            Across::Joined(separator) => {
                let texts = each(&|value| value.cast(Type::Text))?.into_iter();
                fold("||", texts.flat_map(|text| [Expr::literal(separator.as_str()), text]).skip(1).collect())?
            }
            Across::List => fold(
                "||",
                each(&|it| if it.data_type.is_list() { Ok(it) } else { Expr::call("list_value", vec![it]) })?,
            )?,
            Across::Struct => {
                let fields = terms.iter().zip(values).flat_map(|(term, value)| [Expr::literal(&*term.name()), value]);
                Expr::call("named_struct", fields.collect())?
            }
        })
    }
}

impl Intake {
    fn apply(&self, method: &str, call: &mut Aggregate) -> Result<()> {
        if !self.conditions.is_empty() {
            call.filter = Some(Expr::all(call.filter.take().into_iter().chain(self.conditions.iter().cloned())));
        }
        if call.traits().depends_on_order {
            call.order.extend_from_slice(&self.order);
        }
        if self.is_distinct && call.args.is_empty() && method != "n_unique" {
            return Err(Error::unsupported(format!("{method} after unique")));
        }
        call.distinct |= self.is_distinct && !call.args.is_empty();
        Ok(())
    }
}
