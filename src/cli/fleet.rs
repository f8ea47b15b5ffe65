//! The `fleet` commands' arguments.

use std::time::Duration;

use bpaf::{Parser, construct, pure};

use super::parts::{Boxed, one_of, option, required, subcommand, time, words};
use super::task::Task;
use crate::channels::mqtt::Survey;

fn survey(text: Boxed<Option<String>>, seconds: u64) -> Boxed<Task> {
    let group = option("group", "NAME", "Only the nodes of this group");
    let node = option("node", "NAME", "Only this node");
    let wait = time("wait", "How long to wait for replies").fallback(Duration::from_secs(seconds));
    construct!(Survey {
        group,
        node,
        wait,
        text
    })
    .map(Task::Fleet)
    .boxed()
}

pub fn parser() -> Boxed<Task> {
    one_of(vec![
        subcommand(
            "list",
            "List the nodes on the broker",
            "fleet list",
            survey(pure(None).boxed(), 1),
        ),
        subcommand(
            "ask",
            "Put one request to many nodes",
            "fleet ask --group barn \"lights off\"",
            survey(required(words("TEXT")), 120),
        ),
        subcommand(
            "estop",
            "The emergency stop, on many nodes",
            "fleet estop",
            survey(pure(Some("/estop".into())).boxed(), 15),
        ),
    ])
}
