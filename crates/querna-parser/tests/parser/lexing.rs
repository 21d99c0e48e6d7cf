//! Lexemes, the values of quotes, and the ends of statements.

use querna_parser::lexer::{lexemes, statement_length};
use querna_parser::tree::{ExprKind, Literal};
use querna_parser::{Context, is_plain_name, parse_expr};

#[test]
fn operators_and_numbers_end_where_they_should() {
    let sql = "a<-1!=5!*.5e-3->>1_0::b$c 1e é😀\u{a0}$1$x?2!~~*--c";
    let pieces: Vec<_> = lexemes(sql).filter(|lexeme| !lexeme.is_blank()).map(|lexeme| lexeme.text).collect();
    assert_eq!(pieces.join(" "), "a < - 1 != 5 ! * .5e-3 ->> 1_0 :: b$c 1 e é😀 $1 $x ?2 !~~*");
}

#[test]
fn quotes_give_their_values() {
    for (sql, value) in [
        ("'it''s'", "it's"),
        ("'a' \n 'b'", "ab"),
        ("$q$'$$'$q$", "'$$'"),
        (r"E'\x41\101\n\'''\\\q\u00e9\xc3\xa9'", "AA\n''\\qéé"),
    ] {
        let (expr, _) = parse_expr(sql, Context::default()).unwrap();
        assert!(matches!(&expr.kind, ExprKind::Literal(Literal::Text(text)) if text == value), "{expr:?}");
    }
}

#[test]
fn question_marks_are_numbered_on_from_earlier_statements() {
    let (expr, text) = parse_expr("f(?, '?', $7, ?)", Context { question_marks: 2, ..Context::default() }).unwrap();
    assert_eq!(text.tidy(expr.span), "f($3, '?', $7, $4)");
}

#[test]
fn plain_names_need_no_quotes() {
    assert!(["a", "_1", "année", "year", "time", "merge"].into_iter().all(is_plain_name));
    assert!(!["", "1a", "a b", "a-b", "Order", "left", "\"a\""].into_iter().any(is_plain_name));
}

#[test]
fn only_a_bare_semicolon_ends_a_statement() {
    let statements = [
        ";",
        "SELECT ';', 'it''s;', \"a;\"\"b\";",
        "SELECT 1 -- ; '\n;",
        "SELECT /* ; /* ; */ ; */ é;",
        "SELECT $$;$$, $a$ $$; $a$, $1, a$b$;",
        r"SELECT E'\';', e'a'';', date'\';",
    ];
    for statement in statements {
        assert_eq!(statement_length(&format!("{statement} SELECT 2;")), Some(statement.len()), "{statement}");
        for (cut, _) in statement.char_indices() {
            assert_eq!(statement_length(&statement[..cut]), None, "{statement} cut at {cut}");
        }
    }
}
