//! Schemas of the objects that affect scheduling. Policies reject unknown fields. Other objects
//! allow them, because they are often exported from a newer API server.

use super::validation::Schema::{self, *};

const COUNT: Schema = Integer(0, i32::MAX as i64);
const PRIORITY: Schema = Integer(i32::MIN as i64, i32::MAX as i64);
const REQUIRED_STR: Schema = Required(&Str);
const STRINGS: Schema = ListOf(&Str);
const RESOURCE_LIST: Schema = MapOf(&NonNegativeQuantity);
const EFFECT: Schema = OneOf(&["NoSchedule", "PreferNoSchedule", "NoExecute", ""]);

const METADATA: Schema = Required(&Open(&[
    ("name", Str),
    ("generateName", Str),
    ("namespace", Str),
    ("labels", MapOf(&Str)),
]));

/// A top-level object with this `spec` and `status`.
macro_rules! object {
    ($strictness:ident, $spec:expr, $status:expr) => {
        $strictness(&[
            ("apiVersion", Str),
            ("kind", Str),
            ("metadata", METADATA),
            ("spec", $spec),
            ("status", $status),
        ])
    };
}

pub const TYPE_META: Schema = Open(&[("apiVersion", REQUIRED_STR), ("kind", REQUIRED_STR)]);
pub const ANY_OBJECT: Schema = Open(&[("metadata", METADATA)]);
pub const PRIORITY_CLASS: Schema = Open(&[("metadata", METADATA), ("value", PRIORITY)]);

/// The `matchExpressions` of a selector, with these schemas for `key` and `operator`.
macro_rules! expressions {
    ($key:expr, $operators:expr) => {
        ListOf(&Closed(&[
            ("key", Required(&$key)),
            ("operator", Required(&OneOf($operators))),
            ("values", STRINGS),
        ]))
    };
}

const LABEL_SELECTOR: Schema = Closed(&[
    ("matchLabels", MapOf(&Str)),
    ("matchExpressions", expressions!(Str, &["In", "NotIn", "Exists", "DoesNotExist"])),
]);
const FIELD_KEY: Schema = OneOf(&["provider", "region", "zone"]);
const FIELD_SELECTOR: Schema =
    Closed(&[("matchExpressions", expressions!(FIELD_KEY, &["In", "NotIn"]))]);

/// A ClusterAffinity with these additional fields.
macro_rules! affinity {
    ($($field:expr),*) => {
        Closed(&[
            $($field,)*
            ("clusterNames", STRINGS),
            ("exclude", STRINGS),
            ("labelSelector", LABEL_SELECTOR),
            ("fieldSelector", FIELD_SELECTOR),
        ])
    };
}

const OVERFLOW_TIER: Schema = affinity!(("affinityName", REQUIRED_STR));
const AFFINITY_TERM: Schema =
    affinity!(("affinityName", REQUIRED_STR), ("overflowAffinities", ListOf(&OVERFLOW_TIER)));

const TOLERATION: Schema = Closed(&[
    ("key", Str),
    ("operator", OneOf(&["Equal", "Exists", ""])),
    ("value", Str),
    ("effect", EFFECT),
    ("tolerationSeconds", Integer(i64::MIN, i64::MAX)),
]);

const SPREAD_CONSTRAINT: Schema = Closed(&[
    ("spreadByField", OneOf(&["cluster", "region", "zone", "provider"])),
    ("spreadByLabel", Str),
    ("minGroups", COUNT),
    ("maxGroups", COUNT),
]);

const POSITIVE: Schema = Required(&Integer(1, i64::MAX));
const WEIGHT: Schema = Closed(&[("targetCluster", Required(&affinity!())), ("weight", POSITIVE)]);

const WEIGHT_PREFERENCE: Schema = Closed(&[
    ("staticWeightList", ListOf(&WEIGHT)),
    ("dynamicWeight", OneOf(&["AvailableReplicas"])),
]);

const REPLICA_SCHEDULING: Schema = Closed(&[
    ("replicaSchedulingType", OneOf(&["Duplicated", "Divided"])),
    ("replicaDivisionPreference", OneOf(&["Aggregated", "Weighted"])),
    ("weightPreference", WEIGHT_PREFERENCE),
]);

const WORKLOAD_GROUP: Schema = Closed(&[("groupByLabelKey", REQUIRED_STR)]);

const PLACEMENT: Schema = Closed(&[
    ("clusterAffinity", affinity!()),
    ("clusterAffinities", ListOf(&AFFINITY_TERM)),
    ("clusterTolerations", ListOf(&TOLERATION)),
    ("spreadConstraints", ListOf(&SPREAD_CONSTRAINT)),
    ("replicaScheduling", REPLICA_SCHEDULING),
    ("workloadAffinity", Closed(&[("affinity", WORKLOAD_GROUP), ("antiAffinity", WORKLOAD_GROUP)])),
]);

const RESOURCE_SELECTOR: Schema = Closed(&[
    ("apiVersion", REQUIRED_STR),
    ("kind", REQUIRED_STR),
    ("namespace", Str),
    ("name", Str),
    ("labelSelector", LABEL_SELECTOR),
]);

const STATE_RULE: Schema = Closed(&[("aliasLabelName", REQUIRED_STR), ("jsonPath", REQUIRED_STR)]);
const STATE_PRESERVATION: Schema = Closed(&[("rules", Required(&ListOf(&STATE_RULE)))]);

