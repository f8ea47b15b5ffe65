//! Providers, their formats, and local models.

#[cfg(feature = "bedrock")]
mod bedrock;
mod catalogue;
pub mod dialects;
pub mod eval;
mod fallback;
mod local;
mod model_pull;
mod offline;
mod providers;
mod responses;
mod routing;
mod small_context;
mod supervision;
mod usage;
