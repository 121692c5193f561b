"""The experiments of Jin et al. (2024), run through the sweep."""
