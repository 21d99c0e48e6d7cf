//! TPC-H as dataframes, with the specification's validation parameters.

use querna::JoinType::{Anti, Inner, Left, Semi};
use querna::{DataFrame, Expr, Session, call, col, count, len, lit, max, mean, min, sum, when};

pub const ALL: [fn(&Tables) -> DataFrame; 22] =
    [q1, q2, q3, q4, q5, q6, q7, q8, q9, q10, q11, q12, q13, q14, q15, q16, q17, q18, q19, q20, q21, q22];

pub struct Tables {
    region: DataFrame,
    nation: DataFrame,
    part: DataFrame,
    supplier: DataFrame,
    partsupp: DataFrame,
    customer: DataFrame,
    orders: DataFrame,
    lineitem: DataFrame,
}

impl Tables {
    pub fn of(session: &Session) -> Self {
        let names = ["region", "nation", "part", "supplier", "partsupp", "customer", "orders", "lineitem"];
        let [region, nation, part, supplier, partsupp, customer, orders, lineitem] =
            names.map(|name| session.table(name).unwrap());
        Self { region, nation, part, supplier, partsupp, customer, orders, lineitem }
    }

    fn nations_in(&self, region: &str) -> DataFrame {
        self.nation.join(&self.region.filter(is("r_name", region)), ["n_regionkey"], ["r_regionkey"], Inner)
    }

    fn suppliers_in(&self, nation: &str) -> DataFrame {
        self.supplier.join(&self.nation.filter(is("n_name", nation)), ["s_nationkey"], ["n_nationkey"], Inner)
    }

    fn ordered_items(&self) -> DataFrame {
        self.lineitem.join(&self.orders, ["l_orderkey"], ["o_orderkey"], Inner)
    }

    fn items_with_parts(&self) -> DataFrame {
        self.lineitem.join(&self.part, ["l_partkey"], ["p_partkey"], Inner)
    }

    /// Each item with its order, its customer and its supplier.
    fn trades(&self) -> DataFrame {
        self.ordered_items().join(&self.customer, ["o_custkey"], ["c_custkey"], Inner).join(
            &self.supplier,
            ["l_suppkey"],
            ["s_suppkey"],
            Inner,
        )
    }
}

fn is(column: &str, text: &str) -> Expr {
    col(column).eq(lit(text))
}

fn during(column: &str, start: &str, end: &str) -> Expr {
    col(column).gt_eq(lit(start)).and(col(column).lt(lit(end)))
}

fn year(column: &str) -> Expr {
    call("year", [col(column)]).alias("year")
}

fn revenue() -> Expr {
    (col("l_extendedprice") * (lit(1) - col("l_discount"))).alias("revenue")
}

fn q1(t: &Tables) -> DataFrame {
    t.lineitem
        .filter(col("l_shipdate").lt_eq(lit("1998-09-02")))
        .group_by(["l_returnflag", "l_linestatus"])
        .agg([
            sum("l_quantity"),
            sum("l_extendedprice"),
            sum(revenue()),
            sum(revenue() * (lit(1) + col("l_tax"))).alias("charge"),
            mean("l_quantity").alias("mean_quantity"),
            mean("l_extendedprice").alias("mean_price"),
            mean("l_discount"),
            len(),
        ])
        .sort(["l_returnflag", "l_linestatus"])
}

fn q2(t: &Tables) -> DataFrame {
    t.part
        .filter(col("p_size").eq(lit(15)).and(col("p_type").like("%BRASS")))
        .join(&t.partsupp, ["p_partkey"], ["ps_partkey"], Inner)
        .join(&t.supplier, ["ps_suppkey"], ["s_suppkey"], Inner)
        .join(&t.nations_in("EUROPE"), ["s_nationkey"], ["n_nationkey"], Inner)
        .filter(col("ps_supplycost").eq(min("ps_supplycost").over(["p_partkey"])))
        .select(["s_acctbal", "s_name", "n_name", "p_partkey", "p_mfgr", "s_address", "s_phone", "s_comment"])
        .sort([col("s_acctbal").desc(), "n_name".into(), "s_name".into(), "p_partkey".into()])
        .limit(100)
}

