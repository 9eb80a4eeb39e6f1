//! One Parquet file, from a list of columns and the rows that they describe.
//!
//! Row groups are encoded on several cores, a batch of rows at a time, so memory holds only the
//! compressed bytes of one group for each core.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::{
    ColumnCloseResult, ColumnWriter, get_column_writer, get_typed_column_writer_mut,
};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::{SchemaDescriptor, Type};
use rocprof_parallel::Progress;

/// It changes only if a column goes, or takes another type or meaning.
const FORMAT_VERSION: u32 = 1;
const FORMAT_VERSION_KEY: &str = "rocprof.format_version";

/// A row group has about this many rows, like those that DuckDB writes.
const GROUP_ROWS: usize = 1 << 17;
/// Each column visits about this many rows in turn, which fit a core's cache.
const BATCH_ROWS: usize = 1024;

type Encode<'a, Row> = Box<dyn Fn(&[Row], &mut ColumnWriter) -> Result<()> + Sync + 'a>;

/// A column's name and type, and how to get its value from a row. Every column may have nulls.
pub struct Column<'a, Row> {
    name: &'static str,
    physical: Physical,
    encode: Encode<'a, Row>,
}

impl<'a, Row> Column<'a, Row> {
    fn new<T: DataType>(
        name: &'static str,
        value: impl Fn(&Row) -> Option<T::T> + Sync + 'a,
    ) -> Self {
        let encode = move |rows: &[Row], writer: &mut ColumnWriter| {
            let mut values = Vec::with_capacity(rows.len());
            let mut add = |row| i16::from(value(row).map(|value| values.push(value)).is_some());
            let definition_levels: Vec<_> = rows.iter().map(&mut add).collect();
            let writer = get_typed_column_writer_mut::<T>(writer);
            writer.write_batch(&values, Some(&definition_levels), None).map(drop)
        };
        Self { name, physical: T::get_physical_type(), encode: Box::new(encode) }
    }

    /// Spark has no unsigned integers. Only a damaged record has a value that does not fit.
    pub fn integer<T: TryInto<i64>>(
        name: &'static str,
        value: impl Fn(&Row) -> Option<T> + Sync + 'a,
    ) -> Self {
        Self::new::<Int64Type>(name, move |row| value(row)?.try_into().ok())
    }

    pub fn double(name: &'static str, value: impl Fn(&Row) -> Option<f64> + Sync + 'a) -> Self {
        Self::new::<DoubleType>(name, value)
    }

    pub fn boolean(name: &'static str, value: impl Fn(&Row) -> Option<bool> + Sync + 'a) -> Self {
        Self::new::<BoolType>(name, value)
    }

    /// The bytes must be UTF-8.
    pub fn text<T: Into<ByteArray>>(
        name: &'static str,
        value: impl Fn(&Row) -> Option<T> + Sync + 'a,
    ) -> Self {
        Self::new::<ByteArrayType>(name, move |row| value(row).map(Into::into))
    }
}

/// The records from which a table's rows are made.
pub struct Records<AddRows> {
    pub count: u32,
    /// The most rows that one record gives.
    pub max_rows_each: usize,
    /// Appends the rows of the record with this number.
    pub add_rows: AddRows,
}

pub fn write<Row>(
    out: impl Write + Send,
    columns: &[Column<Row>],
    records: Records<impl Fn(u32, &mut Vec<Row>) + Sync>,
    progress: &dyn Progress,
) -> Result<()> {
    let mut file = SerializedFileWriter::new(out, schema(columns)?, properties(columns))?;
    let (schema, properties) = (file.schema_descr().clone(), file.properties().clone());
    let step = GROUP_ROWS.div_ceil(records.max_rows_each.max(1));
    let end_of = |start: u32| records.count.min(start.saturating_add(step as u32));
    let mut groups = (0..records.count).step_by(step).map(|start| start..end_of(start));
    rocprof_parallel::in_order(
        |_: &mut ()| Ok(groups.next()),
        |_, group| {
            let chunks = encode(&schema, &properties, columns, group.clone(), &records.add_rows);
            progress.advance(group.len() as u64);
            chunks
        },
        |_, chunks| {
            let chunks = chunks?;
            if chunks.iter().all(|(_, chunk)| chunk.rows_written == 0) {
                return Ok(());
            }
            let mut group = file.next_row_group()?;
            chunks.into_iter().try_for_each(|(bytes, chunk)| group.append_column(&bytes, chunk))?;
            group.close().map(drop)
        },
    )?;
    file.close().map(drop)
}

fn schema<Row>(columns: &[Column<Row>]) -> Result<Arc<Type>> {
    let field = |column: &Column<Row>| {
        let logical = (column.physical == Physical::BYTE_ARRAY).then_some(LogicalType::String);
        let builder = Type::primitive_type_builder(column.name, column.physical);
        builder.with_repetition(Repetition::OPTIONAL).with_logical_type(logical).build()
    };
    let fields = columns.iter().map(|column| field(column).map(Arc::new)).collect::<Result<_>>()?;
    Type::group_type_builder("schema").with_fields(fields).build().map(Arc::new)
}

fn properties<Row>(columns: &[Column<Row>]) -> WriterPropertiesPtr {
    let version = KeyValue::new(FORMAT_VERSION_KEY.into(), FORMAT_VERSION.to_string());
    let mut builder = WriterProperties::builder()
        .set_key_value_metadata(Some(vec![version]))
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::Chunk);
    for Column { name, physical, .. } in columns {
        builder = match physical {
            // Times and ids rise in small steps.
            Physical::INT64 => {
                builder.set_column_encoding((*name).into(), Encoding::DELTA_BINARY_PACKED)
            }
            // Names repeat in every row group, so their least and greatest would help no query.
            Physical::BYTE_ARRAY => builder
                .set_column_dictionary_enabled((*name).into(), true)
                .set_column_statistics_enabled((*name).into(), EnabledStatistics::None),
            _ => builder,
        };
    }
    Arc::new(builder.build())
}

/// Encodes the row group of these records, and returns each column's chunk.
fn encode<Row>(
    schema: &SchemaDescriptor,
    properties: &WriterPropertiesPtr,
    columns: &[Column<Row>],
    records: Range<u32>,
    add_rows: &impl Fn(u32, &mut Vec<Row>),
) -> Result<Vec<(Bytes, ColumnCloseResult)>> {
    let mut buffers: Vec<_> = columns.iter().map(|_| TrackedWrite::new(Vec::new())).collect();
    let mut writers = Vec::new();
    for (buffer, column) in buffers.iter_mut().zip(schema.columns()) {
        let pages = Box::new(SerializedPageWriter::new(buffer));
        writers.push(get_column_writer(column.clone(), properties.clone(), pages));
    }
    let mut rows = Vec::new();
    for record in records.clone() {
        add_rows(record, &mut rows);
        if rows.len() >= BATCH_ROWS || record + 1 == records.end {
            for (column, writer) in columns.iter().zip(&mut writers) {
                (column.encode)(&rows, writer)?;
            }
            rows.clear();
        }
    }
    let chunks: Vec<_> = writers.into_iter().map(ColumnWriter::close).collect::<Result<_>>()?;
    let bytes = buffers.into_iter().map(|buffer| buffer.into_inner().map(Bytes::from));
    bytes.zip(chunks).map(|(bytes, chunk)| Ok((bytes?, chunk))).collect()
}
