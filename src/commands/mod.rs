//! Everything that Pinward can be told to do, as one table.
//!
//! A front end (the terminal, MQTT, HTTP, MCP, a slash command, a model's tool, a schedule) turns its input into a
//! [`Command`], and passes it to [`Executor::execute`]. That checks the sender's rights, runs the command's handler, and
//! writes the audit entry. The front end then turns the typed [`Response`] or [`Error`] into its own output. No front
//! end authorises or audits a command by itself.
//!
//! The command line's parsers, the tools' schemas, the MCP server's tools, the HTTP routes and their OpenAPI description
//! are all made from the rows below. `spec.rs` and `arguments.rs` explain the words in a row.

mod access;
mod answers;
mod approvals;
mod arguments;
mod check;
mod consent;
mod context;
mod conversation;
mod declare;
mod encoding;
mod entries;
mod error;
mod exact;
#[cfg(test)]
mod exact_tests;
mod execute;
mod executor;
mod facts;
mod listings;
mod notes;
mod outputs;
mod pins;
mod questions;
mod readings;
mod receipt;
mod record;
mod reply;
mod response;
mod routines;
mod rules;
mod safety;
mod schedules;
mod spec;
#[cfg(test)]
mod tests;
mod tool_calls;
mod turn_queue;

use std::time::Duration;

use serde_json::Value as Json;

pub use approvals::{Approvals, Pending};
pub use arguments::{Argument, ArgumentProblem, BadArgument, Choices, CliForm, ValueType};
pub use context::RequestContext;
pub use error::Error;
pub use exact::{actions_text, rule_text, time_texts};
pub use executor::{Administration, AgentServices, Executor, Parts};
pub use listings::{AuditQuery, HistoryQuery, NoteQuery};
pub use outputs::{HOLD, RELEASE};
pub use receipt::{Action, MARKS, Receipt};
pub use reply::Reply;
#[cfg(feature = "mcp")]
pub use response::Readings;
pub use response::Response;
pub use spec::{Audit, Needs, Offer, Spec, Urgency};
pub use tool_calls::{ModelCall, Need, ToolError};
pub use turn_queue::TurnQueue;

use crate::base::message::Arguments;
use crate::policy::Activity::*;
use crate::policy::Role::{Guest, Member, Owner};
use arguments::{FieldReader, arg, write_fields};
use spec::from_role;

const CATEGORY: Argument =
    arg("category").named("NAME", "core, daily, conversation, or a name of your own");
const SCOPE: Argument = arg("scope").named(
    "CONVERSATION",
    "The one conversation that sees it, like mqtt/kitchen",
);
const ARCHIVED: Argument = arg("archived").switch("Look in the archive");
const LIMIT: Argument = arg("limit").named("N", "Show at most this many");
const NOTE: Argument = arg("id").word("ID", "");
const SCHEDULE: Argument = arg("id").word("ID", "The schedule's number, which `cron list` shows");
const RULE: Argument = arg("id").word("ID", "As `rule list` shows it").model("");
const PAUSE_FOR: Argument = arg("for")
    .named("TIME", "Resume by itself after this long, like 3d")
    .http();
const PAUSE_UNTIL: Argument = arg("until")
    .named("WHEN", "Resume by itself then, like friday or 2027-03-01")
    .model("End of a pause: friday, in 3d")
    .http();
const DEVICE_ID: Argument = arg("id").word("ID", "The device's id");
const ROUTINE: Argument = arg("name")
    .word("NAME", "As `routine list` shows it")
    .model("");
const SKIP: Argument = arg("skip").named("N", "Leave out this many of the newest runs");

