//! Scalar functions that the host program supplies.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::error::ArrowError;
use querna_expr::Expr;

use super::catch_panic;
use crate::{Error, Result, Session, SqlType};

impl Session {
    /// Adds a scalar function, for SQL and for [`call`](crate::call). Its name must be new.
    ///
    /// `body` gets an array of each of the `parameters` types, NULLs included, and gives an array of the `result` type
    /// and the same length. It may run on many threads at once, and must give equal results for equal arguments.
    /// The values of a type that is given by its name come as they do in results.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use querna::arrow::array::AsArray;
    /// use querna::arrow::datatypes::Float64Type;
    ///
    /// let session = querna::Session::new();
    /// session.register_function("kelvin", &["DOUBLE"], "DOUBLE", |args| {
    ///     Ok(Arc::new(args[0].as_primitive::<Float64Type>().unary::<_, Float64Type>(|celsius| celsius + 273.15)))
    /// })?;
    /// assert!(session.sql("SELECT kelvin(20)")?.to_string().contains("293.15"));
    /// # Ok::<(), querna::Error>(())
    /// ```
    pub fn register_function(
        &self,
        name: &str,
        parameters: &[impl Into<SqlType> + Clone],
        result: impl Into<SqlType>,
        body: impl Fn(&[ArrayRef]) -> Result<ArrayRef, ArrowError> + Send + Sync + 'static,
    ) -> Result<()> {
        let key = name.to_ascii_lowercase();
        if parameters.is_empty() {
            return Err(Error::invalid(format!("{key} needs a parameter, to tell it how many rows to give")));
        }
        let parameters: Vec<SqlType> = parameters.iter().cloned().map(Into::into).collect();
        let layouts = parameters.iter().map(SqlType::layout).collect::<Result<Arc<[_]>>>()?;
        let parameters = parameters.iter().map(SqlType::logical).collect::<Result<Vec<_>>>()?;
        let (name, result, body) = (key.clone(), result.into().logical()?, Arc::new(body));
        let bind = move |args: Vec<Expr>| {
            if args.len() != parameters.len() {
                let message = format!("{name} takes {} arguments, not {}", parameters.len(), args.len());
                return Err(querna_expr::Error::Type(message));
            }
            let args = args.into_iter().zip(&parameters).map(|(arg, to)| arg.cast(to)).collect::<Result<_, _>>()?;
            let (label, layouts, body) = (name.clone(), layouts.clone(), body.clone());
            Ok(Expr::custom(&name, args, &result, move |arrays, _| {
                let strict = CastOptions { safe: false, ..CastOptions::default() };
                let arrays = arrays.iter().zip(&*layouts).map(|(array, to)| cast_with_options(array, to, &strict));
                let arrays = arrays.collect::<Result<Vec<_>, _>>()?;
                catch_panic(|| body(&arrays))
                    .map_err(|message| querna_expr::Error::HostPanicked { function: label.clone(), message })?
                    .map_err(|cause| querna_expr::Error::HostFailed { function: label.clone(), cause })
            }))
        };
        let mut functions = self.functions().write();
        if functions.contains_key(&key) || querna_sql::function_names().any(|known| known == key) {
            return Err(Error::invalid(format!("a function \"{key}\" exists already")));
        }
        functions.insert(key, Arc::new(bind));
        Ok(())
    }
}
