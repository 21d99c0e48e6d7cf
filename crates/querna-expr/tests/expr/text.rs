//! Kernels on string views, against the same on plain strings.

use arrow::array::*;
use proptest::prelude::*;
use querna_expr::{Comparison, Expr};

use crate::{run, sliced};

/// Short texts lie in their views, and long ones side by side in a buffer.
fn texts() -> impl Strategy<Value = Vec<Option<String>>> {
    let of_length = |lengths| {
        prop::collection::vec(prop::sample::select(vec!['a', 'a', 'b', 'é', '\0']), lengths).prop_map(String::from_iter)
    };
    prop_oneof![Just(0..16), Just(13..24)]
        .prop_flat_map(move |lengths| prop::collection::vec(prop::option::weighted(0.95, of_length(lengths)), 2..100))
}

fn like(pattern: &[char], text: &[char]) -> bool {
    match (pattern, text) {
        (['%', rest @ ..], _) => (0..=text.len()).any(|skipped| like(rest, &text[skipped..])),
        ([wanted, pattern @ ..], [found, text @ ..]) => (wanted == found || *wanted == '_') && like(pattern, text),
        _ => pattern.is_empty() && text.is_empty(),
    }
}

proptest! {
    #![proptest_config(crate::config())]

    #[test]
    fn like_agrees_with_backtracking(texts in texts(), patterns in prop::collection::vec("%?[abé]{0,4}(%[abé]{0,3}){0,2}_?%?", 8)) {
        for pattern in patterns {
            let found = run([sliced::<StringViewArray, _>(texts.clone())], |[x]| Expr::call("like", vec![x, Expr::literal(pattern.as_str())]))?;
            let fits = |text: &String| like(&Vec::from_iter(pattern.chars()), &Vec::from_iter(text.chars()));
            prop_assert_eq!(found.as_boolean(), &texts.iter().map(|text| text.as_ref().map(fits)).collect(), "{}", pattern);
        }
    }

    #[test]
    fn texts_compare_by_their_bytes(a in texts(), b in texts()) {
        let b: Vec<_> = a.iter().zip(b.iter().cycle()).enumerate().map(|(row, (a, b))| if row % 3 == 0 { a } else { b }.clone()).collect();
        let columns = || [&a, &b].map(|side| sliced::<StringViewArray, _>(side.clone()));
        let model = |test: fn(&String, &String) -> bool| a.iter().zip(&b).map(|(a, b)| Some(test(a.as_ref()?, b.as_ref()?))).collect();
        let (equal, less) = (run(columns(), |[a, b]| Expr::compare(Comparison::Equal, a, b))?, run(columns(), |[a, b]| Expr::compare(Comparison::Less, a, b))?);
        prop_assert_eq!(equal.as_boolean(), &model(String::eq));
        prop_assert_eq!(less.as_boolean(), &model(String::lt));

        let greatest = run(columns(), |args| Expr::call("greatest", args.into()))?;
        greatest.to_data().validate_full()?;
        prop_assert_eq!(greatest.as_string_view(), &a.iter().zip(&b).map(|(a, b)| a.max(b).clone()).collect());
    }

    #[test]
    fn a_substring_views_the_right_bytes(texts in texts(), skip in 0..6_usize, length in 0..20_usize) {
        let args = |[x]: [Expr; 1]| vec![x, Expr::literal(skip as i64 + 1), Expr::literal(length as i64)];
        let found = run([sliced::<StringViewArray, _>(texts.clone())], |x| Expr::call("substring", args(x)))?;
        found.to_data().validate_full()?;
        let model = |text: &String| String::from_iter(text.chars().skip(skip).take(length));
        prop_assert_eq!(found.as_string_view(), &texts.iter().map(|text| text.as_ref().map(model)).collect());
    }
}

/// DuckDB's spelling. SQL cannot build a map, so this has no place among its tests.
#[test]
fn a_map_is_written_with_equals_signs() {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Time64MicrosecondBuilder::new());
    for entries in [&[("skipped", None)][..], &[("a,", None), ("b", Some(1_000_000))], &[]] {
        for &(key, value) in entries {
            maps.keys().append_value(key);
            maps.values().append_option(value);
        }
        maps.append(true).unwrap();
    }
    maps.append(false).unwrap();
    let maps = querna_expr::Column::Flat(std::sync::Arc::new(maps.finish().slice(1, 3)));
    let texts = run([maps], |[map]| map.cast(querna_expr::Type::Text)).unwrap();
    assert_eq!(Vec::from_iter(texts.as_string_view()), [Some("{'a,'=NULL, b='00:00:01'}"), Some("{}"), None]);
}
