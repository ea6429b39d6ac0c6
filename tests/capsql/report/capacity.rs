//! The default report: what it recommends, and what it says when data is missing.

use super::{HOSTILE_TASKS, project_with};
use crate::support::{Folder, assert_has};

const SECTIONS: [&str; 9] = [
    "Recommendation",
    "Daily usage",
    "Load by time of day",
    "Stagger",
    "Capacity curve",
    "Quotas and findings",
    "The most expensive jobs",
    "Storage",
    "Data quality and assumptions",
];

/// The text of each of the default report's sections, which must all be there, in order.
#[track_caller]
fn sections(markdown: &str) -> [&str; 9] {
    let found: Vec<(&str, &str)> = markdown.split("\n## ").skip(1).map(|part| part.split_once('\n').unwrap()).collect();
    assert_eq!(found.iter().map(|(heading, _)| *heading).collect::<Vec<_>>(), SECTIONS);
    std::array::from_fn(|place| found[place].1)
}

#[test]
fn the_default_report_recommends_what_the_work_needs() {
    let folder = project_with("");
    // The first date is cut short, and must not count in the mean day.
    folder.write("tasks.csv", format!("{HOSTILE_TASKS}7,2026-03-01 23:00:00,2026-03-01 23:01:00,0,a|b,\n"));
    folder.write("quotas.csv", "quota,min_cu,max_cu,is_default\ndefault,150,250,true\n");
    folder.write("prices.csv", "item,currency,price\nreserved_cu,EUR,20\nelastic_cu,EUR,1\n");
    let arguments = "report --source quotas=quotas.csv --source prices=prices.csv \
        --arg current_cu=200 --arg currency=EUR --arg headroom=1 --arg policy=fair";
    let report = folder.run(&arguments.split(' ').collect::<Vec<_>>()).succeeded().stdout;
    let [recommendation, daily, load, stagger, curve, quotas, jobs, storage, quality] = sections(&report);
    // Under fair the two small tasks keep their 20 cores and end at 05:00. The large one has then done 4 (C - 40)
    // core-hours, and does 60 more by 06:00: its 240 need C = 85.
    let opening = "\nReserve 85 CU, for 1,700 EUR a month. That saves 2,300 EUR a month";
    assert!(recommendation.starts_with(opening), "{recommendation}");
    assert_has(recommendation, &["on 2 of 2 days", "**Warning:** too few days to trust"]);
    // The two small tasks alone have 160 core-hours for 5 hours.
    assert_has(
        recommendation,
        &[
            "may be from 81 to 89. The need is set by Monday 2 March 2026, when the job",
            "Without it, the need would be 32 CU.",
        ],
    );
    assert_has(daily, &["| 2026-03-03 | 240 | 80 | 80 |"]);
    assert_has(load, &["| 00:30 | 85 | 200 | 0 | 0 | 0 |", "| 01:00 | 85 | 200 | 60 | 20 | 20 |"]);
    assert_has(stagger, &["Their shared peak (CU): **100**"]);
    // On 81 CU the large task lacks 16 core-hours, which take it 16 minutes.
    assert_has(curve, &["| 81 | 1,620 | 0 | 2 | 16 |", "| 85 | 1,700 | 2 | 0 | 0 |"]);
    assert_has(quotas, &["The maximum of default is 250 CU, more than the 200 purchased."]);
    assert_has(jobs, &["| 2 | 480 | 60 | 1,020 |", "| a\\|b |"]);
    assert_has(storage, &["--source storage=LOCATION"]);
    assert_has(quality, &["Finished tasks: **7**", "| reserved_cu | 20 |"]);
    assert!(!report.contains("<script"), "{report}");
}

