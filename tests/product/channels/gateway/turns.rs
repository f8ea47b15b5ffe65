//! Messages, changes and what the gateway reports of them.

use super::client::Response;
use super::{SECTION, Site};
use crate::support::*;

#[test]
fn a_webhook_runs_a_whole_turn_once_for_each_key_even_across_a_crash() {
    let model = Model::new([set("fan", 40), say("It is cooler now.")]);
    let site = Site::new(&model.section("custom"));
    let token = site
        .stranger()
        .post("/pair", json!({"code": site.code("member")}))
        .is(200)["token"]
        .text();
    let keyed = |site: &Site| {
        site.stranger()
            .with_token(&token)
            .with("Idempotency-Key", "k1")
    };
    let body = json!({"message": "do something about the stuffy feeling", "source": "doorbell"})
        .to_string();
    let at_once: Vec<_> = (0..3)
        .map(|_| keyed(&site))
        .map(|client| client.begin("POST", "/webhook", &body))
        .collect();
    let answers: Vec<Json> = at_once
        .into_iter()
        .map(|socket| Response::read(socket).is(200))
        .collect();
    answers[0]["reply"].has("It is cooler now.").has("✓");
    assert!(answers.iter().all(|answer| *answer == answers[0]));
    assert_eq!(
        (site.home.value("fan"), model.requests().len()),
        (json!(40), 2)
    );

    site.daemon.end(Signal::KILL);
    let site = Site::of(site.home);
    assert_eq!(
        keyed(&site).send("POST", "/webhook", &body).is(200),
        answers[0]
    );
    assert_eq!(
        (site.home.value("fan"), model.requests().len()),
        (json!(0), 2)
    );
    site.paired("member")
        .with("Idempotency-Key", "k1")
        .say("fan 10")
        .is(200)["reply"]
        .has("10%");
}

#[test]
fn a_key_holds_for_the_api_too_but_never_swallows_a_stop() {
    let site = Site::new("");
    let owner = site.paired("owner");
    let keyed = owner.with("Idempotency-Key", "k1");
    let start = || {
        keyed
            .post("/api/devices/pump", json!({"value": "on"}))
            .is(200)
    };
    let first = start();
    site.home.run("set pump off").exits(0);
    assert_eq!((start(), site.home.value("pump")), (first, json!("off")));
    for _ in 0..2 {
        keyed
            .post("/api/memory", json!({"text": "the basil was sown in May"}))
            .is(200);
        keyed
            .post("/api/devices/fan", json!({"value": 400}))
            .is(422)["reason"]
            .has("out of range");
    }
    assert_eq!(
        owner.get("/api/memory").is(200).as_array().unwrap().len(),
        1
    );
    keyed
        .with("idempotency-key", "k2")
        .say("pump on")
        .is(400)
        .has("given once");

    keyed.say("fan 10").is(200);
    for _ in 0..2 {
        keyed.say("/estop").is(200);
        assert_eq!(site.home.json("status")["estop"], true);
        keyed.post("/api/estop/resume", json!({})).is(200);
    }
    assert_eq!(
        site.home.json("status")["estop"],
        true,
        "a repeated resume lifted a later stop"
    );
}

