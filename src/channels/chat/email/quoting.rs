//! Telling what the sender of a mail wrote from what they quote, forward, or sign every mail with.

/// What stands for "Fwd" in a subject, in several languages.
const FORWARD_MARKS: [&str; 6] = ["fwd", "fw", "wg", "tr", "rv", "enc"];
/// How the lines begin that mail programs add by themselves.
const SIGNATURES: [&str; 6] = [
    "sent from ",
    "sent with ",
    "get outlook for",
    "von meinem ",
    "envoyé de mon ",
    "enviado desde mi ",
];

/// The text of a mail, divided by who wrote it. Only the sender's own words can be a command.
#[derive(Debug, Default, PartialEq)]
pub struct MailText {
    pub own: String,
    pub quoted: String,
}

/// The `re` of `Re: pump`, in any language.
pub fn subject_mark(subject: &str) -> Option<String> {
    let mark = subject
        .split_once([':', '：'])?
        .0
        .trim()
        .trim_start_matches('[')
        .to_lowercase();
    (mark.chars().count() <= 4 && mark.chars().all(char::is_alphabetic)).then_some(mark)
}

fn is_quote(line: &str) -> bool {
    line.trim_start().starts_with('>')
}

/// Whether `line` is like `From: Ann`, or `*Von:* Ann`.
fn is_field(line: &str) -> bool {
    let name = line
        .split_once([':', '：'])
        .map(|(name, _)| name.trim_matches(['*', ' ', '\u{a0}']));
    name.is_some_and(|name| {
        (1..=12).contains(&name.chars().count()) && name.chars().all(char::is_alphabetic)
    })
}

/// Whether `line` is like `On 1 May 2027, Ann <ann@example.org> wrote:`.
fn is_attribution(line: &str) -> bool {
    let line = line.trim_end();
    line.ends_with([':', '：'])
        && (line.ends_with("wrote:") || line.contains('@') || has_year(line))
}

fn has_year(line: &str) -> bool {
    line.split(|c: char| !c.is_ascii_digit())
        .any(|number| number.len() == 4 && number.starts_with("20"))
}

/// Whether all of `rest` is another mail, which follows with no mark on its lines.
fn starts_another_mail(rest: &[&str]) -> bool {
    let line = rest.first().unwrap_or(&"").trim();
    let next = rest
        .iter()
        .skip(1)
        .take(8)
        .find(|line| !line.trim().is_empty());
    let is_rule = line.starts_with("---") && line.ends_with("---") || line.starts_with("________");
    let has_fields = rest.get(..3).is_some_and(|lines| {
        lines.iter().all(|line| is_field(line))
            && rest
                .iter()
                .take(5)
                .any(|line| line.contains('@') || has_year(line))
    });
    let is_unmarked = is_attribution(line) && !next.is_some_and(|next| is_quote(next));
    is_rule || has_fields || is_unmarked || line.eq_ignore_ascii_case("Begin forwarded message:")
}

/// Takes the line that introduces a quotation off the end of `own`. Gmail wraps that line after the date, so it can be two.
fn drop_attribution(own: &mut Vec<&str>) {
    while own.pop_if(|line| line.trim().is_empty()).is_some() {}
    let attribution = own.pop_if(|line| is_attribution(line));
    if attribution.is_some_and(|line| !has_year(line)) {
        own.pop_if(|line| has_year(line));
    }
}

impl MailText {
    /// `is_reply` says that the header names an earlier mail. What a reply quotes is left out: the conversation has it,
    /// and with it a plain "yes" would need a model.
    pub fn of(subject: &str, text: &str, is_reply: bool) -> Self {
        let mark = subject_mark(subject);
        let is_forward = mark
            .as_ref()
            .is_some_and(|mark| FORWARD_MARKS.contains(&mark.as_str()));
        let mut words = Self::split(text);
        if is_forward && words.quoted.is_empty() {
            // There is no telling where the forwarded mail begins, so all of it counts as quoted.
            return Self {
                own: String::new(),
                quoted: words.own,
            };
        }
        let is_fresh = !is_reply && mark.is_none();
        if is_fresh && (subject.starts_with(['/', '!']) || words == Self::default()) {
            words.own = subject.into();
        }
        if is_reply && !is_forward {
            words.quoted.clear();
        }
        words
    }

