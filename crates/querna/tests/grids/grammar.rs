//! Makes random queries over random grids. Each has one right answer, whatever the order of its input's rows.

use std::path::Path;

use fastrand::Rng;

use crate::stores::{Axis, write_random};

/// A subquery with a column for each dimension, and the DOUBLE `v` and the integer `w`.
#[derive(Clone)]
struct Relation {
    sql: String,
    dimensions: Vec<&'static str>,
    /// Whether no two rows agree in all dimensions.
    is_unique: bool,
}

impl Relation {
    fn keys(&self) -> String {
        self.dimensions.join(", ")
    }
}

pub struct Grammar {
    rng: Rng,
    sources: Vec<Relation>,
}

impl Grammar {
    /// Writes its grids into `folder`.
    pub fn new(seed: u64, folder: &Path) -> Self {
        let (mut rng, mut sources) = (Rng::with_seed(seed), Vec::new());
        let mut add = |name: &str, axes: &[Axis]| {
            sources.push(Relation {
                sql: format!("'{}'", folder.join(name).display()),
                dimensions: axes.iter().map(|axis| axis.name).collect(),
                is_unique: axes.iter().all(Axis::is_unique),
            });
        };
        let random_axes =
            |rng: &mut Rng| [("t", 12), ("y", 6), ("x", 10)].map(|(name, most)| Axis::random(rng, name, most));
        let first = random_axes(&mut rng);
        let mut same = first.clone();
        let mut other = random_axes(&mut rng);
        rng.shuffle(&mut same);
        rng.shuffle(&mut other);
        for (name, axes) in [("a.zarr", &first[..]), ("b.zarr", &same), ("c.zarr", &other), ("d.zarr", &first[1..])] {
            write_random(&mut rng, &folder.join(name), axes);
            add(name, axes);
        }
        // Files that follow each other in time, though not in the order of their names.
        let mut days = first.clone();
        for (name, times) in [("1", vec![3.0, 4.0, 5.0]), ("2", vec![0.0, 1.0]), ("3", vec![6.0])] {
            days[0].values = times;
            write_random(&mut rng, &folder.join(format!("days/{name}.zarr")), &days);
        }
        add("days/*.zarr", &days);
        Self { rng, sources }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// A query, and whether the order of its rows is settled.
    pub fn query(&mut self) -> (String, bool) {
        let depth = self.rng.usize(1..=3);
        let rows = self.relation(depth);
        match self.rng.u8(..5) {
            0 => {
                let mut dimensions = rows.dimensions.clone();
                self.rng.shuffle(&mut dimensions);
                let keys: Vec<String> = dimensions.iter().map(|name| self.sort_key(name)).collect();
                (format!("FROM {} ORDER BY {}", rows.sql, keys.join(", ")), rows.is_unique)
            }
            1 => (format!("SELECT count(*), count(v), sum(v), sum(w), min(v) FROM {}", rows.sql), false),
            _ => (format!("FROM {}", rows.sql), false),
        }
    }

    /// A table to export, and its dimensions in any order.
    pub fn table(&mut self) -> (String, Vec<&'static str>) {
        let depth = self.rng.usize(..=2);
        let mut table = match self.pick(&self.sources.clone()) {
            whole if self.rng.bool() => whole,
            _ => self.relation(depth),
        };
        self.rng.shuffle(&mut table.dimensions);
        (table.sql, table.dimensions)
    }

    fn relation(&mut self, depth: usize) -> Relation {
        let Some(below) = depth.checked_sub(1) else { return self.scan() };
        let input = self.relation(below);
        match self.rng.u8(..10) {
            0..3 => self.group_by(input),
            3..7 => self.window(input),
            7..9 => self.join(input, below),
            _ => {
                let (value, condition) = (self.value(&input), self.condition(&input));
                Relation {
                    sql: format!("(SELECT {}, {value} AS v, w FROM {} WHERE {condition})", input.keys(), input.sql),
                    ..input
                }
            }
        }
    }

    fn scan(&mut self) -> Relation {
        let source = self.pick(&self.sources.clone());
        let condition = match self.rng.u8(..8) {
            0 => "mask > 0".to_owned(),
            1 | 2 => self.condition(&source),
            _ => "true".to_owned(),
        };
        let w = self.pick(&["w", "w", "w + mask"]);
        Relation {
            sql: format!("(SELECT {}, v, {w} AS w FROM {} WHERE {condition})", source.keys(), source.sql),
            ..source
        }
    }

    fn condition(&mut self, input: &Relation) -> String {
        let (a, b) = (self.pick(&input.dimensions), self.pick(&input.dimensions));
        self.pick(&[
            format!("{a} > 0"),
            format!("{a} <> 1 AND {b} < 5"),
            format!("{a} % 2 = 0"),
            format!("{a} + {b} > 1"),
            "v > 1.5".to_owned(),
            "v IS NOT NULL".to_owned(),
            // The cast would fail on the cells that the first condition drops.
            "CASE WHEN w < 2 THEN (w * 100)::TINYINT >= 0 END".to_owned(),
        ])
    }

    fn value(&mut self, input: &Relation) -> String {
        let dimension = self.pick(&input.dimensions);
        self.pick(&[
            "v".to_owned(),
            "v".to_owned(),
            "v + w".to_owned(),
            format!("v + {dimension}"),
            format!("{dimension} * 2"),
        ])
    }

    fn sort_key(&mut self, name: &str) -> String {
        format!("{name} {}", self.pick(&["", "", "DESC", "NULLS FIRST", "DESC NULLS FIRST"]))
    }

    fn coarsened(&mut self, name: &str) -> String {
        self.pick(&[format!("floor({name} / 3)"), format!("abs({name}) % 2"), format!("round({name} / 4)")])
    }

    /// Quotients are rounded to eighths, so that later sums are exact and comparisons agree.
    fn aggregates(&mut self, input: &Relation, over: &str) -> String {
        let value = self.value(input);
        let rounded = |call: String| format!("floor({call} {over} * 8 + 0.123) / 8");
        let v = self.pick(&[
            format!("sum({value}) {over}"),
            format!("min({value}) {over}"),
            format!("max({value}) FILTER (WHERE w > 1) {over}"),
            rounded(format!("avg({value})")),
            rounded("var_pop(w)".to_owned()),
            rounded("median(w)".to_owned()),
        ]);
        let w = self.pick(&["count(*)", "count(*)", "count(v)", "sum(w)", "max(w)", "count(DISTINCT w)"]);
        format!("({v})::DOUBLE AS v, ({w} {over})::BIGINT AS w")
    }

    fn group_by(&mut self, input: Relation) -> Relation {
        let mut dimensions = input.dimensions.clone();
        self.rng.shuffle(&mut dimensions);
        dimensions.truncate(self.rng.usize(1..=dimensions.len()));
        let mut key = |name: &&str| if self.rng.u8(..3) == 0 { self.coarsened(name) } else { name.to_string() };
        let keys: Vec<String> = dimensions.iter().map(|name| format!("{} AS {name}", key(name))).collect();
        let positions: Vec<String> = (1..=keys.len()).map(|position| position.to_string()).collect();
        let calls = self.aggregates(&input, "");
        let sql = format!("(SELECT {}, {calls} FROM {} GROUP BY {})", keys.join(", "), input.sql, positions.join(", "));
        Relation { sql, dimensions, is_unique: true }
    }

    fn window(&mut self, input: Relation) -> Relation {
        let along = self.pick(&input.dimensions);
        let mut partition: Vec<String> =
            input.dimensions.iter().filter(|it| **it != along).map(|it| it.to_string()).collect();
        partition.extend((self.rng.u8(..4) == 0).then(|| self.coarsened(along)));
        let partition =
            if partition.is_empty() { String::new() } else { format!("PARTITION BY {}", partition.join(", ")) };
        let order = format!("{partition} ORDER BY {}", self.sort_key(along));
        let extent = self.pick(&[
            "2 PRECEDING AND CURRENT ROW",
            "1 PRECEDING AND 1 FOLLOWING",
            "3 PRECEDING AND 2 PRECEDING",
            "1 FOLLOWING AND 4 FOLLOWING",
            "UNBOUNDED PRECEDING AND CURRENT ROW",
            "CURRENT ROW AND UNBOUNDED FOLLOWING",
        ]);
        let rows = format!("OVER ({order} ROWS BETWEEN {extent})");
        // Only ranks and frames of values are the same however ties are ordered.
        let columns = match self.rng.u8(..if input.is_unique { 8 } else { 3 }) {
            0 => self.aggregates(&input, &format!("OVER ({partition})")),
            1 => self.aggregates(&input, &format!("OVER ({order} RANGE BETWEEN {extent})")),
            2 => {
                let (share, rank) = (self.pick(&["percent_rank", "cume_dist"]), self.pick(&["rank", "dense_rank"]));
                format!("v + floor({share}() OVER ({order}) * 8) AS v, {rank}() OVER ({order}) AS w")
            }
            3 | 4 => self.aggregates(&input, &rows),
            5 => {
                let call = self.pick(&["first_value(v)", "last_value(v)", "nth_value(v, 2)"]);
                format!("{call} {rows} AS v, w + row_number() OVER ({order}) AS w")
            }
            _ => {
                let (v, w) = (
                    self.pick(&["lag(v)", "lead(v, 2)", "lag(v, 3, v)"]),
                    self.pick(&["lead(w, 1, 9)", "lag(w, 0)", "lag(w, -5)"]),
                );
                format!("{v} OVER ({order}) AS v, {w} OVER ({order}) AS w")
            }
        };
        Relation { sql: format!("(SELECT {}, {columns} FROM {})", input.keys(), input.sql), ..input }
    }

    fn join(&mut self, left: Relation, depth: usize) -> Relation {
        let right = self.relation(depth.min(1));
        let (left, right) = if left.dimensions.len() < right.dimensions.len() { (right, left) } else { (left, right) };
        if !right.dimensions.iter().all(|name| left.dimensions.contains(name)) {
            return left;
        }
        let mut conditions = Vec::new();
        for name in &right.dimensions {
            let own = format!("l.{name}");
            conditions.push(match self.rng.u8(..8) {
                0 => format!("{} = r.{name}", self.coarsened(&own)),
                1 => format!("{own} + 1 = r.{name}"),
                2 => format!("{own} IS NOT DISTINCT FROM r.{name}"),
                _ => format!("{own} = r.{name}"),
            });
        }
        conditions.extend((self.rng.u8(..6) == 0).then(|| "l.w <= r.w".to_owned()));
        let keys: Vec<String> = left.dimensions.iter().map(|name| format!("l.{name}")).collect();
        let inner_key = self.pick(&right.dimensions);
        let v = self.pick(&["l.v - r.v".to_owned(), "coalesce(r.v, l.v)".to_owned(), format!("l.v + r.{inner_key}")]);
        let (keys, kind, conditions) = (keys.join(", "), self.pick(&["", "", "LEFT"]), conditions.join(" AND "));
        let sql =
            format!("(SELECT {keys}, {v} AS v, r.w FROM {} l {kind} JOIN {} r ON {conditions})", left.sql, right.sql);
        Relation { sql, is_unique: left.is_unique && right.is_unique, ..left }
    }
}
