//! The thread that joins the engine to the gate. It starts with the first rule, and sleeps until there is news.

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::Duration;

use super::Rules;
use super::engine::{Engine, EngineAction, KeptLevel, LoadedRule, MissingValue};
use super::firing_writer::FiringWriter;
use super::missed::{self, SunWatch};
use super::rule_set::{RuleEntry, RuleSet};
use super::state::RuleState;
use crate::base::calendar;
use crate::base::clock::{Moment, unix_time};
use crate::base::sync::{lock, spawn, wait_while};
use crate::devices::{BarringRule, Device, Devices, OrderSource, Value};
use crate::events::{AlertCause, Bus, Event, News, RuleNews};
use crate::gate::Gate;
use crate::policy::{Role, Sender};
use crate::store::{Firing, PAUSE_KEY};

/// The most updates that wait for the thread. Beyond this they are dropped, and all values are read anew.
const MOST_WAITING: usize = 4096;
/// The wait between attempts to read the rules from a database that has failed.
const READ_AGAIN: Duration = Duration::from_secs(10);
/// The wait between looks at a calendar that is needed and not trusted.
const LOOK_AGAIN: Duration = Duration::from_secs(20);

/// What rules need of the layers above them. All calls are made on the rules' thread, and must not wait for long.
pub trait RuleExecutor: Send + Sync {
    /// Puts the question of the rule with the id `rule` to the agent, as `sender`, without waiting for the answer.
    fn ask(&self, rule: &str, sender: Sender, text: String);

    /// Starts `routine` as `sender`, without waiting for its end.
    fn run_routine(&self, sender: Sender, routine: &str);

    /// Writes to the audit log that a rule's order was refused.
    fn audit_refusal(&self, refusal: &News);
}

/// What has changed about one device.
enum DeviceUpdate {
    Value(Option<Value>),
    /// The guards of an output, or its hold.
    Guards,
}

/// What waits for the thread.
#[derive(Default)]
struct RunnerInbox {
    /// Each with its device's id.
    updates: Vec<(String, DeviceUpdate)>,
    /// The sorted ids of the devices that matter. `None` while the rules are being loaded, when any may.
    interests: Option<Vec<String>>,
    /// The rules have changed, or updates were dropped.
    reload: bool,
    /// The emergency stop may have been set or lifted.
    check_stop: bool,
    has_thread: bool,
}

/// Follows the rules in the daemon.
pub(super) struct Runner {
    rules: Weak<Rules>,
    gate: Arc<Gate>,
    bus: Bus,
    executor: Box<dyn RuleExecutor>,
    firing_writer: Arc<FiringWriter>,
    inbox: Mutex<RunnerInbox>,
    inbox_filled: Condvar,
    /// Never held while the gate is asked for a change.
    engine: Mutex<Engine>,
}

/// What only the thread uses.
struct ThreadState {
    /// A copy of the rules that the engine has.
    rule_set: RuleSet,
    /// The firings of an earlier process, sorted by rule id. Each is kept until the calendar can tell its true age.
    firings: Vec<(String, Firing)>,
    sun: SunWatch,
}

impl Rules {
    /// Starts following the rules. Only the daemon calls this.
    pub fn start(self: &Arc<Self>, gate: Arc<Gate>, bus: Bus, executor: Box<dyn RuleExecutor>) {
        self.enforce_in(&gate);
        let runner = Arc::new(Runner {
            rules: Arc::downgrade(self),
            gate,
            bus,
            executor,
            firing_writer: FiringWriter::new(self.store.clone()),
            inbox: Mutex::default(),
            inbox_filled: Condvar::new(),
            engine: Mutex::default(),
        });
        self.runner.get_or_init(|| runner).reload();
    }

    /// A rule that keeps the output `id` in its safe state now, and that the gate does not enforce itself.
    pub fn guard_of(&self, id: &str) -> Option<BarringRule> {
        lock(&self.runner.get()?.engine).guard_of(id)
    }

    /// The level that rules keep the output `id` at now.
    pub fn keeper_of(&self, id: &str) -> Option<KeptLevel> {
        lock(&self.runner.get()?.engine).keeper_of(id)
    }

    /// The unknown devices that hold rules back.
    pub fn held(&self) -> Vec<MissingValue> {
        match self.runner.get() {
            Some(runner) => lock(&runner.engine).held(Moment::now()),
            None => Vec::new(),
        }
    }
}

