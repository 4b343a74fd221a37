"""What every check shares: its result, its errors, its seed, and the states and kernels that users pass in."""
