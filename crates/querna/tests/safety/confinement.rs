//! A confined session stays inside its folders, and learns nothing of what is outside.

use std::fs;
use std::os::unix::fs::symlink;

use querna::{Confinement, ErrorKind};

use crate::{Scratch, WRITERS, files_under, rows, table};

const OUTSIDE: &str = "outside the folders";

/// The same files in `inside`, `outside` and `inside2`, whose name only starts like the first.
fn three_folders() -> Scratch {
    let scratch = Scratch::new();
    for folder in ["inside", "outside", "inside2"] {
        fs::create_dir(scratch.path(folder)).unwrap();
        for (name, options) in WRITERS {
            scratch.rows(&format!("COPY ({}) TO '$dir/{folder}/{name}' ({options})", table(3, "7")));
        }
    }
    scratch
}

impl Scratch {
    fn confine_to(&self, folder: &str) {
        self.session.confine(Confinement::new().allow_reading(self.path(folder))).unwrap();
    }

    fn link(&self, name: &str, target: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        symlink(self.path(target), self.path(name)).unwrap();
    }
}

#[test]
fn by_default_only_queries_on_tables_are_left() {
    let scratch = three_folders();
    scratch.rows("CREATE TABLE t AS SELECT 1; CREATE VIEW v AS FROM '$dir/inside/t.csv'");
    scratch.frame("SELECT sum(v) FROM v").unwrap().create_view("granted").unwrap();
    let clone = scratch.session.clone();
    scratch.session.confine(Confinement::new()).unwrap();

    assert_eq!(scratch.rows("FROM t, range(1), granted"), ["1 0 21"]);
    for sql in [
        "SET threads = 1",
        "RESET memory_limit",
        "SET temp_directory = '$dir'",
        "CREATE TABLE u AS SELECT 1",
        "CREATE OR REPLACE VIEW v AS SELECT 1",
        "INSERT INTO t VALUES (2)",
        "DROP TABLE t",
    ] {
        assert_eq!(scratch.fails(sql, "confined").kind(), ErrorKind::Denied);
    }
    scratch.fails("FROM v", OUTSIDE);
    scratch.fails("COPY t TO '$dir/new.csv'", OUTSIDE);
    scratch.fails("FROM tt", "table");
    assert!(clone.read(scratch.path("inside/t.csv")).is_err());
    assert!(clone.table("t").unwrap().write(scratch.path("new.csv")).is_err());
    assert!(clone.confine(Confinement::new().allow_reading(scratch.path(""))).is_err());
    clone.set("threads", 1).unwrap();
    assert_eq!(scratch.list(""), ["inside", "inside2", "outside"]);
}

#[test]
fn tables_may_be_opened_to_change() {
    let scratch = Scratch::new();
    assert!(scratch.session.confine(Confinement::new().allow_reading(scratch.path("missing"))).is_err());
    scratch.session.confine(Confinement::new().allow_table_changes()).unwrap();
    assert_eq!(scratch.rows("CREATE TABLE t (a INT); INSERT INTO t VALUES (4); FROM t"), ["4"]);
    scratch.fails("SET threads = 1", "confined");
}

#[test]
fn no_path_leads_a_reader_out() {
    let scratch = three_folders();
    scratch.link("inside/out", "outside");
    scratch.link("inside/here", "inside");
    scratch.link("alias", "inside");
    WRITERS.iter().for_each(|(name, _)| scratch.link(&format!("inside/links/{name}"), &format!("outside/{name}")));
    scratch.confine_to("alias");
    for (name, _) in WRITERS {
        // A glob with no extension names no format.
        let reader = if name.contains('.') { "'@'" } else { "read_parquet('@')" };
        let sum = |folder| format!("SELECT sum(v) FROM {}", reader.replace('@', &format!("$dir/{folder}/{name}")));
        for folder in ["inside", "alias", "inside/here", "inside/links/..", "inside/../inside", "inside/he*"] {
            assert_eq!(scratch.rows(&sum(folder)), ["21"]);
        }
        for folder in [
            "outside",
            "inside2",
            "inside/../outside",
            "inside/out",
            "inside/out/../outside",
            "inside/links",
            "*",
            "**",
            "inside/o*",
            "inside/**",
            "inside/li*",
            "inside/li*/../../outside",
            "inside/missing/../../outside",
        ] {
            scratch.fails(&sum(folder), OUTSIDE);
        }
    }
    for function in
        ["read_parquet", "read_csv", "read_json", "read_arrow", "read_hdf5", "read_zarr", "arrays", "attributes"]
    {
        scratch.fails(&format!("DESCRIBE FROM {function}(['$dir/outside/t.h5'])"), OUTSIDE);
        scratch.fails(&format!("SELECT (SELECT count(*) FROM {function}('$dir/inside/links/*'))"), OUTSIDE);
    }
    scratch.fails("FROM read_csv(['$dir/inside/t.csv', '$dir/outside/t.csv'])", OUTSIDE);
    scratch.fails("FROM read_csv('$dir/inside/links')", OUTSIDE);
    scratch.fails("FROM read_parquet('$dir/inside')", OUTSIDE);
}