impl Runner {
    /// Has the thread load the rules again, and starts it if it is needed for the first time.
    pub fn reload(self: &Arc<Self>) {
        let Some(rules) = self.rules.upgrade() else {
            return;
        };
        let rule_set = rules.rule_set();
        let is_needed = !rule_set.has_stored_rules() || !rule_set.entries.is_empty();
        drop(rule_set);
        let mut inbox = lock(&self.inbox);
        inbox.reload = true;
        inbox.interests = None;
        self.inbox_filled.notify_one();
        if !is_needed || inbox.has_thread {
            return;
        }
        inbox.has_thread = true;
        drop(inbox);
        let runner = self.clone();
        if let Err(error) = spawn("rules", move || runner.run(&rules)) {
            self.bus.alert(
                AlertCause::Rule,
                format!("the rules cannot run: {error}; restart the daemon"),
            );
        }
    }

    pub fn states(&self) -> VecDeque<(String, RuleState)> {
        lock(&self.engine).states(Moment::now())
    }

    /// Queues what the thread has to know of `event`. This runs under the gate's lock, so it does no more than that.
    fn on_event(&self, event: &Event) {
        let (device, update) = match event {
            Event::State { device, value, .. } => (device, DeviceUpdate::Value(*value)),
            Event::Guard { device, .. } => (device, DeviceUpdate::Guards),
            Event::Alert {
                cause: AlertCause::Estop,
                ..
            }
            | Event::Notice { device: None, .. } => {
                lock(&self.inbox).check_stop = true;
                self.inbox_filled.notify_one();
                return;
            }
            _ => return,
        };
        let mut inbox = lock(&self.inbox);
        if let Some(interests) = &inbox.interests
            && interests.binary_search(device).is_err()
        {
            return;
        }
        if inbox.updates.len() == MOST_WAITING {
            inbox.updates = Vec::new();
            inbox.reload = true;
        } else {
            inbox.updates.push((device.clone(), update));
        }
        self.inbox_filled.notify_one();
    }

    fn run(self: Arc<Self>, rules: &Rules) {
        let listener = self.clone();
        self.bus.listen(move |event| {
            listener.on_event(event);
            true
        });
        let mut state = ThreadState {
            rule_set: rules.rule_set().clone(),
            firings: Vec::new(),
            sun: SunWatch::default(),
        };
        // The engine has none yet, so that the first load takes them all for new.
        state.rule_set.entries.clear();
        let mut wake: Option<Moment> = None;
        let mut resumes = self.gate.resumes();
        let mut read_at = Moment::now() + READ_AGAIN;
        let mut pauses_at: Option<Moment> = None;
        loop {
            let is_empty = |inbox: &mut RunnerInbox| {
                inbox.updates.is_empty() && !inbox.reload && !inbox.check_stop
            };
            let sleep = wake.map(|wake| wake.since(Moment::now()));
            let mut inbox = wait_while(&self.inbox_filled, lock(&self.inbox), sleep, is_empty);
            let updates = std::mem::take(&mut inbox.updates);
            let reload = std::mem::take(&mut inbox.reload);
            inbox.check_stop = false;
            drop(inbox);
            if self.gate.is_closed() {
                return;
            }
            for (id, update) in updates {
                self.apply(&id, update, &state.rule_set);
                self.carry_out(&state.rule_set);
            }
            if reload {
                self.load(rules, &mut state);
            }
            if reload || pauses_at.is_some_and(|at| at <= Moment::now()) {
                rules.end_pauses(&|id| self.firing_writer.save(format!("{PAUSE_KEY}{id}"), None));
                let wait = rules.rule_set().next_look_at_pauses();
                pauses_at = wait.map(|wait| Moment::now() + wait);
            }

            let needs_calendar = !state.firings.is_empty() || lock(&self.engine).needs_calendar();
            let unix = (needs_calendar && calendar::is_trusted()).then(unix_time);
            // The gate reads the calendar after we have, so its minute is never older than ours. Otherwise it could bar
            // an edge by a time window that has just ended.
            self.gate.look_at_calendar(OrderSource::Unattended);
            self.report_missed(&mut state, unix);

            let past = self.gate.past();
            let mut engine = lock(&self.engine);
            let now = Moment::now();
            // The gate does not tell when the calendar has dated the past after a power cut, so we look.
            let is_undated = past.undated_until.is_some_and(|end| end > now);
            engine.set_past(past, now);
            let earlier_resumes = std::mem::replace(&mut resumes, self.gate.resumes());
            if resumes != earlier_resumes {
                engine.resume(now);
            }
            let next_look = follow_calendar(&mut engine, &mut state, unix, now);
            engine.tick(now);
            drop(engine);
            self.carry_out(&state.rule_set);

            let lacks_stored_rules = !state.rule_set.has_stored_rules();
            if lacks_stored_rules && read_at <= now {
                rules.read_stored();
                read_at = now + READ_AGAIN;
            }
            let wakes = [
                lock(&self.engine).next_wake(),
                next_look,
                is_undated.then_some(now + LOOK_AGAIN),
                pauses_at,
                lacks_stored_rules.then_some(read_at),
            ];
            wake = wakes.into_iter().flatten().min();
        }
    }

