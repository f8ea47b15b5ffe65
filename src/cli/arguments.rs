//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use bpaf::{OptionParser, ParseFailure, Parser, any, construct, long, positional, pure, short};

use super::parts::{
    Boxed, just, once, one_of, option, optional_word, subcommand, switch, task, time, word,
};
use super::setup::{self, Setup};
use crate::admin::Eval;
use crate::daemon::{Command, Listing};

#[derive(Clone)]
pub enum Task {
    Agent {
        message: Option<String>,
        conversation: Option<String>,
        bot: Option<String>,
    },
    Daemon {
        as_service: bool,
    },
    Service(crate::admin::service::ServiceOptions),
    Eval(Eval),
    Once(Command),
    List(Listing),
    Flash {
        peripheral: String,
        file: Option<PathBuf>,
    },
    Backup(Option<PathBuf>),
    Restore(PathBuf),
    Transfer(crate::admin::NoteTransfer),
    Discover,
    Gateway {
        host: Option<String>,
        port: Option<String>,
    },
    Keys(crate::daemon::GatewayCommand),
    Fleet(crate::daemon::Survey),
    Local(crate::daemon::Local, Vec<String>),
    Mcp,
    Pins(Option<String>),
    Setup(Setup),
}

pub struct Arguments {
    pub home: Option<PathBuf>,
    pub json: bool,
    pub task: Task,
}

/// As [`word`], but `-5` is a value and not a flag.
fn value(help: &'static str) -> Boxed<String> {
    let is_flag = |word: &str| {
        word.strip_prefix('-')
            .is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit() || c == '.'))
    };
    any::<String, _, _>("VALUE", move |word| (!is_flag(&word)).then_some(word))
        .help(help)
        .boxed()
}

fn agent() -> Boxed<Task> {
    let message = short('m')
        .long("message")
        .help("Answer this one message and exit")
        .argument("TEXT")
        .optional();
    let conversation = option(
        "conversation",
        "ID",
        "Keep a separate conversation under this name",
    );
    let bot = option("bot", "NAME", "Talk to this bot of the config");
    construct!(Task::Agent {
        message,
        conversation,
        bot
    })
    .boxed()
}

fn eval() -> Boxed<Task> {
    let no_direct = switch("no-direct", "Send every request to the model");
    let no_model = switch("no-model", "Use none of the configured providers");
    let least = long("at-least")
        .help("Fail if fewer than this percentage are right")
        .argument::<u8>("PERCENT");
    let least = least
        .guard(|least| *least <= 100, "use 0 to 100")
        .fallback(0);
    let file = word("FILE", "Requests and their expected outcomes, as JSON").map(PathBuf::from);
    construct!(Eval {
        no_direct,
        no_model,
        least,
        file
    })
    .map(Task::Eval)
    .boxed()
}

fn set() -> Boxed<Task> {
    let hold = time("for", "How long, like 30s or 5m").optional();
    let (device, value) = (
        word("DEVICE", "The output's id"),
        value("on, off, 0 to 100, or press"),
    );
    let overrides = switch(
        "override",
        "Go ahead of a rule that keeps it in its safe state",
    );
    task(
        construct!(Command::Set {
            hold,
            overrides,
            device,
            value
        })
        .boxed(),
        Task::Once,
    )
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
    task(
        construct!(Command::Hold { end, device }).boxed(),
        Task::Once,
    )
}

fn release() -> Boxed<Task> {
    task(word("DEVICE", "The output's id"), |device| {
        Task::Once(Command::Set {
            device,
            value: "release".into(),
            hold: None,
            overrides: false,
        })
    })
}

fn sim() -> Boxed<Task> {
    let (device, value) = (
        word("DEVICE", "The input's or sensor's id"),
        value("on, off, a number, or unknown"),
    );
    task(
        construct!(Command::Sim { device, value }).boxed(),
        Task::Once,
    )
}

fn code() -> Boxed<Option<String>> {
    long("code")
        .long("otp")
        .help("The one-time code, where the config asks for one")
        .argument("CODE")
        .optional()
        .boxed()
}

fn audit() -> Boxed<Task> {
    let limit = short('n')
        .long("limit")
        .help("How many entries [default: 100]")
        .argument("N")
        .fallback(100);
    let kinds = "change, refusal, request, approval, denial or flag";
    let kind = long("kind").help(kinds).argument::<String>("KIND");
    let kind = kind
        .guard(
            |kind| crate::daemon::AUDIT_KINDS.contains(&kind.as_str()),
            "use change, refusal, request, approval, denial or flag",
        )
        .optional();
    task(
        construct!(Listing::Audit { limit, kind }).boxed(),
        Task::List,
    )
}

