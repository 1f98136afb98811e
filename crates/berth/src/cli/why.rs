//! Why a job is not placed: `job why`, and the same words wherever a refusal shows unasked.

use std::collections::BTreeMap;

use anyhow::Result;
use wire::view::{AllocMetric, Explanation, GroupExplanation, Reason};

use super::layout::{clean, counted, hanging, join, sections, titled};
use super::{Api, Cli, Exit, Format, Style};
use crate::paint;

const NOTE: &str = "  Note: ";

#[derive(clap::Args)]
pub struct Why {
    #[command(flatten)]
    format: Format,
    /// The job's ID, or a prefix
    job: String,
}

impl Why {
    pub async fn run(self, cli: &Cli) -> Exit {
        let explanation: Explanation = cli.find_job(&self.job).await?.get(&["explain"]).fetch().await?;
        self.format.show(&explanation, |explanation| whole(explanation, &cli.style))
    }
}

/// Empty if the job has gone.
pub async fn explain(api: &Api, job: &str) -> Result<Explanation> {
    Ok(api.get(&["job", job, "explain"]).optional().await?.unwrap_or_default())
}

/// The groups that find no node now, if there are any.
pub async fn unplaced(api: &Api, job: &str, style: &Style) -> Result<Option<String>> {
    Ok(Some(refused(&explain(api, job).await?, style)).filter(|text| !text.is_empty()))
}

pub fn is_refused(group: &GroupExplanation) -> bool {
    group.outlook != "placed"
}

/// Empty if nothing is refused.
fn refused(explanation: &Explanation, style: &Style) -> String {
    let groups = sections(explanation.groups.iter().filter(|it| is_refused(it)).map(|it| group(it, style)));
    if groups.is_empty() { groups } else { sections([groups, join(notes(&explanation.notes, "Note: ", style), "\n")]) }
}

/// The part of `job status` that tells what is refused, and what else holds a group back.
pub fn unasked(explanation: &Explanation, style: &Style) -> String {
    let held = explanation.groups.iter().filter(|it| !is_refused(it) && !it.notes.is_empty());
    let held = sections(held.map(|it| group(it, style)));
    sections([titled("Placement Failure", refused(explanation, style)), titled("Notes", held)])
}

fn whole(explanation: &Explanation, style: &Style) -> String {
    let Explanation { job_id, groups, .. } = explanation;
    let total = |count: fn(&GroupExplanation) -> u32| groups.iter().map(|group| u64::from(count(group))).sum::<u64>();
    let verdict = match total(|group| group.unplaced) {
        _ if groups.is_empty() => "has nothing to place".to_owned(),
        0 if groups.iter().any(is_refused) => "finds no node".to_owned(),
        0 if groups.iter().all(|group| group.placed >= group.wanted) => "is fully placed".to_owned(),
        0 => "is not waiting for a node".to_owned(),
        unplaced => format!("finds no node for {}", counted(unplaced, "allocation")),
    };
    let heading = std::iter::once(format!("Job {job_id:?} {verdict}.")).chain(notes(&explanation.notes, NOTE, style));
    let (troubled, well): (Vec<_>, Vec<_>) = groups.iter().partition(|it| is_refused(it) || !it.notes.is_empty());
    let troubled = sections(troubled.into_iter().map(|it| group(it, style)));
    sections([join(heading, "\n"), troubled, join(well.into_iter().map(|it| group(it, style)), "\n")])
}

fn group(group: &GroupExplanation, style: &Style) -> String {
    let mut lines = vec![format!("Task Group {:?}: {} of {} placed", group.name, group.placed, group.wanted)];
    if is_refused(group) {
        let what = match group.unplaced {
            0 => "it".to_owned(),
            count if group.placed >= group.wanted => counted(count, "replacement"),
            _ if group.placed > 0 => "the rest".to_owned(),
            _ => "it".to_owned(),
        };
        let (color, outlook) = match group.outlook.as_str() {
            "never" => (paint::BAD, format!("Never: no node can take {what} until the job or a node is changed.")),
            _ => (paint::WAITING, format!("Not yet: Berth will place {what} as soon as a node can take it.")),
        };
        lines.push(paint::out(color, hanging("  ", &outlook, style.width)));
    }
    lines.extend(reasons(group, style));
    lines.extend(notes(&group.notes, NOTE, style));
    lines.join("\n")
}

