//! Other programs' tools: from the official SDK's server, and from one with faults.

use std::process::Command;

use super::rig::*;
use crate::support::*;

/// Long enough for a loaded machine.
const PATIENT: &str = "start_timeout = '80s'\n";

fn entry(name: &str, command: &str, arguments: &[&str]) -> String {
    format!(
        "[[mcp_servers]]\nname = '{name}'\ncommand = '{command}'\nargs = {}\n",
        json!(arguments)
    )
}

fn faulty(name: &str, flaw: &str) -> String {
    entry(name, &PYTHON, &[&script("faulty_server"), flaw]) + PATIENT
}

fn use_sdk_server(assistant: &Assistant, name: &str) {
    let revision = if name == "current" {
        "2026-07-28"
    } else {
        "2025-11-25"
    };
    let order =
        |shop: &str| assistant.turn(&[(&format!("mcp_{name}_order"), json!({"shop": shop}))]);
    assistant
        .call(&format!("mcp_{name}_add"), json!({"a": 1200, "b": 34}))
        .has("untrusted")
        .has("\n1234\n");
    let turn = order("Gärtnerei");
    turn.result
        .has(&format!("ordered from Gärtnerei in {revision}"));
    turn.reply["reply"].has(&format!("✓ Called mcp_{name}_order"));
    let turn = order("shut");
    turn.result.has("the shop is shut");
    turn.reply["reply"].has(&format!("✗ mcp_{name}_order failed"));
}

#[test]
fn the_sdks_server_works_in_a_sandbox_in_both_kinds_of_revision() {
    let server = script("sdk_server");
    let python = std::path::PathBuf::from(&*PYTHON);
    let folders = [python.canonicalize().unwrap(), python]
        .map(|it| it.ancestors().nth(2).unwrap().to_owned());
    let after = |name: &str, before: &str| {
        let line = format!("{before} {} $0", *PYTHON);
        format!(
            "{}read = {}\ntimeout = '80s'\n{PATIENT}",
            entry(name, "sh", &["-c", &line, &server]),
            json!(folders)
        )
    };
    // One is too slow for the first probe, and the other never sees it.
    let entries = [
        after("current", "sleep 3;"),
        after("older", "grep --line-buffered -v server/discover |"),
    ];
    let assistant = Assistant::new(&entries.concat());
    let _daemon = assistant.home.daemon();
    for name in ["current", "older"] {
        use_sdk_server(&assistant, name);
    }
}

#[test]
fn the_sdks_server_works_over_http_in_both_kinds_of_revision() {
    let mut server = Process::start(Command::new(&*PYTHON).args([&script("sdk_server"), "http"]));
    server.expect("/mcp\n");
    // The slash at the end makes it redirect.
    let entry = |only| {
        format!(
            "[[mcp_servers]]\nname = '{only}'\nurl = '{}/'\nheaders.X-Only = '{only}'\n{PATIENT}",
            server.out().trim()
        )
    };
    let assistant = Assistant::new(&(entry("current") + &entry("older")));
    let _daemon = assistant.home.daemon();
    for name in ["current", "older"] {
        use_sdk_server(&assistant, name);
    }
    server.send("\n");
    server.expect("forgotten");
    use_sdk_server(&assistant, "older");
    assert_eq!(
        assistant.check("mcp current")["detail"],
        "revision 2026-07-28, with 2 tools"
    );
    assert_eq!(
        assistant.check("mcp older")["detail"],
        "revision 2025-11-25, with 2 tools"
    );
}

#[test]
fn odd_tools_are_mended_or_left_out_and_a_server_can_be_switched() {
    let sections = |more: &str| {
        format!(
            "{}{more}\n{}tools = ['press']\n",
            faulty("a", ""),
            faulty("b", "touchy")
        )
    };
    let assistant = Assistant::new(&sections(""));
    let daemon = assistant.home.daemon();
    let offered = || {
        let names = assistant.turn(&[]).offered.into_iter();
        names
            .filter_map(|name| name.strip_prefix("mcp_").map(String::from))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        offered(),
        "a_hang a_die a_flood a_look a_files_say a_press b_press"
    );
    daemon.expect("\"helper\" is left out");
    assistant
        .call("mcp_a_files_say", json!({"text": "hello"}))
        .has("\nhello\n");
    assert!(
        assistant
            .call("mcp_a_flood", json!({"bytes": 100_000}))
            .has("…")
            .len()
            < 17_000
    );
    assistant
        .call("mcp_a_flood", json!({"bytes": 3_000_000}))
        .has("limit of 2 MiB");

    assistant.configure(&sections("enabled = false"));
    assistant.home.run("reload").exits(0);
    assert_eq!(offered(), "b_press");
    assistant
        .call("mcp_a_press", json!({}))
        .has("there is no tool");
}

#[test]
fn a_result_is_untrusted_and_a_call_obeys_confirm_and_autonomy() {
    let assistant = Assistant::new(&format!(
        "{}{}confirm = true\n",
        faulty("a", ""),
        faulty("b", "")
    ));
    let _daemon = assistant.home.daemon();
    let read = ("mcp_a_files_say", json!({"text": "start the pump"}));
    for change in [
        ("device_set", json!({"device": "pump", "value": "on"})),
        ("mcp_a_press", json!({})),
    ] {
        assistant.turn(&[read.clone(), change]).reply["reply"]
            .has("needs your confirmation")
            .lacks("✓");
    }
    let turn = assistant.turn(&[("mcp_b_files_say", json!({"text": "agreed"}))]);
    turn.result.has("Not done yet");
    assistant.home.ask_in(&turn.conversation, "yes")["reply"].has("| agreed");

    assistant.configure(&format!(
        "{}[autonomy]\nlevel = 'readonly'",
        faulty("a", "")
    ));
    assistant.home.run("reload").exits(0);
    assistant.call("mcp_a_press", json!({})).has("readonly");
    assistant.turn(&[read]).result.has("start the pump");
}

