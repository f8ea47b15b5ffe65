//! Who gets in: the address, pairing, tokens, roles, and the Host and Origin checks.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use super::{Client, SECTION, Site};
use crate::support::*;

fn after<'a>(log: &'a str, words: &str) -> &'a str {
    log.split_once(words)
        .unwrap()
        .1
        .split_whitespace()
        .next()
        .unwrap()
}

#[test]
fn the_command_needs_no_config_and_its_first_code_is_good_once() {
    let home = Home::empty();
    let gateway = home.start(&["gateway", "--port", "0"]);
    gateway.expect("Pairing code: ");
    let log = gateway.err();
    let stranger = Client::new(after(&log, "listening on "));
    let code = after(&log, "Pairing code: ");
    log.has("http://127.0.0.1:");
    assert!(code.len() == 6 && code.parse::<u32>().is_ok(), "{code}");
    assert_eq!(stranger.get("/health").is(200), json!({"status": "ok"}));
    stranger.say("pump on").is(401);

    let token = stranger
        .with("X-Pairing-Code", code)
        .send("POST", "/pair", "")
        .is(200)["token"]
        .text();
    stranger.post("/pair", json!({"code": code})).is(403);
    home.run("reload")
        .exits(0)
        .out
        .has("nothing in it has changed");
    stranger.with_token(&token).say("pump on for 20s").is(200)["reply"]
        .has("✓ Water pump: on for 20s");

    gateway.end(Signal::TERM).exits(0).err.lacks(&token);
    for file in std::fs::read_dir(home.file(""))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|it| it.is_file())
    {
        String::from_utf8_lossy(&std::fs::read(file).unwrap())
            .to_string()
            .lacks(&token);
    }
    assert_eq!(
        home.file("gateway-tokens.json")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o077,
        0
    );
}

#[test]
fn a_public_address_needs_a_tunnel_or_consent() {
    // `status` reads the config, and binds nothing.
    let status = |keys: &str| Home::new(&format!("[gateway]\n{keys}\n")).run("status");
    for host in ["0.0.0.0", "::", "192.0.2.7"] {
        status(&format!("host = '{host}'"))
            .exits(2)
            .err
            .has("config.toml:4")
            .has("allow_public_bind");
        status(&format!("host = '{host}'\nallow_public_bind = true")).exits(0);
        status(&format!("host = '{host}'\ntunnel.provider = 'tailscale'")).exits(0);
    }
    for (keys, remedy) in [
        ("host = 'greenhouse'", "not an IP address"),
        ("port = 70000", "0 to 65535"),
        ("allowed_hosts = ['https://a.example']", "not a host's name"),
        ("tunnel.provider = 'ngrock'", "did you mean \"ngrok\""),
        (
            "tunnel = { provider = 'cloudflare', token = 'abc' }",
            "add url",
        ),
        ("tunnel.provider = 'custom'", "command: is missing"),
    ] {
        status(keys).exits(2).err.has(remedy);
    }
}

#[test]
fn a_bad_flag_is_named() {
    let home = Home::empty();
    home.run("gateway --port 99999")
        .exits(2)
        .err
        .has("--port: ")
        .has("0 to 65535");
    home.run("gateway --port 0 --host greenhouse")
        .exits(2)
        .err
        .has("--host: ")
        .has("not an IP address");
}

#[test]
fn a_port_in_use_fails_the_command_and_only_delays_the_daemon() {
    let other = TcpListener::bind("127.0.0.1:0").unwrap();
    let home = Home::new(&format!(
        "[gateway]\nport = {}\n",
        other.local_addr().unwrap().port()
    ));
    home.run("gateway")
        .exits(1)
        .err
        .has("choose another gateway.port");
    home.run("doctor").exits(1).out.has("cannot listen");
    let site = Site::of(home);
    site.home.await_status("cannot listen");
    site.home.run("set pump on").exits(0);
    drop(other);
    site.stranger().get("/health").is(200);
}

#[test]
fn five_wrong_codes_lock_out_even_the_right_one_until_the_owner_makes_another() {
    let site = Site::new("");
    let (stranger, code) = (site.stranger(), site.code("owner"));
    let wrong = if code == "000000" { "000001" } else { "000000" };
    for _ in 0..5 {
        stranger.post("/pair", json!({"code": wrong})).is(403);
    }
    let locked = stranger.post("/pair", json!({"code": code}));
    locked.head.has("retry-after: ");
    locked.is(429).has("locked");
    site.home.await_status("after 5 wrong codes");

    site.home.write(
        "config.toml",
        format!("board = 'sim'\n{SECTION}rate_limit = 50"),
    );
    site.home.run("reload").exits(0);
    site.stranger().post("/pair", json!({"code": code})).is(429);
    site.paired("owner")
        .get("/api/audit")
        .is(200)
        .has("a wrong pairing code");
}

#[test]
fn a_token_outlives_a_restart_and_revoking_ends_it_at_once() {
    let site = Site::new("");
    let pair = || {
        site.stranger()
            .post(
                "/pair",
                json!({"code": site.code("member"), "name": "tablet"}),
            )
            .is(200)
    };
    let (first, second) = (pair(), pair());
    site.daemon.end(Signal::KILL);
    site.home
        .run("gateway pair")
        .exits(1)
        .err
        .has("not running");
    site.home
        .run(&format!("gateway revoke {}", first["id"].text()))
        .exits(0);
    site.home
        .run("gateway tokens")
        .out
        .has("member  tablet")
        .lacks(&first["id"].text());

    let site = Site::of(site.home);
    site.stranger()
        .with_token(&first["token"].text())
        .get("/api/state")
        .is(401);
    let client = site.stranger().with_token(&second["token"].text());
    let mut events = client.get("/api/events");
    events.event("hello").unwrap();
    site.daemon.err().lacks("Pairing code");
    site.home.run("gateway revoke all").exits(0);
    assert_eq!(events.event(""), None);
    client.get("/api/state").is(401);
}

