//! The portal's files and the API's description. They hold nothing of this board, so they need no token.

use serde_json::Value as Json;

use super::response::WebResponse;
use crate::devices::DeviceKind;

macro_rules! portal {
    ($($name:literal),* $(,)?) => {
        [$((concat!("/", $name), include_str!(concat!("portal/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = &portal![
    "alerts.js",
    "api.js",
    "approvals.js",
    "base.css",
    "chart.js",
    "chat.css",
    "chat.js",
    "control.js",
    "guards.js",
    "devices.css",
    "devices.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "icons.js",
    "index.html",
    "layout.css",
    "list.js",
    "lists.css",
    "live.js",
    "main.js",
    "memory.js",
    "rules.js",
    "sensor.js",
    "stop.js",
    "system.js",
    "tasks.js",
];
const JAVASCRIPT: &str = "text/javascript; charset=utf-8";
const KINDS: [(&str, &str); 5] = [
    (".html", "text/html; charset=utf-8"),
    (".css", "text/css; charset=utf-8"),
    (".js", JAVASCRIPT),
    (".svg", "image/svg+xml"),
    (".json", "application/json"),
];
const DESCRIPTION: (&str, &str) = ("/openapi.json", include_str!("../../../docs/openapi.json"));

/// The portal's one script that is no file: it tells which card each kind of device gets.
fn widgets_script() -> String {
    let widgets: Json = DeviceKind::ALL
        .iter()
        .map(|kind| (kind.name, kind.widget.name()))
        .collect();
    format!("const WIDGETS = {widgets};\nexport const widgetOf = device => WIDGETS[device.kind];\n")
}

pub fn find(path: &str) -> Option<WebResponse> {
    if path == "/widgets.js" {
        return Some(WebResponse::new(200, JAVASCRIPT, widgets_script()));
    }
    let path = if path == "/" { "/index.html" } else { path };
    let (_, content) = FILES
        .iter()
        .chain([&DESCRIPTION])
        .find(|(name, _)| *name == path)?;
    KINDS
        .iter()
        .find(|(ending, _)| path.ends_with(ending))
        .map(|(_, kind)| WebResponse::new(200, kind, *content))
}
