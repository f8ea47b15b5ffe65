//! Each pin's job. Every method does all its checking before it touches a pin, so a refusal changes nothing.

use core::num::NonZeroU32;

use embedded_hal::digital::InputPin;
use pinward_wire::{Bias, Counter, Event, Inputs, MAX_LEVEL, Output, Refusal, Reply};

use crate::counter::Counting;
use crate::input::Input;
use crate::output::Driven;
use crate::{Board, FlexPin, Timer, bridge};

/// What the host has claimed a pin for.
enum Job<B: Board> {
    Free,
    Input(Input),
    Counter(Counting),
    Output(Driven<B>),
}

impl<B: Board> Job<B> {
    fn timer(&self) -> Option<B::Timer> {
        if let Self::Output(output) = self {
            output.timer
        } else {
            None
        }
    }

    /// Takes the pin away from the timer or the interrupt that this job gave it.
    fn end(&self, board: &mut B, number: u8) {
        if let Some(timer) = self.timer() {
            board.detach(number, timer);
        } else if let Self::Counter(_) = self {
            board.stop_counting(number);
        }
    }
}

/// The board, and what each of its pins is claimed for.
pub struct Pins<B: Board, const COUNT: usize> {
    pub board: B,
    jobs: [Job<B>; COUNT],
}

impl<B: Board, const COUNT: usize> Pins<B, COUNT> {
    pub const fn new(board: B) -> Self {
        Self {
            board,
            jobs: [const { Job::Free }; COUNT],
        }
    }

    pub fn claim_output(&mut self, number: u8, claim: Output) -> Result<(), Refusal> {
        let mut pin = self.board.pin(number).ok_or(Refusal::NoSuchPin)?;
        let mut output = Driven::plan(&self.board, number, claim)?;
        if output
            .timer
            .is_some_and(|timer| !self.can_share(number, timer))
        {
            return Err(Refusal::Busy);
        }
        let job = self
            .jobs
            .get_mut(usize::from(number))
            .ok_or(Refusal::NoSuchPin)?;
        // A host that reconnects repeats its claims. Starting afresh then could cut a servo's pulse short.
        if output.timer.is_none() || output.timer != job.timer() {
            job.end(&mut self.board, number);
            output.take(&mut pin);
        }
        output.make_safe(&mut self.board, number);
        *job = Job::Output(output);
        Ok(())
    }

    /// Whether pin `number` can have the timer `wanted`, beside the other pins that use that timer.
    fn can_share(&self, number: u8, wanted: B::Timer) -> bool {
        let others = (0..)
            .zip(&self.jobs)
            .filter(|&(other, _): &(u8, _)| other != number);
        let mut sharers = others
            .filter_map(|(_, job)| job.timer())
            .filter(|timer| timer.id() == wanted.id());
        sharers.clone().count() < wanted.capacity() && sharers.all(|timer| timer == wanted)
    }

    pub fn claim_input(&mut self, number: u8, bias: Bias, debounce_ms: u16) -> Result<(), Refusal> {
        let mut pin = self.board.pin(number).ok_or(Refusal::NoSuchPin)?;
        let job = self
            .jobs
            .get_mut(usize::from(number))
            .ok_or(Refusal::NoSuchPin)?;
        if bias == Bias::PullDown && !B::HAS_PULL_DOWN {
            return Err(Refusal::Unsupported);
        }
        job.end(&mut self.board, number);
        pin.make_input(bias);
        *job = Job::Input(Input::new(debounce_ms));
        Ok(())
    }

    pub fn claim_counter(
        &mut self,
        number: u8,
        counter: Counter,
        mut total: u32,
    ) -> Result<(), Refusal> {
        let mut pin = self.board.pin(number).ok_or(Refusal::NoSuchPin)?;
        let job = self
            .jobs
            .get_mut(usize::from(number))
            .ok_or(Refusal::NoSuchPin)?;
        if !self.board.can_count(number) || counter.bias == Bias::PullDown && !B::HAS_PULL_DOWN {
            return Err(Refusal::Unsupported);
        }
        if let Job::Counter(counting) = job {
            if counting.counter == counter {
                counting.claim_again();
                return Ok(());
            }
            total = self.board.count(number, 0).total;
        }
        job.end(&mut self.board, number);
        pin.make_input(counter.bias);
        self.board.start_counting(number, counter, total);
        *job = Job::Counter(Counting::new(counter));
        Ok(())
    }

