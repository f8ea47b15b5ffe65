//! Secrets at rest, and keeping them out of what is shown.

use std::os::unix::fs::MetadataExt;

use crate::support::*;

const KEY: &str = "lilac-otter-4711-key";

fn home_for(model: &Model) -> Home {
    Home::new(&format!(
        "{}api_key = '{KEY}' # mine\n",
        model.section("custom")
    ))
}

#[test]
fn encrypting_changes_only_the_secrets_and_they_still_work() {
    let model = Model::new([say("Hello.")]);
    let home = home_for(&model);
    let before = home.config();
    assert_eq!(
        home.json("secrets encrypt")["encrypted"],
        json!(["providers.api_key"])
    );
    let after = home.config();
    let sealed = after
        .split('"')
        .find(|part| part.starts_with("enc:v1:"))
        .unwrap();
    assert_eq!(
        after.replace(&format!("\"{sealed}\""), &format!("'{KEY}'")),
        before
    );
    assert_eq!(
        home.file("secret.key").metadata().unwrap().mode() & 0o777,
        0o600
    );
    home.ask("tell me a joke");
    assert_eq!(
        model.requests()[0].headers["authorization"],
        format!("Bearer {KEY}")
    );
    home.run("secrets encrypt")
        .exits(0)
        .out
        .has("no plain secret");

    home.write("config.toml", after.replace("enc:v1:", "enc:v1:00"));
    home.run("get")
        .exits(0)
        .err
        .has("config.toml:6")
        .has("altered");
    home.write("config.toml", after);
    std::fs::remove_file(home.file("secret.key")).unwrap();
    home.run("get")
        .exits(0)
        .err
        .has("secret.key cannot be read");
    home.ask("tell me a joke")["reply"].has("cannot be decrypted");
    assert_eq!(model.requests().len(), 1);
    home.run("estop").exits(0);
}

#[test]
fn encrypting_leaves_line_ends_and_the_owners_own_names_alone() {
    let rules = "[rules]\nlost_key = 'when door is on then fan 40'\nturkey = \"\"\"\nwhen soil < 5\nthen fan 10\"\"\"\n";
    let plain = format!(
        "board = 'sim'\n{rules}[mqtt]\nurl = 'mqtt://127.0.0.1:1'\nusername = 'a'\npassword = '{KEY}'\n{DEVICES}"
    );
    for before in [
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{}", plain.replacen('\n', "\r\n", 9)),
        plain,
    ] {
        let home = Home::with_config(&before);
        assert_eq!(
            home.json("secrets encrypt")["encrypted"],
            json!(["mqtt.password"])
        );
        let after = home.config();
        let sealed = after
            .split('"')
            .find(|part| part.starts_with("enc:v1:"))
            .unwrap();
        assert_eq!(
            after.replace(&format!("\"{sealed}\""), &format!("'{KEY}'")),
            before
        );
        home.run("rule list")
            .exits(0)
            .out
            .has("when door is on then fan 40");
    }
}

#[cfg(feature = "full")]
#[test]
fn on_a_new_card_the_lost_secrets_are_named_and_disable_only_their_own_sections() {
    let broker = Broker::new();
    let model = Model::new([say("First.")]);
    let spare = Model::new([say("Second.")]);
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = listener.local_addr().unwrap();
    let home = Home::new(&format!(
        "{}username = 'a'\npassword = '{KEY}'\n{}api_key = '{KEY}'\n{}id = 'spare'\n\
         [[bots]]\nname = 'ivy'\nmodel = 'custom'\n[ntfy]\nurl = 'http://{silent}'\ntopic = 'a'\ntoken = '{KEY}'\n\
         [security.otp]\nsecret = 'GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ'\ndevices = ['pump']\n\
         [memory]\nbackend = 'postgres'\npostgres = {{ url = 'postgres://a:{KEY}@{silent}/b' }}\n\
         [rules]\ndry = 'when soil < 30 then fan 70'\n",
        broker.section(),
        model.section("custom"),
        spare.section("custom"),
    ));
    home.run("secrets encrypt").exits(0);
    let card = Home::empty();
    let restored = card.json(&format!("restore {}", home.json("backup")["file"].text()));
    let lost = [
        "mqtt.password",
        "providers.api_key",
        "ntfy.token",
        "security.otp.secret",
        "memory.postgres.url",
    ];
    assert_eq!(restored["enter_again"], json!(lost));

    let _daemon = card.daemon();
    card.await_value("fan", 70);
    let status = card.json("status");
    for name in lost {
        status["problems"].has(name);
        status["alerts"].has(name);
    }
    assert!(
        status.get("mqtt").is_none() && status.get("ntfy").is_none(),
        "{status}"
    );
    card.ask("tell me a joke")["reply"].has("Second.");
    assert!(model.requests().is_empty());
    card.run("memory store a note")
        .exits(1)
        .err
        .has("cannot be decrypted");
    let id = card.json("set pump on")["pending"]["id"].text();
    card.run(&format!("approve {id} --code 123456"))
        .exits(1)
        .err
        .has("no code can be checked");

    std::fs::copy(home.file("secret.key"), card.file("secret.key")).unwrap();
    card.run("reload").exits(0);
    until("the broker", || {
        card.json("status")["mqtt"]["connected"] == true
    });
    card.json("status")["problems"].lacks("decrypted");
}

