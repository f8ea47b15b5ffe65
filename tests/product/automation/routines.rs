//! Routines, through every way of starting and ending one.

use crate::support::*;

const GARDEN: &str = "
[devices]
master = { kind = 'switch', on_start = 'restore' }
z1 = { kind = 'switch', not_with = ['z2'] }
z2 = { kind = 'switch' }
wave = { kind = 'level', on_start = 'restore' }
bolt = { kind = 'switch', class = 'lock', confirm = true }
tank = { kind = 'sensor', unit = '%', sim_value = 20 }
button = { kind = 'input' }

[routines]
morning = \"z1 on for 0.3s; z2 on for 0.3s; wait until tank > 50; notify 'done at {tank}'\"
long = 'master on; z1 on for 1h; z2 on for 1h; master off'
feed_mode = 'scene wave 20 for 1h'
unlock = 'bolt on for 1h'
careful = \"confirm 'Is the hose out?'; z2 on for 1h\"
";

fn garden(sections: &str) -> Home {
    Home::simulated(&format!("{sections}{GARDEN}"))
}

fn state(home: &Home, routine: &str) -> Json {
    home.json(&format!("routine status {routine}"))
}

#[track_caller]
fn await_end(home: &Home, routine: &str) -> Json {
    let end =
        || Some(state(home, routine)).filter(|it| it["state"] == "idle" && !it["last"].is_null());
    wait_for(
        || format!("the end of {routine}: {}", state(home, routine)),
        end,
    )["last"]
        .take()
}

#[track_caller]
fn assert_all_off(home: &Home) {
    assert_eq!(
        ["master", "z1", "z2"].map(|id| home.value(id)),
        ["off", "off", "off"]
    );
}

#[test]
fn steps_run_in_order_and_mqtt_starts_stops_and_follows_them() {
    let broker = Broker::new();
    let (home, heard) = (garden(&broker.section()), broker.listen());
    let _daemon = home.daemon();
    heard.expect("status", "online");
    assert_eq!(broker.retained("routine/morning/state"), "idle");
    broker.publish("routine/morning/run", "run");
    heard.expect("routine/morning/step", "3");
    assert_eq!(heard.all("device/z1/state"), ["off", "on", "off"]);
    home.run("routine run morning")
        .exits(1)
        .err
        .has("already running, at step 3 of 4");
    home.run("why z2").out.has("routine morning, step 2");
    home.run("sim tank 60").exits(0);
    heard.expect("event", "done at 60");
    heard.nth(1, "routine/morning/state", "idle");
    assert_eq!(await_end(&home, "morning")["outcome"], "done");

    broker.publish("routine/long/run", json!({"id": "typo", "scal": "50%"}));
    heard.reply("typo")["error"].has("scale");
    broker.publish("routine/long/run", json!({"id": "half", "scale": "50%"}));
    heard.reply("half")["reply"].has("started at 50%");
    home.audited("change").has("z1: on for 30m");
    broker.publish_with(&["-n"], "routine/long/stop", "");
    heard.expect("event", "stopped by mqtt/default at step 2 of 4");
    assert_all_off(&home);
}

#[test]
fn every_kind_of_stop_leaves_the_outputs_safe_and_names_the_step() {
    let home = garden("");
    let _daemon = home.daemon();
    for (command, cause) in [
        ("routine stop long", "terminal"),
        ("safe", "pinward safe"),
        ("estop", "emergency stop"),
    ] {
        home.run("routine run long")
            .exits(0)
            .out
            .has("now at step 2 of 4 (z1 on for 1h)");
        home.run(command).exits(0);
        await_end(&home, "long")["text"]
            .has(cause)
            .has("at step 2 of 4");
        assert_all_off(&home);
    }
    home.run("routine run long")
        .exits(1)
        .err
        .has("emergency stop is on");
    home.run("estop resume").exits(0);

    home.run("routine run long").exits(0);
    home.edit_config("wave 20", "wave 30");
    home.run("reload").exits(0).out.has("routines");
    assert_eq!(state(&home, "long")["state"], "running");
    home.edit_config("z2 on for 1h; master", "z2 on for 2h; master");
    home.run("reload").exits(0);
    await_end(&home, "long")["text"].has("a reload");
    assert_all_off(&home);

    home.run("set z2 on").exits(0);
    home.run("routine run long")
        .exits(1)
        .err
        .has("failed at step 2 of 4")
        .has("z2");
    assert_eq!(home.value("master"), "off");
}

#[test]
fn a_restart_tells_the_step_and_restores_nothing_that_a_routine_had_set() {
    for signal in [Signal::KILL, Signal::TERM] {
        let home = garden("");
        let daemon = home.daemon();
        for line in ["set wave 70", "routine run long", "routine run feed_mode"] {
            home.run(line).exits(0);
        }
        daemon.end(signal);
        home.run("routine list")
            .out
            .has("long: idle; last run: stopped by a restart at step 2 of 4");
        let _daemon = home.daemon();
        home.await_status("routine long: stopped by a restart at step 2 of 4 (z1 on for 1h)");
        assert_all_off(&home);
        assert_eq!(home.value("wave"), 70);
        until("the record to go", || !home.file("routines.json").exists());
    }
}