fn q3(t: &Tables) -> DataFrame {
    t.ordered_items()
        .join(&t.customer.filter(is("c_mktsegment", "BUILDING")), ["o_custkey"], ["c_custkey"], Inner)
        .filter(col("o_orderdate").lt(lit("1995-03-15")).and(col("l_shipdate").gt(lit("1995-03-15"))))
        .group_by(["l_orderkey", "o_orderdate", "o_shippriority"])
        .agg([sum(revenue())])
        .select(["l_orderkey", "revenue", "o_orderdate", "o_shippriority"])
        .sort([col("revenue").desc(), col("o_orderdate").asc()])
        .limit(10)
}

fn q4(t: &Tables) -> DataFrame {
    t.orders
        .filter(during("o_orderdate", "1993-07-01", "1993-10-01"))
        .join(&t.lineitem.filter(col("l_commitdate").lt(col("l_receiptdate"))), ["o_orderkey"], ["l_orderkey"], Semi)
        .group_by(["o_orderpriority"])
        .agg([len()])
        .sort(["o_orderpriority"])
}

fn q5(t: &Tables) -> DataFrame {
    t.trades()
        .join(&t.nations_in("ASIA"), ["s_nationkey"], ["n_nationkey"], Inner)
        .filter(col("c_nationkey").eq(col("s_nationkey")).and(during("o_orderdate", "1994-01-01", "1995-01-01")))
        .group_by(["n_name"])
        .agg([sum(revenue())])
        .sort([col("revenue").desc()])
}

fn q6(t: &Tables) -> DataFrame {
    t.lineitem
        .filter(during("l_shipdate", "1994-01-01", "1995-01-01"))
        .filter(col("l_discount").is_between(lit("0.05"), lit("0.07")).and(col("l_quantity").lt(lit(24))))
        .select([sum(col("l_extendedprice") * col("l_discount"))])
}

fn q7(t: &Tables) -> DataFrame {
    let trade = |from, to| is("n_name", from).and(is("n_name_right", to));
    t.trades()
        .join(&t.nation, ["s_nationkey"], ["n_nationkey"], Inner)
        .join(&t.nation, ["c_nationkey"], ["n_nationkey"], Inner)
        .filter(trade("FRANCE", "GERMANY").or(trade("GERMANY", "FRANCE")))
        .filter(during("l_shipdate", "1995-01-01", "1997-01-01"))
        .group_by([col("n_name"), col("n_name_right"), year("l_shipdate")])
        .agg([sum(revenue())])
        .sort(["n_name", "n_name_right", "year"])
}

fn q8(t: &Tables) -> DataFrame {
    t.trades()
        .join(&t.part.filter(is("p_type", "ECONOMY ANODIZED STEEL")), ["l_partkey"], ["p_partkey"], Inner)
        .join(&t.nations_in("AMERICA"), ["c_nationkey"], ["n_nationkey"], Semi)
        .join(&t.nation, ["s_nationkey"], ["n_nationkey"], Inner)
        .filter(during("o_orderdate", "1995-01-01", "1997-01-01"))
        .group_by([year("o_orderdate")])
        .agg([sum(when(is("n_name", "BRAZIL")).then(revenue()).otherwise(lit(0))) / sum(revenue())])
        .sort(["year"])
}

fn q9(t: &Tables) -> DataFrame {
    t.trades()
        .join(&t.part.filter(col("p_name").like("%green%")), ["l_partkey"], ["p_partkey"], Inner)
        .join(&t.partsupp, ["l_partkey", "l_suppkey"], ["ps_partkey", "ps_suppkey"], Inner)
        .join(&t.nation, ["s_nationkey"], ["n_nationkey"], Inner)
        .group_by([col("n_name"), year("o_orderdate")])
        .agg([sum(revenue() - col("ps_supplycost") * col("l_quantity"))])
        .sort([col("n_name").asc(), col("year").desc()])
}

