//! ACL policies and roles.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::source::{Denied, if_any};
use super::{Importer, Outcome, Present, Verdict, text};

impl Importer {
    /// Returns whether Nomad has ACLs. Its lists leave out in silence what a token may not see, so the report says it.
    pub(super) async fn check_token(&mut self) -> Result<bool> {
        let token: Value = match if_any(self.source.read(None, &["acl", "token", "self"], &[]).await) {
            Ok(None) => return Ok(false),
            Ok(Some(token)) => token,
            Err(error) if error.is::<Denied>() => Value::Null,
            Err(error) => return Err(error),
        };
        if text(&token, "AccessorID") == "acls-disabled" {
            return Ok(false);
        }
        if text(&token, "Type") != "management" {
            let reason = "the token in -from-token is no management token, and Nomad hides what it may not list";
            self.report.add("anything hidden", None, "*", Outcome::Unreadable.because(reason));
        }
        Ok(true)
    }

    pub(super) async fn copy_access(&mut self) -> Result<()> {
        for stub in self.list("ACL policy", None, &["acl", "policies"]).await? {
            let result = self.copy_policy(text(&stub, "Name")).await;
            self.record("ACL policy", None, text(&stub, "Name"), result)?;
        }
        for role in self.list("ACL role", None, &["acl", "roles"]).await? {
            let result = self.copy_role(&role).await;
            self.record("ACL role", None, text(&role, "Name"), result)?;
        }
        Ok(())
    }

    async fn copy_policy(&self, name: &str) -> Result<Verdict> {
        let path = ["acl", "policy", name];
        let wanted = policy(&self.source.read(None, &path, &[]).await?);
        acl::Policy::parse(name, text(&wanted, "Rules"))?;
        let found = self.target.get(&path).optional::<Value>().await?;
        self.settle(Present::of(found.as_ref().map(policy).as_ref(), &wanted), self.target.put(&path).body(&wanted))
            .await
    }

    /// Berth gives it an ID of its own.
    async fn copy_role(&self, theirs: &Value) -> Result<Verdict> {
        let mut wanted = role(theirs);
        let found = self.target.get(&["acl", "role", "name", text(theirs, "Name")]).optional::<Value>().await?;
        let present = Present::of(found.as_ref().map(role).as_ref(), &wanted);
        let mut path = vec!["acl", "role"];
        if let Some(id) = found.as_ref().map(|found| text(found, "ID")) {
            wanted["ID"] = id.into();
            path.push(id);
        }
        self.settle(present, self.target.put(&path).body(&wanted)).await
    }
}

/// What an operator gives of it.
fn policy(whole: &Value) -> Value {
    let [namespace, job, group, task] = ["Namespace", "JobID", "Group", "Task"].map(|key| text(&whole["JobACL"], key));
    let workload = json!({"Namespace": namespace, "JobID": job, "Group": group, "Task": task});
    let workload = Some(workload).filter(|_| [namespace, job, group, task] != [""; 4]);
    let [name, description, rules] = ["Name", "Description", "Rules"].map(|key| text(whole, key));
    json!({"Name": name, "Description": description, "Rules": rules, "JobACL": workload})
}

fn role(whole: &Value) -> Value {
    let names: BTreeSet<_> = whole["Policies"].as_array().into_iter().flatten().map(|it| text(it, "Name")).collect();
    let policies: Vec<_> = names.into_iter().map(|name| json!({"Name": name})).collect();
    json!({"Name": text(whole, "Name"), "Description": text(whole, "Description"), "Policies": policies})
}
