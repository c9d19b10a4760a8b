"""Delta and Iceberg tables. Their libraries read the logs, and we read the data files."""
