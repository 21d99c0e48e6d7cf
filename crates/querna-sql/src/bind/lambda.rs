//! Calls that take a lambda.

use std::collections::HashSet;

use querna_expr::{Expr, Lambda, Symbol, Type};
use querna_parser::tree::{self, Comprehension, ExprKind, Ident};

use super::Binder;
use crate::{Error, Result};

impl Binder<'_> {
    /// Calls a scalar function on `arguments` and then `written`, one of which may be a lambda.
    pub(super) fn scalar_call(
        &mut self,
        name: &str,
        mut arguments: Vec<Expr>,
        written: &[&tree::ParsedExpr],
    ) -> Result<Expr> {
        let mut lambda = None;
        for argument in written {
            match &argument.bare().kind {
                ExprKind::Lambda(found) if arguments.len() == 1 && lambda.is_none() && Lambda::is_taken_by(name) => {
                    lambda = Some(found);
                }
                _ => self.add_argument(argument, &mut arguments)?,
            }
        }
        match lambda {
            Some(lambda) => self.lambda_call(name, arguments, &lambda.parameters, &lambda.body),
            None => self.scalar(name, arguments),
        }
    }

    /// `invoke(lambda x, y: body, a, b)` is the body, with the values in place of the parameters.
    pub(super) fn invoke(&mut self, written: &[&tree::ParsedExpr]) -> Result<Expr> {
        let lambda = match written.first().map(|first| &first.bare().kind) {
            Some(ExprKind::Lambda(lambda)) if lambda.parameters.len() + 1 == written.len() => lambda,
            _ => return Err(Error::invalid("invoke takes a lambda, and a value for each of its parameters")),
        };
        let values = written[1..].iter().map(|value| self.expr(value).and_then(|value| self.stable(value)));
        let values = values.collect::<Result<Vec<_>>>()?;
        let types: Vec<_> = values.iter().map(|value| value.data_type.clone()).collect();
        let Lambda { parameters, mut body } = self.lambda(&lambda.parameters, &lambda.body, &types)?;
        let value_of = |symbol: &Symbol| parameters.iter().position(|known| known == symbol).map(|at| &values[at]);
        body.symbols().filter_map(value_of).try_for_each(|value| self.context.copy(value).map(drop))?;
        body.replace(&mut |node| value_of(node.as_column()?).cloned());
        Ok(body)
    }

    pub(super) fn comprehension(
        &mut self,
        Comprehension { value, parameters, list, condition }: &Comprehension,
    ) -> Result<Expr> {
        let mut list = self.expr(list)?;
        if let Some(condition) = condition {
            if parameters.len() > 1 {
                // After a filter, positions would be those of what is left. So each item gives a list of one or none.
                let types = Lambda::parameter_types("list_apply", std::slice::from_ref(&list))?;
                let (test, mut item) =
                    (self.lambda(parameters, condition, &types)?, self.lambda(parameters, value, &types)?);
                let renamed =
                    |symbol: &Symbol| Some(&test.parameters[item.parameters.iter().position(|own| own == symbol)?]);
                item.body.replace(&mut |node| renamed(node.as_column()?).map(Expr::column));
                let body = Expr::case(vec![(test.body, Expr::call("list_value", vec![item.body])?)], None)?;
                let lists = Lambda { parameters: test.parameters, body }.pass_to("list_apply", vec![list])?;
                return Ok(Expr::call("flatten", vec![lists])?);
            }
            list = self.lambda_call("list_filter", vec![list], parameters, condition)?;
        }
        self.lambda_call("list_apply", vec![list], parameters, value)
    }

    fn lambda_call(
        &mut self,
        name: &str,
        arguments: Vec<Expr>,
        names: &[Ident],
        body: &tree::ParsedExpr,
    ) -> Result<Expr> {
        let mut parameter_types = Lambda::parameter_types(name, &arguments)?;
        let mut lambda = self.lambda(names, body, &parameter_types)?;
        // The value so far of a fold must hold what the body gives.
        if let [so_far, _, _] = &mut parameter_types[..]
            && let Some(wider) = so_far.common(&lambda.body.data_type).filter(|wider| wider != so_far)
        {
            *so_far = wider;
            self.context.copy(&lambda.body)?;
            lambda = self.lambda(names, body, &parameter_types)?;
        }
        Ok(lambda.pass_to(name, arguments)?)
    }

    /// Binds a lambda that is given values of these types. It need not name the last of several.
    pub(super) fn lambda(&mut self, names: &[Ident], body: &tree::ParsedExpr, types: &[Type]) -> Result<Lambda> {
        let least = (types.len() - 1).max(1);
        if !(least..=types.len()).contains(&names.len()) {
            return Err(Error::invalid(format!("this lambda has {} parameters, and must have {least}", names.len())));
        }
        let name = |position: usize| names.get(position).map_or("", |parameter| parameter.value.as_str());
        let parameters: Vec<_> = types.iter().enumerate().map(|(at, to)| Symbol::new(name(at), to.clone())).collect();
        let outer = self.lambda_parameters.len();
        self.lambda_parameters.extend_from_slice(&parameters[..names.len()]);
        let body = self.expr(body);
        let checked = self.refuse_lambda_parameters(&self.block.steps.reads());
        self.lambda_parameters.truncate(outer);
        checked.and(body).map(|body| Lambda { parameters, body })
    }

    pub(super) fn lambda_parameter(&self, name: &Ident) -> Option<Expr> {
        let in_sight = &self.lambda_parameters[self.macro_call.outer_lambda_parameters..];
        in_sight.iter().rfind(|symbol| symbol.name().eq_ignore_ascii_case(&name.value)).map(Expr::column)
    }

    /// Fails if something that runs outside the lambdas that are being bound would `read` one of their parameters.
    pub(super) fn refuse_lambda_parameters(&self, read: &HashSet<Symbol>) -> Result<()> {
        match self.lambda_parameters.iter().find(|parameter| read.contains(parameter)) {
            Some(parameter) => Err(Error::unsupported(format!(
                "the lambda's parameter \"{}\" in an aggregate, a window, a subquery or unnest",
                parameter.name()
            ))),
            None => Ok(()),
        }
    }
}
