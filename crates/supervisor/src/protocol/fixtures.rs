//! Every message, as stored in `fixtures`. `BERTH_WRITE_FIXTURES=1` writes the file of the current version.

use std::fmt::Debug;
use std::fs;

use super::*;
use crate::isolation::{Mount, Propagation};

/// A line, and the check that another line reads as its value.
type Sample = (Vec<u8>, Box<dyn Fn(&[u8])>);

fn sample<T: Serialize + DeserializeOwned + PartialEq + Debug + 'static>(value: T) -> Sample {
    (encode(&value).unwrap(), Box::new(move |line| assert_eq!(decode::<T>(line).unwrap(), value)))
}

fn plain_spec() -> Spec {
    Spec {
        program: "/bin/web".into(),
        args: vec!["-v".into()],
        env: [("A".into(), "b\nc".into())].into(),
        work_dir: "/a/web".into(),
        user: Some(Credentials { uid: 1, gid: 2, groups: vec![3] }),
        network_namespace: Some("/run/netns/a".into()),
        cores: vec![0, 2],
        oom_score_adj: 500,
        cgroups: vec!["/sys/fs/cgroup/web".into()],
        logs: Some(Logs { alloc_dir: "/a".into(), task: "web".into(), max_files: 10, max_file_bytes: 1024 }),
        ..Spec::default()
    }
}

fn isolated_spec() -> Spec {
    let mount = |propagation| Mount { source: "/srv".into(), target: "data".into(), read_only: true, propagation };
    let isolation = Isolation {
        root: "/a/web".into(),
        system: vec![mount(Propagation::Private)],
        mounts: vec![mount(Propagation::HostToTask), mount(Propagation::Bidirectional)],
        own_pids: true,
        own_ipc: true,
        bounding_capabilities: 7,
        capabilities: 1,
    };
    Spec {
        hostname: Some("web".into()),
        substitutes: [("/etc/hosts".into(), "/a/hosts".into())].into(),
        limits: Limits { memory_bytes: Some(2048), reserved_bytes: Some(1024), cpu_mhz: Some(100), required: true },
        isolation: Some(isolation),
        ..plain_spec()
    }
}

fn samples() -> Vec<Sample> {
    let at = SystemTime::UNIX_EPOCH + Duration::new(1_700_000_000, 5);
    let process = Process { pid: 41, started_at: at };
    let trace = Trace { mark: 77, cgroup: Some("/sys/fs/cgroup/berth/4d".into()) };
    let exit = |outcome| Exit { outcome, finished_at: at, stopped: true, lost_log_bytes: 9, oom_killed: false };
    let usage = Usage { rss_bytes: 4096, processes: 2, ..Usage::default() };
    let failed = |error| sample(Status::Failed(error));
    vec![
        sample(plain_spec()),
        sample(isolated_spec()),
        sample(Status::Pending),
        sample(Status::Starting(trace.clone())),
        sample(Status::Running(process, trace)),
        failed(StartError::NoSuchCommand("/bin/web".into())),
        failed(StartError::NoInterpreter("/bin/web".into())),
        failed(StartError::NotExecutable("/bin/web".into())),
        failed(StartError::BadFormat("/bin/web".into())),
        failed(StartError::NulByte("an argument".into())),
        failed(StartError::Setup { step: "fork".into(), cause: "no memory".into() }),
        sample(Status::Exited(Some(process), exit(Outcome::Code(3)))),
        sample(Status::Exited(Some(process), Exit { oom_killed: true, ..exit(Outcome::Signal(9)) })),
        sample(Status::Exited(None, exit(Outcome::Lost))),
        sample(Request::Status),
        sample(Request::Wait),
        sample(Request::Signal(1)),
        sample(Request::Stop { signal: 2, timeout: Duration::from_secs(5) }),
        sample(Request::Usage),
        sample(Request::Spec),
        sample(Reply::Status(Status::Pending)),
        sample(Reply::Usage(usage)),
        sample(Reply::Usage(Usage { charged_bytes: Some(8192), ..usage })),
        sample(Reply::Spec(Box::new(plain_spec()))),
        sample(Reply::Done),
        sample(Reply::Refused("no".into())),
    ]
}

#[test]
fn the_current_version_is_read_and_written_as_in_its_file() {
    let (path, samples) = (format!("{}/fixtures/v{VERSION}.jsonl", env!("CARGO_MANIFEST_DIR")), samples());
    let written: Vec<u8> = samples.iter().flat_map(|(line, _)| line).copied().collect();
    if std::env::var_os("BERTH_WRITE_FIXTURES").is_some() {
        fs::write(&path, &written).unwrap();
    }
    let stored = fs::read_to_string(&path).unwrap();
    assert_eq!(stored, str::from_utf8(&written).unwrap());
    stored.lines().zip(samples).for_each(|(line, (_, check))| check(line.as_bytes()));
}

#[test]
fn another_version_is_refused_by_number() {
    let error = decode::<Status>(br#"{"version":2,"body":{"paused":1}}"#).unwrap_err();
    assert_eq!(error.to_string(), "it has format version 2, and this program reads version 1");
}
