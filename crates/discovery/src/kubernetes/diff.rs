//! The fewest writes that turn the slices that exist into those that are wanted.

use std::collections::BTreeMap;

use super::objects::{Endpoint, Meta, SERVICE_LABEL, Slice, SlicePort};

/// The API server's limit for one slice.
const MAX_ENDPOINTS: usize = 1000;

#[derive(Debug, PartialEq)]
pub enum Write {
    Create(Slice),
    /// Gives the first the content of the second.
    Update(Box<Meta>, Slice),
    Delete(Meta),
}

/// What a slice is for. There are several for one purpose only past the size limit, or by accident.
fn purpose(slice: &Slice) -> (String, Option<String>, String, Vec<SlicePort>) {
    let Slice { metadata, address_type, ports, .. } = slice;
    (metadata.namespace.clone(), metadata.labels.get(SERVICE_LABEL).cloned(), address_type.clone(), ports.clone())
}

/// Deletions come last, so that a Service whose instances move is never without endpoints.
pub fn writes<'a>(wanted: Vec<Slice>, existing: impl IntoIterator<Item = &'a Slice>) -> Vec<Write> {
    let mut spare = BTreeMap::<_, Vec<&Slice>>::new();
    for slice in existing.into_iter().filter(|slice| slice.metadata.deletion_timestamp.is_none()) {
        spare.entry(purpose(slice)).or_default().push(slice);
    }
    let meet = |slice: Slice| spread(spare.remove(&purpose(&slice)).unwrap_or_default(), slice);
    let mut writes: Vec<_> = wanted.into_iter().flat_map(meet).collect();
    writes.extend(spare.into_values().flatten().map(|old| Write::Delete(old.metadata.clone())));
    writes.sort_by_key(|write| matches!(write, Write::Delete(_)));
    writes
}

/// Shares the endpoints of `whole` out over the slices of its purpose. One that is in a slice stays there: a move takes
/// two writes, and between them it would be missing.
fn spread(mut alike: Vec<&Slice>, mut whole: Slice) -> Vec<Write> {
    let mut homeless: BTreeMap<_, _> = whole.endpoints.drain(..).map(|it| (it.addresses.clone(), it)).collect();
    // Of two slices with the same endpoints, the one that is right keeps them.
    alike.sort_by_cached_key(|old| old.endpoints.iter().any(|it| homeless.get(&it.addresses) != Some(it)));
    let mut kept: Vec<(_, Vec<_>)> = Vec::new();
    for old in alike {
        kept.push((old, old.endpoints.iter().filter_map(|it| homeless.remove(&it.addresses)).collect()));
    }
    // New endpoints go first to the slices that are written anyway.
    kept.sort_by_cached_key(|(old, endpoints)| old.endpoints == *endpoints);

    let with = |endpoints: Vec<Endpoint>| Slice { endpoints, ..whole.clone() };
    let (mut homeless, mut writes) = (homeless.into_values(), Vec::new());
    for (old, mut endpoints) in kept {
        let room = MAX_ENDPOINTS.saturating_sub(endpoints.len());
        endpoints.extend(homeless.by_ref().take(room));
        if endpoints.is_empty() {
            writes.push(Write::Delete(old.metadata.clone()));
        } else if endpoints != old.endpoints || old.metadata.owner_references != whole.metadata.owner_references {
            writes.push(Write::Update(old.metadata.clone().into(), with(endpoints)));
        }
    }
    let rest: Vec<_> = homeless.collect();
    writes.extend(rest.chunks(MAX_ENDPOINTS).map(|endpoints| Write::Create(with(endpoints.to_vec()))));
    writes
}
