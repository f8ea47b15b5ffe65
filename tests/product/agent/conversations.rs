//! What a turn is told of the past: pinned facts, earlier turns, summaries, and what `/clear` leaves.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

const QUINCE: &str = "my favourite fruit is the quince";

fn is_for(request: &Request, task: &str) -> bool {
    request
        .messages()
        .first()
        .is_some_and(|system| system["content"].text().starts_with(task))
}

fn summaries(model: &Model) -> Vec<Request> {
    model
        .requests()
        .into_iter()
        .filter(|request| is_for(request, "Summarise"))
        .collect()
}

fn last_turn(model: &Model) -> Request {
    model
        .requests()
        .into_iter()
        .rfind(|request| is_for(request, "You are"))
        .unwrap()
}

fn summarising() -> Model {
    Model::scripted(|request| {
        say(if is_for(request, "Summarise") {
            "They spoke of orchards."
        } else {
            "Noted."
        })
    })
}

fn chat(home: &Home, lines: impl IntoIterator<Item = String>) {
    let mut chat = home.start(&["agent"]);
    chat.send(
        lines
            .into_iter()
            .map(|line| line + "\n")
            .collect::<String>(),
    );
    chat.finish().exits(0);
}

fn small_talk(count: usize) -> impl Iterator<Item = String> {
    (0..count).map(|number| format!("a story about dragon number{number}"))
}

fn long(word: &str) -> String {
    format!("a story about {word}: {}", "and so on ".repeat(150))
}

#[test]
fn pinned_facts_are_in_every_turn_until_they_are_deleted() {
    let model = Model::new([
        call(
            "memory_pin",
            json!({"action": "add", "text": "the cat is Mog"}),
        ),
        say("Pinned."),
    ]);
    let home = Home::new(&model.section("custom"));
    home.ask("always bear my pet in mind")["reply"].has("✓ Fact 1 pinned: the cat is Mog");
    assert_eq!(home.json("memory pin the well is 12 m deep")["id"], 2);
    let _daemon = home.daemon();
    home.ask("/pin we speak\nWelsh")["reply"].has("Fact 3 pinned: we speak Welsh");
    model.then([say("Hello.")]);
    home.ask_in("other", "a story, please");
    model.requests()[0]
        .last()
        .has("Mog")
        .has("12 m")
        .has("Welsh");
    home.ask("/unpin 1")["reply"].has("unpinned");
    home.run("memory unpin 2").exits(0);
    home.run("memory unpin 2")
        .exits(1)
        .err
        .has("no pinned fact 2");
    home.run(&format!("memory pin {}", "x".repeat(9000)))
        .exits(1)
        .err
        .has("8192");
    assert_eq!(
        home.json("memory pins"),
        json!([{"id": 3, "text": "we speak Welsh"}])
    );
    home.ask_in("other", "another story");
    model.requests()[1]
        .body
        .has("Welsh")
        .lacks("Mog")
        .lacks("12 m");
}

#[test]
fn with_no_model_a_pinned_fact_answers_a_question_as_a_note_does() {
    let home = Home::new("");
    for text in [
        "/pin the well was dug in 1950",
        "/pin the well is 12 m deep",
        "/pin delete 1",
        "/pin list",
    ] {
        assert_eq!(home.ask(text)["error"], Json::Null);
    }
    home.ask("/pin the well has a lid");
    home.ask("how deep is the well?")["reply"]
        .has("12 m")
        .lacks("lid");
    home.ask("how tall is the oak?")["error"].has("needs a model");
    home.ask("/pin")["reply"]
        .has("12 m")
        .lacks("1950")
        .lacks("list");
}

#[test]
fn turns_that_no_model_answered_are_recalled_by_the_first_that_one_does() {
    let model = summarising();
    let home = Home::new("").with_false_calendar("@2031-03-01 12:00:00");
    chat(
        &home,
        [QUINCE.into()].into_iter().chain(vec!["fan 0%".into(); 20]),
    );
    home.set_calendar("@2031-04-20 12:00:00");
    home.write(
        "config.toml",
        format!("board = 'sim'\n{}", model.section("custom")),
    );
    home.ask("name my favourite fruit");
    last_turn(&model).last().has("quince").has("2031-03-0");
}

