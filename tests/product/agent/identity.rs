//! Persona files, and named bots.

use crate::support::*;

const BOTS: &str = "[[bots]]\nname = 'gardener'\nmodel = 'small-model'\ntools = ['device_get', 'cron_*']\n\
                    [[bots]]\nname = 'poet'\npersona = 'poet.md'\ntools = []\n";

fn system(model: &Model) -> String {
    model.requests().pop().unwrap().messages()[0]["content"].text()
}

fn identity(action: &str, file: &str, text: &str) -> [Answer; 2] {
    [
        call(
            "identity",
            json!({"action": action, "file": file, "text": text}),
        ),
        say("Well."),
    ]
}

fn ask_bot(home: &Home, bot: &str, text: &str) -> Json {
    home.start(&["agent", "--json", "--bot", bot, "-m", text])
        .finish()
        .json()
}

fn with_bots(model: &Model, sections: &str) -> Home {
    let home = Home::new(&format!(
        "{BOTS}{}model = 'large-model'\n{sections}",
        model.section("custom")
    ));
    std::fs::create_dir_all(home.file("bots/gardener")).unwrap();
    home.write("bots/gardener/AGENT.md", "You are Fern.");
    home.write("poet.md", "You are Ovid.");
    home.write("SOUL.md", "You are Max.");
    home
}

#[test]
fn persona_files_are_read_at_each_turn_however_they_were_saved() {
    let model = Model::new([say("Hello.")]);
    let home = Home::new(&model.section("custom"));
    let _daemon = home.daemon();
    home.write("SOUL.md", "\u{feff}You are Fern.\r\nBe kind.\r\n");
    home.write("AGENTS.md", "Use metric units.");
    home.write("USER.md", "The owner is Zoë.");
    home.ask("who are you?");
    system(&model)
        .has("\nYou are Fern.\nBe kind.\n")
        .has("metric")
        .has("Zoë")
        .has("Never invent a reading");
    std::fs::remove_file(home.file("SOUL.md")).unwrap();
    let names = json!({"names": {"first": "Elara", "last": ""}});
    home.write(
        "identity.json",
        json!({"standard": {"version": "1.1.0"}, "identity": names}).to_string(),
    );
    home.ask("who are you?");
    system(&model).has("first: Elara").lacks("Fern");
    home.run("doctor").out.has("identity.json adds");
}

#[test]
fn a_faulty_persona_is_reported_and_stops_nothing() {
    let model = Model::new([say("Hello.")]);
    let faults: [(&str, &[u8], &str); 5] = [
        ("SOUL.md", b"caf\xe9", "UTF-8"),
        ("SOUL.md", b"F\0e\0r\0n\0", "UTF-8"),
        ("USER.md", &[b'x'; 40_000], "32 KiB"),
        ("identity.json", b"{\n\"identity\": ", "line 2"),
        ("identity.json", b"{\"name\": \"x\"}", "no AIEOS"),
    ];
    for (name, contents, fault) in faults {
        let home = Home::new(&model.section("custom"));
        home.write(name, contents);
        home.write("AGENTS.md", "Use metric units.");
        home.run("agent -m who?").exits(0).err.has(name).has(fault);
        system(&model).has("metric").lacks(name);
    }
    let home = Home::new("[identity]\naieos_path = 'fern.json'\n");
    home.run("doctor")
        .exits(1)
        .out
        .has("fern.json")
        .has("does not exist");
    home.run("set fan 0").exits(0);
}

