//! The thread that joins the engine to the gate. It starts with the first rule, and sleeps until there is news.

use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::Duration;

use serde_json::{Map, Value as Json};

use super::Rules;
use super::engine::{Engine, EngineAction, KeptLevel, LoadedRule, MissingValue};
use super::firing_writer::FiringWriter;
use super::missed::{self, Account, SunWatch};
use super::rule_set::{RuleEntry, RuleSet};
use crate::base::calendar;
use crate::base::clock::{Moment, unix_time};
use crate::base::sync::{lock, spawn, wait_while};
use crate::devices::{Device, Devices, OrderSource, Value};
use crate::events::AlertCause;
use crate::events::{Bus, Event};
use crate::gate::Gate;
use crate::policy::{Role, Sender, audit};
use crate::store::Firing;

/// Beyond this the changes are dropped, and all values are read anew.
const MOST_WAITING: usize = 4096;
/// Between attempts to read the rules from a database that has failed.
const READ_AGAIN: Duration = Duration::from_secs(10);

/// Puts a rule's question to the agent, as that sender. It must not block.
pub type AskAgent = Box<dyn Fn(&str, Sender, String) + Send + Sync>;

enum DeviceNews {
    Value(Option<Value>),
    /// Those of an output, or its hold.
    Guards,
}

#[derive(Default)]
struct Inbox {
    changes: Vec<(String, DeviceNews)>,
    /// Sorted. `None` while the rules are being loaded, when anything may matter.
    interests: Option<Vec<String>>,
    reload: bool,
    /// The emergency stop may have been set or lifted.
    stirred: bool,
    has_thread: bool,
}

pub(super) struct Runner {
    rules: Weak<Rules>,
    gate: Arc<Gate>,
    bus: Bus,
    ask: AskAgent,
    firing_writer: Arc<FiringWriter>,
    inbox: Mutex<Inbox>,
    news: Condvar,
    /// Never held while the gate is asked for a change.
    engine: Mutex<Engine>,
    me: Weak<Self>,
}

impl Rules {
    /// For the daemon.
    pub fn start(self: &Arc<Self>, gate: Arc<Gate>, bus: Bus, ask: AskAgent) {
        self.enforce_in(&gate);
        let (rules, firing_writer) = (Arc::downgrade(self), FiringWriter::new(self.store.clone()));
        let (inbox, news, engine) = Default::default();
        let runner = Arc::new_cyclic(|me| Runner {
            rules,
            gate,
            bus,
            ask,
            firing_writer,
            inbox,
            news,
            engine,
            me: me.clone(),
        });
        self.runner.get_or_init(|| runner).reload();
    }

    /// Names the rule that keeps the output `id` in its safe state now.
    pub fn guard_of(&self, id: &str) -> Option<String> {
        lock(&self.runner.get()?.engine).guard_of(id)
    }

    /// The rule that keeps the output `id` at some level now.
    pub fn keeper_of(&self, id: &str) -> Option<KeptLevel> {
        lock(&self.runner.get()?.engine).keeper_of(id)
    }

    /// The unknown devices that hold rules back.
    pub fn held(&self) -> Vec<MissingValue> {
        self.runner
            .get()
            .map(|runner| lock(&runner.engine).held(Moment::now()))
            .unwrap_or_default()
    }
}

impl Runner {
    pub fn reload(&self) {
        let (Some(rules), Some(runner)) = (self.rules.upgrade(), self.me.upgrade()) else {
            return;
        };
        let rule_set = rules.rule_set();
        let is_needed = !rule_set.has_stored_rules() || !rule_set.entries.is_empty();
        drop(rule_set);
        let mut inbox = lock(&self.inbox);
        (inbox.reload, inbox.interests) = (true, None);
        self.news.notify_one();
        if is_needed && !std::mem::replace(&mut inbox.has_thread, true) {
            drop(inbox);
            if let Err(error) = spawn("rules", move || runner.run(&rules)) {
                self.bus.alert(
                    AlertCause::Rule,
                    format!("the rules cannot run: {error}; restart the daemon"),
                );
            }
        }
    }

