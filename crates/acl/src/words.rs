//! The words of a policy: coarse levels, fine capabilities, and what each stands for.

/// One of at most 64 fixed words.
pub trait Word: Copy + PartialEq + 'static {
    const ALL: &[Self];
    const DENY: Self;

    fn as_str(self) -> &'static str;
    /// Its place in a set.
    fn bit(self) -> u64;
}

macro_rules! words {
    ($($(#[$meta:meta])* $name:ident { $($variant:ident = $word:literal,)+ })+) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
        pub enum $name {
            $(#[serde(rename = $word)] $variant,)+
        }

        impl Word for $name {
            const ALL: &[Self] = &[$(Self::$variant),+];
            const DENY: Self = Self::Deny;

            fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }

            fn bit(self) -> u64 {
                const { assert!(Self::ALL.len() <= 64) };
                1 << self as u32
            }
        }
    )+};
}

words! {
    /// The value of `policy`. Where policies differ, the later one here wins.
    Level {
        List = "list",
        Scale = "scale",
        Read = "read",
        Write = "write",
        Deny = "deny",
    }

    /// What may be done in a namespace. Those for features that Berth lacks are read, and never asked for.
    Capability {
        Deny = "deny",
        ListJobs = "list-jobs",
        ParseJob = "parse-job",
        ReadJob = "read-job",
        SubmitJob = "submit-job",
        DispatchJob = "dispatch-job",
        ReadLogs = "read-logs",
        ReadFs = "read-fs",
        AllocExec = "alloc-exec",
        AllocNodeExec = "alloc-node-exec",
        AllocLifecycle = "alloc-lifecycle",
        ListScalingPolicies = "list-scaling-policies",
        ReadScalingPolicy = "read-scaling-policy",
        ReadJobScaling = "read-job-scaling",
        ScaleJob = "scale-job",
        RegisterJob = "register-job",
        RevertJob = "revert-job",
        DeregisterJob = "deregister-job",
        PurgeJob = "purge-job",
        EvaluateJob = "evaluate-job",
        PlanJob = "plan-job",
        TagJobVersion = "tag-job-version",
        StableJob = "stable-job",
        ForcePeriodicJob = "force-periodic-job",
        FailDeployment = "fail-deployment",
        PauseDeployment = "pause-deployment",
        PromoteDeployment = "promote-deployment",
        UnblockDeployment = "unblock-deployment",
        CancelDeployment = "cancel-deployment",
        SetAllocHealthDeployment = "set-alloc-health-deployment",
        GcAllocation = "gc-allocation",
        PauseAllocation = "pause-allocation",
        DeleteServiceRegistration = "delete-service-registration",
        CsiRegisterPlugin = "csi-register-plugin",
        CsiWriteVolume = "csi-write-volume",
        CsiReadVolume = "csi-read-volume",
        CsiListVolume = "csi-list-volume",
        CsiMountVolume = "csi-mount-volume",
        HostVolumeCreate = "host-volume-create",
        HostVolumeRegister = "host-volume-register",
        HostVolumeRead = "host-volume-read",
        HostVolumeWrite = "host-volume-write",
        HostVolumeDelete = "host-volume-delete",
        SentinelOverride = "sentinel-override",
        SubmitRecommendation = "submit-recommendation",
    }

    VariableCapability {
        Deny = "deny",
        List = "list",
        Read = "read",
        Write = "write",
        Destroy = "destroy",
    }

    PoolCapability {
        Deny = "deny",
        Read = "read",
        Write = "write",
        Delete = "delete",
    }

    VolumeCapability {
        Deny = "deny",
        MountReadOnly = "mount-readonly",
        MountReadWrite = "mount-readwrite",
    }

    OperatorCapability {
        Deny = "deny",
        SnapshotSave = "snapshot-save",
        LicenseRead = "license-read",
        KeyringRotate = "keyring-rotate",
        KeyringRead = "keyring-read",
        KeyringDelete = "keyring-delete",
    }
}

pub const PLAIN_LEVELS: &[Level] = &[Level::Read, Level::Write, Level::Deny];

/// A capability of a block that may also have a `policy`.
pub trait Graded: Word {
    const LEVELS: &[Level] = PLAIN_LEVELS;

    /// What a level other than `deny` stands for.
    fn of(level: Level) -> Vec<Self>;

    /// The others that come with it.
    fn implied(self) -> &'static [Self] {
        &[]
    }
}

impl Graded for Capability {
    const LEVELS: &[Level] = &[Level::Read, Level::Write, Level::Scale, Level::Deny];

    fn of(level: Level) -> Vec<Self> {
        use Capability::*;
        let see_scaling = [ReadJob, ReadJobScaling, ListScalingPolicies, ReadScalingPolicy];
        let read = [ListJobs, ParseJob, CsiListVolume, CsiReadVolume, HostVolumeRead];
        let scale = [ScaleJob, SubmitRecommendation];
        let write = [SubmitJob, DispatchJob, ReadLogs, ReadFs, AllocExec, AllocLifecycle];
        let volumes = [CsiMountVolume, CsiWriteVolume, HostVolumeCreate];
        match level {
            Level::Write => [&see_scaling[..], &read, &scale, &write, &volumes].concat(),
            Level::Scale => [&see_scaling[..], &scale].concat(),
            _ => [&see_scaling[..], &read].concat(),
        }
    }

    fn implied(self) -> &'static [Self] {
        use Capability::*;
        match self {
            HostVolumeWrite => &[HostVolumeRegister, HostVolumeCreate, HostVolumeDelete, HostVolumeRead],
            _ => &[],
        }
    }
}

impl Graded for PoolCapability {
    fn of(level: Level) -> Vec<Self> {
        if level == Level::Write { vec![Self::Delete, Self::Read, Self::Write] } else { vec![Self::Read] }
    }
}

impl Graded for VolumeCapability {
    fn of(level: Level) -> Vec<Self> {
        if level == Level::Write { vec![Self::MountReadOnly, Self::MountReadWrite] } else { vec![Self::MountReadOnly] }
    }
}

impl Graded for OperatorCapability {
    fn of(level: Level) -> Vec<Self> {
        use OperatorCapability::*;
        match level {
            Level::Write => vec![SnapshotSave, LicenseRead, KeyringRotate, KeyringRead, KeyringDelete],
            _ => vec![LicenseRead, KeyringRead],
        }
    }
}
