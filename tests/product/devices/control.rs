//! Numbers, modes, climates, covers, counters and formulas, through the real binary's front ends.

use crate::support::*;

const DEVICES: &str = r#"
[devices]
beer = { kind = "sensor", unit = "°C", sim_value = 19 }
humidity = { kind = "sensor", unit = "%", sim_value = 50, smooth = "1m" }
mat = { kind = "switch" }
fridge = { kind = "switch" }
up = { kind = "switch" }
down = { kind = "switch" }
top = { kind = "input" }
bottom = { kind = "input", sim_value = "on" }
knob = { kind = "input" }
lamp = { kind = "level" }
doser = { kind = "switch", flow = "6000 ml/min", max_per_day = "30 ml" }
valve = { kind = "switch", meter = "meter", max_on = "10m" }
target = { kind = "number", min = 0, max = 30, step = 0.5, initial = 18, unit = "°C" }
season = { kind = "mode", options = ["summer", "winter"] }
fermenter = { kind = "climate", sensor = "beer", heat = "mat", cool = "fridge", band = 0.5 }
hatch = { kind = "cover", open = "up", close = "down", open_stop = "top", closed_stop = "bottom", travel = "5m" }
meter = { kind = "counter", per_unit = 450, unit = "L" }
dew = { kind = "sensor", formula = "dew_point(beer, humidity)" }
"#;

fn home(sections: &str) -> Home {
    Home::simulated(&format!("{sections}{DEVICES}"))
}

#[track_caller]
fn all(home: &Home, lines: &[&str]) {
    for line in lines {
        home.run(line).exits(0);
    }
}

#[test]
fn values_are_kept_with_no_daemon_and_over_a_kill() {
    let home = home("");
    all(
        &home,
        &["set target 19.5", "set season Winter", "sim meter 12.5"],
    );
    home.run("set fermenter 21")
        .exits(0)
        .out
        .has("start `pinward daemon`");
    let daemon = home.daemon();
    home.await_value("mat", "on");
    home.run("set target 20")
        .exits(0)
        .out
        .has("✓ target: 20 °C");
    daemon.end(Signal::KILL);
    let kept = ["target", "season", "fermenter", "meter", "mat"].map(|id| home.value(id));
    assert_eq!(json!(kept), json!([20, "winter", 21, 12.5, "off"]));
    home.run("why target").exits(0);
}

#[test]
fn a_value_that_does_not_fit_is_refused_with_those_that_do() {
    let home = home("");
    for (line, part) in [
        ("set target 31", "a number from 0 up to 30 in steps of 0.5"),
        ("set target 19.3", "in steps of 0.5"),
        ("set target 70°F", "a number from 0"),
        ("set target 19 --for 1h", "takes no duration"),
        ("set season spring", "use summer, winter"),
        ("set fermenter 195", "up to 100, on or off"),
        ("set hatch ajar", "use open, close, stop or 0 to 100"),
        ("set mat 5ml", "give the output a flow or a meter"),
        ("set doser 5kg", "use one like 5ml"),
        ("set mat on --over 1m", "no ramp"),
        ("set meter 0", "can be read, not set"),
        ("set up on", "hatch runs it"),
        ("hold target --for 1h", "has no holds"),
        ("sim dew 4", "cannot be simulated"),
    ] {
        let ran = home.run(line).exits(1);
        (ran.out + &ran.err).has(part);
    }
}

#[test]
fn a_mistake_in_the_config_has_its_file_its_line_and_a_remedy() {
    for (old, new, parts) in [
        (
            "dew_point(beer, humidity)",
            "dew + 1",
            ["config.toml:22", "loop, dew → dew"],
        ),
        (
            "dew_point(beer, humidity)",
            "beer + humidity",
            ["config.toml:22", "°C"],
        ),
        (
            "formula =",
            "driver = 'bme280', formula =",
            ["config.toml:22", "remove one of the two"],
        ),
        (
            "close = \"down\"",
            "close = \"up\"",
            ["config.toml:20", "up is named twice"],
        ),
        (
            "up = { kind = \"switch\" }\ndown = { kind = \"switch\" }",
            "up = { kind = 'switch', pin = 5 }\ndown = { kind = 'switch', pin = 5 }",
            ["config.toml:10", "already used by up"],
        ),
        (", travel = \"5m\"", "", ["config.toml:20", "travel"]),
        (
            "open = \"up\"",
            "open = \"mat\"",
            ["config.toml:20", "already run by fermenter"],
        ),
        (
            "sensor = \"beer\"",
            "sensor = \"bear\"",
            ["config.toml:19", "did you mean"],
        ),
        (
            "band = 0.5",
            "unit = '°F'",
            ["config.toml:19", "the unit of beer"],
        ),
        ("band = 0.5", "kp = 4", ["config.toml:19", "add control"]),
        ("band = 0.5", "night = 12", ["config.toml:19", "location"]),
        (
            "initial = 18",
            "initial = 18.2",
            ["config.toml:17", "in steps of 0.5"],
        ),
        (
            "\"winter\"]",
            "\"mid winter\"]",
            ["config.toml:18", "letters, digits"],
        ),
        (", max_on = \"10m\"", "", ["config.toml:16", "needs max_on"]),
        (
            "30 ml",
            "30 g",
            ["config.toml:15", "a quantity like \"30 ml\""],
        ),
        (
            "6000 ml/min",
            "fast",
            ["config.toml:15", "like \"60 ml/min\""],
        ),
        ("knob =", "meter_rate =", ["config.toml:21", "rename"]),
    ] {
        let home = home("");
        home.edit_config(old, new);
        let problem = home.run("get").exits(2).err;
        problem.has(parts[0]).has(parts[1]);
    }
}

