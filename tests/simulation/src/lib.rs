//! A seeded simulation of the real engine under faults.
