//! What belongs to the whole cluster: namespaces, node pools, the scheduler's settings, services and search.

use std::collections::BTreeMap;

use model::{AllowList, Index, Labels, Settings, UnknownKeyword};

use super::id_text;
use super::shape::shapes;

shapes! {
    struct Namespace {
        name: String = "Name",
        description: String = "Description",
        /// This and the next three belong to Nomad Enterprise, and must be empty.
        quota: String = "Quota",
        node_pool_configuration: Option<Settings> = "NodePoolConfiguration",
        vault_configuration: Option<Settings> = "VaultConfiguration",
        consul_configuration: Option<Settings> = "ConsulConfiguration",
        capabilities: Option<Capabilities> = "Capabilities",
        meta: Labels = "Meta",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct Capabilities {
        enabled_task_drivers: Vec<String> = "EnabledTaskDrivers",
        disabled_task_drivers: Vec<String> = "DisabledTaskDrivers",
        enabled_network_modes: Vec<String> = "EnabledNetworkModes",
        disabled_network_modes: Vec<String> = "DisabledNetworkModes",
    }

    struct NodePool {
        name: String = "Name",
        description: String = "Description",
        meta: Labels = "Meta",
        scheduler_configuration: Option<PoolScheduler> = "SchedulerConfiguration",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct PoolScheduler {
        scheduler_algorithm: String = "SchedulerAlgorithm",
        memory_oversubscription_enabled: Option<bool> = "MemoryOversubscriptionEnabled",
    }

    struct SchedulerConfig {
        scheduler_algorithm: String = "SchedulerAlgorithm",
        preemption_config: PreemptionConfig = "PreemptionConfig",
        memory_oversubscription_enabled: bool = "MemoryOversubscriptionEnabled",
        reject_job_registration: bool = "RejectJobRegistration",
        pause_eval_broker: bool = "PauseEvalBroker",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
    }

    struct PreemptionConfig {
        system: bool = "SystemSchedulerEnabled",
        sysbatch: bool = "SysBatchSchedulerEnabled",
        batch: bool = "BatchSchedulerEnabled",
        service: bool = "ServiceSchedulerEnabled",
    }

    struct SchedulerConfigResponse {
        scheduler_config: SchedulerConfig = "SchedulerConfig",
        index: Index = "Index",
    }

    struct SchedulerConfigUpdate {
        /// False if `cas` did not match.
        updated: bool = "Updated",
        index: Index = "Index",
    }

    struct NamespaceServices {
        namespace: String = "Namespace",
        services: Vec<ServiceStub> = "Services",
    }

    struct ServiceStub {
        service_name: String = "ServiceName",
        tags: Vec<String> = "Tags",
    }

    struct Service {
        id: String = "ID",
        service_name: String = "ServiceName",
        namespace: String = "Namespace",
        node_id: String = "NodeID",
        datacenter: String = "Datacenter",
        job_id: String = "JobID",
        alloc_id: String = "AllocID",
        tags: Vec<String> = "Tags",
        address: String = "Address",
        port: u16 = "Port",
        create_index: Index = "CreateIndex",
        modify_index: Index = "ModifyIndex",
        /// Berth's own, like the rest: whether every check passes.
        passing: bool = "Passing",
        /// `passing`, `warning` or `critical`.
        health: String = "Health",
        meta: Labels = "Meta",
        weights: ServiceWeights = "Weights",
    }

    struct ServiceWeights {
        passing: u32 = "Passing",
        warning: u32 = "Warning",
    }

    /// A search by prefix reads `Prefix`, a fuzzy one `Text`.
    struct SearchRequest {
        prefix: String = "Prefix",
        text: String = "Text",
        context: String = "Context",
    }

    struct SearchResponse {
        matches: BTreeMap<String, Option<Vec<String>>> = "Matches",
        truncations: BTreeMap<String, bool> = "Truncations",
        index: Index = "Index",
    }

    struct FuzzyResponse {
        matches: BTreeMap<String, Vec<FuzzyMatch>> = "Matches",
        truncations: BTreeMap<String, bool> = "Truncations",
        index: Index = "Index",
    }

    struct FuzzyMatch {
        id: String = "ID",
        /// What it lies in, outermost first.
        scope: Vec<String> = "Scope",
    }
}

impl From<&model::Namespace> for Namespace {
    fn from(namespace: &model::Namespace) -> Self {
        let model::Namespace { name, description, meta, drivers, network_modes, create_index, modify_index } =
            namespace.clone();
        let capabilities = Capabilities {
            enabled_task_drivers: drivers.enabled,
            disabled_task_drivers: drivers.disabled,
            enabled_network_modes: network_modes.enabled,
            disabled_network_modes: network_modes.disabled,
        };
        let capabilities = (capabilities != Capabilities::default()).then_some(capabilities);
        Self { name, description, capabilities, meta, create_index, modify_index, ..Self::default() }
    }
}

impl From<Namespace> for model::Namespace {
    fn from(Namespace { name, description, capabilities, meta, .. }: Namespace) -> Self {
        let can = capabilities.unwrap_or_default();
        let drivers = AllowList { enabled: can.enabled_task_drivers, disabled: can.disabled_task_drivers };
        let network_modes = AllowList { enabled: can.enabled_network_modes, disabled: can.disabled_network_modes };
        Self { name, description, meta, drivers, network_modes, create_index: 0, modify_index: 0 }
    }
}

impl From<&model::NodePool> for NodePool {
    fn from(pool: &model::NodePool) -> Self {
        let model::NodePool { name, description, meta, algorithm, memory_oversubscription, create_index, modify_index } =
            pool.clone();
        let scheduler = PoolScheduler {
            scheduler_algorithm: id_text(algorithm),
            memory_oversubscription_enabled: memory_oversubscription,
        };
        let scheduler_configuration = (scheduler != PoolScheduler::default()).then_some(scheduler);
        Self { name, description, meta, scheduler_configuration, create_index, modify_index }
    }
}

fn algorithm(name: &str) -> Result<Option<model::Algorithm>, UnknownKeyword> {
    (!name.is_empty()).then(|| name.parse()).transpose()
}

impl TryFrom<NodePool> for model::NodePool {
    type Error = UnknownKeyword;

    fn try_from(
        NodePool { name, description, meta, scheduler_configuration, .. }: NodePool,
    ) -> Result<Self, UnknownKeyword> {
        let scheduler = scheduler_configuration.unwrap_or_default();
        let algorithm = algorithm(&scheduler.scheduler_algorithm)?;
        let memory_oversubscription = scheduler.memory_oversubscription_enabled;
        Ok(Self { name, description, meta, algorithm, memory_oversubscription, create_index: 0, modify_index: 0 })
    }
}

impl From<model::SchedulerConfig> for SchedulerConfig {
    fn from(config: model::SchedulerConfig) -> Self {
        let model::Preemption { system, sysbatch, service, batch } = config.preemption;
        Self {
            scheduler_algorithm: config.algorithm.to_string(),
            preemption_config: PreemptionConfig { system, sysbatch, batch, service },
            memory_oversubscription_enabled: config.memory_oversubscription,
            reject_job_registration: config.reject_job_registration,
            pause_eval_broker: config.paused,
            create_index: config.create_index,
            modify_index: config.modify_index,
        }
    }
}

impl TryFrom<SchedulerConfig> for model::SchedulerConfig {
    type Error = UnknownKeyword;

    fn try_from(config: SchedulerConfig) -> Result<Self, UnknownKeyword> {
        let PreemptionConfig { system, sysbatch, batch, service } = config.preemption_config;
        Ok(Self {
            algorithm: algorithm(&config.scheduler_algorithm)?.unwrap_or_default(),
            preemption: model::Preemption { system, sysbatch, service, batch },
            memory_oversubscription: config.memory_oversubscription_enabled,
            reject_job_registration: config.reject_job_registration,
            paused: config.pause_eval_broker,
            create_index: 0,
            modify_index: 0,
        })
    }
}

impl Service {
    pub fn new(alloc: &model::Allocation, instance: &model::ServiceInstance, datacenter: &str) -> Self {
        let passing = instance.is_passing();
        let model::ServiceInstance { id, name, address, port, tags, meta, health, weights } = instance.clone();
        Self {
            id,
            service_name: name,
            namespace: alloc.job_key().namespace.to_string(),
            node_id: alloc.node.to_string(),
            datacenter: datacenter.to_owned(),
            job_id: alloc.job_key().id.to_string(),
            alloc_id: alloc.id.to_string(),
            tags,
            address,
            port,
            create_index: alloc.created.index,
            modify_index: alloc.modified.index,
            passing,
            health: health.to_string(),
            meta,
            weights: ServiceWeights {
                passing: weights.map_or(1, |weights| weights.passing),
                warning: weights.map_or(1, |weights| weights.warning),
            },
        }
    }
}
