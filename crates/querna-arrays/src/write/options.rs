//! Reads the options of `COPY` into an export, and opens its destination.

use arrow::datatypes::{Field, Schema};
use querna_files::{Output, Replacing, Sign};
use querna_source::{Failure, InFile, OptionValue, Options, Result};

use super::append::Store;
use super::attributes::Chosen;
use super::encoding::Encoding;
use super::export::{Export, find_dimensions};
use super::hdf5::NewHdf5;
use super::medium::{Compression, Medium, ZarrVersion};
use super::writer::Destination;
use super::zarr::NewZarr;
use super::{Inputs, like};
use crate::format::ArrayFormat;
use crate::provenance::Provenance;
use crate::zarr::MARKERS;

/// Keeps a chunk of the widest numbers within what can be read back.
const MAX_CHUNK_CELLS: u64 = 1 << 28;

/// Options about what a store that is there has settled.
const NOT_WITH_APPEND: [&str; 7] =
    ["like", "chunks", "shards", "compression", "zarr_format", "attributes", "overwrite"];

pub(super) fn open(
    format: ArrayFormat,
    inputs: Inputs,
    output: &dyn Output,
    schema: &Schema,
    mut options: Options,
) -> Result<(Export, Box<dyn Destination>)> {
    if output.name().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip")) {
        let refusal = Failure::unsupported("writing into a zip file is not supported; write a folder and zip it");
        return Err(refusal.writing(output.name()).into());
    }
    let (dims, fill) = (options.texts("dims")?, options.scalar("fill_value")?);
    let (mut export, destination): (_, Box<dyn Destination>) = match options.take("append") {
        None => new(format, inputs, output, schema, dims, options)?,
        Some(_) if format != ArrayFormat::Zarr => {
            return Err(Failure::unsupported("APPEND adds only to a Zarr store").writing(output.name()).into());
        }
        Some(along) => {
            let along = if let OptionValue::Scalar(along) = &along { along.as_str() } else { None };
            let along = along.ok_or_else(|| Options::invalid("append", "a dimension, as in APPEND time"))?;
            if let Some(name) = NOT_WITH_APPEND.iter().find(|name| options.contains(name)) {
                return Err(Failure::invalid(format!(
                    "APPEND keeps the store as it is, so it takes no {}",
                    name.to_uppercase()
                ))
                .into());
            }
            options.finish("APPEND")?;
            let store = Store::open(output, along)?;
            (store.export(schema, dims, fill.is_some(), inputs)?, Box::new(store))
        }
    };
    if let Some(fill) = fill {
        export.variables.iter().try_for_each(|&column| export.encodings[column].fill_with(&fill))?;
    }
    Ok((export, destination))
}

fn new(
    format: ArrayFormat,
    inputs: Inputs,
    output: &dyn Output,
    schema: &Schema,
    dims: Option<Vec<String>>,
    mut options: Options,
) -> Result<(Export, Box<dyn Destination>)> {
    let (path, chunks, template) = (output.name(), options.integers("chunks")?, options.text("like")?);
    let (global, chosen) = Chosen::parse(options.take("attributes"), schema)?;
    let (compression, overwrite) = (compression(format, &mut options)?, options.flag("overwrite")?.unwrap_or(false));
    let (medium, shards) = match format {
        ArrayFormat::Hdf5 => (Medium::NetCdf, None),
        ArrayFormat::Zarr => match (options.integer("zarr_format")?, options.integers("shards")?) {
            (None | Some(3), shards) => (Medium::Zarr(ZarrVersion::Three), shards),
            (Some(2), None) => (Medium::Zarr(ZarrVersion::Two), None),
            _ => return Err(Options::invalid("zarr_format", "3, or without SHARDS 2")),
        },
    };
    options.finish(&format!("FORMAT {}", format.name()))?;

    let template = template.map(|template| like::open(&template, inputs.access)).transpose()?;
    let dims = dims.or_else(|| Some(like::dims(template.as_ref()?, schema)));
    let dimensions = find_dimensions(schema, &dims.unwrap_or_default())?;
    let encoding = |(column, chosen): (usize, &Chosen)| {
        let field: &Field = schema.field(column);
        let (field, mut provenance) = match &template {
            Some(template) => like::described(template, field, dimensions.contains(&column))?,
            None => (field.clone(), Provenance::of(field)),
        };
        chosen.remove_from(&mut provenance.attributes);
        chosen.remove_from(&mut provenance.storage);
        Encoding::new(&field, provenance, &chosen.set, medium)
    };
    let encodings = chosen.iter().enumerate().map(encoding).collect::<Result<_, _>>()?;
    let mut export = Export::new(medium, path, encodings, &dimensions)?;
    export.chunks = chunks.map(|sides| check_sides("chunks", &sides, dimensions.len())).transpose()?;
    export.follow_sources(schema, inputs.sources)?;
    template.map_or(Ok(()), |template| export.follow_template(&template))?;
    global.remove_from(&mut export.attributes);
    export.attributes = export.attributes.with(&global.set);
    if let Some(sides) = shards {
        let shards = check_sides("shards", &sides, dimensions.len())?;
        let divides = |chunks: &Vec<u64>| shards.iter().zip(chunks).all(|(shard, chunk)| shard % chunk == 0);
        if !export.chunks.as_ref().is_some_and(divides) {
            return Err(Options::invalid("shards", "a multiple of each length in CHUNKS"));
        }
        export.shards = Some(shards);
    }

    let destination: Box<dyn Destination> = match medium {
        Medium::Zarr(version) => {
            let replacing = Replacing { overwrite, kind: "a Zarr store", sign: Sign::Marker(&MARKERS) };
            let (store, inner_chunks) =
                (output.folder(replacing).writing(path)?, export.shards.as_ref().and(export.chunks.clone()));
            Box::new(NewZarr { store, version, compression, inner_chunks, path: path.to_owned() })
        }
        _ => {
            let is_compressed = compression != Compression::None;
            Box::new(NewHdf5 { output: output.seekable_file().writing(path)?, is_compressed, path: path.to_owned() })
        }
    };
    Ok((export, destination))
}

fn compression(format: ArrayFormat, options: &mut Options) -> Result<Compression> {
    Ok(match (options.text("compression")?.map(|name| name.to_ascii_lowercase()).as_deref(), format) {
        (Some("none" | "uncompressed"), _) => Compression::None,
        (Some("gzip"), _) | (None, ArrayFormat::Hdf5) => Compression::Gzip,
        (Some("zstd"), ArrayFormat::Zarr) => Compression::Zstd,
        (Some("blosc") | None, ArrayFormat::Zarr) => Compression::Blosc,
        (_, ArrayFormat::Hdf5) => return Err(Options::invalid("compression", "gzip or none")),
        (_, ArrayFormat::Zarr) => return Err(Options::invalid("compression", "blosc, zstd, gzip or none")),
    })
}

fn check_sides(option: &str, sides: &[i64], rank: usize) -> Result<Vec<u64>> {
    let shape: Vec<u64> = sides.iter().map(|&side| side.max(0) as u64).collect();
    let cells = shape.iter().fold(1u64, |cells, &side| cells.saturating_mul(side));
    if shape.len() == rank && (1..=MAX_CHUNK_CELLS).contains(&cells) {
        return Ok(shape);
    }
    Err(Options::invalid(
        option,
        &format!("a positive length for each of the {rank} DIMS, and at most {MAX_CHUNK_CELLS} cells in all"),
    ))
}
