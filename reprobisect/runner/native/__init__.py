"""What a run did in native code: its stacks and the functions that it reached, by the names in the libraries."""
