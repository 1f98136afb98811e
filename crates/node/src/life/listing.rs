//! When an allocation's services are listed.
//!
//! A service is listed while it is offered. But a group whose templates follow services may be a cluster that finds its
//! peers that way. If each restart took a member off the list, the others would restart in turn, without end.

use super::order::Role;
use super::{GROUP, Life, Step, TaskLife};

impl Life {
    /// Whether the services of this task, or of the [`GROUP`], are there to be checked and used.
    pub fn offers(&self, owner: &str) -> bool {
        if let Some(task) = self.tasks.get(owner) {
            return task.step == Step::Running && (self.ending.is_none() || task.role == Role::Poststop);
        }
        let serves = |task: &TaskLife| task.role.is_main() && (task.step == Step::Running || task.is_reloading);
        let is_coming_back =
            |task: &TaskLife| task.step == Step::Starting && task.state.restarts > 0 && !task.is_reloading;
        self.tasks.values().any(serves) && !self.tasks.values().any(is_coming_back) && !self.withdraws_group()
    }

    /// What is listed without being offered is critical.
    pub fn lists(&self, owner: &str) -> bool {
        let may_seek_peers = owner == GROUP && self.tasks.values().any(|task| task.rendered.follows_services);
        self.offers(owner) || may_seek_peers && !self.withdraws_group()
    }

    fn withdraws_group(&self) -> bool {
        self.ending.is_some() || self.tasks.values().any(|task| task.is_leaving() && !task.is_reloading)
    }
}
