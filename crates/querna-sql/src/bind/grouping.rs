//! `GROUP BY`, grouping sets included.

use std::collections::{HashMap, HashSet};

use querna_expr::{Aggregate, Expr, Numbering, Symbol};
use querna_parser::TextSpan;
use querna_parser::tree::{self, GroupByClause};
use querna_plan::{GroupingSets, KeySet, Plan};

use super::collation::is_collated;
use super::select::Outputs;
use super::{Binder, Clause, named, refuse};
use crate::error::At;
use crate::{Error, Result, limits};

pub(super) struct Grouping {
    /// Each key once.
    keys: Numbering<Expr>,
    /// A plain `GROUP BY` has one set, of all the keys.
    sets: Vec<KeySet>,
}

impl Grouping {
    pub fn by(keys: impl IntoIterator<Item = Expr>) -> Self {
        let mut grouping = Self { keys: Numbering::default(), sets: Vec::new() };
        grouping.sets = vec![keys.into_iter().map(|key| grouping.key(key)).collect()];
        grouping
    }

    fn key(&mut self, value: Expr) -> usize {
        self.keys.position(&value)
    }

    /// Items of `GROUP BY` multiply: each set so far is joined with each of the item's.
    fn multiply(&mut self, item: &[KeySet]) -> Result<()> {
        check_set_count(self.sets.len() * item.len())?;
        self.sets = self.sets.iter().flat_map(|set| item.iter().map(move |more| set | more)).collect();
        Ok(())
    }
}

fn check_set_count(count: usize) -> Result<()> {
    if count > limits::GROUPING_SETS {
        return Err(Error::too_large("there are too many grouping sets", limits::GROUPING_SETS));
    }
    Ok(())
}

