//! The command line: parsing it, and printing what comes of it.
//!
//! The exit status is 0 for done, 1 for refused or failed, and 2 for bad usage or config.

mod arguments;
mod completion;
mod features;
mod fleet;
mod from_table;
mod irregular;
mod parts;
mod service;
mod setup;
mod shells;
mod task;

use std::ffi::OsString;
use std::io::{ErrorKind, IsTerminal, Write, stderr, stdout};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bpaf::ParseFailure;
use log::LevelFilter;

use crate::admin::{self, boards};
use crate::base::message::{Outcome, Progress, Respond, Update};
use crate::base::text::printable;
use crate::base::{CONFINER, logger};
use crate::channels::control::{ListFormat, Request};
use crate::channels::terminal::{TerminalChat, colour_receipts};
use crate::commands::Command;
use crate::config::Home;
use crate::daemon::settings::{Languages, Settings};
use crate::daemon::{self, CommandClient, Failure, optional};
use crate::providers::{LAUNCHER, become_server};
use task::{CommandLine, Task};

const BAD_USAGE: u8 = 2;
/// As a shell has it.
const CANNOT_RUN: u8 = 126;

/// Set by a command that reports a bad config and goes on.
static BAD_CONFIG: AtomicBool = AtomicBool::new(false);
static OUTPUT_LOST: AtomicBool = AtomicBool::new(false);

// `println!` panics when a pipe has closed, and a panic here could leave an output on.
fn print(text: &str) {
    write_out(&format!("{text}\n"));
}

/// Returns whether it was written.
fn write_out(text: &str) -> bool {
    let written = stdout().write_all(text.as_bytes());
    if let Err(error) = &written
        && error.kind() != ErrorKind::BrokenPipe
    {
        remark(&format!("error: the output could not be written: {error}"));
        OUTPUT_LOST.store(true, Ordering::Relaxed);
    }
    written.is_ok()
}

/// Prints on standard error, after whatever the log still holds.
fn remark(text: &str) {
    log::logger().flush();
    let _ = writeln!(stderr(), "{}", printable(text));
}

/// Replaces the last line of a terminal.
fn redraw(text: &str) {
    if stderr().is_terminal() {
        let _ = write!(stderr(), "\r\x1b[K{text}");
    }
}

/// Returns whether it was done.
fn show(outcome: Outcome, json: bool) -> bool {
    match (json, outcome.ok) {
        (true, _) => print(&outcome.json.to_string()),
        (false, true) => print(&colour_receipts(&outcome.text)),
        (false, false) => remark(&outcome.text),
    }
    outcome.ok
}

pub fn run() -> ExitCode {
    let mut words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let as_text = |words: &[OsString]| {
        words
            .iter()
            .map(|word| word.to_string_lossy().into())
            .collect::<Vec<_>>()
    };
    match words.as_slice() {
        [first, rest @ ..] if first == LAUNCHER => {
            remark(&become_server(rest));
            return ExitCode::FAILURE;
        }
        [only] if only == CONFINER => {
            remark(
                &optional::BECOME_CONFINED
                    .map_or_else(crate::config::lacks_feature, |become_confined| {
                        become_confined()
                    }),
            );
            return CANNOT_RUN.into();
        }
        [first, rest @ ..] if first == completion::COMPLETE => {
            let candidates = completion::candidates(&as_text(rest));
            candidates.iter().for_each(|line| print(line));
            return u8::from(candidates.is_empty()).into();
        }
        _ => {}
    }
    let position = completion::command_position(&as_text(&words));
    if let Some(at) = position.filter(|at| words.get(*at).is_some_and(|it| it == "help")) {
        words.remove(at);
        words.push("--help".into());
    }
    let arguments = match arguments::parse(&words, position.and_then(|at| words.get(at))) {
        Ok(arguments) => arguments,
        Err(ParseFailure::Stderr(problem)) => {
            let problem =
                completion::typo(&as_text(&words)).unwrap_or_else(|| problem.monochrome(true));
            remark(&format!("error: {}", problem.trim_end()));
            return BAD_USAGE.into();
        }
        Err(help) => {
            print(help.unwrap_stdout().trim_end());
            return ExitCode::SUCCESS;
        }
    };
    // The home holds keys, notes and a socket that switches things.
    rustix::process::umask(0o077.into());
    let json = arguments.json;
    let code = perform(arguments).map_or_else(
        |failure| report(failure, json),
        |done| u8::from(!done || OUTPUT_LOST.load(Ordering::Relaxed)),
    );
    log::logger().flush();
    if BAD_CONFIG.load(Ordering::Relaxed) {
        BAD_USAGE
    } else {
        code
    }
    .into()
}

