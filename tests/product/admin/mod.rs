//! Setting up and looking after an installation.

#[cfg(feature = "full")]
mod compatibility;
mod config;
pub mod doctor;
mod examples;
mod help;
mod onboard;
mod reload;
#[cfg(feature = "self-upgrade")]
mod self_upgrade;
mod service;
