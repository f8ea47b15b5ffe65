//! What people write stays text in a table, a topic, a terminal and a log. Mail has its tests beside its code.

use crate::support::*;

/// In TOML's escapes: a line break, and codes that clear a screen and set its title.
const CODES: &str = r"a\u001b[2J\u009b2J\u001b]0;b\u0007\r\nerror: forged";

#[track_caller]
fn is_plain(text: &str) {
    assert!(
        !text.contains(|c: char| c.is_control() && c != '\n'),
        "{text:?}"
    );
}

#[test]
fn in_csv() {
    let home = Home::simulated(
        "[devices]\n-fan = { kind = 'level', name = 'Fan' }\nair = { kind = 'sensor', unit = ' @a,b', sim_value = 1 }",
    );
    let _daemon = home.daemon();
    home.ask_in("x\",=1+1", "fan 70%");
    let table = |device| home.run(&format!("history {device} --csv")).exits(0).out;
    until("the change", || table("Fan").contains(",70,"));
    table("Fan").has(",\"'-fan\",70,order,\"terminal/x\"\",=1+1");
    table("air").has(",\"'@a,b\",");
}

#[test]
fn in_a_topic() {
    for mark in ["+", "#", r"\u0000", r"\uffff", r"\ufdd0"] {
        for keys in [
            "node = \"aMARK\"",
            "[mqtt]\nurl = 'mqtt://127.0.0.1:1'\ngroups = [\"aMARK\"]",
            "[devices]\n\"aMARK\" = { kind = 'switch' }",
            "[mqtt]\nurl = 'mqtt://127.0.0.1:1'\n[devices]\nplug = { kind = 'switch', mqtt = \"tasmota:aMARKb\" }",
        ] {
            let config = format!("board = 'sim'\n{}", keys.replace("MARK", mark));
            is_plain(
                Home::with_config(config)
                    .run("status")
                    .exits(2)
                    .err
                    .has("config.toml:"),
            );
        }
    }
    let broker = Broker::new();
    let (home, heard) = (Home::new(&broker.section()), broker.listen());
    let _daemon = home.daemon();
    heard.expect("status", "online");
    let add = |topic| {
        home.start(&[
            "rule",
            "add",
            &format!("when door is on then publish '{topic}' '+/# {{door}}'"),
        ])
        .finish()
    };
    for topic in ["a/+", "$SYS/a", "a\u{ffff}"] {
        add(topic).exits(1).err.has("MQTT topic");
    }
    add("Süd/bed%2F{door}").exits(0);
    home.run("sim door on").exits(0);
    assert_eq!(heard.expect("^Süd/bed%2F{door}", ""), "+/# on");
}

#[test]
fn on_a_terminal() {
    let home = Home::simulated(&format!(
        "[devices]\nfan = {{ kind = 'level', name = \"{CODES}\" }}"
    ));
    let (_daemon, text) = (home.daemon(), "a\x1b[2J\u{9b}2J\x1b]0;b\x07\rc");
    for words in [
        &["get"][..],
        &["get", text],
        &["agent", "--conversation", text, "-m", "fan 40%"],
        &["agent", "-m", &format!("/pin {text}")],
        &["agent", "-m", "/pins"],
        &["memory", "store", text],
        &["memory", "import", text],
        &["cron", "add", "every day at 6", text],
        &["cron", "list"],
        &["why", "fan"],
        &["audit"],
        &[text],
    ] {
        let RunResult { out, err, .. } = home.start(words).finish();
        assert_ne!(out.len() + err.len(), 0);
        is_plain(&(out + &err));
    }
    is_plain(
        Home::simulated(&format!("\"{CODES}\" = 1"))
            .run("get")
            .exits(2)
            .err
            .has("config.toml:3"),
    );
}

#[test]
fn in_the_log_and_the_audit() {
    let broker = Broker::new();
    let forged = "a\x1b[2J\r\nerror: forged\u{2028}error: forged";
    let model = Model::new([fail(400, forged)]);
    let home = Home::new(&(broker.section() + &model.section("custom")))
        .with_variable("RUST_LOG", "trace");
    let (heard, daemon) = (broker.listen(), home.daemon());
    heard.expect("status", "online");
    broker.publish(
        "ask",
        json!({"id": "1", "conversation": forged, "text": "pump on"}),
    );
    broker.publish(
        "ask",
        json!({"id": "2", "text": format!("tell me about {forged}")}),
    );
    broker.publish("device/fan/set", json!({"id": "3", "value": forged}));
    for id in ["1", "2", "3"].iter() {
        drop(heard.reply(id));
    }
    let log = daemon.end(Signal::TERM).err;
    let audit = std::fs::read_to_string(home.file("audit.log")).unwrap();
    is_plain(log.has("forged").lacks("\nerror: forged").lacks("\u{2028}"));
    is_plain(audit.has("forged"));
    assert!(
        audit
            .lines()
            .all(|line| serde_json::from_str::<Json>(line).is_ok()),
        "{audit}"
    );
}
