//! Shape logic of the llm ops.
