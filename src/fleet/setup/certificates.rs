//! A fleet's own certificate authority. Certificates do not expire, so a substation's wrong clock
//! locks nobody out; the roster is what revokes them.

use std::path::Path;

use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose};

use super::host::Host;
use crate::error::{Error, Result};
use crate::fleet::disk;
use crate::fleet::protocol::Id;

/// Every server's certificate has this name, so it may be reached at any address or through a relay.
pub const SERVER_NAME: &str = "server.ssafl.invalid";

/// The name in a client's certificate, which the server maps to a user.
pub fn user(id: &Id) -> String {
    format!("{id}.ssafl.invalid")
}

pub enum Role<'a> {
    Server(&'a Host),
    /// A server as the others of its cluster see it.
    Route(&'a Host),
    Client(&'a Id),
}

pub struct Authority {
    /// As PEM.
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

fn failed(error: rcgen::Error) -> Error {
    Error::invalid(format!("cannot make a certificate: {error}"), "check the fleet's authority.key")
}

/// A clock whose battery is flat starts in 1970.
fn valid_at_any_time(mut params: CertificateParams) -> CertificateParams {
    params.not_before = rcgen::date_time_ymd(1970, 1, 1);
    params
}

fn describe_authority(id: &Id) -> CertificateParams {
    let mut params = valid_at_any_time(CertificateParams::default());
    params.distinguished_name.push(DnType::CommonName, format!("ssafl authority {id}"));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

impl Authority {
    pub fn new(id: &Id) -> Result<Self> {
        let (params, key) = (describe_authority(id), KeyPair::generate().map_err(failed)?);
        let certificate = params.self_signed(&key).map_err(failed)?.pem();
        Ok(Self { certificate, issuer: Issuer::new(params, key) })
    }

    pub fn reopen(id: &Id, certificate: String, key: &str) -> Result<Self> {
        let key = KeyPair::from_pem(key).map_err(failed)?;
        Ok(Self { certificate, issuer: Issuer::new(describe_authority(id), key) })
    }

    /// As PEM.
    pub fn key(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    /// Writes a new certificate and its key.
    pub fn issue(&self, role: Role, certificate: &Path, key: &Path) -> Result<()> {
        let (names, uses) = match role {
            Role::Server(host) => (vec![SERVER_NAME.into(), host.name.clone()], vec![ServerAuth]),
            Role::Route(host) => (vec![host.name.clone()], vec![ServerAuth, ClientAuth]),
            Role::Client(id) => (vec![user(id)], vec![ClientAuth]),
        };
        let mut params = valid_at_any_time(CertificateParams::new(names.clone()).map_err(failed)?);
        params.distinguished_name.push(DnType::CommonName, &names[0]);
        params.extended_key_usages = uses;
        let pair = KeyPair::generate().map_err(failed)?;
        let signed = params.signed_by(&pair, &self.issuer).map_err(failed)?;
        disk::write_private(key, &pair.serialize_pem())?;
        disk::write_private(certificate, &signed.pem())
    }
}
