//! `capsql report`. This file has the project and the reports that the tests share.

mod capacity;
mod charts;
mod chinese;
mod custom;
mod formats;

use crate::support::{Folder, Outcome};

/// On each of two days, 60 + 20 + 20 cores from 01:00 to 05:00.
pub const HOSTILE_TASKS: &str = "task_id,start_time,end_time,cpu_seconds,project,job
1,2026-03-02 01:00:00,2026-03-02 05:00:00,864000,<script>alert(1)</script>,</svg><img src=x.png>
2,2026-03-02 01:00:00,2026-03-02 05:00:00,288000,=1+1,# [link](x)
3,2026-03-02 01:00:00,2026-03-02 05:00:00,288000,a|b,\"\"\" onload=\"\"x\"
4,2026-03-03 01:00:00,2026-03-03 05:00:00,864000,<script>alert(1)</script>,</svg><img src=x.png>
5,2026-03-03 01:00:00,2026-03-03 05:00:00,288000,=1+1,# [link](x)
6,2026-03-03 01:00:00,2026-03-03 05:00:00,288000,a|b,\"\"\" onload=\"\"x\"
";

/// Puts names from the data in each place that takes text.
pub const NAMES_REPORT: &str = "# Names

```sql parameters
who VARCHAR DEFAULT 'all'
```

```sql
-- title: Tasks of $who
SELECT project, cpu_seconds / 3600 AS core_hours, start_time, CAST(end_time AS DATE) AS day, task_id = '1' AS is_first
FROM tasks ORDER BY task_id
```

```sql
-- show: text
SELECT DISTINCT job FROM tasks ORDER BY job
```

```sql
-- show: figures
SELECT min(project) AS \"First for $who\" FROM tasks
```

```sql
-- show: bars
-- x: job
-- y: work
-- series: project
SELECT job, project, sum(cpu_seconds) AS work FROM tasks GROUP BY job, project ORDER BY project
```

```sql
-- show: gantt
-- x: start_time
-- end: end_time
-- label: job
-- panel: project
SELECT job, project, start_time, end_time FROM tasks ORDER BY task_id
```
";

/// Each kind of chart that must bear many rows.
pub const CROWDED_REPORT: &str = "# Crowded

```sql
-- show: gantt
-- x: start_seconds
-- end: end_seconds
-- label: job
-- mark: critical
-- panel: run
SELECT run, concat('job ', value) AS job, value * pace AS start_seconds, value * pace + 20 + value * 7919 % 400 AS end_seconds,
  value % 1000 = 0 AS critical
FROM range(20000), (VALUES ('Before', 1.0), ('After', 0.8)) AS runs (run, pace) ORDER BY run DESC, value
```

```sql
-- show: points
-- x: at_seconds
-- y: latency_seconds
SELECT value AS at_seconds, CASE WHEN value = 12345 THEN 50 ELSE value * 7919 % 100 / 50.0 END AS latency_seconds FROM range(20000)
```

```sql
-- show: steps
-- x: at_seconds
-- y: executors
-- line: needed
SELECT value AS at_seconds, value / 1000 % 7 AS executors, (value + 300) / 1000 % 7 AS needed FROM range(20000)
```
";

/// A project with the hostile tasks, and one report of its own.
pub fn project_with(report: &str) -> Folder {
    let folder = Folder::with_file("capsql.toml", "timezone = \"Asia/Shanghai\"\nsource = [\"tasks=tasks.csv\"]\n");
    folder.write("tasks.csv", HOSTILE_TASKS);
    folder.write("queries/reports/own.md", report);
    folder
}

fn own(folder: &Folder, arguments: &[&str]) -> Outcome {
    folder.run(&[&["report", "own"], arguments].concat())
}

/// The project's own report, as HTML.
#[track_caller]
fn own_page(folder: &Folder) -> String {
    own(folder, &["-o", "own.html"]).succeeded();
    folder.read("own.html")
}
