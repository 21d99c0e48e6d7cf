//! What real servers do, within their protocols and a little beyond.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Site;
use super::server::Answer;

/// A page of a listing. A key that is no file of the site is an empty object.
fn page(site: &Site, keys: &[&str], is_truncated: bool) -> Answer {
    let object = |key: &&str| {
        let file = fs::metadata(site.folder.path().join("b").join(key)).ok().filter(fs::Metadata::is_file);
        format!("<Contents><Key>{key}</Key><Size>{}</Size></Contents>", file.map_or(0, |file| file.len()))
    };
    let objects: String = keys.iter().map(object).collect();
    let body = format!("<ListBucketResult><IsTruncated>{is_truncated}</IsTruncated>{objects}</ListBucketResult>");
    Answer::Say(200, "", body)
}

/// A bucket with `t/1.parquet` and `t/2.parquet`, of ten rows each.
fn two_parts() -> Site {
    let site = Site::new();
    fs::create_dir(site.folder.path().join("b/t")).unwrap();
    site.table("b/t/1.parquet", 10, "");
    site.table("b/t/2.parquet", 10, "");
    site
}

fn list_as(site: &Site, first: Answer, later: Answer) {
    site.server.follow(move |request| match &request.target {
        target if target.contains("start-after=t%2F1.parquet") => later.clone(),
        target if target.contains("list-type=2") => first.clone(),
        _ => Answer::Serve,
    });
}

const COUNT: &str = "SELECT count(k) FROM 's3://b/t/'";

#[test]
fn a_listing_that_is_cut_short_with_no_token_goes_on_or_fails() {
    let site = two_parts();
    let first = page(&site, &["t/1.parquet"], true);
    list_as(&site, first.clone(), page(&site, &["t/2.parquet"], false));
    assert_eq!(site.rows(COUNT), ["20"]);
    list_as(&site, first.clone(), first.clone());
    site.fails(COUNT, "cut its listing short");
    list_as(&site, first, Answer::Say(200, "", "<html><body>Please log in</body></html>".into()));
    site.fails(COUNT, "sent no listing");
}

#[test]
fn markers_of_folders_are_no_files_and_a_double_slash_is_part_of_a_key() {
    let site = two_parts();
    let keys = ["t/", "t//2.parquet", "t/1.parquet", "t/empty/", "t/old", "t/old/", "t/old_$folder$"];
    list_as(&site, page(&site, &keys, false), Answer::Drop);
    assert_eq!(site.rows(COUNT), ["20"]);
    assert_eq!(site.rows("SELECT count(k) FROM 's3://b/t//2.parquet'"), ["10"]);
    assert!(site.server.take().0.iter().all(|request| request.target != "/b/t/2.parquet"));
}

#[test]
fn a_bucket_is_asked_again_in_the_region_that_it_names() {
    for status in [301, 400] {
        let site = two_parts();
        site.rows("SET s3_credentials = 'auto'; SET s3_access_key_id = 'id'; SET s3_secret_access_key = 'key'");
        site.rows("SET s3_region = 'us-west-2'");
        site.server.follow(move |request| match request.authorization.as_ref().unwrap().contains("/eu-north-1/s3/") {
            true => Answer::Serve,
            false => Answer::Say(status, "x-amz-bucket-region: eu-north-1\r\n", String::new()),
        });
        assert_eq!(site.rows("SELECT sum(k) FROM 's3://b/t/1.parquet'"), ["45"]);
    }
}

#[test]
fn a_server_may_ask_for_a_pause_but_not_a_long_one() {
    let (site, requests) = (two_parts(), AtomicUsize::new(0));
    site.server.follow(move |_| match requests.fetch_add(1, Ordering::SeqCst) {
        0 => Answer::Say(429, "Retry-After: 1\r\n", String::new()),
        _ => Answer::Serve,
    });
    assert_eq!(site.rows("SELECT sum(k) FROM '$url/b/t/1.parquet'"), ["45"]);
    for header in ["Retry-After: 3600\r\n", "Retry-After: Fri, 31 Dec 9999 23:59:59 GMT\r\n"] {
        site.server.follow(move |_| Answer::Say(503, header, String::new()));
        site.fails("FROM '$url/b/t/1.parquet'", "asks to wait");
    }
}

#[test]
fn a_file_that_the_server_compresses_reads_as_it_is() {
    let site = Site::new();
    site.table("t.csv.gz", 5000, "");
    fs::copy(site.folder.path().join("t.csv.gz"), site.folder.path().join("t.csv")).unwrap();
    site.server.follow(|_| Answer::Header("Content-Encoding: gzip\r\n"));
    for name in ["t.csv", "t.csv.gz"] {
        assert_eq!(site.rows(&format!("SELECT sum(k) FROM '$url/{name}'")), ["12497500"]);
    }
    site.server.follow(|_| Answer::Header("Content-Encoding: br\r\n"));
    site.fails("FROM '$url/t.csv'", "Content-Encoding: br");
}

#[test]
fn an_escaped_slash_stays_escaped_for_every_key_of_a_store() {
    let site = Site::new();
    site.array("refs%2Fmain.zarr");
    assert_eq!(site.rows("SELECT sum(v) FROM read_zarr('$url/refs%2Fmain.zarr', 'v')"), ["300"]);
}

#[test]
#[cfg(all(feature = "gcs", feature = "azure"))]
fn the_listings_of_google_and_azure_go_on_from_their_tokens() {
    let site = two_parts();
    site.rows("SET azure_account_name = 'a'");
    let google = |name: &str, next: &str| {
        format!(
            r#"{{"kind": "storage#objects", "items": [{{"name": "t/{name}", "size": "1"}}], "nextPageToken": "{next}"}}"#
        )
    };
    let azure = |name: &str, next: &str| {
        let blob =
            format!("<Blob><Name>t/{name}</Name><Properties><Content-Length>1</Content-Length></Properties></Blob>");
        format!("<EnumerationResults><Blobs>{blob}</Blobs><NextMarker>{next}</NextMarker></EnumerationResults>")
    };
    type Page = fn(&str, &str) -> String;
    let clouds: [(_, _, Page); 2] = [("gs", "pageToken=a%2Bb", google), ("az", "marker=a%2Bb", azure)];
    for (scheme, token, page) in clouds {
        site.server.follow(move |request| {
            Answer::Say(200, "", if request.target.contains(token) { page("2.csv", "") } else { page("1.csv", "a+b") })
        });
        let names = format!("FROM glob('{scheme}://b/t/*.csv')");
        assert_eq!(site.rows(&names), [1, 2].map(|number| format!("{scheme}://b/t/{number}.csv")));
        site.server.follow(|_| Answer::Say(200, "", "<html><body>Please log in</body></html>".into()));
        site.fails(&names, "sent no listing");
    }
}
