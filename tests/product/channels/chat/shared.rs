//! What is the same in every chat service. Telegram stands for them all.

use std::sync::mpsc::channel;
use std::time::Duration;

use simboard::Level;

use super::Location::{Direct, Group, Thread};
use super::Person::{Guest, Member, Owner, Stranger};
use super::telegram::Telegram;
use super::{BotObserver, Chat, Service, UserMessage, section};
use crate::devices::microcontroller::{LAMP, RELAY, home_with, uno};
use crate::support::*;

#[test]
fn from_a_chat_to_a_pin_of_an_arduino() {
    let board = uno();
    let service = Telegram::start();
    let model = Model::new([set("pump", "on"), say("Watering."), Answer::Hang]);
    let devices = "[devices]\npump = { kind = 'switch', pin = 'uno:7', active_low = true }\n\
                   lamp = { kind = 'switch', pin = 'uno:8', confirm = true, max_on = '1s' }\n";
    let home = home_with(
        &board,
        &format!(
            "{}{}timeout = '10m'\n{devices}",
            section(&service),
            model.section("custom")
        ),
    );
    let chat = Chat::on(service, home);
    chat.home.await_value("pump", "off");
    chat.service.say(UserMessage::direct(Stranger, "pump on"));
    chat.daemon.expect("ignored user");
    assert_eq!(board.level(RELAY), Level::High);

    chat.ask(Member, "the tomatoes look thirsty, do something", "✓");
    assert_eq!(board.level(RELAY), Level::Low);

    let (index, question) = chat.exchange(
        UserMessage::direct(Member, "lamp on"),
        "needs your confirmation",
    );
    let asked = board.now();
    assert_eq!(board.level(LAMP), Level::Low);
    chat.service.press(Member, index, &question.buttons[0]);
    board.wait_for_pin_since(asked, LAMP, Level::High);
    chat.expect(Direct(Owner), "max_on");

    chat.service
        .say(UserMessage::direct(Member, "tell me a story"));
    model.await_requests(3);
    chat.ask(Member, "/estop", "outputs are in their safe state");
    assert_eq!(
        (board.level(RELAY), chat.texts(Direct(Stranger)).len()),
        (Level::High, 0)
    );
}

#[cfg(feature = "files")]
#[test]
fn what_needs_the_owner_is_put_to_the_owner() {
    let model = Model::new([
        call(
            "file_write",
            json!({"path": "plan.txt", "content": "water"}),
        ),
        say("I have asked."),
    ]);
    let chat = Chat::<Telegram>::start(&(model.section("custom") + "[files]\n"));
    let (_, reply) = chat.exchange(
        UserMessage::direct(Member, "write down the plan"),
        "the owner's approval",
    );
    let (index, question) = chat.expect(Direct(Owner), "needs your approval");
    assert!(reply.buttons.is_empty() && question.text.contains("plan.txt"));
    chat.ask(Member, &question.buttons[0], "only the owner");
    assert!(!chat.home.file("workspace/plan.txt").exists());
    chat.service.press(Owner, index, &question.buttons[0]);
    chat.expect(Direct(Owner), "✓");
    assert!(chat.home.file("workspace/plan.txt").exists());
    chat.expect(Direct(Member), "Wrote plan.txt")
        .1
        .text
        .has("The owner has answered");
}

#[test]
fn a_schedule_reports_where_it_was_made_or_told_to() {
    let chat = Chat::<Telegram>::start("alerts = [-1001234567890]\n");
    chat.home
        .start(&["cron", "add", "--notify", "telegarm", "in 1s", "fan 30"])
        .finish()
        .exits(1)
        .err
        .has("telegram");
    chat.home
        .start(&["cron", "add", "--notify", "telegram", "in 1s", "fan 30"])
        .finish()
        .exits(0);
    chat.expect(Group, "Schedule 1");
    chat.ask(Member, "heater on in 2 seconds", "needs your confirmation");
    chat.service.say(UserMessage::direct(Member, "yes"));
    chat.expect(Direct(Member), "Schedule 2: ");
    assert_eq!(
        (chat.texts(Group).len(), chat.texts(Direct(Owner)).len()),
        (1, 0)
    );
}

#[test]
fn config_changes_harmless_keys_and_nothing_else() {
    let chat = Chat::<Telegram>::start("# kept\n");
    let file = || chat.home.config();
    let before = file();
    chat.ask(Member, "/config set agent.direct false", "only the owner");
    chat.ask(Owner, "/config", "autonomy.level").lacks("token");
    for key in [
        "devices.pump.max_on 9h",
        "telegram.token",
        "telegram.owners 1",
        "providers.0.command sh",
        "agent",
        "sandbox.backend none",
    ] {
        chat.ask(
            Owner,
            &format!("/config set {key}"),
            "cannot be shown or changed",
        );
    }
    chat.ask(
        Owner,
        "/config set autonomy.level FULL",
        "only on the board",
    );
    chat.ask(Owner, "/config set timezone UTC\"\n[devices.x]", "one word");
    chat.ask(
        Owner,
        "/config set autonomy.approval_timeout 5",
        "was not changed",
    );
    assert_eq!(file(), before);
    chat.ask(Owner, "/config set autonomy.level readonly", "reloaded");
    chat.ask(Owner, "heater on", "readonly");
    assert!(file().starts_with(&before));
    chat.ask(Guest, "/tools", "device_get").lacks("device_set");
}