    fn split(text: &str) -> Self {
        let lines: Vec<&str> = text.lines().collect();
        let mut own = Vec::new();
        let mut quoted = Vec::new();
        let mut in_signature = false;
        let mut in_quote = false;
        for (index, line) in lines.iter().copied().enumerate() {
            let rest = lines.get(index..).unwrap_or_default();
            let lower = line.trim().to_lowercase();
            // A program that wraps a long quoted line may leave its end without a mark.
            let is_stray =
                in_quote && !lower.is_empty() && rest.get(1).is_some_and(|next| is_quote(next));
            in_quote = is_quote(line) || is_stray;
            if in_quote {
                drop_attribution(&mut own);
                quoted.push(line);
            } else if starts_another_mail(rest) {
                if is_attribution(line) {
                    own.push(line);
                    drop_attribution(&mut own);
                }
                quoted.extend(rest);
                break;
            } else {
                in_signature |= lower == "--"
                    || lower.len() < 60 && SIGNATURES.iter().any(|start| lower.starts_with(start));
                if !in_signature {
                    own.push(line);
                }
            }
        }
        Self {
            own: own.join("\n").trim().into(),
            quoted: quoted.join("\n"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_its_own_words_alone() {
        for text in [
            "yes\n\nOn Fri, Jan 1, 2027 at 2:00 PM Pinward <\nbot@a.org> wrote:\n\n> heater on\n>\n",
            "yes\n\nOn Fri, Jan 1, 2027 at 2:00 PM Pinward <bot@a.org>\nwrote:\n\n> heater on\n",
            "Am 01.01.27 um 14:00 schrieb bot@a.org:\n> heater on\n\nyes\n\n-- \nAnn\nheater on",
            "yes\n\nSent from my iPhone\n\n> On 1 Jan 2027, at 14:00, bot@a.org wrote:\n> \n> heater on",
            "yes\n\n________________________________\nFrom: Pinward\nSent: Friday\n\nheater on",
            "yes\n\nVon: Pinward <bot@a.org>\nGesendet: Freitag\nAn: Ann\n\nheater on",
            "yes\n-----Original Message-----\nheater on",
            "yes\n\nOn Jan 1, 2027, Pinward wrote:\nheater on",
            "> you could say\nheater on\n> or not\nyes",
        ] {
            let words = MailText::of("Re: heater on", text, true);
            assert_eq!(
                words,
                MailText {
                    own: "yes".into(),
                    quoted: String::new()
                },
                "{text}"
            );
        }
    }

    #[test]
    fn what_is_forwarded_is_quoted_even_with_no_mark() {
        let words = MailText::of(
            "Fwd: x",
            "is it true?\n\n---------- Forwarded message ---------\n/estop",
            true,
        );
        assert!(words.own == "is it true?" && words.quoted.ends_with("/estop"));
        assert_eq!(
            MailText::of("WG: x", "heater on", false),
            MailText {
                own: String::new(),
                quoted: "heater on".into()
            }
        );
    }

    #[test]
    fn only_the_subject_of_a_new_mail_is_an_order() {
        assert_eq!(
            MailText::of("pump on at 6:30", "\n-- \nAnn", false).own,
            "pump on at 6:30"
        );
        assert_eq!(
            MailText::of("/estop", "It is flooding!", false).own,
            "/estop"
        );
        assert_eq!(
            MailText::of("pump on", "what's the soil?", false).own,
            "what's the soil?"
        );
        for (subject, is_reply) in [
            ("Re: pump on", false),
            ("AW: /estop", false),
            ("pump on", true),
            ("Fw: x", false),
        ] {
            assert_eq!(MailText::of(subject, "", is_reply).own, "", "{subject}");
        }
    }
}
