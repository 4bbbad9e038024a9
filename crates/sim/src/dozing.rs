//! Everything in a simulation shares one task, so without this each wake would poll all of it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures::task::AtomicWaker;
use futures::{FutureExt, Stream, StreamExt};

struct Alarm {
    rung: AtomicBool,
    task: AtomicWaker,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.rung.store(true, Ordering::Release);
        self.task.wake();
    }
}

/// A future or stream that, once pending, is polled again only after it has itself been woken.
pub(crate) struct Dozing<T> {
    inner: T,
    alarm: Arc<Alarm>,
    waker: Waker,
}

impl<T> Dozing<T> {
    pub fn new(inner: T) -> Self {
        let alarm = Arc::new(Alarm { rung: AtomicBool::new(true), task: AtomicWaker::new() });
        Self { inner, waker: alarm.clone().into(), alarm }
    }

    fn poll_with<R>(&mut self, task: &Waker, poll: fn(&mut T, &mut Context<'_>) -> Poll<R>) -> Poll<R> {
        self.alarm.task.register(task);
        if !self.alarm.rung.swap(false, Ordering::AcqRel) {
            return Poll::Pending;
        }
        let outcome = poll(&mut self.inner, &mut Context::from_waker(&self.waker));
        // Whatever was ready has asked for no wake, and a stream may have more.
        self.alarm.rung.fetch_or(outcome.is_ready(), Ordering::AcqRel);
        outcome
    }
}

impl<F: Future + Unpin> Future for Dozing<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.poll_with(context.waker(), F::poll_unpin)
    }
}

impl<S: Stream + Unpin> Stream for Dozing<S> {
    type Item = S::Item;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<S::Item>> {
        self.poll_with(context.waker(), S::poll_next_unpin)
    }
}
