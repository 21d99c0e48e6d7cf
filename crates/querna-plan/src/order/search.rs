//! Finds the cheapest tree for a graph: among all trees if it is small, else greedily.

use std::rc::Rc;

use super::cost::{Candidate, Offer};
use super::graph::{Graph, Set, members};

/// Every split of every subset is looked at, which is 3^n steps. Measured on TPC-H in memory: greedy search
/// from five relations on makes q07 26% slower, and no query more than 9% faster.
const MOST_FOR_FULL_SEARCH: usize = 9;

pub(super) struct Found {
    pub best: Rc<Candidate>,
    /// After a full search, the best tree for each subset that can be joined alone, by its set.
    pub subsets: Vec<Option<Rc<Candidate>>>,
}

pub(super) fn search(graph: &Graph) -> Found {
    let subsets = if graph.relations.len() <= MOST_FOR_FULL_SEARCH { all_subsets(graph) } else { Vec::new() };
    let best = subsets.last().cloned().flatten().unwrap_or_else(|| greedy(graph));
    Found { best, subsets }
}

fn all_subsets(graph: &Graph) -> Vec<Option<Rc<Candidate>>> {
    let count = 1_usize << graph.relations.len();
    let mut edges: Vec<Set> = graph.classes.iter().map(|class| class.relations).collect();
    edges.extend(graph.predicates.iter().map(|predicate| predicate.relations));
    edges.extend(members(graph.everything()).filter_map(|it| Some(graph.attachment(1 << it)?.needs | 1 << it)));
    // A cross product is considered only for relations that nothing joins to any others.
    let is_island = |set: Set| edges.iter().all(|edge| edge & set == 0 || edge & !set == 0);

    let mut best: Vec<Option<Rc<Candidate>>> = vec![None; count];
    for set in 1..count {
        if set.is_power_of_two() {
            best[set] = Some(Rc::new(Candidate::relation(graph, set.trailing_zeros() as usize)));
            continue;
        }
        let mut cheapest: Option<Offer> = None;
        // Each split comes up once: `part` never holds the set's lowest relation.
        let others = set & (set - 1);
        let mut part = others;
        while part != 0 {
            if let (Some(a), Some(b)) = (&best[set ^ part], &best[part])
                && let Some(pairing) = graph.pairing(a, b)
                && (pairing.connected || is_island(a.set) || is_island(b.set))
                && let Some(offer) = graph.offer(a, b, &pairing)
                && cheapest.as_ref().is_none_or(|cheapest| offer.cost < cheapest.cost)
            {
                cheapest = Some(offer);
            }
            part = (part - 1) & others;
        }
        best[set] = cheapest.map(|offer| Rc::new(graph.accept(&offer)));
    }
    best
}

/// Again and again, makes the join with the smallest result. Only pairs with the newest tree are looked at anew.
fn greedy(graph: &Graph) -> Rc<Candidate> {
    let mut trees: Vec<Option<Rc<Candidate>>> = Vec::new();
    let mut pairs = std::collections::BinaryHeap::new();
    let mut waiting: Vec<_> = members(graph.everything()).map(|it| Rc::new(Candidate::relation(graph, it))).collect();
    let mut newest = waiting[0].clone();
    loop {
        for tree in waiting.drain(..) {
            for (index, other) in trees.iter().enumerate() {
                if let Some(pairing) = other.as_ref().and_then(|other| graph.pairing(other, &tree)) {
                    // Positive floats order as their bits do.
                    pairs.push(std::cmp::Reverse((!pairing.connected, pairing.rows.to_bits(), index, trees.len())));
                }
            }
            trees.push(Some(tree));
        }
        let Some(std::cmp::Reverse((.., first, second))) = pairs.pop() else { return newest };
        if let (Some(a), Some(b)) = (&trees[first], &trees[second])
            && let Some(offer) = graph.pairing(a, b).and_then(|pairing| graph.offer(a, b, &pairing))
        {
            newest = Rc::new(graph.accept(&offer));
            waiting.push(newest.clone());
            (trees[first], trees[second]) = (None, None);
        }
    }
}
