//! Turning the body of a response into text.

use encoding_rs::{Encoding, ISO_2022_JP, UTF_8, WINDOWS_1252};

use crate::base::text::truncate;
use crate::net::fetch::ResponseHead;

/// In bytes: how far into a page a browser looks for its character set.
const DECLARED_WITHIN: usize = 1024;

/// The character set that the content type names, or else the start of the page, in a `<meta>` tag or an XML declaration.
fn declared_encoding(content_type: &str, bytes: &[u8]) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(bytes.get(..DECLARED_WITHIN).unwrap_or(bytes));
    let text = format!("{content_type} {start}").to_lowercase();
    let (_, rest) = text
        .split_once("charset=")
        .or(text.split_once("encoding="))?;
    let is_in_label = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
    let label = rest
        .trim_start_matches(['"', '\''])
        .split(|letter| !is_in_label(letter))
        .next()?;
    // A page that declares UTF-16 in ASCII letters is not in UTF-16. A real one is known by its byte order mark.
    Some(Encoding::for_label(label.as_bytes())?.output_encoding())
}

/// The body as text, or `None` if it is something else, like an image. `content_type` is in lower case.
fn to_text(content_type: &str, bytes: &[u8]) -> Option<String> {
    let is_text = content_type.is_empty()
        || ["text/", "json", "xml", "javascript", "yaml"]
            .iter()
            .any(|it| content_type.contains(it));
    // A body that was cut off at its limit may end in the middle of a letter.
    let is_utf8 = std::str::from_utf8(bytes)
        .err()
        .is_none_or(|error| error.error_len().is_none());
    if !is_text && !is_utf8 || bytes.starts_with(b"%PDF") {
        return None;
    }
    let encoding = match declared_encoding(content_type, bytes) {
        // It has only ASCII bytes, so it would always pass for UTF-8.
        Some(declared) if declared == ISO_2022_JP => declared,
        // Many servers declare an older character set for pages that are in UTF-8.
        _ if is_utf8 || content_type.contains("utf-8") => UTF_8,
        Some(declared) if declared != UTF_8 => declared,
        _ => WINDOWS_1252,
    };
    let (text, ..) = encoding.decode(bytes);
    (!text.contains('\0')).then(|| text.into_owned())
}

/// The body as text, or why it cannot be read.
pub fn decode(head: &ResponseHead, bytes: &[u8]) -> Result<String, String> {
    let is_compressed = !matches!(head.header("content-encoding").as_str(), "" | "identity");
    if !is_compressed
        && let Some(text) = to_text(&head.header("content-type").to_lowercase(), bytes)
    {
        return Ok(text);
    }
    Err("the answer is not text, so it cannot be read".into())
}

pub fn is_html(head: &ResponseHead, text: &str) -> bool {
    let opening = truncate(text.trim_start(), 14).to_lowercase();
    head.header("content-type").to_lowercase().contains("html")
        || opening == "<!doctype html"
        || opening.starts_with("<html")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_read_in_the_character_set_that_it_has() {
        let cases: [(&str, &[u8], &str); 8] = [
            ("text/plain; charset=koi8-r", b"\xc4\xc1 ", "да "),
            ("text/plain; charset=shift_jis", b"\x90\x85", "水"),
            ("text/plain; charset=iso-2022-jp", b"\x1b$B?e\x1b(B", "水"),
            ("text/plain; charset=iso-8859-15", b"5 \xa4", "5 €"),
            ("text/plain; charset=iso-8859-1", "Süd".as_bytes(), "Süd"),
            ("text/plain; charset=unheard-of", b"S\xfcd", "Süd"),
            ("text/plain", b"\xff\xfeS\0\xfc\0d\0", "Süd"),
            (
                "text/html",
                b"<meta charset=utf-8>S\xfcd",
                "<meta charset=utf-8>Süd",
            ),
        ];
        for (content_type, bytes, text) in cases {
            assert_eq!(
                to_text(content_type, bytes).as_deref(),
                Some(text),
                "{content_type}"
            );
        }
        assert_eq!(to_text("text/plain", b"a\0b"), None);
        assert_eq!(to_text("image/gif", b"GIF\xff\xff"), None);
    }
}
