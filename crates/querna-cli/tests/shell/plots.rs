//! `.plot`, into a pipe and into files.

use unicode_width::UnicodeWidthStr;

use crate::{output, run};

const CLIMATE: &str = "SELECT lat, lon, avg(t2m) AS mean FROM 'examples/data/climate.nc' GROUP BY ALL";

/// Runs the query with its rows out of the way, and then the command.
fn script(sql: &str, command: &str) -> String {
    format!(".mode csv\n{sql};\n.mode markdown\nCREATE TABLE other AS SELECT 1;\n.tables\n{command}\n")
}

#[track_caller]
fn plot(sql: &str, command: &str) -> String {
    let picture = output(&[], &script(sql, command)).split_once("\nother\n").unwrap().1.to_owned();
    assert!(picture.lines().all(|line| line.width() <= 80 && !line.contains(char::is_control)), "{picture}");
    picture
}

#[track_caller]
fn assert_shows(picture: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(picture.contains(part), "no {part:?} in\n{picture}"));
}

fn is_dot(c: char) -> bool {
    ('\u{2801}'..='\u{28ff}').contains(&c)
}

/// The column and line of each braille character below the legend.
fn dots(picture: &str) -> Vec<(usize, usize)> {
    let lines = picture.lines().enumerate().skip(1);
    lines.flat_map(|(y, line)| line.chars().enumerate().filter(|(_, c)| is_dot(*c)).map(move |(x, _)| (x, y))).collect()
}

#[test]
fn bars_are_as_long_as_their_values() {
    let picture = plot("FROM (VALUES ('a', 100), ('茶\n\x1b', 50), (NULL, NULL), ('d', -25)) t(item, n)", ".plot");
    assert_shows(&picture, &["茶\\n\\u{1b} ┤", "NULL ┤"]);
    let lengths: Vec<_> = picture.lines().skip(1).take(4).map(|line| line.matches('█').count()).collect();
    let is_near = |bar: usize, parts: usize| (lengths[bar] * parts).abs_diff(lengths[0]) <= parts;
    assert!(lengths[0] > 40 && is_near(1, 2) && lengths[2] == 0 && is_near(3, 4), "{picture}");
}

#[test]
fn a_line_follows_x_and_breaks_at_missing_values() {
    let sql = "SELECT 100 - range AS x, CASE WHEN x BETWEEN 40 AND 49 THEN NULL WHEN x BETWEEN 50 AND 60 \
               THEN 'nan'::DOUBLE ELSE x END AS y FROM range(101)";
    let picture = plot(sql, ".plot");
    let dots = dots(&picture);
    assert!(dots.windows(2).all(|pair| pair[0].1 == pair[1].1 || pair[0].0 >= pair[1].0), "{picture}");
    assert!(dots.iter().any(|dot| dot.0 < 8) && dots.iter().any(|dot| dot.0 > 75), "{picture}");
    assert!(!dots.iter().any(|dot| (37..47).contains(&dot.0)), "{picture}");
}

#[test]
fn times_get_calendar_labels_and_each_label_a_line() {
    let picture = plot("SELECT day, shop, sum(quantity) FROM 'examples/data/orders.parquet' GROUP BY ALL", ".plot");
    assert_shows(&picture, &["2025-01", "2025-07", "north", "airport", "**", "++", "day"]);
    let hours = "SELECT TIMESTAMP '2024-02-29 06:00' + range * INTERVAL 1 HOUR AS at_time, range FROM range(13)";
    assert_shows(&plot(hours, ".plot"), &["06:00", "12:00", "18:00"]);
}

#[test]
fn a_grid_is_a_heat_map_with_north_at_the_top() {
    assert_shows(&plot(CLIMATE, ".plot"), &["lat", "lon", "mean", "-150", "░", "█"]);
    let picture = plot("FROM (VALUES (0, 0, 0), (0, 1, NULL), (1, 0, 5), (1, 1, 10)) t(y, x, v)", ".plot");
    let sign = |x, y| picture.lines().nth(y).unwrap().chars().nth(x).unwrap();
    assert_eq!([sign(20, 3), sign(60, 3), sign(20, 16), sign(60, 16)], ['▒', '█', '·', ' '], "{picture}");
}

#[test]
fn axes_have_the_units_of_their_arrays() {
    assert_shows(&plot(CLIMATE, ".plot"), &["lat [degrees_north]", "lon [degrees_east]", "mean [degC]"]);
}

#[test]
fn a_heat_map_keeps_its_gaps() {
    let picture = plot("FROM range(2) a(y), (VALUES (0), (1), (2), (9)) b(x) SELECT y, x, 1", ".plot heat");
    let cells = picture.lines().nth(3).unwrap().split(['│', '┤']).nth(1).unwrap().chars().collect::<Vec<_>>();
    let is_painted = |x: usize| cells[(2 * x + 1) * (cells.len() - 3) / 20] != ' ';
    assert_eq!((0..10).filter(|&x| is_painted(x)).collect::<Vec<_>>(), [0, 1, 2, 9], "{picture}");
}

#[test]
fn one_spike_in_many_rows_is_seen() {
    let picture = plot("SELECT (range = 77777)::INTEGER AS spike FROM range(100000)", ".plot");
    assert_eq!(dots(&picture).iter().filter(|dot| dot.1 == 1).count(), 1, "{picture}");
}

