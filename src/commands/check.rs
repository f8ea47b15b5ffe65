//! `check`: whether all is well. It gathers what the gate, the automation and the daemon already know.

use super::context::RequestContext;
use super::error::Error;
use super::executor::Executor;
use super::response::{Readings, Report, Response};
use super::rows;
use crate::automation::rules::{ListedRule, ObstacleKind, RuleAction, RuleState};
use crate::automation::schedules::{ScheduleState, ScheduleWarning};
use crate::devices::{Behaviour, Device, Observation, Reading, Refusal, Value};
use crate::events::{Ending, RoutineState, StepNews};
use crate::gate::Gate;
use crate::messages::verdict::{Finding, Verdict};
use crate::store::RunStatus;

/// A supply is nearly used up at this percentage.
const NEARLY_EMPTY: f64 = 10.0;
/// A climate is far from its setpoint at so many times its band.
const FAR_IN_BANDS: f64 = 4.0;
/// An input of one of these classes is on when something is wrong. They are Home Assistant's.
const ALARM_CLASSES: [&str; 8] = [
    "battery",
    "carbon_monoxide",
    "gas",
    "moisture",
    "problem",
    "safety",
    "smoke",
    "tamper",
];

impl Report for Verdict {}

pub fn run(executor: &Executor, context: &RequestContext) -> Result<Response, Error> {
    let gate = executor.gate()?;
    executor.enforce_rules();
    let devices = gate.devices();
    let readings = Readings::fresh(gate, &devices, &devices.iter().collect::<Vec<_>>());
    let agent = executor.agent().ok();
    let is_supply = |device: &Device| agent.as_ref().is_some_and(|agent| agent.is_supply(device));
    let mut verdict = Verdict {
        devices: devices.len(),
        ..Verdict::default()
    };
    if gate.is_stopped() {
        verdict.findings.push(Finding::Stopped);
    }
    for (device, reading) in readings.iter() {
        verdict
            .findings
            .extend(of_value(gate, device, reading, &is_supply));
        verdict.findings.extend(of_guards(device, reading));
    }

    // Whoever may not list a part is still not told that all is well with it.
    let parts: [(_, Examination); 4] = [
        (&rows::ListRules, rules),
        (&rows::ListSchedules, schedules),
        (&rows::ListRoutines, routines),
        (&rows::Status, daemon),
    ];
    let mut has_hidden = false;
    for (row, examine) in parts {
        let known = verdict.findings.len();
        examine(executor, &mut verdict);
        if executor.authorise(context, row).is_err() {
            has_hidden |= verdict
                .findings
                .drain(known..)
                .any(|finding| finding.is_problem());
        }
    }
    verdict
        .findings
        .extend(has_hidden.then_some(Finding::Hidden));
    Ok(Response::report(verdict))
}

/// Adds what there is to say about one part of Pinward.
type Examination = fn(&Executor, &mut Verdict);

/// What is wrong with the device's value, if anything.
fn of_value(
    gate: &Gate,
    device: &Device,
    reading: &Reading,
    is_supply: &dyn Fn(&Device) -> bool,
) -> Option<Finding> {
    let title = device.title();
    match (reading.value, &device.behaviour) {
        // Its counter's own line says that.
        (None, Behaviour::CounterFigure { .. }) => None,
        (None, _) => Some(Finding::Unknown(title, reading.problem.clone())),
        (Some(Value::Number(setpoint)), Behaviour::Climate(climate)) => {
            let devices = gate.devices();
            let sensor = devices.get(climate.sensor)?;
            let Some(measured) = gate.read(sensor).value else {
                return Some(Finding::Blind(title, sensor.title()));
            };
            // A frost guard is not at fault on a warm day.
            let error = measured.number()? - setpoint;
            let remedy = if error < 0.0 {
                climate.heat
            } else {
                climate.cool
            };
            (remedy.is_some() && error.abs() > FAR_IN_BANDS * climate.band).then(|| {
                Finding::FarFromSetpoint {
                    title,
                    measured: sensor.show(measured),
                    setpoint: device.show(Value::Number(setpoint)),
                }
            })
        }
        (Some(value @ Value::Number(..=NEARLY_EMPTY)), _)
            if device.kind.is_sampled() && device.unit == "%" && is_supply(device) =>
        {
            Some(Finding::NearlyEmpty(title, device.show(value)))
        }
        (Some(Value::On), _)
            if device.kind.is_watched() && ALARM_CLASSES.contains(&device.class.as_str()) =>
        {
            Some(Finding::Alarm(title))
        }
        _ => None,
    }
}

