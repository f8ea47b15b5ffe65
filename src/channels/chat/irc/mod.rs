//! IRC. Anybody can take a free nick, so a person is known by their account or their whole mask: when they speak, and
//! again before anything is sent to them.

#[cfg(test)]
mod fuzz;
mod line;
mod login;
mod session;

use std::path::PathBuf;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use super::held::HeldMessages;
use super::line_connection::{self, AccountLogin, LineServer, line_setting};
use super::{Adapter, Capabilities, ChatError, ChatInbox, ChatLocation, ChatService, MAX_AGE};
use crate::base::clock::Moment;
use crate::base::sync::{lock, wait_while};
use crate::base::text::{quoted, truncate};
use crate::config::{ConfigError, Home, Secret, Section};
use line::{is_channel, is_in_nick, nick_of, without_controls};
use login::IrcWelcome;
use session::{IrcSession, RECENT};

pub const SERVICE: ChatService = ChatService {
    name: "irc",
    keys: &[
        "url",
        "ca_file",
        "nick",
        "username",
        "password",
        "sasl_username",
        "sasl_password",
        "channels",
        "pace",
    ],
    user,
    max_age: MAX_AGE,
    open,
};

const ACCOUNT: &str = "account:";
/// A line has 512 bytes as the server passes it on. Our mask may take 110 of them, a channel 50, the asker's nick 32,
/// and the rest of the frame 15.
const LONGEST_TEXT: usize = 300;
const LONGEST_NICK: usize = 30;
const LONGEST_CHANNEL: usize = 50;
/// How many lines may go out at once before the pace applies.
const BURST: u32 = 4;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(20);

struct Irc {
    server: LineServer,
    nick: String,
    username: String,
    password: Option<Secret>,
    sasl: Option<AccountLogin>,
    /// The channels to join, each with its key.
    channels: Vec<(String, Option<Secret>)>,
    /// Whether an allowlist has an `account:` entry.
    lists_accounts: bool,
    pace: Duration,
    /// When all the lines sent so far would have been out, had each waited for `pace`.
    paced_until: Mutex<Moment>,
    session: Mutex<Option<IrcSession>>,
    /// Signalled when the listening thread has changed `session`.
    answered: Condvar,
    held_file: PathBuf,
    /// The file is read only when it is first needed. At a reload, the channel before this one may write it until it has
    /// ended.
    held: OnceLock<Mutex<HeldMessages>>,
}

fn user(id: &str) -> Result<String, String> {
    let id = id.to_ascii_lowercase();
    let parts = match id.strip_prefix(ACCOUNT) {
        Some(account) => Some(vec![account]),
        None => id.split_once('!').and_then(|(nick, rest)| {
            rest.split_once('@')
                .map(|(user, host)| vec![nick, user, host])
        }),
    };
    let is_exact = |part: &&str| {
        !part.is_empty() && !part.contains(|c: char| "*?,!".contains(c) || c.is_control())
    };
    match parts {
        Some(parts) if parts.iter().all(is_exact) && !id.starts_with(['#', '&', ':']) => Ok(id),
        Some(_) => Err("must be exact, with no wildcard; write to the bot, and the daemon's log gives yours".into()),
        None => Err("is a nick, which anybody can take; write \"account:NAME\" or the whole \"nick!user@host\"".into()),
    }
}

/// Reads an entry of `channels`, like `#shed its-key`.
fn channel(entry: &str) -> Option<(String, Option<Secret>)> {
    let (name, key) = entry.trim().split_once(' ').unwrap_or((entry.trim(), ""));
    let is_word = |text: &str| !text.contains(|c: char| c == ',' || c == ' ' || c.is_control());
    let is_sound =
        is_channel(name) && name.len() <= LONGEST_CHANNEL && is_word(name) && is_word(key);
    is_sound.then(|| (name.into(), Secret::new(key)))
}

