//! Types and attributes, as Arrow's fields bring them in and take them out.

use std::sync::Arc;

use querna::Session;
use querna::arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, Float32Array, Int8Array, Int64Array, ListArray, ListViewArray,
    RecordBatch, StringArray, StructArray,
};
use querna::arrow::buffer::OffsetBuffer;
use querna::arrow::datatypes::{DataType, Field, Schema};
use querna::text::Type;

use crate::{rows, sorted_rows};

fn with_table(columns: Vec<(Field, ArrayRef)>) -> Session {
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.into_iter().unzip();
    let session = Session::new();
    session.register("t", [RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays).unwrap()]).unwrap();
    session
}

#[test]
fn a_type_survives_its_name_and_its_field() {
    let names = ["HUGEINT", "UUID[]", "DECIMAL(12,2)", "TIMESTAMP_360_DAY", "TIMESTAMP WITH TIME ZONE"];
    let nested =
        ["MAP(ENUM('a, (b', 'it''s'), JSON[])", "UNION(tag BIT, \"a b\" TUPLE(UHUGEINT, TIME WITH TIME ZONE))"];
    for name in
        names.into_iter().chain(nested).chain(["STRUCT(id UUID, amounts DECIMAL(38,0)[], at STRUCT(n HUGEINT))"])
    {
        let data_type: Type = name.parse().unwrap();
        assert_eq!(data_type.to_string(), name);
        assert_eq!(Type::of(&data_type.field("x")), data_type);
    }
    for wrong in ["", "WHOLE", "DECIMAL(39)", "DECIMAL(a)", "INT[", "STRUCT(a)", &format!("INT{}", "[]".repeat(9999))] {
        assert!(wrong.parse::<Type>().is_err(), "{wrong}");
    }
}

fn categorical(labels: &[&str], codes: Vec<Option<i8>>) -> (Field, ArrayRef) {
    let values = DictionaryArray::new(Int8Array::from(codes), Arc::new(StringArray::from(labels.to_vec())));
    (Field::new("size", values.data_type().clone(), true).with_dict_is_ordered(true), Arc::new(values))
}

#[test]
fn an_ordered_dictionary_is_an_enum_and_leaves_as_one() {
    let session = with_table(vec![categorical(&["small", "medium", "large"], vec![Some(2), None, Some(0)])]);
    let sorted = session.sql("SELECT size, [size] AS sizes FROM t ORDER BY size").unwrap();
    assert_eq!(rows(&sorted), ["small [small]", "large [large]", "NULL [NULL]"]);
    let batches = sorted.collect().unwrap();
    let labels = batches[0].column(0).as_any_dictionary().values().as_string::<i32>();
    assert_eq!(labels.iter().flatten().collect::<Vec<_>>(), ["small", "medium", "large"]);
    assert_eq!(batches[0].schema_ref().field(0).dict_is_ordered(), Some(true));
    session.register("again", batches).unwrap();
    assert_eq!(rows(&session.sql("SELECT max(size), max(sizes[1]) FROM again").unwrap()), ["large large"]);
}

#[test]
fn ordered_dictionaries_that_differ_are_text() {
    let batch = |labels| {
        let (field, values) = categorical(labels, vec![Some(0), Some(1)]);
        RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![values]).unwrap()
    };
    let session = Session::new();
    session.register("t", [batch(&["z", "a"]), batch(&["y", "b"])]).unwrap();
    assert_eq!(rows(&session.sql("SELECT typeof(max(size)), max(size) FROM t").unwrap()), ["VARCHAR z"]);
}

#[test]
fn a_coordinate_is_compared_in_32_bits_and_a_float_is_not() {
    let values: ArrayRef = Arc::new(Float32Array::from(vec![40.1, 40.2, 40.3]));
    let session = with_table(vec![(Type::Coordinate.field("lat"), values.clone()), (Type::Float32.field("x"), values)]);
    session.sql("CREATE TABLE sites AS SELECT unnest([40.1e0, 40.3e0, 1e300]) AS lat").unwrap();
    let count = |from: &str| rows(&session.sql(&format!("SELECT count(*) FROM {from}")).unwrap()).concat();
    for (from, expected) in [
        ("t WHERE lat = 40.1e0", "1"),
        ("t WHERE lat = 40.1", "1"),
        ("t WHERE lat BETWEEN 40.1e0 AND 40.2e0", "2"),
        ("t WHERE lat IN (40.1e0, 40.2e0, 1e300)", "2"),
        ("t WHERE 40.1e0 IN (lat, 0e0)", "1"),
        ("t WHERE lat < 1e300", "3"),
        ("t WHERE lat IN (FROM sites)", "2"),
        ("t JOIN sites USING (lat)", "2"),
        ("sites JOIN (SELECT max(lat) AS top FROM t) ON top = lat", "1"),
        ("t WHERE x = 40.1e0", "0"),
        ("t WHERE lat::FLOAT = 40.1e0", "0"),
        ("t WHERE lat + 0 = 40.1e0", "0"),
        ("t JOIN sites ON x = sites.lat", "0"),
    ] {
        assert_eq!(count(from), expected, "{from}");
    }
    let shown = session.sql("SELECT lat, typeof(lat), typeof(-lat), round(lat), typeof(lat * 2e0) FROM t LIMIT 1");
    assert_eq!(rows(&shown.unwrap()), ["40.1 FLOAT FLOAT 40.0 DOUBLE"]);
    assert!(session.sql("CREATE TABLE u AS FROM t; INSERT INTO u VALUES (1e300, 0)").is_err());
}

