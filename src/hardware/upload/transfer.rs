//! One upload, from the reset to the program's start.
//!
//! A bootloader starts whatever is in flash, and half of one program with half of another can drive any pin. So the
//! first page is replaced by an endless loop before all else, and gets its real contents once the rest has been checked.

use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use super::bootloader::{BLOCK, Bootloader, BootloaderError, BootloaderPort};
use super::stk500v1::{self, Stk500v1};
use super::stk500v2::Stk500v2;
use super::{FlashImage, UploadError, UploadProgress, UploadStage};
use crate::base::cancel::Cancel;
use crate::base::port::Port;
use crate::hardware::boards::BootloaderProtocol;

/// The instruction `rjmp .-2`.
const ENDLESS_LOOP: [u8; 2] = [0xff, 0xcf];

/// Milliseconds from a reset to the greeting, and then for its reply. Each round tries each speed.
///
/// A chip takes 65 ms to start, and Optiboot then blinks for 375 ms. Its UART keeps one greeting meanwhile, but a second
/// would overrun it and start the old program; so each greeting gets a reset of its own. The first round is just long
/// enough for that, which makes the wrong speed cheap.
const ROUNDS: [(u64, u64); 3] = [(150, 450), (500, 1000), (250, 3000)];
/// For the capacitor between DTR and the reset pin to charge.
const RESET_PULSE: Duration = Duration::from_millis(50);
const BUSY_TIMEOUT: Duration = Duration::from_millis(500);

struct Transfer<'a> {
    image: &'a FlashImage,
    port: &'a Path,
    cancel: &'a Cancel,
    progress: &'a mut dyn FnMut(UploadProgress),
}

pub fn run(
    image: &FlashImage,
    port: &Path,
    cancel: &Cancel,
    progress: &mut dyn FnMut(UploadProgress),
) -> Result<(), UploadError> {
    if image.target.protocol == BootloaderProtocol::Stk500v1 && image.size() > stk500v1::REACH {
        return Err(UploadError::Refused(
            "an stk500v1 bootloader reaches only 128 KiB; use a smaller program".into(),
        ));
    }
    let mut transfer = Transfer {
        image,
        port,
        cancel,
        progress,
    };
    let mut bootloader = transfer.connect()?;
    let mut outcome = transfer.program(&mut *bootloader);
    drop(bootloader);
    // One damaged byte is enough to spoil an upload, and a reset is the only way back into step.
    if matches!(
        outcome,
        Err(BootloaderError::Silent | BootloaderError::Garbled | BootloaderError::Mismatch(_))
    ) {
        match transfer.connect() {
            Ok(mut bootloader) => outcome = transfer.program(&mut *bootloader),
            Err(UploadError::Cancelled) => outcome = Err(BootloaderError::Cancelled),
            Err(_) => {}
        }
    }
    let port = port.display();
    outcome.map_err(|error| {
        UploadError::Incomplete(match error {
            BootloaderError::Silent => format!("the bootloader on {port} stopped answering (check the cable and the power)"),
            BootloaderError::Garbled => format!("the replies on {port} are garbled (try a shorter cable, and no hub)"),
            BootloaderError::Unplugged => format!("{port} was unplugged during the upload"),
            BootloaderError::Cancelled => "the upload was cancelled".into(),
            BootloaderError::Mismatch(address) => {
                format!("address {address:#x} reads back wrong (check the cable, the power and the board's type)")
            }
        })
    })
}

