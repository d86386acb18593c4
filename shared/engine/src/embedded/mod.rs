//! An in-memory cloud, for the demo, the scenarios and the simulation.