fn q10(t: &Tables) -> DataFrame {
    t.trades()
        .join(&t.nation, ["c_nationkey"], ["n_nationkey"], Inner)
        .filter(during("o_orderdate", "1993-10-01", "1994-01-01").and(is("l_returnflag", "R")))
        .group_by(["o_custkey", "c_name", "c_acctbal", "c_phone", "n_name", "c_address", "c_comment"])
        .agg([sum(revenue())])
        .select(["o_custkey", "c_name", "revenue", "c_acctbal", "n_name", "c_address", "c_phone", "c_comment"])
        .sort([col("revenue").desc()])
        .limit(20)
}

fn q11(t: &Tables) -> DataFrame {
    t.partsupp
        .join(&t.suppliers_in("GERMANY"), ["ps_suppkey"], ["s_suppkey"], Inner)
        .group_by(["ps_partkey"])
        .agg([sum(col("ps_supplycost") * col("ps_availqty")).alias("value")])
        .filter(col("value").gt(sum("value") * lit(0.0001)))
        .sort([col("value").desc()])
}

fn q12(t: &Tables) -> DataFrame {
    let is_urgent = col("o_orderpriority").is_in(["1-URGENT", "2-HIGH"]);
    t.ordered_items()
        .filter(col("l_shipmode").is_in(["MAIL", "SHIP"]).and(during("l_receiptdate", "1994-01-01", "1995-01-01")))
        .filter(col("l_commitdate").lt(col("l_receiptdate")).and(col("l_shipdate").lt(col("l_commitdate"))))
        .group_by(["l_shipmode"])
        .agg([len().filter(is_urgent.clone()).alias("high"), len().filter(!is_urgent).alias("low")])
        .sort(["l_shipmode"])
}

fn q13(t: &Tables) -> DataFrame {
    t.customer
        .join(&t.orders.filter(!col("o_comment").like("%special%requests%")), ["c_custkey"], ["o_custkey"], Left)
        .group_by(["c_custkey"])
        .agg([count("o_orderkey").alias("orders")])
        .group_by(["orders"])
        .agg([len()])
        .sort([col("len").desc(), col("orders").desc()])
}

fn q14(t: &Tables) -> DataFrame {
    t.items_with_parts()
        .filter(during("l_shipdate", "1995-09-01", "1995-10-01"))
        .select([lit(100) * sum(revenue()).filter(col("p_type").like("PROMO%")) / sum(revenue())])
}

fn q15(t: &Tables) -> DataFrame {
    let best = t
        .lineitem
        .filter(during("l_shipdate", "1996-01-01", "1996-04-01"))
        .group_by(["l_suppkey"])
        .agg([sum(revenue())])
        .filter(col("revenue").eq(max("revenue")));
    t.supplier
        .join(&best, ["s_suppkey"], ["l_suppkey"], Inner)
        .select(["s_suppkey", "s_name", "s_address", "s_phone", "revenue"])
        .sort(["s_suppkey"])
}

fn q16(t: &Tables) -> DataFrame {
    t.part
        .filter(col("p_brand").neq(lit("Brand#45")).and(!col("p_type").like("MEDIUM POLISHED%")))
        .filter(col("p_size").is_in([49, 14, 23, 45, 19, 3, 36, 9]))
        .join(&t.partsupp, ["p_partkey"], ["ps_partkey"], Inner)
        .join(&t.supplier.filter(col("s_comment").like("%Customer%Complaints%")), ["ps_suppkey"], ["s_suppkey"], Anti)
        .group_by(["p_brand", "p_type", "p_size"])
        .agg([col("ps_suppkey").n_unique()])
        .sort([col("ps_suppkey").desc(), "p_brand".into(), "p_type".into(), "p_size".into()])
}

