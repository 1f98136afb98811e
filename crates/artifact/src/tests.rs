//! Sources as text, and whole downloads from a server on the loopback address.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use tar::EntryType;

use super::*;

const HELLO_SHA1: &str = "f572d396fae9206628714fb2ce00f72e94f2258f";

fn parse(source: &str) -> Result<Source, Error> {
    Source::parse(source, &BTreeMap::new())
}

#[test]
fn each_form_of_source_is_understood() {
    for (source, expected) in [
        ("https://h/a.tgz//x/*?s=a%2Fb+c&archive=zip", "http https://h/a.tgz?s=a%2Fb+c x/*"),
        ("http://[::1]:8/a", "http http://[::1]:8/a "),
        ("git::https://h/r.git//sub/?ref=v1&depth=1", "git https://h/r.git sub"),
        ("git://h/r", "git git://h/r "),
        ("github.com/o/r/docs//en", "git https://github.com/o/r.git docs/en"),
        ("git@h:o/r.git//sub", "git ssh://git@h/o/r.git sub"),
        ("s3::http://h:9000/b/k?region=x&version=7", "s3 http://h:9000/b/k?versionId=7 "),
        ("b.s3.amazonaws.com/k", "s3 https://b.s3.amazonaws.com/k "),
        ("s3://b.s3.amazonaws.com/k", "s3 https://b.s3.amazonaws.com/k "),
    ] {
        let Source { url, getter, subdir } = parse(source).unwrap();
        let kind = format!("{getter:?}").split('(').next().unwrap().to_lowercase();
        assert_eq!(format!("{kind} {url} {}", subdir.unwrap_or_default()), expected);
    }
    assert_eq!(parse("https://u:secret@h:8/a?token=secret").unwrap().to_string(), "https://h:8/a");
}

#[test]
fn a_bad_source_is_refused_without_being_quoted() {
    for (source, expected) in [
        ("/etc/secret", "it is not a URL"),
        ("http://u:secret@/", "it is not a URL: empty host"),
        ("file:///etc/secret", r#"does not support "file" sources"#),
        ("git::file:///secret", r#"does not support "file" sources"#),
        ("git::--upload-pack=secret", "it is not a URL"),
        ("hg::https://h/secret", r#"does not support "hg" sources"#),
        ("git::https://h/r?ref=--secret", "ref must not begin with -"),
        ("https://h/a.zip//../secret", "must not contain .."),
        ("https://h/a?checksum=sha256:abc", "checksum must be"),
        ("https://h/a?archive=rar", r#""rar" is not a kind of archive"#),
        ("s3::https://h/b/k?aws_access_key_secret=secret", "does not support S3 credentials"),
    ] {
        let error = parse(source).unwrap_err();
        let message = error.to_string().replace("aws_access_key_secret", "");
        assert!(message.contains(expected) && !message.contains("secret") && !error.is_recoverable(), "{message}");
    }
}

/// Serves `body` at every path but three, and gives its address.
fn serve(body: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let mut held = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let head: Vec<String> = head.collect();
            let (status, body) = match head.first().and_then(|line| line.split([' ', '?']).nth(1)) {
                Some("/silent") => {
                    held.push(stream);
                    continue;
                }
                Some("/missing") => (404, Vec::new()),
                Some("/sums") => (200, format!("{}  other\n{HELLO_SHA1} *dist/run\n", "0".repeat(40)).into_bytes()),
                _ => (200, body.clone()),
            };
            let _ = stream.write_all(&[format!("HTTP/1.0 {status} X\r\n\r\n").into_bytes(), body].concat());
        }
    });
    address
}

fn list(dir: &Path, prefix: &str) -> Vec<String> {
    let describe = |entry: fs::DirEntry| {
        let (name, found) = (format!("{prefix}{}", entry.file_name().display()), entry.metadata().unwrap());
        match fs::read_link(entry.path()) {
            Ok(original) => vec![format!("{name}->{}", original.display())],
            _ if found.is_dir() => list(&entry.path(), &format!("{name}/")),
            _ => vec![format!("{name}:{:o}:{}", found.permissions().mode() & 0o7777, found.len())],
        }
    };
    let mut all: Vec<String> = fs::read_dir(dir).unwrap().flatten().flat_map(describe).collect();
    all.sort();
    all
}

/// What was fetched, or why not.
async fn outcome(body: &[u8], path: &str, settings: &Settings) -> String {
    let (address, staging) = (serve(body.to_vec()), tempfile::tempdir().unwrap());
    let source = parse(&format!("{address}{}", path.replace("SERVER", &address))).unwrap();
    match fetch(&Request { source, headers: BTreeMap::new(), insecure: false }, settings, staging.path()).await {
        Ok(Fetched::File { path, name }) => format!("{name}={:?}", fs::read_to_string(path).unwrap()),
        Ok(Fetched::Folder(dir)) => list(&dir, "").join(" "),
        Err(error) => error.to_string(),
    }
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)).unwrap()
}