declare::commands! {
    |executor, context, command|

    // Devices.

    /// Reads every device. With `cached`, no sensor is asked for a fresh value.
    GetAll { cached: bool = arg("cached") }:
        from_role(Guest, ReadDevices).like_tool("device_get")
            .http(&["GET /api/devices"])
            .mcp("device_list", "List the sensors and outputs, with their states and limits.")
        => readings::all(executor, context, *cached);

    Get { device: String = arg("device").model("").one_of(Choices::Devices) }:
        from_role(Guest, ReadDevices)
            .tool("device_get", Offer::WithDevices, "Read a sensor, or the state of any device.")
            .cli("get", "Read one device, or all", "get soil")
            .http(&["GET /api/devices/{id}"])
            .mcp("device_get", "Read a sensor, or the state of any device.")
        => readings::one(executor, context, device);

    /// Changes an output. Every output also takes the values `hold` and `release`.
    Set {
        device: String = arg("device").word("DEVICE", "The output's id").model("").one_of(Choices::Outputs),
        value: String = arg("value").word_or_number("VALUE", "on, off, a number, press, open, close, stop, an option, or a quantity like 5ml")
            .model("on or off; 0 to 100 for a level; press for a pulse; or what the device lists").http(),
        length: Option<Duration> = arg("for").named("TIME", "How long, like 30s or 5m")
            .model("How long, like 20s or 5m. Only if the user gave a time.").http(),
        over: Option<Duration> = arg("over").named("TIME", "Ramp a level, a number or a setpoint to the value over this time").http(),
        overrides: bool = arg("override").switch("Go ahead of a rule that keeps it in its safe state").http(),
    }:
        from_role(Member, SwitchDevices).audit(Audit::Change).urgency(Urgency::UrgentIfSafe)
            .tool("device_set", Offer::WithOutputs, "Change an output now. Call it only when the user asks for the change.")
            .strict()
            .cli("set", "Change an output, within its limits", "set pump on --for 30s")
            .http(&["POST /api/devices/{id}"])
            .mcp("device_set", "Change a real output now, within its limits. Call it only when the user asks for the change.")
        => outputs::set(executor, context, device, &outputs::with_ramp(value, *over), *length, *overrides);

    /// A hold whose end is in words, like "friday 18:00".
    HoldUntil { device: String = arg("device"), until: String = arg("until") }:
        from_role(Member, SwitchDevices).audit(Audit::Change).urgency(Urgency::UrgentIfSafe).like_tool("device_set")
            .cli("hold", "Keep an output safe for a time, against rules and schedules", "hold pump --for 3d")
        => outputs::hold_until(executor, context, device, until);

    /// Gives a simulated input or sensor its value.
    Sim {
        device: String = arg("device").word("DEVICE", "The input's or sensor's id"),
        value: String = arg("value").word_or_number("VALUE", "on, off, a number, or unknown"),
    }:
        from_role(Owner, Administer)
            .cli("sim", "Set a simulated input or sensor", "sim soil 18")
        => readings::simulate(executor, device, value);

    History {
        device: String = arg("device").model(""),
        span: Option<String> = arg("span").model("6h, 7d, today, last night, or a date").http(),
    }:
        from_role(Guest, ReadDevices).runs_with(Needs::Storage).listing()
            .tool("device_history", Offer::WithDevices, "Past min, max, mean; who last changed it and why.").strict()
            .cli("history", "Chart a device's past values, or list them as CSV", "history air last night")
            .http(&["GET /api/devices/{id}/history"])
        => readings::history(executor, device, span.as_deref());

    /// Tells who changed an output last, or with `not` what keeps it from starting.
    Why {
        device: String = arg("device").word("DEVICE", "The output's id"),
        not: bool = arg("not").switch("Tell what keeps it from starting"),
    }:
        from_role(Guest, ReadDevices).runs_with(Needs::Storage).like_tool("device_history")
            .cli("why", "Tell who changed an output last, and why", "why pump")
        => readings::why(executor, device, *not);

    /// Tells whether all is well, and what is not.
    Check:
        from_role(Guest, ReadDevices).like_tool("device_get")
            .cli("check", "Tell whether all is well, and what is not", "check --json")
            .http(&["GET /api/check"])
        => check::run(executor, context);

    // Safety. No bot's tool list can take these away.

    /// The emergency stop. Its handler never blocks.
    Stop:
        from_role(Member, UseEmergencyStop).audit(Audit::Change).urgency(Urgency::EmergencyStop).runs_with(Needs::LastWiring)
            .cli("estop", "Make all outputs safe, and keep them so until resumed", "estop")
            .http(&["POST /api/estop"])
            .mcp("emergency_stop", "Make all outputs safe. Only the owner can lift it, on the board.")
        => safety::stop(executor, context);

    /// Lifts the emergency stop.
    Resume { code: Option<String> = arg("code").http() }:
        from_role(Owner, LiftEmergencyStop).audit(Audit::Change).runs_with(Needs::LastWiring)
            .http(&["POST /api/estop/resume"])
        => safety::resume(executor, context, code.as_deref());

    /// Makes every output safe, and latches nothing. The gate reports each change to the audit log.
    Safe:
        from_role(Owner, Administer).urgency(Urgency::Urgent).runs_with(Needs::LastWiring)
            .cli("safe", "Drive all outputs to their safe state", "safe")
        => safety::make_safe(executor);

    // Approvals.

    /// A yes or a no to the request with this id. Anyone may answer their own, and the owner any.
    Answer {
        id: String = arg("id"),
        approve: bool = arg("approve").required().http(),
        code: Option<String> = arg("code").http(),
    }:
        from_role(Guest, AnswerRequests).audit(Audit::Answer).urgency(Urgency::Slow)
            .http(&["POST /api/approvals/{id}"])
        => answers::by_id(executor, context, id, *approve, code.as_deref());

    /// A bare yes or no, which answers what was last asked in the conversation.
    AnswerLatest { approve: bool = arg("approve"), code: Option<String> = arg("code") }:
        from_role(Guest, AnswerRequests).audit(Audit::Answer).urgency(Urgency::Slow)
        => answers::latest(executor, context, *approve, code.as_deref());

    /// The call of a feature's tool that has waited for a yes. The tool checks its own needs.
    CallTool { tool: String = arg("tool"), arguments: Json = arg("arguments") }:
        from_role(Guest, UseTools).urgency(Urgency::Slow)
        => answers::call_tool(executor, context, tool, arguments);

    // Pins that no device is declared on, and boards.

    ReadPin { pin: String = arg("pin").model("").one_of(Choices::Pins) }:
        from_role(Guest, ReadDevices)
            .tool("gpio_read", Offer::WithPins, "Read a pin by number.")
        => pins::read(executor, pin);

    WritePin {
        pin: String = arg("pin").model("").one_of(Choices::Pins),
        value: String = arg("value").model("").one_of(Choices::HighOrLow),
    }:
        from_role(Member, WritePins).audit(Audit::Change)
            .tool("gpio_write", Offer::WithPins, "Set a pin that has no device. It has no timer.").strict()
        => pins::write(executor, context, pin, value);

    /// Compiles a sketch, and puts it on a peripheral. If there is only one, it needs no name.
    UploadSketch {
        peripheral: Option<String> = arg("peripheral").model("").one_of(Choices::Boards),
        sketch: String = arg("sketch").model("The whole .ino source"),
    }:
        from_role(Member, FlashBoards).audit(Audit::Change).urgency(Urgency::Slow)
            .tool("arduino_upload", Offer::WithBoards, "Compile a sketch and upload it. It replaces Pinward's firmware, \
                so that board's devices and pins stop working. Only when the user asks for a program.")
        => pins::upload(executor, context, peripheral.as_deref(), sketch);

    ListUsb:
        from_role(Member, ListUsbDevices)
            .tool("usb_discover", Offer::Always, "List the boards that are plugged in by USB.")
        => Ok(pins::list_usb());

    // Schedules.

    AddSchedule {
        when: String = arg("when").model("Cron, every 10m, in 2h, at 18:30").http(),
        text: String = arg("text").model("pump on for 20s, or a prompt").http(),
        zone: Option<String> = arg("tz"),
        elapsed: Option<bool> = arg("elapsed"),
        notify: Option<String> = arg("notify"),
        bot: Option<String> = arg("bot"),
    }:
        from_role(Member, ChangeSchedules).in_person().audit(Audit::Change)
            .tool("cron_add", Offer::Always, "Do it later.").strict()
            .cli("cron add", "Schedule a device command or a prompt", "cron add \"0 6 * * *\" \"pump on for 20s\"")
            .http(&["POST /api/tasks"])
        => schedules::save(executor, context, command);

    ListSchedules:
        from_role(Member, UseSchedules)
            .tool("cron_manage", Offer::WithSchedules, "Schedules.").action("list").strict()
            .cli("cron list", "List the schedules, with their next run and last result", "cron list")
            .http(&["GET /api/tasks"])
        => schedules::list(executor, context);

    /// What is left out stays as it is.
    UpdateSchedule {
        id: i64 = arg("id").model(""),
        when: Option<String> = arg("when").model(""),
        text: Option<String> = arg("text").model(""),
        zone: Option<String> = arg("tz"),
        elapsed: Option<bool> = arg("elapsed"),
        notify: Option<String> = arg("notify"),
    }:
        from_role(Member, ChangeSchedules).in_person().audit(Audit::Change)
            .tool("cron_manage", Offer::WithSchedules, "").action("update")
            .cli("cron update", "Change a schedule", "cron update 3 --when \"0 7 * * *\"")
        => schedules::save(executor, context, command);

    PauseSchedule { id: i64 = SCHEDULE.model(""), length: Option<Duration> = PAUSE_FOR, until: Option<String> = PAUSE_UNTIL }:
        from_role(Member, ChangeSchedules).in_person().audit(Audit::Change)
            .tool("cron_manage", Offer::WithSchedules, "").action("pause")
            .cli("cron pause", "Stop a schedule's later runs", "cron pause 3 --until friday")
            .http(&["POST /api/tasks/{id}/pause"])
        => schedules::pause(executor, context, *id, *length, until.as_deref());

    /// A sentence like "skip Friday" gives the `run` that it means, as a Unix time.
    SkipRun { id: i64 = SCHEDULE.model(""), run: Option<i64> = arg("run") }:
        from_role(Member, ChangeSchedules).in_person().audit(Audit::Change)
            .tool("cron_manage", Offer::WithSchedules, "").action("skip")
            .cli("cron skip", "Leave out a schedule's next run", "cron skip 3")
            .http(&["POST /api/tasks/{id}/skip"])
        => schedules::skip(executor, context, command, *id, *run);

    ResumeSchedule { id: i64 = SCHEDULE.model("") }:
        from_role(Member, ChangeSchedules).in_person().audit(Audit::Change)
            .tool("cron_manage", Offer::WithSchedules, "").action("resume")
            .cli("cron resume", "End a pause, or take back a skip", "cron resume 3")
            .http(&["POST /api/tasks/{id}/resume"])
        => schedules::resume(executor, context, command, *id);

    /// An extra run. The terminal waits for a prompt's result; for any other sender the prompt is only set going.
    RunSchedule { id: i64 = SCHEDULE.model("") }:
        from_role(Member, ChangeSchedules).in_person().audit(Audit::Change).urgency(Urgency::Slow)
            .tool("cron_manage", Offer::WithSchedules, "").action("run")
            .cli("cron run", "Run a schedule now, and wait for its result", "cron run 3")
            .http(&["POST /api/tasks/{id}/run"])
        => schedules::run(executor, context, command, *id);

    CancelRun { id: i64 = SCHEDULE }:
        from_role(Member, ChangeSchedules).in_person().audit(Audit::Change).like_tool("cron_manage")
            .cli("cron cancel", "Interrupt a schedule's running prompt", "cron cancel 3")
        => schedules::cancel_run(executor, context, *id);

    /// The latest runs of one schedule, or of all. Those of one-shots are here too, though they have left the list.
    ListRuns { id: Option<i64> = SCHEDULE.model(""), skip: Option<usize> = SKIP.http() }:
        from_role(Member, UseSchedules)
            .tool("cron_manage", Offer::WithSchedules, "").action("history")
            .cli("cron history", "List the latest runs", "cron history 3")
            .http(&["GET /api/runs", "GET /api/tasks/{id}/runs"])
        => schedules::runs(executor, context, *id, *skip);

    ListFailedRuns { skip: Option<usize> = SKIP }:
        from_role(Owner, Administer)
            .cli("cron failed", "List the failed runs that wait to be run again", "cron failed")
        => schedules::failed_runs(executor, *skip);

    RemoveSchedule { id: i64 = SCHEDULE.model("") }:
        from_role(Member, ChangeSchedules).in_person().audit(Audit::Change)
            .tool("cron_manage", Offer::WithSchedules, "").action("remove")
            .cli("cron remove", "Delete a schedule", "cron remove 3")
            .http(&["DELETE /api/tasks/{id}"])
        => schedules::remove(executor, context, command, *id);

    TrustClock:
        from_role(Owner, Administer).audit(Audit::Change)
            .cli("cron trust-clock", "Vouch for the time until the next boot", "cron trust-clock")
        => schedules::trust_clock(executor);

    // Rules.

    AddRule { text: String = arg("text").words("TEXT").model("").http() }:
        from_role(Member, ChangeRules).in_person().audit(Audit::Change).runs_with(Needs::Storage)
            .tool("rule_add", Offer::WithDevices, "Act on a condition. Examples: when soil < 30 then pump on for 20s at \
                most once every 1h unless tank is off; when air < 19 until 21 and between sunset and 06:00 then heater \
                on; when door is on for 5m then notify \"text\"").strict()
            .cli("rule add", "Add a rule", "rule add \"when soil < 30 then pump on for 20s\"")
            .http(&["POST /api/rules"])
        => rules::add(executor, context, text);

    ListRules:
        from_role(Member, ReadRules).runs_with(Needs::Storage)
            .tool("rule_list", Offer::WithRules, "List rules.")
            .cli("rule list", "List the rules, and what each is doing", "rule list")
            .http(&["GET /api/rules"])
        => rules::list(executor);

    EditRule { id: String = RULE, text: String = arg("text").words("TEXT").model("").http() }:
        from_role(Member, ChangeRules).in_person().audit(Audit::Change).runs_with(Needs::Storage)
            .tool("rule_manage", Offer::WithRules, "Change a rule.").action("edit").strict()
            .cli("rule edit", "Give a rule a new text", "rule edit 3 \"when soil < 25 then pump on for 20s\"")
            .http(&["POST /api/rules/{id}"])
        => rules::edit(executor, context, id, text);

    PauseRule { id: String = RULE, length: Option<Duration> = PAUSE_FOR, until: Option<String> = PAUSE_UNTIL }:
        from_role(Member, ChangeRules).in_person().audit(Audit::Change).runs_with(Needs::Storage)
            .tool("rule_manage", Offer::WithRules, "").action("pause")
            .cli("rule pause", "Stop a rule, and keep it for later", "rule pause 3 --for 2h")
            .http(&["POST /api/rules/{id}/pause"])
        => rules::pause(executor, context, id, *length, until.as_deref());

    ResumeRule { id: String = RULE }:
        from_role(Member, ChangeRules).in_person().audit(Audit::Change).runs_with(Needs::Storage)
            .tool("rule_manage", Offer::WithRules, "").action("resume")
            .cli("rule resume", "Let a paused rule run again", "rule resume 3")
            .http(&["POST /api/rules/{id}/resume"])
        => rules::set_pause(executor, context, id, None);

    RemoveRule { id: String = RULE }:
        from_role(Member, ChangeRules).in_person().audit(Audit::Change).runs_with(Needs::Storage)
            .tool("rule_remove", Offer::WithRules, "Delete a rule.")
            .cli("rule remove", "Delete a rule", "rule remove 3")
            .http(&["DELETE /api/rules/{id}"])
        => rules::remove(executor, context, id);

    /// Replays a rule, given by its id or its text, over the recorded history.
    TestRule {
        rule: String = arg("rule").words("ID-OR-TEXT"),
        since: Option<Duration> = arg("since").named("TIME", "How far back to begin [default: 24h]"),
    }:
        from_role(Member, ReadRules).runs_with(Needs::Storage).like_tool("rule_list")
            .cli("rule test", "Replay a rule over the recorded history", "rule test 3 --since 7d")
        => rules::test(executor, context, rule, *since);

    // Routines.

    RunRoutine {
        name: String = ROUTINE,
        scale: Option<String> = arg("scale").named("PERCENT", "Multiply its run times and quantities, like 120%")
            .model("Like 120%. Only if the user gave one.").http(),
    }:
        from_role(Member, UseRoutines).audit(Audit::Change)
            .tool("sop_execute", Offer::WithRoutines, "Start a routine. Only when the user asks for it.").strict()
            .cli("routine run", "Start a routine", "routine run morning --scale 120%")
            .http(&["POST /api/routines/{id}/run"])
            .mcp("sop_execute", "Start a routine, which changes real outputs. Only when the user asks for it.")
        => routines::run(executor, context, name, scale.as_deref());

    StopRoutine { name: String = ROUTINE }:
        from_role(Member, UseRoutines).audit(Audit::Change).urgency(Urgency::Urgent)
            .tool("sop_stop", Offer::WithRoutines, "Stop a routine.")
            .cli("routine stop", "Stop a routine, and make safe what it has on", "routine stop morning")
            .http(&["POST /api/routines/{id}/stop"])
            .mcp("sop_stop", "Stop a routine, and make safe what it has on.")
        => routines::stop(executor, context, name);

    ListRoutines:
        from_role(Member, UseRoutines)
            .tool("sop_list", Offer::WithRoutines, "List the routines.")
            .cli("routine list", "List the routines, and what each is doing", "routine list")
            .http(&["GET /api/routines"])
            .mcp("sop_list", "List the routines, and what each is doing.")
        => routines::list(executor);

    ShowRoutine { name: String = ROUTINE }:
        from_role(Member, UseRoutines)
            .tool("sop_status", Offer::WithRoutines, "A routine's steps, and where it is.")
            .cli("routine status", "Show a routine's steps, and where it is", "routine status morning")
            .http(&["GET /api/routines/{id}"])
            .mcp("sop_status", "Show a routine's steps, and where it is.")
        => routines::status(executor, name);

    /// The yes that a step waits for. A question about it holds a `ticket`, which names the very step.
    ApproveStep { name: String = ROUTINE, ticket: Option<String> = arg("ticket") }:
        from_role(Member, UseRoutines).in_person().audit(Audit::Change)
            .tool("sop_approve", Offer::WithRoutines, "Ask the user for the yes that a routine waits for.")
            .cli("routine approve", "Give the yes that a routine waits for", "routine approve refill")
            .http(&["POST /api/routines/{id}/approve"])
        => routines::approve(executor, context, name, ticket.as_deref());

    AdvanceRoutine {
        name: String = ROUTINE,
        status: Option<String> = arg("status").named("STATUS", "completed, skipped or failed [default: completed]")
            .model("completed, skipped or failed").http(),
        output: Option<String> = arg("output").model("Why it failed"),
        ticket: Option<String> = arg("ticket"),
    }:
        from_role(Member, UseRoutines).audit(Audit::Change)
            .tool("sop_advance", Offer::WithRoutines, "End a routine's present step.")
            .cli("routine advance", "End a routine's present step, and go on", "routine advance morning")
            .http(&["POST /api/routines/{id}/advance"])
        => routines::advance(executor, context, name, status.as_deref(), output.as_deref(), ticket.as_deref());

    // Notes, and the owner's pinned facts.

    StoreNote {
        text: String = arg("text").words("TEXT").model("").http(),
        category: Option<String> = CATEGORY,
        scope: Option<String> = SCOPE,
    }:
        from_role(Member, ChangeNotes).audit(Audit::ChangeToNotes).runs_with(Needs::Storage)
            .tool("memory_store", Offer::Always, "Keep a fact for later. Only when the user asks you to remember it.")
            .cli("memory store", "Save a note", "memory store \"the basil was sown on 3 May\"")
            .http(&["POST /api/memory"])
        => notes::store(executor, context, command, text, category.as_deref(), scope.as_deref());

    /// The HTTP API has it as `GET /api/memory?q=`.
    RecallNotes {
        query: String = arg("query").words("QUERY").model(""),
        category: Option<String> = CATEGORY,
        scope: Option<String> = SCOPE,
        archived: bool = ARCHIVED,
        limit: Option<usize> = LIMIT,
    }:
        from_role(Member, ReadNotes).runs_with(Needs::Storage).listing()
            .tool("memory_recall", Offer::Always, "Search the saved notes.")
            .cli("memory recall", "Find notes by their words and meaning", "memory recall basil")
        => notes::find(executor, context, Some(query), category.as_deref(), scope.as_deref(), *archived, *limit);

    ListNotes {
        category: Option<String> = CATEGORY,
        scope: Option<String> = SCOPE,
        archived: bool = ARCHIVED,
        limit: Option<usize> = LIMIT,
    }:
        from_role(Member, ReadNotes).runs_with(Needs::Storage).listing().like_tool("memory_recall")
            .cli("memory list", "List the notes", "memory list")
            .http(&["GET /api/memory"])
        => notes::find(executor, context, None, category.as_deref(), scope.as_deref(), *archived, *limit);

    ForgetNote { id: i64 = NOTE.model("") }:
        from_role(Member, ChangeNotes).audit(Audit::ChangeToNotes).urgency(Urgency::Slow).runs_with(Needs::Storage)
            .tool("memory_forget", Offer::Always, "Delete the note with this id. Only when the user asks you to.")
            .cli("memory forget", "Delete a note", "memory forget 3")
            .http(&["DELETE /api/memory/{id}"])
        => notes::forget(executor, context, command, *id);

    ArchiveNote { id: i64 = NOTE }:
        from_role(Owner, Administer).audit(Audit::ChangeToNotes).runs_with(Needs::Storage)
            .cli("memory archive", "Keep a note, but stop recalling it", "memory archive 3")
        => notes::archive(executor, *id, true);

    UnarchiveNote { id: i64 = NOTE }:
        from_role(Owner, Administer).audit(Audit::ChangeToNotes).runs_with(Needs::Storage)
            .cli("memory unarchive", "Recall an archived note again", "memory unarchive 3")
        => notes::archive(executor, *id, false);

    PinFact { text: String = arg("text").words("TEXT").model("") }:
        from_role(Owner, UseFacts).in_person().audit(Audit::Change).runs_with(Needs::Storage)
            .tool("memory_pin", Offer::Always, "Facts that you are always shown.").action("add")
            .cli("memory pin", "Have every turn know a fact", "memory pin \"the well is 12 m deep\"")
        => facts::pin(executor, context, command, text);

    ListFacts:
        from_role(Owner, UseFacts).in_person().runs_with(Needs::Storage)
            .tool("memory_pin", Offer::Always, "").action("list")
            .cli("memory pins", "List the pinned facts", "memory pins")
        => facts::list(executor);

    UnpinFact { id: String = arg("id").word("ID", "Its number").model("").one_of(Choices::Numbers) }:
        from_role(Owner, UseFacts).in_person().audit(Audit::Change).runs_with(Needs::Storage)
            .tool("memory_pin", Offer::Always, "").action("delete")
            .cli("memory unpin", "Delete a pinned fact", "memory unpin 1")
        => facts::unpin(executor, context, command, id);

    /// It also sets the embedding of the waiting notes going, but does not wait for that.
    MemoryStatus:
        from_role(Owner, Administer).runs_with(Needs::Storage)
            .cli("memory status", "Count the notes, and those still to embed", "memory status")
        => notes::status(executor);

    EmbedNotes:
        from_role(Owner, Administer).urgency(Urgency::Slow).runs_with(Needs::Storage)
            .cli("memory embed", "Wait until all notes are embedded", "memory embed")
        => notes::embed(executor);

    // The sender's own conversation. These are slash commands.

    /// Ends the reply in progress, and withdraws the sender's waiting requests.
    Interrupt:
        from_role(Guest, Converse).urgency(Urgency::Urgent)
        => conversation::interrupt(executor, context);

    /// Starts anew. The saved turns are archived, or with `erase` deleted.
    ClearConversation { erase: bool = arg("erase") }:
        from_role(Guest, Converse)
        => conversation::clear(executor, context, *erase);

    /// With no name, it lists the choices.
    ChooseModel { name: Option<String> = arg("name") }:
        from_role(Member, ChooseModels)
        => conversation::choose_model(executor, context, name.as_deref());

    ShowQueryRewriting:
        from_role(Guest, Converse)
        => conversation::query_rewriting(executor, context, None);

    SetQueryRewriting { on: bool = arg("on") }:
        from_role(Member, ChangeQueryRewriting)
        => conversation::query_rewriting(executor, context, Some(*on));

    // Administration.

    Status:
        from_role(Member, ReadStatus)
            .cli("status", "Show the daemon's state and any problem", "status --json")
            .http(&["GET /api/status"])
        => executor.administer(context, command);

    /// The latest entries of the audit log. It works with a broken config, which may be what is being looked into.
    ListAudit {
        kind: Option<String> = arg("kind").http(),
        skip: Option<usize> = arg("skip").http(),
        limit: Option<usize> = arg("limit"),
    }:
        from_role(Owner, Administer).runs_with(Needs::Nothing).listing()
            .cli("audit", "List the latest changes, refusals and approvals", "audit --kind refusal")
            .http(&["GET /api/audit"])
        => readings::audit(executor, kind.as_deref(), *skip, *limit);

    Reload:
        from_role(Owner, Administer).audit(Audit::Change)
            .cli("reload", "Apply a changed config to the running daemon", "reload")
        => executor.administer(context, command);

    // The three below work on a broken config too, as they may be what mends it. `keys` is a list of `KEY=VALUE`.

    AddDevice { id: String = DEVICE_ID, keys: Json = arg("keys") }:
        from_role(Owner, Administer).in_person().audit(Audit::Change).urgency(Urgency::Slow).runs_with(Needs::Nothing)
            .cli("device add", "Add a device to the config", "device add pump kind=switch pin=17 max_on=10m")
        => executor.administer(context, command);

    EditDevice { id: String = DEVICE_ID, keys: Json = arg("keys") }:
        from_role(Owner, Administer).in_person().audit(Audit::Change).urgency(Urgency::Slow).runs_with(Needs::Nothing)
            .cli("device edit", "Set or remove keys of a device", "device edit pump name=\"Water pump\" min_off=")
        => executor.administer(context, command);

    RemoveDevice { id: String = DEVICE_ID }:
        from_role(Owner, Administer).in_person().audit(Audit::Change).urgency(Urgency::Slow).runs_with(Needs::Nothing)
            .cli("device remove", "Take a device out of the config", "device remove pump")
        => executor.administer(context, command);

    /// Replaces the database by the file in the home that `pinward restore` has prepared.
    Restore { file: String = arg("file") }:
        from_role(Owner, Administer).audit(Audit::Change).urgency(Urgency::Slow)
        => executor.administer(context, command);

    /// Writes a program, given in hexadecimal, to a peripheral. With none, it writes Pinward's firmware.
    Flash { peripheral: String = arg("peripheral"), program: Option<String> = arg("program") }:
        from_role(Owner, Administer).audit(Audit::Change).urgency(Urgency::Slow)
        => executor.administer(context, command);

    ScanI2c {
        peripheral: Option<String> = arg("peripheral").named("NAME", "Scan this microcontroller's bus"),
        bus: Option<usize> = arg("bus").named("N", "The N of /dev/i2c-N [default: the header's]"),
    }:
        from_role(Owner, Administer)
            .cli("hardware i2c-scan", "List the addresses that answer on an I2C bus", "hardware i2c-scan --bus 1")
        => pins::scan(executor, peripheral.as_deref(), *bus);

    /// Makes a pairing code for the gateway.
    Pair { role: Option<String> = arg("role").named("ROLE", "owner, member or guest [default: gateway.role]") }:
        from_role(Owner, Administer).runs_with(Needs::Nothing)
            .cli("gateway pair", "Make a pairing code", "gateway pair --role guest")
        => executor.administer(context, command);

    ListTokens:
        from_role(Owner, Administer).runs_with(Needs::Nothing)
            .cli("gateway tokens", "List what is paired", "gateway tokens")
            .http(&["GET /api/tokens"])
        => executor.administer(context, command);

    /// Anyone may revoke the token that they come with, and the owner any. A broken config does not prevent it.
    RevokeToken { id: String = arg("id").word("ID", "As `gateway tokens` shows it, or all") }:
        from_role(Guest, RevokeOthersTokens).audit(Audit::Change).runs_with(Needs::Nothing)
            .cli("gateway revoke", "Take a token back", "gateway revoke k7m2qx4d")
            .http(&["DELETE /api/tokens/{id}"])
        => access::require_own_token(context, id).and_then(|()| executor.administer(context, command));

    /// A chat's `/config`, with the words after it.
    Configure { words: String = arg("words") }:
        from_role(Owner, UseConfig).audit(Audit::Change)
        => executor.administer(context, command);

    /// A chat's `/restart`.
    Restart:
        from_role(Owner, UseRestart).audit(Audit::Change)
        => executor.administer(context, command);
}
