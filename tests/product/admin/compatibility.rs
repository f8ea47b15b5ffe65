//! Homes that earlier builds wrote, which every later one must open whole. tests/fixtures/README.md says what they hold.
//! When one of these tests fails, mend the program or add a migration: the fixtures stand for users' homes, and never change.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use rustix::time::{ClockId, clock_gettime};

use crate::channels::chat::web::{MockServer, Reply};
use crate::channels::chat::whatsapp::meta::Meta;
use crate::channels::chat::{BotObserver, Person, Service, UserMessage};
use crate::channels::gateway::client::Client;
use crate::memory::stubs::Embedder;
use crate::memory::{found, store, texts};
use crate::support::*;

/// No test reads this machine's calendar. A home is opened on the day after it was written, and on this one.
const TEN_YEARS_ON: &str = "2036-12-26 08:00:00";
const BASIL: &str = "The basil was sown on 3 May";
const KITCHEN: &str = "厨房的温度传感器接在四号引脚";
const DOG: &str = "the dog gets his tablets at eight";

fn fixture(format: u32) -> PathBuf {
    format!(
        "{}/tests/fixtures/home-format-{format}",
        env!("CARGO_MANIFEST_DIR")
    )
    .into()
}

fn home_file(format: u32, name: &str) -> String {
    fixture(format).join(name).display().to_string()
}

fn copy_of(format: u32, day: &str) -> Home {
    let (fixture, home) = (fixture(format), Home::empty().with_false_calendar(day));
    for file in files_under(&fixture) {
        let copy = home.file("").join(file.strip_prefix(&fixture).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, &copy).unwrap();
        // Git keeps no modes.
        fs::set_permissions(copy, fs::Permissions::from_mode(0o600)).unwrap();
    }
    home
}

/// The rows of `tables` in the columns named, none of which may be empty.
fn rows(database: &Path, tables: &[(&str, &str)]) -> Vec<String> {
    let (connection, mut all) = (rusqlite::Connection::open(database).unwrap(), Vec::new());
    for (table, columns) in tables {
        let mut query = connection
            .prepare(&format!("SELECT {columns} FROM {table} ORDER BY rowid"))
            .unwrap();
        let (width, before) = (query.column_count(), all.len());
        let read = |row: &rusqlite::Row| {
            Ok(format!(
                "{:?}",
                (0..width)
                    .map(|at| row.get_ref_unwrap(at))
                    .collect::<Vec<_>>()
            ))
        };
        all.extend(query.query_map([], read).unwrap().map(Result::unwrap));
        assert!(all.len() > before, "{table} is empty");
    }
    all
}

#[test]
fn a_home_from_format_4_opens_whole() {
    ["2026-12-26 08:00:00", TEN_YEARS_ON]
        .into_iter()
        .for_each(open_format_4);
}

fn open_format_4(day: &str) {
    let home = copy_of(4, day);
    let tables = [
        ("notes", "id, text, source, created"),
        (
            "messages",
            "id, conversation, turn, role, text, detail, created",
        ),
        ("rules", "id, text, author, by_owner"),
        ("schedules", "id, body"),
        ("schedule_runs", "id, schedule, at, outcome, text"),
        ("readings", "device, since, until, mean"),
        ("changes", "device, at, state, cause, author"),
    ];
    let before = rows(&home.file("pinward.db"), &tables);
    let notes = [BASIL, KITCHEN, "the spare fuse is in the drawer"];
    assert_eq!(texts(&home.json("memory list --category core")), notes);
    assert_eq!(rows(&home.file("pinward.db"), &tables), before);

    for (query, note) in ["sown", "温度", "fuses"].iter().zip(notes) {
        assert_eq!(found(&home, "", query), [note]);
    }

    let (embedder, model) = (Embedder::start(), Model::new([say("Forty.")]));
    let config = home.config();
    home.write(
        "config.toml",
        format!("{config}{}{}", embedder.section(), model.section("custom")),
    );
    let _daemon = home.daemon();
    assert_eq!(found(&home, "--category core", "herb")[0], notes[0]);
    assert!(
        store(&home, "", "new")["id"].as_i64() > Some(5),
        "note 5 was forgotten, and its id stays unused"
    );
    home.run("rule list").out.has("soil < 30");
    home.run("cron list").out.has("pump on");
    home.ask_in("shed", "what did I ask of you before?");
    model.requests()[0].body.has("set the fan to 40");
    assert_eq!(
        (
            &home.json("status")["estop"],
            &home.json("status")["problems"]
        ),
        (&json!(true), &json!([]))
    );

    let other = Home::new("").with_false_calendar(day);
    other
        .start(&["restore", &home_file(4, "pinward.db")])
        .finish()
        .exits(0);
    assert_eq!(found(&other, "", "basil"), notes[..1]);
}

