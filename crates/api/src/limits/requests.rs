//! Counts the requests under way by their kind, so that a flood of one kind leaves room for the others.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::body::{Frame, SizeHint};
use tls::Throttle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{Full, RETRY_AFTER_SECONDS};
use crate::query::Query;
use crate::upload::Upload;

/// Of reads, and of writes. More would only make each one slower.
const MAX_AT_WORK: usize = 2048;
/// For the answers that are made and not yet read. None counts for more than half, so that the largest can be had.
const ANSWER_BYTES: usize = 1 << 30;
/// An answer up to this size is not counted, and a larger one is handed out in such pieces.
const PIECE_BYTES: usize = 64 << 10;
/// A load balancer must not take a busy agent for a dead one.
const NEVER_REFUSED: [&str; 2] = ["/v1/agent/health", "/v1/status/leader"];

pub struct Requests {
    reads: Quota,
    writes: Quota,
    waits: Quota,
    streams: Quota,
    answers: Arc<Semaphore>,
    log: Throttle,
}

struct Quota {
    full: Full,
    free: Arc<Semaphore>,
}

impl Quota {
    fn new(what: &'static str, limit: usize) -> Self {
        Self { full: Full::Requests { what, limit }, free: Arc::new(Semaphore::new(limit)) }
    }

    fn take(&self) -> Result<OwnedSemaphorePermit, Full> {
        self.free.clone().try_acquire_owned().map_err(|_| self.full)
    }
}

impl Requests {
    /// What lasts long can never take all the connections.
    pub fn new(connections: usize) -> Self {
        let at_work = MAX_AT_WORK.min(connections / 2);
        Self {
            reads: Quota::new("reads", at_work),
            writes: Quota::new("writes", at_work),
            waits: Quota::new("blocking queries", connections * 2 / 3),
            streams: Quota::new("streams", connections / 4),
            answers: Arc::new(Semaphore::new(ANSWER_BYTES)),
            log: Throttle::default(),
        }
    }

    pub async fn pass<F: Future<Output = Response>>(
        &self,
        request: Request,
        answer: impl FnOnce(Request) -> F,
    ) -> Response {
        let is_read = request.method() == Method::GET;
        let outcome = match self.quota(&request).map(Quota::take).transpose() {
            // A write has had its effect, so its answer is never refused.
            Ok(_turn) if !is_read => Ok(answer(request).await),
            Ok(_turn) => self.charge(answer(request).await),
            Err(full) => {
                drop(Upload::new(request.into_body()));
                Err(full)
            }
        };
        let mut response = outcome.unwrap_or_else(|full| {
            self.log.warn(format!("refusing requests: {full}"));
            (full.status(), full.to_string()).into_response()
        });
        if matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE) {
            response.headers_mut().entry(header::RETRY_AFTER).or_insert(RETRY_AFTER_SECONDS.into());
        }
        response
    }

    fn quota(&self, request: &Request) -> Option<&Quota> {
        let index = || Query::parse(request.uri().query()?).ok()?.number::<u64>("index").ok()?;
        match *request.method() {
            Method::GET if index().is_some_and(|index| index > 0) => Some(&self.waits),
            Method::GET if NEVER_REFUSED.contains(&request.uri().path()) => None,
            Method::GET => Some(&self.reads),
            _ => Some(&self.writes),
        }
    }

    /// A stream, or a large answer, is counted until it has been read.
    fn charge(&self, response: Response) -> Result<Response, Full> {
        let size = response.body().size_hint().exact().map(|size| size.min(ANSWER_BYTES as u64 / 2) as u32);
        let charge = match size {
            Some(size) if size as usize <= PIECE_BYTES => return Ok(response),
            Some(size) => self.answers.clone().try_acquire_many_owned(size).map_err(|_| Full::Answers)?,
            None => self.streams.take()?,
        };
        Ok(response.map(|body| Body::new(Charged { body, rest: Bytes::new(), _charge: charge })))
    }
}

/// The connection asks for a piece only when it has sent those before, so the charge lasts as long as the memory.
struct Charged {
    body: Body,
    rest: Bytes,
    _charge: OwnedSemaphorePermit,
}

impl HttpBody for Charged {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        if self.rest.is_empty() {
            match ready!(Pin::new(&mut self.body).poll_frame(context)) {
                Some(Ok(frame)) if frame.is_data() => self.rest = frame.into_data().unwrap_or_default(),
                other => return Poll::Ready(other),
            }
        }
        let length = self.rest.len().min(PIECE_BYTES);
        Poll::Ready(Some(Ok(Frame::data(self.rest.split_to(length)))))
    }

    fn size_hint(&self) -> SizeHint {
        let unread = self.body.size_hint().exact();
        unread.map_or_else(SizeHint::new, |size| SizeHint::with_exact(size.saturating_add(self.rest.len() as u64)))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, stream};

    use super::*;

    fn request(line: &str) -> Request {
        let (method, path) = line.split_once(' ').unwrap();
        Request::builder().method(method).uri(path).body(Body::empty()).unwrap()
    }

    async fn ask(requests: &Requests, line: &str, body: Body) -> Response {
        requests.pass(request(line), async |_| Response::new(body)).await
    }

    #[tokio::test]
    async fn one_kind_fills_up_and_the_others_go_on() {
        let kinds = ["GET /v1/jobs?index=7", "GET /v1/jobs?index=0", "PUT /v1/jobs", "GET /v1/agent/health"];
        for (kind, limit) in kinds.into_iter().zip([8, 6, 6]) {
            let requests = Requests::new(12);
            let hold = |_| Box::pin(requests.pass(request(kind), |_| std::future::pending()));
            let mut held: Vec<_> = (0..limit).map(hold).collect();
            assert!(held.iter_mut().all(|request| request.now_or_never().is_none()));
            for other in kinds {
                let response = ask(&requests, other, Body::empty()).await;
                let seen = (response.status().as_u16(), response.headers().contains_key("retry-after"));
                assert_eq!(seen, if other == kind { (429, true) } else { (200, false) }, "{other} beside {kind}");
            }
            held.pop();
            assert_eq!(ask(&requests, kind, Body::empty()).await.status(), 200);
        }
    }

    #[tokio::test]
    async fn streams_and_large_answers_count_until_they_are_read() {
        let requests = Requests { answers: Arc::new(Semaphore::new(3 * PIECE_BYTES)), ..Requests::new(4) };
        let large = || Body::from(vec![7_u8; 2 * PIECE_BYTES + 1]);
        let streamed = || Body::from_stream(stream::iter([Ok::<_, axum::Error>(vec![7_u8; 2 * PIECE_BYTES + 1])]));
        for body in [large as fn() -> Body, streamed] {
            let unread = ask(&requests, "GET /", body()).await;
            assert_eq!(ask(&requests, "GET /", body()).await.status(), 429);
            assert_eq!(ask(&requests, "GET /", "small".into()).await.status(), 200);
            assert_eq!(
                axum::body::to_bytes(unread.into_body(), usize::MAX).await.unwrap(),
                [7; 2 * PIECE_BYTES + 1][..]
            );
            assert_eq!(ask(&requests, "GET /", body()).await.status(), 200);
        }
    }
}
