//! Whether we could open a port, learnt without opening it.

use std::path::Path;

use rustix::fs::{Access, access};
use rustix::io::Errno;

use crate::base::access::explain;

/// Why `node`, like `/dev/ttyUSB0`, would not open, with the remedy.
pub fn refusal(root: &Path, node: &str) -> Option<String> {
    let file = root.join(node.trim_start_matches('/'));
    // The kernel is asked, because it also knows of access lists and capabilities.
    match access(&file, Access::READ_OK | Access::WRITE_OK) {
        Ok(()) => None,
        Err(Errno::NOENT) => Some(format!(
            "{node} is missing; in a container, pass the device in"
        )),
        Err(error) => Some(explain(&file, error.into()).to_string()),
    }
}
