//! What every back end must do, checked through the real binary. Each back end's test passes its part of the config.

use super::stubs::{Embedder, EmbedderMode};
use super::{found, store, texts};
use crate::support::*;

const AWKWARD: [&str; 5] = [
    "first line\n\n- a bullet\n  indented\r\n# a heading",
    "it's \"quoted\"; DROP TABLE notes; -- $1 \\ {a,b} %_",
    "a comment <!-- {\"id\":1,\"scope\":\"x\"} -->",
    "厨房的温度传感器接在四号引脚",
    "Die Gießkanne hängt am Café 🌿",
];

fn id(note: &Json) -> i64 {
    note["id"].as_i64().unwrap()
}

/// For a back end that keeps nothing, `keeps` is false: it must then say so, and answer all else as an empty one does.
pub fn check(sections: &str, keeps: bool) {
    let model = Model::new([say("Hello.")]);
    let home = Home::new(&format!(
        "{}[memory]\nmax_notes = 700\nmax_saved_turns = 3\n{sections}",
        model.section("custom")
    ));
    let daemon = home.daemon();
    starts_empty(&home);
    if !keeps {
        home.run("memory store the basil likes sun")
            .exits(1)
            .err
            .has("memory.backend");
        home.ask("how is the basil?")["reply"].has("Hello.");
        return starts_empty(&home);
    }
    keeps_text_as_it_is(&home);
    ranks_by_words(&home);
    archives_and_forgets(&home);
    drops_only_old_turns(&home);
    let before = home.run("memory export").exits(0).out;
    daemon.end(Signal::KILL);
    assert_eq!(home.run("memory export").exits(0).out, before);
    let _daemon = home.daemon();
    filters_before_it_ranks(&home);
    keeps_senders_apart(&home, &model);
    refuses_notes_at_the_limit(&home);
}

fn starts_empty(home: &Home) {
    assert_eq!(
        (home.json("memory list"), home.json("memory recall basil")),
        (json!([]), json!([]))
    );
    assert_eq!(home.run("memory export").exits(0).out, "");
    for line in ["memory forget 1", "memory archive 1"] {
        home.run(line).exits(1).err.has("there is no note 1");
    }
    assert_eq!(home.json("memory status")["notes"], 0);
}

fn keeps_text_as_it_is(home: &Home) {
    let notes = AWKWARD.map(|text| store(home, "", text));
    assert_eq!(texts(&home.json("memory list")), AWKWARD);
    assert_eq!(texts(&home.json("memory list --limit 2")), AWKWARD[3..]);
    assert_eq!(
        AWKWARD.map(|text| store(home, "", text)),
        notes,
        "the same text is the same note"
    );
    let elsewhere = store(home, "--category recipes --scope mqtt/a'-->b", AWKWARD[0]);
    assert_eq!(
        (&elsewhere["category"], &elsewhere["scope"]),
        (&json!("recipes"), &json!("mqtt/a'-->b"))
    );
    assert!(id(&elsewhere) > id(&notes[4]));
    assert_eq!(
        home.json("memory list --category recipes"),
        json!([elsewhere])
    );
    store(home, "--category daily", &"x".repeat(4096));
}

fn ranks_by_words(home: &Home) {
    let notes = [
        "pump-2 runs on 3.3V",
        "the pump in the pond is older than the shed, the fence and the gate",
        "the pond is deep",
    ];
    for text in notes.iter() {
        drop(store(home, "", text));
    }
    for query in [
        "3.3V",
        "pump-2",
        "where are the pumps",
        "pump AND",
        "\"pump",
        "NEAR(pump",
        "pump*^",
    ] {
        assert_eq!(found(home, "", query)[0], notes[0], "{query}");
    }
    assert_eq!(found(home, "--limit 1", "pond pump"), [notes[1]]);
    for (query, index) in [
        ("温度", 3),
        ("厨房的温度是多少", 3),
        ("温", 3),
        ("脚", 3),
        ("CAFE", 4),
        ("ha\u{308}ngt", 4),
        ("drop", 1),
    ] {
        assert_eq!(found(home, "", query), [AWKWARD[index]], "{query}");
    }
    for query in ["what's on?", "", "\"", "\u{301}", "zebra"] {
        assert_eq!(found(home, "", query), [""; 0], "{query}");
    }
}

fn archives_and_forgets(home: &Home) {
    let (text, none) = ("the mint likes shade", [""; 0]);
    let note = id(&store(home, "", text));
    home.run(&format!("memory archive {note}")).exits(0);
    assert_eq!(
        (found(home, "", "mint"), found(home, "--archived", "mint")),
        (vec![], vec![text.into()])
    );
    home.json("memory list").lacks(text);
    home.run(&format!("memory unarchive {note}")).exits(0);
    assert_eq!(found(home, "", "mint"), [text]);
    home.run(&format!("memory archive {note}")).exits(0);
    assert_eq!(
        (id(&store(home, "", text)), found(home, "", "mint").len()),
        (note, 1),
        "saying it again revives it"
    );
    home.run(&format!("memory forget {note}")).exits(0);
    assert_eq!(found(home, "", "mint"), none);
    assert!(
        id(&store(home, "", text)) > note,
        "an id is never given twice"
    );
}

