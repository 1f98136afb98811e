//! The flags of `berth agent`.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command};
use config::{Flag, Inputs};

#[derive(clap::Args)]
pub struct Args {
    /// A configuration file, or a folder of .hcl and .json files; repeatable, and later ones win
    #[arg(long, value_name = "PATH")]
    config: Vec<PathBuf>,
    /// Run a server and a client on loopback that keep nothing, with raw_exec on
    #[arg(long)]
    dev: bool,
    #[command(flatten)]
    keys: KeyFlags,
}

impl Args {
    pub fn is_dev(&self) -> bool {
        self.dev
    }

    /// `dev` is the data folder of development mode.
    pub fn inputs(self, dev: Option<PathBuf>) -> Inputs {
        Inputs { dev, paths: self.config, flags: self.keys.0 }
    }
}

/// The flags that set keys of the configuration, which has the list of them.
struct KeyFlags(Vec<(Flag, String)>);

impl clap::Args for KeyFlags {
    fn augment_args(command: Command) -> Command {
        command.args(Flag::all().iter().map(|flag| {
            let arg = Arg::new(&flag.name).long(&flag.name).action(ArgAction::Append);
            let arg = arg.help(flag.help.unwrap_or_default()).hide(flag.help.is_none());
            if flag.is_switch() {
                arg.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true")
            } else {
                // Completion goes by the placeholder.
                arg.value_name(match flag.name.as_str() {
                    "log-level" => "LEVEL",
                    name if name.ends_with("-dir") => "FOLDER",
                    _ => "VALUE",
                })
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for KeyFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |flag: Flag| {
            let values = matches.get_many::<String>(&flag.name).into_iter().flatten();
            values.map(move |value| (flag.clone(), value.clone()))
        };
        Ok(Self(Flag::all().into_iter().flat_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
