"""`fah serve`: the metrics, the status and the dashboard. It only reads."""
