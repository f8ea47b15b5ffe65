//! The arguments of the features' commands that need no daemon.

use bpaf::{Parser, construct, long, pure};

use super::parts::{Boxed, one_of, option, optional_word, required, subcommand, word};
use super::task::Task;
use crate::daemon::optional::{self, FileCommand};

/// A verb's name, what it does, an example, and the parser of its arguments.
type Verb = (&'static str, &'static str, &'static str, Boxed<Vec<String>>);

fn verbs(command: FileCommand, all: Vec<Verb>) -> Boxed<Task> {
    let verb = |(name, about, example, rest): Verb| {
        let task = rest.map(move |rest| Task::OnFiles(command, [vec![name.into()], rest].concat()));
        subcommand(name, about, example, task.boxed())
    };
    one_of(all.into_iter().map(verb).collect())
}

fn none() -> Boxed<Vec<String>> {
    pure(Vec::new()).boxed()
}

pub fn sandbox() -> Boxed<Task> {
    let all = vec![
        (
            "status",
            "Try each sandbox, and say which is used",
            "sandbox status",
            none(),
        ),
        (
            "reset",
            "Empty the scratch area, and remove Docker's container",
            "sandbox reset",
            none(),
        ),
    ];
    subcommand(
        "sandbox",
        "Check or reset where a model's commands run",
        "sandbox status",
        verbs(optional::SANDBOX, all),
    )
}

pub fn self_upgrade() -> Boxed<Task> {
    let verb = long("check")
        .help("Only say whether there is a newer release")
        .flag("check", "upgrade");
    let from = option(
        "from",
        "URL_OR_FOLDER",
        "Where the release is [default: upgrade.url]",
    );
    let key = option(
        "key",
        "HEX",
        "The key that signed it [default: upgrade.public_key]",
    );
    let upgrade = construct!(verb, from, key).map(|(verb, from, key)| {
        Task::OnFiles(
            optional::SELF_UPGRADE,
            vec![
                verb.into(),
                from.unwrap_or_default(),
                key.unwrap_or_default(),
            ],
        )
    });
    let about = "Install a newer signed release, and roll back if it does not come up";
    subcommand(
        "self-upgrade",
        about,
        "self-upgrade --check",
        upgrade.boxed(),
    )
}

/// The first `needed` of these must be given.
fn arguments(needed: usize, all: &[(&'static str, &'static str)]) -> Boxed<Vec<String>> {
    (0..).zip(all).fold(none(), |earlier, (at, (name, help))| {
        let next = if at < needed {
            required(word(name, help))
        } else {
            optional_word(name, help)
        };
        construct!(earlier, next)
            .map(|(earlier, next)| earlier.into_iter().chain(next).collect())
            .boxed()
    })
}

pub fn skill(name: &'static str) -> Boxed<Task> {
    let (skill, file) = (
        ("NAME", "The skill's name"),
        ("FILE", "One of its files [default: SKILL.md]"),
    );
    let source = ("SOURCE", "A folder, or a git URL, which may end in #FOLDER");
    let patch = [
        skill,
        ("OLD", "Text that occurs once"),
        ("NEW", "What replaces it"),
        file,
    ];
    let all = vec![
        (
            "install",
            "Audit a skill, and copy it in",
            "skill install ./frost",
            arguments(1, &[source]),
        ),
        ("list", "List the skills", "skill list", none()),
        (
            "remove",
            "Delete a skill",
            "skill remove frost",
            arguments(1, &[skill]),
        ),
        (
            "sync",
            "Update one skill, or all, from its source",
            "skill sync",
            arguments(0, &[skill]),
        ),
        (
            "read",
            "Print a skill",
            "skill read frost",
            arguments(1, &[skill, file]),
        ),
        (
            "write",
            "Write a skill from standard input",
            "skill write frost < frost.md",
            arguments(1, &[skill, file]),
        ),
        (
            "patch",
            "Replace text in a skill",
            "skill patch frost \"3 °C\" \"5 °C\"",
            arguments(3, &patch),
        ),
        (
            "reload",
            "Take up changes made by hand",
            "skill reload",
            none(),
        ),
    ];
    subcommand(
        name,
        "Manage instructions that a model reads when it needs them",
        "skill list",
        verbs(optional::SKILL, all),
    )
}