fn q17(t: &Tables) -> DataFrame {
    t.items_with_parts()
        .filter(is("p_brand", "Brand#23").and(is("p_container", "MED BOX")))
        .filter(col("l_quantity").lt(lit(0.2) * mean("l_quantity").over(["l_partkey"])))
        .select([querna::call("sum", [col("l_extendedprice")]) / lit(7)])
}

fn q18(t: &Tables) -> DataFrame {
    let large = t.lineitem.group_by(["l_orderkey"]).agg([sum("l_quantity")]).filter(col("l_quantity").gt(lit(300)));
    t.customer
        .join(&t.orders, ["c_custkey"], ["o_custkey"], Inner)
        .join(&large, ["o_orderkey"], ["l_orderkey"], Inner)
        .select(["c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice", "l_quantity"])
        .sort([col("o_totalprice").desc(), col("o_orderdate").asc()])
        .limit(100)
}

fn q19(t: &Tables) -> DataFrame {
    let kind = |brand, containers: [&str; 4], quantity: i32, size: i32| {
        is("p_brand", brand)
            .and(col("p_container").is_in(containers))
            .and(col("l_quantity").is_between(lit(quantity), lit(quantity + 10)))
            .and(col("p_size").is_between(lit(1), lit(size)))
    };
    t.items_with_parts()
        .filter(col("l_shipmode").is_in(["AIR", "AIR REG"]).and(is("l_shipinstruct", "DELIVER IN PERSON")))
        .filter(
            kind("Brand#12", ["SM CASE", "SM BOX", "SM PACK", "SM PKG"], 1, 5)
                .or(kind("Brand#23", ["MED BAG", "MED BOX", "MED PKG", "MED PACK"], 10, 10))
                .or(kind("Brand#34", ["LG CASE", "LG BOX", "LG PACK", "LG PKG"], 20, 15)),
        )
        .select([sum(revenue())])
}

fn q20(t: &Tables) -> DataFrame {
    let shipped = t
        .lineitem
        .filter(during("l_shipdate", "1994-01-01", "1995-01-01"))
        .group_by(["l_partkey", "l_suppkey"])
        .agg([sum("l_quantity")]);
    let overstocked = t
        .partsupp
        .join(&t.part.filter(col("p_name").like("forest%")), ["ps_partkey"], ["p_partkey"], Semi)
        .join(&shipped, ["ps_partkey", "ps_suppkey"], ["l_partkey", "l_suppkey"], Inner)
        .filter(col("ps_availqty").gt(col("l_quantity") / lit(2)));
    t.suppliers_in("CANADA")
        .join(&overstocked, ["s_suppkey"], ["ps_suppkey"], Semi)
        .select(["s_name", "s_address"])
        .sort(["s_name"])
}

fn q21(t: &Tables) -> DataFrame {
    let late = t.lineitem.filter(col("l_receiptdate").gt(col("l_commitdate")));
    let by_another = col("l_orderkey").eq(col("l_orderkey_right")).and(col("l_suppkey").neq(col("l_suppkey_right")));
    late.join(&t.suppliers_in("SAUDI ARABIA"), ["l_suppkey"], ["s_suppkey"], Inner)
        .join(&t.orders.filter(is("o_orderstatus", "F")), ["l_orderkey"], ["o_orderkey"], Inner)
        .join_where(&t.lineitem, by_another.clone(), Semi)
        .join_where(&late, by_another, Anti)
        .group_by(["s_name"])
        .agg([len()])
        .sort([col("len").desc(), col("s_name").asc()])
        .limit(100)
}

fn q22(t: &Tables) -> DataFrame {
    t.customer
        .with_columns([call("substring", [col("c_phone"), lit(1), lit(2)]).alias("code")])
        .filter(col("code").is_in(["13", "31", "23", "29", "30", "18", "17"]))
        .filter(col("c_acctbal").gt(mean("c_acctbal").filter(col("c_acctbal").gt(lit(0)))))
        .join(&t.orders, ["c_custkey"], ["o_custkey"], Anti)
        .group_by(["code"])
        .agg([len(), sum("c_acctbal")])
        .sort(["code"])
}
