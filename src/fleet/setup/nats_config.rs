//! nats-server's configuration. Paths in it are relative to the server's folder.

use std::path::Path;

use super::Bundle;
use super::certificates::user;
use super::host::{Host, address};
use crate::fleet::protocol::{CHUNK, Id};

pub const CONFIG: &str = "nats.conf";
pub const ACCOUNTS: &str = "accounts.conf";
/// The folder of the certificates with which a cluster's servers know each other.
pub const ROUTES: &str = "routes";

fn tls(folder: &str, check: &str) -> String {
    let [authority, certificate, key] =
        Bundle::files(Path::new(folder)).map(|path| path.to_string_lossy().replace('\\', "/"));
    format!(
        r#"tls {{ ca_file: "{authority}", cert_file: "{certificate}", key_file: "{key}", {check}: true, timeout: 30 }}"#
    )
}

pub fn server(hosts: &[Host], host: &Host, listen: Option<&str>) -> String {
    let listen = |port| address(listen.unwrap_or(&host.name), port);
    let number = 1 + hosts.iter().take_while(|other| *other != host).count();
    let mut text = format!(
        r#"# Start nats-server in this folder: nats-server -c {CONFIG}
server_name: "ssafl-{number}"
listen: "{}"
{}
authorization {{ timeout: 30 }}
max_payload: {}
# A slow link may take this long for one chunk.
write_deadline: "120s"
jetstream {{ store_dir: "store" }}
include "{ACCOUNTS}"
"#,
        listen(host.port),
        tls("", "verify_and_map"),
        2 * CHUNK,
    );
    if hosts.len() > 1 {
        let route =
            |other: &Host| format!(r#""nats-route://{}""#, address(&other.name, other.route_port));
        text += &format!(
            r#"cluster {{
  name: "ssafl"
  listen: "{}"
  routes: [{}]
  no_advertise: true
  {}
}}
"#,
            listen(host.route_port),
            hosts.iter().map(route).collect::<Vec<_>>().join(", "),
            tls(ROUTES, "verify"),
        );
    }
    text
}

/// Permissions do not cover reply subjects. In a shared account, a site's request could make the
/// server answer on another site's subject or on its own API, so each site has an account to itself.
pub fn accounts<'a>(coordinator: &Id, sites: impl Iterator<Item = &'a Id> + Clone) -> String {
    let export =
        |id: &Id| format!("      {{ service: \"site.{id}.*\", accounts: [\"site-{id}\"] }}\n");
    let account = |id: &Id| {
        format!(
            r#"  "site-{id}" {{
    users: [{{ user: "{}", permissions: {{ publish: "site.{id}.*", subscribe: "inbox.{id}.>" }} }}]
    imports: [{{ service: {{ account: "coordinator", subject: "site.{id}.*" }} }}]
  }}
"#,
            user(id)
        )
    };
    format!(
        r#"# `ssafl fleet add` and `revoke` rewrite this file.
accounts {{
  coordinator {{
    jetstream: enabled
    users: [{{ user: "{}" }}]
    exports: [
{}    ]
  }}
{}}}
"#,
        user(coordinator),
        sites.clone().map(export).collect::<String>(),
        sites.map(account).collect::<String>(),
    )
}