fn open(keys: &Section, home: &Home) -> Result<Box<dyn Adapter>, ConfigError> {
    let server = LineServer::read(keys, home, "url", ["ircs", "irc"], [6697, 6667])?;
    if !server.is_secure && !server.address.is_local() {
        return Err(keys.error(
            "url",
            "must start with ircs:// outside the local network, or others could give orders",
        ));
    }
    let nick = line_setting(keys, "nick")?.unwrap_or("pinward");
    if nick.len() >= LONGEST_NICK
        || !nick.chars().all(is_in_nick)
        || nick.starts_with(|c: char| c < 'A')
    {
        return Err(keys.error(
            "nick",
            "must be up to 29 letters, digits, - and _, with a letter first",
        ));
    }
    let username = line_setting(keys, "username")?.unwrap_or("pinward");
    if username.contains([' ', ':']) {
        return Err(keys.error("username", "must be one word"));
    }
    let sasl = match (
        line_setting(keys, "sasl_username")?,
        line_setting(keys, "sasl_password")?.and_then(Secret::new),
    ) {
        (Some(_), None) => {
            return Err(keys.error("sasl_username", "needs a sasl_password too; add one"));
        }
        (user, password) => password.map(|password| AccountLogin {
            user: user.unwrap_or(nick).into(),
            password,
        }),
    };
    let channels = keys
        .list("channels")?
        .into_iter()
        .map(channel)
        .collect::<Option<_>>();
    let channels = channels
        .ok_or_else(|| keys.error("channels", "must be like [\"#garden\", \"#shed its-key\"]"))?;
    let pace = keys.duration("pace")?.unwrap_or(Duration::from_secs(1));
    if pace > Duration::from_secs(10) {
        return Err(keys.error("pace", "must be at most \"10s\""));
    }
    let people = [
        keys.ids("owners")?,
        keys.ids("members")?,
        keys.ids("guests")?,
    ]
    .concat();
    let is_reachable =
        |id: &String| is_channel(id) || people.iter().any(|other| other.eq_ignore_ascii_case(id));
    if let Some(id) = keys.ids("alerts")?.iter().find(|id| !is_reachable(id)) {
        return Err(keys.error(
            "alerts",
            format!("{} is neither a channel nor on an allowlist", quoted(id)),
        ));
    }
    Ok(Box::new(Irc {
        server,
        nick: nick.into(),
        username: username.into(),
        password: line_setting(keys, "password")?.and_then(Secret::new),
        sasl,
        channels,
        lists_accounts: people
            .iter()
            .any(|id| id.to_ascii_lowercase().starts_with(ACCOUNT)),
        pace,
        paced_until: Mutex::default(),
        session: Mutex::default(),
        answered: Condvar::new(),
        held_file: home.file(&format!(
            "irc{}-held.json",
            keys.text("name")?
                .map(|it| format!(".{it}"))
                .unwrap_or_default()
        )),
        held: OnceLock::new(),
    }))
}

/// The nick that `user` most likely has: the name of their account, or the nick in their mask.
fn usual_nick(user: &str) -> &str {
    user.strip_prefix(ACCOUNT).unwrap_or(nick_of(user))
}

fn offline() -> ChatError {
    ChatError::Temporary("there is no connection to the server".into())
}

