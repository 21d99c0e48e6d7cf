use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::NullBuffer;
use arrow::compute::{cast, take};
use arrow::datatypes::*;
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

use crate::Error;
use crate::hash::{check_spark_type, murmur3, murmur3_with_seeds, spark_bucket, spark_hash, spark_xxhash64};
use crate::murmur3::{Variant, hash_bytes};
use crate::simd::at_every_level;
use crate::table::Key;

const TEXTBOOK_FILE: &str = "standard_murmur3_x86_32.parquet";

/// The answers of real Spark. `tests/spark/run` points the variable at fresh ones.
fn vectors_folder() -> PathBuf {
    let stored = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/spark/vectors");
    std::env::var_os("SPARK_VECTORS").map_or_else(stored, PathBuf::from)
}

fn read(path: &Path) -> RecordBatch {
    ParquetRecordBatchReader::try_new(File::open(path).unwrap(), usize::MAX).unwrap().next().unwrap().unwrap()
}

/// Checks every Spark vector, with each input column passed through `relayout`.
fn check_vectors(relayout: impl Fn(&ArrayRef) -> ArrayRef) {
    let paths = std::fs::read_dir(vectors_folder()).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<_> = paths.filter(|path| !path.ends_with(TEXTBOOK_FILE)).collect();
    assert!(paths.len() >= 36);
    for path in paths {
        let batch = read(&path);
        let inputs = ["v", "a", "b", "c"].into_iter().filter_map(|name| batch.column_by_name(name));
        let inputs: Vec<_> = inputs.map(&relayout).collect();
        let inputs: Vec<_> = inputs.iter().map(|input| input as &dyn Datum).collect();
        at_every_level(|| {
            assert_eq!(&spark_hash(&inputs).unwrap(), batch["murmur3"].as_primitive(), "{path:?}");
            assert_eq!(&spark_xxhash64(&inputs).unwrap(), batch["xxhash64"].as_primitive(), "{path:?}");
        });
        assert_eq!(&spark_bucket(200, &inputs).unwrap(), batch["bucket_of_200"].as_primitive(), "{path:?}");
        assert_eq!(&spark_bucket(7, &inputs).unwrap(), batch["bucket_of_7"].as_primitive(), "{path:?}");
    }
}

fn gather(array: &dyn Array, rows: impl IntoIterator<Item = usize>) -> ArrayRef {
    take(array, &UInt32Array::from_iter_values(rows.into_iter().map(|row| row as u32)), None).unwrap()
}

/// The same values, with a valid row's value stored under each NULL.
fn hide_values(array: &ArrayRef) -> ArrayRef {
    let Some(donor) = (0..array.len()).rfind(|&row| array.is_valid(row)) else { return array.clone() };
    let filled = gather(array, (0..array.len()).map(|row| if array.is_null(row) { donor } else { row }));
    make_array(filled.to_data().into_builder().nulls(array.nulls().cloned()).build().unwrap())
}

#[test]
fn spark_vectors_match() {
    check_vectors(Arc::clone);
}

#[test]
fn slices_and_hidden_values_change_nothing() {
    check_vectors(hide_values);
    check_vectors(|array| gather(array, (3..8).chain(0..array.len()).chain(0..2)).slice(5, array.len()));
}

#[test]
fn dictionaries_and_runs_change_nothing() {
    check_vectors(|array| {
        let codes = Int32Array::from_iter_values((0..array.len() as i32).rev());
        Arc::new(DictionaryArray::new(codes, gather(array, (0..array.len()).rev())))
    });
    check_vectors(|array| {
        let ends = Int32Array::from_iter_values(3..3 + array.len() as i32);
        Arc::new(RunArray::try_new(&ends, array).unwrap().slice(2, array.len()))
    });
}

#[test]
fn storage_types_change_nothing() {
    fn other_type(data_type: &DataType, choice: usize) -> DataType {
        let field = |field: &FieldRef| Field::new(field.name(), other_type(field.data_type(), choice), true);
        let coded = |entries| DataType::Dictionary(DataType::Int16.into(), Box::new(entries));
        let options = match *data_type {
            DataType::Utf8 => [DataType::Utf8View, DataType::LargeUtf8, coded(DataType::Utf8)],
            DataType::Binary => [DataType::BinaryView, DataType::LargeBinary, coded(DataType::Binary)],
            DataType::Int32 => [DataType::Int32, DataType::Int32, coded(DataType::Int32)],
            DataType::Date32 => [DataType::Date64, DataType::Date32, DataType::Date32],
            DataType::Decimal128(digits, scale) => [
                if digits <= 9 { DataType::Decimal32(digits, scale) } else { data_type.clone() },
                if digits <= 18 { DataType::Decimal64(digits, scale) } else { data_type.clone() },
                DataType::Decimal256(digits, scale),
            ],
            DataType::List(ref item) => {
                [DataType::LargeList, DataType::ListView, DataType::LargeListView].map(|list| list(field(item).into()))
            }
            DataType::Struct(ref fields) => return DataType::Struct(fields.iter().map(field).collect()),
            _ => return data_type.clone(),
        };
        options[choice].clone()
    }
    for choice in 0..3 {
        check_vectors(|array| cast(array, &other_type(array.data_type(), choice)).unwrap());
    }
}

