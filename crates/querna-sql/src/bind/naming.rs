//! The name of a column that has no alias: its expression, spelled as DuckDB spells the common forms.

use querna_parser::tree::{Call, Comprehension, ExprKind, Ident, ParsedExpr, PatternOperator, ValueTest};

use super::Binder;

impl Binder<'_> {
    /// A column keeps the name that its table spells it with.
    pub(super) fn column_name(&self, expr: &ParsedExpr) -> String {
        let scope = &self.block.scope;
        match &expr.bare().kind {
            ExprKind::Column(name) => {
                let table = name.qualifiers.last().map(|table| table.value.as_str());
                let position = scope.position(table, &name.last.value).ok().flatten();
                position.map_or(&name.last.value, |position| &scope.fields()[position].name).clone()
            }
            ExprKind::Position(number) if let Some(field) = scope.numbered(number) => field.name.clone(),
            _ => self.spell(expr),
        }
    }

    pub(super) fn spell(&self, expr: &ParsedExpr) -> String {
        let expr = expr.bare();
        self.common_form(expr).unwrap_or_else(|| self.text.tidy(expr.span))
    }

    fn common_form(&self, expr: &ParsedExpr) -> Option<String> {
        use ExprKind::*;
        Some(match &expr.kind {
            Column(name) => name.as_single()?.value.clone(),
            Binary(left, operator, right) => format!("({} {operator} {})", self.spell(left), self.spell(right)),
            And(terms) => self.chain("AND", terms),
            Or(terms) => self.chain("OR", terms),
            Not(condition) if !matches!(condition.kind, Exists(_)) => format!("(NOT {})", self.spell(condition)),
            Prefix(operator, operand) => match operand.kind {
                Literal(querna_parser::tree::Literal::Number(_)) => return None,
                _ => format!("({operator}({}))", self.spell(operand)),
            },
            Test { value, negated, test } => self.test_name(value, *negated, test)?,
            Cast { value, to, is_try } => {
                let (keyword, to) = (if *is_try { "TRY_CAST" } else { "CAST" }, self.text.tidy(to.span));
                format!("{keyword}({} AS {})", self.spell(value), if to == "INT" { "INTEGER" } else { &to })
            }
            Extract(field, value) => format!("date_part('{}', {})", field.value, self.spell(value)),
            List(items) => format!("list_value({})", self.list(items)),
            Lambda(lambda) => self.lambda_name(&lambda.parameters, &lambda.body),
            Comprehension(comprehension) => self.comprehension_name(comprehension),
            Columns(choice) if !matches!(choice.kind, Star(_)) => format!("columns({})", self.spell(choice)),
            Call(call) => self.call_name(call)?,
            _ => return None,
        })
    }

    fn chain(&self, word: &str, terms: &[ParsedExpr]) -> String {
        let link = |(position, term)| match position {
            0 => "(".repeat(terms.len() - 1) + &self.spell(term),
            _ => format!(" {word} {})", self.spell(term)),
        };
        terms.iter().enumerate().map(link).collect()
    }

    fn list<'e>(&self, items: impl IntoIterator<Item = &'e ParsedExpr>) -> String {
        items.into_iter().map(|item| self.spell(item)).collect::<Vec<_>>().join(", ")
    }

    fn test_name(&self, value: &ParsedExpr, negated: bool, test: &ValueTest) -> Option<String> {
        let (not, bang) = if negated { ("NOT ", "!") } else { ("", "") };
        let (rest, is_negated_outside) = match test {
            ValueTest::IsNull => (format!("IS {not}NULL"), false),
            ValueTest::IsDistinctFrom(other) => (format!("IS {not}DISTINCT FROM {}", self.spell(other)), false),
            ValueTest::InValue(whole) => (format!("{not}IN {}", self.spell(whole)), false),
            ValueTest::Matches { kind: PatternOperator::Like, pattern, escape: None } => {
                (format!("{bang}~~ {}", self.spell(pattern)), false)
            }
            ValueTest::InList(items) => (format!("IN ({})", self.list(items)), negated),
            ValueTest::Between(low, high) => (format!("BETWEEN {} AND {}", self.spell(low), self.spell(high)), negated),
            _ => return None,
        };
        let name = format!("({} {rest})", self.spell(value));
        Some(if is_negated_outside { format!("(NOT {name})") } else { name })
    }

    fn lambda_name(&self, parameters: &[Ident], body: &ParsedExpr) -> String {
        let names: Vec<_> = parameters.iter().map(|parameter| parameter.value.as_str()).collect();
        format!("(lambda {}: {})", names.join(", "), self.spell(body))
    }

    fn comprehension_name(&self, Comprehension { value, parameters, list, condition }: &Comprehension) -> String {
        let filtered = |list, condition| format!("list_filter({list}, {})", self.lambda_name(parameters, condition));
        let list = condition.iter().fold(self.spell(list), filtered);
        format!("list_apply({list}, {})", self.lambda_name(parameters, value))
    }

    fn call_name(&self, call: &Call) -> Option<String> {
        let has_clauses = !call.order.is_empty() || !call.within_group.is_empty() || call.ignores_nulls.is_some();
        if call.has_own_syntax || has_clauses || call.arguments.iter().any(|argument| argument.name.is_some()) {
            return None;
        }
        let values = call.arguments.iter().map(|argument| &argument.value);
        let values = self.list(values.filter(|value| !matches!(&value.kind, ExprKind::Star(star) if star.is_plain())));
        let name = call.name.to_string().to_lowercase();
        let name = match name.as_str() {
            "count" if values.is_empty() && call.over.is_none() => "count_star",
            "coalesce" => "COALESCE",
            name => name,
        };
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let filter = call.filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", self.spell(filter)));
        let over = call.over.as_ref().map(|window| format!(" OVER {}", self.text.tidy(window.span)));
        Some(format!("{name}({distinct}{values}){}{}", filter.unwrap_or_default(), over.unwrap_or_default()))
    }
}
