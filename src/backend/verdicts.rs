//! A browser judges each call some time after it, once the page has yielded. These are the verdicts still to come.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use super::Handle;
use crate::Error;
use crate::gpu::lock;

/// Natively this is false, and no code that it guards is linked.
pub(crate) const ARE_LATE: bool = cfg!(target_family = "wasm");
/// More than a frame's work leaves waiting.
const CROWD: usize = 768;

#[cfg(not(target_family = "wasm"))]
type Verdict = Pin<Box<dyn Future<Output = Option<Error>> + Send>>;
#[cfg(target_family = "wasm")]
type Verdict = Pin<Box<dyn Future<Output = Option<Error>>>>;

#[derive(Default)]
pub(crate) struct Verdicts {
    state: Mutex<State>,
    listeners: Arc<Listeners>,
}

struct State {
    /// The number of the batch that is being filled.
    batch: u64,
    /// In the order of the calls, each with its batch and the object that it made.
    waiting: VecDeque<(u64, Option<Handle>, Verdict)>,
    any_was_bad: bool,
}

impl Default for State {
    fn default() -> Self {
        Self { batch: 1, waiting: VecDeque::new(), any_was_bad: false }
    }
}

/// A verdict keeps one waker, and several reads may wait for it.
#[derive(Default)]
struct Listeners(Mutex<Vec<Waker>>);

impl Wake for Listeners {
    fn wake(self: Arc<Self>) {
        let wakers = std::mem::take(&mut *lock(&self.0));
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl Verdicts {
    pub fn begin_batch(&self, number: u64) {
        lock(&self.state).batch = number;
    }

    pub fn expect(&self, made: Option<Handle>, verdict: Verdict) {
        let state = &mut *lock(&self.state);
        state.waiting.push_back((state.batch, made, verdict));
    }

    /// Whether many are waiting, and every object that has been judged is sound.
    pub fn can_be_spared(&self) -> bool {
        let state = lock(&self.state);
        state.waiting.len() >= CROWD && !state.any_was_bad
    }

    /// Drops the verdicts that are in, up to the first bad one. Gives that, with its batch.
    pub fn next_error(&self) -> Option<(u64, Error)> {
        let (state, waker) = (&mut *lock(&self.state), Waker::from(self.listeners.clone()));
        loop {
            let Poll::Ready(verdict) = state.waiting.front_mut()?.2.as_mut().poll(&mut Context::from_waker(&waker))
            else {
                return None;
            };
            let (batch, made, _) = state.waiting.pop_front()?;
            if let Some(error) = verdict {
                state.any_was_bad = true;
                made.iter().for_each(Handle::refuse);
                return Some((batch, error));
            }
        }
    }

    /// Whether [`next_error`](Self::next_error) has got past every call of a batch.
    pub fn are_in(&self, batch: u64) -> bool {
        lock(&self.state).waiting.front().is_none_or(|(first, ..)| *first > batch)
    }

    /// Has `waker` woken when the next one comes in.
    pub fn listen(&self, waker: &Waker) {
        lock(&self.listeners.0).push(waker.clone());
    }
}
