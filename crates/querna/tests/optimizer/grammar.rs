//! Writes random queries whose answers SQL fixes. Every table and query has the integer columns `k`, `a` and `b`.

/// The tables and their sizes. `k` is unique in each.
const TABLES: [(&str, usize); 6] = [("empty", 0), ("one", 1), ("p", 5), ("q", 8), ("r", 12), ("s", 30)];
const LONGEST_STATEMENT: usize = 1200;

/// The aliases in scope, outermost first.
type Scope = [String];

pub struct Grammar {
    state: u64,
    aliases: usize,
    shared: Vec<String>,
}

impl Grammar {
    pub fn new(seed: u64) -> Self {
        Self { state: seed, aliases: 0, shared: Vec::new() }
    }

    pub fn tables(&mut self) -> Vec<String> {
        let create = |(name, rows): (&str, usize)| {
            let row = |k| format!("({k}, {}, nullif({}, 7))", self.below(5), self.below(8));
            let values: Vec<_> = (0..=rows).map(row).collect();
            format!("CREATE TABLE {name} AS FROM (VALUES {}) t(k, a, b) WHERE k < {rows}", values.join(", "))
        };
        TABLES.map(create).into()
    }

    pub fn statement(&mut self) -> String {
        loop {
            let depth = self.below(3);
            let sql = self.query(&[], depth);
            if sql.len() <= LONGEST_STATEMENT {
                return sql;
            }
        }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % bound
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("t{}", self.aliases)
    }

    fn column(&mut self, scope: &Scope) -> String {
        format!("{}.{}", scope[self.below(scope.len())], self.pick(&["k", "a", "b"]))
    }

    fn value(&mut self, scope: &Scope) -> String {
        let (column, other) = (self.column(scope), self.column(scope));
        match self.below(10) {
            0 => format!("coalesce({column}, 0)"),
            1 => format!("({column} - {other})"),
            2 => format!("CASE WHEN {column} > 1 THEN {other} END"),
            3 => "(1 + 1)".into(),
            _ => column,
        }
    }

    fn condition(&mut self, scope: &Scope, depth: usize) -> String {
        let (newest, value) = (self.column(&scope[scope.len() - 1..]), self.value(scope));
        match self.below(if depth > 0 { 16 } else { 10 }) {
            0 => format!("({} OR {})", self.condition(scope, depth), self.condition(scope, 0)),
            1 => format!("NOT ({} AND {})", self.condition(scope, depth), self.condition(scope, 0)),
            2 => format!("(({newest} = {value} AND {value} < 3) OR ({newest} > 3 AND {newest} = {value}))"),
            3 => format!("{value} IS {} NULL", self.pick(&["", "NOT"])),
            4 | 5 => format!("{value} {} {}", self.pick(&["=", "<", ">=", "<>"]), self.below(5)),
            6..10 => format!("({newest} {} {value})", self.pick(&["=", "=", "=", "<", "IS NOT DISTINCT FROM"])),
            10 | 11 => format!("{} EXISTS ({})", self.pick(&["", "NOT"]), self.query(scope, depth - 1)),
            12..15 => {
                let operator = self.pick(&["IN", "NOT IN", "< ANY"]);
                format!(
                    "{value} {operator} (SELECT {} FROM ({}))",
                    self.pick(&["k", "b"]),
                    self.query(scope, depth - 1)
                )
            }
            _ => format!("{value} <= {}", self.scalar(scope, depth - 1)),
        }
    }

    fn aggregate(&mut self, own: &Scope) -> String {
        let value = self.column(own);
        match self.below(7) {
            0 => "count(*)".into(),
            1 => format!("(avg({value}) * 2520)::BIGINT"),
            2 => format!("{}(DISTINCT {value})", self.pick(&["count", "sum"])),
            _ => format!("{}({value})", self.pick(&["count", "sum", "min", "max"])),
        }
    }