fn report(failure: Failure, json: bool) -> u8 {
    let (text, code) = (
        crate::base::secrets::scrub(&failure.to_string()),
        if matches!(failure, Failure::Config(_)) {
            BAD_USAGE
        } else {
            1
        },
    );
    remark(&format!("error: {text}"));
    if json {
        print(&Outcome::failed(text).json.to_string());
    }
    code
}

/// Returns whether it was done.
fn perform(CommandLine { home, json, task }: CommandLine) -> Result<bool, Failure> {
    let flag = home.clone();
    let (home, warning) = match task {
        // It has its own rules for the home, and must stay root.
        Task::Service(_) => (Home::find(home)?, None),
        _ => admin::service::find_home(home)?,
    };
    warning.as_deref().map(remark);
    match task {
        Task::Service(options) => Ok(show(admin::service::run(&options, flag)?, json)),
        Task::Daemon { as_service } => {
            as_service
                .then(|| admin::service::require_config(&home))
                .transpose()?;
            logger::start(LevelFilter::Info);
            daemon::run_daemon(&home).map(|()| true)
        }
        Task::Gateway { host, port } => {
            logger::start(LevelFilter::Info);
            optional::serve_gateway(&home, host, port).map(|()| true)
        }
        Task::Run(command) if command.spec().is_listing => list(&home, command, json, false),
        Task::RunAsCsv(command) => list(&home, command, json, true),
        Task::Run(command) => run_command(&home, command, json),
        Task::Setup(task) => setup::perform(task, &home, json),
        Task::Fleet(survey) => Ok(show(admin::fleet(&home, &survey)?, json)),
        Task::OnFiles(command, words) => Ok(show(
            optional::run_file_command(&home, command, &words)?,
            json,
        )),
        Task::Backup(file) => Ok(show(admin::backup::backup(&home, file)?, json)),
        Task::Restore(file) => {
            logger::start(LevelFilter::Warn);
            Ok(show(admin::backup::restore(&home, &file)?, json))
        }
        Task::Transfer(transfer) => {
            logger::start(LevelFilter::Warn);
            Ok(transfer
                .run(&home, &mut stdout())?
                .is_none_or(|outcome| show(outcome, json)))
        }
        Task::Mcp => {
            logger::start(LevelFilter::Warn);
            optional::serve_mcp(&home).map(|()| true)
        }
        Task::Discover => Ok(show(boards::discover(), json)),
        Task::DrawPins(peripheral) => Ok(show(boards::pins(&home, peripheral.as_deref())?, json)),
        Task::Flash { peripheral, file } => {
            let outcome = boards::flash(&home, &peripheral, file, &|update| {
                if let Update::Progress(Progress::Waiting(bar)) = update {
                    redraw(&bar);
                }
            });
            redraw("");
            Ok(show(outcome?, json))
        }
        Task::Eval(eval) => {
            let outcome = eval.run(&home, if json { &remark } else { &print })?;
            print(&if json {
                outcome.json.to_string()
            } else {
                outcome.text
            });
            Ok(outcome.ok)
        }
        Task::Agent {
            message,
            conversation,
            bot,
        } => chat(&home, json, message, &|text, languages| {
            Request::ask(text, conversation.clone(), bot.clone(), languages)
        }),
    }
}

