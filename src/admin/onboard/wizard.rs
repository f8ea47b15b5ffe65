//! The questions. What a flag has answered is not asked, and an answer that would not load is asked for again.

use std::io::{Write, stderr, stdin};

use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};

use super::draft::ConfigDraft;
use super::{findings, try_connections};

use crate::config::Home;
use crate::daemon::Failure;
use crate::hardware::usb::UsbBoard;
use crate::providers::{self, gguf};

type Result<T> = std::result::Result<T, Failure>;

const CTRL_C: u8 = 3;

pub fn say(text: &str) {
    let _ = stderr().write_all(text.as_bytes());
}

fn read_line(prompt: &str) -> Result<String> {
    say(prompt);
    // A terminal hands over one line to each read.
    let mut buffer = [0; 4096];
    match rustix::io::read(stdin(), &mut buffer)
        .ok()
        .and_then(|length| buffer.get(..length))
    {
        Some(line @ [.., b'\n']) => Ok(String::from_utf8_lossy(line)
            .trim_end_matches(['\r', '\n'])
            .into()),
        _ => Err(Failure::Other("stopped before the last question".into())),
    }
}

fn read_secret(prompt: &str) -> Result<String> {
    let set = |modes| tcsetattr(stdin(), OptionalActions::Now, modes);
    let unusable = |error| {
        Failure::Other(format!(
            "the terminal cannot hide typing ({error}); use the flags"
        ))
    };
    let before = tcgetattr(stdin()).map_err(unusable)?;
    let mut hidden = before.clone();
    // Make Ctrl-C end the line. If it ended the process, the terminal would be left with its echo off.
    hidden
        .local_modes
        .remove(LocalModes::ECHO | LocalModes::ISIG);
    hidden.special_codes[SpecialCodeIndex::VEOL] = CTRL_C;
    set(&hidden).map_err(unusable)?;
    let line = read_line(prompt);
    let _ = set(&before);
    say("\n");
    line
}

fn ask(question: &str, default: &str) -> Result<String> {
    let line = read_line(&if default.is_empty() {
        format!("{question}: ")
    } else {
        format!("{question} [{default}]: ")
    })?;
    let answer = line.trim();
    Ok(if answer.is_empty() { default } else { answer }.into())
}

pub fn confirm(question: &str, default: bool) -> Result<bool> {
    loop {
        match ask(question, if default { "yes" } else { "no" })?
            .to_lowercase()
            .as_str()
        {
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => say("Answer yes or no.\n"),
        }
    }
}

/// Asks the questions of `onboard` on a terminal.
pub struct Wizard<'a> {
    pub home: &'a Home,
    /// What the flags said.
    pub given: &'a ConfigDraft,
    /// The answers that Enter alone gives.
    pub defaults: &'a ConfigDraft,
    /// Whether to try the provider's key and the broker as soon as they are given.
    pub tries_connections: bool,
}

