//! Getting connected to a real Mosquitto, and staying so.

use std::process::Command;

use crate::channels::mqtt::Node;
use crate::support::*;

const CONNECTED: &str = "\"connected\":true";

#[test]
fn status_goes_offline_by_the_will_or_by_a_goodbye_with_safe_states() {
    let Node {
        daemon,
        home,
        heard,
        broker,
    } = Node::new("");
    daemon.end(Signal::KILL);
    heard.expect("status", "offline");
    let daemon = home.daemon();
    heard.nth(1, "status", "online");
    home.run("set pump on").exits(0);
    daemon.end(Signal::TERM).exits(0);
    heard.nth(1, "status", "offline");
    assert_eq!(
        [
            broker.retained("status"),
            broker.retained("device/pump/state")
        ],
        ["offline", "off"]
    );
}

#[test]
fn it_starts_without_its_broker_and_returns_after_an_outage_with_outputs_untouched() {
    let mut broker = Broker::stopped();
    let lamps: String = (0..200)
        .map(|number| format!("[devices.lamp{number}]\nkind = 'level'\n"))
        .collect();
    let home = Home::simulated(&(broker.section() + &lamps));
    let _daemon = home.daemon();
    home.await_status("check the url, and that the broker runs");
    home.run("set lamp199 70").exits(0);
    for round in ["1", "2"] {
        let mut chat = home.start(&["agent"]);
        chat.send(
            (1..=100)
                .map(|level| format!("lamp0 {level}%\n"))
                .collect::<String>(),
        );
        chat.finish().exits(0);
        broker.start("");
        let heard = broker.listen();
        heard.expect("status", "online");
        assert_eq!(
            [
                heard.all("device/lamp0/state"),
                heard.all("device/lamp199/state")
            ],
            [["100"], ["70"]]
        );
        broker.publish("device/lamp1/set", json!({"id": round, "value": 1}));
        assert_eq!(heard.reply(round)["actions"][0]["ok"], true);
        broker.stop();
        home.await_status("\"connected\":false");
    }
}

#[test]
fn copied_configs_get_their_own_client_ids_and_a_clash_is_named() {
    let broker = Broker::new();
    let homes = [(); 2].map(|()| Home::new(&broker.section()));
    let id = |home: &Home| {
        let _daemon = home.daemon();
        home.await_status(CONNECTED);
        broker
            .log()
            .split(' ')
            .rfind(|word| word.starts_with("pinward-"))
            .unwrap()
            .to_string()
    };
    let first = id(&homes[0]);
    assert!(id(&homes[1]) != first && id(&homes[0]) == first);

    let homes = homes.map(|home| home.with_variable("PINWARD_MQTT__CLIENT_ID", "twin"));
    let daemons = homes.each_ref().map(Home::daemon);
    until("a warning", || {
        daemons
            .iter()
            .any(|daemon| daemon.err().contains("probably has the client id twin"))
    });
}

#[test]
fn a_password_is_sent_and_never_shown() {
    let mut broker = Broker::stopped();
    let file = broker.write("passwords", "pi:right-p@ss\n");
    Process::start(Command::new("mosquitto_passwd").arg("-U").arg(&file))
        .finish()
        .exits(0);
    broker.start(&format!("password_file {}", file.display()));
    let address = broker.guarded_address();
    let cases = [
        (
            format!("url = 'mqtt://{address}'\nusername = 'pi'\npassword = 'right-p@ss'"),
            CONNECTED,
        ),
        (
            format!("url = 'mqtt://pi:right-p%40ss@{address}'"),
            CONNECTED,
        ),
        (
            format!("url = 'mqtt://pi:wrong-p%40ss@{address}'"),
            "check username and password",
        ),
    ];
    for (keys, outcome) in cases {
        let home = Home::new(&format!("[mqtt]\n{keys}")).with_variable("RUST_LOG", "trace");
        let daemon = home.daemon();
        home.await_status(outcome).lacks("t-p").lacks("g-p");
        daemon.end(Signal::TERM).err.lacks("t-p").lacks("g-p");
    }
}

#[test]
fn tls_works_with_a_private_authority_and_a_client_certificate() {
    let (mut broker, authority) = (Broker::stopped(), Authority::new("ours"));
    let (certificate, key) = authority.issue(&broker.host);
    let files = [
        ("cafile", authority.pem()),
        ("certfile", certificate),
        ("keyfile", key),
    ];
    let files =
        files.map(|(name, content)| format!("{name} {}\n", broker.write(name, &content).display()));
    broker.start(&format!(
        "{}require_certificate true\nallow_anonymous true",
        files.concat()
    ));
    let url = format!("[mqtt]\nurl = 'mqtts://{}'\n", broker.guarded_address());
    let roots = broker.write("roots.pem", &authority.pem());
    let trusting = Home::new(&url).with_variable("SSL_CERT_FILE", roots.to_str().unwrap());
    (trusting.daemon(), trusting)
        .1
        .await_status("client certificate");
    let start = |keys: &str| {
        let home = Home::new(&format!("{url}{keys}"));
        let (certificate, key) = authority.issue("board");
        for (name, content) in [
            ("ca.pem", authority.pem()),
            ("board.pem", certificate),
            ("board.key", key),
        ] {
            home.write(name, content);
        }
        (home.daemon(), home)
    };
    start("").1.await_status("set ca_file");
    start("ca_file = 'ca.pem'")
        .1
        .await_status("client certificate");
    let heard = broker.listen();
    let _node = start("ca_file = 'ca.pem'\ncert_file = 'board.pem'\nkey_file = 'board.key'");
    heard.expect("status", "online");
    broker.publish("device/pump/set", "on");
    heard.expect("device/pump/state", "on");
    assert!(
        broker.log().contains("-e (p"),
        "no connection for stops in:\n{}",
        broker.log()
    );
    broker.publish("estop", json!({"id": "stop"}));
    heard.reply("stop")["reply"].has("Emergency stop");
}

#[test]
fn a_broker_that_keeps_one_connection_for_a_login_keeps_the_main_one_and_stops_are_heard() {
    for limit in ["use_username_as_clientid true", "max_connections 1"] {
        let mut broker = Broker::stopped();
        broker.start(&format!("allow_anonymous true\n{limit}"));
        let home = Home::new(&format!(
            "mqtt.url = 'mqtt://pi:x@{}'",
            broker.guarded_address()
        ));
        let (heard, daemon) = (broker.listen(), home.daemon());
        daemon.expect("keeps no second connection");
        heard.expect("status", "online");
        broker.publish("estop", json!({"id": "stop"}));
        heard.reply("stop")["reply"].has("Emergency stop");
        assert_eq!(heard.all("status"), ["online"]);
    }
}
