//! Reading the edges of a line that counts pulses.

use std::io;
use std::time::{Duration, Instant};

use gpiocdev::Request;
use gpiocdev::line::{EdgeDetection, EdgeKind};

use super::chips::{self, ChipLine};
use super::tally::{Edge, Tally};
use crate::hardware::pins::Bias;

/// How many edges the kernel keeps for a line, unless it is asked for more. Before Linux 5.10 it cannot be asked.
const USUAL_QUEUE: usize = 16;
/// The most that it keeps. Debouncing needs the time of each edge.
const LONGEST_QUEUE: usize = 1024;

/// The counting of one line.
pub struct LineCounter {
    pub tally: Tally,
    active_low: bool,
    has_numbers: bool,
    has_warned: bool,
}

impl LineCounter {
    /// Requests the line. With no `bias`, the pin's pull stays as it is.
    pub fn open(
        line: &ChipLine,
        bias: Option<Bias>,
        active_low: bool,
        debounce: Duration,
    ) -> io::Result<(Request, Self)> {
        let (edges, queue) = match (debounce.is_zero(), active_low) {
            (true, false) => (EdgeDetection::RisingEdge, USUAL_QUEUE),
            (true, true) => (EdgeDetection::FallingEdge, USUAL_QUEUE),
            (false, _) => (EdgeDetection::BothEdges, LONGEST_QUEUE),
        };
        let (request, has_edges) = line.input(bias, edges, queue as u32)?;
        if !has_edges {
            return Err(io::Error::other(
                "it has no interrupt, so it cannot count pulses; use another pin, or a microcontroller's",
            ));
        }
        let counter = Self {
            tally: Tally::new(debounce, chips::is_high(&request)? != active_low),
            active_low,
            has_numbers: request.edge_event_size() == size_of::<gpiocdev_uapi::v2::LineEdgeEvent>(),
            has_warned: false,
        };
        Ok((request, counter))
    }

    /// Takes the edges that are waiting, but no more than one queue of them, so that a flood holds up no other line.
    pub fn take_edges(
        &mut self,
        name: &str,
        request: &Request,
        now: Instant,
    ) -> gpiocdev::Result<()> {
        let mut events = request.new_edge_event_buffer(USUAL_QUEUE);
        let mut taken = 0;
        while !events.is_empty() || taken < LONGEST_QUEUE && events.has_event()? {
            let event = events.read_event()?;
            let edge = Edge {
                is_active: (event.kind == EdgeKind::Rising) != self.active_low,
                at: Duration::from_nanos(event.timestamp_ns),
                number: self.has_numbers.then_some(event.line_seqno),
            };
            self.tally.edge(edge, now);
            taken += 1;
        }
        // An old kernel drops the newest edges from a full queue, and does not say how many.
        if !self.has_numbers && taken >= USUAL_QUEUE {
            if let Ok(high) = chips::is_high(request) {
                self.tally.correct_level(high != self.active_low);
            }
            if !std::mem::replace(&mut self.has_warned, true) {
                log::warn!(
                    "{name} may have missed pulses; to count this fast, use Linux 5.10 or later, or a microcontroller"
                );
            }
        }
        Ok(())
    }
}
