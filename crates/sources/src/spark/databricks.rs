//! Databricks names every application "Databricks Shell". The tags of its cluster say which job it is.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Default, Clone)]
pub struct ClusterTags {
    pub cluster_id: Option<String>,
    pub job: Option<String>,
    pub job_name: Option<String>,
}

#[derive(Deserialize)]
struct Tag {
    key: String,
    value: Value,
}

impl ClusterTags {
    /// A cluster without a job of its own counts as a job with the cluster's name. Other tags may be secret, and are
    /// not kept.
    pub fn of(properties: &BTreeMap<String, Value>) -> Self {
        let usage = |name: &str| properties.get(&format!("spark.databricks.clusterUsageTags.{name}"))?.as_str();
        let tags: Vec<Tag> =
            usage("clusterAllTags").and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let tag = |key: &str| tags.iter().find(|tag| tag.key == key)?.value.as_str();
        // A job's own cluster is called job-ID-run-ID.
        let named_job = usage("clusterName").and_then(|name| name.strip_prefix("job-")?.split_once("-run-"));
        let job_id = tag("JobId").or(named_job.map(|ids| ids.0));
        Self {
            cluster_id: usage("clusterId").map(str::to_owned),
            job: job_id.map(|id| format!("job-{id}")).or(usage("clusterName").map(str::to_owned)),
            job_name: tag("RunName").map(str::to_owned),
        }
    }
}
