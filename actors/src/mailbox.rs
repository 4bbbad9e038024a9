//! Mailboxes that are really bounded. actix's capacity is not a bound, so a permit travels with each message.

use std::sync::Arc;

use actix::Recipient;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::Instant;
use tracing::Span;

use crate::metrics::runtime::ActorMeter;

/// A place in a mailbox, given back when the message is handled or lost with its actor.
struct Slot {
    meter: Arc<ActorMeter>,
    _permit: OwnedSemaphorePermit,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.meter.depth.add(-1.0);
    }
}

pub(crate) struct Letter<E> {
    event: E,
    offered: Instant,
    /// The sender's, so that a decision's id follows it from actor to actor.
    span: Span,
    slot: Slot,
}

impl<E> Letter<E> {
    pub fn open(self) -> (E, Span) {
        self.slot.meter.wait.observe(self.offered.elapsed().as_secs_f64());
        (self.event, self.span)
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
    meter: Arc<ActorMeter>,
}

impl<E: Send> Clone for Mailbox<E> {
    fn clone(&self) -> Self {
        Self { recipient: self.recipient.clone(), room: self.room.clone(), meter: self.meter.clone() }
    }
}

impl<E: Send> Mailbox<E> {
    pub fn new(recipient: Recipient<Letter<E>>, meter: Arc<ActorMeter>) -> Self {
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
            self.meter.adds.inc();
            self.recipient.do_send(Letter {
                event,
                offered,
                span: Span::current(),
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
