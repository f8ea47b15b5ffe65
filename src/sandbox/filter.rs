//! The system calls that a job may not make, as a seccomp program.
//!
//! A job runs as the daemon's own user, and hiding files does not stop it from connecting to a socket, sending a signal
//! or lowering a limit. The program is put together here because seccompiler cannot compile for 32-bit ARM.

use libc::{EACCES, ENOSYS, EPERM, c_long};
use seccompiler::sock_filter;

/// Which parts of the filter a job needs, given what its runtime has done already.
#[derive(Clone, Copy)]
pub struct FilterOptions {
    pub has_network: bool,
    /// Set if nothing else keeps the job from sending signals to other processes.
    pub stop_signals: bool,
    /// Set if the job can still see the paths of files that it may not open, and so could change their modes.
    pub guard_metadata: bool,
}

#[cfg(target_arch = "x86_64")]
mod arch {
    pub const AUDIT: Option<u32> = Some(0xC000_003E);
    pub const OLD_OPEN: &[libc::c_long] = &[libc::SYS_open];
    pub const OLD_METADATA: &[libc::c_long] = &[libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown];
    pub const TRUNCATE: &[libc::c_long] = &[libc::SYS_truncate];
    pub const FCNTL: &[libc::c_long] = &[libc::SYS_fcntl];
    pub const SEND: &[libc::c_long] = &[libc::SYS_sendto, libc::SYS_sendmmsg];
}

#[cfg(target_arch = "arm")]
mod arch {
    pub const AUDIT: Option<u32> = Some(0x4000_0028);
    pub const OLD_OPEN: &[libc::c_long] = &[libc::SYS_open];
    pub const OLD_METADATA: &[libc::c_long] = &[
        libc::SYS_chmod,
        libc::SYS_chown,
        libc::SYS_lchown,
        libc::SYS_chown32,
        libc::SYS_lchown32,
        libc::SYS_fchown32,
    ];
    pub const TRUNCATE: &[libc::c_long] = &[libc::SYS_truncate, libc::SYS_truncate64];
    pub const FCNTL: &[libc::c_long] = &[libc::SYS_fcntl, libc::SYS_fcntl64];
    pub const SEND: &[libc::c_long] = &[libc::SYS_send, libc::SYS_sendto, libc::SYS_sendmmsg];
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "arm")))]
mod arch {
    pub const AUDIT: Option<u32> = if cfg!(target_arch = "aarch64") {
        Some(0xC000_00B7)
    } else if cfg!(target_arch = "riscv64") {
        Some(0xC000_00F3)
    } else {
        None
    };
    pub const OLD_OPEN: &[libc::c_long] = &[];
    pub const OLD_METADATA: &[libc::c_long] = &[];
    pub const TRUNCATE: &[libc::c_long] = &[libc::SYS_truncate];
    pub const FCNTL: &[libc::c_long] = &[libc::SYS_fcntl];
    pub const SEND: &[libc::c_long] = &[libc::SYS_sendto, libc::SYS_sendmmsg];
}

// Calls from 424 up have one number on every processor.
const PIDFD_SEND_SIGNAL: c_long = 424;
const IO_URING_SETUP: c_long = 425;
const OPENAT2: c_long = 437;
const PIDFD_GETFD: c_long = 438;
const FCHMODAT2: c_long = 452;
/// `setxattrat`. No program needs it or what came after it, and x32's calls lie above it too.
const FIRST_UNKNOWN: u32 = 463;
/// ARM's own calls, which set up thread-local storage and flush caches.
const ARM_PRIVATE: u32 = 0x000F_0000;

const LOAD: u16 = 0x20;
const AND: u16 = 0x54;
const IF_EQUAL: u16 = 0x15;
const IF_AT_LEAST: u16 = 0x35;
const RETURN: u16 = 0x06;
const ALLOW: u32 = 0x7FFF_0000;
const ERRNO: u32 = 0x0005_0000;
const KILL: u32 = 0x8000_0000;
const ALL: u32 = u32::MAX;
/// As an error number: the call does nothing, and reports success.
const PRETEND: i32 = 0;

fn step(code: u16, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code, jt, jf, k }
}

struct Filter(Vec<sock_filter>);

impl Filter {
    fn deny(&mut self, calls: &[c_long], errno: i32) {
        self.deny_among(calls, 0, 0, &[0], errno);
    }

    /// Denies the calls if the bits `mask` of an argument are among the values.
    fn deny_among(
        &mut self,
        calls: &[c_long],
        argument: u32,
        mask: u32,
        values: &[i32],
        errno: i32,
    ) {
        self.deny_if(calls, argument, mask, values, true, errno);
    }

