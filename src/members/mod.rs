//! A member's rights: exporting, erasing and merging, across all the areas.
