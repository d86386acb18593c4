//! Event Grid events, in both schemas.
