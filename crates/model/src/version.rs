//! Version requirements, for the `version` and `semver` operators.

use std::cmp::Ordering;

/// How a requirement is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// Any number of segments, `~>`, and a pre-release matches only a bound that is a pre-release of the same version.
    Loose,
    /// Semantic Versioning 2.0: a pre-release is simply lower than its release.
    Semver,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a version requirement such as \">= 1.2, < 2.0\"")]
pub struct Malformed(pub String);

/// Bounds that must all hold, such as `>= 1.2, < 2.0`.
#[derive(Debug, Clone)]
pub struct Requirement {
    dialect: Dialect,
    bounds: Vec<(&'static str, Version)>,
}

impl Requirement {
    pub fn parse(text: &str, dialect: Dialect) -> Result<Self, Malformed> {
        let bound = |part: &str| {
            let part = part.trim();
            let operator = ["~>", ">=", "<=", "!=", ">", "<", "=", ""].into_iter().find(|op| part.starts_with(op))?;
            let version = Version::parse(part.strip_prefix(operator)?.trim(), dialect)?;
            (operator != "~>" || dialect == Dialect::Loose).then_some((operator, version))
        };
        let bounds = text.split(',').map(bound).collect::<Option<_>>().ok_or_else(|| Malformed(text.to_owned()))?;
        Ok(Self { dialect, bounds })
    }

    /// False for text that is no version.
    pub fn admits(&self, version: &str) -> bool {
        Version::parse(version, Dialect::Loose)
            .is_some_and(|version| self.bounds.iter().all(|(operator, bound)| self.holds(&version, operator, bound)))
    }

    fn holds(&self, version: &Version, operator: &str, bound: &Version) -> bool {
        let order = version.compare(bound);
        let comparable = self.dialect == Dialect::Semver
            || version.pre.is_empty()
            || (!bound.pre.is_empty() && version.compare_numbers(bound).is_eq());
        match operator {
            "!=" => order.is_ne(),
            ">" => comparable && order.is_gt(),
            "<" => comparable && order.is_lt(),
            ">=" => comparable && order.is_ge(),
            "<=" => comparable && order.is_le(),
            "~>" => {
                let same_line = (0..bound.numbers.len() - 1).all(|at| version.number(at) == bound.number(at));
                comparable && version.pre.is_empty() == bound.pre.is_empty() && order.is_ge() && same_line
            }
            _ => order.is_eq(),
        }
    }
}

#[derive(Debug, Clone)]
struct Version {
    /// Never empty.
    numbers: Vec<u64>,
    pre: Vec<Identifier>,
}

/// Numbers sort before words.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Word(String),
}

impl Version {
    fn parse(text: &str, dialect: Dialect) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let text = text.split_once('+').map_or(text, |(version, _build)| version);
        let (numbers, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let numbers = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        if rest.is_empty() {
            return Some(Self { numbers, pre: Vec::new() });
        }
        let identifier = |part: &str| {
            let plain = !part.is_empty() && text::is_plain(part, "-~");
            plain.then(|| part.parse().map_or_else(|_| Identifier::Word(part.to_owned()), Identifier::Number))
        };
        let pre = rest.strip_prefix('-').or((dialect == Dialect::Loose).then_some(rest))?;
        Some(Self { numbers, pre: pre.split('.').map(identifier).collect::<Option<_>>()? })
    }

    fn number(&self, position: usize) -> u64 {
        self.numbers.get(position).copied().unwrap_or(0)
    }

    fn compare_numbers(&self, other: &Self) -> Ordering {
        let positions = 0..self.numbers.len().max(other.numbers.len());
        positions.clone().map(|at| self.number(at)).cmp(positions.map(|at| other.number(at)))
    }

    fn compare(&self, other: &Self) -> Ordering {
        self.compare_numbers(other)
            .then_with(|| (self.pre.is_empty(), &self.pre).cmp(&(other.pre.is_empty(), &other.pre)))
    }
}

#[cfg(test)]
mod tests {
    use super::Dialect::*;
    use super::*;

    #[test]
    fn requirements_admit_the_right_versions() {
        for (dialect, requirement, version, admitted) in [
            (Loose, ">= 1.2, < 2.0", "1.10.3", true),
            (Loose, ">= 1.2, < 2.0", "2.0.0", false),
            (Loose, "1.2", "v1.2.0+build", true),
            (Loose, "!= 1.2", "1.2.0.1", true),
            (Loose, "~> 1.2", "1.9", true),
            (Loose, "~> 1.2", "2.0", false),
            (Loose, "~> 1.2.3", "1.3.0", false),
            (Loose, ">= 0.6.1", "1.3.0-beta1", false),
            (Loose, ">= 1.3.0-alpha", "1.3.0-beta1", true),
            (Loose, ">= 1", "linux", false),
            (Semver, ">= 0.6.1", "1.3.0-beta1", true),
            (Semver, ">= 1.3.0", "1.3.0-beta1", false),
            (Semver, "> 1.0.0-rc.2", "1.0.0-rc.10", true),
        ] {
            let parsed = Requirement::parse(requirement, dialect).unwrap();
            assert_eq!(parsed.admits(version), admitted, "{version} against {requirement}");
        }
    }

    #[test]
    fn malformed_requirements_are_refused() {
        for (dialect, text) in [(Loose, ""), (Loose, ">= x"), (Loose, "1..2"), (Loose, "1,"), (Semver, "~> 1.2.0")] {
            assert!(Requirement::parse(text, dialect).is_err(), "{text}");
        }
    }
}
