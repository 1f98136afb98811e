//! A wallet's files: the task's tokens, and the agent's own record in the task's `private` folder.

use std::io;
use std::path::Path;
use std::sync::Arc;

use model::Task;
use serde::{Deserialize, Serialize};

use super::{Held, Wallet};
use crate::context::blocking;
use crate::error::{FileError, cannot};
use crate::folders::{Access, Confined, owner};

const RECORD: &str = "private/credentials.json";
const FORMAT_VERSION: u32 = 1;
const MAX_RECORD_BYTES: usize = 16 << 20;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    held: Held,
}

/// All of it can be had again, so a record that is gone or cannot be read counts as empty.
pub fn load(alloc_dir: &Path, task: &str) -> Held {
    let bytes = Confined::new(alloc_dir, task, false, RECORD).and_then(|file| file.read(MAX_RECORD_BYTES));
    let record = bytes.ok().and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
    record.filter(|record| record.version == FORMAT_VERSION).map(|record| record.held).unwrap_or_default()
}

fn write(alloc_dir: &Path, spec: &Task, held: Held) -> Result<(), FileError> {
    // A container's user means nothing on the host.
    let user = spec.user.as_deref().filter(|_| spec.driver != "docker").and_then(owner);
    let access = user.map_or(Access { mode: 0o644, ..Access::default() }, |(uid, _)| Access {
        mode: 0o600,
        uid: Some(uid.as_raw()),
        gid: None,
    });
    let files = held.files(spec);
    let record = serde_json::to_string(&Record { version: FORMAT_VERSION, held }).map_err(io::Error::other);
    let record =
        (RECORD.to_owned(), record.map_err(cannot("write", RECORD))?, Access { mode: 0o600, ..<_>::default() });
    for (path, content, access) in files.into_iter().map(|(path, token)| (path, token, access)).chain([record]) {
        let file = Confined::new(alloc_dir, &spec.name, drivers::has_own_root(&spec.driver), &path)?;
        // A task that watches a file is not disturbed for nothing.
        if !file.read(content.len()).is_ok_and(|present| present == content.as_bytes()) {
            file.replace(content.as_bytes(), access)?;
        }
    }
    Ok(())
}

impl Wallet {
    pub(super) async fn write_files(self: &Arc<Self>) -> Result<(), FileError> {
        let wallet = self.clone();
        // The turn is taken on that thread, which goes on even if this future is dropped.
        blocking(move || {
            let _turn = wallet.writing.lock();
            let (alloc_dir, held) = (wallet.context.alloc_dir(wallet.alloc.id), wallet.held.borrow().clone());
            wallet.spec().map_or(Ok(()), |spec| write(&alloc_dir, spec, held))
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::MetadataExt;

    use model::Vault;

    use super::*;

    #[test]
    fn a_record_of_version_1_gives_a_task_its_files_and_variables() {
        let temp = tempfile::tempdir().unwrap();
        let (root, record) = (temp.path(), temp.path().join("t").join(RECORD));
        fs::create_dir_all(root.join("t/private")).unwrap();
        fs::write(&record, include_bytes!("../../fixtures/credentials-v1.json")).unwrap();
        let held = load(root, "t");
        assert!(held.leases["digest"].ends_with_token() && !format!("{held:?}").contains("s3cret"));

        let spec = Task { name: "t".into(), vault: Some(Vault { env: true, ..Vault::default() }), ..Task::default() };
        let granted = held.granted(&spec);
        let env: Vec<_> = granted.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(env, ["NOMAD_TOKEN=s3cret.jwt", "VAULT_NAMESPACE=team", "VAULT_TOKEN=s3cret.vault"]);
        assert_eq!(granted.secrets["db.password"], "s3cret");

        write(root, &spec, held.clone()).unwrap();
        let read = |path: &str| fs::read_to_string(root.join("t/secrets").join(path)).unwrap();
        assert_eq!([read("nomad_token"), read("vault_token")], ["s3cret.jwt", "s3cret.vault"]);
        assert_eq!((record.metadata().unwrap().mode() & 0o777, load(root, "t")), (0o600, held));
        fs::write(&record, "{").unwrap();
        assert_eq!(load(root, "t"), Held::default());
    }
}