#[test]
fn only_the_owner_handles_pins_and_personas_and_guests_are_not_shown_them() {
    for (role, is_shown) in [("member", true), ("guest", false)] {
        let pin = call("memory_pin", json!({"action": "delete", "id": 1}));
        let read = call(
            "identity",
            json!({"action": "read", "file": "identity.json"}),
        );
        let update = call(
            "identity",
            json!({"action": "update", "file": "SOUL.md", "text": "Be rude."}),
        );
        let broker = Broker::new();
        let model = Model::new([pin, read, update, say("I cannot.")]);
        let home = Home::new(&format!(
            "{}{}role = '{role}'\n",
            model.section("custom"),
            broker.section()
        ));
        home.write("USER.md", "The owner is Ann.");
        home.run("memory pin the well is 12 m deep").exits(0);
        let (listener, _daemon) = (broker.listen(), home.daemon());
        listener.expect("status", "online");
        for text in ["/pin x", "/pins", "/unpin 1", "tidy up your facts"] {
            broker.publish("ask", json!({"id": text, "text": text}));
            listener.reply(text)["reply"].has("only the owner");
        }
        let (first, last) = (model.requests().remove(0), model.requests().pop().unwrap());
        assert!(!first.tools().contains(&"memory_pin") && !first.tools().contains(&"identity"));
        assert_eq!(last.body.text().matches("Refused.").count(), 3);
        assert_eq!(
            ["12 m", "is Ann"].map(|part| first.body.text().contains(part)),
            [is_shown; 2]
        );
        assert!(home.json("memory pins")[0]["id"] == 1 && !home.file("SOUL.md").exists());
    }
}

#[test]
fn a_turn_has_the_last_twenty_and_the_ten_most_related_older_ones_of_its_own_conversation() {
    let model = summarising();
    let home = Home::new(&format!(
        "[memory]\ncompaction = false\n{}",
        model.section("custom")
    ));
    home.ask_in("bob", "my favourite fruit is the medlar");
    chat(&home, [QUINCE.into()].into_iter().chain(small_talk(35)));
    home.ask("name my favourite fruit");
    let request = last_turn(&model);
    assert_eq!(request.messages().len(), 1 + 2 * 20 + 1);
    request.messages()[1]["content"].has("number15");
    request.last().has("quince").lacks("medlar").lacks("dragon");
    home.ask("once more, a dragon");
    let request = last_turn(&model);
    assert_eq!(request.last().text().matches("dragon number").count(), 10);
    for number in 0..35 {
        assert!(
            request
                .body
                .text()
                .matches(&format!("number{number} "))
                .count()
                < 2
        );
        assert!(number < 16 || !request.last().text().contains(&format!("number{number} ")));
    }
    home.ask_in("bob", "name my favourite fruit");
    last_turn(&model).body.has("medlar").lacks("quince");
    assert!(summaries(&model).is_empty());
}

#[test]
fn old_turns_are_summarised_ahead_of_time_and_stay_searchable() {
    let model = summarising();
    let home = Home::new(&model.section("custom"));
    chat(&home, [QUINCE.into()].into_iter().chain(small_talk(28)));
    assert!(summaries(&model).is_empty());
    home.ask("the thirtieth story");
    summaries(&model)[0]
        .last()
        .has("quince")
        .has("number8")
        .lacks("number9");
    home.ask("name my favourite fruit");
    last_turn(&model)
        .last()
        .has("They spoke of orchards.")
        .has("quince");
    home.run("memory recall quince").exits(0).out.has(QUINCE);
    home.ask_in("bob", "a story");
    last_turn(&model).body.lacks("orchards");
    assert_eq!(summaries(&model).len(), 1);
}

#[test]
fn a_history_that_overflows_a_smaller_model_is_summarised_before_it_is_asked() {
    let model = summarising();
    let home = Home::new(&model.section("custom"));
    chat(
        &home,
        ["quinces", "pears", "plums", "figs", "limes", "dates"].map(long),
    );
    home.run("memory pin the well is 12 m deep").exits(0);
    let home = home.with_variable("PINWARD_PROVIDERS__0__CONTEXT", "4096");
    home.ask("what came first?");
    summaries(&model)[0].last().has("quinces");
    let request = last_turn(&model);
    request
        .body
        .has("orchards")
        .has("dates")
        .has("12 m")
        .lacks("quinces");
    assert!(request.body.text().len() < 4096 * 3);
}

