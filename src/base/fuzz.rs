use super::text::{from_hex, hex, one_line, printable, quoted, truncate};
use super::{duration, mutator, secrets};

#[test]
fn a_duration_is_in_range_and_reads_back_as_it_is_shown() {
    mutator::text(
        2000,
        &[
            "500ms",
            "90s",
            "1h 30m",
            "1.5 hours",
            "2 days 3min",
            "52w",
            "7s 1000ms",
        ],
        |text| {
            let _ = duration::from_json(&serde_json::from_str(text).unwrap_or(text.into()));
            let Ok(span) = duration::parse(text) else {
                return false;
            };
            let again = duration::parse(&duration::show(span)).unwrap();
            assert!(
                span.abs_diff(again) <= span / 2 && span.abs_diff(again).as_millis() <= 500,
                "{span:?} {again:?}"
            );
            true
        },
    );
}

#[test]
fn text_for_a_log_or_a_terminal_has_no_control_codes_and_no_keys() {
    let key = "sk-dummy0dummy0dummy0dummy";
    mutator::text(
        500,
        &[
            "pump\r\nerror: forged",
            "\x1b[2J\u{9b}0m 温 🍅",
            "00ff7e",
            key,
        ],
        |text| {
            assert!(
                !(one_line(text) + &quoted(text))
                    .contains(|c: char| c.is_control() || c == '\u{2028}')
            );
            assert!(!printable(text).contains(|c: char| c.is_control() && c != '\n' && c != '\t'));
            assert!(text.starts_with(truncate(text, 9)) && truncate(text, 9).len() <= 9);
            assert!(from_hex(text).is_none_or(|bytes| hex(&bytes).eq_ignore_ascii_case(text)));
            assert!(!secrets::scrub_draft(&format!("{text} {key} ")).ends_with("dummy "));
            true
        },
    );
}
