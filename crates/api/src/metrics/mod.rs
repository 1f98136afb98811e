//! The agent's gauges and counters, measured when they are asked for, under Nomad's names.

mod node;
mod server;

use std::collections::BTreeMap;
use std::fmt::Write;

use model::Timestamp;
use serde_json::{Value, json};

pub use self::node::measure as measure_node;
pub use self::server::measure as measure_server;

type Labels = Vec<(&'static str, String)>;

/// The series of each name.
pub struct Metrics {
    /// On every series.
    host: Option<String>,
    by_name: BTreeMap<(String, Kind), Vec<(Labels, f64)>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Gauge,
    Counter,
}

impl Metrics {
    pub fn new(host: Option<String>) -> Self {
        Self { host, by_name: BTreeMap::new() }
    }

    /// Sets the gauges `nomad.FAMILY.NAME`.
    fn set<'a>(&mut self, family: &str, labels: &Labels, values: impl IntoIterator<Item = (&'a str, f64)>) {
        self.add(Kind::Gauge, family, labels, values.into_iter().filter(|(_, value)| value.is_finite()));
    }

    /// Sets the counters `nomad.FAMILY.NAME` to their totals.
    fn count<'a>(&mut self, family: &str, labels: &Labels, totals: impl Iterator<Item = (&'a str, u32)>) {
        self.add(Kind::Counter, family, labels, totals.map(|(name, total)| (name, total.into())));
    }

    fn add<'a>(&mut self, kind: Kind, family: &str, labels: &Labels, values: impl Iterator<Item = (&'a str, f64)>) {
        for (name, value) in values {
            let labels = labels.iter().cloned().chain(self.host.clone().map(|host| ("host", host))).collect();
            self.by_name.entry((format!("nomad.{family}.{name}"), kind)).or_default().push((labels, value));
        }
    }

    pub fn measure_uplinks(&mut self, uplinks: &discovery::Uplinks) {
        for (name, standing) in uplinks.standings() {
            let labels = vec![("system", name.to_owned())];
            self.set("integration", &labels, [("up", standing.error.is_none().into())]);
            self.count("integration", &labels, [("failures", standing.failures)].into_iter());
        }
    }

    /// The longest prefix of `prefix_filter` that a name has decides.
    pub fn filter(&mut self, settings: &config::Telemetry) {
        let rules: Vec<_> = settings.prefix_filter.iter().filter_map(|rule| rule.split_at_checked(1)).collect();
        self.by_name.retain(|(name, _), _| {
            let fitting = rules.iter().filter(|(_, prefix)| name.starts_with(prefix));
            fitting.max_by_key(|(_, prefix)| prefix.len()).map_or(settings.filter_default, |(sign, _)| *sign == "+")
        });
    }

    pub fn to_json(&self, now: Timestamp) -> Value {
        let (mut gauges, mut counters) = (Vec::new(), Vec::new());
        for ((name, kind), all) in &self.by_name {
            for (labels, value) in all {
                let labels: BTreeMap<_, _> = labels.iter().cloned().collect();
                match kind {
                    Kind::Gauge => gauges.push(json!({"Name": name, "Value": value, "Labels": labels})),
                    Kind::Counter => {
                        counters.push(json!({"Name": name, "Count": *value as u64, "Sum": value, "Labels": labels}));
                    }
                }
            }
        }
        // As Go writes a time.
        let time = format!("{:.19} +0000 UTC", now.to_string().replace('T', " "));
        json!({"Timestamp": time, "Gauges": gauges, "PrecisionGauges": [], "Points": [], "Counters": counters, "Samples": []})
    }

    pub fn to_prometheus(&self) -> String {
        let escape = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let mut text = String::new();
        // Writing to a string cannot fail.
        for ((name, kind), all) in &self.by_name {
            let name = name.replace('.', "_");
            _ = writeln!(text, "# TYPE {name} {}", if *kind == Kind::Counter { "counter" } else { "gauge" });
            for (labels, value) in all {
                let mut labels: Vec<_> = labels.iter().map(|(key, it)| format!("{key}=\"{}\"", escape(it))).collect();
                labels.sort();
                _ = writeln!(text, "{name}{{{}}} {value}", labels.join(","));
            }
        }
        text
    }
}

fn with(labels: &Labels, more: impl IntoIterator<Item = (&'static str, impl ToString)>) -> Labels {
    labels.iter().cloned().chain(more.into_iter().map(|(key, value)| (key, value.to_string()))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_decides_and_labels_stay_text() {
        let mut metrics = Metrics::new(Some("h".into()));
        metrics.set("a", &vec![("job", "x\"\\\n".into())], [("kept", 1.5), ("other", 2.0), ("kept.not", f64::NAN)]);
        let prefix_filter = vec!["+nomad.a.kept".into(), "-nomad.a".into()];
        metrics.filter(&config::Telemetry { prefix_filter, ..Default::default() });
        let expected = "# TYPE nomad_a_kept gauge\nnomad_a_kept{host=\"h\",job=\"x\\\"\\\\\\n\"} 1.5\n";
        assert_eq!(metrics.to_prometheus(), expected);
        assert_eq!(metrics.to_json(Timestamp(1))["Timestamp"], "1970-01-01 00:00:00 +0000 UTC");
    }
}
