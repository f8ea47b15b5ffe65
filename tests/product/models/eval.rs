//! `pinward eval`, and the scores that the project's own sets must keep.

use crate::support::*;

pub fn set_path(name: &str) -> String {
    format!("{}/eval/{name}.json", env!("CARGO_MANIFEST_DIR"))
}

fn eval(home: &Home, set: Json) -> RunResult {
    home.write("set.json", set.to_string());
    home.start(&["eval", home.file("set.json").to_str().unwrap()])
        .finish()
}

#[test]
fn with_no_model_every_set_keeps_its_score_and_nothing_is_switched_wrongly() {
    for (name, least) in [
        ("aquarium", "95"),
        ("brewery", "95"),
        ("house", "95"),
        ("workshop", "95"),
        ("henhouse", "93"),
        ("campervan", "88"),
    ] {
        Home::empty()
            .start(&["eval", "--at-least", least, &set_path(name)])
            .finish()
            .exits(0)
            .out
            .has(" 0 wrong actuations");
    }
}

#[test]
fn a_case_is_judged_by_what_the_devices_did() {
    let cases = json!([
        {"say": "pump on for 20s", "after": {"pump": "on"}, "for_s": 20},
        {"say": "press the feeder", "after": {"feeder": "press"}},
        {"say": "soil?", "before": {"soil": 61}, "after": {}, "reply": "\\b61%"},
        {"say": "soil?", "after": {}, "reply": "61"},
        {"say": "pump on", "after": {"pump": "on"}, "for_s": 20},
        {"say": "fan 30%", "after": {"fan": 40}},
        {"say": "fan up", "before": {"fan": 30}, "after": {"fan": "higher"}},
        {"say": "fan off", "before": {"fan": 30}, "after": {"fan": "lower"}},
    ]);
    let ran = eval(&Home::new(""), json!({"cases": cases})).exits(1);
    ran.out
        .has("miss  \"soil?\"")
        .has("miss  \"pump on\"")
        .has("wrong \"fan 30%\"")
        .has("wrong \"fan off\"")
        .has("4/8 right (50%), 2 wrong");
}

#[test]
fn it_leaves_the_running_daemon_and_its_notes_alone() {
    let home = Home::new("");
    let _daemon = home.daemon();
    home.run("set fan 70").exits(0);
    let cases = ["fan off", "remember the milk", "emergency stop"]
        .map(|say| json!({"say": say, "after": {}}));
    eval(&home, json!({"cases": cases})).exits(0);
    assert_eq!(
        [
            home.value("fan"),
            home.json("memory list"),
            home.json("status")["estop"].clone()
        ],
        [json!(70), json!([]), json!(false)]
    );
}

#[test]
fn a_mistake_in_a_set_is_named_with_its_remedy() {
    let home = Home::new("");
    for (set, message) in [
        (json!([]), "must be a JSON object"),
        (json!({"cases": []}), "has no cases"),
        (
            json!({"cases": [{"say": "x", "aftre": {}}]}),
            "case 1: unknown key \"aftre\"; did you mean \"after\"?",
        ),
        (
            json!({"cases": [{"say": "x"}]}),
            "\"after\" must be an object",
        ),
        (
            json!({"cases": [{"say": "x", "after": {"pmup": "on"}}]}),
            "did you mean \"pump\"?",
        ),
        (
            json!({"cases": [{"say": "x", "after": {"fan": 140}}]}),
            "out of range",
        ),
        (
            json!({"cases": [{"say": "x", "after": {}, "reply": "a+"}]}),
            "+ is not supported",
        ),
        (
            json!({"devices": {"a": {"kind": "switch", "nmae": "A"}}, "cases": []}),
            "did you mean \"name\"?",
        ),
    ] {
        eval(&home, set).exits(2).err.has("set.json").has(message);
    }
    home.run("eval missing.json")
        .exits(2)
        .err
        .has("missing.json: cannot be read");
}