#[test]
fn a_key_that_is_typed_into_a_chat_is_neither_kept_nor_sent() {
    let model = Model::new([say("Hello.")]);
    let home = Home::new(&format!(
        "{}api_key = 'greenhouse'\n",
        model.section("custom")
    ));
    home.ask("is ghp_0123456789abcdefghijABCDEFGHIJ012345 still good for the greenhouse?");
    model.requests()[0]
        .body
        .has("is [secret] still good for the greenhouse")
        .lacks("ghp_");
    home.nowhere_holds("ghp_");
}

#[test]
fn onboard_and_a_pipe_write_encrypted_values() {
    let (home, model) = (Home::empty(), Model::new([say("Hello.")]));
    home.run(&format!(
        "onboard --board sim --no-check --provider custom --url {} --api-key {KEY}",
        model.url()
    ))
    .exits(0);
    home.config().has("api_key = \"enc:v1:").lacks(KEY);
    home.run("secrets encrypt --stdin").exits(2);
    let mut piped = home.start(&["secrets", "encrypt", "--stdin"]);
    piped.send("another key\n");
    let home = home.with_variable(
        "PINWARD_PROVIDERS__0__API_KEY",
        piped.finish().exits(0).out.trim(),
    );
    home.ask("tell me a joke");
    assert_eq!(
        model.requests()[0].headers["authorization"],
        "Bearer another key"
    );
}

#[test]
fn no_reply_tool_result_log_or_audit_entry_holds_a_key() {
    let stranger = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
    let recall = call("memory_recall", json!({"query": "token"}));
    let model = Model::new([
        recall,
        set(KEY, "on"),
        say(&format!("They are {KEY} and {stranger}.")),
    ]);
    let home = home_for(&model).with_variable("RUST_LOG", "trace");
    let daemon = home.daemon();
    home.run(&format!("memory store token {KEY} {stranger}"))
        .exits(0);
    home.audited("change").has("Note 1 saved").lacks("token");
    let reply = home.ask("surprise me");
    reply["reply"].has("They are [secret] and [secret].");
    model.requests()[1].last().has("token [secret] [secret]");
    let ended = daemon.end(Signal::TERM);
    for text in [
        reply.text(),
        ended.err,
        std::fs::read_to_string(home.file("audit.log")).unwrap(),
    ] {
        text.has("[secret]").lacks(KEY).lacks(stranger);
    }
}

#[test]
fn a_streamed_reply_shows_no_half_of_a_key() {
    let model = Model::new([Answer::Stall("The key is: lilac-otter-47")]);
    let home = Home::new(&format!(
        "{}api_key = '{KEY}'\ntimeout = '1s'\n",
        model.section("custom")
    ));
    let terminal = Terminal::new();
    let mut asking = terminal.run(home.command(&["agent", "-m", "tell me a joke"]));
    let mut seen = String::new();
    until("the model to be given up", || {
        seen += &terminal.screen();
        !asking.is_running()
    });
    seen.has("The key is:").lacks("lilac");
}
