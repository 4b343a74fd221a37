"""What the paired checks watch: quantities read from a state, and statistics of a move."""
