//! The `ui` block.

use std::collections::BTreeMap;

use hcl::Diagnostics;

use crate::rules::error;
use crate::table::Table;

const DIRECTIVES: [&str; 7] =
    ["connect_src", "default_src", "form_action", "frame_ancestors", "img_src", "script_src", "style_src"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Ui {
    pub enabled: bool,
    /// Whether Nomad's command line prints links to the pages.
    pub show_cli_hints: bool,
    pub label: UiLabel,
    pub consul_url: Option<String>,
    pub vault_url: Option<String>,
    /// The sources that replace the default of a directive, under the name that it has in the header.
    pub content_security_policy: BTreeMap<String, Vec<String>>,
}

/// Tells one cluster's pages from another's.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct UiLabel {
    pub text: Option<String>,
    pub text_color: Option<String>,
    pub background_color: Option<String>,
}

impl Default for Ui {
    fn default() -> Self {
        Self::read(&Table::default())
    }
}

impl Ui {
    pub(crate) fn read(table: &Table) -> Self {
        let sources = |name: &str| table.list(&path_of(name)).filter(|sources| !sources.is_empty());
        Self {
            enabled: table.bool("ui.enabled").unwrap_or(true),
            show_cli_hints: table.bool("ui.show_cli_hints").unwrap_or(true),
            label: UiLabel {
                text: table.text("ui.label.text"),
                text_color: table.text("ui.label.text_color"),
                background_color: table.text("ui.label.background_color"),
            },
            consul_url: table.text("ui.consul.ui_url"),
            vault_url: table.text("ui.vault.ui_url"),
            content_security_policy: DIRECTIVES
                .into_iter()
                .filter_map(|name| Some((name.replace('_', "-"), sources(name)?)))
                .collect(),
        }
    }

    pub(crate) fn check(table: &Table, diagnostics: &mut Diagnostics) {
        let is_allowed = |c: char| (c == ' ' || c.is_ascii_graphic()) && c != ';' && c != ',';
        for path in DIRECTIVES.map(path_of) {
            for source in table.list(&path).unwrap_or_default() {
                if let Some(found) = source.chars().find(|c| !is_allowed(*c)) {
                    diagnostics.push(error(table, &path, format!("the source {source:?} may not hold {found:?}")));
                }
            }
        }
    }
}

fn path_of(directive: &str) -> String {
    format!("ui.content_security_policy.{directive}")
}
