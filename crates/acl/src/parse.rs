//! Reads a policy from HCL1 or JSON. As in Nomad, keys match in any letter case, and values do not.

use hcl::hcl1::{self, Item, Kind, Value};
use hcl::{Diagnostic, Source};

use crate::policy::{Coarse, Grant, Named, NamespaceRule, PathRule, Policy, Variables};
use crate::words::{Graded, PLAIN_LEVELS};
use crate::{Level, VariableCapability, Word};

type Result<T> = std::result::Result<T, Diagnostic>;

const MAX_NAME_BYTES: usize = 128;
const BLOCKS: &[&str] =
    &["namespace", "node_pool", "host_volume", "agent", "node", "operator", "plugin", "quota", "sentinel"];
const GRANT: &[&str] = &["policy", "capabilities"];

impl Policy {
    /// `name` is what an error calls the text.
    pub fn parse(name: &str, rules: &str) -> Result<Self> {
        let items = hcl1::parse(&Source::new(name, rules))?;
        let top = Body::new(&items, BLOCKS)?;
        let coarse = |key, levels| top.block(key, &["policy"], |item, body| coarse(item, &body, levels));
        let policy = Self {
            namespaces: top.labelled("namespace", &["policy", "capabilities", "variables"], namespace)?,
            node_pools: top.labelled("node_pool", GRANT, |label, body| named(label, &body, "-_*"))?,
            host_volumes: top.labelled("host_volume", GRANT, |label, body| named(label, &body, "-*"))?,
            agent: coarse("agent", PLAIN_LEVELS)?,
            node: coarse("node", PLAIN_LEVELS)?,
            operator: top.block("operator", GRANT, |_, body| grant(&body))?,
            plugin: coarse("plugin", &[Level::List, Level::Read, Level::Write, Level::Deny])?,
            quota: coarse("quota", PLAIN_LEVELS)?,
            sentinel: coarse("sentinel", PLAIN_LEVELS)?,
        };
        if policy == Self::default() && !rules.trim().is_empty() {
            return Err(Diagnostic::error(format!("{name} has no rule")));
        }
        Ok(policy)
    }
}

fn namespace(label: &Item, body: Body) -> Result<NamespaceRule> {
    let mut variables = None::<Variables>;
    for item in body.all("variables") {
        let paths = Body::of(item, &["path"])?.labelled("path", &["capabilities"], path)?;
        if paths.is_empty() {
            return Err(Diagnostic::error("a variables block needs a path block").at(&item.key_span));
        }
        variables.get_or_insert_default().paths.extend(paths);
    }
    Ok(NamespaceRule { rule: named(label, &body, "-*")?, variables })
}

fn path(label: &Item, body: Body) -> Result<PathRule> {
    if label.key.is_empty() || label.key.starts_with('/') {
        let message = format!("invalid variable path {:?}: it must not be empty or start with a slash", label.key);
        return Err(Diagnostic::error(message).at(&label.key_span));
    }
    let mut capabilities = capabilities(&body)?;
    if capabilities.contains(&VariableCapability::Read) {
        add(&mut capabilities, [VariableCapability::List]);
    }
    Ok(PathRule { path_spec: label.key.clone(), capabilities })
}

/// Beside letters and digits, the name may have the characters of `marks`.
fn named<C: Graded>(label: &Item, body: &Body, marks: &str) -> Result<Named<C>> {
    let name = label.key.clone();
    if !text::is_name(&name, marks, MAX_NAME_BYTES) {
        let rule = format!("1 to {MAX_NAME_BYTES} letters, digits or any of {marks:?}");
        return Err(Diagnostic::error(format!("invalid name {name:?}: it must be {rule}")).at(&label.key_span));
    }
    Ok(Named { name, grant: grant(body)? })
}

fn grant<C: Graded>(body: &Body) -> Result<Grant<C>> {
    let (policy, mut capabilities) = (level(body, C::LEVELS)?, capabilities::<C>(body)?);
    let implied: Vec<_> = capabilities.iter().flat_map(|capability| capability.implied()).copied().collect();
    add(&mut capabilities, implied);
    match policy {
        Some(Level::Deny) => add(&mut capabilities, [C::DENY]),
        Some(level) => add(&mut capabilities, C::of(level)),
        None => {}
    }
    Ok(Grant { policy, capabilities })
}

