//! One identifier type for each kind of object.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! ids {
    ($($(#[$meta:meta])* $name:ident),+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name(pub Uuid);

        impl $name {
            /// The eight characters by which people know it.
            pub fn short(self) -> String {
                format!("{:08x}", self.0.as_fields().0)
            }
        }

        /// The order of the bytes, but without a call to compare them: every look-up in the state comes here.
        impl Ord for $name {
            #[inline]
            fn cmp(&self, other: &Self) -> Ordering {
                u128::from_be_bytes(*self.0.as_bytes()).cmp(&u128::from_be_bytes(*other.0.as_bytes()))
            }
        }

        impl PartialOrd for $name {
            #[inline]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl From<u128> for $name {
            fn from(bits: u128) -> Self {
                Self(Uuid::from_u128(bits))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    )+};
}

ids!(AccessorId, AllocId, DeploymentId, EvalId, KeyId, NodeId, RoleId);

/// Known only to a node and the servers, so that no other machine can speak under its ID. It cannot be printed.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeSecret(pub Uuid);

impl From<u128> for NodeSecret {
    fn from(bits: u128) -> Self {
        Self(Uuid::from_u128(bits))
    }
}

impl fmt::Debug for NodeSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NodeSecret(..)")
    }
}

pub const DEFAULT_NAMESPACE: &str = "default";

/// A job's identity. Ordered by namespace, then ID.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobKey {
    pub namespace: Arc<str>,
    pub id: Arc<str>,
}

impl JobKey {
    pub fn new(namespace: &str, id: &str) -> Self {
        Self { namespace: namespace.into(), id: id.into() }
    }
}

impl fmt::Display for JobKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.id)?;
        if &*self.namespace != DEFAULT_NAMESPACE {
            write!(f, " in namespace {:?}", self.namespace)?;
        }
        Ok(())
    }
}
