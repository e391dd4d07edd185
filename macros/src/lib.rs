//! The attributes and derives of spirl.
