"""The proof behind `pushforward`: the Jacobian, the support and the total mass."""
