//! A real ngircd, with a client for each person.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::{Arc, Mutex};

use super::super::real_server::{ServerHost, TcpProxy};
use super::super::{
    BotObserver, Capabilities, Location, PEOPLE, Person, Post, Service, UserMessage,
};
use crate::support::*;

pub const PASSWORD: &str = "the server's own password";
pub const CHANNEL: &str = "#Garden";
const PORT: u16 = 16667;
const TLS_PORT: u16 = 16697;
const RELAY_PORT: u16 = 16698;

type Posts = Arc<Mutex<Vec<Post>>>;

/// One person's connection to the server.
pub struct Client {
    stream: TcpStream,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Client {
    pub fn send(&self, line: &str) {
        (&self.stream)
            .write_all(format!("{line}\r\n").as_bytes())
            .unwrap();
    }

    pub fn heard(&self) -> String {
        self.lines.lock().unwrap().join("\n")
    }

    #[track_caller]
    pub fn expect(&self, part: &str) {
        wait_for(
            || format!("{part:?} in:\n{}", self.heard()),
            || self.heard().contains(part).then_some(()),
        );
    }

    /// Returns when the server has done all that came before.
    pub fn settle(&self) {
        let mark = format!("mark{}", fastrand::u64(..));
        self.send(&format!("PING :{mark}"));
        self.expect(&mark);
    }
}

/// The server, with everybody in its one channel.
pub struct Ngircd {
    process: Process,
    pub server_host: ServerHost,
    proxy: TcpProxy,
    posts: Posts,
    people: Vec<Client>,
}

pub fn nick(who: Person) -> String {
    format!("{who:?}")
}

impl Ngircd {
    /// Connects and joins the channel. What the bot sends to `who` is recorded as posts.
    fn join(&self, nick: &str, user: &str, who: Option<Person>) -> Client {
        let stream = TcpStream::connect((self.server_host.host.as_str(), PORT)).unwrap();
        let client = Client {
            stream: stream.try_clone().unwrap(),
            lines: Arc::default(),
        };
        let (lines, posts) = (client.lines.clone(), self.posts.clone());
        std::thread::spawn(move || {
            for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                if let Some(token) = line.strip_prefix("PING ") {
                    let _ = (&stream).write_all(format!("PONG {token}\r\n").as_bytes());
                }
                let said = line
                    .split_once("!~pinward@")
                    .and_then(|(_, rest)| rest.split_once(" PRIVMSG ")?.1.split_once(" :"));
                match (said, who) {
                    (Some((target, text)), Some(who)) if !target.starts_with('#') => {
                        posts
                            .lock()
                            .unwrap()
                            .push(Post::new(Location::Direct(who), text));
                    }
                    (Some((_, text)), Some(Person::Guest)) => {
                        posts.lock().unwrap().push(Post::new(Location::Group, text))
                    }
                    _ => {}
                }
                lines.lock().unwrap().push(line);
            }
        });
        client.send(&format!(
            "PASS :{PASSWORD}\r\nNICK {nick}\r\nUSER {user} 0 * :Somebody\r\nJOIN {CHANNEL}"
        ));
        client
    }

    /// Somebody else, who may have any nick that is free.
    pub fn visitor(&self, nick: &str) -> Client {
        let client = self.join(nick, "visitor", None);
        client.expect(" 366 ");
        client
    }

    pub fn client(&self, who: Person) -> &Client {
        &self.people[who as usize]
    }

    /// The bot's present nick.
    pub fn bot(&self) -> String {
        let heard = self.client(Person::Guest).heard();
        let last = heard
            .lines()
            .rfind(|line| line.contains("!~pinward@") && !line.contains(" QUIT "))
            .unwrap();
        let (source, rest) = last.trim_start_matches(':').split_once('!').unwrap();
        rest.split_once(" NICK :")
            .map_or(source, |(_, new)| new)
            .into()
    }
}

impl Service for Ngircd {
    const NAME: &str = "irc";
    const SUPPORTS: Capabilities = Capabilities {
        longest: 300,
        groups: true,
        files: false,
        dates: false,
        repeats: false,
        ..Capabilities::MAIL
    };
    const SECRETS: &[&str] = &[PASSWORD];

    fn start() -> Self {
        let server_host = ServerHost::new();
        // Give it Diffie-Hellman parameters, or it spends seconds on making its own.
        let group = [
            "genpkey",
            "-genparam",
            "-algorithm",
            "DH",
            "-pkeyopt",
            "group:ffdhe2048",
        ];
        let parameters = server_host.write(
            "dh.pem",
            &Process::start(Command::new("openssl").args(group))
                .finish()
                .exits(0)
                .out,
        );
        let (host, certificate, key) = (
            &server_host.host,
            server_host.path("cert.pem"),
            server_host.path("key.pem"),
        );
        let config = format!(
            "[Global]\nName = irc.test\nInfo = Test\nListen = {host}\nPorts = {PORT}\nPassword = {PASSWORD}\n\
             MotdPhrase = Welcome\n[Limits]\nMaxConnectionsIP = 0\nMaxPenaltyTime = 0\nPingTimeout = 5\nPongTimeout = 60\n\
             [Options]\nDNS = no\nIdent = no\nPAM = no\n\
             [SSL]\nCertFile = {certificate}\nKeyFile = {key}\nDHFile = {parameters}\nPorts = {TLS_PORT}\n"
        );
        let process = server_host.run(
            Command::new("ngircd").args(["-n", "-f", &server_host.write("ngircd.conf", &config)]),
            TLS_PORT,
        );
        let proxy = TcpProxy::new(host, RELAY_PORT, TLS_PORT);
        let mut server = Self {
            process,
            server_host,
            proxy,
            posts: Arc::default(),
            people: Vec::new(),
        };
        server.people = PEOPLE
            .map(|who| server.join(&nick(who), "person", Some(who)))
            .into();
        for client in server.people.iter() {
            client.expect(" 366 ");
        }
        server
    }

    fn keys(&self) -> String {
        let (host, authority) = (&self.server_host.host, self.server_host.path("ca.pem"));
        format!(
            "url = 'ircs://{host}:{RELAY_PORT}'\nca_file = '{authority}'\npassword = \"{PASSWORD}\"\n\
             channels = ['{CHANNEL}']\npace = '1ms'\n"
        )
    }

    fn on_connected(&self, _: &Home) {
        self.client(Person::Guest).settle();
    }

    fn id(&self, who: Person) -> String {
        format!("{}!~person@127.0.0.1", nick(who).to_lowercase())
    }

    fn say(&self, said: UserMessage) {
        let target = if said.location == Location::Group {
            CHANNEL.into()
        } else {
            self.bot()
        };
        let mention = if said.mention {
            format!("{}: ", self.bot())
        } else {
            String::new()
        };
        self.client(said.who)
            .send(&format!("PRIVMSG {target} :{mention}{}", said.text));
    }
}

impl BotObserver for Ngircd {
    fn posts(&self) -> Vec<Post> {
        self.posts.lock().unwrap().clone()
    }

    fn set_down(&self, down: bool) {
        self.proxy.set_down(down);
    }
}
