//! The limits, and the stop that passes them all.

use std::io::{Read, Write};

use super::Site;
use crate::support::*;

#[test]
fn a_large_request_is_refused_with_its_reason() {
    let site = Site::new("");
    let (client, padding) = (site.paired("member"), " ".repeat(1 << 20));
    client
        .say(&format!("pump on{padding}"))
        .is(413)
        .has("gateway.max_body");
    let chunked = format!("{:x}\r\n{padding}\r\n0\r\n\r\n", padding.len());
    client
        .with("Transfer-Encoding", "chunked")
        .send("POST", "/webhook", &chunked)
        .is(413);
    assert_eq!(
        client
            .with("X-Long", &"a".repeat(40_000))
            .get("/health")
            .status,
        431
    );
    assert_eq!(site.home.value("pump"), "off");
}

#[test]
fn a_slow_client_is_dropped() {
    let site = Site::new("timeout = '1s'\n");
    let stranger = site.stranger();
    let (mut silent, mut dripping) = (stranger.connect(), stranger.connect());
    let mut bodiless = stranger
        .with("Content-Length", "100")
        .begin("POST", "/pair", "{");
    let _ = dripping.write_all(b"GET /health HTTP/1.1\r\nX-Slow: ");
    until("the drip to be cut off", || {
        dripping.write_all(b"a").is_err()
    });
    for socket in [&mut silent, &mut bodiless] {
        assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    }
}

#[test]
fn the_stop_gets_through_when_every_limit_is_used_up_and_the_model_hangs() {
    let model = Model::new([Answer::Hang]);
    let site = Site::new(&format!(
        "max_connections = 8\nrate_limit = 2\ntimeout = '10m'\n{}",
        model.section("custom")
    ));
    let (client, stranger) = (site.paired("member"), site.stranger());
    let mut chat = client.post("/api/chat", json!({"message": "tell me a story"}));
    model.await_requests(1);
    let streams: Vec<_> = (0..5).map(|_| client.get("/api/events")).collect();
    assert!(streams.iter().all(|stream| stream.status == 200));
    client
        .get("/api/state")
        .is(503)
        .has("gateway.max_connections");
    until("the token's rate to be spent", || {
        client.say("fan 10").status == 429
    });
    until("the strangers' rate to be spent", || {
        stranger.say("fan 10").status == 429
    });
    let mut idle: Vec<_> = (0..40).map(|_| stranger.connect()).collect();
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
    assert_eq!(stranger.get("/").status, 200);
    site.home.run("set fan 50 --for 100ms").exits(0);
    site.home.await_value("fan", 0);

    let stops: [&dyn Fn(); 3] = [
        &|| drop(client.send("POST", "/api/estop", "").is(200)),
        &|| drop(client.say("/estop").is(200)),
        // From someone who hangs up at once.
        &|| drop(client.begin("POST", "/api/estop", "")),
    ];
    let _database = site.home.lock_database();
    for stop in stops {
        site.home.run("estop resume").exits(0);
        site.home.run("set pump on").exits(0);
        stop();
        site.home.await_value("pump", "off");
        assert_eq!(site.home.json("status")["estop"], true);
    }
    chat.event("\"done\"").unwrap();
}
