//! Reads a request, and writes a reply that fits the way back.

use hickory_proto::op::{
    Edns, Header, Message, MessageType, Metadata, OpCode, Query, ResponseCode, emit_message_parts,
};
use hickory_proto::rr::Record;
use hickory_proto::serialize::binary::{BinDecodable, BinDecoder, BinEncoder};

/// Passes any path without being fragmented.
const MAX_UDP_BYTES: u16 = 1232;
const PLAIN_UDP_BYTES: u16 = 512;

/// An OPT record and a signature. The decoder sets room aside for as many records as a header claims.
const MAX_EXTRA_RECORDS: u16 = 2;

/// The flag `TC`, in the third byte.
const TRUNCATED: u8 = 0b10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Udp,
    Tcp,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub(super) metadata: Metadata,
    /// `None` if the request is malformed.
    pub(super) query: Option<Query>,
    pub(super) edns: Option<Edns>,
    pub(super) transport: Transport,
    /// Whether other names are looked up for this client.
    pub(super) may_recurse: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reply {
    pub(super) code: ResponseCode,
    pub(super) is_authoritative: bool,
    pub(super) answers: Vec<Record>,
    pub(super) authorities: Vec<Record>,
    pub(super) additionals: Vec<Record>,
}

impl From<ResponseCode> for Reply {
    fn from(code: ResponseCode) -> Self {
        Self { code, ..Self::default() }
    }
}

impl Request {
    /// `None` for what must get no reply: a scrap, or a reply, which could start an endless exchange.
    pub fn read(bytes: &[u8], transport: Transport, may_recurse: bool) -> Option<Self> {
        let Header { metadata, counts } = Header::read(&mut BinDecoder::new(bytes)).ok()?;
        if metadata.message_type != MessageType::Query {
            return None;
        }
        let records = counts.answers.saturating_add(counts.authorities).saturating_add(counts.additionals);
        let message = (counts.queries == 1 && records <= MAX_EXTRA_RECORDS).then(|| Message::from_vec(bytes).ok());
        let (query, edns) = message.flatten().map(|mut it| (it.queries.pop(), it.edns)).unwrap_or_default();
        Some(Self { metadata, query, edns, transport, may_recurse })
    }

    /// The question, or why there is none to answer.
    pub(super) fn question(&self) -> Result<&Query, ResponseCode> {
        match &self.query {
            _ if self.metadata.op_code != OpCode::Query => Err(ResponseCode::NotImp),
            _ if self.edns.as_ref().is_some_and(|edns| edns.version() > 0) => Err(ResponseCode::BADVERS),
            query => query.as_ref().ok_or(ResponseCode::FormErr),
        }
    }

    /// The longest reply that the client takes.
    pub(super) fn capacity(&self) -> u16 {
        match self.transport {
            Transport::Tcp => u16::MAX,
            Transport::Udp => self.edns.as_ref().map_or(0, Edns::max_payload).max(PLAIN_UDP_BYTES),
        }
    }

    /// The longest reply that is made for it here.
    pub(super) fn room(&self) -> u16 {
        if self.transport == Transport::Udp { self.capacity().min(MAX_UDP_BYTES) } else { self.capacity() }
    }

    /// With as many records as fit.
    pub fn encode(&self, reply: &Reply) -> Vec<u8> {
        self.try_encode(reply).or_else(|| self.try_encode(&ResponseCode::ServFail.into())).unwrap_or_default()
    }

    fn try_encode(&self, reply: &Reply) -> Option<Vec<u8>> {
        let mut metadata = Metadata::response_from_request(&self.metadata);
        metadata.response_code = reply.code;
        metadata.authoritative = reply.is_authoritative;
        metadata.recursion_available = self.may_recurse;
        let edns = self.edns.as_ref().map(|asked| {
            let mut edns = Edns::new();
            edns.set_max_payload(MAX_UDP_BYTES).set_dnssec_ok(asked.flags().dnssec_ok);
            edns
        });
        let mut bytes = Vec::with_capacity(PLAIN_UDP_BYTES.into());
        let mut encoder = BinEncoder::new(&mut bytes);
        encoder.set_max_size(self.room());
        let written = emit_message_parts(
            &metadata,
            &mut self.query.iter(),
            &mut reply.answers.iter(),
            &mut reply.authorities.iter(),
            &mut reply.additionals.iter(),
            edns.as_ref(),
            None,
            &mut encoder,
        );
        let (counts, length) = (written.ok()?.counts, encoder.offset());
        bytes.truncate(length);
        // A reply that lacks only additional records is whole (RFC 2181, section 9), and nothing holds more than TCP.
        if usize::from(counts.answers) == reply.answers.len() || self.transport == Transport::Tcp {
            *bytes.get_mut(2)? &= !TRUNCATED;
        }
        Some(bytes)
    }
}

pub(super) fn is_truncated(message: &[u8]) -> bool {
    message.get(2).is_some_and(|flags| flags & TRUNCATED != 0)
}

pub(super) fn truncated(mut message: Vec<u8>) -> Vec<u8> {
    message.get_mut(2).into_iter().for_each(|flags| *flags |= TRUNCATED);
    message
}

/// The header of a reply, if that has this ID and is to this question.
pub(super) fn header_if_reply(bytes: &[u8], id: u16, query: &Query) -> Option<Header> {
    let mut decoder = BinDecoder::new(bytes);
    let header = Header::read(&mut decoder).ok()?;
    let is_to_question = match header.counts.queries {
        // A server that cannot read a request cannot repeat its question.
        0 => !matches!(header.metadata.response_code, ResponseCode::NoError | ResponseCode::NXDomain),
        count => count == 1 && Query::read(&mut decoder).is_ok_and(|repeated| repeated == *query),
    };
    let is_reply = header.metadata.id == id && header.metadata.message_type == MessageType::Response;
    (is_reply && is_to_question).then_some(header)
}

pub(super) fn with_id(mut message: Vec<u8>, id: u16) -> Vec<u8> {
    if let Some(field) = message.first_chunk_mut() {
        *field = id.to_be_bytes();
    }
    message
}

/// As it travels over TCP, after its length.
pub(super) fn framed(message: &[u8]) -> Vec<u8> {
    [&u16::try_from(message.len()).unwrap_or(u16::MAX).to_be_bytes(), message].concat()
}

pub(super) async fn read_framed(stream: &mut (impl tokio::io::AsyncReadExt + Unpin)) -> std::io::Result<Vec<u8>> {
    let mut message = vec![0; stream.read_u16().await?.into()];
    stream.read_exact(&mut message).await?;
    Ok(message)
}
