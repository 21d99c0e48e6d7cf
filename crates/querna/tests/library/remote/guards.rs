//! Stopping, secrets and confinement, where there are servers.

use std::{fs, thread};

use querna::{CancelToken, Confinement, ErrorKind};

use super::server::Answer;
use super::{Site, until};

#[test]
fn a_silent_server_holds_up_no_cancel_interrupt_or_timeout() {
    let site = Site::new();
    site.array("t.zarr");
    // Only the ways of stopping can end these queries.
    site.session.set("http_timeout", "10h").unwrap();
    let sql = "SELECT sum(v) FROM read_zarr('$url/t.zarr', 'v') WHERE k > 3";
    // While the table is opened, while the query is planned, and while it runs.
    for stalled in ["v/zarr.json", "k/c/0", "v/c/7"] {
        site.server
            .follow(move |request| if request.target.ends_with(stalled) { Answer::Stall } else { Answer::Serve });
        let token = CancelToken::new();
        let stops: [&(dyn Fn() + Sync); 2] = [&|| site.session.interrupt(), &|| token.cancel()];
        for stop in stops {
            let error = thread::scope(|scope| {
                scope.spawn(|| {
                    until(|| site.server.waiting().0 > 0);
                    stop();
                });
                site.session.with_cancel(&token).sql(&site.expand(sql)).and_then(|frame| frame.collect()).unwrap_err()
            });
            assert_eq!(error.kind(), ErrorKind::Cancelled, "{stalled}: {error}");
            // The request ends with its query.
            until(|| site.server.waiting().0 == 0);
        }
        site.session.set("timeout", "200ms").unwrap();
        assert_eq!(site.fails(sql, "").kind(), ErrorKind::TimedOut);
        site.rows("RESET timeout");
        until(|| site.server.waiting().0 == 0);
    }
}

#[test]
fn a_silent_server_is_given_up() {
    let site = Site::new();
    site.server.follow(|_| Answer::Stall);
    site.session.set("http_timeout", "50ms").unwrap();
    thread::scope(|scope| {
        scope.spawn(|| site.fails("FROM '$url/b/t.csv'", "timed out"));
        site.fails("FROM 's3://b/t.csv'", "timed out");
    });
    assert!(site.server.take().0.len() <= 10);
}

#[test]
fn opening_local_files_stops_too() {
    let (site, token) = (Site::new(), CancelToken::new());
    site.array("t.h5");
    site.table("t.json", 10, "");
    token.cancel();
    for source in ["'$dir/*.json'", "'$dir/t.json'", "'$dir/t.h5'", "arrays('$dir/t.h5')"] {
        let error = site.session.with_cancel(&token).sql(&site.expand(&format!("FROM {source}"))).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Cancelled, "{source}");
    }
}

