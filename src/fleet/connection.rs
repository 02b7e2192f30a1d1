//! A connection to the NATS server, over mutual TLS, that can say why it failed.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use async_nats::{Client, ConnectErrorKind, ConnectOptions, Event, ServerAddr};
use tokio::runtime::Runtime;

use super::setup::{Bundle, SERVER_NAME};
use crate::error::Error;

/// One thread does all network work, so that training and mixing never hold it up.
pub fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        // rustls will not choose if another crate has compiled in a second provider.
        #[expect(deprecated, reason = "ring has no post-quantum key exchange; nor has NATS 2.9")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).enable_all().build().expect("a thread can start")
    });
    &RUNTIME
}

/// Why a connection cannot be used.
#[derive(Debug)]
pub enum Failure {
    /// Trying again may help.
    Transient(String),
    /// Trying again will not help.
    Fatal(Error),
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Transient(error.to_string())
    }
}

/// A connection to a fleet's NATS server.
pub struct Connection {
    /// With the rights of the bundle that opened it.
    pub client: Client,
    trouble: Arc<Mutex<Option<String>>>,
}

impl Connection {
    /// It is not kept alive: once [`Self::check`] fails, open another, which names any refusal.
    pub async fn open(bundle: &Bundle) -> Result<Self, Failure> {
        let refused = |cause: String, hint| Failure::Fatal(Error::at(&bundle.folder, cause, hint));
        let servers: Result<Vec<ServerAddr>, _> =
            bundle.servers.iter().map(|url| url.parse()).collect();
        let servers = servers.map_err(|error| {
            Failure::Fatal(Error::invalid(error, "write a server as HOST:PORT or tls://HOST:PORT"))
        })?;
        let trouble = Arc::new(Mutex::new(None));
        let noted = trouble.clone();
        let [authority, certificate, key] = Bundle::files(&bundle.folder);
        let options = ConnectOptions::new()
            .require_tls(true)
            .tls_server_name(SERVER_NAME)
            .add_root_certificates(authority)
            .add_client_certificate(certificate, key)
            .custom_inbox_prefix(format!("inbox.{}", bundle.id))
            .ignore_discovered_servers()
            .max_reconnects(servers.len())
            .connection_timeout(Duration::from_secs(20))
            .subscription_capacity(1024)
            .request_timeout(None)
            .event_callback(move |event| {
                // A refused request gets no answer: its cause arrives only here.
                let cause = match event {
                    Event::ServerError(error) => Some(format!("the server says {error}")),
                    Event::Disconnected | Event::Closed => Some("the connection broke".into()),
                    _ => None,
                };
                let mut noted = noted.lock().expect("nothing panics with it");
                *noted = noted.take().or(cause);
                async {}
            });
        let error = match options.connect(servers).await {
            Ok(client) => return Ok(Self { client, trouble }),
            Err(error) => error,
        };
        let text = error.to_string();
        let copy_again = "copy the bundle again from the fleet that this server belongs to";
        Err(if error.kind() == ConnectErrorKind::AuthorizationViolation {
            refused(
                "the server does not know this certificate: it is revoked, or not loaded yet"
                    .into(),
                "get a new bundle with `ssafl fleet add`; reload a server that `serve` did not start",
            )
        } else if text.contains("not valid yet") {
            refused(
                format!("this machine's clock is earlier than the fleet's certificates ({text})"),
                "set the clock; a fleet that this release makes works at any time",
            )
        } else if text.contains("invalid peer certificate") {
            refused(
                format!("the server's certificate belongs to another fleet ({text})"),
                copy_again,
            )
        } else if ["Certificate", "UnknownCA", "DecryptError"]
            .iter()
            .any(|alert| text.contains(alert))
            && text.contains("fatal alert")
        {
            refused(
                format!(
                    "the server refused the certificate, which belongs to another fleet ({text})"
                ),
                copy_again,
            )
        } else if ["could not load", "could not add"].iter().any(|part| text.contains(part)) {
            refused(format!("the certificate or its key is damaged ({text})"), copy_again)
        } else {
            Failure::Transient(text)
        })
    }

    /// Fails with the first thing that went wrong since it opened.
    pub fn check(&self) -> Result<(), Failure> {
        match self.trouble.lock().expect("nothing panics with it").clone() {
            None => Ok(()),
            Some(cause) if cause.contains("Permissions Violation") => {
                Err(Failure::Fatal(Error::invalid(
                    cause,
                    "a site may speak only as itself; copy its bundle again, whole and unchanged",
                )))
            }
            Some(cause) => Err(Failure::Transient(cause)),
        }
    }
}
