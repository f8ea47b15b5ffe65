//! The ways in which people and programs reach Pinward.

#[cfg(feature = "chat")]
pub mod chat;
mod fleet;
#[cfg(feature = "gateway")]
pub mod gateway;
mod home_assistant;
pub mod mqtt;
mod mqtt_connection;
mod serial;
mod terminal;
