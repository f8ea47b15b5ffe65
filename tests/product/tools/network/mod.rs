//! The tools on the network. Every address here is a server on loopback that the test has started.

#[cfg(feature = "mcp")]
mod mcp_client;
#[cfg(feature = "mcp")]
mod mcp_server;
#[cfg(feature = "push")]
mod push;
#[allow(dead_code, reason = "each feature's tests use a part of it")]
pub mod rig;
#[cfg(all(feature = "push", feature = "web"))]
mod users_text;
#[cfg(feature = "weather")]
mod weather;
#[cfg(feature = "web")]
mod web;
