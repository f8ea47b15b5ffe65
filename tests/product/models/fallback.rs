//! From one provider to the next, and back.

use crate::support::*;

struct Rig {
    home: Home,
    _daemon: Process,
    primary: Model,
    fallback: Model,
}

/// `keys` are the primary's. With an hour's cooldown, no test depends on how fast it runs.
fn rig(primary: Model, keys: &str) -> Rig {
    let fallback = Model::new([say("From the fallback.")]);
    let cooldown = if keys.contains("cooldown") {
        ""
    } else {
        "cooldown = '1h'"
    };
    let home = Home::new(&format!(
        "{}{keys}\n{cooldown}\n{}",
        primary.section("openai"),
        fallback.section("anthropic")
    ));
    Rig {
        _daemon: home.daemon(),
        home,
        primary,
        fallback,
    }
}

#[test]
fn a_turn_that_has_acted_is_finished_by_the_fallback_and_not_replayed() {
    let rig = rig(Model::new([set("feeder", "press"), fail(500, "gone")]), "");
    // It even tries the call again.
    rig.fallback
        .then([set("feeder", "press"), say("They are fed.")]);
    let reply = rig.home.ask("the fish look hungry");
    assert_eq!(
        (&reply["via"], &reply["reply"]),
        (
            &json!("anthropic"),
            &json!("They are fed.\n✓ feeder: pressed for 10ms")
        )
    );
    assert_eq!(
        reply["actions"],
        json!([{"device": "feeder", "value": "press", "ok": true}])
    );
    rig.fallback.requests()[0]
        .last()
        .has("tool_result")
        .has("pressed for 10ms");
}

#[test]
fn a_hung_primary_costs_one_timeout_and_the_next_turn_nothing() {
    let rig = rig(Model::scripted(|_| Answer::Hang), "timeout = '2s'");
    for _ in 0..3 {
        assert_eq!(rig.home.ask("hello")["via"], "anthropic");
    }
    assert_eq!(rig.primary.requests().len(), 1);
    rig.home.json("status")["providers"][0]["problem"].has("timed out");
}

#[test]
fn with_no_daemon_one_command_s_timeout_warns_the_next() {
    let primary = Model::scripted(|_| Answer::Hang);
    let fallback = Model::new([say("Here.")]);
    let home = Home::new(&format!(
        "{}timeout = '2s'\n{}",
        primary.section("openai"),
        fallback.section("custom")
    ));
    assert_eq!(
        [
            home.ask("hello")["via"].clone(),
            home.ask("hello")["via"].clone()
        ],
        ["custom", "custom"]
    );
    assert_eq!(primary.requests().len(), 1);
}

#[test]
fn every_kind_of_failure_falls_back_and_is_remembered() {
    let quota = json!({"error": {"code": "insufficient_quota"}}).text();
    let faults = [
        (Answer::Close, 3),
        (Answer::Break("Half"), 3),
        (Answer::Stall("Half"), 1),
        (Answer::Drip(": still here\n\n"), 1),
        (
            Answer::Drip("event: ping\ndata: {\"type\": \"ping\"}\n\n"),
            1,
        ),
        (Answer::Drip(" \n"), 1),
        (
            Answer::Http(
                200,
                "content-type: text/html\r\n",
                "<html>Log in</html>".into(),
            ),
            1,
        ),
        (fail(401, "bad key"), 1),
        (Answer::Http(429, "retry-after: 7200\r\n", "{}".into()), 1),
        (
            Answer::Http(
                429,
                "retry-after: Fri, 01 Jan 2100 00:00:00 GMT\r\n",
                "{}".into(),
            ),
            1,
        ),
        (Answer::Http(429, "retry-after: soon\r\n", "{}".into()), 3),
        (Answer::Http(429, "", quota), 1),
    ];
    for (number, (fault, tries)) in faults.into_iter().enumerate() {
        let keys = if matches!(fault, Answer::Stall(_) | Answer::Drip(_)) {
            "timeout = '2s'"
        } else {
            ""
        };
        let rig = rig(Model::new([fault]), keys);
        for _ in 0..2 {
            assert_eq!(
                rig.home.ask("hello")["reply"],
                "From the fallback.",
                "fault {number}"
            );
        }
        assert_eq!(rig.primary.requests().len(), tries, "fault {number}");
    }
}

#[test]
fn a_short_retry_after_is_waited_out() {
    let rig = rig(
        Model::new([
            Answer::Http(429, "retry-after: 1\r\n", "{}".into()),
            say("Now."),
        ]),
        "",
    );
    assert_eq!(rig.home.ask("hello")["via"], "openai");
}

#[test]
fn the_primary_is_used_again_when_it_is_back() {
    for fault in [fail(500, "down"), Answer::Hang] {
        let rig = rig(
            Model::scripted(move |_| fault.clone()),
            "cooldown = '100ms'\ntimeout = '2s'",
        );
        assert_eq!(rig.home.ask("hello")["via"], "anthropic");
        rig.primary.then([say("Back.")]);
        until("the primary to be used", || {
            rig.home.ask("hello")["via"] == "openai"
        });
    }
}

#[test]
fn a_local_server_may_be_slower_than_the_cloud_s_timeout() {
    let cloud = Model::new([Answer::Hang]);
    let local = Model::scripted(|_| {
        std::thread::sleep(std::time::Duration::from_millis(600));
        say("Slowly.")
    });
    let home = Home::new(&format!(
        "{}timeout = '200ms'\n{}",
        cloud.section("openai"),
        local.section("custom")
    ));
    assert_eq!(home.ask("hello")["reply"], "Slowly.");
}

#[test]
fn before_the_clock_is_set_tls_is_explained_and_the_local_model_answers() {
    let authority = Authority::new("ours");
    let cloud = Model::secure(authority.server("127.0.0.1"), say("Cloud."));
    let local = Model::new([say("Local.")]);
    let sections = format!(
        "{}ca_file = 'ca.pem'\ncooldown = '10ms'\n{}",
        cloud.section("openai"),
        local.section("custom")
    );
    let home = Home::new(&sections).with_false_calendar("1970-01-02 00:00:00");
    home.write("ca.pem", authority.pem());
    let _daemon = home.daemon();
    assert_eq!(home.ask("hello")["reply"], "Local.");
    home.await_status("the clock is not set");
    home.set_calendar("+0");
    until("the cloud to be used", || {
        home.ask("hello")["reply"] == "Cloud."
    });
}

#[test]
fn when_all_fail_each_fault_is_named() {
    let (refusing, failing) = (RefusingPort::new(), Model::new([fail(402, "pay")]));
    let home = Home::new(&(refusing.section("llamacpp") + &failing.section("openai")));
    home.ask("hello")["error"]
        .has("llamacpp: cannot be reached")
        .has("openai: is out of quota")
        .has("Plain commands");
}
