"""Private names of other libraries that have no public route. A change upstream costs one feature."""
