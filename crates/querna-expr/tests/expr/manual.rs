//! The manual lists what the registry holds.

use std::collections::HashSet;

use querna_expr::{Expr, Formula, Scalar, function_names, function_reference, types};

const MARK: &str = "<!-- Generated from the registry by: UPDATE_DOCS=1 cargo test -p querna-expr manual -->\n";

#[test]
fn the_function_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");
    let page = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    let current = format!("{}{MARK}{}", page.split_once(MARK).unwrap().0, function_reference());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert!(page == current, "docs/functions.md is stale. {MARK}");
    }
}

#[test]
fn no_two_functions_share_a_name() {
    let mut seen = HashSet::new();
    assert_eq!(function_names().find(|name| !seen.insert(*name)), None);
}

/// Every function meets every pair of awkward values, and more or fewer arguments than it takes.
#[test]
fn no_arguments_cause_a_panic() {
    let stored = |data_type, value| Expr::literal(Scalar::from_stored_integer(&data_type, value).unwrap());
    let values = [
        Expr::literal(Scalar::null(&arrow::datatypes::DataType::Null)),
        Expr::literal(i64::MIN),
        Expr::literal(i64::MAX),
        Expr::literal(Scalar::number(&i128::MIN.to_string()).unwrap()),
        Expr::call("uuid", Vec::new()).unwrap(),
        Expr::literal(-f64::MAX),
        Expr::literal("day"),
        Expr::literal("é"),
        stored(types::decimal(38, 2), 1 - 10_i128.pow(38)),
        stored(arrow::datatypes::DataType::Date32, i32::MAX.into()),
        stored(types::TIMESTAMP, i64::MIN.into()),
        Expr::call("to_months", vec![Expr::literal(i32::MIN)]).unwrap(),
        Expr::call("list_value", Vec::new()).unwrap(),
    ];
    let pairs = values.iter().flat_map(|a| values.iter().map(move |b| [a, b, b].map(Expr::clone)));
    let mut calls: Vec<_> = pairs.flat_map(|args| [args[..2].to_vec(), args.into()]).collect();
    calls.extend(values.iter().map(|value| vec![value.clone()]).chain([Vec::new()]));
    let mut answered = 0;
    for name in function_names().chain(["+", "-", "*", "/", "<<", ">>", "&", "~", "||"]) {
        for args in &calls {
            if matches!(Formula::call(name, args.clone()), Ok(None)) {
                answered +=
                    usize::from(Expr::call(name, args.clone()).and_then(|call| call.evaluate_constant()).is_ok());
            }
        }
    }
    assert!(answered > 1000, "only {answered} calls were answered");
}
