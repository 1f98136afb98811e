//! A task, with its resources, logs and actions.

use model::{Action, JobKind, Lifecycle, Logs, MemoryMax, Operator, RestartPolicy, Task, TaskResources};

use super::{consul, credentials, files, network, placement, policy, service, settings, unless_empty, wire};
use crate::validate::limits::MAX_TASK_NAME_BYTES;
use crate::validate::{Place, drivers, first_repeats, is_identifier};

const MIN_MEMORY_MB: i64 = 10;

/// `inherited` is the group's restart policy, as written and as read, so that its faults are reported only once.
pub fn task<'a>(
    block: wire::Task,
    job: JobKind,
    inherited: (&wire::RestartPolicy, RestartPolicy),
    port_places: &mut Vec<Place<'a>>,
    at: Place<'a>,
) -> Task {
    let wire::Task {
        name,
        driver,
        user,
        lifecycle: hook,
        config,
        constraints,
        affinities,
        env,
        services,
        resources: needs,
        restart_policy,
        meta,
        kill_timeout,
        log_config,
        artifacts,
        vault,
        consul: consul_block,
        templates,
        dispatch_payload,
        volume_mounts,
        csi_plugin_config,
        leader,
        shutdown_delay,
        kill_signal,
        kind,
        scaling_policies,
        secrets,
        identity,
        identities,
        actions: commands,
        schedule,
    } = block;
    let at = &at.named("task", &name);
    check_name(&name, at);
    let config = settings(config);
    drivers::check(&driver, &config, at);
    at.unsupported_if(csi_plugin_config.is_some(), "CSIPluginConfig", "CSI plugins (csi_plugin)");
    at.unsupported_if(schedule.is_some(), "Schedule", "task schedules, a feature of Nomad Enterprise");
    at.unsupported_if(kind.starts_with("connect-"), "Kind", "Consul Connect");
    let unused = "a task's scaling block is kept but has no effect: it is for the autoscaler of Nomad Enterprise";
    at.warn_if(!scaling_policies.is_empty(), "ScalingPolicies", unused);
    let own_restart = restart_policy.filter(|block| block != inherited.0);
    let task = Task {
        name,
        driver,
        config,
        user: unless_empty(user),
        env,
        meta,
        constraints: placement::constraints(constraints, at),
        affinities: placement::affinities(affinities, job, at),
        resources: resources(needs.unwrap_or_default(), port_places, &at.field("Resources")),
        lifecycle: hook.and_then(|block| lifecycle(block, &at.field("Lifecycle"))),
        leader,
        restart: own_restart
            .map_or(inherited.1, |block| policy::restart(block, &at.field("RestartPolicy").called("restart"))),
        kill_signal: unless_empty(kill_signal),
        kill_timeout: at.duration("KillTimeout", kill_timeout),
        shutdown_delay: at.duration("ShutdownDelay", shutdown_delay),
        logs: logs(log_config.unwrap_or_default(), &at.field("LogConfig").called("logs")),
        services: at.each("Services", services, service::service),
        templates: files::templates(templates, at),
        artifacts: at.numbered("Artifacts", "artifact", artifacts, files::artifact),
        volume_mounts: at.numbered("VolumeMounts", "volume_mount", volume_mounts, files::volume_mount),
        payload_file: dispatch_payload.and_then(|block| files::payload_file(block, at)),
        secrets: credentials::secrets(secrets, vault.is_some(), at),
        vault: vault.map(|block| credentials::vault(block, &at.field("Vault").called("vault"))),
        consul: consul_block.map(|block| consul(block, at)),
        identities: credentials::identities(identity, identities, at),
        actions: actions(commands, at),
        scaling: at.numbered("ScalingPolicies", "scaling", scaling_policies, |block, at| policy::scaling(block, &at)),
        kind,
    };
    for (index, operator) in task.constraints.iter().map(|constraint| constraint.operator).enumerate() {
        let misplaced = matches!(operator, Operator::DistinctHosts | Operator::DistinctProperty);
        let message = format_args!("Constraint {} has disallowed Operand at task level: {operator}", index + 1);
        at.item("Constraints", index).invalid_if(misplaced, "Operand", message);
    }
    task
}

