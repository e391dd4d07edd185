//! Tuned kernels written in spirl.