#[test]
fn the_report_of_the_demo_agrees_with_its_plan() {
    let report = Folder::new().run(&["--demo", "report", "--arg", "current_cu=100"]).succeeded().stdout;
    let [recommendation, _, load, _, curve, ..] = sections(&report);
    // 53 x 150 and 150 x 30 x 0.315, against 100 x 150.
    let purchase = "Reserve 53 CU and add 150 elastic CU-hours a day, for 9,368 CNY a month. That saves 5,633";
    assert_has(recommendation, &[purchase, "when the job ads_"]);
    assert_has(
        recommendation,
        &["| 2026-03-05 | A backfill | ads_report | ads_order_detail | 6 |", "| Ad-hoc queries |"],
    );
    assert_has(recommendation, &["the batch must run between 01:00 and 06:00 (21 tasks have deadlines of their own)"]);
    assert_has(recommendation, &["| Rule of thumb | 82 | 0 | 12,300 | 15 of 15 |", "| Reserved, by replay | 64 |"]);
    assert_has(recommendation, &["| Let the batch end by 07:00.", "uses up the headroom in about"]);
    // 0.7 x 64 CU are under the least purchase.
    assert_has(curve, &["| 45 | – | 0 |", "| 64 | 9,600 | 15 | 0 |"]);
    let capacities = load.lines().filter_map(|line| line.split(" | ").nth(1)?.parse::<f64>().ok());
    assert_eq!(capacities.map(|cu| cu / 2.0).sum::<f64>(), 53.0 * 24.0 + 150.0, "{load}");
    assert!(!report.contains("\n> This needs"), "{report}");
}

/// On two days, `crunch` takes 80 cores from 01:00 to 05:00 and reads 10 GiB, and `scan` takes 10 and reads 100.
fn report_of_two_projects(reserved_cu_price: u32, arguments: &[&str]) -> String {
    let folder = project_with("");
    let task = |day: u8, (name, cores, gib): (&str, u64, u64)| {
        let times = format!("2026-03-0{day} 01:00:00,2026-03-0{day} 05:00:00");
        format!("{name}{day},{times},{},{name},{name}_job,SQL,{},1\n", cores * 4 * 3600, gib << 30)
    };
    let rows = [2, 4].map(|day| task(day, ("crunch", 80, 10)) + &task(day, ("scan", 10, 100))).concat();
    let header = "task_id,start_time,end_time,cpu_seconds,project,job,task_type,input_bytes,complexity";
    folder.write("tasks.csv", format!("{header}\n{rows}"));
    folder.write("prices.csv", format!("item,currency,price\nreserved_cu,EUR,{reserved_cu_price}\nsql,EUR,1\n"));
    let common = [
        "report",
        "--source",
        "prices=prices.csv",
        "--arg",
        "currency=EUR",
        "--arg",
        "headroom=1",
        "--arg",
        "find_savings=false",
    ];
    folder.run(&[&common, arguments].concat()).succeeded().stdout
}

#[test]
fn on_pay_as_you_go_a_job_costs_what_it_is_billed() {
    let report = report_of_two_projects(1000, &[]);
    let [recommendation, .., jobs, _, quality] = sections(&report);
    // 30 days of 110 GiB.
    assert_has(recommendation, &["pay as you go, for 3,300 EUR a month", "runs from 2 March 2026 to 4 March 2026."]);
    assert_has(recommendation, &["| Way to buy | Cost (EUR a month) |"]);
    assert_has(jobs, &["| scan_job | scan | 2 | 80 | 11.1 | 3,000 |\n| crunch_job | crunch | 2 | 640 | 88.9 | 300 |"]);
    assert_has(quality, &["Days without tasks: **1**"]);
}

#[test]
fn a_project_left_on_pay_as_you_go_takes_no_cu_and_bears_its_own_bill() {
    let report = report_of_two_projects(1, &["--arg", "payg_projects=scan"]);
    let [recommendation, daily, load, stagger, _, quotas, jobs, ..] = sections(&report);
    // The 320 core-hours of crunch in the window's 5 hours.
    assert_has(recommendation, &["Reserve 64 CU, with scan on pay as you go, for 3,064 EUR a month."]);
    assert_has(jobs, &["| scan_job | scan | 2 | 80 | 11.1 | 3,000 |\n| crunch_job | crunch | 2 | 640 | 88.9 | 64 |"]);
    assert_has(daily, &["| scan (Core-hours) |"]);
    for section in [load, stagger, quotas] {
        assert!(section.contains("| crunch ") && !section.contains("| scan "), "{section}");
    }
}

