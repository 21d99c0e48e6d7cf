//! The name of a column that has no alias: its expression, spelled as DuckDB spells the common forms.

use sqlparser::ast::{
    BinaryOperator, CastKind, DataType, DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, InTarget, UnaryOperator, Value,
};

pub(crate) fn spell(expr: &Expr) -> String {
    let not = |negated: bool, text: String| if negated { format!("(NOT {text})") } else { text };
    match expr {
        Expr::Identifier(name) => name.value.clone(),
        Expr::Nested(inner) => spell(inner),
        Expr::BinaryOp { .. } => chain(expr),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => not(true, spell(expr)),
        Expr::UnaryOp { op, expr } => match &**expr {
            Expr::Value(value) if matches!(value.value, Value::Number(..)) => format!("{op}{value}"),
            operand => format!("({op}({}))", spell(operand)),
        },
        Expr::IsNull(value) => format!("({} IS NULL)", spell(value)),
        Expr::IsNotNull(value) => format!("({} IS NOT NULL)", spell(value)),
        Expr::IsDistinctFrom(a, b) => format!("({} IS DISTINCT FROM {})", spell(a), spell(b)),
        Expr::IsNotDistinctFrom(a, b) => format!("({} IS NOT DISTINCT FROM {})", spell(a), spell(b)),
        Expr::In { expr, target: InTarget::List(items), negated, .. } => {
            not(*negated, format!("({} IN ({}))", spell(expr), list(items)))
        }
        Expr::Between { expr, negated, low, high } => {
            not(*negated, format!("({} BETWEEN {} AND {})", spell(expr), spell(low), spell(high)))
        }
        Expr::Like { negated, expr, pattern, escape_char: None, .. } => {
            format!("({} {}~~ {})", spell(expr), if *negated { "!" } else { "" }, spell(pattern))
        }
        Expr::Cast { kind, expr, data_type, .. } => {
            let keyword = if *kind == CastKind::TryCast { "TRY_CAST" } else { "CAST" };
            let data_type = if *data_type == DataType::Int(None) { &DataType::Integer(None) } else { data_type };
            format!("{keyword}({} AS {data_type})", spell(expr))
        }
        Expr::Extract { field, expr, .. } => format!("date_part('{field}', {})", spell(expr)),
        Expr::Ceil { expr, .. } => format!("ceil({})", spell(expr)),
        Expr::Floor { expr, .. } => format!("floor({})", spell(expr)),
        Expr::Array(array) => format!("list_value({})", list(&array.elem)),
        Expr::Lambda(lambda) => {
            let names: Vec<_> = lambda.params.iter().map(|parameter| parameter.name.value.as_str()).collect();
            format!("(lambda {}: {})", names.join(", "), spell(&lambda.body))
        }
        Expr::Function(function) => call(function).unwrap_or_else(|| function.to_string()),
        _ => expr.to_string(),
    }
}

/// Loops down the left side, since a chain of `OR` may be long.
fn chain(mut expr: &Expr) -> String {
    let mut links = Vec::new();
    while let Expr::BinaryOp { left, op, right } = expr {
        let op = if *op == BinaryOperator::NotEq { "!=".to_owned() } else { op.to_string() };
        links.push(format!(" {op} {})", spell(right)));
        expr = left;
    }
    ["(".repeat(links.len()), spell(expr)].into_iter().chain(links.into_iter().rev()).collect()
}

fn list<'a>(items: impl IntoIterator<Item = &'a Expr>) -> String {
    items.into_iter().map(spell).collect::<Vec<_>>().join(", ")
}

fn call(function: &Function) -> Option<String> {
    let FunctionArguments::List(arguments) = &function.args else { return None };
    if !arguments.clauses.is_empty() || !function.within_group.is_empty() {
        return None;
    }
    let mut values = Vec::new();
    for argument in &arguments.args {
        match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => values.push(value),
            FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => {}
            _ => return None,
        }
    }
    let name = function.name.to_string().to_lowercase();
    let name = match name.as_str() {
        "count" if values.is_empty() && function.over.is_none() => "count_star",
        "coalesce" => "COALESCE",
        name => name,
    };
    let distinct = if arguments.duplicate_treatment == Some(DuplicateTreatment::Distinct) { "DISTINCT " } else { "" };
    let filter = function.filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", spell(filter)));
    let over = function.over.as_ref().map(|window| format!(" OVER {window}"));
    Some(format!("{name}({distinct}{}){}{}", list(values), filter.unwrap_or_default(), over.unwrap_or_default()))
}
