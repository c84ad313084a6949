//! A base URL, as people type it.

use std::fmt;
use std::net::IpAddr;

use ureq::http::Uri;

#[derive(Clone, PartialEq)]
pub(super) struct Endpoint {
    base: String,
    query: Option<String>,
}

impl Endpoint {
    pub(super) fn parse(typed: &str) -> Self {
        let (url, query) = match typed.trim().split_once('?') {
            Some((url, query)) => (url, Some(query.to_owned())),
            None => (typed.trim(), None),
        };
        let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
        let rest = rest.trim_end_matches('/').trim_end_matches("/chat/completions");
        let scheme = match scheme {
            // A key must not cross the internet in the clear because a scheme was left out.
            "" if is_local(&format!("http://{rest}")) => "http".to_owned(),
            "" => "https".to_owned(),
            given => given.to_ascii_lowercase(),
        };
        let names_version = |segment: &str| {
            let number = segment.strip_prefix('v');
            number.is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
        };
        let is_whole = rest.split('/').skip(1).any(|s| names_version(s) || s == "deployments");
        let base = format!("{scheme}://{rest}{}", if is_whole { "" } else { "/v1" });
        Self { base, query }
    }

    /// A path that starts with `../` is beside `/v1`, not under it.
    pub(super) fn url(&self, path: &str) -> String {
        let (base, path) = match path.strip_prefix("../") {
            Some(path) => (self.base.strip_suffix("/v1").unwrap_or(&self.base), path),
            None => (&*self.base, path),
        };
        match &self.query {
            Some(query) => format!("{base}/{path}?{query}"),
            None => format!("{base}/{path}"),
        }
    }

    /// For a gateway that serves the API at a path of its own, with no version in it.
    pub(super) fn without_version(&self) -> Option<Self> {
        let base = self.base.strip_suffix("/v1")?.to_owned();
        Some(Self { base, ..self.clone() })
    }

    pub(super) fn is_loopback(&self) -> bool {
        is_local(&self.base)
    }

    /// The parts of the URL that can hold a key.
    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        let pairs = self.query.iter().flat_map(|query| query.split('&'));
        let values = pairs.filter_map(|pair| Some(pair.split_once('=')?.1));
        values.chain(self.credentials())
    }

    fn credentials(&self) -> Option<&str> {
        let authority = self.base.split('/').nth(2)?;
        Some(&authority[..=authority.rfind('@')?])
    }
}

fn is_local(url: &str) -> bool {
    let uri = url.parse::<Uri>().ok();
    uri.as_ref().and_then(Uri::host).is_some_and(|host| {
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        host.eq_ignore_ascii_case("localhost")
            || address.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
    })
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.base.replacen(self.credentials().unwrap_or_default(), "", 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_work_as_people_type_them() {
        for (typed, base) in [
            ("http://localhost:11434", "http://localhost:11434/v1"),
            (" http://localhost:11434/v1/ \n", "http://localhost:11434/v1"),
            ("localhost:8000", "http://localhost:8000/v1"),
            ("[::1]:8000/", "http://[::1]:8000/v1"),
            ("api.example.org/api", "https://api.example.org/api/v1"),
            ("HTTPS://example.org/v1/chat/completions", "https://example.org/v1"),
            ("https://example.org/v1beta/openai/", "https://example.org/v1beta/openai"),
            ("https://me:secret@example.org/v1?key=secret", "https://example.org/v1"),
        ] {
            assert_eq!(Endpoint::parse(typed).to_string(), base);
        }
    }

    #[test]
    fn a_query_follows_the_path() {
        let endpoint = Endpoint::parse("https://example.org/openai/deployments/d?api-version=1");
        let url = "https://example.org/openai/deployments/d/models?api-version=1";
        assert_eq!(endpoint.url("models"), url);
    }
}
