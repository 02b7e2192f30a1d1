//! `fleet init`, `add` and `revoke`.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use ssafl::fleet::Fleet;

use crate::yard::{Yard, files};

#[test]
fn a_fleets_files_are_private_and_its_names_stay_text() {
    let yard = Yard::new(3, 1);
    let (fleet, odd) = (yard.path("fleet"), "변전소 $A.{b},'c'#");
    assert_eq!(Fleet::add(&fleet, odd).unwrap().folder, fleet.join("sites").join(odd));
    for path in files(&fleet).filter(|path| path.extension() != Some("lock".as_ref())) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{path:?}");
        let text = std::fs::read_to_string(&path).unwrap();
        assert!(path.extension() == Some("json".as_ref()) || !text.contains("변전소"), "{path:?}");
    }
    let config = std::fs::read_to_string(fleet.join("server-2/nats.conf")).unwrap();
    assert!(config.contains(&format!("listen: \"127.0.0.1:{}\"", yard.ports[1])));
    // A cluster's servers trust each other's certificates, and no site's.
    let authority = |folder: &str| std::fs::read(fleet.join(folder).join("authority.pem")).unwrap();
    assert_ne!(authority("server-1/routes"), authority("sites/site-1"));

    yard.refused("fleet add fleet ../up", "cannot be a site's name");
    yard.refused("fleet add fleet SITE-1", "already");
    yard.refused("fleet revoke fleet nobody", "has no site");
    yard.refused("fleet init fleet --host a --sites b", "not empty");
    yard.refused("fleet init new --host a\"b --sites b", "not a host");
    yard.refused("fleet init new --host a,b --sites b", "three or more");
    yard.refused("fleet init new --host a,a,a --sites b", "twice");
    yard.refused("fleet init new --host a --sites b,b", "already");
    assert!(!yard.path("new").exists());
    yard.refused("fleet status fleet", "served no run");
    yard.refused("fleet join fleet/sites/site-1 data --out run --device cpu", "several sites");
    yard.refused("fleet join fleet/sites/site-1 data/site-1 --out run --sites 2", "a real one");
}

#[test]
fn settings_that_a_fleet_cannot_keep_are_refused() {
    let yard = Yard::new(1, 1);
    for (setting, cause) in
        [("data.form.unit=mV", "not a coordinator's"), ("aggregation.synchronous=true", "simulat")]
    {
        yard.refused(&format!("fleet serve fleet --out hub --set {setting}"), cause);
    }
}

#[test]
fn a_server_that_cannot_start_is_explained() {
    let yard = Yard::new(1, 1);
    let _squatter = TcpListener::bind(("127.0.0.1", yard.ports[0])).unwrap();
    yard.refused("fleet serve fleet --out hub --weights none", "address already in use");
}
