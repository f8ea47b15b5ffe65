//! The whole command line: which commands there are, in the order of `--help`.

use std::ffi::OsString;
use std::path::PathBuf;

use bpaf::{OptionParser, ParseFailure, Parser, construct, long, positional, pure, short};

use super::parts::{Boxed, just, one_of, option, optional_word, subcommand, switch, task, word};
use super::task::{CommandLine, Task};
use super::{features, fleet, from_table, irregular, service, setup};
use crate::admin::{Eval, NoteTransfer};
use crate::commands::TABLE;

/// `command` is the first word that is no flag.
pub fn parse(words: &[OsString], command: Option<&OsString>) -> Result<CommandLine, ParseFailure> {
    let run = |parser: OptionParser<CommandLine>| {
        parser.run_inner(bpaf::Args::from(words).set_name("pinward"))
    };
    // Making the parser of every command takes as long as all the rest of `status`. So the commands that scripts run
    // again and again are first tried alone.
    let alone = match command.and_then(|command| command.to_str()) {
        Some("agent") => Some(agent()),
        name => TABLE
            .iter()
            .find(|spec| name.is_some() && from_table::name_in("", spec) == name)
            .map(|spec| from_table::command(spec)),
    };
    alone
        .and_then(|parser| run(with_options(parser)).ok())
        .map_or_else(|| run(parser()), Ok)
}

pub fn parser() -> OptionParser<CommandLine> {
    let group = |name, about, example, more: Vec<Boxed<Task>>| {
        subcommand(
            name,
            about,
            example,
            one_of(from_table::group(name).into_iter().chain(more).collect()),
        )
    };
    let daemon = task(
        switch("service", "Refuse to start with no config"),
        |as_service| Task::Daemon { as_service },
    );
    let backup = optional_word("FILE", "A file or a folder [default: backups/ in the home]");
    let backup = task(backup, |file| Task::Backup(file.map(PathBuf::from)));
    let restore = task(word("FILE", "What `backup` wrote"), |file| {
        Task::Restore(file.into())
    });
    let mut commands = vec![agent()];
    commands.extend(from_table::group(""));
    commands.extend([
        subcommand(
            "release",
            "End an output's hold",
            "release pump",
            irregular::release(),
        ),
        subcommand(
            "approve",
            "Confirm a pending action",
            "approve k7m2q",
            irregular::answer(true),
        ),
        subcommand(
            "deny",
            "Drop a pending action",
            "deny k7m2q",
            irregular::answer(false),
        ),
        subcommand(
            "daemon",
            "Own the hardware, and serve MQTT and the other commands",
            "daemon",
            daemon,
        ),
        gateway(),
        subcommand(
            "service",
            "Have the system keep the daemon running",
            "service install",
            service::parser(),
        ),
        group(
            "device",
            "Add, change and remove devices in the config",
            "device edit pump max_on=10m",
            Vec::new(),
        ),
        group(
            "cron",
            "Run commands and prompts on a schedule",
            "cron list",
            Vec::new(),
        ),
        subcommand(
            "eval",
            "Score a set of requests on a simulated board",
            "eval eval/aquarium.json",
            eval(),
        ),
        group(
            "rule",
            "Act on a condition, with no model",
            "rule list",
            Vec::new(),
        ),
        group(
            "routine",
            "Run named steps in order",
            "routine list",
            Vec::new(),
        ),
        group(
            "memory",
            "Save, find, list and delete notes",
            "memory list",
            transfers(),
        ),
        subcommand(
            "backup",
            "Save the database, the config and the persona in one file",
            "backup /mnt/stick/pinward.backup",
            backup,
        ),
        subcommand(
            "restore",
            "Go back to a backup; the emergency stop and the limits stay",
            "restore /mnt/stick/pinward.backup",
            restore,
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
            fleet::parser(),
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
        features::sandbox(),
        features::self_upgrade(),
        features::skill("skill"),
        features::skill("skills").hide().boxed(),
        setup::parser(),
    ]);
    with_options(one_of(commands))
}

fn with_options(task: Boxed<Task>) -> OptionParser<CommandLine> {
    let home = long("home")
        .help("The folder with config.toml [default: $PINWARD_HOME, else ~/.pinward]")
        .argument("DIR")
        .optional();
    let json = switch("json", "Print JSON");
    construct!(CommandLine { home, json, task })
        .to_options()
        .descr(
            "An AI agent for small Linux boards. With no config, it runs a simulated greenhouse.",
        )
        .footer("Example: pinward onboard")
        .version(env!("CARGO_PKG_VERSION"))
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
    let parser = construct!(Task::Agent {
        message,
        conversation,
        bot
    })
    .boxed();
    subcommand(
        "agent",
        "Chat, or answer one message",
        "agent -m \"pump on for 20s\"",
        parser,
    )
}

fn gateway() -> Boxed<Task> {
    let host = option(
        "host",
        "ADDRESS",
        "The address to listen on [default: 127.0.0.1]",
    );
    let port = option(
        "port",
        "PORT",
        "The port; 0 takes a free one [default: 7469]",
    );
    let either = one_of(vec![
        one_of(from_table::group("gateway")),
        construct!(Task::Gateway { host, port }).boxed(),
    ]);
    subcommand(
        "gateway",
        "Run the daemon with the web portal and the HTTP API",
        "gateway --port 7469",
        either,
    )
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

/// `memory export` and `memory import`.
fn transfers() -> Vec<Boxed<Task>> {
    let transfer = |is_import: bool| {
        let backend = option(
            "backend",
            "NAME",
            "Use this back end, and not the configured one",
        );
        let file = word(
            "FILE",
            "JSON Lines, a note on each; - is the standard input or output",
        )
        .map(PathBuf::from);
        let file = if is_import {
            file.map(Some).boxed()
        } else {
            file.optional().boxed()
        };
        let is_import = pure(is_import);
        construct!(NoteTransfer {
            is_import,
            backend,
            file
        })
        .map(Task::Transfer)
        .boxed()
    };
    vec![
        subcommand(
            "export",
            "Write all notes to a file",
            "memory export notes.jsonl",
            transfer(false),
        ),
        subcommand(
            "import",
            "Add the notes in a file",
            "memory import notes.jsonl",
            transfer(true),
        ),
    ]
}

fn flash() -> Boxed<Task> {
    let peripheral = word("PERIPHERAL", "Its name in the config");
    let file = positional("FILE")
        .help("A .hex or .ino file [default: Pinward's firmware]")
        .optional();
    construct!(Task::Flash { peripheral, file }).boxed()
}

fn hardware() -> Boxed<Task> {
    let pins = task(optional_word("PERIPHERAL", "Only this one"), Task::DrawPins);
    let mut commands = vec![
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
    ];
    commands.extend(from_table::group("hardware"));
    one_of(commands)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_parser_is_well_formed() {
        super::parser().check_invariants(false);
    }
}
