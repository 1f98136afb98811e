//! Walks a file's tree beside the table of keys, and merges what it finds into the values so far.

use std::collections::{BTreeMap, HashMap};

use hcl::hcl1::{self, Item};
use hcl::{Diagnostic, Diagnostics, Severity, Span};

use crate::keys::{self, Effect, Key, Kind, Merge};
use crate::table::{Setting, Table, Value};
use crate::{Endpoint, RPC_PORT, values};

/// Each mistake costs a search for what was meant, so reading stops after this many errors and warnings.
const MAX_FINDINGS: usize = 1000;

#[derive(Debug, Default)]
pub(crate) struct Reader {
    pub diagnostics: Diagnostics,
    /// Errors that stop an agent but not `config validate`, because Nomad's does not look for them either.
    pub obstacles: Diagnostics,
    findings: usize,
}

/// Where in the file the walk is.
#[derive(Clone, Default)]
struct Place {
    /// For messages, such as `client.host_volume "a".path`.
    name: String,
    /// In the current table, which is a labelled block's own.
    path: String,
    /// Inside a block that has no effect. Nomad does not check these, so mistakes in them are only warnings.
    idle: bool,
    /// Inside a block where files that work with Nomad often have stray keys. One stops only an agent.
    lax: bool,
    /// Inside a block where a stray key is only a warning.
    tolerant: bool,
}

impl Place {
    fn child(&self, name: &str) -> Self {
        let join = |parent: &str| if parent.is_empty() { name.to_owned() } else { format!("{parent}.{name}") };
        Self { name: join(&self.name), path: join(&self.path), ..*self }
    }
}

impl Reader {
    pub fn file(&mut self, items: &[Item], table: &mut Table) {
        self.block(keys::ROOT, items, &Place::default(), table);
    }

    fn block(&mut self, keys: &'static [Key], items: &[Item], place: &Place, table: &mut Table) {
        let mut seen = HashMap::new();
        for item in items.iter().filter(|item| item.value.kind != hcl1::Kind::Null) {
            if self.findings >= MAX_FINDINGS {
                return;
            }
            let Some((name, key)) = keys::find(keys, &item.key) else {
                self.unknown(keys, item, place);
                continue;
            };
            let place = place.child(name);
            if let Some(first) = item.value.text().and_then(|_| seen.insert(name, &item.value))
                && first.text() != item.value.text()
            {
                self.mistake(
                    Diagnostic::error("it is set twice in this block, to different values"),
                    &item.key_span,
                    &place,
                );
            }
            self.item(key, item, place, table);
        }
    }

    fn item(&mut self, key: &'static Key, item: &Item, mut place: Place, table: &mut Table) {
        if key.effect == Effect::Idle {
            self.no_effect(&place.name, &item.key_span);
            place.idle |= matches!(key.kind, Kind::Block(_));
        }
        place.tolerant |= key.is_tolerant;
        // An empty list can mean something: `allow_caps = []` allows none.
        let blank = item.value.text().map_or(!matches!(key.kind, Kind::List), |text| text.trim().is_empty());
        if values::is_empty(key.kind, &item.value) && (key.merge != Merge::Always || blank) {
            return;
        }
        let setting = |value| Setting { key, value, span: item.value.span.clone() };
        let value = match key.kind {
            Kind::Any => None,
            Kind::Block(keys) => {
                table.merge(place.path.clone(), setting(Value::Block));
                self.blocks(item, &place).into_iter().for_each(|items| self.block(keys, items, &place, table));
                None
            }
            Kind::Labelled(_) | Kind::Plugins => Some(Value::Labelled(self.labelled(key.kind, item, &place))),
            Kind::Labels => Some(Value::List(self.labels(item, &place).into_iter().map(|found| found.0).collect())),
            Kind::Map => Some(Value::Map(self.map(item, &place))),
            Kind::List | Kind::Servers => Some(Value::List(self.list(key.kind, &item.value, &place))),
            kind => self.scalar(kind, &item.value, &place),
        };
        if let Some(value) = value {
            table.merge(place.path, setting(value));
        }
    }

