//! The difference between two versions of a job, laid out as Nomad does it.

use wire::diff::{DiffType, FieldDiff, GroupDiff, JobDiff, ObjectDiff, TaskDiff};

use crate::cli::layout::{clean, join};
use crate::paint;

/// One long name does not push every value further than this.
const MAX_NAME_WIDTH: usize = 80;

/// What lies in a job, group or task that is wholly new or wholly gone shows only when `verbose`.
pub fn render(diff: &JobDiff, verbose: bool) -> String {
    let mut page = Page { lines: Vec::new(), verbose };
    page.line(0, diff.kind, 0, format!("Job: {:?}", diff.id));
    if page.opens(diff.kind) {
        page.contents(0, &diff.fields, &diff.objects);
    }
    let margin = margin(diff.task_groups.iter().map(|group| group.kind));
    for group in &diff.task_groups {
        page.group(group, margin);
        page.lines.push(String::new());
    }
    page.lines.join("\n").trim_end().to_owned()
}

struct Page {
    lines: Vec<String>,
    verbose: bool,
}

impl Page {
    fn opens(&self, kind: DiffType) -> bool {
        kind == DiffType::Edited || self.verbose
    }

    /// The text starts `margin` columns after the indent, so that neighbors line up whatever their markers.
    fn line(&mut self, indent: usize, kind: DiffType, margin: usize, text: String) {
        let line = format!("{:margin$}{}", marker(kind), clean(&text));
        self.lines.push(format!("{:indent$}{}", "", paint::out(color(kind), line)));
    }

    fn group(&mut self, group: &GroupDiff, own_margin: usize) {
        let updates = group.updates.iter().flatten().map(|(what, count)| format!("{count} {what}"));
        let updates = remarks(&updates.collect::<Vec<_>>());
        self.line(0, group.kind, own_margin, format!("Task Group: {:?}{updates}", group.name));
        let mut inner = margin(group.tasks.iter().map(|task| task.kind));
        if self.opens(group.kind) {
            inner = inner.max(self.contents(2, &group.fields, &group.objects));
        }
        group.tasks.iter().for_each(|task| self.task(task, inner));
    }

    fn task(&mut self, task: &TaskDiff, margin: usize) {
        self.line(2, task.kind, margin, format!("Task: {:?}{}", task.name, remarks(&task.annotations)));
        if self.opens(task.kind) {
            self.contents(4, &task.fields, &task.objects);
        }
    }

    /// Returns the margin that it used.
    fn contents(&mut self, indent: usize, fields: &[FieldDiff], objects: &[ObjectDiff]) -> usize {
        let margin = margin(fields.iter().map(|field| field.kind).chain(objects.iter().map(|object| object.kind)));
        let width = fields.iter().map(|field| field.name.chars().count() + 1).max().unwrap_or(0).min(MAX_NAME_WIDTH);
        for field in fields {
            let (name, value) = (format!("{}:", field.name), change(field));
            self.line(indent, field.kind, margin, format!("{name:width$} {value}{}", remarks(&field.annotations)));
        }
        for object in objects {
            self.line(indent, object.kind, margin, format!("{} {{", object.name));
            self.contents(indent + 2, &object.fields, &object.objects);
            self.line(indent, DiffType::None, margin, "}".to_owned());
        }
        margin
    }
}

fn marker(kind: DiffType) -> &'static str {
    match kind {
        DiffType::Added => "+ ",
        DiffType::Deleted => "- ",
        DiffType::Edited => "+/- ",
        DiffType::None => "",
    }
}

fn color(kind: DiffType) -> anstyle::Style {
    match kind {
        DiffType::Added => paint::GOOD,
        DiffType::Deleted => paint::BAD,
        DiffType::Edited => paint::WAITING,
        DiffType::None => paint::PLAIN,
    }
}

fn margin(kinds: impl Iterator<Item = DiffType>) -> usize {
    kinds.map(|kind| marker(kind).len()).max().unwrap_or(0)
}

fn change(FieldDiff { kind, old, new, .. }: &FieldDiff) -> String {
    match kind {
        DiffType::Edited => format!("{old:?} => {new:?}"),
        DiffType::Deleted => format!("{old:?}"),
        DiffType::Added | DiffType::None => format!("{new:?}"),
    }
}

fn remarks(remarks: &[String]) -> String {
    if remarks.is_empty() { String::new() } else { format!(" ({})", join(remarks, ", ")) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn markers_line_up_and_new_parts_stay_folded() {
        let edited = |name| json!({"Type": "Edited", "Name": name, "Old": "1", "New": "2"});
        let config = json!({"Type": "Edited", "Name": "Config", "Fields": [
            edited("args[0]"), {"Type": "None", "Name": "command", "Old": "sh", "New": "sh"},
            {"Type": "Deleted", "Name": "x", "Old": "a\nb"},
        ]});
        let diff = json!({"Type": "Edited", "ID": "web", "Fields": [edited("Meta[v]")], "TaskGroups": [
            {"Type": "Edited", "Name": "g", "Updates": {"create": 1, "ignore": 2}, "Fields": [edited("Count")], "Tasks": [
                {"Type": "Edited", "Name": "t", "Annotations": ["forces create/destroy update"], "Objects": [config]},
                {"Type": "None", "Name": "u"},
            ]},
            {"Type": "Added", "Name": "h", "Fields": [{"Type": "Added", "Name": "Count", "New": "1"}]},
        ]});
        let diff = wire::json::from_value(&diff).unwrap();
        let expected = r#"+/- Job: "web"
+/- Meta[v]: "1" => "2"
+/- Task Group: "g" (1 create, 2 ignore)
  +/- Count: "1" => "2"
  +/- Task: "t" (forces create/destroy update)
    +/- Config {
      +/- args[0]: "1" => "2"
          command: "sh"
      -   x:       "a\nb"
        }
      Task: "u"

+   Task Group: "h""#;
        assert_eq!(render(&diff, false), expected);
        assert_eq!(render(&diff, true), format!("{expected}\n  + Count: \"1\""));
    }
}
