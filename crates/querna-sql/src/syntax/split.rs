//! Finds where statements end, without parsing them.

/// The length of the first statement of `sql` with its semicolon, or `None` if that has not come yet.
/// Semicolons in quotes and comments do not count.
pub fn statement_length(sql: &str) -> Option<usize> {
    let mut position = 0;
    loop {
        let rest = &sql[position..];
        if rest.starts_with(';') {
            return Some(position + 1);
        }
        position += lexeme_length(rest)?;
    }
}

/// The length of the quoted text, comment, word or other character that `text` starts with, if it is complete.
fn lexeme_length(text: &str) -> Option<usize> {
    let through = |start: usize, end: &str| Some(start + text[start..].find(end)? + end.len());
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    match text.as_bytes() {
        [b'\'', ..] => through(1, "'"),
        [b'"', ..] => through(1, "\""),
        [b'e' | b'E', b'\'', ..] => escaped_string_length(text.as_bytes()),
        [b'-', b'-', ..] => through(2, "\n"),
        [b'/', b'*', ..] => comment_length(text.as_bytes()),
        [b'$', ..] => {
            let tag = 1 + text[1..].find(|c| !in_word(c))?;
            if text[tag..].starts_with('$') { through(tag + 1, &text[..=tag]) } else { Some(tag) }
        }
        _ if text.starts_with(in_word) => text.find(|c| !in_word(c) && c != '$'),
        _ => text.chars().next().map(char::len_utf8),
    }
}

fn escaped_string_length(text: &[u8]) -> Option<usize> {
    let mut position = 2;
    loop {
        match text.get(position..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => position += 2,
            [b'\'', ..] => return Some(position + 1),
            _ => position += 1,
        }
    }
}

/// Comments nest.
fn comment_length(text: &[u8]) -> Option<usize> {
    let (mut position, mut depth) = (2, 1);
    while depth > 0 {
        match text.get(position..position + 2)? {
            b"/*" => (position, depth) = (position + 2, depth + 1),
            b"*/" => (position, depth) = (position + 2, depth - 1),
            _ => position += 1,
        }
    }
    Some(position)
}

#[cfg(test)]
mod tests {
    use super::statement_length;

    #[test]
    fn only_a_bare_semicolon_ends_a_statement() {
        let statements = [
            ";",
            "SELECT ';', 'it''s;', \"a;\"\"b\";",
            "SELECT 1 -- ; '\n;",
            "SELECT /* ; /* ; */ ; */ é;",
            "SELECT $$;$$, $a$ $$; $a$, $1, a$b$;",
            r"SELECT E'\';', e'a'';', date'\';",
        ];
        for statement in statements {
            assert_eq!(statement_length(&format!("{statement} SELECT 2;")), Some(statement.len()), "{statement}");
            for (cut, _) in statement.char_indices() {
                assert_eq!(statement_length(&statement[..cut]), None, "{statement} cut at {cut}");
            }
        }
    }
}
