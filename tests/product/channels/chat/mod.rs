//! The chat services. Each has a [`Service`] here, a real server or a strict mock, and all pass the one contract.

// Which helpers are used depends on the features of the build.
#![allow(dead_code)]

#[macro_use]
mod contract;
mod mock;
mod relay;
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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spot {
    Direct(Person),
    /// The one group that all are in.
    Group,
    /// The one thread in that group.
    Thread,
}

#[derive(Clone)]
pub struct Said {
    pub who: Person,
    pub spot: Spot,
    pub text: String,
    /// Whether the service's form of mention goes before the text.
    pub mention: bool,
    pub age: Duration,
}

impl Said {
    pub fn direct(who: Person, text: &str) -> Self {
        Self {
            who,
            spot: Spot::Direct(who),
            text: text.into(),
            mention: false,
            age: Duration::ZERO,
        }
    }

    /// Its time of sending, from 1970.
    pub fn time(&self) -> Duration {
        std::time::UNIX_EPOCH.elapsed().unwrap() - self.age
    }
}

/// A message from the bot, as people see it now.
#[derive(Clone, Debug)]
pub struct Post {
    pub spot: Spot,
    pub text: String,
    /// What Approve and Deny send.
    pub buttons: Vec<String>,
    /// The name and the content.
    pub file: Option<(String, Vec<u8>)>,
}

impl Post {
    pub fn new(spot: Spot, text: &str) -> Self {
        Self {
            spot,
            text: text.into(),
            buttons: Vec::new(),
            file: None,
        }
    }
}

/// What the contract may expect of a service.
pub struct Can {
    /// In UTF-16 units. A mock or a server that counts otherwise enforces its own limit too.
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

impl Can {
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
    pub const LETTERS: Self = Self {
        groups: false,
        threads: false,
        edits: false,
        buttons: false,
        typing: false,
        ..Self::ALL
    };
}

/// What people see of the bot, and its way to them.
pub trait Stage {
    /// Oldest first.
    fn posts(&self) -> Vec<Post>;

    fn has_shown_typing(&self) -> bool {
        false
    }

    /// Drops the bot's connections, and takes no new ones until this is called with false.
    fn set_down(&self, down: bool);
}

pub trait Service: Stage + Sized {
    const NAME: &str;
    const CAN: Can;
    /// What no log, reply or status may show.
    const SECRETS: &[&str];
    /// If not, the bot learns of an outage only when it has something to send.
    const STAYS_CONNECTED: bool = true;

    fn start() -> Self;

    /// The keys of its section, besides the shared ones.
    fn keys(&self) -> String;

    /// Sections that it needs besides its own.
    fn other_sections(&self) -> String {
        String::new()
    }

    /// Called each time that a daemon has connected.
    fn meet(&self, _home: &Home) {}

    fn id(&self, who: Person) -> String;

    fn say(&self, said: Said);

    /// Delivers the last message again.
    fn repeat(&self) {
        unreachable!("set `repeats` to false");
    }

    /// Presses the button that sends `data`, under the post at `place` of [`Self::posts`].
    fn press(&self, _who: Person, _place: usize, _data: &str) {
        unreachable!("set `buttons` to false");
    }
}

/// A daemon on a service.
pub struct Chat<S> {
    // First, so that it ends before the service does.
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
            Said {
                spot: Spot::Group,
                mention: true,
                ..Said::direct(Member, "fan 50")
            },
            "50",
        );
        self.daemon.end(Signal::TERM);
        self.service.say(Said::direct(Stranger, "heater on"));
        self.service.say(Said::direct(Member, "what's the soil?"));
        self.service.say(Said {
            spot: Spot::Group,
            mention: true,
            ..Said::direct(Member, "/estop")
        });
        (0..talk).for_each(|_| {
            self.service.say(Said {
                spot: Spot::Group,
                ..Said::direct(Member, "heater on")
            })
        });
        let chat = Self::on(self.service, self.home);
        chat.expect(Spot::Direct(Member), "23");
        chat.expect(Spot::Group, "Emergency stop");
        assert_eq!(chat.home.json("status")["estop"], true);
        chat.ask(Member, "how warm is it?", "18.5");
        assert_eq!(
            (
                chat.texts(Spot::Direct(Member)).len(),
                chat.texts(Spot::Group).len()
            ),
            (3, 2)
        );
    }

    /// After a SIGKILL.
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
            self.service.meet(&self.home);
        }
        found
    }

    pub fn texts(&self, spot: Spot) -> Vec<String> {
        self.service
            .posts()
            .into_iter()
            .filter(|post| post.spot == spot)
            .map(|post| post.text)
            .collect()
    }

    /// How many posts hold `part`.
    pub fn count(&self, spot: Spot, part: &str) -> usize {
        self.texts(spot)
            .iter()
            .filter(|text| text.contains(part))
            .count()
    }

    /// Waits for a post from `start` on that holds `part`, and returns it with its place.
    #[track_caller]
    pub fn expect_from(&self, start: usize, spot: Spot, part: &str) -> (usize, Post) {
        let is_it = |(_, post): &(usize, Post)| post.spot == spot && post.text.contains(part);
        wait_for(
            || {
                format!(
                    "{part:?} at {spot:?} in {:#?}\n{}",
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
    pub fn expect(&self, spot: Spot, part: &str) -> (usize, Post) {
        self.expect_from(0, spot, part)
    }

    /// Says it, and waits for a new post there that holds `part`.
    #[track_caller]
    pub fn exchange(&self, said: Said, part: &str) -> (usize, Post) {
        let (start, spot) = (self.service.posts().len(), said.spot);
        self.service.say(said);
        self.expect_from(start, spot, part)
    }

    #[track_caller]
    pub fn ask(&self, who: Person, text: &str, part: &str) -> String {
        self.exchange(Said::direct(who, text), part).1.text
    }
}
