//! The columns of the standard tables.

use capsql_planner::{Column, KnownTables};

/// Each table's name and columns. Those without a default are required.
pub const STANDARD_TABLES: [(&str, &str); 17] = [
    (
        "tasks",
        "task_id VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, cpu_seconds DOUBLE DEFAULT NULL,
         memory_gb_seconds DOUBLE DEFAULT NULL, project VARCHAR DEFAULT NULL, job VARCHAR DEFAULT NULL,
         run VARCHAR DEFAULT NULL, owner VARCHAR DEFAULT NULL, task_type VARCHAR DEFAULT NULL,
         status VARCHAR DEFAULT NULL, quota VARCHAR DEFAULT NULL, priority_weight BIGINT DEFAULT NULL,
         slots BIGINT DEFAULT NULL, submit_time TIMESTAMP DEFAULT NULL, due_time TIMESTAMP DEFAULT NULL,
         input_bytes BIGINT DEFAULT NULL, complexity DOUBLE DEFAULT NULL, max_cores DOUBLE DEFAULT NULL,
         job_name VARCHAR DEFAULT NULL, input_tables VARCHAR DEFAULT NULL, output_tables VARCHAR DEFAULT NULL,
         platform VARCHAR DEFAULT NULL, source VARCHAR DEFAULT NULL, rigid BOOLEAN DEFAULT NULL,
         instance VARCHAR DEFAULT NULL, scheduled BOOLEAN DEFAULT NULL, external_bytes BIGINT DEFAULT NULL,
         low_frequency_bytes BIGINT DEFAULT NULL, long_term_bytes BIGINT DEFAULT NULL,
         queue_time TIMESTAMP DEFAULT NULL, seen_time TIMESTAMP DEFAULT NULL, billed_bytes BIGINT DEFAULT NULL,
         edition VARCHAR DEFAULT NULL, warehouse_size VARCHAR DEFAULT NULL, cluster_number BIGINT DEFAULT NULL",
    ),
    ("task_timeline", "task_id VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, cpu_seconds DOUBLE"),
    ("dependencies", "parent_id VARCHAR, child_id VARCHAR"),
    ("job_dependencies", "parent_job VARCHAR, child_job VARCHAR"),
    (
        "quotas",
        "quota VARCHAR, min_cu DOUBLE, max_cu DOUBLE, is_default BOOLEAN DEFAULT NULL,
         exclusive BOOLEAN DEFAULT NULL, policy VARCHAR DEFAULT NULL, from_time TIME DEFAULT NULL,
         elastic_weight DOUBLE DEFAULT NULL",
    ),
    ("quota_projects", "project VARCHAR, quota VARCHAR"),
    ("current_elastic", "from_time TIME, cu DOUBLE"),
    ("capacity_history", "from_time TIMESTAMP, cu DOUBLE"),
    (
        "deadlines",
        "project VARCHAR DEFAULT NULL, job VARCHAR DEFAULT NULL ALIASES ('job_name'),
         owner VARCHAR DEFAULT NULL, task_type VARCHAR DEFAULT NULL,
         due TIME DEFAULT NULL ALIASES ('due_time', 'deadline'), max_delay INTERVAL DEFAULT NULL,
         ignore BOOLEAN DEFAULT NULL, note VARCHAR DEFAULT NULL",
    ),
    ("storage", "day DATE, bytes DOUBLE, project VARCHAR DEFAULT NULL, tier VARCHAR DEFAULT NULL"),
    (
        "costs",
        "period_start TIMESTAMP, period_end TIMESTAMP, cost DOUBLE, effective_cost DOUBLE DEFAULT NULL,
         currency VARCHAR DEFAULT NULL, item VARCHAR DEFAULT NULL, project VARCHAR DEFAULT NULL,
         quantity DOUBLE DEFAULT NULL, unit VARCHAR DEFAULT NULL",
    ),
    ("prices", "item VARCHAR, currency VARCHAR, price DOUBLE, unit VARCHAR DEFAULT NULL, as_of DATE DEFAULT NULL"),
    (
        "offers",
        "platform VARCHAR, offer VARCHAR, unit VARCHAR DEFAULT NULL, gb_per_unit DOUBLE DEFAULT NULL,
         least_units DOUBLE DEFAULT NULL, step_units DOUBLE DEFAULT NULL, most_units DOUBLE DEFAULT NULL,
         term_months BIGINT DEFAULT NULL, price_items VARCHAR DEFAULT NULL, most_groups BIGINT DEFAULT NULL,
         uses_priority BOOLEAN DEFAULT NULL, quota_pattern VARCHAR DEFAULT NULL,
         cores_per_unit DOUBLE DEFAULT NULL, price DOUBLE DEFAULT NULL, currency VARCHAR DEFAULT NULL,
         edition VARCHAR DEFAULT NULL",
    ),
    (
        "metering",
        "platform VARCHAR, quota VARCHAR, start_time TIMESTAMP, end_time TIMESTAMP, quantity DOUBLE,
         unit VARCHAR DEFAULT NULL, baseline DOUBLE DEFAULT NULL, max_units DOUBLE DEFAULT NULL,
         edition VARCHAR DEFAULT NULL",
    ),
    (
        "warehouses",
        "warehouse VARCHAR ALIASES ('name'), size VARCHAR DEFAULT NULL,
         auto_suspend_seconds DOUBLE DEFAULT NULL ALIASES ('auto_suspend'),
         min_clusters BIGINT DEFAULT NULL ALIASES ('min_cluster_count'),
         max_clusters BIGINT DEFAULT NULL ALIASES ('max_cluster_count'),
         concurrency BIGINT DEFAULT NULL ALIASES ('max_concurrency_level'), credit_factor DOUBLE DEFAULT NULL",
    ),
    ("special_days", "day DATE, name VARCHAR"),
    ("source_audit", "source VARCHAR DEFAULT NULL, problem VARCHAR, rows BIGINT, example VARCHAR DEFAULT NULL"),
];

pub fn standard_columns(table: &str) -> Option<Vec<Column>> {
    KnownTables(&STANDARD_TABLES).columns(table)
}
