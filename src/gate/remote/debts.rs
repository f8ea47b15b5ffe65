//! The safe state that an output on MQTT is still owed after the config has lost it.
//!
//! A plug that is offline when its run ends comes back on. If it has been renamed or removed meanwhile, no device stands
//! for it any more, so it is remembered here, and across restarts, until it reports its safe state.

use std::time::Duration;

use super::{Afar, Incoming, RETRY};
use crate::base::clock::Moment;
use crate::devices::Device;
use crate::events::{AlertCause, GateNews};
use crate::gate::Gate;
use crate::gate::core::Core;
use crate::hardware::remote::{RemoteHistory, RemoteReport};
use crate::hardware::{RemoteDevice, Wiring};

/// Ten minutes of them. A plug may have been thrown away, so the rest are slow.
const QUICK_TRIES: u32 = 120;
const SLOW_RETRY: Duration = Duration::from_secs(600);

pub struct Debt {
    device: Device,
    pub remote: RemoteDevice,
    tries: u32,
    pub due: Moment,
}

impl Debt {
    /// From what [`Core::owed`] gave an earlier process.
    pub fn recall(record: &str) -> Option<Self> {
        RemoteDevice::recall(record).map(|(device, remote)| Self {
            device,
            remote,
            tries: 0,
            due: Moment::BOOT,
        })
    }
}

impl Core {
    /// The records of all the outputs on MQTT that must still be made safe, whether the config has them or not.
    pub fn owed(&self, wiring: &Wiring) -> Vec<String> {
        let configured = wiring
            .remotes()
            .filter(|(device, _)| self.owes(device))
            .map(|(_, remote)| remote);
        let remotes = configured.chain(self.debts.iter().map(|debt| &debt.remote));
        remotes.map(|remote| remote.record.clone()).collect()
    }

    /// Whether an output on MQTT is running on our account, or has yet to obey our order to stop.
    pub fn owes(&self, device: &Device) -> bool {
        self.watches
            .get(device.index)
            .is_some_and(|watch| watch.afar.is_owed(device))
    }

    /// For an output that a reload takes away, after it has been told to go safe.
    pub fn keep_debt(&mut self, device: &Device, remote: &RemoteDevice, now: Moment) {
        if self.owes(device) {
            self.debts.push(Debt {
                device: device.clone(),
                remote: remote.clone(),
                tries: 1,
                due: now + RETRY,
            });
        }
    }

    /// A device that commands the same output, under whatever name, takes its debt over.
    pub fn inherit_debt(&mut self, device: &Device, remote: &RemoteDevice, now: Moment) {
        let before = self.debts.len();
        self.debts
            .retain(|debt| !device.kind.is_output() || debt.remote.address() != remote.address());
        if self.debts.len() < before {
            self.edit(device, |watch| watch.afar = Afar::owing(device.safe, now));
        }
    }
}

impl Gate {
    /// Sends the safe state to those that are due.
    pub(super) fn collect_debts(&self, core: &mut Core, now: Moment) {
        let mut commands = Vec::new();
        for debt in core
            .debts
            .iter_mut()
            .filter(|debt| core.broker_is_up && debt.due <= now)
        {
            debt.tries += 1;
            debt.due = now
                + if debt.tries < QUICK_TRIES {
                    RETRY
                } else {
                    SLOW_RETRY
                };
            commands.push(debt.remote.command(&debt.device, debt.device.safe, None));
            if debt.tries == 2 {
                let news = GateNews::LeftRunning {
                    id: debt.device.id.clone(),
                    topic: debt.remote.state_topic.clone(),
                };
                self.general_alert(AlertCause::Hardware, news);
            }
        }
        commands
            .into_iter()
            .for_each(|command| self.publish(core, Some(command)));
    }

    /// Its safe state settles a debt, and its return is the time to send that again.
    pub(super) fn hear_debtors(&self, core: &mut Core, message: Incoming, now: Moment) {
        let Incoming {
            topic,
            payload,
            retained,
        } = message;
        core.debts.retain_mut(
            |Debt {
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
                // Not at once, or one that answers each command with "on" would be flooded.
                *due = (*due).min(now + RETRY);
                value != device.value_at(device.safe)
            },
        );
        self.collect_debts(core, now);
    }
}
