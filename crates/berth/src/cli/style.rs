//! How IDs, times and sizes are written.

use std::time::{Duration, SystemTime};

use jiff::tz::TimeZone;
use model::Timestamp;
use wire::view::Time;

use super::layout::{clean, join};

const SHORT_ID: usize = 8;

#[derive(Clone)]
pub struct Style {
    pub verbose: bool,
    /// Where prose wraps. In a pipe it does not, so that a search finds a whole sentence.
    pub width: usize,
    /// When the command began.
    pub now: Timestamp,
    zone: TimeZone,
}

impl Style {
    pub fn of_terminal(verbose: bool) -> Self {
        let width = crate::console::width().unwrap_or(usize::MAX);
        Self { verbose, width, now: SystemTime::now().into(), zone: TimeZone::system() }
    }

    /// An hour after the epoch, in UTC.
    #[cfg(test)]
    pub fn fixed() -> Self {
        Self { verbose: false, width: usize::MAX, now: Timestamp(3600 * 1_000_000_000), zone: TimeZone::UTC }
    }

    pub fn id(&self, id: &str) -> String {
        clean(if self.verbose { id } else { id.get(..SHORT_ID).unwrap_or(id) })
    }

    /// RFC 3339 in the local zone, to the second.
    pub fn time(&self, time: Timestamp) -> String {
        if time.0 <= 0 {
            return "N/A".to_owned();
        }
        let time = jiff::Timestamp::from(time).to_zoned_datetime(self.zone.clone());
        time.strftime(if time.offset().is_zero() { "%Y-%m-%dT%H:%M:%SZ" } else { "%Y-%m-%dT%H:%M:%S%:z" }).to_string()
    }

    pub fn time_if(&self, time: Option<Time>) -> String {
        self.time(time.unwrap_or_default().0)
    }

    /// The present, to head a line of progress.
    pub fn clock(&self) -> String {
        self.time(SystemTime::now().into())
    }

    /// `3m5s ago`, or the time itself when verbose.
    pub fn age(&self, time: Timestamp) -> String {
        if self.verbose { self.time(time) } else { format!("{} ago", span(self.now.since(time))) }
    }

    pub fn upcoming(&self, time: Timestamp) -> String {
        format!("{} ({} from now)", self.time(time), span(time.since(self.now)))
    }
}

/// The two largest units.
pub fn span(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let parts = [(seconds / 86_400, "d"), (seconds / 3600 % 24, "h"), (seconds / 60 % 60, "m"), (seconds % 60, "s")];
    let largest = parts.into_iter().skip_while(|&(count, unit)| count == 0 && unit != "s").take(2);
    join(largest.map(|(count, unit)| format!("{count}{unit}")), "")
}

pub fn bytes(count: u64) -> String {
    let (mut size, mut unit) = (count as f64, "B");
    for larger in ["KiB", "MiB", "GiB", "TiB", "PiB"] {
        if size >= 1024.0 {
            (size, unit) = (size / 1024.0, larger);
        }
    }
    if size < 10.0 && unit != "B" { format!("{size:.1} {unit}") } else { format!("{size:.0} {unit}") }
}

pub fn megabytes(count: u64) -> String {
    bytes(count.saturating_mul(1 << 20))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_sizes_and_ids_read_as_in_nomad() {
        let (style, minute) = (Style::fixed(), Timestamp(60_500_000_000));
        let east = Style { zone: TimeZone::fixed(jiff::tz::offset(2)), verbose: true, ..Style::fixed() };
        for (written, expected) in [
            (style.time(minute), "1970-01-01T00:01:00Z"),
            (style.time(Timestamp(0)), "N/A"),
            (style.age(minute), "58m59s ago"),
            (style.age(Timestamp::MAX), "0s ago"),
            (east.age(minute), "1970-01-01T02:01:00+02:00"),
            (span(Duration::from_secs(90_061)), "1d1h"),
            (bytes(0), "0 B"),
            (megabytes(300), "300 MiB"),
            (megabytes(1536), "1.5 GiB"),
            (style.id("0123456789"), "01234567"),
            (east.id("0123456789"), "0123456789"),
            (style.id("1234567é9"), "1234567é9"),
        ] {
            assert_eq!(written, expected);
        }
    }
}
