"""The graph auto-encoders of Kipf and Welling, and of Dalvi et al."""
