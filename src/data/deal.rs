//! One site's recordings, dealt out to simulated sites.

use super::entry::site_name;
use super::{DataError, Entry, Result};
use crate::kernels::Random;

/// Moves the entries to `site-1` ... `site-N`, evenly within each class and overall.
pub fn deal(entries: &mut [Entry], sites: usize, seed: u64) -> Result<()> {
    if let Some(pair) = entries.windows(2).find(|pair| pair[0].site != pair[1].site) {
        return Err(DataError::setting(
            format!("the data already has sites, such as {} and {}", pair[0].site, pair[1].site),
            "leave out `data.deal_to`, which is for a folder laid out as DATA/CLASS/file",
        ));
    }
    let labeled = entries.iter().filter(|entry| entry.class.is_some()).count();
    if !(1..=labeled).contains(&sites) {
        return Err(DataError::setting(
            format!("cannot deal {labeled} labelled recordings to {sites} sites"),
            "`data.deal_to` must be at least 1, and every site needs a labelled recording",
        ));
    }
    let mut order: Vec<usize> = (0..entries.len()).collect();
    Random::new(seed).named("deal").shuffle(&mut order);
    order.sort_by_key(|&index| &entries[index].class);
    for (turn, index) in order.into_iter().enumerate() {
        entries[index].site = site_name(turn % sites);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::simulator::fleet;

    fn one_site() -> Vec<Entry> {
        fleet(1, 0.5).into_iter().filter(|entry| entry.site == "site-4").collect()
    }

    fn dealt(seed: u64) -> Vec<Entry> {
        let mut entries = one_site();
        deal(&mut entries, 3, seed).unwrap();
        entries
    }

    #[test]
    fn every_class_is_dealt_evenly_and_the_seed_decides_how() {
        let entries = dealt(1);
        let shares = |class: Option<&str>| {
            let mut shares = ["site-1", "site-2", "site-3"].map(|site| {
                entries.iter().filter(|e| e.site == site && e.class.as_deref() == class).count()
            });
            shares.sort();
            shares
        };
        assert_eq!(shares(Some("void")), [40, 40, 41]);
        assert_eq!(shares(Some("noise")), [2, 2, 3]);
        assert_eq!(shares(None), [74, 75, 75]);
        assert!(entries == dealt(1) && entries != dealt(2));
    }

    #[test]
    fn several_sites_or_too_few_recordings_are_refused() {
        let refusal = |mut entries: Vec<Entry>, sites| deal(&mut entries, sites, 1).unwrap_err();
        assert!(refusal(fleet(1, 0.5), 2).to_string().contains("already has sites"));
        assert!(refusal(one_site(), 227).to_string().contains("226 labelled recordings to 227"));
        assert!(refusal(one_site(), 0).to_string().contains("at least 1"));
    }
}
