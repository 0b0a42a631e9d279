"""From containers to columns to bins, and the `Dataset` that holds them."""
