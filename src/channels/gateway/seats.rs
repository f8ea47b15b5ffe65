//! The limit on connections. Turning a newcomer away would turn an emergency stop away, so a full gateway drops one that
//! is only waiting. There always is one, as a quarter of the seats may never be busy.

use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use crate::base::sync::lock;

#[derive(Clone, Copy)]
struct State {
    /// With a request that has a valid token.
    busy: bool,
    /// `None` while it is the client that waits for us.
    deadline: Option<Instant>,
    evicted: bool,
}

pub struct Seat {
    peer: IpAddr,
    state: Mutex<State>,
    changed: Notify,
}

pub struct Seats {
    taken: Mutex<Vec<Arc<Seat>>>,
    most: usize,
}

impl Seat {
    fn state(&self) -> State {
        *lock(&self.state)
    }

    fn edit(&self, change: &dyn Fn(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_one();
    }

    /// Gives the client `time` for its next step.
    pub fn extend(&self, time: Duration) {
        self.edit(&|state| state.deadline = Some(Instant::now() + time));
    }

    pub fn rest(&self, time: Duration) {
        self.edit(&|state| state.busy = false);
        self.extend(time);
    }

    /// Returns when the connection must go.
    pub async fn lost(&self) {
        loop {
            match self.state() {
                State { evicted: true, .. } => return,
                State { deadline: None, .. } => self.changed.notified().await,
                State {
                    deadline: Some(deadline),
                    ..
                } => tokio::select! {
                    biased;
                    () = self.changed.notified() => {}
                    () = sleep_until(deadline) => return,
                },
            }
        }
    }
}

impl Seats {
    pub fn new(most: usize) -> Self {
        Self {
            taken: Mutex::default(),
            most,
        }
    }

    pub fn count(&self) -> usize {
        lock(&self.taken).len()
    }

    pub fn take(&self, peer: IpAddr, time: Duration) -> Arc<Seat> {
        let mut taken = lock(&self.taken);
        if taken.len() >= self.most
            && let Some(place) = least_deserving(&taken)
        {
            taken.remove(place).edit(&|state| state.evicted = true);
        }
        let state = State {
            busy: false,
            deadline: Some(Instant::now() + time),
            evicted: false,
        };
        let seat = Arc::new(Seat {
            peer,
            state: Mutex::new(state),
            changed: Notify::new(),
        });
        taken.push(seat.clone());
        seat
    }

    pub fn leave(&self, seat: &Arc<Seat>) {
        lock(&self.taken).retain(|other| !Arc::ptr_eq(seat, other));
    }

    /// Stops the seat's clock while we work, unless too many are busy. An `urgent` request is never refused, and so
    /// cannot be promised its seat.
    pub fn occupy(&self, seat: &Seat, urgent: bool) -> bool {
        let has_room = lock(&self.taken)
            .iter()
            .filter(|other| other.state().busy)
            .count()
            < self.most * 3 / 4;
        if has_room || urgent {
            seat.edit(&|state| (state.busy, state.deadline) = (has_room, None));
        }
        has_room || urgent
    }
}

/// Of the address with the most seats waiting, the one that has waited longest.
fn least_deserving(taken: &[Arc<Seat>]) -> Option<usize> {
    let waiting: Vec<(usize, IpAddr, State)> = taken
        .iter()
        .enumerate()
        .map(|(place, seat)| (place, seat.peer, seat.state()))
        .filter(|it| !it.2.busy)
        .collect();
    let rank = |&&(_, peer, state): &&(usize, IpAddr, State)| {
        let crowd = waiting.iter().filter(|other| other.1 == peer).count();
        (
            state.deadline.is_none(),
            std::cmp::Reverse(crowd),
            state.deadline,
        )
    };
    waiting.iter().min_by_key(rank).map(|(place, ..)| *place)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crowd_from_one_address_displaces_only_itself() {
        let (seats, time) = (Seats::new(8), Duration::from_secs(10));
        let [phone, crowd]: [IpAddr; 2] = [[192, 0, 2, 1].into(), [192, 0, 2, 2].into()];
        let (waiting, working) = (seats.take(phone, time), seats.take(crowd, time));
        assert!(seats.occupy(&working, false));
        let others: Vec<_> = (0..100).map(|_| seats.take(crowd, time)).collect();
        assert_eq!(
            (
                seats.count(),
                waiting.state().evicted,
                working.state().evicted
            ),
            (8, false, false)
        );
        assert_eq!(
            others.iter().position(|seat| !seat.state().evicted),
            Some(94)
        );
    }
}
