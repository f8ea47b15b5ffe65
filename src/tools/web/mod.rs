//! Pages, HTTP requests and search.

#[cfg(test)]
mod fuzz;
mod known;
mod request;
mod search;
mod visit;

use std::sync::Arc;

use super::{Controls, Tool, Toolkit};
use crate::config::{ConfigError, Section};

struct Web {
    site: Option<Arc<visit::Settings>>,
    search: Option<Arc<search::Search>>,
}

pub fn read(root: &Section) -> Result<Arc<dyn Toolkit>, ConfigError> {
    let section = |key| root.switched_on(key);
    Ok(Arc::new(Web {
        site: section("web")?
            .map(|keys| visit::Settings::read(&keys))
            .transpose()?
            .map(Arc::new),
        search: section("web_search")?
            .map(|keys| search::Search::read(&keys))
            .transpose()?
            .map(Arc::new),
    }))
}

impl Toolkit for Web {
    fn keys(&self) -> &'static [&'static str] {
        &["web", "web_search"]
    }

    fn tools(&self, _: &Arc<Controls>) -> Vec<Arc<dyn Tool>> {
        let mut tools: Vec<Arc<dyn Tool>> = Vec::new();
        if let Some(site) = &self.site {
            tools.push(Arc::new(request::Page(site.clone())));
            tools.push(Arc::new(request::Http(site.clone())));
        }
        tools.extend(self.search.clone().map(|search| search as Arc<dyn Tool>));
        tools
    }
}
