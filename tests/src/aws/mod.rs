//! moto and the Lambda emulator.
