//! The values of quoted names and texts.

/// What a closed quote holds, or `None` if its escapes do not spell UTF-8.
pub(crate) fn unquote(quoted: &str) -> Option<String> {
    let within = |opening: usize, closing: usize| &quoted[opening..quoted.len() - closing];
    Some(match quoted.as_bytes().first()? {
        b'"' => within(1, 1).replace("\"\"", "\""),
        b'\'' => within(1, 1).replace("''", "'"),
        b'$' => {
            let tag = quoted[1..].find('$')? + 2;
            within(tag, tag).to_owned()
        }
        b'e' | b'E' => unescape(within(2, 1).as_bytes())?,
        _ => within(2, 1).replace("''", "'"),
    })
}

fn unescape(mut text: &[u8]) -> Option<String> {
    let mut value = Vec::with_capacity(text.len());
    while let Some(&first) = text.split_off_first() {
        match (first, text) {
            (b'\\', [b'0'..=b'7', ..]) => value.push(take_number(&mut text, 8, 3) as u8),
            (b'\\', [b'x', digit, ..]) if digit.is_ascii_hexdigit() => {
                text = &text[1..];
                value.push(take_number(&mut text, 16, 2) as u8);
            }
            (b'\\', &[letter @ (b'u' | b'U'), digit, ..]) if digit.is_ascii_hexdigit() => {
                text = &text[1..];
                let character = char::from_u32(take_number(&mut text, 16, if letter == b'u' { 4 } else { 8 }))?;
                value.extend(character.encode_utf8(&mut [0; 4]).bytes());
            }
            (b'\\' | b'\'', _) => value.push(match text.split_off_first()? {
                b'b' => 8,
                b'f' => 12,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                &other => other,
            }),
            _ => value.push(first),
        }
    }
    String::from_utf8(value).ok()
}

fn take_number(text: &mut &[u8], radix: u32, most_digits: usize) -> u32 {
    let digits = text.iter().take(most_digits).map_while(|&byte| char::from(byte).to_digit(radix));
    let (count, number) = digits.fold((0, 0), |(count, number), digit| (count + 1, number * radix + digit));
    *text = &text[count..];
    number
}