#[test]
fn the_capacity_line_has_the_elastic_periods() {
    let times = "[TIME '00:30:00', TIME '02:30:00', TIME '03:00:00', TIME '23:30:00']";
    let way = format!("SELECT 100.0 AS reserved_cu, {times} AS elastic_from, [0.0, 50, 0, 100] AS elastic_cu");
    let sql = format!("SELECT slot_seconds, cu FROM _half_hourly_cu(({way})) WHERE cu <> 100 ORDER BY 1");
    assert_eq!(Folder::new().csv(&["-c", &sql]), "slot_seconds,cu\n0,200\n9000,150\n84600,200\n");
}

#[test]
fn the_report_takes_a_saved_query_as_its_tasks() {
    let folder = project_with("");
    folder.write("queries/mine.sql", "SELECT * FROM tasks WHERE project = 'a|b'");
    let report = folder.run(&["report", "--arg", "tasks=mine", "--arg", "find_savings=false"]).succeeded().stdout;
    // 80 core-hours and a fifth more, in 5 hours.
    assert_has(&report, &["the history needs 20.", "No other work has a deadline.", "Finished tasks: **2**"]);
}

/// The rows of the curve's table, for a nightly task of 100 cores with these further columns.
fn curve_of(columns: &str, values: &str) -> Vec<Vec<String>> {
    let night = |day| format!("t{day},load,2026-03-0{day} 01:00:00,2026-03-0{day} 02:00:00,360000,{values}\n");
    let tasks = format!("task_id,job,start_time,end_time,cpu_seconds,{columns}\n{}", [2, 3, 4].map(night).concat());
    let flags = ["report", "--source", "tasks=tasks.csv", "--arg", "find_savings=false"];
    let report = Folder::with_file("tasks.csv", tasks).run(&flags).succeeded().stdout;
    let rows = sections(&report)[4].split("| Worst delay (minutes)").nth(1).unwrap().lines().skip(2);
    rows.take_while(|row| row.starts_with('|'))
        .map(|row| row.split('|').skip(1).map(|cell| cell.trim().to_owned()).collect())
        .collect()
}

#[test]
fn the_curve_gives_no_delay_for_a_task_that_never_fits() {
    // With headroom it needs 120 cores at once.
    let rows = curve_of("rigid", "true");
    let [too_few, enough] = ["114", "120"].map(|cu| &rows.iter().find(|row| row[0] == cu).unwrap()[2..5]);
    assert_eq!(too_few, ["0", "3", "–"]);
    assert_eq!(enough, ["3", "0", "0"]);
}

#[test]
fn the_curve_leaves_out_a_present_purchase_of_nothing() {
    let rows = curve_of("quota", "os_PayAsYouGoQuota");
    assert_eq!(rows[0][0], "30");
}

#[test]
fn without_tasks_each_section_says_what_to_supply_and_the_rest_renders() {
    let folder = Folder::with_file(
        "storage.csv",
        format!("day,bytes\n2026-01-01,{}\n2026-01-31,{}\n", 1_u64 << 40, 2_u64 << 40),
    );
    let report = folder.run(&["report", "--source", "storage=storage.csv"]).succeeded().stdout;
    let [recommendation, daily, load, stagger, curve, quotas, jobs, storage, quality] = sections(&report);
    for section in [recommendation, daily, load, stagger, curve, jobs, quality] {
        assert_eq!(section.matches("This needs finished tasks. Give an export with --source").count(), 1, "{section}");
    }
    assert_has(quotas, &["--source quotas=LOCATION"]);
    assert_has(storage, &["Stored (TB): **2**", "In three years (TB): **38**"]);
    assert_has(quality, &["| Batch window | 01:00 to 06:00 |"]);
}

#[test]
fn tasks_without_cpu_are_counted_and_nothing_is_recommended() {
    let folder =
        Folder::with_file("tasks.csv", "task_id,start_time,end_time\n1,2026-03-02 01:00:00,2026-03-02 01:45:00\n");
    let report = folder.run(&["report", "--source", "tasks=tasks.csv"]).succeeded().stdout;
    let [recommendation, daily, load, ..] = sections(&report);
    assert_has(recommendation, &["This needs each task's CPU"]);
    assert!(!recommendation.contains("Reserve "), "{recommendation}");
    assert_has(daily, &["| 2026-03-02 | 1 |"]);
    assert_has(load, &["| 01:00 | 1.0 |", "| 01:30 | 0.5 |"]);
}