fn coarse(block: &Item, body: &Body, levels: &[Level]) -> Result<Coarse> {
    let missing = || Diagnostic::error(format!("the {} block needs a policy", block.key)).at(&block.key_span);
    Ok(Coarse { policy: level(body, levels)?.ok_or_else(missing)? })
}

fn level(body: &Body, levels: &[Level]) -> Result<Option<Level>> {
    let value = body.one("policy")?.map(|item| &item.value).filter(|value| value.text() != Some(""));
    value.map(|value| word(value, "policy", levels)).transpose()
}

fn capabilities<C: Word>(body: &Body) -> Result<Vec<C>> {
    let mut all = Vec::new();
    for item in body.all("capabilities") {
        let Kind::List(values) = &item.value.kind else { return Err(mismatch(item, "a list")) };
        for value in values {
            add(&mut all, [word(value, "capability", C::ALL)?]);
        }
    }
    Ok(all)
}

fn add<C: Word>(list: &mut Vec<C>, more: impl IntoIterator<Item = C>) {
    for word in more {
        if !list.contains(&word) {
            list.push(word);
        }
    }
}

fn word<W: Word>(value: &Value, what: &str, allowed: &[W]) -> Result<W> {
    let text = value.text().unwrap_or_else(|| value.span.text());
    let known = allowed.iter().copied().find(|word| word.as_str() == text);
    let names = || allowed.iter().map(|word| word.as_str()).collect::<Vec<_>>();
    known.ok_or_else(|| unknown(what, text, &names()).at(&value.span))
}

fn unknown(what: &str, word: &str, known: &[&str]) -> Diagnostic {
    let help = match text::nearest(word, known.iter().copied()) {
        Some(nearest) => format!("did you mean {nearest:?}?"),
        None => format!("use one of {}", known.join(", ")),
    };
    Diagnostic::error(format!("invalid {what} {word:?}")).help(help)
}

fn mismatch(item: &Item, wanted: &str) -> Diagnostic {
    Diagnostic::error(format!("{} must be {wanted}, not {}", item.key, item.value.description())).at(&item.value.span)
}

/// The keys of one block, all of them known.
struct Body<'a>(Vec<&'a Item>);

impl<'a> Body<'a> {
    fn new(items: impl IntoIterator<Item = &'a Item>, keys: &[&str]) -> Result<Self> {
        let items: Vec<_> = items.into_iter().filter(|item| !matches!(item.value.kind, Kind::Null)).collect();
        match items.iter().find(|item| !keys.iter().any(|key| item.key.eq_ignore_ascii_case(key))) {
            Some(item) => Err(unknown("key", &item.key, keys).at(&item.key_span)),
            None => Ok(Self(items)),
        }
    }

    fn of(block: &'a Item, keys: &[&str]) -> Result<Self> {
        Self::new(block.value.blocks().ok_or_else(|| mismatch(block, "a block"))?.into_iter().flatten(), keys)
    }

    fn all(&self, key: &str) -> impl Iterator<Item = &'a Item> {
        self.0.iter().copied().filter(move |item| item.key.eq_ignore_ascii_case(key))
    }

    fn one(&self, key: &str) -> Result<Option<&'a Item>> {
        match self.all(key).nth(1) {
            Some(second) => Err(Diagnostic::error(format!("{key} is given twice")).at(&second.key_span)),
            None => Ok(self.all(key).next()),
        }
    }

    fn block<T>(&self, key: &str, keys: &[&str], read: impl Fn(&Item, Body) -> Result<T>) -> Result<Option<T>> {
        self.one(key)?.map(|item| read(item, Body::of(item, keys)?)).transpose()
    }

    /// Reads each `KEY "LABEL" { ... }`.
    fn labelled<T>(&self, key: &str, keys: &[&str], read: impl Fn(&Item, Body) -> Result<T>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for item in self.all(key) {
            let labels: Vec<_> = item.value.blocks().into_iter().flatten().flatten().collect();
            if labels.is_empty() || labels.iter().any(|label| label.value.blocks().is_none()) {
                let message = format!("a {key} block needs a name, as in {key} \"NAME\" {{ ... }}");
                return Err(Diagnostic::error(message).at(&item.key_span));
            }
            for label in labels {
                all.push(read(label, Body::of(label, keys)?)?);
            }
        }
        Ok(all)
    }
}
