//! What a DBA does across all the areas.
