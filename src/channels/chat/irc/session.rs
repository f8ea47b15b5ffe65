//! A connection after its welcome: who said what, and what the sending thread needs to know.

use std::time::Duration;

use super::super::api::loggable;
use super::super::line_connection::{LineConnection, fingerprint};
use super::super::{ChatError, ChatInbox, ChatLocation, IncomingMessage};
use super::line::{IrcLine, addressed_to, is_channel, unformatted};
use super::login::closing_error;
use super::{ACCOUNT, Irc, usual_nick};
use crate::base::clock::{Moment, unix_time};
use crate::base::sync::lock;
use crate::messages::chat::HoldReason;
use crate::net::stream::Stream;

/// After this silence the server is pinged, and has `PONG_TIMEOUT` to answer.
const QUIET: Duration = Duration::from_secs(120);
const PONG_TIMEOUT: Duration = Duration::from_secs(30);
/// How many messages are kept from before the first PONG.
const MOST_EARLY: usize = 64;
/// A server can put us in channels that we did not ask for.
const MOST_JOINED: usize = 256;
/// For how long a line from a person, or from the server, shows that they are there.
pub const RECENT: Duration = Duration::from_secs(5);

/// What the listening thread knows of the connection, and the sending thread needs.
pub struct IrcSession {
    pub stream: Stream,
    /// When the last line came from the server.
    pub heard: Moment,
    /// The channels that the bot is in, in lower case.
    pub joined: Vec<String>,
    pub known_nicks: Vec<KnownNick>,
    /// The number of the end of a WHOIS, or `PONG`, while the sending thread waits for that.
    pub awaited: Option<&'static str>,
}

/// The nick that the server last gave for somebody on an allowlist.
pub struct KnownNick {
    pub user: String,
    pub nick: String,
    pub at: Moment,
}

/// The listening thread's own state.
struct IrcReader<'a> {
    irc: &'a Irc,
    inbox: &'a ChatInbox,
    nick: String,
    tags_accounts: bool,
    /// The server's time in seconds from 1970, and when it was that.
    clock: Option<(i64, Moment)>,
    /// The messages that came before the first PONG, or `None` after it. A bouncer replays old messages at the start, and
    /// their age is unknown until that PONG tells the server's time.
    early: Option<Vec<String>>,
    /// When the server was last asked after all who are absent.
    last_asked: Option<Moment>,
}

impl Irc {
    pub(super) fn run_session(
        &self,
        mut connection: LineConnection,
        inbox: &ChatInbox,
    ) -> Result<(), ChatError> {
        let welcome = self.log_in(&mut connection)?;
        if let Some(problem) = self.missing_capability(&welcome) {
            log::warn!("{}: {problem}", inbox.name());
        }
        let (nick, tags_accounts) = (welcome.nick, welcome.tags_accounts);
        if !nick.eq_ignore_ascii_case(&self.nick) {
            log::warn!(
                "{}: the nick {} is taken, so it is {} for now",
                inbox.name(),
                self.nick,
                loggable(&nick)
            );
        }
        for (name, key) in &self.channels {
            self.keep_pace();
            connection.send_line(
                format!(
                    "JOIN {name} {}",
                    key.as_ref().map_or("", |key| key.expose())
                )
                .trim_end(),
            )?;
        }
        connection.send_line("PING :pinward")?;
        *lock(&self.session) = Some(IrcSession {
            stream: connection.stream(),
            heard: Moment::now(),
            joined: Vec::new(),
            known_nicks: Vec::new(),
            awaited: None,
        });
        let mut reader = IrcReader {
            irc: self,
            inbox,
            nick,
            tags_accounts,
            clock: None,
            early: Some(Vec::new()),
            last_asked: None,
        };
        loop {
            let text = match connection.read_line_within(QUIET)? {
                Some(text) => text,
                None => connection
                    .send_line("PING :pinward")
                    .and_then(|()| connection.read_line(PONG_TIMEOUT))?,
            };
            reader.handle_line(&text, &connection)?;
        }
    }
}

