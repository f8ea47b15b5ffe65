//! The claimed pins, each with at most one order waiting. It does no I/O and reads no clock.

use std::time::Instant;

use pinward_wire::{MAX_LEVEL, Request};

use super::counters::RemoteTotal;
use super::requests::{self, Problem};
use crate::hardware::pins::{Pin, PinReport, PinSetup};

/// A level that an output is to be driven at, from when it is asked for until the firmware confirms it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DriveOrder {
    pub pin: u8,
    pub level: u8,
    pub is_safe: bool,
    pub ends: Option<Instant>,
    /// Counts the link's orders from 1.
    pub serial: u64,
}

/// How far a raw pin has got on its way from being borrowed to being put back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Loan {
    Held {
        was_driven: bool,
    },
    /// It becomes undriven once it is back at the level that it was found at.
    Ending,
    /// It is claimed as an input, and nobody is told of its level.
    Ended,
}

/// One pin that the firmware has been given, or is to be given, and what is known of its level.
#[derive(Clone, Debug)]
pub struct ClaimedPin {
    pub name: String,
    pub claim: Request,
    pub pin: u8,
    active_low: bool,
    /// `None` for an input or a counter.
    safe: Option<u8>,
    /// The firmware has it, in this session.
    pub claimed: bool,
    /// Kept until the firmware has confirmed it.
    order: Option<DriveOrder>,
    /// How often in a row an order has gone unanswered.
    misses: u8,
    /// How many orders to leave the safe level were ended before they were confirmed.
    overtaken: u64,
    /// How the last order ended.
    outcome: Result<(), Problem>,
    /// The last level that the firmware confirmed; `None` while a later one may have got through.
    level: Option<u8>,
    /// What an input was last reported as.
    on: Option<bool>,
    /// `None` for a device's pin.
    loan: Option<Loan>,
    /// `None` unless it is a counter.
    counter: Option<RemoteTotal>,
}

impl ClaimedPin {
    pub fn new(setup: PinSetup) -> Result<Self, Problem> {
        let (pin, claim) = (requests::number(&setup.pin)?, requests::claim(&setup)?);
        let safe = if let Request::ClaimOutput { output, .. } = claim {
            Some(output.safe)
        } else {
            None
        };
        let counter = matches!(claim, Request::ClaimCounter { .. }).then(RemoteTotal::default);
        let PinSetup {
            pin: Pin { name, .. },
            active_low,
            ..
        } = setup;

        Ok(Self {
            name,
            claim,
            pin,
            active_low,
            safe,
            claimed: false,
            order: None,
            misses: 0,
            overtaken: 0,
            outcome: Ok(()),
            level: safe,
            on: None,
            loan: None,
            counter,
        })
    }

    fn is_input(&self) -> bool {
        self.safe.is_none() && self.loan.is_none() && !self.is_counter()
    }

    pub fn is_counter(&self) -> bool {
        self.counter.is_some()
    }

    /// Makes a counter go on from the last total that was heard. The claim carries that total for a firmware that has
    /// restarted, so the next total can be compared with it whether or not the firmware has.
    fn carry_over(&mut self, earlier: Option<&RemoteTotal>) {
        if let (Request::ClaimCounter { total, .. }, Some(earlier)) = (&mut self.claim, earlier) {
            *total = earlier.total.unwrap_or(0);
            self.counter = Some(earlier.carried_over());
        }
    }

    fn stop_driving(&mut self) {
        self.claim = requests::let_go(self.pin);
        self.safe = None;
        self.level = None;
        self.claimed = false;
        self.loan = Some(Loan::Ended);
    }
}

/// All the claimed pins of one microcontroller.
#[derive(Default)]
pub struct ClaimedPins {
    entries: Vec<ClaimedPin>,
    serial: u64,
}

impl ClaimedPins {
    pub fn insert(&mut self, mut entry: ClaimedPin) {
        entry.carry_over(
            self.numbered(entry.pin)
                .and_then(|earlier| earlier.counter.as_ref()),
        );
        self.entries
            .retain(|other| other.pin != entry.pin && other.name != entry.name);
        self.entries.push(entry);
    }

    fn named(&self, name: &str) -> Option<&ClaimedPin> {
        self.entries.iter().find(|entry| entry.name == name)
    }

    fn numbered(&mut self, pin: u8) -> Option<&mut ClaimedPin> {
        self.entries.iter_mut().find(|entry| entry.pin == pin)
    }

