//! Damaged files give an answer or an error that names them.

use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterVersion};
use querna_source::Options;

use crate::support::*;
use crate::writers::write;

fn survives_damage(name: &str, whole: &[u8], random: &mut Random) {
    let (folder, mut failures) = (Folder::new(), 0);
    for _ in 0..120 {
        let mut bytes = whole.to_vec();
        for _ in 0..random.pick(&[1, 1, 3, 10]) {
            let (position, any) = (random.below(bytes.len()), random.next() as u8);
            bytes[position] = random.pick(&[0, 0xFF, 0x7F, b'"', any, any, bytes[position] ^ 1]);
        }
        if random.below(10) == 0 {
            bytes.truncate(random.below(bytes.len()));
        }
        let read = open(&folder.put(name, bytes)).and_then(|table| {
            (0..table.schema().fields().len()).for_each(|column| drop(table.statistics(column)));
            batches(&table)
        });
        match read {
            Ok(batches) => {
                let columns = batches.iter().flat_map(|batch| &batch.columns);
                columns.for_each(|column| column.to_array().unwrap().to_data().validate_full().unwrap());
            }
            Err(error) => {
                assert!(error.to_string().contains(name), "{error}");
                failures += 1;
            }
        }
    }
    assert!(failures > 0);
}

#[test]
fn damaged_parquet() {
    let kinds =
        [(Compression::UNCOMPRESSED, WriterVersion::PARQUET_1_0), (Compression::SNAPPY, WriterVersion::PARQUET_2_0)];
    for (seed, (compression, version)) in (0..4).zip(kinds.into_iter().cycle()) {
        let random = &mut Random(seed);
        let properties = WriterProperties::builder().set_compression(compression).set_writer_version(version);
        let bytes = parquet_bytes(&mixed_batch(random, 200), properties.set_dictionary_enabled(seed < 2).build());
        survives_damage("damaged.parquet", &bytes, random);
    }
}

#[test]
fn other_damaged_formats() {
    let (folder, random) = (Folder::new(), &mut Random(7));
    for name in ["damaged.arrow", "damaged.csv", "damaged.json", "damaged.csv.gz"] {
        let batch = mixed_batch(random, 12).project(&[0, 3, 8, 9, 10, 12, 14, 15]).unwrap();
        write(&folder.path(name), &batch, Options::new()).unwrap();
        survives_damage(name, &std::fs::read(folder.path(name)).unwrap(), random);
    }
}
