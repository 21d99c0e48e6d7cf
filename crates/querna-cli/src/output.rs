//! The formats that results are printed in.

use std::cell::Cell;
use std::io::Write;
use std::sync::Arc;

use querna::arrow::array::{Array, ArrayRef, StringViewArray};
use querna::arrow::datatypes::{Field, Schema, SchemaRef};
use querna::arrow::json::writer::make_encoder;
use querna::text::{self, NonFinite, Table, Type, Wrap, printable, wrapped};
use unicode_width::UnicodeWidthStr;

use crate::failure::ShellError;
use crate::kept::Recorder;
use crate::plan;

/// How many rows a table shows on a terminal.
const SCREEN_ROWS: usize = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum OutputFormat {
    #[default]
    #[value(alias = "box", alias = "duckbox")]
    Table,
    Line,
    Csv,
    Json,
    #[value(alias = "jsonlines")]
    Ndjson,
    Markdown,
}

/// How results are printed.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: OutputFormat,
    pub has_header: bool,
    /// Without these, a terminal gets what suits it and any other output all.
    pub max_rows: Option<usize>,
    pub max_width: Option<usize>,
    pub wrap: Wrap,
}

impl Style {
    /// An empty table in this style. `screen_width` is known if it goes to a terminal.
    pub fn table(&self, schema: SchemaRef, screen_width: Option<usize>) -> Table {
        let max_rows = self.max_rows.or(screen_width.map(|_| SCREEN_ROWS)).unwrap_or(usize::MAX);
        let max_width = self.max_width.or(screen_width).unwrap_or(usize::MAX);
        Table::new(schema).max_rows(max_rows).max_width(max_width).wrap(self.wrap).headings(self.has_header)
    }
}

/// Prints a result, and tells whether that was all of it. On a terminal, tables are fitted and data is escaped.
pub fn print(
    result: &mut Recorder,
    style: Style,
    screen_width: Option<usize>,
    out: &mut dyn Write,
) -> Result<bool, ShellError> {
    match style.format {
        OutputFormat::Table => return table(result, style.table(result.schema(), screen_width), out),
        OutputFormat::Line => records(result, style.max_width.or(screen_width), out),
        OutputFormat::Csv => csv(result, style.has_header, screen_width.is_some(), out),
        OutputFormat::Json => json(result, ["[", ",\n", "]\n", "[]\n"], out),
        OutputFormat::Ndjson => json(result, ["", "\n", "\n", ""], out),
        OutputFormat::Markdown => markdown(result, out),
    }
    .map(|()| true)
}

fn table(result: &mut Recorder, mut table: Table, out: &mut dyn Write) -> Result<bool, ShellError> {
    while let Some(batch) = result.next_batch()? {
        table.push(&batch)?;
    }
    writeln!(out, "{}", table.to_string().trim_end())?;
    Ok(table.shows_all())
}

/// Prints the lines of a plan with no frame, within a width if there is one.
pub fn plan(result: &mut Recorder, width: Option<usize>, out: &mut dyn Write) -> Result<(), ShellError> {
    while let Some(batch) = result.next_batch()? {
        for line in text::columns(&batch)?.iter().flatten().flatten().map(printable) {
            let lines = width.map_or_else(|| vec![line.to_string()], |width| plan::fitted(&line, width));
            lines.iter().try_for_each(|line| writeln!(out, "{line}"))?;
        }
    }
    Ok(())
}

/// Each value after its name, with an empty line between rows. A value's own lines stay lines.
fn records(result: &mut Recorder, width: Option<usize>, out: &mut dyn Write) -> Result<(), ShellError> {
    /// Long names do not squeeze the values below this.
    const NARROWEST: usize = 20;
    let names: Vec<_> = names(&result.schema()).flatten().map(|name| printable(name).into_owned()).collect();
    let margin = names.iter().map(|name| name.width()).max().unwrap_or(0);
    let room = width.map_or(usize::MAX, |width| width.saturating_sub(margin + 3).max(NARROWEST));
    let (new_line, is_first) = (format!("\n{}", " ".repeat(margin + 3)), Cell::new(true));
    let row = |values: &mut Row, text: &mut String| {
        text.extend((!is_first.replace(false)).then_some('\n'));
        for (name, value) in names.iter().zip(values) {
            let lines = value.unwrap_or("NULL").split('\n').map(|line| wrapped(&printable(line), room).join(&new_line));
            text.extend([
                " ".repeat(margin - name.width()).as_str(),
                name,
                " = ",
                &Vec::from_iter(lines).join(&new_line),
                "\n",
            ]);
        }
    };
    by_rows(result, out, |_, _| {}, row)
}

type Row<'a> = dyn Iterator<Item = Option<&'a str>> + 'a;