#[test]
fn secrets_reach_the_server_and_nothing_else() {
    let site = Site::new();
    site.table("t.csv", 1, "");
    site.array("t.zarr");
    let secret = |name: &str| format!("'{}/{name}?sig=hush%2F'", site.server.url.replace("//", "//me:hush@"));
    let named = format!("SELECT filename FROM read_csv({}, filename => true)", secret("t.csv"));
    assert_eq!(site.rows(&named), [site.expand("$url/t.csv")]);
    let array = format!("FROM read_zarr({}, 'v', filename => true)", secret("t.zarr"));
    for sql in [
        format!("EXPLAIN ANALYZE {named}"),
        format!("EXPLAIN FROM {}", secret("t.csv")),
        format!("EXPLAIN {array}"),
        array,
    ] {
        assert!(!site.rows(&sql).concat().contains("hush"), "{sql}");
    }
    for request in site.server.take().0 {
        assert!(
            request.target.ends_with("?sig=hush%2F") && request.authorization.as_deref() == Some("Basic bWU6aHVzaA==")
        );
    }

    site.rows("SET s3_credentials = 'auto'; SET s3_access_key_id = 'hush'; SET s3_secret_access_key = 'hush'");
    site.rows("SET s3_session_token = 'hush'");
    site.rows("SET gcs_credentials = 'auto'; SET gcs_token = 'hush'; SET azure_credentials = 'auto'");
    site.rows("SET azure_storage_connection_string = 'AccountName=a;SharedAccessSignature=sig=hush'");
    site.server.follow(|_| Answer::Refuse(403));
    for (sql, cause) in [
        (format!("FROM {}", secret("t.csv")), "403"),
        (format!("FROM {}", secret("t.zarr")), "403"),
        (format!("FROM {}", secret("t")), "names no format"),
        (format!("SELECT 1 AS a {}", secret("t.csv")), "t.csv"),
        (format!("COPY (SELECT 1) TO {}", secret("t.csv")), "a web server cannot be written to"),
        ("FROM 's3://b/t.csv'".to_owned(), "403"),
        ("FROM 's3://hush:hush/hush@b/t.csv'".to_owned(), "takes no keys"),
        ("FROM 's3://b/t.csv?s3_secret_access_key=hush'".to_owned(), "takes no keys"),
        ("COPY (SELECT 1) TO 's3://b/t.csv'".to_owned(), "403"),
        ("FROM 'gs://b/t.csv'".to_owned(), if cfg!(feature = "gcs") { "403" } else { "feature" }),
        ("COPY (SELECT 1) TO 'az://b/t.csv'".to_owned(), if cfg!(feature = "azure") { "403" } else { "feature" }),
        ("FROM 'abfss://b@a.dfs.core.windows.net/t.csv?sig=hush'".to_owned(), "takes no keys"),
        ("FROM 'abfss://b@a.dfs.localhost/t.csv'".to_owned(), "the host must be Azure's"),
        ("SET gcs_token 'hush'".to_owned(), "gcs_token"),
        ("SET azure_storage_connection_string 'a;hush'".to_owned(), "azure_storage_connection_string"),
        ("SET s3_secret_access_key 'hush'".to_owned(), "s3_secret_access_key"),
    ] {
        assert!(!format!("{:?}", site.fails(&sql, cause)).contains("hush"), "{sql}");
    }
}

#[test]
fn a_confined_session_reaches_only_the_urls_that_it_is_given() {
    let site = Site::new();
    for folder in ["b/inside", "b/inside2", "b/outside"] {
        fs::create_dir(site.folder.path().join(folder)).unwrap();
        site.table(&format!("{folder}/t.csv"), 3, "");
    }
    let reaching = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/reaching.h5");
    fs::copy(reaching, site.folder.path().join("b/inside/reaching.h5")).unwrap();
    let closed = querna::Session::new();
    closed.confine(Confinement::new().allow_reading(site.folder.path())).unwrap();
    assert!(closed.sql(&site.expand("FROM '$url/b/inside/t.csv'")).unwrap_err().to_string().contains("confined"));
    assert!(site.server.take().0.is_empty());

    site.session
        .confine(Confinement::new().allow_url(&site.expand("$url/b/inside")).allow_url("s3://b/inside/"))
        .unwrap();
    site.server.follow(|request| match request.target.strip_prefix("/b/inside/to-") {
        Some("loop.csv") => Answer::Redirect(request.target.clone()),
        Some(folder) => Answer::Redirect(format!("../{}/t.csv", folder.trim_end_matches(".csv"))),
        None => Answer::Serve,
    });
    assert_eq!(site.rows("SELECT count(*) FROM '$url/b/inside/to-inside.csv'"), ["3"]);
    site.fails("FROM '$url/b/inside/to-outside.csv'", "confined");
    site.fails("FROM '$url/b/inside/to-loop.csv'", "redirects more than");
    site.fails("FROM 's3://b/inside/to-outside.csv'", "302");
    for root in ["$url/b", "s3://b"] {
        assert_eq!(site.rows(&format!("SELECT count(*) FROM '{root}/inside/t.csv'")), ["3"]);
        let climbing = ["..", "%2e%2e", "x/..%2F..", "%2E.", "..;"].map(|up| format!("inside/{up}/outside/t.csv"));
        for path in
            climbing.iter().map(String::as_str).chain(["outside/t.csv", "inside2/t.csv", "*/t.csv", "inside*/t.csv"])
        {
            site.fails(&format!("FROM '{root}/{path}'"), "confined");
        }
        for array in ["linked", "stored", "virtual"] {
            site.fails(&format!("FROM read_hdf5('{root}/inside/reaching.h5', '{array}')"), "confined");
        }
    }
    site.fails("FROM '$dir/b/inside/t.csv'", "confined");
    assert!(site.server.take().0.iter().all(|request| request.target.starts_with("/b/inside/")));
}
