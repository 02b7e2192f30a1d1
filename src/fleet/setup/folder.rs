//! A fleet's folder, and its roster of sites.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::bundle::Bundle;
use super::certificates::{Authority, Role};
use super::host::{self, Host};
use super::nats_config::{self, CONFIG};
use crate::error::{Error, Result};
use crate::files::{self, cannot_write};
use crate::fleet::disk;
use crate::fleet::protocol::Id;
use crate::lock::Lock;

const ROSTER: &str = "fleet.json";
const AUTHORITY_KEY: &str = "authority.key";
const MOST_SITES: usize = 1000;
const LONGEST_NAME: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fleet {
    #[serde(skip)]
    pub folder: PathBuf,
    pub hosts: Vec<Host>,
    coordinator: Id,
    /// A site's id is in its certificate, account and subjects, and its name in none of them. No id
    /// is given twice, so a revoked certificate stays dead when its name returns.
    pub sites: BTreeMap<Id, String>,
}

impl Fleet {
    /// Makes a new fleet's folder. Servers listen on their hosts' addresses, or on `listen`.
    pub fn init(
        folder: &Path,
        hosts: Vec<Host>,
        listen: Option<&str>,
        sites: &[String],
    ) -> Result<Self> {
        if folder.read_dir().is_ok_and(|mut inside| inside.next().is_some()) {
            let hint = "choose a new folder; `ssafl fleet add` adds a site to a fleet";
            return Err(Error::at(folder, "is not empty", hint));
        }
        if matches!(hosts.len(), 0 | 2) {
            let cause = "a fleet has one server, or a cluster of three or more";
            return Err(Error::invalid(
                cause,
                "name one host or three; a cluster of two stops when one fails",
            ));
        }
        if let Some(at) = (0..hosts.len())
            .find(|&at| hosts[..at].iter().any(|host| host.url() == hosts[at].url()))
        {
            let cause = format!("{} is named twice", hosts[at].url());
            return Err(Error::invalid(cause, "give each server its own host or ports"));
        }
        let listen = listen.map(host::checked_name).transpose()?;
        let mut fleet = Self {
            folder: folder.into(),
            hosts,
            coordinator: Id::random(),
            sites: BTreeMap::new(),
        };
        fleet.enrol(sites)?;

        let (authority, of_routes) =
            (Authority::new(&fleet.coordinator)?, Authority::new(&Id::random())?);
        disk::write_private(&folder.join(AUTHORITY_KEY), &authority.key())?;
        for (host, place) in fleet.hosts.iter().zip(fleet.server_folders()) {
            let [trusted, certificate, key] = Bundle::files(&place);
            disk::write_private(&trusted, &authority.certificate)?;
            authority.issue(Role::Server(host), &certificate, &key)?;
            if fleet.hosts.len() > 1 {
                // A route is trusted with everything, so no site's certificate may open one.
                let [trusted, certificate, key] = Bundle::files(&place.join(nats_config::ROUTES));
                disk::write_private(&trusted, &of_routes.certificate)?;
                of_routes.issue(Role::Route(host), &certificate, &key)?;
            }
            let config = nats_config::server(&fleet.hosts, host, listen.as_deref());
            disk::write_private(&place.join(CONFIG), &config)?;
        }
        fleet.coordinator_bundle().write(&authority)?;
        fleet.sites.keys().try_for_each(|id| fleet.site_bundle(id).write(&authority))?;
        fleet.save().map(|()| fleet)
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let hint = "pass the folder that `ssafl fleet init` made";
        let fleet: Self = disk::read_json(&folder.join(ROSTER))?
            .ok_or_else(|| Error::at(folder, format!("has no {ROSTER}"), hint))?;
        Ok(Self { folder: folder.into(), ..fleet })
    }

