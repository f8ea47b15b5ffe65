//! The arguments of `gateway`.

use bpaf::{Parser, construct};

use super::arguments::Task;
use super::parts::{Boxed, just, one_of, option, subcommand, task, word};
use crate::daemon::GatewayCommand;

pub fn parser() -> Boxed<Task> {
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
    let role = option(
        "role",
        "ROLE",
        "owner, member or guest [default: gateway.role]",
    );
    let id = word("ID", "As `gateway tokens` shows it, or all");
    let pair = task(role, |role| Task::Keys(GatewayCommand::Pair(role)));
    let revoke = task(id, |id| Task::Keys(GatewayCommand::Revoke(id)));
    let commands = [
        subcommand(
            "pair",
            "Make a pairing code",
            "gateway pair --role guest",
            pair,
        ),
        subcommand(
            "tokens",
            "List what is paired",
            "gateway tokens",
            just(Task::Keys(GatewayCommand::Tokens)),
        ),
        subcommand(
            "revoke",
            "Take a token back",
            "gateway revoke k7m2qx4d",
            revoke,
        ),
    ];
    let either = one_of(vec![
        one_of(commands.into()),
        construct!(Task::Gateway { host, port }).boxed(),
    ]);
    subcommand(
        "gateway",
        "Run the daemon with the web portal and the HTTP API",
        "gateway --port 7469",
        either,
    )
}