#[test]
fn doses_ramps_and_covers_are_waited_for_and_a_crash_leaves_no_setpoint_behind() {
    let home = Home::simulated(
        "[devices]
         doser = { kind = 'switch', flow = '600 ml/min' }
         light = { kind = 'level' }
         up = { kind = 'switch' }
         down = { kind = 'switch' }
         hatch = { kind = 'cover', open = 'up', close = 'down', travel = '1s' }
         adjust = { kind = 'number', min = 0, max = 200, initial = 50, unit = '%' }
         wort = { kind = 'sensor', unit = '°C', sim_value = 10 }
         element = { kind = 'switch' }
         kettle = { kind = 'climate', sensor = 'wort', heat = 'element' }
         [routines]
         brew = [
             'scale by adjust',
             'doser 10ml',
             'light 10 over 1s and hatch open',
             'kettle 25',
             'scene adjust 100 for 1h',
         ]",
    );
    let daemon = home.daemon();
    home.run("routine run brew").exits(0);
    home.await_value("adjust", 100);
    assert_eq!(
        ["doser", "light", "hatch", "kettle"].map(|id| home.value(id)),
        [json!("off"), json!(10), json!(100), json!(25)]
    );
    home.audited("change").has("5 ml");
    daemon.end(Signal::KILL);
    let _daemon = home.daemon();
    home.await_status("stopped by a restart at step 5 of 5");
    assert_eq!(
        ["adjust", "kettle", "element"].map(|id| home.value(id)),
        [json!(50), json!("off"), json!("off")]
    );
}

#[test]
fn with_no_daemon_the_command_stays_until_the_routine_ends() {
    let home = garden("");
    let running = home.start(&["routine", "run", "morning"]);
    until("the announcement", || {
        running.err().contains("stays until the routine ends")
    });
    home.run("sim tank 60").exits(0);
    let ended = running.finish().exits(0);
    ended.out.has("routine morning: done");
    ended.err.has("done at 60");

    let running = home.start(&["routine", "run", "long"]);
    until("the announcement", || {
        running.err().contains("stays until the routine ends")
    });
    running.end(Signal::INT).exits(1).err.has("at step 2 of 4");
    assert_all_off(&home);
}

#[test]
fn words_rules_and_schedules_start_a_routine() {
    let home = garden("[rules]\npress = 'when button turns on then run feed_mode'\n");
    let _daemon = home.daemon();
    home.run("set wave 70").exits(0);
    home.ask("Run feed mode")["reply"].has("✓ routine feed_mode: started");
    assert_eq!(home.value("wave"), 20);
    home.ask("/routine")["reply"].has("feed_mode: running step 1 of 1");
    home.ask("stop feed mode")["reply"].has("stopped at step 1");
    assert_eq!(home.value("wave"), 70);

    home.run("sim button on").exits(0);
    home.await_value("wave", 20);
    assert_eq!(state(&home, "feed_mode")["started_by"], "rule/press");
    let add = |words: &[&str]| home.start(words).finish();
    add(&["rule", "add", "when tank < 5 then run lonk"])
        .exits(1)
        .err
        .has("did you mean \"long\"");
    add(&["cron", "add", "every 1d", "run lonk"])
        .exits(1)
        .err
        .has("did you mean \"long\"");

    add(&["cron", "add", "every 1d", "run long at 50%"])
        .exits(0)
        .out
        .has("run long at 50%");
    home.run("hold z1 --for 1d").exits(0);
    home.run("cron run 1")
        .exits(0)
        .out
        .has("now at step 3 of 4");
    assert_eq!(
        (home.value("z1"), home.value("z2")),
        (json!("off"), json!("on"))
    );
    home.run("routine advance long").exits(0).out.has("done");
    assert_all_off(&home);
}

#[test]
fn a_routine_is_no_way_round_confirm_autonomy_a_bot_s_tools_or_a_code() {
    let bot = "[[bots]]\nname = 'clerk'\ntools = ['sop_*']\n";
    let otp = "[security.otp]\nsecret = 'GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ'\ndevices = ['master']\n";
    let home = garden(&format!("[autonomy]\nlevel = 'full'\n{bot}{otp}"))
        .with_false_calendar("2033-05-18 03:33:20")
        .with_variable("TZ", "UTC");
    let _daemon = home.daemon();
    home.ask("run unlock")["reply"].has("? Running routine unlock (it changes bolt)");
    assert_eq!(home.value("bolt"), "off");
    home.ask("yes")["reply"].has("started");
    assert_eq!(home.value("bolt"), "on");

    let by_bot = home
        .start(&["agent", "--bot", "clerk", "--json", "-m", "run morning"])
        .finish();
    by_bot.out.has("may not use device_set");

    home.ask("run long")["reply"].has("code");
    assert_eq!(home.value("master"), "off");
    home.ask("279037")["reply"].has("started");
    assert_eq!(home.value("master"), "on");

    home.edit_config("level = 'full'", "level = 'readonly'");
    home.run("reload").exits(0);
    home.ask("run morning").to_string().has("readonly");
    home.ask("stop long")["reply"].has("stopped");
    assert_all_off(&home);
}