/// A copy of `home-format-7`, and servers in the place of all that its config names.
struct Format7 {
    home: Home,
    model: Model,
    embedder: Embedder,
    broker: Broker,
    whatsapp: Meta,
    pushed: Arc<Mutex<String>>,
    _ntfy: MockServer,
}

impl Format7 {
    const DAYS: [&str; 2] = ["2026-03-02 08:00:00", TEN_YEARS_ON];
    /// The one-time code that is valid on the day after the home was written, and the one used up a day before.
    const CODES: [&str; 2] = ["299834", "514943"];

    fn open(day: &str) -> Self {
        let model = Model::new([say("Yes.")]);
        let embedder = Embedder::start();
        let broker = Broker::new();
        let (whatsapp, pushed) = (Meta::start(), Arc::new(Mutex::new(String::new())));
        let phone = pushed.clone();
        let ntfy = MockServer::serve(move |call| {
            *phone.lock().unwrap() += &String::from_utf8_lossy(&call.bytes);
            Ok(Reply::json(200, json!({"id": "1"})))
        });
        let mut home = copy_of(7, day)
            .with_variable("TZ", "UTC")
            .with_variable("PINWARD_PROVIDERS__0__URL", &model.url())
            .with_variable("PINWARD_NTFY__URL", &ntfy.url());
        let sections = [
            ("MEMORY__EMBEDDINGS", embedder.section()),
            ("MQTT", broker.section()),
        ];
        for (section, keys) in sections.into_iter().chain([("WHATSAPP", whatsapp.keys())]) {
            for (key, value) in keys.lines().filter_map(|line| line.split_once(" = ")) {
                home = home.with_variable(
                    &format!("PINWARD_{section}__{}", key.to_uppercase()),
                    value.trim_matches('\''),
                );
            }
        }
        Self {
            home,
            model,
            embedder,
            broker,
            whatsapp,
            pushed,
            _ntfy: ntfy,
        }
    }

    /// The request that ends a turn of this conversation, in which the model calls `tool`.
    fn after(&self, conversation: &str, tool: &str, arguments: Json) -> Request {
        self.model.then([call(tool, arguments), say("Yes.")]);
        // A short or vague message would be rewritten by the model first, and that would use up the scripted call.
        self.home.ask_in(
            conversation,
            "kindly consult your records about spring and frost for me",
        );
        self.model.requests().pop().unwrap()
    }
}

#[test]
fn format_7_keeps_every_row_and_its_records_can_be_read() {
    for day in Format7::DAYS {
        let rig = Format7::open(day);
        let home = &rig.home;
        let spans = "device, since, until, low, high, mean, gap, doubt, base";
        let tables = [
            (
                "notes",
                "id, text, source, created, category, scope, archived",
            ),
            ("note_model", "name, probe"),
            ("note_vectors", "block, records"),
            ("notes_to_embed", "id"),
            (
                "messages",
                "id, conversation, turn, role, text, detail, created",
            ),
            (
                "bookmarks",
                "conversation, summary, summarised, indexed_to, digested, rewrite, erasing",
            ),
            ("pinned_facts", "id, text"),
            ("persona_versions", "id, file, contents"),
            ("chosen_models", "conversation, choice"),
            ("recent", "key, value, stamp, lifetime_s"),
            ("rules", "id, text, author, by_owner"),
            ("rule_firings", "rule, moment, unix"),
            ("schedules", "id, body"),
            (
                "schedule_runs",
                "id, schedule, at, outcome, text, counts, waiting",
            ),
            ("readings", spans),
            ("hourly_readings", spans),
            ("changes", "device, at, state, cause, author, doubt, base"),
        ];
        let before = rows(&home.file("pinward.db"), &tables);
        assert_eq!(
            texts(&home.json("memory list --category core")),
            [BASIL, KITCHEN, DOG]
        );
        assert_eq!(rows(&home.file("pinward.db"), &tables), before);

        assert_eq!(found(home, "", "温度")[0], KITCHEN);
        assert_eq!(found(home, "--archived", "hoses")[0], "the old hose leaks");
        assert_eq!(
            texts(&home.json("memory list --category recipes --scope mqtt/kitchen")),
            ["pesto takes pine nuts"]
        );
        home.run("memory embed").exits(0);
        assert_eq!(found(home, "--category core", "herb")[0], BASIL);
        assert_eq!(found(home, "--category core", "puppy")[0], DOG);
        assert_eq!(
            [BASIL, DOG].map(|note| rig.embedder.times_asked(note)),
            [0, 1],
            "only one note lacked its vector"
        );

        // The least is in the hourly rows, and the greatest in the others.
        let soil = home.json("history soil 2026-03-01");
        assert_eq!(
            (&soil["min"], &soil["max"], home.value("soil")),
            (&json!(20), &json!(61), json!(61))
        );
        home.run("history feeder 2026-03-01 --csv")
            .out
            .has("on,order,\"terminal/default");
        home.json("cron history")[0]["text"].has("lamp: off");
        home.run("cron list")
            .out
            .has("every day at 06:00 (Europe/Berlin): lamp off")
            .has("not trusted");
        home.audited("change")
            .has("Skill frost is installed")
            .has("rule 1: when soil < 30");
        assert!(
            home.json("status")["usage"]["days"]["2026-03-01"]["custom"]["input"].as_u64()
                >= Some(700)
        );
    }
}

