//! The parsers of the table's commands, made from their rows.

use bpaf::{Parser, any, construct, long, positional, pure};
use serde_json::Value as Json;

use super::irregular;
use super::parts::{Boxed, subcommand, words};
use super::task::Task;
use crate::base::duration;
use crate::base::message::Arguments;
use crate::commands::{Argument, CliForm, Command, Spec, TABLE, ValueType};

/// The last word of the command `spec`, if the words before it are `group`. For a command at the top that is empty.
pub fn name_in(group: &str, spec: &Spec) -> Option<&'static str> {
    let path = spec.cli?.path;
    let (before, name) = path.rsplit_once(' ').unwrap_or(("", path));
    (before == group).then_some(name)
}

/// The commands under a word like `rule`, in the table's order.
pub fn group(group: &str) -> Vec<Boxed<Task>> {
    TABLE
        .iter()
        .filter(|spec| name_in(group, spec).is_some())
        .map(|spec| command(spec))
        .collect()
}

pub fn command(spec: &'static Spec) -> Boxed<Task> {
    let (path, about, example) = spec
        .cli
        .map(|cli| (cli.path, cli.about, cli.example))
        .unwrap_or_default();
    let name = path.rsplit(' ').next().unwrap_or(path);
    subcommand(
        name,
        about,
        example,
        irregular::parser(path).unwrap_or_else(|| arguments(spec)),
    )
}

fn arguments(spec: &'static Spec) -> Boxed<Task> {
    let mut so_far: Boxed<Arguments> = pure(Arguments::new()).boxed();
    // bpaf wants the flags ahead of the words.
    for are_flags in [true, false] {
        for argument in spec
            .arguments
            .iter()
            .filter(|it| matches!(it.cli, CliForm::Named(_)) == are_flags)
        {
            let Some(value) = value(argument) else {
                continue;
            };
            let add = |(mut so_far, value): (Arguments, Json)| {
                so_far.insert(argument.name.into(), value);
                so_far
            };
            so_far = construct!(so_far, value).map(add).boxed();
        }
    }
    let build = move |given| {
        Command::from_arguments(spec, &given)
            .map(Task::Run)
            .map_err(|bad| bad.name)
    };
    so_far.parse(build).boxed()
}

/// It gives null for an argument that is left out.
fn value(argument: &'static Argument) -> Option<Boxed<Json>> {
    let help = argument.help;
    let text: Boxed<String> = match argument.cli {
        CliForm::Absent => return None,
        CliForm::Named(_) if argument.value_type == ValueType::Flag => {
            return Some(
                long(argument.name)
                    .help(help)
                    .flag(Json::Bool(true), Json::Null)
                    .boxed(),
            );
        }
        CliForm::Named(shown_as) => long(argument.name).help(help).argument(shown_as).boxed(),
        CliForm::Word(shown_as) if help.is_empty() => positional(shown_as).boxed(),
        CliForm::Word(shown_as) => positional(shown_as).help(help).boxed(),
        CliForm::WordOrNumber(shown_as) => any(shown_as, unless_flag).help(help).boxed(),
        CliForm::Words(shown_as) => words(shown_as),
    };
    let value = text
        .parse(|text| check(argument.value_type, &text).map(|()| Json::String(text)))
        .boxed();
    Some(if argument.is_required {
        value
    } else {
        value.fallback(Json::Null).boxed()
    })
}

/// `-5` is a value, and `-x` a flag.
fn unless_flag(word: String) -> Option<String> {
    let is_number =
        |rest: &str| rest.starts_with(|first: char| first.is_ascii_digit() || first == '.');
    word.strip_prefix('-').is_none_or(is_number).then_some(word)
}

/// A mistake is found here, so that bpaf can say which word it is in.
fn check(value_type: ValueType, text: &str) -> Result<(), String> {
    match value_type {
        ValueType::Id => text
            .parse::<i64>()
            .map(drop)
            .map_err(|error| error.to_string()),
        ValueType::Count => text
            .parse::<usize>()
            .map(drop)
            .map_err(|error| error.to_string()),
        ValueType::Time => duration::parse(text).map(drop),
        ValueType::Text | ValueType::Flag | ValueType::Data => Ok(()),
    }
}
