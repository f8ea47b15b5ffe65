//! The text and the attachments of a mail. Its parts are walked here, within limits on their depth and their number, and
//! with note of whether each is whole, since only the start of a large mail is downloaded.

use super::encoding::{decode_body, decode_charset, decode_words};
use super::header::MailHeader;
use crate::messages::mail::MailProblem;
use crate::net::html;

const DEEPEST: usize = 8;
const MOST_PARTS: usize = 64;
const MOST_FILES: usize = 8;
/// The marks with which Gmail, Outlook, Yahoo and Thunderbird begin a quotation in HTML. All that follows one is somebody
/// else's text.
const HTML_QUOTES: [&str; 5] = [
    "gmail_quote",
    "divrplyfwdmsg",
    "appendonsend",
    "yahoo_quoted",
    "moz-forward-container",
];

/// A file that is attached to a mail.
#[cfg_attr(test, derive(Debug, PartialEq))]
pub struct MailFile {
    pub name: String,
    /// `None` if it was cut off or is damaged.
    pub content: Option<Vec<u8>>,
}

/// All that is read from the body of a mail.
#[derive(Default)]
pub struct MailContent {
    /// Its own text. Lines that HTML shows as a quotation start with `>`.
    pub text: String,
    /// The text of the mails that it encloses.
    pub enclosed: String,
    pub files: Vec<MailFile>,
    /// Why some of its text is missing.
    pub problem: Option<MailProblem>,
}

/// A mail, or one part of it.
struct MimePart<'a> {
    header: &'a MailHeader,
    body: &'a [u8],
    /// False if it goes on beyond `body`.
    is_whole: bool,
    /// How many other parts it lies in.
    depth: usize,
}

impl MimePart<'_> {
    fn type_parameter(&self, name: &str) -> Option<String> {
        self.header.parameter("content-type", name)
    }

    /// `None` if it was cut off or is damaged.
    fn decoded_body(&self) -> Option<Vec<u8>> {
        if !self.is_whole {
            return None;
        }
        decode_body(self.body, &self.header.word("content-transfer-encoding"))
    }

    /// The content of a `text/plain` or `text/html` part.
    fn plain_text(&self, is_html: bool) -> Result<String, MailProblem> {
        let bytes = self.decoded_body().ok_or(MailProblem::TextUnreadable)?;
        let charset = self.type_parameter("charset").unwrap_or_default();
        let text = decode_charset(&bytes, &charset).ok_or(MailProblem::UnknownCharset(charset))?;
        let has = |name, value: &str| {
            self.type_parameter(name)
                .is_some_and(|found| found.eq_ignore_ascii_case(value))
        };
        Ok(if is_html {
            from_html(&text)
        } else if has("format", "flowed") {
            unflowed(&text, has("delsp", "yes"))
        } else {
            text.into()
        })
    }
}

impl MailContent {
    /// `is_whole` is false if the mail goes on beyond `body`.
    pub fn of(header: &MailHeader, body: &[u8], is_whole: bool) -> Self {
        let mut content = Self::default();
        content.add(&MimePart {
            header,
            body,
            is_whole,
            depth: 0,
        });
        // The text may lie in the part that was not downloaded, and the subject must not then be taken for the message.
        if !is_whole && content.text.is_empty() {
            content.problem.get_or_insert(MailProblem::TooLarge);
        }
        content
    }

    fn add(&mut self, part: &MimePart) {
        let header = part.header;
        let kind = header.word("content-type");
        let name = header
            .parameter("content-disposition", "filename")
            .or_else(|| part.type_parameter("name"));
        let is_attached = header.word("content-disposition") == "attachment";
        match kind.as_str() {
            _ if part.depth > DEEPEST => self.problem = Some(MailProblem::NestedTooDeeply),
            "multipart/encrypted" | "application/pkcs7-mime" => {
                self.problem = Some(MailProblem::Encrypted)
            }
            kind if kind.starts_with("multipart/") => {
                self.add_multipart(part, kind == "multipart/alternative")
            }
            "message/rfc822" => self.add_enclosed(part),
            "" | "text/plain" | "text/html" if name.is_none() && !is_attached => {
                match part.plain_text(kind == "text/html") {
                    Ok(text) => self.text += &text,
                    Err(problem) => self.problem = Some(problem),
                }
                self.text.push('\n');
            }
            // A digital signature, or a logo that the text shows, is nothing that the sender meant to hand over.
            kind if kind.ends_with("-signature")
                || !is_attached && !header.get("content-id").is_empty() => {}
            _ if self.files.len() < MOST_FILES => {
                self.files.push(MailFile {
                    name: decode_words(&name.unwrap_or(kind)),
                    content: part.decoded_body(),
                });
            }
            _ => {}
        }
    }

