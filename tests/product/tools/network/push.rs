//! Pushover and ntfy.

use std::process::Command;

use super::rig::*;
use crate::support::*;

const TOKEN: &str = "dummy0application0token";

fn pushover(site: &WebServer) -> String {
    format!(
        "[pushover]\nurl = '{}'\ntoken = '{TOKEN}'\nuser_key = 'dummy0user0key'\n",
        site.url()
    )
}

fn ntfy(site: &WebServer) -> String {
    format!("[ntfy]\nurl = '{}'\ntopic = 'greenhouse'\n", site.url())
}

#[test]
fn a_model_sends_a_notification_and_the_receipt_is_the_servers() {
    let site = WebServer::new();
    let sections = format!(
        "{}{}username = 'phil'\npassword = 'dummy-pass'\n",
        pushover(&site),
        ntfy(&site)
    );
    let assistant = Assistant::new(&sections);
    let send = |tool| {
        assistant.turn(&[(
            tool,
            json!({"message": "dry & 30°", "title": "Süd\nbed", "priority": "high"}),
        )])
    };
    site.serve("/", data(200, json!({"status": 1})));
    send("pushover").reply["reply"].has("✓ Sent by pushover");
    let form = format!(
        "token={TOKEN}&user=dummy0user0key&priority=1&title=S%C3%BCd%20bed&message=dry%20%26%2030%C2%B0"
    );
    assert_eq!(
        [site.last().line, site.last().body],
        ["POST /1/messages.json", &form]
    );
    send("ntfy").reply["reply"].has("✓ Sent by ntfy");
    let Visit {
        line,
        headers,
        body,
    } = site.last();
    assert_eq!([line, body], ["POST /greenhouse", "dry & 30°"]);
    let sent = ["title", "priority", "authorization"].map(|name| headers[name].as_str());
    assert_eq!(
        sent,
        [
            "=?UTF-8?B?U8O8ZCBiZWQ=?=",
            "4",
            "Basic cGhpbDpkdW1teS1wYXNz"
        ]
    );

    site.serve(
        "/",
        data(
            400,
            json!({"status": 0, "errors": [format!("token {TOKEN} is invalid")]}),
        ),
    );
    send("pushover").reply["reply"]
        .has("✗")
        .has("is invalid")
        .has("[pushover]")
        .lacks(TOKEN);
    assistant.call("ntfy", json!({"message": " "})).has("Error");
    assistant.configure(&format!("{sections}[autonomy]\nlevel = 'readonly'"));
    let turn = send("ntfy");
    turn.result.has("readonly");
    assert!(!turn.offered.contains(&"ntfy".into()) && site.visits().len() == 3);
}

#[test]
fn a_real_ntfy_takes_a_models_message_and_an_alert() {
    // ntfy does not report a port that the system chose. So it gets a fixed port, on the loopback address of a
    // broker that is never started.
    let (unstarted, program) = (Broker::stopped(), installed("ntfy"));
    let (address, users) = (
        format!("{}:18890", unstarted.host),
        unstarted.write("users.db", ""),
    );
    let settings = format!(
        "listen-http: {address}\nauth-file: {}\nauth-default-access: read-only",
        users.display()
    );
    let settings = unstarted.write("server.yml", &settings);
    let ntfy = |words: &[&str]| {
        Process::start(
            Command::new(&program)
                .args(words)
                .env("NTFY_CONFIG_FILE", &settings)
                .env("NTFY_PASSWORD", "dummy-pass"),
        )
    };
    let server = ntfy(&["serve"]);
    wait_for(
        || format!("ntfy:\n{}", server.err()),
        || std::net::TcpStream::connect(&address).ok(),
    );
    ntfy(&["user", "add", "--role=admin", "phil"])
        .finish()
        .exits(0);

    let section = format!("[ntfy]\nurl = 'http://{address}'\ntopic = 'greenhouse'\n");
    let assistant = Assistant::new(&section);
    let send = || {
        assistant.call(
            "ntfy",
            json!({"message": "dry & 30°", "title": "Süd", "priority": "high"}),
        )
    };
    send().has("403 (forbidden)");
    assistant.configure(&format!(
        "{section}username = 'phil'\npassword = 'dummy-pass'"
    ));
    let _daemon = assistant.home.daemon();
    send().has("Sent by ntfy");
    assistant.home.run("estop").exits(0);
    let poll = format!("http://{address}/greenhouse/json?poll=1");
    let kept = || {
        Process::start(Command::new("curl").args(["-s", "--noproxy", "*", &poll]))
            .finish()
            .out
    };
    let kept = wait_for(
        || format!("two messages in {}", kept()),
        || Some(kept()).filter(|all| all.lines().count() == 2),
    );
    let kept: Vec<Json> = kept
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(
        json!([kept[0]["title"], kept[0]["message"], kept[0]["priority"]]),
        json!(["Süd", "dry & 30°", 4])
    );
    assert_eq!(kept[1].has("mergency stop")["title"], "test");
}