const APPLICATION_FAILOVER: Schema = Closed(&[
    ("decisionConditions", Required(&Closed(&[("tolerationSeconds", COUNT)]))),
    ("purgeMode", Str),
    ("gracePeriodSeconds", Integer(1, i32::MAX as i64)),
    ("statePreservation", STATE_PRESERVATION),
]);

const FAILOVER: Schema = Closed(&[
    ("application", APPLICATION_FAILOVER),
    ("cluster", Closed(&[("purgeMode", Str), ("statePreservation", STATE_PRESERVATION)])),
]);

const SCHEDULE_PRIORITY: Schema = Closed(&[
    ("priorityClassSource", Required(&OneOf(&["KubePriorityClass"]))),
    ("priorityClassName", REQUIRED_STR),
]);

const CLUSTERS: Schema = Closed(&[("clusterNames", STRINGS)]);
const SUSPENSION: Schema = Closed(&[("dispatching", Bool), ("dispatchingOnClusters", CLUSTERS)]);

const POLICY_SPEC: Schema = Closed(&[
    ("resourceSelectors", Required(&ListOf(&RESOURCE_SELECTOR))),
    ("placement", PLACEMENT),
    ("priority", PRIORITY),
    ("preemption", OneOf(&["Always", "Never"])),
    ("schedulerName", Str),
    ("schedulePriority", SCHEDULE_PRIORITY),
    ("activationPreference", OneOf(&["Lazy"])),
    ("association", Bool),
    ("conflictResolution", OneOf(&["Abort", "Overwrite"])),
    ("dependentOverrides", STRINGS),
    ("failover", FAILOVER),
    ("preserveResourcesOnDeletion", Bool),
    ("propagateDeps", Bool),
    ("suspension", SUSPENSION),
    ("clusterAffinity", BelongsUnder("placement")),
    ("clusterAffinities", BelongsUnder("placement")),
    ("clusterTolerations", BelongsUnder("placement")),
    ("spreadConstraints", BelongsUnder("placement")),
    ("replicaScheduling", BelongsUnder("placement")),
]);

pub const POLICY: Schema = object!(Closed, Required(&POLICY_SPEC), Any);

const REQUIREMENTS: Schema = Open(&[("resourceRequest", RESOURCE_LIST), ("nodeClaim", Any)]);

const BINDING_SPEC: Schema = Open(&[
    ("resource", Required(&Open(&[("apiVersion", REQUIRED_STR), ("kind", REQUIRED_STR)]))),
    ("placement", PLACEMENT),
    ("replicas", COUNT),
    ("replicaRequirements", REQUIREMENTS),
    ("components", ListOf(&Open(&[("replicas", COUNT), ("replicaRequirements", REQUIREMENTS)]))),
    ("clusters", ListOf(&Open(&[("name", REQUIRED_STR), ("replicas", COUNT)]))),
    ("gracefulEvictionTasks", Any),
    ("rescheduleTriggeredAt", Str),
    ("schedulePriority", Open(&[("priority", PRIORITY)])),
    ("schedulerName", Str),
    ("suspension", Open(&[("scheduling", Bool)])),
    ("workloadAffinityGroups", Any),
]);

pub const BINDING: Schema = object!(Open, Required(&BINDING_SPEC), Any);

const TAINT: Schema = Open(&[("key", REQUIRED_STR), ("value", Str), ("effect", Required(&EFFECT))]);
const CLUSTER_SPEC: Schema = Open(&[
    ("provider", Str),
    ("region", Str),
    ("zone", Str),
    ("zones", STRINGS),
    ("taints", ListOf(&TAINT)),
    ("resourceModels", Any),
]);

const SUMMARY: Schema = Open(&[
    ("allocatable", RESOURCE_LIST),
    ("allocated", RESOURCE_LIST),
    ("allocating", RESOURCE_LIST),
    ("allocatableModelings", Any),
]);

pub const CLUSTER: Schema =
    object!(Open, CLUSTER_SPEC, Open(&[("apiEnablements", Any), ("resourceSummary", SUMMARY)]));

const RESOURCES: Schema =
    Closed(&[("requests", RESOURCE_LIST), ("limits", RESOURCE_LIST), ("claims", Any)]);

const CONTAINERS: Schema = ListOf(&Open(&[
    ("resources", RESOURCES),
    ("restartPolicy", Str),
    ("requests", BelongsUnder("resources")),
    ("limits", BelongsUnder("resources")),
]));

const POD_SPEC: Schema = Required(&Open(&[
    ("containers", Required(&CONTAINERS)),
    ("initContainers", CONTAINERS),
    ("overhead", RESOURCE_LIST),
    ("resources", RESOURCES),
    ("nodeSelector", MapOf(&Str)),
    ("affinity", Any),
    ("tolerations", Any),
]));

pub const POD: Schema = object!(Open, POD_SPEC, Any);

const CONTROLLER_SPEC: Schema = Open(&[
    ("replicas", COUNT),
    ("parallelism", COUNT),
    ("completions", COUNT),
    ("template", Required(&Open(&[("spec", POD_SPEC)]))),
]);

/// A Deployment, ReplicaSet, StatefulSet or Job.
pub const POD_CONTROLLER: Schema = object!(Open, Required(&CONTROLLER_SPEC), Any);
