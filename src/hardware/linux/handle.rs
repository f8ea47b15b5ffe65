//! Calls on the descriptor of one requested GPIO line. The guardian is handed nothing more than that descriptor, so
//! both processes write to lines through these. Levels are electrical.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use gpiocdev::Request;
use gpiocdev_uapi::{Error, v1, v2};
use rustix::io::Errno;

/// The descriptor of a requested line.
pub fn of(request: Request) -> io::Result<File> {
    Ok(request.as_fd().try_clone_to_owned()?.into())
}

pub fn is_high(line: &File) -> io::Result<bool> {
    let (mut new, mut old) = (values(false), v1::LineValues::default());
    in_either_version(v2::get_line_values(line, &mut new), || {
        v1::get_line_values(line, &mut old)
    })?;
    Ok(new.get(0) == Some(true) || old.get(0) != 0)
}

/// For a line that is an output already.
pub fn set(line: &File, high: bool) -> io::Result<()> {
    let old = || v1::set_line_values(line, &v1::LineValues::from_slice(&[high.into()]));
    in_either_version(v2::set_line_values(line, &values(high)), old)
}

/// Makes the line an output at this level or, with `None`, an input. Its pull stays as it is. It needs Linux 5.5.
pub fn configure(line: &File, high: Option<bool>) -> io::Result<()> {
    let mut new = v2::LineConfig {
        flags: v2::LineFlags::INPUT,
        ..Default::default()
    };
    let mut old = v1::HandleConfig {
        flags: v1::HandleRequestFlags::INPUT,
        ..Default::default()
    };
    if let Some(high) = high {
        new.flags = v2::LineFlags::OUTPUT;
        old.flags = v1::HandleRequestFlags::OUTPUT;
        new.add_values(&values(high));
        old.values.set(0, high.into());
    }
    in_either_version(v2::set_line_config(line, new), || {
        v1::set_line_config(line, old)
    })
}

/// Stops driving a line that read `was_high` before it was driven.
pub fn stop_driving(line: &File, was_high: bool) -> io::Result<()> {
    configure(line, None)?;
    // A wire with no resistor, such as a MOSFET's gate, keeps the charge that we gave it.
    if is_high(line)? != was_high {
        configure(line, Some(was_high))?;
        configure(line, None)?;
    }
    Ok(())
}

fn values(high: bool) -> v2::LineValues {
    v2::LineValues {
        bits: high.into(),
        mask: 1,
    }
}

/// Takes the result of a call in version 2 of the kernel's interface. A line that was requested through version 1
/// refuses that as invalid, and then `old` is called.
fn in_either_version(
    new: Result<(), Error>,
    old: impl FnOnce() -> Result<(), Error>,
) -> io::Result<()> {
    let result = match new {
        Err(Error::Os(errno)) if errno.0 == Errno::INVAL.raw_os_error() => old(),
        other => other,
    };
    result.map_err(|error| match error {
        Error::Os(errno) if errno.0 == Errno::NODEV.raw_os_error() => io::Error::other(
            "its GPIO chip failed or was unplugged; connect it, and restart Pinward",
        ),
        Error::Os(errno) => io::Error::from_raw_os_error(errno.0),
        Error::UnderRead(_) => io::ErrorKind::UnexpectedEof.into(),
    })
}
