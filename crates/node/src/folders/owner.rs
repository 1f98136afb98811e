//! Who is to own a task's files.

use nix::unistd::{Gid, Group, Uid, User};

/// `USER` or `USER:GROUP`, by name or by number.
pub fn owner(user: &str) -> Option<(Uid, Gid)> {
    let (user, group) = user.split_once(':').map_or((user, None), |(user, group)| (user, Some(group)));
    let (uid, gid) = match user.parse() {
        Ok(id) => (id, User::from_uid(Uid::from_raw(id)).ok()?.map_or(id, |found| found.gid.as_raw())),
        Err(_) => User::from_name(user).ok()?.map(|found| (found.uid.as_raw(), found.gid.as_raw()))?,
    };
    let named = |group: &str| group.parse().ok().or_else(|| Some(Group::from_name(group).ok()??.gid.as_raw()));
    Some((Uid::from_raw(uid), Gid::from_raw(group.map_or(Some(gid), named)?)))
}
