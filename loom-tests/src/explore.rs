//! The owner of some state on one loom thread, and each sender on another, with a loom channel as the mailbox.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use loom::sync::mpsc;
use loom::thread;
use tenon_actors::ledger::Ledger;

/// loom's default is too small for unoptimised code.
const STACK: usize = 1 << 19;

type Message<S> = Box<dyn FnOnce(&mut S) + Send>;

pub struct Mailbox<S = Ledger>(mpsc::Sender<Option<Message<S>>>);

impl<S> Mailbox<S> {
    /// One message: it is handled whole, and other senders' messages may come before and after it.
    pub fn ask<T: Send + 'static>(&self, question: impl FnOnce(&mut S) -> T + Send + 'static) -> T {
        let (reply, answer) = mpsc::channel();
        self.tell(move |state| reply.send(question(state)).ok().unwrap());
        answer.recv().unwrap()
    }

    pub fn tell(&self, news: impl FnOnce(&mut S) + Send + 'static) {
        self.0.send(Some(Box::new(news))).ok().unwrap();
    }
}

pub struct Race<S, const N: usize> {
    pub start: fn() -> S,
    /// Each says whether it got its way.
    pub senders: [fn(&Mailbox<S>) -> bool; N],
    /// Checked after each message.
    pub always: fn(&mut S),
    pub at_the_end: fn(&mut S),
}

impl<S: 'static, const N: usize> Race<S, N> {
    pub fn new(start: fn() -> S, senders: [fn(&Mailbox<S>) -> bool; N]) -> Self {
        Self { start, senders, always: |_| {}, at_the_end: |_| {} }
    }

    /// Returns every combination of the senders' results that was seen, so that a model can show that each side won.
    pub fn explore(self) -> BTreeSet<[bool; N]> {
        let Self { start, senders, always, at_the_end } = self;
        every_order(move || {
            let (mailbox, inbox) = mpsc::channel::<Option<Message<S>>>();
            let owner = spawn(move || {
                let mut state = start();
                while let Some(message) = inbox.recv().unwrap() {
                    message(&mut state);
                    always(&mut state);
                }
                at_the_end(&mut state);
            });
            let threads = senders.map(|sender| {
                let mailbox = Mailbox(mailbox.clone());
                spawn(move || sender(&mailbox))
            });
            let results = threads.map(|thread| thread.join().unwrap());
            mailbox.send(None).ok().unwrap();
            owner.join().unwrap();
            results
        })
    }
}

/// With no preemption bound. loom itself fails a run in which every thread waits.
pub fn every_order<T: Clone + Ord + Send + 'static>(run: impl Fn() -> T + Send + Sync + 'static) -> BTreeSet<T> {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let outcomes = seen.clone();
    let mut model = loom::model::Builder::new();
    model.preemption_bound = None;
    model.check(move || {
        let outcome = run();
        outcomes.lock().unwrap().insert(outcome);
    });
    seen.lock().unwrap().clone()
}

pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> thread::JoinHandle<T> {
    thread::Builder::new().stack_size(STACK).spawn(work).unwrap()
}
