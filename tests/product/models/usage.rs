//! The count of tokens, and the daily cap.

use crate::support::vendors::events;
use crate::support::*;

fn vias(home: &Home, count: usize) -> Vec<String> {
    (0..count)
        .map(|_| home.ask("tell me a joke")["via"].text())
        .collect()
}

#[test]
fn past_the_cap_the_local_model_takes_over_until_the_local_midnight() {
    let (paid, other) = (
        Vendor::new("anthropic", [say("Paid.")]),
        Vendor::new("openai", [say("Also paid.")]),
    );
    let local = Model::new([say("Free.")]);
    let sections = paid.section() + &other.section() + &local.trusted_section("llamacpp");
    let home = Home::new(&format!(
        "timezone = 'Asia/Tokyo'\n[usage]\ndaily_tokens = 200\n{sections}"
    ))
    .with_variable("TZ", "UTC")
    .with_false_calendar("@2031-03-01 14:00:00");
    assert_eq!(vias(&home, 3), ["anthropic", "anthropic", "llamacpp"]);
    home.run("status")
        .out
        .has("anthropic: 214 today (200 in, 80 of them cached; 14 out)")
        .has("only local models");
    home.ask("/model openai");
    assert_eq!(
        (vias(&home, 1), other.model.requests().len()),
        (vec!["llamacpp".into()], 0)
    );
    // A board with no clock battery starts in the past, and that is no new day.
    home.set_calendar("@1970-01-02 00:00:00");
    assert_eq!(vias(&home, 1), ["llamacpp"]);
    home.set_calendar("@2031-03-01 15:01:00");
    assert_eq!(vias(&home, 1), ["openai"]);
    let usage = &home.json("status")["usage"];
    assert_eq!(
        (&usage["today"], &usage["counted_today"]),
        (&json!("2031-03-02"), &json!(107))
    );
    assert_eq!(usage["days"]["2031-03-01"]["llamacpp"]["requests"], 3);
}

#[test]
fn a_cap_reached_in_mid_turn_hands_the_turn_over_and_a_reload_lifts_it() {
    let paid = Vendor::new("gemini", [set("feeder", "press"), say("Paid.")]);
    let local = Model::new([say("Fed.")]);
    let home = Home::new(&format!(
        "{}daily_tokens = 100\n{}local = true\ntrusted = true\n",
        paid.section(),
        local.section("custom")
    ));
    let _daemon = home.daemon();
    let reply = home.ask("look after the fish");
    assert_eq!(
        (&reply["via"], reply["actions"].as_array().unwrap().len()),
        (&json!("custom"), 1)
    );
    local.requests()[0].last().has("feeder: pressed");
    let written = || {
        std::fs::metadata(home.file("usage.json"))
            .unwrap()
            .modified()
            .unwrap()
    };
    let (before, status) = (written(), home.json("status"));
    status["providers"][0]["capped"].has("daily cap of 100 tokens");
    assert_eq!(
        (
            status["alerts"].text().matches("daily cap").count(),
            written()
        ),
        (1, before)
    );
    let config = home.config();
    home.write(
        "config.toml",
        config.replace("daily_tokens = 100", "daily_tokens = 1000"),
    );
    home.run("reload").exits(0);
    assert_eq!(vias(&home, 1), ["gemini"]);
}

#[test]
fn a_server_that_counts_nothing_or_breaks_off_is_still_held_to_the_cap() {
    for answer in [say("Uncounted."), Answer::Break("Half an ans")] {
        let model = Model::new([answer]);
        let home = Home::new(&format!(
            "[usage]\ndaily_tokens = 50\n{}retries = 0\n",
            model.section("custom")
        ));
        home.run("doctor").out.has("no model will take over");
        home.ask("tell me a joke");
        home.ask("tell me a joke")["error"]
            .has("daily cap of 50 tokens")
            .has("usage.daily_tokens");
        assert_eq!(
            (
                model.requests().len(),
                home.ask("pump on for 10ms")["via"].text().as_str()
            ),
            (1, "direct")
        );
        home.run("doctor").out.has("passed over until midnight");
    }
}

#[test]
fn a_damaged_file_or_a_wild_count_stops_nothing_and_a_month_is_kept() {
    let wild =
        json!({"prompt_tokens": u64::MAX, "completion_tokens": u64::MAX, "total_tokens": -1});
    let model = Model::new([events(&[
        json!({"choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}], "usage": wild}),
    ])]);
    let home = Home::new(&model.section("custom"));
    let today = home.json("status")["usage"]["today"].text();
    let many: Json = (1000..1050)
        .map(|year| (format!("{year}-01-01"), json!({"custom": {"input": 1}})))
        .collect();
    for content in [
        "",
        "[1",
        "7",
        &json!({&today: 7}).text(),
        &json!({&today: {"custom": []}}).text(),
        &many.text(),
    ] {
        home.write("usage.json", content);
        assert_eq!(vias(&home, 2), ["custom"; 2]);
        assert_eq!(
            home.json("status")["usage"]["days"][&today]["custom"]["requests"],
            2
        );
    }
    assert_eq!(
        home.json("status")["usage"]["days"]
            .as_object()
            .unwrap()
            .len(),
        31
    );
}