    pub fn states(&self) -> Map<String, Json> {
        lock(&self.engine).states(Moment::now())
    }

    /// Under the gate's lock.
    fn hear(&self, event: &Event) {
        let mut inbox = lock(&self.inbox);
        match event {
            Event::State { device, .. } | Event::Guard { device, .. }
                if inbox
                    .interests
                    .as_ref()
                    .is_some_and(|ids| ids.binary_search(device).is_err()) =>
            {
                return;
            }
            Event::State { .. } | Event::Guard { .. } if inbox.changes.len() == MOST_WAITING => {
                (inbox.changes, inbox.reload) = (vec![], true)
            }
            Event::State { device, value } => inbox
                .changes
                .push((device.clone(), DeviceNews::Value(*value))),
            Event::Guard { device, .. } => inbox.changes.push((device.clone(), DeviceNews::Guards)),
            Event::Alert {
                cause: AlertCause::Estop,
                ..
            }
            | Event::Notice { device: None, .. } => inbox.stirred = true,
            _ => return,
        }
        self.news.notify_one();
    }

    fn run(self: Arc<Self>, rules: &Rules) {
        let listener = self.clone();
        self.bus.listen(move |event| {
            listener.hear(event);
            true
        });
        let (mut rule_set, mut firings) = (
            RuleSet {
                entries: Vec::new(),
                ..rules.rule_set().clone()
            },
            Vec::new(),
        );
        let (mut wake, mut resumes, mut read_at) = (
            None::<Moment>,
            self.gate.resumes(),
            Moment::now() + READ_AGAIN,
        );
        let mut sun = SunWatch::default();
        loop {
            let is_quiet =
                |inbox: &mut Inbox| inbox.changes.is_empty() && !inbox.reload && !inbox.stirred;
            let sleep = wake.map(|wake| wake.since(Moment::now()));
            let mut inbox = wait_while(&self.news, lock(&self.inbox), sleep, is_quiet);
            let (changes, reload) = (
                std::mem::take(&mut inbox.changes),
                std::mem::take(&mut inbox.reload),
            );
            inbox.stirred = false;
            drop(inbox);
            if self.gate.is_closed() {
                return;
            }
            for (id, change) in changes {
                match change {
                    DeviceNews::Guards => lock(&self.engine).retry(&id),
                    // A reload is under way. The rules that come with it read the value anew.
                    DeviceNews::Value(_) if self.has_another_unit(&id, &rule_set) => {}
                    DeviceNews::Value(value) => {
                        let output = rule_set
                            .settings
                            .devices
                            .by_id(&id)
                            .filter(|device| device.kind.is_output());
                        let made_safe =
                            output.is_some_and(|output| self.gate.view(output).made_safe);
                        lock(&self.engine).observe(&id, value, made_safe, Moment::now());
                    }
                }
                self.carry_out(&rule_set);
            }
            if reload {
                rule_set = self.load(rules, &rule_set, &mut firings, &mut sun);
            }
            // The gate looks after us, so that it never bars an edge by a minute that has passed.
            let unix = (!firings.is_empty() || lock(&self.engine).needs_calendar())
                .then(trusted_time)
                .flatten();
            self.gate.look_at_calendar(OrderSource::Unattended);
            self.report_missed(&mut sun, &rule_set, unix);
            let (mut engine, now, earlier) = (lock(&self.engine), Moment::now(), resumes);
            resumes = self.gate.resumes();
            if resumes != earlier {
                engine.resume(now);
            }
            let next_minute = follow_calendar(&mut engine, &rule_set, &mut firings, unix, now);
            engine.tick(now);
            drop(engine);
            self.carry_out(&rule_set);
            if !rule_set.has_stored_rules() && read_at <= now {
                rules.read_stored();
                read_at = now + READ_AGAIN;
            }
            let retry = (!rule_set.has_stored_rules()).then_some(read_at);
            wake = [lock(&self.engine).next_wake(), next_minute, retry]
                .into_iter()
                .flatten()
                .min();
        }
    }

