//! Command levels, which keep a server from meeting an entry that it cannot apply.
//!
//! A release that adds a kind of command, adds a field to one or changes what one does raises [`COMMAND_LEVEL`], and
//! returns that level from [`Command::level`] for the commands concerned.

use crate::{Command, State};

const FIRST_LEVEL: u32 = 1;

/// The highest level that this release can apply.
pub const COMMAND_LEVEL: u32 = FIRST_LEVEL;

impl Command {
    /// What every server must know before this may enter the log.
    pub fn level(&self) -> u32 {
        FIRST_LEVEL
    }
}

impl State {
    /// The level that all servers know. It never falls.
    pub fn command_level(&self) -> u32 {
        self.header.command_level.max(FIRST_LEVEL)
    }
}
