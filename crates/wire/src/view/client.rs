//! What only a node knows: usage, the results of checks, its metadata and its tasks' output.

use std::collections::BTreeMap;

use model::{Labels, Timestamp};

use super::shape::shapes;
use crate::json::Base64;

shapes! {
    /// Sizes are in bytes.
    struct HostStats {
        memory: HostMemory = "Memory",
        cpu: Vec<HostCpu> = "CPU",
        disk_stats: Vec<HostDisk> = "DiskStats",
        alloc_dir_stats: HostDisk = "AllocDirStats",
        /// In seconds.
        uptime: u64 = "Uptime",
        timestamp: Timestamp = "Timestamp",
        /// In megahertz.
        cpu_ticks_consumed: f64 = "CPUTicksConsumed",
    }

    struct HostMemory {
        total: u64 = "Total",
        available: u64 = "Available",
        used: u64 = "Used",
        free: u64 = "Free",
    }

    struct HostCpu {
        cpu: String = "CPU",
        user: f64 = "User",
        system: f64 = "System",
        idle: f64 = "Idle",
        total_percent: f64 = "TotalPercent",
        total_ticks: f64 = "TotalTicks",
    }

    struct HostDisk {
        device: String = "Device",
        mountpoint: String = "Mountpoint",
        size: u64 = "Size",
        used: u64 = "Used",
        available: u64 = "Available",
        used_percent: f64 = "UsedPercent",
        inodes_used_percent: f64 = "InodesUsedPercent",
    }

    struct AllocStats {
        resource_usage: ResourceUsage = "ResourceUsage",
        tasks: BTreeMap<String, TaskStats> = "Tasks",
        timestamp: Timestamp = "Timestamp",
    }

    struct TaskStats {
        resource_usage: ResourceUsage = "ResourceUsage",
        timestamp: Timestamp = "Timestamp",
    }

    struct ResourceUsage {
        memory_stats: MemoryStats = "MemoryStats",
        cpu_stats: CpuStats = "CpuStats",
    }

    struct MemoryStats {
        rss: u64 = "RSS",
        cache: u64 = "Cache",
        swap: u64 = "Swap",
        usage: u64 = "Usage",
        max_usage: u64 = "MaxUsage",
        /// Which of the fields mean something.
        measured: Vec<String> = "Measured",
    }

    struct CpuStats {
        system_mode: f64 = "SystemMode",
        user_mode: f64 = "UserMode",
        /// In megahertz.
        total_ticks: f64 = "TotalTicks",
        throttled_periods: u64 = "ThrottledPeriods",
        throttled_time: u64 = "ThrottledTime",
        percent: f64 = "Percent",
        measured: Vec<String> = "Measured",
    }

    /// An allocation's checks come as a map of these, by ID.
    struct CheckResult {
        id: String = "ID",
        check: String = "Check",
        group: String = "Group",
        task: String = "Task",
        service: String = "Service",
        /// `healthiness` or `readiness`.
        mode: String = "Mode",
        /// `success`, `failure`, `pending`, or Berth's own `warning`.
        status: String = "Status",
        status_code: u16 = "StatusCode",
        output: String = "Output",
        /// In seconds.
        timestamp: i64 = "Timestamp",
    }

    struct NodeMeta {
        meta: Labels = "Meta",
        /// Null hides a key of the configuration.
        dynamic: BTreeMap<String, Option<String>> = "Dynamic",
        configured: Labels = "Static",
    }

    struct NodeMetaRequest {
        node_id: String = "NodeID",
        /// Null removes a key.
        meta: BTreeMap<String, Option<String>> = "Meta",
    }

    struct RestartRequest {
        task_name: String = "TaskName",
        all_tasks: bool = "AllTasks",
    }

    struct SignalRequest {
        task: String = "Task",
        signal: String = "Signal",
    }
}

shapes! {
    sparse:
    /// A piece of a log. An empty one shows that the stream is alive.
    struct LogFrame {
        data: Base64 = "Data",
        file: String = "File",
        /// Where in the file the data ends.
        offset: u64 = "Offset",
        /// What became of a followed file.
        file_event: String = "FileEvent",
    }
}