fn drops_only_old_turns(home: &Home) {
    let notes = home.json("memory list");
    for turn in 1..=5 {
        store(
            home,
            "--category conversation --scope mqtt/old",
            &format!("turn {turn}"),
        );
    }
    assert_eq!(
        texts(&home.json("memory list --category conversation")),
        ["turn 3", "turn 4", "turn 5"]
    );
    assert_eq!(home.json("memory list"), notes);
}

/// The notes that the filter excludes are newer and better matches, and more than any back end ranks at once.
fn filters_before_it_ranks(home: &Home) {
    let mine = "the tomatoes by the north wall need a longer stake this year";
    let rare = "one quince";
    store(home, "--scope terminal/anna", mine);
    store(home, "--scope terminal/ben", rare);
    let line = |number| {
        json!({"text": format!("tomatoes {number}"), "scope": "terminal/ben"}).to_string() + "\n"
    };
    home.write("many.jsonl", (0..600).map(line).collect::<String>());
    assert_eq!(
        home.json(&format!(
            "memory import {}",
            home.file("many.jsonl").display()
        ))["imported"],
        600
    );
    for query in ["tomatoes", "tomatoes quince"] {
        assert_eq!(found(home, "--scope terminal/anna", query), [mine]);
    }
    assert_eq!(
        found(home, "--scope terminal/ben --limit 20", "tomatoes quince").len(),
        20
    );
    assert_eq!(
        found(home, "--scope terminal/ben", "tomatoes quince")[0],
        rare
    );
    assert_eq!(
        home.json("memory list --scope terminal/ben")
            .as_array()
            .unwrap()
            .len(),
        601
    );
}

fn keeps_senders_apart(home: &Home, model: &Model) {
    let secret = id(&store(
        home,
        "--category conversation --scope terminal/anna",
        "the locker code is 4711",
    ));
    store(home, "", "the lockers are in the hall");
    for (sender, sees) in [("ben", false), ("anna", true)] {
        model.then([
            call("memory_recall", json!({"query": "locker"})),
            call("memory_forget", json!({"id": secret})),
            say("Done."),
        ]);
        home.ask_in(sender, "what do you know about my locker?");
        let shown = model
            .requests()
            .iter()
            .map(|request| request.body.text())
            .collect::<String>();
        assert_eq!(
            shown.has("in the hall").contains("4711"),
            sees,
            "{sender}: {shown}"
        );
    }
}

fn refuses_notes_at_the_limit(home: &Home) {
    let oldest = home.json("memory list")[0].clone();
    home.write(
        "more.jsonl",
        (0..100)
            .map(|number| format!("{{\"text\": \"more {number}\"}}\n"))
            .collect::<String>(),
    );
    home.run(&format!(
        "memory import {}",
        home.file("more.jsonl").display()
    ))
    .exits(1)
    .err
    .has("were added")
    .has("max_notes");
    home.run("memory store one too many")
        .exits(1)
        .err
        .has("the limit of 700 notes");
    assert_eq!(
        (
            &home.json("memory status")["notes"],
            &home.json("memory list")[0]
        ),
        (&json!(700), &oldest)
    );
    store(home, "--category conversation", "a turn is still saved");
}

/// For the back ends that keep vectors.
pub fn check_vectors(sections: &str) {
    let embedder = Embedder::start();
    let home = Home::new(&format!("[memory]\n{sections}{}", embedder.section()));
    let (car, dog) = ("the car is in the barn", "our dog sleeps upstairs");
    embedder.set(EmbedderMode::Answers(
        503,
        json!({"error": {"message": "Loading model"}}),
    ));
    let _daemon = home.daemon();
    let [car_id, _] = [car, dog].map(|text| id(&store(&home, "", text)));
    assert_eq!(
        (found(&home, "", "barn"), found(&home, "", "automobile")),
        (vec![car.into()], vec![])
    );
    assert_eq!(home.json("memory status")["unembedded"], 2);
    home.await_status("Loading model");

    embedder.set(EmbedderMode::Healthy);
    assert_eq!(found(&home, "", "automobile"), [car]);
    assert_eq!(
        found(&home, "", "puppy barn"),
        [dog, car],
        "meaning counts for more than words"
    );
    assert_eq!(home.json("status")["problems"], json!([]));
    store(&home, "--scope terminal/anna", "my physician is Dr Okafor");
    assert_eq!(
        (
            found(&home, "--scope terminal/anna", "doctor").len(),
            found(&home, "--scope terminal/ben", "doctor").len()
        ),
        (1, 0)
    );

    // The new model's "vehicle" lies where the old one's "dog" did.
    embedder.swap_model();
    assert_eq!(found(&home, "", "vehicle"), [car]);
    assert_eq!(
        (
            embedder.times_asked(dog) > 1,
            found(&home, "", "puppy barn")[0].as_str()
        ),
        (true, dog)
    );

    home.run(&format!("memory archive {car_id}")).exits(0);
    assert_eq!(
        (
            found(&home, "", "vehicle"),
            found(&home, "--archived", "vehicle")
        ),
        (vec![], vec![car.into()])
    );
    home.run(&format!("memory forget {car_id}")).exits(0);
    assert_eq!(
        (
            found(&home, "--archived", "vehicle"),
            found(&home, "", "hound")
        ),
        (vec![], vec![dog.into()])
    );
    assert_eq!(home.json("memory embed")["unembedded"], 0);
}

#[test]
fn sqlite() {
    check("", true);
    check_vectors("");
}

#[test]
fn markdown() {
    check("backend = 'markdown'\n", true);
}

#[test]
fn none() {
    check("backend = 'none'\n", false);
}