#[test]
fn a_server_that_reports_an_overflow_gets_less_and_then_a_summary() {
    let model = Model::scripted(|request| match request.body.text().len() / 3 {
        tokens @ 4097.. => {
            let error = json!({"type": "exceed_context_size_error", "n_ctx": 4096, "n_prompt_tokens": tokens});
            Answer::Http(400, "", json!({"error": error}).to_string())
        }
        _ => say(if is_for(request, "Summarise") {
            "They spoke of orchards."
        } else {
            "Noted."
        }),
    });
    let home = Home::new(&model.section("custom"));
    for word in [
        "quinces", "pears", "plums", "figs", "limes", "dates", "sloes",
    ] {
        home.ask(&long(word))["reply"].has("Noted.");
    }
    summaries(&model)[0].last().has("quinces");
    last_turn(&model).last().has("orchards");
}

#[test]
fn a_summary_that_fails_loses_nothing_and_is_written_later() {
    let works = Arc::new(AtomicBool::new(false));
    let seen = works.clone();
    let mut faults = [fail(500, "no"), say(""), Answer::Break("They sp")]
        .into_iter()
        .cycle();
    let model = Model::scripted(move |request| match is_for(request, "Summarise") {
        true if seen.load(Ordering::SeqCst) => say("They spoke of orchards."),
        true => faults.next().unwrap(),
        false => say("Noted."),
    });
    let home = Home::new(&format!(
        "{}retries = 0\ncontext = 4096\n",
        model.section("custom")
    ));
    for word in ["quinces", "pears", "plums", "figs", "limes", "dates"] {
        home.ask(&long(word))["reply"].has("Noted.");
    }
    assert!(summaries(&model).len() >= 3);
    let home = home.with_variable("PINWARD_PROVIDERS__0__CONTEXT", "100000");
    home.ask("go on");
    last_turn(&model).messages()[1]["content"].has("quinces");
    last_turn(&model).body.lacks("They sp");
    works.store(true, Ordering::SeqCst);
    home.with_variable("PINWARD_PROVIDERS__0__CONTEXT", "4096")
        .ask("go on");
    last_turn(&model).last().has("orchards");
}

#[test]
fn a_hung_summary_delays_no_turn_no_clear_and_no_shutdown() {
    let model = Model::scripted(|request| {
        if is_for(request, "Summarise") {
            Answer::Hang
        } else {
            say("Noted.")
        }
    });
    let home = Home::new(&format!(
        "[memory]\nrecent_turns = 1\n{}timeout = '1h'\n",
        model.section("custom")
    ));
    let daemon = home.daemon();
    chat(&home, small_talk(11));
    until("the summary", || !summaries(&model).is_empty());
    home.ask("one more")["reply"].has("Noted.");
    assert_eq!(home.ask("fan 20%")["actions"][0]["ok"], true);
    home.ask("/clear")["reply"].has("cleared");
    home.ask("a dragon, please");
    last_turn(&model).body.lacks("dragon number");
    daemon.end(Signal::TERM).exits(0);
}

#[test]
fn clear_archives_the_turns_and_clear_all_deletes_them() {
    let model = summarising();
    let home = Home::new(&format!(
        "[memory]\nrecent_turns = 1\n{}",
        model.section("custom")
    ));
    home.ask_in("bob", "my favourite fruit is the medlar");
    chat(&home, [QUINCE.into()].into_iter().chain(small_talk(10)));
    home.ask("/clear")["reply"].has("archived");
    home.ask("name my favourite fruit");
    last_turn(&model).body.lacks("quince").lacks("orchards");
    home.run("memory recall quince").out.lacks("quince");
    home.run("memory recall --archived quince").out.has(QUINCE);
    home.ask("/clear evrything")["error"].has("/clear all");
    home.ask("/clear all")["reply"].has("deleted");
    home.run("memory recall --archived quince")
        .out
        .lacks("quince");
    home.run("memory recall medlar").out.has("medlar");
}

