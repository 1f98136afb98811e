//! Constraints, prepared once and then tested against many nodes.

use std::borrow::Cow;
use std::cmp::Ordering;

use model::version::{Dialect, Requirement};
use model::{Constraint, NodeInfo, Operator};
use regex::bytes::{Regex, RegexBuilder};

use super::class::UNIQUE;

/// Compiling takes time in proportion, and on the planner's thread.
const MAX_REGEX_BYTES: usize = 1 << 20;

/// One side of a constraint.
#[derive(Debug, Clone, PartialEq)]
pub enum Property {
    Literal(String),
    Id,
    Name,
    Datacenter,
    Class,
    Pool,
    Attribute(String),
    Meta(String),
    /// A reference to something that no node has.
    Unknown,
}

impl Property {
    pub fn parse(text: &str, region: &str) -> Self {
        let Some(reference) = text.strip_prefix("${") else { return Self::Literal(text.to_owned()) };
        match reference.strip_suffix('}').and_then(|name| name.trim().split_once('.')) {
            Some(("node", "unique.id")) => Self::Id,
            Some(("node", "unique.name")) => Self::Name,
            Some(("node", "datacenter")) => Self::Datacenter,
            Some(("node", "class")) => Self::Class,
            Some(("node", "pool")) => Self::Pool,
            Some(("node", "region")) => Self::Literal(region.to_owned()),
            Some(("attr", key)) => Self::Attribute(key.to_owned()),
            Some(("meta", key)) => Self::Meta(key.to_owned()),
            _ => Self::Unknown,
        }
    }

    /// Whether it can differ between the nodes of one class.
    pub fn is_unique(&self) -> bool {
        match self {
            Self::Id | Self::Name => true,
            Self::Attribute(key) | Self::Meta(key) => key.starts_with(UNIQUE),
            Self::Literal(_) | Self::Datacenter | Self::Class | Self::Pool | Self::Unknown => false,
        }
    }

    pub fn of<'a>(&'a self, node: &'a NodeInfo) -> Option<Cow<'a, str>> {
        let text = match self {
            Self::Id => return Some(node.id.to_string().into()),
            Self::Literal(text) => text,
            Self::Name => &node.name,
            Self::Datacenter => &node.datacenter,
            Self::Class => &node.class,
            Self::Pool => &node.pool,
            Self::Attribute(key) => node.attributes.get(key)?,
            Self::Meta(key) => node.meta.get(key)?,
            Self::Unknown => return None,
        };
        Some(text.into())
    }
}

#[derive(Debug, Clone)]
pub struct Test {
    pub source: Constraint,
    pub left: Property,
    right: Property,
    /// The right side, where it is the same for every node and costly to read.
    pattern: Option<Pattern>,
}

#[derive(Debug, Clone)]
enum Pattern {
    Regex(Regex),
    Version(Requirement),
    /// Matches nothing.
    Unusable,
}

impl PartialEq for Test {
    fn eq(&self, other: &Self) -> bool {
        (&self.source, &self.left, &self.right) == (&other.source, &other.left, &other.right)
    }
}

impl Test {
    pub fn new(source: &Constraint, region: &str) -> Self {
        let [left, right] = [&source.attribute, &source.value].map(|side| Property::parse(side, region));
        let pattern = match &right {
            Property::Literal(text) => Some(Pattern::parse(source.operator, text)),
            _ => None,
        };
        Self { source: source.clone(), left, right, pattern }
    }

    pub fn is_unique(&self) -> bool {
        self.left.is_unique() || self.right.is_unique()
    }