#[test]
fn a_constant_hashes_as_its_repeated_value() {
    let batch = read(&vectors_folder().join("multi_string_array_struct.parquet"));
    for row in 0..20 {
        for name in ["a", "b", "c"] {
            let (scalar, repeated) = (Scalar::new(batch[name].slice(row, 1)), gather(&batch[name], vec![row; 50]));
            let other = batch["id"].slice(0, 50);
            assert_eq!(
                spark_hash(&[&scalar, &other, &scalar]).unwrap(),
                spark_hash(&[&repeated, &other, &repeated]).unwrap()
            );
        }
    }
}

#[test]
fn types_that_spark_lacks_hash_as_it_reads_them() {
    let same = |array: &dyn Array, read_as: DataType| {
        assert_eq!(spark_hash(&[&array]).unwrap(), spark_hash(&[&cast(array, &read_as).unwrap()]).unwrap());
    };
    same(&UInt8Array::from(vec![1, u8::MAX]), DataType::Int16);
    same(&UInt16Array::from(vec![1, u16::MAX]), DataType::Int32);
    same(&UInt32Array::from(vec![1, u32::MAX]), DataType::Int64);
    same(&UInt64Array::from(vec![0, 128, u64::MAX]), DataType::Decimal128(20, 0));
    same(&TimestampSecondArray::from(vec![-1, 1 << 31]), DataType::Timestamp(TimeUnit::Microsecond, None));
    same(&TimestampMillisecondArray::from(vec![-1, 1 << 41]), DataType::Timestamp(TimeUnit::Microsecond, None));
    same(&FixedSizeBinaryArray::new(3, b"ab\xffdef".into(), None).slice(1, 1), DataType::Binary);
    let item = Arc::new(Field::new("item", DataType::Int32, true));
    let nulls = Some(NullBuffer::from(vec![true, false, true]));
    let pairs = FixedSizeListArray::new(item.clone(), 2, Arc::new(Int32Array::from_iter_values(0..6)), nulls);
    same(&pairs.slice(1, 2), DataType::List(item));
    same(&NullArray::new(2), DataType::Int32);
}

#[test]
fn what_spark_cannot_hash_is_refused() {
    let nanoseconds = DataType::Timestamp(TimeUnit::Nanosecond, None);
    let nested = DataType::new_list(nanoseconds.clone(), true);
    for data_type in [nanoseconds, nested, DataType::Float16, DataType::Decimal256(39, 0)] {
        assert!(matches!(check_spark_type(&data_type), Err(Error::NotHashedBySpark { .. })), "{data_type}");
    }
    let (one, two) = (Int32Array::from(vec![1]), Int32Array::from(vec![1, 2]));
    assert!(matches!(spark_hash(&[&one, &two]), Err(Error::LengthMismatch { .. })));
    assert!(matches!(spark_bucket(0, &[&one]), Err(Error::InvalidArgument(_))));
}

#[test]
fn textbook_vectors_match() {
    let batch = read(&vectors_folder().join(TEXTBOOK_FILE));
    let (seeds, hashes) = (batch["seed"].as_primitive::<UInt32Type>(), batch["hash"].as_primitive::<UInt32Type>());
    for (row, bytes) in batch["bytes"].as_binary::<i32>().iter().enumerate() {
        assert_eq!(hash_bytes(Variant::Standard, bytes.unwrap(), seeds.value(row)), hashes.value(row));
    }
    for layout in [DataType::Binary, DataType::BinaryView] {
        let bytes = cast(&batch["bytes"], &layout).unwrap();
        at_every_level(|| assert_eq!(&murmur3_with_seeds(&bytes, seeds).unwrap(), hashes));
    }
}

#[test]
fn fixed_widths_hash_as_their_bytes() {
    fn expected<T: bytemuck::Pod>(values: &[T], seed: u32) -> Vec<u32> {
        values.iter().map(|value| mur3::murmurhash3_x86_32(bytemuck::bytes_of(value), seed)).collect()
    }
    fn check_array<T: ArrowPrimitiveType<Native: bytemuck::Pod>>(array: PrimitiveArray<T>) {
        assert_eq!(murmur3(&array, 7).unwrap().values().to_vec(), expected(array.values(), 7));
    }
    fn check_keys<K: Key>(keys: Vec<K>) {
        let mut hashes = vec![0; keys.len()];
        K::hash_all(&keys, &mut hashes);
        assert_eq!(hashes, expected(&keys, 0));
    }
    let values = || (0..100u128).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835));
    at_every_level(|| {
        check_array(Int8Array::from_iter_values(values().map(|value| value as i8)));
        check_array(Int16Array::from_iter_values(values().map(|value| value as i16)));
        check_array(Date32Array::from_iter_values(values().map(|value| value as i32)));
        check_array(UInt64Array::from_iter_values(values().map(|value| value as u64)));
        check_array(Decimal128Array::from_iter_values(values().map(|value| value as i128 / 4)));
        check_keys(values().map(|value| value as u32).collect());
        check_keys(values().map(|value| value as u64).collect());
        check_keys(values().collect());
    });
    let hashes = murmur3(&Float64Array::from(vec![Some(-0.0), None]), 0).unwrap();
    assert_eq!(hashes, UInt32Array::from(vec![Some(expected(&[0.0f64], 0)[0]), None]));
}
