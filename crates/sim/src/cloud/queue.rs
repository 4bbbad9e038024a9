//! The interruption queue. There is one, under any name.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::wire::QueueMessage;
use tenon_model::after;

const VISIBILITY: Duration = Duration::from_secs(20);
const MOST_AT_ONCE: usize = 10;

struct Stored {
    body: String,
    hidden_until: Timestamp,
}

#[derive(Default)]
pub(crate) struct Queue {
    messages: BTreeMap<u64, Stored>,
    sent: u64,
}

/// As in SQS, only the newest receipt deletes a message.
fn receipt(id: u64, message: &Stored) -> String {
    format!("{id}/{}", message.hidden_until)
}

impl Queue {
    pub fn send(&mut self, body: String) {
        self.sent += 1;
        self.messages.insert(self.sent, Stored { body, hidden_until: Timestamp::MIN });
    }

    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn has_visible(&self, now: Timestamp) -> bool {
        self.messages.values().any(|message| message.hidden_until <= now)
    }

    pub fn receive(&mut self, now: Timestamp) -> Vec<QueueMessage> {
        let visible = self.messages.iter_mut().filter(|(_, message)| message.hidden_until <= now);
        let hand_out = |(id, message): (&u64, &mut Stored)| {
            message.hidden_until = after(now, VISIBILITY);
            QueueMessage { id: id.to_string(), receipt: receipt(*id, message), body: message.body.clone() }
        };
        visible.take(MOST_AT_ONCE).map(hand_out).collect()
    }

    pub fn delete(&mut self, given: &str) {
        self.messages.retain(|id, message| receipt(*id, message) != given);
    }
}