    pub fn acknowledge(&mut self, number: u8, total: u32) -> Result<(), Refusal> {
        let Some(Job::Counter(counting)) = self.jobs.get_mut(usize::from(number)) else {
            return Err(Refusal::NotClaimed);
        };
        counting.acknowledged = Some(total);
        Ok(())
    }

    pub fn drive(
        &mut self,
        number: u8,
        level: u8,
        for_ms: Option<NonZeroU32>,
    ) -> Result<(), Refusal> {
        self.board.pin(number).ok_or(Refusal::NoSuchPin)?;
        let Some(Job::Output(output)) = self.jobs.get_mut(usize::from(number)) else {
            return Err(Refusal::NotClaimed);
        };
        if level > MAX_LEVEL {
            return Err(Refusal::OutOfRange);
        }
        output.drive(&mut self.board, number, level, for_ms);
        Ok(())
    }

    pub fn peek(&mut self, number: u8) -> Result<Reply, Refusal> {
        let Ok(high) = self.board.pin(number).ok_or(Refusal::NoSuchPin)?.is_high();
        Ok(Reply::Pin {
            high,
            level: self.level(number),
        })
    }

    pub fn analog(&mut self, channel: u8) -> Result<Reply, Refusal> {
        // The voltage of our own output would pass for a sensor's.
        if self
            .board
            .analog_pin(channel)
            .is_some_and(|number| self.level(number).is_some())
        {
            return Err(Refusal::Busy);
        }
        let value = self.board.analog(channel).ok_or(Refusal::NoSuchPin)?;
        Ok(Reply::Analog {
            value,
            full_scale: B::ANALOG_FULL_SCALE,
        })
    }

    pub fn i2c(&mut self, address: u8, write: &[u8], count: u8) -> Result<Reply, Refusal> {
        let claimed = |number: u8| {
            matches!(
                self.jobs.get(usize::from(number)),
                Some(Job::Input(_) | Job::Counter(_) | Job::Output(_))
            )
        };
        if B::I2C_PINS.into_iter().any(claimed) {
            return Err(Refusal::Busy);
        }
        bridge::transfer(self.board.i2c(), address, write, count).map(Reply::I2c)
    }

    fn level(&self, number: u8) -> Option<u8> {
        if let Job::Output(output) = self.jobs.get(usize::from(number))? {
            Some(output.level)
        } else {
            None
        }
    }

    pub fn inputs(&self) -> Inputs {
        let mut inputs = Inputs::default();
        for (number, job) in (0..).zip(&self.jobs) {
            if let Job::Input(Input {
                high: Some(high), ..
            }) = job
            {
                inputs.set(number, *high);
            }
        }
        inputs
    }

    pub fn make_safe(&mut self) {
        for (number, job) in (0..).zip(&mut self.jobs) {
            if let Job::Output(output) = job {
                output.make_safe(&mut self.board, number);
            }
        }
    }

    pub fn forget_inputs(&mut self) {
        for (number, job) in (0..).zip(&mut self.jobs) {
            if let (Job::Input(_), Some(mut pin)) = (&job, self.board.pin(number)) {
                pin.make_input(Bias::None);
                *job = Job::Free;
            }
        }
    }

    /// The counters go on counting, but say nothing until they are claimed again.
    pub fn silence_counters(&mut self) {
        for job in &mut self.jobs {
            if let Job::Counter(counting) = job {
                counting.is_wanted = false;
            }
        }
    }

    /// Ends the runs whose time is up, samples the inputs, and reports the counters.
    pub fn advance(&mut self, elapsed_ms: u32, mut report: impl FnMut(&mut B, Event)) {
        for (number, job) in (0..).zip(&mut self.jobs) {
            match job {
                Job::Free => {}
                Job::Output(output) => output.advance(&mut self.board, number, elapsed_ms),
                Job::Counter(counting) => {
                    if let Some(event) = counting.advance(&mut self.board, number, elapsed_ms) {
                        report(&mut self.board, event);
                    }
                }
                Job::Input(input) => {
                    let Some(Ok(high)) = self.board.pin(number).map(|mut pin| pin.is_high()) else {
                        continue;
                    };
                    if input.observe(high, elapsed_ms) {
                        report(&mut self.board, Event::Input { pin: number, high });
                    }
                }
            }
        }
    }
}
