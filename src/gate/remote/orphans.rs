//! Orphans: outputs on MQTT that have left the config before they confirmed their safe state.
//!
//! A plug that is offline when its run ends comes back on. If it has been renamed or removed meanwhile, no device
//! stands for it any more, so it is remembered here, and across restarts, until it reports its safe state.

use std::time::Duration;

use super::TopicMessage;
use crate::base::clock::Moment;
use crate::devices::Device;
use crate::events::{AlertCause, GateNews};
use crate::gate::Gate;
use crate::gate::state::{GateState, Orphan, RETRY, RemoteState};
use crate::hardware::remote::{RemoteHistory, RemoteReport};
use crate::hardware::{RemoteDevice, Wiring};

/// This many tries take ten minutes. The plug may have been thrown away, so later tries are slow.
const QUICK_TRIES: u32 = 120;
const SLOW_RETRY: Duration = Duration::from_secs(600);

impl GateState {
    /// The records of all the outputs on MQTT that must still be made safe, whether the config has them or not.
    pub fn owed(&self, wiring: &Wiring) -> Vec<String> {
        let configured = wiring
            .remotes()
            .filter(|(device, _)| self.owes(device))
            .map(|(_, remote)| remote);
        let remotes = configured.chain(self.orphans.iter().map(|orphan| &orphan.remote));
        remotes.map(|remote| remote.record.clone()).collect()
    }

    /// Whether an output on MQTT is running on our account, or has yet to obey our order to stop.
    pub fn owes(&self, device: &Device) -> bool {
        self.records
            .get(device.index)
            .is_some_and(|record| record.remote_state.is_owed(device))
    }

    /// Remembers an output that a reload takes away, if it has not yet obeyed the order to go safe.
    pub fn keep_as_orphan(&mut self, device: &Device, remote: &RemoteDevice, now: Moment) {
        if self.owes(device) {
            self.orphans.push(Orphan {
                device: device.clone(),
                remote: remote.clone(),
                tries: 1,
                due: now + RETRY,
            });
        }
    }

    /// Has a device that commands the same output as an orphan, under whatever name, go on with making that safe.
    pub fn adopt_orphan(&mut self, device: &Device, remote: &RemoteDevice, now: Moment) {
        let before = self.orphans.len();
        self.orphans.retain(|orphan| {
            !device.kind.is_output() || orphan.remote.address() != remote.address()
        });
        if self.orphans.len() < before {
            self.edit(device, |record| {
                record.remote_state = RemoteState::owing(device.safe, now)
            });
        }
    }
}

impl Gate {
    /// Sends their safe state to the orphans that are due.
    pub(super) fn command_orphans(&self, state: &mut GateState, now: Moment) {
        let mut commands = Vec::new();
        for orphan in state
            .orphans
            .iter_mut()
            .filter(|orphan| state.broker_is_up && orphan.due <= now)
        {
            orphan.tries += 1;
            orphan.due = now
                + if orphan.tries < QUICK_TRIES {
                    RETRY
                } else {
                    SLOW_RETRY
                };
            commands.push(
                orphan
                    .remote
                    .command(&orphan.device, orphan.device.safe, None),
            );
            if orphan.tries == 2 {
                let news = GateNews::LeftRunning {
                    id: orphan.device.id.clone(),
                    topic: orphan.remote.state_topic.clone(),
                };
                self.general_alert(AlertCause::Hardware, news);
            }
        }
        for command in commands {
            self.publish(state, Some(command));
        }
    }

    /// Forgets an orphan that reports its safe state. One that comes back online is told that state again at once.
    pub(super) fn hear_orphans(&self, state: &mut GateState, message: TopicMessage, now: Moment) {
        let TopicMessage {
            topic,
            payload,
            retained,
        } = message;
        state.orphans.retain_mut(
            |Orphan {
                 device,
                 remote,
                 due,
                 ..
             }| {
                if remote.availability_topics().contains(&Some(topic))
                    && !retained
                    && remote.says_online(payload)
                {
                    *due = now;
                }
                if !remote.state_topics().any(|known| known == topic)
                    || retained && remote.answers_commands()
                {
                    return true;
                }
                let RemoteReport::Value(value) =
                    remote.hear(device, topic, payload, &mut RemoteHistory::default(), now)
                else {
                    return true;
                };
                // The next try is soon, but not at once, or a device that answers each command with "on" would be
                // flooded.
                *due = (*due).min(now + RETRY);
                value != device.value_at(device.safe)
            },
        );
        self.command_orphans(state, now);
    }
}