    pub fn passes(&self, node: &NodeInfo) -> bool {
        use Operator::*;
        let (left, right) = match (self.source.operator, self.left.of(node), self.right.of(node)) {
            (IsSet, left, _) => return left.is_some(),
            (IsNotSet, left, _) => return left.is_none(),
            (NotEqual | Not, left, right) => return left != right,
            // These depend on where the job's other allocations are.
            (DistinctHosts | DistinctProperty, ..) => return true,
            (_, Some(left), Some(right)) => (left, right),
            _ => return false,
        };
        let has = |item: &str| items(&left).any(|own| own == item);
        match self.source.operator {
            Less => order(&left, &right).is_lt(),
            LessOrEqual => order(&left, &right).is_le(),
            Greater => order(&left, &right).is_gt(),
            GreaterOrEqual => order(&left, &right).is_ge(),
            SetContains | SetContainsAll => items(&right).all(has),
            SetContainsAny => items(&right).any(has),
            operator @ (Regexp | Version | Semver) => match &self.pattern {
                Some(pattern) => pattern.matches(&left),
                None => Pattern::parse(operator, &right).matches(&left),
            },
            _ => left == right,
        }
    }
}

impl Pattern {
    fn parse(operator: Operator, text: &str) -> Self {
        let regex = |unicode| RegexBuilder::new(text).unicode(unicode).size_limit(MAX_REGEX_BYTES).build();
        let pattern = match operator {
            // Classes such as `\w` are huge in Unicode. In Go they are ASCII, so a pattern from Nomad fits that way.
            Operator::Regexp => regex(true).or_else(|_| regex(false)).ok().map(Self::Regex),
            Operator::Version => Requirement::parse(text, Dialect::Loose).ok().map(Self::Version),
            Operator::Semver => Requirement::parse(text, Dialect::Semver).ok().map(Self::Version),
            _ => None,
        };
        pattern.unwrap_or(Self::Unusable)
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Regex(regex) => regex.is_match(text.as_bytes()),
            Self::Unusable => false,
            Self::Version(requirement) => requirement.admits(text),
        }
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim)
}

/// As whole numbers if both are, else as fractions if both are, else as text.
fn order(left: &str, right: &str) -> Ordering {
    let whole = || Some(left.parse::<i64>().ok()?.cmp(&right.parse().ok()?));
    let fractional = || left.parse::<f64>().ok()?.partial_cmp(&right.parse().ok()?);
    whole().or_else(fractional).unwrap_or_else(|| left.cmp(right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_operator() {
        let labels = |pairs: &[(&str, &str)]| pairs.iter().map(|&(k, v)| (k.to_owned(), v.to_owned())).collect();
        let node = NodeInfo {
            name: "n1".into(),
            datacenter: "dc1".into(),
            attributes: labels(&[("cores", "10"), ("load", "0.5"), ("kernel", "5.15.0-rc1")]),
            meta: labels(&[("tags", "a, b,c"), ("home", "dc1"), ("shape", "^n")]),
            ..NodeInfo::default()
        };
        for (attribute, operator, value, passes) in [
            ("${node.datacenter}", "=", "dc1", true),
            ("${node.datacenter}", "==", "${meta.home}", true),
            ("${node.region}", "is", "global", true),
            ("${meta.absent}", "=", "", false),
            ("${meta.absent}", "!=", "x", true),
            ("${meta.absent}", "not", "${meta.gone}", false),
            ("${attr.cores}", ">", "9", true),
            ("${attr.cores}", "<=", "9", false),
            ("${attr.load}", "<", "0.75", true),
            ("${node.unique.name}", ">=", "n2", false),
            ("${meta.absent}", "<", "1", false),
            ("${node.unique.name}", "regexp", "^n[0-9]$", true),
            ("${node.unique.name}", "regexp", "${meta.shape}", true),
            ("${node.unique.name}", "regexp", "(", false),
            ("${node.unique.name}", "regexp", r"^\w{1,1000}$", true),
            ("${attr.kernel}", "version", ">= 5", false),
            ("${attr.kernel}", "semver", ">= 5.0.0", true),
            ("${meta.tags}", "set_contains", "c, b", true),
            ("${meta.tags}", "set_contains_all", "a,z", false),
            ("${meta.tags}", "set_contains_any", "a,z", true),
            ("${meta.tags}", "is_set", "", true),
            ("${meta.absent}", "is_not_set", "", true),
            ("${nonsense}", "is_set", "", false),
        ] {
            let source =
                Constraint { attribute: attribute.into(), operator: operator.parse().unwrap(), value: value.into() };
            assert_eq!(Test::new(&source, "global").passes(&node), passes, "{source}");
        }
    }
}
