//! Tool calls as small models really write them.

use crate::support::*;

struct Rig {
    home: Home,
    _daemon: Process,
    model: Model,
}

impl Rig {
    fn new() -> Self {
        let model = Model::new([say("")]);
        let home = Home::new(&format!("{NO_DIRECT}{}", model.section("custom")));
        Self {
            _daemon: home.daemon(),
            home,
            model,
        }
    }

    /// From all outputs off, a turn in which the model gives `answer` and then closes.
    fn turn(&self, answer: Answer) -> Json {
        self.home.run("safe").exits(0);
        self.model.then([answer, say("That is all.")]);
        self.home.ask("see to it")
    }

    fn result(&self) -> Json {
        self.model.requests()[1].last().clone()
    }
}

fn whole_call(id: &str, arguments: Json) -> Json {
    json!({"id": id, "function": {"name": "device_set", "arguments": arguments}})
}

#[test]
fn arguments_may_be_an_object_or_a_string_and_ids_may_be_empty_or_reused() {
    let rig = Rig::new();
    for id in ["", "call_0", "call_0"] {
        let fan = json!({"device": "fan", "value": 30});
        let pump = json!({"device": "pump", "value": "on"});
        rig.turn(Answer::Whole(
            json!({"tool_calls": [whole_call(id, fan), whole_call(id, pump.text().into())]}),
            "tool_calls",
        ));
        assert_eq!(
            [rig.home.value("fan"), rig.home.value("pump")],
            [json!(30), json!("on")]
        );
    }
}

