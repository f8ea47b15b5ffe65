//! Editing, pausing and resuming rules.

use super::schedules::TRUSTING;
use crate::support::*;

const DRY_GUARD: &str = "when soil < 30 then pump off";

#[track_caller]
fn rule(home: &Home, arguments: &[&str]) -> RunResult {
    home.start(&[&["rule"], arguments].concat()).finish()
}

#[test]
fn an_edit_keeps_the_id_and_the_guard_and_a_bad_text_changes_nothing() {
    let home = Home::new("");
    let daemon = home.daemon();
    rule(&home, &["add", DRY_GUARD]).exits(0);
    rule(&home, &["add", "when air < 40 then fan 50"]).exits(0);
    home.await_value("fan", 50);
    rule(&home, &["edit", "1", "when siol < 40 then pump off"])
        .exits(1)
        .err
        .has("did you mean \"soil\"?");
    rule(&home, &["edit", "1", "when air < 40 then fan 50"])
        .exits(1)
        .err
        .has("rule 2 says the same");
    rule(&home, &["edit", "3", DRY_GUARD])
        .exits(1)
        .err
        .has("there is no rule");
    home.run("set pump on").exits(1).err.has(DRY_GUARD);

    std::thread::scope(|scope| {
        let edits = scope.spawn(|| {
            for limit in 31..=45 {
                let text = format!("when soil < {limit} then pump off");
                rule(&home, &["edit", "1", &text])
                    .exits(0)
                    .out
                    .has("Rule 1 changed")
                    .lacks("Warning");
            }
        });
        while !edits.is_finished() {
            home.run("set pump on").exits(1).err.has("rule 1");
        }
    });
    rule(&home, &["edit", "2", "when air < 41 then fan 60"]).exits(0);
    home.await_value("fan", 60);
    home.audited("change").lacks("fan: 0%").lacks("fan: off");
    daemon.end(Signal::KILL);
    let list = home.json("rule list");
    assert_eq!(
        (&list[0]["id"], &list[0]["text"]),
        (&json!(1), &json!("when soil < 45 then pump off"))
    );
}

#[test]
fn a_paused_rule_neither_acts_nor_guards_and_stays_so_through_a_kill_and_a_restore() {
    let home = Home::new("[rules]\nairing = 'when air < 40 then fan 50'\n");
    rule(&home, &["add", DRY_GUARD]).exits(0);
    let daemon = home.daemon();
    home.await_value("fan", 50);
    home.run("rule pause airing").exits(0);
    home.await_value("fan", 0);
    home.run("rule pause 1")
        .exits(0)
        .out
        .has("does not keep Water pump safe");
    rule(&home, &["edit", "1", "when soil < 35 then pump off"])
        .exits(0)
        .out
        .has("still paused");
    rule(&home, &["edit", "airing", DRY_GUARD])
        .exits(1)
        .err
        .has("in the config")
        .has("pinward reload");
    let backup = home.json("backup")["file"].text();
    daemon.end(Signal::KILL);
    home.run("status")
        .out
        .has("rule 1 is paused")
        .has("rule airing is paused");

    let _daemon = home.daemon();
    home.run("reload").exits(0);
    home.run("set pump on").exits(0);
    home.run("rule list")
        .out
        .has("fan 50  [paused]")
        .has("pump off  [paused]");
    home.run("status")
        .out
        .has("rule 1 (when soil < 35 then pump off) is paused");
    home.run("rule resume 1").exits(0);
    home.await_value("pump", "off");
    home.run("rule resume airing").exits(0);
    home.await_value("fan", 50);
    home.run("status").out.lacks("is paused");

    home.run(&format!("restore {backup}")).exits(0);
    home.await_value("fan", 0);
    assert_eq!(home.json("rule list")[1]["paused"], true);

    // A rule that leaves the config takes its pause with it.
    for (old, new) in [("airing", "other"), ("other", "airing")] {
        home.edit_config(old, new);
        home.run("reload").exits(0);
    }
    assert_eq!(home.json("rule list")[0]["paused"], false);
}

