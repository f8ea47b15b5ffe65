//! The turn loop, and what it is told of the past, of itself and of the user's request.

mod conversations;
#[cfg(feature = "delegation")]
mod delegation;
mod identity;
mod inquiries;
mod languages;
#[cfg(feature = "plans")]
mod plans;
mod replies;
mod spoken_orders;
mod tool_calls;
mod turns;
mod understanding;
