//! The header of a mail or of one of its parts, and the encodings that mail uses.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;

use super::super::line_connection::unix_time_of;
use crate::base::text::from_hex;
use crate::net::address::unescape;

/// A header with more counts as none. A stranger could otherwise make us hold megabytes.
const MOST_FIELDS: usize = 1000;
const MONTHS: [&str; 12] = [
    "jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec",
];
/// The bytes 0x80 to 0x9F of Windows-1252. Its others are their own code points.
const WINDOWS: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

/// Names in lower case, with their unfolded values, from the top down.
pub struct Header(pub Vec<(String, String)>);

impl Header {
    /// With the body that follows it.
    pub fn parse(mut rest: &[u8]) -> (Self, &[u8]) {
        let mut fields: Vec<(String, String)> = Vec::new();
        for line in rest.split_inclusive(|byte| *byte == b'\n') {
            rest = rest.get(line.len()..).unwrap_or_default();
            let line = String::from_utf8_lossy(line);
            let line = line.trim_end_matches(['\r', '\n']);
            if fields.len() > MOST_FIELDS {
                return (Self(Vec::new()), &[]);
            }
            match fields.last_mut() {
                _ if line.is_empty() => break,
                Some((_, value)) if line.starts_with([' ', '\t']) => *value += line,
                _ => {
                    let (name, value) = line.split_once(':').unwrap_or_default();
                    fields.push((name.trim().to_ascii_lowercase(), value.into()));
                }
            }
        }
        (Self(fields), rest)
    }

    pub fn all<'a>(&'a self, name: &str) -> Vec<&'a str> {
        self.0
            .iter()
            .filter(|(other, _)| other == name)
            .map(|(_, value)| value.trim())
            .collect()
    }

    /// Empty if it is missing.
    pub fn get(&self, name: &str) -> &str {
        self.all(name).first().unwrap_or(&"")
    }

    /// Without its parameters, in lower case.
    pub fn word(&self, name: &str) -> String {
        self.get(name)
            .split([';', ' ', '('])
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase()
    }

    /// A parameter of a field, which may be encoded and in numbered pieces (RFC 2231).
    pub fn parameter(&self, name: &str, wanted: &str) -> Option<String> {
        let (mut plain, mut pieces, mut is_escaped) = (None, String::new(), false);
        for entry in items(self.get(name), ';')? {
            let (key, value) = entry.split_once('=').unwrap_or_default();
            let (key, value) = (
                key.trim().to_ascii_lowercase(),
                value.trim().trim_matches('"'),
            );
            match key.strip_prefix(wanted) {
                Some("") => plain = Some(value.to_string()),
                Some(marks) if marks.starts_with('*') => {
                    is_escaped |= marks.ends_with('*');
                    pieces += value;
                }
                _ => {}
            }
        }
        let pieces = if is_escaped {
            unescape(pieces.splitn(3, '\'').last()?)
        } else {
            pieces
        };
        Some(pieces).filter(|pieces| !pieces.is_empty()).or(plain)
    }

    /// The addresses in a field, in lower case. A name that looks like one is not among them.
    pub fn addresses(&self, name: &str) -> Vec<String> {
        let address = |entry: String| {
            let bare = without_quoted(&entry);
            let inner = match bare.split_once('<') {
                Some((_, rest)) => rest
                    .trim_end_matches([' ', '\t', ';'])
                    .strip_suffix('>')
                    .unwrap_or_default(),
                None => &bare,
            };
            inner.trim().to_ascii_lowercase()
        };
        items(self.get(name), ',')
            .unwrap_or_default()
            .into_iter()
            .map(address)
            .collect()
    }
}

/// A field's value without comments, cut at each `gap` outside quotes. `None` if a quote or a comment stays open.
pub fn items(value: &str, gap: char) -> Option<Vec<String>> {
    let (mut all, mut item, mut depth, mut in_quotes, mut chars) =
        (Vec::new(), String::new(), 0, false, value.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' if depth > 0 => drop(chars.next()),
            // So that each quotation mark that is left opens or closes.
            '\\' if in_quotes => item.push(chars.next().map(|c| if c == '"' { '\'' } else { c })?),
            '(' if !in_quotes => depth += 1,
            ')' if !in_quotes && depth == 0 => return None,
            ')' if !in_quotes => depth -= 1,
            _ if depth > 0 => {}
            _ if c == gap && !in_quotes => all.push(std::mem::take(&mut item)),
            _ => {
                in_quotes ^= c == '"';
                item.push(c);
            }
        }
    }
    all.push(item);
    (depth == 0 && !in_quotes).then_some(all)
}

/// One of [`items`], with a lone quotation mark for each quoted string.
pub fn without_quoted(item: &str) -> String {
    item.split('"').step_by(2).collect::<Vec<_>>().join("\"")
}

/// `None` for a character set that is not known, unless the text is the same in ASCII.
pub fn text_of(bytes: &[u8], charset: &str) -> Option<String> {
    let western = |byte: &u8| {
        WINDOWS
            .chars()
            .nth(usize::from(byte.wrapping_sub(0x80)))
            .unwrap_or(char::from(*byte))
    };
    match charset.to_ascii_lowercase().as_str() {
        "" | "utf-8" | "utf8" | "us-ascii" => Some(String::from_utf8_lossy(bytes).into()),
        "iso-8859-1" | "iso-8859-15" | "latin1" | "windows-1252" => {
            Some(bytes.iter().map(western).collect())
        }
        // The two control codes give away UTF-16 and ISO 2022.
        _ => bytes
            .iter()
            .map(|byte| (!matches!(byte, 0 | 0x1b | 0x80..)).then_some(char::from(*byte)))
            .collect(),
    }
}

