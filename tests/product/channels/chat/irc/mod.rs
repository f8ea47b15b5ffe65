//! IRC, against ngircd over TLS. It has neither SASL nor message tags, so a scripted server stands in for those.

mod ngircd;
mod scripted;

use std::time::{Duration, Instant};

use super::Location::{Direct, Group};
use super::Person::{Guest, Member, Owner};
use super::{Chat, Service, UserMessage, section};
use crate::support::*;
use ngircd::{CHANNEL, Ngircd, PASSWORD};

contract!(Ngircd);

#[test]
fn whoever_takes_the_owners_nick_gives_no_orders_and_gets_no_alerts() {
    let chat = Chat::<Ngircd>::start("");
    chat.ask(Owner, "fan 40", "40");
    let owner = chat.service.client(Owner);
    owner.send("NICK away");
    owner.settle();
    let impostor = chat.service.visitor("Owner");
    impostor.send("PRIVMSG pinward :heater on");
    chat.daemon
        .expect("ignored user \"owner!~visitor@127.0.0.1\"");
    assert_eq!(chat.home.value("heater"), "off");

    chat.home.run("estop").exits(0);
    chat.daemon.expect("that person is not on the server");
    impostor.send("NICK gone");
    impostor.settle();
    owner.send("NICK Owner");
    chat.expect(Direct(Owner), "mergency stop");
    impostor.heard().lacks("PRIVMSG");
}

#[test]
fn an_alert_for_somebody_who_is_away_waits_through_a_restart() {
    let chat = Chat::<Ngircd>::start("");
    let owner = chat.service.client(Owner);
    owner.send("NICK away");
    owner.settle();
    chat.home.run("estop").exits(0);
    chat.home.await_status("it is kept until they are");
    let held = chat.home.file("irc-held.json");
    assert!(held.exists());
    chat.daemon.end(Signal::TERM);
    owner.send("NICK Owner");
    owner.settle();
    let chat = Chat::on(chat.service, chat.home);
    chat.expect(Direct(Owner), "You were not on the server")
        .1
        .text
        .has("mergency stop");
    until("the file to go", || !held.exists());
}

#[test]
fn a_reply_is_paced_and_can_be_no_command() {
    let reply = format!(
        "one\r\nQUIT :bye\nPART {CHANNEL}\n\x01VERSION\x01\0\n{}last",
        "more\n".repeat(8)
    );
    let (service, model) = (Ngircd::start(), Model::new([say(&reply)]));
    let config =
        section(&service).replace("'1ms'", "'200ms'") + &format!("alerts = ['{CHANNEL}']\n");
    let chat = Chat::on(service, Home::new(&(config + &model.section("custom"))));
    let member = chat.service.client(Member);
    member.send("NOTICE pinward :heater on\r\nPRIVMSG pinward :\x01ACTION heater on\x01");
    member.send(&format!("PRIVMSG {CHANNEL} :ask pinward: heater on"));

    let began = Instant::now();
    chat.exchange(
        UserMessage::mentioning(Member, Group, "tell me a \x02story"),
        "last",
    );
    assert!(began.elapsed() >= Duration::from_millis(200) * (13 - 4));
    assert_eq!(
        chat.texts(Group)[..4],
        [
            "Member: one",
            "Member: QUIT :bye",
            "Member: PART #Garden",
            "Member: VERSION"
        ]
    );
    assert_eq!(
        (chat.home.value("heater"), model.requests().len()),
        (json!("off"), 1)
    );
    model.requests()[0].last().has("tell me a story");

    chat.service.say(UserMessage::in_group(Member, "!estop"));
    chat.expect(Group, "⚠");
}

#[test]
fn a_nick_in_use_is_done_without_and_taken_when_it_is_free() {
    let service = Ngircd::start();
    let (holder, home) = (service.visitor("pinward"), Home::new(&section(&service)));
    let chat = Chat::on(service, home);
    assert_eq!(chat.service.bot(), "pinward_");
    chat.exchange(UserMessage::mentioning(Member, Group, "fan 40"), "40");
    holder.send("QUIT");
    chat.service.client(Guest).expect("NICK :pinward");
    chat.ask(Member, "fan 50", "50");
}

#[test]
fn doctor_names_what_keeps_it_out() {
    let service = Ngircd::start();
    let doctor = |old: &str, new: &str| {
        Home::new(&section(&service).replace(old, new))
            .run("doctor")
            .exits(1)
            .out
    };
    doctor(PASSWORD, "a wrong password")
        .has("the password was refused")
        .lacks("a wrong password");
    doctor("ca_file", "# ca_file").has("set ca_file");
    doctor("pace", "sasl_password = 'anything'\npace").has("offers no SASL");
    doctor(&service.id(Owner), "account:ann").has("no account-tag");
}

#[test]
fn settings_that_would_be_unsafe_are_refused() {
    for (keys, problem) in [
        ("owners = ['ann']", "is a nick, which anybody can take"),
        ("owners = ['ann!*@*']", "no wildcard"),
        ("alerts = ['ann']", "neither a channel nor on an allowlist"),
        ("password = \"x\\r\\nJOIN #a\"", "line break"),
        ("nick = 'pin ward'", "irc.nick"),
        ("channels = ['garden']", "irc.channels"),
        ("sasl_username = 'bot'", "needs a sasl_password"),
    ] {
        Home::new(&format!("[irc]\nurl = 'irc://127.0.0.1:1'\n{keys}\n"))
            .run("get")
            .exits(2)
            .err
            .has(problem);
    }
    Home::new("[irc]\nurl = 'irc://irc.example.invalid'\n")
        .run("get")
        .exits(2)
        .err
        .has("must start with ircs://");
}
