//! The `kubernetes` block.

use std::path::PathBuf;

use hcl::Diagnostics;

use crate::rules::{error, warning};
use crate::table::Table;

/// With `.berth.dev` after it, it must fit in the value of a label.
const MAX_NAME_BYTES: usize = 53;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kubernetes {
    pub kubeconfig: PathBuf,
    /// In place of the file's `current-context`.
    pub context: Option<String>,
    /// What this cluster labels its slices with, in place of its ID.
    pub cluster_name: Option<String>,
}

impl Kubernetes {
    pub(crate) fn of(table: &Table) -> Option<Self> {
        Some(Self {
            kubeconfig: table.text("kubernetes.kubeconfig")?.into(),
            context: table.text("kubernetes.context"),
            cluster_name: table.text("kubernetes.cluster_name"),
        })
    }

    pub(crate) fn check(table: &Table, diagnostics: &mut Diagnostics) {
        let given = ["kubernetes.context", "kubernetes.cluster_name"].into_iter().find(|path| table.has(path));
        let Some(Self { cluster_name, .. }) = Self::of(table) else {
            if let Some(path) = given {
                diagnostics.push(error(table, path, "it needs kubernetes.kubeconfig"));
            }
            return;
        };
        if cluster_name.is_some_and(|name| !is_label(&name)) {
            let rule = "it may have up to 53 letters, digits and dashes, with no dash at either end";
            diagnostics.push(error(table, "kubernetes.cluster_name", rule));
        }
        if table.is_on("client.enabled") && !table.is_on("server.enabled") {
            diagnostics.push(warning(table, "kubernetes.kubeconfig", "it has no effect, as this agent is no server"));
        }
    }
}

fn is_label(name: &str) -> bool {
    text::is_plain(name, "-") && name.len() <= MAX_NAME_BYTES && name.trim_matches('-') == name
}
