//! What `map` prints.

mod diagram;
mod summary;

pub(crate) use self::diagram::diagram;
pub(crate) use self::summary::summary;