impl Transfer<'_> {
    fn report(&mut self, stage: UploadStage, done: usize) {
        let total = self.image.size();
        (self.progress)(UploadProgress {
            stage,
            done: done.min(total),
            total,
        });
    }

    /// A bootloader that answers, on the right chip.
    fn connect(&mut self) -> Result<Box<dyn Bootloader>, UploadError> {
        self.report(UploadStage::Connecting, 0);
        let (FlashImage { target, title, .. }, port) = (self.image, self.port.display());
        for (delay, timeout) in ROUNDS {
            for &baud in &target.speeds {
                let mut bootloader = self.reset(baud, Duration::from_millis(delay))?;
                match bootloader
                    .greet(Duration::from_millis(timeout))
                    .and_then(|()| bootloader.signature())
                {
                    Ok(signature) if signature == target.signature => return Ok(bootloader),
                    Ok([a, b, c]) => {
                        let _ = bootloader.start_program();
                        return Err(UploadError::Refused(format!(
                            "the chip on {port} has the signature {a:02x}{b:02x}{c:02x}, so it is not the {} of the \
                             {title}; correct `board` or `port` in the config",
                            target.chip
                        )));
                    }
                    Err(BootloaderError::Cancelled) => return Err(UploadError::Cancelled),
                    Err(BootloaderError::Unplugged) => {
                        return Err(UploadError::Refused(format!(
                            "{port} was unplugged; plug it in and try again"
                        )));
                    }
                    Err(_) => {}
                }
            }
        }
        let speeds: Vec<String> = target.speeds.iter().map(u32::to_string).collect();
        Err(UploadError::Refused(format!(
            "no {title} bootloader answers on {port} at {} baud; check `board` and `port` in the config, and that \
             nothing is wired to pins 0 and 1",
            speeds.join(" or ")
        )))
    }

    /// A port that we have just closed stays locked while any child process of ours is between `fork` and `exec`.
    fn open(&self, baud: u32) -> Result<Port, UploadError> {
        self.cancel.check()?;
        let until = Instant::now() + BUSY_TIMEOUT;
        loop {
            match Port::open(self.port, baud) {
                Err(error) if error.kind() == ErrorKind::ResourceBusy && Instant::now() < until => {
                    self.cancel.sleep(BUSY_TIMEOUT / 10)?;
                }
                opened => return opened.map_err(|error| UploadError::Refused(error.to_string())),
            }
        }
    }

    fn reset(&self, baud: u32, delay: Duration) -> Result<Box<dyn Bootloader>, UploadError> {
        let mut port = self.open(baud)?;
        // Opening resets the board only if the port's last user let DTR fall.
        if port.set_reset_lines(false) {
            self.cancel.sleep(RESET_PULSE)?;
            port.set_reset_lines(true);
        }
        self.cancel.sleep(delay)?;
        port.discard_input();
        let line = BootloaderPort::new(port, baud, self.cancel.clone());
        Ok(match self.image.target.protocol {
            BootloaderProtocol::Stk500v1 => Box::new(Stk500v1(line)),
            BootloaderProtocol::Stk500v2 => Box::new(Stk500v2::new(line)),
        })
    }

    fn program(&mut self, bootloader: &mut dyn Bootloader) -> Result<(), BootloaderError> {
        let page_bytes = self.image.target.page_bytes;
        let mut flash = self.image.bytes.clone();
        flash.resize(flash.len().next_multiple_of(page_bytes), 0xff);
        let parked = ENDLESS_LOOP.repeat(page_bytes / 2);
        let first: Vec<u8> = flash.splice(..page_bytes, parked.iter().copied()).collect();

        for (address, page) in (0..).step_by(page_bytes).zip(flash.chunks(page_bytes)) {
            bootloader.write(address, page)?;
            self.report(UploadStage::Writing, address + page_bytes);
        }
        for (address, block) in (0..).step_by(BLOCK).zip(flash.chunks(BLOCK)) {
            self.report(UploadStage::Verifying, address);
            verify(bootloader, address, block)?;
        }
        if let Err(error) = bootloader
            .write(0, &first)
            .and_then(|()| verify(bootloader, 0, &first))
        {
            let _ = bootloader.write(0, &parked);
            return Err(error);
        }
        self.report(UploadStage::Verifying, flash.len());
        // The program is whole, and a bootloader that misses this starts it after a few seconds anyway.
        let _ = bootloader.start_program();
        Ok(())
    }
}

fn verify(
    bootloader: &mut dyn Bootloader,
    address: usize,
    wanted: &[u8],
) -> Result<(), BootloaderError> {
    let found = bootloader.read(address, wanted.len())?;
    let difference = found
        .iter()
        .zip(wanted)
        .position(|(found, wanted)| found != wanted);
    difference.map_or(Ok(()), |offset| {
        Err(BootloaderError::Mismatch(address + offset))
    })
}
