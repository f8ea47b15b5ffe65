//! The main job with the uplink down: a real broker, and a real llama-server with granite-4.0-350m.

use std::process::Command;

use crate::channels::mqtt::Node;
use crate::support::*;

#[test]
fn with_the_cloud_refusing_the_local_model_serves_mqtt() {
    let (cloud, llama) = (RefusingPort::new(), Llama::start());
    let node = Node::new(&format!(
        "{NO_DIRECT}{}{}",
        cloud.section("anthropic"),
        llama.section()
    ));
    node.broker
        .publish("ask", "Please turn on the water pump for 300 seconds");
    let reply = node.heard.expect("reply", "");
    assert_eq!(reply["via"], "llamacpp", "{reply}");
    assert_eq!(
        reply["actions"],
        json!([{"device": "pump", "value": "on", "for_s": 300, "ok": true}])
    );
    node.heard.expect("device/pump/state", "on");

    assert_eq!(
        node.ask("not", "don't turn the pump off")["actions"],
        json!([])
    );
    node.ask("read", "what is the soil moisture?")["reply"].has("23%");
    assert_eq!(node.ask("off", "turn the pump off")["via"], "llamacpp");
    assert_eq!(node.home.value("pump"), "off");

    node.ask("note", "remember that the spare key is under the blue pot")["reply"]
        .has("✓ Note")
        .has("saved");
    node.ask("recall", "where is the spare key?")["reply"].has("blue pot");
    let chat = node.ask("chat", "What is the capital of France?");
    chat["reply"].text().to_lowercase().has("paris");
    assert_eq!(chat["actions"], json!([]));
}

#[test]
fn a_real_model_makes_a_real_tool_call() {
    let llama = Llama::start();
    let home = Home::new(&format!("{NO_DIRECT}{}", llama.section()));
    let _daemon = home.daemon();
    home.ask("what is the capital of France?")["reply"].has("Paris");
    // The grammar carries out what the model leaves undone, so it is the saved turn that shows a call and its result.
    let saved = rusqlite::Connection::open(home.file("pinward.db")).unwrap();
    let count = "SELECT count(*) FROM messages WHERE role = 'result' AND text LIKE 'Done. %'";
    // The prompt holds the time, so the model's answer may differ from run to run.
    let orders = [
        ("turn on the water pump", "pump", json!("on")),
        ("fan to 60%", "fan", json!(60)),
        ("turn the pump off", "pump", json!("off")),
    ];
    let has_called = orders.into_iter().any(|(text, device, value)| {
        let reply = home.ask(text);
        assert_eq!(reply["via"], "llamacpp", "{reply}");
        assert_eq!(
            (
                reply["actions"].as_array().unwrap().len(),
                home.value(device)
            ),
            (1, value)
        );
        saved.query_row(count, [], |row| row.get(0)) == Ok(1)
    });
    assert!(has_called);
}

#[test]
fn the_local_model_alone_gets_a_sample_right_and_switches_nothing_wrongly() {
    let llama = Llama::start();
    let home = Home::simulated(&llama.section());
    let mut set: Json =
        serde_json::from_slice(&std::fs::read(crate::models::eval::set_path("workshop")).unwrap())
            .unwrap();
    let sample: Vec<Json> = set["cases"]
        .as_array()
        .unwrap()
        .iter()
        .step_by(6)
        .cloned()
        .collect();
    // One case to a run, so that no single wait is long on a busy machine. A wrong actuation exits 1.
    let is_right = |case: &Json| {
        set["cases"] = json!([case]);
        home.write("sample.json", set.to_string());
        let run = home.start(&[
            "--json",
            "eval",
            "--no-direct",
            home.file("sample.json").to_str().unwrap(),
        ]);
        run.finish().exits(0).json()["right"] == 1
    };
    let right = sample.iter().map(is_right).filter(|right| *right).count();
    assert!(right >= 8, "{right} of {}", sample.len());
}

/// The script with the binary under test in place of a release build, and with a cache that holds nothing else.
fn quickstart(home: &Home, model: &str, message: &str) -> RunResult {
    let script =
        |name: &str| Command::new(format!("{}/scripts/{name}", env!("CARGO_MANIFEST_DIR")));
    let found = String::from_utf8(script("local-model").output().unwrap().stdout).unwrap();
    let (server, real_model) = found.trim().split_once('\n').unwrap();
    let path = format!(
        "{}:{}",
        std::path::Path::new(server).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut command = script("quickstart");
    command
        .env_clear()
        .envs(home.variables.iter().cloned())
        .env("PATH", path)
        .env("XDG_CACHE_HOME", home.file(""));
    command
        .env("PINWARD_BINARY", env!("CARGO_BIN_EXE_pinward"))
        .env("LLAMA_ARG_THREADS", "1");
    command.env(
        "LOCAL_MODEL",
        if model.is_empty() { real_model } else { model },
    );
    Process::start(command.args(["--json", "-m", message]))
        .finish()
        .exits(0)
}

#[test]
fn quickstart_answers_with_the_local_model_and_stops_what_it_started() {
    let home = Home::empty().with_variable("PINWARD_AGENT__DIRECT", "false");
    let _turn = Llama::take_turn();
    let reply = quickstart(&home, "", "turn on the pump for 1 second").json();
    assert_eq!(
        (&reply["via"], &reply["actions"][0]["ok"]),
        (&json!("llamacpp"), &json!(true)),
        "{reply}"
    );
    let log = std::fs::read_to_string(home.file("pinward/llama-server.log")).unwrap();
    let address = log
        .split_whitespace()
        .find_map(|word| word.strip_prefix("http://"))
        .unwrap();
    assert!(std::net::TcpStream::connect(address).is_err());
}

#[test]
fn quickstart_says_why_there_is_no_model_and_runs_on_direct_commands() {
    let home = Home::empty();
    home.write("broken.gguf", "not a model");
    for (model, reason) in [
        ("missing.gguf", "no such file"),
        ("broken.gguf", "llama-server ended"),
    ] {
        let ran = quickstart(
            &home,
            home.file(model).to_str().unwrap(),
            "pump on for 100ms",
        );
        ran.err.has(reason).has("Direct commands still work");
        assert_eq!(ran.json()["actions"][0]["ok"], true);
    }
}

#[test]
fn quickstart_asks_a_vendor_first_when_its_key_is_set() {
    let vendor = Model::new([say("From the vendor.")]);
    let home = Home::empty()
        .with_variable("ANTHROPIC_API_KEY", "k-1")
        .with_variable("PINWARD_PROVIDERS__0__URL", &vendor.url());
    assert_eq!(
        quickstart(&home, "missing.gguf", "hello").json()["via"],
        "anthropic"
    );
    assert_eq!(vendor.requests()[0].headers["x-api-key"], "k-1");
}
