//! Many sites and many updates: what the coordinator and the server hold must not grow.

use ssafl::fleet::difference::encode;
use ssafl::fleet::protocol::Receipt;
use sysinfo::{Pid, ProcessesToUpdate, System};

use crate::harness::{Harness, files};
use crate::sized;
use crate::synthetic::{Synthetic, bundle, nudged};

#[test]
fn memory_and_disk_do_not_grow_with_the_updates() {
    let (sites, updates) = sized((8, 80), (200, 5000));
    let harness = Harness::new(1, sites);
    // The whole network trains, at a constant rate.
    let mut hub = harness.serve([0, updates], "--set downstream.cosine=false");
    let bundles: Vec<_> = (1..=sites).map(|number| bundle(&harness, number)).collect();
    let megabytes = |folder: &str| {
        let sizes = files(&harness.path(folder)).filter_map(|path| path.metadata().ok());
        sizes.map(|metadata| metadata.len()).sum::<u64>() >> 20
    };
    let (pid, mut system, shared) =
        (Pid::from_u32(hub.id()), System::new(), std::sync::OnceLock::new());
    // In MiB, for each fifth of the run: the coordinator's memory and disk, and the server's disk.
    let (mut peaks, mut processor) = ([[0; 3]; 5], 0);
    std::thread::scope(|scope| {
        for bundle in &bundles {
            scope.spawn(|| {
                let mut site = Synthetic::new(bundle);
                while let Some(header) = site.next() {
                    let (base, trained) = shared.get_or_init(|| {
                        let base = site.base(&header).unwrap();
                        (base.clone(), nudged(&base, 1e-4))
                    });
                    let update = &header.ticket.id;
                    site.uplink.fetch(header.ticket.model()).unwrap();
                    let file = encode(&header, base, trained);
                    site.uplink.upload(update, &file, &[]).unwrap();
                    let receipt =
                        site.uplink.await_receipt(&site.offer, update, &file, true).unwrap();
                    assert!(!matches!(receipt, Receipt::Refused(_)), "{receipt:?}");
                }
            });
        }
        for (fifth, peaks) in (1..).zip(&mut peaks) {
            harness.until("a fifth of the updates", || {
                system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
                let process = system.process(pid).unwrap();
                let now =
                    [process.memory() >> 20, megabytes("hub"), megabytes("fleet/server-1/store")];
                *peaks = std::array::from_fn(|index| peaks[index].max(now[index]));
                processor = process.accumulated_cpu_time();
                std::thread::sleep(std::time::Duration::from_millis(sized(100, 1000)));
                harness.status().filter(|status| {
                    5 * status["version"].as_u64().unwrap() as usize >= fifth * updates
                })
            });
        }
    });
    assert!(hub.is_running() && harness.records().len() == updates);
    let spent = harness.status().unwrap()["milliseconds_per_update"].as_f64().unwrap();
    println!("{sites} sites, {updates} updates; peak MiB of [memory, disk, queue]: {peaks:?}");
    println!("an update: {spent:.1} ms of work, {} ms of processor", processor / updates as u64);

    // A model is 7 MiB and an update 3.6 MiB. Each site pins one model and has one update under way.
    let sites = sites as u64;
    for [memory, disk, queue] in peaks {
        assert!(memory < 200 && disk < 50 + 11 * sites && queue < 50 + 4 * sites, "{peaks:?}");
    }
}
