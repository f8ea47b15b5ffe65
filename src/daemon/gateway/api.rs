//! The JSON API. docs/openapi.json describes it, and a test holds the two together.

use serde_json::{Value as Json, json};

use super::{devices, metrics, records};
use crate::base::duration;
use crate::base::text::{quoted, suggest};
use crate::channels::gateway::{Asked, Page, Route};
use crate::messages::ToJson;
use crate::policy::Role::{Guest, Member, Owner};
use crate::policy::{Pending, audit};

const AUDITED: usize = 200;

pub const ROUTES: &[Route] = &[
    Route("GET", "/metrics", Guest, None, metrics::show),
    Route("GET", "/api/state", Guest, None, state),
    Route("GET", "/api/status", Member, None, |asked| {
        Ok((asked.services().status)().into())
    }),
    Route("POST", "/api/estop/resume", Owner, None, resume),
    Route("POST", "/api/approvals/{id}", Member, None, answer),
    Route("GET", "/api/devices", Guest, Some("device_get"), |asked| {
        Ok(Page::json(200, &devices::all(asked)))
    }),
    Route(
        "GET",
        "/api/devices/{id}",
        Guest,
        Some("device_get"),
        devices::one,
    ),
    // `Controls::change` checks `device_set` itself, and answers with the refused action.
    Route("POST", "/api/devices/{id}", Member, None, devices::set),
    Route(
        "GET",
        "/api/devices/{id}/history",
        Guest,
        Some("device_history"),
        devices::history,
    ),
    Route(
        "GET",
        "/api/rules",
        Member,
        Some("rule_list"),
        records::rules,
    ),
    Route(
        "POST",
        "/api/rules",
        Member,
        Some("rule_add"),
        records::add_rule,
    ),
    Route(
        "DELETE",
        "/api/rules/{id}",
        Member,
        Some("rule_remove"),
        records::remove_rule,
    ),
    Route(
        "GET",
        "/api/tasks",
        Member,
        Some("cron_manage"),
        records::tasks,
    ),
    Route(
        "POST",
        "/api/tasks",
        Member,
        Some("cron_add"),
        records::add_task,
    ),
    Route(
        "DELETE",
        "/api/tasks/{id}",
        Member,
        Some("cron_manage"),
        records::remove_task,
    ),
    Route(
        "GET",
        "/api/runs",
        Member,
        Some("cron_manage"),
        records::all_runs,
    ),
    Route(
        "GET",
        "/api/tasks/{id}/runs",
        Member,
        Some("cron_manage"),
        records::runs,
    ),
    Route(
        "POST",
        "/api/tasks/{id}/run",
        Member,
        Some("cron_manage"),
        records::run_task,
    ),
    Route(
        "POST",
        "/api/tasks/{id}/pause",
        Member,
        Some("cron_manage"),
        records::pause_task,
    ),
    Route(
        "POST",
        "/api/tasks/{id}/resume",
        Member,
        Some("cron_manage"),
        records::resume_task,
    ),
    Route(
        "GET",
        "/api/memory",
        Member,
        Some("memory_recall"),
        records::notes,
    ),
    Route(
        "POST",
        "/api/memory",
        Member,
        Some("memory_store"),
        records::add_note,
    ),
    Route(
        "DELETE",
        "/api/memory/{id}",
        Member,
        Some("memory_forget"),
        records::forget_note,
    ),
    Route("GET", "/api/audit", Owner, None, audit_log),
    Route("GET", "/api/tokens", Owner, None, |asked| {
        Ok(super::tokens(&asked.services().home).into())
    }),
    Route("DELETE", "/api/tokens/{id}", Guest, None, revoke),
];

/// All that a page shows at a glance. It touches no disk, bus or network.
fn state(asked: &Asked) -> Result<Page, Page> {
    let services = asked.services();
    let controls = &services.agent.controls;
    let may_answer = |pending: &&Pending| {
        asked.sender.role == Owner || !pending.for_owner && asked.token.is_behind(&pending.asker)
    };
    let describe = |pending: &Pending| {
        json!({
            "id": pending.id, "text": pending.text, "action": pending.action, "asker": pending.asker.conversation,
            "needs_code": pending.coded, "remaining_s": duration::to_json(controls.approvals.time_left(pending)),
        })
    };
    let state = json!({
        "node": services.node, "you": asked.token.to_json(), "devices": devices::all(asked),
        "estop": controls.gate.is_stopped(), "resume_needs_code": controls.otp.guards_resume(),
        "pending": controls.approvals.waiting().iter().filter(may_answer).map(describe).collect::<Json>(),
        "alerts": services.bus.alerts().iter().map(|(alert, _)| alert.to_json()).collect::<Json>(),
    });
    Ok(Page::json(200, &state))
}

fn resume(asked: &Asked) -> Result<Page, Page> {
    let code = asked.call.fields(&["code"])?.word("code")?;
    let text = asked
        .services()
        .agent
        .resume(&asked.sender, code.as_deref())
        .map_err(|why| Page::error(422, why))?;
    Ok(Page::json(
        200,
        &json!({"ok": true, "estop": false, "reply": text}),
    ))
}

fn answer(asked: &Asked) -> Result<Page, Page> {
    let (agent, fields) = (
        &asked.services().agent,
        asked.call.fields(&["approve", "code"])?,
    );
    let approved = fields.get("approve").and_then(Json::as_bool);
    let approved = approved.ok_or_else(|| Page::error(400, "\"approve\" must be true or false"))?;
    // A token answers for all of its conversations.
    let is_own =
        |pending: &Pending| pending.id == asked.id && asked.token.is_behind(&pending.asker);
    let sender = agent
        .controls
        .approvals
        .waiting()
        .into_iter()
        .find(is_own)
        .map(|pending| pending.asker);
    let words = format!("{} {}", asked.id, fields.word("code")?.unwrap_or_default());
    let reply = agent.answer(
        sender.as_ref().unwrap_or(&asked.sender),
        words.trim(),
        approved,
    );
    Ok(crate::daemon::command::with_verdict(reply).into())
}

fn audit_log(asked: &Asked) -> Result<Page, Page> {
    let kind = asked.call.query("kind").filter(|kind| !kind.is_empty());
    if let Some(kind) = kind.as_deref().filter(|kind| !audit::KINDS.contains(kind)) {
        return Err(Page::error(
            400,
            format!(
                "{} is no kind of entry; {}",
                quoted(kind),
                suggest(kind, &audit::KINDS)
            ),
        ));
    }
    let (skip, mut entries) = (
        records::number_in_query(asked, "skip")?.unwrap_or(0),
        Vec::new(),
    );
    let mut keep = |entry| {
        entries.push(entry);
        Ok(())
    };
    let earlier = audit::latest(AUDITED, skip, kind.as_deref(), &mut keep)
        .map_err(|why| Page::error(500, why))?;
    let next =
        (earlier > 0).then(|| format!("kind={}&skip={}", kind.unwrap_or_default(), skip + AUDITED));
    Ok(records::with_next(
        Page::json(200, &entries.into_iter().rev().collect()),
        next,
    ))
}

fn revoke(asked: &Asked) -> Result<Page, Page> {
    if asked.id != asked.token.id {
        asked
            .sender
            .require(Owner, "revoke another's token")
            .map_err(|why| Page::error(403, why))?;
    }
    let services = asked.services();
    let revoked = super::revoke(
        &asked.id,
        &asked.sender,
        &services.home,
        Some(&services.bus),
    );
    revoked.map(Page::from).map_err(|why| Page::error(422, why))
}
