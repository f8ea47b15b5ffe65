//! Sub-agents.

use crate::support::*;

const AGENTS: &str = "[agents]\na.prompt = 'I am A.'\nb.prompt = 'I am B.'\nc = { prompt = 'I am C.', timeout = '1s' }\n";

pub fn delegate(agent: &str) -> Answer {
    call("delegate", json!({"agent": agent, "task": "look into it"}))
}

#[test]
fn it_goes_two_deep_without_cycles_and_results_name_their_source() {
    let script = [
        delegate("a"),
        delegate("a"),
        delegate("b"),
        delegate("c"),
        say("B's."),
        say("A's."),
        say("Mine."),
    ];
    let model = Model::new(script);
    let home = Home::new(&format!("{AGENTS}{}", model.section("custom")));
    home.ask("a private question")["reply"]
        .has("Mine.")
        .has("sub-agent a answered")
        .lacks("A's");
    let requests = model.requests();
    requests[1]
        .body
        .has("I am A.")
        .has("look into it")
        .lacks("private question");
    requests[2].last().has("cycle");
    assert!(
        requests[1].tools().contains(&"delegate") && !requests[3].tools().contains(&"delegate")
    );
    requests[4].last().has("two levels");
    assert_eq!(requests[6].last(), "[The sub-agent a answered]\nA's.");
    home.audited("refusal").has("cycle").has("two levels");
}

#[test]
fn several_run_at_once_and_a_stop_ends_them_all() {
    let both = call(
        "delegate",
        json!({"tasks": [{"agent": "a", "task": "one"}, {"agent": "b", "task": "two"}]}),
    );
    let model = Model::new([both.clone(), Answer::Hang]);
    let home = Home::new(&format!(
        "{AGENTS}{}timeout = '10m'\n",
        model.section("custom")
    ));
    let _daemon = home.daemon();
    let asking = home.start(&["agent", "-m", "ask around"]);
    model.await_requests(3);
    home.ask("/stop");
    let ended = asking.finish();
    (ended.out + &ended.err).has("stopped");

    model.then([both, say("Same."), say("Same."), say("Both.")]);
    home.ask("ask around again");
    assert_eq!(
        model.requests()[3].last(),
        "[The sub-agent a answered]\nSame.\n\n[The sub-agent b answered]\nSame."
    );
}

#[test]
fn one_that_takes_too_long_is_stopped_and_its_caller_goes_on() {
    let model = Model::scripted(|request| match request.body.text() {
        body if body.contains("I am C.") => Answer::Hang,
        body if body.contains("its timeout") => say("It took too long."),
        _ => delegate("c"),
    });
    let home = Home::new(&format!(
        "{AGENTS}{}timeout = '10m'\n",
        model.section("custom")
    ));
    home.ask("ask around")["reply"]
        .has("It took too long.")
        .has("sub-agent c failed");
}

#[test]
fn what_a_sub_agent_switches_has_a_receipt_and_is_not_done_twice() {
    let press = || set("feeder", "press");
    let model = Model::new([delegate("a"), press(), say("Fed."), press(), say("Done.")]);
    let home = Home::new(&format!("{AGENTS}{}", model.section("custom")));
    let reply = home.ask("see to the fish");
    assert_eq!(
        (
            reply["actions"].as_array().unwrap().len(),
            &reply["actions"][0]["ok"]
        ),
        (1, &json!(true))
    );
}

#[test]
fn each_is_stopped_at_its_own_time_while_another_works_on() {
    let both = call(
        "delegate",
        json!({"tasks": [{"agent": "a", "task": "one"}, {"agent": "c", "task": "two"}]}),
    );
    let quick = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let model = Model::new([both, Answer::Hang]);
    let home = Home::new(&format!(
        "{}{}timeout = '10m'\n[[providers]]\nname = 'openai'\napi_key = 'none'\nurl = 'http://{}'\ntimeout = '10m'\n",
        AGENTS.replace("timeout = '1s'", "model = 'openai', timeout = '3s'"),
        model.section("custom"),
        quick.local_addr().unwrap()
    ));
    let _asking = home.start(&["agent", "-m", "ask around"]);
    let (mut connection, _) = quick.accept().unwrap();
    connection.set_read_timeout(Some(PATIENCE)).unwrap();
    std::io::copy(&mut connection, &mut std::io::sink()).expect("it hangs up at its timeout");
}

#[test]
fn one_with_no_model_has_its_bots_and_mistakes_in_its_entry_are_named() {
    let model = Model::new([delegate("a"), say("Done.")]);
    let sections =
        "[[bots]]\nname = 'fern'\nmodel = 'small-model'\n[agents.a]\ntools = ['device_gte']\n";
    let home = Home::new(&format!(
        "{sections}{}model = 'large-model'\n",
        model.section("custom")
    ));
    let daemon = home.daemon();
    home.start(&["agent", "--bot", "fern", "-m", "ask around"])
        .finish()
        .exits(0);
    assert_eq!(model.requests()[1].body["model"], "small-model");
    daemon.expect(
        "The sub-agent a lists \"device_gte\", which is no tool; did you mean \"device_get\"?",
    );
    let lost = Home::new(&format!(
        "[agents.a]\nmodel = 'hint:fats'\n{}",
        model.section("custom")
    ));
    lost.run("status")
        .exits(2)
        .err
        .has("config.toml:4")
        .has("agents.a.model");
}

#[test]
fn a_bare_yes_answers_the_requests_of_all_the_sub_agents_in_the_reply() {
    let model = Model::scripted(|request| match request.body.text() {
        _ if request.messages().len() > 2 => say("Asked."),
        body if body.contains("I am A.") => set("left", "on"),
        body if body.contains("I am B.") => set("right", "on"),
        _ => call(
            "delegate",
            json!({"tasks": [{"agent": "a", "task": "one"}, {"agent": "b", "task": "two"}]}),
        ),
    });
    let valves = ["left", "right"]
        .map(|name| format!("[devices.{name}]\nkind = 'switch'\nconfirm = true\n"))
        .concat();
    let home = Home::simulated(&format!("{valves}{AGENTS}{}", model.section("custom")));
    let _daemon = home.daemon();
    assert_eq!(
        home.ask("ask around")["reply"]
            .text()
            .matches("needs your confirmation")
            .count(),
        2
    );
    home.ask("yes");
    assert_eq!([home.value("left"), home.value("right")], ["on", "on"]);
}