#[test]
fn a_rules_pause_ends_by_itself_with_or_without_a_daemon() {
    let home = Home::new(&format!("timezone = 'UTC'\n{TRUSTING}"))
        .with_false_calendar("2030-01-01 12:00:00");
    rule(&home, &["add", DRY_GUARD]).exits(0);
    home.run("rule pause 1 --until soon")
        .exits(1)
        .err
        .has("not a day or a time");
    home.run("rule pause 1 --until friday --for 1h")
        .exits(1)
        .err
        .has("not both");
    home.run("rule pause 1 --until 2030-01-04")
        .exits(0)
        .out
        .has("paused until Fri 2030-01-04 00:00");
    home.run("set pump on --for 10ms").exits(0);
    home.set_calendar("2030-01-04 00:00:00");
    home.run("set pump on --for 10ms")
        .exits(1)
        .err
        .has("rule 1");

    let _daemon = home.daemon();
    home.run("rule pause 1").exits(0);
    home.run("set pump on").exits(0);
    home.run("rule pause 1 --for 1s").exits(0);
    home.await_value("pump", "off");
    assert_eq!(home.json("rule list")[0]["paused"], false);
}

#[test]
fn a_models_edit_and_pause_are_read_back_and_wait_for_a_yes() {
    let manage = |arguments: Json| [call("rule_manage", arguments), say("Done!")];
    let model = Model::new(manage(
        json!({"action": "pause", "id": 1, "until": "in 2h"}),
    ));
    let home = Home::new(&(model.section("custom") + "[agent]\ndirect = false\n"));
    let _daemon = home.daemon();
    rule(&home, &["add", DRY_GUARD]).exits(0);
    home.ask("let me water for a while")["reply"]
        .has("Pausing rule 1")
        .has("needs your confirmation");
    home.run("set pump on").exits(1);
    home.ask("yes")["reply"].has("Rule 1 paused");
    home.run("set pump on").exits(0);

    model.then(manage(
        json!({"action": "edit", "id": 1, "text": "when soil < 5 then pump off"}),
    ));
    home.ask("make that five")["reply"]
        .has("In place of rule 1")
        .has("below 5%");
    assert_eq!(home.json("rule list")[0]["text"], DRY_GUARD);
    home.ask("yes")["reply"].has("Rule 1 changed");
}

#[cfg(feature = "gateway")]
#[test]
fn a_member_changes_only_their_own_rules_and_starts_none_that_needs_a_code() {
    use crate::channels::gateway::client::Client;

    let home = Home::new(
        "[gateway]\nport = 0\n[security.otp]\nsecret = 'GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ'\ndevices = ['bolt']\n\
         [rules]\nairing = 'when air > 40 then fan 50'\n",
    );
    let _daemon = home.daemon();
    let stranger = Client::new(&home.await_status("http://")["gateway"]["url"].text());
    let [member, owner] = ["member", "owner"].map(|role| {
        let code = &home.json(&format!("gateway pair --role {role}"))["code"];
        stranger.with_token(&stranger.post("/pair", json!({"code": code})).is(200)["token"].text())
    });
    rule(&home, &["add", "when air > 40 then bolt on"]).exits(0);
    let text = json!({"text": DRY_GUARD});
    for (path, body) in [
        ("1", &text),
        ("1/pause", &json!({})),
        ("airing/pause", &json!({})),
    ] {
        member
            .post(&format!("/api/rules/{path}"), body.clone())
            .is(422)["error"]
            .has("only the owner");
    }
    member.post("/api/rules", text).is(200);
    member
        .post("/api/rules/2/pause", json!({"for": "1h"}))
        .is(200);
    member
        .post(
            "/api/rules/2",
            json!({"text": "when soil < 30 then bolt on"}),
        )
        .is(422)["error"]
        .has("code");
    member
        .post(
            "/api/rules/2",
            json!({"text": "when soil < 30 then publish a/b 'c'"}),
        )
        .is(422)["error"]
        .has("only the owner");

    home.run("rule pause 1").exits(0);
    owner.post("/api/rules/1/resume", json!({})).is(422)["error"].has("code");
    owner
        .post("/api/rules/1/pause", json!({"for": "1s"}))
        .is(422)["error"]
        .has("code");
}