    fn load(
        &self,
        rules: &Rules,
        earlier: &RuleSet,
        firings: &mut Vec<(String, Firing)>,
        sun: &mut SunWatch,
    ) -> RuleSet {
        let rule_set = rules.rule_set().clone();
        // A rule that comes back, from a backup or in the config, may have fired before.
        let known: std::collections::BTreeSet<_> = earlier
            .working()
            .map(|(id, rule)| (id, &rule.text))
            .collect();
        if rule_set.has_stored_rules()
            && rule_set
                .working()
                .any(|(id, rule)| !known.contains(&(id, &rule.text)))
        {
            *firings = rules.store.firings().unwrap_or_default();
            for (key, firing) in firings.extract_if(.., |(key, _)| key.starts_with(missed::KEY)) {
                if let Some((id, unix)) = key.strip_prefix(missed::KEY).zip(firing.unix) {
                    sun.accounted_for.entry(id.into()).or_insert(unix);
                }
            }
        }
        // A rule that has gone, and comes back, has missed nothing meanwhile.
        let is_gone = |id: &str| {
            rule_set.has_stored_rules() && rule_set.entries.iter().all(|entry| entry.id != id)
        };
        for id in sun.accounted_for.keys().filter(|id| is_gone(id)) {
            self.firing_writer
                .save(format!("{}{id}", missed::KEY), None);
        }
        sun.accounted_for.retain(|id, _| !is_gone(id));
        sun.has_new_rules = true;
        let problem = |entry: &RuleEntry| entry.problem(Some(&self.gate));
        let told: Vec<String> = earlier.entries.iter().filter_map(problem).collect();
        let mut broken = rule_set
            .entries
            .iter()
            .filter_map(problem)
            .filter(|problem| !told.contains(problem));
        if let Some(first) = broken.next() {
            let more = Some(broken.count())
                .filter(|more| *more > 0)
                .map(|more| format!(" ({more} more like it)"));
            self.bus
                .alert(AlertCause::Rule, first + &more.unwrap_or_default());
        }
        let firing_of = |id: &str| {
            firings.get(
                firings
                    .binary_search_by(|(rule, _)| rule.as_str().cmp(id))
                    .ok()?,
            )
        };
        let loaded = |(id, rule): (&str, &Arc<_>)| LoadedRule {
            id: id.into(),
            rule: Arc::clone(rule),
            fired: firing_of(id).map(|(_, firing)| firing.at),
        };
        let (mut engine, devices) = (lock(&self.engine), rule_set.settings.devices.clone());
        let read = |device: &Device| {
            self.gate
                .read(device)
                .value
                .filter(|_| !self.has_another_unit(&device.id, &rule_set))
        };
        engine.load(
            devices,
            rule_set.working().map(loaded).collect(),
            &read,
            Moment::now(),
        );
        let mut interests: Vec<String> = engine.interests().map(String::from).collect();
        interests.sort();
        let mut inbox = lock(&self.inbox);
        inbox.interests = (!inbox.reload).then_some(interests);
        drop((inbox, engine));
        rule_set
    }

    /// Whether the gate has the device in another unit than the rules of `book` were read for.
    fn has_another_unit(&self, id: &str, rule_set: &RuleSet) -> bool {
        let (ours, gates): (&Devices, _) = (&rule_set.settings.devices, self.gate.devices());
        !std::ptr::eq(ours, &*gates)
            && ours
                .by_id(id)
                .zip(gates.by_id(id))
                .is_some_and(|(old, new)| old.unit != new.unit)
    }

