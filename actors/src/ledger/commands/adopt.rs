//! Taking up an earlier leader's commands from their records.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tenon_model::{Symbol, after, whole_seconds};
use tenon_planner::HostId;

use super::Command;
use super::grant::DRAIN_BEGINS_WITHIN;
use crate::command_record::{CommandRecord, Phase};
use crate::guard::guard;
use crate::ledger::Ledger;
use crate::ledger::hosts::Member;

impl Ledger {
    pub(in crate::ledger) fn highest_stored_epoch(&self) -> u64 {
        self.nodes.values().filter_map(|node| CommandRecord::of(node)).map(|record| record.epoch).max().unwrap_or(0)
    }

    /// Each must then pass every check again before this leader evicts a pod, and its Nodes are written under this
    /// epoch.
    /// The lifecycle lifts the taint of one that is not taken up.
    pub(in crate::ledger) fn adopt_commands(&mut self, now: Timestamp) {
        // A command that was aborted while nobody led has left its successor behind too.
        let stored = |member: Member<'_>| Some((member.claim?.meta.name.clone(), CommandRecord::stored(member.node?)?));
        for (claim, record) in self.own_members().filter_map(stored).collect::<Vec<_>>() {
            self.term.commands.note_successors(&claim, &record);
        }
        let mut found = BTreeMap::<Symbol, Vec<(Symbol, CommandRecord)>>::new();
        let mut in_service = BTreeSet::new();
        for member in self.own_members().filter(|member| !member.is_leaving() && guard("adopt-commands")) {
            let Some((claim, node)) = member.claim.zip(member.node) else { continue };
            in_service.insert(node.meta.uid.clone());
            // A record that was copied to another Node says nothing about that one.
            if let Some(record) = CommandRecord::of(node).filter(|record| record.nodes.contains(&node.meta.uid)) {
                found.entry(record.id.clone()).or_default().push((claim.meta.name.clone(), record));
            }
        }
        for records in found.into_values() {
            // No pod is evicted until every record says draining.
            let Some((_, record)) = records.iter().min_by_key(|(_, record)| record.phase != Phase::Fenced) else {
                continue;
            };
            let is_draining = record.phase == Phase::Draining;
            let expected = record.nodes.iter().filter(|node| !is_draining || in_service.contains(*node)).count();
            if records.len() != expected && guard("partial-records-abort") {
                continue;
            }
            let epoch = if guard("stamp-epoch") { self.term.epoch } else { record.epoch };
            let claims = records.iter().map(|(claim, _)| claim.clone()).collect();
            let deadline = if is_draining { whole_seconds(after(now, DRAIN_BEGINS_WITHIN)) } else { record.deadline };
            let mut command = Command::new(CommandRecord { epoch, deadline, ..record.clone() }, claims, now);
            command.is_routed = false;
            if is_draining {
                // The pods that it was launched for may all have moved. The rehearsal will tell.
                command
                    .destinations
                    .retain(|host: &HostId| self.member(host).is_some_and(|member| self.is_open(&member)));
            }
            self.open(command);
        }
    }
}
