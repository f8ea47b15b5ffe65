//! What is answered without a model, and so without waiting in the queue: slash commands, a yes or a no, and plain orders.

use std::sync::{Arc, OnceLock};

use super::dialogue::Dialogue;
use super::{Agent, UserMessage, slash};
use crate::base::message::{Message, Progress, Respond, Update};
use crate::base::secrets::scrub_message;
use crate::base::sync::spawn_with;
use crate::base::text::MAX_MESSAGE;
use crate::commands::{Command, Pending, Reply, RequestContext, Urgency};
use crate::language::{Intent, Signal, Trust, Understanding};
use crate::messages::conversation::AgentNote;
use crate::messages::{self, Locale, Words};
use crate::policy::{AskedBy, Role, codes};

pub const LONGEST_CONVERSATION_ID: usize = 200;
/// So many numbers in one message are compared with the present one-time codes.
const MOST_CODES_TRIED: usize = 16;

/// A bare yes or no, and the one-time code that came with it.
struct BareAnswer {
    approve: bool,
    code: Option<String>,
}

/// What is said besides the receipts, and what the next message may lean on.
type Answered = (String, Dialogue);

/// `None` if the message needs a turn.
pub fn answer(agent: &Agent, message: &UserMessage) -> Option<Reply> {
    let UserMessage {
        sender,
        text,
        asked_at,
    } = message;
    if text.len() > MAX_MESSAGE {
        return Some(Reply::failed(AgentNote::MessageTooLong(text.len()).words()));
    }
    if let Some(bot) = sender.bot().filter(|_| !agent.is_urgent(text))
        && let Err(unknown) = agent.policy.bots().find(bot)
    {
        return Some(Reply::failed(unknown.to_string()));
    }
    if let Some(reply) = slash::run(agent, message) {
        return Some(reply);
    }
    if text.is_empty() {
        return Some(Reply::failed(AgentNote::EmptyMessage.words()));
    }
    if sender.conversation.len() > LONGEST_CONVERSATION_ID {
        return Some(Reply::failed(
            AgentNote::ConversationIdTooLong(LONGEST_CONVERSATION_ID).words(),
        ));
    }
    let mut context = RequestContext::new(sender.clone(), *asked_at, AskedBy::Words);
    let bare_answer = bare_answer(agent, message);
    let text = match &bare_answer {
        Some(BareAnswer { code: Some(_), .. }) => codes::mask(text, &mut |_| true),
        _ => without_codes(agent, message),
    };
    let (said, dialogue) = match bare_answer {
        Some(answer) => answer_latest(agent, answer, &mut context)?,
        None if agent.settings.get().direct => obey(agent, &text, &mut context)?,
        None => return None,
    };
    let reply = Reply {
        said,
        ..Reply::of(context.receipts)
    };
    agent.dialogues.save(&sender.conversation, &dialogue);
    // It is saved so that a model later knows what "it" is.
    if !context.has_forgotten_a_note {
        let exchange = [
            Message::User(scrub_message(&text)),
            Message::assistant(reply.for_history()),
        ];
        agent.past.transcribe(
            &sender.conversation,
            None,
            &exchange,
            context.untrusted_reads > 0,
        );
    }
    Some(reply)
}

/// `None` if nothing was waiting for a yes or a no.
fn answer_latest(
    agent: &Agent,
    answer: BareAnswer,
    context: &mut RequestContext,
) -> Option<Answered> {
    let BareAnswer { approve, code } = answer;
    // What came of each request is in the receipts.
    let _ = agent
        .executor
        .execute(context, &Command::AnswerLatest { approve, code });
    if context.receipts.is_empty() {
        // A no may also answer a question of the grammar's, like "which light?".
        if approve
            || agent
                .dialogues
                .load(&context.sender.conversation)
                .open
                .is_empty()
        {
            return None;
        }
        context.remark(messages::receipts::nothing_switched());
    }
    let went_down = agent.dialogues.load(&context.sender.conversation).went_down;
    let topic = context
        .actions()
        .map(|action| action.device().into())
        .collect();
    Some((
        String::new(),
        Dialogue {
            topic,
            open: Vec::new(),
            went_down,
        },
    ))
}

/// `None` unless the message is plain.
fn obey(agent: &Agent, text: &str, context: &mut RequestContext) -> Option<Answered> {
    let answered = obey_sentence(agent, text, context)?;
    if context.waiting_requests().is_empty() {
        // The conversation has moved on, so a later "ok" must not confirm something older.
        agent.approvals.change_topic(&context.sender);
    }
    Some(answered)
}

