//! A page as the text that a reader would see, in one pass. The crates for this carry all 2,000 entities, or a whole DOM.

use crate::net::url::Url;

/// Elements whose content is not text to read. None of them nests.
const UNREAD: [&str; 7] = [
    "script", "style", "svg", "template", "noscript", "iframe", "select",
];
const BLOCKS: &str = "p div br tr ul ol dl dt dd table title pre hr blockquote section article header footer nav main \
                      aside form figure figcaption summary";
const ENTITIES: &str = "amp& lt< gt> quot\" apos' ndash– mdash— hellip… lsquo‘ rsquo’ ldquo“ rdquo” bull• euro€ trade™ \
                        minus− le≤ ge≥ rarr→ larr←";
/// The names of U+00A0 to U+00FF.
const LATIN: &str = "nbsp iexcl cent pound curren yen brvbar sect uml copy ordf laquo not shy reg macr deg plusmn sup2 \
    sup3 acute micro para middot cedil sup1 ordm raquo frac14 frac12 frac34 iquest Agrave Aacute Acirc Atilde Auml \
    Aring AElig Ccedil Egrave Eacute Ecirc Euml Igrave Iacute Icirc Iuml ETH Ntilde Ograve Oacute Ocirc Otilde Ouml \
    times Oslash Ugrave Uacute Ucirc Uuml Yacute THORN szlig agrave aacute acirc atilde auml aring aelig ccedil egrave \
    eacute ecirc euml igrave iacute icirc iuml eth ntilde ograve oacute ocirc otilde ouml divide oslash ugrave uacute \
    ucirc uuml yacute thorn yuml";

fn entity(name: &str) -> Option<char> {
    if let Some(number) = name.strip_prefix('#') {
        let hex = number
            .strip_prefix(['x', 'X'])
            .map(|digits| u32::from_str_radix(digits, 16));
        return char::from_u32(hex.unwrap_or_else(|| number.parse()).ok()?);
    }
    let named = ENTITIES
        .split(' ')
        .find_map(|entry| entry.strip_prefix(name)?.parse().ok());
    named
        .or_else(|| char::from_u32(0xa0 + LATIN.split(' ').position(|known| known == name)? as u32))
}

fn unescape(text: &str) -> String {
    let mut pieces = text.split('&');
    let mut plain = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let (first, rest) = piece
            .split_once(';')
            .and_then(|(name, rest)| Some((entity(name)?, rest)))
            .unwrap_or(('&', piece));
        plain.push(first);
        plain += rest;
    }
    plain
}

/// The inside of a tag and what follows it, given what follows its `<`. A `>` in a quoted value does not end it.
fn split_tag(text: &str) -> (&str, &str) {
    let (mut quote, mut last) = (None, ' ');
    let is_end = |c: char| {
        quote = match quote {
            None if last == '=' && (c == '"' || c == '\'') => Some(c),
            open => open.filter(|open| *open != c),
        };
        last = c;
        c == '>' && quote.is_none()
    };
    text.split_once(is_end).unwrap_or_default()
}

/// What follows the next `</name>`.
fn after_end<'a>(mut text: &'a str, name: &str) -> &'a str {
    while let Some((_, rest)) = text.split_once("</") {
        if rest
            .get(..name.len())
            .is_some_and(|found| found.eq_ignore_ascii_case(name))
        {
            return split_tag(rest).1;
        }
        text = rest;
    }
    ""
}

fn link(tag: &str, page: &Url) -> Option<Url> {
    let value = tag.split_once("href=")?.1;
    let value = match value.chars().next()? {
        quote @ ('"' | '\'') => value.split(quote).nth(1),
        _ => value.split_whitespace().next(),
    };
    page.join(&unescape(value.filter(|value| !value.starts_with('#'))?))
        .ok()
}

fn add_words(text: &mut String, words: &str, preformatted: bool) {
    for c in unescape(words).chars() {
        match c {
            '\n' | ' ' | '\t' if preformatted => text.push(c),
            _ if c.is_whitespace() && !text.is_empty() && !text.ends_with([' ', '\n']) => {
                text.push(' ')
            }
            _ if c.is_whitespace() || c.is_control() || c == '\u{ad}' => {}
            _ => text.push(c),
        }
    }
}

fn begin_line(text: &mut String, mark: &str) {
    text.truncate(text.trim_end().len());
    // An item that opens with a block keeps its dash beside its words.
    *text += if text.ends_with("\n-") && mark.is_empty() {
        " "
    } else {
        "\n"
    };
    *text += mark;
}

fn begin_cell(text: &mut String) {
    // Taken off, or each cell would have to look past the same spaces again.
    text.truncate(text.trim_end_matches(' ').len());
    if !text.ends_with('\n') {
        add_words(text, " | ", false);
    }
}

/// A link is followed by its address in brackets, if `page` is given and `is_followable` says so.
pub fn to_text(html: &str, page: Option<&Url>, is_followable: &dyn Fn(&Url) -> bool) -> String {
    let (mut text, mut rest, mut preformatted, mut open_link) = (String::new(), html, false, None);
    // Addresses are written in full, so a page of short links could otherwise grow a thousandfold.
    let mut room_for_links = html.len() + 4096;
    while let Some((words, after)) = rest.split_once('<') {
        add_words(&mut text, words, preformatted);
        if let Some(comment) = after.strip_prefix("!--") {
            rest = comment.split_once("-->").unwrap_or_default().1;
            continue;
        }
        if !after.starts_with(|c: char| c.is_ascii_alphabetic() || "/!?".contains(c)) {
            text.push('<');
            rest = after;
            continue;
        }
        let tag;
        (tag, rest) = split_tag(after);
        let opens = !tag.starts_with('/');
        let name = tag
            .trim_start_matches('/')
            .split([' ', '\n', '\r', '\t', '/'])
            .next()
            .unwrap_or_default();
        let name = name.to_ascii_lowercase();
        preformatted = if name == "pre" { opens } else { preformatted };
        match name.as_str() {
            name if opens && UNREAD.contains(&name) && !tag.ends_with('/') => {
                rest = after_end(rest, name)
            }
            "a" if opens => open_link = Some((tag, text.len())),
            "a" => {
                let opening = open_link
                    .take()
                    .filter(|(_, start)| text.len() > *start && room_for_links > 0);
                let url = opening
                    .and_then(|(tag, _)| link(tag, page?))
                    .filter(is_followable);
                let address = url.map(|url| format!(" ({url})")).unwrap_or_default();
                room_for_links = room_for_links.saturating_sub(address.len());
                text += &address;
            }
            "li" => begin_line(&mut text, if opens { "- " } else { "" }),
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                begin_line(&mut text, if opens { "# " } else { "" })
            }
            "td" | "th" if opens => begin_cell(&mut text),
            name if BLOCKS.split(' ').any(|block| block == name) => begin_line(&mut text, ""),
            _ => {}
        }
    }
    add_words(&mut text, rest, preformatted);
    text.trim().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(html: &str) -> String {
        let page = Url::parse("https://a.example/x/").unwrap();
        to_text(html, Some(&page), &|url| url.origin.host == "a.example")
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
    fn a_page_may_be_cut_anywhere() {
        let html = "é<a href='ü'>&#xD800;&#99999999999;&é;</a><script>é</scripté><!--é--><p a=\"é";
        for (end, _) in html.char_indices() {
            assert!(read(html.get(..end).unwrap()).len() < 100);
        }
        assert_eq!(read("a\u{1b}[2J&#27;b<script>never ends"), "a[2Jb");
    }
}
