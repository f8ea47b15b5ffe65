//! The arguments of `service`.

use bpaf::{Parser, construct, long, pure};

use super::arguments::Task;
use super::parts::{Boxed, one_of, subcommand};
use crate::admin::service::{Action, Manager, Options};

fn options(action: Boxed<Action>) -> Boxed<Task> {
    let flag = |name, help, manager| long(name).help(help).req_flag(manager).boxed();
    let manager = bpaf::choice([
        flag(
            "system",
            "A systemd unit for the whole system [default: for root]",
            Manager::System,
        ),
        flag(
            "user",
            "A systemd unit of your own [default: for other users]",
            Manager::User,
        ),
        flag(
            "busybox",
            "An init script [default: where BusyBox is the init]",
            Manager::BusyBox,
        ),
    ])
    .optional();
    let root = long("root")
        .help("Work on the system image in this folder, and start nothing")
        .argument("DIR")
        .optional();
    construct!(Options {
        manager,
        root,
        action
    })
    .map(Task::Service)
    .boxed()
}

pub fn parser() -> Boxed<Task> {
    let install = long("print")
        .help("Only show the unit or script")
        .flag(Action::Print, Action::Install)
        .boxed();
    let plain = |action| options(pure(action).boxed());
    one_of(vec![
        subcommand(
            "install",
            "Install or upgrade the service, and start it",
            "service install",
            options(install),
        ),
        subcommand(
            "uninstall",
            "Stop and remove it; the data stays",
            "service uninstall",
            plain(Action::Uninstall),
        ),
        subcommand(
            "status",
            "Show whether it is installed and running",
            "service status",
            plain(Action::Status),
        ),
    ])
}
