//! The table functions that tell of files, or give them whole.

use querna_plan::Plan;
use querna_source::{OptionValue, Result};
use querna_storage::{Content, Format, ParquetFacts};

use super::{Arguments, Found, read};

pub(super) fn glob(arguments: Arguments) -> Result<Found> {
    let (access, workers) = (arguments.access, arguments.workers);
    Found::of_rows(querna_storage::glob(access, workers, &only_paths(arguments)?)?)
}

pub(super) fn whole(content: Content, arguments: Arguments) -> Result<Found> {
    let (access, workers) = (arguments.access, arguments.workers);
    Ok(Found::Plan(Plan::scan(content.read(access, workers, &only_paths(arguments)?)?)))
}

pub(super) fn footers(facts: ParquetFacts, arguments: Arguments) -> Result<Found> {
    let (access, workers) = (arguments.access, arguments.workers);
    Found::of_rows(facts.of(access, workers, &only_paths(arguments)?)?)
}

pub(super) fn json_objects(mut arguments: Arguments) -> Result<Found> {
    let column = ("json".to_owned(), "JSON".into());
    arguments.options.set("columns", OptionValue::Map(vec![column]));
    arguments.options.set("records", false);
    read(Format::Json, arguments)
}

fn only_paths(mut arguments: Arguments) -> Result<Vec<String>> {
    let (paths, function) = (arguments.take_paths()?, arguments.function);
    arguments.into_options()?.finish(function).map(|()| paths)
}
