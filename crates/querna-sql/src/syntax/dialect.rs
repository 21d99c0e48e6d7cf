//! sqlparser's DuckDB dialect, with the operator precedence and the forms that DuckDB has and it lacks.

use std::any::TypeId;

use sqlparser::ast::{Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, DuckDbDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

// On sqlparser's scale, where `=` is 20, `+` is 30, `*` is 40 and `::` is 50.
const PATTERN_OR_RANGE: u8 = 21;
const OTHER_OPERATOR: u8 = 25;
const POWER: u8 = 45;
const SIGN: u8 = 46;

#[derive(Debug)]
pub(super) struct Querna;

macro_rules! enable {
    ($($feature:ident)*) => { $(fn $feature(&self) -> bool { true })* };
}

impl Dialect for Querna {
    // The parser asks for the dialect's type in places, such as for `//`.
    fn dialect(&self) -> TypeId {
        TypeId::of::<DuckDbDialect>()
    }

    fn is_identifier_start(&self, c: char) -> bool {
        DuckDbDialect.is_identifier_start(c)
    }

    fn is_identifier_part(&self, c: char) -> bool {
        DuckDbDialect.is_identifier_part(c)
    }

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '"'
    }

    // A form that fails to parse is tried again as a name, which would hide its error.
    fn is_reserved_for_identifier(&self, keyword: Keyword) -> bool {
        use Keyword::{CASE, CAST, NOT, TRY_CAST};
        matches!(keyword, CASE | CAST | NOT | TRY_CAST) || DuckDbDialect.is_reserved_for_identifier(keyword)
    }

    fn supports_string_literal_column_alias(&self, explicit: bool) -> bool {
        explicit
    }

    fn supports_string_literal_table_alias(&self, explicit: bool) -> bool {
        explicit
    }

    enable! {
        allow_extract_single_quotes supports_aggregate_order_by_with_empty_args supports_array_typedef_with_brackets
        supports_bitwise_shift_operators supports_comma_separated_trim supports_cte_materialization
        supports_dictionary_syntax supports_filter_during_aggregation supports_from_first_select supports_group_by_expr
        supports_named_fn_args_with_assignment_operator supports_nested_comments supports_notnull_operator
        supports_numeric_literal_underscores supports_order_by_all supports_select_wildcard_exclude
        supports_select_wildcard_rename supports_select_wildcard_replace supports_string_escape_constant
        supports_tilde_like_match_operator supports_trailing_commas supports_values_as_table_factor
        supports_window_function_null_treatment_arg supports_in_empty_list
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        let keyword = |ahead| match &parser.peek_nth_token_ref(ahead).token {
            Token::Word(word) => word.keyword,
            _ => Keyword::NoKeyword,
        };
        Some(Ok(match &parser.peek_token_ref().token {
            Token::CustomBinaryOperator(name) if name.ends_with("IN") => PATTERN_OR_RANGE,
            Token::Arrow | Token::LongArrow => OTHER_OPERATOR,
            Token::Caret | Token::CustomBinaryOperator(_) => POWER,
            Token::StringConcat | Token::Ampersand | Token::Pipe | Token::ShiftLeft | Token::ShiftRight => {
                OTHER_OPERATOR
            }
            _ => match keyword(usize::from(keyword(0) == Keyword::NOT)) {
                Keyword::IN | Keyword::BETWEEN | Keyword::LIKE | Keyword::ILIKE | Keyword::SIMILAR => PATTERN_OR_RANGE,
                _ => return None,
            },
        }))
    }

    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let negated = |operand| Expr::UnaryOp { op: UnaryOperator::Minus, expr: Box::new(operand) };
        parser
            .consume_token(&Token::Minus)
            .then(|| parser.parse_subexpr(SIGN).map(negated))
            .or_else(|| plain_operand(parser))
            .or_else(|| super::prefixes::parse(parser))
    }

    fn prec_value(&self, precedence: sqlparser::dialect::Precedence) -> u8 {
        use sqlparser::dialect::Precedence::{Between, Like};
        if matches!(precedence, Between | Like) { PATTERN_OR_RANGE } else { DuckDbDialect.prec_value(precedence) }
    }
}

/// A number or a bare name. The parser would first try each as a type, and format the errors that it then drops.
fn plain_operand(parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
    let may_be_call_or_type = |next| matches!(next, &Token::LParen | Token::LBracket | Token::SingleQuotedString(_));
    match &parser.peek_token_ref().token {
        Token::Number(..) => Some(parser.parse_value().map(Expr::Value)),
        Token::Word(word) if word.keyword == Keyword::NoKeyword => {
            let is_bare = !may_be_call_or_type(&parser.peek_nth_token_ref(1).token);
            is_bare.then(|| parser.parse_identifier().map(Expr::Identifier))
        }
        _ => None,
    }
}
