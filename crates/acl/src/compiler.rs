//! From a caller's policies to its rights, with a memory of the sets of policies that were merged lately.

use std::collections::HashMap;
use std::sync::Arc;

use hcl::Diagnostic;
use model::{AclPolicy, Bearer, Digest, Principal};
use parking_lot::Mutex;

use crate::rules::Rules;
use crate::{Acl, Policy};

/// When there are more, all are forgotten, so that those of policies that have changed do not pile up.
const MAX_REMEMBERED: usize = 4096;

/// Keyed by what the policies say, so nothing in it can go stale.
#[derive(Default)]
pub struct Compiler(Mutex<HashMap<Vec<Digest>, Arc<Rules>>>);

impl Compiler {
    /// Fails only for a policy that a later release accepted. Leaving it out could lift a `deny`.
    pub fn compile(&self, principal: &Principal) -> Result<Acl, Diagnostic> {
        let workload = match &principal.bearer {
            Bearer::Management(_) => return Ok(Acl::UNLIMITED),
            Bearer::Workload(workload) => Some(workload.clone()),
            Bearer::Anonymous | Bearer::Client(_) => None,
        };
        Ok(Acl { is_unlimited: false, rules: Some(self.merge(&principal.policies)?), workload })
    }

    fn merge(&self, policies: &[Arc<AclPolicy>]) -> Result<Arc<Rules>, Diagnostic> {
        let key: Vec<_> = policies.iter().map(|policy| policy.hash).collect();
        if let Some(rules) = self.0.lock().get(&key) {
            return Ok(rules.clone());
        }
        let mut rules = Rules::default();
        for policy in policies {
            rules.add(&Policy::parse(&policy.name, &policy.rules)?);
        }
        let (rules, mut remembered) = (Arc::new(rules), self.0.lock());
        if remembered.len() >= MAX_REMEMBERED {
            remembered.clear();
        }
        remembered.insert(key, rules.clone());
        Ok(rules)
    }
}
