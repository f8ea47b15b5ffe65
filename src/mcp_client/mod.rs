//! The client of the Model Context Protocol: it starts or reaches the servers in `[[mcp_servers]]`, lists their tools and
//! calls them. `tools/mcp` offers those tools to a model.

mod http;
pub mod listing;
mod named_values;
mod program;
pub mod server;
pub mod session;
pub mod settings;
mod stdio;
