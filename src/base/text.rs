//! Handling text from outside without splitting a character or passing on a control code.

use serde_json::Value as Json;

/// The longest message that any channel accepts, in bytes.
pub const MAX_MESSAGE: usize = 64 * 1024;

/// The refusal of a message that is over [`MAX_MESSAGE`].
pub fn too_long(bytes: usize) -> String {
    format!("the message is too long: {bytes} bytes, and the limit is 64 KiB; send a shorter one")
}

/// At most `bytes` bytes of `text`, ending between characters.
pub fn truncate(text: &str, bytes: usize) -> &str {
    (0..=bytes.min(text.len()))
        .rev()
        .find_map(|end| text.get(..end))
        .unwrap_or_default()
}

/// As [`truncate`], with an ellipsis where something was cut.
pub fn shorten(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        text.into()
    } else {
        format!("{}…", truncate(text, bytes))
    }
}

/// Text that is safe on one line of a terminal or a log.
pub fn one_line(text: &str) -> String {
    let parts = text.split(|c: char| c.is_control() || c.is_whitespace());
    parts
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// `text` without the control codes that a terminal would obey. Line breaks and tabs stay.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

/// Whether `text` can stand in an MQTT topic that is published to. A broker hangs up on a wildcard, a control code or
/// one of Unicode's noncharacters.
pub fn fits_topic(text: &str) -> bool {
    let is_noncharacter =
        |c: char| u32::from(c) & 0xfffe == 0xfffe || ('\u{fdd0}'..='\u{fdef}').contains(&c);
    !text.contains(|c: char| c.is_control() || c == '+' || c == '#' || is_noncharacter(c))
}

/// Completes a message about the line that [`from_file`] names.
pub const NOT_UTF8: &str = "is not UTF-8 text; save the file as UTF-8";

/// Decodes a file that a person has saved. Its byte order mark is dropped, and line ends that are all `\r\n` or all
/// `\r` become `\n`. The error is the number of the first line that is not UTF-8 text.
pub fn from_file(bytes: &[u8]) -> Result<String, usize> {
    // UTF-16 with no byte order mark is often valid UTF-8, with a NUL beside each letter.
    let text = bytes
        .utf8_chunks()
        .next()
        .and_then(|chunk| chunk.valid().split('\0').next())
        .unwrap_or_default();
    let lines = text.matches('\n').count();
    if text.len() < bytes.len() {
        return Err(lines + 1);
    }
    let text = text.trim_start_matches('\u{feff}');
    Ok(match lines {
        0 => text.replace('\r', "\n"),
        _ if text.matches("\r\n").count() == lines => text.replace("\r\n", "\n"),
        _ => text.into(),
    })
}

/// Somebody's input, as an error message repeats it.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", one_line(&shorten(text, 60)))
}

/// The one of `known` that `word` looks like a typo for.
pub fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word = truncate(word, 60).to_lowercase();
    let distance = |other: &str| strsim::osa_distance(&word, &other.to_lowercase());
    let near = known.iter().min_by_key(|other| distance(other))?;
    (distance(near) <= (near.len() / 3).max(1)).then_some(near)
}

/// The question to ask if `word` looks like a typo for one of `known`.
pub fn did_you_mean(word: &str, known: &[&str]) -> Option<String> {
    nearest(word, known).map(|near| format!("did you mean \"{near}\"?"))
}

/// The remedy for a word that is not among `known`: the one it resembles, else all of them.
pub fn suggest(word: &str, known: &[&str]) -> String {
    did_you_mean(word, known).unwrap_or_else(|| format!("use one of: {}", known.join(", ")))
}

/// Like `1 device` and `2 devices`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Like `[#######       ]  50%`.
pub fn progress_bar(done: u64, total: u64) -> String {
    const WIDTH: usize = 30;
    let percent = (done.saturating_mul(100) / total.max(1)).min(100) as usize;
    format!(
        "[{:<WIDTH$}] {percent:>3}%",
        "#".repeat(percent * WIDTH / 100)
    )
}

/// A JSON number that is written `40` and not `40.0` when it is whole.
pub fn json_number(number: f64) -> Json {
    if number.fract() == 0.0 && number.abs() < 1e15 {
        Json::from(number as i64)
    } else {
        Json::from(number)
    }
}

/// A JSON string's own text; any other value as JSON.
pub fn json_text(value: &Json) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), String::from)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn from_hex(text: &str) -> Option<Vec<u8>> {
    let digit = |byte: Option<&u8>| char::from(*byte?).to_digit(16);
    text.as_bytes()
        .chunks(2)
        .map(|pair| Some((digit(pair.first())? << 4 | digit(pair.get(1))?) as u8))
        .collect()
}

/// Lower-case letters and digits, without the ones that are mistaken for each other. Not for secrets.
pub fn random_id(length: usize) -> String {
    (0..length)
        .filter_map(|_| fastrand::choice(b"abcdefghjkmnpqrstuvwxyz23456789"))
        .map(|&c| char::from(c))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn truncation_never_splits_a_character() {
        for last in ['°', '温', '🌱'] {
            for limit in 1..20 {
                let letters = "a".repeat(limit - 1);
                let text = format!("{letters}{last}");
                assert_eq!(truncate(&text, limit), letters);
                assert_eq!(truncate(&text, text.len()), text);
            }
        }
    }

    #[test]
    fn a_typo_gets_its_neighbour_and_anything_else_the_list() {
        assert_eq!(suggest("pmup", &["fan", "pump"]), "did you mean \"pump\"?");
        assert_eq!(
            suggest("sprinkler", &["fan", "pump"]),
            "use one of: fan, pump"
        );
    }

    #[test]
    fn quoting_drops_control_codes() {
        assert_eq!(quoted("a\x1b[2J\nb"), "\"a [2J b\"");
    }
}
