//! Writes and reads what the engine's own form of a plan lacks: the sweep, and capsql's functions.

use std::sync::Arc;

use ballista_core::serde::BallistaPhysicalExtensionCodec;
use capsql_udfs::{SweepCall, SweepExec};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::exec_datafusion_err;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::ScalarUDF;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::{self, PhysicalExprNode};
use include_dir::Dir;
use prost::Message;

use super::functions::Functions;

/// None of Ballista's own nodes starts with these bytes, because no protobuf field has the number 0.
const SWEEP_MARK: &[u8] = b"\0sweep";

#[derive(Debug)]
pub struct Codec {
    pub functions: Functions,
    ballista: BallistaPhysicalExtensionCodec,
}

impl Codec {
    pub fn new(queries: &'static Dir) -> Self {
        Self { functions: Functions::new(queries), ballista: BallistaPhysicalExtensionCodec::default() }
    }
}

#[derive(Message)]
struct Sweep {
    #[prost(message, repeated, tag = "1")]
    by: Vec<PhysicalExprNode>,
    #[prost(message, repeated, tag = "2")]
    arguments: Vec<PhysicalExprNode>,
    #[prost(message, required, tag = "3")]
    schema: protobuf::Schema,
}

impl PhysicalExtensionCodec for Codec {
    fn try_encode(
        &self,
        node: Arc<dyn ExecutionPlan>,
        bytes: &mut Vec<u8>,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        let Some(sweep) = node.downcast_ref::<SweepExec>() else {
            return self.ballista.try_encode(node, bytes, converter);
        };
        let written = |values: &[Arc<dyn PhysicalExpr>]| {
            values.iter().map(|value| converter.physical_expr_to_proto(value, self)).collect::<Result<Vec<_>>>()
        };
        let (by, arguments) = (written(&sweep.call().by)?, written(&sweep.call().arguments)?);
        bytes.extend(SWEEP_MARK);
        bytes.extend(Sweep { by, arguments, schema: sweep.schema().as_ref().try_into()? }.encode_to_vec());
        Ok(())
    }

    fn try_decode(
        &self,
        bytes: &[u8],
        inputs: &[Arc<dyn ExecutionPlan>],
        context: &TaskContext,
        converter: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let (Some(bytes), [input]) = (bytes.strip_prefix(SWEEP_MARK), inputs) else {
            return self.ballista.try_decode(bytes, inputs, context, converter);
        };
        let sweep = Sweep::decode(bytes).map_err(|error| exec_datafusion_err!("{error}"))?;
        let (context, columns) = (PhysicalPlanDecodeContext::new(context, self), input.schema());
        let read = |values: &[PhysicalExprNode]| {
            values
                .iter()
                .map(|value| converter.proto_to_physical_expr(value, &columns, &context))
                .collect::<Result<_>>()
        };
        let call = SweepCall { by: read(&sweep.by)?, arguments: read(&sweep.arguments)?, is_spread: true };
        Ok(Arc::new(SweepExec::new(Arc::clone(input), call, Arc::new(Schema::try_from(&sweep.schema)?))))
    }

    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        bytes.extend(self.functions.encode(function)?);
        Ok(())
    }

    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        Ok(self.functions.decode(name, bytes)?)
    }
}