#[test]
fn a_climate_and_a_cover_run_their_outputs_and_say_why() {
    let home = home("");
    let _daemon = home.daemon();
    all(&home, &["set fermenter 18"]);
    assert_eq!(
        home.json("get fermenter")["fermenter"],
        json!({"value": 18, "unit": "°C", "action": "cooling", "current": 19})
    );
    home.run("why fridge")
        .exits(0)
        .out
        .has("by fermenter, which runs it");
    home.run("why fermenter")
        .exits(0)
        .out
        .has("went 18 °C")
        .has("terminal");
    home.run("set fridge off")
        .exits(0)
        .out
        .has("fermenter may switch it on again in 1h");
    all(&home, &["sim beer 15", "sim beer unknown"]);
    home.await_status("beer is unknown, so its outputs are off");
    assert_eq!(
        (home.value("mat"), home.value("dew")),
        (json!("off"), Json::Null)
    );

    home.run("set hatch open")
        .exits(0)
        .out
        .has("opening, which takes about 5m");
    all(&home, &["sim bottom off"]);
    assert_eq!(home.json("get hatch")["hatch"]["action"], "opening");
    all(&home, &["sim top on"]);
    assert_eq!(
        (home.value("hatch"), home.value("up")),
        (json!(100), json!("off"))
    );
    all(&home, &["set hatch close", "estop"]);
    home.run("set hatch close")
        .exits(1)
        .err
        .has("emergency stop");
    assert_eq!(home.value("down"), "off");
    all(&home, &["set season winter"]);
    home.run("history season").exits(0).out.has("winter");
    home.run("history fermenter")
        .exits(0)
        .out
        .has("steady at 18 °C");
}

#[test]
fn quantities_and_ramps_by_command_rule_and_schedule() {
    let home = home(
        "[scheduler]\ntrust_clock = 'always'\n[rules]\ndim = 'when knob turns on then toggle lamp'\nwarm = 'when season is winter then target 25 and fermenter 22 else target 10'\n",
    );
    let _daemon = home.daemon();
    home.await_value("target", 10);
    all(&home, &["set season winter"]);
    home.await_value("fermenter", 22);
    assert_eq!(home.value("target"), 25);
    for level in [100, 0] {
        all(&home, &["sim knob off", "sim knob on"]);
        home.await_value("lamp", level);
    }
    home.run("set lamp 30 --over 300ms")
        .exits(0)
        .out
        .has("30% over 300ms");
    home.await_value("lamp", 30);

    home.run("set doser 20ml")
        .exits(0)
        .out
        .has("20 ml, on for 200ms");
    home.await_value("doser", "off");
    assert_eq!(home.json("get doser")["doser"]["left_today"], 10);
    all(&home, &["set valve 2L", "sim meter 1.5"]);
    assert_eq!(home.json("get valve")["valve"]["to_go"], 0.5);
    all(&home, &["sim meter 2"]);
    assert_eq!(
        (home.value("valve"), home.value("meter_today")),
        (json!("off"), json!(2))
    );

    for (text, id, value) in [
        ("target 12 over 1s", "target", json!(12)),
        ("valve 3L", "valve", json!("on")),
        ("hatch open", "up", json!("on")),
    ] {
        home.start(&["cron", "add", "in 1s", text])
            .finish()
            .exits(0);
        home.await_value(id, value);
    }
}

