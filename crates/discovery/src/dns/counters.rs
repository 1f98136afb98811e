//! How many requests there have been, by what became of them.

use std::sync::atomic::{AtomicU64, Ordering};

use hickory_proto::op::ResponseCode;

use super::message::Reply;

#[derive(Debug, Clone, Copy)]
pub(super) enum Outcome {
    Answered,
    NoData,
    NxDomain,
    Forwarded,
    Refused,
    Failed,
    Malformed,
}

/// In the order of [`Outcome`].
const NAMES: [&str; 7] = ["answered", "no_data", "nxdomain", "forwarded", "refused", "failed", "malformed"];

#[derive(Debug, Default)]
pub struct Counters([AtomicU64; NAMES.len()]);

impl Counters {
    pub(super) fn add(&self, outcome: Outcome) {
        self.0[outcome as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub fn totals(&self) -> impl Iterator<Item = (&'static str, u64)> {
        NAMES.into_iter().zip(&self.0).map(|(name, count)| (name, count.load(Ordering::Relaxed)))
    }
}

impl From<&Reply> for Outcome {
    fn from(reply: &Reply) -> Self {
        match reply.code {
            ResponseCode::NoError if reply.answers.is_empty() => Self::NoData,
            ResponseCode::NoError => Self::Answered,
            ResponseCode::NXDomain => Self::NxDomain,
            ResponseCode::Refused => Self::Refused,
            ResponseCode::ServFail => Self::Failed,
            _ => Self::Malformed,
        }
    }
}