    fn add_multipart(&mut self, outer: &MimePart, are_alternatives: bool) {
        let boundary = outer.type_parameter("boundary").unwrap_or_default();
        let parts = split_parts(outer.body, &boundary, outer.is_whole);
        if parts.is_empty() {
            self.problem = Some(MailProblem::Damaged);
        }
        let start = self.text.len();
        for (bytes, is_whole) in parts.into_iter().take(MOST_PARTS) {
            let (header, body) = MailHeader::parse(bytes);
            let had_text = self
                .text
                .get(start..)
                .is_some_and(|text| !text.trim_start().is_empty());
            let length_before = self.text.len();
            let problem_before = self.problem.clone();
            self.add(&MimePart {
                header: &header,
                body,
                is_whole,
                depth: outer.depth + 1,
            });
            // Only the text of the first alternative is kept, which is the plainest. The later ones are still read for
            // their files, since that is where Apple Mail puts them.
            if are_alternatives && had_text {
                self.text.truncate(length_before);
                self.problem = problem_before;
            }
        }
    }

    /// Adds a mail that is attached to this one, as a forwarded mail may be.
    fn add_enclosed(&mut self, outer: &MimePart) {
        let (header, body) = MailHeader::parse(outer.body);
        let mut inner = Self::default();
        inner.add(&MimePart {
            header: &header,
            body,
            is_whole: outer.is_whole,
            depth: outer.depth + 1,
        });
        let [from, subject] = ["from", "subject"].map(|name| decode_words(header.get(name)));
        self.enclosed += &format!(
            "From: {from}\nSubject: {subject}\n\n{}{}",
            inner.text, inner.enclosed
        );
    }
}

/// The parts of a multipart body, each with whether it is whole. Only a line that holds the boundary and nothing else
/// ends a part.
fn split_parts<'a>(body: &'a [u8], boundary: &str, is_whole: bool) -> Vec<(&'a [u8], bool)> {
    let mark = format!("--{boundary}");
    let mut parts = Vec::new();
    let mut start = None;
    let mut offset = 0;
    for line in body.split_inclusive(|byte| *byte == b'\n') {
        if let Some(ending @ (b"" | b"--")) = line.trim_ascii_end().strip_prefix(mark.as_bytes()) {
            // The line break before a boundary belongs to the boundary.
            let part = start.and_then(|start| body.get(start..offset)?.strip_suffix(b"\n"));
            parts.extend(part.map(|part| (part.strip_suffix(b"\r").unwrap_or(part), true)));
            if !ending.is_empty() {
                return parts;
            }
            start = Some(offset + line.len());
        }
        offset += line.len();
    }
    parts.extend(start.and_then(|start| Some((body.get(start..)?, is_whole))));
    parts
}

/// Joins the lines of `format=flowed` text (RFC 3676). A line that ends in a space goes on in the next, if that is quoted
/// as deeply.
fn unflowed(text: &str, drops_space: bool) -> String {
    let mut whole = String::new();
    // How deeply the last line was quoted, if it goes on.
    let mut open = None;
    for line in text.lines() {
        let words = line.trim_start_matches('>');
        let depth = line.len() - words.len();
        let words = words.strip_prefix(' ').unwrap_or(words);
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

/// The text of an HTML mail, with `>` before each line of its quotation.
fn from_html(page: &str) -> String {
    let lower = page.to_ascii_lowercase();
    let text = |from: usize, to: usize| html::to_text(page.get(from..to).unwrap_or_default());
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

    fn read(mail: &[u8], is_whole: bool) -> MailContent {
        let (header, body) = MailHeader::parse(mail);
        MailContent::of(&header, body, is_whole)
    }

    #[test]
    fn a_later_alternative_gives_its_files_and_not_its_text() {
        let content = read(APPLE.as_bytes(), true);
        assert_eq!(
            (content.text.trim(), content.files),
            (
                "sée",
                vec![MailFile {
                    name: "ü.txt".into(),
                    content: Some(b"a=b".to_vec())
                }]
            )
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
                    .all(|file| file.content.as_ref().is_none_or(|bytes| bytes == b"a=b"))
            );
        }
    }

    #[test]
    fn parts_without_end_are_followed_only_so_far() {
        let level =
            |depth| format!("Content-Type: multipart/mixed; boundary={depth}\n\n--{depth}\n");
        let nested: String = (0..5000).map(level).collect();
        let problem = read(nested.as_bytes(), true).problem;
        assert!(matches!(problem, Some(MailProblem::NestedTooDeeply)));
        let enclosed = read(
            "Content-Type: message/rfc822\n\n".repeat(15_000).as_bytes(),
            true,
        )
        .enclosed;
        assert_eq!(enclosed.matches("From:").count(), DEEPEST + 1);
    }
}