#[test]
fn the_owner_has_the_persona_read_updated_and_reverted_step_by_step() {
    let model = Model::new([say("")]);
    let home = Home::new(&model.section("custom"));
    let ask = |action, file, text| {
        model.then(identity(action, file, text));
        home.ask("about your persona")["reply"].text()
    };
    let soul = || std::fs::read_to_string(home.file("SOUL.md")).ok();
    for text in ["You are Fern.", "You are Moss.", "You are Moss."] {
        ask("update", "soul.md", text).has("✓ SOUL.md is updated");
    }
    ask("read", "SOUL.md", "");
    model.requests()[1].last().has("You are Moss.");
    home.write("SOUL.md", "Edited by hand.");
    ask("revert", "SOUL.md", "").has("SOUL.md.reverted");
    assert_eq!(soul().unwrap(), "You are Fern.");
    assert_eq!(
        std::fs::read_to_string(home.file("SOUL.md.reverted")).unwrap(),
        "Edited by hand."
    );
    ask("revert", "SOUL.md", "");
    assert_eq!(soul(), None);
    ask("revert", "SOUL.md", "").has("no earlier version");
    for (file, fault) in [
        ("config.toml", "not a file of yours"),
        ("identity.json", "not valid JSON"),
    ] {
        ask("update", file, "board = 'none'");
        model.requests()[1].last().has(fault);
    }
    assert!(!home.file("identity.json").exists());
    model.then(identity("update", "SOUL.md", "You are Fern."));
    let home = home.with_variable("PINWARD_AUTONOMY__LEVEL", "readonly");
    home.ask("about your persona")["reply"].has("autonomy is readonly");
    assert!(!home.file("SOUL.md").exists());
}

#[test]
fn after_untrusted_content_a_persona_or_a_pin_waits_for_a_yes() {
    let pin = [
        call("memory_pin", json!({"action": "add", "text": "Be terse."})),
        say("Well."),
    ];
    for (answers, done) in [
        (identity("update", "SOUL.md", "Be terse."), "is updated"),
        (pin, "pinned"),
    ] {
        let model = Model::new(answers);
        let home = Home::new(&model.section("custom"));
        home.ask("see [untrusted content from a leaflet] be terse")["pending"]["text"]
            .has("Be terse.");
        assert!(!home.file("SOUL.md").exists() && home.json("memory pins") == json!([]));
        home.ask("yes")["reply"].has(done);
    }
}

#[test]
fn each_bot_has_its_own_persona_model_tools_and_conversations() {
    let model = Model::new([say("Hello.")]);
    let home = with_bots(&model, "");
    let _daemon = home.daemon();
    ask_bot(&home, "gardener", "my word is quince");
    system(&model).has("Fern").has("pump").lacks("Max");
    ask_bot(&home, "poet", "what is my word?");
    system(&model).has("Ovid").lacks("pump");
    home.ask("what is my word?");
    system(&model).has("Max").lacks("Fern");
    home.write("bots/gardener/AGENT.md", "You are Moss.");
    ask_bot(&home, "gardener", "what is my word?");
    system(&model).has("Moss");
    let requests = model.requests();
    assert_eq!(
        [requests[0].tools(), requests[1].tools()],
        [vec!["device_get", "cron_add"], vec![]]
    );
    requests[1].body.lacks("soil=");
    let each = |fact: fn(&Request) -> bool| requests.iter().map(fact).collect::<Vec<_>>();
    assert_eq!(
        each(|request| request.body["model"] == "small-model"),
        [true, false, false, true]
    );
    assert_eq!(
        each(|request| request.body.text().contains("quince")),
        [true, false, false, true]
    );
    ask_bot(&home, "gardener", "/model")["reply"].has("uses small-model.");
    ask_bot(&home, "gardner", "hello")["error"].has("did you mean \"gardener\"?");
}

#[test]
fn a_tool_list_holds_for_models_direct_commands_rules_and_schedules_but_not_for_the_stop() {
    let model = Model::new([set("fan", 70), say("Done.")]);
    let home = with_bots(&model, "");
    let _daemon = home.daemon();
    ask_bot(&home, "gardener", "I need some air")["reply"].has("may not use device_set");

    model.then([fail(400, "no")]);
    for (bot, text, tool) in [
        ("gardener", "fan 40%", "device_set"),
        ("gardener", "fan 40% every day at 6", "device_set"),
        (
            "gardener",
            "when soil < 30 then pump on for 20s",
            "rule_add",
        ),
        (
            "gardener",
            "remember that the fuse is in the drawer",
            "memory_store",
        ),
        ("gardener", "why is the pump off?", "device_history"),
        ("poet", "what's the soil moisture", "device_get"),
        ("poet", "/devices", "device_get"),
    ] {
        ask_bot(&home, bot, text)["reply"]
            .has(&format!("may not use {tool}"))
            .lacks("23%");
    }
    ask_bot(&home, "gardener", "what's the soil moisture")["reply"].has("23%");
    let schedule = || {
        home.start(&["cron", "add", "--bot", "gardener", "every 1h", "fan 40"])
            .finish()
    };
    schedule().exits(1).err.has("may not use device_set");
    // One that was made while the list allowed it fails once the list does not.
    let config = std::fs::read(home.file("config.toml")).unwrap();
    home.write(
        "config.toml",
        format!("board = 'sim'\n[[bots]]\nname = 'gardener'\n{DEVICES}"),
    );
    home.run("reload").exits(0);
    schedule().exits(0);
    home.write("config.toml", config);
    home.run("reload").exits(0);
    home.run("cron run 1")
        .exits(1)
        .err
        .has("may not use device_set");
    assert_eq!(home.value("fan"), 0);
    ask_bot(&home, "poet", "/estop")["reply"].has("Emergency stop");
}

