//! Matrix, against a real Synapse.

mod rig;
mod synapse;

use std::sync::atomic::Ordering;

use super::Location::{Direct, Group};
use super::Person::{Guest, Member, Owner, Stranger};
use super::{Chat, Service, UserMessage, section};
use crate::support::*;
use rig::Matrix;
use synapse::SYNAPSE;

contract!(Matrix);

#[test]
fn an_invitation_is_taken_up_only_once_its_sender_is_admitted() {
    let chat = Chat::<Matrix>::start("");
    let room = chat.service.room(Direct(Stranger));
    let stranger = chat.service.id(Stranger);
    chat.daemon.expect(&format!("ignored user \"{stranger}\""));
    chat.ask(Member, "fan 40", "40");
    assert!(!chat.service.has_joined(&room));

    let config = chat.home.config();
    chat.home.write(
        "config.toml",
        config.replace(&chat.service.id(Guest), &stranger),
    );
    chat.home.run("reload").exits(0);
    chat.ask(Stranger, "what's the soil?", "23");
    assert_eq!(chat.texts(Direct(Member)).len(), 1);
}

#[test]
fn an_encrypted_room_is_told_and_alerts_go_only_where_they_are_private_and_readable() {
    let chat = Chat::<Matrix>::start("");
    let encryption =
        json!({"type": "m.room.encryption", "content": {"algorithm": "m.megolm.v1.aes-sha2"}});
    // To the tests, each room that must get no alert is the group.
    chat.service.open_room(
        Group,
        Owner,
        &[],
        json!({"is_direct": true, "initial_state": [encryption]}),
    );
    chat.expect(Group, "end-to-end encrypted");
    let said = UserMessage::in_group(Owner, "heater on");
    let sealed = json!({"ciphertext": "AwgA"});
    chat.service.send(&said, "m.room.encrypted", &sealed);
    chat.expect_from(1, Group, "not even !estop");
    // No client of theirs would send this in the clear.
    chat.exchange(said.clone(), "end-to-end encrypted");

    let room = chat
        .service
        .open_room(Group, Owner, &[], json!({"is_direct": true}));
    chat.exchange(
        UserMessage {
            text: "fan 40".into(),
            ..said.clone()
        },
        "40",
    );
    chat.service.bring(&room, Owner, Stranger);
    chat.service.say(said.clone());
    chat.exchange(
        UserMessage {
            text: "fan 50".into(),
            mention: true,
            ..said
        },
        "50",
    );
    assert_eq!(chat.home.value("heater"), "off");
    chat.home.run("estop").exits(0);
    chat.expect(Direct(Owner), "mergency stop");
    assert_eq!(chat.count(Group, "mergency stop"), 0);
}

#[test]
fn what_was_said_while_it_was_off_is_heard_and_a_lost_answer_doubles_nothing() {
    let chat = Chat::<Matrix>::start("");
    chat.service
        .traffic
        .lose_an_answer
        .store(true, Ordering::SeqCst);
    chat.ask(Member, "fan 40", "40");
    chat.ask(Member, "what's the soil?", "23");
    chat.daemon.err().has("has to wait");
    assert_eq!(chat.texts(Direct(Member)).len(), 2);

    chat.daemon.end(Signal::KILL);
    chat.service.say(UserMessage::direct(Member, "fan 70"));
    // With no memory of ids, only the room's history keeps the earlier messages from running again.
    let home = Home::new(&section(&chat.service));
    let chat = Chat::on(chat.service, home);
    chat.expect(Direct(Member), "70");
    assert_eq!(chat.texts(Direct(Member)).len(), 3);
}

#[test]
fn notices_edits_and_quotes_are_no_commands_and_an_attachment_is_read() {
    let model = Model::new([say("I have read it.")]);
    let chat = Chat::<Matrix>::start(&model.section("custom"));
    let send = |content: Json| {
        chat.service
            .send(&UserMessage::direct(Member, ""), "m.room.message", &content)
    };
    let first = send(json!({"msgtype": "m.notice", "body": "heater on"}));
    let edit = json!({"rel_type": "m.replace", "event_id": first});
    let new = json!({"msgtype": "m.text", "body": "heater on"});
    send(
        json!({"msgtype": "m.text", "body": "heater on", "m.new_content": new, "m.relates_to": edit}),
    );
    let body = format!("> <{}> heater on\n\nfan 40", chat.service.bot);
    let reply = json!({"m.in_reply_to": {"event_id": first}});
    send(json!({"msgtype": "m.text", "body": body, "m.relates_to": reply}));
    chat.expect(Direct(Member), "40");
    let stored = SYNAPSE.act(
        &chat.service.id(Member),
        "POST",
        "media/v3/upload",
        &json!("sow in March"),
    );
    send(
        json!({"msgtype": "m.file", "body": "summarise this", "filename": "notes.txt", "url": stored["content_uri"]}),
    );
    chat.expect(Direct(Member), "I have read it");
    model.requests()[0]
        .last()
        .has("summarise this")
        .has("sow in March");
    assert_eq!(chat.home.value("heater"), "off");
}

#[test]
fn an_alert_reaches_a_room_by_its_alias() {
    let chat = Chat::<Matrix>::start("alerts = ['#shed:test']\n");
    let room = chat
        .service
        .open_room(Group, Owner, &[], json!({"room_alias_name": "shed"}));
    chat.exchange(UserMessage::in_group(Owner, "fan 40"), "40");
    chat.home.run("estop").exits(0);
    chat.expect(Group, "mergency stop");
    assert!(chat.service.has_joined(&room) && chat.texts(Direct(Owner)).is_empty());
}

#[test]
fn a_wrong_token_or_id_is_explained() {
    let service = Matrix::start();
    let config = section(&service);
    Home::new(&config.replace(&service.token, "syt_wrong"))
        .run("doctor")
        .exits(1)
        .out
        .has("the token was refused");
    Home::new(&config.replace(&service.id(Owner), "ann"))
        .run("status")
        .exits(2)
        .err
        .has("@ann:example.org");
}

#[test]
fn a_stop_is_found_behind_more_talk_than_one_answer_holds() {
    Chat::<Matrix>::start("").hears_what_it_missed(30);
}
