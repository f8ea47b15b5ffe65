//! Headless Chromium, through WebDriver.

use std::process::Command;

use tempfile::TempDir;

use super::Client;
use crate::support::*;

pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";
pub const END: &str = "\u{e010}";
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server";

/// A headless Chromium, driven through WebDriver.
pub struct Browser {
    client: Client,
    session: String,
    _driver: Process,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str, (width, height): (u32, u32)) -> Self {
        let driver = Process::start(Command::new("chromedriver").arg("--port=0"));
        let port = || {
            driver
                .out()
                .split_once("successfully on port ")?
                .1
                .split_once('.')
                .map(|(port, _)| port.to_string())
        };
        let client = Client::new(&format!(
            "127.0.0.1:{}",
            wait_for(|| driver.out() + &driver.err(), port)
        ));
        let profile = tempfile::tempdir().unwrap();
        let mut flags: Vec<String> = FLAGS.split_whitespace().map(String::from).collect();
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Its sandbox does not start as root or in most containers. It can reach only our own pages.
        flags.extend(
            [
                "--no-sandbox",
                "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            ]
            .map(String::from),
        );
        let screen = json!({"deviceMetrics": {"width": width, "height": height, "mobile": false, "touch": false}});
        let wanted = json!({
            "goog:chromeOptions": {"args": flags, "mobileEmulation": screen},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let session = client
            .post("/session", json!({"capabilities": {"alwaysMatch": wanted}}))
            .is(200);
        let session = format!("/session/{}", session["value"]["sessionId"].text());
        let browser = Self {
            client,
            session,
            _driver: driver,
            _profile: profile,
        };
        browser.command("url", json!({"url": url})).unwrap();
        browser
    }

    fn command(&self, path: &str, body: Json) -> Result<Json, String> {
        let response = self.client.post(&format!("{}/{path}", self.session), body);
        let (is_done, answer) = (response.status == 200, response.body());
        if is_done {
            Ok(serde_json::from_str::<Json>(&answer).unwrap()["value"].take())
        } else {
            Err(answer)
        }
    }

    pub fn eval(&self, expression: &str) -> Json {
        self.command(
            "execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
        .unwrap()
    }

    pub fn page(&self) -> String {
        self.eval("document.body.innerText").text()
    }

    /// Waits until something that `selector` finds is shown with `text`, and returns the first such.
    #[track_caller]
    pub fn see(&self, selector: &str, text: &str) -> Json {
        let find = format!(
            "[...document.querySelectorAll({})].find(it => it.checkVisibility() && it.innerText.includes({}))",
            json!(selector),
            json!(text)
        );
        wait_for(
            || format!("{text:?} in {selector}:\n{}", self.page()),
            || Some(self.eval(&find)).filter(Json::is_object),
        )
    }

    /// Tries until the element is ready for it.
    #[track_caller]
    fn act(&self, selector: &str, text: &str, action: &str, body: Json) {
        let attempt = || {
            let id = self
                .see(selector, text)
                .as_object()
                .unwrap()
                .values()
                .next()
                .unwrap()
                .text();
            self.command(&format!("element/{id}/{action}"), body.clone())
        };
        wait_for(
            || format!("{action} on {selector}: {:?}", attempt()),
            || attempt().ok(),
        );
    }

    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        self.act(
            &format!("{selector}:not([aria-busy], :disabled)"),
            text,
            "click",
            json!({}),
        );
    }

    #[track_caller]
    pub fn fill(&self, selector: &str, keys: &str) {
        self.act(selector, "", "value", json!({"text": keys}));
    }

    /// To whatever has the focus.
    pub fn press(&self, key: &str) {
        let strokes = ["keyDown", "keyUp"].map(|stroke| json!({"type": stroke, "value": key}));
        self.command(
            "actions",
            json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}),
        )
        .unwrap();
    }

    /// Errors of scripts and breaches of the content security policy. An HTTP error status is left out.
    pub fn faults(&self) -> Vec<Json> {
        let log = self.command("se/log", json!({"type": "browser"})).unwrap();
        log.as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["source"] != "network")
            .cloned()
            .collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.client.send("DELETE", &self.session, "");
    }
}