/// Returns whether it was done.
fn run_command(home: &Home, command: Command, json: bool) -> Result<bool, Failure> {
    if matches!(
        command,
        Command::Pair { .. } | Command::ListTokens | Command::RevokeToken { .. }
    ) {
        optional::require_gateway()?;
    }
    logger::start(LevelFilter::Warn);
    let client = CommandClient::new(home);
    let outcome = client.run(command)?;
    client.notice().as_deref().map(remark);
    let is_done = show(client.see_routine_through(outcome, remark), json);
    client.close(remark);
    Ok(is_done)
}

/// Returns whether it was done. A reader that has seen enough, as `head` does, is no failure.
fn list(home: &Home, command: Command, json: bool, csv: bool) -> Result<bool, Failure> {
    logger::start(LevelFilter::Warn);
    let columns = rustix::termios::tcgetwinsize(stdout())
        .ok()
        .filter(|size| size.ws_col > 0);
    let format = ListFormat {
        json,
        csv,
        width: columns.map_or(80, |size| size.ws_col.into()),
    };
    let (mut has_begun, mut is_read) = (false, true);
    let outcome = CommandClient::new(home).list(command, format, &mut |piece| {
        has_begun = true;
        is_read = if json {
            write_out(piece)
        } else {
            write_out(&(colour_receipts(piece) + "\n"))
        };
        is_read
    });
    match outcome {
        _ if !is_read => return Ok(true),
        Ok(Outcome { ok: true, text, .. }) => {
            if !text.is_empty() {
                remark(&text);
            }
            return Ok(true);
        }
        Ok(outcome) if has_begun => {
            remark(&format!("error: the output is not whole: {}", outcome.text))
        }
        outcome => drop(show(outcome?, json)),
    }
    Ok(false)
}

fn chat(
    home: &Home,
    json: bool,
    message: Option<String>,
    ask: &dyn Fn(String, &Languages) -> Request,
) -> Result<bool, Failure> {
    let chat = TerminalChat::new(json);
    let watching = message.is_none() && chat.is_interactive();
    // An open chat shows alerts itself, and the log would write across its prompt.
    logger::start(if watching {
        LevelFilter::Off
    } else {
        LevelFilter::Warn
    });
    let (client, handle) = (CommandClient::new(home), chat.handle());
    client.on_closing(move || handle.quit());
    // A stop must not wait for a hung daemon's greeting, nor fail for a broken config.
    let is_stop_in = |languages: &Languages| {
        message
            .clone()
            .is_some_and(|text| ask(text, languages).is_emergency_stop())
    };
    // For one message the config's languages are read only when it is needed, which is when nothing else works.
    let mut languages = Arc::new(match message {
        Some(_) => Languages::english(),
        None => Settings::languages(home),
    });
    if !is_stop_in(&languages) {
        match client.open() {
            Ok(()) => {
                client.notice().as_deref().map(remark);
            }
            Err(failure) => {
                languages = Arc::new(Settings::languages(home));
                if !is_stop_in(&languages) {
                    return Err(failure);
                }
            }
        }
    }
    let is_stop = is_stop_in(&languages);
    let submit = |text: String, respond: Respond| client.send(ask(text, &languages), respond);
    if watching {
        print("Say what you want. /help shows examples, and Ctrl-D leaves.");
        let handle = chat.handle();
        let show = move |update| {
            if let Update::Progress(Progress::Notice(news)) = update {
                handle.tell(news);
            }
        };
        client.watch(Box::new(show));
    }
    let result = match message {
        Some(text) => Ok(chat.once(text, &submit)),
        None => chat
            .run(home.file("history"), &languages, &submit)
            .map(|()| true),
    };
    client.notice().filter(|_| is_stop).as_deref().map(remark);
    client.close(remark);
    Ok(result?)
}
