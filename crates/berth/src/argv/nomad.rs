//! What Nomad's command line has beside Berth's tree of commands: other names for them, and what Berth lacks.

pub const SHORT_FORMS: [(&str, &str); 11] = [
    ("run", "job run"),
    ("plan", "job plan"),
    ("validate", "job validate"),
    ("stop", "job stop"),
    ("start", "job start"),
    ("inspect", "job inspect"),
    ("init", "job init"),
    ("action", "job action"),
    ("logs", "alloc logs"),
    ("exec", "alloc exec"),
    ("fs", "alloc fs"),
];

/// These are neither in the help nor completed.
const OLD_FORMS: [(&str, &str); 15] = [
    ("alloc-status", "alloc status"),
    ("client-config", "node config"),
    ("eval-status", "eval status"),
    ("node-drain", "node drain"),
    ("node-status", "node status"),
    ("server-force-leave", "server force-leave"),
    ("server-join", "server join"),
    ("server-members", "server members"),
    ("-v", "version"),
    ("-version", "version"),
    ("--version", "version"),
    ("-autocomplete-install", "completion -install"),
    ("--autocomplete-install", "completion -install"),
    ("-autocomplete-uninstall", "completion -uninstall"),
    ("--autocomplete-uninstall", "completion -uninstall"),
];

/// Commands and flags that are refused by name, and why.
pub const LACKING: &[(&[&str], &str)] = &[
    (&["acl auth-method", "acl binding-rule", "login"], "Berth has no single sign-on; use `acl token create`"),
    (&["volume", "plugin"], "Berth has no CSI and no dynamic host volumes; use a host_volume block of the client"),
    (&["quota", "namespace apply -quota"], "Berth has no quotas"),
    (&["sentinel", "job run -policy-override", "job plan -policy-override"], "Berth has no Sentinel policies"),
    (&["recommendation"], "Berth does not recommend sizes for tasks"),
    (&["license", "operator utilization"], "Berth needs no license, and reports its use to nobody"),
    (&["alloc pause"], "Berth has no task schedules"),
    (&["deployment unblock", "job stop -global"], "Berth has no multiregion jobs"),
    (&["fmt"], "Berth has no formatter; any for HCL will do, and `job validate` finds mistakes"),
    (&["setup"], "Berth does not configure Consul or Vault; the manual's page on each has the steps"),
    (&["node identity", "node intro", "agent -client-intro-token"], "nodes prove who they are with TLS, not tokens"),
    (&["var lock"], "Berth has no locks; `var put -check-index` can elect one writer"),
    (&["monitor export"], "Berth does not read old logs; use journalctl or the log_file on the agent's machine"),
    (&["debug", "operator debug"], "Berth makes no debug archive; use `monitor`, `agent-info` and `operator metrics`"),
    (
        &[
            "operator client-state",
            "operator raft info",
            "operator raft logs",
            "operator raft state",
            "operator snapshot state",
        ],
        "Berth stores its data in formats of its own; see `operator snapshot inspect`",
    ),
    (
        &["operator snapshot redact", "operator snapshot save -redact"],
        "a snapshot without its keys could not be restored",
    ),
    (
        &[
            "operator gossip keyring install",
            "operator gossip keyring list",
            "operator gossip keyring remove",
            "operator gossip keyring use",
        ],
        "the servers' key is the one in `encrypt`, and cannot be rotated while they run",
    ),
    (
        &[
            "operator autopilot set-config -disable-upgrade-migration",
            "operator autopilot set-config -redundancy-zone-tag",
            "operator autopilot set-config -upgrade-version-tag",
        ],
        "Berth has no redundancy zones and no upgrade migrations",
    ),
    (&["job run -consul-namespace"], "Berth has no Consul namespaces"),
    (
        &["job run -consul-token", "job run -vault-token", "job plan -vault-token", "job validate -vault-token"],
        "tasks log in with their workload identity, as in Nomad since 1.10",
    ),
    (&["job run -hcl1", "job plan -hcl1", "job validate -hcl1"], "jobspecs are HCL2 or JSON, as in Nomad since 1.9"),
    (&["agent -dev-connect"], "Berth does not run Consul Connect"),
    (&["agent -dev-consul", "agent -dev-vault"], "use -dev with a consul or vault block in a -config file"),
];

/// The words that a first word stands for.
pub fn spell_out(word: &str) -> Option<&'static str> {
    SHORT_FORMS.into_iter().chain(OLD_FORMS).find(|(form, _)| *form == word).map(|(_, whole)| whole)
}

pub fn why_lacking(words: &str) -> Option<&'static str> {
    LACKING.iter().find(|(all, _)| all.contains(&words)).map(|(_, why)| *why)
}
