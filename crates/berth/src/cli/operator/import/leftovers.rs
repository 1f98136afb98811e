//! What is never copied. It is named, so that nobody finds out after the cut-over.

use anyhow::Result;
use serde_json::Value;
use wire::view::{SchedulerConfig, SchedulerConfigResponse};

use super::source::{Query, if_any};
use super::{Importer, Kind, Outcome, Part, Verdict, text};

struct Leftover {
    kind: Kind,
    path: &'static [&'static str],
    query: Query<'static>,
    outcome: Outcome,
    reason: &'static str,
}

const fn leftover(kind: Kind, path: &'static [&'static str], outcome: Outcome, reason: &'static str) -> Leftover {
    Leftover { kind, path, query: &[], outcome, reason }
}

const NO_SIGN_ON: &str = "Berth has no single sign-on";
const ENTERPRISE: &str = "a feature of Nomad Enterprise";

const OF_ACCESS: &[Leftover] = &[
    leftover(
        "ACL token",
        &["acl", "tokens"],
        Outcome::Skipped,
        "tokens are not copied; make one with `acl token create`",
    ),
    leftover("ACL auth method", &["acl", "auth-methods"], Outcome::Refused, NO_SIGN_ON),
    leftover("ACL binding rule", &["acl", "binding-rules"], Outcome::Refused, NO_SIGN_ON),
    leftover("Sentinel policy", &["sentinel", "policies"], Outcome::Refused, ENTERPRISE),
];

const QUOTAS: Leftover = leftover("quota", &["quotas"], Outcome::Refused, ENTERPRISE);

const VOLUMES: &[Leftover] = &[
    Leftover {
        query: &[("type", "csi")],
        ..leftover("CSI volume", &["volumes"], Outcome::Refused, "Berth has no CSI")
    },
    Leftover {
        query: &[("type", "host")],
        ..leftover("host volume", &["volumes"], Outcome::Refused, "declare it as a host_volume of its node")
    },
];

impl Importer {
    pub(super) async fn name_leftovers(&mut self, namespaces: &[String]) -> Result<()> {
        let of_access = if self.takes(Part::Acl) { OF_ACCESS } else { &[] };
        for leftover in of_access.iter().chain([&QUOTAS]) {
            self.name_all(leftover, None).await?;
        }
        for namespace in namespaces {
            for leftover in VOLUMES {
                self.name_all(leftover, Some(namespace)).await?;
            }
        }
        match self.compare_schedulers().await.transpose() {
            Some(result) => self.record("scheduler configuration", None, "-", result),
            None => Ok(()),
        }
    }

    async fn name_all(&mut self, leftover: &Leftover, namespace: Option<&str>) -> Result<()> {
        let &Leftover { kind, path, query, outcome, reason } = leftover;
        let all = match if_any(self.source.list(namespace, path, query).await) {
            Ok(all) => all.unwrap_or_default(),
            Err(error) => return self.record(kind, namespace, "*", Err(error)),
        };
        all.iter().for_each(|object| self.report.add(kind, namespace, name_of(object), outcome.because(reason)));
        Ok(())
    }

    async fn compare_schedulers(&self) -> Result<Option<Verdict>> {
        const PATH: &[&str] = &["operator", "scheduler", "configuration"];
        let settings = |answer: SchedulerConfigResponse| SchedulerConfig {
            create_index: 0,
            modify_index: 0,
            // Either may be switched for the move itself.
            pause_eval_broker: false,
            reject_job_registration: false,
            ..answer.scheduler_config
        };
        let differs =
            settings(self.source.read(None, PATH, &[]).await?) != settings(self.target.get(PATH).fetch().await?);
        Ok(differs.then(|| Outcome::Skipped.because("it differs; see `operator scheduler get-config` in both")))
    }
}

fn name_of(object: &Value) -> &str {
    ["Name", "ID", "AccessorID"].into_iter().map(|key| text(object, key)).find(|name| !name.is_empty()).unwrap_or("-")
}
