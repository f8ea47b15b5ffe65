//! One session with the firmware: claiming the pins, then serving orders and keeping the lease until something ends it.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use pinward_wire::{KEEP_ALIVE_MS, LEASE_MS, Reply, Request};

use super::claims::DriveOrder;
use super::client::{FirmwareClient, MOST_MISSES};
use super::fault::LinkFault;
use super::shared::PendingQuery;
use super::{LinkStatus, counters, requests};
use crate::hardware::pins::PinReport;

const KEEP_ALIVE: Duration = Duration::from_millis(KEEP_ALIVE_MS as u64);
const LEASE: Duration = Duration::from_millis(LEASE_MS as u64);
/// How often a gate that has stopped is asked again, for the one lease that it is given.
const STALL_POLL: Duration = Duration::from_millis(100);

/// Returns only with the fault that ends the session.
pub fn run(board: &mut FirmwareClient) -> Result<Infallible, LinkFault> {
    let Reply::Hello(hello) = board.exchange_until_answered(&Request::Open)? else {
        return Err(LinkFault::NoFirmware);
    };
    board.link.shared.peer.accept(hello)?;
    claim_all(board)?;
    board.link.report(vec![PinReport::Ready]);
    serve(board)
}

fn claim_all(board: &mut FirmwareClient) -> Result<(), LinkFault> {
    let shared = &board.link.shared;
    let mut refused = None;
    loop {
        let mut state = shared.lock();
        // Counters are left for `serve`, since one that is refused must not keep the board down.
        let Some(entry) = state
            .pins
            .unclaimed()
            .filter(|entry| !entry.is_counter())
            .cloned()
        else {
            // This is under the same lock as the search, or a pin that was claimed in between would be missed.
            if refused.is_none() {
                state.status = LinkStatus::Connected;
                state.settled = false;
            }
            return refused.map_or(Ok(()), Err);
        };
        drop(state);
        // The other outputs are claimed even so, since they would float.
        if let Reply::Refused(refusal) = board.exchange_until_answered(&entry.claim)? {
            refused.get_or_insert(LinkFault::Refused {
                pin: entry.name,
                refusal,
            });
        }
        shared.lock().pins.mark_claimed(&entry.claim);
    }
}

fn serve(board: &mut FirmwareClient) -> Result<Infallible, LinkFault> {
    let link = board.link;
    let (mut ping_due, mut last_alive) = (Instant::now(), Instant::now());
    loop {
        let (alive, now) = ((link.alive)(), Instant::now());
        if alive {
            last_alive = now;
        } else if now >= last_alive + LEASE {
            return Err(LinkFault::Stalled);
        }
        let mut state = link.shared.lock();
        if state.hold.is_some() {
            return Err(LinkFault::Held);
        }
        // Any request renews the lease, so a sensor's reads must wait for the gate as pings do.
        let order = state
            .pins
            .next_order(now)
            .filter(|order| alive || order.is_safe);
        // Within a session, only a counter or a raw pin that is being put back needs a new claim.
        let claim = state
            .pins
            .unclaimed()
            .filter(|_| alive)
            .map(|entry| entry.claim.clone());
        let has_time = alive && order.is_none() && claim.is_none() && now < ping_due;
        let acknowledgement = has_time
            .then(|| state.pins.take_acknowledgement())
            .flatten();
        let query = if has_time && acknowledgement.is_none() {
            state.queries.pop_front()
        } else {
            None
        };
        drop(state);

        if let Some(order) = order {
            send_order(board, order, now)?;
        } else if let Some(claim) = claim {
            send_claim(board, &claim)?;
        } else if let Some(acknowledgement) = acknowledgement {
            board.exchange(&acknowledgement)?;
        } else if let Some(query) = query {
            answer(board, query, now)?;
        } else if !alive {
            let stalled = |fault| {
                if matches!(fault, LinkFault::Expired) {
                    LinkFault::Stalled
                } else {
                    fault
                }
            };
            board.listen(now + STALL_POLL).map_err(stalled)?;
        } else if now < ping_due {
            board.listen(ping_due)?;
        } else {
            // Even a busy link pings, because the reply makes up for any input event that was lost.
            ping_due = now + KEEP_ALIVE;
            board.exchange(&Request::Ping)?;
        }
    }
}

/// A claim that is not answered stays due.
fn send_claim(board: &mut FirmwareClient, claim: &Request) -> Result<(), LinkFault> {
    let (link, shared) = (board.link, &board.link.shared);
    let Some(reply) = board.exchange(claim)? else {
        return Ok(());
    };
    shared.update(|state| state.pins.mark_claimed(claim));
    if let (&Request::ClaimCounter { pin, .. }, Reply::Refused(refusal)) = (claim, reply) {
        // The pin may have been an output until now, and must not go on driving the meter's wire.
        board.exchange_until_answered(&requests::let_go(pin))?;
        let cause = format!(
            "{}: {}",
            shared.peer.name,
            counters::explain(refusal, &shared.peer.remedy)
        );
        let report = shared.lock().pins.refuse_counter(pin, cause);
        link.report(report.into_iter().collect());
    }
    Ok(())
}

/// An order that is not confirmed stays in the queue, where a newer one may replace it.
fn send_order(
    board: &mut FirmwareClient,
    order: DriveOrder,
    now: Instant,
) -> Result<(), LinkFault> {
    let (shared, pin) = (&board.link.shared, order.pin);
    let left = order.ends.map(|ends| ends.saturating_duration_since(now));
    match board.exchange(&requests::drive(pin, order.level, left))? {
        Some(Reply::Done) => shared.update(|state| state.pins.confirmed(order)),
        // The gate believes that the pin has this level, and may never ask. Only reporting the board as lost corrects
        // that.
        Some(Reply::Refused(refusal)) => {
            return Err(LinkFault::Refused {
                pin: shared.lock().pins.name(pin),
                refusal,
            });
        }
        _ => {
            let found = if let Reply::Pin { level, .. } =
                board.exchange_until_answered(&Request::Peek { pin })?
            {
                level
            } else {
                None
            };
            if shared.update(|state| state.pins.read_back(order, found)) >= MOST_MISSES {
                return Err(LinkFault::Silent);
            }
        }
    }
    Ok(())
}

fn answer(
    board: &mut FirmwareClient,
    mut query: PendingQuery,
    now: Instant,
) -> Result<(), LinkFault> {
    let link = board.link;
    if query.tries == 0 && now >= query.deadline {
        query.answer.send(None);
        return Ok(());
    }
    query.tries += 1;
    match board.exchange(&query.request) {
        // An I2C write may have happened, and must not happen twice.
        Ok(reply) if reply.is_some() || matches!(query.request, Request::I2c { .. }) => {
            if let (Some(mut entry), Some(Reply::Done)) = (query.entry, &reply) {
                entry.claimed = true;
                link.shared.lock().pins.insert(entry);
                link.report(Vec::new());
            }
            query.answer.send(reply);
            Ok(())
        }
        // The query goes back into the queue. If the board is lost, it is dropped only after the status has the cause,
        // so its caller can read that.
        unanswered => {
            let tries = query.tries;
            link.shared.lock().queries.push_front(query);
            unanswered.and(if tries < MOST_MISSES {
                Ok(())
            } else {
                Err(LinkFault::Silent)
            })
        }
    }
}
