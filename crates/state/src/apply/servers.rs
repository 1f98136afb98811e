//! What the servers agree on about themselves.

use model::{Autopilot, Index};

use super::{Done, Writer};
use crate::Rejection;

impl Writer<'_> {
    pub(super) fn set_autopilot(&mut self, config: Autopilot, if_index: Option<Index>) -> Done {
        let Autopilot { create_index, modify_index: actual, .. } = self.state.header.autopilot;
        if let Some(wanted) = if_index.filter(|&wanted| wanted != actual) {
            return Err(Rejection::AutopilotChanged { wanted, actual });
        }
        let modify_index = self.stamp.index;
        let create_index = if create_index == 0 { modify_index } else { create_index };
        self.state.header.autopilot = Autopilot { create_index, modify_index, ..config };
        Ok(())
    }

    pub(super) fn raise_level(&mut self, level: u32) {
        self.state.header.command_level = self.state.command_level().max(level);
    }
}
