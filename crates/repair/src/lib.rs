//! The built-in fixer: rules, fault ranking and candidate edits. It does no I/O.
