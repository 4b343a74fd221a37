"""Running an unmodified step on chosen draws, to list its branches and their probabilities."""