impl IrcReader<'_> {
    fn update_session(&self, change: &dyn Fn(&mut IrcSession)) {
        if let Some(session) = lock(&self.irc.session).as_mut() {
            change(session);
        }
        self.irc.answered.notify_all();
    }

    fn handle_line(&mut self, text: &str, connection: &LineConnection) -> Result<(), ChatError> {
        let line = IrcLine::parse(text);
        let is_me = line.nick().eq_ignore_ascii_case(&self.nick);
        let first = line.argument(0);
        let leave = |session: &mut IrcSession| {
            session
                .joined
                .retain(|name| !name.eq_ignore_ascii_case(first))
        };
        let (name, about) = (self.inbox.name(), line.argument(1));
        match line.command {
            "PING" => connection.send_line(&format!("PONG :{}", line.last()))?,
            "ERROR" => return Err(closing_error(&line)),
            // A bouncer echoes what we have said. A NOTICE is never answered, which keeps two bots from looping.
            "PRIVMSG" if !is_me => match &mut self.early {
                Some(early) if early.len() < MOST_EARLY => early.push(text.into()),
                Some(_) => {}
                None => self.deliver(&line),
            },
            "JOIN" if is_me => self.update_session(&|session| {
                leave(session);
                if session.joined.len() < MOST_JOINED {
                    session.joined.push(first.to_ascii_lowercase());
                }
            }),
            "PART" if is_me => self.update_session(&leave),
            "KICK" if about.eq_ignore_ascii_case(&self.nick) => {
                log::warn!(
                    "{name}: kicked from {} ({}); reload to join again",
                    loggable(first),
                    loggable(line.last())
                );
                self.update_session(&leave);
            }
            "NICK" if is_me => self.nick = first.into(),
            "NICK" | "QUIT" => self.update_session(&|session| {
                session
                    .known_nicks
                    .retain(|seen| !seen.nick.eq_ignore_ascii_case(line.nick()));
            }),
            // These two lines of a WHOIS give the mask and the account.
            "311" => self.note_nick(
                &format!("{about}!{}@{}", line.argument(2), line.argument(3)),
                about,
            ),
            "330" => self.note_nick(&format!("{ACCOUNT}{}", line.argument(2)), about),
            "403" | "404" | "405" | "471" | "473" | "474" | "475" | "477" | "486" | "716" => {
                log::warn!(
                    "{name}: the server refused {}: {}",
                    loggable(about),
                    loggable(line.last())
                );
            }
            _ => {}
        }
        if line.command == "PONG" {
            self.clock = line.time().map(|time| (time, Moment::now())).or(self.clock);
            if let Some(early) = self.early.take() {
                self.inbox.connected();
                for text in &early {
                    self.deliver(&IrcLine::parse(text));
                }
            }
        }
        let may_be_free = matches!(line.command, "PING" | "PONG")
            || matches!(line.command, "NICK" | "QUIT")
                && line.nick().eq_ignore_ascii_case(&self.irc.nick);
        if may_be_free && !self.nick.eq_ignore_ascii_case(&self.irc.nick) {
            connection.send_line(&format!("NICK {}", self.irc.nick))?;
        }
        self.ask_after_absent(&line, connection)?;
        self.update_session(&|session| {
            session.heard = Moment::now();
            if session.awaited == Some(line.command) {
                session.awaited = None;
            }
        });
        Ok(())
    }

    /// Sends a WHOIS for those for whom a message is held. That is done when their nick appears, and also at the pings
    /// that keep the connection alive, since they may share no channel with us.
    fn ask_after_absent(
        &mut self,
        line: &IrcLine,
        connection: &LineConnection,
    ) -> Result<(), ChatError> {
        let is_time = matches!(line.command, "PING" | "PONG")
            && self
                .last_asked
                .is_none_or(|at| Moment::now().since(at) > QUIET / 2);
        let arrival = match line.command {
            "JOIN" => line.nick(),
            "NICK" => line.argument(0),
            _ if is_time => "",
            _ => return Ok(()),
        };
        if is_time {
            self.last_asked = Some(Moment::now());
        }
        let absent = self.irc.held().people();
        let nicks = absent
            .iter()
            .filter(|user| self.inbox.admits(user))
            .map(|user| usual_nick(user));
        nicks
            .filter(|nick| is_time || nick.eq_ignore_ascii_case(arrival))
            .try_for_each(|nick| connection.send_line(&format!("WHOIS {nick}")))
    }

    /// Records that `user` now has `nick`, and sends what was held for them.
    fn note_nick(&self, user: &str, nick: &str) {
        let user = user.to_ascii_lowercase();
        if self.inbox.admits(&user) {
            self.update_session(&|session| {
                session.known_nicks.retain(|seen| seen.user != user);
                session.known_nicks.push(KnownNick {
                    user: user.clone(),
                    nick: nick.into(),
                    at: Moment::now(),
                });
            });
            self.irc
                .held()
                .release(&user, self.inbox, HoldReason::NotOnIrcServer);
        }
    }

    /// Who sent `line`: their account if they have one, unless only their mask is on an allowlist.
    fn user(&self, line: &IrcLine) -> String {
        let account = line.tag("account").filter(|_| self.tags_accounts);
        let account = account
            .map(|name| format!("{ACCOUNT}{}", name.replace("\\\\", "\\")).to_ascii_lowercase());
        let mask = line.source.to_ascii_lowercase();
        account
            .filter(|account| self.inbox.admits(account) || !self.inbox.admits(&mask))
            .unwrap_or(mask)
    }

    fn deliver(&self, line: &IrcLine) {
        let (target, in_group) = (line.argument(0), is_channel(line.argument(0)));
        let is_ctcp = line.argument(1).starts_with('\x01');
        if is_ctcp
            || !line.source.contains('!')
            || !in_group && !target.eq_ignore_ascii_case(&self.nick)
        {
            return;
        }
        let (user, text) = (self.user(line), unformatted(line.argument(1)));
        let now = self.clock.map_or(unix_time(), |(then, at)| {
            then + Moment::now().since(at).as_secs() as i64
        });
        let age = Duration::from_secs(
            line.time()
                .and_then(|time| (now - time).try_into().ok())
                .unwrap_or(0),
        );
        if age < RECENT {
            self.note_nick(&user, line.nick());
        }
        let bare = addressed_to(&self.nick, &text);
        // A private chat goes by the user, as the nick may be somebody else's by the time of the reply.
        let chat = if in_group {
            target.to_ascii_lowercase()
        } else {
            user.clone()
        };
        self.inbox.deliver(IncomingMessage {
            id: line
                .tag("time")
                .map(|time| fingerprint(&format!("{time} {user} {chat} {text}")))
                .unwrap_or_default(),
            user,
            location: ChatLocation {
                chat,
                thread: None,
                reply_to: in_group.then(|| line.nick().into()),
            },
            in_group,
            mentioned: bare.is_some(),
            text: bare.unwrap_or(&text).into(),
            age,
            ..IncomingMessage::default()
        });
    }
}
