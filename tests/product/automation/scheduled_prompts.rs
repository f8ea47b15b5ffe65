//! Schedules that hold a prompt, and schedules that a model proposes.

use crate::automation::schedules::{TRUSTING, add, await_run};
use crate::channels::mqtt::Node;
use crate::support::*;

fn home_with(model: &Model, sections: &str) -> Home {
    Home::new(&(model.section("custom") + "model = 'm'\ntimeout = '10m'\n" + sections))
}

#[test]
fn a_run_reaches_the_owners_conversation_and_the_next_one_that_day_reads_its_progress() {
    let model = Model::new([say("Checked beds 1 to 3.")]);
    let home = home_with(&model, &format!("{TRUSTING}prompts_per_day = 0\n"))
        .with_false_calendar("2027-01-04 12:00:00");
    home.run("memory store the beds hold basil").exits(0);
    add(&home, "0 6 * * *", "inspect the beds")["warnings"].has("prompts_per_day");
    for _ in 0..3 {
        home.run("cron run 1").exits(0).out.has("Checked beds");
    }
    let third = &model.requests()[2];
    third
        .body
        .has("Checked beds 1 to 3.")
        .has("scheduled run")
        .lacks("\"cron_add\"");
    assert_eq!(
        third.body.to_string().matches("hold basil").count(),
        1,
        "recalled notes must not pile up"
    );
    home.ask("how did it go");
    model.requests()[3]
        .body
        .has("Schedule 1, by terminal/default, had the prompt: inspect the beds")
        .has("(done): Checked");
    assert!(model.requests()[3].tools().contains(&"cron_manage"));
    home.set_calendar("2027-01-06 12:00:00");
    home.run("cron run 1").exits(0);
    model.requests()[4].body.lacks("Checked beds");
}

#[test]
fn a_question_a_refusal_or_the_iteration_cap_is_a_failure() {
    let model = Model::new([say("Which bed do you mean?")]);
    let home = home_with(&model, "[agent]\nmax_iterations = 2\n");
    add(&home, "every 1h", "inspect the bed");
    home.run("cron run 1")
        .exits(1)
        .err
        .has("only asked a question");
    model.then([call("device_get", json!({"device": "soil"}))]);
    home.run("cron run 1").exits(1).err.has("max_iterations");
    model.then([set("fan", 250), say("All done.")]);
    home.run("cron run 1").exits(1).err.has("refused");
    assert_eq!(home.json("cron failed").as_array().unwrap().len(), 3);
    model.then([
        call("device_get", json!({"device": "soil"})),
        say("The soil is at 23%. Shall I water?"),
    ]);
    home.run("cron run 1").exits(0);
    assert_eq!(home.json("cron failed"), json!([]));
}

#[test]
fn prompts_take_turns_delay_nobody_and_end_with_a_cancel_a_stop_or_a_crash() {
    let model = Model::scripted(|request| {
        if request.last().text().contains("ponder") {
            Answer::Hang
        } else {
            say("Hi.")
        }
    });
    let home = home_with(&model, "");
    let daemon = home.daemon();
    add(&home, "in 1s", "ponder this");
    model.await_requests(1);
    add(&home, "in 1s", "ponder that");
    await_run(&home, 2, "running");
    add(&home, "in 1s", "fan 20%");
    home.await_value("fan", 20);
    home.ask("tell me a story")["reply"].has("Hi.");
    assert_eq!(model.requests().len(), 2);
    home.run("cron run 1").exits(1).err.has("has not ended");
    home.run("cron cancel 1").exits(0);
    await_run(&home, 1, "cancelled");
    model.await_requests(3);
    home.run("estop").exits(0);
    await_run(&home, 2, "cancelled");
    add(&home, "in 1s", "ponder more");
    model.await_requests(4);
    daemon.end(Signal::KILL);
    home.json("cron failed")[0]["text"].has("outcome is unknown");
    home.ask("tell me the news");
    model.requests()[4]
        .body
        .has("ponder this\\nResult (cancelled)")
        .has("ponder more\\nResult (failed)");
}

#[test]
fn a_run_ends_at_its_time_limit() {
    let model = Model::new([Answer::Drip(": busy\n\n")]);
    let home = home_with(&model, "[scheduler]\nrun_timeout = '1m'\n");
    add(&home, "every 1h", "ponder this");
    home.run("cron run 1")
        .exits(1)
        .err
        .has("ran out of time after 60s");
    home.json("cron failed").has("scheduler.run_timeout");
}

