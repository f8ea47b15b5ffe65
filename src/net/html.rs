//! A page as the text that a reader would see. It is read in one pass, and no tree is built.

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, State, Tokenizer};

/// Elements whose content is not text to read.
const SKIPPED: [&str; 7] = [
    "script", "style", "svg", "template", "noscript", "iframe", "select",
];
/// Elements that begin and end a line.
const BLOCKS: &str = "p div br tr ul ol dl dt dd table title pre hr blockquote section article header footer nav main \
                      aside form figure figcaption summary";

/// Given a link's `href`, the address to show after its words, if any.
type ResolveLink<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The parts of a page that its text depends on.
enum Token {
    Text(String),
    StartTag {
        name: String,
        href: Option<String>,
        is_self_closing: bool,
    },
    EndTag(String),
}

/// Puts the tokenizer's events together into tokens. It keeps no attribute but `href`, so a tag with thousands of them
/// costs no memory.
#[derive(Default)]
struct TagReader {
    name: String,
    href: Option<String>,
    is_at_href: bool,
}

impl TagReader {
    fn read(&mut self, event: CallbackEvent) -> Option<Token> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        match event {
            CallbackEvent::String { value } => return Some(Token::Text(text(value))),
            CallbackEvent::EndTag { name } => return Some(Token::EndTag(text(name))),
            CallbackEvent::CloseStartTag { self_closing } => {
                return Some(Token::StartTag {
                    name: std::mem::take(&mut self.name),
                    href: self.href.take(),
                    is_self_closing: self_closing,
                });
            }
            CallbackEvent::OpenStartTag { name } => {
                self.name = text(name);
                self.href = None;
            }
            CallbackEvent::AttributeName { name } => {
                self.is_at_href = name == b"href" && self.href.is_none()
            }
            CallbackEvent::AttributeValue { value } if self.is_at_href => {
                self.href = Some(text(value))
            }
            _ => {}
        }
        None
    }
}

/// The text so far, and the open elements that affect how it goes on.
struct TextWriter<'a> {
    text: String,
    is_preformatted: bool,
    /// The open link's `href`, and the length of the text where it began.
    link: Option<(String, usize)>,
    /// In bytes. Addresses are written in full, so a page of short links could otherwise grow a thousandfold.
    room_for_links: usize,
    resolve: ResolveLink<'a>,
}

impl TextWriter<'_> {
    fn start_tag(&mut self, name: &str, href: Option<String>) {
        match name {
            "a" => self.link = href.map(|href| (href, self.text.len())),
            "td" | "th" => self.begin_cell(),
            "li" => self.begin_line("- "),
            _ if is_heading(name) => self.begin_line("# "),
            _ if is_block(name) => self.begin_line(""),
            _ => {}
        }
        if name == "pre" {
            self.is_preformatted = true;
        }
    }

    fn end_tag(&mut self, name: &str) {
        if name == "a" {
            self.end_link();
        } else if name == "li" || is_heading(name) || is_block(name) {
            self.begin_line("");
        }
        if name == "pre" {
            self.is_preformatted = false;
        }
    }

    /// Adds the address of the open link, unless the link has no words or only leads within the page.
    fn end_link(&mut self) {
        if let Some((href, start)) = self.link.take()
            && self.text.len() > start
            && self.room_for_links > 0
            && !href.starts_with('#')
            && let Some(url) = (self.resolve)(&href)
        {
            let address = format!(" ({url})");
            self.room_for_links = self.room_for_links.saturating_sub(address.len());
            self.text += &address;
        }
    }

    /// Outside `<pre>`, each run of white space becomes one space. Control codes and soft hyphens are dropped.
    fn add_words(&mut self, words: &str, is_preformatted: bool) {
        let text = &mut self.text;
        for c in words.chars() {
            match c {
                '\n' | ' ' | '\t' if is_preformatted => text.push(c),
                _ if c.is_whitespace() && !text.is_empty() && !text.ends_with([' ', '\n']) => {
                    text.push(' ')
                }
                _ if c.is_whitespace() || c.is_control() || c == '\u{ad}' => {}
                _ => text.push(c),
            }
        }
    }

    fn begin_line(&mut self, mark: &str) {
        self.text.truncate(self.text.trim_end().len());
        // A list item that opens with a block keeps its dash on the same line as its words.
        let follows_dash = self.text.ends_with("\n-") && mark.is_empty();
        self.text.push(if follows_dash { ' ' } else { '\n' });
        self.text += mark;
    }

    fn begin_cell(&mut self) {
        // The spaces are taken off, or each cell would have to look past the same ones again.
        self.text.truncate(self.text.trim_end_matches(' ').len());
        if !self.text.ends_with('\n') {
            self.add_words(" | ", false);
        }
    }
}

