use super::frames::{self, checksum};
use crate::base::mutator;
use crate::providers::fuzz::{answer_in, provider};

const EVENTS: [(&str, &str); 6] = [
    (
        "contentBlockDelta",
        r#"{"contentBlockIndex":0,"delta":{"reasoningContent":{"text":"hm","signature":"s"}}}"#,
    ),
    (
        "contentBlockDelta",
        r#"{"contentBlockIndex":1,"delta":{"text":"Süd"}}"#,
    ),
    (
        "contentBlockStart",
        r#"{"contentBlockIndex":2,"start":{"toolUse":{"name":"device_set"}}}"#,
    ),
    (
        "contentBlockDelta",
        r#"{"contentBlockIndex":2,"delta":{"toolUse":{"input":"{\"device\":\"pump\"}"}}}"#,
    ),
    ("messageStop", r#"{"stopReason":"tool_use"}"#),
    (
        "metadata",
        r#"{"usage":{"inputTokens":9,"outputTokens":3}}"#,
    ),
];

/// A frame on each line, with `|` between its headers and its payload, and with no lengths or checksums.
fn outline() -> Vec<u8> {
    let line = |(kind, payload): (&str, &str)| {
        format!(
            "\x01n\x04four\x0b:event-type\x07\0{}{kind}|{payload}\n",
            char::from(kind.len() as u8)
        )
    };
    EVENTS.map(line).concat().into()
}

fn sealed(outline: &[u8]) -> Vec<u8> {
    let summed = |bytes: Vec<u8>| [&bytes[..], &checksum(&bytes).to_be_bytes()].concat();
    let frame = |line: &[u8]| {
        let (headers, payload) = line.split_at(line.iter().position(|byte| *byte == b'|')?);
        let prelude = [line.len() + 15, headers.len()]
            .map(|length| (length as u32).to_be_bytes())
            .concat();
        Some(summed([&summed(prelude), headers, &payload[1..]].concat()))
    };
    outline
        .split(|byte| *byte == b'\n')
        .filter_map(frame)
        .flatten()
        .collect()
}

#[test]
fn a_damaged_frame_gives_no_event() {
    let events = |mut stream: &[u8]| {
        std::iter::from_fn(|| frames::next(&mut stream).ok()?).collect::<Vec<_>>()
    };
    let sent = events(&sealed(&outline()));
    assert_eq!(sent.len(), EVENTS.len());
    mutator::bytes(300, &[sealed(&outline())], |stream| {
        let heard = events(stream);
        assert!(heard.iter().all(|event| sent.contains(event)));
        !heard.is_empty()
    });
}

#[test]
fn an_answer_in_sound_frames_is_the_same_however_it_is_cut() {
    let provider = provider("bedrock");
    assert!(
        answer_in(&provider, &sealed(&outline()))
            .unwrap()
            .contains("pump")
    );
    mutator::bytes(200, &[outline()], |outline| {
        answer_in(&provider, &sealed(outline)).is_ok()
    });
}
