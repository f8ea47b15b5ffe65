//! A connection after its welcome: who said what, and what the sending thread needs to know.

use std::time::Duration;

use super::super::api::reason;
use super::super::line_connection::{LineConnection, fingerprint};
use super::super::{ChatError, ChatInbox, ChatLocation, IncomingMessage};
use super::line::{Line, addressed_to, is_channel, unformatted};
use super::login::dismissed;
use super::{ACCOUNT, Irc, usual_nick};
use crate::base::clock::{Moment, unix_time};
use crate::base::sync::lock;
use crate::net::stream::Stream;

/// After this silence the server is pinged, and has `PONG_DUE` to answer.
const QUIET: Duration = Duration::from_secs(120);
const PONG_DUE: Duration = Duration::from_secs(30);
const MOST_EARLY: usize = 64;
/// A server can put us in channels that we did not ask for.
const MOST_JOINED: usize = 256;
/// For how long a line from a person, or from the server, shows that they are there.
pub const RECENT: Duration = Duration::from_secs(5);

/// What the two threads share.
pub struct Session {
    pub stream: Stream,
    pub heard: Moment,
    /// In lower case.
    pub joined: Vec<String>,
    pub sightings: Vec<Sighting>,
    /// The number of the end of a WHOIS, or `PONG`, while the sending thread waits for that.
    pub awaited: Option<&'static str>,
}

/// The nick that the server last gave for somebody on an allowlist.
pub struct Sighting {
    pub user: String,
    pub nick: String,
    pub at: Moment,
}

struct Reader<'a> {
    irc: &'a Irc,
    inbox: &'a ChatInbox,
    nick: String,
    tags_accounts: bool,
    /// The server's time in seconds from 1970, and when it was that.
    clock: Option<(i64, Moment)>,
    /// Until the first PONG. A bouncer replays old messages by then, and only the PONG tells the server's time.
    early: Option<Vec<String>>,
    /// When the server was last asked after all who are absent.
    looked: Option<Moment>,
}

impl Irc {
    pub(super) fn converse(
        &self,
        mut link: LineConnection,
        inbox: &ChatInbox,
    ) -> Result<(), ChatError> {
        let welcome = self.log_in(&mut link)?;
        if let Some(problem) = self.unmet_need(&welcome) {
            log::warn!("{}: {problem}", inbox.name());
        }
        let (nick, tags_accounts) = (welcome.nick, welcome.tags_accounts);
        if !nick.eq_ignore_ascii_case(&self.nick) {
            log::warn!(
                "{}: the nick {} is taken, so it is {} for now",
                inbox.name(),
                self.nick,
                reason(&nick)
            );
        }
        for (name, key) in &self.channels {
            self.keep_pace();
            link.say(
                format!(
                    "JOIN {name} {}",
                    key.as_ref().map_or("", |key| key.expose())
                )
                .trim_end(),
            )?;
        }
        link.say("PING :pinward")?;
        let (now, (joined, sightings, awaited)) = (Moment::now(), Default::default());
        *lock(&self.session) = Some(Session {
            stream: link.stream(),
            heard: now,
            joined,
            sightings,
            awaited,
        });
        let mut reader = Reader {
            irc: self,
            inbox,
            nick,
            tags_accounts,
            clock: None,
            early: Some(Vec::new()),
            looked: None,
        };
        loop {
            let text = match link.line_within(QUIET)? {
                Some(text) => text,
                None => link
                    .say("PING :pinward")
                    .and_then(|()| link.line(PONG_DUE))?,
            };
            reader.take(&text, &link)?;
        }
    }
}

