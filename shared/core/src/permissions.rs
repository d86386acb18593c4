//! The least cloud permissions that a policy needs.
