//! What tasks on the host itself need: root, cgroups, and the `exec` and `raw_exec` drivers.

use std::fs;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::unistd::{AccessFlags, User, access};
use supervisor::isolation::{self, Obstacle};
use supervisor::limits::{self, CONTROLLERS, REQUIRED, Version};

use super::Viewer;
use super::docker::Drivers;
use super::finding::{Check, Finding, quoted_path};

const USER: Check = Check("user");
const CGROUPS: Check = Check("cgroups");
const EXEC: Check = Check("exec");
const RAW_EXEC: Check = Check("raw_exec");

pub struct Facts {
    /// Those of [`CONTROLLERS`] that are mounted.
    controllers: Vec<Controller>,
    exec: Exec,
    raw_exec: RawExec,
}

struct Controller {
    name: &'static str,
    root: PathBuf,
    version: Version,
    is_read_only: bool,
    /// It is a container's own cgroup, and has processes. Such a one cannot hand controllers down.
    is_crowded: bool,
}

enum Exec {
    Ready,
    Barred,
    Hindered(Obstacle),
    Misconfigured(String),
}

enum RawExec {
    Off,
    /// With its `default_user`.
    On(Option<String>),
    NoSuchUser(String),
}

pub fn observe(client: &config::Client, drivers: Option<&Drivers>) -> Facts {
    let settings = &client.drivers;
    let unhealthy = drivers.and_then(|all| all.get("exec")).filter(|exec| !exec.healthy);
    let exec = match isolation::obstacle() {
        _ if !settings.allows("exec") => Exec::Barred,
        Some(obstacle) => Exec::Hindered(obstacle),
        None => unhealthy.map_or(Exec::Ready, |exec| Exec::Misconfigured(exec.description.clone())),
    };
    let is_unknown = |name: &str| name.parse::<u32>().is_err() && matches!(User::from_name(name), Ok(None));
    let raw_exec = match settings.raw_exec.default_user.clone() {
        _ if !settings.raw_exec.enabled || !settings.allows("raw_exec") => RawExec::Off,
        Some(user) if is_unknown(&user) => RawExec::NoSuchUser(user),
        user => RawExec::On(user),
    };
    Facts { controllers: CONTROLLERS.into_iter().filter_map(controller).collect(), exec, raw_exec }
}

fn controller(name: &'static str) -> Option<Controller> {
    let (root, version) = limits::hierarchy_of(name)?;
    // The host's true root has no such file.
    let is_nested = root.join("cgroup.type").exists();
    Some(Controller {
        name,
        version,
        is_read_only: access(&root, AccessFlags::W_OK) == Err(Errno::EROFS),
        is_crowded: is_nested && fs::read(root.join("cgroup.procs")).is_ok_and(|members| !members.is_empty()),
        root,
    })
}

pub fn judge(Facts { controllers, exec, raw_exec }: &Facts, viewer: Viewer) -> Vec<Finding> {
    let user = match viewer {
        Viewer::Root => USER.ok("root"),
        Viewer::Bystander => USER.note("not root, so some checks are skipped").fix("run this command with sudo"),
        Viewer::User => USER.warn(
            "not root: this user's agent has no exec driver, no memory limits, and only the host's network",
            "run the agent and this command as root, if jobs need more than raw_exec or Docker",
        ),
    };
    let raw_exec = match raw_exec {
        RawExec::Off => RAW_EXEC
            .note("off, so jobs with this driver are not placed here")
            .fix("if they should be, add plugin \"raw_exec\" { config { enabled = true } }"),
        RawExec::On(user) => RAW_EXEC.ok(format!("on; tasks run as {}", user.as_deref().unwrap_or("the agent's user"))),
        RawExec::NoSuchUser(user) => {
            RAW_EXEC.fail(format!("this host has no user {user:?}"), "add that user, or change default_user")
        }
    };
    vec![user, judge_cgroups(controllers), judge_exec(exec), raw_exec]
}

