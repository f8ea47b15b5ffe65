//! The header of a mail, or of one of its parts.
//!
//! Fields and addresses are read strictly here, since the proof of a sender rests on them. A lenient reader could find
//! another address in a From field than the mail server did when it checked that field.

use encodify::hex::PERCENT;
use jiff::fmt::rfc2822::DateTimeParser;

use super::encoding::decode_charset;

/// A header with more fields counts as empty. A stranger could otherwise make us hold megabytes.
const MOST_FIELDS: usize = 1000;

/// The fields from the top down, each as its name in lower case and its value on one line.
pub struct MailHeader(pub Vec<(String, String)>);

impl MailHeader {
    /// Returns the header, and the body that follows it.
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

    /// The value of each field called `name`, which is in lower case.
    pub fn all<'a>(&'a self, name: &str) -> Vec<&'a str> {
        self.0
            .iter()
            .filter(|(other, _)| other == name)
            .map(|(_, value)| value.trim())
            .collect()
    }

    /// The value of the first field called `name`. It is empty if there is none.
    pub fn get(&self, name: &str) -> &str {
        self.all(name).first().unwrap_or(&"")
    }

    /// The first word of a field's value, like `text/plain`, in lower case.
    pub fn word(&self, name: &str) -> String {
        self.get(name)
            .split([';', ' ', '('])
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase()
    }

    /// A parameter of a field, which may be encoded and in numbered pieces (RFC 2231).
    pub fn parameter(&self, name: &str, wanted: &str) -> Option<String> {
        let mut plain = None;
        let mut pieces = String::new();
        let mut is_escaped = false;
        for entry in split_items(self.get(name), ';')? {
            let (key, value) = entry.split_once('=').unwrap_or_default();
            let key = key.trim().to_ascii_lowercase();
            let value = value.trim().trim_matches('"');
            match key.strip_prefix(wanted) {
                Some("") => plain = Some(value.to_string()),
                Some(marks) if marks.starts_with('*') => {
                    is_escaped |= marks.ends_with('*');
                    pieces += value;
                }
                _ => {}
            }
        }
        let joined = if is_escaped {
            decode_extended(&pieces)
        } else {
            Some(pieces)
        };
        joined.filter(|joined| !joined.is_empty()).or(plain)
    }

    /// The addresses in a field, in lower case. A display name or a comment that looks like one is not among them.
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
        split_items(self.get(name), ',')
            .unwrap_or_default()
            .into_iter()
            .map(address)
            .collect()
    }
}

/// A field's value without comments, cut at each `gap` outside quotes. `None` if a quote or a comment stays open.
pub fn split_items(value: &str, gap: char) -> Option<Vec<String>> {
    let mut all = Vec::new();
    let mut item = String::new();
    // How many comments are open, since they can be nested.
    let mut depth = 0;
    let mut in_quotes = false;
    let mut chars = value.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' if depth > 0 => drop(chars.next()),
            // An escaped quotation mark becomes an apostrophe, so that each one that is left opens or closes a string.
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

/// An item from [`split_items`] with each quoted string in it replaced by a lone quotation mark.
pub fn without_quoted(item: &str) -> String {
    item.split('"').step_by(2).collect::<Vec<_>>().join("\"")
}

/// The time in a Date field like `Fri, 1 Jan 2027 14:00:00 +0100`, in seconds from 1970.
pub fn parse_date(text: &str) -> Option<i64> {
    // The day of the week is skipped, so that a wrong or misspelt one does no harm.
    let text = text.trim_start_matches(|c: char| !c.is_ascii_digit());
    let time = DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(time.as_second())
}

/// Decodes a parameter like `utf-8'en'gr%C3%BCn`, which names its character set and its language.
fn decode_extended(value: &str) -> Option<String> {
    let (charset, escaped) = match value.splitn(3, '\'').collect::<Vec<_>>().as_slice() {
        [charset, _language, escaped] => (*charset, *escaped),
        _ => ("", value),
    };
    let bytes = PERCENT.decode(escaped).unwrap_or(escaped.as_bytes().into());
    decode_charset(&bytes, charset).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(text: &str) -> MailHeader {
        MailHeader::parse(text.as_bytes()).0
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
    fn parameters_are_joined_and_spelled_out() {
        let part = header(
            "A: b; filename=\"x\";\n filename*0*=utf-8''gr%C3; filename*1*=%BCn.txt; name=\"a;b\"",
        );
        assert_eq!(part.parameter("a", "filename").unwrap(), "grün.txt");
        assert_eq!(part.parameter("a", "name").unwrap(), "a;b");
        let latin = header("A: b; name*=iso-8859-1'de'gr%FCn.txt");
        assert_eq!(latin.parameter("a", "name").unwrap(), "grün.txt");
    }

    #[test]
    fn a_time_keeps_its_zone() {
        for text in [
            "Sat, 2 Jan 2027 03:04:00 GMT",
            "Mon,1 Jan 2027 23:34:00 -0330",
            "2 jan 2027 04:04 +0100 (CET)",
        ] {
            assert_eq!(parse_date(text), Some(1_798_859_040), "{text}");
        }
        assert_eq!(
            parse_date("31 Feb 2027 03:04:00 +0000").or(parse_date("soon")),
            None
        );
    }
}
