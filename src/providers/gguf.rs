//! The model files that are known by name, and which of them a board's memory can hold.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::config::Home;

/// The folder in the home that holds the pulled models.
pub const FOLDER: &str = "models";
/// The first bytes of every model file.
pub const MAGIC: &[u8; 4] = b"GGUF";
pub const MB: u64 = 1_000_000;
/// Tokens, where the config gives no `context`.
pub(super) const CONTEXT: usize = 2048;
/// For llama-server's own buffers, Pinward and a small system.
pub const OVERHEAD_MB: u64 = 250;

/// A model file for llama-server that `pinward model pull` knows by name.
pub struct Gguf {
    pub name: &'static str,
    /// The publisher's own, on the Hugging Face hub.
    pub repository: &'static str,
    pub file: &'static str,
    pub file_mb: u64,
    pub context: usize,
    /// The attention cache at that context.
    cache_mb: u64,
    pub about: &'static str,
}

/// From small to large. The first is the default, which the tests run.
pub const MODELS: [Gguf; 4] = [
    Gguf {
        name: "granite-4.0-350m",
        repository: "ibm-granite/granite-4.0-350m-GGUF",
        file: "granite-4.0-350m-Q8_0.gguf",
        file_mb: 378,
        context: CONTEXT,
        cache_mb: 59,
        about: "picks commands and calls tools",
    },
    Gguf {
        name: "smollm2-360m",
        repository: "HuggingFaceTB/SmolLM2-360M-Instruct-GGUF",
        file: "smollm2-360m-instruct-q8_0.gguf",
        file_mb: 386,
        context: CONTEXT,
        cache_mb: 84,
        about: "picks commands; has no tools",
    },
    Gguf {
        name: "qwen2.5-1.5b",
        repository: "Qwen/Qwen2.5-1.5B-Instruct-GGUF",
        file: "qwen2.5-1.5b-instruct-q4_k_m.gguf",
        file_mb: 1117,
        context: 4096,
        cache_mb: 117,
        about: "calls tools; slower",
    },
    Gguf {
        name: "qwen3-4b",
        repository: "Qwen/Qwen3-4B-GGUF",
        file: "Qwen3-4B-Q4_K_M.gguf",
        file_mb: 2497,
        context: 4096,
        cache_mb: 604,
        about: "calls tools and reasons; slowest",
    },
];

impl Gguf {
    /// By its name or its file's.
    pub fn named(name: &str) -> Option<&'static Self> {
        MODELS
            .iter()
            .find(|model| model.name.eq_ignore_ascii_case(name) || model.file == name)
    }

    pub fn needs_mb(&self) -> u64 {
        self.file_mb + self.cache_mb + OVERHEAD_MB
    }
}

/// The file that `serve` means: a known model, a file among the pulled ones, or a path from the home.
pub fn locate(name: &str, home: &Home) -> PathBuf {
    let pulled = home
        .file(FOLDER)
        .join(Gguf::named(name).map_or(name, |model| model.file));
    if name.contains('/') || !pulled.exists() && home.file(name).is_file() {
        home.file(name)
    } else {
        pulled
    }
}

/// Its size in MB, if it starts like a model.
pub fn examine(path: &Path) -> Result<u64, String> {
    let (mut start, shown) = (Vec::new(), path.display());
    let read = |file: File| {
        (&file)
            .take(4)
            .read_to_end(&mut start)
            .and_then(|_| file.metadata())
    };
    match File::open(path).and_then(read) {
        Ok(file) if start == MAGIC => Ok(file.len() / MB),
        Ok(_) => Err(format!(
            "{shown} is not a GGUF model; delete it, and fetch one with `pinward model pull`"
        )),
        Err(error) => {
            let known = path
                .file_name()
                .and_then(|name| Gguf::named(name.to_str()?));
            let name = known.map_or("URL", |model| model.name);
            Err(format!(
                "{shown} cannot be read ({error}); fetch it with `pinward model pull {name}`"
            ))
        }
    }
}

/// The board's RAM, or a container's share of it.
pub fn memory_mb() -> u64 {
    let system = rustix::system::sysinfo();
    #[allow(clippy::useless_conversion)] // It has 32 bits on a 32-bit board.
    let total = u64::from(system.totalram) * u64::from(system.mem_unit);
    let share = std::fs::read_to_string("/sys/fs/cgroup/memory.max")
        .ok()
        .and_then(|text| text.trim().parse().ok());
    total.min(share.unwrap_or(u64::MAX)) / MB
}

/// What a board with this much RAM should use.
pub fn advice(ram_mb: u64) -> String {
    // The second is larger than the default by a hair, and no better.
    let [default, _, larger @ ..] = &MODELS;
    match [default]
        .into_iter()
        .chain(larger)
        .rfind(|model| model.needs_mb() <= ram_mb)
    {
        Some(model) => format!(
            "With {ram_mb} MB of RAM, the best model that fits is {}.",
            model.name
        ),
        None => format!(
            "With {ram_mb} MB of RAM, no model fits. Use direct commands, which need none, or run llama-server on another \
             machine on the LAN and give its url to a llamacpp provider."
        ),
    }
}
