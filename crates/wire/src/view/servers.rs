//! Joining servers, passing the lead, and autopilot.

use std::time::Duration;

use model::{Autopilot, Index};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::Time;
use super::shape::shapes;

/// A duration that is written as text such as `10s`. Nanoseconds are read too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct DurationText(pub Duration);

impl Serialize for DurationText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&text::duration::format(self.0))
    }
}

impl<'de> Deserialize<'de> for DurationText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let duration = match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) if text.is_empty() => Some(Duration::ZERO),
            serde_json::Value::String(text) => text::duration::parse(&text).ok(),
            other => other.as_u64().map(Duration::from_nanos),
        };
        duration.map(Self).ok_or_else(|| de::Error::custom("expected a duration such as \"10s\""))
    }
}

shapes! {
    struct Joined {
        count: usize = "num_joined",
        error: String = "error",
    }

    struct LeadershipTransfer {
        from: RaftAddress = "From",
        to: RaftAddress = "To",
        noop: bool = "Noop",
        error: Option<String> = "Err",
    }

    struct RaftAddress {
        address: String = "Address",
        id: String = "ID",
    }

    struct AutopilotConfig {
        cleanup_dead_servers: bool = "CleanupDeadServers",
        last_contact_threshold: DurationText = "LastContactThreshold",
        max_trailing_logs: u64 = "MaxTrailingLogs",
        min_quorum: u32 = "MinQuorum",
        server_stabilization_time: DurationText = "ServerStabilizationTime",
        enable_redundancy_zones: bool = "EnableRedundancyZones",
        disable_upgrade_migration: bool = "DisableUpgradeMigration",
        enable_custom_upgrades: bool = "EnableCustomUpgrades",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct AutopilotHealth {
        healthy: bool = "Healthy",
        failure_tolerance: usize = "FailureTolerance",
        leader: String = "Leader",
        voters: Vec<String> = "Voters",
        servers: Vec<ServerHealth> = "Servers",
    }

    struct ServerHealth {
        id: String = "ID",
        name: String = "Name",
        address: String = "Address",
        serf_status: String = "SerfStatus",
        version: String = "Version",
        leader: bool = "Leader",
        last_contact: DurationText = "LastContact",
        last_term: u64 = "LastTerm",
        last_index: Index = "LastIndex",
        healthy: bool = "Healthy",
        voter: bool = "Voter",
        stable_since: Time = "StableSince",
    }
}

impl From<Autopilot> for AutopilotConfig {
    fn from(config: Autopilot) -> Self {
        Self {
            cleanup_dead_servers: config.cleanup_dead_servers,
            last_contact_threshold: DurationText(config.last_contact_threshold),
            max_trailing_logs: config.max_trailing_logs,
            min_quorum: config.min_quorum,
            server_stabilization_time: DurationText(config.server_stabilization_time),
            create_index: config.create_index,
            modify_index: config.modify_index,
            ..Self::default()
        }
    }
}

/// Fails with the name of a setting that Berth does not have.
impl TryFrom<AutopilotConfig> for Autopilot {
    type Error = &'static str;

    fn try_from(config: AutopilotConfig) -> Result<Self, Self::Error> {
        match config {
            AutopilotConfig { enable_redundancy_zones: true, .. } => Err("EnableRedundancyZones"),
            AutopilotConfig { enable_custom_upgrades: true, .. } => Err("EnableCustomUpgrades"),
            _ => Ok(Self {
                cleanup_dead_servers: config.cleanup_dead_servers,
                last_contact_threshold: config.last_contact_threshold.0,
                max_trailing_logs: config.max_trailing_logs,
                min_quorum: config.min_quorum,
                server_stabilization_time: config.server_stabilization_time.0,
                create_index: 0,
                modify_index: 0,
            }),
        }
    }
}
