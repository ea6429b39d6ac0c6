//! Forecasts of three years of Snowflake's demand, against what then happened. With `--nocapture` they print the figures of
//! docs/benchmarks.md.

use serde_json::Value;

use crate::support::{Folder, in_repository};

fn on_shaved_ice(script: &str) -> Vec<Value> {
    let table = format!("hourly={}", in_repository("../shared/data/shaved-ice/hourly.parquet"));
    let outcome = Folder::new().run(&["--table", &table, "--format", "ndjson", "-c", script]).succeeded();
    println!("{}", outcome.stdout);
    outcome.json_rows()
}

/// Each origin has a call of its own, as `forecast` starts after the last day of all its series.
#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn outside_demand_is_forecast_within_its_band() {
    for (days, most_error) in [(90, 0.11), (365, 0.085)] {
        let from_origin = |origin: usize| {
            let history = format!("SELECT * FROM daily WHERE place >= {} AND place < {origin}", origin - days);
            format!("SELECT {origin} AS origin, * FROM forecast(({history}), {days}, [region])")
        };
        let forecasts: Vec<String> = (days..=1095 - days).step_by(28).map(from_origin).collect();
        let rows = on_shaved_ice(&format!(
            "CREATE TABLE daily AS SELECT *, datediff(day, DATE '2021-02-01') AS place
             FROM (SELECT region, CAST(hour AS DATE) AS day, sum(vms) AS value FROM hourly GROUP BY 1, 2);
             SELECT avg(error) AS error, avg(held) AS held FROM (
               SELECT abs(sum(expected) / sum(value) - 1) AS error, avg(CAST(value BETWEEN low AND high AS INT)) AS held
               FROM ({}) AS predicted JOIN daily USING (region, day) WHERE place >= origin + {days} - 28 GROUP BY region, origin
             )",
            forecasts.join(" UNION ALL ")
        ));
        assert!(rows[0]["error"].as_f64().unwrap() <= most_error, "{rows:?}");
        assert!((0.7..=0.92).contains(&rows[0]["held"].as_f64().unwrap()), "{rows:?}");
    }
}

/// Each hour is a task that can't wait. The ladder is made from the first year, and lived through in the second.
#[test]
#[ignore = "needs the outside data sets in ../shared/data"]
fn a_ladder_on_outside_demand_is_seldom_short() {
    let of_region = |region: u32| {
        format!(
            "CREATE OR REPLACE TABLE ladder AS SELECT * FROM purchase_ladder(12, (
               SELECT concat(hour) AS task_id, hour AS start_time, add_seconds(hour, 3600) AS end_time,
                 add_seconds(hour, 3600) AS due_time, 3600.0 * vms AS cpu_seconds
               FROM hourly WHERE region = {region} AND hour < '2022-02-01'
             ), dependencies => NULL, one_offs => 'count');
             WITH day AS (
               SELECT datediff(CAST(hour AS DATE), DATE '2022-02-01') AS place, max(vms) AS peak FROM hourly WHERE region = {region} GROUP BY 1
             )
             SELECT count(*) FILTER (WHERE peak > reserved_cu) AS ladder_short_days, count(*) FILTER (WHERE peak > rule_cu) AS rule_short_days,
               sum(monthly_cost) / sum(all_today_monthly_cost) AS cost_share
             FROM (SELECT 1.2 * max(peak) AS rule_cu FROM day WHERE place BETWEEN -14 AND -1), day JOIN ladder ON month = place / 30 + 1
             WHERE place >= 0;"
        )
    };
    let rows = on_shaved_ice(&[1, 2].map(of_region).concat());
    assert_eq!(rows.len(), 2);
    for row in rows {
        assert!(row["ladder_short_days"].as_i64() < row["rule_short_days"].as_i64(), "{row}");
        assert!(row["cost_share"].as_f64().unwrap() < 1.0, "{row}");
    }
}
