//! Reads a Parquet file in place, without a temporary copy.

use capsql_core::error::{Error, Result, failure};
use capsql_planner::{Column, ValueType};
use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::datasource::physical_plan::parquet::metadata::DFParquetMetadata;

use super::header::Mapping;
use super::records::{is_bytes, is_int96};
use super::{DataFile, Loader, Opened, Request};
use crate::location::{ListedFile, Object};
use crate::stores::without_secrets;

impl Loader<'_> {
    /// None if it holds values that may not convert, such as times as text: those need the checks that staging makes.
    pub(super) async fn read_in_place(
        &self,
        object: Object,
        found: &ListedFile,
        request: &Request,
    ) -> Result<Option<Opened>> {
        let footer = DFParquetMetadata::new(object.store.as_ref(), &object.meta)
            .with_file_metadata_cache(Some(self.runtime.cache_manager.get_file_metadata_cache()))
            .with_coerce_int96(Some(TimeUnit::Microsecond))
            .with_coerce_int96_tz(Some("UTC".into()));
        let damaged = |error| {
            failure!(
                "this Parquet file is cut short or damaged. Export or copy it again ({})",
                without_secrets(&Error::from(error).to_string())
            )
        };
        let metadata = footer.fetch_metadata().await.map_err(damaged)?;
        let rows = metadata.file_metadata().num_rows() as usize;
        let mut fields: Vec<Field> =
            footer.fetch_schema().await.map_err(damaged)?.fields().iter().map(|field| field.as_ref().clone()).collect();
        // The schema that pyarrow embeds would have the engine read these as local times.
        let roots = metadata.file_metadata().schema_descr().root_schema().get_fields();
        let is_zoneless = |field: &Field| matches!(field.data_type(), DataType::Timestamp(_, None));
        if fields.iter().zip(roots).any(|(field, root)| is_int96(root) && is_zoneless(field)) {
            return Ok(None);
        }
        let stored = fields.len();
        let mut partitions = request.columns_in_path(found);
        partitions.retain(|(name, _)| fields.iter().all(|field| !field.name().eq_ignore_ascii_case(name)));
        fields.extend(partitions.iter().map(|(name, _)| Field::new(name, DataType::Utf8View, true)));

        let mapping = Mapping::of_fields(&fields, &request.wanted, &request.input.reading.rename)?;
        let needs_checks = |(column, place): &(Column, usize)| {
            let source = fields[*place].data_type();
            let is_loose =
                is_bytes(source) || matches!(ValueType::nearest(source), Some(ValueType::Text | ValueType::Double));
            *place < stored
                && is_loose
                && column.value_type != ValueType::Text
                && !column.value_type.is_plain_cast_from(source)
        };
        if mapping.declared.iter().any(needs_checks) {
            return Ok(None);
        }
        let findings = mapping.finding(request, found).into_iter().collect();
        let columns = mapping.named(&fields);
        let file = DataFile { columns, partitions, ..DataFile::of_fields(object, &request.label, &request.zone, []) };
        Ok(Some((file, rows, findings)))
    }
}
