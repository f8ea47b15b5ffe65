//! Writing a mail. Nothing from a person or a model gets into a header unless it is encoded or checked.

use std::time::SystemTime;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::super::{ChatLocation, OutgoingFile};
use super::header::Header;
use super::words::subject_mark;
use crate::base::text::{one_line, random_id, shorten, truncate};
use crate::net::address::escape;

const MOST_REFERENCES: usize = 10;
/// No line of base64 or quoted-printable can hold it.
const BOUNDARY: &str = "=_part";

/// In ASCII, with CRLF after each line. `file` goes between the two texts, as base64.
pub struct Mail<'a> {
    pub opening: String,
    pub file: &'a [u8],
    pub ending: String,
}

/// For [`ChatLocation::reply_to`]: the ids of the thread with the mail's own last, a line break, and its subject.
pub fn thread_of(header: &Header, subject: &str) -> String {
    let is_id =
        |id: &&str| (1..250).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    let earlier = if header.get("references").is_empty() {
        "in-reply-to"
    } else {
        "references"
    };
    let ids = [earlier, "message-id"]
        .map(|name| header.get(name))
        .join(" ");
    let ids = ids
        .split('<')
        .skip(1)
        .filter_map(|rest| Some(rest.split_once('>')?.0))
        .filter(is_id);
    let mut ids: Vec<String> = ids.map(|id| format!("<{id}>")).collect();
    // The first names the thread.
    while ids.len() > MOST_REFERENCES {
        ids.remove(1);
    }
    format!("{}\n{}", ids.join(" "), shorten(subject, 200))
}

fn encoded(text: &str) -> String {
    let text = one_line(text);
    if text.is_ascii() && !text.contains("=?") {
        return text;
    }
    let (mut words, mut rest) = (Vec::new(), text.as_str());
    while !rest.is_empty() {
        // It keeps the line within 76 characters.
        let (word, after) = rest.split_at(truncate(rest, 39).len());
        words.push(format!("=?utf-8?B?{}?=", BASE64_STANDARD.encode(word)));
        rest = after;
    }
    words.join("\r\n ")
}

fn quoted_printable(text: &str) -> String {
    let mut all = String::new();
    for line in text.lines() {
        let mut width = 0;
        for byte in line.trim_end().bytes() {
            if width > 72 {
                (all, width) = (all + "=\r\n", 0);
            }
            let is_plain = matches!(byte, b' '..=b'~') && byte != b'=';
            let piece = if is_plain {
                char::from(byte).into()
            } else {
                format!("={byte:02X}")
            };
            (all, width) = (all + &piece, width + piece.len());
        }
        all += "\r\n";
    }
    all
}

fn head(from: &str, to: &ChatLocation, text: &str) -> String {
    let (ids, subject) = to
        .reply_to
        .as_deref()
        .and_then(|thread| thread.split_once('\n'))
        .unwrap_or_default();
    let subject = match subject_mark(subject).as_deref() {
        _ if subject.is_empty() => format!(
            "Pinward: {}",
            shorten(text.trim().lines().next().unwrap_or_default(), 70)
        ),
        Some("re") => subject.into(),
        _ => format!("Re: {subject}"),
    };
    let thread = match ids.rsplit(' ').next().filter(|last| !last.is_empty()) {
        Some(last) => format!(
            "In-Reply-To: {last}\r\nReferences: {}\r\n",
            ids.replace(' ', "\r\n ")
        ),
        None => String::new(),
    };
    let (date, domain) = (
        httpdate::fmt_http_date(SystemTime::now()),
        from.rsplit('@').next().unwrap_or_default(),
    );
    // The last two ask other programs not to answer.
    format!(
        "From: Pinward <{from}>\r\nTo: {}\r\nSubject: {}\r\nDate: {}\r\nMessage-ID: <{}@{domain}>\r\n{thread}\
         MIME-Version: 1.0\r\nAuto-Submitted: {}\r\nX-Auto-Response-Suppress: All\r\n",
        to.chat,
        encoded(&subject),
        date.replace("GMT", "+0000"),
        random_id(24),
        if to.reply_to.is_some() {
            "auto-replied"
        } else {
            "auto-generated"
        },
    )
}

impl<'a> Mail<'a> {
    pub fn new(from: &str, to: &ChatLocation, text: &str, file: Option<&'a OutgoingFile>) -> Self {
        let (head, body) = (head(from, to, text), quoted_printable(text));
        let text = format!(
            "Content-Type: text/plain; charset=utf-8\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n{body}"
        );
        let Some(file) = file else {
            return Self {
                opening: head + &text,
                file: &[],
                ending: String::new(),
            };
        };
        let is_type = file
            .mime
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"/+-.".contains(&byte));
        let (kind, name) = (
            if is_type {
                &file.mime
            } else {
                "application/octet-stream"
            },
            truncate(&file.name, 255),
        );
        let name = match escape(name) {
            escaped if escaped == name => format!("=\"{name}\""),
            escaped => format!("*=utf-8''{escaped}"),
        };
        let opening = format!(
            "{head}Content-Type: multipart/mixed; boundary=\"{BOUNDARY}\"\r\n\r\n--{BOUNDARY}\r\n{text}--{BOUNDARY}\r\n\
             Content-Type: {kind}\r\nContent-Disposition: attachment;\r\n filename{name}\r\n\
             Content-Transfer-Encoding: base64\r\n\r\n"
        );
        Self {
            opening,
            file: &file.content,
            ending: format!("--{BOUNDARY}--\r\n"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::mime::Content;
    use super::*;

    #[test]
    fn a_file_adds_no_header_whatever_it_is_called() {
        let (name, mime) = (
            "grün\"\r\nBcc: e@e.org".to_string(),
            "a/b\r\nBcc: e@e.org".into(),
        );
        let file = OutgoingFile {
            name: name.clone(),
            mime,
            content: Vec::new(),
        };
        let mail = Mail::new("bot@a.org", &ChatLocation::default(), &name, Some(&file));
        let whole = mail.opening + &mail.ending;
        let (header, body) = Header::parse(whole.as_bytes());
        assert!(whole.is_ascii() && header.all("bcc").is_empty() && !whole.contains("a/b"));
        assert_eq!(
            Content::of(&header, body, true).files,
            [(name, Some(Vec::new()))]
        );
    }
}
