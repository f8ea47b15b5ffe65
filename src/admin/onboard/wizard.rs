//! The questions. What a flag has answered is not asked, and an answer that would not load is asked for again.

use std::io::{Write, stderr, stdin};

use rustix::termios::{LocalModes, OptionalActions, SpecialCodeIndex, tcgetattr, tcsetattr};
use serde_json::Value as Json;

use super::plan::Plan;
use super::{Found, findings, test};
use crate::base::text::json_text;
use crate::config::Home;
use crate::daemon::Failure;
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
    // Ctrl-C ends the line and not the process, which would leave the terminal without its echo.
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

fn ask(question: &str, usual: &str) -> Result<String> {
    let line = read_line(&if usual.is_empty() {
        format!("{question}: ")
    } else {
        format!("{question} [{usual}]: ")
    })?;
    Ok(Some(line.trim())
        .filter(|line| !line.is_empty())
        .unwrap_or(usual)
        .into())
}

pub fn confirm(question: &str, usual: bool) -> Result<bool> {
    loop {
        match ask(question, if usual { "yes" } else { "no" })?
            .to_lowercase()
            .as_str()
        {
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => say("Answer yes or no.\n"),
        }
    }
}

pub struct Wizard<'a> {
    pub home: &'a Home,
    /// What the flags said.
    pub given: &'a Plan,
    /// What Enter says.
    pub usual: &'a Plan,
    pub checks: bool,
}

impl Wizard<'_> {
    pub fn run(&self, found: &[Found]) -> Result<Plan> {
        let mut plan = Plan::default();
        self.step(&mut plan, false, &|plan| {
            self.fill(plan, "node", "A name for this board")
        })?;
        self.step(&mut plan, false, &|plan| {
            self.fill(plan, "board", "Its kind, or sim to simulate its pins")
        })?;
        plan.set("timezone", self.given.get("timezone").unwrap_or_default());
        plan.peripherals.clone_from(&self.given.peripherals);
        for Found { title, board, port } in found {
            self.step(&mut plan, false, &|plan| {
                let question =
                    format!("Found {title} on {port}.\nIts kind, like arduino-nano, or none to leave it alone");
                let board = ask(&question, board.as_deref().unwrap_or("none"))?;
                if !board.eq_ignore_ascii_case("none") {
                    super::attach(plan, &board, port);
                }
                Ok(())
            })?;
        }
        self.step(&mut plan, self.checks, &|plan| self.provider(plan))?;
        let (ram, [smallest, ..]) = (gguf::memory_mb(), &gguf::MODELS);
        say(&format!("{}\n", gguf::advice(ram)));
        if smallest.needs_mb() <= ram || self.given.get("serve").is_some() {
            let question = format!("A model to run on this board, like {}", smallest.name);
            self.step(&mut plan, false, &|plan| {
                self.fill(plan, "serve", &question)
            })?;
        }
        self.step(&mut plan, self.checks, &|plan| self.broker(plan))?;
        Ok(plan)
    }

    /// Repeats `questions` until their answers load and, if `tested`, work or are kept all the same.
    fn step(
        &self,
        plan: &mut Plan,
        tested: bool,
        questions: &dyn Fn(&mut Plan) -> Result<()>,
    ) -> Result<()> {
        loop {
            let mut tried = plan.clone();
            questions(&mut tried)?;
            if let Err(problem) = tried.load(self.home) {
                say(&format!("✗ {problem}\n"));
                continue;
            }
            let checks = if tested {
                test(&tried.since(plan), self.home)
            } else {
                Vec::new()
            };
            say(&findings::render(&checks));
            if findings::are_fine(&checks) || confirm("Keep it all the same?", false)? {
                *plan = tried;
                return Ok(());
            }
        }
    }

    fn fill(&self, plan: &mut Plan, flag: &'static str, question: &str) -> Result<()> {
        let answer = match (self.given.answer(flag), flag) {
            (Some(given), _) => given.into(),
            (None, "api-key" | "mqtt-password") => {
                read_secret(&format!("{question} (not shown): "))?
            }
            (None, "provider" | "serve" | "mqtt") => {
                ask(question, self.usual.get(flag).unwrap_or("none"))?
            }
            (None, _) => ask(question, self.usual.get(flag).unwrap_or_default())?,
        };
        plan.set(flag, &answer);
        Ok(())
    }

    fn provider(&self, plan: &mut Plan) -> Result<()> {
        if self.given.answer("provider").is_none() {
            let built = providers::catalogue()
                .into_iter()
                .filter(|entry| entry["lacks_feature"].is_null());
            let names: Vec<String> = built.map(|entry| json_text(&entry["name"])).collect();
            names
                .chunks(8)
                .for_each(|row| say(&format!("  {}\n", row.join(", "))));
        }
        self.fill(plan, "provider", "A provider")?;
        let vendor = plan.vendor();
        if vendor.is_null() {
            return Ok(());
        }
        let or_usual = |what: &str, key: &str| match &vendor[key] {
            Json::String(usual) => format!("{what}, or Enter for {usual}"),
            _ => what.into(),
        };
        if vendor["key_variable"].is_null()
            || vendor["url"].is_null()
            || self.given.get("url").is_some()
        {
            self.fill(plan, "url", &or_usual("Its url", "url"))?;
        }
        self.fill(plan, "model", &or_usual("Its model", "model"))?;
        self.fill(
            plan,
            "api-key",
            &or_usual("Its key, if it needs one", "key_variable"),
        )
    }

    fn broker(&self, plan: &mut Plan) -> Result<()> {
        self.fill(plan, "mqtt", "An MQTT broker, like mqtt://127.0.0.1:1883")?;
        if plan.get("mqtt").is_some() {
            self.fill(plan, "mqtt-username", "Its username, if it needs one")?;
        }
        if plan
            .get("mqtt-username")
            .or(self.given.get("mqtt-password"))
            .is_some()
        {
            self.fill(plan, "mqtt-password", "Its password")?;
        }
        Ok(())
    }
}