impl Irc {
    /// What the allowlists need of the server, if it lacks that.
    fn missing_capability(&self, welcome: &IrcWelcome) -> Option<&'static str> {
        let problem = "the server has no account-tag, so no account: entry admits anybody; list nick!user@host instead";
        (self.lists_accounts && !welcome.tags_accounts).then_some(problem)
    }

    /// Sleeps until the next line may be sent. A server drops a client that sends too fast,
    /// whichever chats the lines are for.
    fn keep_pace(&self) {
        let mut paced_until = lock(&self.paced_until);
        let now = Moment::now();
        *paced_until = now.max(*paced_until) + self.pace;
        let wait = paced_until.since(now + self.pace * BURST);
        drop(paced_until);
        std::thread::sleep(wait);
    }

    fn with_session<T>(&self, at: impl FnOnce(&mut IrcSession) -> T) -> Result<T, ChatError> {
        lock(&self.session).as_mut().map(at).ok_or_else(offline)
    }

    fn send_line(&self, line: &str) -> Result<(), ChatError> {
        let stream = self.with_session(|session| session.stream.clone())?;
        line_connection::write(stream, &format!("{}\r\n", without_controls(line)))
    }

    /// Sends `line`, and waits until the listening thread has read up to the command `end`.
    fn ask(&self, line: &str, end: &'static str) -> Result<(), ChatError> {
        self.keep_pace();
        self.with_session(|session| session.awaited = Some(end))?;
        self.send_line(line)?;
        let waits = |session: &mut Option<IrcSession>| {
            session
                .as_ref()
                .is_some_and(|session| session.awaited.is_some())
        };
        match wait_while(
            &self.answered,
            lock(&self.session),
            Some(ANSWER_TIMEOUT),
            waits,
        )
        .as_ref()
        {
            Some(IrcSession { awaited: None, .. }) => Ok(()),
            Some(silent) => {
                silent.stream.close();
                Err(offline())
            }
            None => Err(offline()),
        }
    }

    /// What waits for people who are not on the server.
    fn held(&self) -> MutexGuard<'_, HeldMessages> {
        lock(
            self.held
                .get_or_init(|| HeldMessages::load(self.held_file.clone()).into()),
        )
    }

    /// The nick that `user` has right now, if they are on the server.
    fn current_nick(&self, user: &str) -> Result<Option<String>, ChatError> {
        let known_nick = || {
            self.with_session(|session| {
                let seen = session.known_nicks.iter().find(|seen| seen.user == user)?;
                Some((seen.nick.clone(), Moment::now().since(seen.at) < RECENT))
            })
        };
        let usual = usual_nick(user);
        let last = known_nick()?
            .map(|(nick, _)| nick)
            .filter(|nick| !nick.eq_ignore_ascii_case(usual));
        for nick in last.as_deref().into_iter().chain([usual]) {
            if !matches!(known_nick()?, Some((_, true))) {
                self.ask(&format!("WHOIS {nick}"), "318")?;
            }
        }
        Ok(known_nick()?
            .filter(|(_, is_recent)| *is_recent)
            .map(|(nick, _)| nick))
    }

    /// The name of `channel` in lower case, after making sure that the bot is in it.
    fn joined_channel(&self, channel: &str) -> Result<String, ChatError> {
        let name = channel.to_ascii_lowercase();
        // A write to a connection that has silently died succeeds, and the alert would count as delivered.
        if self.with_session(|session| {
            Moment::now().since(session.heard) > RECENT || !session.joined.contains(&name)
        })? {
            self.ask("PING :pinward", "PONG")?;
        }
        if !self.with_session(|session| session.joined.contains(&name))? {
            return Err(ChatError::Refused(
                "the bot is not in that channel; list it in channels".into(),
            ));
        }
        Ok(name)
    }
}

impl Adapter for Irc {
    fn capabilities(&self) -> Capabilities {
        // The gap lets other chats take their turn during a long reply.
        let gap = self.pace / 10;
        Capabilities {
            longest: LONGEST_TEXT,
            width: char::len_utf8,
            multiline: false,
            gap,
            ..Capabilities::PLAIN
        }
    }

    fn listen(&self, inbox: &ChatInbox) -> Result<(), ChatError> {
        let connection = self.server.connect()?;
        let stream = connection.stream();
        let ending = inbox.closing().interruptible(
            move || stream.close(),
            || self.run_session(connection, inbox),
        );
        *lock(&self.session) = None;
        self.answered.notify_all();
        ending.unwrap_or(Ok(()))
    }

    fn check(&self) -> Option<Result<String, ChatError>> {
        Some(self.server.connect().and_then(|mut connection| {
            let welcome = self.log_in(&mut connection)?;
            connection.send_line("QUIT")?;
            self.missing_capability(&welcome)
                .map_or(Ok(welcome.nick), |problem| {
                    Err(ChatError::Temporary(problem.into()))
                })
        }))
    }

    fn send(&self, to: &ChatLocation, text: &str, _: Option<&str>) -> Result<String, ChatError> {
        self.keep_pace();
        let in_group = is_channel(&to.chat);
        let text = without_controls(text);
        let target = if in_group {
            Some(self.joined_channel(&to.chat)?)
        } else {
            self.current_nick(&to.chat)?
        };
        let Some(target) = target else {
            self.held().keep(&to.chat, &text);
            return Err(ChatError::Held(
                "that person is not on the server; it is kept until they are".into(),
            ));
        };
        let opening = match &to.reply_to {
            Some(nick) => format!("{}: ", truncate(nick, LONGEST_NICK)),
            // Services and other bots take such a line in a channel for a command.
            None if in_group && text.starts_with(['!', '.']) => "\u{200b}".into(),
            None => String::new(),
        };
        if !text.is_empty() {
            self.send_line(&format!("PRIVMSG {target} :{opening}{text}"))?;
        }
        Ok(String::new())
    }
}