fn obey_sentence(agent: &Agent, text: &str, context: &mut RequestContext) -> Option<Answered> {
    // It is first read without the stored dialogue, so that "pump off" never waits for the disk.
    let (reader, none, stored) = (agent.plain.reader(), Dialogue::default(), OnceLock::new());
    let mut dialogue = &none;
    let mut heard = reader.hear(text, dialogue);
    let stands_alone = matches!(&heard.understanding,
        Understanding::Do { intents, trust: Trust::Plain } if intents.iter().all(Intent::is_change));
    if !stands_alone {
        dialogue = stored.get_or_init(|| agent.dialogues.load(&context.sender.conversation));
        heard = reader.hear(text, dialogue);
    }
    if !heard.is_plain() {
        return None;
    }
    let said = agent.plain.carry_out(&heard.understanding, context);
    Some((said, dialogue.after(&heard, text, &context.receipts)))
}

/// A code alone counts as a yes where one is awaited.
fn bare_answer(agent: &Agent, message: &UserMessage) -> Option<BareAnswer> {
    let (text, settings) = (message.text.as_str(), agent.settings.get());
    if let Some(signal @ (Signal::Yes | Signal::No)) = settings.signal(text) {
        return Some(BareAnswer {
            approve: signal == Signal::Yes,
            code: None,
        });
    }
    let (span, code) = codes::candidates(text).next()?;
    let is_after_a_yes =
        span.end == text.len() && settings.signal(text.get(..span.start)?) == Some(Signal::Yes);
    let is_awaited =
        |pending: &Pending| pending.needs_code && pending.is_topical_for(&message.sender);
    let is_answer =
        (is_after_a_yes || codes::given_alone(text).is_some()) && agent.approvals.any(&is_awaited);
    is_answer.then(|| BareAnswer {
        approve: true,
        code: Some(format!("{code:06}")),
    })
}

/// The message as it may be saved or shown to a model: without one-time codes, keys and passwords.
pub fn without_secrets(agent: &Agent, message: &UserMessage) -> String {
    scrub_message(&without_codes(agent, message))
}

fn without_codes(agent: &Agent, UserMessage { sender, text, .. }: &UserMessage) -> String {
    let otp = &agent.policy.otp;
    if codes::candidates(text).next().is_none() || !otp.is_in_use() {
        return text.clone();
    }
    let is_asked_for = agent
        .approvals
        .any(&|pending| pending.needs_code && pending.asker == *sender)
        || agent.gate.is_stopped() && otp.guards_resume();
    let is_certain = codes::given_alone(text).is_some_and(|(_, is_named)| is_named || is_asked_for);
    let mut tried = 0;
    codes::mask(text, &mut |number| {
        tried += 1;
        // A guest must not be able to spend codes, nor anyone to try thousands in one message.
        is_certain
            || sender.role >= Role::Member && tried <= MOST_CODES_TRIED && otp.recognises(number)
    })
}

/// A yes to a slow command, like a shell's, is answered on a thread of its own, so that it holds up no channel. For any
/// other message this gives `respond` back.
pub fn approve_on_own_thread(
    agent: &Arc<Agent>,
    message: &UserMessage,
    respond: Respond,
) -> Option<Respond> {
    let mut words = message.text.split_whitespace();
    let id = words
        .next()
        .filter(|word| word.eq_ignore_ascii_case("/approve"))
        .and(words.next());
    let is_slow_and_meant = |pending: &Pending| {
        let is_meant = match id {
            Some(id) => pending.id.eq_ignore_ascii_case(id),
            None => pending.is_topical_for(&message.sender),
        };
        is_meant && pending.command.spec().urgency == Urgency::Slow
    };
    let is_yes = id.is_some() || bare_answer(agent, message).is_some_and(|answer| answer.approve);
    if !is_yes || !agent.approvals.any(&is_slow_and_meant) {
        return Some(respond);
    }
    let (agent, message) = (agent.clone(), message.clone());
    let locale = Locale::of_reader();
    let work = move |respond: Respond| {
        let _locale = locale.enter();
        respond(Update::Progress(Progress::Waiting(
            messages::console::running(),
        )));
        let reply = answer(&agent, &message)
            .unwrap_or_else(|| Reply::failed(messages::approvals::no_longer_waits()));
        respond(Update::Done(reply.into()));
    };
    spawn_with("approved", respond, work)
        .err()
        .map(|(respond, _)| respond)
}