#[test]
fn format_7_keeps_its_latch_its_marks_and_its_spent_code() {
    let rig = Format7::open(Format7::DAYS[0]);
    let (home, [code, spent]) = (&rig.home, Format7::CODES);
    let config = fs::read(home.file("config.toml")).unwrap();
    home.write("config.toml", "broken");
    home.run("safe").exits(0);
    home.run("estop resume").exits(1).err.has("one-time code");
    home.write("config.toml", config);
    home.run("set lamp on").exits(1).err.has("mergency stop");
    home.set_calendar("2026-03-01 08:00:00");
    home.run(&format!("estop resume --code {spent}"))
        .exits(1)
        .err
        .has("has been used");
    home.set_calendar("2026-03-02 08:00:00");
    home.run(&format!("estop resume --code {code}")).exits(0);

    let _daemon = home.daemon();
    home.await_value("fan", 40);
    // Across a reboot only this machine's uptime counts towards the rest and the cooldown. Both last 366 days, and began
    // moments before the home was written, so they end within the last hour of that much uptime.
    let hours_up = || clock_gettime(ClockId::Monotonic).tv_sec / 3600;
    let (before, feeder) = (hours_up(), home.run("set feeder on"));
    home.run("sim soil 10").exits(0);
    let rules = || home.run("rule list").out;
    let is_settled = |shown: &String| shown.contains("cooling down") || shown.contains("[active;");
    let shown = wait_for(rules, || Some(rules()).filter(is_settled));
    if before >= 366 * 24 {
        feeder.exits(0);
        shown.has("[active;");
    } else if hours_up() < 366 * 24 - 1 {
        feeder.exits(1).err.has("min_off");
        shown.has("cooling down");
        assert_eq!(home.value("pump"), "off");
    }
    home.run("set lamp on").exits(0);
    home.run("cron run 1").exits(0);
    assert_eq!(home.value("lamp"), "off");
}

#[test]
fn format_7_tells_a_model_all_that_it_knew() {
    for day in Format7::DAYS {
        let rig = Format7::open(day);
        let request = rig.after("shed", "plan_view", json!({}));
        assert_eq!(
            (&request.body["model"], &*request.headers["authorization"]),
            (&json!("large"), "Bearer the-fixture-key")
        );
        request.last().has("Mend the gate");
        for part in [
            "You are Fern",
            "metric units",
            "chillies",
            "laconic",
            "12 m deep",
            "make it breezy",
            "cold nights",
        ] {
            request.body.has(part);
        }
        let request = rig.after("porch", "skill_read", json!({"name": "frost"}));
        request
            .body
            .has("They spoke of slugs")
            .has("Fetch the fleece");
        rig.home.ask_in("porch", "/queryrewrite")["reply"].has("is on");
        rig.after(
            "default",
            "identity",
            json!({"action": "revert", "file": "SOUL.md"}),
        );
        fs::read_to_string(rig.home.file("SOUL.md"))
            .unwrap()
            .has("Moss");

        rig.model.then([say("Yes.")]);
        rig.home.run("agent --bot gardener -m greenfly").exits(0);
        rig.model
            .requests()
            .pop()
            .unwrap()
            .body
            .has("You care for the roses")
            .has("tell me of aphids");
    }
}