#[test]
fn alerts_outlast_an_outage_and_a_restart_and_the_token_never_shows() {
    let (site, quiet) = (WebServer::new(), WebServer::new());
    site.serve("/", WebResponse::Close);
    let rule = "[rules]\ndoor = 'when door is on then notify \"the door is open\"'\n";
    let home = Home::new(&format!(
        "{}{}alerts = false\n{rule}",
        pushover(&site),
        ntfy(&quiet)
    ))
    .with_variable("RUST_LOG", "trace");
    let daemon = home.daemon();
    home.run("sim door on").exits(0);
    home.await_status("alerts are waiting").lacks(TOKEN);
    home.run("sim door off").exits(0);
    home.run("estop").exits(0);
    daemon
        .end(Signal::TERM)
        .err
        .has("alerts are waiting")
        .lacks(TOKEN);

    site.serve("/", data(200, json!({"status": 1})));
    let _daemon = home.daemon();
    until("the backlog to be empty", || {
        !home.file("pushover-alerts.json").exists()
    });
    let mut together = site
        .visits()
        .into_iter()
        .map(|visit| visit.body)
        .filter(|body| body.contains("mergency%20stop"));
    together
        .next()
        .unwrap()
        .has("title=test")
        .has("the%20door%20is%20open%0A");
    assert!(quiet.visits().is_empty());
    assert_eq!(home.json("status")["pushover"], json!({"connected": true}));
}

#[test]
fn a_refused_alert_is_sent_once_the_config_is_mended() {
    let site = WebServer::new();
    site.serve("/", data(403, json!({"error": "forbidden"})));
    let home = Home::new(&ntfy(&site));
    let _daemon = home.daemon();
    home.run("estop").exits(0);
    home.await_status("check the keys of [ntfy]");
    site.serve("/", data(200, json!({"id": "a"})));
    let config = home.config();
    home.write(
        "config.toml",
        config.replace(
            "[ntfy]",
            "[ntfy]\ntoken = 'tk_dummy_token'\npriority = 'low'",
        ),
    );
    home.run("reload").exits(0);
    until("the second try", || site.visits().len() == 2);
    let Visit { headers, body, .. } = site.last();
    assert_eq!(
        [&headers["authorization"], &headers["priority"]],
        ["Bearer tk_dummy_token", "2"]
    );
    body.has("mergency stop");
}

#[test]
fn a_mistake_in_the_config_is_named() {
    refuses(&[
        ("[ntfy]", "topic: needs"),
        ("[ntfy]\ntopic = 'a/b'", "topic: needs"),
        (
            "[ntfy]\ntopic = 'a'\nusername = 'phil'",
            "both username and password",
        ),
        ("[pushover]\ntoken = 'a'", "user_key: is missing"),
        (
            "[pushover]\ntoken = 'a'\nuser_key = 'b'\nurl = 'pushover'",
            "must be a URL",
        ),
    ]);
}
