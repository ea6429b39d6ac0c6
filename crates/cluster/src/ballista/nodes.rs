//! The scheduler's and the executor's processes.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::extension::SessionConfigExt;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_executor::terminate::sig_term;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use capsql_core::error::{At, Error, Result, fail, failure};
use capsql_core::output::{note, warn};
use capsql_core::session::{Engine, context};
use capsql_planner::Statement;
use datafusion::execution::SessionStateBuilder;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use tempfile::TempDir;

use super::codec::Codec;
use super::scheduler::{MAX_MESSAGE_BYTES, Scheduler, short_timeouts};
use super::stores;
use super::task::Tasks;
use crate::{Address, Node, NodeOptions, Role, SCHEDULER_PORT};

const HEARTBEAT_SECONDS: u64 = 2;
/// An executor that is silent this long is lost, and its work is given to the others.
const SILENCE_SECONDS: u64 = 15;
/// An executor waits this long for its scheduler, because nodes are often started together.
const WAIT_FOR_SCHEDULER: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(50);

/// Runs until Ctrl-C or SIGTERM.
pub fn run(options: &NodeOptions, node: Node) -> Result<()> {
    let default_port = if matches!(node.role, Role::Scheduler) { SCHEDULER_PORT } else { 0 };
    let address = match &node.listen {
        Some(text) => text.to_socket_addrs().ok().and_then(|mut found| found.next()).ok_or_else(|| {
            failure!("--listen {text} is not an address of this machine and a port, such as 127.0.0.1:{SCHEDULER_PORT}")
        })?,
        None => (Ipv4Addr::LOCALHOST, default_port).into(),
    };
    let name = match node.advertise {
        Some(name) => name,
        None if address.ip().is_unspecified() => {
            fail!("give --advertise HOST, the name by which others reach this machine")
        }
        None => host_of(address),
    };
    if !address.ip().is_loopback() {
        warn(
            "Ballista has no authentication or encryption. Whoever reaches this port can read all that the executors can",
        );
    }
    let outcome = Engine::new(options.threads)?.run(async |work| {
        work.hide_progress();
        match node.role {
            Role::Scheduler => schedule(address, name, options).await,
            Role::Executor => execute(address, name, options).await,
        }
    });
    match outcome {
        Err(Error::Interrupted) => Ok(()),
        other => other,
    }
}

/// The host as it is written in a URL.
fn host_of(address: SocketAddr) -> String {
    if address.is_ipv6() { format!("[{}]", address.ip()) } else { address.ip().to_string() }
}

fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address)
        .map_err(|error| failure!("can't listen on {address} ({error}). Choose another address with --listen"))
}

async fn schedule(address: SocketAddr, name: String, options: &NodeOptions) -> Result<()> {
    let listener = listen(address)?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?;
    let session = |config| {
        let runtime = stores::runtime(None).build_arc()?;
        Ok(SessionStateBuilder::new().with_config(config).with_runtime_env(runtime).with_default_features().build())
    };
    let config = SchedulerConfig {
        external_host: name,
        bind_port: address.port(),
        scheduling_policy: TaskSchedulingPolicy::PushStaged,
        task_distribution: TaskDistributionPolicy::RoundRobin,
        executor_timeout_seconds: SILENCE_SECONDS,
        no_executors_grace_period_seconds: SILENCE_SECONDS,
        expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
        grpc_server_max_decoding_message_size: MAX_MESSAGE_BYTES as u32,
        grpc_server_max_encoding_message_size: MAX_MESSAGE_BYTES as u32,
        grpc_client_max_message_size: MAX_MESSAGE_BYTES as u32,
        override_session_builder: Some(Arc::new(session)),
        override_physical_codec: Some(Arc::new(Codec::new(options.built_in_queries))),
        override_create_grpc_client_endpoint: Some(short_timeouts()),
        ..SchedulerConfig::default()
    };
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let served = async {
        let cluster = BallistaCluster::new_from_config(&config).await?;
        let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, Arc::new(config)).await?;
        note(&format!("listening on {address}"));
        start_grpc_service_with_listener(listener, scheduler).await
    };
    served.await.map_err(|error| failure!("the scheduler has stopped: {error}"))
}

async fn execute(address: SocketAddr, name: String, options: &NodeOptions) -> Result<()> {
    let scheduler = options.scheduler.clone().unwrap_or(Address { host: "127.0.0.1".to_owned(), port: SCHEDULER_PORT });
    wait_for(&Scheduler::at(&scheduler)?).await?;
    let (port, grpc_port) = free_ports(address)?;
    let folder = TempDir::with_prefix("capsql-").at("no temporary folder can be made (set TMPDIR)")?;
    let runtime = stores::runtime(Some(options.store_auth)).with_temp_file_path(folder.path()).build_arc()?;
    let task_config = || {
        let config = SessionConfig::new_with_ballista().with_option_extension(Statement::default());
        config.with_ballista_override_create_grpc_client_endpoint(short_timeouts())
    };
    let config = ExecutorProcessConfig {
        bind_host: host_of(address),
        external_host: Some(name),
        port,
        grpc_port,
        scheduler_host: scheduler.host.clone(),
        scheduler_port: scheduler.port,
        task_scheduling_policy: TaskSchedulingPolicy::PushStaged,
        executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
        vcores: options.threads,
        memory_pool_size: options.memory_limit_bytes.map(|bytes| context::pool_bytes(bytes) as u64),
        work_dir: Some(folder.path().display().to_string()),
        grpc_max_decoding_message_size: MAX_MESSAGE_BYTES as u32,
        grpc_max_encoding_message_size: MAX_MESSAGE_BYTES as u32,
        override_config_producer: Some(Arc::new(task_config)),
        override_runtime_producer: Some(Arc::new(move |_| Ok(Arc::clone(&runtime)))),
        override_execution_engine: Some(Arc::new(Tasks::default())),
        override_physical_codec: Some(Arc::new(Codec::new(options.built_in_queries))),
        override_create_grpc_client_endpoint: Some(short_timeouts()),
        ..ExecutorProcessConfig::default()
    };
    let (health, host) = (config.health.clone(), host_of(address));
    tokio::spawn(async move {
        while !health.is_ready() {
            tokio::time::sleep(PAUSE).await;
        }
        note(&format!("listening on {host}:{port} and {host}:{grpc_port}, for the scheduler at {scheduler}"));
    });
    let terminated = tokio::spawn(sig_term());
    start_executor_process(Arc::new(config)).await.map_err(|error| failure!("the executor has stopped: {error}"))?;
    // Ballista returns the same result whether a signal or the scheduler stopped the executor.
    match tokio::time::timeout(PAUSE, terminated).await {
        Ok(_) => Ok(()),
        Err(_) => {
            fail!("the scheduler took this executor for lost, as it was silent for {SILENCE_SECONDS} s. Start it again")
        }
    }
}

async fn wait_for(scheduler: &Scheduler) -> Result<()> {
    let started = Instant::now();
    loop {
        match scheduler.readiness().await {
            Err(_) if started.elapsed() < WAIT_FOR_SCHEDULER => tokio::time::sleep(PAUSE).await,
            outcome => return outcome.map(drop),
        }
    }
}

/// An executor needs one port for its rows and one for its tasks. Ballista must be told their numbers, and binds them
/// itself.
fn free_ports(first: SocketAddr) -> Result<(u16, u16)> {
    let next_port = if first.port() == 0 { 0 } else { first.port().wrapping_add(1) };
    let (rows, tasks) = (listen(first)?, listen((first.ip(), next_port).into())?);
    Ok((rows.local_addr()?.port(), tasks.local_addr()?.port()))
}
