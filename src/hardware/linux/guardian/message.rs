//! What Pinward tells its guardian. Each message is one packet on a Unix socket, and nothing is said back.
//!
//! Both ends are always the same binary, so the format is free to change.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use crate::base::clock::Moment;
use crate::hardware::linux::safe_state::SafeState;

/// One instruction to the guardian.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardianMessage {
    /// Look after one more output.
    Guard { id: u64, safe: SafeState },
    /// Let go of it, and leave it as it is.
    Forget { id: u64 },
    /// Make every output safe at this moment, unless another lease comes first. With `None` there is nothing to time.
    Lease(Option<Moment>),
}

/// The kind of message, then its fields.
type Packet = [u64; 5];

impl GuardianMessage {
    fn encode(self) -> Packet {
        match self {
            Self::Lease(None) => [1, 0, 0, 0, 0],
            Self::Lease(Some(end)) => [2, end.since(Moment::BOOT).as_micros() as u64, 0, 0, 0],
            Self::Forget { id } => [3, id, 0, 0, 0],
            Self::Guard { id, safe } => match safe {
                SafeState::Line { high } => [4, id, high.into(), 0, 0],
                SafeState::Undriven { was_high } => [5, id, was_high.into(), 0, 0],
                SafeState::Duty(duty) => [6, id, duty, 0, 0],
                SafeState::Register { pin, high } => [7, id, pin.into(), high.into(), 0],
                SafeState::Servo { pin, period, pulse } => [8, id, pin.into(), period, pulse],
            },
        }
    }

    fn decode(packet: Packet) -> Option<Self> {
        let (id, safe) = match packet {
            [1, ..] => return Some(Self::Lease(None)),
            [2, micros, ..] => {
                return Some(Self::Lease(Some(
                    Moment::BOOT + Duration::from_micros(micros),
                )));
            }
            [3, id, ..] => return Some(Self::Forget { id }),
            [4, id, high, ..] => (id, SafeState::Line { high: high != 0 }),
            [5, id, was_high, ..] => (
                id,
                SafeState::Undriven {
                    was_high: was_high != 0,
                },
            ),
            [6, id, duty, ..] => (id, SafeState::Duty(duty)),
            [7, id, pin, high, _] => (
                id,
                SafeState::Register {
                    pin: pin.try_into().ok()?,
                    high: high != 0,
                },
            ),
            [8, id, pin, period, pulse] => (
                id,
                SafeState::Servo {
                    pin: pin.try_into().ok()?,
                    period,
                    pulse,
                },
            ),
            _ => return None,
        };
        Some(Self::Guard { id, safe })
    }

    /// It never waits: a guardian that has stopped reading is an error.
    pub fn send(self, socket: BorrowedFd, file: Option<&File>) -> io::Result<()> {
        let (packet, files) = (self.encode(), file.map(AsFd::as_fd));
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = SendAncillaryBuffer::new(&mut space);
        if files.is_some() {
            attached.push(SendAncillaryMessage::ScmRights(files.as_slice()));
        }
        let bytes = [IoSlice::new(bytemuck::bytes_of(&packet))];
        sendmsg(
            socket,
            &bytes,
            &mut attached,
            SendFlags::DONTWAIT | SendFlags::NOSIGNAL,
        )?;
        Ok(())
    }

    /// `None` once the other end has closed and all that it sent has been read.
    pub fn receive(socket: BorrowedFd) -> io::Result<Option<(Self, Option<File>)>> {
        let mut packet = Packet::default();
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut attached = RecvAncillaryBuffer::new(&mut space);
        let mut bytes = [IoSliceMut::new(bytemuck::bytes_of_mut(&mut packet))];
        if rustix::io::retry_on_intr(|| {
            recvmsg(socket, &mut bytes, &mut attached, RecvFlags::empty())
        })?
        .bytes
            == 0
        {
            return Ok(None);
        }
        let file = attached.drain().find_map(|attachment| match attachment {
            RecvAncillaryMessage::ScmRights(mut files) => files.next().map(File::from),
            _ => None,
        });
        Ok(Some((
            Self::decode(packet).ok_or(io::ErrorKind::InvalidData)?,
            file,
        )))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use rustix::net::{AddressFamily, SocketFlags, SocketType, socketpair};

    use super::*;

    #[test]
    fn every_message_and_its_file_arrive_even_when_the_sender_has_gone() {
        let states = [
            SafeState::Line { high: true },
            SafeState::Undriven { was_high: true },
            SafeState::Duty(1_000_000_000),
            SafeState::Register {
                pin: 17,
                high: true,
            },
            SafeState::Servo {
                pin: 4,
                period: 20_000_000,
                pulse: 1_500_000,
            },
        ];
        let others = [
            GuardianMessage::Forget { id: 9 },
            GuardianMessage::Lease(None),
            GuardianMessage::Lease(Some(Moment::now())),
        ];
        let messages: Vec<_> = states
            .into_iter()
            .map(|safe| GuardianMessage::Guard { id: 7, safe })
            .chain(others)
            .collect();
        let (ours, theirs) = socketpair(
            AddressFamily::UNIX,
            SocketType::SEQPACKET,
            SocketFlags::CLOEXEC,
            None,
        )
        .unwrap();
        let file = tempfile::tempfile().unwrap();
        for (index, message) in messages.iter().enumerate() {
            message
                .send(ours.as_fd(), (index == 2).then_some(&file))
                .unwrap();
        }
        drop(ours);
        let arrived: Vec<_> =
            std::iter::from_fn(|| GuardianMessage::receive(theirs.as_fd()).unwrap()).collect();
        assert_eq!(
            arrived
                .iter()
                .map(|(message, _)| *message)
                .collect::<Vec<_>>(),
            messages
        );
        assert_eq!(arrived.iter().filter(|(_, file)| file.is_some()).count(), 1);
        arrived[2]
            .1
            .as_ref()
            .unwrap()
            .write_all_at(b"shared", 0)
            .unwrap();
        assert_eq!(file.metadata().unwrap().len(), 6);
    }
}
