import os

# xdist already uses every core, and the samplers' small matrix products gain nothing from threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