    fn scalar(&mut self, outer: &Scope, depth: usize) -> String {
        let (source, own) = self.source(outer, depth);
        match self.below(4) {
            0 => format!("(SELECT {} {source} ORDER BY 1 LIMIT 1)", self.column(&own)),
            _ => format!("(SELECT {} {source})", self.aggregate(&own)),
        }
    }

    fn relation(&mut self, outer: &Scope, depth: usize) -> String {
        match self.below(10) {
            0..3 if depth > 0 => format!("({})", self.query(outer, depth - 1)),
            3..7 if !self.shared.is_empty() => self.shared[self.shared.len() - 1].clone(),
            9 => TABLES[self.below(TABLES.len())].0.into(),
            _ => self.pick(&["p", "q", "r"]).into(),
        }
    }

    /// `FROM` and `WHERE`, with the aliases that they define.
    fn source(&mut self, outer: &Scope, depth: usize) -> (String, Vec<String>) {
        let mut own = vec![self.alias()];
        let mut sql = format!("FROM {} {}", self.relation(outer, depth), own[0]);
        for _ in 0..self.below(if outer.is_empty() { 4 } else { 2 }) {
            let (alias, kind) =
                (self.alias(), self.pick(&["", "", "", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"]));
            let both = [&own[..], std::slice::from_ref(&alias)].concat();
            if depth > 0 && matches!(kind, "" | "LEFT") && self.below(4) == 0 {
                sql += &format!(
                    " {kind} JOIN LATERAL ({}) {alias} ON true",
                    self.query(&[outer, &own].concat(), depth - 1)
                );
            } else {
                let key = format!("{} = {}", self.column(&own), self.column(&both[own.len()..]));
                let more = if self.below(3) == 0 { self.condition(&both, 0) } else { "true".into() };
                sql += &format!(" {kind} JOIN {} {alias} ON {key} AND {more}", self.relation(outer, depth));
            }
            if !matches!(kind, "SEMI" | "ANTI") {
                own = both;
            }
        }
        let scope = [outer, &own].concat();
        let conditions: Vec<_> = (0..self.below(3)).map(|_| self.condition(&scope, depth)).collect();
        (format!("{sql} WHERE {}", [conditions, vec!["true".into()]].concat().join(" AND ")), own)
    }

    fn query(&mut self, outer: &Scope, depth: usize) -> String {
        match self.below(12) {
            0 if depth > 0 => {
                let operator = self.pick(&["UNION", "UNION ALL", "INTERSECT", "EXCEPT"]);
                format!("({}) {operator} ({})", self.query(outer, depth - 1), self.query(outer, depth - 1))
            }
            1 if depth > 0 => {
                let (name, definition) = (self.alias(), self.query(outer, depth - 1));
                self.shared.push(name.clone());
                let body = self.select(outer, depth);
                self.shared.pop();
                format!("WITH {name} AS ({definition}) {body}")
            }
            _ => self.select(outer, depth),
        }
    }

    fn select(&mut self, outer: &Scope, depth: usize) -> String {
        let (source, own) = self.source(outer, depth);
        let scope = [outer, &own].concat();
        let (k, a) = (self.value(&own), self.value(&own));
        let (k, a, b, rest) = match self.below(10) {
            0 | 1 => (k, self.aggregate(&own), self.aggregate(&own), "GROUP BY 1"),
            2 => (k, a, self.aggregate(&own), "GROUP BY 1, 2 HAVING count(*) < 3"),
            3 => (self.aggregate(&own), self.aggregate(&own), self.aggregate(&own), ""),
            4 => (k.clone(), a.clone(), format!("row_number() OVER (PARTITION BY {k} ORDER BY {a})"), ""),
            5 => (k, a, self.value(&scope), "ORDER BY 3, 2 DESC, 1 LIMIT 3 OFFSET 1"),
            6 if depth > 0 => (k, a, self.scalar(&scope, depth - 1), ""),
            _ => (k, a, self.value(&scope), ""),
        };
        format!("SELECT {k} AS k, {a} AS a, {b} AS b {source} {rest}")
    }
}
