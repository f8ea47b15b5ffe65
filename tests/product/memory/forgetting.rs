//! A note that is forgotten is gone from searches, from prompts and from the files.

use super::{found, store};
use crate::support::*;

const SECRET: &str = "The spare key is under the zebrafish tank";

#[test]
fn a_dictated_note_goes_with_the_turns_that_told_it() {
    for memory in ["", "backend = 'markdown'", "auto_save = false"] {
        let model = Model::new([say("Noted.")]);
        let home = Home::new(&format!("[memory]\n{memory}\n{}", model.section("custom")));
        let _daemon = home.daemon();
        home.ask("my favourite fruit is the quince");
        model.then([
            call("memory_store", json!({"text": SECRET})),
            say("I will keep the zebrafish in mind."),
        ]);
        home.ask("please keep this: we hid the second one below the zebrafish")["reply"]
            .has("Note");
        model.then([say("The spare key? Under the zebrafish tank.")]);
        home.ask_in("bob", "where do we keep it?");
        let id = &home.json("memory list")[0]["id"];
        home.run(&format!("memory forget {id}")).exits(0);

        assert_eq!(found(&home, "", "zebrafish"), [""; 0]);
        home.nowhere_holds("zebrafish");
        model.then([say("I do not know.")]);
        home.ask("where is the spare key?");
        home.ask_in("bob", "where is the spare key?");
        model.requests()[0].body.has("quince").lacks("zebrafish");
        model.requests()[1].body.lacks("zebrafish");
    }
}

#[test]
fn so_does_one_that_was_typed_at_the_terminal_and_that_a_model_forgets() {
    let keep = call("memory_store", json!({"text": SECRET}));
    let forget = call("memory_forget", json!({"id": 1}));
    let model = Model::new([
        keep,
        say("Kept."),
        forget,
        say("The zebrafish is forgotten."),
    ]);
    let (home, terminal) = (Home::new(&model.section("custom")), Terminal::new());
    let chat = terminal.run(home.command(&["agent"]));
    terminal.expect("\n>");
    for (line, answer) in [
        (format!("remember that {SECRET}"), "Note 1 saved"),
        ("drop that one".into(), "Note 1 forgotten"),
    ] {
        terminal.press(format!("{line}\r"));
        terminal.expect(answer);
    }
    terminal.press("\x04");
    chat.finish().exits(0);
    home.nowhere_holds("zebrafish");
    std::fs::read_to_string(home.file("history"))
        .unwrap()
        .has("drop that one");
}

#[test]
fn a_short_note_takes_no_other_turn_with_it_and_clearing_all_leaves_no_trace() {
    let model = Model::new([say("Noted.")]);
    let home = Home::new(&model.section("custom"));
    let daemon = home.daemon();
    home.ask("the zebrafish look hungry to me");
    home.run(&format!(
        "memory forget {}",
        store(&home, "", "zebrafish")["id"]
    ))
    .exits(0);
    assert_eq!(found(&home, "", "zebrafish").len(), 1);
    home.ask("/clear all");
    home.ask("tell me a joke");
    daemon.end(Signal::TERM).exits(0);
    home.nowhere_holds("zebrafish");
}

#[test]
fn a_password_goes_from_the_turn_before_from_answers_and_from_schedules_but_like_words_stay() {
    let model = Model::new([say("Fine.")]);
    let home = Home::new(&format!(
        "scheduler.trust_clock = 'always'\n{}",
        model.section("custom")
    ));
    let _daemon = home.daemon();
    home.ask("the kitchen tap drips, so a plumber comes");
    home.ask("we chose hunter77x for the wifi, ok?");
    model.then([
        call(
            "memory_store",
            json!({"text": "The home network's password is hunter77x"}),
        ),
        say("Kept."),
    ]);
    home.ask("please keep that for later");
    model.then([say("It is hunter77x.")]);
    home.ask_in("bob", "how do I get online?");
    home.start(&["cron", "add", "every 9h", "write a greeting for the guests"])
        .finish()
        .exits(0);
    home.run("cron run 1").exits(0);
    wait_for(
        || "the run".into(),
        || {
            home.run("cron list")
                .out
                .contains("hunter77x")
                .then_some(())
        },
    );

    for id in [
        home.json("memory list")[0]["id"].clone(),
        store(&home, "", "kitchen plumber")["id"].clone(),
    ] {
        home.run(&format!("memory forget {id}")).exits(0);
    }
    home.run("cron pause 1").exits(0);
    home.nowhere_holds("hunter77x");
    assert_eq!(found(&home, "", "plumber").len(), 1);
}
