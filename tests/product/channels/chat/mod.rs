//! The chat services. Each has a [`Service`] here, a real server or a strict mock, and all pass the one contract.

// Which helpers are used depends on the features of the build.
#![allow(dead_code)]

#[macro_use]
mod contract;
mod mock;
mod real_server;
pub mod web;

#[cfg(feature = "discord")]
mod discord;
#[cfg(feature = "email")]
mod email;
#[cfg(feature = "telegram")]
mod flood;
#[cfg(feature = "irc")]
mod irc;
#[cfg(feature = "matrix")]
mod matrix;
#[cfg(feature = "mattermost")]
mod mattermost;
#[cfg(feature = "telegram")]
mod shared;
#[cfg(feature = "signal")]
mod signal;
#[cfg(feature = "slack")]
mod slack;
#[cfg(feature = "telegram")]
mod telegram;
#[cfg(feature = "whatsapp")]
pub mod whatsapp;

use std::time::Duration;

use crate::support::*;

/// The users of every test. The first three have those roles, and the stranger is on no allowlist.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Person {
    Owner,
    Member,
    Guest,
    Stranger,
}

pub const PEOPLE: [Person; 4] = [
    Person::Owner,
    Person::Member,
    Person::Guest,
    Person::Stranger,
];

/// Where a message is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location {
    /// This person's private chat with the bot.
    Direct(Person),
    /// The one group that all are in.
    Group,
    /// The one thread in that group.
    Thread,
}

impl Location {
    /// Each private chat, the group and the thread.
    pub fn all() -> impl Iterator<Item = Self> {
        PEOPLE
            .map(Self::Direct)
            .into_iter()
            .chain([Self::Group, Self::Thread])
    }
}

/// A message that a person sends to the bot.
#[derive(Clone)]
pub struct UserMessage {
    pub who: Person,
    pub location: Location,
    pub text: String,
    /// Whether the service's form of mention goes before the text.
    pub mention: bool,
    /// How long ago it was sent.
    pub age: Duration,
}

impl UserMessage {
    pub fn direct(who: Person, text: &str) -> Self {
        Self {
            who,
            location: Location::Direct(who),
            text: text.into(),
            mention: false,
            age: Duration::ZERO,
        }
    }

    /// A message in the group that does not mention the bot.
    pub fn in_group(who: Person, text: &str) -> Self {
        Self {
            location: Location::Group,
            ..Self::direct(who, text)
        }
    }

    pub fn mentioning(who: Person, location: Location, text: &str) -> Self {
        Self {
            location,
            mention: true,
            ..Self::direct(who, text)
        }
    }

    /// When it was sent, as the time since 1970.
    pub fn time(&self) -> Duration {
        std::time::UNIX_EPOCH.elapsed().unwrap() - self.age
    }
}

/// A message from the bot, as people see it now.
#[derive(Clone, Debug)]
pub struct Post {
    pub location: Location,
    pub text: String,
    /// What Approve and Deny send.
    pub buttons: Vec<String>,
    /// The name and the content.
    pub file: Option<(String, Vec<u8>)>,
}

impl Post {
    pub fn new(location: Location, text: &str) -> Self {
        Self {
            location,
            text: text.into(),
            buttons: Vec::new(),
            file: None,
        }
    }
}

/// What the contract may expect of a service.
pub struct Capabilities {
    /// The longest message, in UTF-16 units. A mock or a server that counts otherwise enforces its own limit too.
    pub longest: usize,
    pub groups: bool,
    pub threads: bool,
    pub edits: bool,
    pub buttons: bool,
    pub typing: bool,
    pub files: bool,
    /// Whether a message can arrive late, with its time.
    pub dates: bool,
    /// Whether a message can arrive twice.
    pub repeats: bool,
}

impl Capabilities {
    pub const ALL: Self = Self {
        longest: 4000,
        groups: true,
        threads: true,
        edits: true,
        buttons: true,
        typing: true,
        files: true,
        dates: true,
        repeats: true,
    };
    /// Like mail: text and files, to one person.
    pub const MAIL: Self = Self {
        groups: false,
        threads: false,
        edits: false,
        buttons: false,
        typing: false,
        ..Self::ALL
    };
}

/// What a test can see of the bot on a service, and how it cuts the bot off. [`mock::Mock`] implements it.
pub trait BotObserver {
    /// The bot's messages, the oldest first.
    fn posts(&self) -> Vec<Post>;

    fn has_shown_typing(&self) -> bool {
        false
    }

    /// Drops the bot's connections, and takes no new ones until this is called with false.
    fn set_down(&self, down: bool);
}

/// A chat service that a test runs, and on which it plays the people.
pub trait Service: BotObserver + Sized {
    const NAME: &str;
    const SUPPORTS: Capabilities;
    /// What no log, reply or status may show.
    const SECRETS: &[&str];
    /// Whether the bot keeps a connection open. If not, it learns of an outage only when it has something to send.
    const STAYS_CONNECTED: bool = true;

    fn start() -> Self;

    /// The keys of its section, besides the shared ones.
    fn keys(&self) -> String;

    /// Sections that it needs besides its own.
    fn other_sections(&self) -> String {
        String::new()
    }

    /// Called each time that a daemon has connected.
    fn on_connected(&self, _home: &Home) {}

    /// The person's id, as an allowlist has it.
    fn id(&self, who: Person) -> String;

