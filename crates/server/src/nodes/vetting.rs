//! Keeps a node from listing services that its allocation's job does not declare.
//!
//! The node fills in `${...}`, so the server can only tell whether a text is one that it could have made.

use model::{Allocation, Service, ServiceInstance, Task};

/// Drops what the job does not account for, and gives how many that was.
///
/// An honest node sends such a service too, in the moment after its job was changed. So the rest of its report counts,
/// and what is listed already may stay.
pub(super) fn keep_declared(alloc: &Allocation, services: &mut Vec<ServiceInstance>) -> usize {
    let of_group = alloc.task_group().into_iter().flat_map(|group| &group.services).map(|service| (service, None));
    let tasks = alloc.task_group().into_iter().flat_map(|group| &group.tasks);
    let of_tasks = tasks.flat_map(|task| task.services.iter().map(move |service| (service, Some(task))));
    let declared: Vec<_> = of_group.chain(of_tasks).map(|(service, task)| Declared { alloc, task, service }).collect();
    let (listed, own_id, reported) = (&alloc.report.services, format!("_nomad-task-{}-", alloc.id), services.len());
    services.truncate(declared.len().max(listed.len()));
    services.retain(|new| {
        listed.iter().any(|old| (&old.id, &old.name, &old.tags) == (&new.id, &new.name, &new.tags))
            || (new.id.starts_with(&own_id) && declared.iter().any(|service| service.could_be(new)))
    });
    reported - services.len()
}

struct Declared<'a> {
    alloc: &'a Allocation,
    task: Option<&'a Task>,
    service: &'a Service,
}

impl Declared<'_> {
    /// Tags count, since proxies route by them.
    fn could_be(&self, instance: &ServiceInstance) -> bool {
        let fit = |tags: &Vec<String>| {
            tags.len() == instance.tags.len()
                && tags.iter().zip(&instance.tags).all(|(tag, text)| self.gives(tag, text))
        };
        self.gives(&self.service.name, &instance.name) && (fit(&self.service.tags) || fit(&self.service.canary_tags))
    }

    fn gives(&self, pattern: &str, text: &str) -> bool {
        let pieces = self.pieces(pattern);
        let [first, middle @ .., last] = &pieces[..] else { return pieces == [text] };
        let inner = text.strip_prefix(first.as_str()).and_then(|rest| rest.strip_suffix(last.as_str()));
        let past = |rest, piece: &String| str::split_once(rest, piece.as_str()).map(|(_, after)| after);
        inner.and_then(|inner| middle.iter().try_fold(inner, past)).is_some()
    }

    /// The texts between the references whose values only the node knows.
    fn pieces(&self, mut pattern: &str) -> Vec<String> {
        let (mut pieces, mut piece) = (Vec::new(), String::new());
        while let Some((before, rest)) = pattern.split_once("${")
            && let Some((name, after)) = rest.split_once('}')
        {
            piece += before;
            match self.value(name) {
                Some(value) => piece += &value,
                None => pieces.push(std::mem::take(&mut piece)),
            }
            pattern = after;
        }
        pieces.push(piece + pattern);
        pieces
    }

    fn value(&self, name: &str) -> Option<String> {
        let (alloc, job) = (self.alloc, &self.alloc.job.spec);
        Some(match name {
            _ if self.task.is_some_and(|task| task.env.contains_key(name)) => return None,
            "NOMAD_NAMESPACE" => job.key.namespace.to_string(),
            "NOMAD_JOB_ID" => job.key.id.to_string(),
            "NOMAD_JOB_NAME" => job.name.to_string(),
            "NOMAD_GROUP_NAME" => alloc.group.to_string(),
            "NOMAD_TASK_NAME" => self.task?.name.to_string(),
            "NOMAD_ALLOC_ID" => alloc.id.to_string(),
            "NOMAD_SHORT_ALLOC_ID" => alloc.id.short(),
            "NOMAD_ALLOC_INDEX" => alloc.index.to_string(),
            _ => return None,
        })
    }
}
