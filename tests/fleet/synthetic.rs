//! A site that speaks the protocol but makes its updates up.

use ssafl::data::{Input, Kind};
use ssafl::fleet::difference::{Header, encode};
use ssafl::fleet::protocol::{Id, Offer, Receipt};
use ssafl::fleet::{Bundle, Uplink};
use ssafl::kernels::Weights;

use ssafl::pipeline::Watcher;

use crate::harness::Harness;

pub fn bundle(harness: &Harness, number: usize) -> Bundle {
    Bundle::open(&harness.path(&format!("fleet/sites/site-{number}"))).unwrap()
}

pub struct Synthetic<'a> {
    pub uplink: Uplink<'a>,
    pub offer: Offer,
}

/// Every value moves by `step`.
pub fn nudged(base: &Weights, step: f32) -> Weights {
    let mut weights = base.clone();
    weights.0.values_mut().flat_map(|tensor| &mut tensor.values).for_each(|value| *value += step);
    weights
}

impl<'a> Synthetic<'a> {
    pub fn new(bundle: &'a Bundle) -> Self {
        let mut uplink = Uplink::new(bundle, None, Watcher::NONE);
        uplink.settings().unwrap();

        let offer = Offer {
            quiet: None,
            input: Input::Ranks { height: 32, width: 32 },
            kinds: vec![Kind::Sequence],
            classes: vec!["corona".into(), "noise".into()],
            scales: Vec::new(),
            harmless: vec!["noise".into()],
            defects: Vec::new(),
        };
        Self { uplink, offer }
    }

    /// The header of its next update, or nothing at the run's end.
    pub fn next(&mut self) -> Option<Header> {
        let (ticket, classes) = self.uplink.next_ticket(&self.offer).unwrap();
        Some(Header {
            outvoted: false,
            run: self.uplink.run.clone()?,
            ticket: ticket?,
            classes,
            steps: 2,
            loss: 1.0,
        })
    }

    pub fn base(&mut self, header: &Header) -> Option<Weights> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, self.uplink.fetch(header.ticket.model()).unwrap()?).unwrap();
        Some(ssafl::weights::read(file.path()).unwrap())
    }

    /// Its next update, as training might have made it.
    pub fn plausible(&mut self) -> (Id, Vec<u8>) {
        let header = self.next().unwrap();
        let base = self.base(&header).unwrap();
        (header.ticket.id.clone(), encode(&header, &base, &nudged(&base, 1e-3)))
    }

    pub fn deliver(&mut self, update: &Id, file: &[u8]) -> Receipt {
        self.uplink.upload(update, file, &[]).unwrap();
        self.uplink.await_receipt(&self.offer, update, file, true).unwrap()
    }
}