fn estop() -> Boxed<Task> {
    let resume = task(code(), |code| {
        Task::Once(code.map_or(Command::Resume, |code| Command::ResumeWith { code }))
    });
    subcommand("resume", "Lift the emergency stop", "estop resume", resume)
        .fallback(Task::Once(Command::Stop))
        .boxed()
}

fn answer(approved: bool) -> Boxed<Task> {
    let (code, id) = (
        if approved { code() } else { pure(None).boxed() },
        word("ID", "The request's id, which `status` lists"),
    );
    let joined = construct!(code, id)
        .map(|(code, id)| code.map_or(id.clone(), |code| format!("{id} {code}")));
    joined
        .map(move |id| Task::Once(Command::Answer { id, approved }))
        .boxed()
}

fn history() -> Boxed<Task> {
    let csv = switch("csv", "Print CSV, and no chart");
    let columns = rustix::termios::tcgetwinsize(std::io::stdout())
        .ok()
        .filter(|size| size.ws_col > 0);
    let width = pure(columns.map_or(80, |size| usize::from(size.ws_col)));
    let device = word("DEVICE", "The device's id");
    let span = word(
        "SPAN",
        "Like 6h, 7d, today, last night, 2027-03-01 or FROM..TO [default: 24h]",
    );
    let span = span.many().map(|words| words.join(" "));
    construct!(Listing::History {
        csv,
        width,
        device,
        span
    })
    .map(Task::List)
    .boxed()
}

fn why() -> Boxed<Task> {
    task(word("DEVICE", "The output's id"), |device| {
        Task::Once(Command::Why(device))
    })
}

fn flash() -> Boxed<Task> {
    let peripheral = word("PERIPHERAL", "Its name in the config");
    let file = positional("FILE")
        .help("A .hex or .ino file [default: Pinward's firmware]")
        .optional();
    construct!(Task::Flash { peripheral, file }).boxed()
}

fn hardware() -> Boxed<Task> {
    let peripheral = option("peripheral", "NAME", "Scan this microcontroller's bus");
    let bus = long("bus")
        .help("The N of /dev/i2c-N [default: the header's]")
        .argument("N")
        .optional();
    let scan = task(
        construct!(Command::Scan { peripheral, bus }).boxed(),
        Task::Once,
    );
    let pins = task(optional_word("PERIPHERAL", "Only this one"), Task::Pins);
    one_of(vec![
        subcommand(
            "discover",
            "List the boards on USB, without opening them",
            "hardware discover",
            just(Task::Discover),
        ),
        subcommand(
            "pins",
            "Draw the headers, with what is wired where",
            "hardware pins",
            pins,
        ),
        subcommand(
            "i2c-scan",
            "List the addresses that answer on an I2C bus",
            "hardware i2c-scan --bus 1",
            scan,
        ),
    ])
}

/// A command's name, what it does, an example, and what makes its parser.
type Recipe = (
    &'static str,
    &'static str,
    &'static str,
    fn() -> Boxed<Task>,
);

/// The commands that scripts run again and again.
const FREQUENT: [Recipe; 5] = [
    (
        "agent",
        "Chat, or answer one message",
        "agent -m \"pump on for 20s\"",
        agent,
    ),
    ("get", "Read one device, or all", "get soil", || {
        task(optional_word("DEVICE", "The device's id"), |device| {
            Task::Once(Command::Get(device))
        })
    }),
    (
        "set",
        "Change an output, within its limits",
        "set pump on --for 30s",
        set,
    ),
    (
        "estop",
        "Make all outputs safe, and keep them so until resumed",
        "estop",
        estop,
    ),
    (
        "status",
        "Show the daemon's state and any problem",
        "status --json",
        || once(Command::Status),
    ),
];

fn prepare((name, about, example, parser): Recipe) -> Boxed<Task> {
    subcommand(name, about, example, parser())
}

