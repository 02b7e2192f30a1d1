//! Step 3: from an update's chunks to a new version.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use async_nats::HeaderMap;

use super::Run;
use crate::error::Result;
use crate::federation::Update;
use crate::files::{self, cannot_write};
use crate::fleet::coordinator::ledger::{Ledger, Record, now};
use crate::fleet::difference::Difference;
use crate::fleet::protocol::{CHUNK, Fate, Id, Label, Published, Ticket};
use crate::kernels::Weights;
use crate::watcher::Event;

impl Run<'_> {
    /// The error is the coordinator's own; what is wrong with a chunk goes to its site and the log.
    pub fn receive(&mut self, site: &Id, headers: Option<&HeaderMap>, chunk: &[u8]) -> Result<()> {
        let Some(name) = self.contact(site) else { return Ok(()) };
        let Some(label) = Label::read(headers) else {
            self.note_refusal(site, "it is no chunk of an update");
            return Ok(());
        };
        // Deliveries repeat after a crash, and an earlier run's chunks may still be in the queue.
        let Some(ticket) = self.ledger.member(site).open_ticket(&label.update).cloned() else {
            return Ok(());
        };
        let tensors = self.global.iter().flat_map(|global| global.weights.0.values());
        // Every tensor as f32, and room for the header.
        let most = 2 + 4 * tensors.map(|tensor| tensor.values.len()).sum::<usize>() / CHUNK;
        if label.count > most || label.index >= label.count || chunk.len() > CHUNK {
            let cause =
                format!("it is oversized: an update is at most {most} chunks of {CHUNK} bytes");
            return self.refuse(site, cause);
        }
        let Some(bytes) = self.inbox.add(&label, chunk)? else { return Ok(()) };
        if Id::of_content(&bytes) != label.digest {
            self.inbox.forget(&ticket.id);
            self.note_refusal(site, "its chunks do not match their digest, and must come again");
            return Ok(());
        }
        match self.check(&ticket, &bytes, self.store.load(ticket.model())?) {
            Ok((weights, loss)) => {
                if self.ledger.keep_updates {
                    files::replace(&self.store.kept_update(&ticket.id), &bytes)?;
                }
                self.apply((site, name), ticket, &weights, loss)
            }
            Err(cause) => self.refuse(site, cause),
        }
    }

    fn refuse(&mut self, site: &Id, cause: String) -> Result<()> {
        self.note_refusal(site, &cause);
        self.ledger.member(site).close_ticket(Fate::Refused(cause));
        self.commit()
    }

    /// The site's weights and its loss, or the cause for refusing them.
    fn check(
        &self,
        ticket: &Ticket,
        bytes: &[u8],
        base: Weights,
    ) -> Result<(Weights, f32), String> {
        let difference = Difference::parse(bytes)?;
        let header = &difference.header;
        if header.run != self.ledger.run {
            return Err("it belongs to another run".into());
        }
        if header.ticket != *ticket {
            return Err("it was trained from another version than its ticket names".into());
        }
        if header.classes != self.ledger.model_classes() {
            return Err("it was trained on another class list".into());
        }
        let rates = ticket.phase.rates(self.plan.settings, ticket.base);
        Ok((difference.add_to(base, rates.learning)?, header.loss))
    }

    fn apply(
        &mut self,
        (site, name): (&Id, String),
        ticket: Ticket,
        weights: &Weights,
        loss: f32,
    ) -> Result<()> {
        let Ticket { id, phase, base } = ticket;
        let Ledger { aggregator, members, began, .. } = &mut self.ledger;
        let member = members.get_mut(site).expect("it has a ticket");
        let seat = *member.seat.get_or_insert_with(|| aggregator.add_site());
        let staleness = Some(aggregator.version() - base);
        let alpha = aggregator.accept(self.plan.settings.aggregation, seat, base);
        let global = self.global.as_mut().expect("tickets are open only in a phase");
        global.mix(weights, alpha)?;

        let (round, seats, time) = (aggregator.version(), aggregator.sites(), now() - *began);
        let update = Update { phase, round, site: name, time, loss, staleness, alpha: Some(alpha) };
        member.close_ticket(Fate::Included(update.clone()));
        member.updates += 1;
        member.weight += 1.0 - alpha;
        member.staleness = staleness;
        self.store.publish(Published::Version(phase, round), &global.weights)?;
        let line = serde_json::to_string(&Record { update, id, base, seat, seats });
        self.ledger.metrics_len = self.append_metrics(&(line.expect("plain values") + "\n"))?;
        self.effort.1 += 1;
        (self.plan.watcher.tell)(Event::Advance { steps: 1, loss: Some(loss) });
        if Some(round) != self.rounds() {
            return self.commit();
        }
        self.end_phase(phase)?;
        self.commit().map(|()| self.announce())
    }

    /// Writes `text` after the lines that the ledger vouches for. Returns the file's length.
    pub(super) fn append_metrics(&self, text: &str) -> Result<u64> {
        let path = self.plan.folder.metrics_file();
        let append = || {
            let mut file = File::options().write(true).create(true).truncate(false).open(&path)?;
            file.set_len(self.ledger.metrics_len.min(file.metadata()?.len()))?;
            file.seek(SeekFrom::End(0))?;
            file.write_all(text.as_bytes())?;
            file.sync_data()?;
            file.stream_position()
        };
        append().map_err(cannot_write(&path))
    }
}
