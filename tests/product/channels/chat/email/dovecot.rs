//! A real Dovecot. Mail is put into its mailbox as a receiving server would leave it.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::super::real_server::{ServerHost, TcpProxy};
use super::super::{
    BotObserver, Capabilities, Location, PEOPLE, Person, Post, Service, UserMessage,
};
use super::smtp;
use crate::support::*;

pub const ADDRESS: &str = "pinward@mail.test";
pub const PASSWORD: &str = "a \"pässword\" for mail";
pub const IMAP: u16 = 11143;
pub const IMAPS: u16 = 11993;
pub const SUBMISSION: u16 = 11587;
pub const SUBMISSIONS: u16 = 11465;
pub const RELAY: u16 = 11994;
pub const MOCK: u16 = 11025;

/// Dovecot for the bot's mailbox, and a strict SMTP server for what it sends.
pub struct Dovecot {
    process: Option<Process>,
    pub server_host: ServerHost,
    proxy: TcpProxy,
    smtp: Arc<Mutex<smtp::State>>,
    last: Mutex<Vec<u8>>,
}

pub fn address(who: Person) -> String {
    format!("{who:?}@home.test").to_lowercase()
}

/// The header of a genuine mail, to which more fields can be added.
pub fn head(who: Person, age: Duration) -> String {
    format!(
        "Return-Path: <{0}>\nAuthentication-Results: mx.mail.test;\n dkim=pass header.i=@home.test header.s=a;\n \
         dmarc=pass (p=REJECT) header.from=home.test\nReceived: from home.test\nFrom: \"Lee, {who:?}\" <{0}>\n\
         To: Pinward <{ADDRESS}>\nDate: {1}\nMessage-ID: <{2}@home.test>\n",
        address(who),
        httpdate::fmt_http_date(SystemTime::now() - age).replace("GMT", "+0000"),
        fastrand::u64(..),
    )
}

impl Dovecot {
    pub fn smtp(&self) -> MutexGuard<'_, smtp::State> {
        self.smtp.lock().unwrap()
    }

    /// One command in a session of its own, with what the server says to it.
    pub fn imap(&self, command: &[u8]) -> String {
        let mut stream = TcpStream::connect((self.server_host.host.as_str(), IMAP)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let login = format!(
            "AUTHENTICATE PLAIN {}",
            BASE64_STANDARD.encode(format!("\0{ADDRESS}\0{PASSWORD}"))
        );
        let mut lines = BufReader::new(stream.try_clone().unwrap()).lines();
        let mut heard = String::new();
        let log = || std::fs::read_to_string(self.server_host.path("log"));
        for command in [login.as_bytes(), b"EXAMINE INBOX", command] {
            stream
                .write_all(&[b"a ", command, b"\r\n"].concat())
                .unwrap();
            heard.clear();
            let end = lines
                .by_ref()
                .flatten()
                .inspect(|line| heard += line)
                .find(|line| line.starts_with("a "));
            assert!(
                end.is_some_and(|end| end.starts_with("a OK")),
                "{heard}\n{:?}",
                log()
            );
        }
        heard
    }

    pub fn deliver(&self, mail: &str) {
        *self.last.lock().unwrap() = mail.replace('\n', "\r\n").into();
        self.repeat();
    }
}

impl Drop for Dovecot {
    fn drop(&mut self) {
        // SIGTERM makes it end its child processes too.
        if let Some(process) = self.process.take() {
            process.end(Signal::TERM);
        }
        let faults = self.smtp().faults.join("\n");
        if std::thread::panicking() {
            eprintln!("{faults}")
        } else {
            assert_eq!(faults, "")
        }
    }
}

impl Service for Dovecot {
    const NAME: &str = "email";
    const SUPPORTS: Capabilities = Capabilities {
        longest: 100_000,
        ..Capabilities::MAIL
    };
    const SECRETS: &[&str] = &[PASSWORD];

