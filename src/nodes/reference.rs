//! Settings that name another node's result.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

/// A whole node (`half`), or a column of its main table (`half.x_c`).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(from = "String")]
#[schemars(with = "String")]
pub struct Reference {
    /// The node.
    pub node: String,
    /// The column, if one is named.
    pub column: Option<String>,
}

impl From<String> for Reference {
    fn from(text: String) -> Self {
        match text.split_once('.') {
            Some((node, column)) => Self { node: node.to_owned(), column: Some(column.to_owned()) },
            None => Self { node: text, column: None },
        }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.node)?;
        self.column.iter().try_for_each(|column| write!(f, ".{column}"))
    }
}

/// A key holds the digest of what is named, and never the node's name.
impl Serialize for Reference {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self { node: "<node>".to_owned(), column: self.column.clone() }.to_string().serialize(serializer)
    }
}