#[tokio::test]
async fn archives_are_unpacked() {
    let all = "app-1/bin/run:755:6";
    for (file, path, expected) in [
        ("app.tar.gz", "/app-1.2.tar.gz", all),
        ("app.tar.bz2", "/a.tbz2", all),
        ("app.tar.xz", "/a.tar.xz", all),
        ("app.tar.zst", "/a.tar.zst", all),
        ("app.zip", "/latest?archive=zip", all),
        ("app.zip", "/a.zip//app-*/bin", "run:755:6"),
        ("app.zip", "/a.zip//lib", "the path //lib matches 0 entries, and must match one"),
        ("run.gz", "/run.gz", r#"run="hello\n""#),
    ] {
        assert_eq!(outcome(&fixture(file), path, &Settings::default()).await, expected, "{path}");
    }
}

/// The fixture is from `pzstd`, which puts a frame to be skipped before each of its own.
#[tokio::test]
async fn every_zstd_frame_is_read_and_verified() {
    let one = fixture("run.zst");
    let mut damaged = one.clone();
    damaged[one.windows(5).position(|window| window == b"hello").unwrap()] = b'j';
    for (body, expected) in [
        (one.repeat(2), r#"run="hello\nhello\n""#),
        (damaged, "cannot unpack the archive: a frame does not match its checksum"),
        ([&one[..], &one[..10]].concat(), "cannot unpack the archive: unexpected end of file"),
        (Vec::new(), "cannot unpack the archive: unexpected end of file"),
    ] {
        assert_eq!(outcome(&body, "/run.zst", &Settings::default()).await, expected);
    }
}

#[tokio::test]
async fn files_are_named_and_verified() {
    let (good, wrong) = (r#"run="hello\n""#, "0".repeat(40));
    let sha256 = "5891b5b522d5df086d0ff0b110fbd9d21bb4fc7163af34d08286a2e846f6be03";
    for (path, expected) in [
        ("/a%20b.zip?archive=false", r#"a b.zip="hello\n""#),
        ("/a?filename=run&checksum=md5:B1946AC92492D2347C6235B4D2611184", good),
        (&format!("/run?checksum={sha256}"), good),
        ("/run?checksum=file:SERVER/sums", good),
        ("/walk?checksum=file:SERVER/sums", r#"cannot use the checksum file: it does not list "walk""#),
        (&format!("/a?checksum=sha1:{wrong}"), &format!("checksums did not match: expected {wrong}, got {HELLO_SHA1}")),
        ("/missing?token=1", "the server answered 404 Not Found"),
    ] {
        assert_eq!(outcome(b"hello\n", path, &Settings::default()).await, expected, "{path}");
    }
}

#[tokio::test]
async fn each_limit_names_its_setting() {
    let none = Settings::default;
    for (settings, path, expected) in [
        (Settings { max_download_bytes: Some(100), ..none() }, "/a", "http_max_size of 100"),
        (Settings { max_unpacked_bytes: Some(5), ..none() }, "/a.tgz", "decompression_size_limit of 5"),
        (Settings { max_unpacked_files: Some(2), ..none() }, "/a.tgz", "decompression_file_count_limit of 2"),
        (Settings { max_unpacked_files: Some(3), max_unpacked_bytes: Some(6), ..none() }, "/a.tgz", "run:755:6"),
        (Settings { http_timeout: Some(Duration::from_millis(1)), ..none() }, "/silent", "http_read_timeout of 1ms"),
    ] {
        let found = outcome(&fixture("app.tar.gz"), path, &settings).await;
        assert!(found.ends_with(expected), "{found}");
    }
}

/// Names are written raw, since the library refuses to write the bad ones.
fn tar_of(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, name, original) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_link_name_literal(original).unwrap();
        header.set_entry_type(kind);
        header.set_mode(0o4755);
        header.set_size(0);
        header.set_cksum();
        builder.append(&header, std::io::empty()).unwrap();
    }
    builder.into_inner().unwrap()
}

#[tokio::test]
async fn no_entry_reaches_outside() {
    use EntryType::{Char, Link, Regular, Symlink};
    let outside = tempfile::tempdir().unwrap();
    let kept = outside.path().join("kept");
    fs::write(&kept, "kept").unwrap();
    let (dir, file) = (outside.path().to_str().unwrap(), kept.to_str().unwrap());
    for (entries, expected) in [
        (&[(Regular, "a/../../x", "")][..], "contains .., which could lead outside"),
        (&[(Symlink, "a", dir), (Regular, "a/x", "")], "lies behind a link or a file"),
        (&[(Link, "a", file)], "is a hard link to something outside the archive's files"),
        (&[(Symlink, "a", dir), (Link, "b", "a/kept")], "is a hard link to something outside the archive's files"),
        (&[(Char, "a", "")], "is not a file, a folder or a link"),
        (&[(Symlink, "a", file), (Regular, "a", "")], "a:755:0"),
        (&[(Regular, "/a", ""), (Link, "b", "a"), (Symlink, "c", "a")], "a:755:0 b:755:0 c->a"),
    ] {
        let found = outcome(&tar_of(entries), "/a.tar", &Settings::default()).await;
        assert!(found.ends_with(expected), "{found}");
    }
    assert_eq!((fs::read_dir(dir).unwrap().count(), fs::read_to_string(file).unwrap().as_str()), (1, "kept"));
}
