//! `fleet init`, `add` and `revoke`.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use assert_cmd::Command;
use ssafl::fleet::Bundle;

use crate::harness::{Harness, files};

#[test]
fn a_fleets_files_are_private_and_its_names_stay_text() {
    let harness = Harness::new(3, 1);
    let (fleet, odd) = (harness.path("fleet"), "변전소 $A.{b},'c'#");
    Command::new(env!("CARGO_BIN_EXE_ssafl"))
        .args(["fleet", "add"])
        .arg(&fleet)
        .arg(odd)
        .assert()
        .success();
    assert_eq!(Bundle::open(&fleet.join("sites").join(odd)).unwrap().name, odd);
    for path in files(&fleet).filter(|path| path.extension() != Some("lock".as_ref())) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{path:?}");
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(path.extension() == Some("json".as_ref()) || !text.contains("변전소"), "{path:?}");
    }
    let config = std::fs::read_to_string(fleet.join("server-2/nats.conf")).unwrap();
    assert!(config.contains(&format!("listen: \"127.0.0.1:{}\"", harness.ports[1])));
    // A cluster's servers trust each other's certificates, and no site's.
    let authority = |folder: &str| std::fs::read(fleet.join(folder).join("authority.pem")).unwrap();
    assert_ne!(authority("server-1/routes"), authority("sites/site-1"));

    harness.refused("fleet add fleet ../up", "cannot be a site's name");
    harness.refused("fleet add fleet SITE-1", "already");
    harness.refused("fleet revoke fleet nobody", "has no site");
    harness.refused("fleet init fleet --host a --sites b", "not empty");
    harness.refused("fleet init new --host a\"b --sites b", "not a host");
    harness.refused("fleet init new --host a,b --sites b", "three or more");
    harness.refused("fleet init new --host a,a,a --sites b", "twice");
    harness.refused("fleet init new --host a --sites b,b", "already");
    assert!(!harness.path("new").exists());
    harness.refused("fleet status fleet", "served no run");
    harness.refused("fleet join fleet/sites/site-1 data --out run --device cpu", "several sites");
    harness.refused("fleet join fleet/sites/site-1 data/site-1 --out run --sites 2", "a real one");
}

#[test]
fn settings_that_a_fleet_cannot_keep_are_refused() {
    let harness = Harness::new(1, 1);
    for (setting, cause) in [
        ("data.form.unit=mV", "a coordinator cannot set"),
        ("aggregation.synchronous=true", "simulat"),
    ] {
        harness.refused(&format!("fleet serve fleet --out hub --set {setting}"), cause);
    }
}

#[test]
fn a_server_that_cannot_start_is_explained() {
    let harness = Harness::new(1, 1);
    let _squatter = TcpListener::bind(("127.0.0.1", harness.ports[0])).unwrap();
    harness.refused("fleet serve fleet --out hub --weights none", "address already in use");
}

#[test]
fn a_site_whose_clock_says_1970_trusts_its_server() {
    use rustls::client::WebPkiServerVerifier;
    use rustls::client::danger::ServerCertVerifier;
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, UnixTime};

    let harness = Harness::new(1, 1);
    let read = |name: &str| CertificateDer::from_pem_file(harness.path(name)).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(read("fleet/sites/site-1/authority.pem")).unwrap();
    #[expect(deprecated, reason = "it is the provider that a fleet uses")]
    let ring = rustls::crypto::ring::default_provider();
    let verifier =
        WebPkiServerVerifier::builder_with_provider(roots.into(), ring.into()).build().unwrap();
    let (server, name) = (read("fleet/server-1/certificate.pem"), "server.ssafl.invalid");
    let after_booting = UnixTime::since_unix_epoch(std::time::Duration::from_secs(30));
    verifier
        .verify_server_cert(&server, &[], &name.try_into().unwrap(), &[], after_booting)
        .unwrap();
}
