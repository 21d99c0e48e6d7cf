//! Many threads on one session, against a serial model.
//!
//! Each thread owns some rows of one table, which lie among the others' rows, and keeps a model of them. Rows come in
//! pairs whose amounts cancel, so a query that saw half of a change would find a sum other than zero.

use std::collections::BTreeMap;

use querna::arrow::array::{AsArray, RecordBatch};
use querna::arrow::datatypes::Int64Type;
use querna::{CancelToken, ErrorKind, Result, Session};

const OWNERS: i64 = 6;
const FIRST_PAIRS: i64 = 240;
const STEPS: usize = 30;

/// Each pair's amount and tag.
type Model = BTreeMap<i64, (i64, i64)>;

struct Owner {
    session: Session,
    number: i64,
    random: fastrand::Rng,
    model: Model,
    next_pair: i64,
    /// How often it has raised the counter that all share.
    increments: i64,
}

#[test]
fn many_threads_agree_with_a_serial_model() {
    for (seed, threads) in [(1, 1), (2, 3), (3, 8)] {
        let session = Session::new();
        session.set("threads", threads).unwrap();
        session.set("batch_rows", 64).unwrap();
        let pairs = format!("SELECT range AS pair, range % 7 AS amount, 0 AS tag FROM range({FIRST_PAIRS})");
        let create = format!("CREATE TABLE t AS {}; CREATE TABLE counter AS SELECT 0::BIGINT AS n", rows_of(&pairs));
        session.sql(&create).unwrap();

        let owners: Vec<_> = std::thread::scope(|scope| {
            let owners = (0..OWNERS).map(|number| Owner::new(&session, number, seed));
            let threads: Vec<_> = owners.map(|owner| scope.spawn(|| owner.run())).collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        });
        for owner in &owners {
            assert_eq!(query(&session, &owner.own_rows()).unwrap(), owner.expected(), "seed {seed}");
        }
        let increments: i64 = owners.iter().map(|owner| owner.increments).sum();
        assert_eq!(query(&session, "FROM counter").unwrap(), [[increments]]);
        assert_eq!((session.memory_used(), session.progress()), (0, None));
    }
}

impl Owner {
    fn new(session: &Session, number: i64, seed: u64) -> Self {
        Self {
            session: session.clone(),
            number,
            random: fastrand::Rng::with_seed(100 * seed + number as u64),
            model: (0..FIRST_PAIRS).filter(|pair| pair % OWNERS == number).map(|pair| (pair, (pair % 7, 0))).collect(),
            next_pair: FIRST_PAIRS + number,
            increments: 0,
        }
    }

    fn run(mut self) -> Self {
        for _ in 0..STEPS {
            match self.random.u8(..10) {
                0..3 => self.change(&self.session.clone()).unwrap(),
                3 => self.change_while_cancelled(),
                4 => self.change_under_a_stream(),
                5 => self.increment(),
                6 => self.abandon_queries(),
                7 => self.use_a_table_of_its_own(),
                _ => self.check_everyone(),
            }
            assert_eq!(query(&self.session, &self.own_rows()).unwrap(), self.expected());
        }
        self
    }

    /// Changes some of its rows, and its model too if that succeeds.
    fn change(&mut self, session: &Session) -> Result<()> {
        let (modulus, value) = (self.random.i64(2..30), self.random.i64(1..2000));
        let remainder = self.random.i64(0..modulus);
        let condition = format!("owner = {} AND pair // {OWNERS} % {modulus} = {remainder}", self.number);
        let is_picked = |pair: i64| pair / OWNERS % modulus == remainder;
        let mut model = self.model.clone();
        let picked = model.iter_mut().filter(|(pair, _)| is_picked(**pair)).map(|(_, values)| values);
        let sql = match self.random.u8(..4) {
            0 => {
                picked.for_each(|(amount, _)| *amount += value);
                format!("UPDATE t SET amount = amount + side * {value} WHERE {condition}")
            }
            1 => {
                picked.for_each(|(_, tag)| *tag = value);
                format!("UPDATE t SET tag = 'tag ' || v FROM (VALUES ({value})) new(v) WHERE {condition}")
            }
            2 => {
                model.retain(|&pair, _| !is_picked(pair));
                format!("DELETE FROM t WHERE {condition}")
            }
            _ => {
                let (start, stop) = (self.next_pair, self.next_pair + OWNERS * modulus);
                self.next_pair = stop;
                model.extend((start..stop).step_by(OWNERS as usize).map(|pair| (pair, (value, value))));
                let pairs = format!("SELECT range AS pair, {value} AS amount, {value} AS tag");
                format!("INSERT INTO t {}", rows_of(&format!("{pairs} FROM range({start}, {stop}, {OWNERS})")))
            }
        };
        session.sql(&sql).map(|_| self.model = model)
    }

