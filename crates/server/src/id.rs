//! A server's ID as operators see it: a UUID, as in Nomad.

use uuid::Uuid;

pub fn id_text(id: u64) -> String {
    Uuid::from_u128(id.into()).to_string()
}

pub fn parse_id(text: &str) -> Option<u64> {
    Uuid::parse_str(text.trim()).ok()?.as_u128().try_into().ok()
}
