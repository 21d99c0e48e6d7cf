//! A tree of joins, taken apart into relations and what connects them.

use querna_expr::{Comparison, Expr, Op, Symbol};

use super::{Ordered, Orderer};
use crate::properties::joins::{Matches, combined_domain, common_domain, in_use, joined_domains};
use crate::properties::{Properties, selectivity};
use crate::rewrite::implied::equivalence_classes;
use crate::walk::{SymbolMap, SymbolSet, equal_columns};
use crate::{Join, JoinKey, JoinKind, Plan};

/// Some of a graph's relations, a bit for each.
pub(super) type Set = u128;

/// The relations in a set.
pub(super) fn members(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        first
    })
}

#[derive(Default)]
pub(super) struct Graph {
    pub relations: Vec<Relation>,
    pub classes: Vec<Class>,
    /// The conditions of inner joins that are not in a class.
    pub predicates: Vec<Predicate>,
    /// Pairs of relations that are joined on several columns, each with the factor by which more rows match than
    /// independent columns would let.
    pub composites: Vec<(Set, f64)>,
    /// The columns of all relations.
    pub properties: Properties,
    owners: SymbolMap<usize>,
}

pub(super) struct Relation {
    pub input: Ordered,
    /// The size of a row, in words.
    pub width: f64,
    pub attachment: Option<Attachment>,
}

/// How the right side of a left, semi, anti or mark join is joined: alone, to rows that hold all that it needs.
pub(super) struct Attachment {
    pub kind: JoinKind,
    pub conditions: Vec<Expr>,
    pub needs: Set,
    /// The rows that come out for each that goes in.
    pub factor: f64,
    /// The pairs with equal keys on which further conditions are tested, for each row that goes in.
    pub tested: f64,
    /// Its keys that are bare columns, each with the columns that equal its other side.
    pub links: Vec<Class>,
    pub has_key: bool,
}

/// Columns that must all be equal.
#[derive(Clone)]
pub(super) struct Class {
    pub relations: Set,
    pub columns: Vec<Member>,
}

#[derive(Clone)]
pub(super) struct Member {
    pub symbol: Symbol,
    pub relation: Set,
    /// How many values the column draws from.
    pub domain: f64,
    /// How many of those its relation holds.
    pub values: f64,
    /// Whether a filter on it reaches a scan.
    pub scanned: bool,
}

pub(super) struct Predicate {
    pub condition: Expr,
    pub relations: Set,
    pub share: f64,
    /// For an equality, the relations on each side of it.
    pub sides: Option<[Set; 2]>,
}

/// Whether `plan` is a join that may change places with its neighbours.
pub(super) fn can_reorder(plan: &Plan) -> bool {
    matches!(plan, Plan::Join(join) if !matches!(join.kind, JoinKind::Full | JoinKind::Single))
        && !plan.exprs().into_iter().any(Expr::is_volatile)
}

impl Graph {
    pub fn of(plan: Plan, orderer: &mut Orderer) -> Self {
        let (mut graph, mut conditions) = (Self::default(), Vec::new());
        graph.take_apart(plan, orderer, &mut conditions, &mut { Set::BITS - 1 });
        let scanned = graph.relations.iter().flat_map(|relation| scanned_columns(&relation.input.plan)).collect();

        let is_plain = |symbol: &Symbol| {
            graph.owners.get(symbol).is_some_and(|owner| graph.relations[*owner].attachment.is_none())
        };
        let links_relations = |condition: &&Expr| {
            equal_columns(condition)
                .is_some_and(|(a, b)| is_plain(a) && is_plain(b) && graph.owners[a] != graph.owners[b])
        };
        let (equalities, others): (Vec<_>, Vec<_>) = conditions.iter().partition(links_relations);
        let classes = equivalence_classes(equalities.into_iter().filter_map(equal_columns));
        graph.classes = classes.iter().map(|columns| graph.class(columns, &scanned)).collect();
        graph.predicates = others.into_iter().map(|condition| graph.predicate(condition.clone())).collect();
        graph.composites = graph.find_composites();
        (0..graph.relations.len()).for_each(|index| graph.measure_attachment(index, &scanned));
        graph
    }

    /// The relations that an expression reads.
    pub fn readers(&self, expr: &Expr) -> Set {
        expr.symbols().filter_map(|symbol| self.owners.get(symbol)).fold(0, |set, owner| set | 1 << owner)
    }

    pub fn everything(&self) -> Set {
        Set::MAX >> (Set::BITS as usize - self.relations.len())
    }

    /// How a set is joined, if it is a lone attached relation.
    pub fn attachment(&self, set: Set) -> Option<&Attachment> {
        if set.is_power_of_two() { self.relations[set.trailing_zeros() as usize].attachment.as_ref() } else { None }
    }

    fn take_apart(&mut self, plan: Plan, orderer: &mut Orderer, pool: &mut Vec<Expr>, joins_left: &mut u32) {
        let reorders = *joins_left > 0 && can_reorder(&plan);
        let Join { mut kind, mut left, mut right, conditions, .. } = match plan {
            Plan::Join(join) if reorders => *join,
            leaf => return self.add(orderer.order(leaf), None, orderer),
        };
        *joins_left -= 1;
        if matches!(kind, JoinKind::Right | JoinKind::RightSemi | JoinKind::RightAnti) {
            (left, right, kind) = (right, left, kind.mirrored().unwrap_or(kind));
        }
        self.take_apart(left, orderer, pool, joins_left);
        if kind == JoinKind::Inner {
            pool.extend(conditions);
            return self.take_apart(right, orderer, pool, joins_left);
        }
        let test = if let JoinKind::Mark { test, .. } = &kind { test.as_ref() } else { None };
        let needs = conditions.iter().chain(test).fold(0, |needs, condition| needs | self.readers(condition));
        if let JoinKind::Mark { mark, .. } = &kind {
            self.owners.insert(mark.clone(), self.relations.len());
        }
        let attachment =
            Attachment { kind, conditions, needs, factor: 1.0, tested: 0.0, links: Vec::new(), has_key: false };
        self.add(orderer.order(right), Some(attachment), orderer);
    }