    pub fn name(&mut self, pin: u8) -> String {
        self.numbered(pin)
            .map_or_else(|| pin.to_string(), |entry| entry.name.clone())
    }

    /// `None` unless it is an output.
    pub fn safe_level(&self, name: &str) -> Option<u8> {
        self.named(name)?.safe
    }

    /// Whether a raw pin that is still held was found high.
    pub fn borrowed(&self, name: &str) -> Option<bool> {
        let entry = self
            .named(name)
            .filter(|entry| matches!(entry.loan, Some(Loan::Held { .. })))?;
        Some(entry.safe > Some(0))
    }

    /// Whether it is an output, and is to stay one.
    pub fn is_driven(&self, name: &str) -> bool {
        self.named(name)
            .is_some_and(|entry| entry.safe.is_some() && entry.loan.is_none())
    }

    pub fn mark_borrowed(&mut self, name: &str, was_driven: bool) {
        if let Some(entry) = self.entries.iter_mut().find(|entry| entry.name == name) {
            entry.loan = Some(Loan::Held { was_driven });
        }
    }

    /// Ends the use of a raw pin. It is first driven at the level that it was found at, because a wire with no resistor
    /// keeps the last level that it was given.
    pub fn put_back(&mut self, name: &str) {
        let Some(entry) = self.entries.iter_mut().find(|entry| entry.name == name) else {
            return;
        };
        let (Some(Loan::Held { was_driven }), Some(safe)) = (entry.loan, entry.safe) else {
            return;
        };
        if !was_driven {
            entry.loan = Some(Loan::Ending);
        }
        self.order(name, safe, None);
    }

    /// Asks for a level, in place of any order that is waiting.
    pub fn order(&mut self, name: &str, level: u8, ends: Option<Instant>) {
        let Some(entry) = self.entries.iter_mut().find(|entry| entry.name == name) else {
            return;
        };
        self.serial += 1;
        let level = level.min(MAX_LEVEL);
        let is_safe = entry.safe == Some(level);
        if is_safe && entry.order.is_some_and(|waiting| !waiting.is_safe) {
            entry.overtaken += 1;
        }
        entry.order = Some(DriveOrder {
            pin: entry.pin,
            level,
            is_safe,
            ends: ends.filter(|_| !is_safe),
            serial: self.serial,
        });
        entry.outcome = Ok(());
    }

    /// Counts a safe order to a board that is away as done, because the pin's next claim makes it safe.
    pub fn forget_order(&mut self, name: &str) {
        self.entries
            .iter_mut()
            .filter(|entry| entry.name == name)
            .for_each(|entry| entry.outcome = Ok(()));
    }

    /// How the pin's last order ended. `None` while that is waiting, or a raw pin is being put back.
    pub fn outcome(&self, name: &str) -> Option<Result<(), Problem>> {
        let Some(entry) = self.named(name) else {
            return Some(Err("it is not set up"));
        };
        let is_waiting = entry.order.is_some() || entry.loan == Some(Loan::Ended) && !entry.claimed;
        (!is_waiting).then_some(entry.outcome)
    }

    pub fn overtaken(&self, name: &str) -> u64 {
        self.named(name).map_or(0, |entry| entry.overtaken)
    }

    pub fn orders(&self) -> impl Iterator<Item = DriveOrder> {
        self.entries.iter().filter_map(|entry| entry.order)
    }

    /// Safe orders go first and the rest in turn, so of two interlocked outputs one is off before the other is on.
    /// An order whose time is over becomes a safe one.
    pub fn next_order(&mut self, now: Instant) -> Option<DriveOrder> {
        for entry in &mut self.entries {
            let overdue = entry
                .order
                .filter(|order| order.ends.is_some_and(|ends| ends <= now));
            if let (Some(order), Some(level)) = (overdue, entry.safe) {
                self.serial += 1;
                entry.order = Some(DriveOrder {
                    level,
                    is_safe: true,
                    ends: None,
                    serial: self.serial,
                    ..order
                });
                entry.outcome =
                    Err("its time was over before the board confirmed it; check the cable");
            }
        }
        self.orders()
            .min_by_key(|order| (!order.is_safe, order.serial))
    }

    pub fn confirmed(&mut self, order: DriveOrder) {
        let Some(entry) = self.numbered(order.pin) else {
            return;
        };
        if entry
            .order
            .is_some_and(|waiting| waiting.serial == order.serial)
        {
            entry.order = None;
        }
        entry.level = Some(order.level);
        entry.misses = 0;
        if entry.loan == Some(Loan::Ending) && entry.order.is_none() {
            entry.stop_driving();
        }
    }

