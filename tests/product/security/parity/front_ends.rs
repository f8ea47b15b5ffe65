//! A daemon with all its front ends, and how to give a command through each.

use super::{BOT_TOOLS, Standing, Verdict};
use crate::channels::gateway::client::Client;
use crate::support::*;

/// What every refusal for a lack of rights says.
const DENIALS: [&str; 3] = ["a guest may not", "only the owner may", "clerk may not use"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FrontEnd {
    /// `pinward set` and the like, over the control socket.
    CommandLine,
    MqttTopic,
    HttpApi,
    Mcp,
    /// A model's call, in a turn that began on MQTT.
    Tool,
    /// A plain or slash command, to `pinward agent`.
    TerminalWords,
    MqttWords,
    WebhookWords,
}

impl FrontEnd {
    /// Those that a sender of this standing can come through.
    pub fn serving(Standing { role, is_bot }: Standing) -> Vec<Self> {
        let is_owner = role == "owner";
        let all = [
            (Self::CommandLine, is_owner && !is_bot),
            (Self::HttpApi, true),
            (Self::MqttTopic, !is_bot),
            (Self::Mcp, !is_owner),
            (Self::Tool, true),
            (Self::TerminalWords, is_owner),
            (Self::MqttWords, true),
            (Self::WebhookWords, true),
        ];
        all.into_iter()
            .filter_map(|(front_end, serves)| serves.then_some(front_end))
            .collect()
    }

    /// The word that begins its lines in cases.txt.
    pub fn form(self) -> &'static str {
        match self {
            Self::CommandLine => "terminal",
            Self::MqttTopic => "topic",
            Self::HttpApi => "http",
            Self::Mcp => "mcp",
            Self::Tool => "tool",
            Self::TerminalWords | Self::MqttWords | Self::WebhookWords => "words",
        }
    }
}

/// A daemon whose front ends all give their senders one standing.
pub struct Installation {
    standing: Standing,
    home: Home,
    model: Model,
    broker: Broker,
    replies: Subscriber,
    client: Client,
    requests_sent: usize,
    entries_seen: usize,
    _daemon: Process,
}

impl Installation {
    pub fn new(standing: Standing) -> Self {
        let (model, broker) = (Model::new([say("")]), Broker::new());
        let role = standing.role;
        let bot = if standing.is_bot { "bot = 'clerk'" } else { "" };
        let mcp_role = if role == "guest" { role } else { "member" };
        let home = Home::new(&format!(
            "{}role = '{role}'\n{bot}\n[gateway]\nport = 0\n{bot}\n\
             [routines]\ndrill = \"wait 1h; confirm 'Ready?'; wait 1h\"\n\
             [autonomy]\nlevel = 'full'\n[mcp]\nrole = '{mcp_role}'\n[[bots]]\nname = 'clerk'\ntools = {BOT_TOOLS:?}\n{}",
            broker.section(),
            model.section("custom"),
        ));
        let replies = broker.listen();
        let daemon = home.daemon();
        for line in [
            "memory store \"the basil is in the east bed\"",
            "memory pin \"the soil is clay\"",
        ] {
            home.start(&words_of(line)).finish().exits(0);
        }
        replies.expect("status", "online");
        let url = home.await_status("http://")["gateway"]["url"].text();
        let code = &home.json(&format!("gateway pair --role {role}"))["code"];
        let stranger = Client::new(&url);
        let token = &stranger.post("/pair", json!({"code": code})).is(200)["token"];
        let mut installation = Self {
            client: stranger.with_token(&token.text()),
            standing,
            home,
            model,
            broker,
            replies,
            requests_sent: 0,
            entries_seen: 0,
            _daemon: daemon,
        };
        installation.new_audit_entries();
        installation
    }

