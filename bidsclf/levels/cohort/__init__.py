"""From settings, tables and processed scans to the people of each analysis."""