#[test]
fn scenes_do_not_overlap_and_everything_off_stops_a_routine_that_waits() {
    let more = "dim = 'scene wave 5 for 1h'\nlater = 'wait 1h; z1 on'\n";
    let home = Home::simulated(&format!("{GARDEN}{more}"));
    let _daemon = home.daemon();
    home.run("routine run feed_mode").exits(0);
    home.json("routine run dim")
        .to_string()
        .has("feed_mode is running, and has wave in a scene too");
    home.run("routine run later").exits(0);
    home.ask("z1 and z2 off");
    assert_eq!(state(&home, "later")["state"], "running");
    home.ask("everything off");
    await_end(&home, "later").to_string().has("stopped");
}

#[test]
fn a_model_cannot_give_the_yes_that_a_step_waits_for() {
    let named = || json!({"name": "careful"});
    let model = Model::new([
        call("sop_execute", named()),
        call("sop_advance", named()),
        call("sop_approve", named()),
        say("It waits for you."),
    ]);
    let home = garden(&format!(
        "[autonomy]\nlevel = 'full'\n{}",
        model.section("custom")
    ));
    let _daemon = home.daemon();
    home.ask("see to the far bed, would you")["reply"].has("? The yes for routine careful, step 1");
    assert_eq!(
        (&state(&home, "careful")["state"], home.value("z2")),
        (&json!("waiting"), json!("off"))
    );
    home.ask("yes")["reply"].has("step 1 approved");
    assert_eq!(home.value("z2"), "on");

    let offered = |model: &Model| {
        model.requests()[0]
            .tools()
            .iter()
            .filter(|it| it.starts_with("sop_"))
            .count()
    };
    assert_eq!(offered(&model), 6);
    let other = Model::new([say("Hello.")]);
    Home::new(&other.section("custom")).ask("see to the far bed, would you");
    assert_eq!(offered(&other), 0);
}

fn write_folder(home: &Home, steps: &str) {
    std::fs::create_dir_all(home.file("sops/low-tank")).unwrap();
    let manifest = "[sop]\nname = 'low-tank'\ndescription = 'Top up'\nversion = '1.0.0'\ncooldown_secs = 600\n\
                    max_concurrent = 1\n[[triggers]]\ntype = 'mqtt'\ntopic = 'tank/low'\n";
    home.write("sops/low-tank/SOP.toml", manifest);
    home.write("sops/low-tank/SOP.md", steps);
}

#[test]
fn a_folder_s_prompts_have_only_their_tools_and_a_failure_jumps() {
    let model = Model::new([
        call("device_get", json!({"device": "tank"})),
        say("The tank is at 20%."),
        call(
            "sop_advance",
            json!({"name": "low-tank", "status": "failed", "output": "no supplier"}),
        ),
        say("I could not."),
    ]);
    let home = garden(&model.section("custom"));
    write_folder(
        &home,
        "\u{feff}## Steps\r\n\r\n1. **Look** — Read the tank.\r\n   - tools: device_get\r\n\
         2. **Order** — Order water.\r\n   - on_failure: goto:4\r\n3. Rest.\r\n   - do: stop\r\n\
         4. **Fill**\r\n   - do: z2 on for 1h\r\n",
    );
    let _daemon = home.daemon();
    home.run("routine list")
        .out
        .has("Top up")
        .has("triggers (mqtt) are not followed");
    home.run("routine run low-tank")
        .exits(0)
        .out
        .has("waits for `/routine approve low-tank`");
    assert!(model.requests().is_empty());
    home.run("routine approve low-tank").exits(0);
    home.await_value("z2", "on");
    home.await_status("step 2 of 4 (Order) failed: no supplier");
    let requests = model.requests();
    assert_eq!(requests[0].tools(), ["device_get", "sop_advance"]);
    requests[2].last().to_string().has("The tank is at 20%.");
    home.run("routine stop low-tank").exits(0);
    home.run("routine run low-tank")
        .exits(1)
        .err
        .has("cooldown_secs");
}

#[test]
fn a_mistake_is_an_error_with_its_file_and_line() {
    let home = garden("");
    write_folder(&home, "## Steps\n1. Fill.\n   - do: z3 on\n");
    home.run("routine list")
        .exits(2)
        .err
        .has("SOP.md:3:")
        .has("z3");
    home.run("estop").exits(0);

    let home = garden("");
    home.edit_config("z1 on for 1h", "z1 on for ever");
    home.run("routine list")
        .exits(2)
        .err
        .has("config.toml:15: routines.long: step 2:");
    garden("[rules]\nbad = 'when button is on then run evening'\n")
        .run("routine list")
        .exits(2)
        .err
        .has("config.toml:4: rules.bad: there is no routine \"evening\"");
}
