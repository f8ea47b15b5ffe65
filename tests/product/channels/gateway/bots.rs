//! A gateway that has a bot keeps to that bot's tool list on every route.

use super::Site;
use crate::support::*;

fn site_with(tools: &str) -> Site {
    let site = Site::new(&format!(
        "bot = 'clerk'\n[[bots]]\nname = 'clerk'\ntools = [{tools}]\n"
    ));
    site.home
        .start(&["rule", "add", "when soil > 90 then pump off"])
        .finish()
        .exits(0);
    site.home.run("memory store basil").exits(0);
    site
}

#[test]
fn a_bot_with_no_tools_opens_no_route_but_the_stop() {
    let site = site_with("");
    let owner = site.paired("owner");
    let mut events = owner.get("/api/events");
    for (method, path, body, tool) in [
        ("GET", "/api/devices", "", "device_get"),
        ("GET", "/api/devices/soil", "", "device_get"),
        ("GET", "/api/devices/soil/history", "", "device_history"),
        (
            "POST",
            "/api/devices/pump",
            r#"{"value": "on"}"#,
            "device_set",
        ),
        ("GET", "/api/rules", "", "rule_list"),
        (
            "POST",
            "/api/rules",
            r#"{"text": "when soil < 50 then notify \"dry\""}"#,
            "rule_add",
        ),
        ("POST", "/api/rules/1/pause", "", "rule_manage"),
        ("DELETE", "/api/rules/1", "", "rule_remove"),
        ("GET", "/api/tasks", "", "cron_manage"),
        (
            "POST",
            "/api/tasks",
            r#"{"when": "every 1h", "text": "write a verse"}"#,
            "cron_add",
        ),
        ("DELETE", "/api/tasks/1", "", "cron_manage"),
        ("GET", "/api/runs", "", "cron_manage"),
        ("GET", "/api/tasks/1/runs", "", "cron_manage"),
        ("POST", "/api/tasks/1/run", "", "cron_manage"),
        ("POST", "/api/tasks/1/pause", "", "cron_manage"),
        ("POST", "/api/tasks/1/resume", "", "cron_manage"),
        ("GET", "/api/memory", "", "memory_recall"),
        ("POST", "/api/memory", r#"{"text": "mint"}"#, "memory_store"),
        ("DELETE", "/api/memory/1", "", "memory_forget"),
    ] {
        owner
            .send(method, path, body)
            .is(422)
            .has(&format!("the bot clerk may not use {tool}"));
    }
    assert_eq!(owner.get("/api/state").is(200)["devices"], json!([]));
    owner
        .get("/metrics")
        .body()
        .has("pinward_estop 0")
        .lacks("device=");
    site.home.run("set fan 40").exits(0);
    owner.post("/api/estop", json!({})).is(200);
    let news = std::iter::from_fn(|| events.event("")).take_while(|event| event["type"] != "alert");
    assert_eq!(news.filter(|event| event["device"] == "fan").count(), 0);
}

#[test]
fn a_bot_that_may_not_switch_cannot_by_a_rule_or_a_task() {
    let site = site_with("'rule_*', 'cron_*', 'device_get'");
    let owner = site.paired("owner");
    owner
        .post("/api/rules", json!({"text": "when soil < 50 then pump on"}))
        .is(422)
        .has("device_set");
    owner
        .send("DELETE", "/api/rules/1", "")
        .is(422)
        .has("device_set");
    owner
        .post("/api/tasks", json!({"when": "every 1s", "text": "pump on"}))
        .is(422)
        .has("device_set");
    assert_eq!(
        (
            site.home.json("rule list").as_array().unwrap().len(),
            site.home.json("cron list")
        ),
        (1, json!([]))
    );
    owner
        .post(
            "/api/rules",
            json!({"text": "when soil < 5 then notify \"dry\""}),
        )
        .is(200);
    owner
        .post(
            "/api/tasks",
            json!({"when": "every 1h", "text": "what's the soil moisture"}),
        )
        .is(200);
    assert_eq!(owner.get("/api/devices/pump").is(200)["value"], "off");
}
