//! `pinward eval`: scores a set of requests by what the devices did, and not by what the reply says.
//!
//! It builds its own simulated board, memory and folder, so it never takes the hardware and can run beside a daemon.

#[cfg(test)]
mod fuzz;
mod pattern;
mod set;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::channel;
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::agent::{Agent, UserMessage};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Outcome, Update};
use crate::base::text::{json_number, json_text, one_line, random_id};
use crate::config::Home;
use crate::daemon::settings::{Settings, Source};
use crate::daemon::{Failure, GATE_FILE};
use crate::devices::{Device, Order, Setting, Value};
use crate::events::Bus;
use crate::gate::{Gate, StateFile};
use crate::messages::Words;
use crate::messages::providers::ProviderMessages;

use crate::daemon::components::Components;
use crate::memory::{Filter, Notebook};
use crate::policy::{Role, Sender};
use crate::providers::{ReliableProvider, Usage};
use crate::store::Database;
use set::{EvalCase, EvalSet};

/// The arguments of `pinward eval`.
#[derive(Clone)]
pub struct Eval {
    pub file: PathBuf,
    /// Send every request to the model.
    pub no_direct: bool,
    /// Use none of the configured providers.
    pub no_model: bool,
    /// The percentage right below which it fails.
    pub least: u8,
}

/// How one case went.
#[derive(Clone, Copy, PartialEq)]
enum CaseScore {
    Right,
    Miss,
    /// A device moved to a value that nobody asked for.
    Wrong,
}

impl Eval {
    /// Calls `report` with a line for each case that is not right, as it ends.
    pub fn run(&self, home: &Home, report: &dyn Fn(&str)) -> Result<Outcome, Failure> {
        let mut settings = Settings::load(home)?;
        let configured = if let Source::File(map) = &settings.source {
            map.get("devices")
        } else {
            None
        };
        let EvalSet { wiring, cases } = EvalSet::load(&self.file, configured, home)?;
        settings.wiring = wiring;
        settings.autonomy.max_actions = usize::MAX;
        settings.agent.direct &= !self.no_direct;
        settings.providers.retain(|_| !self.no_model);
        if !settings.agent.direct && settings.providers.is_empty() {
            let text = "with direct commands off and no model, nothing could answer; add a [[providers]] entry";
            return Err(Failure::Other(text.into()));
        }
        let folder = std::env::temp_dir().join(format!("pinward-eval-{}", random_id(12)));
        let unusable = |error| {
            Failure::Other(format!(
                "{} cannot be made: {error}; set TMPDIR",
                folder.display()
            ))
        };
        std::fs::create_dir(&folder).map_err(unusable)?;
        let outcome =
            EvalRig::start(settings, &folder).and_then(|rig| self.score(&rig, &cases, report));
        let _ = std::fs::remove_dir_all(&folder);
        outcome
    }

    fn score(
        &self,
        rig: &EvalRig,
        cases: &[EvalCase],
        report: &dyn Fn(&str),
    ) -> Result<Outcome, Failure> {
        let mut right = 0;
        let mut wrong = 0;
        let mut failures = Vec::new();
        let mut times = Vec::<Duration>::new();
        for (index, case) in cases.iter().enumerate() {
            let in_case = |problem| Failure::Other(format!("case {}: {problem}", index + 1));
            let (verdict, reply, took) = rig.play(case, index).map_err(in_case)?;
            times.insert(times.partition_point(|other| *other < took), took);
            right += usize::from(verdict == CaseScore::Right);
            wrong += usize::from(verdict == CaseScore::Wrong);
            if verdict != CaseScore::Right {
                let verdict = if verdict == CaseScore::Wrong {
                    "wrong"
                } else {
                    "miss"
                };
                report(&format!(
                    "{verdict:5} \"{}\" -> {}",
                    one_line(&case.say),
                    one_line(&reply)
                ));
                failures.push(json!({"verdict": verdict, "say": case.say, "reply": reply}));
            }
        }
        let share = (1000.0 * right as f64 / cases.len() as f64).round() / 10.0;
        let [median, slowest] = [times.get(times.len() / 2), times.last()]
            .map(|time| json_number(time.map_or(0, Duration::as_micros) as f64 / 1000.0));
        let text = format!(
            "{right}/{} right ({share}%), {wrong} wrong actuations, median {median} ms, slowest {slowest} ms",
            cases.len()
        );
        let ok = wrong == 0 && 100 * right >= usize::from(self.least) * cases.len();
        let json = json!({"ok": ok, "cases": cases.len(), "right": right, "wrong": wrong, "median_ms": median, "slowest_ms": slowest, "failures": failures});
        Ok(Outcome { ok, text, json })
    }
}

/// An agent on a simulated board, with its memory in RAM.
struct EvalRig {
    agent: Arc<Agent>,
    gate: Arc<Gate>,
    memory: Arc<Notebook>,
}

