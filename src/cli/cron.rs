//! The arguments of `cron`.

use bpaf::{Parser, construct, long, positional, pure};

use super::arguments::Task;
use super::parts::{Boxed, just, one_of, option, required, subcommand, task, word, words};
use crate::daemon::{Command, CronCommand, ScheduleDraft};

const WHEN: &str = "Cron like \"0 6 * * *\", or \"every 10m\", \"in 2h\", \"at 2027-03-01 06:00\"";

fn draft(
    when: Boxed<Option<String>>,
    text: Boxed<Option<String>>,
    bot: Boxed<Option<String>>,
) -> Boxed<ScheduleDraft> {
    let zone = option(
        "tz",
        "ZONE",
        "Like Asia/Tokyo [default: the config's timezone]",
    );
    let on = long("elapsed")
        .help("Run on elapsed time while the clock is not trusted")
        .req_flag(true);
    let off = long("no-elapsed")
        .help("Be held while the clock is not trusted [default]")
        .req_flag(false);
    let elapsed = construct!([on, off]).optional();
    let notify = option(
        "notify",
        "SERVICE",
        "Send each result to a chat service, like telegram; none ends that",
    );
    construct!(ScheduleDraft {
        zone,
        elapsed,
        notify,
        bot,
        when,
        text
    })
    .boxed()
}

fn id() -> Boxed<i64> {
    positional("ID")
        .help("The schedule's number, which `cron list` shows")
        .boxed()
}

fn cron(command: CronCommand) -> Task {
    Task::Once(Command::Cron(command))
}

pub fn parser() -> Boxed<Task> {
    let bot = option("bot", "NAME", "Run it as this bot");
    let add = draft(required(word("WHEN", WHEN)), required(words("TEXT")), bot);
    let add = task(add, |draft| cron(CronCommand::Save(None, draft)));
    let text = option("text", "TEXT", "A command or a prompt");
    let (change, which) = (
        draft(option("when", "WHEN", WHEN), text, pure(None).boxed()),
        id(),
    );
    let update = construct!(change, which)
        .map(|(draft, id)| cron(CronCommand::Save(Some(id), draft)))
        .boxed();
    let plain =
        |name, about, example, command| subcommand(name, about, example, just(cron(command)));
    let one = |name, about, example, command: fn(i64) -> CronCommand| {
        subcommand(
            name,
            about,
            example,
            id().map(move |id| cron(command(id))).boxed(),
        )
    };
    let skip = || {
        long("skip")
            .help("Leave out this many of the newest runs")
            .argument("N")
            .fallback(0)
    };
    let (newer, schedule) = (skip(), id().optional());
    let history = construct!(newer, schedule)
        .map(|(skip, id)| cron(CronCommand::History(id, skip)))
        .boxed();
    let failed = skip().map(|skip| cron(CronCommand::Failed(skip))).boxed();
    one_of(vec![
        subcommand(
            "add",
            "Schedule a device command or a prompt",
            "cron add \"0 6 * * *\" \"pump on for 20s\"",
            add,
        ),
        plain(
            "list",
            "List the schedules, with their next run and last result",
            "cron list",
            CronCommand::List,
        ),
        subcommand(
            "update",
            "Change a schedule",
            "cron update 3 --when \"0 7 * * *\"",
            update,
        ),
        one(
            "pause",
            "Stop a schedule's later runs",
            "cron pause 3",
            CronCommand::Pause,
        ),
        one(
            "resume",
            "Let a paused schedule run again",
            "cron resume 3",
            CronCommand::Resume,
        ),
        one(
            "run",
            "Run a schedule now, and wait for its result",
            "cron run 3",
            CronCommand::Run,
        ),
        one(
            "cancel",
            "Interrupt a schedule's running prompt",
            "cron cancel 3",
            CronCommand::Cancel,
        ),
        subcommand("history", "List the latest runs", "cron history 3", history),
        subcommand(
            "failed",
            "List the failed runs that wait to be run again",
            "cron failed",
            failed,
        ),
        one(
            "remove",
            "Delete a schedule",
            "cron remove 3",
            CronCommand::Remove,
        ),
        plain(
            "trust-clock",
            "Vouch for the time until the next boot",
            "cron trust-clock",
            CronCommand::TrustClock,
        ),
    ])
}
