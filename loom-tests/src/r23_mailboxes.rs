//! The ledger's own actix shell and bounded mailbox, at a capacity of one.
//!
//! loom cannot see inside tokio's semaphore or actix's channel, so the unit of interleaving here is one poll of one
//! task.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use loom::sync::atomic::AtomicUsize;
use loom::thread::{self, Thread};
use tenon_actors::ledger::LedgerHandle;
use tenon_actors::{ActorName, Clock, Config};
use tenon_ec2::NoticeKind;
use tenon_model::Claim;

use crate::explore::{every_order, spawn};
use crate::fixture::*;

#[derive(Default)]
struct Executor {
    /// Every poll touches this, which tells loom that the order of any two polls matters.
    turn: AtomicUsize,
    /// Unparked after the poll that woke them, so that loom never switches threads inside one.
    woken: Mutex<Vec<Thread>>,
}

struct Task {
    executor: Arc<Executor>,
    thread: Thread,
    is_woken: AtomicBool,
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        if !self.is_woken.swap(true, Ordering::SeqCst) {
            self.executor.woken.lock().unwrap().push(self.thread.clone());
        }
    }
}

fn block_on<T>(executor: &Arc<Executor>, future: impl Future<Output = T>) -> T {
    let task = Arc::new(Task { executor: executor.clone(), thread: thread::current(), is_woken: false.into() });
    let (mut future, waker) = (pin!(future), Waker::from(task.clone()));
    loop {
        executor.turn.fetch_add(1, Ordering::SeqCst);
        task.is_woken.store(false, Ordering::SeqCst);
        let polled = future.as_mut().poll(&mut Context::from_waker(&waker));
        if polled.is_ready() {
            task.is_woken.store(true, Ordering::SeqCst);
        }
        let woken = std::mem::take(&mut *executor.woken.lock().unwrap());
        woken.iter().filter(|other| other.id() != task.thread.id()).for_each(Thread::unpark);
        if let Poll::Ready(output) = polled {
            return output;
        }
        while !task.is_woken.load(Ordering::SeqCst) {
            thread::park();
        }
    }
}

/// Serves the ledger until both tasks are done. A deadlock fails the model.
fn race<A: Future<Output = ()>, B: Future<Output = u64>>(
    first: impl FnOnce(LedgerHandle) -> A + Send + 'static,
    second: impl FnOnce(LedgerHandle) -> B + Send + 'static,
) -> u64 {
    let owner = spawn(move || {
        let config =
            Config { mailbox_capacities: [(ActorName::Ledger, 1.try_into().unwrap())].into(), ..Config::new("model") };
        let (ledger, actor) = cluster(pool(1, 9), &[("a", None)], &[]).serve(&config, Clock::starting_at(NOW));
        let (executor, (alive, mut all_done)) = (Arc::default(), tokio::sync::mpsc::channel::<()>(1));
        let (handle, shared, also_alive) = (ledger.clone(), Arc::clone(&executor), alive.clone());
        let first = spawn(move || block_on(&shared, async { (first(handle).await, drop(also_alive)) }));
        let shared = Arc::clone(&executor);
        let second = spawn(move || block_on(&shared, async { (second(ledger).await, drop(alive)).0 }));
        block_on(&executor, async {
            tokio::select! {
                biased;
                () = actor => {}
                _ = all_done.recv() => {}
            }
        });
        first.join().unwrap();
        second.join().unwrap()
    });
    owner.join().unwrap()
}

/// Two updates of the claim `a`, so that the second waits for room.
async fn relist(ledger: LedgerHandle, accepted: Arc<AtomicU64>) {
    for version in [2, 3] {
        ledger.observe(Claim { provider_id: provider_id("a"), ..claim("a", version) }).await;
        accepted.store(version, Ordering::SeqCst);
    }
}

#[test]
fn r23_a_notice_waits_for_no_sender_that_waits_for_room() {
    let versions_seen = every_order(|| {
        let accepted = Arc::new(AtomicU64::new(1));
        let by_feed = accepted.clone();
        let notice = async move |ledger: LedgerHandle| {
            let ahead = accepted.load(Ordering::SeqCst);
            let impact = ledger.interrupt(vec![("a".to_owned(), NoticeKind::SpotInterruption)]).await;
            assert_eq!(impact.affected[0].claim.meta.version.0, ahead, "the notice queued behind the relist");
            ahead
        };
        race(|ledger| relist(ledger, by_feed), notice)
    });
    assert_eq!(versions_seen, [1, 2, 3].into());
}

#[test]
fn r23_an_actor_that_awaits_news_holds_no_room_and_so_never_blocks_that_news() {
    let lifecycle = async |ledger: LedgerHandle| {
        let mut deliveries = 1;
        while !ledger.changed_hosts().await.contains(&host("b")) {
            deliveries += 1;
        }
        deliveries
    };
    let feed = async |ledger: LedgerHandle| ledger.observe(claim("b", 2)).await;
    // The news of `a` is there from the start, and that of `b` comes with it or after it.
    assert_eq!(every_order(move || race(feed, lifecycle)), [1, 2].into());
}