    /// Denies the calls unless the bits `mask` of an argument are among the values.
    fn allow_only(
        &mut self,
        calls: &[c_long],
        argument: u32,
        mask: u32,
        values: &[i32],
        errno: i32,
    ) {
        self.deny_if(calls, argument, mask, values, false, errno);
    }

    /// Denies the calls if the bits `mask` of an argument's low word are `among` the values, or if they are not.
    fn deny_if(
        &mut self,
        calls: &[c_long],
        argument: u32,
        mask: u32,
        values: &[i32],
        among: bool,
        errno: i32,
    ) {
        let count = values.len() as u8;
        for call in calls {
            self.0.extend([
                step(LOAD, 0, 0, 0),
                step(IF_EQUAL, *call as u32, 0, count + 3),
            ]);
            self.0
                .extend([step(LOAD, 16 + 8 * argument, 0, 0), step(AND, mask, 0, 0)]);
            for (later, value) in (0..count).rev().zip(values) {
                let (on_match, otherwise) = if among {
                    (later, u8::from(later == 0))
                } else {
                    (later + 1, 0)
                };
                self.0
                    .push(step(IF_EQUAL, *value as u32, on_match, otherwise));
            }
            self.0.push(step(RETURN, ERRNO | errno as u32, 0, 0));
        }
    }

    fn sockets(&mut self, has_network: bool) {
        // A datagram pair could be pointed at any other socket, such as systemd's, which feeds the watchdog.
        self.allow_only(
            &[libc::SYS_socketpair],
            1,
            0xF,
            &[libc::SOCK_STREAM, libc::SOCK_SEQPACKET],
            EACCES,
        );
        if !has_network {
            return self.deny(&[libc::SYS_socket], EACCES);
        }
        self.allow_only(
            &[libc::SYS_socket],
            0,
            ALL,
            &[libc::AF_INET, libc::AF_INET6],
            EACCES,
        );
        // Landlock's ports hold for plain TCP and `connect` alone, so not for multipath TCP, SCTP or Fast Open.
        self.allow_only(
            &[libc::SYS_socket],
            1,
            0xF,
            &[libc::SOCK_STREAM, libc::SOCK_DGRAM],
            EACCES,
        );
        self.allow_only(
            &[libc::SYS_socket],
            2,
            ALL,
            &[0, libc::IPPROTO_TCP, libc::IPPROTO_UDP],
            EACCES,
        );
        self.allow_only(arch::SEND, 3, libc::MSG_FASTOPEN as u32, &[0], EACCES);
        self.allow_only(
            &[libc::SYS_sendmsg],
            2,
            libc::MSG_FASTOPEN as u32,
            &[0],
            EACCES,
        );
        self.deny(&[libc::SYS_listen], EACCES);
    }

    fn processes(&mut self, stop_signals: bool) {
        // All that a job starts stays in its process group, and so ends with it.
        self.deny(&[libc::SYS_setsid, libc::SYS_setpgid], PRETEND);
        self.deny(
            &[
                libc::SYS_ptrace,
                libc::SYS_process_vm_readv,
                libc::SYS_process_vm_writev,
                PIDFD_GETFD,
            ],
            EPERM,
        );
        // These may be aimed at the caller alone, which is process 0.
        let own = [
            libc::SYS_sched_setaffinity,
            libc::SYS_sched_setscheduler,
            libc::SYS_sched_setparam,
        ];
        self.allow_only(&own, 0, ALL, &[0], EPERM);
        self.allow_only(
            &[libc::SYS_prlimit64, libc::SYS_sched_setattr],
            0,
            ALL,
            &[0],
            EPERM,
        );
        self.deny(&[libc::SYS_setpriority, libc::SYS_ioprio_set], EPERM);
        if stop_signals {
            self.deny(
                &[
                    libc::SYS_kill,
                    libc::SYS_tkill,
                    libc::SYS_tgkill,
                    PIDFD_SEND_SIGNAL,
                ],
                EPERM,
            );
            self.deny(
                &[libc::SYS_rt_sigqueueinfo, libc::SYS_rt_tgsigqueueinfo],
                EPERM,
            );
            // F_SETOWN and F_SETOWN_EX, then FIOSETOWN and SIOCSPGRP: each has the kernel send SIGIO to any process.
            self.deny_among(arch::FCNTL, 1, ALL, &[8, 15], EPERM);
            self.deny_among(&[libc::SYS_ioctl], 1, ALL, &[0x8901, 0x8902], EPERM);
        }
    }

