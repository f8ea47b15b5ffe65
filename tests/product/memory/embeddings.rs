//! The embedder: its faults, its cache, and the real MiniLM.

use std::process::Command;

use super::stubs::{Embedder, EmbedderMode};
use super::{found, store};
use crate::support::*;

const CAR: &str = "the car is in the barn";

#[test]
fn notes_from_before_there_was_an_embedder_are_embedded_on_a_reload() {
    let (embedder, home) = (Embedder::start(), Home::new(""));
    let _daemon = home.daemon();
    store(&home, "", CAR);
    assert_eq!(found(&home, "", "automobile"), [""; 0]);
    home.run("memory embed")
        .exits(1)
        .err
        .has("[memory.embeddings]");
    let reload = |memory: &str| {
        home.write(
            "config.toml",
            format!("board = 'sim'\n[memory]\n{memory}\n{}", embedder.section()),
        );
        home.run("reload").exits(0);
    };
    reload("");
    until("the note to be embedded unasked", || {
        embedder.times_asked(CAR) == 1
    });
    store(&home, "", "our dog sleeps upstairs");
    found(&home, "", "puppy barn")[0].has("dog");
    reload("vector_weight = 0.1\nkeyword_weight = 0.9");
    assert_eq!(found(&home, "", "puppy barn")[0], CAR);
    home.run("doctor").out.has("tiny (60 dimensions)");
}

#[test]
fn with_no_daemon_a_model_that_changed_between_commands_is_noticed() {
    let embedder = Embedder::start();
    let home = Home::new(&embedder.section());
    store(&home, "", CAR);
    store(&home, "", "our dog sleeps upstairs");
    assert_eq!(
        (embedder.times_asked(CAR), found(&home, "", "vehicle")),
        (1, vec![CAR.into()])
    );
    embedder.swap_model();
    assert_eq!(
        (found(&home, "", "vehicle"), embedder.times_asked(CAR)),
        (vec![CAR.into()], 2)
    );
}

#[test]
fn the_queries_used_least_recently_leave_the_cache() {
    let embedder = Embedder::start();
    let home = Home::new(&format!("{}cache = 2\n", embedder.section()));
    let _daemon = home.daemon();
    for query in ["car", "dog", "car", "herb", "car", "dog"] {
        found(&home, "", query);
    }
    assert_eq!(
        ["car", "dog", "herb"].map(|query| embedder.times_asked(query)),
        [1, 2, 1]
    );
}

#[test]
fn a_hung_embedder_holds_up_no_store_and_only_one_search() {
    let (embedder, model) = (Embedder::start(), Model::new([say("In the barn.")]));
    embedder.set(EmbedderMode::Hung);
    // This timeout is longer than any test waits, so the test fails if storing a note waits for the embedder.
    let patient = Home::new(&embedder.section_with("10m"));
    let daemon = patient.daemon();
    store(&patient, "", CAR);
    daemon.end(Signal::TERM).exits(0);

    let home = Home::new(&format!(
        "{}{}",
        model.section("custom"),
        embedder.section_with("1s")
    ));
    let _daemon = home.daemon();
    store(&home, "", CAR);
    home.ask("what is in the barn?");
    model.requests()[0].body.has(CAR);
    assert_eq!(
        (
            found(&home, "--category core", "barn door"),
            embedder.times_asked("barn door")
        ),
        (vec![CAR.into()], 0)
    );
    home.await_status("does not answer in time");
    embedder.set(EmbedderMode::Healthy);
    until("the embedder to be used again", || {
        found(&home, "--category core", "automobile") == [CAR]
    });
}

#[test]
fn a_note_that_is_too_long_for_the_model_is_cut_and_blocks_no_other() {
    let embedder = Embedder::start();
    let home = Home::new(&embedder.section());
    let long = format!("our dog{}", " é".repeat(1300));
    home.write(
        "notes.jsonl",
        format!("{}\n{}\n", json!({"text": CAR}), json!({"text": long})),
    );
    home.run(&format!(
        "memory import {}",
        home.file("notes.jsonl").display()
    ))
    .exits(0);
    assert_eq!(
        (found(&home, "", "puppy"), found(&home, "", "vehicle")),
        (vec![long], vec![CAR.into()])
    );
}

#[test]
fn a_bad_answer_is_explained_and_the_words_still_find_the_note() {
    let embedder = Embedder::start();
    let home = Home::new(&embedder.section());
    let vectors =
        |one: Json, other: Json| json!({"data": [{"embedding": one}, {"embedding": other}]});
    for (status, answer, remedy) in [
        (
            401,
            json!({"error": {"message": "embedding-key is wrong"}}),
            "api_key",
        ),
        (
            501,
            json!({"error": {"message": "not supported"}}),
            "--embedding",
        ),
        (500, json!("broken"), "broken"),
        (200, json!("<html>"), "one vector for each"),
        (200, vectors(json!([]), json!([])), "one vector for each"),
        (
            200,
            vectors(json!([1, 2]), json!([1])),
            "one vector for each",
        ),
        (
            200,
            vectors(json!([1, null]), json!([1, 1e300])),
            "one vector for each",
        ),
    ] {
        embedder.set(EmbedderMode::Answers(status, answer));
        store(&home, "", CAR);
        let ran = home.run("memory recall barn").exits(0);
        ran.out.has(CAR);
        ran.err.has(remedy).lacks("embedding-key");
    }
    home.run("memory embed").exits(1);
    home.run("doctor").exits(1).out.has("✗ embeddings");
}

#[test]
fn a_failing_embedder_is_reported_once() {
    let embedder = Embedder::start();
    embedder.set(EmbedderMode::Answers(503, json!({"error": "out of order"})));
    let home = Home::new(&embedder.section());
    let _daemon = home.daemon();
    store(&home, "", CAR);
    until("the alert", || {
        home.json("status")["alerts"]
            .text()
            .contains("out of order")
    });
    for (command, line) in [("status", "problem "), ("doctor", "✗ embeddings")] {
        let report = home.run(command).out;
        assert_eq!(
            report.has(line).matches("out of order").count(),
            1,
            "{report}"
        );
    }
}

#[test]
fn minilm_on_llama_server_finds_notes_that_share_no_word_with_the_question() {
    let (program, model) = Llama::paths_for(&["embedding"]);
    let flags = "--embedding --host 127.0.0.1 --port 0 -np 1 -t 1";
    let server = Process::start(
        Command::new(program)
            .args(["-m", &model])
            .args(flags.split(' ')),
    );
    let url = Llama::await_url(&server);
    let home = Home::new(&format!(
        "[memory.embeddings]\nurl = '{url}'\ntimeout = '60s'\n"
    ));
    let notes = [
        "The dog gets his tablets at eight",
        "Our car is due for inspection in March",
        "The basil was sown on 3 May",
    ];
    for text in notes.iter() {
        drop(store(&home, "", text));
    }
    // More tokens than the model can read.
    store(&home, "", &"7 q, ".repeat(800));
    until("all to be embedded", || home.run("memory embed").code == 0);
    for (query, note) in [
        "medicine for the puppy",
        "vehicle service date",
        "planting herbs",
    ]
    .iter()
    .zip(notes)
    {
        assert_eq!(found(&home, "", query)[0], note);
    }
    assert_eq!(found(&home, "", "who wrote Hamlet?"), [""; 0]);
}
