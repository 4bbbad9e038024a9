//! Keeps calls within one of EC2's token buckets, and makes all callers back off together when EC2 throttles one.

use std::cell::RefCell;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::after;
use tokio::sync::Mutex;

use crate::Clock;
use crate::clock::Backoff;
use crate::ports::{CloudError, CloudFailure};

const PAUSE: Backoff = Backoff::seconds(1, 16);
const TRIES: u32 = 3;

struct Bucket {
    /// The time that one token takes to come back.
    refill: Duration,
    /// The time that all but one take.
    slack: Duration,
    full_at: Timestamp,
    paused_until: Timestamp,
    pauses: u32,
    random: fastrand::Rng,
}

impl Bucket {
    /// Takes a token, or says when there will be one.
    fn take(&mut self, now: Timestamp) -> Result<(), Timestamp> {
        let next = self.full_at.checked_sub(self.slack).unwrap_or(Timestamp::MIN);
        if now < next {
            return Err(next);
        }
        self.full_at = after(self.full_at.max(now), self.refill);
        Ok(())
    }

    /// Other clients have emptied EC2's bucket. Calls that were sent together fail together, and count once.
    fn throttled(&mut self, now: Timestamp) {
        if now >= self.paused_until {
            self.paused_until = after(now, PAUSE.wait(self.pauses).mul_f64(0.5 + self.random.f64() / 2.0));
            self.pauses = self.pauses.saturating_add(1);
            self.full_at = self.full_at.max(after(self.paused_until, self.slack));
        }
    }
}

pub(super) struct Pacer {
    clock: Clock,
    bucket: RefCell<Bucket>,
    /// Callers pass in the order that they came.
    queue: Mutex<()>,
}

impl Pacer {
    pub fn new(burst: u32, per_second: u32, clock: Clock, seed: u64) -> Self {
        let refill = Duration::from_secs(1) / per_second;
        let bucket = Bucket {
            refill,
            slack: refill * (burst - 1),
            full_at: Timestamp::MIN,
            paused_until: Timestamp::MIN,
            pauses: 0,
            random: fastrand::Rng::with_seed(seed),
        };
        Self { clock, bucket: RefCell::new(bucket), queue: Mutex::new(()) }
    }

    pub async fn wait_for_token(&self) {
        let _first_in_line = self.queue.lock().await;
        loop {
            let Err(next) = self.bucket.borrow_mut().take(self.clock.now()) else { return };
            tokio::time::sleep(self.clock.until(next)).await;
        }
    }

    /// Makes the call in its turn, and again if it is throttled, a few times at most.
    pub async fn call<T>(&self, call: impl AsyncFn() -> Result<T, CloudError>) -> Result<T, CloudError> {
        self.call_checking(call, |_| false).await
    }

    /// A reply that tells of a throttle pauses all callers too. It is final, so the call is not made again.
    pub async fn call_checking<T>(
        &self,
        call: impl AsyncFn() -> Result<T, CloudError>,
        tells_of_throttle: impl Fn(&T) -> bool,
    ) -> Result<T, CloudError> {
        let mut tries = 1;
        loop {
            self.wait_for_token().await;
            let result = call().await;
            if !result.as_ref().map_or_else(|error| error.failure == CloudFailure::Throttled, &tells_of_throttle) {
                self.bucket.borrow_mut().pauses = 0;
                return result;
            }
            self.bucket.borrow_mut().throttled(self.clock.now());
            if result.is_ok() || tries == TRIES {
                return result;
            }
            tries += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;

    use super::*;

    /// When each call was made, in virtual milliseconds, and how many callers succeeded.
    async fn calls(callers: usize, throttled_calls: usize) -> (Vec<i64>, usize) {
        let clock = Clock::starting_at(Timestamp::UNIX_EPOCH);
        let (pacer, times) = (Pacer::new(3, 5, clock, 1), RefCell::new(Vec::new()));
        let call = async || {
            times.borrow_mut().push(clock.now().as_millisecond());
            let is_throttled = times.borrow().len() <= throttled_calls;
            tokio::time::sleep(Duration::from_millis(10)).await;
            if is_throttled {
                Err(CloudError::new(CloudFailure::Throttled, "RequestLimitExceeded", ""))
            } else {
                Ok(())
            }
        };
        let results = join_all((0..callers).map(|_| pacer.call(&call))).await;
        (times.take(), results.iter().filter(|result| result.is_ok()).count())
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_passes_at_once_and_the_rest_at_the_refill_rate() {
        assert_eq!(calls(5, 0).await, (vec![0, 0, 0, 200, 400], 5));
    }

    #[tokio::test(start_paused = true)]
    async fn one_throttle_holds_back_every_caller_once() {
        let (times, succeeded) = calls(4, 3).await;
        assert_eq!((times.len(), succeeded), (7, 4));
        assert!((510..=1011).contains(&times[3]), "{times:?}");
        assert!(times[3..].windows(2).all(|pair| pair[1] - pair[0] >= 199), "{times:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_lasting_throttle_is_given_up_on_after_growing_pauses() {
        let (times, succeeded) = calls(1, usize::MAX).await;
        assert_eq!((times.len(), succeeded), (3, 0));
        assert!(times[2] - times[1] > 1000, "{times:?}");
    }
}
