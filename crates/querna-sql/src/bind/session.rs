//! The functions that read the session: its sequences, variables and schemas.

use querna_expr::{Expr, Scalar, Type};
use querna_parser::tree::Object;

use super::{Binder, dotted};
use crate::names::{DATABASE, names_of};
use crate::{Defined, Error, Result};

pub(super) const SESSION_FUNCTIONS: [&str; 6] =
    ["current_catalog", "current_database", "current_schema", "currval", "getvariable", "nextval"];

impl Binder<'_> {
    /// A call of one of [`SESSION_FUNCTIONS`].
    pub(super) fn session_function(&self, function: &str, arguments: &[Expr]) -> Result<Expr> {
        let environment = self.environment();
        let name = match (function, arguments) {
            ("current_schema", []) => return Ok(Expr::literal(environment.current_schema())),
            ("current_catalog" | "current_database", []) => return Ok(Expr::literal(DATABASE)),
            ("currval" | "getvariable" | "nextval", [name]) if name.symbols().next().is_none() => {
                name.clone().cast(Type::Text)?.evaluate_constant()?
            }
            ("currval" | "getvariable" | "nextval", _) => {
                return Err(Error::invalid(format!("{function} takes a name, as constant text")));
            }
            _ => return Err(Error::invalid(format!("{function} takes no argument"))),
        };
        match (function, name.as_str()) {
            ("getvariable", name) => {
                let value = name.and_then(|name| environment.locals.variables.get(&name.to_ascii_lowercase()));
                Ok(Expr::literal(value.cloned().unwrap_or_else(|| Scalar::null(Type::Null))))
            }
            (_, None) => Ok(Expr::literal(Scalar::null(Type::Int64))),
            (_, Some(name)) => match environment.find(Object::Sequence, &dotted(name), self.home.as_deref()) {
                Some((_, Defined::Sequence(sequence))) if function == "currval" => Ok(sequence.clone().last_value()),
                Some(_) if environment.is_read_only => {
                    Err(Error::invalid("nextval changes a sequence, which this session or transaction may not"))
                }
                Some((_, Defined::Sequence(sequence))) => Ok(sequence.clone().next_value()),
                _ => {
                    let known = names_of(&environment.definitions, Object::Sequence);
                    let known = known.filter(|name| name.is_seen_by(environment.connection)).map(ToString::to_string);
                    Err(Error::unknown("sequence", name, known))
                }
            },
        }
    }
}
