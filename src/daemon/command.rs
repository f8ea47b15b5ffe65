//! The commands, as the process that owns the hardware runs them: the same for the daemon and for a command alone.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::CronCommand;
use super::NoteCommand;
use super::RuleCommand;
use crate::messages::Words;
use crate::messages::events::headline;

use super::host::Host;
use crate::agent::{Agent, Reply, Request, is_urgent};
use crate::base::cancel::Cancel;
use crate::base::clock::Moment;
use crate::base::message::{Outcome, Progress, Respond, Update};
use crate::devices::{Device, Reading};
use crate::events::Event;
use crate::messages::devices::{describe_reading, reading_json};
use crate::policy::{Role, Sender};
use crate::tools::SetRequest;
use crate::tools::pinned::PinCommand;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Status,
    Get(Option<String>),
    Set {
        device: String,
        value: String,
        hold: Option<Duration>,
        #[serde(default)]
        overrides: bool,
    },
    /// The end is a time from now, or else words like "friday 18:00".
    Hold {
        device: String,
        end: Result<Duration, String>,
    },
    Sim {
        device: String,
        value: String,
    },
    Stop,
    Resume,
    ResumeWith {
        code: String,
    },
    Safe,
    Reload,
    Answer {
        id: String,
        approved: bool,
    },
    Ask {
        text: String,
        conversation: Option<String>,
        bot: Option<String>,
    },
    Notes(NoteCommand),
    Pins(PinCommand),
    /// From this file in the home, which `restore` has prepared.
    Restore(String),
    Cron(CronCommand),
    Rule(RuleCommand),
    /// Who last changed this output.
    Why(String),
    Gateway(GatewayCommand),
    /// With no program, our own firmware.
    Flash {
        peripheral: String,
        program: Option<Vec<u8>>,
    },
    Scan {
        peripheral: Option<String>,
        bus: Option<u32>,
    },
    /// A tool call of `pinward mcp`, as JSON. It runs with `mcp.role`.
    Mcp {
        is_stop: bool,
        call: String,
    },
    /// Sends alerts and notices as progress, until it is cancelled.
    Watch,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum GatewayCommand {
    /// With a role's name.
    Pair(Option<String>),
    Tokens,
    Revoke(String),
}

pub(super) const NO_DAEMON: &str =
    "the config is valid, but no daemon is running to reload it; start `pinward daemon`";

/// Whoever can open the control socket, or the home folder, is the owner.
pub(super) fn owner(conversation: Option<&str>) -> Sender {
    Sender::new("terminal", conversation, Role::Owner)
}

impl Command {
    /// Whether it is served however many others are in progress.
    pub(super) fn is_urgent(&self) -> bool {
        matches!(
            self,
            Self::Stop | Self::Safe | Self::Mcp { is_stop: true, .. }
        ) || matches!(self, Self::Ask { text, .. } if is_urgent(text))
    }

    /// True for an emergency stop. Commands on the control socket have the owner's role, so it is never refused.
    pub fn is_emergency_stop(&self) -> bool {
        matches!(self, Self::Stop)
            || matches!(self, Self::Ask { text, .. } if Agent::is_emergency_stop(text))
    }

    pub(super) fn is_towards_safety(&self, host: &Host) -> bool {
        matches!(self, Self::Hold { .. })
            || matches!(self, Self::Set { device, value, hold, .. } if host.agent.is_towards_safety(SetRequest { device, value, hold: *hold }))
    }

    /// Whether it can be silent for long: for a model, a compiler or an upload, or until there is news.
    pub(super) fn is_slow(&self) -> bool {
        matches!(
            self,
            Self::Ask { .. } | Self::Answer { .. } | Self::Flash { .. } | Self::Watch
        ) || matches!(self, Self::Cron(CronCommand::Run(_)) | Self::Restore(_))
            || matches!(
                self,
                Self::Notes(NoteCommand::Embed | NoteCommand::Forget(_))
            )
    }

