//! spirl
