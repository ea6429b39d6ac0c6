//! TPC-H's tables and queries, from the crate tpchgen.

use datafusion::arrow::array::RecordBatchReader;
use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator, PartSuppGenerator,
    RegionGenerator, SupplierGenerator,
};
use tpchgen::q_and_a::queries;
use tpchgen::text::TextPool;
use tpchgen_arrow::{
    CustomerArrow, LineItemArrow, NationArrow, OrderArrow, PartArrow, PartSuppArrow, RegionArrow, SupplierArrow,
};

pub const TABLES: [&str; 8] = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"];

/// The text that the specification draws comments from.
const STANDARD_TEXT_BYTES: f64 = 300.0 * 1024.0 * 1024.0;

/// For each query, the specification's values for validation, and the most rows that it is to give.
const PARAMETERS: [(&str, Option<usize>); 22] = [
    ("90", None),
    ("15|BRASS|EUROPE", Some(100)),
    ("BUILDING|1995-03-15", Some(10)),
    ("1993-07-01", None),
    ("ASIA|1994-01-01", None),
    ("1994-01-01|0.06|24", None),
    ("FRANCE|GERMANY", None),
    ("BRAZIL|AMERICA|ECONOMY ANODIZED STEEL", None),
    ("green", None),
    ("1993-10-01", Some(20)),
    ("GERMANY", None),
    ("MAIL|SHIP|1994-01-01", None),
    ("special|requests", None),
    ("1995-09-01", None),
    ("1996-01-01", None),
    ("Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9", None),
    ("Brand#23|MED BOX", None),
    ("300", Some(100)),
    ("Brand#12|Brand#23|Brand#34|1|10|20", None),
    ("forest|1994-01-01|CANADA", None),
    ("SAUDI ARABIA", Some(100)),
    ("13|31|23|29|30|18|17", None),
];

/// One statement, in SQL that PostgreSQL and DataFusion both take.
pub fn query(number: i64, scale: f64) -> Option<String> {
    let template = queries::query(number.try_into().ok()?)?;
    let (values, most_rows) = PARAMETERS[number as usize - 1];
    let mut sql = match number {
        1 => template.replace("day (3)", "day"),
        // In floating point, 0.06 + 0.01 is under 0.07.
        6 => template.replace(":2 - 0.01", "0.05").replace(":2 + 0.01", "0.07"),
        11 => template.replace(":2", &format!("{:.10}", 0.0001 / scale)),
        // Two runs at once could not both make the view.
        15 => template
            .replace("create view", "with")
            .replace("total_revenue) as", "total_revenue) as (")
            .replace("l_suppkey;", "l_suppkey)")
            .replace("drop view revenue:s;", "")
            .replace("revenue:s", "revenue"),
        _ => template.to_owned(),
    };
    // From the last, so that :1 is not found in :10.
    for (place, value) in values.split('|').collect::<Vec<_>>().into_iter().enumerate().rev() {
        sql = sql.replace(&format!(":{}", place + 1), value);
    }
    let limit = most_rows.map(|rows| format!("\nlimit {rows}")).unwrap_or_default();
    Some(format!("{}{limit};\n", sql.trim().trim_end_matches(';')))
}

/// The rows of each of [`TABLES`], made as they are read.
pub fn tables(scale: f64) -> [Box<dyn RecordBatchReader>; 8] {
    let words = Distributions::static_default();
    // Below scale 1, making the standard text would take far longer than making the rows. Only comments differ.
    let text = TextPool::new((STANDARD_TEXT_BYTES * scale.min(1.0)) as i32, words);
    // The Arrow generators accept only a `'static` reference.
    let text: &'static TextPool = Box::leak(Box::new(text));
    [
        Box::new(RegionArrow::new(RegionGenerator::new_with_distributions_and_text_pool(words, text))),
        Box::new(NationArrow::new(NationGenerator::new_with_distributions_and_text_pool(words, text))),
        Box::new(SupplierArrow::new(SupplierGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text))),
        Box::new(CustomerArrow::new(CustomerGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text))),
        Box::new(PartArrow::new(PartGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text))),
        Box::new(PartSuppArrow::new(PartSuppGenerator::new_with_text_pool(scale, 1, 1, text))),
        Box::new(OrderArrow::new(OrderGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text))),
        Box::new(LineItemArrow::new(LineItemGenerator::new_with_distributions_and_text_pool(scale, 1, 1, words, text))),
    ]
}
