//! What each node notes of itself every minute, and what the console makes of all those notes.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::channel::Channel;
use crate::id::NodeId;
use crate::time::{Moment, Span};

pub const MINUTE: Span = Span::minutes(1);
pub const HISTORY: Span = Span::minutes(180);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub roles: Vec<String>,
    pub connections: usize,
    /// All dispatchers see the same one.
    pub backlog: Vec<Waiting>,
    /// The most rows that were due in this minute.
    pub peak_backlog: usize,
    /// With their calls since the node started.
    pub providers: Vec<(Health, Calls)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiting {
    pub channel: Channel,
    pub rows: usize,
    pub oldest_seconds: i64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Health {
    pub name: String,
    pub channel: Channel,
    pub breaker_open: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Calls {
    pub accepted: u64,
    pub refused: u64,
    pub deferred: u64,
    pub unknown: u64,
    pub millis: u64,
}

/// A node's last sample of one minute.
pub struct Noted {
    pub minute: Moment,
    pub node: NodeId,
    pub is_running: bool,
    pub sample: Sample,
}

#[derive(Debug, Default, Serialize)]
pub struct Vitals {
    nodes: Vec<Node>,
    backlog: Vec<Waiting>,
    providers: Vec<Health>,
    minutes: Vec<Minute>,
}

#[derive(Debug, Serialize)]
struct Node {
    id: i64,
    roles: Vec<String>,
    connections: usize,
}

#[derive(Debug, Serialize)]
struct Minute {
    at: Moment,
    connections: usize,
    backlog: usize,
    providers: BTreeMap<String, Calls>,
}

impl Calls {
    fn add_difference(&mut self, now: Self, before: Self) {
        self.accepted += now.accepted.saturating_sub(before.accepted);
        self.refused += now.refused.saturating_sub(before.refused);
        self.deferred += now.deferred.saturating_sub(before.deferred);
        self.unknown += now.unknown.saturating_sub(before.unknown);
        self.millis += now.millis.saturating_sub(before.millis);
    }
}

impl Vitals {
    /// The notes come oldest first. Those before `since` only say where the counts stood.
    pub fn new(notes: &[Noted], since: Moment) -> Self {
        let (mut vitals, mut last) = (Self::default(), HashMap::<NodeId, &Noted>::new());
        for notes in notes.chunk_by(|a, b| a.minute == b.minute) {
            let mut minute =
                Minute { at: notes[0].minute, connections: 0, backlog: 0, providers: BTreeMap::new() };
            for noted @ Noted { sample, .. } in notes {
                let before = last.insert(noted.node, noted).map_or(&[][..], |it| &it.sample.providers);
                minute.connections += sample.connections;
                minute.backlog = minute.backlog.max(sample.peak_backlog);
                for (index, (health, calls)) in sample.providers.iter().enumerate() {
                    let before = before.get(index).map(|&(_, calls)| calls).unwrap_or_default();
                    minute.providers.entry(health.name.clone()).or_default().add_difference(*calls, before);
                }
            }
            vitals.minutes.extend((minute.at >= since).then_some(minute));
        }
        let mut running: Vec<_> = last.into_values().filter(|noted| noted.is_running).collect();
        running.sort_by_key(|noted| noted.node);
        running.into_iter().for_each(|noted| vitals.add_running(noted));
        vitals
    }

    fn add_running(&mut self, Noted { node, sample, .. }: &Noted) {
        self.nodes.push(Node { id: node.0, roles: sample.roles.clone(), connections: sample.connections });
        if self.backlog.is_empty() {
            self.backlog.clone_from(&sample.backlog);
        }
        for (health, _) in &sample.providers {
            match self.providers.iter_mut().find(|known| known.name == health.name) {
                Some(known) => known.breaker_open |= health.breaker_open,
                None => self.providers.push(health.clone()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_counted_once_in_their_minute_over_nodes_and_restarts() {
        let note = |minute, node, accepted, breaker_open| {
            let health = Health { name: "relay".into(), channel: Channel::Email, breaker_open };
            let providers = vec![(health, Calls { accepted, ..Calls::default() })];
            let sample = Sample { connections: 5, peak_backlog: 7, providers, ..Sample::default() };
            Noted { minute: Moment(minute), node: NodeId(node), is_running: node != 1, sample }
        };
        let notes = [
            note(0, 1, 100, true),
            note(1, 1, 103, true),
            note(1, 2, 4, false),
            note(2, 2, 6, false),
            note(2, 3, 1, false),
        ];
        let vitals = Vitals::new(&notes, Moment(1));
        let minutes =
            vitals.minutes.iter().map(|it| (it.providers["relay"].accepted, it.connections, it.backlog));
        assert_eq!(Vec::from_iter(minutes), [(7, 10, 7), (3, 10, 7)]);
        assert_eq!((vitals.nodes.len(), vitals.providers[0].breaker_open), (2, false));
    }
}