pub fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/".contains(byte);
    BASE64_STANDARD_NO_PAD
        .decode(text.iter().copied().filter(is_digit).collect::<Vec<u8>>())
        .ok()
}

pub fn from_quoted_printable(text: &[u8]) -> Vec<u8> {
    let mut pieces = text.split(|byte| *byte == b'=');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let escaped = piece
            .split_at_checked(2)
            .and_then(|(hex, rest)| Some((from_hex(str::from_utf8(hex).ok()?)?, rest)));
        let padding = piece
            .iter()
            .take_while(|byte| b" \t\r".contains(byte))
            .count();
        let continued = piece
            .get(padding..)
            .and_then(|rest| rest.strip_prefix(b"\n"))
            .map(|rest| (Vec::new(), rest));
        let (first, rest) = escaped
            .or(continued)
            .unwrap_or((if piece.is_empty() { vec![] } else { vec![b'='] }, piece));
        bytes.extend(first);
        bytes.extend(rest);
    }
    bytes
}

/// A subject or a file's name, with its `=?utf-8?q?...?=` spelled out.
pub fn decoded(value: &str) -> String {
    fn word(text: &str) -> Option<(String, &str)> {
        let (charset, rest) = text.split_once('?')?;
        let (encoding, rest) = rest.split_once('?')?;
        let (content, rest) = rest.split_once("?=")?;
        let bytes = match encoding {
            "b" | "B" => from_base64(content.as_bytes())?,
            _ => from_quoted_printable(content.replace('_', " ").as_bytes()),
        };
        Some((text_of(&bytes, charset)?, rest))
    }
    let (mut text, mut rest, mut follows_word) = (
        String::new(),
        crate::base::text::truncate(value, 2000),
        false,
    );
    while let Some((before, after)) = rest.split_once("=?") {
        let word = word(after);
        if !(follows_word && word.is_some() && before.trim().is_empty()) {
            text += before;
        }
        follows_word = word.is_some();
        let (plain, after) = word.unwrap_or(("=?".into(), after));
        (text, rest) = (text + &plain, after);
    }
    text + rest
}

/// In seconds from 1970. It reads `Fri, 1 Jan 2027 14:00:00 +0100`, and IMAP's `01-Jan-2027 14:00:00 +0100`.
pub fn time_of(text: &str) -> Option<i64> {
    let text = text.trim_start_matches(|c: char| !c.is_ascii_digit());
    let (date, rest) = text.split_once(':')?;
    let [day, month, year, hour] = date
        .split([' ', '\t', '-'])
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let month = MONTHS
        .iter()
        .position(|name| name.eq_ignore_ascii_case(month))? as i16
        + 1;
    let mut words = rest.split_whitespace();
    let (minute, second) = words
        .next()
        .map(|time| time.split_once(':').unwrap_or((time, "0")))?;
    let zone: i16 = words
        .next()
        .map(|zone| {
            if matches!(zone, "GMT" | "UT" | "UTC") {
                "0"
            } else {
                zone
            }
        })?
        .parse()
        .ok()?;
    let [year, day, hour, minute, second] =
        [year, day, hour, minute, second].map(|number| number.parse().ok());
    Some(
        unix_time_of([year?, month, day?, hour?, minute?, second?])?
            - i64::from(zone / 100 * 60 + zone % 100) * 60,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(text: &str) -> Header {
        Header::parse(text.as_bytes()).0
    }

    #[test]
    fn a_name_or_a_comment_is_no_address() {
        for (from, address) in [
            ("\"Lee, Ann\"\r\n <Ann@A.org>", "ann@a.org"),
            ("ann@a.org (Ann (at home))", "ann@a.org"),
            ("\"\\\" <ann@a.org>\" <eve@e.org>", "eve@e.org"),
            ("ann@a.org <eve@e.org>", "eve@e.org"),
            ("(<ann@a.org>) eve@e.org", "eve@e.org"),
            ("<ann@a.org> eve@e.org", ""),
            ("<\"x\"ann@a.org>", "\"ann@a.org"),
        ] {
            assert_eq!(
                header(&format!("FROM: {from}\r\n\r\nFrom: x@y")).addresses("from"),
                [address],
                "{from}"
            );
        }
    }

    #[test]
    fn names_and_subjects_are_spelled_out() {
        assert_eq!(
            decoded("Re: =?UTF-8?B?R3LDvA==?= =?iso-8859-1?Q?=DFe_=80?= =? x"),
            "Re: Grüße € =? x"
        );
        let part = header(
            "A: b; filename=\"x\";\n filename*0*=utf-8''gr%C3; filename*1*=%BCn.txt; name=\"a;b\"",
        );
        assert_eq!(part.parameter("a", "filename").unwrap(), "grün.txt");
        assert_eq!(part.parameter("a", "name").unwrap(), "a;b");
        assert_eq!(from_quoted_printable(b"a=3Db= \r\nc=\nd =x"), b"a=bcd =x");
    }

    #[test]
    fn a_time_keeps_its_zone() {
        for text in [
            "Sat, 2 Jan 2027 03:04:00 GMT",
            " 1-Jan-2027 23:34:00 -0330",
            "2 jan 2027 04:04 +0100 (CET)",
        ] {
            assert_eq!(time_of(text), Some(1_798_859_040), "{text}");
        }
        assert_eq!(
            time_of("31 Feb 2027 03:04:00 +0000").or(time_of("soon")),
            None
        );
    }
}