/// Each is labelled, unless the outlook has said it for them all.
fn reasons(group: &GroupExplanation, style: &Style) -> Vec<String> {
    let is_mixed = group.reasons.iter().any(|reason| reason.permanent != (group.outlook == "never"));
    let label = |reason: &Reason| match (is_mixed, reason.permanent) {
        (false, _) => "  * ",
        (true, true) => "  * never:   ",
        (true, false) => "  * not yet: ",
    };
    group.reasons.iter().map(|reason| hanging(label(reason), &reason.message, style.width)).collect()
}

fn notes(notes: &[String], label: &str, style: &Style) -> Vec<String> {
    notes.iter().map(|note| hanging(label, note, style.width)).collect()
}

/// What an evaluation or a plan counted when it failed to place, in Nomad's words.
pub fn counts(failures: &BTreeMap<String, AllocMetric>, indent: &str) -> String {
    let mut lines = Vec::new();
    for (group, metric) in failures {
        let unplaced = counted(u64::from(metric.coalesced_failures) + 1, "allocation");
        lines.push(format!("{indent}Task Group {group:?} (failed to place {unplaced}):"));
        lines.extend(causes(metric).iter().map(|cause| format!("{indent}  * {}", clean(cause))));
    }
    lines.join("\n")
}

fn causes(metric: &AllocMetric) -> Vec<String> {
    let mut lines = Vec::new();
    if metric.nodes_evaluated == 0 {
        lines.push("No nodes were eligible for evaluation".to_owned());
    }
    let empty = metric.nodes_available.iter().filter(|(_, count)| **count == 0);
    lines.extend(empty.map(|(name, _)| format!("No nodes are available in datacenter {name:?}")));
    for (what, counts) in [("Class", &metric.class_filtered), ("Constraint", &metric.constraint_filtered)] {
        lines.extend(counts.iter().map(|(key, nodes)| format!("{what} \"{key}\": {nodes} nodes excluded by filter")));
    }
    if metric.nodes_exhausted > 0 {
        lines.push(format!("Resources exhausted on {} nodes", metric.nodes_exhausted));
    }
    for (what, counts) in [("Class", &metric.class_exhausted), ("Dimension", &metric.dimension_exhausted)] {
        lines.extend(counts.iter().map(|(key, nodes)| format!("{what} \"{key}\" exhausted on {nodes} nodes")));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explained(name: &str, placed: u32, outlook: &str, reasons: &[(bool, &str)]) -> GroupExplanation {
        let reason =
            |&(permanent, message): &(bool, &str)| Reason { permanent, message: message.into(), ..Reason::default() };
        let (name, outlook, reasons) = (name.into(), outlook.into(), reasons.iter().map(reason).collect());
        GroupExplanation { name, wanted: 2, placed, unplaced: 2 - placed, outlook, reasons, notes: Vec::new() }
    }

    #[test]
    fn refused_groups_come_first_with_every_reason() {
        let groups = vec![
            explained("db", 2, "placed", &[]),
            explained("edge", 0, "never", &[(true, "port 443 is forbidden on a; remove it")]),
            explained("web", 1, "not yet", &[(true, "no driver on a"), (false, "port 80 is held on b\u{7}")]),
        ];
        let expected = r#"Job "shop" finds no node for 3 allocations.

Task Group "edge": 0 of 2 placed
  Never: no node can take it until the job or a node is changed.
  * port 443 is forbidden on a; remove it

Task Group "web": 1 of 2 placed
  Not yet: Berth will place the rest as soon as a node can take it.
  * never:   no driver on a
  * not yet: port 80 is held on b\u{7}

Task Group "db": 2 of 2 placed"#;
        assert_eq!(
            whole(&Explanation { job_id: "shop".into(), groups, ..Default::default() }, &Style::fixed()),
            expected
        );
    }

    #[test]
    fn a_placed_job_has_no_refusal_to_show() {
        let groups = vec![explained("db", 2, "placed", &[])];
        let explanation = Explanation { job_id: "shop".into(), groups, ..Default::default() };
        assert_eq!(refused(&explanation, &Style::fixed()), "");
        assert!(whole(&explanation, &Style::fixed()).starts_with("Job \"shop\" is fully placed."));
    }
}