#[test]
fn format_7_delivers_what_waited_and_knows_its_clients() {
    for day in Format7::DAYS {
        let Format7 {
            home,
            broker,
            whatsapp,
            pushed,
            ..
        } = &Format7::open(day);
        let (heard, _daemon) = (broker.listen(), home.daemon());
        assert!(
            heard.expect("event", "Emergency stop, from the terminal")["age_s"].as_u64()
                > Some(19 * 3600)
        );
        broker.log().has(
            fs::read_to_string(home_file(7, "mqtt-client-id"))
                .unwrap()
                .trim(),
        );
        until("the push", || {
            pushed
                .lock()
                .unwrap()
                .contains("Emergency stop, from the terminal")
        });
        whatsapp.on_connected(home);
        whatsapp.say(UserMessage::direct(Person::Owner, "/devices"));
        let is_held = |text: &str| {
            text.contains("Emergency stop, from the terminal") && text.contains("only now")
        };
        until("the held message", || {
            whatsapp.posts().iter().any(|post| is_held(&post.text))
        });

        let token = fs::read_to_string(home.file("doorbell.token")).unwrap();
        let doorbell =
            Client::new(&home.json("status")["gateway"]["url"].text()).with_token(&token);
        doorbell.say("what's the soil?").is(200)["reply"].has("61");
        doorbell
            .post("/api/estop/resume", json!({"code": Format7::CODES[0]}))
            .is(403);
    }
}

#[test]
fn format_7_has_markdown_notes_an_export_and_backups_that_other_homes_take() {
    for day in Format7::DAYS {
        let rig = Format7::open(day);
        let markdown = rig
            .home
            .with_variable("PINWARD_MEMORY__BACKEND", "markdown");
        assert_eq!(
            texts(&markdown.json("memory list --category core")),
            [BASIL, KITCHEN, DOG]
        );
        assert_eq!(
            found(&markdown, "--archived", "hose"),
            ["the old hose leaks"]
        );

        let backup = files_under(&fixture(7).join("backups"))
            .remove(0)
            .display()
            .to_string();
        let export = home_file(7, "notes.jsonl");
        for words in [&["memory", "import", &export][..], &["restore", &backup]] {
            let other = Home::new("").with_false_calendar(day);
            other.start(words).finish().exits(0);
            assert_eq!(
                texts(&other.json("memory list --category core")),
                [BASIL, KITCHEN, DOG]
            );
            assert_eq!(
                found(&other, "--scope mqtt/kitchen", "pesto"),
                ["pesto takes pine nuts"]
            );
            if words[0] == "restore" {
                other.run("rule list").out.has("soil < 30");
                other.run("memory pins").out.has("12 m deep");
                for name in ["SOUL.md", "bots/gardener/AGENT.md", "memory/core.md"] {
                    assert_eq!(
                        fs::read(other.file(name)).unwrap(),
                        fs::read(home_file(7, name)).unwrap()
                    );
                }
            }
        }
    }
}

#[test]
fn a_rule_from_format_7_gets_its_sensor_s_unit_and_keeps_it() {
    let rig = Format7::open(Format7::DAYS[0]);
    rig.home.run("rule list").exits(0);
    let home = rig.home.with_variable("PINWARD_DEVICES__SOIL__UNIT", "V");
    home.run("rule list")
        .out
        .has("it was written for soil in %, which is now in V");
}

#[test]
fn format_8_keeps_its_hold_its_totals_and_its_rule_s_unit() {
    // The machine that wrote it had another boot, so only a trusted calendar tells how long ago that was.
    let home =
        copy_of(8, "2026-03-01 20:00:00").with_variable("PINWARD_SCHEDULER__TRUST_CLOCK", "always");
    let config = home.config();
    home.write(
        "config.toml",
        config.replace("valve = ", "tap = ").replace("°C", "°F"),
    );
    let states = home.json("get");
    let days_up = clock_gettime(ClockId::Monotonic).tv_sec as f64 / 86_400.0;
    let days_held = states["tap"]["held_s"].as_f64().unwrap_or(0.0) / 86_400.0;
    assert!(
        (days_held - (366.0 - days_up.max(11.0 / 24.0)).max(0.0)).abs() < 0.01,
        "{states}"
    );
    assert_eq!(states["heater"]["tripped"], true);
    states["heater"]["guards"].has("rule 2 (when air > 30 then heater off)");
    assert!(
        states["doser"]["left_today_s"] == 0 || days_up > 0.99,
        "{states}"
    );
    home.json("rule list")[1]["read_back"].has("above 86 °F");

    home.set_calendar(TEN_YEARS_ON);
    let states = home.json("get");
    assert_eq!(
        (&states["tap"]["held_s"], &states["doser"]["left_today_s"]),
        (&Json::Null, &json!(1))
    );
    assert_eq!(
        texts(&home.json("memory list --category core")),
        [BASIL, KITCHEN, DOG]
    );
}