    /// Returns when it is done, or when a turn or a watch has been set going. A watch's `respond` must not block.
    pub(super) fn run(self, host: &Arc<Host>, cancel: Cancel, respond: Respond) {
        let (agent, asked_at) = (&host.agent, Moment::now());
        let gate = &agent.controls.gate;
        let is_audited = self.is_audited();
        if matches!(self, Self::Get(_)) {
            // So that they show the rules that guard an output.
            agent.controls.enforce_rules();
        }
        let outcome = match self {
            Self::Ask {
                text,
                conversation,
                bot,
            } => {
                return agent.submit(
                    Request {
                        sender: owner(conversation.as_deref()).to_bot(bot.as_deref()),
                        text,
                        asked_at,
                    },
                    cancel,
                    respond,
                );
            }
            Self::Watch => return watch(host, cancel, respond),
            Self::Status => Ok(super::status::of(host)),
            Self::Get(None) => Ok(readings(host, gate.devices().iter())),
            Self::Get(Some(device)) => gate
                .devices()
                .find(&device)
                .map_err(|problem| problem.words())
                .map(|device| readings(host, [device].into_iter())),
            Self::Set {
                device,
                value,
                hold,
                overrides,
            } => {
                let wish = SetRequest {
                    device: &device,
                    value: &value,
                    hold,
                };
                Ok(with_verdict(agent.set(
                    owner(None),
                    asked_at,
                    wish,
                    overrides,
                )))
            }
            Self::Hold { device, end } => {
                let length = end.map_or_else(
                    |words| {
                        host.schedules
                            .time_until(&words)
                            .map_err(|error| error.words())
                    },
                    Ok,
                );
                let wish = |length| SetRequest {
                    device: &device,
                    value: "hold",
                    hold: Some(length),
                };
                let held = length.map(|length| {
                    with_verdict(agent.set(owner(None), asked_at, wish(length), false))
                });
                held.map_err(|problem| format!("{device} was not held: {problem}"))
            }
            Self::Sim { device, value } => gate
                .devices()
                .find(&device)
                .map_err(|problem| problem.words())
                .and_then(|device| {
                    let simulated = device
                        .parse_sample(&value)
                        .map_err(|problem| problem.words())
                        .and_then(|value| {
                            gate.simulate(device, value)
                                .map_err(|problem| problem.words())
                        });
                    simulated.map_err(|problem| format!("{}: {problem}", device.title()))?;
                    Ok(readings(host, [device].into_iter()))
                }),
            Self::Stop => {
                agent.emergency_stop("the terminal");
                Ok(agent.after_emergency_stop())
            }
            Self::Resume => agent.resume(&owner(None), None).map(resumed),
            Self::ResumeWith { code } => agent.resume(&owner(None), Some(&code)).map(resumed),
            Self::Safe => Ok(make_safe(host)),
            Self::Reload if host.is_daemon => Ok(super::reload::run(host)),
            Self::Reload => Err(NO_DAEMON.into()),
            Self::Answer { id, approved } => {
                Ok(with_verdict(agent.answer(&owner(None), &id, approved)))
            }
            Self::Flash {
                peripheral,
                program,
            } => super::flash::run(host, &peripheral, program.as_deref(), &cancel, &respond),
            Self::Gateway(command) => super::registry::GATEWAY
                .map(|run| run(&command, &host.home, Some(host)))
                .map_err(crate::config::lacks_feature),
            Self::Scan { peripheral, bus } => {
                let scan = gate
                    .wiring()
                    .controller(peripheral.as_deref())
                    .and_then(|controller| gate.scan(controller, bus));
                scan.map(|scan| Outcome::done(scan.to_string().trim_end(), scan.to_json()))
            }
            Self::Mcp { call, .. } => super::registry::RUN_MCP
                .map(|run| run(host, &call))
                .map_err(crate::config::lacks_feature),
            Self::Cron(command) => {
                let bot = if let CronCommand::Save(_, draft) = &command {
                    draft.bot.as_deref()
                } else {
                    None
                };
                let known = bot
                    .map(|bot| agent.controls.bots().find(bot).map(drop))
                    .transpose();
                known.map(|_| {
                    host.schedules
                        .perform(&command, &owner(None).to_bot(bot), Some(&cancel))
                })
            }
            Self::Why(device) => gate
                .devices()
                .find(&device)
                .map_err(|problem| problem.words())
                .map(|device| agent.controls.why(device)),
            Self::Rule(command) => {
                Ok(agent
                    .controls
                    .rules
                    .run(&command, &owner(None), &agent.controls.history))
            }
            Self::Pins(command) => Ok(command.run(&agent.profile())),
            Self::Restore(staged) => Ok(super::restore::apply(host, &staged)),
            Self::Notes(command) => Ok(command.run(&host.memory)),
        };
        let outcome = outcome.unwrap_or_else(Outcome::failed);
        if is_audited {
            super::audit::record(&outcome);
        }
        respond(Update::Done(outcome));
    }
}