#[test]
fn a_key_that_comes_again_with_other_content_is_an_error_unless_it_makes_safe() {
    let site = Site::new("");
    let keyed = site.paired("owner").with("Idempotency-Key", "k1");
    let by_route = [
        json!({"value": "on", "for": 300}),
        json!({"value": "on"}),
        json!({"value": "off"}),
    ];
    let in_words = ["pump on for 5m", "pump on", "pump off"].map(|text| json!({"message": text}));
    for (path, [first, other, off]) in [("/api/devices/pump", by_route), ("/webhook", in_words)] {
        let answer = keyed.post(path, first.clone()).is(200);
        let refusal = keyed.post(path, other).is(422);
        assert_eq!(refusal["ok"], false);
        refusal["error"].has("used for another request");
        keyed.post(path, off.clone()).is(200);
        assert_eq!(
            (keyed.post(path, first).is(200), site.home.value("pump")),
            (answer, json!("off"))
        );
        // A repeated request to switch off is carried out only once, too.
        site.home.run("set pump on").exits(0);
        keyed.post(path, off).is(200);
        assert_eq!(site.home.value("pump"), "on");
        site.home.run("set pump off").exits(0);
    }
    keyed
        .send(
            "POST",
            "/api/devices/pump",
            r#"{ "for": "5m", "value": "ON" }"#,
        )
        .is(200);
    assert_eq!(site.home.value("pump"), "off");
    keyed.post("/api/memory", json!({"text": "basil"})).is(200);
    keyed.post("/api/memory", json!({"text": "mint"})).is(422)["error"].has("new key");
}

#[test]
fn a_stop_that_an_output_does_not_confirm_is_not_ok() {
    let broker = Broker::new();
    let site = Site::of(Home::simulated(&format!(
        "{SECTION}{}",
        crate::devices::stops::silent_plug(&broker)
    )));
    let member = site.paired("member");
    let answer = member.post("/api/estop", json!({})).is(422);
    assert_eq!(
        (&answer["ok"], &answer["estop"], &answer["unconfirmed"]),
        (&json!(false), &json!(true), &json!(["plug"]))
    );
    let answer = member.say("/estop").is(422);
    assert_eq!(answer["ok"], false);
    answer["error"].has("NOT confirmed safe: plug");
}

#[test]
fn a_schedules_answer_reaches_members_and_no_guest() {
    let model = Model::new([say("The key is under the blue pot.")]);
    let site = Site::new(&model.section("custom"));
    let [mut guest, mut member] =
        ["guest", "member"].map(|role| site.paired(role).get("/api/events"));
    site.home
        .start(&[
            "cron",
            "add",
            "0 6 1 1 *",
            "where do we keep the spare key?",
        ])
        .finish()
        .exits(0);
    site.home.run("cron run 1").exits(0);
    assert_eq!(member.event("blue pot").unwrap()["type"], "notice");
    site.home.run("gateway revoke all").exits(0);
    assert_eq!(guest.event("blue pot"), None);
}

#[test]
fn a_reply_streams_and_a_stop_ends_it() {
    let model = Model::new([Answer::Stall("Let me think about ")]);
    let site = Site::new(&model.section("custom"));
    let client = site.paired("member");
    let mut chat = client.post("/api/chat", json!({"message": "tell me a story"}));
    assert_eq!(chat.event("Let me think").unwrap()["type"], "draft");
    client.say("/stop").is(200)["reply"].has("Stopped");
    assert!(chat.event("\"done\"").unwrap()["answer"]["error"].is_string());
    assert_eq!(chat.event(""), None);
}

#[test]
fn a_malformed_request_is_told_why_and_switches_nothing() {
    let site = Site::new("");
    let client = site.paired("owner");
    for (path, body, status, remedy) in [
        ("/webhook", "pump on", 400, "not JSON"),
        ("/webhook", "[]", 400, "JSON object"),
        (
            "/webhook",
            r#"{"text": "pump on"}"#,
            400,
            "\"message\" is missing",
        ),
        (
            "/webhook",
            r#"{"message": ["pump on"]}"#,
            400,
            "must be text",
        ),
        (
            "/webhook",
            r#"{"message": "pump on", "conversation": "a\nb"}"#,
            400,
            "one line",
        ),
        (
            "/api/devices/pump",
            r#"{"value": "on", "fro": 5}"#,
            400,
            "did you mean \"for\"",
        ),
        (
            "/api/devices/pump",
            r#"{"value": "on", "for": -5}"#,
            400,
            "between",
        ),
        ("/api/devices/pump", "", 400, "\"value\" is missing"),
        (
            "/api/devices/pmup",
            r#"{"value": "on"}"#,
            404,
            "did you mean \"pump\"",
        ),
        ("/api/tasks/%ff/run", "", 404, "not an id"),
        ("/api/state", "", 405, "only GET"),
        ("/", "", 405, "only GET"),
        ("/../config.toml", "", 404, "/openapi.json"),
    ] {
        client.send("POST", path, body).is(status)["error"].has(remedy);
    }
    client.get("/api/audit?kind=refusals").is(400)["error"].has("did you mean \"refusal\"");
    assert_eq!(site.home.value("pump"), "off");
}