    fn add(&mut self, input: Ordered, attachment: Option<Attachment>, orderer: &Orderer) {
        for symbol in input.plan.output() {
            if let Some(column) = input.properties.columns.get(&symbol) {
                self.properties.columns.insert(symbol.clone(), column.clone());
            }
            self.owners.insert(symbol, self.relations.len());
        }
        self.relations.push(Relation { width: orderer.width(&input.plan, &input.properties), input, attachment });
    }

    fn class(&self, symbols: &[Symbol], scanned: &SymbolSet) -> Class {
        let inputs: Vec<_> =
            symbols.iter().map(|symbol| &self.relations[self.owners[symbol]].input.properties).collect();
        let properties: Vec<_> =
            symbols.iter().zip(&inputs).map(|(symbol, properties)| properties.of_expr(&Expr::column(symbol))).collect();
        let domains = joined_domains(&properties.iter().collect::<Vec<_>>());
        let fewest = domains.iter().copied().fold(f64::MAX, f64::min);
        let member = |(index, symbol): (usize, &Symbol)| Member {
            symbol: symbol.clone(),
            relation: 1 << self.owners[symbol],
            domain: in_use(domains[index], inputs[index].rows, fewest),
            values: domains[index] * (inputs[index].rows / properties[index].domain()).min(1.0),
            scanned: scanned.contains(symbol),
        };
        let columns: Vec<_> = symbols.iter().enumerate().map(member).collect();
        Class { relations: columns.iter().fold(0, |set, member| set | member.relation), columns }
    }

    fn predicate(&self, condition: Expr) -> Predicate {
        let (mut share, mut sides) = (selectivity::guess(&condition, &self.properties), None);
        if let (Op::Compare(Comparison::Equal | Comparison::NotDistinct), [a, b]) = (&condition.op, &condition.args[..])
        {
            sides = Some([a, b].map(|side| self.readers(side))).filter(|sides| !sides.contains(&0));
            share = 1.0 / common_domain(&self.properties.of_expr(a), &self.properties.of_expr(b));
        }
        Predicate { relations: self.readers(&condition), condition, share, sides }
    }

    fn find_composites(&self) -> Vec<(Set, f64)> {
        let mut pairs = std::collections::BTreeMap::<Set, (Vec<f64>, f64)>::new();
        for class in &self.classes {
            for (index, a) in class.columns.iter().enumerate() {
                for b in class.columns[..index].iter().filter(|b| b.relation != a.relation) {
                    let (domains, smallest) = pairs.entry(a.relation | b.relation).or_insert((Vec::new(), f64::MAX));
                    domains.push(a.domain.max(b.domain));
                    let origins =
                        [a, b].map(|member| self.properties.of_expr(&Expr::column(&member.symbol)).origin_rows);
                    *smallest = origins.into_iter().fold(*smallest, f64::min);
                }
            }
        }
        pairs.retain(|_, (domains, _)| domains.len() > 1);
        let factor = |(pair, (domains, smallest)): (Set, (Vec<f64>, f64))| {
            (pair, domains.iter().product::<f64>() / combined_domain(&domains, smallest))
        };
        pairs.into_iter().map(factor).collect()
    }

    fn measure_attachment(&mut self, index: usize, scanned: &SymbolSet) {
        /// Any large number will do, since only the share that comes out is wanted.
        const ROWS: f64 = 1e9;
        let Some(mut attachment) = self.relations[index].attachment.take() else { return };
        let right = &self.relations[index].input;
        let outer: Vec<_> =
            members(attachment.needs).flat_map(|needed| self.relations[needed].input.plan.output()).collect();
        let inner = right.plan.output();
        let (mut keys, mut rest) = (Vec::new(), Vec::new());
        for condition in &attachment.conditions {
            match JoinKey::of(condition, &outer, &inner) {
                Some(key) => keys.push(key),
                None => rest.push(condition.clone()),
            }
        }
        self.properties.rows = ROWS;
        let matches = Matches::estimate(&self.properties, &right.properties, &keys, &rest);
        attachment.factor = matches.rows(&attachment.kind, ROWS, right.properties.rows) / ROWS;
        if !keys.is_empty() && !rest.is_empty() {
            attachment.tested = Matches::estimate(&self.properties, &right.properties, &keys, &[]).pairs / ROWS;
        }
        attachment.has_key = !keys.is_empty() || matches!(attachment.kind, JoinKind::Mark { .. });
        for (outer, inner) in keys.iter().filter_map(|key| key.left.as_column().zip(key.right.as_column())) {
            let class = self.classes.iter().find(|class| class.columns.iter().any(|member| member.symbol == *outer));
            let mut symbols = vec![inner.clone(), outer.clone()];
            symbols.extend(class.iter().flat_map(|class| &class.columns).map(|member| member.symbol.clone()));
            attachment.links.push(self.class(&symbols, scanned));
        }
        self.relations[index].attachment = Some(attachment);
    }
}

/// The columns by which a join can filter a scan. Only sets of integers are tested row by row.
fn scanned_columns(plan: &Plan) -> impl Iterator<Item = Symbol> {
    let columns = plan.nodes().filter(|node| matches!(node, Plan::Scan(_))).flat_map(Plan::output);
    columns.filter(|column| querna_expr::types::is_stored_as_integer(&column.data_type().physical()))
}
