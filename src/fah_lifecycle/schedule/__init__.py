"""Pure: tariffs and windows in, intervals out. Instants are Unix seconds throughout."""
