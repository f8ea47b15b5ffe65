//! Pages, HTTP requests and search.

mod decode;
#[cfg(test)]
mod fuzz;
mod known;
mod request;
mod search;
mod visit;

use std::sync::Arc;

use super::{Executor, Tool, Toolkit};
use crate::config::{ConfigError, Section};

/// The tools of `[web]` and `[web_search]`, each if it is switched on.
struct WebToolkit {
    web: Option<Arc<visit::WebAccess>>,
    search: Option<Arc<search::SearchTool>>,
}

pub fn read(root: &Section) -> Result<Arc<dyn Toolkit>, ConfigError> {
    // Shared, so that a page that a search has found can be fetched without a yes.
    let known = Arc::new(known::KnownUrls::default());
    let mut toolkit = WebToolkit {
        web: None,
        search: None,
    };
    if let Some(keys) = root.switched_on("web")? {
        toolkit.web = Some(Arc::new(visit::WebAccess::read(&keys, known.clone())?));
    }
    if let Some(keys) = root.switched_on("web_search")? {
        toolkit.search = Some(Arc::new(search::SearchTool::read(&keys, known)?));
    }
    Ok(Arc::new(toolkit))
}

impl Toolkit for WebToolkit {
    fn keys(&self) -> &'static [&'static str] {
        &["web", "web_search"]
    }

    fn tools(&self, _: &Arc<Executor>) -> Vec<Arc<dyn Tool>> {
        let mut tools: Vec<Arc<dyn Tool>> = Vec::new();
        if let Some(web) = &self.web {
            tools.push(Arc::new(request::FetchTool(web.clone())));
            tools.push(Arc::new(request::RequestTool(web.clone())));
        }
        tools.extend(self.search.clone().map(|search| search as Arc<dyn Tool>));
        tools
    }
}
