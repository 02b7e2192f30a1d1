//! Step 3: from an update's chunks to a new version.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use async_nats::HeaderMap;

use super::Run;
use crate::error::Result;
use crate::federation::{OUTVOTED, Phase, Update};
use crate::files::{self, cannot_write};
use crate::fleet::coordinator::state::{Record, now};
use crate::fleet::difference::{Difference, Header};
use crate::fleet::protocol::{
    CHUNK, ChunkHeader, Id, MOST_CHUNKS, Published, Receipt, Stage, Ticket,
};
use crate::kernels::Weights;
use crate::watcher::Event;

impl Run<'_> {
    /// The error is the coordinator's own; what is wrong with a chunk goes to its site and the log.
    pub fn receive(&mut self, site: &Id, headers: Option<&HeaderMap>, chunk: &[u8]) -> Result<()> {
        let Some(name) = self.contact(site) else { return Ok(()) };
        let Some(chunk_header) = ChunkHeader::read(headers) else {
            self.note_refusal(site, "it is not a chunk of an update");
            return Ok(());
        };
        // Deliveries repeat after a crash, and an earlier run's chunks may still be in the queue.
        let Some(ticket) = self.state.member(site).open_ticket(&chunk_header.update).cloned()
        else {
            return Ok(());
        };
        // Every tensor as f32, and room for the header.
        let most =
            self.server.as_ref().map_or(MOST_CHUNKS, |server| 2 + 4 * server.global.len / CHUNK);
        if chunk_header.count > most
            || chunk_header.index >= chunk_header.count
            || chunk.len() > CHUNK
        {
            let cause =
                format!("it is oversized: an update is at most {most} chunks of {CHUNK} bytes");
            return self.refuse(site, cause);
        }
        let Some(bytes) = self.inbox.add(&chunk_header, chunk)? else { return Ok(()) };
        if Id::of_content(&bytes) != chunk_header.digest {
            self.inbox.forget(&ticket.id);
            self.note_refusal(site, "its chunks do not match their digest, and must come again");
            return Ok(());
        }
        if self.state.stage == Stage::Calibrating {
            return self.receive_sums(site, &bytes);
        }
        if self.state.member(site).weight > 0.0 && self.rounds_are_reserved() {
            return self.pass_over(site);
        }
        let Ok(base) = self.store.load(ticket.model()) else {
            let path = self.store.model(ticket.model());
            let text = format!("{} is damaged, so site {name:?} trains again", path.display());
            self.options.watcher.warn(text);
            return self.pass_over(site);
        };
        match self.check(&ticket, &bytes, base) {
            Ok((weights, header)) => {
                if self.state.keep_updates {
                    files::replace(&self.store.kept_update(&ticket.id), &bytes)?;
                }
                self.apply((site, name), ticket, &weights, &header)
            }
            Err(cause) => self.refuse(site, cause),
        }
    }

    /// For an update that cannot count, through no fault of its site.
    fn pass_over(&mut self, site: &Id) -> Result<()> {
        self.state.member(site).close_ticket(Receipt::Late);
        self.commit()
    }

    pub(super) fn refuse(&mut self, site: &Id, cause: String) -> Result<()> {
        self.note_refusal(site, &cause);
        self.state.member(site).close_ticket(Receipt::Refused(cause));
        self.commit()
    }

    /// The site's weights and its header, or the cause for refusing them.
    fn check(
        &self,
        ticket: &Ticket,
        bytes: &[u8],
        base: Weights,
    ) -> Result<(Weights, Header), String> {
        let difference = Difference::parse(bytes)?;
        let header = &difference.header;
        if header.run != self.state.run {
            return Err("it belongs to another run".into());
        }
        if header.ticket != *ticket {
            return Err("it was trained from another version than its ticket names".into());
        }
        if header.classes != self.state.model_classes() {
            return Err("it was trained on another class list".into());
        }
        let rate = ticket.phase.learning_rate(self.options.settings, ticket.base);
        Ok((difference.add_to(base, rate)?, header.clone()))
    }

    fn apply(
        &mut self,
        (site, name): (&Id, String),
        ticket: Ticket,
        weights: &Weights,
        &Header { loss, outvoted, .. }: &Header,
    ) -> Result<()> {
        let Ticket { id, phase, base } = ticket;
        let server = self.server.as_mut().expect("tickets are open only in a phase");
        let member = self.state.members.get_mut(site).expect("it has a ticket");
        let index = *member.index.get_or_insert_with(|| server.aggregator.add_site());
        let staleness = Some(server.aggregator.version() - base);
        server.receive(weights)?;
        let alpha = server.accept(index, base, None)?;
        self.state.aggregator = server.aggregator.clone();

        let (round, sites) = (server.aggregator.version(), server.aggregator.sites());
        let time = now() - self.state.began;
        if outvoted && !std::mem::replace(&mut member.outvoted, true) {
            self.options.watcher.warn(format!("site {name:?}: {OUTVOTED}"));
        }
        let update = Update {
            phase,
            round,
            site: name,
            time,
            loss,
            staleness,
            alpha: Some(alpha),
            outvoted,
        };
        member.close_ticket(Receipt::Included(update.clone()));
        member.updates += 1;
        member.weight += 1.0 - alpha;
        member.staleness = staleness;
        if phase == Phase::Downstream {
            member.loss = member.loss.with(loss);
        }
        self.store.publish(Published::Version(phase, round), &server.weights()?)?;
        let line = serde_json::to_string(&Record { update, id, base, index, sites });
        self.state.metrics_len = self.append_metrics(&(line.expect("plain values") + "\n"))?;
        self.effort.1 += 1;
        (self.options.watcher.tell)(Event::Advance { steps: 1, loss: Some(loss) });
        if Some(round) == self.rounds() { self.end_phase(phase) } else { self.commit() }
    }

    /// Writes `text` after the lines that count. Returns the file's length.
    pub(super) fn append_metrics(&self, text: &str) -> Result<u64> {
        let path = self.options.folder.metrics_file();
        let append = || {
            let mut file = File::options().write(true).create(true).truncate(false).open(&path)?;
            file.set_len(self.state.metrics_len.min(file.metadata()?.len()))?;
            file.seek(SeekFrom::End(0))?;
            file.write_all(text.as_bytes())?;
            file.sync_data()?;
            file.stream_position()
        };
        append().map_err(cannot_write(&path))
    }
}
