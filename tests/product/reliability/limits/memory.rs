//! The servers that hold notes, or embed them.

use std::time::Duration;

use super::{capped_home, endless_server};
use crate::memory::store;
use crate::memory::stubs::serve;
use crate::support::*;

fn message(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &(body.len() as u32 + 4).to_be_bytes(), body].concat()
}

#[test]
fn postgres_is_given_up_when_its_answer_is_huge_or_has_no_end() {
    let (welcome, none) = (message(b'R', &[0; 4]), Vec::new());
    let ready = [welcome.clone(), message(b'Z', b"I")].concat();
    let row = |count: u16, columns: &[u8]| message(b'D', &[&count.to_be_bytes(), columns].concat());
    let long = [&500_000_u32.to_be_bytes()[..], &[0xff; 500_000]].concat();
    let begun = [&ready[..], b"D\0\x01\0\0"].concat();
    for (start, filler, pause_ms, problem) in [
        (
            [&ready[..], b"D\x7f\xff\xff\xff"].concat(),
            none,
            0,
            "over the limit of 1 MiB",
        ),
        (ready.clone(), row(1, &long), 0, "over the limit of 32 MiB"),
        (
            ready.clone(),
            row(60_000, &[0xff; 240_000]),
            0,
            "over the limit of 32 MiB",
        ),
        (
            ready.clone(),
            row(1, &[]),
            0,
            "does not speak PostgreSQL's protocol",
        ),
        (
            ready.clone(),
            row(0, &[]).repeat(10_000),
            0,
            "over the limit of 32 MiB",
        ),
        (
            welcome,
            message(b'N', &[b'a'; 60_000]),
            0,
            "over the limit of 32 MiB",
        ),
        (ready, message(b'N', b"\0"), 20, "does not answer in time"),
        (begun, b"a".into(), 20, "does not answer in time"),
    ] {
        let server = endless_server(start, filler, Duration::from_millis(pause_ms));
        let timeout = if pause_ms > 0 { "100ms" } else { "60s" };
        let keys = format!("url = 'postgres://ann@{server}/notes', timeout = '{timeout}'");
        let home = capped_home(&format!(
            "[memory]\nbackend = 'postgres'\npostgres = {{ {keys} }}\n"
        ));
        home.run("memory list").exits(1).err.has(problem);
    }
}

/// The URLs of servers whose answer cannot be taken in, each with a word of the refusal.
fn oversized_answers() -> Vec<(String, &'static str)> {
    let (ok, failed) = (b"HTTP/1.1 200 X\r\n\r\n", b"HTTP/1.1 503 X\r\n\r\n");
    let crowded = format!("{{\"result\": [{}0]}}", "{\"\":0},".repeat(400_000));
    let answers = [
        (ok.to_vec(), vec![b' '; 65_536], "limit"),
        (
            b"HTTP/1.1 200 X\r\n".to_vec(),
            b"a: b\r\n".repeat(1000),
            "header",
        ),
        (
            [ok, crowded.as_bytes()].concat(),
            Vec::new(),
            "300,000 values",
        ),
        (
            [&ok[..], &[b'['; 60_000]].concat(),
            Vec::new(),
            "recursion limit",
        ),
        (
            [&failed[..], &b"a ".repeat(8_000_000)].concat(),
            Vec::new(),
            "503",
        ),
        (
            [&failed[..], &vec![0xff; 16_000_000]].concat(),
            Vec::new(),
            "503",
        ),
    ];
    answers
        .map(|(start, filler, problem)| {
            (
                format!("http://{}", endless_server(start, filler, Duration::ZERO)),
                problem,
            )
        })
        .into()
}

fn on_qdrant(url: &str) -> Home {
    capped_home(&format!(
        "[memory]\nbackend = 'qdrant'\nqdrant = {{ url = '{url}', timeout = '60s' }}\n"
    ))
}

#[test]
fn qdrant_is_given_up_when_its_answer_is_huge_nested_or_has_no_end() {
    for (url, problem) in oversized_answers() {
        on_qdrant(&url)
            .run("memory list")
            .exits(1)
            .err
            .has("Qdrant at")
            .has(problem);
    }
}

#[test]
fn qdrant_may_give_full_pages_of_the_wordiest_notes_and_never_a_last_one() {
    // About as many as a note of 4,096 bytes of Chinese has.
    let terms: Vec<&str> = ["basil"].into_iter().chain(["a"; 2700]).collect();
    let home = on_qdrant(&serve(std::sync::Arc::new(move |call| {
        let (body, wants_terms) = (&call.body, call.body["with_payload"] == json!(["terms"]));
        let range = body["filter"]["must"]
            .as_array()
            .and_then(|must| must.last())
            .map_or(&Json::Null, |it| &it["range"]);
        let id = |n: i64| {
            range["gt"]
                .as_i64()
                .map_or(range["lt"].as_i64().unwrap_or(1 << 40) - n, |after| {
                    after + n
                })
        };
        let payload = if wants_terms {
            json!({"terms": terms})
        } else {
            json!({"text": "basil", "category": "core"})
        };
        let points: Json = (1..=body["limit"].as_i64().unwrap_or(0))
            .map(|n| json!({"id": id(n), "payload": payload}))
            .collect();
        Some((
            200,
            json!({"result": {"exists": true, "count": 1000, "points": points}}),
        ))
    })));
    store(&home, "", "chives");
    home.run("memory recall basil").exits(0);
}

#[test]
fn notes_are_found_by_keyword_when_the_embedders_answer_is_huge_nested_or_has_no_end() {
    let home = capped_home("");
    store(&home, "", "The basil was sown");
    for (url, problem) in oversized_answers() {
        home.write(
            "config.toml",
            format!("board = 'sim'\n[memory.embeddings]\nurl = '{url}'\ntimeout = '60s'\n"),
        );
        let ran = home.run("memory recall basil").exits(0);
        ran.out.has("The basil was sown");
        (ran.out + &ran.err).has("by keyword alone").has(problem);
    }
}
