//! Shares a short step among the workers of the pool that have nothing else to do.
//!
//! rayon's own joins do not suit a step of some microseconds that is taken a million times. Its workers fall asleep between
//! two steps, a part goes to another core's cache each time, and a worker that waits for a part starts any other job
//! meanwhile, which may hold up its own task for hours. Here the caller invites others, does whatever they have not
//! begun, and takes no job while they finish.

use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rayon::{Scope, Yield};

/// The nanoseconds of work that repay handing a part to another core.
const LEAST: usize = 10_000;
/// How long a worker stays awake for a part, or for the end of one. Waking it would take a good share of that.
const AWAKE: Duration = Duration::from_micros(200);
/// While nobody comes, only the first few steps of each round are cut, since parts use the caches a little less well.
const TRIES: usize = 16;
const ROUND: usize = 256;

thread_local! {
    /// How many workers have lately shared this thread's steps, itself included.
    static HANDS: Cell<usize> = const { Cell::new(1) };
    /// How many steps were worth cutting since one was last shared.
    static ALONE: Cell<usize> = const { Cell::new(0) };
}

/// Into how many parts to cut about so many nanoseconds of work. It changes with the load, so no result may depend on it.
pub(crate) fn parts(nanoseconds: usize) -> usize {
    if nanoseconds < 2 * LEAST
        || rayon::current_thread_index().is_none()
        || ALONE.replace(ALONE.get() + 1) % ROUND >= TRIES
    {
        return 1;
    }
    // Spare parts find out whether more workers have become idle.
    (nanoseconds / LEAST).min(2 * HANDS.get()).min(rayon::current_num_threads())
}

/// Does every part, here or on an idle worker. `work` may call this again, but nothing else that waits in rayon.
pub(crate) fn share<T: Send>(parts: impl IntoIterator<Item = T>, work: impl Fn(T) + Sync) {
    let parts: Vec<_> = parts.into_iter().map(|part| Mutex::new(Some(part))).collect();
    share_numbers(parts.len(), &|number| {
        let part = crate::lock(&parts[number]).take();
        part.map(&work).is_some()
    });
}

/// Shares the parts only if they are together long enough to repay it.
pub(crate) fn share_if<T: Send>(is_long: bool, parts: impl IntoIterator<Item = T>, work: impl Fn(T) + Sync) {
    if is_long { share(parts, work) } else { parts.into_iter().for_each(work) }
}

fn share_numbers(count: usize, attempt: &(dyn Fn(usize) -> bool + Sync)) {
    let threads = rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads());
    if threads.min(count) < 2 {
        return (0..count).for_each(|number| _ = attempt(number));
    }
    let step = Step { count, threads, attempt, invited: AtomicUsize::new(0), hands: AtomicUsize::new(0) };
    rayon::in_place_scope(|scope| {
        step.attend(scope, threads.min(count) - 1);
        step.await_guests();
    });
    let hands = step.hands.into_inner().max(1);
    HANDS.set(if hands < count { hands } else { hands.max(HANDS.get()) });
    if hands > 1 {
        ALONE.set(0);
    }
}

/// [Shares](share) the parts, and gives their results in order.
pub(crate) fn map<T: Send, U: Send>(parts: impl IntoIterator<Item = T>, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    let mut slots: Vec<_> = parts.into_iter().map(|part| (Some(part), None)).collect();
    share(&mut slots, |(part, result)| *result = part.take().map(&work));
    slots.into_iter().filter_map(|(_, result)| result).collect()
}

struct Step<'a> {
    count: usize,
    threads: usize,
    /// Does a part, unless somebody has taken it.
    attempt: &'a (dyn Fn(usize) -> bool + Sync),
    /// The invitations that are open, or whose guests are at work.
    invited: AtomicUsize,
    /// The workers that have done a part.
    hands: AtomicUsize,
}

