//! Readers of the users' own files.
