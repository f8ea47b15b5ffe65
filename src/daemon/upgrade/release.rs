//! A signed release: `release.json` gives a version and each target's checksum, and `release.json.sig` signs it.

use std::fs::File;
use std::io::{Read, Write};

use ring::digest::{Context, SHA256};
use ring::signature::{ED25519, UnparsedPublicKey};
use serde_json::Value as Json;

use crate::base::text::{from_hex, hex, quoted};
use crate::net::download;
use crate::net::http::HttpError;

const MANIFEST: &str = "release.json";
const LARGEST_MANIFEST: u64 = 64 * 1024;

pub struct Release {
    pub version: String,
    source: String,
    file: String,
    sha256: String,
    size: u64,
}

/// As scripts/build names it. The machine decides between the two ARMs, and ARMv6's program runs on both.
fn targets() -> &'static [&'static str] {
    match std::env::consts::ARCH {
        "arm"
            if rustix::system::uname()
                .machine()
                .to_bytes()
                .starts_with(b"armv6") =>
        {
            &["armv6"]
        }
        "arm" => &["armv7", "armv6"],
        "aarch64" => &["aarch64"],
        "riscv64" => &["riscv64gc"],
        "x86_64" => &["x86-64"],
        _ => &[],
    }
}

/// `source` is a folder, here or on a web server.
fn open(source: &str, name: &str) -> Result<Box<dyn Read>, String> {
    let place = format!("{}/{name}", source.trim_end_matches('/'));
    if !source.contains("://") {
        return Ok(Box::new(
            File::open(&place).map_err(|error| format!("{place}: {error}; check the folder"))?,
        ));
    }
    let shown = download::parse_address(&place)?;
    match download::open(&place, 0) {
        Ok(download) if download.status == 200 => Ok(download.body),
        Ok(download) => Err(format!(
            "{shown} answers {}; check upgrade.url",
            download.status
        )),
        Err(HttpError::Unreachable(why) | HttpError::Broken(why) | HttpError::Tls(why)) => Err(
            format!("{shown} cannot be fetched: {why}; check upgrade.url and the network"),
        ),
        Err(_) => Err(format!("{shown} does not answer; check the network")),
    }
}

fn small_file(source: &str, name: &str) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    open(source, name)?
        .take(LARGEST_MANIFEST)
        .read_to_end(&mut bytes)
        .map_err(|error| format!("{name}: {error}"))?;
    Ok(bytes)
}

/// A version's numbers, a mark by which a release comes after its candidates, and the parts of an end like `-rc.1`.
type Rank<'a> = (Vec<u64>, bool, Vec<Result<u64, &'a str>>);

fn order(version: &str) -> Option<Rank<'_>> {
    let (numbers, candidate) = version.split_once('-').unwrap_or((version, ""));
    let numbers = numbers
        .split('.')
        .map(|number| number.parse().ok())
        .collect::<Option<_>>()?;
    Some((
        numbers,
        candidate.is_empty(),
        candidate
            .split('.')
            .map(|part| part.parse().or(Err(part)))
            .collect(),
    ))
}

impl Release {
    /// Nothing of the manifest is read before its signature holds.
    pub fn find(source: &str, key: &[u8]) -> Result<Self, String> {
        let (manifest, signature) = (
            small_file(source, MANIFEST)?,
            small_file(source, &format!("{MANIFEST}.sig"))?,
        );
        let signature = std::str::from_utf8(&signature)
            .ok()
            .and_then(|it| from_hex(it.trim()))
            .unwrap_or(signature);
        UnparsedPublicKey::new(&ED25519, key).verify(&manifest, &signature).map_err(|_| {
            format!(
                "the signature of {MANIFEST} does not match the public key; check upgrade.public_key and the source"
            )
        })?;
        let manifest: Json = serde_json::from_slice(&manifest).unwrap_or_default();
        let entry = targets()
            .iter()
            .find_map(|target| manifest["files"].get(target));
        let entry = entry
            .ok_or_else(|| format!("the release has no program for {}", std::env::consts::ARCH))?;
        let read = || {
            Some(Self {
                version: manifest["version"]
                    .as_str()
                    .filter(|version| order(version).is_some())?
                    .into(),
                source: source.into(),
                file: entry["name"]
                    .as_str()
                    .filter(|name| !name.contains('/'))?
                    .into(),
                sha256: download::as_sha256(entry["sha256"].as_str()?)?,
                size: entry["size"].as_u64()?,
            })
        };
        read()
            .ok_or_else(|| format!("{MANIFEST} is not complete; make it with scripts/sign-release"))
    }

    /// An old release is signed too, and whoever serves it could bring its faults back.
    pub fn is_newer(&self) -> bool {
        order(&self.version) > order(env!("CARGO_PKG_VERSION"))
    }

    pub fn fetch_into(&self, file: &mut File) -> Result<(), String> {
        let mut body = open(&self.source, &self.file)?.take(self.size.saturating_add(1));
        let (mut sum, mut buffer) = (Context::new(&SHA256), [0; 16 * 1024]);
        let unsaved = |error| format!("the new program cannot be saved: {error}; check the disk");
        loop {
            let length = body
                .read(&mut buffer)
                .map_err(|error| format!("the download broke off: {error}; try again"))?;
            let Some(part @ [_, ..]) = buffer.get(..length) else {
                break;
            };
            sum.update(part);
            file.write_all(part).map_err(unsaved)?;
        }
        if hex(sum.finish().as_ref()) != self.sha256 {
            return Err(format!(
                "{} does not have the checksum that was signed; try again",
                quoted(&self.file)
            ));
        }
        file.sync_all().map_err(unsaved)
    }
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn versions_are_ordered_by_number_and_candidates_come_first() {
        let versions = ["0.9.0", "0.10.0-rc.2", "0.10.0-rc.10", "0.10.0", "1.0.0"].map(order);
        assert!(versions.is_sorted_by(|earlier, later| earlier.is_some() && earlier < later));
        assert_eq!(order("latest"), None);
    }
}
