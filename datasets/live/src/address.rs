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
    // A password may hold a slash, but then no port stands before that slash.
    let hosts = rest.split('/').next().unwrap_or_default();
    let is_port = |(_, port): (&str, &str)| port.parse::<u16>().is_ok();
    let may_have_password = hosts.contains('@') || !hosts.rsplit_once(':').is_none_or(is_port);
    format!(
        "{scheme}://{}",
        if may_have_password { rest.rsplit('@').next().unwrap_or_default() } else { rest }
    )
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_is_shown_with_its_path_and_without_its_secrets() {
        for (url, shown) in [
            ("hdfs://nn:8020/logs/a@b", "hdfs://nn:8020/logs/a@b"),
            ("http://me:pass/word@rm:8088/ws?delegation=secret", "http://rm:8088/ws"),
            ("http://me@rm", "http://rm"),
        ] {
            assert_eq!(super::shown(url), shown);
        }
    }
}
