//! What every chat service must do. `contract!(Mock)` makes these its tests.

use std::time::Duration;

use super::Location::{Direct, Group, Thread};
use super::Person::{Guest, Member, Owner, Stranger};
use super::{Chat, Service, UserMessage};
use crate::support::*;

macro_rules! contract {
    ($service:ty) => {
        contract!(
            $service,
            each_person_has_their_role_and_a_stranger_gets_nothing,
            only_somebody_entitled_answers_an_approval,
            a_message_runs_once_and_only_while_it_is_fresh,
            a_long_reply_arrives_whole,
            doctor_finds_it_sound_and_sends_nothing,
            stops_work_while_the_model_hangs,
            alerts_outlast_an_outage_and_no_secret_shows
        );
        #[cfg(feature = "files")]
        contract!($service, a_file_arrives_whole);
    };
    ($service:ty, $($test:ident),+) => {
        $(#[test]
        fn $test() {
            super::contract::$test::<$service>();
        })+
    };
}

pub fn each_person_has_their_role_and_a_stranger_gets_nothing<S: Service>() {
    let model = Model::new([say("No model should be asked.")]);
    let chat = Chat::<S>::start(&model.section("custom"));
    for text in ["heater on", "/estop", "/help", "tell me a story"] {
        chat.service.say(UserMessage::direct(Stranger, text));
    }
    chat.daemon
        .expect(&format!("ignored user \"{}\"", chat.service.id(Stranger)));
    chat.ask(Guest, "heater on", "a guest may not");
    chat.ask(Guest, "what's the soil?", "23");
    chat.ask(Member, "/restart", "only the owner");
    chat.ask(Member, "fan 40", "40");
    chat.ask(Owner, "!help", "/restart");
    if S::SUPPORTS.groups {
        chat.service.say(UserMessage::in_group(Member, "heater on"));
        chat.service
            .say(UserMessage::mentioning(Stranger, Group, "heater on"));
        chat.exchange(UserMessage::mentioning(Member, Group, "fan 50"), "50");
        assert_eq!(chat.texts(Group).len(), 1);
    }
    if S::SUPPORTS.threads {
        chat.exchange(UserMessage::mentioning(Member, Thread, "fan 60"), "60");
    }
    assert_eq!(
        (
            chat.home.value("heater"),
            &chat.home.json("status")["estop"]
        ),
        (json!("off"), &json!(false))
    );
    assert_eq!(
        (chat.texts(Direct(Stranger)).len(), model.requests().len()),
        (0, 0)
    );
}

pub fn only_somebody_entitled_answers_an_approval<S: Service>() {
    let chat = Chat::<S>::start("");
    let location = |who| {
        if S::SUPPORTS.groups {
            Group
        } else {
            Direct(who)
        }
    };
    let said = |who, text: &str| UserMessage {
        mention: S::SUPPORTS.groups,
        ..UserMessage::mentioning(who, location(who), text)
    };
    let pending = || chat.home.json("status")["pending"][0]["id"].text();
    let (index, question) = chat.exchange(said(Member, "bolt on"), "needs your confirmation");
    let id = pending();
    chat.exchange(said(Guest, &format!("/approve {id}")), "no request");
    // Not even the owner's bare yes answers what somebody else was asked.
    chat.exchange(said(Owner, "yes"), "");
    assert_eq!(
        (pending(), chat.home.value("bolt")),
        (id.clone(), json!("off"))
    );

    let start = chat.service.posts().len();
    if S::SUPPORTS.buttons {
        if S::SUPPORTS.groups {
            chat.service.press(Stranger, index, &question.buttons[0]);
            chat.service.press(Guest, index, &question.buttons[0]);
            chat.expect_from(start, Group, "no request");
            assert_eq!(pending(), id);
        }
        chat.service.press(Member, index, &question.buttons[0]);
        until("the buttons to go", || {
            !S::SUPPORTS.edits || chat.service.posts()[index].buttons.is_empty()
        });
    } else {
        // With no mention.
        chat.service.say(UserMessage {
            location: location(Member),
            ..UserMessage::direct(Member, &format!("!approve {id}"))
        });
        until("the hint", || {
            !S::SUPPORTS.groups || chat.count(Group, &format!("!approve {id}")) == 1
        });
    }
    chat.expect_from(start, location(Member), "✓");
    assert_eq!(chat.home.value("bolt"), "on");

    chat.home.run("set bolt off").exits(0);
    let (index, question) = chat.exchange(
        UserMessage::direct(Member, "bolt on"),
        "needs your confirmation",
    );
    if S::SUPPORTS.buttons {
        chat.service.press(Member, index, &question.buttons[1])
    } else {
        chat.service.say(UserMessage::direct(Member, "no"))
    }
    chat.expect(Direct(Member), "was denied");
    assert_eq!(chat.home.value("bolt"), "off");
    chat.ask(Member, "bolt on", "needs your confirmation");
    chat.ask(Member, "yes", "✓");
}

pub fn a_message_runs_once_and_only_while_it_is_fresh<S: Service>() {
    let mut chat = Chat::<S>::start("");
    chat.ask(Member, "fan 40", "40");
    chat.home.run("set fan 0").exits(0);
    if S::SUPPORTS.repeats {
        chat.service.repeat();
    }
    chat = chat.restarted();
    if S::SUPPORTS.repeats {
        chat.service.repeat();
    }
    if S::SUPPORTS.dates {
        chat.exchange(
            UserMessage {
                age: Duration::from_secs(6 * 3600),
                ..UserMessage::direct(Member, "heater on")
            },
            "skipped",
        );
    }
    // One person's messages keep their order, so the others have been dealt with by now.
    chat.ask(Member, "what's the soil?", "23");
    assert_eq!(
        (chat.home.value("fan"), chat.home.value("heater")),
        (json!(0), json!("off"))
    );
    assert_eq!(chat.count(Direct(Member), "✓"), 1);
}

