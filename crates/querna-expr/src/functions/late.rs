//! Calls that are bound anew for each value of an argument, such as a format, which is nearly always a constant.

use arrow::array::{Array, new_null_array};
use arrow::compute::interleave;
use hashbrown::HashMap;

use crate::function::Call;
use crate::{Batch, Column, Evaluator, Expr, Result, SessionZone, Symbol, Type, gather, stop};

impl Call {
    /// Whether there is an argument here, and it is NULL or not the same text in every row.
    pub(super) fn varies(&self, position: usize) -> bool {
        self.args.get(position).is_some_and(|arg| {
            matches!(arg.data_type, Type::Text | Type::Null) && self.constant_text(position, "").is_err()
        })
    }

    /// Ends the binding of a call whose text at `position` [varies](Self::varies). Where that is NULL, so is the result.
    pub(super) fn for_each_value(self, position: usize, data_type: Type) -> Result<Expr> {
        let call = self.expect(position, &Type::Text)?;
        let (name, zone) = (call.name, SessionZone::current().unwrap_or_default());
        let inputs: Vec<_> = call.args.iter().map(|arg| Symbol::new("", &arg.data_type)).collect();
        let stand_in =
            |(arg, input): (&Expr, &Symbol)| arg.constant().map_or_else(|| Expr::column(input), Expr::literal);
        let stand_ins: Vec<_> = call.args.iter().zip(&inputs).map(stand_in).collect();
        call.sees_nulls().fallible().returns(data_type, move |args| {
            let mut groups = HashMap::<&str, Vec<u32>>::new();
            for row in (0..args.rows).filter(|&row| !args.is_null(position, row)) {
                groups.entry(args.text(position)(row)).or_default().push(row as u32);
            }
            let arrays = (0..args.len()).map(|position| args.expanded(position)).collect::<Result<Vec<_>>>()?;
            let (mut results, mut picks) =
                (vec![new_null_array(&args.data_type.physical(), 1)], vec![(0, 0); args.rows]);
            for (value, rows) in groups {
                stop::checkpoint();
                let mut arguments = stand_ins.clone();
                arguments[position] = Expr::literal(value);
                let bound = zone.enter(|| Expr::call(name, arguments)?.cast(args.data_type))?;
                let columns = arrays.iter().map(|array| gather::array(array, &rows).map(Column::Flat));
                let batch = Batch::new(columns.collect::<Result<_>>()?, rows.len());
                rows.iter().enumerate().for_each(|(place, &row)| picks[row as usize] = (results.len(), place));
                results.push(Evaluator::new(&[bound], &inputs)?.evaluate(&batch)?[0].to_array()?);
            }
            Ok(interleave(&results.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>(), &picks)?)
        })
    }
}
