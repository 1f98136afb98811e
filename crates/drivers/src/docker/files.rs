//! Hands files of an allocation to the engine. Tasks can plant links among them, and the engine follows links as root.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use serde_json::Value;

use super::plan::{Mount, Source, push};
use crate::DriverError;

const NOTHING: Option<&str> = None;

const MAX_JSON_BYTES: usize = 4 << 20;

/// A file or folder that was found inside the allocation's folder, and stays the same whatever becomes of its name.
struct Held {
    file: File,
    real_path: PathBuf,
}

impl Held {
    fn open(alloc_dir: &Path, path: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().read(true).custom_flags(nix::libc::O_PATH).open(path)?;
        let real_path = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        match real_path.starts_with(alloc_dir) {
            true => Ok(Self { file, real_path }),
            false => Err(io::Error::other("it leads outside the allocation's folder")),
        }
    }

    /// Makes the folders that are missing, one at a time, each in one that is known to be inside.
    fn open_or_make(alloc_dir: &Path, path: &Path) -> io::Result<Self> {
        let below = path.strip_prefix(alloc_dir).map_err(io::Error::other)?;
        below.iter().try_fold(Self::open(alloc_dir, alloc_dir)?, |parent, name| {
            let path = parent.handle().join(name);
            match fs::create_dir(&path) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
                _ => Self::open(alloc_dir, &path),
            }
        })
    }

    fn handle(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.file.as_raw_fd()).into()
    }

    /// Mounts it where no task can reach.
    fn pin(&self, at: &Path) -> io::Result<()> {
        if self.file.metadata()?.is_dir() { fs::create_dir(at) } else { File::create(at).map(drop) }?;
        mount(Some(&self.handle()), at, NOTHING, MsFlags::MS_BIND | MsFlags::MS_REC, NOTHING)?;
        // Or else to unmount the pin would unmount what lies below the original too.
        Ok(mount(NOTHING, at, NOTHING, MsFlags::MS_SLAVE | MsFlags::MS_REC, NOTHING)?)
    }
}

/// Opens a plain file of the allocation.
pub fn open(alloc_dir: &Path, path: &Path) -> io::Result<File> {
    let held = Held::open(alloc_dir, path)?;
    if held.file.metadata()?.is_file() { File::open(held.handle()) } else { Err(io::Error::other("it is not a file")) }
}

/// An error never quotes the file, which may hold secrets.
pub fn read_json(path: &Path) -> io::Result<Value> {
    json_in(OpenOptions::new().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?)
}

pub fn json_in(file: File) -> io::Result<Value> {
    let parsed = serde_json::from_slice(&disk::read_from(file, MAX_JSON_BYTES)?);
    parsed.map_err(|error| io::Error::other(format!("it is not JSON at line {}", error.line())))
}

/// Adds the mounts to a `HostConfig`. With a folder for pins, and the right to mount, the engine gets the very files
/// that were checked. Without, it gets their real paths, which a running task could still swap.
pub fn add_mounts(
    host: &mut Value,
    mounts: Vec<Mount>,
    alloc_dir: &Path,
    pins: Option<&Path>,
) -> Result<(), DriverError> {
    let pins = pins.filter(|folder| make_pin_folder(folder).is_ok());
    for (index, given) in mounts.into_iter().enumerate() {
        let resolve = |source, open: fn(&Path, &Path) -> io::Result<Held>| match source {
            Source::Allowed(name) => Ok(name),
            Source::Inside(path) => {
                let found = open(alloc_dir, &path).and_then(|held| match pins {
                    Some(folder) => Ok(folder.join(index.to_string())).and_then(|at| held.pin(&at).map(|()| at)),
                    None => Ok(held.real_path),
                });
                found.map(|path| path.to_string_lossy().into_owned()).map_err(DriverError::on_file("mount", &path))
            }
        };
        match given {
            Mount::Long { source, mut fields } => {
                fields["Source"] = resolve(source, Held::open)?.into();
                push(&mut host["Mounts"], fields);
            }
            Mount::Short { source, target, options } => {
                let options = if options.is_empty() { "rw".to_owned() } else { options.join(",") };
                let parts = [resolve(source, Held::open_or_make)?, target, options];
                if let Some(part) = parts.iter().find(|part| part.contains(':')) {
                    return Err(DriverError::on_file("mount", part.as_ref())(io::Error::other("it holds a colon")));
                }
                push(&mut host["Binds"], parts.join(":").into());
            }
        }
    }
    Ok(())
}

/// A file system of its own, so that one call removes every pin.
fn make_pin_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    mount(Some("berth"), folder, Some("tmpfs"), MsFlags::empty(), Some("mode=0755,size=64k"))?;
    Ok(mount(NOTHING, folder, NOTHING, MsFlags::MS_PRIVATE, NOTHING)?)
}

/// Repeatable. Once it succeeds, nothing is mounted there.
pub fn remove_pins(folder: &Path) -> io::Result<()> {
    while umount2(folder, MntFlags::MNT_DETACH | MntFlags::UMOUNT_NOFOLLOW).is_ok() {}
    fs::remove_dir(folder).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use serde_json::json;

    use super::*;

    #[test]
    fn a_link_may_lead_anywhere_inside_and_nowhere_else() {
        let temp = tempfile::tempdir().unwrap();
        let top = temp.path().canonicalize().unwrap();
        let (alloc, outside) = (top.join("alloc"), top.join("alloc-other"));
        [&alloc.join("real"), &outside].into_iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        for (name, target) in [("in", "real"), ("out", "../alloc-other"), ("dangling", "../made"), ("root", "/")] {
            symlink(target, alloc.join(name)).unwrap();
        }
        let check = |name: &str| {
            let mount = Mount::Short { source: Source::Inside(alloc.join(name)), target: "/t".into(), options: vec![] };
            let mut host = json!({});
            add_mounts(&mut host, vec![mount], &alloc, None).ok().map(|()| host["Binds"][0].clone())
        };
        assert_eq!(check("in/new/deep"), Some(json!(format!("{}/real/new/deep:/t:rw", alloc.display()))));
        for name in ["out", "out/new", "dangling", "root", "a:b"] {
            assert_eq!(check(name), None, "{name}");
        }
        assert_eq!((fs::read_dir(&outside).unwrap().count(), top.join("made").exists()), (0, false));

        fs::write(outside.join("file"), "").unwrap();
        let refusal = open(&alloc, &alloc.join("out/file")).unwrap_err();
        assert_eq!(refusal.to_string(), "it leads outside the allocation's folder");
    }
}
