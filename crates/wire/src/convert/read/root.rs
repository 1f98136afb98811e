//! The job itself, and how it is launched.

use std::collections::BTreeSet;

use model::{Dispatch, JobKey, JobKind, JobLink, JobSpec, JobUi, Parameterized, Periodic, ScheduleError};

use super::{group, placement, policy, text, unless_empty, wire};
use crate::json::Base64;
use crate::validate::limits::{Bounds, MAX_CANARIES, MAX_CRONS, MAX_GROUPS, MAX_NAME_BYTES};
use crate::validate::{Place, first_repeats};

pub fn job(job: wire::Job, bounds: Bounds, at: &Place) -> JobSpec {
    check_names(&job, at);
    let wire::Job {
        region,
        namespace,
        id,
        name,
        kind,
        priority,
        all_at_once,
        datacenters,
        node_pool,
        constraints,
        affinities,
        task_groups,
        update,
        multiregion,
        spreads,
        periodic: schedule,
        parameterized_job,
        meta,
        ui: page,
        stop,
        parent_id,
        dispatched,
        dispatch_idempotency_token,
        payload,
        consul_namespace,
        vault_namespace,
        // The groups have inherited these.
        reschedule: _,
        migrate: _,
        // These are the server's to set.
        nomad_token_id: _,
        status: _,
        status_description: _,
        stable: _,
        version: _,
        submit_time: _,
        create_index: _,
        modify_index: _,
        job_modify_index: _,
        version_tag: _,
    } = job;
    let kind = at.keyword("Type", text(&kind), "Invalid job type").unwrap_or_default();
    let most = bounds.max_priority;
    let priority = priority.and_then(|value| value.try_into().ok()).filter(|value| (1..=most).contains(value));
    at.invalid_if(priority.is_none(), "Priority", format_args!("job priority must be between [1, {most}]"));
    at.invalid_if(datacenters.iter().any(String::is_empty), "Datacenters", "Job datacenter must be non-empty string");
    at.unsupported_if(multiregion.is_some(), "Multiregion", "multiregion jobs");
    let parent = parent(parent_id, text(&id), at);
    let was_dispatched = dispatched && parent.is_some() && parameterized_job.is_some();
    JobSpec {
        key: JobKey::new(text(&namespace), text(&id)),
        name: name.unwrap_or_default(),
        region: region.unwrap_or_default(),
        kind,
        priority: priority.unwrap_or_default(),
        all_at_once: all_at_once.unwrap_or_default(),
        datacenters,
        node_pool: node_pool.unwrap_or_default(),
        constraints: placement::constraints(constraints, at),
        affinities: placement::affinities(affinities, kind, at),
        spreads: placement::spreads(spreads, kind, at),
        groups: groups(task_groups, kind, bounds, at),
        update: update.and_then(policy::shown_update),
        periodic: schedule.map(|block| periodic(block, kind, &at.field("Periodic"))),
        parameterized: parameterized_job.map(|block| parameterized(block, kind, &at.field("ParameterizedJob"))),
        meta,
        ui: page.map(ui),
        consul_namespace: consul_namespace.unwrap_or_default(),
        vault_namespace: vault_namespace.unwrap_or_default(),
        stop: stop.unwrap_or_default(),
        parent,
        dispatch: dispatch(was_dispatched, payload, dispatch_idempotency_token, at),
    }
}

fn check_names(job: &wire::Job, at: &Place) {
    let id = text(&job.id);
    at.invalid_if(id.is_empty(), "ID", "Missing job ID");
    at.invalid_if(id.contains(' '), "ID", "Job ID contains a space");
    at.invalid_if(matches!(id, "." | ".."), "ID", format_args!("Job ID cannot be {id:?}, which no URL can name"));
    at.invalid_if(text(&job.name).is_empty(), "Name", "Missing job name");
    for (key, what, name) in [
        ("ID", "Job ID", &job.id),
        ("Name", "Job Name", &job.name),
        ("Namespace", "Job namespace", &job.namespace),
        ("Region", "Job region", &job.region),
        ("NodePool", "Job node pool", &job.node_pool),
    ] {
        at.check_name(key, what, text(name), MAX_NAME_BYTES);
    }
}

