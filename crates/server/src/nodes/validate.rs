//! What a server requires of a node's messages.

use model::calls::Register;
use model::{ALL_POOL, NodeId, NodeSecret};
use serde::Serialize;

const MAX_NAME_BYTES: usize = 512;
/// Nomad's limit.
const MAX_POOL_NAME_BYTES: usize = 128;
/// With room for a listener on every port.
const MAX_INFO_BYTES: usize = 8 << 20;

pub(super) fn registration(Register { info, secret, region }: &Register, own_region: &str) -> Result<(), String> {
    if region != own_region {
        return Err(format!("the node is in region {region:?}, and this server in {own_region:?}"));
    }
    if info.id == NodeId::default() || *secret == NodeSecret::default() {
        return Err("the node has no ID or no secret".into());
    }
    for (what, name) in [("name", &info.name), ("datacenter", &info.datacenter)] {
        if name.is_empty() || name.len() > MAX_NAME_BYTES {
            return Err(format!("the node's {what} must have 1 to {MAX_NAME_BYTES} bytes"));
        }
    }
    pool(&info.pool)?;
    match encoded_size(info)? {
        ..=MAX_INFO_BYTES => Ok(()),
        size => Err(format!("the node's description has {size} bytes, and the limit is {MAX_INFO_BYTES}")),
    }
}

fn pool(name: &str) -> Result<(), String> {
    if !text::is_name(name, "-_", MAX_POOL_NAME_BYTES) {
        return Err(format!("a node pool's name must have 1 to {MAX_POOL_NAME_BYTES} letters, digits, - or _"));
    }
    if name == ALL_POOL {
        return Err(state::Rejection::NodeInAllPool.to_string());
    }
    Ok(())
}

pub(super) fn encoded_size(value: &impl Serialize) -> Result<usize, String> {
    msgpack::encode(value).map(|bytes| bytes.len()).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(spoil: fn(&mut Register), expected: &str) {
        let mut call = crate::tests::registration(1);
        assert_eq!(registration(&call, "global"), Ok(()));
        spoil(&mut call);
        let refusal = registration(&call, "global").unwrap_err();
        assert!(refusal.contains(expected), "{refusal}");
    }

    #[test]
    fn names_what_is_wrong() {
        check(|call| call.region = "eu".into(), r#"the node is in region "eu", and this server in "global""#);
        check(|call| call.secret = 0.into(), "no secret");
        check(|call| call.info.name.clear(), "name must have 1 to 512 bytes");
        check(|call| call.info.datacenter = "x".repeat(513), "datacenter must have 1 to 512 bytes");
        check(|call| call.info.pool = "a b".into(), "letters, digits");
        check(|call| call.info.pool = "all".into(), r#"cannot be in the pool "all""#);
        check(|call| call.info.class = "x".repeat(MAX_INFO_BYTES), "the limit is 8388608");
    }
}
