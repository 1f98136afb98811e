//! CPU, memory and disk.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

/// An amount of each resource. Arithmetic saturates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    pub cpu_mhz: u64,
    pub memory_mb: u64,
    pub disk_mb: u64,
}

keywords! {
    pub enum Dimension {
        Cpu = "cpu",
        Memory = "memory",
        Disk = "disk",
    }
}

impl Dimension {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Cpu => "MHz",
            Self::Memory | Self::Disk => "MB",
        }
    }
}

impl Resources {
    pub fn get(self, dimension: Dimension) -> u64 {
        match dimension {
            Dimension::Cpu => self.cpu_mhz,
            Dimension::Memory => self.memory_mb,
            Dimension::Disk => self.disk_mb,
        }
    }

    #[inline]
    pub fn fits_in(self, room: Self) -> bool {
        self.cpu_mhz <= room.cpu_mhz && self.memory_mb <= room.memory_mb && self.disk_mb <= room.disk_mb
    }

    /// The larger amount of each resource.
    pub fn max(self, other: Self) -> Self {
        self.zip(other, u64::max)
    }

    fn zip(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self {
            cpu_mhz: combine(self.cpu_mhz, other.cpu_mhz),
            memory_mb: combine(self.memory_mb, other.memory_mb),
            disk_mb: combine(self.disk_mb, other.disk_mb),
        }
    }
}

impl Add for Resources {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, u64::saturating_add)
    }
}

impl Sub for Resources {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, u64::saturating_sub)
    }
}