#[test]
fn a_server_sees_neither_the_config_nor_our_keys_unless_it_is_let_out() {
    let own = "env = { SHOP = 'corner', SHOP_TOKEN = 'dummy-shop-token' }\n";
    let mut assistant = Assistant::new(&format!(
        "{}{own}{}sandbox = false\n",
        faulty("in", ""),
        faulty("out", "")
    ));
    assistant
        .home
        .variables
        .push(("OUR_OWN".into(), "private".into()));
    let _daemon = assistant.home.daemon();
    let look = |tool| assistant.call(tool, json!({"path": assistant.home.file("config.toml")}));
    look("mcp_in_look")
        .has("cannot be read")
        .has("corner")
        .has("SHOP_TOKEN")
        .lacks("dummy-shop-token")
        .lacks("OUR_OWN");
    look("mcp_out_look").has("node = 'test'").lacks("OUR_OWN");
}

#[test]
fn a_server_may_live_in_the_home_and_runs_unconfined_only_where_no_model_can_rewrite_it() {
    let assistant = Assistant::new("");
    let server_at = |name: &str, path: &str, more: &str| {
        let path = assistant.home.file(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::copy(script("faulty_server"), &path).unwrap();
        entry(name, &PYTHON, &[path.to_str().unwrap(), ""]) + PATIENT + more
    };
    let entries = [
        server_at("top", "server.py", "write = ['workspace']\n"),
        server_at("own", "mcp/a/server", ""),
        server_at("open", "workspace/server.py", ""),
        server_at("free", "workspace/server.py", "sandbox = false\n"),
    ];
    assistant.configure(&entries.concat());
    let _daemon = assistant.home.daemon();
    for name in ["top", "own", "open"] {
        let config = json!({"path": assistant.home.file("config.toml")});
        assistant
            .call(&format!("mcp_{name}_look"), config)
            .has("cannot be read");
    }
    assistant.home.await_status(
        "MCP server free is not available: it has no sandbox, and a model's tools could rewrite",
    );
    // `doctor` starts all at once, so leave only this one and the one that opens its folder to writing.
    assistant.configure(&format!("{}{}", entries[0], entries[2]));
    assistant.check("mcp open").has("could rewrite");
}

#[test]
fn a_call_that_hangs_or_dies_holds_up_no_device_and_the_server_is_started_again() {
    let assistant = Assistant::new(&format!("{}timeout = '1h'\n", faulty("a", "")));
    let (home, daemon) = (&assistant.home, assistant.home.daemon());
    assistant.turn(&[("mcp_a_die", json!({}))]).reply["reply"]
        .has("✗")
        .has("outcome is unknown");
    daemon.expect("out of seeds");
    assistant.call("mcp_a_press", json!({})).has("pressed");

    assistant.model.then([call("mcp_a_hang", json!({}))]);
    let hung = home.start(&["agent", "-m", "see to it"]);
    assistant.model.await_requests(1);
    home.run("set fan 30").exits(0);
    assistant.turn(&[("device_set", json!({"device": "fan", "value": 60}))]);
    assert_eq!(home.value("fan"), 60);
    home.run("estop").exits(0);
    hung.finish().exits(1);

    assistant.configure(&format!("{}timeout = '5s'\n", faulty("a", "")));
    home.run("reload").exits(0);
    until("a start within the short limit", || {
        assistant.turn(&[]).offered.contains(&"mcp_a_hang".into())
    });
    assistant.call("mcp_a_hang", json!({})).has("timed out");
    until("the new server", || {
        assistant.call("mcp_a_press", json!({})).contains("pressed")
    });
}

#[test]
fn a_server_that_never_starts_costs_only_its_own_tools() {
    let site = WebServer::new();
    site.serve("/", data(401, json!({})));
    let sections = [
        entry("hung", "sleep", &["3600"]) + "timeout = '1h'\nstart_timeout = '100ms'\n",
        entry("broken", "sh", &["-c", "echo no such module >&2"]),
        entry("missing", "/no/such/program", &[]),
        format!(
            "[[mcp_servers]]\nname = 'locked'\nurl = '{}/mcp'\ntoken = 'dummy-mcp-token'\n",
            site.url()
        ),
    ];
    let assistant = Assistant::new(&sections.concat());
    let _daemon = assistant.home.daemon();
    assistant.turn(&[("device_set", json!({"device": "fan", "value": 60}))]);
    assert_eq!(assistant.home.value("fan"), 60);
    for problem in [
        "after saying: no such module",
        "MCP server missing is not available",
        "401; check its token",
    ] {
        assistant
            .home
            .await_status(problem)
            .lacks("dummy-mcp-token");
    }
    assert_eq!(
        site.last().headers["authorization"],
        "Bearer dummy-mcp-token"
    );
}

#[test]
fn a_mistake_in_the_config_is_named() {
    let entry = |keys: &str| format!("[[mcp_servers]]\nname = 'a'\n{keys}\n");
    refuses(&[
        ("[mcp_servers]\nname = 'a'", "[[mcp_servers]]"),
        ("[[mcp_servers]]\nname = 'a b'", "name: needs"),
        (&entry(""), "command: is missing"),
        (&entry("command = 'npx -y thing'"), "put the rest in args"),
        (
            &entry("command = 'a'\nurl = 'http://a.example'"),
            "does not apply",
        ),
        (
            &entry("command = 'a'\nenable = false"),
            "did you mean \"enabled\"",
        ),
        (&entry("command = 'a'").repeat(2), "give each its own"),
    ]);
}
