//! The text and the attachments of a mail. A crate for MIME is many times the size.

use super::header::{Header, decoded, from_base64, from_quoted_printable, text_of};
use crate::base::text::quoted;
use crate::net::html;

const DEEPEST: usize = 8;
const MOST_PARTS: usize = 64;
const MOST_FILES: usize = 8;
/// From one of these to the end, an HTML mail is somebody else's: Gmail's, Outlook's, Yahoo's and Thunderbird's marks.
const HTML_QUOTES: [&str; 5] = [
    "gmail_quote",
    "divrplyfwdmsg",
    "appendonsend",
    "yahoo_quoted",
    "moz-forward-container",
];

#[derive(Default)]
pub struct Content {
    /// Lines that HTML shows as a quotation start with `>`.
    pub text: String,
    /// The text of the mails that it encloses.
    pub enclosed: String,
    /// Each with its name. `None` if it was cut off or is damaged.
    pub files: Vec<(String, Option<Vec<u8>>)>,
    /// Why some of its text is missing.
    pub problem: Option<String>,
}

impl Content {
    /// `is_whole` is false if the mail goes on beyond `body`.
    pub fn of(header: &Header, body: &[u8], is_whole: bool) -> Self {
        let mut content = Self::default();
        content.add(header, body, is_whole, 0);
        // Its text may lie in the rest, and its subject must not stand in for that.
        if !is_whole && content.text.is_empty() {
            content
                .problem
                .get_or_insert("it is too large; send it without attachments".into());
        }
        content
    }

    fn add(&mut self, header: &Header, body: &[u8], is_whole: bool, depth: usize) {
        let (kind, parameter) = (header.word("content-type"), |name| {
            header.parameter("content-type", name)
        });
        let name = header
            .parameter("content-disposition", "filename")
            .or_else(|| parameter("name"));
        let is_attached = header.word("content-disposition") == "attachment";
        let bytes = || match header.word("content-transfer-encoding").as_str() {
            _ if !is_whole => None,
            "base64" => from_base64(body),
            "quoted-printable" => Some(from_quoted_printable(body)),
            _ => Some(body.to_vec()),
        };
        match kind.as_str() {
            _ if depth > DEEPEST => self.problem = Some("its parts are nested too deeply".into()),
            "multipart/encrypted" | "application/pkcs7-mime" => {
                self.problem = Some("it is encrypted".into())
            }
            kind if kind.starts_with("multipart/") => {
                let (parts, start) = (
                    parts(body, &parameter("boundary").unwrap_or_default(), is_whole),
                    self.text.len(),
                );
                if parts.is_empty() {
                    self.problem = Some("it is damaged".into());
                }
                for (part, is_whole) in parts.into_iter().take(MOST_PARTS) {
                    let ((header, body), end, problem) =
                        (Header::parse(part), self.text.len(), self.problem.clone());
                    let has_text = self
                        .text
                        .get(start..)
                        .is_some_and(|text| !text.trim_start().is_empty());
                    self.add(&header, body, is_whole, depth + 1);
                    // The plainest comes first. Apple Mail keeps the attachments in a later one.
                    if has_text && kind == "multipart/alternative" {
                        self.text.truncate(end);
                        self.problem = problem;
                    }
                }
            }
            "message/rfc822" => {
                let (mut inner, (header, body)) = (Self::default(), Header::parse(body));
                inner.add(&header, body, is_whole, depth + 1);
                let [from, subject] = ["from", "subject"].map(|name| decoded(header.get(name)));
                self.enclosed += &format!(
                    "From: {from}\nSubject: {subject}\n\n{}{}",
                    inner.text, inner.enclosed
                );
            }
            "" | "text/plain" | "text/html" if name.is_none() && !is_attached => {
                let charset = parameter("charset").unwrap_or_default();
                let is = |name, value: &str| {
                    parameter(name).is_some_and(|found| found.eq_ignore_ascii_case(value))
                };
                match bytes().map(|bytes| text_of(&bytes, &charset)) {
                    Some(Some(text)) if kind == "text/html" => self.text += &from_html(&text),
                    Some(Some(text)) if is("format", "flowed") => {
                        self.text += &unflowed(&text, is("delsp", "yes"))
                    }
                    Some(Some(text)) => self.text += &text,
                    Some(None) => {
                        self.problem =
                            Some(format!("it is in {}; send it as UTF-8", quoted(&charset)))
                    }
                    None => self.problem = Some("its text is too long or damaged".into()),
                }
                self.text.push('\n');
            }
            // A signature, or the logo under one, is nothing that the sender meant to hand over.
            kind if kind.ends_with("-signature")
                || !is_attached && !header.get("content-id").is_empty() => {}
            _ if self.files.len() < MOST_FILES => {
                self.files.push((decoded(&name.unwrap_or(kind)), bytes()))
            }
            _ => {}
        }
    }
}

