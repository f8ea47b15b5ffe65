//! Setting up and looking after an installation.

#[cfg(feature = "full")]
mod compatibility;
mod config;
mod device_edits;
pub mod doctor;
mod examples;
mod help;
mod onboard;
mod reload;
#[cfg(feature = "self-upgrade")]
mod self_upgrade;
mod service;