    /// `unix` is `None` while the calendar is not trusted, or not needed.
    fn report_missed(&self, sun: &mut SunWatch, rule_set: &RuleSet, unix: Option<i64>) {
        let Some(unix) = unix else {
            return sun.last_look = None;
        };
        let almanac = &rule_set.settings.almanac;
        for Account { rule, missed } in sun.look(
            &mut rule_set.working().map(|(id, rule)| (id, &**rule)),
            almanac,
            unix,
        ) {
            self.firing_writer
                .save(format!("{}{rule}", missed::KEY), Some(Moment::now()));
            let Some((at, (_, missed))) =
                missed.zip(rule_set.working().find(|(id, _)| *id == rule))
            else {
                continue;
            };
            let (text, at) = (&missed.text, almanac.zone.show(at));
            let made_safe: Vec<&str> = missed::late_changes(missed, &rule_set.settings.devices)
                .filter(|(device, order)| {
                    self.gate
                        .set(device, order, &format!("rule {rule}, late: {text}"))
                        .is_ok()
                })
                .map(|(device, _)| device.id.as_str())
                .collect();
            let why = "the daemon was not running, or the clock jumped or was not trusted";
            let sequel = match made_safe.join(", ") {
                none if none.is_empty() => "It was not run late.".into(),
                outputs => format!("It has now made {outputs} safe, and done nothing else."),
            };
            self.bus.alert(
                AlertCause::Rule,
                format!("Rule {rule} ({text}) missed its time, {at}: {why}. {sequel}"),
            );
        }
    }

    fn carry_out(&self, rule_set: &RuleSet) {
        loop {
            let action =
                lock(&self.engine).next_action(&|device| self.gate.view(device), Moment::now());
            match action {
                None => return,
                Some(EngineAction::Tell(event)) => {
                    if let Event::Refused { news, .. } = &event {
                        let reason = crate::messages::Words::words(news);
                        audit::record(audit::Kind::Refusal, "a rule", &reason);
                    }
                    self.bus.emit(event);
                }
                Some(EngineAction::Remember { rule, fired }) => {
                    self.firing_writer.save(rule, fired)
                }
                Some(EngineAction::Ask { rule, text }) => {
                    let author = rule_set
                        .entries
                        .iter()
                        .find(|entry| entry.id == rule)
                        .and_then(|it| it.author.as_ref());
                    let role = author.map_or(Role::Owner, |author| author.role);
                    let sender =
                        Sender::new("rule", Some(&rule), role).to_bot(author.and_then(Sender::bot));
                    (self.ask)(&rule, sender, text);
                }
                Some(EngineAction::Set(job)) => {
                    let Some(device) = rule_set.settings.devices.get(job.device) else {
                        continue;
                    };
                    if job.after_saving {
                        self.firing_writer.settle();
                    }
                    let result = self.gate.set(device, &job.order, &job.why);
                    lock(&self.engine).outcome(job, result, Moment::now());
                }
            }
        }
    }
}

fn trusted_time() -> Option<i64> {
    calendar::is_trusted().then(unix_time)
}

/// Gives the start of the next minute, if the calendar matters. Looking then also notices when it has been stepped.
fn follow_calendar(
    engine: &mut Engine,
    rule_set: &RuleSet,
    firings: &mut Vec<(String, Firing)>,
    unix: Option<i64>,
    now: Moment,
) -> Option<Moment> {
    firings.retain(|(_, firing)| firing.unix.is_some());
    if !engine.needs_calendar() && firings.is_empty() {
        return None;
    }
    engine.set_day(unix.map(|unix| rule_set.settings.almanac.day(unix)), now);
    // The time spent powered off counts towards a cooldown only once the calendar can tell it. Its seconds are whole.
    for (id, firing) in unix.map(|_| std::mem::take(firings)).unwrap_or_default() {
        let age_s = unix
            .zip(firing.unix)
            .and_then(|(now, then)| u64::try_from(now - then - 2).ok());
        engine.backdate(
            &id,
            firing.at,
            now - Duration::from_secs(age_s.unwrap_or(0)),
            now,
        );
    }
    let wait_s = if unix.is_some() {
        60 - unix_time().rem_euclid(60).unsigned_abs()
    } else {
        20
    };
    Some(now + Duration::from_secs(wait_s))
        .filter(|_| engine.needs_calendar() || !firings.is_empty())
}
