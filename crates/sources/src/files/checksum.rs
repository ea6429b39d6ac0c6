//! Notices a changed bit in a file, which Parquet itself does not.

use std::hash::Hasher;

use capsql_core::error::{Result, fail};
use futures::TryStreamExt;
use tokio::sync::OnceCell;
use twox_hash::XxHash3_64;

use crate::location::Object;

pub const REPAIR_ADVICE: &str = "Restore it from a copy, or run `capsql verify ARCHIVE --repair`";

/// The expected checksum of a file. It is verified only once in a session.
#[derive(Debug)]
pub struct Checksum {
    expected: String,
    verified: OnceCell<()>,
}

impl Checksum {
    pub fn expecting(expected: &str) -> Self {
        Self { expected: expected.to_owned(), verified: OnceCell::new() }
    }

    pub async fn of(object: &Object) -> Result<String> {
        let (mut parts, mut hasher) = (object.parts(), XxHash3_64::new());
        while let Some(part) = parts.try_next().await? {
            hasher.write(&part);
        }
        Ok(format!("{:016x}", hasher.finish()))
    }

    pub async fn verify(&self, object: &Object, shown: &str) -> Result<()> {
        let compare = async || {
            if Self::of(object).await? != self.expected {
                fail!("the archive's file {shown} is damaged. {REPAIR_ADVICE}");
            }
            Ok(())
        };
        self.verified.get_or_try_init(compare).await.copied()
    }
}
