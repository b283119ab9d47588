"""YAML as people type it in, frozen typed records out."""