    /// Tells the engine what has changed about the device `id`.
    fn apply(&self, id: &str, update: DeviceUpdate, rule_set: &RuleSet) {
        match update {
            DeviceUpdate::Guards => lock(&self.engine).retry(id),
            // A reload is under way. The rules that come with it read the value anew.
            DeviceUpdate::Value(_) if self.has_another_unit(id, rule_set) => {}
            DeviceUpdate::Value(value) => {
                let device = rule_set.settings.devices.by_id(id);
                let made_safe = device.is_some_and(|device| {
                    device.kind.is_output() && self.gate.view(device).made_safe
                });
                let past = self.gate.past();
                let mut engine = lock(&self.engine);
                engine.set_past(past, Moment::now());
                engine.observe(id, value, made_safe, Moment::now());
            }
        }
    }

    /// Gives the engine the present rules, and the present value of each device.
    fn load(&self, rules: &Rules, state: &mut ThreadState) {
        let present = rules.rule_set().clone();
        let earlier = std::mem::replace(&mut state.rule_set, present);
        if state.rule_set.has_stored_rules() {
            self.read_firings(rules, &earlier, state);
        }
        state.sun.has_new_rules = true;
        let ThreadState {
            rule_set, firings, ..
        } = state;
        self.report_broken(&earlier, rule_set);

        let last_fired = |id: &str| {
            let place = firings.binary_search_by(|(rule, _)| rule.as_str().cmp(id));
            firings.get(place.ok()?).map(|(_, firing)| firing.at)
        };
        let loaded = rule_set.working().map(|(id, rule)| LoadedRule {
            id: id.into(),
            rule: rule.clone(),
            fired: last_fired(id),
        });
        let read = |device: &Device| {
            let value = self.gate.read(device).value;
            value.filter(|_| !self.has_another_unit(&device.id, rule_set))
        };
        let mut engine = lock(&self.engine);
        engine.set_past(self.gate.past(), Moment::now());
        engine.load(
            rule_set.settings.devices.clone(),
            loaded.collect(),
            &read,
            Moment::now(),
        );
        let mut interests: Vec<String> = engine.interests().map(String::from).collect();
        interests.sort();
        let mut inbox = lock(&self.inbox);
        // If the rules have changed again meanwhile, any device may matter to the next load.
        inbox.interests = if inbox.reload { None } else { Some(interests) };
    }

    /// Reads the saved firings if there is a new rule, and forgets the sun times of rules that have gone, are
    /// paused or have a new text.
    fn read_firings(&self, rules: &Rules, earlier: &RuleSet, state: &mut ThreadState) {
        let ThreadState {
            rule_set,
            firings,
            sun,
        } = state;
        // A rule that comes back, from a backup or in the config, may have fired before.
        let known: BTreeSet<_> = earlier
            .working()
            .map(|(id, rule)| (id, &rule.text))
            .collect();
        if rule_set
            .working()
            .any(|(id, rule)| !known.contains(&(id, &rule.text)))
        {
            firings.clear();
            for (key, firing) in rules.store.firings().unwrap_or_default() {
                match (key.strip_prefix(missed::KEY), firing.unix) {
                    (Some(id), Some(unix)) => {
                        sun.accounted_for.entry(id.into()).or_insert(unix);
                    }
                    (Some(_), None) => {}
                    (None, _) => firings.push((key, firing)),
                }
            }
        }
        // If such a rule comes back, it has missed nothing meanwhile.
        sun.accounted_for.retain(|id, _| {
            let is_present = rule_set.find(id).is_some_and(|entry| {
                entry.pause.is_none() && earlier.find(id).is_none_or(|old| old.text == entry.text)
            });
            if !is_present {
                self.firing_writer
                    .save(format!("{}{id}", missed::KEY), None);
            }
            is_present
        });
    }

    /// Raises one alert for all the rules that are broken in `present`, and were not in the same way in `earlier`.
    fn report_broken(&self, earlier: &RuleSet, present: &RuleSet) {
        let broken = |entry: &RuleEntry| entry.broken(Some(&self.gate));
        let reported: Vec<_> = earlier.entries.iter().filter_map(broken).collect();
        let mut new = present
            .entries
            .iter()
            .filter_map(broken)
            .filter(|rule| !reported.contains(rule));
        if let Some(first) = new.next() {
            self.alert(RuleNews::Broken {
                first,
                more: new.count(),
            });
        }
    }

    fn alert(&self, news: RuleNews) {
        self.bus.emit(Event::Alert {
            cause: AlertCause::Rule,
            device: None,
            news: news.into(),
        });
    }