/// Making the parser of every command takes as long as all the rest of `status`, so a frequent one is first tried alone.
pub fn parse(words: &[OsString], command: Option<&OsString>) -> Result<Arguments, ParseFailure> {
    let run = |parser: OptionParser<Arguments>| {
        parser.run_inner(bpaf::Args::from(words).set_name("pinward"))
    };
    let frequent = FREQUENT
        .into_iter()
        .find(|(name, ..)| command.is_some_and(|command| command == name));
    frequent
        .and_then(|recipe| run(with_options(prepare(recipe))).ok())
        .map_or_else(|| run(parser()), Ok)
}

pub fn parser() -> OptionParser<Arguments> {
    let daemon = task(
        switch("service", "Refuse to start with no config"),
        |as_service| Task::Daemon { as_service },
    );
    let others = [
        subcommand(
            "daemon",
            "Own the hardware, and serve MQTT and the other commands",
            "daemon",
            daemon,
        ),
        super::gateway::parser(),
        subcommand(
            "service",
            "Have the system keep the daemon running",
            "service install",
            super::service::parser(),
        ),
        subcommand(
            "hold",
            "Keep an output safe for a time, against rules and schedules",
            "hold pump --for 3d",
            hold(),
        ),
        subcommand("release", "End an output's hold", "release pump", release()),
        subcommand(
            "sim",
            "Set a simulated input or sensor",
            "sim soil 18",
            sim(),
        ),
        subcommand(
            "history",
            "Chart a device's past values, or list them as CSV",
            "history air last night",
            history(),
        ),
        subcommand(
            "why",
            "Tell who changed an output last, and why",
            "why pump",
            why(),
        ),
        subcommand(
            "safe",
            "Drive all outputs to their safe state",
            "safe",
            once(Command::Safe),
        ),
        subcommand(
            "reload",
            "Apply a changed config to the running daemon",
            "reload",
            once(Command::Reload),
        ),
        subcommand(
            "approve",
            "Confirm a pending action",
            "approve k7m2q",
            answer(true),
        ),
        subcommand("deny", "Drop a pending action", "deny k7m2q", answer(false)),
        subcommand(
            "audit",
            "List the latest changes, refusals and approvals",
            "audit --kind refusal",
            audit(),
        ),
        subcommand(
            "cron",
            "Run commands and prompts on a schedule",
            "cron list",
            super::cron::parser(),
        ),
        subcommand(
            "eval",
            "Score a set of requests on a simulated board",
            "eval eval/aquarium.json",
            eval(),
        ),
        subcommand(
            "rule",
            "Act on a condition, with no model",
            "rule list",
            super::rule::parser(),
        ),
        subcommand(
            "memory",
            "Save, find, list and delete notes",
            "memory list",
            super::memory::parser(),
        ),
        subcommand(
            "backup",
            "Save the database, the config and the persona in one file",
            "backup /mnt/stick/pinward.backup",
            super::memory::backup(),
        ),
        subcommand(
            "restore",
            "Go back to a backup; the emergency stop and the limits stay",
            "restore /mnt/stick/pinward.backup",
            super::memory::restore(),
        ),
        subcommand(
            "hardware",
            "Find boards, draw their pins and scan their buses",
            "hardware discover",
            hardware(),
        ),
        subcommand(
            "fleet",
            "List, ask or stop the nodes on the broker",
            "fleet list",
            super::fleet::parser(),
        ),
        subcommand(
            "flash",
            "Upload Pinward's firmware, or a program, to an Arduino",
            "flash uno",
            flash(),
        ),
        subcommand(
            "mcp",
            "Give the devices to a desktop assistant, as an MCP server",
            "mcp",
            just(Task::Mcp),
        ),
        super::local::sandbox(),
        super::local::self_upgrade(),
        super::local::skill("skill"),
        super::local::skill("skills").hide().boxed(),
        setup::parser(),
    ];
    with_options(one_of(
        FREQUENT.into_iter().map(prepare).chain(others).collect(),
    ))
}

fn with_options(task: Boxed<Task>) -> OptionParser<Arguments> {
    let home = long("home")
        .help("The folder with config.toml [default: $PINWARD_HOME, else ~/.pinward]")
        .argument("DIR")
        .optional();
    let json = switch("json", "Print JSON");
    construct!(Arguments { home, json, task })
        .to_options()
        .descr(
            "An AI agent for small Linux boards. With no config, it runs a simulated greenhouse.",
        )
        .footer("Example: pinward onboard")
        .version(env!("CARGO_PKG_VERSION"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_parser_is_well_formed() {
        super::parser().check_invariants(false);
    }
}
