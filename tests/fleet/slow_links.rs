//! Slow sites hold up nobody, and still count.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::harness::Harness;
use crate::sized;
use crate::synthetic::{Synthetic, bundle};

/// Past an update's first chunk, and short of its end.
const CUT_AT: usize = 400_000;

/// A relay of 1 Mbit/s that once falls silent in mid-upload, without closing the connection.
#[derive(Default)]
struct Link {
    uploaded: AtomicUsize,
    cut: AtomicBool,
}

impl Link {
    /// Returns the port that leads to `server`.
    fn open(self: Arc<Self>, server: u16) -> u16 {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(("127.0.0.1", server)) else { continue };
                let (near, far) = (Arc::new(near), Arc::new(far));
                for (from, to, up) in [(near.clone(), far.clone(), true), (far, near, false)] {
                    let link = self.clone();
                    std::thread::spawn(move || link.carry(&from, &to, up));
                }
            }
        });
        port
    }

    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream, up: bool) -> std::io::Result<()> {
        let (mut buffer, mut silent) = ([0; 12_500], false);
        to.set_nodelay(true)?;
        while let count @ 1.. = from.read(&mut buffer)? {
            if up && !silent && self.uploaded.fetch_add(count, SeqCst) > CUT_AT && count > 1000 {
                silent = !self.cut.swap(true, SeqCst);
            }
            if up || sized(false, true) {
                std::thread::sleep(Duration::from_micros(8 * count as u64));
            }
            if !silent {
                to.write_all(&buffer[..count])?;
            }
        }
        to.shutdown(std::net::Shutdown::Both)
    }
}

#[test]
fn a_slow_site_and_a_cut_link_delay_nobody_and_still_count() {
    let (harness, link) = (Harness::new(1, 3), Arc::new(Link::default()));
    let _hub = harness.serve(sized([1_000_000, 1], [0, 1_000_000]), "");
    let relay = format!("--nats 127.0.0.1:{}", link.clone().open(harness.ports[0]));
    let _sites = [harness.join(1, ""), harness.join(2, "--epochs 40"), harness.join(3, &relay)];
    let first_of = |site: &str| {
        harness
            .until(site, || harness.records().into_iter().find(|record| record.update.site == site))
            .update
    };
    let (slow, remote) = (first_of("site-2"), first_of("site-3"));
    assert!(link.cut.load(SeqCst));
    // Others went on while each of them worked.
    assert!(slow.staleness > Some(1) && remote.staleness > Some(1), "{slow:?} {remote:?}");
    assert!(slow.alpha < Some(1.0) && remote.alpha < Some(1.0));
    let fast = harness.records().into_iter().filter(|record| record.update.site == "site-1");
    let times: Vec<_> = fast.map(|record| record.update.time).collect();
    let pause = times.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f64::max);
    println!("{slow:?}\n{remote:?}\n{} bytes went up", link.uploaded.load(SeqCst));
    println!("the fast site sent {} updates, at most {pause:.1} s apart", times.len());
}

#[test]
fn a_phase_waits_for_a_slow_site_that_is_alive() {
    let harness = Harness::new(1, 2);
    let hub =
        harness.serve([0, 8], "--classes corona,noise --wait 0 --set downstream.cosine=false");
    let bundles = [1, 2].map(|number| bundle(&harness, number));
    let mut slow = Synthetic::new(&bundles[1]);
    let (update, file) = slow.plausible();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut fast = Synthetic::new(&bundles[0]);
            for _ in 0..7 {
                let (update, file) = fast.plausible();
                fast.deliver(&update, &file);
            }
        });
        harness.until("the coordinator to wait", || {
            assert!(slow.next().is_some(), "the phase ended without it");
            hub.log().contains("waiting for a first update from site-2").then_some(())
        });
        slow.deliver(&update, &file);
    });
    let senders: Vec<_> = harness.records().into_iter().map(|record| record.update.site).collect();
    assert_eq!((senders.len(), &*senders[6]), (8, "site-2"));
}
