//! Policies, roles and tokens.

use std::sync::Arc;

use model::*;

use super::{Done, Writer};
use crate::acl::AclRecord;
use crate::{AclCommand, AclRejection, Object, Rejection};

impl Writer<'_> {
    pub(super) fn change_acl(&mut self, command: AclCommand) -> Done {
        use AclCommand::*;
        let create_index = self.stamp.index;
        match command {
            Bootstrap { token, reset } => {
                self.state.acl.check_bootstrap(reset)?;
                self.state.acl.bootstrap = Some(create_index);
                self.create_token(token)?;
            }
            PutPolicy(policy) => self.put_policy(policy),
            DeletePolicy(name) => {
                if let Some(policy) = self.state.acl.remove_policy(&name) {
                    self.announce("ACLPolicyDeleted", Object::AclPolicy(policy), true);
                }
            }
            CreateRole(role) => {
                let id = RoleId(self.new_id());
                self.put_role(AclRole { id, create_index, ..role })?;
            }
            UpdateRole(role) => {
                let create_index = self.state.acl.role(&role.id).ok_or_else(|| missing("role", role.id))?.create_index;
                self.put_role(AclRole { create_index, ..role })?;
            }
            DeleteRole(id) => {
                let role = self.state.acl.roles.remove(&id).ok_or(Rejection::NotFound("ACL role"))?;
                self.announce("ACLRoleDeleted", Object::AclRole(role), true);
            }
            CreateToken(token) => self.create_token(token)?,
            UpdateToken { accessor, terms } => {
                let old = AclToken::clone(self.state.acl.token(&accessor).ok_or_else(|| missing("token", accessor))?);
                self.put_token(AclToken { terms, ..old });
            }
            DeleteToken(accessor) => self.delete_token(accessor)?,
            PutOneTimeToken(token) => {
                self.drop_one_time_tokens(|other| other.accessor == token.accessor);
                self.state.acl.put(AclRecord::OneTimeToken(token));
            }
            SpendOneTimeToken(secret) => {
                let token = self.state.acl.exchange(&secret, self.stamp.at).ok_or(AclRejection::NoOneTimeToken)?;
                self.outcome.token = Some(token.clone());
                self.state.acl.one_time_tokens.remove(&secret);
            }
            Collect(expired_by) => self.collect_tokens(expired_by)?,
        }
        Ok(())
    }

    fn put_policy(&mut self, policy: AclPolicy) {
        let modify_index = self.stamp.index;
        let create_index = self.state.acl.policy(&policy.name).map_or(modify_index, |old| old.create_index);
        let policy = Arc::new(AclPolicy { create_index, modify_index, ..policy });
        self.state.acl.put(AclRecord::Policy(policy.clone()));
        self.announce("ACLPolicyUpserted", Object::AclPolicy(policy), false);
    }

    fn put_role(&mut self, role: AclRole) -> Done {
        if self.state.acl.role_named(&role.name).is_some_and(|other| other.id != role.id) {
            return Err(AclRejection::RoleNameTaken(role.name).into());
        }
        if let Some(name) = role.policies.iter().find(|name| self.state.acl.policy(name).is_none()) {
            return Err(missing("policy", name));
        }
        let role = Arc::new(AclRole { modify_index: self.stamp.index, ..role });
        self.state.acl.put(AclRecord::Role(role.clone()));
        self.outcome.role = Some(role.clone());
        self.announce("ACLRoleUpserted", Object::AclRole(role), false);
        Ok(())
    }

    fn create_token(&mut self, token: AclToken) -> Done {
        if self.state.acl.token_with(&token.secret).is_some() {
            return Err(AclRejection::SecretTaken.into());
        }
        self.put_token(AclToken { create_index: self.stamp.index, ..token });
        Ok(())
    }

    fn put_token(&mut self, token: AclToken) {
        let token = Arc::new(AclToken { modify_index: self.stamp.index, ..token });
        self.state.acl.put(AclRecord::Token(token.clone()));
        self.outcome.token = Some(token.clone());
        self.announce("ACLTokenUpserted", Object::AclToken(token), false);
    }

    fn delete_token(&mut self, accessor: AccessorId) -> Done {
        let token = self.state.acl.remove_token(&accessor).ok_or(AclRejection::NoTokenToDelete(accessor))?;
        self.announce("ACLTokenDeleted", Object::AclToken(token), true);
        Ok(())
    }

    fn collect_tokens(&mut self, expired_by: Timestamp) -> Done {
        let (tables, now) = (self.state.acl.clone(), self.stamp.at);
        self.drop_one_time_tokens(|token| token.expires <= now);
        let mut expired = tables.tokens().filter(|token| token.has_expired(expired_by));
        expired.try_for_each(|token| self.delete_token(token.accessor))
    }

    fn drop_one_time_tokens(&mut self, is_over: impl Fn(&OneTimeToken) -> bool) {
        let all = self.state.acl.one_time_tokens.clone();
        for token in all.values().filter(|token| is_over(token)) {
            self.state.acl.one_time_tokens.remove(&token.secret);
        }
    }
}

fn missing(what: &'static str, name: impl ToString) -> Rejection {
    AclRejection::Missing { what, name: name.to_string() }.into()
}
