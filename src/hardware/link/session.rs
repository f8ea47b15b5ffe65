//! One session with the firmware: claiming the pins, then serving orders and keeping the lease until something ends it.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use pinward_wire::{KEEP_ALIVE_MS, LEASE_MS, Reply, Request};

use super::conversation::{Conversation, MOST_MISSES};
use super::fault::Fault;
use super::lines::Order;
use super::shared::Query;
use super::{LinkStatus, requests};
use crate::hardware::pins::PinReport;

const KEEP_ALIVE: Duration = Duration::from_millis(KEEP_ALIVE_MS as u64);
const LEASE: Duration = Duration::from_millis(LEASE_MS as u64);
/// How often a gate that has stopped is asked again, for the one lease that it is given.
const STALL_GLANCE: Duration = Duration::from_millis(100);

pub fn run(board: &mut Conversation) -> Result<Infallible, Fault> {
    let Reply::Hello(hello) = board.insist(&Request::Open)? else {
        return Err(Fault::NoFirmware);
    };
    board.worker.shared.peer.accept(hello)?;
    claim_all(board)?;
    board.worker.report(vec![PinReport::Ready]);
    serve(board)
}

fn claim_all(board: &mut Conversation) -> Result<(), Fault> {
    let shared = &board.worker.shared;
    let mut refused = None;
    loop {
        let mut state = shared.lock();
        let Some(entry) = state.lines.unclaimed().cloned() else {
            // Under the same lock as the search, or a line that was claimed in between would be missed.
            if refused.is_none() {
                (state.status, state.settled) = (LinkStatus::Connected, false);
            }
            return refused.map_or(Ok(()), Err);
        };
        drop(state);
        // The other outputs are claimed even so, since they would float.
        if let Reply::Refused(refusal) = board.insist(&entry.claim)? {
            refused.get_or_insert(Fault::Refused {
                pin: entry.name,
                refusal,
            });
        }
        shared.lock().lines.mark_claimed(&entry.claim);
    }
}

fn serve(board: &mut Conversation) -> Result<Infallible, Fault> {
    let worker = board.worker;
    let (mut ping_due, mut last_alive) = (Instant::now(), Instant::now());
    loop {
        let (alive, now) = ((worker.alive)(), Instant::now());
        if alive {
            last_alive = now;
        } else if now >= last_alive + LEASE {
            return Err(Fault::Stalled);
        }
        let mut state = worker.shared.lock();
        if state.hold.is_some() {
            return Err(Fault::Held);
        }
        // Any request renews the lease, so a sensor's reads must wait for the gate as pings do.
        let order = state
            .lines
            .next_order(now)
            .filter(|order| alive || order.is_safe);
        // A raw pin that is being put back.
        let claim = state
            .lines
            .unclaimed()
            .filter(|_| alive)
            .map(|entry| entry.claim.clone());
        let has_time = alive && order.is_none() && claim.is_none() && now < ping_due;
        let query = if has_time {
            state.queries.pop_front()
        } else {
            None
        };
        drop(state);

        if let Some(order) = order {
            carry_out(board, order, now)?;
        } else if let Some(claim) = claim {
            if board.exchange(&claim)?.is_some() {
                worker
                    .shared
                    .update(|state| state.lines.mark_claimed(&claim));
            }
        } else if let Some(query) = query {
            answer(board, query, now)?;
        } else if !alive {
            let stalled = |fault| {
                if matches!(fault, Fault::Expired) {
                    Fault::Stalled
                } else {
                    fault
                }
            };
            board.listen(now + STALL_GLANCE).map_err(stalled)?;
        } else if now < ping_due {
            board.listen(ping_due)?;
        } else {
            // Even a busy link pings, because the reply makes up for any input event that was lost.
            ping_due = now + KEEP_ALIVE;
            board.exchange(&Request::Ping)?;
        }
    }
}

/// An order that is not confirmed stays in line, where a newer one may replace it.
fn carry_out(board: &mut Conversation, order: Order, now: Instant) -> Result<(), Fault> {
    let (shared, pin) = (&board.worker.shared, order.pin);
    let left = order.ends.map(|ends| ends.saturating_duration_since(now));
    match board.exchange(&requests::drive(pin, order.level, left))? {
        Some(Reply::Done) => shared.update(|state| state.lines.confirmed(order)),
        // The gate believes in this level, and may never ask. Only a loss tells it otherwise.
        Some(Reply::Refused(refusal)) => {
            return Err(Fault::Refused {
                pin: shared.lock().lines.name(pin),
                refusal,
            });
        }
        _ => {
            let found = if let Reply::Pin { level, .. } = board.insist(&Request::Peek { pin })? {
                level
            } else {
                None
            };
            if shared.update(|state| state.lines.read_back(order, found)) >= MOST_MISSES {
                return Err(Fault::Silent);
            }
        }
    }
    Ok(())
}

fn answer(board: &mut Conversation, mut query: Query, now: Instant) -> Result<(), Fault> {
    let worker = board.worker;
    if query.tries == 0 && now >= query.deadline {
        let _ = query.answer.send(None);
        return Ok(());
    }
    query.tries += 1;
    match board.exchange(&query.request) {
        // An I2C write may have happened, and must not happen twice.
        Ok(reply) if reply.is_some() || matches!(query.request, Request::I2c { .. }) => {
            if let (Some(mut entry), Some(Reply::Done)) = (query.entry, &reply) {
                entry.claimed = true;
                worker.shared.lock().lines.insert(entry);
                worker.report(Vec::new());
            }
            let _ = query.answer.send(reply);
            Ok(())
        }
        // Back in line, where a loss drops it once the status has the cause.
        unanswered => {
            let tries = query.tries;
            worker.shared.lock().queries.push_front(query);
            unanswered.and(if tries < MOST_MISSES {
                Ok(())
            } else {
                Err(Fault::Silent)
            })
        }
    }
}
