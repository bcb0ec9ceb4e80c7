//! End-to-end tests, which drive the built command as a user would.

mod project;
