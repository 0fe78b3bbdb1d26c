"""R's formula language and row filters, parsed to a tree and interpreted. Nothing here calls `eval`."""