    fn metadata(&mut self) {
        // Landlock does not control modes and owners. These calls only pretend, since failing would break
        // git, tar and cp, which set them on their own files.
        self.deny(arch::OLD_METADATA, PRETEND);
        self.deny(
            &[
                libc::SYS_fchmod,
                libc::SYS_fchmodat,
                FCHMODAT2,
                libc::SYS_fchown,
                libc::SYS_fchownat,
            ],
            PRETEND,
        );
        self.deny(
            &[libc::SYS_setxattr, libc::SYS_lsetxattr, libc::SYS_fsetxattr],
            libc::EOPNOTSUPP,
        );
        self.deny(
            &[
                libc::SYS_removexattr,
                libc::SYS_lremovexattr,
                libc::SYS_fremovexattr,
            ],
            libc::EOPNOTSUPP,
        );
        // Before Linux 6.2, Landlock does not control truncating. Nor does it control opening with access mode 3, which
        // is enough for a GPIO chip's ioctls.
        self.deny(arch::TRUNCATE, EACCES);
        let mask = 3 | libc::O_TRUNC as u32;
        let unseen = [3, 3 | libc::O_TRUNC, libc::O_RDONLY | libc::O_TRUNC];
        self.deny_among(arch::OLD_OPEN, 1, mask, &unseen, EACCES);
        self.deny_among(&[libc::SYS_openat], 2, mask, &unseen, EACCES);
        self.deny(&[OPENAT2], ENOSYS);
    }
}

/// Installs the filter. It holds for the calling thread and for all that it runs, for good.
pub fn apply(options: FilterOptions) -> Result<(), String> {
    let audit = arch::AUDIT
        .filter(|_| cfg!(target_endian = "little"))
        .ok_or("this processor has no filter")?;
    let mut filter = Filter(vec![
        // Another architecture's calls have other numbers.
        step(LOAD, 4, 0, 0),
        step(IF_EQUAL, audit, 1, 0),
        step(RETURN, KILL, 0, 0),
        step(LOAD, 0, 0, 0),
        step(IF_AT_LEAST, FIRST_UNKNOWN, 0, 3),
        step(AND, !0xFFFF, 0, 0),
        step(IF_EQUAL, ARM_PRIVATE, 1, 0),
        step(RETURN, ERRNO | ENOSYS as u32, 0, 0),
    ]);
    // io_uring makes calls that no filter sees.
    filter.deny(&[IO_URING_SETUP], ENOSYS);
    filter.deny(
        &[
            libc::SYS_add_key,
            libc::SYS_keyctl,
            libc::SYS_request_key,
            libc::SYS_syslog,
        ],
        EPERM,
    );
    filter.deny(
        &[
            libc::SYS_unshare,
            libc::SYS_setns,
            libc::SYS_bpf,
            libc::SYS_perf_event_open,
        ],
        EPERM,
    );
    filter.sockets(options.has_network);
    filter.processes(options.stop_signals);
    if options.guard_metadata {
        filter.metadata();
    }
    filter.0.push(step(RETURN, ALLOW, 0, 0));
    seccompiler::apply_filter(&filter.0)
        .map_err(|error| format!("the kernel refuses a seccomp filter: {error}"))
}

#[cfg(test)]
mod tests {
    use rustix::fs::{Mode, OFlags, open};
    use rustix::io::Errno;
    use rustix::process::{getpid, test_kill_process};

    use super::*;

    /// With no Landlock at all, so this is what holds on the oldest kernel.
    #[test]
    fn the_filter_alone_closes_what_an_old_landlock_leaves_open() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("file");
        let socket = folder.path().join("socket");
        std::fs::write(&file, "kept").unwrap();
        let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
        let attempts = || {
            apply(FilterOptions {
                has_network: true,
                stop_signals: true,
                guard_metadata: true,
            })
            .unwrap();
            assert_eq!(test_kill_process(getpid()), Err(Errno::PERM));
            for flags in [
                OFlags::WRONLY | OFlags::RDWR,
                OFlags::RDONLY | OFlags::TRUNC,
            ] {
                assert_eq!(open(&file, flags, Mode::empty()).err(), Some(Errno::ACCESS));
            }
            assert!(std::os::unix::net::UnixStream::connect(&socket).is_err());
            assert!(std::os::unix::net::UnixDatagram::pair().is_err());
            assert!(std::os::unix::net::UnixStream::pair().is_ok());
            assert!(std::net::UdpSocket::bind("127.0.0.1:0").is_ok());
            assert_eq!(std::fs::read_to_string(&file).unwrap(), "kept");
        };
        std::thread::scope(|scope| scope.spawn(attempts).join()).unwrap();
    }
}
