//! Runs the IR of spirl on the CPU.
