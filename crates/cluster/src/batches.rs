//! Reads a trickle of watch events in batches. Waking for each event costs more than the event does.

use std::time::Duration;

use futures::stream::{self, Fuse};
use futures::{Stream, StreamExt};
use tokio::time::timeout;

/// A watch that is silent for this long has no backlog.
const SILENCE: Duration = Duration::from_millis(1);
const SHORTEST_REST: Duration = Duration::from_millis(100);
const GROWTH: Duration = Duration::from_millis(20);
/// Well under the default `BATCH_IDLE_DURATION`, so that a rest does not pass for the end of a scale-up.
const LONGEST_REST: Duration = Duration::from_millis(500);
/// Waiting for more gains little, and the API server ends a watch whose buffers fill.
const FULL_BATCH: usize = 100;

struct Batches<S, F> {
    items: Fuse<S>,
    sleep: F,
    rest: Duration,
    is_caught_up: bool,
}

impl<S: Stream + Unpin, F: Fn(Duration) -> R, R: Future> Batches<S, F> {
    /// `None` if there is no backlog.
    async fn waiting(&mut self) -> Option<S::Item> {
        timeout(SILENCE, self.items.next()).await.ok().flatten()
    }

    async fn next(&mut self) -> Option<Vec<S::Item>> {
        if self.is_caught_up && !self.items.is_done() {
            (self.sleep)(self.rest).await;
            self.rest = (self.rest + GROWTH).min(LONGEST_REST);
        }
        let mut batch = Vec::from_iter(self.waiting().await);
        if batch.is_empty() {
            self.rest = SHORTEST_REST;
            batch.push(self.items.next().await?);
        }
        while batch.len() < FULL_BATCH
            && let Some(item) = self.waiting().await
        {
            batch.push(item);
        }
        self.is_caught_up = batch.len() < FULL_BATCH;
        if !self.is_caught_up {
            self.rest = (self.rest / 2).max(SHORTEST_REST);
        }
        Some(batch)
    }
}

/// Rests whenever it has caught up, and longer the longer the trickle lasts. It takes no rest in the middle of a
/// backlog, and none before the first item after a quiet time.
pub(crate) fn in_batches<S: Stream + Unpin, R: Future>(
    items: S,
    sleep: impl Fn(Duration) -> R,
) -> impl Stream<Item = Vec<S::Item>> {
    let batches = Batches { items: items.fuse(), sleep, rest: SHORTEST_REST, is_caught_up: false };
    stream::unfold(batches, |mut batches| async { Some((batches.next().await?, batches)) })
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep, sleep_until};

    use super::*;

    /// All in milliseconds.
    async fn read_at(arrivals: impl Iterator<Item = u64> + Send) -> Vec<u64> {
        let start = Instant::now();
        let items = stream::iter(arrivals).then(|millis| sleep_until(start + Duration::from_millis(millis)));
        in_batches(items.boxed(), sleep)
            .flat_map(stream::iter)
            .map(|()| start.elapsed().as_millis() as u64)
            .collect()
            .await
    }

    async fn longest_wait(arrivals: impl Iterator<Item = u64> + Clone + Send, from: u64) -> Option<u64> {
        let waits = arrivals.clone().zip(read_at(arrivals).await).filter(|(came, _)| *came >= from);
        waits.map(|(came, read)| read - came).max()
    }

    #[tokio::test(start_paused = true)]
    async fn a_trickle_comes_in_batches_and_neither_a_backlog_nor_a_lone_event_waits() {
        let arrivals = [0, 0, 0, 20, 50, 90, 150, 900];
        assert_eq!(read_at(arrivals.into_iter()).await, [1, 1, 1, 102, 102, 102, 223, 900]);
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_slow_and_lasting_trickle_earns_the_longest_rest() {
        let minute = |gap| (0..60_000).step_by(gap);
        assert!((490..=502).contains(&longest_wait(minute(10), 0).await.unwrap()));
        assert!(longest_wait(minute(3), 0).await.unwrap() <= 340);
        assert_eq!(longest_wait(minute(10).chain([70_000, 70_010]), 70_000).await, Some(91));
        assert_eq!(longest_wait(std::iter::repeat_n(0, 10 * FULL_BATCH + 1), 0).await, Some(0));
    }
}