#[test]
fn events_and_metrics_tell_what_others_have_done() {
    let site = Site::new("");
    let guest = site.paired("guest");
    let mut events = guest.get("/api/events");
    site.home.run("set pump on").exits(0);
    assert_eq!(
        events.event("\"type\":\"state\""),
        Some(json!({"type": "state", "device": "pump", "state": "on"}))
    );
    site.home.run("set heater on").exits(1);
    events.event("refused").unwrap()["reason"].has("pump");
    site.home.run("sim air unknown").exits(0);

    let metrics = guest.get("/metrics").body();
    metrics
        .has("pinward_device_value{device=\"pump\"} 1\n")
        .has("pinward_device_value{device=\"soil\"} 23\n");
    metrics
        .has("pinward_device_known{device=\"air\"} 0\n")
        .lacks("pinward_device_value{device=\"air\"}");
    metrics
        .has("# TYPE pinward_refusals_total counter\npinward_refusals_total 1\n")
        .has("pinward_estop 0\n");
    site.home.run("estop").exits(0);
    assert_eq!(events.event("alert").unwrap()["cause"], "estop");
}

#[test]
fn a_long_history_is_thinned_and_keeps_its_extremes() {
    let home = Home::new(SECTION);
    home.run("memory store database").exits(0);
    let rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
        INSERT INTO readings SELECT 'soil', at - 60000, at, value, value, value, 0, 0, 0
        FROM (SELECT NOW - i * 60000 AS at, iif(i = 777, 99, i % 7) AS value FROM n); COMMIT";
    let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis();
    home.lock_database()
        .execute_batch(&rows.replace("NOW", &now.to_string()))
        .unwrap();
    let site = Site::of(home);
    let history = site
        .paired("guest")
        .get("/api/devices/soil/history?span=7d")
        .is(200);
    assert!((300..500).contains(&history["readings"].as_array().unwrap().len()));
    assert_eq!((&history["min"], &history["max"]), (&json!(0), &json!(99)));
}

#[test]
fn a_reload_turns_the_gateway_on_and_off() {
    let site = Site::of(Home::simulated(""));
    site.home
        .run("gateway pair")
        .exits(1)
        .err
        .has("add [gateway]");
    site.home
        .write("config.toml", format!("board = 'sim'\n{SECTION}"));
    site.home.run("reload").exits(0);
    let mut events = site.paired("guest").get("/api/events");
    events.event("hello").unwrap();
    site.home.write(
        "config.toml",
        format!("board = 'sim'\n{SECTION}enabled = false"),
    );
    site.home.run("reload").exits(0);
    assert_eq!(
        (events.event("never"), &site.home.json("status")["gateway"]),
        (None, &Json::Null)
    );
}

#[test]
fn a_request_that_is_made_or_denied_elsewhere_wakes_the_pages() {
    let site = Site::new("");
    let mut events = site.paired("owner").get("/api/events");
    let id = site.home.ask("lock the bolt")["pending"]["id"].text();
    site.home.run(&format!("deny {id}")).exits(0);
    site.home.run("set fan 40").exits(0);
    let news = std::iter::from_fn(|| events.event("")).take_while(|event| event["device"] != "fan");
    assert!(news.filter(|event| event["type"] == "ping").count() >= 2);
}
