//! CNI plugins, and the networks that are made of them.

use std::path::Path;

use network::checkup::{self, CniStock};
use network::{CniSettings, Settings, Support};

use super::finding::{Check, Finding};
use crate::cli::counted;

const CHECK: Check = Check("cni");

/// Where distributions install the reference plugins.
const USUAL_FOLDERS: [&str; 3] = ["/opt/cni/bin", "/usr/lib/cni", "/usr/libexec/cni"];

pub struct Facts {
    stock: CniStock,
    /// A folder that has plugins, and is not in `cni_path`.
    overlooked: Option<&'static str>,
}

pub async fn observe(settings: &Settings) -> Facts {
    let is_overlooked = |folder: &&str| {
        let folder = Path::new(folder);
        settings.cni.path.iter().all(|listed| listed != folder) && folder.join("bridge").is_file()
    };
    Facts {
        stock: checkup::cni_stock(settings.clone()).await,
        overlooked: USUAL_FOLDERS.into_iter().find(is_overlooked),
    }
}

pub fn judge(Facts { stock, overlooked }: &Facts, settings: &CniSettings) -> Vec<Finding> {
    let path = Vec::from_iter(settings.path.iter().map(|folder| folder.display().to_string())).join(":");
    let plugins = match overlooked {
        Some(folder) => format!("set client {{ cni_path = \"{path}:{folder}\" }}, since {folder} has plugins"),
        None => {
            format!("install the plugins in {path}; the reference ones are in the package containernetworking-plugins")
        }
    };
    let judge_mode = |(mode, support): (&String, &Support)| match support {
        Support::Served { .. } => CHECK.ok(format!("mode {mode:?} has all its plugins")),
        Support::Lacks(lacks) => {
            let fix = if stock.broken.contains(mode) { "correct that file, or remove it" } else { &plugins };
            CHECK.fail(format!("jobs of mode {mode:?} are not placed here, for lack of {}", lacks.join(" and ")), fix)
        }
    };
    let unlisted = |trouble| CHECK.warn(trouble, "correct cni_path and cni_config_dir, or the folder's permissions");
    let mut findings = Vec::from_iter(stock.troubles.iter().map(unlisted).chain(stock.modes.iter().map(judge_mode)));
    if findings.is_empty() {
        let (folder, plugins) = (settings.config_dir.display(), counted(stock.plugins.len(), "plugin"));
        findings.push(CHECK.ok(format!("no network in {folder}, and {plugins} in {path}; the bridge needs none")));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::super::finding::{Status, check};
    use super::*;

    #[test]
    fn the_fix_is_the_file_the_path_or_the_package() {
        let settings = CniSettings { path: vec!["/opt/cni/bin".into()], ..CniSettings::default() };
        let modes = ["cni/a", "cni/b"].map(|mode| (mode.to_owned(), Support::Lacks(vec!["something".into()])));
        let stock = CniStock { modes: modes.into(), broken: ["cni/a".to_owned()].into(), ..CniStock::default() };
        for (overlooked, part) in
            [(None, "install the plugins"), (Some("/usr/lib/cni"), "\"/opt/cni/bin:/usr/lib/cni\"")]
        {
            let findings = judge(&Facts { stock: stock.clone(), overlooked }, &settings);
            check(findings, &[(Status::Fail, "correct that file"), (Status::Fail, part)]);
        }
        check(judge(&Facts { stock: CniStock::default(), overlooked: None }, &settings), &[(Status::Ok, "needs none")]);
    }
}