#[test]
fn a_rule_brings_a_door_to_its_end_after_a_hold_and_after_a_crash() {
    let home = home("[rules]\ndoor = 'when knob is on then hatch open else hatch close'\n");
    let daemon = home.daemon();
    all(&home, &["hold hatch --for 1d", "sim knob on"]);
    until("the refusal", || home.audited("refusal").contains("held"));
    all(&home, &["release hatch"]);
    home.await_value("up", "on");
    all(&home, &["sim bottom off", "sim knob off"]);
    home.await_value("down", "on");
    daemon.end(Signal::KILL);
    all(&home, &["sim bottom off"]);
    assert_eq!(home.value("hatch"), Json::Null);
    let _daemon = home.daemon();
    home.await_value("down", "on");
    all(&home, &["sim bottom on"]);
    assert_eq!(home.value("hatch"), 0);
}

#[test]
fn they_are_set_and_shown_over_mqtt() {
    let broker = Broker::new();
    let (home, heard) = (home(&broker.section()), broker.listen());
    let _daemon = home.daemon();
    heard.expect("status", "online");
    for (id, payload, topic, shown) in [
        ("season", "winter", "state", "winter"),
        ("target", r#"{"value": 19, "over": 4}"#, "state", "18.5"),
        ("fermenter", "21.5", "action", "heating"),
        ("hatch", "OPEN", "action", "opening"),
        ("doser", "5 ml", "state", "on"),
    ] {
        broker.publish(&format!("device/{id}/set"), payload);
        heard.expect(&format!("device/{id}/{topic}"), shown);
    }
    all(&home, &["sim meter 7"]);
    heard.expect("device/meter_today/state", "7");
}

#[test]
fn a_model_sets_them_and_is_no_way_round_an_outputs_confirm() {
    let model = Model::new([
        set("season", "winter"),
        set("fermenter", 17),
        set("hatch", "open"),
        say("Done."),
    ]);
    let home = home(&model.section("custom"));
    home.edit_config(
        "up = { kind = \"switch\"",
        "up = { confirm = true, kind = \"switch\"",
    );
    let _daemon = home.daemon();
    home.ask("get everything ready")["reply"]
        .has("✓ season: winter")
        .has("✓ fermenter: 17 °C")
        .has("hatch: open needs your confirmation");
    model.requests()[0]
        .body
        .has("summer or winter")
        .has("open, close, stop");
    assert_eq!(home.value("up"), "off");
    home.ask("yes")["reply"].has("opening");
}

#[test]
fn a_backup_holds_the_values_and_a_restore_lowers_no_total() {
    let (home, other) = (home(""), home(""));
    all(&home, &["set target 21", "set fermenter 12", "sim meter 5"]);
    let backup = home.file("saved.backup").display().to_string();
    all(
        &home,
        &[
            &format!("backup {backup}"),
            "set target 3",
            "set season winter",
            "set fermenter off",
            "sim meter 9",
        ],
    );
    let _daemon = home.daemon();
    for (home, total) in [(&home, 9), (&other, 5)] {
        all(home, &[&format!("restore {backup}")]);
        let kept = ["target", "season", "fermenter", "meter"].map(|id| home.value(id));
        assert_eq!(json!(kept), json!([21, "summer", 12, total]));
    }
}

#[test]
fn a_restored_ramp_goes_on_from_where_it_was() {
    let (home, other) = (home(""), home(""));
    let backup = home.file("saved.backup").display().to_string();
    all(
        &home,
        &[
            "set fermenter 20",
            "set fermenter 4 --over 2d",
            &format!("backup {backup}"),
        ],
    );
    let _daemon = home.daemon();
    for home in [&home, &other] {
        all(home, &[&format!("restore {backup}")]);
        home.run("get fermenter")
            .out
            .has("20 °C")
            .has("on its way to 4 °C");
    }
}

#[test]
fn plain_words_set_a_cover_a_climate_and_a_number() {
    let home = home("");
    let _daemon = home.daemon();
    for (words, receipt) in [
        ("open the hatch", "✓ hatch: opening"),
        ("stop the hatch", "✓ hatch: stopped"),
        ("set the fermenter to 19.5", "✓ fermenter: 19.5 °C"),
        ("turn off the fermenter", "✓ fermenter: off"),
        ("set target to 12", "✓ target: 12 °C"),
    ] {
        home.ask(words)["reply"].has(receipt);
    }
}

#[test]
fn a_routine_is_no_way_round_the_code_of_an_output_that_a_cover_runs() {
    let home = home(
        "[security.otp]\nsecret = 'GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ'\ndevices = ['up']\n[routines]\nenter = 'hatch open'\n",
    );
    let _daemon = home.daemon();
    home.ask("run enter")["reply"].has("code");
    assert_eq!(home.value("up"), "off");
}
