//! The turn loop, and what it is told of the past, of itself and of the user's request.

mod conversations;
#[cfg(feature = "delegation")]
mod delegation;
mod identity;
#[cfg(feature = "plans")]
mod inquiries;
mod plans;
mod replies;
mod tool_calls;
mod turns;
mod understanding;
