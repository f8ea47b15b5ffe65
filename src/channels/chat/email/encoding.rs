//! From the encodings that mail uses to bytes and text.

use std::borrow::Cow;

use encodify::{base64, qp, rfc2047};
use encoding_rs::{Encoding, UTF_8};

use crate::base::text::truncate;

/// In bytes. No more of a subject or a name is decoded.
const LONGEST_VALUE: usize = 2000;

/// Undoes a `Content-Transfer-Encoding`, whose `name` is in lower case. `None` if `body` is damaged.
pub fn decode_body(body: &[u8], name: &str) -> Option<Vec<u8>> {
    match name {
        "base64" => base64::MIME.decode(body).ok(),
        "quoted-printable" => qp::BODY.decode(body).ok().map(Cow::into_owned),
        _ => Some(body.to_vec()),
    }
}

/// `None` for a character set that is not known, unless the text is plain ASCII.
pub fn decode_charset<'a>(bytes: &'a [u8], charset: &str) -> Option<Cow<'a, str>> {
    let encoding = match Encoding::for_label_no_replacement(charset.as_bytes()) {
        // Scripts often send UTF-8 under no label, or under that of ASCII.
        _ if charset.is_empty() || charset.eq_ignore_ascii_case("us-ascii") => UTF_8,
        Some(known) => known,
        // These two control codes give away UTF-32 and ISO 2022, whose bytes only look like ASCII.
        None if bytes.iter().all(|byte| !matches!(byte, 0 | 0x1b | 0x80..)) => UTF_8,
        None => return None,
    };
    if encoding == UTF_8 {
        return Some(String::from_utf8_lossy(bytes));
    }
    // This obeys a byte order mark, which UTF-16 needs.
    Some(encoding.decode(bytes).0)
}

/// A subject or a name, with each encoded word like `=?utf-8?q?...?=` spelled out.
pub fn decode_words(value: &str) -> String {
    let convert = |charset: &[u8], bytes: &[u8], text: &mut String| {
        let decoded = decode_charset(bytes, &String::from_utf8_lossy(charset));
        text.push_str(&decoded.unwrap_or_else(|| String::from_utf8_lossy(bytes)));
    };
    rfc2047::decode_text(truncate(value, LONGEST_VALUE).as_bytes(), convert).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subjects_and_bodies_are_spelled_out() {
        assert_eq!(
            decode_words("Re: =?UTF-8?B?R3LDvA==?= =?iso-8859-1?Q?=DFe_=80?= =? x"),
            "Re: Grüße € =? x"
        );
        assert_eq!(
            decode_body(b"a=3Db= \r\nc=\nd =x", "quoted-printable").unwrap(),
            b"a=bcd =x"
        );
        assert_eq!(decode_body(b"YW\r\nI", "base64").unwrap(), b"ab");
    }

    #[test]
    fn each_character_set_is_read_as_itself() {
        for (charset, bytes, text) in [
            ("ISO-8859-15", &b"5 \xa4"[..], Some("5 €")),
            ("koi8-r", b"\xc4\xc1", Some("да")),
            ("Shift_JIS", b"\x90\x85", Some("水")),
            ("iso-2022-jp", b"\x1b$B?e\x1b(B", Some("水")),
            ("utf-16", b"\xfe\xff\0o\0n", Some("on")),
            ("us-ascii", "ü".as_bytes(), Some("ü")),
            ("utf-8", "\u{feff}on".as_bytes(), Some("\u{feff}on")),
            ("x-unknown", b"on", Some("on")),
            ("x-unknown", b"\xfc", None),
            ("utf-32", b"\0\0\0o", None),
        ] {
            assert_eq!(decode_charset(bytes, charset).as_deref(), text, "{charset}");
        }
    }
}
