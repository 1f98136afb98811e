//! The expectations are Nomad 1.11's, except where a test says otherwise.

mod reading;
mod rights;

use std::sync::Arc;

use model::{AclPolicy, Bearer, Principal};

use crate::{Acl, Compiler};

fn principal(bearer: Bearer, policies: &[&str]) -> Principal {
    let policy = |rules: &&str| Arc::new(AclPolicy::new("p".into(), String::new(), rules.to_string(), None));
    Principal { bearer, policies: policies.iter().map(policy).collect(), expires: None }
}

fn acl(policies: &[&str]) -> Acl {
    Compiler::default().compile(&principal(Bearer::Anonymous, policies)).unwrap()
}

#[test]
fn the_same_policies_are_merged_once() {
    let compiler = Compiler::default();
    let rules = |text| compiler.compile(&principal(Bearer::Anonymous, &[text])).unwrap().rules.unwrap();
    let (read, write) = (r#"node { policy = "read" }"#, r#"node { policy = "write" }"#);
    assert!(Arc::ptr_eq(&rules(read), &rules(read)));
    assert!(!Arc::ptr_eq(&rules(read), &rules(write)));
}

#[test]
fn a_policy_that_cannot_be_read_gives_no_rights_at_all() {
    let policies = [r#"node { policy = "write" }"#, r#"future { policy = "deny" }"#];
    assert!(Compiler::default().compile(&principal(Bearer::Anonymous, &policies)).is_err());
}
