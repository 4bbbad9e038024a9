//! Mailboxes that are really bounded. actix's capacity is not a bound, so a permit travels with each message.

use std::sync::Arc;

use actix::Recipient;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::Instant;

use crate::{ActorName, Config};

type ByActor<M> = Family<[(&'static str, &'static str); 1], M>;

#[derive(Clone)]
pub(crate) struct MailboxMetrics {
    capacity: ByActor<Gauge>,
    depth: ByActor<Gauge>,
    wait: ByActor<Histogram>,
}

impl MailboxMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self {
            capacity: Family::default(),
            depth: Family::default(),
            wait: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.0001, 4.0, 10))),
        };
        registry.register("tenon_mailbox_capacity", "Messages that a mailbox can hold", metrics.capacity.clone());
        registry.register("tenon_mailbox_depth", "Messages in a mailbox now", metrics.depth.clone());
        let help = "From offering a message to its handling, the wait for room included";
        registry.register("tenon_mailbox_wait_seconds", help, metrics.wait.clone());
        metrics
    }

    pub fn meter(&self, actor: ActorName, config: &Config) -> MailboxMeter {
        let (labels, capacity) = ([("actor", actor.as_str())], config.mailbox_capacity(actor));
        self.capacity.get_or_create(&labels).set(capacity.into());
        let (depth, wait) = (self.depth.get_or_create_owned(&labels), self.wait.get_or_create_owned(&labels));
        MailboxMeter { capacity, depth, wait }
    }
}

/// One mailbox's capacity and metrics.
#[derive(Clone)]
pub(crate) struct MailboxMeter {
    capacity: u32,
    depth: Gauge,
    wait: Histogram,
}

/// A place in a mailbox, given back when the message is handled or lost with its actor.
struct Slot {
    meter: MailboxMeter,
    _permit: OwnedSemaphorePermit,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.meter.depth.dec();
    }
}

pub(crate) struct Letter<E> {
    event: E,
    offered: Instant,
    slot: Slot,
}

impl<E> Letter<E> {
    pub fn open(self) -> E {
        self.slot.meter.wait.observe(self.offered.elapsed().as_secs_f64());
        self.event
    }
}

impl<E> actix::Message for Letter<E> {
    type Result = ();
}

/// Where the answer to a question goes. Answering never waits.
pub(crate) struct Reply<T>(oneshot::Sender<T>);

impl<T> Reply<T> {
    pub fn send(self, answer: T) {
        // Nobody listens if the asker's term as leader has ended, and everything that it held ends with that term.
        let _ = self.0.send(answer);
    }
}

pub(crate) struct Mailbox<E: Send> {
    recipient: Recipient<Letter<E>>,
    room: Arc<Semaphore>,
    meter: MailboxMeter,
}

impl<E: Send> Clone for Mailbox<E> {
    fn clone(&self) -> Self {
        Self { recipient: self.recipient.clone(), room: self.room.clone(), meter: self.meter.clone() }
    }
}

impl<E: Send> Mailbox<E> {
    pub fn new(recipient: Recipient<Letter<E>>, meter: MailboxMeter) -> Self {
        Self { recipient, room: Arc::new(Semaphore::new(meter.capacity as usize)), meter }
    }

    /// An address with one place of its own, so that its messages never wait for room behind other senders'.
    pub fn with_priority(&self) -> Self {
        Self { room: Arc::new(Semaphore::new(1)), ..self.clone() }
    }

    /// Waits for room. Senders get it in the order that they asked.
    pub async fn send(&self, event: E) {
        let offered = Instant::now();
        // Fails only on a closed semaphore, and this one is never closed.
        if let Ok(permit) = self.room.clone().acquire_owned().await {
            self.meter.depth.inc();
            self.recipient.do_send(Letter {
                event,
                offered,
                slot: Slot { meter: self.meter.clone(), _permit: permit },
            });
        }
    }

    /// Sends a question and waits for its answer, holding no room meanwhile.
    ///
    /// An actor stops only together with those that ask it, so a question that is dropped is never answered.
    pub async fn ask<T>(&self, question: impl FnOnce(Reply<T>) -> E) -> T {
        let (reply, answer) = oneshot::channel();
        self.send(question(Reply(reply))).await;
        match answer.await {
            Ok(answer) => answer,
            Err(_) => std::future::pending().await,
        }
    }
}