fn judge_cgroups(controllers: &[Controller]) -> Finding {
    const EFFECT: &str = "so exec tasks do not start and raw_exec tasks have no limits";
    let missing = Vec::from_iter(REQUIRED.into_iter().filter(|name| controllers.iter().all(|it| it.name != *name)));
    let mut required = controllers.iter().filter(|it| REQUIRED.contains(&it.name));
    if !missing.is_empty() {
        let fix = missing.iter().map(|name| format!("cgroup_enable={name}")).collect::<Vec<_>>().join(" ");
        return CGROUPS.warn(
            format!("/sys/fs/cgroup has no {} controller, {EFFECT}", missing.join(" or ")),
            format!("mount cgroup2 there; if it is, boot with {fix}, or give the container its own cgroups"),
        );
    }
    if let Some(Controller { root, .. }) = required.clone().find(|it| it.is_read_only) {
        let message = format!("{} is read-only, {EFFECT}", root.display());
        return CGROUPS
            .warn(message, "mount it for writing")
            .run(format!("mount -o remount,bind,rw {}", quoted_path(root)));
    }
    if let Some(Controller { root, .. }) = required.find(|it| it.is_crowded) {
        return crowded(root, EFFECT);
    }
    let of = |version, label: &str| {
        let names = Vec::from_iter(controllers.iter().filter(|it| it.version == version).map(|it| it.name));
        (!names.is_empty()).then(|| format!("{label} with {}", names.join(", ")))
    };
    CGROUPS.ok(Vec::from_iter(of(Version::Two, "v2").into_iter().chain(of(Version::One, "v1"))).join("; "))
}

fn crowded(root: &Path, effect: &str) -> Finding {
    let (message, root) =
        (format!("{} is a container's and has processes in it, {effect}", root.display()), quoted_path(root));
    CGROUPS
        .warn(message, "move them into a cgroup below it, before the agent starts")
        .run(format!("mkdir -p {root}/init"))
        .run(format!("for pid in $(cat {root}/cgroup.procs); do echo $pid >{root}/init/cgroup.procs || true; done"))
}

fn judge_exec(exec: &Exec) -> Finding {
    let (obstacle, fix) = match exec {
        Exec::Ready => return EXEC.ok("tasks can be isolated"),
        Exec::Barred => return EXEC.ok("turned off by driver.allowlist or driver.denylist"),
        Exec::Misconfigured(problem) => return EXEC.fail(problem, "correct the plugin \"exec\" block"),
        Exec::Hindered(Obstacle::NotRoot) => return EXEC.needs_root("try whether the kernel isolates tasks"),
        Exec::Hindered(it @ Obstacle::OldKernel) => (it, "boot a newer kernel"),
        Exec::Hindered(it @ Obstacle::MayNotMount) => (it, "give the agent CAP_SYS_ADMIN, in its unit or container"),
        Exec::Hindered(it @ Obstacle::NoControllers) => (it, "mend the cgroups, as said under that name"),
    };
    EXEC.warn(format!("the driver is off: it {obstacle}"), fix)
}

#[cfg(test)]
mod tests {
    use super::super::finding::{Status, check};
    use super::*;

    #[test]
    fn limits_need_memory_and_cpu_in_a_hierarchy_that_can_be_written() {
        let v2 = |name| Controller {
            name,
            root: "/c".into(),
            version: Version::Two,
            is_read_only: false,
            is_crowded: false,
        };
        for (controllers, status, part) in [
            (
                vec![v2("memory"), Controller { version: Version::One, ..v2("cpu") }],
                Status::Ok,
                "v2 with memory; v1 with cpu",
            ),
            (vec![v2("cpu"), v2("cpuset")], Status::Warn, "cgroup_enable=memory,"),
            (vec![v2("memory"), Controller { is_read_only: true, ..v2("cpu") }], Status::Warn, "remount,bind,rw /c"),
            (vec![v2("memory"), v2("cpu"), Controller { is_read_only: true, ..v2("cpuset") }], Status::Ok, "cpuset"),
            (vec![Controller { is_crowded: true, ..v2("memory") }, v2("cpu")], Status::Warn, "/c/init/cgroup.procs"),
        ] {
            check([judge_cgroups(&controllers)], &[(status, part)]);
        }
    }

    #[test]
    fn without_root_the_kernel_is_not_blamed() {
        check([judge_exec(&Exec::Hindered(Obstacle::NotRoot))], &[(Status::Skipped, "only root")]);
        check([judge_exec(&Exec::Hindered(Obstacle::OldKernel))], &[(Status::Warn, "Linux 5.12")]);
    }
}
