"""Labels in CSV files, spreadsheets and Parquet, read by the names of their columns."""