#[test]
fn errors_do_not_tell_what_exists_outside() {
    let scratch = three_folders();
    scratch.put("outside/notes.txt", "a");
    scratch.link("inside/to_outside", "outside");
    scratch.link("inside/to_nowhere", "nowhere");
    scratch.confine_to("inside");
    for path in ["@", "@/t.csv", "@/notes.txt", "@/t.zarr", "@/*.csv", "@/../inside/t.csv", "inside/to_@/t.csv"] {
        let message = |folder| {
            let error = scratch.fails(&format!("FROM '$dir/{}'", path.replace('@', folder)), OUTSIDE);
            error.to_string().replace(OUTSIDE, "").replace(folder, "@")
        };
        assert_eq!(message("outside"), message("nowhere"));
    }
}

#[test]
fn links_inside_a_zarr_store_do_not_lead_out() {
    for part in ["v", "v/zarr.json", "v/c", "v/c/0", "k/c/0"] {
        let (scratch, sql) = (three_folders(), "SELECT sum(k + v) FROM '$dir/inside/t.zarr'");
        fs::rename(scratch.path(&format!("inside/t.zarr/{part}")), scratch.path("moved")).unwrap();
        scratch.link(&format!("inside/t.zarr/{part}"), "moved");
        assert_eq!(scratch.rows(sql), ["24"]);
        scratch.confine_to("inside");
        scratch.fails(sql, OUTSIDE);
    }
}

#[test]
fn an_array_does_not_bring_its_group_along() {
    let scratch = three_folders();
    scratch.confine_to("inside/t.zarr/v");
    assert_eq!(scratch.rows("SELECT sum(v) FROM '$dir/inside/t.zarr/v'"), ["21"]);
    assert!(scratch.try_rows("FROM read_zarr('$dir/inside/t.zarr/v', '../p')").is_err());
}

#[test]
fn hdf5_cannot_name_files_outside() {
    let scratch = three_folders();
    scratch.put("inside/reaching.h5", include_bytes!("../data/reaching.h5"));
    scratch.put("outside/secret.bin", 7_i64.to_le_bytes().repeat(3));
    fs::rename(scratch.path("outside/t.h5"), scratch.path("outside/secret.h5")).unwrap();
    let read = |name: &str| format!("SELECT sum(\"{name}\") FROM read_hdf5('$dir/inside/reaching.h5', '{name}')");
    let ways = ["linked", "stored", "virtual"];
    ways.iter().for_each(|name| assert_eq!(scratch.rows(&read(name)), ["21"]));
    scratch.confine_to("inside");
    ways.iter().for_each(|name| drop(scratch.fails(&read(name), OUTSIDE)));
    assert_eq!(scratch.rows(&read("own")), ["6"]);
}

#[test]
fn a_link_that_is_turned_after_the_check_is_not_followed() {
    let scratch = three_folders();
    scratch.confine_to("inside");
    for (name, _) in WRITERS {
        scratch.link("inside/latest", "inside");
        let frame = scratch.frame(&format!("FROM '$dir/inside/latest/{name}'")).unwrap();
        fs::remove_file(scratch.path("inside/latest")).unwrap();
        scratch.link("inside/latest", "outside");
        assert!(rows(&frame).is_err(), "{name}");
        fs::remove_file(scratch.path("inside/latest")).unwrap();
    }
}

#[test]
fn writers_stay_in_the_writable_folder() {
    let scratch = three_folders();
    scratch.link("inside/out", "outside");
    WRITERS.iter().for_each(|(name, _)| scratch.link(&format!("inside/links/{name}"), &format!("outside/{name}")));
    let others = || {
        ["outside", "inside2"].map(|folder| {
            files_under(&scratch.path(folder)).iter().map(|file| fs::read(file).unwrap()).collect::<Vec<_>>()
        })
    };
    let before = others();
    let confinement = Confinement::new().allow_reading(scratch.path("inside2")).allow_writing(scratch.path("inside"));
    scratch.session.confine(confinement).unwrap();
    for (name, options) in WRITERS {
        let copy = |path: &str| format!("COPY ({}) TO '$dir/{path}' ({options})", table(5, "1"));
        scratch.rows(&copy(&format!("inside/{name}")));
        for folder in ["outside", "inside2", "inside/..", "inside/out", "inside/links"] {
            scratch.fails(&copy(&format!("{folder}/{name}")), OUTSIDE);
        }
        scratch.fails(&copy("inside"), OUTSIDE);
        scratch.fails(&copy("inside/links/.."), OUTSIDE);
    }
    scratch.fails("FROM '$dir/inside/t.csv'", OUTSIDE);
    assert!(before == others());
    assert_eq!(scratch.list(""), ["inside", "inside2", "outside"]);
}

#[test]
fn cycles_of_links_end() {
    let scratch = Scratch::new();
    scratch.put("a/t.csv", "v\n5\n");
    ["a/one", "a/two", "a/three"].iter().for_each(|name| scratch.link(name, "a"));
    for path in ["a".to_owned(), "a/**/*.csv".to_owned(), format!("a/{}t.csv", "t[wh]*/../a/".repeat(12))] {
        assert_eq!(scratch.rows(&format!("SELECT sum(v) FROM read_csv('$dir/{path}')")), ["5"]);
    }
}
