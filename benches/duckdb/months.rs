//! `plan` on ten million tasks: within a limit of memory, and then with two executors that read them from MinIO.

use std::io::{BufRead, BufReader, Result};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::median_of;
use crate::minio::Minio;
use crate::plan::{MILLION_TASKS_A_DAY, generate, plan, plan_sql};
use crate::support::{KillOnDrop, Run, capsql_binary, capsql_command};

const LIMIT: [&str; 2] = ["--memory-limit", "4G"];

pub fn run(folder: &Path) -> Result<()> {
    let current_cu = generate(folder, MILLION_TASKS_A_DAY, 15);
    let million = median_of(3, || plan(folder, current_cu, &LIMIT));
    million.show("baseline, plan of a million over 15 days", &million);
    let current_cu = generate(folder, MILLION_TASKS_A_DAY, 150);
    let alone = plan(folder, current_cu, &LIMIT);
    alone.show("plan of ten million over 150 days", &million);

    if !cfg!(feature = "cluster") || std::env::var_os("CAPSQL_TEST_MINIO").is_none() {
        println!("not run on executors, which needs --features cluster, and minio in CAPSQL_TEST_MINIO");
        return Ok(());
    }
    let minio = Minio::start();
    minio.put("tasks.parquet", std::fs::read(folder.join("tasks.parquet"))?);
    let (_scheduler, address) = node(&["scheduler", "--listen", "127.0.0.1:0"], &minio)?;
    let executor = || node(&["executor", "--cluster", &address, "--threads", "1"], &minio);
    let _executors = [executor()?, executor()?];
    let flags = ["--cluster", &address, "--source", "tasks=s3://plans/tasks.parquet", "--format", "csv"];
    let spread = Run::of(
        capsql_command(folder).args(LIMIT).args(flags).args(["-c", &plan_sql(current_cu)]).envs(minio.environment()),
    );
    assert_eq!(spread.stdout, alone.stdout);
    spread.show("the same plan with two executors", &million);
    Ok(())
}

/// With the address that it listens on.
fn node(arguments: &[&str], minio: &Minio) -> Result<(KillOnDrop, String)> {
    let mut command = Command::new(capsql_binary());
    let mut process =
        command.arg("cluster").args(arguments).envs(minio.environment()).stderr(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(process.stderr.take().expect("a pipe")).lines().map_while(Result::ok);
    let address = lines.next().and_then(|line| Some(line.strip_prefix("listening on ")?.split(' ').next()?.to_owned()));
    std::thread::spawn(|| lines.for_each(|line| eprintln!("a node said: {line}")));
    Ok((KillOnDrop(process), address.expect("the node's address")))
}
