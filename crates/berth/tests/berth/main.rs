//! Runs the real binary, without root and on free ports of loopback.
#![cfg(test)]

mod agent;
mod cli;
mod command_line;
mod completion;
mod scripts;
mod support;
mod terminal;
mod up;