impl Step<'_> {
    /// Invites so many more workers, in two groups that each invite their own, and does parts until none is left.
    fn attend<'s>(&'s self, scope: &Scope<'s>, guests: usize) {
        let me = rayon::current_thread_index().unwrap_or(0);
        let groups = [guests.div_ceil(2), guests / 2].into_iter().filter(|&group| group > 0);
        for group in groups.clone() {
            let invitation = Invitation::new(&self.invited);
            scope.spawn(move |scope| {
                if let Some(guest) = rayon::current_thread_index().filter(|&guest| guest != me) {
                    self.attend(scope, group - 1);
                    rayon::spawn(move || linger(guest));
                }
                drop(invitation);
            });
        }
        // A worker starts at the same place in every step, where its cache is warm, and ends at the others' last parts.
        let part = |offset: usize| (me * self.count / self.threads + offset) % self.count;
        let own = (0..self.count).take_while(|&offset| (self.attempt)(part(offset))).count();
        let others = (own + 1..self.count).rev().filter(|&offset| (self.attempt)(part(offset))).count();
        self.hands.fetch_add(usize::from(own + others > 0), Ordering::Relaxed);
        // This withdraws the open invitations, and can start no older job, since thieves take the oldest first.
        groups.for_each(|_| _ = rayon::yield_local());
    }

    fn await_guests(&self) {
        let start = Instant::now();
        while self.invited.load(Ordering::Acquire) > 0 {
            // A guest that is this late may be waiting for a core.
            if start.elapsed() < AWAKE { std::hint::spin_loop() } else { std::thread::sleep(AWAKE / 4) }
        }
        // rayon learns of a guest's end some instructions later, and until then would look for another job.
        (0..8 * usize::from(self.hands.load(Ordering::Relaxed) > 1)).for_each(|_| std::hint::spin_loop());
    }
}

/// Counts as open until it is dropped, even by a panic.
struct Invitation<'a>(&'a AtomicUsize);

impl<'a> Invitation<'a> {
    fn new(open: &'a AtomicUsize) -> Self {
        open.fetch_add(1, Ordering::Relaxed);
        Self(open)
    }
}

impl Drop for Invitation<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Release);
    }
}

/// Keeps a guest awake until its next job, of whatever kind.
fn linger(guest: usize) {
    let start = Instant::now();
    while rayon::current_thread_index() == Some(guest)
        && start.elapsed() < AWAKE
        && rayon::yield_now() == Some(Yield::Idle)
    {
        std::hint::spin_loop();
    }
}

/// What `work` gives in a pool of so many threads.
#[cfg(test)]
pub(crate) fn in_pool<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::AtomicBool;

    use super::*;

    #[test]
    fn each_part_is_done_once_however_the_steps_nest() {
        for (threads, count) in itertools::iproduct!([1, 2, 5], [0, 1, 2, 3, 17]) {
            let mut done = vec![[0; 3]; count];
            in_pool(threads, || (0..20).for_each(|_| share(&mut done, |row| share(row, |times| *times += 1))));
            assert_eq!(done, vec![[20; 3]; count]);
        }
    }

    #[test]
    fn every_idle_worker_comes_and_the_next_step_is_cut_for_them() {
        let all = Barrier::new(5);
        let cuts = in_pool(5, || {
            let before = parts(usize::MAX);
            share(0..5, |_| _ = all.wait());
            [before, parts(usize::MAX), parts(3 * LEAST), parts(LEAST)]
        });
        assert_eq!(cuts, [2, 5, 3, 1]);
    }

    #[test]
    fn steps_that_nobody_shares_are_seldom_cut_until_somebody_does() {
        let both = Barrier::new(2);
        in_pool(2, || {
            let cut = |steps| (0..steps).filter(|_| parts(usize::MAX) > 1).count();
            assert_eq!([cut(ROUND), cut(ROUND / 2), cut(1)], [TRIES, TRIES, 0]);
            share(0..2, |_| _ = both.wait());
            assert_eq!(cut(1), 1);
        });
    }

    #[test]
    fn a_step_waits_for_no_busy_worker_and_starts_no_job_that_is_queued() {
        let (both, started) = (Barrier::new(2), AtomicBool::new(false));
        in_pool(2, || {
            rayon::scope(|scope| {
                scope.spawn(|_| (0..2).for_each(|_| _ = both.wait()));
                both.wait();
                scope.spawn(|_| started.store(true, Ordering::Relaxed));
                share(0..4, |_| ());
                let was_started = started.load(Ordering::Relaxed);
                both.wait();
                assert!(!was_started);
            });
        });
    }

    #[test]
    fn a_caller_that_waits_for_its_guest_starts_no_other_job() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let (both, (sender, started)) = (Barrier::new(2), std::sync::mpsc::channel());
        let started = Mutex::new(started);
        pool.install(|| {
            let caller = rayon::current_thread_index();
            share(0..2, |_| {
                both.wait();
                if rayon::current_thread_index() != caller {
                    let sender = sender.clone();
                    pool.spawn(move || _ = sender.send(()));
                    assert!(started.lock().unwrap().recv_timeout(Duration::from_millis(50)).is_err());
                }
            });
        });
    }

    #[test]
    #[should_panic = "a guest's"]
    fn a_guests_panic_reaches_the_caller() {
        let both = Barrier::new(2);
        in_pool(2, || {
            let caller = rayon::current_thread_index();
            share(0..2, |_| {
                both.wait();
                assert!(rayon::current_thread_index() == caller, "a guest's");
            });
        });
    }
}
