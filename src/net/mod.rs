//! Transport: TLS, HTTP, server-sent events and name lookup.

pub mod address;
#[cfg(feature = "chat")]
pub mod client;
pub mod download;
#[cfg(any(feature = "mcp", feature = "push", feature = "weather", feature = "web"))]
#[allow(dead_code, reason = "each feature uses a part of it")]
pub mod fetch;
#[cfg(any(feature = "email", feature = "web"))]
pub mod html;
pub mod http;
#[cfg(feature = "postgres")]
pub mod postgres;
#[cfg(feature = "push")]
pub mod push;
#[cfg(feature = "web")]
pub mod reach;
pub mod sse;
#[cfg(feature = "chat")]
pub mod stream;
pub mod tls;
#[cfg(any(feature = "email", feature = "mcp", feature = "push", feature = "weather", feature = "web"))]
#[allow(dead_code, reason = "each feature uses a part of it")]
pub mod url;
#[cfg(feature = "websocket")]
pub mod websocket;
