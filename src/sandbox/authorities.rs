//! Letting a job that has the network trust the authorities of `SSL_CERT_FILE`, as our own connections do.

use std::fs;
use std::path::Path;

use super::SandboxJob;
use crate::base::files;
use crate::net::tls;

/// Those of OpenSSL, git, curl, Python's requests and Node.js.
const VARIABLES: [&str; 5] = [
    "SSL_CERT_FILE",
    "GIT_SSL_CAINFO",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
];
const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

/// The job gets a copy in `folder`, of the certificates alone: the file may lie where no job can read, and hold a key too.
pub fn share(job: &mut SandboxJob, folder: &Path) -> Result<(), String> {
    let Some(path) = tls::authorities_file() else {
        return Ok(());
    };
    let fault = |error| {
        format!(
            "SSL_CERT_FILE: {} cannot be copied ({error}); check it, and the disk",
            path.display()
        )
    };
    let pem = files::read(&path).map_err(fault)?;
    let block = |rest: &str| Some(format!("{BEGIN}{}{END}\n", rest.split_once(END)?.0));
    let certificates: String = String::from_utf8_lossy(&pem)
        .split(BEGIN)
        .skip(1)
        .filter_map(block)
        .collect();
    let copy = folder.join("authorities.pem");
    fs::write(&copy, certificates).map_err(fault)?;
    for name in VARIABLES {
        job.set_default(name, &copy.to_string_lossy());
    }
    Ok(())
}
