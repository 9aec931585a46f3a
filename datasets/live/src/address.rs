//! Parses a server's URL, which may name standbys: `scheme://active:port,standby:port/path?query`.

pub(crate) struct Address {
    /// The servers, each as `scheme://host:port`.
    pub origins: Vec<String>,
    pub path: String,
    /// The query goes with every request, and may hold a token.
    pub query: String,
}

pub fn is_url(text: &str) -> bool {
    text.split_once("://")
        .is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(|c| c.is_ascii_alphanumeric()))
}

/// Returns the URL without any password or token.
pub fn shown(url: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let rest = rest.split('?').next().unwrap_or_default();
    format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default())
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, &'static str> {
        let (given, rest) = url.split_once("://").ok_or("it is not a URL")?;
        let (scheme, api) = match given.to_ascii_lowercase().as_str() {
            "http" => ("http", ""),
            "https" => ("https", ""),
            "webhdfs" => ("http", crate::webhdfs::API),
            "swebhdfs" => ("https", crate::webhdfs::API),
            _ => {
                return Err(
                    "yarnwise reads http, https, hdfs, viewfs, webhdfs and swebhdfs URLs; for any other file system, spark/ingest.py reads through Spark",
                );
            }
        };
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let rest = rest.replace(&format!(",{given}://"), ",");
        let (hosts, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        if hosts.contains('@') {
            return Err("a password in a URL is not supported");
        }
        let origins: Vec<String> = hosts.split(',').map(|host| format!("{scheme}://{host}")).collect();
        if origins.iter().any(|origin| origin.parse::<ureq::http::Uri>().is_err()) {
            return Err("give a host and a port, or several with commas, as in http://rm1:8088,rm2:8088");
        }
        Ok(Self { origins, path: format!("{api}{path}"), query: query.to_owned() })
    }
}
