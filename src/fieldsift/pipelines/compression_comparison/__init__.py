"""Size against error: dropping variables, coarsening, the usual codecs, and `fieldsift pack`."""
