//! `model list`, `model pull` and `models`. The first two need no config, so a model can be fetched before there is one.

mod existing;
mod fetch;
mod list;
mod pull;
mod served;

pub use list::list;
pub use pull::pull;
pub use served::served;
