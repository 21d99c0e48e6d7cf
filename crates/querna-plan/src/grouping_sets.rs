//! Several groupings of one input, as a union.
//!
//! Where one set has all the keys, as in `ROLLUP (a, b)`, only that one reads the rows. The groups of `(a)` are made
//! from those of `(a, b)`, and the total from those of `(a)`.

use std::collections::BTreeSet;

use querna_expr::{Aggregate, Expr, Symbol};

use crate::Plan;
use crate::properties::Properties;
use crate::rewrite::partial::Stages;
use crate::shared::Shared;
use crate::walk::{SymbolMap, null, renamed, renamed_call};

/// Positions among the keys of [`GroupingSets`].
pub type KeySet = BTreeSet<usize>;

/// Each set that others are made from nests the plan one level deeper, so only this many of the finest serve.
const MOST_SOURCES: usize = 16;

/// The columns of a `GROUP BY` with several sets of keys.
pub struct GroupingSets {
    /// The keys of all sets. One that a row's set lacks is NULL.
    pub keys: Vec<(Symbol, Expr)>,
    /// What to compute for each group.
    pub aggregates: Vec<(Symbol, Aggregate)>,
    /// Calls of `grouping`, with the positions of their keys.
    pub groupings: Vec<(Symbol, Vec<usize>)>,
}

impl GroupingSets {
    /// The groups of each set in turn: the keys, the aggregates, and the calls of `grouping`.
    pub fn plan(self, input: Plan, sets: &[KeySet]) -> Plan {
        let mut stages = Stages::default();
        let is_staged = sets.iter().any(|set| set.len() == self.keys.len())
            && self.aggregates.iter().all(|(symbol, call)| stages.add(symbol, call, &Properties::default()).is_some());
        let (shared, inputs) =
            if is_staged { self.each_from_a_finer(input, sets, &stages) } else { self.each_from_rows(input, sets) };
        let columns = (self.keys.into_iter().map(|(symbol, _)| symbol))
            .chain(self.aggregates.into_iter().map(|(symbol, _)| symbol))
            .chain(self.groupings.into_iter().map(|(symbol, _)| symbol))
            .collect();
        shared.into_iter().rfold(Plan::Union { inputs, columns }, |reader, shared| shared.around(reader))
    }

    fn each_from_rows(&self, input: Plan, sets: &[KeySet]) -> (Vec<Shared>, Vec<Plan>) {
        let (columns, rows) = (input.output(), Shared::new(input));
        let one_set = |set: &KeySet| {
            let (rows, names) = rows.read_anew(&columns);
            let keys = set.iter().map(|&key| (self.keys[key].0.fresh(), renamed(&self.keys[key].1, &names)));
            let calls = self.aggregates.iter().map(|(symbol, call)| (symbol.fresh(), renamed_call(call, &names)));
            let groups = rows.aggregate(keys.collect(), calls.collect());
            let results = groups.output()[set.len()..].iter().map(Expr::column).collect();
            self.finish(groups, set, results)
        };
        let inputs = sets.iter().map(one_set).collect();
        (vec![rows], inputs)
    }

    fn each_from_a_finer(&self, input: Plan, sets: &[KeySet], stages: &Stages) -> (Vec<Shared>, Vec<Plan>) {
        let mut finest_first: Vec<_> = sets.iter().collect();
        finest_first.sort_by_key(|set| std::cmp::Reverse(set.len()));
        let all_keys = self.keys.iter().map(|(symbol, key)| (symbol.fresh(), key.clone())).collect();
        let mut sources = vec![(finest_first[0], Shared::new(input.aggregate(all_keys, stages.first.to_vec())))];
        for set in finest_first.into_iter().take(MOST_SOURCES).skip(1) {
            sources.push((set, Shared::new(self.regroup(&sources, set, stages))));
        }
        let one_set = |set: &KeySet| {
            let groups = self.regroup(&sources, set, stages);
            let states = stages.second.iter().map(|(symbol, _)| symbol.clone());
            let names: SymbolMap<_> = states.zip(groups.output().split_off(set.len())).collect();
            self.finish(groups, set, stages.results.iter().map(|(_, result)| renamed(result, &names)).collect())
        };
        let inputs = sets.iter().map(one_set).collect();
        (sources.into_iter().map(|(_, shared)| shared).collect(), inputs)
    }

    /// The keys of `set` and the first stage's results, from the coarsest source that has those keys.
    fn regroup(&self, sources: &[(&KeySet, Shared)], set: &KeySet, stages: &Stages) -> Plan {
        let (source_set, source) = sources.iter().rfind(|(finer, _)| finer.is_superset(set)).unwrap_or(&sources[0]);
        let keys = source_set.iter().map(|&key| &self.keys[key].0);
        let columns: Vec<_> = keys.chain(stages.first.iter().map(|(symbol, _)| symbol)).cloned().collect();
        let (groups, names) = source.read_anew(&columns);
        if *source_set == set {
            return groups;
        }
        let keys = set.iter().map(|&key| &names[&self.keys[key].0]).map(|key| (key.fresh(), Expr::column(key)));
        let calls = stages.second.iter().map(|(symbol, call)| (symbol.fresh(), renamed_call(call, &names)));
        groups.aggregate(keys.collect(), calls.collect())
    }

    /// One set's part of the union. The first columns of `groups` are its keys.
    fn finish(&self, groups: Plan, set: &KeySet, results: Vec<Expr>) -> Plan {
        let mut own_keys = groups.output().into_iter();
        let keys = self.keys.iter().enumerate().map(|(position, (symbol, _))| {
            let own = set.contains(&position).then(|| own_keys.next()).flatten();
            own.map_or_else(|| null(symbol.data_type()), |own| Expr::column(&own))
        });
        let absent = |keys: &[usize]| keys.iter().fold(0, |bits, key| bits << 1 | i64::from(!set.contains(key)));
        let values = keys.chain(results).chain(self.groupings.iter().map(|(_, keys)| Expr::literal(absent(keys))));
        groups.project(values.map(|value| (Symbol::computed(value.to_string(), &value), value)).collect())
    }
}
