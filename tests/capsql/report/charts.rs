//! The charts of an HTML report.

use super::{CROWDED_REPORT, own_page, project_with};
use crate::support::assert_has;

#[test]
fn bars_stack_on_an_axis_that_ends_at_a_round_number() {
    let folder = project_with(
        "```sql\n-- show: bars\n-- x: x\n-- y: y\n-- series: s\n-- line: cap
SELECT *, 10 AS cap FROM (VALUES (1, 'a', 10), (1, 'b', 15), (2, 'a', 47)) AS given (x, s, y)\n```\n",
    );
    let page = own_page(&folder);
    // The axis runs to 50, over 2000 units that count downwards.
    let attribute = |tag: &str, name: &str| -> i32 {
        tag.split_once(&format!(" {name}=\"")).unwrap().1.split('"').next().unwrap().parse().unwrap()
    };
    let spans: Vec<(i32, i32)> =
        page.split("<rect").skip(1).map(|tag| (attribute(tag, "y"), attribute(tag, "height"))).collect();
    assert_eq!(spans, [(1600, 400), (120, 1880), (1000, 600)]);
    assert_has(&page, &[">50</text>", "points=\"0,1600 2000,1600 \""]);
}

#[test]
fn a_log_scale_runs_over_powers_of_ten_and_a_year_is_marked_in_months() {
    let folder = project_with(
        "```sql\n-- show: points\n-- x: day\n-- y: seconds\n-- y scale: log
SELECT CAST(day AS DATE) AS day, seconds FROM (VALUES ('2025-01-01', 0.01), ('2025-03-03', 0), ('2026-01-01', 10), ('2025-01-01', 70))
AS given (day, seconds)\n```\n",
    );
    // 10 is three of the four powers up from 0.01 to 100.
    let parts = [">0.01</text>", ">100</text>", "points=\"2000,500 2000,500 \"", ">Mar 2025</text>", "show: 1."];
    assert_has(&own_page(&folder), &parts);
}

#[test]
fn crowded_charts_stay_small_and_keep_what_stands_out() {
    let folder = project_with(CROWDED_REPORT);
    let page = own_page(&folder);
    assert!(page.len() < 500_000, "{} bytes", page.len());
    assert_eq!(page.matches("title=\"job ").count(), 2 * 20);
    // The one slow point is at the top, 12345 / 19999 of the way across.
    assert_has(&page, &["19,980 bars", "points=\"1235,0 1235,0 \""]);
}

#[test]
fn a_crowded_gantt_chart_tells_bursts_from_a_full_load() {
    // One lane is always busy, and another for a tenth of the time.
    let folder = project_with(
        "```sql\n-- show: gantt\n-- x: since\n-- end: until
SELECT 0 AS since, 20000 AS until UNION ALL SELECT 10 * value + 9, 10 * value + 10 FROM range(2000)\n```\n",
    );
    let page = own_page(&folder);
    let fills: Vec<&str> = page.split("<rect").skip(1).map(|tag| &tag.split_once("fill=\"").unwrap().1[..7]).collect();
    // The bars' blue, and two fifths of it on white.
    assert_eq!(fills, ["#7EAAD6", "#CBDDEF"]);
}