fn make_safe(host: &Host) -> Outcome {
    let (gate, rules) = (&host.agent.controls.gate, &host.agent.controls.rules);
    gate.make_safe();
    gate.await_peripherals();
    let (mut unconfirmed, _) = (
        gate.unconfirmed(&|_| true)
            .iter()
            .map(Words::words)
            .collect::<Vec<_>>(),
        gate.settle(),
    );
    let (devices, mut states) = (gate.devices(), readings(host, gate.devices().outputs()));
    // Somebody may have switched one on again while we waited for the others.
    let restarted: Vec<String> = gate
        .busy()
        .iter()
        .map(Device::title)
        .filter(|it| !unconfirmed.contains(it))
        .collect();
    unconfirmed.extend(restarted);
    let ok = unconfirmed.is_empty();
    let mut verdict = if ok {
        "Outputs are in their safe state.".into()
    } else {
        format!("NOT confirmed safe: {}.", unconfirmed.join(", "))
    };
    if !ok {
        states.json["ok"] = false.into();
        states.json["unconfirmed"] = unconfirmed.into();
        states.json["error"] = verdict.as_str().into();
    }
    let is_wanted = |device: &&Device| {
        rules
            .keeper_of(&device.id)
            .is_some_and(|keeper| keeper.level != device.safe)
    };
    let wanted: Vec<&str> = devices
        .outputs()
        .filter(is_wanted)
        .map(|device| device.id.as_str())
        .collect();
    if !wanted.is_empty() {
        verdict += &format!(
            " Rules will set {} again within 1h; `pinward hold` or `estop` prevents that.",
            wanted.join(", ")
        );
    }
    Outcome {
        ok,
        text: format!("{verdict}\n{}", states.text).trim_end().into(),
        ..states
    }
}

fn resumed(text: &str) -> Outcome {
    Outcome::done(text, json!({"ok": true, "estop": false, "reply": text}))
}

/// A reply to a command that has one action, with that action's verdict at the top for scripts.
pub(super) fn with_verdict(reply: Reply) -> Outcome {
    let mut outcome = Outcome::from(reply);
    for (key, value) in outcome.json["actions"][0]
        .as_object()
        .cloned()
        .unwrap_or_default()
    {
        outcome.json[key] = value;
    }
    outcome.json["ok"] = outcome.ok.into();
    outcome
}

fn readings<'a>(host: &Host, devices: impl Iterator<Item = &'a Device>) -> Outcome {
    let (gate, devices) = (&host.agent.controls.gate, devices.collect::<Vec<_>>());
    gate.freshen(&devices);
    let read: Vec<_> = devices
        .into_iter()
        .map(|device| (device, gate.read(device)))
        .collect();
    let width = read
        .iter()
        .map(|(device, _)| device.id.chars().count())
        .max()
        .unwrap_or(0);
    let line = |(device, reading): &(&Device, Reading)| {
        let guards = reading
            .guarding
            .guards
            .iter()
            .map(|guard| format!("\n{:width$}    guard: {}", "", guard.words()));
        format!(
            "{:width$}  {}{}",
            device.id,
            describe_reading(device, reading),
            guards.collect::<String>()
        )
    };
    let lines: Vec<String> = read.iter().map(line).collect();
    Outcome::done(
        lines.join("\n"),
        read.iter()
            .map(|(device, reading)| (device.id.as_str(), reading_json(device, reading)))
            .collect(),
    )
}

fn watch(host: &Host, cancel: Cancel, respond: Respond) {
    let tell = move |event: &Event| {
        headline(event, "terminal")
            .into_iter()
            .for_each(|text| respond(Update::Progress(Progress::Notice(text))))
    };
    if !host.is_daemon {
        // Raised while this very process started.
        host.bus.alerts().iter().for_each(|(alert, _)| tell(alert));
    }
    host.bus.listen(move |event| {
        tell(event);
        cancel.check().is_ok()
    });
}