#[test]
fn the_daily_cap_holds_across_a_restart() {
    let model = Model::new([say("Fine.")]);
    let home = home_with(
        &model,
        "[scheduler]\nmin_interval = '1s'\nprompts_per_day = 2\n",
    );
    let daemon = home.daemon();
    add(&home, "every 1s", "inspect the beds");
    home.await_status("2 scheduled prompts have run");
    until("the runs to end", || {
        !home.json("cron history").to_string().contains("running")
    });
    daemon.end(Signal::TERM);
    let _daemon = home.daemon();
    add(&home, "in 1s", "inspect the shed");
    await_run(&home, 2, "skipped").has("prompts_per_day");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_missed_reminder_comes_once_and_is_marked_late() {
    let model = Model::new([say("Time to feed the cat.")]);
    let home = home_with(&model, TRUSTING).with_false_calendar("2027-01-04 12:00:00");
    add(&home, "at 2027-01-06 12:00", "remind me to feed the cat");
    home.set_calendar("2027-01-09 12:00:00");
    let _daemon = home.daemon();
    await_run(&home, 1, "done").has("late; it was due on Wed 2027-01-06 12:00");
    assert_eq!(
        (home.json("cron list"), model.requests().len()),
        (json!([]), 1)
    );
}

#[test]
fn a_members_schedule_is_read_back_runs_with_that_role_and_is_guarded_from_others() {
    let proposal =
        json!({"when": "every 1h", "text": "see to the shed", "in_seconds": 0, "cron": ""});
    let model = Model::new([call("cron_add", proposal), say("Agreed?")]);
    let node = Node::new(&(model.section("custom") + "model = 'm'\n"));
    let home = &node.home;
    let manage = |action, id| {
        [
            call("cron_manage", json!({"action": action, "id": id})),
            say("Well."),
        ]
    };
    node.ask("1", "look after the shed")["pending"]["text"]
        .has("every 1h: ask the agent \"see to the shed\" (next: ");
    assert_eq!(home.json("cron list"), json!([]));
    node.ask("2", "yes")["reply"].has("✓ Schedule 1 added");

    // Its author confirms what it asks for, by id.
    model.then([set("bolt", "on"), say("Asked.")]);
    home.run("cron run 1")
        .exits(1)
        .err
        .has("only asked for confirmation");
    let request = home.json("status")["pending"][0]["id"].text();
    node.heard.expect("event", &format!("/approve {request}"));
    assert_eq!(home.value("bolt"), "off");
    node.ask("3", &format!("/approve {request}"));
    assert_eq!(home.value("bolt"), "on");
    model.then([
        call("gpio_write", json!({"pin": "5", "value": "high"})),
        say("Asked."),
    ]);
    home.run("cron run 1")
        .exits(1)
        .err
        .has("needs the owner's approval");
    model.then(manage("remove", 1));
    home.run("cron run 1");
    model.requests()[1].last().has("may not change schedules");

    add(home, "every 1h", "fan off");
    model.then(manage("remove", 2));
    node.ask("4", "drop the second")["reply"].has("✗ only the owner or its author");
    model.then(manage("remove", 1));
    node.ask("5", "drop the first")["reply"].has("✓ Schedule 1 removed");
}

#[test]
fn a_models_schedule_is_dropped_on_a_no_and_refused_when_readonly() {
    let answers = || {
        [
            call(
                "cron_add",
                json!({"when": "0 6 * * *", "text": "pump on for 20s"}),
            ),
            say("Well."),
        ]
    };
    let model = Model::new(answers());
    let home = home_with(&model, "[autonomy]\nlevel = 'full'\n");
    home.ask("look after the beds")["reply"]
        .has("every day at 06:00")
        .has("needs your confirmation");
    home.ask("no")["reply"].has("denied");
    model.then(answers());
    let readonly = home_with(&model, "[autonomy]\nlevel = 'readonly'\n");
    readonly.ask("look after the beds")["reply"].has("readonly");
    assert_eq!(
        (home.json("cron list"), readonly.json("cron list")),
        (json!([]), json!([]))
    );
}
