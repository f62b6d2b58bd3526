"""The bundled template and atlas, and TemplateFlow."""
