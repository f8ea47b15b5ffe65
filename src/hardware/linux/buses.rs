//! I2C and SPI. A bus is opened for each transfer: that costs little beside the transfer itself, needs no lock, and
//! finds a USB adapter again after it was replugged.

use std::path::{Path, PathBuf};
use std::{fs, io};

use embedded_hal::i2c::{I2c, Operation};
use embedded_hal::spi::SpiDevice;
use linux_embedded_hal::i2cdev::core::I2CDevice;
use linux_embedded_hal::i2cdev::linux::LinuxI2CError;
use linux_embedded_hal::spidev::{SpiModeFlags, Spidev, SpidevOptions};
use linux_embedded_hal::{I2cdev, SpidevDevice};
use rustix::io::Errno;

use crate::base::access::explain;

const SPI_HERTZ: u32 = 1_000_000;

pub fn i2c(bus: u32, address: u8, write: &[u8], read: &mut [u8]) -> io::Result<()> {
    let path = PathBuf::from(format!("/dev/i2c-{bus}"));
    let remedy = "load the module i2c-dev, and enable the bus by its overlay (on a Raspberry Pi: dtparam=i2c_arm=on)";
    let mut device =
        I2cdev::new(&path).map_err(|error| unopened(&path, error.into(), "i2c-", remedy))?;
    let result = if write.is_empty() && read.is_empty() {
        probe(&mut device, address).map_err(|error| errno(&error))
    } else {
        let operations: &mut [Operation] = if write.is_empty() {
            &mut [Operation::Read(read)]
        } else if read.is_empty() {
            &mut [Operation::Write(write)]
        } else {
            &mut [Operation::Write(write), Operation::Read(read)]
        };
        device
            .transaction(address, operations)
            .map_err(|error| errno(error.inner()))
    };
    result.map_err(|errno| i2c_failure(bus, address, errno))
}

/// Tests whether a chip answers at `address`. An empty write disturbs the fewest chips, but it can corrupt some
/// EEPROMs, and not every adapter can make one. A byte is read in those cases.
fn probe(device: &mut I2cdev, address: u8) -> Result<(), LinuxI2CError> {
    device.set_slave_address(address.into())?;
    if !matches!(address, 0x30..=0x37 | 0x50..=0x5f) {
        match device.smbus_write_quick(false) {
            Err(error) if matches!(errno(&error), Errno::OPNOTSUPP | Errno::INVAL) => {}
            result => return result,
        }
    }
    device.smbus_read_byte().map(drop)
}

fn errno(error: &LinuxI2CError) -> Errno {
    match error {
        LinuxI2CError::Errno(number) => Errno::from_raw_os_error(*number),
        LinuxI2CError::Io(error) => Errno::from_io_error(error).unwrap_or(Errno::IO),
    }
}

fn i2c_failure(bus: u32, address: u8, errno: Errno) -> io::Error {
    let (kind, cause) = match errno {
        // Adapters differ in how they say this.
        Errno::NXIO | Errno::REMOTEIO | Errno::NODEV => (
            io::ErrorKind::NotFound,
            "no answer; check its wiring, and its address with `pinward hardware i2c-scan`".into(),
        ),
        Errno::BUSY => {
            let driver = fs::read_link(format!("/sys/bus/i2c/devices/{bus}-{address:04x}/driver"))
                .unwrap_or_default();
            let cause = match driver.file_name().map(|name| name.to_string_lossy()) {
                Some(name) => {
                    format!("the kernel's driver {name} has it; read it through hwmon or IIO, or remove its overlay")
                }
                None => "it is busy; look for a kernel driver that has it, or for a chip that holds the bus low".into(),
            };
            (io::ErrorKind::ResourceBusy, cause)
        }
        Errno::TIMEDOUT => (
            io::ErrorKind::TimedOut,
            "the bus is stuck; check its wires and pull-up resistors".into(),
        ),
        Errno::OPNOTSUPP => (
            io::ErrorKind::Unsupported,
            "this adapter cannot make the transfer; use another bus".into(),
        ),
        other => (
            io::ErrorKind::Other,
            format!("{}; check its wiring", io::Error::from(other)),
        ),
    };
    io::Error::new(
        kind,
        format!("address {address:#04x} on I2C bus {bus}: {cause}"),
    )
}

pub fn spi(bus: u32, chip_select: u32, data: &mut [u8]) -> io::Result<()> {
    let path = PathBuf::from(format!("/dev/spidev{bus}.{chip_select}"));
    let remedy = "enable the bus by its spidev overlay (on a Raspberry Pi: dtparam=spi=on)";
    let mut device =
        Spidev::open(&path).map_err(|error| unopened(&path, error, "spidev", remedy))?;
    let options = SpidevOptions::new()
        .mode(SpiModeFlags::SPI_MODE_0)
        .bits_per_word(8)
        .max_speed_hz(SPI_HERTZ)
        .build();
    device
        .configure(&options)
        .map_err(|error| explain(&path, error))?;
    SpidevDevice(device)
        .transfer_in_place(data)
        .map_err(|error| io::Error::other(format!("{}: {error}", path.display())))
}

/// The error for a bus that cannot be opened. It is never `NotFound`, which would pass for an address that nothing
/// answers at.
fn unopened(path: &Path, error: io::Error, prefix: &str, remedy: &str) -> io::Error {
    if error.kind() != io::ErrorKind::NotFound {
        return explain(path, error);
    }
    let names = fs::read_dir("/dev")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| entry.file_name().into_string().ok());
    let others = names
        .filter(|name| name.starts_with(prefix))
        .collect::<Vec<_>>()
        .join(", ");
    let others = if others.is_empty() {
        others
    } else {
        format!(" (only {others})")
    };
    io::Error::other(format!("there is no {}{others}; {remedy}", path.display()))
}
