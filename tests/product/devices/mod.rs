//! Devices, their limits and the hardware under them, with no model.

mod commands;
mod control;
pub mod microcontroller;
mod ownership;
mod pins;
mod pulses;
mod remote;
pub mod stops;
mod upload;
mod wiring;
