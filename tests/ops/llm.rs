//! The `llm` ops.