/// The name is that of the task's folder, which lies beside the shared `alloc`.
fn check_name(name: &str, at: &Place) {
    at.invalid_if(name.is_empty(), "Name", "Missing task name");
    at.invalid_if(matches!(name, "alloc" | "." | ".."), "Name", format_args!("Task cannot be named {name:?}"));
    at.invalid_if(name.contains(['/', '\\']), "Name", "Task name cannot include slashes");
    at.check_name("Name", "Task name", name, MAX_TASK_NAME_BYTES);
}

fn lifecycle(wire::Lifecycle { hook, sidecar }: wire::Lifecycle, at: &Place) -> Option<Lifecycle> {
    // Nomad's clients send an empty block for none.
    if hook.is_empty() && !sidecar {
        return None;
    }
    Some(Lifecycle { hook: at.keyword("Hook", &hook, "invalid lifecycle hook")?, sidecar })
}

fn resources<'a>(block: wire::Resources, port_places: &mut Vec<Place<'a>>, at: &Place<'a>) -> TaskResources {
    let wire::Resources { cpu, cores, memory_mb, memory_max_mb, disk_mb, networks, devices, numa, secrets_mb, iops } =
        block;
    for (index, device) in devices.iter().enumerate() {
        at.item("Devices", index).unsupported_if(true, "Name", format_args!("devices (device {:?})", device.name));
    }
    let pinned = numa.is_some_and(|wire::Numa { affinity, devices }| affinity != "none" || !devices.is_empty());
    at.unsupported_if(pinned, "NUMA", "NUMA scheduling (numa), a feature of Nomad Enterprise");
    at.warn_if(iops.is_some_and(|iops| iops != 0), "IOPS", "iops has been deprecated and has no effect");
    at.warn_if(
        disk_mb.is_some_and(|mb| mb != 0),
        "DiskMB",
        "disk has no effect in resources; use the group's ephemeral_disk",
    );
    let moved = "task network resources have been deprecated; move the network block to the group";
    at.warn_if(!networks.is_empty(), "Networks", moved);

    let cores: u16 = at.whole("Cores", cores);
    let cpu_mhz: u64 = at.at_least("CPU", cpu, i64::from(cores == 0));
    at.invalid_if(cores > 0 && cpu_mhz > 0, "Cores", "Task can only ask for 'cpu' or 'cores' resource, not both");
    let memory_mb = at.at_least("MemoryMB", memory_mb, MIN_MEMORY_MB);
    let memory_max = match memory_max_mb.unwrap_or_default() {
        0 => None,
        -1 => Some(MemoryMax::Unlimited),
        most => {
            let enough = u64::try_from(most).ok().filter(|&most| most >= memory_mb);
            let message = format_args!("MemoryMaxMB value ({most}) should be larger than MemoryMB value ({memory_mb})");
            at.invalid_if(enough.is_none(), "MemoryMaxMB", message);
            enough.map(MemoryMax::Mb)
        }
    };
    let secrets_mb = at.whole("SecretsMB", secrets_mb);
    let message = format_args!("SecretsMB value ({secrets_mb}) cannot be larger than MemoryMB value ({memory_mb})");
    at.invalid_if(secrets_mb > memory_mb, "SecretsMB", message);
    TaskResources {
        cpu_mhz,
        cores,
        memory_mb,
        memory_max,
        secrets_mb,
        network: network::network(networks, port_places, at),
    }
}

fn logs(wire::LogConfig { max_files, max_file_size_mb, enabled, disabled }: wire::LogConfig, at: &Place) -> Logs {
    at.warn_if(enabled.is_some(), "Enabled", "enabled is deprecated; use disabled instead");
    Logs {
        max_files: at.at_least("MaxFiles", max_files, 1),
        max_file_size_mb: at.at_least("MaxFileSizeMB", max_file_size_mb, 1),
        disabled: disabled == Some(true) || enabled == Some(false),
    }
}

fn actions(blocks: Vec<wire::Action>, at: &Place) -> Vec<Action> {
    for (index, _) in first_repeats(blocks.iter().map(|action| &action.name)) {
        at.item("Actions", index).invalid("Name", format_args!("Action {} defined multiple times", blocks[index].name));
    }
    at.each("Actions", blocks, |wire::Action { name, command, args }, at| {
        let at = at.named("action", &name);
        at.invalid_if(
            !is_identifier(&name, "-_."),
            "Name",
            "invalid name: use up to 128 letters, digits, '-', '_' and '.'",
        );
        at.invalid_if(command.is_empty(), "Command", "command cannot be empty");
        Action { name, command, args }
    })
}
