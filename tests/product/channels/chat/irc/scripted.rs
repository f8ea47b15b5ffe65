//! SASL, accounts and the server's time, line by line as IRCv3 has them.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::support::*;

struct Script(BufReader<TcpStream>);

impl Script {
    fn say(&mut self, lines: &str) {
        self.0
            .get_mut()
            .write_all(format!("{}\r\n", lines.replace('\n', "\r\n")).as_bytes())
            .unwrap();
    }

    fn next(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.strip_suffix("\r\n").unwrap().into()
    }

    #[track_caller]
    fn expect(&mut self, lines: &str) {
        for line in lines.lines() {
            assert_eq!(self.next(), line);
        }
    }
}

/// Up to the server's verdict on the password.
fn logging_in() -> (Home, Process, Script) {
    // Its base64 is exactly one piece long, which an empty piece must then follow.
    let (listener, password) = (TcpListener::bind("127.0.0.1:0").unwrap(), "p".repeat(295));
    let home = Home::new(&format!(
        "[irc]\nurl = 'irc://{}'\nsasl_username = 'bot'\nsasl_password = '{password}'\nowners = ['account:Ann']\npace = '1ms'\n",
        listener.local_addr().unwrap()
    ));
    let daemon = home.daemon();
    listener.set_nonblocking(true).unwrap();
    let (stream, _) = wait_for(|| daemon.err(), || listener.accept().ok());
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut server = Script(BufReader::new(stream));
    server.expect("CAP LS 302\nNICK pinward\nUSER pinward 0 * :Pinward");
    server.say("PING :cookie\n:s CAP * LS * :account-tag batch\n:s CAP * LS :sasl=EXTERNAL,PLAIN server-time");
    server.expect("PONG :cookie\nCAP REQ :account-tag server-time sasl");
    server.say(":s CAP * ACK :account-tag server-time sasl ");
    server.expect("AUTHENTICATE PLAIN");
    server.say("AUTHENTICATE +");
    server.expect(&format!(
        "AUTHENTICATE {}\nAUTHENTICATE +",
        BASE64_STANDARD.encode(format!("\0bot\0{password}"))
    ));
    (home, daemon, server)
}

#[test]
fn a_refused_login_is_not_carried_on_without() {
    let (home, _daemon, mut server) = logging_in();
    server.say(":s 904 pinward :SASL authentication failed");
    home.await_status("check sasl_username and sasl_password");
    assert_eq!(server.0.read_line(&mut String::new()).unwrap(), 0);
}

#[test]
fn an_account_is_heard_under_any_nick_and_a_replay_is_not() {
    let (home, daemon, mut server) = logging_in();
    server.say(
        ":s 900 pinward pinward!p@h bot :You are now logged in\n:s 903 pinward :SASL successful",
    );
    server.expect("CAP END");
    server.say(":s 001 pinward :Welcome");
    server.expect("PING :pinward");
    // The server's clock is years from ours.
    let from = |tags: &str, hour: u8, nick: &str| {
        format!("@{tags}time=2020-01-01T{hour}:00:00.000Z :{nick}!u@h PRIVMSG")
    };
    server.say(&format!(
        "{} pinward :heater on",
        from("account=ann;", 10, "phone")
    ));
    server.say("@time=2020-01-01T16:00:00.000Z :s PONG s :pinward");
    server.expect("WHOIS ann");
    server.say(":s 311 pinward Ann u h * :Ann\n:s 330 pinward Ann ann :is logged in as\n:s 318 pinward ann :End");
    server.next().has("PRIVMSG Ann :").has("skipped");

    server.say(&format!(
        "{} pinward :heater on",
        from("+account=ann;", 16, "ann")
    ));
    server.say(&format!(
        "{} pinward :heater on",
        from("account=eve;", 16, "ann")
    ));
    daemon.expect("ignored user \"ann!u@h\"");
    daemon.expect("ignored user \"account:eve\"");
    server.say(&format!(
        "{} pinward :fan 40",
        from("account=Ann;", 17, "phone")
    ));
    server.next().has("PRIVMSG phone :").has("40");
    assert_eq!(home.value("heater"), "off");
}
