//! Calls that are meant for one server of one cluster, whoever has its address by now.

use std::sync::Arc;

use model::calls::Call;
use rpc::{Lane, Link};
use serde::{Deserialize, Serialize};

use super::pledge::Pledge;
use super::{ClusterId, Directory};
use crate::raft::ServerId;

#[derive(Serialize, Deserialize)]
pub(crate) struct Letter<C> {
    cluster: Option<ClusterId>,
    to: ServerId,
    call: C,
}

impl<C: Call> Call for Letter<C> {
    const NAME: &'static str = C::NAME;
    type Reply = Result<C::Reply, String>;
}

#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) link: Link,
    pub(crate) id: ServerId,
    pub(super) cluster: Option<ClusterId>,
}

impl Peer {
    pub(crate) fn letter<C>(&self, call: C) -> Letter<C> {
        Letter { cluster: self.cluster, to: self.id, call }
    }

    pub(crate) async fn call<C: Call>(&self, lane: Lane, call: C) -> Result<C::Reply, rpc::Error> {
        self.link.call(lane, &self.letter(call)).await?.map_err(rpc::Error::Refused)
    }
}

impl Directory {
    /// Like [`rpc::Routes::on`], for calls that come in a [`Letter`].
    pub(crate) fn on<C: Call, F>(
        self: &Arc<Self>,
        routes: rpc::Routes,
        handle: impl Fn(C) -> F + Send + Sync + 'static,
    ) -> rpc::Routes
    where
        F: Future<Output = C::Reply> + Send,
    {
        let shared = Arc::new((self.clone(), handle));
        routes.on(move |letter: Letter<C>| {
            let shared = shared.clone();
            async move {
                let call = shared.0.open(letter).await?;
                Ok((shared.1)(call).await)
            }
        })
    }

    /// A server that has lost its pledge takes that of the cluster which knows its ID.
    pub(crate) async fn open<C>(&self, Letter { cluster, to, call }: Letter<C>) -> Result<C, String> {
        if to != self.id {
            return Err("another server has that address now".into());
        }
        if let (None, Some(cluster)) = (self.pledges.cluster(), cluster) {
            self.pledges.make(Pledge::to(cluster)).await.map_err(|error| error.to_string())?;
        }
        if self.pledges.cluster() == cluster { Ok(call) } else { Err("it belongs to another cluster".into()) }
    }
}
