//! Providers that drip, cut off or never end their answer.

use std::time::Duration;

use super::{add_rule, devices_and_rules_work, for_each_seed};
use crate::reliability::limits::{capped, endless_server};
use crate::support::*;

const HEAD: &str = "HTTP/1.1 200 X\r\n\r\n";

/// Answers with `start`, and then with `filler` for ever, if there is any. Returns its `[[providers]]` entry.
fn serve(start: String, filler: String, pause: Duration) -> String {
    format!(
        "[[providers]]\nname = 'custom'\nurl = 'http://{}'\n",
        endless_server(start, filler, pause)
    )
}

fn delta(text: &str) -> String {
    format!(
        "data: {}\n\n",
        json!({"choices": [{"delta": {"content": text}}]})
    )
}

#[test]
fn each_is_given_up_and_named_and_the_next_one_answers() {
    for_each_seed(|rng| {
        let begun = format!("{HEAD}{}", delta("Let me"));
        let call = json!({"index": 0, "function": {"name": "device_set", "arguments": r#"{"device":"bolt","value":"on"}"#}});
        let call = format!(
            "data: {}\n\n",
            json!({"choices": [{"delta": {"tool_calls": [call]}}]})
        );
        let drips = [
            ("HTTP/1.1 200 X\r\nX-Slow: ".into(), "a", "timeout"),
            (format!("{HEAD}{{\"choices\": \""), "a", "timeout"),
            (format!("{begun}data: "), "a", "timeout"),
            (begun.clone(), "event: alive\n", "timeout"),
            (begun.clone(), ": alive\n\n", "timeout"),
            ("HTTP/1.1 500 X\r\n\r\n".into(), "a", "HTTP 500"),
        ];
        let rushes = [
            (format!("{begun}{call}"), String::new(), "ended early"),
            (
                format!(
                    "{begun}{}",
                    call.get(..rng.usize(8..call.len() - 3)).unwrap()
                ),
                String::new(),
                "not JSON",
            ),
            (
                begun.clone(),
                delta(&"more ".repeat(rng.usize(1000..2000))),
                "no end",
            ),
            (format!("{begun}data: "), "a".repeat(4096), "1 MiB"),
            (
                format!("{HEAD}data: {}\n\n", "[".repeat(500_000)),
                String::new(),
                "not JSON",
            ),
            (
                format!("{HEAD}data: [{}0]\n\n", "{\"\":0},".repeat(140_000)),
                String::new(),
                "not JSON",
            ),
        ];
        let pause = Duration::from_millis(rng.u64(5..50));
        let drips = drips.map(|(start, filler, name)| {
            (
                serve(start, filler.into(), pause) + "timeout = '500ms'\n",
                name,
            )
        });
        let rushes = rushes.map(|(start, filler, name)| {
            (
                serve(start, filler, Duration::ZERO) + "timeout = '1h'\n",
                name,
            )
        });
        let mut faults = [drips, rushes].concat();
        rng.shuffle(&mut faults);

        let model = Model::new([say("At last.")]);
        let sections: String = faults
            .iter()
            .map(|(section, _)| format!("{section}retries = 0\n"))
            .collect();
        let mut home = Home::new(&(sections + &model.section("custom")));
        home.wrapper = capped();
        add_rule(&home);
        let _daemon = home.daemon();
        let turn = home.start(&["agent", "-m", "think about it"]);
        home.run("sim air 35").exits(0);
        home.await_value("fan", 40);
        turn.finish().exits(0).out.has("At last.").lacks("bolt");
        let status = home.json("status");
        for (index, (_, name)) in faults.iter().enumerate() {
            status["providers"][index]["problem"].has(name);
        }
        devices_and_rules_work(&home, rng);
    });
}

#[test]
fn an_answer_that_goes_on_and_on_holds_up_no_device_and_ends_with_a_stop() {
    let home = Home::new(&serve(
        HEAD.into(),
        delta("and "),
        Duration::from_millis(20),
    ));
    add_rule(&home);
    let _daemon = home.daemon();
    let mut chat = home.start(&["agent"]);
    chat.send("think about it\n");
    chat.expect("and and");
    devices_and_rules_work(&home, &mut fastrand::Rng::with_seed(0));
    chat.finish().out.has("stopped");
}
