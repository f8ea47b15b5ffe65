//! Alerts to a phone. They wait in the backlog until the service has taken them, however long the network is down.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value as Json;
use tokio::sync::oneshot;

use super::backlog::Backlog;
use super::{Channel, Condition, Health, Services};
use crate::base::cancel::Cancel;
use crate::base::duration::show;
use crate::base::sync::spawn;
use crate::base::text::json_text;
use crate::net::push::{LONGEST_MESSAGE, Priority, Push, Undelivered};

/// Between two messages. Alerts that come meanwhile share the next one, and Pushover wants this much before a retry.
const PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
const AFTER_REFUSAL: Duration = Duration::from_secs(3600);

fn line(alert: &Json) -> String {
    let age = alert["age_s"]
        .as_u64()
        .filter(|seconds| *seconds >= 60)
        .map(|seconds| seconds / 60 * 60);
    let age = age
        .map(|seconds| format!("{} ago: ", show(Duration::from_secs(seconds))))
        .unwrap_or_default();
    let dropped = alert["dropped"]
        .as_u64()
        .map(|count| format!(" (and {count} earlier ones like it)"));
    format!(
        "{age}{}{}",
        json_text(&alert["text"]),
        dropped.unwrap_or_default()
    )
}

/// As many of the oldest alerts as fit one message, and how many those are.
fn gather(backlog: &Backlog) -> Option<(String, u64)> {
    backlog.rewind();
    let (mut message, mut count) = (line(&backlog.next(1)?), 1);
    while let Some(more) = backlog.next(count + 1).map(|alert| line(&alert)) {
        if message.len() + more.len() >= LONGEST_MESSAGE {
            break;
        }
        (message, count) = (format!("{message}\n{more}"), count + 1);
    }
    Some((message, count))
}

async fn deliver(
    push: &Push,
    node: &str,
    backlog: &Arc<Backlog>,
    health: &Health,
    cancel: &Cancel,
) {
    let mut pause = PAUSE;
    loop {
        let Some((message, count)) = gather(backlog) else {
            backlog.added.notified().await;
            continue;
        };
        let (sender, title, stop, (done, result)) = (
            push.clone(),
            node.to_string(),
            cancel.clone(),
            oneshot::channel(),
        );
        let priority = push.alerts.unwrap_or(Priority::Normal);
        let _ = spawn("push", move || {
            drop(done.send(sender.send(&title, &message, priority, &stop)))
        });
        let (problem, wait) = match result
            .await
            .unwrap_or(Err(Undelivered::Outage("no thread could start".into())))
        {
            Ok(()) => {
                backlog.delivered(count);
                pause = PAUSE;
                (None, PAUSE)
            }
            Err(Undelivered::Outage(why)) => {
                let wait = pause;
                pause = LONGEST_PAUSE.min(pause * 2);
                (Some(why), wait)
            }
            Err(Undelivered::Refused(why)) => (Some(why), AFTER_REFUSAL),
        };
        let problem = problem.map(|why| format!("{}: alerts are waiting, as {why}", push.name));
        let before = health.set(problem.clone().map_or(Condition::Up, Condition::Down));
        if let (Condition::Up, Some(problem)) = (before, problem) {
            // Not an alert, which would join the queue.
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
        let (push, backlog, cancel) = (
            self.clone(),
            services.backlogs.of(self.name, &services),
            Cancel::default(),
        );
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
