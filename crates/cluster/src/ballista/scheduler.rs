//! The connection from a client or an executor to the scheduler.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::extension::EndpointOverrideFn;
use ballista_core::ids::new_instance_id;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use capsql_core::error::{Error, Result, cause, failure};
use tonic::transport::{Channel, Endpoint};

use crate::Address;

pub const MAX_MESSAGE_BYTES: usize = 512 << 20;
/// A node that is silent this long is considered dead.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(6);
const PING_INTERVAL: Duration = Duration::from_secs(2);

pub type Connection = SchedulerGrpcClient<Channel>;

/// Makes a connection between any two nodes fail in seconds when the other end is gone or frozen.
pub fn short_timeouts() -> EndpointOverrideFn {
    Arc::new(|endpoint| Ok(with_short_timeouts(endpoint)))
}

fn with_short_timeouts(endpoint: Endpoint) -> Endpoint {
    endpoint.connect_timeout(ANSWER_TIMEOUT).http2_keep_alive_interval(PING_INTERVAL).keep_alive_timeout(ANSWER_TIMEOUT)
}

#[derive(Debug)]
pub struct Scheduler {
    address: Address,
    web: reqwest::Client,
    /// The executors keep files' footers by session.
    pub session_id: String,
}

impl Scheduler {
    pub fn at(address: &Address) -> Result<Self> {
        let web = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).timeout(ANSWER_TIMEOUT);
        let web = web.pool_max_idle_per_host(0).build().map_err(|error| failure!("{error}"))?;
        Ok(Self { address: address.clone(), web, session_id: new_instance_id() })
    }

    /// The scheduler's own status: `ready: 2 executors registered`, or `not ready: ...`.
    pub async fn readiness(&self) -> Result<String> {
        let answer = async { self.web.get(format!("http://{}/readyz", self.address)).send().await?.text().await };
        let answer = answer.await.map_err(|error| self.unreachable_error(&error))?;
        match answer.trim_end().ends_with("executors registered") {
            true => Ok(answer),
            false => Err(failure!("what answers at {} is no scheduler. Check --cluster", self.address)),
        }
    }

    /// The number of executors. Zero is an error, because a job would wait for ever.
    pub async fn executors(&self) -> Result<usize> {
        let readiness = self.readiness().await?;
        let count = readiness.strip_prefix("ready: ").and_then(|rest| rest.split(' ').next()?.parse().ok());
        count.ok_or_else(|| {
            failure!("the scheduler at {} has no executors. Start some with `capsql cluster executor`", self.address)
        })
    }

    pub async fn connect(&self) -> Result<Connection> {
        let channel =
            async { with_short_timeouts(Endpoint::from_shared(format!("http://{}", self.address))?).connect().await };
        let connection = Connection::new(channel.await.map_err(|error| self.unreachable_error(&error))?);
        Ok(connection.max_encoding_message_size(MAX_MESSAGE_BYTES).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    pub fn unreachable_error(&self, error: &(dyn std::error::Error + 'static)) -> Error {
        failure!(
            "the scheduler at {} does not answer ({}). Start it with `capsql cluster scheduler`, or check --cluster",
            self.address,
            cause(error)
        )
    }
}
