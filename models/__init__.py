"""The bundled papers. Each file holds one model."""
