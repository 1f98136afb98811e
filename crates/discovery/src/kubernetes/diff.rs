//! The fewest writes that turn the slices that exist into those that are wanted.

use std::collections::BTreeMap;

use super::objects::{Meta, SERVICE_LABEL, Slice, SlicePort};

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
    let mut take = |slice: &Slice, fits: fn(&Slice, &Slice) -> bool| {
        let alike = spare.get_mut(&purpose(slice))?;
        Some(alike.remove(alike.iter().position(|old| fits(old, slice))?))
    };
    let unmet: Vec<_> = wanted.into_iter().filter(|slice| take(slice, is_current).is_none()).collect();
    let meet = |slice| match take(&slice, |_, _| true) {
        Some(old) => Write::Update(old.metadata.clone().into(), slice),
        None => Write::Create(slice),
    };
    let mut writes: Vec<_> = unmet.into_iter().map(meet).collect();
    writes.extend(spare.into_values().flatten().map(|old| Write::Delete(old.metadata.clone())));
    writes
}

fn is_current(old: &Slice, new: &Slice) -> bool {
    old.endpoints == new.endpoints && old.metadata.owner_references == new.metadata.owner_references
}