#[test]
fn one_row_and_extreme_values_are_drawn() {
    for sql in ["SELECT 0", "SELECT DATE '2024-02-29', 1.5", "SELECT 1.7e308::DOUBLE, 5e-324::DOUBLE"] {
        assert_eq!(plot(sql, ".plot").matches('•').count(), 1, "{sql}");
    }
    assert_shows(&plot("FROM (VALUES (-1.7e308::DOUBLE), ('inf'::DOUBLE), (1.7e308::DOUBLE))", ".plot"), &["e308"]);
    assert_shows(&plot("SELECT 1, 2, 3", ".plot heat"), &["▒"]);
    assert_shows(&plot("SELECT 7", ".plot bars"), &["████"]);
}

#[test]
fn the_rows_drawn_are_those_that_were_shown() {
    let input = "CREATE TABLE t AS SELECT 'tea', 12345; FROM t; DROP TABLE t;\n.plot\n";
    let printed = output(&["--format=csv"], input);
    assert!(printed.lines().any(|line| line.starts_with("tea ┤█") && line.ends_with("12345")), "{printed}");
}

#[test]
fn what_cannot_be_drawn_gets_a_reason() {
    let cases = [
        ("", ".plot", "run a query first"),
        ("SELECT 1; SELECT ('x' || range)::INTEGER FROM range(3)", ".plot", "there is no result"),
        ("SELECT 1 WHERE false", ".plot", "has no rows"),
        ("SELECT 1, 'a'", ".plot", "the columns are INTEGER, VARCHAR\n  lines need"),
        ("SELECT 1, 2", ".plot heat", "heat needs three columns"),
        ("SELECT 1, 'nan'::DOUBLE", ".plot", "every row has a NULL"),
        ("SELECT 1 AS y, 2 AS x, range FROM range(2)", ".plot heat", "several have y = 1 and x = 2"),
        ("FROM range(101)", ".plot bars", "101 bars"),
        ("SELECT 1", ".plot pie", "'pie' is neither"),
        ("SELECT 1", ".plot no/such/folder.png", "cannot write 'no/such/folder.png'"),
    ];
    for (sql, command, reason) in cases {
        let (status, _, errors) = run(&[], format!("{sql};\n{command}\n"));
        assert!(status == 1 && errors.contains(reason), "{sql}: {errors}");
    }
}

#[test]
fn pictures_go_into_png_and_svg_files() {
    let folder = tempfile::tempdir().unwrap();
    let [png, svg] = ["heat map.PNG", "bars.svg"].map(|name| folder.path().join(name));
    assert_eq!(plot(CLIMATE, &format!(".plot heat '{}'", png.display())), "");
    let file = std::fs::read(png).unwrap();
    let mut image = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    assert_eq!(image.info().size(), (1000, 600));
    let mut rows = vec![0; 3 * 1000 * 600];
    image.next_frame(&mut rows).unwrap();
    let pixel = |x: usize, y: usize| &rows[3 * (y * 1000 + x)..][..3];
    // White paper, a purple pole and a yellow equator.
    assert!(pixel(0, 0) == [255; 3] && pixel(500, 56)[1] < 60 && pixel(500, 280)[1] > 200);

    plot("SELECT '<b>&' AS item, 3 AS n", &format!(".plot {}", svg.display()));
    assert_shows(&std::fs::read_to_string(svg).unwrap(), &["<svg", "&lt;b&gt;&amp;", "#1F77B4", "</svg>"]);
}

#[test]
fn a_scatter_plot_joins_no_points() {
    let picture =
        plot("FROM (VALUES (0, 0, 'a'), (10, 10, 'a'), (5, NULL, 'a'), (0, 10, 'b')) t(x, y, kind)", ".plot scatter");
    let body = picture.split_once('\n').unwrap().1;
    assert!(body.matches('•').count() == 2 && body.matches('*').count() == 1 && dots(&picture).is_empty(), "{picture}");
    let ring = plot("SELECT cos(range), sin(range) FROM range(5000)", ".plot scatter");
    assert!(
        dots(&ring).len() > 100 && !dots(&ring).iter().any(|&(x, y)| (20..60).contains(&x) && (6..14).contains(&y)),
        "{ring}"
    );
}

#[test]
fn a_histogram_counts_each_value_once() {
    let picture = plot("SELECT unnest([0.0, 0.1, 0.3, 0.3, 0.39, 0.5, NULL])::DOUBLE AS share", ".plot histogram");
    let bins = picture.lines().filter_map(|line| Some((line.split_once('┤')?.0.trim(), line.rsplit(' ').next()?)));
    let expected = [
        ("[0, 0.1)", "1"),
        ("[0.1, 0.2)", "1"),
        ("[0.2, 0.3)", "0"),
        ("[0.3, 0.4)", "3"),
        ("[0.4, 0.5)", "0"),
        ("≥ 0.5", "1"),
    ];
    assert_eq!(bins.collect::<Vec<_>>(), expected, "{picture}");
    assert_shows(&plot("SELECT day FROM 'examples/data/orders.parquet'", ".plot hist"), &["≥ 2025-03"]);
    assert!(run(&[], "SELECT 1, 2;\n.plot histogram").2.contains("histogram needs one column"));
}
