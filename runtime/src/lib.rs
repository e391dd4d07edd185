//! Devices, buffers and launches for spirl.