    fn start() -> Self {
        // Dovecot refuses to keep mail as root.
        let (server_host, is_root) = (ServerHost::new(), rustix::process::geteuid().is_root());
        let id = |flag| {
            Process::start(
                Command::new("id")
                    .arg(flag)
                    .args(is_root.then_some("nobody")),
            )
            .finish()
            .out
            .trim()
            .to_string()
        };
        let (user, group, host, folder) = (
            id("-un"),
            id("-gn"),
            &server_host.host,
            server_host.path(""),
        );
        let users = server_host.write("users", &format!("{ADDRESS}:{{PLAIN}}{PASSWORD}\n"));
        let listeners = |name, plain, secure| {
            format!(
                "service {name}-login {{\nchroot =\ninet_listener {name} {{\nport = {plain}\n}}\n\
                 inet_listener {name}s {{\nport = {secure}\nssl = yes\n}}\n}}\n"
            )
        };
        let config = format!(
            "protocols = imap submission\nlisten = {host}\nhostname = mail.test\nbase_dir = {folder}run\nstate_dir = {folder}state\n\
             log_path = {folder}log\ndefault_internal_user = {user}\ndefault_login_user = {user}\n\
             default_internal_group = {group}\nfirst_valid_uid = 1\nmail_location = maildir:{folder}mail\nmail_fsync = never\n\
             ssl_cert = <{folder}cert.pem\nssl_key = <{folder}key.pem\ndisable_plaintext_auth = no\nauth_failure_delay = 0\n\
             submission_relay_host = {host}\nsubmission_relay_port = {MOCK}\n\
             passdb {{\ndriver = passwd-file\nargs = {users}\n}}\n\
             userdb {{\ndriver = static\nargs = uid={user} gid={group} home={folder}\n}}\n\
             service anvil {{\nchroot =\n}}\n{}{}",
            listeners("imap", IMAP, IMAPS),
            listeners("submission", SUBMISSION, SUBMISSIONS),
        );
        let mut command = Command::new("dovecot");
        if is_root {
            command
                .uid(id("-u").parse().unwrap())
                .gid(id("-g").parse().unwrap());
        }
        let config = server_host.write("dovecot.conf", &config);
        let process =
            Some(server_host.run(command.args(["-F", "-c", &config]).current_dir("/"), IMAP));
        let (proxy, smtp) = (TcpProxy::new(host, RELAY, IMAP), smtp::serve(host, MOCK));
        Self {
            process,
            server_host,
            proxy,
            smtp,
            last: Mutex::default(),
        }
    }

    fn keys(&self) -> String {
        let host = &self.server_host.host;
        format!(
            "address = '{ADDRESS}'\npassword = '{PASSWORD}'\nauthserv_id = 'mx.mail.test'\n\
             imap_url = 'imap://{host}:{RELAY}'\nsmtp_url = 'smtp://{host}:{MOCK}'\n"
        )
    }

    fn id(&self, who: Person) -> String {
        address(who)
    }

    fn say(&self, said: UserMessage) {
        self.deliver(&format!(
            "{}Subject: Greenhouse\n\n{}\n",
            head(said.who, said.age),
            said.text
        ));
    }

    fn repeat(&self) {
        let mail = self.last.lock().unwrap().clone();
        self.imap(
            &[
                format!("APPEND INBOX {{{}+}}\r\n", mail.len()).as_bytes(),
                &mail,
            ]
            .concat(),
        );
    }
}

impl BotObserver for Dovecot {
    fn posts(&self) -> Vec<Post> {
        let post = |(to, mail): &(String, String)| {
            let (text, file) = smtp::read(mail);
            let who = PEOPLE.into_iter().find(|who| address(*who) == *to);
            Post {
                file,
                ..Post::new(Location::Direct(who.unwrap()), &text)
            }
        };
        let mails = self.smtp().mails.clone();
        mails.iter().map(post).collect()
    }

    fn set_down(&self, down: bool) {
        self.smtp().is_down = down;
        self.proxy.set_down(down);
    }
}
