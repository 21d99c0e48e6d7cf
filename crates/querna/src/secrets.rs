//! Keeps keys and passwords out of logs and errors.

use querna_parser::lexer::statement_length;

/// SQL that is safe to log: URLs lose their passwords and query strings, and the clouds' keys are cut from `SET`.
///
/// ```
/// let sql = "SET s3_secret_access_key = 'a;b'; FROM 'https://me:pw@example.com/a.csv?sig=1'";
/// let safe = "SET s3_secret_access_key = '...'; FROM 'https://example.com/a.csv'";
/// assert_eq!(querna::without_secrets(sql), safe);
/// ```
pub fn without_secrets(sql: &str) -> String {
    let (mut safe, mut rest) = (String::new(), sql);
    while !rest.is_empty() {
        let (statement, later) = rest.split_at(statement_length(rest).unwrap_or(rest.len()));
        match secret_setting(statement) {
            Some((_, end)) => safe.extend([&statement[..end], " = '...';"]),
            None => safe.push_str(statement),
        }
        rest = later;
    }
    querna_files::without_secrets(&safe).into_owned()
}

/// The secret setting that a statement gives a value, and where its name ends.
pub(crate) fn secret_setting(statement: &str) -> Option<(&'static str, usize)> {
    let lower = statement.to_ascii_lowercase();
    let ends = [
        "s3_access_key_id",
        "s3_secret_access_key",
        "s3_session_token",
        "gcs_token",
        "azure_storage_connection_string",
    ]
    .into_iter()
    .filter_map(|name| Some((name, lower.find(name)? + name.len())));
    let (name, end) = ends.min_by_key(|&(_, end)| end)?;
    let end = end + usize::from(lower[end..].starts_with('"'));
    let is_set = lower[..end].split(|c: char| !c.is_ascii_alphanumeric()).any(|word| word == "set");
    is_set.then_some((name, end))
}