#[test]
fn cut_off_arguments_run_nothing_and_repairs_are_bounded() {
    let rig = Rig::new();
    let cut =
        json!({"tool_calls": [whole_call("a", r#"{"device":"pump","value":"on","for":3"#.into())]});
    rig.model.then([Answer::Whole(cut, "length")]);
    rig.home.ask("water for 30 seconds")["reply"]
        .has("not valid")
        .has("Nothing was switched");
    rig.result().has("Error");
    assert_eq!(
        (rig.model.requests().len(), rig.home.value("pump")),
        (4, json!("off"))
    );
}

#[test]
fn a_call_in_the_text_runs_unless_it_is_quoted() {
    let rig = Rig::new();
    let written = r#"{"name":"device_set","parameters":{"device":"pump","value":"on"}}"#;
    let forms = [
        (written.to_string(), "on"),
        (format!("<tool_call>{written}</tool_call>"), "on"),
        (r#"device_set(device="pump", value="on")"#.into(), "on"),
        (
            format!("A call looks like {written}, and I will not make one."),
            "off",
        ),
        (format!("<think>{written}</think>No."), "off"),
    ];
    for (text, state) in forms {
        rig.turn(say(&text));
        assert_eq!(rig.home.value("pump"), state, "{text}");
    }
    rig.model.then([say("That is a call.")]);
    rig.home.ask(written);
    assert_eq!(rig.home.value("pump"), "off");
}

const QWEN: &str = "<tool_call>\n<function=device_set>\n<parameter=device>\npump\n</parameter>\n\
                    <parameter=value>\non\n</parameter>\n<parameter=for>\n@\n</parameter>\n</function>\n</tool_call>";

#[test]
fn a_call_in_xml_goes_through_the_gate() {
    let rig = Rig::new();
    rig.turn(say(&QWEN
        .replace('@', "20s")
        .replace("\non\n", "\nmaybe\n")))["reply"]
        .has("✗")
        .lacks("<");
    assert_eq!(rig.home.value("pump"), "off");
    rig.turn(say(&QWEN.replace('@', "20s")))["reply"]
        .has("✓ Water pump: on for 20s")
        .lacks("<");
}

#[test]
fn a_call_among_words_is_asked_for_again_and_no_part_of_it_is_streamed() {
    let (rig, written) = (Rig::new(), QWEN.replace('@', "20s"));
    rig.model.then([
        say(&format!("I will start it.\n{written}")),
        say(&written),
        say("It runs."),
    ]);
    let terminal = Terminal::new();
    terminal
        .run(rig.home.command(&["agent", "-m", "see to it"]))
        .finish()
        .exits(0);
    terminal
        .expect("✓ Water pump: on for 20s")
        .has("I will start it.")
        .lacks("<")
        .lacks("device_set");
    rig.result().has("was not run");

    rig.home.run("safe").exits(0);
    rig.model.then([say(&format!("For example:\n{written}"))]);
    rig.home.ask("see to it")["reply"]
        .has("not valid")
        .has("Nothing was switched")
        .lacks("<");
    assert_eq!(rig.home.value("pump"), "off");
}

#[test]
fn reasoning_reaches_neither_the_person_nor_the_history() {
    let rig = Rig::new();
    for text in [
        "<think>secret</think>Quite so.",
        "secret</think>Quite so.",
        "Quite so.<think>secret",
    ] {
        rig.turn(say(text))["reply"]
            .has("Quite so.")
            .lacks("secret")
            .lacks("think");
        rig.model.requests()[0].body.lacks("secret");
    }
}

#[test]
fn a_model_that_only_thinks_is_asked_once_more_without_thinking() {
    let rig = Rig::new();
    let thought = Answer::Whole(json!({"content": "", "reasoning_content": "hmm"}), "length");
    rig.turn(thought.clone())["reply"].has("That is all.");
    assert_eq!(
        rig.model.requests()[1].body["chat_template_kwargs"]["enable_thinking"],
        false
    );
    rig.model.then([thought]);
    rig.home.ask("again")["reply"].has("token budget");
    assert_eq!(rig.model.requests().len(), 2);
    rig.turn(say("The history is still sound."));
}

#[test]
fn values_come_from_a_closed_table_and_have_no_default() {
    let rig = Rig::new();
    let on = json!([true, 1, "1", "on"]);
    let off = json!([false, "false", "0"]);
    let refused = json!(["maybe", 2, null]);
    for device in ["pump", "heater"] {
        for (values, ok, state) in [
            (&on, true, "on"),
            (&off, true, "off"),
            (&refused, false, "off"),
        ] {
            for value in values.as_array().unwrap() {
                let reply = rig.turn(set(device, value.clone()));
                assert_eq!(
                    (&reply["actions"][0]["ok"], rig.home.value(device)),
                    (&json!(ok), json!(state)),
                    "{value}"
                );
            }
        }
        assert_eq!(
            rig.turn(call("device_set", json!({"device": device})))["actions"][0]["ok"],
            false
        );
    }
    assert_eq!(rig.turn(set("pump", "HIGH"))["actions"][0]["ok"], true);
    rig.turn(set("heater", "HIGH"))["reply"].has("say on or off");
}

#[test]
fn unused_fields_filled_with_nothing_are_absent_and_a_stray_one_is_refused() {
    let rig = Rig::new();
    for unused in [json!(0), json!(""), json!(null)] {
        let reply = rig.turn(call(
            "device_set",
            json!({"device": "fan", "value": 5, "for": unused, "seconds": unused}),
        ));
        assert_eq!(
            reply["actions"],
            json!([{"device": "fan", "value": 5, "ok": true}])
        );
    }
    rig.turn(call(
        "device_set",
        json!({"device": "pump", "value": "on", "seconds": 20}),
    ));
    rig.result().has("\"seconds\" is not an argument");
    assert_eq!(rig.home.value("pump"), "off");
}

#[test]
fn an_invented_tool_gets_the_real_names() {
    let rig = Rig::new();
    rig.turn(call("light.turn_on", ""))["reply"].has("Nothing was switched");
    rig.result().has("device_set");
}

#[test]
fn long_text_in_any_script_is_cut_between_characters() {
    let rig = Rig::new();
    for padding in 61..65 {
        let word = format!("{}{}", "a".repeat(padding), "°温🌱".repeat(100));
        rig.turn(set(&word, word.as_str()))["reply"].has("unknown device");
        rig.turn(call(&word, "{}"))["reply"].has("That is all.");
        rig.turn(fail(400, &word))["error"].has("°温");
    }
}

#[test]
fn an_answer_that_was_cut_off_says_so() {
    Rig::new().turn(Answer::Whole(
        json!({"content": "Do not open the"}),
        "length",
    ))["reply"]
        .has("cut off");
}