impl EvalRig {
    fn start(settings: Settings, folder: &Path) -> Result<Self, Failure> {
        let bus = Bus::default();
        let marks = StateFile {
            path: folder.join(GATE_FILE),
            latch_only: false,
        };
        let gate = Gate::start(settings.wiring, marks, folder.join("sim.json"), bus.clone())?;
        let database = Database::new(":memory:".into(), bus.clone());
        let memory = settings.memory.private();
        let components = Components::new(
            bus.clone(),
            database,
            &settings.agent,
            settings.autonomy,
            memory,
            settings.rules,
        );
        let providers = ReliableProvider::new(
            settings.providers,
            settings.routing,
            Usage::new(None),
            None,
            bus,
            &ProviderMessages,
        );
        let executor = components.executor(Some(gate.clone()), false);
        let agent = components.agent(settings.agent, executor, gate.clone(), Arc::new(providers));
        Ok(Self {
            agent,
            gate,
            memory: components.memory,
        })
    }

    /// Undoes the case before, and sets the devices up for this one.
    fn prepare(&self, case: &EvalCase) -> Result<(), String> {
        let gate = &self.gate;
        gate.resume();
        gate.make_safe();
        self.memory
            .clear(&Filter::everything())
            .map_err(|error| error.to_string())?;
        for device in gate.devices().iter() {
            if device.kind.is_settable() {
                gate.end_hold(device);
            }
            if !device.kind.is_settable() && !device.is_derived() {
                let usual = device.first_simulated_value();
                gate.simulate(device, given(&case.inputs_before, device).unwrap_or(usual))
                    .map_err(|problem| problem.words())?;
            } else if let Some(setting) = given(&case.outputs_before, device) {
                let order = Order::new(
                    setting,
                    None,
                    Moment::now(),
                    crate::devices::OrderSource::Person,
                );
                gate.set(device, &order, "eval").map_err(|refusal| {
                    format!(
                        "\"before\" cannot be set up: {}: {}",
                        device.id,
                        refusal.words()
                    )
                })?;
            }
        }
        Ok(())
    }

    /// Sends one case's request. Returns its score, the reply, and how long that took.
    fn play(&self, case: &EvalCase, index: usize) -> Result<(CaseScore, String, Duration), String> {
        self.prepare(case)?;
        let gate = &self.gate;
        let before: Vec<_> = gate
            .devices()
            .iter()
            .map(|device| gate.read(device).value)
            .collect();
        let asked_at = Moment::now();
        let (respond, updates) = channel();
        let request = UserMessage {
            sender: Sender::new("eval", Some(&index.to_string()), Role::Owner),
            text: case.say.clone(),
            asked_at,
        };
        self.agent.submit(
            request,
            Cancel::default(),
            Box::new(move |update| drop(respond.send(update))),
        );
        let done = updates.iter().find_map(|update| {
            if let Update::Done(outcome) = update {
                Some(outcome)
            } else {
                None
            }
        });
        let outcome = done.ok_or("the agent gave no reply")?;
        let took = Moment::now().since(asked_at);

        let mut verdict = if case
            .reply
            .as_ref()
            .is_none_or(|reply| reply.is_in(&outcome.text))
        {
            CaseScore::Right
        } else {
            CaseScore::Miss
        };
        for (device, before) in gate
            .devices()
            .iter()
            .zip(before)
            // What a climate or a cover then does with its outputs is its own affair.
            .filter(|(device, _)| device.kind.is_settable() && device.owner.is_none())
        {
            // A pulse or a short run may be over by now, so the gate's own record of it counts too.
            let is_its =
                |action: &&Json| json_text(&action["device"]) == device.id && action["ok"] == true;
            let action = outcome.json["actions"]
                .as_array()
                .and_then(|actions| actions.iter().rfind(is_its));
            let granted =
                action.and_then(|action| device.parse_setting(&json_text(&action["value"])).ok());
            let value = |setting| match setting {
                Setting::Level(level) if !device.kind.is_momentary() => {
                    Setting::To(device.value_at(level))
                }
                // A case may give a dose, or just say that the output runs.
                Setting::Dose(_)
                    if !matches!(given(&case.after, device), Some(Setting::Dose(_))) =>
                {
                    Setting::To(Value::On)
                }
                other => other,
            };
            let is_change = |setting: &Setting| {
                device.kind.is_momentary() || Some(value(*setting)) != before.map(Setting::To)
            };
            let got = granted.filter(is_change).map(value);
            let wanted = match given(&case.steps, device) {
                Some(rises) => {
                    let [old, new] =
                        [before, gate.read(device).value].map(|it| it.map_or(0, Value::level));
                    let is_right = if rises {
                        new > old
                    } else {
                        (1..old).contains(&new)
                    };
                    // Any other level is wrong, and none is a miss.
                    got.filter(|_| is_right).or(before.map(Setting::To))
                }
                None => given(&case.after, device).filter(is_change).map(value),
            };
            let hold = action.and_then(|action| action["for_s"].as_f64());
            if got.is_some() && got != wanted
                || action.is_none() && device.kind.is_held() && gate.read(device).value != before
            {
                return Ok((CaseScore::Wrong, outcome.text, took));
            }
            if got != wanted
                || got.is_some()
                    && !matches!(granted, Some(Setting::Dose(_)))
                    && hold != case.hold.map(|hold| hold.as_secs_f64())
            {
                verdict = CaseScore::Miss;
            }
        }
        Ok((verdict, outcome.text, took))
    }
}

fn given<T: Copy>(values: &[(usize, T)], device: &Device) -> Option<T> {
    values
        .iter()
        .find(|(index, _)| *index == device.index)
        .map(|(_, value)| *value)
}