#[test]
fn restart_happens_once_and_never_into_a_broken_config() {
    let chat = Chat::<Telegram>::start("");
    let config = std::fs::read(chat.home.file("config.toml")).unwrap();
    chat.ask(Owner, "heater on", "✓");
    chat.home.write("config.toml", "nonsense");
    chat.ask(Owner, "/restart", "would not start again");
    chat.home.write("config.toml", config);
    chat.ask(Owner, "/restart", "Restarting");
    until("the second start", || {
        chat.daemon.err().matches("telegram: connected").count() == 2
    });
    chat.service.repeat();
    chat.ask(Owner, "is the heater on?", "off");
    assert_eq!(chat.count(Direct(Owner), "Restarting"), 1);
}

#[test]
fn an_alert_survives_a_power_cut_during_an_outage() {
    let chat = Chat::<Telegram>::start("");
    chat.service.set_down(true);
    chat.home
        .start(&["rule", "add", "when soil < 10 then notify 'dry'"])
        .finish()
        .exits(0);
    chat.home.run("sim soil 5").exits(0);
    until("the alert to be saved", || {
        chat.home.file("telegram-alerts.json").exists()
    });
    chat.daemon.end(Signal::KILL);
    chat.service.set_down(false);
    Chat::on(chat.service, chat.home).expect(Direct(Owner), "⚠ dry");
}

#[test]
fn an_emergency_stop_does_not_wait_for_the_database() {
    let chat = Chat::<Telegram>::start("");
    chat.ask(Member, "heater on", "✓");
    let _locked = chat.home.lock_database();
    for _ in 0..30 {
        chat.service
            .say(UserMessage::direct(Member, "what's the soil?"));
    }
    chat.service.say(UserMessage::direct(Member, "/estop"));
    chat.expect(Direct(Member), "Emergency stop");
    assert!(chat.count(Direct(Member), "23") < 30);
}

#[test]
fn a_mistake_in_the_section_is_named() {
    let token = "url = 'http://127.0.0.1:1'\ntoken = '1:a'\n";
    for (keys, problem) in [
        ("[telegram]\nowners = [1]\n".into(), "token: is missing"),
        ("[telegram]\ntoken = '1:a b'\n".into(), "copy it again"),
        (
            format!("[telegram]\n{token}owner = [1]\n"),
            "did you mean \"owners\"",
        ),
        (
            format!("[telegram]\n{token}owners = ['@alice']\n"),
            "is not a user's number",
        ),
        (
            format!("[telegram]\n{token}guests = ['*']\n"),
            "would admit anyone",
        ),
        (
            format!("[telegram]\n{token}owners = [1]\nguests = ['1']\n"),
            "listed twice",
        ),
        (
            format!("[telegram]\n{token}owners = [123456789012345678]\n"),
            "each in quotes",
        ),
        (
            format!("[[telegram]]\n{token}[[telegram]]\n{token}"),
            "must differ",
        ),
        (
            format!("[[telegram]]\n{token}[[telegram]]\nname = 'b'\n{token}"),
            "is used twice",
        ),
    ] {
        Home::new(&keys)
            .run("get")
            .exits(2)
            .err
            .has(problem)
            .has("config.toml:");
    }
}

#[test]
fn two_requests_in_one_reply_each_get_their_own_buttons() {
    let chat = Chat::<Telegram>::start("[devices.gate]\nkind = 'switch'\nconfirm = true\n");
    let (start, reply) = chat.exchange(
        UserMessage::direct(Member, "bolt on and gate on"),
        "needs your confirmation",
    );
    let (index, question) = chat.expect_from(start + 1, Direct(Member), "gate");
    assert!(reply.buttons.is_empty() && !question.text.contains("bolt"));
    chat.service.press(Member, index, &question.buttons[0]);
    chat.expect(Direct(Member), "✓");
    assert_eq!(
        (chat.home.value("gate"), chat.home.value("bolt")),
        (json!("on"), json!("off"))
    );
}

