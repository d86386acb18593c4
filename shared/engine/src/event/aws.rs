//! EventBridge events, SQS batches and manual invocations.
