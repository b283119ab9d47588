"""Run Folding@home only while power is cheap, without losing a work unit."""