/// Writes the header, once the query has got as far as its first rows, and then each row.
fn by_rows(
    result: &mut Recorder,
    out: &mut dyn Write,
    header: impl Fn(&Schema, &mut String),
    row: impl Fn(&mut Row, &mut String),
) -> Result<(), ShellError> {
    let mut text = String::new();
    header(&result.schema(), &mut text);
    while let Some(batch) = result.next_batch()? {
        let columns = text::columns(&batch)?;
        for number in 0..batch.num_rows() {
            row(&mut columns.iter().map(|column| column.is_valid(number).then(|| column.value(number))), &mut text);
        }
        out.write_all(text.as_bytes())?;
        text.clear();
    }
    Ok(out.write_all(text.as_bytes())?)
}

fn names(schema: &Schema) -> impl Iterator<Item = Option<&str>> {
    schema.fields().iter().map(|field| Some(field.name().as_str()))
}

/// NULL is an empty field, and empty text a quoted one.
fn csv(result: &mut Recorder, has_header: bool, escape: bool, out: &mut dyn Write) -> Result<(), ShellError> {
    let row = |values: &mut Row, text: &mut String| {
        for value in values {
            match value.map(|value| if escape { printable(value) } else { value.into() }) {
                Some(value) if value.is_empty() || value.bytes().any(|byte| b",\"\r\n".contains(&byte)) => {
                    text.extend(["\"", &value.replace('"', "\"\""), "\""]);
                }
                Some(value) => text.push_str(&value),
                None => {}
            }
            text.push(',');
        }
        text.pop();
        text.push('\n');
    };
    let header = |schema: &Schema, text: &mut String| {
        if has_header {
            row(&mut names(schema), text);
        }
    };
    by_rows(result, out, header, row)
}

fn markdown(result: &mut Recorder, out: &mut dyn Write) -> Result<(), ShellError> {
    let row = |values: &mut Row, text: &mut String| {
        for value in values {
            text.push_str("| ");
            push_inert(&printable(value.unwrap_or("NULL")), text);
            text.push(' ');
        }
        text.push_str("|\n");
    };
    let header = |schema: &Schema, text: &mut String| {
        row(&mut names(schema), text);
        row(
            &mut schema.fields().iter().map(|field| Some(if Type::of(field).is_numeric() { "--:" } else { "---" })),
            text,
        );
    };
    by_rows(result, out, header, row)
}

/// Writes text so that Markdown shows it as it is: with no HTML, link, emphasis, code, formula or new cell.
fn push_inert(value: &str, text: &mut String) {
    for (at, character) in value.char_indices() {
        let (before, after) = (&value[..at], &value[at + character.len_utf8()..]);
        let is_live = match character {
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '$' | '@' => true,
            '_' => !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric)),
            // Bare addresses become links.
            ':' => after.starts_with("//"),
            '.' => before.get(at.saturating_sub(3)..).is_some_and(|word| word.eq_ignore_ascii_case("www")),
            _ => false,
        };
        match character {
            // Not every dialect lets a backslash escape these.
            '<' => text.push_str("&lt;"),
            '>' => text.push_str("&gt;"),
            '&' => text.push_str("&amp;"),
            _ if is_live => text.extend(['\\', character]),
            _ => text.push(character),
        }
    }
}

/// Writes one object for each row, with this text before the first, between two, after the last, and if there are none.
fn json(result: &mut Recorder, [start, between, end, empty]: [&str; 4], out: &mut dyn Write) -> Result<(), ShellError> {
    let options = NonFinite::Quoted.encoder_options();
    let field = |array: &ArrayRef| Arc::new(Field::new("", array.data_type().clone(), true));
    let keys: ArrayRef = Arc::new(names(&result.schema()).collect::<StringViewArray>());
    let (key_field, mut text, mut has_rows) = (field(&keys), Vec::new(), false);
    let mut keys = make_encoder(&key_field, &keys, &options)?;
    while let Some(batch) = result.next_batch()? {
        let columns = batch.columns().iter().zip(batch.schema_ref().fields());
        let columns = columns.map(|(array, field)| text::for_json(array, field)).collect::<querna::Result<Vec<_>>>()?;
        let fields: Vec<_> = columns.iter().map(field).collect();
        let encoders = fields.iter().zip(&columns).map(|(field, column)| make_encoder(field, column, &options));
        let mut encoders = encoders.collect::<Result<Vec<_>, _>>()?;
        for row in 0..batch.num_rows() {
            text.extend(if std::mem::replace(&mut has_rows, true) { between } else { start }.bytes());
            for (column, encoder) in encoders.iter_mut().enumerate() {
                text.push(if column == 0 { b'{' } else { b',' });
                keys.encode(column, &mut text);
                text.push(b':');
                if encoder.is_null(row) { text.extend(b"null") } else { encoder.encode(row, &mut text) }
            }
            text.push(b'}');
        }
        out.write_all(&text)?;
        text.clear();
    }
    Ok(out.write_all(if has_rows { end } else { empty }.as_bytes())?)
}
