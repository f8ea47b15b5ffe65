//! AWS Signature Version 4.

use ring::{digest, hmac};

use crate::base::text::{hex, truncate};
use crate::base::zone::Zone;
use crate::config::Secret;
use crate::net::address::escape;
use crate::net::http::Request;
use crate::providers::dialects::Headers;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";

/// An AWS access key, with its session token if it is a temporary one.
pub struct AwsCredentials {
    pub id: String,
    pub secret: Secret,
    pub token: Option<Secret>,
}

fn hash(text: &str) -> String {
    hex(digest::digest(&digest::SHA256, text.as_bytes()).as_ref())
}

fn mac(key: Vec<u8>, text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes())
        .as_ref()
        .to_vec()
}

/// The path is escaped once more than it is sent, so a model's `:` is `%253A` here. The query is escaped already.
fn canonical(request: &Request, headers: &Headers, names: &str) -> String {
    let (path, query) = request.path.split_once('?').unwrap_or((request.path, ""));
    let mut pairs: Vec<&str> = query.split('&').collect();
    pairs.sort_unstable_by_key(|pair| pair.split_once('='));
    format!(
        "{}\n{}\n{}\n{}\n{names}\n{}",
        if request.body.is_some() {
            "POST"
        } else {
            "GET"
        },
        path.split('/').map(escape).collect::<Vec<_>>().join("/"),
        pairs.join("&"),
        headers
            .iter()
            .map(|(name, value)| format!("{name}:{value}\n"))
            .collect::<String>(),
        hash(request.body.unwrap_or_default()),
    )
}

impl AwsCredentials {
    /// Adds the date, the token and the signature to `headers`: lower-case names, in order, before `x-amz-date`.
    pub fn sign(
        &self,
        region: &str,
        service: &str,
        unix: i64,
        request: &Request,
        mut headers: Headers,
    ) -> Headers {
        let time = format!(
            "{}Z",
            truncate(&Zone::utc().iso(unix), 19).replace(['-', ':'], "")
        );
        headers.push(("x-amz-date", time.clone()));
        headers.extend(
            self.token
                .iter()
                .map(|token| ("x-amz-security-token", token.expose().into())),
        );
        let names = headers
            .iter()
            .map(|(name, _)| *name)
            .collect::<Vec<_>>()
            .join(";");
        let scope = format!("{}/{region}/{service}/aws4_request", truncate(&time, 8));
        let key = scope
            .split('/')
            .fold(format!("AWS4{}", self.secret.expose()).into_bytes(), mac);
        let signed = format!(
            "{ALGORITHM}\n{time}\n{scope}\n{}",
            hash(&canonical(request, &headers, &names))
        );
        let (id, signature) = (&self.id, hex(&mac(key, &signed)));
        let proof = format!(
            "{ALGORITHM} Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}"
        );
        headers.push(("authorization", proof));
        headers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 2015-08-30 12:36:00 UTC.
    const THEN: i64 = 1_440_938_160;

    fn signature(
        service: &str,
        path: &str,
        body: Option<&str>,
        token: &str,
        headers: &[(&'static str, &str)],
    ) -> String {
        let secret = Secret::new("wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY").unwrap();
        let credentials = AwsCredentials {
            id: "AKIDEXAMPLE".into(),
            secret,
            token: Secret::new(token),
        };
        let headers = headers
            .iter()
            .map(|(name, value)| (*name, value.to_string()))
            .collect();
        let signed = credentials.sign(
            "us-east-1",
            service,
            THEN,
            &Request {
                path,
                headers: &[],
                body,
            },
            headers,
        );
        signed.last().unwrap().1.rsplit('=').next().unwrap().into()
    }

    /// From AWS's signing test suite, in awslabs/aws-c-auth: post-vanilla, get-vanilla-query-order-key-case, get-utf8,
    /// get-vanilla-with-session-token and post-x-www-form-urlencoded.
    #[test]
    fn the_published_vectors_are_met() {
        let host = [("host", "example.amazonaws.com")];
        let token = "6e86291e8372ff2a2260956d9b8aae1d763fbf315fa00fa31553b73ebf194267";
        let form = [
            ("content-length", "13"),
            ("content-type", "application/x-www-form-urlencoded"),
            host[0],
            (
                "x-amz-content-sha256",
                "9095672bbd1f56dfc5b65f3e153adc8731a4a654192329106275f4c7b24d0b6e",
            ),
        ];
        let found = [
            signature("service", "/", Some(""), "", &host),
            signature("service", "/?Param2=value2&Param1=value1", None, "", &host),
            signature("service", "/ሴ", None, "", &host),
            signature("service", "/", None, token, &host),
            signature("service", "/", Some("Param1=value1"), "", &form),
        ];
        let published = [
            "5da7c1a2acd57cee7505fc6676e4e544621c30862966e37dddb68e92efbe5d6b",
            "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500",
            "8318018e0b0f223aa2bbf98705b62bb787dc9c0e678f255a891fd03141be5d85",
            "07ec1639c89043aa0e3e2de82b96708f198cceab042d4a97044c66dd9f74e7f8",
            "d3875051da38690788ef43de4db0d8f280229d82040bfac253562e56c3f20e0b",
        ];
        assert_eq!(found, published);
    }
}