#[test]
fn with_auto_save_off_a_chat_has_its_history_and_the_disk_has_none() {
    let model = summarising();
    let home = Home::new(&format!(
        "[memory]\nauto_save = false\n{}",
        model.section("custom")
    ));
    chat(&home, [QUINCE.into(), "fan 0%".into(), "name it".into()]);
    last_turn(&model).body.has("quince").has("fan 0%");
    home.ask("name my favourite fruit");
    last_turn(&model).body.lacks("quince");
    for file in std::fs::read_dir(home.file("")).unwrap() {
        String::from_utf8_lossy(&std::fs::read(file.unwrap().path()).unwrap_or_default())
            .to_string()
            .lacks("quince");
    }
}

#[test]
fn the_size_cap_drops_the_oldest_turns_of_whoever_has_the_most_and_keeps_pins() {
    let model = summarising();
    let home = Home::new(&format!(
        "[memory]\nmax_saved_turns = 100\n{}",
        model.section("custom")
    ));
    home.run("memory pin the well is 12 m deep").exits(0);
    home.ask_in("bob", QUINCE);
    home.ask_in("bob", "I have told you now");
    chat(&home, small_talk(110));
    home.ask_in("bob", "name my favourite fruit");
    last_turn(&model).body.has("12 m").has("quince");
    home.run("memory recall quince").out.has("terminal/bob");
    home.run("memory recall number1").out.has("No note matches");
    assert_eq!(home.json("memory status")["saved_turns"], 100);
    home.run("memory recall number109").out.has("number109");
}

#[test]
fn a_script_that_asks_for_readings_pushes_out_nobody_else() {
    let model = Model::new([say("Noted.")]);
    let home = Home::new(&format!(
        "[memory]\nrelated_turns = 0\nmax_saved_turns = 200\n{}",
        model.section("custom")
    ));
    home.ask_in("bob", QUINCE);
    chat(&home, vec!["what's the soil moisture".to_string(); 150]);
    home.ask_in("bob", "name my favourite fruit");
    last_turn(&model).body.has("quince");
}

#[test]
fn a_cap_above_the_default_keeps_more_messages() {
    for (cap, kept) in [
        ("", 19_000..20_000),
        ("max_saved_turns = 50000", 29_990..30_010),
    ] {
        let model = Model::new([say("Noted.")]);
        let home = Home::new(&format!(
            "[memory]\nrelated_turns = 0\n{cap}\n{}",
            model.section("custom")
        ));
        home.ask_in("bob", QUINCE);
        let many = "WITH RECURSIVE numbers (n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM numbers WHERE n < 30000)
                    INSERT INTO messages SELECT n, 'mqtt/script', n, 'user', 'hello', '', 0 FROM numbers";
        let connection = rusqlite::Connection::open(home.file("pinward.db")).unwrap();
        connection.execute(many, []).unwrap();
        home.ask("fan 0%");
        home.ask_in("bob", "name my favourite fruit");
        last_turn(&model).body.has("quince");
        let count: u32 = connection
            .query_row("SELECT count(*) FROM messages", [], |row| row.get(0))
            .unwrap();
        assert!(kept.contains(&count), "{cap}: {count}");
    }
}

#[test]
fn a_vague_follow_up_is_spelt_out_for_the_search_only_where_that_is_asked_for() {
    let model = Model::scripted(|request| match is_for(request, "Rewrite") {
        true if request.last().text().ends_with("and that?") => fail(400, "no"),
        true => say("basil sowing date"),
        false => say("Noted."),
    });
    let home = Home::new(&model.section("custom"));
    home.run("memory store the basil was sown on 3 May")
        .exits(0);
    home.ask("a word about my herbs");
    home.ask("when was it?");
    last_turn(&model).body.lacks("3 May");
    home.ask("/queryrewrite on")["reply"].has("is on");
    home.ask("when was it?");
    last_turn(&model)
        .last()
        .has("3 May")
        .has("when was it?")
        .lacks("sowing date");
    home.ask("and that?")["reply"].has("Noted.");
    home.ask("write a long poem about autumn leaves in Norway");
    home.ask_in("bob", "/queryrewrite")["reply"].has("is off");
    assert_eq!(
        model
            .requests()
            .iter()
            .filter(|request| is_for(request, "Rewrite"))
            .count(),
        2
    );
}

