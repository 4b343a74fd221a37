"""Where and in what portions a sampler runs: batches, worker processes and the progress bar."""