    /// Returns the new site's bundle.
    pub fn add(folder: &Path, name: &str) -> Result<Bundle> {
        Self::change(folder, |fleet| {
            let id = fleet.enrol(&[name.to_owned()])?.remove(0);
            let text =
                |path| files::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            let ([trusted, ..], key) =
                (Bundle::files(&fleet.coordinator_bundle().folder), folder.join(AUTHORITY_KEY));
            let authority = Authority::reopen(&fleet.coordinator, text(&trusted)?, &text(&key)?)?;
            let bundle = fleet.site_bundle(&id);
            bundle.write(&authority).map(|()| bundle)
        })
    }

    pub fn revoke(folder: &Path, name: &str) -> Result<()> {
        let bundle = Self::change(folder, |fleet| {
            let Some((id, _)) = fleet.sites.iter().find(|(_, known)| *known == name) else {
                let hint = format!("the sites are {:?}", fleet.sites.values().collect::<Vec<_>>());
                return Err(Error::at(folder, format!("has no site {name:?}"), hint));
            };
            let bundle = fleet.site_bundle(id);
            fleet.sites.remove(&bundle.id);
            Ok(bundle)
        })?;
        bundle.remove().map_err(cannot_write(&bundle.folder))
    }

    fn change<T>(folder: &Path, change: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        Self::open(folder)?;
        let _lock = Lock::take(folder, "roster")?;
        let mut fleet = Self::open(folder)?;
        let result = change(&mut fleet)?;
        fleet.save().map(|()| result)
    }

    /// One for each host.
    pub fn server_folders(&self) -> Vec<PathBuf> {
        (1..=self.hosts.len()).map(|number| self.folder.join(format!("server-{number}"))).collect()
    }

    pub fn coordinator_bundle(&self) -> Bundle {
        self.bundle(self.folder.join("coordinator"), "coordinator", &self.coordinator)
    }

    fn site_bundle(&self, id: &Id) -> Bundle {
        let name = &self.sites[id];
        self.bundle(self.folder.join("sites").join(name), name, id)
    }

    fn bundle(&self, folder: PathBuf, name: &str, id: &Id) -> Bundle {
        let servers = self.hosts.iter().map(Host::url).collect();
        Bundle { folder, name: name.into(), id: id.clone(), servers }
    }

    fn enrol(&mut self, names: &[String]) -> Result<Vec<Id>> {
        if self.sites.len() + names.len() > MOST_SITES {
            let cause = format!("a fleet has at most {MOST_SITES} sites");
            return Err(Error::invalid(cause, "revoke some, or make several fleets"));
        }
        let enrol = |name: &String| {
            check_name(name)?;
            // Some file systems would give both the same folder.
            if self.sites.values().any(|known| known.to_lowercase() == name.to_lowercase()) {
                let hint = "choose another name, or revoke that site first";
                return Err(Error::invalid(format!("there is a site {name:?} already"), hint));
            }
            let id = Id::random();
            self.sites.insert(id.clone(), name.clone());
            Ok(id)
        };
        names.iter().map(enrol).collect()
    }

    /// The roster goes last: a running coordinator acts when it changes.
    fn save(&self) -> Result<()> {
        let accounts = nats_config::accounts(&self.coordinator, self.sites.keys());
        for place in self.server_folders() {
            disk::write_private(&place.join(nats_config::ACCOUNTS), &accounts)?;
        }
        disk::write_json(&self.folder.join(ROSTER), self)
    }
}

/// A site's name is also its bundle's folder.
fn check_name(name: &str) -> Result<()> {
    let forbidden = |c: char| c.is_control() || r#"/\:*?"<>|"#.contains(c);
    if !(1..=LONGEST_NAME).contains(&name.len())
        || name.contains(forbidden)
        || name.trim_matches([' ', '.']) != name
    {
        let hint = format!(
            "use 1 to {LONGEST_NAME} bytes that can name a folder anywhere: none of /\\:*?\"<>|, \
             and no dot or space at either end"
        );
        return Err(Error::invalid(format!("{name:?} cannot be a site's name"), hint));
    }
    Ok(())
}
