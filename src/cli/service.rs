//! The arguments of `service`.

use bpaf::{Parser, construct, long, pure};

use super::parts::{Boxed, one_of, subcommand};
use super::task::Task;
use crate::admin::service::{ServiceAction, ServiceManager, ServiceOptions};

fn options(action: Boxed<ServiceAction>) -> Boxed<Task> {
    let flag = |name, help, manager| long(name).help(help).req_flag(manager).boxed();
    let manager = bpaf::choice([
        flag(
            "system",
            "A systemd unit for the whole system [default: for root]",
            ServiceManager::System,
        ),
        flag(
            "user",
            "A systemd unit of your own [default: for other users]",
            ServiceManager::User,
        ),
        flag(
            "busybox",
            "An init script [default: where BusyBox is the init]",
            ServiceManager::BusyBox,
        ),
    ])
    .optional();
    let root = long("root")
        .help("Work on the system image in this folder, and start nothing")
        .argument("DIR")
        .optional();
    construct!(ServiceOptions {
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
        .flag(ServiceAction::Print, ServiceAction::Install)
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
            plain(ServiceAction::Uninstall),
        ),
        subcommand(
            "status",
            "Show whether it is installed and running",
            "service status",
            plain(ServiceAction::Status),
        ),
    ])
}
