//! The table's commands whose command line is more than a list of their arguments: a choice between two flags, an alias,
//! or one word that stands for two commands.

use bpaf::{Parser, construct, long, positional, pure, short};

use super::parts::{Boxed, option, optional_word, subcommand, switch, task, time, word, words};
use super::task::Task;
use crate::commands::{Command, HOLD, RELEASE};
use crate::policy::audit;

const WHEN: &str = "Cron like \"0 6 * * *\", or \"every 10m\", \"in 2h\", \"at 2027-03-01 06:00\"";

/// The parser for what follows the words `path`. `None` if the row itself gives it.
pub fn parser(path: &str) -> Option<Boxed<Task>> {
    Some(match path {
        "get" => get(),
        "hold" => hold(),
        "estop" => estop(),
        "history" => history(),
        "audit" => task(audit_log(), Task::Run),
        "cron add" => task(add_schedule(), Task::Run),
        "cron update" => task(update_schedule(), Task::Run),
        "device add" => task(device_keys(), |(id, keys)| {
            Task::Run(Command::AddDevice { id, keys })
        }),
        "device edit" => task(device_keys(), |(id, keys)| {
            Task::Run(Command::EditDevice { id, keys })
        }),
        _ => return None,
    })
}

fn get() -> Boxed<Task> {
    task(optional_word("DEVICE", "The device's id"), |device| {
        Task::Run(
            device.map_or(Command::GetAll { cached: false }, |device| Command::Get {
                device,
            }),
        )
    })
}

fn device_keys() -> Boxed<(String, serde_json::Value)> {
    let id = word("ID", "The device's id");
    let keys = word(
        "KEY=VALUE",
        "Like max_on=10m or aliases=a,b; with no value, the key is removed",
    )
    .some("give at least one KEY=VALUE, like kind=switch")
    .map(serde_json::Value::from);
    construct!(id, keys).boxed()
}

fn hold() -> Boxed<Task> {
    let length = time("for", "How long, like 2h or 3d").map(Ok);
    let until = long("until")
        .help("Until when, like friday or \"tomorrow 6am\"")
        .argument("WHEN")
        .map(Err);
    let (end, device) = (
        construct!([length, until]).boxed(),
        word("DEVICE", "The output's id"),
    );
    task(construct!(end, device).boxed(), |(end, device)| {
        Task::Run(match end {
            Ok(length) => Command::set(&device, HOLD, Some(length)),
            Err(until) => Command::HoldUntil { device, until },
        })
    })
}

pub fn release() -> Boxed<Task> {
    task(word("DEVICE", "The output's id"), |device| {
        Task::Run(Command::set(&device, RELEASE, None))
    })
}

fn code() -> Boxed<Option<String>> {
    long("code")
        .long("otp")
        .help("The one-time code, where the config asks for one")
        .argument("CODE")
        .optional()
        .boxed()
}

fn estop() -> Boxed<Task> {
    let resume = task(code(), |code| Task::Run(Command::Resume { code }));
    subcommand("resume", "Lift the emergency stop", "estop resume", resume)
        .fallback(Task::Run(Command::Stop))
        .boxed()
}

/// `approve` or `deny`.
pub fn answer(approve: bool) -> Boxed<Task> {
    let code = if approve { code() } else { pure(None).boxed() };
    let (approve, id) = (
        pure(approve),
        word("ID", "The request's id, which `status` lists"),
    );
    task(
        construct!(Command::Answer { approve, code, id }).boxed(),
        Task::Run,
    )
}

fn history() -> Boxed<Task> {
    let csv = switch("csv", "Print CSV, and no chart");
    let device = word("DEVICE", "The device's id");
    let span = word(
        "SPAN",
        "Like 6h, 7d, today, last night, 2027-03-01 or FROM..TO [default: 24h]",
    )
    .many();
    task(
        construct!(csv, device, span).boxed(),
        |(csv, device, span)| {
            let command = Command::History {
                device,
                span: Some(span.join(" ")),
            };
            if csv {
                Task::RunAsCsv(command)
            } else {
                Task::Run(command)
            }
        },
    )
}

fn audit_log() -> Boxed<Command> {
    let limit = short('n')
        .long("limit")
        .help("How many entries [default: 100]")
        .argument("N")
        .optional();
    let kind = long("kind")
        .help("change, refusal, request, approval, denial or flag")
        .argument::<String>("KIND");
    let is_known = |kind: &String| audit::KINDS.contains(&kind.as_str());
    let kind = kind
        .guard(
            is_known,
            "use change, refusal, request, approval, denial or flag",
        )
        .optional();
    let skip = pure(None);
    construct!(Command::ListAudit { limit, kind, skip }).boxed()
}

fn zone() -> Boxed<Option<String>> {
    option(
        "tz",
        "ZONE",
        "Like Asia/Tokyo [default: the config's timezone]",
    )
}

fn elapsed() -> Boxed<Option<bool>> {
    let on = long("elapsed")
        .help("Run on elapsed time while the clock is not trusted")
        .req_flag(true);
    let off = long("no-elapsed")
        .help("Be held while the clock is not trusted [default]")
        .req_flag(false);
    construct!([on, off]).optional().boxed()
}

fn notify() -> Boxed<Option<String>> {
    option(
        "notify",
        "SERVICE",
        "Send each result to a chat service, like telegram; none ends that",
    )
}

fn add_schedule() -> Boxed<Command> {
    let bot = option("bot", "NAME", "Run it as this bot");
    let (when, text) = (word("WHEN", WHEN), words("TEXT"));
    construct!(Command::AddSchedule { zone(), elapsed(), notify(), bot, when, text }).boxed()
}

fn update_schedule() -> Boxed<Command> {
    let (when, text) = (
        option("when", "WHEN", WHEN),
        option("text", "TEXT", "A command or a prompt"),
    );
    let id = positional("ID").help("The schedule's number, which `cron list` shows");
    construct!(Command::UpdateSchedule { zone(), elapsed(), notify(), when, text, id }).boxed()
}
