//! A flood's refusals, which wait to be published. They differ only in their ids, so each takes little more than that.
//!
//! Reading more slowly would need no memory, but a stop in words would then wait in the broker behind the flood, or be
//! dropped there.

use std::collections::VecDeque;

use super::Post;

const MOST_BYTES: usize = 1024 * 1024;
const BYTES_OF_A_KIND: usize = 128;
/// How far back the same text is looked for.
const KINDS_SEARCHED: usize = 16;

struct Kind {
    topic: &'static str,
    /// A JSON object with no id.
    body: String,
    /// A line for each message: its id as JSON, or nothing.
    ids: VecDeque<u8>,
}

#[derive(Default)]
pub struct Refusals {
    kinds: VecDeque<Kind>,
    bytes: usize,
}

impl Refusals {
    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    /// Whether there was room.
    pub fn add(&mut self, topic: &'static str, body: &str, id: &str) -> bool {
        if self.bytes >= MOST_BYTES {
            return false;
        }
        let line = id.bytes().chain([b'\n']);
        match self
            .kinds
            .iter_mut()
            .rev()
            .take(KINDS_SEARCHED)
            .find(|kind| kind.topic == topic && kind.body == body)
        {
            Some(kind) => kind.ids.extend(line),
            None => {
                self.bytes += BYTES_OF_A_KIND + body.len();
                self.kinds.push_back(Kind {
                    topic,
                    body: body.into(),
                    ids: line.collect(),
                });
            }
        }
        self.bytes += id.len() + 1;
        true
    }

    /// The kinds take turns.
    pub fn take(&mut self) -> Option<Post> {
        let mut kind = self.kinds.pop_front()?;
        let id: Vec<u8> = std::iter::from_fn(|| kind.ids.pop_front())
            .take_while(|byte| *byte != b'\n')
            .collect();
        let payload = match kind.body.strip_prefix('{').filter(|_| !id.is_empty()) {
            Some(rest) => format!("{{\"id\":{},{rest}", String::from_utf8_lossy(&id)),
            None => kind.body.clone(),
        };
        let post = Post {
            topic: kind.topic.into(),
            payload,
            retain: false,
        };
        self.bytes -= id.len() + 1;
        match kind.ids.is_empty() {
            true => self.bytes -= BYTES_OF_A_KIND + kind.body.len(),
            false => self.kinds.push_back(kind),
        }
        Some(post)
    }
}
