//! The optional tools that a model may call.

#[cfg(any(
    feature = "mcp",
    feature = "push",
    feature = "weather",
    feature = "web"
))]
pub mod network;
#[cfg(all(
    feature = "files",
    feature = "git",
    feature = "shell",
    feature = "skills"
))]
mod workspace;
