//! `pinward mcp`, from the official SDK's client and from raw lines.

use std::process::Command;

use super::rig::*;
use crate::support::*;

/// Sends one line, and waits for one more in return.
fn exchange(server: &mut Process, line: impl ToString) -> Json {
    let before = server.out().lines().count();
    server.send(line.to_string() + "\n");
    let answer = || {
        server
            .out()
            .split_inclusive('\n')
            .nth(before)
            .filter(|line| line.ends_with('\n'))
            .map(String::from)
    };
    serde_json::from_str(&wait_for(
        || format!("an answer:\n{}", server.err()),
        answer,
    ))
    .unwrap()
}

fn use_tool(server: &mut Process, name: &str, arguments: Json) -> Json {
    let params = json!({"name": name, "arguments": arguments});
    exchange(
        server,
        json!({"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": params}),
    )["result"]
        .take()
}

fn switch(server: &mut Process, device: &str, value: &str) -> Json {
    use_tool(
        server,
        "device_set",
        json!({"device": device, "value": value}),
    )
}

#[test]
fn the_sdks_client_uses_the_devices_in_both_kinds_of_revision() {
    let home = Home::new("");
    let _daemon = home.daemon();
    let mut client = Command::new(&*PYTHON);
    client
        .args([&script("sdk_client"), env!("CARGO_BIN_EXE_pinward")])
        .arg(home.file(""));
    let seen = Process::start(&mut client).finish().exits(0).json();
    for (seen, version, level) in [(&seen[0], "2026-07-28", 40), (&seen[1], "2025-11-25", 70)] {
        assert_eq!([&seen["version"], &seen["name"]], [version, "pinward"]);
        assert_eq!(
            seen["tools"],
            json!([
                "device_list",
                "device_get",
                "device_set",
                "emergency_stop",
                "sop_execute",
                "sop_stop",
                "sop_list",
                "sop_status"
            ])
        );
        assert_eq!(seen["errors"], json!([false, false, true, false]));
        assert_eq!(seen["data"][1], json!({"fan": {"value": level}}));
        assert_eq!(seen["data"][3]["devices"]["pump"]["max_on_s"], 600);
    }
    assert_eq!(home.value("fan"), 70);
    home.run("why fan").out.has("mcp");
}

#[test]
fn it_is_a_member_behind_the_gate() {
    let home = Home::new("");
    let (_daemon, mut server) = (home.daemon(), home.start(&["mcp"]));
    let long = use_tool(
        &mut server,
        "device_set",
        json!({"device": "pump", "value": "on", "for": "1h"}),
    );
    assert_eq!(
        (&long["isError"], &long["structuredContent"]["for_s"]),
        (&json!(false), &json!(600))
    );
    assert_eq!(
        switch(&mut server, "heater", "on").has("pump")["isError"],
        true
    );
    use_tool(
        &mut server,
        "device_set",
        json!({"device": "fan", "value": 5, "seconds": 2}),
    )
    .has("not an argument");

    let asked = switch(&mut server, "bolt", "on");
    let id = asked["structuredContent"]["pending"]["id"].text();
    asked["content"]
        .has(&format!("pinward approve {id}"))
        .lacks("answer yes");
    assert_eq!(home.value("bolt"), "off");
    home.run(&format!("approve {id}")).exits(0);
    assert_eq!(home.value("bolt"), "on");

    assert_eq!(
        use_tool(&mut server, "emergency_stop", json!({}))["isError"],
        false
    );
    assert_eq!(home.value("pump"), "off");
    switch(&mut server, "fan", "5").has("emergency stop");
    home.run("audit").out.has("mcp/default (member)");
    server.finish().exits(0);
}

#[test]
fn a_reload_makes_it_a_guest_who_only_reads() {
    let home = Home::new("");
    let (_daemon, mut server) = (home.daemon(), home.start(&["mcp"]));
    assert_eq!(switch(&mut server, "fan", "5")["isError"], false);
    home.write(
        "config.toml",
        format!("node = 'test'\nboard = 'sim'\n[mcp]\nrole = 'guest'\n{DEVICES}"),
    );
    home.run("reload").exits(0);
    switch(&mut server, "fan", "9").has("a guest may not");
    use_tool(&mut server, "emergency_stop", json!({})).has("a guest may not");
    assert_eq!(
        use_tool(&mut server, "device_get", json!({"device": "fan"}))["structuredContent"]["fan"]["value"],
        5
    );
    assert_eq!(
        home.audited("refusal")
            .matches("mcp/default (guest)")
            .count(),
        2
    );
    refuses(&[("[mcp]\nrole = 'owner'", "guest, member")]);
}

#[test]
fn with_no_daemon_it_holds_the_hardware_from_its_first_call_until_a_signal() {
    let home = Home::new("");
    let mut server = home.start(&["mcp"]);
    exchange(
        &mut server,
        json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    )["result"]
        .has("device_set");
    assert_eq!(home.json("status")["pid"], Json::Null);
    switch(&mut server, "pump", "on");
    assert_eq!(home.value("pump"), "on");
    server.signal(Signal::TERM);
    until("its end", || !server.is_running());
    assert_eq!(home.value("pump"), "off");

    let home = Home::new("[autonomy]\nlevel = 'readonly'\n");
    switch(&mut home.start(&["mcp"]), "pump", "on").has("readonly");
    use_tool(&mut Home::empty().start(&["mcp"]), "device_list", json!({}))
        .has("simulated greenhouse");
    use_tool(
        &mut Home::with_config("bord = 1").start(&["mcp"]),
        "device_list",
        json!({}),
    )
    .has("config.toml:1");
}

#[test]
fn a_bad_message_gets_its_error_and_the_next_is_served() {
    let home = Home::new("");
    let mut server = home.start(&["mcp"]);
    let request = |method: &str, params: Json| {
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
    };
    let unanswered = json!({"method": "tools/call", "params": {"name": "emergency_stop"}});
    server.send(format!(
        "\n{unanswered}\n{}\n",
        json!({"id": 9, "result": {}})
    ));
    for (line, code) in [
        ("{".into(), -32700),
        ("[1]".into(), -32600),
        ("x".repeat(200_000), -32600),
        (request("resources/list", json!({})), -32601),
        (request("tools/call", json!({"name": "gpio_write"})), -32602),
        (
            request("tools/call", json!({"name": "device_get", "arguments": 5})),
            -32602,
        ),
        (request("tools/call", json!(5)), -32602),
        (
            request(
                "tools/list",
                json!({"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}),
            ),
            -32022,
        ),
    ] {
        assert_eq!(exchange(&mut server, line)["error"]["code"], code);
    }
    for (asked, agreed) in [("2024-11-05", "2024-11-05"), ("1999-01-01", "2025-11-25")] {
        let answer = exchange(
            &mut server,
            request("initialize", json!({"protocolVersion": asked})),
        );
        assert_eq!(answer["result"]["protocolVersion"], agreed);
    }
    assert_eq!(home.json("status")["estop"], false);
}
