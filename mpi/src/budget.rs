//! Process-wide limits on the resources that the runtime retains between calls.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A counter that all threads share and that never exceeds its limit.
pub struct Budget {
    used: AtomicUsize,
    limit: usize,
}

impl Budget {
    pub const fn new(limit: usize) -> Self {
        Self { used: AtomicUsize::new(0), limit }
    }

    /// Adds `amount` to the counter if the sum is within the limit, and returns whether it did.
    pub fn try_acquire(&self, amount: usize) -> bool {
        self.used.try_update(Relaxed, Relaxed, |used| Some(used + amount).filter(|&sum| sum <= self.limit)).is_ok()
    }

    /// Subtracts an amount that was acquired earlier.
    pub fn release(&self, amount: usize) {
        self.used.fetch_sub(amount, Relaxed);
    }

    /// Like [`Self::try_acquire`], but the amount is released when the result is dropped.
    pub fn try_reserve(&'static self, amount: usize) -> Option<Reservation> {
        self.try_acquire(amount).then(|| Reservation { budget: self, amount })
    }
}

/// A share of a [`Budget`], which is released on drop.
pub struct Reservation {
    budget: &'static Budget,
    amount: usize,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.release(self.amount);
    }
}