fn groups(mut groups: Vec<wire::TaskGroup>, kind: JobKind, bounds: Bounds, at: &Place) -> Vec<model::TaskGroup> {
    at.invalid_if(groups.is_empty(), "TaskGroups", "Missing job task groups");
    at.limit("TaskGroups", "groups", &mut groups, MAX_GROUPS);
    let groups = at.each("TaskGroups", groups, |block, at| group::group(block, kind, at));
    for (index, first) in first_repeats(groups.iter().map(|group| &group.name)) {
        let message =
            format_args!("Job task group {} redefines '{}' from group {}", index + 1, groups[index].name, first + 1);
        at.item("TaskGroups", index).invalid("Name", message);
    }
    let (total, most) = (groups.iter().map(|group| u64::from(group.count)).sum::<u64>(), bounds.count_limit());
    if let Some((largest, _)) = groups.iter().enumerate().max_by_key(|(_, group)| group.count) {
        let message = format_args!("total count was greater than configured job_max_count: {total} > {most}");
        at.item("TaskGroups", largest).invalid_if(total > most, "Count", message);
    }
    // A system job's canaries are a share of its nodes.
    if !kind.is_system() {
        check_canaries(&groups, at);
    }
    groups
}

fn check_canaries(groups: &[model::TaskGroup], at: &Place) {
    let canaries = |group: &model::TaskGroup| group.update.map_or(0, |update| u64::from(update.canary));
    let total: u64 = groups.iter().map(canaries).sum();
    if let Some((largest, _)) = groups.iter().enumerate().max_by_key(|(_, group)| canaries(group)) {
        let message = format_args!("there are {total} canaries; the limit is {MAX_CANARIES}");
        at.item("TaskGroups", largest).field("Update").invalid_if(total > MAX_CANARIES, "Canary", message);
    }
}

/// A child may be submitted again, but no other job can claim a parent: a child's ID starts with its parent's.
fn parent(parent: Option<String>, id: &str, at: &Place) -> Option<String> {
    let parent = parent.and_then(unless_empty)?;
    let is_child = id.strip_prefix(&parent).is_some_and(|rest| rest.starts_with('/'));
    at.warn_if(!is_child, "ParentID", format_args!("ParentID is ignored, since this job is not a child of {parent:?}"));
    is_child.then_some(parent)
}

fn dispatch(dispatched: bool, payload: Option<Base64>, token: Option<String>, at: &Place) -> Option<Dispatch> {
    let Base64(payload) = payload.unwrap_or_default();
    at.invalid_if(
        !dispatched && !payload.is_empty(),
        "Payload",
        "job can't be submitted with a payload, only dispatched",
    );
    dispatched.then(|| Dispatch { payload, idempotency_token: token.and_then(unless_empty) })
}

fn periodic(block: wire::Periodic, kind: JobKind, at: &Place) -> Periodic {
    let wire::Periodic { enabled, spec, mut specs, spec_type, prohibit_overlap, time_zone } = block;
    at.limit("Specs", "crons", &mut specs, MAX_CRONS);
    let single = spec.and_then(unless_empty);
    at.warn_if(single.is_some(), "Spec", "cron is deprecated; use crons instead");
    at.invalid_if(single.is_some() && !specs.is_empty(), "Spec", "Only cron or crons may be used");
    let periodic = Periodic {
        enabled: enabled.unwrap_or_default(),
        single: single.is_some(),
        crons: single.into_iter().chain(specs).collect(),
        prohibit_overlap: prohibit_overlap.unwrap_or_default(),
        time_zone: time_zone.unwrap_or_default(),
    };
    if periodic.enabled {
        at.invalid_if(!kind.is_batch(), "Enabled", r#"Periodic can only be used with "batch" or "sysbatch" scheduler"#);
        at.one_of("SpecType", text(&spec_type), &["cron"], "Unknown periodic specification type");
        let key = if periodic.single { "Spec" } else { "Specs" };
        match periodic.check() {
            _ if periodic.crons.is_empty() => at.invalid(key, "Must specify a spec: periodic needs crons"),
            Err(error @ ScheduleError::TimeZone(_)) => at.invalid("TimeZone", error),
            Err(error @ ScheduleError::Cron { .. }) => at.invalid(key, error),
            Ok(()) => {}
        }
    }
    periodic
}

fn parameterized(block: wire::Parameterized, kind: JobKind, at: &Place) -> Parameterized {
    let wire::Parameterized { payload, meta_required, meta_optional } = block;
    at.invalid_if(
        !kind.is_batch(),
        "Payload",
        r#"Parameterized job can only be used with "batch" or "sysbatch" scheduler"#,
    );
    let required: BTreeSet<_> = meta_required.iter().collect();
    let both: Vec<_> = meta_optional.iter().filter(|key| required.contains(key)).collect();
    let message = format_args!("Required and optional meta keys should be disjoint; both have {both:?}");
    at.invalid_if(!both.is_empty(), "MetaOptional", message);
    let payload = at.keyword("Payload", &payload, "Unknown payload requirement").unwrap_or_default();
    Parameterized { payload, meta_required, meta_optional }
}

fn ui(wire::Ui { description, links }: wire::Ui) -> JobUi {
    JobUi { description, links: links.into_iter().map(|wire::UiLink { label, url }| JobLink { label, url }).collect() }
}
