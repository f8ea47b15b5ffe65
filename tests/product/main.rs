//! The real binary, used as people use it. `scripts/test` installs the servers and tools that these tests start.

#![cfg(test)]

mod agent;
mod approvals;
mod audit;
#[cfg(feature = "bedrock")]
mod bedrock;
mod catalogue;
#[cfg(feature = "chat")]
mod chat;
mod commands;
#[cfg(feature = "full")]
mod compatibility;
mod config;
mod conversations;
#[cfg(feature = "delegation")]
mod delegation;
mod dialects;
mod doctor;
mod eval;
mod examples;
mod fallback;
mod faults;
mod fleet;
mod floods;
#[cfg(feature = "gateway")]
mod gateway;
mod guards;
mod help;
mod history;
mod home_assistant;
mod identity;
mod limits;
mod memory;
mod microcontroller;
mod model_pull;
mod mqtt;
mod mqtt_connection;
#[cfg(any(
    feature = "mcp",
    feature = "push",
    feature = "weather",
    feature = "web"
))]
mod network;
mod offline;
mod onboard;
mod otp;
mod ownership;
mod pins;
#[cfg(feature = "plans")]
mod plans;
mod providers;
mod reload;
mod remote;
mod responses;
mod routing;
mod rules;
mod saved_files;
mod scheduled_prompts;
mod schedules;
mod secrets;
#[cfg(feature = "self-upgrade")]
mod self_upgrade;
mod serial;
mod service;
mod small_context;
mod status;
mod stops;
mod storage;
mod supervision;
mod support;
mod terminal;
#[cfg(feature = "full")]
mod threats;
mod tool_calls;
mod understanding;
mod upload;
mod usage;
mod users_text;
mod wiring;
#[cfg(all(
    feature = "files",
    feature = "git",
    feature = "shell",
    feature = "skills"
))]
mod workspace;
