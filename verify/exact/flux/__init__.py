"""The probability flux p(x) T(x, y) of a scripted kernel, and whether it is equal both ways."""