impl Binder<'_> {
    pub(super) fn group_by(&mut self, group_by: &GroupByClause, outputs: &Outputs, having: bool) -> Result<Grouping> {
        let mut grouping = Grouping::by([]);
        let has_items = self.in_clause(Clause::Plain("GROUP BY"), |binder| {
            let GroupByClause::Items(items) = group_by else {
                binder.group_by_all(outputs, &mut grouping)?;
                return Ok(!grouping.keys.is_empty());
            };
            for item in items {
                let sets = binder.sets_of(item, outputs, &mut grouping)?;
                grouping.multiply(&sets)?;
            }
            Ok(!items.is_empty())
        })?;
        if has_items || having || !self.block.aggregates.is_empty() {
            self.block.grouped = Some(grouping.keys.to_vec());
        }
        Ok(grouping)
    }

    /// Groups by each item of the select list that reads a column and holds no aggregate.
    fn group_by_all(&mut self, outputs: &Outputs, grouping: &mut Grouping) -> Result<()> {
        let columns: HashSet<_> = self.block.scope.symbols().collect();
        for (_, value) in &outputs.columns {
            let reads_column = self.block.steps.sources([value]).iter().any(|symbol| columns.contains(symbol));
            if reads_column && !self.block.has_aggregate(value) {
                self.block.check_clause(value)?;
                let key = grouping.key(value.clone());
                grouping.sets[0].insert(key);
            }
        }
        Ok(())
    }

    fn sets_of(&mut self, item: &tree::Grouping, outputs: &Outputs, grouping: &mut Grouping) -> Result<Vec<KeySet>> {
        let union = |parts: &mut dyn Iterator<Item = &KeySet>| parts.flatten().copied().collect::<KeySet>();
        let mut parts = |lists: &[tree::ParsedExpr]| {
            lists.iter().map(|list| self.key_set(list.as_row(), outputs, grouping)).collect::<Result<Vec<_>>>()
        };
        Ok(match item {
            tree::Grouping::Rollup(lists) => {
                check_set_count(lists.len())?;
                let parts = parts(lists)?;
                (0..=parts.len()).rev().map(|length| union(&mut parts[..length].iter())).collect()
            }
            tree::Grouping::Cube(lists) => {
                check_set_count(1 << lists.len().min(20))?;
                let parts = parts(lists)?;
                let subset =
                    |mask: usize| union(&mut (0..parts.len()).filter(|i| mask >> i & 1 == 1).map(|i| &parts[i]));
                (0..1 << parts.len()).rev().map(subset).collect()
            }
            tree::Grouping::Sets(items) => {
                let mut sets = Vec::new();
                for item in items {
                    sets.extend(self.sets_of(item, outputs, grouping)?);
                    check_set_count(sets.len())?;
                }
                sets
            }
            tree::Grouping::Keys(keys) => vec![self.key_set(keys.as_row(), outputs, grouping)?],
        })
    }

    fn key_set(&mut self, keys: &[tree::ParsedExpr], outputs: &Outputs, grouping: &mut Grouping) -> Result<KeySet> {
        keys.iter().map(|key| Ok(grouping.key(self.group_key(key, outputs).at(key.span)?))).collect()
    }

    /// A name is a column before it is an alias.
    fn group_key(&mut self, key: &tree::ParsedExpr, outputs: &Outputs) -> Result<Expr> {
        let is_column =
            key.as_name().is_some_and(|name| matches!(self.block.scope.position(None, &name.value), Ok(Some(_))));
        match outputs.by_number(key)?.or_else(|| outputs.by_name(key).filter(|_| !is_column)) {
            Some(position) => {
                let value = &outputs.columns[position].1;
                self.block.check_clause(value)?;
                Ok(value.clone())
            }
            None => self.expr(key),
        }
    }

    /// Groups `input`, and rewrites the expressions that run on the groups to read their keys.
    pub(super) fn aggregate(&mut self, input: Plan, grouping: Grouping, mut later: Vec<&mut Expr>) -> Result<Plan> {
        let Grouping { keys, sets } = grouping;
        let mut aggregates = std::mem::take(&mut self.block.aggregates).into_vec();
        let groupings = std::mem::take(&mut self.block.groupings);
        let read = keys.iter().chain(aggregates.iter().flat_map(|(_, call)| call.exprs()));
        let input = self.block.steps.provide(input, read);

        let mut keys: Vec<_> = keys.into_vec().into_iter().map(|key| named(key.to_string(), key)).collect();
        // A constant key stays a constant wherever else it stands.
        let varies = |key: &Expr| key.symbols().next().is_some() || key.is_volatile();
        let by_value: HashMap<_, _> = keys.iter().filter(|(_, key)| varies(key)).map(|(s, key)| (key, s)).collect();
        let mut read_key = |expr: &Expr| by_value.get(expr).map(|symbol| Expr::column(symbol));
        later.iter_mut().for_each(|expr| expr.replace(&mut read_key));
        self.block.steps.replace(&mut read_key);

        let read = self.block.steps.sources(later.iter().map(|expr| &**expr));
        if let Some(loose) = input.output().into_iter().find(|column| read.contains(column)) {
            let message = format!("\"{}\" must be in GROUP BY or inside an aggregate", loose.name());
            return Err(Error::invalid(message).at(self
                .block
                .mentions
                .get(&loose)
                .copied()
                .unwrap_or(TextSpan::NOWHERE)));
        }
        let is_plain = sets.len() == 1 && groupings.is_empty();
        for (symbol, key) in keys.iter_mut().filter(|(_, key)| is_collated(key)) {
            refuse(&[(!is_plain, "a collation in grouping sets")])?;
            aggregates.push((symbol.clone(), Aggregate::first(key.clone())));
            (*symbol, *key) = named(symbol.name(), key.clone().collation_key()?);
        }
        if is_plain {
            return Ok(input.aggregate(keys, aggregates));
        }
        let key_position = |argument: &Expr| {
            let position = keys.iter().position(|(_, key)| key == argument);
            position
                .ok_or_else(|| Error::invalid(format!("grouping() takes keys of GROUP BY, and {argument} is not one")))
        };
        let positions = |(symbol, arguments): (Symbol, Vec<Expr>)| {
            Ok((symbol, arguments.iter().map(key_position).collect::<Result<_>>()?))
        };
        let groupings = groupings.into_iter().map(positions).collect::<Result<_>>()?;
        Ok(GroupingSets { keys, aggregates, groupings }.plan(input, &sets))
    }
}