fn is_heading(name: &str) -> bool {
    matches!(name, "h1" | "h2" | "h3" | "h4" | "h5" | "h6")
}

fn is_block(name: &str) -> bool {
    BLOCKS.split(' ').any(|block| block == name)
}

/// The text of a page, with its headings, lists and tables marked as in Markdown.
pub fn to_text(html: &str) -> String {
    to_text_with_links(html, &|_| None)
}

/// As [`to_text`], with each link followed in brackets by the address that `resolve` gives for it.
pub fn to_text_with_links(html: &str, resolve: ResolveLink) -> String {
    let mut writer = TextWriter {
        text: String::new(),
        is_preformatted: false,
        link: None,
        room_for_links: html.len() + 4096,
        resolve,
    };
    let mut tags = TagReader::default();
    let emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| tags.read(event));
    let mut tokens = Tokenizer::new_with_emitter(html, emitter);
    let mut is_skipping = false;
    while let Some(Ok(token)) = tokens.next() {
        match token {
            Token::Text(_) if is_skipping => {}
            Token::Text(words) => writer.add_words(&words, writer.is_preformatted),
            Token::StartTag {
                name,
                is_self_closing: false,
                ..
            } if SKIPPED.contains(&name.as_str()) => {
                // In these states the tokenizer gives everything up to this element's end tag as text.
                tokens.set_state(if name == "script" {
                    State::ScriptData
                } else {
                    State::RawText
                });
                is_skipping = true;
            }
            Token::StartTag { name, href, .. } => writer.start_tag(&name, href),
            Token::EndTag(name) => {
                is_skipping = false;
                writer.end_tag(&name);
            }
        }
    }
    writer.text.trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(html: &str) -> String {
        to_text_with_links(html, &|link| {
            (!link.starts_with("//")).then(|| format!("https://a.example/x/{link}"))
        })
    }

    #[test]
    fn a_page_keeps_its_words_and_its_outline() {
        let html = "<!DOCTYPE html><title>Beans</title><STYLE>p > b {}</STYLE><script>if (a<b) '</p>'</script>\n\
            <h1>Sow  <b>beans</b></h1><!-- <p>no --><p title='a > b'>At 1 < 15&nbsp;&deg;C &amp; &yuml;&#x1F331;&#33; R&D;\
            <ul><li><p>one</p><li><a href=\"b?c=1&amp;d\">two</a> <a href=//b.example>far</a></ul>\
            <table><tr><th>a<th>b<tr> <td>1</td> <td>2</td></table><pre>x\n  y</pre>";
        let text = "Beans\n# Sow beans\nAt 1 < 15 °C & ÿ🌱! R&D;\n- one\n- two (https://a.example/x/b?c=1&d) far\n\
            a | b\n1 | 2\nx\n  y";
        assert_eq!(read(html), text);
    }

    #[test]
    fn every_entity_is_known_and_only_an_open_element_is_skipped() {
        assert_eq!(read("&Omega; &frac13; &copy 2027"), "Ω ⅓ © 2027");
        assert_eq!(
            read("a<svg><style>b</style><text>c</text></svg>d<script src='e'/>f"),
            "adf"
        );
        assert_eq!(
            read("<A data-href=no HREF = 'yes' href=no>one</A> <a href=#top>two</a>"),
            "one (https://a.example/x/yes) two"
        );
    }

    #[test]
    fn a_page_that_repeats_one_thing_costs_no_more_stack_or_room_than_its_size() {
        for (start, repeated) in [
            ("", "<"),
            ("", "</"),
            ("", "&"),
            ("&", "a"),
            ("&#", "9"),
            ("<a ", "b "),
            ("<!--", "-"),
            ("<script>", "<!--<script>"),
            ("", "<td> "),
            ("", "<div>"),
        ] {
            let html = format!("{start}{}", repeated.repeat(50_000));
            assert!(read(&html).len() <= html.len(), "{repeated}");
        }
    }

    #[test]
    fn a_page_may_be_cut_anywhere() {
        let html = "é<a href='ü'>&#xD800;&#99999999999;&é;</a><script>é</scripté><!--é--><p a=\"é";
        for (end, _) in html.char_indices() {
            assert!(read(html.get(..end).unwrap()).len() < 100);
        }
        assert_eq!(read("a\u{1b}[2J&#27;b<script>never ends"), "a[2Jb");
    }
}
