//! The arguments of `memory`, `backup` and `restore`.

use std::path::PathBuf;

use bpaf::{Parser, construct, long, positional, pure};

use super::arguments::Task;
use super::parts::{
    Boxed, just, one_of, option, optional_word, subcommand, switch, task, word, words,
};
use crate::admin::NoteTransfer;
use crate::daemon::{Command, Listing, NoteCommand, PinCommand, Selection};

/// A search has more flags than a new note.
fn selection(is_search: bool) -> Boxed<Selection> {
    let category = option(
        "category",
        "NAME",
        "core, daily, conversation, or a name of your own",
    );
    let scope = option(
        "scope",
        "CONVERSATION",
        "The one conversation that sees it, like mqtt/kitchen",
    );
    let (archived, limit) = match is_search {
        true => (
            switch("archived", "Look in the archive"),
            long("limit")
                .help("Show at most this many")
                .argument("N")
                .optional()
                .boxed(),
        ),
        false => (pure(false).boxed(), pure(None).boxed()),
    };
    construct!(Selection {
        category,
        scope,
        archived,
        limit
    })
    .boxed()
}

fn notes(command: NoteCommand) -> Task {
    Task::Once(Command::Notes(command))
}

fn pins(command: PinCommand) -> Task {
    Task::Once(Command::Pins(command))
}

fn with_text(
    is_search: bool,
    name: &'static str,
    command: fn(Selection, String) -> Task,
) -> Boxed<Task> {
    let (selection, text) = (selection(is_search), words(name));
    construct!(selection, text)
        .map(move |(selection, text)| command(selection, text))
        .boxed()
}

fn with_id(command: fn(i64) -> NoteCommand) -> Boxed<Task> {
    positional("ID").map(move |id| notes(command(id))).boxed()
}

fn transfer(is_import: bool) -> Boxed<Task> {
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
}

pub fn backup() -> Boxed<Task> {
    let file = optional_word("FILE", "A file or a folder [default: backups/ in the home]");
    task(file, |file| Task::Backup(file.map(PathBuf::from)))
}

pub fn restore() -> Boxed<Task> {
    task(word("FILE", "What `backup` wrote"), |file| {
        Task::Restore(file.into())
    })
}

pub fn parser() -> Boxed<Task> {
    let list = task(selection(true), |selection| {
        Task::List(Listing::Notes(selection))
    });
    let store = with_text(false, "TEXT", |selection, text| {
        notes(NoteCommand::Store(selection, text))
    });
    let recall = with_text(true, "QUERY", |selection, query| {
        Task::List(Listing::Recall(selection, query))
    });
    let archive = with_id(|id| NoteCommand::Archive(id, true));
    let unarchive = with_id(|id| NoteCommand::Archive(id, false));
    let pin = task(words("TEXT"), |text| pins(PinCommand::Add(text)));
    let unpin = task(word("ID", "Its number"), |id| pins(PinCommand::Delete(id)));
    let [status, embed] = [NoteCommand::Status, NoteCommand::Embed]
        .map(notes)
        .map(just);
    let example = "memory store \"the basil was sown on 3 May\"";
    one_of(vec![
        subcommand("store", "Save a note", example, store),
        subcommand(
            "recall",
            "Find notes by their words and meaning",
            "memory recall basil",
            recall,
        ),
        subcommand("list", "List the notes", "memory list", list),
        subcommand(
            "forget",
            "Delete a note",
            "memory forget 3",
            with_id(NoteCommand::Forget),
        ),
        subcommand(
            "archive",
            "Keep a note, but stop recalling it",
            "memory archive 3",
            archive,
        ),
        subcommand(
            "unarchive",
            "Recall an archived note again",
            "memory unarchive 3",
            unarchive,
        ),
        subcommand(
            "pin",
            "Have every turn know a fact",
            "memory pin \"the well is 12 m deep\"",
            pin,
        ),
        subcommand(
            "pins",
            "List the pinned facts",
            "memory pins",
            just(pins(PinCommand::List)),
        ),
        subcommand("unpin", "Delete a pinned fact", "memory unpin 1", unpin),
        subcommand(
            "status",
            "Count the notes, and those still to embed",
            "memory status",
            status,
        ),
        subcommand(
            "embed",
            "Wait until all notes are embedded",
            "memory embed",
            embed,
        ),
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
    ])
}