#[test]
fn in_a_group_each_person_and_thread_has_a_history_and_a_stop_reaches_into_a_thread() {
    let model = Model::new([say("Noted."), say("Noted."), Answer::Hang]);
    let chat = Chat::<Telegram>::start(&format!("{}timeout = '10m'\n", model.section("custom")));

    chat.exchange(
        UserMessage::mentioning(Member, Group, "my rabbit is called Hazel"),
        "Noted",
    );
    chat.exchange(
        UserMessage::mentioning(Guest, Group, "what is the rabbit called?"),
        "Noted",
    );
    chat.service.say(UserMessage::mentioning(
        Member,
        Thread,
        "what is the rabbit called?",
    ));
    model.await_requests(3);
    for request in &model.requests()[1..] {
        request.body.lacks("Hazel");
    }
    chat.exchange(
        UserMessage::mentioning(Guest, Group, "/stop"),
        "No request was in progress",
    );
    chat.exchange(UserMessage::mentioning(Member, Group, "/stop"), "Stopped");
    chat.ask(Owner, "/model", "custom");
    chat.exchange(
        UserMessage::mentioning(Owner, Group, "/help"),
        "add \"-1001234567890\" to alerts",
    );
}

fn aged(seconds: u64, text: &str) -> UserMessage {
    UserMessage {
        age: Duration::from_secs(seconds),
        ..UserMessage::direct(Owner, text)
    }
}

#[cfg(feature = "languages")]
#[test]
fn a_late_emergency_stop_in_another_language_is_obeyed() {
    let chat = Chat::<Telegram>::start("[agent]\nlanguages = ['en', 'fr']\n");
    chat.ask(Owner, "heater on", "✓");
    chat.exchange(aged(6 * 3600, "Arrêt d'urgence"), "/estop resume");
    assert_eq!(chat.home.value("heater"), "off");
}

#[test]
fn a_late_emergency_stop_is_obeyed_once() {
    let chat = Chat::<Telegram>::start("");
    chat.ask(Owner, "heater on", "✓");
    chat.exchange(aged(2 * 86_400, "/estop"), "skipped");
    assert_eq!(chat.home.value("heater"), "on");
    chat.exchange(aged(6 * 3600, "/estop"), "obeyed all the same")
        .1
        .text
        .has("/estop resume");
    assert_eq!(chat.home.value("heater"), "off");
    chat.home.run("estop resume").exits(0);
    let chat = chat.restarted();
    chat.service.repeat();
    // This waits behind the repeated stop, so its reply shows that the stop has been dealt with.
    chat.ask(Owner, "/stop", "No request");
    assert_eq!(chat.home.json("status")["estop"], false);
}

#[test]
fn a_resumption_does_not_lift_a_newer_stop() {
    let chat = Chat::<Telegram>::start("");
    chat.home.run("estop").exits(0);
    chat.exchange(aged(60, "/estop resume"), "stays on");

    let locked = chat.home.lock_database();
    chat.service
        .say(UserMessage::direct(Owner, "/estop resume"));
    chat.ask(Owner, "/estop", "From here");
    drop(locked);
    until("the second refusal", || {
        chat.count(Direct(Owner), "stays on") == 2
    });
    assert_eq!(chat.home.json("status")["estop"], true);
    chat.ask(Owner, "/estop resume", "lifted");
}

#[test]
fn a_call_that_comes_after_a_stop_is_not_run() {
    let ((asked, is_asked), (release, released)) = (channel(), channel());
    let model = Model::scripted(move |_| {
        let _ = (asked.send(()), released.recv());
        set("heater", "on")
    });
    let chat = Chat::<Telegram>::start(&format!("{}timeout = '10m'\n", model.section("custom")));
    chat.service.say(UserMessage::direct(
        Member,
        "the seedlings look cold, do something",
    ));
    until("the model to be asked", || is_asked.try_recv().is_ok());
    chat.ask(Member, "/stop", "Stopped.");
    release.send(()).unwrap();
    until("the turn's own reply", || {
        chat.texts(Direct(Member)).len() == 2
    });
    assert_eq!(
        (chat.home.value("heater"), model.requests().len()),
        (json!("off"), 1)
    );
}

#[test]
fn a_button_does_nothing_once_its_request_has_expired() {
    let chat = Chat::<Telegram>::start("[autonomy]\napproval_timeout = '3s'\n");
    let (index, question) = chat.exchange(
        UserMessage::direct(Member, "bolt on"),
        "needs your confirmation",
    );
    until("it to expire", || {
        chat.home.json("status")["pending"][0].is_null()
    });
    chat.service.press(Member, index, &question.buttons[0]);
    chat.expect_from(index + 1, Direct(Member), "expired");
    assert_eq!(chat.home.value("bolt"), "off");
}

#[test]
fn what_a_schedule_asks_for_is_confirmed_in_the_chat() {
    let model = Model::new([set("bolt", "on"), say("I have asked.")]);
    let chat = Chat::<Telegram>::start(&model.section("custom"));
    chat.home
        .start(&[
            "cron",
            "add",
            "--notify",
            "telegram",
            "in 1s",
            "secure the place for tonight",
        ])
        .finish()
        .exits(0);
    let (_, report) = chat.expect(Direct(Owner), "confirmation");
    let id = chat.home.json("status")["pending"][0]["id"].text();
    report.text.has(&id);
    chat.ask(Member, &format!("/approve {id}"), "no request");
    assert_eq!(chat.home.value("bolt"), "off");
    chat.ask(Owner, &format!("/approve {id}"), "✓");
}
