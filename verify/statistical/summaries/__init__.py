"""States that are not numeric arrays, or that come with `features=`, reduced to numbers for the paired experiment."""