    /// Whether the gate has the device in another unit than the rules of `rule_set` were parsed for.
    fn has_another_unit(&self, id: &str, rule_set: &RuleSet) -> bool {
        let ours: &Devices = &rule_set.settings.devices;
        let gates = self.gate.devices();
        !std::ptr::eq(ours, &*gates)
            && ours
                .by_id(id)
                .zip(gates.by_id(id))
                .is_some_and(|(old, new)| old.unit != new.unit)
    }

    /// Reports each rule that has missed a time by the sun, after making safe what it would have. `unix` is `None`
    /// while the calendar is not trusted, or not needed.
    fn report_missed(&self, state: &mut ThreadState, unix: Option<i64>) {
        let ThreadState { rule_set, sun, .. } = state;
        let Some(unix) = unix else {
            sun.last_look = None;
            return;
        };
        let almanac = &rule_set.settings.almanac;
        let mut rules = rule_set.working().map(|(id, rule)| (id, &**rule));
        for update in sun.look(&mut rules, almanac, unix) {
            let id = update.rule;
            self.firing_writer
                .save(format!("{}{id}", missed::KEY), Some(Moment::now()));
            let (Some(at), Some(RuleEntry { rule: Ok(rule), .. })) =
                (update.missed, rule_set.find(&id))
            else {
                continue;
            };
            let mut made_safe = Vec::new();
            for (device, order) in missed::late_changes(rule, &rule_set.settings.devices) {
                let why = format!("rule {id}, late: {}", rule.text);
                if self.gate.set(device, &order, &why).is_ok() {
                    made_safe.push(device.id.clone());
                }
            }
            self.alert(RuleNews::Missed {
                rule: id,
                text: rule.text.clone(),
                at: almanac.zone.show(at),
                made_safe,
            });
        }
    }

    /// Does all that the engine wants done now.
    fn carry_out(&self, rule_set: &RuleSet) {
        loop {
            let action =
                lock(&self.engine).next_action(&|device| self.gate.view(device), Moment::now());
            match action {
                None => return,
                Some(EngineAction::Emit(event)) => {
                    if let Event::Refused { news, .. } = &event {
                        self.executor.audit_refusal(news);
                    }
                    self.bus.emit(event);
                }
                Some(EngineAction::Remember { rule, fired }) => {
                    self.firing_writer.save(rule, fired)
                }
                Some(EngineAction::Ask { rule, text }) => {
                    self.executor.ask(&rule, sender_of(&rule, rule_set), text);
                }
                Some(EngineAction::Run { rule, routine }) => {
                    self.executor
                        .run_routine(sender_of(&rule, rule_set), &routine);
                }
                Some(EngineAction::Set(order)) => {
                    let Some(device) = rule_set.settings.devices.get(order.device) else {
                        continue;
                    };
                    if order.after_saving {
                        self.firing_writer.wait_until_saved();
                    }
                    let result = self.gate.set(device, &order.order, &order.why);
                    lock(&self.engine).outcome(order, result, Moment::now());
                }
            }
        }
    }
}

/// A rule asks, and starts routines, with its author's rights. The config is the owner's.
fn sender_of(rule: &str, rule_set: &RuleSet) -> Sender {
    let author = rule_set.find(rule).and_then(|entry| entry.author.as_ref());
    let role = author.map_or(Role::Owner, |author| author.role);
    Sender::new("rule", Some(rule), role).to_bot(author.and_then(Sender::bot))
}

/// Tells the engine the time of day, and the true age of the firings of an earlier process. If the calendar still
/// matters, this gives when to look again: at the start of the next minute, which also notices a step of the calendar.
fn follow_calendar(
    engine: &mut Engine,
    state: &mut ThreadState,
    unix: Option<i64>,
    now: Moment,
) -> Option<Moment> {
    state.firings.retain(|(_, firing)| firing.unix.is_some());
    if !engine.needs_calendar() && state.firings.is_empty() {
        return None;
    }
    engine.set_day(
        unix.map(|unix| state.rule_set.settings.almanac.day(unix)),
        now,
    );
    let Some(unix) = unix else {
        return Some(now + LOOK_AGAIN);
    };
    // The time spent powered off counts towards a cooldown only now that the calendar can tell it. Both times are in
    // whole seconds, so two are taken off, and no cooldown ends early.
    for (id, firing) in std::mem::take(&mut state.firings) {
        let age_s = firing
            .unix
            .and_then(|then| u64::try_from(unix - then - 2).ok());
        let fired = now - Duration::from_secs(age_s.unwrap_or(0));
        engine.backdate(&id, firing.at, fired, now);
    }
    let rest_of_minute = Duration::from_secs(60 - unix_time().rem_euclid(60).unsigned_abs());
    engine.needs_calendar().then_some(now + rest_of_minute)
}
