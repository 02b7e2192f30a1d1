//! A file from a server that may be busy, over a link that may break.

use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Error};

/// Twice the larger backbone's file.
const LIMIT: u64 = 48 << 20;
/// Before each further attempt, unless the server asks for longer.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(300), Duration::from_secs(1), Duration::from_secs(3)];
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub fn download(url: &str) -> Result<Vec<u8>, Error> {
    let (agent, mut pauses) = (agent(), PAUSES.into_iter());
    loop {
        let mut asked_for = Duration::ZERO;
        let result = agent.get(url).call().and_then(|mut response| {
            if response.status().is_success() {
                return response.body_mut().with_config().limit(LIMIT).read_to_vec();
            }
            let seconds = response.headers().get("retry-after");
            let seconds = seconds.and_then(|value| value.to_str().ok()?.parse().ok());
            asked_for = Duration::from_secs(seconds.unwrap_or(0));
            Err(Error::StatusCode(response.status().as_u16()))
        });
        match pauses.next() {
            Some(pause) if result.as_ref().is_err_and(may_pass) => {
                std::thread::sleep(asked_for.clamp(pause, LONGEST_PAUSE))
            }
            _ => return result,
        }
    }
}

/// A machine without a network fails at once.
fn may_pass(error: &Error) -> bool {
    match error {
        Error::StatusCode(status) => matches!(status, 408 | 429 | 500..),
        Error::Io(error) => {
            [BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof].contains(&error.kind())
        }
        _ => false,
    }
}

fn agent() -> Agent {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, and these files are public"
    )]
    let ring = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    Agent::config_builder()
        .tls_config(tls.unversioned_rustls_crypto_provider(ring.into()).build())
        .http_status_as_error(false)
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_global(Some(Duration::from_secs(900)))
        .build()
        .new_agent()
}