    /// Takes the level that was read back after `order` went unanswered, and returns the misses in a row.
    pub fn read_back(&mut self, order: DriveOrder, found: Option<u8>) -> u8 {
        let Some(entry) = self.numbered(order.pin) else {
            return 0;
        };
        let before = entry.level.take();
        // An order that only changes the time leaves no trace in the level, so it is sent again.
        if found == Some(order.level)
            && (order.is_safe || before.is_some_and(|before| before != order.level))
        {
            self.confirmed(order);
            return 0;
        }
        entry.misses += 1;
        entry.misses
    }

    /// The next pin that the firmware must be given. Outputs come first, because they float until they are claimed.
    /// Counters come last.
    pub fn unclaimed(&self) -> Option<&ClaimedPin> {
        self.entries
            .iter()
            .filter(|entry| !entry.claimed)
            .min_by_key(|entry| (entry.safe.is_none(), entry.is_counter()))
    }

    /// Notes that the firmware has taken `claim`. It has no effect if the pin was given another setup meanwhile.
    pub fn mark_claimed(&mut self, claim: &Request) {
        self.entries
            .iter_mut()
            .filter(|entry| entry.claim == *claim)
            .for_each(|entry| entry.claimed = true);
    }

    /// The changes among the inputs. `high` gives a pin's electrical level, if there is news of it.
    pub fn note_levels(&mut self, high: &dyn Fn(u8) -> Option<bool>) -> Vec<PinReport> {
        let mut changes = Vec::new();
        for entry in self.entries.iter_mut().filter(|entry| entry.is_input()) {
            let on = high(entry.pin).map(|high| high != entry.active_low);
            if on.is_some() && on != entry.on {
                entry.on = on;
                changes.push(PinReport::Input {
                    pin: entry.name.clone(),
                    on,
                });
            }
        }
        changes
    }

    /// The news in a counter's total. One that comes before the reply to the pin's claim may be an earlier counter's,
    /// and is passed over; the firmware repeats it.
    pub fn note_total(&mut self, pin: u8, total: u32, too_fast: bool) -> Vec<PinReport> {
        let mut reports = Vec::new();
        if let Some(ClaimedPin {
            name,
            counter: Some(counter),
            claimed: true,
            ..
        }) = self.numbered(pin)
        {
            for count in counter.hear(total, too_fast) {
                reports.push(PinReport::Pulses {
                    pin: name.clone(),
                    count,
                });
            }
        }
        reports
    }

    /// The report that the firmware will not count on `pin`.
    pub fn refuse_counter(&mut self, pin: u8, cause: String) -> Option<PinReport> {
        let entry = self.numbered(pin)?;
        entry.counter.as_mut()?.is_counting = Some(false);
        Some(PinReport::Pulses {
            pin: entry.name.clone(),
            count: Err(cause),
        })
    }

    /// The next acknowledgement that is due. If it is lost, the total comes again and makes another one due.
    pub fn take_acknowledgement(&mut self) -> Option<Request> {
        self.entries.iter_mut().find_map(|entry| {
            let counter = entry
                .counter
                .as_mut()
                .filter(|counter| counter.needs_acknowledging)?;
            counter.needs_acknowledging = false;
            Some(Request::Acknowledge {
                pin: entry.pin,
                total: counter.total?,
            })
        })
    }

    /// Whether the gate has been told of each input and each counter.
    pub fn inputs_known(&self) -> bool {
        self.entries.iter().all(|entry| match &entry.counter {
            Some(counter) => counter.is_counting.is_some(),
            None => !entry.is_input() || entry.on.is_some(),
        })
    }

    /// Drops every level and order, so that nothing but the claims can reach the next session.
    pub fn lose(&mut self) {
        for entry in &mut self.entries {
            let was_cut_short = match entry.order.take() {
                Some(order) => !order.is_safe,
                None => entry.level != entry.safe,
            };
            if was_cut_short {
                entry.outcome = Err("the board was lost and the pin went back to safe; try again");
            }
            entry.claimed = false;
            entry.misses = 0;
            entry.level = entry.safe;
            entry.on = None;
            let counter = entry.counter.clone();
            entry.carry_over(counter.as_ref());
            if matches!(
                entry.loan,
                Some(Loan::Held { was_driven: false } | Loan::Ending)
            ) {
                entry.stop_driving();
            }
        }
    }
}