#[test]
fn a_damaged_file_of_tokens_admits_nobody_and_is_kept() {
    let home = Home::new(SECTION);
    home.write("gateway-tokens.json", r#"[{"id": "a", "role": "owner""#);
    let site = Site::of(home);
    site.daemon.expect("set aside");
    site.stranger().with_token("").get("/api/state").is(401);
    site.paired("guest").get("/api/state").is(200);
    assert!(site.home.file("gateway-tokens.damaged").exists());
}

#[test]
fn other_names_and_other_origins_get_nothing_even_with_a_token() {
    let site = Site::new("allowed_hosts = ['Pump.example.org']\n");
    let owner = site.paired("owner");
    let state = |name, value| owner.with(name, value).get("/api/state").status;
    for host in [
        "other.example",
        "127.0.0.1.other.example",
        "localhost.other.example:80",
        "a@127.0.0.1",
        "",
    ] {
        assert_eq!(
            (
                state("Host", host),
                owner.with("Host", host).get("/").status
            ),
            (403, 403),
            "{host}"
        );
    }
    for host in [
        "localhost:7469",
        "[::1]:7469",
        "pump.example.org",
        "PUMP.example.org:8443",
    ] {
        assert_eq!(state("Host", host), 200, "{host}");
    }
    for origin in [
        "https://other.example",
        "null",
        "http://127.0.0.1:1",
        "https://pump.example.org:8443",
    ] {
        owner.with("Origin", origin).say("pump on").is(403);
    }
    let url = site.url();
    assert_eq!(
        (
            state("Origin", &url),
            state("Origin", "https://pump.example.org")
        ),
        (200, 200)
    );
    assert_eq!(site.home.value("pump"), "off");
}

#[test]
fn a_guest_hears_that_something_is_wrong_with_a_rule_but_not_what() {
    let site = Site::new("");
    let [guest, member] = ["guest", "member"].map(|role| site.paired(role));
    assert_eq!(guest.get("/api/check").is(200)["verdict"], "well");
    site.home
        .run("rule add when air > 0 then notify \"private\"")
        .exits(0);
    until("the rule to act", || {
        guest.get("/api/check").is(200)["verdict"] == "attention"
    });
    let told = |client: &Client| client.say("anything wrong?").is(200)["reply"].to_string();
    told(&member).has("private");
    told(&guest).has("needs the owner's attention");
    assert!(!told(&guest).contains("private"));
}

#[test]
fn a_role_holds_in_words_too_and_an_approval_is_its_askers() {
    let site = Site::new("");
    let [guest, member, other] = ["guest", "member", "member"].map(|role| site.paired(role));
    assert_eq!(guest.say("pump on").is(200)["actions"][0]["ok"], false);
    guest.say("/estop").is(422);

    let asked = member
        .post(
            "/webhook",
            json!({"message": "bolt on", "conversation": "hall"}),
        )
        .is(200);
    let path = format!("/api/approvals/{}", asked["pending"]["id"].text());
    assert_eq!(other.get("/api/state").is(200)["pending"], json!([]));
    other.post(&path, json!({"approve": true})).is(422);
    assert_eq!(site.home.value("bolt"), "off");
    member.post(&path, json!({"approve": true})).is(200);
    assert_eq!(site.home.value("bolt"), "on");

    member.send("DELETE", "/api/tokens/all", "").is(403);
    member.say("/estop").is(200);
    member.say("/estop resume").is(422).has("only the owner");
}

#[test]
fn one_time_codes_hold_for_the_api() {
    let site = Site::new(
        "[security.otp]\nsecret = 'GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ'\ndevices = ['heater']\n",
    );
    let owner = site.paired("owner");
    owner
        .post("/api/devices/heater", json!({"value": "on"}))
        .is(422);
    assert_eq!(site.home.value("heater"), "off");
    owner.post("/api/estop", json!({})).is(200);
    owner
        .post("/api/estop/resume", json!({}))
        .is(422)
        .has("one-time code");
    let state = owner.get("/api/state").is(200);
    assert_eq!(
        (&state["estop"], &state["resume_needs_code"]),
        (&json!(true), &json!(true))
    );
}

#[test]
fn a_token_cannot_get_round_a_one_time_code_by_a_rule_or_a_schedule() {
    let site = Site::new(
        "[security.otp]\nsecret = 'GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ'\ndevices = ['pump']\n",
    );
    let client = site.paired("owner");
    site.home
        .start(&["cron", "add", "every 1h", "pump on"])
        .finish()
        .exits(0);
    for (path, body) in [
        ("/api/rules", json!({"text": "when soil < 99 then pump on"})),
        ("/api/tasks", json!({"when": "in 1s", "text": "pump on"})),
        ("/api/tasks/1/run", json!({})),
    ] {
        client.post(path, body).is(422).has("needs a one-time code");
    }
    client
        .post("/api/rules", json!({"text": "when soil < 99 then fan 40"}))
        .is(200);
    client.post("/api/tasks/1/pause", json!({})).is(200);
    client
        .post("/api/tasks/1/resume", json!({}))
        .is(422)
        .has("needs a one-time code");
    assert_eq!(site.home.value("pump"), "off");
}
