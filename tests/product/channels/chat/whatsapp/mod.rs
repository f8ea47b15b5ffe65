//! WhatsApp, against a mock of the Cloud API and through the real gateway.

pub mod meta;

use super::Location::Direct;
use super::Person::{Member, Owner};
use super::{BotObserver, Chat, Service, UserMessage, section};
use crate::support::*;
use meta::{APP_SECRET, Meta, NUMBER, TOKEN, VERIFY_TOKEN, request, signature};

contract!(Meta);

#[test]
fn the_webhook_takes_only_what_is_signed_and_for_its_number() {
    let chat = Chat::<Meta>::start("");
    let hook = chat.service.state().hook.clone();
    let verify = |query: &str| request(&format!("{hook}?hub.challenge=1158&{query}"), "", "");
    assert_eq!(
        verify("hub.mode=subscribe&hub.verify_token=made+up+%26+verified"),
        (200, "1158".into())
    );
    for query in [
        "hub.mode=subscribe&hub.verify_token=made",
        "hub.mode=subscribe",
        "hub.verify_token=made+up+%26+verified",
    ] {
        assert_eq!(verify(query).0, 403, "{query}");
    }

    let body = chat
        .service
        .body(&UserMessage::direct(Owner, "heater on"), json!({}));
    let right = signature(APP_SECRET, &body);
    let (other_key, other_body) = (signature(VERIFY_TOKEN, &body), signature(APP_SECRET, "{}"));
    for wrong in [
        "",
        "sha256=",
        "sha256=zz",
        right.split_at(69).0,
        right.split_at(7).1,
        &other_key,
        &other_body,
    ] {
        assert_eq!(request(&hook, wrong, &body).0, 401, "{wrong}");
    }
    for (body, status) in [
        (body.replace(NUMBER, "1").as_str(), 200),
        ("{", 400),
        ("[1]", 200),
        ("{\"entry\": [7]}", 200),
    ] {
        assert_eq!(
            request(&hook, &signature(APP_SECRET, body), body).0,
            status,
            "{body}"
        );
    }
    chat.ask(Owner, "fan 40", "40");
    assert_eq!(chat.daemon.err().matches("correct app_secret").count(), 1);
    assert_eq!(chat.home.value("heater"), "off");
}

#[test]
fn outside_the_window_an_alert_is_held_through_a_restart_until_they_write() {
    let (service, both) = (Meta::start(), "alerts = ['15555550110', '15555550111']\n");
    service.state().silent.push(Owner);
    let home = Home::new(&(section(&service) + both));
    let chat = Chat::on(service, home);
    chat.home.run("estop").exits(0);
    chat.expect(Direct(Member), "mergency stop");
    chat.daemon.expect("is held until they write");
    let held = chat.home.file("whatsapp-held.json");
    let backlog = chat.home.file("whatsapp-alerts.json");
    until("it to be saved there alone", || {
        held.exists() && !backlog.exists()
    });

    let chat = chat.restarted();
    chat.ask(Owner, "what's the soil?", "23");
    chat.expect(Direct(Owner), "let it through only now")
        .1
        .text
        .has("mergency stop");
    until("the file to go", || !held.exists());
    assert_eq!(chat.count(Direct(Owner), "let it through only now"), 1);
}

#[test]
fn outside_the_window_a_template_carries_an_alert_and_a_wrong_one_loses_nothing() {
    let chat = Chat::<Meta>::start("template = 'alert'\n");
    chat.service.state().silent.push(Owner);
    chat.home.run("estop").exits(0);
    chat.expect(Direct(Owner), "Template: ")
        .1
        .text
        .has("mergency stop");
    // The refusal can also come at once.
    chat.service.state().failures.push(131_047);
    chat.ask(Member, "/help", "Template: ");
    assert_eq!(chat.texts(Direct(Owner)).len(), 1);

    let chat = Chat::<Meta>::start("template = 'unknown'\n");
    chat.service.state().silent.push(Owner);
    chat.home.run("estop").exits(0);
    chat.daemon.expect("check template");
    chat.ask(Owner, "what's the soil?", "let it through only now");
}

#[test]
fn a_stop_gets_in_while_no_reply_gets_out() {
    let chat = Chat::<Meta>::start("");
    chat.service.set_down(true);
    chat.service.say(UserMessage::direct(Member, "heater on"));
    chat.await_connected(false);
    chat.service.say(UserMessage::direct(Member, "/estop"));
    chat.home.await_value("heater", "off");
    // A passing fault, though its status is 400.
    chat.service.state().failures.push(131_000);
    chat.service.set_down(false);
    chat.expect(Direct(Member), "✓");
    chat.expect(Direct(Member), "Emergency stop");
    chat.await_connected(true);
}

#[test]
fn what_is_forwarded_is_no_command_and_a_document_is_read() {
    let model = Model::new([say("Somebody wants that."), say("I have read it.")]);
    let chat = Chat::<Meta>::start(&model.section("custom"));
    chat.service.say_with(
        &UserMessage::direct(Member, "heater on"),
        json!({"context": {"forwarded": true}}),
    );
    chat.expect(Direct(Member), "Somebody wants that");
    chat.service.say_with(
        &UserMessage::direct(Member, ""),
        json!({"type": "audio", "audio": {"id": "12"}}),
    );
    chat.expect(Direct(Member), "was not read");
    let document = json!({"id": "11", "filename": "notes.txt", "caption": "summarise this"});
    chat.service.say_with(
        &UserMessage::direct(Member, ""),
        json!({"type": "document", "document": document}),
    );
    chat.expect(Direct(Member), "I have read it");
    model.requests()[1]
        .last()
        .has("summarise this")
        .has("sow in March");
    assert_eq!(chat.home.value("heater"), "off");
}

#[test]
fn a_wrong_config_is_explained() {
    let service = Meta::start();
    let config = section(&service);
    for (old, new, words) in [
        ("[gateway]\nport = 0\n", "", "add a [gateway] section"),
        (APP_SECRET, "", "app_secret"),
        (VERIFY_TOKEN, " ", "verify_token"),
        (NUMBER, "+15555550100", "not the phone number"),
        ("+15555550110", "05555550110", "country code"),
    ] {
        Home::new(&config.replace(old, new))
            .run("status")
            .exits(2)
            .err
            .has(words);
    }
    let home = Home::new(&config.replace(TOKEN, "EAAexpired"));
    home.run("doctor").exits(1).out.has("correct token");
    home.daemon().expect("correct token");
}
