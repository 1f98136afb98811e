//! The rules between a service and the ports, tasks and other services of its group.

use std::collections::BTreeSet;

use model::{AddressMode, Check, CheckKind, Service, Task, TaskGroup};

use super::{Place, first_repeats, hint};

struct Surroundings<'a> {
    tasks: &'a BTreeSet<&'a str>,
    group_ports: &'a BTreeSet<&'a str>,
    task_ports: BTreeSet<&'a str>,
    /// None for the group's own services.
    task: Option<&'a Task>,
    /// Whether the network may give the allocation an address of its own. Only its node can tell.
    on_cni: bool,
}

pub fn check(group: &TaskGroup, at: &Place) {
    fn labels(network: &Option<model::Network>) -> BTreeSet<&str> {
        network.iter().flat_map(|network| &network.ports).map(|port| port.label.as_str()).collect()
    }
    let providers: BTreeSet<_> = group.all_services().map(|service| service.provider).collect();
    let mixed = "Multiple service providers used: task group services must use the same provider";
    at.invalid_if(providers.len() > 1, "Services", mixed);

    let tasks = &group.tasks.iter().map(|task| task.name.as_str()).collect();
    let group_ports = &labels(&group.network);
    let on_cni = group.network_mode().starts_with("cni/");
    Surroundings { tasks, group_ports, task_ports: BTreeSet::new(), task: None, on_cni }.check_all(&group.services, at);
    for (index, task) in group.tasks.iter().enumerate() {
        let task_ports = labels(&task.resources.network);
        let around = Surroundings { tasks, group_ports, task_ports, task: Some(task), on_cni };
        around.check_all(&task.services, &at.item("Tasks", index).named("task", &task.name));
    }
}

impl Surroundings<'_> {
    fn check_all(&self, services: &[Service], at: &Place) {
        let place = |index: usize| at.item("Services", index).named("service", &services[index].name);
        for (index, _) in first_repeats(services.iter().map(|service| (&service.name, &service.port))) {
            place(index).invalid("Name", "Services are not unique: an earlier one has the same name and port");
        }
        services.iter().enumerate().for_each(|(index, service)| self.check_service(service, &place(index)));
    }

    fn check_service(&self, service: &Service, at: &Place) {
        self.check_port(&service.port, service.address_mode, at);
        let place = |index: usize| at.check(index, &service.checks[index].name);
        if let Some(task) = self.task {
            let foreign = !service.task.is_empty() && service.task != task.name;
            at.invalid_if(
                foreign,
                "TaskName",
                format_args!("may only specify task the service belongs to, got {:?}", service.task),
            );
            for (index, _) in first_repeats(service.checks.iter().map(|check| &check.name)) {
                place(index).invalid("Name", "check is duplicate; give each check a name of its own");
            }
        } else {
            let misplaced =
                r#"cannot use address_mode="driver", only services defined in a "task" block can use this mode"#;
            at.invalid_if(service.address_mode == AddressMode::Driver, "AddressMode", misplaced);
        }
        service.checks.iter().enumerate().for_each(|(index, check)| self.check_check(check, service, &place(index)));
    }

    fn check_check(&self, check: &Check, service: &Service, at: &Place) {
        let script = check.kind == CheckKind::Script;
        let portless = !script && check.port.is_empty() && service.port.is_empty();
        at.invalid_if(portless, "PortLabel", "check requires a port but neither check nor service have a port");
        if !script {
            self.check_port(&check.port, check.address_mode.unwrap_or(service.address_mode), at);
        }
        if self.task.is_none() {
            let task = if script && check.task.is_empty() { &service.task } else { &check.task };
            at.invalid_if(
                script && task.is_empty(),
                "TaskName",
                "a script check of a group must specify task parameter",
            );
            let unknown = !task.is_empty() && !self.tasks.contains(task.as_str());
            at.invalid_if(unknown, "TaskName", format_args!("refers to non-existent task {task}"));
        }
    }

    fn check_port(&self, label: &str, mode: AddressMode, at: &Place) {
        if label.is_empty()
            || self.group_ports.contains(label)
            || self.task_ports.contains(label)
            || label.contains("${")
        {
            return;
        }
        if label.bytes().all(|byte| byte.is_ascii_digit()) {
            let in_range = label.parse::<u16>().is_ok_and(|port| port > 0);
            at.invalid_if(
                !in_range,
                "PortLabel",
                format_args!("port {label} is out of range; ports run from 1 to 65535"),
            );
            let on_host = mode == AddressMode::Host || mode == AddressMode::Auto && !self.on_cni;
            let unclaimed = self.task.is_some() && on_host;
            let message =
                format_args!(r#"cannot use a numeric port {label} without setting address_mode="driver" or "alloc""#);
            return at.invalid_if(unclaimed, "PortLabel", message);
        }
        let hint = hint(label, self.group_ports.iter().chain(&self.task_ports).copied());
        let message = format_args!("port label {label:?} does not exist{hint}");
        // Nomad takes such a service in a group, and so must Berth.
        at.warn_if(self.task.is_none(), "PortLabel", message);
        at.invalid_if(self.task.is_some(), "PortLabel", message);
    }
}
