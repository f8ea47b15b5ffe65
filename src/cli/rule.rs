//! The arguments of `rule`.

use std::time::Duration;

use bpaf::{Parser, construct};

use super::arguments::Task;
use super::parts::{Boxed, just, one_of, subcommand, task, time, word, words};
use crate::daemon::{Command, RuleCommand};

fn rule(command: RuleCommand) -> Task {
    Task::Once(Command::Rule(command))
}

pub fn parser() -> Boxed<Task> {
    let span =
        time("since", "How far back to begin [default: 24h]").fallback(Duration::from_secs(86_400));
    let which = words("ID-OR-TEXT");
    let test = construct!(span, which)
        .map(|(span, which)| rule(RuleCommand::Test(which, span)))
        .boxed();
    let add = task(words("TEXT"), |text| rule(RuleCommand::Add(text)));
    let remove = task(word("ID", "As `rule list` shows it"), |id| {
        rule(RuleCommand::Remove(id))
    });
    one_of(vec![
        subcommand(
            "add",
            "Add a rule",
            "rule add \"when soil < 30 then pump on for 20s\"",
            add,
        ),
        subcommand(
            "list",
            "List the rules, and what each is doing",
            "rule list",
            just(rule(RuleCommand::List)),
        ),
        subcommand("remove", "Delete a rule", "rule remove 3", remove),
        subcommand(
            "test",
            "Replay a rule over the recorded history",
            "rule test 3 --since 7d",
            test,
        ),
    ])
}
