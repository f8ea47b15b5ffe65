//! Random bytes that are fit for keys.

use ring::rand::{SecureRandom, SystemRandom};

/// `N` bytes from the kernel's generator.
pub fn bytes<const N: usize>() -> Result<[u8; N], String> {
    let mut bytes = [0; N];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| "the kernel gave no random numbers; try again")?;
    Ok(bytes)
}
