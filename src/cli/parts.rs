//! What the commands' parsers are made of.
//!
//! bpaf's code is copied into the binary for each type and each closure that it is given. So the parts are boxed, every
//! command gives a [`Task`] whatever its depth, and values are mapped by plain function pointers.

use std::time::Duration;

use bpaf::{Parser, long, positional, pure};

use super::task::Task;
use crate::base::duration;

pub type Boxed<T> = Box<dyn Parser<T>>;
type Text = &'static str;

pub fn subcommand(name: Text, about: Text, example: Text, parser: Boxed<Task>) -> Boxed<Task> {
    parser
        .to_options()
        .descr(about)
        .footer(format!("Example: pinward {example}").as_str())
        .command(name)
        .boxed()
}

pub fn one_of(commands: Vec<Boxed<Task>>) -> Boxed<Task> {
    bpaf::choice(commands).boxed()
}

pub fn task<T: 'static>(parser: Boxed<T>, make: fn(T) -> Task) -> Boxed<Task> {
    parser.map(make).boxed()
}

/// For a command that takes no arguments.
pub fn just(task: Task) -> Boxed<Task> {
    pure(task).boxed()
}

pub fn word(name: Text, help: Text) -> Boxed<String> {
    positional(name).help(help).boxed()
}

pub fn optional_word(name: Text, help: Text) -> Boxed<Option<String>> {
    word(name, help).optional().boxed()
}

/// All that is left, joined by spaces.
pub fn words(name: Text) -> Boxed<String> {
    positional::<String>(name)
        .some("give the text too, in quotes")
        .map(|words| words.join(" "))
        .boxed()
}

/// For a field that other commands may leave out.
pub fn required(parser: Boxed<String>) -> Boxed<Option<String>> {
    parser.map(Some).boxed()
}

pub fn switch(name: Text, help: Text) -> Boxed<bool> {
    long(name).help(help).switch().boxed()
}

pub fn option(name: Text, value: Text, help: Text) -> Boxed<Option<String>> {
    long(name).help(help).argument(value).optional().boxed()
}

pub fn time(name: Text, help: Text) -> Boxed<Duration> {
    long(name)
        .help(help)
        .argument::<String>("TIME")
        .parse(|text| duration::parse(&text))
        .boxed()
}
