//! The gateway over real sockets, and the portal in a real browser.

mod access;
mod bots;
mod browser;
pub mod client;
mod description;
mod limits;
mod portal;
mod tunnels;
mod turns;

use client::Client;

use crate::support::*;

const SECTION: &str = "[gateway]\nport = 0\n";

/// A daemon with a gateway.
struct Site {
    home: Home,
    daemon: Process,
}

impl Site {
    /// `config` begins with more keys of `[gateway]`.
    fn new(config: &str) -> Self {
        Self::of(Home::new(&format!("{SECTION}{config}")))
    }

    fn of(home: Home) -> Self {
        Self {
            daemon: home.daemon(),
            home,
        }
    }

    fn url(&self) -> String {
        wait_for(
            || self.daemon.err(),
            || {
                self.home.json("status")["gateway"]["url"]
                    .as_str()
                    .map(String::from)
            },
        )
    }

    fn code(&self, role: &str) -> String {
        self.url();
        self.home.json(&format!("gateway pair --role {role}"))["code"].text()
    }

    fn stranger(&self) -> Client {
        Client::new(&self.url())
    }

    fn paired(&self, role: &str) -> Client {
        let token = &self
            .stranger()
            .post("/pair", json!({"code": self.code(role)}))
            .is(200)["token"];
        self.stranger().with_token(&token.text())
    }
}
