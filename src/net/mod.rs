//! Transport: TLS, HTTP, server-sent events and name lookup.
//!
//! Every HTTP request is sent by `http`, which also has the exchange with a configured server. `client` keeps its
//! connection open, `fetch` goes to any URL within one time limit, and `download` follows redirects to a large file.

pub mod address;
#[cfg(any(feature = "skills", feature = "web"))]
#[cfg_attr(
    not(feature = "web"),
    allow(dead_code, reason = "skills only judge addresses")
)]
pub mod allowed_hosts;
#[cfg(feature = "chat")]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each chat service uses a part of it")
)]
pub mod client;
pub mod download;
#[cfg(any(
    feature = "mcp",
    feature = "push",
    feature = "weather",
    feature = "web"
))]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each feature uses a part of it")
)]
pub mod fetch;
#[cfg(test)]
mod fuzz;
#[cfg(any(feature = "email", feature = "web"))]
#[cfg_attr(
    not(feature = "web"),
    allow(dead_code, reason = "mail is read without its links")
)]
pub mod html;
pub mod http;
#[cfg(feature = "mcp")]
pub mod mcp;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "push")]
pub mod push;
pub mod sse;
#[cfg(feature = "chat")]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each chat service uses a part of it")
)]
pub mod stream;
#[cfg(any(feature = "chat", feature = "postgres"))]
mod tcp;
pub mod tls;
#[cfg(any(
    feature = "mcp",
    feature = "push",
    feature = "skills",
    feature = "weather",
    feature = "web"
))]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each feature uses a part of it")
)]
pub mod url;
#[cfg(feature = "websocket")]
#[cfg_attr(
    not(feature = "full"),
    allow(dead_code, reason = "each chat service uses a part of it")
)]
pub mod websocket;