impl Reader<'_> {
    fn share(&self, change: &dyn Fn(&mut Session)) {
        lock(&self.irc.session).iter_mut().for_each(change);
        self.irc.answered.notify_all();
    }

    fn take(&mut self, text: &str, link: &LineConnection) -> Result<(), ChatError> {
        let line = Line::parse(text);
        let (is_me, first) = (
            line.nick().eq_ignore_ascii_case(&self.nick),
            line.argument(0),
        );
        let leave = |session: &mut Session| {
            session
                .joined
                .retain(|name| !name.eq_ignore_ascii_case(first))
        };
        let (name, about) = (self.inbox.name(), line.argument(1));
        match line.command {
            "PING" => link.say(&format!("PONG :{}", line.last()))?,
            "ERROR" => return Err(dismissed(&line)),
            // A bouncer echoes what we have said. A NOTICE is never answered, which keeps two bots from looping.
            "PRIVMSG" if !is_me => match &mut self.early {
                Some(early) => early.extend((early.len() < MOST_EARLY).then(|| text.into())),
                None => self.hear(&line),
            },
            "JOIN" if is_me => self.share(&|session| {
                leave(session);
                session.joined.extend(
                    (session.joined.len() < MOST_JOINED).then(|| first.to_ascii_lowercase()),
                );
            }),
            "PART" if is_me => self.share(&leave),
            "KICK" if about.eq_ignore_ascii_case(&self.nick) => {
                log::warn!(
                    "{name}: kicked from {} ({}); reload to join again",
                    reason(first),
                    reason(line.last())
                );
                self.share(&leave);
            }
            "NICK" if is_me => self.nick = first.into(),
            "NICK" | "QUIT" => self.share(&|session| {
                session
                    .sightings
                    .retain(|seen| !seen.nick.eq_ignore_ascii_case(line.nick()));
            }),
            // The parts of a WHOIS.
            "311" => self.sight(
                &format!("{about}!{}@{}", line.argument(2), line.argument(3)),
                about,
            ),
            "330" => self.sight(&format!("{ACCOUNT}{}", line.argument(2)), about),
            "403" | "404" | "405" | "471" | "473" | "474" | "475" | "477" | "486" | "716" => {
                log::warn!(
                    "{name}: the server refused {}: {}",
                    reason(about),
                    reason(line.last())
                );
            }
            _ => {}
        }
        if line.command == "PONG" {
            self.clock = line.time().map(|time| (time, Moment::now())).or(self.clock);
            if let Some(early) = self.early.take() {
                self.inbox.connected();
                early.iter().for_each(|text| self.hear(&Line::parse(text)));
            }
        }
        let may_be_free = matches!(line.command, "PING" | "PONG")
            || matches!(line.command, "NICK" | "QUIT")
                && line.nick().eq_ignore_ascii_case(&self.irc.nick);
        if may_be_free && !self.nick.eq_ignore_ascii_case(&self.irc.nick) {
            link.say(&format!("NICK {}", self.irc.nick))?;
        }
        self.look_for_the_absent(&line, link)?;
        self.share(&|session| {
            (session.heard, session.awaited) = (
                Moment::now(),
                session.awaited.filter(|end| *end != line.command),
            );
        });
        Ok(())
    }

    /// Asks after those for whom a message waits: as their nick appears, and at the pings that
    /// keep the connection alive, since they may share no channel with us.
    fn look_for_the_absent(&mut self, line: &Line, link: &LineConnection) -> Result<(), ChatError> {
        let is_time = matches!(line.command, "PING" | "PONG")
            && self
                .looked
                .is_none_or(|at| Moment::now().since(at) > QUIET / 2);
        let arrival = match line.command {
            "JOIN" => line.nick(),
            "NICK" => line.argument(0),
            _ if is_time => "",
            _ => return Ok(()),
        };
        if is_time {
            self.looked = Some(Moment::now());
        }
        let absent = self.irc.held().people();
        let nicks = absent
            .iter()
            .filter(|user| self.inbox.admits(user))
            .map(|user| usual_nick(user));
        nicks
            .filter(|nick| is_time || nick.eq_ignore_ascii_case(arrival))
            .try_for_each(|nick| link.say(&format!("WHOIS {nick}")))
    }

    fn sight(&self, user: &str, nick: &str) {
        let user = user.to_ascii_lowercase();
        if self.inbox.admits(&user) {
            self.share(&|session| {
                session.sightings.retain(|seen| seen.user != user);
                session.sightings.push(Sighting {
                    user: user.clone(),
                    nick: nick.into(),
                    at: Moment::now(),
                });
            });
            self.irc
                .held()
                .release(&user, self.inbox, "You were not on the server.");
        }
    }

    /// The account if there is one, unless only the mask is on a list.
    fn user(&self, line: &Line) -> String {
        let account = line.tag("account").filter(|_| self.tags_accounts);
        let account = account
            .map(|name| format!("{ACCOUNT}{}", name.replace("\\\\", "\\")).to_ascii_lowercase());
        let mask = line.source.to_ascii_lowercase();
        account
            .filter(|account| self.inbox.admits(account) || !self.inbox.admits(&mask))
            .unwrap_or(mask)
    }

    fn hear(&self, line: &Line) {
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
            self.sight(&user, line.nick());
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
