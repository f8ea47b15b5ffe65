//! The real binary, used as people use it. `scripts/test` installs the servers and tools that these tests start.

#![cfg(test)]

mod admin;
mod agent;
mod automation;
mod channels;
mod devices;
mod memory;
mod models;
mod reliability;
mod security;
mod support;
mod tools;