impl Wizard<'_> {
    pub fn run(&self, found: &[UsbBoard]) -> Result<ConfigDraft> {
        let mut draft = ConfigDraft::default();
        self.step(&mut draft, false, &|draft| {
            self.ask_for(draft, "node", "A name for this board")
        })?;
        self.step(&mut draft, false, &|draft| {
            self.ask_for(draft, "board", "Its kind, or sim to simulate its pins")
        })?;
        draft.set("timezone", self.given.get("timezone").unwrap_or_default());
        draft.peripherals.clone_from(&self.given.peripherals);
        for UsbBoard { title, board, port } in found {
            self.step(&mut draft, false, &|draft| {
                let question =
                    format!("Found {title} on {port}.\nIts kind, like arduino-nano, or none to leave it alone");
                let board = ask(&question, board.unwrap_or("none"))?;
                if !board.eq_ignore_ascii_case("none") {
                    super::add_peripheral(draft, &board, port);
                }
                Ok(())
            })?;
        }
        self.step(&mut draft, self.tries_connections, &|draft| {
            self.provider(draft)
        })?;
        let ram = gguf::memory_mb();
        let [smallest, ..] = &gguf::MODELS;
        say(&format!("{}\n", gguf::advice(ram)));
        if smallest.needs_mb() <= ram || self.given.get("serve").is_some() {
            let question = format!("A model to run on this board, like {}", smallest.name);
            self.step(&mut draft, false, &|draft| {
                self.ask_for(draft, "serve", &question)
            })?;
        }
        self.step(&mut draft, self.tries_connections, &|draft| {
            self.broker(draft)
        })?;
        Ok(draft)
    }

    /// Repeats `questions` until their answers make a valid config. With `try_them`, the connections that they add
    /// must also work, unless the user keeps them all the same.
    fn step(
        &self,
        draft: &mut ConfigDraft,
        try_them: bool,
        questions: &dyn Fn(&mut ConfigDraft) -> Result<()>,
    ) -> Result<()> {
        loop {
            let mut tried = draft.clone();
            questions(&mut tried)?;
            if let Err(problem) = tried.load(self.home) {
                say(&format!("✗ {problem}\n"));
                continue;
            }
            let checks = if try_them {
                try_connections(&tried.since(draft), self.home)
            } else {
                Vec::new()
            };
            say(&findings::render(&checks));
            if findings::all_passed(&checks) || confirm("Keep it all the same?", false)? {
                *draft = tried;
                return Ok(());
            }
        }
    }

    /// Sets the answer for `flag`: the flag's own value if it was given, and else the reply to `question`.
    fn ask_for(&self, draft: &mut ConfigDraft, flag: &'static str, question: &str) -> Result<()> {
        let answer = match (self.given.answer(flag), flag) {
            (Some(given), _) => given.into(),
            (None, "api-key" | "mqtt-password") => {
                read_secret(&format!("{question} (not shown): "))?
            }
            (None, "provider" | "serve" | "mqtt") => {
                ask(question, self.defaults.get(flag).unwrap_or("none"))?
            }
            (None, _) => ask(question, self.defaults.get(flag).unwrap_or_default())?,
        };
        draft.set(flag, &answer);
        Ok(())
    }

    fn provider(&self, draft: &mut ConfigDraft) -> Result<()> {
        if self.given.answer("provider").is_none() {
            let built = providers::catalogue()
                .into_iter()
                .filter(|entry| entry.missing_feature().is_none());
            let names: Vec<&str> = built.map(|entry| entry.name).collect();
            for row in names.chunks(8) {
                say(&format!("  {}\n", row.join(", ")));
            }
        }
        self.ask_for(draft, "provider", "A provider")?;
        let Some(vendor) = draft.vendor() else {
            return Ok(());
        };
        let or_default = |what: &str, default: Option<&str>| match default {
            Some(default) => format!("{what}, or Enter for {default}"),
            None => what.into(),
        };
        if vendor.key_variable().is_none()
            || vendor.url.is_none()
            || self.given.get("url").is_some()
        {
            self.ask_for(draft, "url", &or_default("Its url", vendor.url))?;
        }
        self.ask_for(draft, "model", &or_default("Its model", vendor.model))?;
        self.ask_for(
            draft,
            "api-key",
            &or_default("Its key, if it needs one", vendor.key_variable()),
        )
    }

    fn broker(&self, draft: &mut ConfigDraft) -> Result<()> {
        self.ask_for(draft, "mqtt", "An MQTT broker, like mqtt://127.0.0.1:1883")?;
        if draft.get("mqtt").is_some() {
            self.ask_for(draft, "mqtt-username", "Its username, if it needs one")?;
        }
        if draft
            .get("mqtt-username")
            .or(self.given.get("mqtt-password"))
            .is_some()
        {
            self.ask_for(draft, "mqtt-password", "Its password")?;
        }
        Ok(())
    }
}
