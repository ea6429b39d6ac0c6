//! Time and memory, each beside a bare scan of the same files in the same run.

use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::path::Path;

use crate::warehouse::{FIRST_MIDNIGHT_US, warehouse};
use crate::{SOURCES, capsql, save};

pub fn replay(folder: &Path) -> Result<()> {
    let tasks_a_day = warehouse(0, 1, 1).tasks.len();
    let mut seconds = Vec::new();
    for wanted in [100_000, 1_000_000] {
        // The same days, so ten times as many tasks run and wait at once.
        let made = warehouse(0, 15, usize::div_ceil(wanted, 15 * tasks_a_day));
        save(&made, folder)?;
        let sql = |sql: &str| capsql(folder, &[&SOURCES[..], &["-c", sql]].concat());
        let mean_cores = made.tasks.iter().map(|task| task.cpu_seconds).sum::<f64>() / (15.0 * 86_400.0);
        let scan = sql(
            "SELECT max(task_id), max(job), max(start_time), max(end_time), sum(cpu_seconds), (SELECT max(parent_id || child_id) FROM dependencies) FROM tasks",
        );
        println!("{} tasks, {} edges", made.tasks.len(), made.edges.len());
        scan.show("baseline, a scan of both tables", &scan);
        for (case, total_cu, policy) in
            [("ample CU", 1e9, "fifo"), ("backlog, fifo", mean_cores, "fifo"), ("backlog, fair", mean_cores, "fair")]
        {
            let run = sql(&format!("SELECT max(delay_seconds) FROM replay(tasks, {total_cu}, policy => '{policy}')"));
            run.show(&format!("replay, {case} (worst delay {:.0} s)", run.number(0, 0)), &scan);
            seconds.push(run.seconds / made.tasks.len() as f64);
        }
    }
    let growth: Vec<f64> = (0..3).map(|case| 10.0 * seconds[case + 3] / seconds[case]).collect();
    println!("ten times the tasks take this many times as long: {growth:.1?}");
    Ok(())
}

pub fn collect(folder: &Path) -> Result<()> {
    const FILE_BYTES: usize = 2 << 30;
    let mut export = BufWriter::new(File::create(folder.join("export.csv"))?);
    writeln!(
        export,
        "inst_id,task_name,task_catalog,task_type,status,owner_name,start_time,end_time,cost_cpu,cost_mem,input_tables,output_tables,settings"
    )?;
    let (mut bytes, mut rows) = (0, 0u64);
    while bytes < FILE_BYTES {
        // In no order of time, which is the hard case.
        let (job, start) = (rows % 5000, FIRST_MIDNIGHT_US as u64 / 1_000_000 + rows * 7919 % (14 * 86_400));
        let line = format!(
            "instance_g{rows:016x},scheduled_task,project_{},SQL,Terminated,production,{start},{},{rows},{rows},\"[ods.table_{job},ods.table_{}]\",[cdm.table_{job}],\
             \"{{\"\"SKYNET_ID\"\":\"\"{job}\"\",\"\"SKYNET_NODENAME\"\":\"\"build_table_{job}\"\",\"\"SKYNET_ONDUTY\"\":\"\"team_{}\"\",\"\"odps.sql.type.system.odps2\"\":\"\"true\"\"}}\"\n",
            job % 8,
            start + rows % 3600,
            job + 1,
            job % 40
        );
        export.write_all(line.as_bytes())?;
        (bytes, rows) = (bytes + line.len(), rows + 1);
    }
    export.flush()?;
    let limited = |rest: &[&str]| {
        capsql(folder, &[&["--source", "maxcompute=export.csv", "--memory-limit", "1G"], rest].concat())
    };
    let read = limited(&["-c", "SELECT count(*) FROM tasks"]);
    println!("{rows} tasks in {} MB of CSV", bytes >> 20);
    read.show("baseline, reading and counting them", &read);
    for (what, new_tasks) in [("collect", rows), ("collect again", 0)] {
        let run = limited(&["collect", "archive"]);
        assert_eq!((run.number(0, 1), run.number(0, 4)), (new_tasks as f64, rows as f64));
        run.show(what, &read);
    }
    Ok(())
}
