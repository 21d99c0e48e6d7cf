//! Tells URLs from paths, and takes passwords and signatures out of them.

use std::borrow::Cow;
use std::path::Path;

/// The scheme of a URL, and what follows its `://`.
pub(crate) fn split_scheme(text: &str) -> Option<(&str, &str)> {
    // One letter is a drive.
    text.split_once("://").filter(|(scheme, _)| scheme.len() > 1 && scheme.chars().all(is_in_scheme))
}

fn is_in_scheme(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '+'
}

/// Whether this is a URL, of any scheme.
pub fn is_url(path: &Path) -> bool {
    path.to_str().and_then(split_scheme).is_some()
}

/// A path or a URL as messages may show it.
pub fn shown(path: &Path) -> Cow<'_, Path> {
    match path.to_str().and_then(split_scheme) {
        Some((scheme, rest)) => Cow::Owned(format!("{scheme}://{}", public_part(scheme, rest)).into()),
        None => path.into(),
    }
}

/// Text in which no URL has a user, a password or a query string.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    let (mut clean, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("://") {
        let lead = before.trim_end_matches(is_in_scheme);
        // A URL in quotes may hold spaces.
        let quote = lead.chars().next_back().filter(|c| matches!(c, '\'' | '"'));
        let ends = |c: char| quote.map_or(c.is_whitespace() || matches!(c, '\'' | '"'), |quote| c == quote);
        let (url, later) = after.split_at(after.find(ends).unwrap_or(after.len()));
        clean.extend([before, "://", public_part(&before[lead.len()..], url)]);
        rest = later;
    }
    if clean.is_empty() { text.into() } else { (clean + rest).into() }
}

/// The host and the path in what follows a scheme.
pub(crate) fn public_part<'a>(scheme: &str, rest: &'a str) -> &'a str {
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    // A secret key often holds a slash, which ends the authority too soon.
    let has_password = !authority.ends_with(']')
        && authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err() || !is_web(scheme));
    let user_end = authority.rfind('@').or_else(|| rest.rfind('@').filter(|_| has_password));
    // What Azure has in a user's place is a container.
    let user_end = user_end.filter(|_| !is_azure(scheme) || authority.contains(':'));
    let rest = user_end.map_or(rest, |at| &rest[at + 1..]);
    // Elsewhere a question mark is a wildcard, unless `name=` follows it.
    let is_query = |after: &str| {
        let after_name = after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
        is_web(scheme) || after_name.starts_with('=') && after_name.len() < after.len()
    };
    rest.match_indices('?').find(|(at, _)| is_query(&rest[at + 1..])).map_or(rest, |(at, _)| &rest[..at])
}

pub(crate) fn is_azure(scheme: &str) -> bool {
    ["az", "azure", "abfs", "abfss", "wasb", "wasbs"].iter().any(|name| scheme.eq_ignore_ascii_case(name))
}

pub(crate) fn is_web(scheme: &str) -> bool {
    scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https")
}

#[cfg(test)]
mod tests {
    use super::without_secrets;

    #[test]
    fn users_passwords_and_queries_go_and_the_rest_stays() {
        for (text, clean) in [
            ("FROM 'https://me:p@ss@host:8080/a b.csv?sig=x y' t", "FROM 'https://host:8080/a b.csv' t"),
            ("see HTTP://h/a?t and s3://KEY:se/cr+et@bucket/k.", "see HTTP://h/a and s3://bucket/k."),
            ("'s3://b/k?s3_secret_access_key=x', \"https://token@h/\"", "'s3://b/k', \"https://h/\""),
            ("abfss://c@a.dfs.core.windows.net/k?sig=x az://a:k/y@c/k", "abfss://c@a.dfs.core.windows.net/k az://c/k"),
        ] {
            assert_eq!(without_secrets(text), clean);
        }
        for plain in
            ["'s3://b/month=0?/day=1/p?.csv'", "https://h:81/@me/a", "http://[::1]/@a", "a?b=c", "://", "é://é"]
        {
            assert_eq!(without_secrets(plain), plain);
        }
    }
}
