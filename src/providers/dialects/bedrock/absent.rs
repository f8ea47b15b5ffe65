//! What stands for Bedrock in a build without it.

use std::sync::Arc;

use super::Dialect;
use crate::config::{ConfigError, Section, lacks_feature};

pub const IS_BUILT: bool = false;

pub fn read(keys: &Section) -> Result<(Arc<dyn Dialect>, String), ConfigError> {
    Err(keys.error("name", lacks_feature("bedrock")))
}
