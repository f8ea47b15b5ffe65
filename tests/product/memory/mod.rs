//! Notes.

mod backup;
mod contract;
mod embeddings;
mod files;
mod forgetting;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "qdrant")]
mod qdrant;
pub mod stubs;

use crate::support::*;

#[track_caller]
fn with_text(home: &Home, command: &str, flags: &str, text: &str) -> Json {
    let words = ["--json", "memory", command]
        .into_iter()
        .chain(flags.split_whitespace())
        .chain(["--", text]);
    home.start(&words.collect::<Vec<_>>())
        .finish()
        .exits(0)
        .json()
}

#[track_caller]
pub fn store(home: &Home, flags: &str, text: &str) -> Json {
    with_text(home, "store", flags, text)
}

#[track_caller]
pub fn found(home: &Home, flags: &str, query: &str) -> Vec<String> {
    texts(&with_text(home, "recall", flags, query))
}

pub fn texts(notes: &Json) -> Vec<String> {
    notes
        .as_array()
        .unwrap()
        .iter()
        .map(|note| note["text"].text())
        .collect()
}

#[test]
fn a_note_survives_a_restart_and_a_kill_and_reaches_the_model_when_it_is_relevant() {
    let model = Model::new([
        call(
            "memory_store",
            json!({"text": "The basil was sown on 3 May"}),
        ),
        say("Saved."),
    ]);
    let home = Home::new(&model.section("custom"));
    let daemon = home.daemon();
    home.ask("remember when I sowed it")["reply"].has("✓ Note 1 saved");
    daemon.end(Signal::KILL);
    let daemon = home.daemon();
    home.run("memory store The spare fuse is in the drawer")
        .exits(0);
    daemon.end(Signal::TERM).exits(0);
    let _daemon = home.daemon();
    model.then([say("Let me see.")]);
    home.ask_in("a", "when did I sow the basil?");
    home.ask_in("b", "where is the fuse?");
    model.requests()[0].body.has("3 May").lacks("drawer");
    model.requests()[1].body.has("drawer").lacks("3 May");
}

#[test]
fn notes_are_listed_found_and_forgotten_from_the_command_line() {
    let home = Home::new("");
    let notes = [
        "pump-2 runs on 3.3V from /dev/ttyUSB0",
        "厨房的温度传感器接在四号引脚",
        "Die Gießkanne hängt am Café",
    ];
    for note in notes {
        home.start(&["memory", "store", note]).finish().exits(0);
    }
    let recall = |query| {
        texts(
            &home
                .start(&["--json", "memory", "recall", query])
                .finish()
                .exits(0)
                .json(),
        )
    };
    for (query, found) in [
        ("where is the pump", 0),
        ("3.3V", 0),
        ("/dev/ttyUSB0", 0),
        ("pump AND", 0),
        ("温度", 1),
        ("厨房的温度是多少", 1),
        ("cafe", 2),
    ] {
        assert_eq!(recall(query), [notes[found]], "{query}");
    }
    for query in ["pin:17", "what's on?", "\"open", "", "*"] {
        assert_eq!(recall(query), [""; 0], "{query}");
    }
    home.run("memory forget 1").exits(0);
    home.run("memory forget 1").exits(1);
    assert_eq!(texts(&home.json("memory list")).len(), 2);
    home.run(&format!("memory store {}", "x".repeat(5000)))
        .exits(1)
        .err
        .has("4096");
}

#[test]
fn the_model_can_search_and_forget() {
    let model = Model::new([
        call("memory_recall", json!({"query": "fuse"})),
        call("memory_forget", json!({"id": 1})),
        say("Gone."),
    ]);
    let home = Home::new(&model.section("custom"));
    home.run("memory store the fuse is in the drawer").exits(0);
    home.ask("drop that note")["reply"].has("✓ Note 1 forgotten");
    model.requests()[1].last().has("in the drawer");
    assert_eq!(home.json("memory list"), json!([]));
}

#[test]
fn memory_does_not_feed_on_itself() {
    let model = Model::new([say("All is well.")]);
    let home = Home::new(&model.section("custom"));
    home.run("memory store the basil likes shade").exits(0);
    let mut chat = home.start(&["agent"]);
    chat.send("how is the basil doing?\n".repeat(100));
    chat.finish().exits(0);
    let requests: Vec<Request> = model
        .requests()
        .into_iter()
        .filter(|request| !request.tools().is_empty())
        .collect();
    assert_eq!(requests[99].body.text().matches("likes shade").count(), 1);
    assert_eq!(requests[99].messages().len(), requests[30].messages().len());
    assert_eq!(texts(&home.json("memory list")), ["the basil likes shade"]);
}