    fn scalar(&mut self, kind: Kind, value: &hcl1::Value, place: &Place) -> Option<Value> {
        let error = match values::scalar(kind, value) {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        match value.text().filter(|text| values::is_placeholder(text)) {
            Some(text) if matches!(kind, Kind::Template(_) | Kind::Choice(_)) => {
                self.placeholder(text, &error.message, &value.span, place)
            }
            _ => self.mistake(error, &value.span, place),
        }
        None
    }

    fn list(&mut self, kind: Kind, value: &hcl1::Value, place: &Place) -> Vec<String> {
        let hcl1::Kind::List(values) = &value.kind else {
            let error = Diagnostic::error(format!("expected a list, found {}", value.description()));
            self.mistake(error.help("write it in brackets, such as [\"a\", \"b\"]"), &value.span, place);
            return Vec::new();
        };
        let mut list = Vec::new();
        for value in values {
            if let Some(Value::Text(text)) = self.scalar(Kind::Text, value, place)
                && (matches!(kind, Kind::List) || self.is_server(&text, &value.span, place))
            {
                list.push(text);
            }
        }
        list
    }

    fn is_server(&mut self, text: &str, span: &Span, place: &Place) -> bool {
        match Endpoint::parse(text, RPC_PORT) {
            Ok(_) => return true,
            Err(_) if text.trim().is_empty() => {}
            Err(_) if text.contains("provider=") || text.starts_with("exec=") => {
                let message = format!("{}: automatic discovery has no effect in Berth", place.name);
                self.note(Diagnostic::warning(message).at(span).help("list the servers' names or addresses"));
            }
            Err(error) if values::is_placeholder(text) => self.placeholder(text, &error.to_string(), span, place),
            Err(_) if text.contains("{{") => return self.is_template(text, span, place),
            Err(error @ crate::EndpointError::Host(_)) => {
                self.obstacles.push(Diagnostic::error(format!("{}: {error}", place.name)).at(span));
            }
            Err(error) => self.mistake(Diagnostic::error(error.to_string()), span, place),
        }
        false
    }

    fn is_template(&mut self, text: &str, span: &Span, place: &Place) -> bool {
        crate::sockaddr::check(text)
            .map_err(|error| self.mistake(Diagnostic::error(error.to_string()), span, place))
            .is_ok()
    }

    fn map(&mut self, item: &Item, place: &Place) -> BTreeMap<String, String> {
        let mut map = BTreeMap::new();
        for entry in self.blocks(item, place).into_iter().flatten().filter(|entry| entry.value.kind != hcl1::Kind::Null)
        {
            if self.findings >= MAX_FINDINGS {
                break;
            }
            let inner = Place { name: format!("{} {:?}", place.name, entry.key), ..place.clone() };
            if let Some(Value::Text(text)) = self.scalar(Kind::Text, &entry.value, &inner) {
                if place.path == "client.options" {
                    self.option(entry, &inner);
                }
                map.insert(entry.key.clone(), text);
            }
        }
        map
    }

    /// Options are open to any plugin, so an unknown one is no error.
    fn option(&mut self, entry: &Item, place: &Place) {
        match keys::find(keys::OPTIONS, &entry.key).filter(|&(name, _)| name == entry.key) {
            Some((_, key)) => drop(self.scalar(key.kind, &entry.value, place)),
            None => {
                let warning = Diagnostic::warning(format!("{} has no effect in Berth", place.name)).at(&entry.key_span);
                self.note(warning.suggest(&entry.key, keys::OPTIONS.iter().flat_map(Key::names)));
            }
        }
    }

    fn labelled(&mut self, kind: Kind, item: &Item, place: &Place) -> Vec<(String, Table)> {
        let is_volume = matches!(kind, Kind::Labelled(keys) if keys::find(keys, "path").is_some());
        let lax = is_volume || matches!(kind, Kind::Plugins);
        let mut found = Vec::new();
        for (label, span, body) in self.labels(item, place) {
            let place = Place { name: format!("{} {label:?}", place.name), path: String::new(), lax, ..*place };
            let mut table = Table::default();
            match if let Kind::Labelled(keys) = kind { Some(keys) } else { keys::plugin(&label) } {
                Some(keys) => self.block(keys, &body, &place, &mut table),
                None => self.no_effect(&place.name, &span),
            }
            if is_volume && !table.has("path") {
                self.mistake(Diagnostic::error("it needs a path"), &span, &place);
            }
            found.push((label, table));
        }
        found
    }

    /// Each label with its body. A block without a label may hold a `name` instead.
    fn labels(&mut self, item: &Item, place: &Place) -> Vec<(String, Span, Vec<Item>)> {
        let mut found = Vec::new();
        for items in self.blocks(item, place) {
            let name = items.iter().find(|item| item.key == "name").and_then(|item| item.value.text());
            if let Some(name) = name {
                let body = items.iter().filter(|item| item.key != "name").cloned().collect();
                found.push((name.to_owned(), item.key_span.clone(), body));
            } else if items.iter().any(|item| item.value.text().is_some()) {
                let error = Diagnostic::error("it needs a name").help(format!("write {} \"NAME\" {{ ... }}", item.key));
                self.mistake(error, &item.key_span, place);
            } else {
                for label in items {
                    let bodies = self.blocks(label, place).into_iter();
                    found.extend(bodies.map(|body| (label.key.clone(), label.key_span.clone(), body.to_vec())));
                }
            }
        }
        found
    }

    fn blocks<'a>(&mut self, item: &'a Item, place: &Place) -> Vec<&'a [Item]> {
        item.value.blocks().unwrap_or_else(|| {
            let error = Diagnostic::error(format!("expected a block, found {}", item.value.description()));
            self.mistake(error, &item.value.span, place);
            Vec::new()
        })
    }

    fn unknown(&mut self, keys: &'static [Key], item: &Item, place: &Place) {
        let within = if place.name.is_empty() { String::new() } else { format!(" in {}", place.name) };
        let mut error = Diagnostic::error(format!("unknown key {:?}{within}", item.key)).at(&item.key_span);
        if !place.idle && !place.tolerant {
            error.help = home(keys, &item.key).map(|path| format!("did you mean {path}?"));
        }
        // A key of that very name elsewhere is a better guess than a near miss here.
        if error.help.is_none() {
            error = error.suggest(&item.key, keys.iter().flat_map(Key::names));
        }
        if place.tolerant {
            self.note(Diagnostic { severity: Severity::Warning, ..error });
        } else if place.lax && !place.idle && !self.obstacles.is_full() {
            self.obstacles.push(error);
        } else {
            self.report(error, place);
        }
    }

    fn no_effect(&mut self, name: &str, span: &Span) {
        self.note(Diagnostic::warning(format!("{name} has no effect in Berth")).at(span));
    }

    fn placeholder(&mut self, text: &str, why: &str, span: &Span, place: &Place) {
        let message = format!("{}: {text:?} looks like a placeholder that was never filled in", place.name);
        self.obstacles.push(Diagnostic::error(message).at(span).help(why));
    }

    fn mistake(&mut self, error: Diagnostic, span: &Span, place: &Place) {
        self.report(Diagnostic { message: format!("{}: {}", place.name, error.message), ..error.at(span) }, place);
    }

    fn report(&mut self, error: Diagnostic, place: &Place) {
        self.note(if place.idle { Diagnostic { severity: Severity::Warning, ..error } } else { error });
    }

    fn note(&mut self, finding: Diagnostic) {
        self.findings += 1;
        if self.findings < MAX_FINDINGS {
            self.diagnostics.push(finding);
        } else if self.findings == MAX_FINDINGS {
            self.diagnostics
                .push(Diagnostic::error(format!("reading stopped after {MAX_FINDINGS} errors and warnings")));
        }
    }
}

/// The one key with an effect that has this name: in a block inside the current one, or else anywhere.
fn home(keys: &'static [Key], name: &str) -> Option<String> {
    [keys, keys::ROOT].into_iter().find_map(|keys| {
        let mut paths = keys::paths(keys);
        paths.retain(|(path, key)| key.effect != Effect::Idle && path.rsplit('.').next() == Some(name));
        paths.pop().filter(|_| paths.is_empty()).map(|(path, _)| path)
    })
}
