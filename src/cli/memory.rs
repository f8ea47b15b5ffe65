//! The arguments of `memory`, `backup` and `restore`.

use std::path::PathBuf;

use bpaf::{Parser, construct, long, positional, pure};

use super::arguments::{Boxed, Task, subcommand, word, words};
use crate::app::{Command, NoteCommand, PinCommand, Selection, Transfer};

fn option(name: &'static str, value: &'static str, help: &'static str) -> Boxed<Option<String>> {
    long(name).help(help).argument(value).optional().boxed()
}

/// A search has more flags than a new note.
fn selection(is_search: bool) -> Boxed<Selection> {
    let category = option("category", "NAME", "core, daily, conversation, or a name of your own");
    let scope = option("scope", "CONVERSATION", "The one conversation that sees it, like mqtt/kitchen");
    let (archived, limit) = match is_search {
        true => (
            long("archived").help("Look in the archive").switch().boxed(),
            long("limit").help("Show at most this many").argument("N").optional().boxed(),
        ),
        false => (pure(false).boxed(), pure(None).boxed()),
    };
    construct!(Selection { category, scope, archived, limit }).boxed()
}

fn with_text(is_search: bool, name: &'static str, command: fn(Selection, String) -> NoteCommand) -> Boxed<NoteCommand> {
    let (selection, text) = (selection(is_search), words(name));
    construct!(selection, text).map(move |(selection, text)| command(selection, text)).boxed()
}

fn with_id(command: fn(i64) -> NoteCommand) -> Boxed<NoteCommand> {
    positional("ID").map(command).boxed()
}

fn transfer(is_import: bool) -> Boxed<Task> {
    let backend = option("backend", "NAME", "Use this back end, and not the configured one");
    let file = word("FILE", "JSON Lines, a note on each; - is the standard input or output").map(PathBuf::from);
    let file = if is_import { file.map(Some).boxed() } else { file.optional().boxed() };
    let is_import = pure(is_import);
    construct!(Transfer { is_import, backend, file }).map(Task::Transfer).boxed()
}

pub fn backup() -> Boxed<Task> {
    word("FILE", "A file or a folder [default: backups/ in the home]")
        .map(PathBuf::from)
        .optional()
        .map(Task::Backup)
        .boxed()
}

pub fn restore() -> Boxed<Task> {
    word("FILE", "What `backup` wrote").map(|file| Task::Restore(file.into())).boxed()
}

pub fn parser() -> Boxed<Task> {
    let once = |name, about, example, parser: Boxed<NoteCommand>| {
        subcommand(name, about, example, parser.map(|command| Task::Once(Command::Notes(command))).boxed())
    };
    let pins = |name, about, example, parser: Boxed<PinCommand>| {
        subcommand(name, about, example, parser.map(|command| Task::Once(Command::Pins(command))).boxed())
    };
    let example = "memory store \"the basil was sown on 3 May\"";
    let commands = [
        once("store", "Save a note", example, with_text(false, "TEXT", NoteCommand::Store)),
        once(
            "recall",
            "Find notes by their words and meaning",
            "memory recall basil",
            with_text(true, "QUERY", NoteCommand::Recall),
        ),
        once("list", "List the notes", "memory list", selection(true).map(NoteCommand::List).boxed()),
        once("forget", "Delete a note", "memory forget 3", with_id(NoteCommand::Forget)),
        once(
            "archive",
            "Keep a note, but stop recalling it",
            "memory archive 3",
            with_id(|id| NoteCommand::Archive(id, true)),
        ),
        once(
            "unarchive",
            "Recall an archived note again",
            "memory unarchive 3",
            with_id(|id| NoteCommand::Archive(id, false)),
        ),
        pins(
            "pin",
            "Have every turn know a fact",
            "memory pin \"the well is 12 m deep\"",
            words("TEXT").map(PinCommand::Add).boxed(),
        ),
        pins("pins", "List the pinned facts", "memory pins", pure(PinCommand::List).boxed()),
        pins(
            "unpin",
            "Delete a pinned fact",
            "memory unpin 1",
            word("ID", "Its number").map(PinCommand::Delete).boxed(),
        ),
        once("status", "Count the notes, and those still to embed", "memory status", pure(NoteCommand::Status).boxed()),
        once("embed", "Wait until all notes are embedded", "memory embed", pure(NoteCommand::Embed).boxed()),
        subcommand("export", "Write all notes to a file", "memory export notes.jsonl", transfer(false)),
        subcommand("import", "Add the notes in a file", "memory import notes.jsonl", transfer(true)),
    ];
    bpaf::choice(commands).boxed()
}
