//! Functions that take lists as sets.

use std::ops::Range;

use arrow::array::{Array, DynComparator};
use arrow::buffer::BooleanBuffer;

use super::lists::{item_type, picked};
use crate::Type::{self, *};
use crate::compare::comparator;
use crate::function::{Call, Definition, define};
use crate::list::Lists;
use crate::select::valid_rows;
use crate::{Expr, Result, stop};

pub(super) const FUNCTIONS: &[Definition] = &[
    define("list_intersect array_intersect", "a, b", "The distinct items of `a` that `b` holds.", |call| {
        let mut call = two_lists(call)?;
        call.args[0] = Expr::call("list_distinct", vec![call.args[0].clone()])?;
        let data_type = call.type_of(0);
        call.returns(data_type, |args| {
            let (a, b) = (Lists::of(&args.arrays[0])?, Lists::of(&args.arrays[1])?);
            let mut set = ItemSet::new(&b, &a)?;
            picked(args, std::slice::from_ref(&a.items), |row, picks| {
                set.fill(b.row(row), a.row(row).len());
                picks.extend(a.row(row).filter(|&item| set.holds(item)).map(|item| (0, item)));
            })
        })
    }),
    define("list_has_any array_has_any", "a, b", "Whether `a` holds any item of `b`.", |call| holds(call, false)),
    define("list_has_all array_has_all", "a, b", "Whether `a` holds every item of `b`.", |call| holds(call, true)),
];

fn two_lists(call: Call) -> Result<Call> {
    item_type(&call)?;
    let item = call.common_type()?.item().unwrap_or(Null);
    call.arity(2..=2)?.convert_all(&Type::list(&item))
}

fn holds(call: Call, all: bool) -> Result<Expr> {
    two_lists(call)?.returns(Boolean, move |args| {
        let (a, b) = (Lists::of(&args.arrays[0])?, Lists::of(&args.arrays[1])?);
        let (mut set, is_present) = (ItemSet::new(&a, &b)?, valid_rows(&b.items, b.items.len()));
        args.each_test(|row| {
            set.fill(a.row(row), b.row(row).len());
            let mut wanted = b.row(row).filter(|&item| is_present.value(item));
            if all { wanted.all(|item| set.holds(item)) } else { wanted.any(|item| set.holds(item)) }
        })
    })
}

/// The items of one list at a time, in which those of other lists are sought.
struct ItemSet {
    within: DynComparator,
    against: DynComparator,
    is_present: BooleanBuffer,
    list: Range<usize>,
    /// Empty unless sorting has been worth it.
    sorted: Vec<usize>,
    searches: usize,
}

impl ItemSet {
    fn new(own: &Lists, sought: &Lists) -> Result<Self> {
        let (within, against) = (comparator(&own.items, &own.items)?, comparator(&own.items, &sought.items)?);
        let is_present = valid_rows(&own.items, own.items.len());
        Ok(Self { within, against, is_present, list: 0..0, sorted: Vec::new(), searches: 0 })
    }

    /// Turns to a list, in which so many items will be sought. A constant is sorted only once.
    fn fill(&mut self, list: Range<usize>, searches: usize) {
        const FEW: usize = 16;
        if self.list != list {
            (self.list, self.searches) = (list, 0);
            self.sorted.clear();
        }
        self.searches += searches;
        if self.sorted.is_empty() && self.list.len().min(self.searches) > FEW {
            stop::checkpoint();
            self.sorted.extend(self.list.clone());
            self.sorted.sort_unstable_by(|&a, &b| (self.within)(a, b));
        }
    }

    fn holds(&self, item: usize) -> bool {
        let found = match self.sorted.is_empty() {
            true => self.list.clone().find(|&own| (self.against)(own, item).is_eq()),
            false => self.sorted.binary_search_by(|&own| (self.against)(own, item)).ok().map(|at| self.sorted[at]),
        };
        found.is_some_and(|own| self.is_present.value(own))
    }
}