/// What stands in the output's way, if anything.
fn of_guards(device: &Device, reading: &Reading) -> Option<Finding> {
    let guarding = &reading.guarding;
    let held = || Some(Finding::Held(device.title(), guarding.held?));
    let refusal = match guarding.blocked.as_deref() {
        // That output has a line of its own, or only rests.
        None | Some(Refusal::OfOutput(..)) => return held(),
        Some(refusal) => refusal,
    };
    // A rule, or a guard that goes by the time of day, bars an output as a matter of course.
    let is_problem = match refusal {
        Refusal::OnlyWhile { observed, wait, .. } => {
            wait.is_none()
                && observed.iter().any(|it| {
                    matches!(it, Observation::Value { .. } | Observation::ClockNotTrusted)
                })
        }
        Refusal::Ruled { .. } => false,
        _ => true,
    };
    Some(Finding::Barred {
        title: device.title(),
        refusal: refusal.clone(),
        held: guarding.held,
        is_problem,
    })
}

/// Rules that are broken, or that cannot be read, are among the daemon's problems.
fn rules(executor: &Executor, verdict: &mut Verdict) {
    let Ok(list) = executor.parts.rules.list() else {
        return;
    };
    verdict.rules = list.rules.len();
    for ListedRule {
        id,
        text,
        description,
        state,
        ..
    } in list.rules
    {
        let alerts = description.is_some_and(|it| {
            let is_alert = |action: &RuleAction| matches!(action, RuleAction::Notify(..));
            it.rule.then.iter().any(is_alert)
        });
        let finding = match &state {
            RuleState::NoDaemon => Finding::NoDaemon,
            RuleState::Active { .. } | RuleState::Waiting(_) if alerts => {
                Finding::Alerting { id, text }
            }
            RuleState::Paused(_) => Finding::RuleStuck { id, state },
            RuleState::Waiting(obstacle)
                if matches!(obstacle.kind, ObstacleKind::Failed { .. }) =>
            {
                Finding::RuleStuck { id, state }
            }
            _ => continue,
        };
        verdict.add(finding);
    }
}

fn schedules(executor: &Executor, verdict: &mut Verdict) {
    let Ok(views) = executor.scheduler().map(|scheduler| scheduler.views(None)) else {
        return;
    };
    for view in views.unwrap_or_default() {
        if matches!(view.state, ScheduleState::Paused | ScheduleState::Finished) {
            continue;
        }
        verdict.schedules += 1;
        let id = view.schedule.id;
        let has_failed = view
            .schedule
            .last
            .is_some_and(|last| last.status == RunStatus::Failed);
        let lacks_device = view
            .warnings
            .iter()
            .any(|it| matches!(it, ScheduleWarning::DeviceGone(_)));
        if !executor.parts.is_daemon {
            verdict.add(Finding::NoDaemon);
        } else if has_failed || lacks_device {
            verdict.add(Finding::ScheduleFails(id));
        } else if view.state == ScheduleState::Held {
            verdict.add(Finding::ClockNotTrusted);
        }
    }
}

fn routines(executor: &Executor, verdict: &mut Verdict) {
    for view in executor.routines().map(|it| it.list()).unwrap_or_default() {
        verdict.routines += 1;
        match (view.run, view.last) {
            (Some(run), _) if run.state == RoutineState::Waiting => {
                verdict.add(Finding::RoutineWaits(view.routine.name.clone()))
            }
            (None, Some(news))
                if matches!(
                    news.what,
                    StepNews::Ended {
                        ending: Ending::Failed(_),
                        ..
                    }
                ) =>
            {
                verdict.add(Finding::RoutineFailed(news))
            }
            _ => {}
        }
    }
}

/// Boards and brokers that are away, a failing database, a broken config.
fn daemon(executor: &Executor, verdict: &mut Verdict) {
    let problems = executor.daemon_problems().into_iter();
    verdict.findings.extend(problems.map(Finding::OfDaemon));
}
