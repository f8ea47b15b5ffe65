//! The Host and Origin checks. Without them, any page in a browser on the same network could reach the gateway: by
//! posting to it, or by pointing a name of its own at the gateway's address.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Mutex;

use super::request::{WebRequest, authority};
use super::response::WebResponse;
use super::settings::GatewaySettings;
use crate::base::sync::lock;
use crate::base::text::quoted;

pub struct Names {
    /// This machine's.
    own: Vec<String>,
    /// Of proxies in front, which may replace the Host and leave the Origin. Each is `name` or `name:port`.
    allowed: Vec<String>,
    tunnel: Mutex<Option<String>>,
}

fn without_port(authority: &str) -> &str {
    authority
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(authority, |(name, _)| name)
}

fn is_address(name: &str) -> bool {
    match name
        .strip_prefix('[')
        .and_then(|name| name.strip_suffix(']'))
    {
        Some(inside) => inside.parse::<Ipv6Addr>().is_ok(),
        None => name.parse::<Ipv4Addr>().is_ok(),
    }
}

impl Names {
    pub fn new(settings: &GatewaySettings) -> Self {
        let machine = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .to_lowercase();
        let own = vec!["localhost".into(), format!("{machine}.local"), machine];
        Self {
            own,
            allowed: settings.allowed_hosts.clone(),
            tunnel: Mutex::default(),
        }
    }

    pub fn set_tunnel(&self, url: Option<&str>) {
        *lock(&self.tunnel) = url.and_then(authority).map(str::to_lowercase);
    }

    pub fn check(&self, request: &WebRequest) -> Result<(), WebResponse> {
        let host = request
            .header("host")
            .ok_or_else(|| WebResponse::error(400, "the request needs one Host header"))?;
        let (host, tunnel) = (host.to_lowercase(), lock(&self.tunnel));
        let (name, fronts) = (without_port(&host), || self.allowed.iter().chain(&*tunnel));
        // An address cannot be pointed elsewhere, so any is safe.
        if !is_address(name)
            && !self
                .own
                .iter()
                .chain(fronts())
                .any(|known| without_port(known) == name)
        {
            let remedy = "if it is yours, add it to gateway.allowed_hosts";
            return Err(WebResponse::error(
                403,
                format!("{} is not a name of this gateway; {remedy}", quoted(name)),
            ));
        }
        let is_ours = |origin: &str| origin == host || fronts().any(|known| known == origin);
        if request.has_header("origin")
            && !request
                .header("origin")
                .and_then(authority)
                .is_some_and(is_ours)
        {
            return Err(WebResponse::error(
                403,
                "pages of another origin may not call this gateway; open its own address",
            ));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_spelt_as_in_a_url() {
        assert!(is_address("127.0.0.1") && is_address("[::1]"));
        assert!(
            !["[::", "::1]", "[[::1]]", "[127.0.0.1]", "127.0.0.1.example"]
                .into_iter()
                .any(is_address)
        );
    }
}
