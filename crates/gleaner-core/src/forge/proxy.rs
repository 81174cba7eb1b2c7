//! Which proxy a forge is reached through, by the variables that curl and git read.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::Proxy;
use ureq::http::Uri;

use super::error::ForgeError;
use crate::model::Environment;

/// The proxy for `origin` and the variable that names it. A setting that cannot be used is a
/// failure, since going around the user's proxy could show what it is meant to hide.
pub(super) fn for_origin(
    env: &Environment,
    origin: &str,
) -> Result<Option<(&'static str, Proxy)>, ForgeError> {
    let origin: Uri = origin.parse().unwrap_or_default();
    let host = origin.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let (variables, usual_port): (&[&'static str], _) = match origin.scheme_str() {
        Some("https") => (&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"], 443),
        // A token for a forge on this machine must not leave it unencrypted.
        _ if is_loopback => return Ok(None),
        _ => (&["http_proxy", "all_proxy", "ALL_PROXY"], 80),
    };
    let port = origin.port_u16().unwrap_or(usual_port);
    let exempt = env.variable("no_proxy").or(env.variable("NO_PROXY")).unwrap_or_default();
    if exempt.to_string_lossy().split([',', ' ']).any(|entry| exempts(entry, &host, port)) {
        return Ok(None);
    }
    let Some((variable, value)) = variables.iter().find_map(|&it| Some((it, env.variable(it)?)))
    else {
        return Ok(None);
    };
    let proxy = value.to_str().and_then(parse).ok_or(ForgeError::UnusableProxy(variable))?;
    Ok(Some((variable, proxy)))
}

fn parse(address: &str) -> Option<Proxy> {
    let scheme = if address.contains("://") { "" } else { "http://" };
    let proxy = Proxy::new(&format!("{scheme}{}", address.trim())).ok()?;
    // The client would put the usual port in place of one that it cannot read, and would take a
    // password with a bare slash in it for the end of the host.
    let uri = proxy.uri();
    let has_readable_port =
        uri.port().is_some() || uri.authority()?.as_str().ends_with(proxy.host());
    let has_stray_password = uri.path_and_query().is_some_and(|rest| rest.as_str().contains('@'));
    (!proxy.host().is_empty() && has_readable_port && !has_stray_password).then_some(proxy)
}

/// An entry of `no_proxy` is `*`, a range of addresses, or an address or a domain with an optional port.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    let entry = entry.trim().to_lowercase();
    let address = host.parse::<IpAddr>().ok();
    if let Ok(range) = entry.parse::<IpNet>().or(entry.parse::<IpAddr>().map(IpNet::from)) {
        return address.is_some_and(|address| range.contains(&address));
    }
    let name = entry.strip_suffix(&format!(":{port}")).unwrap_or(&entry);
    let domain = name.trim_start_matches(['*', '.', '[']).trim_end_matches(['.', ']']);
    entry == "*" || host == domain || (address.is_none() && host.ends_with(&format!(".{domain}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_names_domains_ports_and_ranges() {
        for (entry, host, is_exempt) in [
            ("*", "git.example.org", true),
            ("Example.ORG", "git.example.org", true),
            (".example.org", "example.org", true),
            ("*.example.org:443", "git.example.org", true),
            ("example.org:8443", "git.example.org", false),
            ("ample.org", "git.example.org", false),
            ("", "git.example.org", false),
            ("10.0.0.0/8", "10.1.2.3", true),
            ("10.0.0.0/16", "10.1.2.3", false),
            ("2.3", "10.1.2.3", false),
            ("::1", "::1", true),
            ("[::1]:443", "::1", true),
        ] {
            assert_eq!(exempts(entry, host, 443), is_exempt, "{entry} for {host}");
        }
    }
}
