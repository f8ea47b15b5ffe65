//! Frames over a port.

use std::collections::VecDeque;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use pinward_wire::{Decoder, Frame, Message, Request};

use super::fault::LinkFault;
use crate::base::bell::Doorbell;
use crate::base::port::{self, Port};

/// The bytes of one read. This also limits how many frames can be waiting.
const CHUNK: usize = 4096;
/// The rest between reads of a flood. A USB serial port is not held to its baud rate, and could keep a core busy.
const FLOOD_REST: Duration = Duration::from_millis(10);

/// A serial port that sends and receives the frames of the wire protocol.
pub struct FramedPort {
    port: Port,
    decoder: Decoder,
    frames: VecDeque<Frame<Message>>,
    /// Bytes since the last frame.
    noise: usize,
    id: u16,
}

impl FramedPort {
    pub fn new(port: Port) -> Self {
        // A random start, so that a reply to the port's last owner is not taken for ours.
        Self {
            port,
            decoder: Decoder::new(),
            frames: VecDeque::new(),
            noise: 0,
            id: fastrand::u16(..),
        }
    }

    /// Returns the id that the reply will have.
    pub fn send(&mut self, session: u16, body: Request) -> Result<u16, LinkFault> {
        // Events have the id 0.
        self.id = self.id.wrapping_add(1).max(1);
        self.port
            .write(
                &Frame {
                    id: self.id,
                    session,
                    body,
                }
                .encode(),
            )
            .map_err(|error| match error.kind() {
                std::io::ErrorKind::TimedOut | std::io::ErrorKind::WouldBlock => LinkFault::Silent,
                _ => LinkFault::Unplugged,
            })?;
        Ok(self.id)
    }

    /// Whether frames have been read that [`Self::receive`] has not given out yet.
    pub fn has_frames(&self) -> bool {
        !self.frames.is_empty()
    }

    /// `None` at `until`, when `bell` has been rung, and after bytes that end no frame.
    pub fn receive(
        &mut self,
        until: Instant,
        bell: &Doorbell,
    ) -> Result<Option<Frame<Message>>, LinkFault> {
        if self.frames.is_empty() {
            if self.noise > CHUNK {
                port::sleep(
                    &[bell.as_fd()],
                    Some(until.min(Instant::now() + FLOOD_REST)),
                );
            }
            let mut buffer = [0; CHUNK];
            let count = self
                .port
                .read(&mut buffer, Some(until), &[bell.as_fd()])
                .map_err(|_| LinkFault::Unplugged)?;
            self.frames.extend(
                buffer
                    .iter()
                    .take(count)
                    .filter_map(|&byte| self.decoder.push(byte)?.ok()),
            );
            self.noise = if self.frames.is_empty() {
                self.noise.saturating_add(count)
            } else {
                0
            };
        }
        Ok(self.frames.pop_front())
    }
}