    /// The senders' changes and refusals since the last call. Of a sender, only the role is kept.
    pub fn new_audit_entries(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for entry in self.home.json("audit --limit 1000").as_array().unwrap() {
            let [kind, who, text] = ["kind", "who", "text"].map(|key| entry[key].text());
            // What the gate does by itself has no role.
            if let Some((_, role)) = who.split_once(" (")
                && (kind == "change" || kind == "refusal")
            {
                let times = entry["times"].as_u64().unwrap_or(1);
                lines.extend((0..times).map(|_| format!("{kind} ({role} {text}")));
            }
        }
        let seen = std::mem::replace(&mut self.entries_seen, lines.len());
        lines.split_off(seen)
    }

    /// Returns the verdict as the front end's own answer gives it, and that answer.
    pub fn give(&mut self, front_end: FrontEnd, input: &str) -> (Verdict, String) {
        let (name, rest) = input.split_once(' ').unwrap_or((input, "{}"));
        let (is_done, answer) = match front_end {
            FrontEnd::CommandLine => {
                let ran = self.home.start(&words_of(input)).finish();
                (ran.code == 0, ran.out + &ran.err)
            }
            FrontEnd::MqttTopic => judge(&self.publish(name, rest.parse().unwrap())),
            FrontEnd::HttpApi => {
                let (path, body) = rest.split_once(' ').unwrap_or((rest, ""));
                let response = self.client.send(name, path, body);
                (response.status < 300, response.body())
            }
            FrontEnd::Mcp => self.call_by_mcp(name, rest.parse().unwrap()),
            FrontEnd::Tool => {
                self.model.then([call(name, rest), say("That is all.")]);
                self.converse(FrontEnd::MqttWords, "see to that, would you")
            }
            _ => {
                let (is_done, answer) = self.converse(front_end, input);
                answer.lacks("\"via\":\"custom\"");
                (is_done, answer)
            }
        };
        let verdict = if is_done {
            Verdict::Done
        } else if DENIALS.iter().any(|denial| answer.contains(denial)) {
            Verdict::Denied
        } else {
            Verdict::Failed
        };
        (verdict, answer)
    }

    /// Some requests in words are read back first, and get their yes here.
    fn converse(&mut self, front_end: FrontEnd, text: &str) -> (bool, String) {
        let reply = self.say(front_end, text);
        if reply.to_string().contains("\"pending\"") {
            return judge(&self.say(front_end, "yes"));
        }
        judge(&reply)
    }

    fn say(&mut self, front_end: FrontEnd, text: &str) -> Json {
        match front_end {
            FrontEnd::TerminalWords if self.standing.is_bot => {
                let arguments = ["agent", "--bot", "clerk", "--json", "-m", text];
                self.home.start(&arguments).finish().json()
            }
            FrontEnd::TerminalWords => self.home.ask(text),
            FrontEnd::WebhookWords => self.client.say(text).body().parse().unwrap(),
            _ => self.publish("ask", json!({"text": text})),
        }
    }

    fn publish(&mut self, topic: &str, mut payload: Json) -> Json {
        self.requests_sent += 1;
        let id = format!("request-{}", self.requests_sent);
        payload["id"] = id.as_str().into();
        self.broker.publish(topic, payload);
        self.replies.reply(&id)
    }

    fn call_by_mcp(&self, name: &str, arguments: Json) -> (bool, String) {
        let params = json!({"name": name, "arguments": arguments});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let mut server = self.home.start(&["mcp"]);
        server.send(format!("{request}\n"));
        server.expect("isError");
        let result = &server.finish().json()["result"];
        (result["isError"] == false, result.to_string())
    }
}

/// A reply marks what was not done with a cross, or has an `error`.
fn judge(reply: &Json) -> (bool, String) {
    let text = reply.to_string();
    (!text.contains('✗') && reply.get("error").is_none(), text)
}

/// Splits at spaces, except between double quotes.
fn words_of(line: &str) -> Vec<&str> {
    let parts = line.split('"').enumerate();
    parts
        .flat_map(|(index, part)| match index % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        })
        .collect()
}