pub fn doctor_finds_it_sound_and_sends_nothing<S: Service>() {
    let service = S::start();
    let report = Home::new(&super::section(&service)).json("doctor");
    let check = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == S::NAME);
    assert!(
        check.is_some_and(|check| check["status"] == "ok") && service.posts().is_empty(),
        "{report}"
    );
}

pub fn a_long_reply_arrives_whole<S: Service>() {
    let long = format!(
        "a_1 & <b> {}{}end",
        "🌱ü".repeat(S::SUPPORTS.longest.min(5000) / 2),
        "word ".repeat(S::SUPPORTS.longest.min(5000) / 4)
    );
    let model = Model::new([say(&long)]);
    let chat = Chat::<S>::start(&model.section("custom"));
    chat.ask(Member, "tell me a story", "end");
    let parts = chat.texts(Direct(Member));
    let bare = |text: &str| text.replace(char::is_whitespace, "");
    assert!(
        parts
            .iter()
            .all(|part| part.encode_utf16().count() <= S::SUPPORTS.longest)
    );
    assert!(bare(&parts.concat()) == bare(&long), "{parts:#?}");
}

pub fn a_file_arrives_whole<S: Service>() {
    let model = Model::new([
        call("file_send", json!({"path": "chart.png"})),
        say("Here it is."),
    ]);
    let chat = Chat::<S>::start(&(model.section("custom") + "[files]\n"));
    let content = b"\x89PNG\r\n--\r\n\0\xff";
    std::fs::create_dir_all(chat.home.file("workspace")).unwrap();
    chat.home.write("workspace/chart.png", content);
    chat.ask(
        Owner,
        "send me that picture",
        if S::SUPPORTS.files {
            "Here it is"
        } else {
            "was not sent"
        },
    );
    if S::SUPPORTS.files {
        let post = wait_for(
            || chat.daemon.err(),
            || {
                chat.service
                    .posts()
                    .into_iter()
                    .find(|post| post.file.is_some())
            },
        );
        assert_eq!(
            (post.location, post.file),
            (Direct(Owner), Some(("chart.png".into(), content.to_vec())))
        );
    }
}

pub fn stops_work_while_the_model_hangs<S: Service>() {
    let model = Model::new([Answer::Stall(
        "Let me think about that for a while, and then ",
    )]);
    let chat = Chat::<S>::start(&format!(
        "max_turns = 1\n{}timeout = '10m'\n",
        model.section("custom")
    ));
    chat.service
        .say(UserMessage::direct(Member, "tell me a story"));
    model.await_requests(1);
    until("the typing indicator", || {
        !S::SUPPORTS.typing || chat.service.has_shown_typing()
    });
    let draft = S::SUPPORTS
        .edits
        .then(|| chat.expect(Direct(Member), "Let me think"));
    chat.ask(Owner, "tell me another", "busy");
    chat.ask(Member, "/stop", "Stopped");
    if let Some((index, draft)) = draft {
        until("the reply to replace its draft", || {
            chat.service.posts()[index].text != draft.text
        });
    }

    // The stopped turn may take a moment to give up its place.
    until("a second turn", || {
        let start = chat.count(Direct(Owner), "busy");
        chat.service
            .say(UserMessage::direct(Owner, "tell me another"));
        until("it to be taken or refused", || {
            model.requests().len() > 1 || chat.count(Direct(Owner), "busy") > start
        });
        model.requests().len() > 1
    });
    chat.ask(Member, "heater on", "✓");
    chat.ask(Member, "/estop", "Emergency stop");
    assert_eq!(
        (chat.home.value("heater"), model.requests().len()),
        (json!("off"), 2)
    );
}

pub fn alerts_outlast_an_outage_and_no_secret_shows<S: Service>() {
    let mut chat = Chat::<S>::start("");
    chat.home
        .start(&[
            "rule",
            "add",
            &format!("when soil < 10 then notify {} 'dry at {{soil}}'", S::NAME),
        ])
        .finish()
        .exits(0);
    chat.home.run("sim soil 5").exits(0);
    chat.expect(Direct(Owner), "dry at 5");

    chat.service.set_down(true);
    if S::STAYS_CONNECTED {
        chat.await_connected(false);
    }
    chat.home.run("estop").exits(0);
    chat.await_connected(false);
    let file = chat.home.file(&format!("{}-alerts.json", S::NAME));
    until("the alert to be saved", || {
        std::fs::read_to_string(&file).is_ok_and(|saved| saved.contains("estop"))
    });
    let shown = chat.home.run("status").out + &chat.daemon.err();
    chat.service.set_down(false);
    chat.await_connected(true);
    chat.expect(Direct(Owner), "mergency stop");
    until("the backlog to be cleared", || !file.exists());

    chat = chat.restarted();
    chat.ask(Owner, "/estop resume", "lifted");
    assert_eq!(
        (
            chat.count(Direct(Owner), "dry at 5"),
            chat.texts(Direct(Member)).len()
        ),
        (1, 0)
    );
    for secret in S::SECRETS {
        format!("{shown}{:?}", chat.service.posts()).lacks(secret);
    }
}