/// Each with whether it is whole.
fn parts<'a>(body: &'a [u8], boundary: &str, is_whole: bool) -> Vec<(&'a [u8], bool)> {
    let (mut parts, mut start, mut place, mark) = (Vec::new(), None, 0, format!("--{boundary}"));
    for line in body.split_inclusive(|byte| *byte == b'\n') {
        if let Some(ending @ (b"" | b"--")) = line.trim_ascii_end().strip_prefix(mark.as_bytes()) {
            // The line break before a boundary belongs to the boundary.
            let part = start.and_then(|start| body.get(start..place)?.strip_suffix(b"\n"));
            parts.extend(part.map(|part| (part.strip_suffix(b"\r").unwrap_or(part), true)));
            if !ending.is_empty() {
                return parts;
            }
            start = Some(place + line.len());
        }
        place += line.len();
    }
    parts.extend(start.and_then(|start| Some((body.get(start..)?, is_whole))));
    parts
}

/// RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply.
fn unflowed(text: &str, drops_space: bool) -> String {
    let (mut whole, mut open) = (String::new(), None);
    for line in text.lines() {
        let words = line.trim_start_matches('>');
        let (depth, words) = (
            line.len() - words.len(),
            words.strip_prefix(' ').unwrap_or(words),
        );
        if open != Some(depth) || words == "-- " {
            whole += if depth > 0 { "\n> " } else { "\n" };
        }
        open = (words.ends_with(' ') && words != "-- ").then_some(depth);
        whole += words
            .strip_suffix(' ')
            .filter(|_| drops_space)
            .unwrap_or(words);
    }
    whole
}

fn from_html(page: &str) -> String {
    let lower = page.to_ascii_lowercase();
    let text = |from: usize, to: usize| {
        html::to_text(page.get(from..to).unwrap_or_default(), None, &|_| false)
    };
    let start = lower.find("<body").unwrap_or(0);
    let mark = HTML_QUOTES
        .iter()
        .filter_map(|mark| lower.get(..lower.find(mark)?)?.rfind('<'))
        .min();
    let quote = mark
        .into_iter()
        .chain(lower.find("<blockquote"))
        .min()
        .unwrap_or(page.len());
    let end = lower
        .rfind("</blockquote")
        .filter(|end| mark.is_none() && *end > quote)
        .unwrap_or(page.len());
    let cited: String = text(quote, end)
        .lines()
        .map(|line| format!("> {line}\n"))
        .collect();
    format!("{}\n{cited}\n{}", text(start, quote), text(end, page.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const APPLE: &str = "Content-Type: multipart/alternative; boundary=a\n\n--a\n\nsée\n--a\n\
        Content-Type: multipart/mixed; boundary=ab\n\n--ab\nContent-Type: text/html\n\n<p>sée<blockquote>ü</blockquote>\n--ab\n\
        Content-Disposition: attachment; filename*=utf-8''%C3%BC.txt\nContent-Transfer-Encoding: quoted-printable\n\n\
        a=3D=\nb\n--ab--\n--a--\n";

    fn read(mail: &[u8], is_whole: bool) -> Content {
        let (header, body) = Header::parse(mail);
        Content::of(&header, body, is_whole)
    }

    #[test]
    fn a_later_alternative_gives_its_files_and_not_its_text() {
        let content = read(APPLE.as_bytes(), true);
        assert_eq!(
            (content.text.trim(), content.files),
            ("sée", vec![("ü.txt".into(), Some(b"a=b".to_vec()))])
        );
    }

    #[test]
    fn a_mail_that_is_cut_off_gives_no_half_of_anything() {
        for end in 0..APPLE.len() {
            let content = read(&APPLE.as_bytes()[..end], false);
            assert!(
                content.text.trim() == "sée" || content.problem.is_some(),
                "{end}"
            );
            assert!(
                content
                    .files
                    .iter()
                    .all(|(_, bytes)| bytes.as_ref().is_none_or(|bytes| bytes == b"a=b"))
            );
        }
    }
}
