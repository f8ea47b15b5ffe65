//! Alerts to a phone. They wait in the backlog until the service has taken them, however long the network is down.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::backlog::Backlog;
use super::{Channel, Condition, Health, Services};
use crate::base::cancel::Cancel;
use crate::base::sync::spawn;
use crate::messages::push::alert_line;
use crate::net::push::{LONGEST_MESSAGE, Priority, Push, Undelivered};

/// The time between two messages. Alerts that come meanwhile share the next one, and Pushover wants this much before a retry.
const PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const AFTER_REFUSAL: Duration = Duration::from_secs(3600);

/// A message of as many of the oldest alerts as fit in one, and how many those are.
fn next_message(backlog: &Backlog) -> Option<(String, u64)> {
    let line = |number| {
        let alert = backlog.next_pending(number)?;
        Some(alert_line(&alert.text, alert.age, alert.dropped))
    };
    backlog.rewind();
    let mut message = line(1)?;
    let mut count = 1;
    while let Some(more) = line(count + 1) {
        if message.len() + more.len() >= LONGEST_MESSAGE {
            break;
        }
        message.extend(["\n", &more]);
        count += 1;
    }
    Some((message, count))
}

/// Sends on a thread of its own, since the call blocks.
async fn send(
    push: Push,
    title: String,
    message: String,
    cancel: Cancel,
) -> Result<(), Undelivered> {
    let priority = push.alerts.unwrap_or(Priority::Normal);
    let (done, result) = oneshot::channel();
    let _ = spawn("push", move || {
        let _ = done.send(push.send(&title, &message, priority, &cancel));
    });
    result
        .await
        .unwrap_or(Err(Undelivered::Outage("no thread could start".into())))
}

/// Sends the backlog's alerts as they come, and never returns.
async fn deliver(
    push: &Push,
    node: &str,
    backlog: &Arc<Backlog>,
    health: &Health,
    cancel: &Cancel,
) {
    let mut backoff = PAUSE;
    loop {
        let Some((message, count)) = next_message(backlog) else {
            backlog.added.notified().await;
            continue;
        };
        let (problem, wait) = match send(push.clone(), node.into(), message, cancel.clone()).await {
            Ok(()) => {
                backlog.delivered(count);
                backoff = PAUSE;
                (None, PAUSE)
            }
            Err(Undelivered::Outage(why)) => {
                let wait = backoff;
                backoff = LONGEST_PAUSE.min(backoff * 2);
                (Some(why), wait)
            }
            Err(Undelivered::Refused(why)) => (Some(why), AFTER_REFUSAL),
        };
        let problem = problem.map(|why| format!("{}: alerts are waiting, as {why}", push.name));
        let before = health.set(problem.clone().map_or(Condition::Up, Condition::Down));
        if let (Condition::Up, Some(problem)) = (before, problem) {
            // This is only logged. An alert about it would join the queue that is stuck.
            log::warn!("{problem}");
        }
        tokio::time::sleep(wait).await;
    }
}

impl Channel for Push {
    fn name(&self) -> &str {
        self.name
    }

    fn start(
        &self,
        services: Services,
        health: Arc<Health>,
    ) -> io::Result<Pin<Box<dyn Future<Output = ()> + Send>>> {
        let push = self.clone();
        let backlog = services.lasting.backlogs.of(self.name, &services);
        let cancel = Cancel::default();
        let Services {
            node, mut closing, ..
        } = services;
        health.set(Condition::Up);
        Ok(Box::pin(async move {
            tokio::select! {
                () = deliver(&push, &node, &backlog, &health, &cancel) => {}
                _ = closing.wait_for(|closing| *closing) => cancel.cancel(),
            }
            health.set(Condition::Ended);
        }))
    }
}
