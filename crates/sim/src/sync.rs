use std::pin::pin;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use tokio::sync::Notify;

/// A panic elsewhere ends the simulation anyway, so a poisoned lock needs no second report.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tokio's `watch` channel would do, but it wakes its receivers in an order that no seed fixes.
pub(crate) async fn wait_until(changed: &Notify, holds: impl Fn() -> bool) {
    loop {
        let notified = pin!(changed.notified());
        if holds() {
            return;
        }
        notified.await;
    }
}

/// Gives each subscriber every message, in order.
pub(crate) struct Feed<T>(Vec<UnboundedSender<T>>);

impl<T> Default for Feed<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Feed<T> {
    pub fn subscribe(&mut self) -> UnboundedReceiver<T> {
        let (sender, receiver) = unbounded();
        self.0.push(sender);
        receiver
    }

    pub fn publish(&mut self, message: &T) {
        self.0.retain(|subscriber| subscriber.unbounded_send(message.clone()).is_ok());
    }
}
