//! The one thread that waits on sockets and signals.

use std::io;

use tokio::runtime::{Builder, Handle};

use crate::base::access::explain_epoll;
use crate::base::sync::spawn;

pub fn start() -> io::Result<Handle> {
    let runtime = Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(explain_epoll)?;
    let handle = runtime.handle().clone();
    spawn("reactor", move || runtime.block_on(std::future::pending()))?;
    Ok(handle)
}
