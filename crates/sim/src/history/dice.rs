use std::ops::RangeInclusive;
use std::time::Duration;

/// Every choice that a history makes.
pub(super) struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed).fork())
    }

    pub fn fork(&mut self) -> Self {
        Self(self.0.fork())
    }

    pub fn percent(&mut self, chance: u64) -> bool {
        self.0.u64(..100) < chance
    }

    pub fn number(&mut self, range: RangeInclusive<u64>) -> u64 {
        self.0.u64(range)
    }

    /// To the millisecond.
    pub fn seconds(&mut self, range: RangeInclusive<u64>) -> Duration {
        Duration::from_millis(self.0.u64(range.start() * 1000..=range.end() * 1000))
    }

    pub fn one_of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        const { assert!(N > 0) };
        choices[self.number(0..=N as u64 - 1) as usize]
    }

    pub fn any<T>(&mut self, choices: impl IntoIterator<Item = T>) -> Option<T> {
        let mut choices: Vec<_> = choices.into_iter().collect();
        let last = choices.len().checked_sub(1)?;
        Some(choices.swap_remove(self.number(0..=last as u64) as usize))
    }
}
