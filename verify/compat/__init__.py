"""What the package needs of other libraries beyond their public names."""
