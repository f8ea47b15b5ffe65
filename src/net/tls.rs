//! One TLS stack for every connection: rustls on ring, which builds small for every board.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{CertificateError, ClientConfig, RootCertStore};

use crate::base::clock::calendar_is_set;
use crate::base::files;

/// Passed to each client by hand: rustls panics when it has to guess a provider and cannot.
// Deprecated for its lack of post-quantum key exchange; the alternative, aws-lc, is several times the size.
#[allow(deprecated)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The file of authorities that the environment names.
pub fn authorities_file() -> Option<PathBuf> {
    std::env::var_os("SSL_CERT_FILE")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
}

/// What every client trusts: its own `ca_file`, else the file that the environment names. `None` means the public roots.
pub fn authorities(ca_file: Option<&Path>) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
    match (ca_file, authorities_file()) {
        (Some(path), _) => read_certificates(path).map(Some),
        (None, Some(path)) => read_certificates(&path)
            .map(Some)
            .map_err(|why| format!("SSL_CERT_FILE: {why}")),
        (None, None) => Ok(None),
    }
}

fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem = files::read(path).map_err(pem::Error::Io);
    match pem.and_then(|pem| CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>()) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Ok(_) => Err(format!(
            "{} holds no certificate; it must be a PEM file",
            path.display()
        )),
        Err(error) => Err(format!(
            "{} cannot be read ({error}); give the path of a PEM certificate",
            path.display()
        )),
    }
}

/// A client's TLS settings, which trust the [`authorities`]. `identity` is a certificate and its key.
pub fn client(
    ca_file: Option<&Path>,
    identity: Option<(&Path, &Path)>,
) -> Result<Arc<ClientConfig>, String> {
    let mut roots = RootCertStore::empty();
    match authorities(ca_file)? {
        Some(certificates) => {
            roots.add_parsable_certificates(certificates);
        }
        None => roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned()),
    }
    let builder =
        ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let builder = builder
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots);
    let Some((certificate, key_path)) = identity else {
        return Ok(Arc::new(builder.with_no_client_auth()));
    };
    let unusable = |error: &dyn std::fmt::Display| {
        format!(
            "{} cannot be used ({error}); it must be the certificate's key, as PEM without a passphrase",
            key_path.display()
        )
    };
    let key = files::read(key_path).map_err(|error| unusable(&error))?;
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(|error| unusable(&error))?;
    builder
        .with_client_auth_cert(read_certificates(certificate)?, key)
        .map(Arc::new)
        .map_err(|error| unusable(&error))
}

/// The TLS error inside an I/O error, if that is what it is.
pub fn cause(error: &std::io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

/// A TLS error as a sentence, with its likeliest remedy.
pub fn explain(error: &rustls::Error) -> String {
    use CertificateError::{
        NotValidForName, NotValidForNameContext, NotValidYet, NotValidYetContext, UnknownIssuer,
    };
    let remedy = match error {
        rustls::Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. })
            if !calendar_is_set() =>
        {
            return "the clock is not set, so its certificate cannot be checked; this ends when the time is synchronised".into();
        }
        rustls::Error::InvalidCertificate(UnknownIssuer) => {
            "set ca_file, or SSL_CERT_FILE, to the certificate of the authority that signed it"
        }
        rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "use a name that the certificate lists; a .local name may need a line in /etc/hosts"
        }
        rustls::Error::InvalidCertificate(_) => {
            "check the server's certificate and this board's clock"
        }
        rustls::Error::AlertReceived(_) => {
            "the server may want a client certificate that it trusts"
        }
        _ => "check that the port speaks TLS",
    };
    format!("TLS failed: {error}; {remedy}")
}