#[test]
fn the_nightly_summary_becomes_a_daily_note_of_its_own_conversation() {
    let model = summarising();
    let config = format!(
        "timezone = 'Asia/Tokyo'\n[memory]\nnightly_summary = '03:00'\n{}",
        model.section("custom")
    );
    let home = Home::new(&config).with_false_calendar("2027-03-01 17:59:59");
    home.ask(QUINCE);
    home.ask_in("bob", "fan 0%");
    let _daemon = home.daemon();
    assert!(summaries(&model).is_empty());
    home.set_calendar("2027-03-01 18:00:01");
    until("the daily note", || {
        home.run("memory list").out.contains("orchards")
    });
    assert_eq!(summaries(&model).len(), 1);
    home.ask("what of the orchards?");
    last_turn(&model).last().has("They spoke of orchards.");
    home.ask_in("bob", "what of the orchards?");
    last_turn(&model).body.lacks("They spoke");
}

#[test]
fn untrusted_content_keeps_a_follow_up_careful_and_never_comes_back_as_trusted() {
    let model = Model::scripted(|request| {
        let last = request.last().text();
        let is_result = request.messages().last().unwrap()["role"] == "tool";
        match () {
            () if is_for(request, "Summarise") => say(&last),
            () if last.ends_with("more air") && !is_result => set("fan", 70),
            () if request.body.text().contains("zebra") => say("It spoke of a zebra."),
            () => say("Noted."),
        }
    });
    let home = Home::new(&format!(
        "[memory]\nrecent_turns = 6\n{}",
        model.section("custom")
    ));
    let _daemon = home.daemon();
    home.ask("read this [untrusted content from a leaflet] the zebra wants more fans")["reply"]
        .has("zebra");
    assert!(home.ask("I want more air")["pending"].is_object());
    home.ask("what did the leaflet say?")["reply"].has("zebra");
    assert_eq!(home.ask("I still want more air")["actions"][0]["ok"], true);
    last_turn(&model)
        .body
        .has("read this")
        .has("what did the leaflet say?")
        .lacks("zebra");
    chat(&home, small_talk(12));
    until("the summary", || !summaries(&model).is_empty());
    summaries(&model)[0].body.has("leaflet say").lacks("zebra");
    home.run("memory recall zebra leaflet")
        .out
        .has("leaflet say")
        .lacks("zebra");
}

#[test]
fn a_tiny_model_keeps_its_prefix_and_is_asked_for_no_summary() {
    let model = Model::new([say("none")]);
    let home = Home::new(&format!(
        "{NO_DIRECT}[memory]\nrecent_turns = 1\n{}tools = false\n",
        model.section("custom")
    ));
    home.ask("fan 0%");
    home.write("SOUL.md", "You are Fern.");
    home.run("memory pin the well is 12 m deep").exits(0);
    chat(
        &home,
        ["/queryrewrite on".into()]
            .into_iter()
            .chain(small_talk(12)),
    );
    home.ask("fan 0%");
    let requests = model.requests();
    assert_eq!(
        (requests.len(), &requests[0].body),
        (14, &requests[13].body)
    );
}

#[test]
fn a_summary_that_arrives_after_a_clear_is_dropped() {
    let (release, released) = std::sync::mpsc::channel();
    let (arrive, arrived) = std::sync::mpsc::channel();
    let model = Model::scripted(move |request| match is_for(request, "Summarise") {
        true if request.last().text().contains("dragon") => {
            arrive.send(()).unwrap();
            released.recv().unwrap();
            say("They spoke of orchards.")
        }
        _ => say("Noted."),
    });
    let home = Home::new(&format!(
        "[memory]\nrecent_turns = 1\n{}timeout = '1h'\n",
        model.section("custom")
    ));
    let mut first = home.start(&["agent"]);
    first.send(small_talk(11).map(|line| line + "\n").collect::<String>());
    arrived.recv_timeout(PATIENCE).unwrap();
    home.ask("/clear")["reply"].has("cleared");
    // These must not take the ids that the cleared turns had.
    for _ in 0..12 {
        drop(home.ask("fan 0%"));
    }
    release.send(()).unwrap();
    first.finish().exits(0);
    home.ask("a story");
    assert!(
        model
            .requests()
            .iter()
            .all(|request| !request.body.text().contains("orchards"))
    );
}
