//! What a template asks of Consul.

use std::collections::BTreeMap;
use std::fmt;

use crate::error::{Result, invalid};

/// What may follow a `?`.
const PARAMETERS: [&str; 4] = ["ns", "partition", "peer", "sameness-group"];

/// Its answer is a document in the form of Consul's API.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConsulQuery {
    pub topic: ConsulTopic,
    /// A service, key, prefix or node. No name at all is the agent's own node.
    pub name: String,
    /// As Consul's API names them: `dc`, `near` and those after a `?`.
    pub parameters: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConsulTopic {
    /// Every instance, whatever its tags and health, so that all who ask of one service share the answer.
    Service,
    Services,
    Key,
    Tree,
    Node,
    Nodes,
    Datacenters,
}

impl ConsulTopic {
    pub fn is_of_keys(self) -> bool {
        matches!(self, Self::Key | Self::Tree)
    }
}

impl ConsulQuery {
    /// `NAME[?PARAMETERS][@DATACENTER][~NEAR]`. A key may hold a `~`.
    pub(crate) fn parse(topic: ConsulTopic, text: &str) -> Result<Self> {
        let (text, near) = text.split_once('~').filter(|_| !topic.is_of_keys()).unwrap_or((text, ""));
        let (text, datacenter) = text.split_once('@').unwrap_or((text, ""));
        let (name, given) = text.split_once('?').unwrap_or((text, ""));
        let mut parameters = vec![("dc", datacenter), ("near", near)];
        for pair in given.split('&').filter(|pair| !pair.is_empty()) {
            let unknown = || invalid(format_args!("{pair:?} sets none of {}", PARAMETERS.join(", ")));
            parameters.push(pair.split_once('=').filter(|(key, _)| PARAMETERS.contains(key)).ok_or_else(unknown)?);
        }
        parameters.retain(|(_, value)| !value.is_empty());
        let parameters = parameters.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
        Ok(Self { topic, name: name.trim_start_matches('/').to_owned(), parameters })
    }
}

impl fmt::Display for ConsulQuery {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let function = format!("{:?}", self.topic).to_lowercase();
        let marked = |mark, key| self.parameters.get(key).map(|value| format!("{mark}{value}")).unwrap_or_default();
        let given = PARAMETERS.iter().filter_map(|key| Some(format!("{key}={}", self.parameters.get(*key)?)));
        let given = given.reduce(|all, next| format!("{all}&{next}")).map(|all| format!("?{all}")).unwrap_or_default();
        match format!("{}{given}{}{}", self.name, marked('@', "dc"), marked('~', "near")).as_str() {
            "" => out.write_str(&function),
            selector => write!(out, "{function} {selector:?}"),
        }
    }
}
