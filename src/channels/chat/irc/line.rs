//! One line of IRC, and the text of a message in it.

/// A line from the server, taken apart.
pub struct IrcLine<'a> {
    tags: &'a str,
    /// `nick!user@host`, or a server's name.
    pub source: &'a str,
    pub command: &'a str,
    arguments: Vec<&'a str>,
}

impl<'a> IrcLine<'a> {
    pub fn parse(text: &'a str) -> Self {
        let field = |text: &'a str, mark| match text.strip_prefix(mark) {
            Some(rest) => rest
                .split_once(' ')
                .map_or((rest, ""), |(field, rest)| (field, rest.trim_start())),
            None => ("", text),
        };
        let (tags, rest) = field(text, '@');
        let (source, rest) = field(rest, ':');
        let (words, last) = rest
            .split_once(" :")
            .map_or((rest, None), |(words, last)| (words, Some(last)));
        let mut words = words.split(' ').filter(|word| !word.is_empty());
        Self {
            tags,
            source,
            command: words.next().unwrap_or_default(),
            arguments: words.chain(last).collect(),
        }
    }

    pub fn argument(&self, index: usize) -> &'a str {
        self.arguments.get(index).unwrap_or(&"")
    }

    pub fn last(&self) -> &'a str {
        self.arguments.last().unwrap_or(&"")
    }

    pub fn nick(&self) -> &'a str {
        nick_of(self.source)
    }

    /// The value of a message tag. Only the server can set one of this `name`: the name of a client's own tag starts with `+`.
    pub fn tag(&self, name: &str) -> Option<&'a str> {
        self.tags
            .split(';')
            .find_map(|tag| tag.strip_prefix(name)?.strip_prefix('='))
            .filter(|value| !value.is_empty())
    }

    /// When the line was sent, in seconds from 1970, by the server's clock.
    pub fn time(&self) -> Option<i64> {
        let time: jiff::Timestamp = self.tag("time")?.parse().ok()?;
        Some(time.as_second())
    }
}

pub fn nick_of(mask: &str) -> &str {
    mask.split('!').next().unwrap_or_default()
}

pub fn is_channel(name: &str) -> bool {
    name.starts_with(['#', '&'])
}

pub fn is_in_nick(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_[]{}\\`^|".contains(c)
}

/// `text` without the codes for bold, colours and the like.
pub fn unformatted(text: &str) -> String {
    fn after_colour(text: &str) -> Option<&str> {
        let rest = text.strip_prefix(|c: char| c.is_ascii_digit())?;
        Some(
            rest.strip_prefix(|c: char| c.is_ascii_digit())
                .unwrap_or(rest),
        )
    }
    let mut pieces = text.split('\x03');
    let first = pieces.next().unwrap_or_default().to_string();
    let plain = pieces.fold(first, |done, piece| {
        done + after_colour(piece).map_or(piece, |rest| {
            rest.strip_prefix(',')
                .and_then(after_colour)
                .unwrap_or(rest)
        })
    });
    without_controls(&plain)
}

/// `text` with nothing in it that ends a line or starts a CTCP request.
pub fn without_controls(text: &str) -> String {
    text.replace('\t', " ").replace(char::is_control, "")
}

/// What follows `nick`, if `text` opens with it. Further on in a line, people speak of the bot and not to it.
pub fn addressed_to<'a>(nick: &str, text: &'a str) -> Option<&'a str> {
    let (name, rest) = text
        .trim_start()
        .trim_start_matches('@')
        .split_at_checked(nick.len())?;
    rest.strip_prefix([':', ',', ' '])
        .filter(|_| name.eq_ignore_ascii_case(nick))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_comes_apart() {
        let line = IrcLine::parse(
            "@+account=eve;account=ann;time=2027-01-02T03:04:05.678Z :a!b@c PRIVMSG  #x :hi :)",
        );
        assert_eq!(
            (line.tag("account"), line.time()),
            (Some("ann"), Some(1_798_859_045))
        );
        assert_eq!(
            (line.nick(), line.command, line.argument(0), line.last()),
            ("a", "PRIVMSG", "#x", "hi :)")
        );
        assert_eq!(
            IrcLine::parse(":a!b@c PRIVMSG x :@account=ann hi").tag("account"),
            None
        );
        for odd in ["", "@", ":", "@a :", " :", "@time=9999-99-99T9 X"] {
            assert_eq!(IrcLine::parse(odd).time(), None);
        }
    }

    #[test]
    fn colours_go_and_the_numbers_after_them_stay() {
        assert_eq!(
            unformatted("\x02fan\x02 \x0304,1240\x03, \x034now\x0f"),
            "fan 40, now"
        );
    }

    #[test]
    fn only_the_whole_nick_at_the_start_is_a_mention() {
        assert_eq!(addressed_to("pin", "@Pin, pump on"), Some(" pump on"));
        for words in ["pin_: pump on", "ask pin: pump on", "piü", "pin's broken"] {
            assert_eq!(addressed_to("pin", words), None, "{words}");
        }
    }
}
