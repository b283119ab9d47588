"""Arguments in, text out."""

import gc

# Imports are most of a command's time, and make no garbage worth collecting. The daemon sets this back.
gc.set_threshold(200_000)