    /// The change happens if and only if the statement says so.
    fn change_while_cancelled(&mut self) {
        let (token, delay) = (CancelToken::new(), self.random.u32(..200));
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| {
                (0..delay).for_each(|_| std::hint::spin_loop());
                token.cancel();
            });
            self.change(&self.session.with_cancel(&token))
        });
        assert!(outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Cancelled), "{outcome:?}");
    }

    fn change_under_a_stream(&mut self) {
        let (expected, mut stream) = (self.expected(), self.session.sql(&self.own_rows()).unwrap().stream().unwrap());
        let mut batches = Vec::from_iter(stream.next_batch().unwrap());
        self.change(&self.session.clone()).unwrap();
        batches.extend(stream.map(|batch| batch.unwrap()));
        assert_eq!(integers(&batches), expected);
    }

    /// Here alone may a writer lose to another, and then it has changed nothing.
    fn increment(&mut self) {
        match self.session.sql("UPDATE counter SET n = n + 1") {
            Ok(_) => self.increments += 1,
            Err(error) => assert_eq!(error.kind(), ErrorKind::Conflict, "{error}"),
        }
    }

    /// Drops one stream half read, and cancels another that would never end.
    fn abandon_queries(&mut self) {
        let endless = "SELECT range, amount FROM range(1000000000000000) LEFT JOIN t ON pair = range % 1000";
        let mut dropped = self.session.sql(endless).unwrap().stream().unwrap();
        for _ in 0..self.random.u8(..3) {
            assert!(dropped.next_batch().unwrap().is_some());
        }
        let token = CancelToken::new();
        let frame = self.session.with_cancel(&token).sql(&format!("SELECT max(range % 7) FROM ({endless})")).unwrap();
        std::thread::scope(|scope| {
            let running = scope.spawn(|| frame.collect());
            assert_eq!(query(&self.session, "SELECT count(*) FROM counter").unwrap(), [[1]]);
            token.cancel();
            assert_eq!(running.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
        });
    }

    fn use_a_table_of_its_own(&self) {
        let (name, own) = (format!("copy_{}", self.number), self.own_rows());
        let script = format!("CREATE TABLE {name} AS {own}; ALTER TABLE {name} ADD extra INTEGER");
        let read = format!("{script}; SELECT * EXCLUDE (extra) FROM {name} WHERE extra IS NULL");
        assert_eq!(query(&self.session, &read).unwrap(), self.expected());
        self.session.sql(&format!("DROP TABLE {name}")).unwrap();
    }

    /// Both uses of the table in a query see one version.
    fn check_everyone(&self) {
        let unbalanced = "SELECT pair FROM t GROUP BY pair HAVING sum(amount) <> 0 OR count(DISTINCT tag) <> 1
            UNION ALL SELECT a.pair FROM t a ANTI JOIN t b ON a.pair = b.pair AND a.side = -b.side AND a.tag = b.tag";
        assert_eq!(query(&self.session, unbalanced).unwrap(), Vec::<Vec<i64>>::new());
    }

    /// Its rows, in the table's order.
    fn own_rows(&self) -> String {
        format!("SELECT pair, amount, tag[5:]::BIGINT AS tag FROM t WHERE owner = {}", self.number)
    }

    fn expected(&self) -> Vec<Vec<i64>> {
        self.model
            .iter()
            .flat_map(|(&pair, &(amount, tag))| [vec![pair, amount, tag], vec![pair, -amount, tag]])
            .collect()
    }
}

/// The two rows of each pair that a query gives.
fn rows_of(pairs: &str) -> String {
    format!(
        "SELECT pair, pair % {OWNERS} AS owner, side, (side * amount)::BIGINT AS amount, 'tag ' || tag AS tag
         FROM ({pairs}), (VALUES (1), (-1)) sides(side) ORDER BY pair, side DESC"
    )
}

fn query(session: &Session, sql: &str) -> Result<Vec<Vec<i64>>> {
    Ok(integers(&session.sql(sql)?.collect()?))
}

fn integers(batches: &[RecordBatch]) -> Vec<Vec<i64>> {
    let row = |batch: &RecordBatch, row| {
        batch.columns().iter().map(|column| column.as_primitive::<Int64Type>().value(row)).collect()
    };
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |number| row(batch, number))).collect()
}
