//! A small service: a shop's stock, asked for and changed by many requests at once.
//!
//! `cargo run --example service`

use querna::{ErrorKind, Result, Session};
use serde::Deserialize;

#[derive(Debug, Deserialize, PartialEq)]
struct Stock {
    item: String,
    units: u32,
}

/// Takes a unit out of the stock and records the sale, or does neither. It says whether there was one.
fn sell(request: &Session, item: &str) -> Result<bool> {
    request.execute("BEGIN", ())?;
    let is_sold = request.execute("UPDATE stock SET units = units - 1 WHERE item = ? AND units > 0", [item])? == 1;
    if is_sold {
        request.execute("INSERT INTO sales VALUES (?, now())", [item])?;
    }
    request.execute("COMMIT", ())?;
    Ok(is_sold)
}

/// Each try has a connection, and so a transaction, of its own. To drop this future stops it.
async fn handle_order(shop: Session, item: &'static str) -> Result<bool> {
    loop {
        match shop.connect().spawn(|request| sell(request, item)).await {
            // Another request has sold the same item meanwhile.
            Err(error) if error.kind() == ErrorKind::Conflict => {}
            outcome => return outcome,
        }
    }
}

async fn serve() -> Result<(), Box<dyn std::error::Error>> {
    let shop = Session::new();
    shop.execute("CREATE TABLE stock AS FROM (VALUES ('jam', 3), ('tea', 50)) t(item, units)", ())?;
    shop.execute("CREATE TABLE sales (item VARCHAR, sold_at TIMESTAMPTZ)", ())?;

    let orders: Vec<_> =
        ["jam", "tea"].repeat(10).into_iter().map(|item| tokio::spawn(handle_order(shop.clone(), item))).collect();
    let mut sold = 0;
    for order in orders {
        sold += u32::from(order.await??);
    }

    let stock: Vec<Stock> = shop.sql("FROM stock ORDER BY item")?.rows_async().await?;
    println!("{sold} sold, and left: {stock:?}");
    assert_eq!((sold, shop.sql("SELECT count(*) FROM sales")?.value()?), (13, 13));
    assert_eq!(stock, [Stock { item: "jam".into(), units: 0 }, Stock { item: "tea".into(), units: 40 }]);
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    tokio::runtime::Runtime::new()?.block_on(serve())
}