#[test]
fn attributes_follow_a_column_that_is_unchanged() {
    let field = Field::new("v", DataType::Int64, true).with_metadata([("units", "K"), ("PARQUET:field_id", "7")]);
    let session = with_table(vec![(field, Arc::new(Int64Array::from(vec![1, 2])))]);
    let folder = tempfile::tempdir().unwrap();
    let attributes = |sql: &str| {
        let frame = session.sql(&sql.replace("DIR", &folder.path().display().to_string())).unwrap();
        let schema = frame.collect().unwrap()[0].schema();
        schema.field(0).metadata().iter().map(|(key, value)| format!("{key}={value}")).collect::<String>()
    };
    for unchanged in [
        "SELECT v AS w FROM t WHERE v > 1 ORDER BY v",
        "WITH c AS (FROM t) SELECT b.v FROM c AS a JOIN c AS b USING (v) GROUP BY ALL",
        "FROM t UNION FROM t",
        "CREATE TABLE u AS FROM t; INSERT INTO u VALUES (3); FROM u",
        "COPY t TO 'DIR/t.parquet'; FROM 'DIR/t.parquet'",
        "COPY t TO 'DIR/t.arrow'; FROM 'DIR/t.arrow'",
    ] {
        assert_eq!(attributes(unchanged), "units=K", "{unchanged}");
    }
    for changed in ["SELECT v + 1 FROM t", "SELECT count(v) FROM t", "SELECT v FROM t UNION ALL SELECT 5"] {
        assert_eq!(attributes(changed), "", "{changed}");
    }
}

#[test]
fn list_views_are_lists_and_bytes_may_be_booleans() {
    let flag = Field::new("flag", DataType::Int8, true).with_metadata([("ARROW:extension:name", "arrow.bool8")]);
    let bytes: ArrayRef = Arc::new(Int8Array::from(vec![2, 0]));
    let flags = ListArray::new(flag.clone().into(), OffsetBuffer::from_lengths([2, 0]), bytes.clone(), None);
    let pair = StructArray::from(vec![(Arc::new(flag.clone()), bytes.clone())]);
    let (item, items) = (Field::new_list_field(DataType::Int64, true), Arc::new(Int64Array::from(vec![1, 2, 3])));
    let views = ListViewArray::new(item.into(), vec![1, 0].into(), vec![2, 2].into(), items, None);
    let column = |name, array: ArrayRef| (Field::new(name, array.data_type().clone(), true), array);
    let nested = [column("flags", Arc::new(flags)), column("pair", Arc::new(pair)), column("views", Arc::new(views))];
    let session = with_table([(flag, bytes)].into_iter().chain(nested).collect());
    let read = session.sql("SELECT flag, flags, NOT pair.flag, views, list_sum(views) FROM t").unwrap();
    assert_eq!(sorted_rows(&read), ["false [] true [1, 2] 3", "true [true, false] false [2, 3] 5"]);
}

#[test]
fn decimals_leave_in_128_bits_at_every_depth() {
    let batches = Session::new().sql("SELECT {'prices': [1.50]}").unwrap().collect().unwrap();
    let prices = Field::new("prices", DataType::new_list(DataType::Decimal128(3, 2), true), true);
    assert_eq!(batches[0].column(0).data_type(), &DataType::Struct(vec![prices].into()));
}

#[test]
fn fields_that_differ_only_in_case_keep_their_values() {
    let field =
        |name, value| (Arc::new(Field::new(name, DataType::Int64, true)), Arc::new(Int64Array::from(vec![value])) as _);
    let bar = StructArray::from(vec![field("v", 3), field("V", 40)]);
    let session = with_table(vec![(Field::new("bar", bar.data_type().clone(), true), Arc::new(bar))]);
    assert_eq!(rows(&session.sql("SELECT bar.*, bar.V, unnest(bar) FROM t").unwrap()), ["3 40 40 3 40"]);
}

#[test]
fn a_date_of_64_bits_is_the_day_that_it_falls_in() {
    let times = querna::arrow::array::Date64Array::from(vec![-86_400_001, -1, 86_399_999]);
    let session = with_table(vec![(Field::new("day", DataType::Date64, true), Arc::new(times))]);
    assert_eq!(sorted_rows(&session.table("t").unwrap()), ["1969-12-30", "1969-12-31", "1970-01-01"]);
}
