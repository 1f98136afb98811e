//! Variables on disk, and as nodes read them.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use model::calls::{Denied, ListVariables, ReadVariable};

use super::*;

const SECRET: &str = "correct horse battery staple";

pub(super) fn items(value: &str) -> Items {
    Items([("password".to_owned(), value.to_owned())].into())
}

pub(super) async fn put(server: &Server, namespace: &str, path: &str, value: &str) {
    let key = VariableKey::new(namespace, path);
    let items = server.seal(&key, &items(value)).unwrap();
    server.write(Command::PutVariable { key, items, if_index: None }).await.unwrap();
}

async fn read_after_start(folder: &Path) -> Result<Items, String> {
    let server = start(folder).await.map_err(|error| error.to_string())?;
    let variable = server.open(server.state().variable(&VariableKey::new("default", "db")).unwrap());
    server.shutdown().await;
    variable.map(|variable| variable.items).map_err(|error| error.to_string())
}

#[tokio::test]
async fn the_folder_holds_no_plaintext_and_opens_its_variables_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let server = start(folder.path()).await.unwrap();
    put(&server, "default", "db", SECRET).await;
    server.shutdown().await;
    drop(server);
    let files: Vec<PathBuf> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
    for file in files.iter().filter(|file| file.is_file()) {
        let content = String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        assert!(!content.contains(SECRET) && !content.contains("password"), "{file:?}");
    }
    assert_eq!(read_after_start(folder.path()).await, Ok(items(SECRET)));
}

#[tokio::test]
async fn a_node_follows_only_the_namespace_of_its_own_allocation() {
    let server = start_in_memory(config::Server::default()).await;
    let client = server.local_client();
    for node in [1, 2] {
        client.call(&registration(node)).await.unwrap().unwrap();
    }
    server.write(put_namespace("other", 0)).await.unwrap();
    server.write(job(1).into()).await.unwrap();
    let alloc = until(&server, Table::Allocs, |state| state.allocs().len() == 1).await.allocs().next().unwrap().id;
    put(&server, "other", "app/db", "theirs").await;

    let (from, wait) = (credentials(1), Duration::from_secs(20));
    let read = ReadVariable { from, alloc, task: "t".into(), path: "app/db".into(), after: 0, wait };
    let absent = client.call(&read).await.unwrap().unwrap();
    assert_eq!(absent.variable, None);
    let (after, stranger) = (absent.index, ReadVariable { from: credentials(2), ..read.clone() });
    let (read, list) = (
        ReadVariable { after, ..read },
        ListVariables { from, alloc, task: "t".into(), prefix: "app".into(), after, wait },
    );
    let write = async {
        put(&server, "default", "unrelated", "x").await;
        put(&server, "default", "app/db", "ours").await;
    };
    let (read, list, ()) = tokio::join!(client.call(&read), client.call(&list), write);
    let variable = read.unwrap().unwrap().variable.unwrap();
    assert_eq!(variable.items, items("ours"));
    assert_eq!(list.unwrap().unwrap().variables, [variable.meta]);
    assert!(matches!(client.call(&stranger).await.unwrap(), Err(Denied::Invalid(_))));
}
