use std::fmt;

use crate::spec_reader::join;

/// What is wrong with one field of an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// Empty for the object as a whole.
    pub field: String,
    reason: String,
}

impl Problem {
    pub fn new(field: impl Into<String>, reason: impl fmt::Display) -> Self {
        Self { field: field.into(), reason: reason.to_string() }
    }

    pub fn unsupported(field: impl Into<String>) -> Self {
        Self::new(field, "this version of Tenon does not support the field")
    }

    /// The same problem, seen from the object whose field `parent` holds it.
    pub fn within(self, parent: &str) -> Self {
        Self { field: join(parent, &self.field), ..self }
    }
}

impl<E: fmt::Display> From<serde_path_to_error::Error<E>> for Problem {
    fn from(error: serde_path_to_error::Error<E>) -> Self {
        let field = error.path().iter().next().map(|_| error.path().to_string());
        Self::new(field.unwrap_or_default(), error.inner())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.field.is_empty() { "" } else { ": " };
        write!(f, "{}{separator}{}", self.field, self.reason)
    }
}
