use std::num::NonZeroU32;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    pub per_second: NonZeroU32,
    /// Requests that may go at once after a quiet time.
    pub burst: NonZeroU32,
}

/// A token bucket, kept as the time at which it will be full again.
pub(crate) struct Limiter {
    interval: Duration,
    /// How far ahead that time may be while a token is left.
    credit: Duration,
    full_at: Mutex<Instant>,
}

impl Limiter {
    pub fn new(limit: RateLimit) -> Self {
        let interval = Duration::from_secs(1) / limit.per_second.get();
        Self { interval, credit: interval * (limit.burst.get() - 1), full_at: Mutex::new(Instant::now()) }
    }

    /// Callers go in the order that they came, and one that gives up takes no token.
    pub async fn admit(&self) {
        let mut full_at = self.full_at.lock().await;
        let wait = full_at.saturating_duration_since(Instant::now()).saturating_sub(self.credit);
        if !wait.is_zero() {
            tokio::time::sleep(wait).await;
        }
        *full_at = Instant::now().max(*full_at) + self.interval;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn admission_millis(limiter: &Limiter, requests: usize) -> Vec<u128> {
        let start = Instant::now();
        let request = async |_| {
            limiter.admit().await;
            start.elapsed().as_millis()
        };
        futures::future::join_all((0..requests).map(request)).await
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_a_long_rest_earns_no_more_than_another() {
        let limiter = Limiter::new(RateLimit { per_second: 10.try_into().unwrap(), burst: 3.try_into().unwrap() });
        assert_eq!(admission_millis(&limiter, 5).await, [0, 0, 0, 100, 200]);
        tokio::time::sleep(Duration::from_secs(60)).await;
        assert_eq!(admission_millis(&limiter, 5).await, [0, 0, 0, 100, 200]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_caller_that_gives_up_delays_nobody() {
        let limiter = Limiter::new(RateLimit { per_second: NonZeroU32::MIN, burst: NonZeroU32::MIN });
        limiter.admit().await;
        tokio::time::timeout(Duration::from_millis(400), limiter.admit()).await.unwrap_err();
        assert_eq!(admission_millis(&limiter, 1).await, [600]);
    }
}