    fn say(&self, said: UserMessage);

    /// Delivers the last message again.
    fn repeat(&self) {
        unreachable!("set `repeats` to false");
    }

    /// Presses the button that sends `data`, under the post with this index in [`Self::posts`].
    fn press(&self, _who: Person, _index: usize, _data: &str) {
        unreachable!("set `buttons` to false");
    }
}

/// A daemon that is connected to a service.
pub struct Chat<S> {
    // Fields are dropped in order, so the daemon ends before the service does.
    pub daemon: Process,
    pub home: Home,
    pub service: S,
}

/// The service's section, with an owner, a member and a guest. More keys can follow it.
pub fn section<S: Service>(service: &S) -> String {
    let [owner, member, guest] =
        [Person::Owner, Person::Member, Person::Guest].map(|who| service.id(who));
    let (name, keys, others) = (S::NAME, service.keys(), service.other_sections());
    format!(
        "{others}[{name}]\n{keys}owners = ['{owner}']\nmembers = ['{member}']\nguests = ['{guest}']\n"
    )
}

impl<S: Service> Chat<S> {
    /// `more` follows the service's section.
    pub fn start(more: &str) -> Self {
        let service = S::start();
        let home = Home::new(&(section(&service) + more));
        Self::on(service, home)
    }

    pub fn on(service: S, home: Home) -> Self {
        let home = home.with_variable("RUST_LOG", "trace");
        let chat = Self {
            daemon: home.daemon(),
            home,
            service,
        };
        chat.await_connected(true);
        chat
    }

    /// For a service that keeps messages. A stop that was sent while the daemon was down is obeyed, even behind much
    /// other talk in a group, and nothing is heard twice.
    #[allow(dead_code, reason = "only the tests of some services call it")]
    pub fn hears_what_it_missed(self, talk: usize) {
        use Person::{Member, Stranger};
        self.ask(Member, "fan 40", "40");
        self.exchange(
            UserMessage::mentioning(Member, Location::Group, "fan 50"),
            "50",
        );
        self.daemon.end(Signal::TERM);
        self.service.say(UserMessage::direct(Stranger, "heater on"));
        self.service
            .say(UserMessage::direct(Member, "what's the soil?"));
        self.service
            .say(UserMessage::mentioning(Member, Location::Group, "/estop"));
        for _ in 0..talk {
            self.service.say(UserMessage::in_group(Member, "heater on"));
        }
        let chat = Self::on(self.service, self.home);
        chat.expect(Location::Direct(Member), "23");
        chat.expect(Location::Group, "Emergency stop");
        assert_eq!(chat.home.json("status")["estop"], true);
        chat.ask(Member, "how warm is it?", "18.5");
        assert_eq!(
            (
                chat.texts(Location::Direct(Member)).len(),
                chat.texts(Location::Group).len()
            ),
            (3, 2)
        );
    }

    /// Kills the daemon with SIGKILL, and starts another.
    pub fn restarted(self) -> Self {
        self.daemon.end(Signal::KILL);
        Self::on(self.service, self.home)
    }

    #[track_caller]
    pub fn await_connected(&self, connected: bool) -> Json {
        let status = || self.home.json("status")[S::NAME].clone();
        let probe = || {
            Some(status()).filter(|now| {
                now["connected"] == connected && (connected || now["problem"].is_string())
            })
        };
        let found = wait_for(
            || {
                format!(
                    "connected to be {connected}: {}\n{}",
                    status(),
                    self.daemon.err()
                )
            },
            probe,
        );
        if connected {
            self.service.on_connected(&self.home);
        }
        found
    }

    pub fn texts(&self, location: Location) -> Vec<String> {
        self.service
            .posts()
            .into_iter()
            .filter(|post| post.location == location)
            .map(|post| post.text)
            .collect()
    }

    /// How many posts hold `part`.
    pub fn count(&self, location: Location, part: &str) -> usize {
        self.texts(location)
            .iter()
            .filter(|text| text.contains(part))
            .count()
    }

    /// Waits for a post from `start` on that holds `part`, and returns it with its index.
    #[track_caller]
    pub fn expect_from(&self, start: usize, location: Location, part: &str) -> (usize, Post) {
        let is_it =
            |(_, post): &(usize, Post)| post.location == location && post.text.contains(part);
        wait_for(
            || {
                format!(
                    "{part:?} at {location:?} in {:#?}\n{}",
                    self.service.posts(),
                    self.daemon.err()
                )
            },
            || {
                self.service
                    .posts()
                    .into_iter()
                    .enumerate()
                    .skip(start)
                    .find(is_it)
            },
        )
    }

    #[track_caller]
    pub fn expect(&self, location: Location, part: &str) -> (usize, Post) {
        self.expect_from(0, location, part)
    }

    /// Says it, and waits for a new post there that holds `part`.
    #[track_caller]
    pub fn exchange(&self, said: UserMessage, part: &str) -> (usize, Post) {
        let (start, location) = (self.service.posts().len(), said.location);
        self.service.say(said);
        self.expect_from(start, location, part)
    }

    /// Sends `text` in a private chat, and returns the reply, which must hold `part`.
    #[track_caller]
    pub fn ask(&self, who: Person, text: &str, part: &str) -> String {
        self.exchange(UserMessage::direct(who, text), part).1.text
    }
}