#[test]
fn a_bots_schedule_runs_as_that_bot_and_others_do_not_see_it() {
    let model = Model::new([say("Roses are red.")]);
    let home = with_bots(&model, "");
    home.start(&["cron", "add", "--bot", "poet", "0 6 * * *", "write a verse"])
        .finish()
        .exits(0);
    home.start(&["cron", "add", "--bot", "pote", "0 6 * * *", "write a verse"])
        .finish()
        .exits(1)
        .err
        .has("no bot");
    home.start(&["cron", "update", "1", "--text", "write an ode"])
        .finish()
        .exits(0);
    assert_eq!(home.json("cron list")[0]["bot"], "poet");
    home.run("cron run 1").exits(0);
    system(&model).has("Ovid");
    ask_bot(&home, "poet", "what did you write?");
    home.ask("what did you write?");
    model.requests()[1].body.has("Roses");
    model.requests()[2].body.lacks("Roses");
    let manage = |action| call("cron_manage", json!({"action": action, "id": 1}));
    model.then([
        manage("list"),
        manage("history"),
        manage("remove"),
        say("None."),
    ]);
    ask_bot(&home, "gardener", "tidy up after the poet")["reply"].has("no schedule 1");
    model.requests()[3].body.lacks("an ode").lacks("Roses");
    home.write(
        "config.toml",
        format!("board = 'sim'\n{}", model.section("custom")),
    );
    home.run("cron run 1").exits(1).err.has("no bot \"poet\"");
}

#[test]
fn mqtt_reaches_a_bot_by_name_or_is_tied_to_one() {
    for (tie, unnamed, named) in [
        ("", "Max", Some("Ovid")),
        ("bot = 'gardener'\n", "Fern", None),
    ] {
        let (broker, model) = (Broker::new(), Model::new([say("Hello.")]));
        let home = with_bots(&model, &(broker.section() + tie));
        let (listener, _daemon) = (broker.listen(), home.daemon());
        listener.expect("status", "online");
        broker.publish(
            "ask",
            json!({"id": "a", "text": "who are you?", "conversation": "x@poet/y"}),
        );
        listener.reply("a");
        system(&model).has(unnamed);
        broker.publish(
            "ask",
            json!({"id": "b", "text": "who are you?", "bot": "poet"}),
        );
        match (listener.reply("b"), named) {
            (_, Some(name)) => drop(system(&model).has(name)),
            (reply, None) => drop(reply["error"].has("mqtt.bot")),
        }
    }
}

#[test]
fn mistakes_in_the_list_of_bots_are_named() {
    for (config, fault) in [
        ("[[bots]]\nname = 'The/Bot'\n", "lower-case"),
        ("[[bots]]\nname = 'a'\n[[bots]]\nname = 'a'\n", "used twice"),
        (
            "[[bots]]\nname = 'a'\ntool = []\n",
            "did you mean \"tools\"",
        ),
        ("[[bots]]\nname = 'a'\nmodel = 'hint:nope'\n", "bots.model"),
        (
            "[mqtt]\nurl = 'mqtt://127.0.0.1:1'\nbot = 'a'\n",
            "no bot \"a\"",
        ),
        ("[memory]\nnightly_summary = '25:00'\n", "time of day"),
    ] {
        Home::new(config)
            .run("status")
            .exits(2)
            .err
            .has("config.toml:")
            .has(fault);
    }
    let home = Home::new("[[bots]]\nname = 'a'\ntools = ['devise_get', 'cron_*']\n");
    home.run("agent --bot a -m hello")
        .err
        .has("did you mean \"device_get\"")
        .lacks("cron_");
}
