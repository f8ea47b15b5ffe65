use super::address::Address;
use super::sse;
use crate::base::mutator;

#[test]
fn events_are_the_same_however_the_stream_is_cut_and_whatever_ends_its_lines() {
    let events = |stream: &[u8]| {
        mutator::however_cut(stream, |stream| {
            std::iter::from_fn(|| sse::next_data(stream).unwrap()).collect::<Vec<_>>()
        })
    };
    mutator::text(
        300,
        &[
            "event: a\ndata: {\"t\":\"Süd\"}\n\n: ping\n\ndata:one\ndata: two\nid: 7\n\ndata: [DONE]",
        ],
        |text| {
            let heard = events(text.as_bytes());
            assert_eq!(events(text.replace('\n', "\r\n").as_bytes()), heard);
            heard.iter().any(|data| !data.is_empty())
        },
    );
}

#[test]
fn an_address_names_the_same_server_as_it_is_shown_and_shows_no_login() {
    let parse = |text: &str| Address::parse(text, &["http", "mqtts"], "");
    for stray in [
        "http://a[::1]:80",
        "http://[::a@b]:80",
        "http://[a@b%c:88::1]:80",
    ] {
        assert!(parse(stray).is_err(), "{stray}");
    }
    mutator::text(
        1500,
        &[
            "mqtts://ann:p%40s@Broker.local:8883",
            "http://[::1]:80/v1/",
            "http://10.0.0.7/a%20b",
        ],
        |text| {
            let Ok(address) = parse(text) else {
                return false;
            };
            let shown = parse(&address.to_string()).unwrap();
            assert_eq!(
                (&shown.host, shown.port, &shown.path),
                (&address.host, address.port, &address.path)
            );
            assert!(shown.user.is_none() && shown.password.is_none());
            true
        },
    );
}

#[cfg(feature = "mcp")]
#[test]
fn the_end_of_a_long_line_is_never_taken_for_a_message() {
    use super::mcp::{Line, read_line};

    const MOST: usize = 16;
    mutator::bytes(
        300,
        &["{\"id\":1}\n{\"id\":2,\"method\":\"tools/list\"}\r\n\n{}"],
        |bytes| {
            let lines = mutator::however_cut(bytes, |stream| {
                let whole = |line| {
                    if let Line::Whole(bytes) = line {
                        Some(bytes)
                    } else {
                        None
                    }
                };
                std::iter::from_fn(|| read_line(stream, MOST).unwrap())
                    .filter_map(whole)
                    .collect::<Vec<_>>()
            });
            let fits = |line: &&[u8]| line.strip_suffix(b"\n").unwrap_or(line).len() < MOST;
            assert_eq!(
                lines,
                bytes
                    .split_inclusive(|byte| *byte == b'\n')
                    .filter(fits)
                    .collect::<Vec<_>>()
            );
            !lines.is_empty()
        },
    );
}
