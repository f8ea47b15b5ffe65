//! `pinward mcp`: a server of the Model Context Protocol, which gives the devices to a desktop assistant.
//!
//! `server` speaks the protocol on standard input and output, and hands each call to the process that owns the hardware.
//! There, `tools` translates it into a command. The caller is somebody else's model. So it is a member at most, its
//! requests count as words, and it has no way to give a yes.

mod server;
mod tools;

pub use server::{Inbox, serve};
pub use tools::run_tool;

use crate::config::{ConfigError, Section};
use crate::policy::Role;

/// The caller's role, by `[mcp]`.
pub fn read_role(root: &Section) -> Result<Role, ConfigError> {
    let keys = root.section("mcp")?;
    keys.allow(&["role"])?;
    let role = keys.choice("role", &[("guest", Role::Guest), ("member", Role::Member)])?;
    Ok(role.unwrap_or(Role::Member))
}
