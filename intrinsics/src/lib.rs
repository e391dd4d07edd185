//! What a spirl kernel can say.
