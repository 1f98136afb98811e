//! Reads a request's body, within its own limit and one for all bodies together.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::{Error, Result};

const BUDGET_BYTES: usize = 256 << 20;
/// So much of each body is not counted, so that ordinary requests pass while large ones are refused.
const FREE_BYTES: usize = 64 << 10;
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

/// The bytes that bodies may still take.
#[derive(Clone)]
pub struct Budget(Arc<Semaphore>);

impl Default for Budget {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(BUDGET_BYTES)))
    }
}

/// Keeps what it has read charged to the budget until it is dropped.
pub struct Upload {
    unread: Option<Body>,
    charge: Option<OwnedSemaphorePermit>,
}

impl Upload {
    pub fn new(body: Body) -> Self {
        Self { unread: (!body.is_end_stream()).then_some(body), charge: None }
    }

    /// Whether reading it could draw on the budget.
    pub fn may_be_large(&self) -> bool {
        self.unread.as_ref().is_some_and(|body| body.size_hint().upper().is_none_or(|most| most > FREE_BYTES as u64))
    }

    pub fn into_stream(mut self) -> Body {
        self.unread.take().unwrap_or_default()
    }

    pub async fn read(&mut self, limit: usize, budget: &Budget) -> Result<Bytes> {
        tokio::time::timeout(READ_TIMEOUT, self.collect(limit, budget)).await.map_err(|_| Error::SlowBody)?
    }

    async fn collect(&mut self, limit: usize, budget: &Budget) -> Result<Bytes> {
        let mut whole = Vec::new();
        while let Some(body) = &mut self.unread {
            if body.size_hint().lower().saturating_add(whole.len() as u64) > limit as u64 {
                return Err(Error::TooLarge { limit });
            }
            match body.frame().await {
                None => self.unread = None,
                Some(Err(error)) => return Err(Error::invalid(format!("cannot read the request body: {error}"))),
                Some(Ok(frame)) => whole.extend_from_slice(&frame.into_data().unwrap_or_default()),
            }
            self.charge_up_to(whole.len().saturating_sub(FREE_BYTES), budget).ok_or(Error::Busy)?;
        }
        Ok(whole.into())
    }

    fn charge_up_to(&mut self, bytes: usize, budget: &Budget) -> Option<()> {
        let due = bytes - self.charge.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let more = budget.0.clone().try_acquire_many_owned(due.try_into().ok()?).ok()?;
        match &mut self.charge {
            Some(charge) => charge.merge(more),
            None => self.charge = Some(more),
        }
        Some(())
    }
}

/// Most clients send everything before they read, and would see a broken pipe in place of a refusal.
impl Drop for Upload {
    fn drop(&mut self) {
        if let (Some(mut body), Ok(runtime)) = (self.unread.take(), tokio::runtime::Handle::try_current()) {
            let discard = async move { while let Some(Ok(_)) = body.frame().await {} };
            runtime.spawn(tokio::time::timeout(DISCARD_TIMEOUT, discard));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_bodies_share_a_budget_and_small_ones_always_pass() {
        let budget = Budget(Arc::new(Semaphore::new(10)));
        let read = async |bytes| {
            let mut upload = Upload::new(vec![0; bytes].into());
            upload.read(usize::MAX, &budget).await.map(|_| upload)
        };
        let held = read(FREE_BYTES + 10).await.unwrap();
        assert!(matches!(read(FREE_BYTES + 1).await, Err(Error::Busy)));
        assert!(read(FREE_BYTES).await.is_ok());
        drop(held);
        assert!(read(FREE_BYTES + 10).await.is_ok());
    }
}
